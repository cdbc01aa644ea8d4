"""Model files: formulas for tasks other than odour detection, and their tables of response probabilities."""
