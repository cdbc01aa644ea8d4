"""Decimal rounding of floats."""


def round_significant(value: float, significant_figures: int) -> float:
    """Return `value` rounded to `significant_figures` decimal digits: 1093.5 to 3 is 1090."""
    return float(f"{value:.{significant_figures}g}")
