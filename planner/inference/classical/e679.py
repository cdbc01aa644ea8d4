"""ASTM E679: the best-estimate threshold (BET) of an ascending series, of a person and of a group (docs/e679.md).

The BET of a series is the geometric mean of the highest concentration missed and the next one. A *mark* is True for a
correct response, False for a miss and None for a missing response.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from planner.inference.arrays import Array

MIN_STEPS = 3
# Labs often stop a series after at least this many consecutive correct responses.
STOPPING_RUN = 2
# The relative deviation of a log step from the mean log step that is attributed to rounding.
_STEP_TOLERANCE = 0.35


def list_possible_bets(log10_series: Array) -> Array:
    """Return the log10 BETs [step + 1] of `log10_series`: with no miss, then with each step as the highest miss.

    The first and the last lie half a mean step outside the series.
    """
    half_step = (log10_series[-1] - log10_series[0]) / max(len(log10_series) - 1, 1) / 2
    midpoints = (log10_series[:-1] + log10_series[1:]) / 2
    return np.concatenate([log10_series[:1] - half_step, midpoints, log10_series[-1:] + half_step])


def compute_log10_bets(log10_series: Array, correct: NDArray[Any]) -> Array:
    """Return the log10 BET [...] of each set of marks `correct` [..., step] on the ascending `log10_series`."""
    highest_miss = (np.logical_not(correct) * np.arange(1, len(log10_series) + 1)).max(axis=-1)
    bets: Array = list_possible_bets(log10_series)[highest_miss]
    return bets


def compute_mean_step_factor(concentrations: Sequence[float]) -> float:
    """Return the geometric mean ratio between successive ascending `concentrations`, or 1 if there is only one."""
    return float((concentrations[-1] / concentrations[0]) ** (1 / max(len(concentrations) - 1, 1)))


def is_series(concentrations: Sequence[float]) -> bool:
    """Return whether there are at least `MIN_STEPS` strictly increasing `concentrations`."""
    return len(concentrations) >= MIN_STEPS and all(high > low for low, high in pairwise(concentrations))


def has_even_steps(series: Sequence[float]) -> bool:
    """Return whether `series` increases by a constant factor, allowing for rounding as in 1, 2, 5 or 2, 3.5, 6."""
    mean_log_step = math.log(compute_mean_step_factor(series))
    return all(abs(math.log(high / low) / mean_log_step - 1) <= _STEP_TOLERANCE for low, high in pairwise(series))


def count_served_steps(marks: Sequence[bool | None]) -> int:
    """Return the number of steps up to the last response, if `marks` end in a stopping run; otherwise `len(marks)`."""
    last_step = max((step for step, mark in enumerate(marks, 1) if mark is not None), default=0)
    was_stopped = last_step >= STOPPING_RUN and all(marks[last_step - STOPPING_RUN : last_step])
    return last_step if was_stopped else len(marks)


class LastMissScore(NamedTuple):
    """The concentration that the last-miss rule gives for one block. It is the BET if the block is an E679 series.

    `range` is 'below' if nothing was missed, 'above' if the top was, and otherwise 'within'. `alternative_value` is the
    value that the missing responses could have produced, or None if they cannot change it.
    """

    value: float
    range: str
    alternative_value: float | None


def score_last_miss(
    concentrations: Sequence[float], marks: Sequence[bool | None], default_step_factor: float
) -> LastMissScore:
    """Return the score of one block of `concentrations` and their `marks`. A missing response is never a miss.

    A repeated concentration is missed if any of its trials is. `default_step_factor` is the step factor of a block that
    has only one distinct concentration.
    """
    levels = sorted(set(concentrations))
    factor = compute_mean_step_factor(levels) if len(levels) > 1 else default_step_factor
    steps = [levels[0] / factor, *levels, levels[-1] * factor]
    step_marks = [(steps.index(level), mark) for level, mark in zip(concentrations, marks, strict=True)]
    misses = [step for step, mark in step_marks if mark is False]
    unanswered = [step for step, mark in step_marks if mark is None]
    # With no miss, the series is taken to begin at its first response.
    last_miss = max(misses, default=min((step for step, mark in step_marks if mark), default=1) - 1)
    alternative = max([*unanswered, last_miss])
    if alternative == last_miss and not misses:
        alternative = 0
    value, alternative_value = (math.sqrt(steps[step] * steps[step + 1]) for step in (last_miss, alternative))
    value_range = "below" if not misses else "above" if last_miss == len(levels) else "within"
    return LastMissScore(value, value_range, None if alternative == last_miss else alternative_value)


def compute_geometric_mean(values: Sequence[float]) -> float:
    """Return the geometric mean of `values`: a person's BET from their series, or a group's from its people."""
    return math.exp(math.fsum(map(math.log, values)) / len(values))


def compute_log10_sd(values: Sequence[float]) -> float | None:
    """Return the sample SD (n - 1) of the log10 of `values`, or None for a single value."""
    return float(np.std(np.log10(values), ddof=1)) if len(values) > 1 else None


def estimate_pooled_threshold(log10_series: Array, detected: Array, response_counts: Array) -> tuple[float, str]:
    """Return the log10 concentration at which the proportion `detected` [step] crosses 0.5, and its range.

    `detected` is already corrected for guessing. Isotonic regression, weighted by `response_counts` [step], makes the
    crossing unique, and it is interpolated in `log10_series`. Without a crossing, the result is an end of the series,
    with the range 'below' or 'above'.
    """
    # The regression does not change a proportion that is in order with all others. If two such proportions bracket 0.5,
    # it cannot move the crossing, so the slow import is skipped.
    fitted = np.maximum.accumulate(detected)
    is_in_order = fitted == np.minimum.accumulate(detected[::-1])[::-1]
    if not (is_in_order[:-1] & is_in_order[1:] & (fitted[:-1] < 0.5 - 1e-9) & (fitted[1:] > 0.5 + 1e-9)).any():
        from scipy.optimize import isotonic_regression

        fitted = isotonic_regression(detected, weights=response_counts).x
    if fitted[0] > 0.5 + 1e-9:
        return float(log10_series[0]), "below"
    if fitted[-1] < 0.5 - 1e-9:
        return float(log10_series[-1]), "above"
    is_half = np.abs(fitted - 0.5) <= 1e-9
    return float(log10_series[is_half].mean() if is_half.any() else np.interp(0.5, fitted, log10_series)), "within"
