"""Parsing and validating study.yaml, and the YAML, number, grid and formula syntax that model files also use."""
