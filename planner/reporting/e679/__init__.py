"""The ASTM E679 report: best-estimate thresholds (BETs) and their expected error."""
