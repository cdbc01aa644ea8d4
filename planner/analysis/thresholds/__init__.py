"""Detection thresholds of each panellist and of the population. `odorant.analyze_odorant` is the entry point."""
