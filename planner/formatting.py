"""Formatting numbers and lists for messages, tables and HTML pages."""

from collections.abc import Iterable


def format_concentration(value: float, significant_figures: int = 6) -> str:
    """Return `value` to `significant_figures`, with no exponent from 1e-7 to 1e10: 0.00005, 1093.5, 2000000."""
    rounded = float(f"{value:.{significant_figures}g}")
    if not 1e-7 <= abs(rounded) < 1e10:
        return f"{rounded:.{significant_figures}g}"
    exponent = int(f"{rounded:e}".partition("e")[2])
    decimal_count = max(significant_figures - 1 - exponent, 1)
    return f"{rounded:.{decimal_count}f}".rstrip("0").rstrip(".")


def format_count(number: int, noun: str, plural: str = "") -> str:
    """Return `number` with its noun: "1 trial", "8 trials". `plural` defaults to `noun` with an s."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def format_list(items: Iterable[object], max_items: int = 12) -> str:
    """Return the first `max_items` of `items`, and a count of the rest: "a, b, c and 5 more"."""
    texts = [str(item) for item in items]
    omitted_count = len(texts) - max_items
    return ", ".join(texts[:max_items]) + (f" and {omitted_count:,} more" if omitted_count > 0 else "")
