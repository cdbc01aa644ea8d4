"""Stage 5: parses rows of answers into one record for each trial. This is the last stage that needs no study."""
