"""Stage 4: determines the odorant, unit, session, date and other metadata of each row, each with its source."""
