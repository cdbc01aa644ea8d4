"""Stage 7: merges scored trials with the stored ones, in memory. It does not depend on where they came from."""
