"""The size report: the panellists and glasses that a study needs."""
