"""The comparison report: ratios of thresholds between odorants, groups or periods."""
