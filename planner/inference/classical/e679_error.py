"""The exact error of ASTM E679 in a population, and the series that minimizes it (docs/e679.md, "Exact error")."""

import math
from dataclasses import replace
from functools import cache
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from planner.inference.arrays import Array
from planner.inference.classical.e679 import list_possible_bets
from planner.inference.psychometric.curves import compute_correct_probability
from planner.inference.psychometric.grid import Grid, Priors

_SCAN_POINT_COUNT = 7
# The search stops when its step is this fraction of the allowed range.
_RELATIVE_TOLERANCE = 2e-4
_MAX_SEARCH_WIDTHS = 25


class SeriesError(NamedTuple):
    """The error of a person's log10 BET, averaged over people. Field names are exported as they are.

    `variance` is that of one person's BET between studies. Each person also has a bias, whose mean is `bias` and whose
    root mean square is `rms_bias`, so that rmse² = rms_bias² + variance.
    """

    bias: float
    rms_bias: float
    variance: float
    rmse: float


def compute_series_error(grid: Grid, population: Priors, log10_series: Array, session_count: int) -> SeriesError:
    """Return the error of the mean of `session_count` BETs on separate days, for people drawn from `population`.

    A BET depends only on the highest miss, so a series of k steps has k + 1 outcomes, not 2^k. With b(j) the BET when
    step j is the highest miss, and C(j) the probability that steps j to k are all correct,

        E[b] = b(k) + sum over j of (b(j - 1) - b(j)) C(j)

    and likewise for b². Carry-over is ignored.
    """
    threshold, width, lapse = grid.cells
    center = log10_series.mean()
    bets = list_possible_bets(log10_series) - center
    u = (log10_series[::-1, None] - threshold) / width
    correct = compute_correct_probability(grid.curve, u, grid.guess_rate, lapse)
    powers = np.array([bets, bets**2])[:, ::-1]
    moments = powers[:, :1] + np.diff(powers) @ np.cumprod(correct, axis=0)
    moments = moments.reshape(2, len(grid.day_thresholds), -1)
    if grid.kernel is not None:
        moments = grid.kernel.reshape(-1, grid.kernel.shape[-1]) @ moments
    # Each is [threshold, day SD, width x lapse].
    mean, mean_square = moments.reshape(2, len(grid.thresholds), -1, moments.shape[-1])
    bias = mean - (grid.targets[0] - center)[:, None, None]
    curve_mass = np.outer(population.width, population.lapse).ravel()
    terms = np.array([bias, bias**2, mean_square - mean**2])
    mean_bias, squared_bias, variance = (terms @ curve_mass @ population.day_sd @ population.threshold).tolist()
    variance = max(variance, 0) / session_count
    return SeriesError(mean_bias, math.sqrt(squared_bias), variance, math.sqrt(squared_bias + variance))


def optimize_series(
    grid: Grid, population: Priors, step_count: int, session_count: int, limits: tuple[float, float]
) -> Array:
    """Return the evenly spaced log10 series [step] within the log10 `limits` that minimizes the RMSE.

    A coarse scan over the two ends is followed by a compass search. See `compute_series_error` for the parameters.
    """
    grid, population = _merge_widths(grid, population)

    @cache
    def compute_rmse(ends: tuple[float, float]) -> float:
        return compute_series_error(grid, population, np.linspace(*ends, step_count), session_count).rmse

    def move_end(end: float, offset: float) -> float:
        return min(max(round(end + offset, 9), limits[0]), limits[1])

    best = min(combinations(np.linspace(*limits, _SCAN_POINT_COUNT).tolist(), 2), key=compute_rmse)
    stride = (limits[1] - limits[0]) / (_SCAN_POINT_COUNT - 1) / 2
    while stride > _RELATIVE_TOLERANCE * (limits[1] - limits[0]):
        moves = [move for move in product((-stride, 0, stride), repeat=2) if move.count(0) == 1]
        neighbours = [(move_end(best[0], low_move), move_end(best[1], high_move)) for low_move, high_move in moves]
        candidate = min([best, *(ends for ends in neighbours if ends[0] < ends[1])], key=compute_rmse)
        if candidate == best:
            stride /= 2
        best = candidate
    return np.linspace(*best, step_count)


def _merge_widths(grid: Grid, population: Priors) -> tuple[Grid, Priors]:
    """Return both with adjacent widths merged: more than `_MAX_SEARCH_WIDTHS` only slow the search."""
    if len(grid.widths) <= _MAX_SEARCH_WIDTHS:
        return grid, population
    starts = np.arange(_MAX_SEARCH_WIDTHS) * len(grid.widths) // _MAX_SEARCH_WIDTHS
    mass = np.add.reduceat(population.width, starts)
    widths = np.add.reduceat(population.width * grid.widths, starts) / mass
    return replace(grid, widths=widths), population._replace(width=mass)
