"""Stage 3: assigns a field to each column that its header left undetermined, or ignores or rejects it."""
