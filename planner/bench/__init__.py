"""What the technician needs at the bench: blinding codes, recipes, trays, labels, ballots and entry sheets."""
