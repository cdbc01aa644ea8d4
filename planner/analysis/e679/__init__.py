"""ASTM E679: best-estimate thresholds (BETs) of a study or a sheet, and their expected error. See docs/e679.md."""
