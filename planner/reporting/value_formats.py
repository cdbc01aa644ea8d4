"""Formats estimates for the text and tables of several reports."""

import math
from collections.abc import Sequence

from planner.formatting import format_concentration, format_count
from planner.inference.estimates import Estimate, Interval, classify_range

type LadderEnds = tuple[float, float]
"""The lowest and the highest concentration at which a threshold is reported as a number."""


def classify_concentration(concentration: float, ends: LadderEnds) -> str:
    """Return whether `concentration` is 'below', 'within' or 'above' the `ends`."""
    return classify_range(math.log10(concentration), (math.log10(ends[0]), math.log10(ends[1])))


def format_censored(concentration: float, ends: LadderEnds, ladder_range: str | None = None) -> str:
    """Return `concentration` to three figures, or '> highest' or '< lowest' if it is beyond the `ends`.

    Beyond an end, the digits would reflect the grid and not the answers. `ladder_range` overrides the classification.
    """
    ladder_range = ladder_range or classify_concentration(concentration, ends)
    if ladder_range == "within":
        return format_concentration(concentration, 3)
    return f"> {format_concentration(ends[1])}" if ladder_range == "above" else f"< {format_concentration(ends[0])}"


def format_threshold(estimate: Estimate, ends: LadderEnds) -> str:
    """Return the point value of `estimate`, censored at the `ends`."""
    return format_censored(estimate.threshold, ends, None if estimate.range == "within" else estimate.range)


def format_interval(estimate: Estimate | Interval, ends: LadderEnds) -> str:
    """Return the bounds of `estimate` as '8 to 19', or as one bound if both are beyond the same one of the `ends`."""
    lower, upper = format_censored(estimate.lower, ends), format_censored(estimate.upper, ends)
    return lower if lower == upper and lower[0] in "<>" else f"{lower} to {upper}"


def format_percent(proportion: float) -> str:
    """Return `proportion` as a whole percentage, or with one decimal if it is within 1% of 0 or 1."""
    return f"{proportion:.1%}" if 0.0005 <= min(proportion, 1 - proportion) < 0.0095 else f"{proportion:.0%}"


def format_people(count: int) -> str:
    """Return '1 person' or '8 people'."""
    return format_count(count, "person", "people")


def format_date_span(dates: Sequence[str]) -> str:
    """Return ' on DATE' or ' between FIRST and LAST' for sorted, distinct `dates`, or "" for none."""
    if not dates:
        return ""
    return f" on {dates[0]}" if len(dates) == 1 else f" between {dates[0]} and {dates[-1]}"


def join_clauses(clauses: Sequence[str]) -> str:
    """Return one or more `clauses` as 'a, b and c'."""
    return " and ".join(filter(None, [", ".join(clauses[:-1]), clauses[-1]]))
