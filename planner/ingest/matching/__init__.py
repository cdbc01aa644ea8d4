"""Stage 6: matches rows to the panellists, plans and sessions of a study, and scores them as trials."""
