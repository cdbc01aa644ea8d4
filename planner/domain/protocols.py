"""The forced-choice protocols that a trial can follow."""

GUESS_RATES = {f"{glass_count}-AFC": 1 / glass_count for glass_count in range(2, 11)} | {"triangle": 1 / 3}
"""The probability of a correct response by guessing alone, by the protocol's name."""
