"""Differences in mean log10 threshold between odorants, groups or periods, and slopes on a covariate."""
