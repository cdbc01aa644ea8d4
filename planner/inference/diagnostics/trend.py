"""A test for responses that get worse as the concentration rises, as with dilution factors or inverted marks.

Ingesting a sheet runs it, so this module must not import numpy.
"""

import math
from collections.abc import Iterable, Sequence

from planner.inference.hyperparameters import NEGATIVE_TREND_Z

# One person's session: each trial's log10 concentration, and 1 where the response was correct.
SessionResponses = tuple[Sequence[float], Sequence[int]]


def compute_trend_z(sessions: Iterable[SessionResponses]) -> float:
    """Return the z-score of Mantel's stratified trend test on `sessions`, or 0 if they cannot show a trend.

    For a session of n trials at levels x, of which r are correct,

        T = sum over correct trials of (x - mean(x)),    V = r (n - r) / (n (n - 1)) * sum((x - mean(x))**2)

    and z = sum(T) / sqrt(sum(V)). Each session is a stratum, because an adaptive plan serves the highest concentrations
    to the least sensitive people, which can give pooled responses a negative trend.
    """
    trend = variance = 0.0
    for levels, correct in sessions:
        trial_count, correct_count = len(levels), sum(correct)
        if 0 < correct_count < trial_count:
            mean = sum(levels) / trial_count
            trend += sum(level - mean for level, is_correct in zip(levels, correct, strict=True) if is_correct)
            factor = correct_count * (trial_count - correct_count) / (trial_count * (trial_count - 1))
            variance += factor * sum((level - mean) ** 2 for level in levels)
    return float(trend / math.sqrt(variance)) if variance > 1e-12 else 0.0


def has_significant_negative_trend(sessions: Iterable[SessionResponses]) -> bool:
    """Return whether the trend in `sessions`, all of one odorant, is below `NEGATIVE_TREND_Z`."""
    return compute_trend_z(sessions) < NEGATIVE_TREND_Z
