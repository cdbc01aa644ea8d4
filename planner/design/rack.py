"""The concentrations of a shared rack's sets (docs/method.md, "Planning a rack").

The *demand* is the cohort's predictive density of the day's log10 threshold, smoothed and flattened. Most sets lie at
its evenly spaced quantiles. A few more lie outside them, for people whose threshold is not where it was predicted.
"""

from collections.abc import Sequence

import numpy as np

from planner.config.settings import Odorant, SessionSettings
from planner.design.cohort import Concentrations
from planner.design.live_trial import list_live_concentrations
from planner.inference.arrays import Array, Indices, compute_cell_edges
from planner.inference.psychometric.sequential import PersonPosterior

# The log10 SD of the smoothing kernel: a session's trials spread about this far around the person's threshold.
_DEMAND_SD = 0.35
# An exponent below 1 moves sets from the mode to the tails, where a missing set costs more than a busy one.
_DEMAND_EXPONENT = 0.7
# The most informative forced-choice trial lies above the threshold, by about this much in log10 units.
_DEMAND_SHIFT = 0.15
# The proportion of the sets that is reserved for the range above the quantiles, and again for that below them.
_OUTLIER_PROPORTION = 0.04
# Each person's density is cut at these quantiles. Its long tails, from off days and jumps, would draw too many sets.
_DEMAND_QUANTILES = (0.1, 0.85)
_DEMAND_POINT_COUNT = 201


def plan_rack(
    posteriors: Sequence[PersonPosterior], odorant: Odorant, rules: SessionSettings, set_count: int
) -> Concentrations:
    """Return the ascending concentrations of `set_count` sets of `odorant`, for the cohort that has `posteriors`.

    Each posterior is that at the start of the session. If `rules.solutions` is a number, it limits the distinct
    concentrations.
    """
    ladder = list_live_concentrations(odorant)
    ladder_levels = np.log10(ladder)
    low, high = ladder_levels[[0, -1]]
    if low == high:
        return ladder * set_count
    weak_count = round(_OUTLIER_PROPORTION * set_count)
    # The strongest concentration shows who smells nothing, so it is left out only if everyone must take every set.
    strong_count = max(weak_count, int(set_count > rules.trials))
    central = _compute_demand_quantiles(posteriors, low, high, set_count - strong_count - weak_count)
    weak = np.linspace(low, central[0], weak_count + 2)[1:-1]
    strong = np.linspace(central[-1], high, strong_count + 1)[1:]
    levels = np.concatenate([weak, central, strong])
    indices = np.abs(levels[:, None] - ladder_levels).argmin(axis=1)
    if isinstance(rules.solutions, int):
        indices = _merge_solutions(indices, ladder_levels, rules.solutions)
    return tuple(ladder[index] for index in indices)


def _compute_demand_quantiles(posteriors: Sequence[PersonPosterior], low: float, high: float, count: int) -> Array:
    """Return `count` evenly spaced quantiles of the demand between the log10 concentrations `low` and `high`."""
    points = np.linspace(low, high, _DEMAND_POINT_COUNT)
    density = np.zeros(len(points))
    for posterior in posteriors:
        grid = posterior.model
        day_mass = posterior.marginal if grid.kernel is None else np.tensordot(posterior.mass.sum(axis=2), grid.kernel)
        cumulative_mass = np.cumsum(day_mass)
        day_mass = np.diff(cumulative_mass.clip(*_DEMAND_QUANTILES), prepend=_DEMAND_QUANTILES[0])
        # Someone beyond an end of the ladder needs the sets at that end.
        centers = np.clip(grid.day_thresholds + _DEMAND_SHIFT, low, high)
        kernel = np.exp(-0.5 * np.square((points - centers[:, None]) / _DEMAND_SD))
        density += day_mass / kernel.sum(axis=1) @ kernel
    cumulative = np.concatenate([[0], np.cumsum(density**_DEMAND_EXPONENT)])
    quantiles: Array = np.interp(
        (np.arange(count) + 0.5) / count * cumulative[-1], cumulative, compute_cell_edges(points)
    )
    return quantiles


def _merge_solutions(indices: Indices, ladder_levels: Array, max_solutions: int) -> Indices:
    """Return the ladder `indices` [set] with at most `max_solutions` distinct values.

    Each step drops the solution whose loss least increases the sets' summed squared distance from their first levels.
    """
    solutions = np.unique(indices)
    distances = np.square(ladder_levels[indices, None] - ladder_levels[solutions])
    while len(solutions) > max_solutions:
        costs = [np.delete(distances, column, axis=1).min(axis=1).sum() for column in range(len(solutions))]
        dropped = int(np.argmin(costs))
        solutions, distances = np.delete(solutions, dropped), np.delete(distances, dropped, axis=1)
    limited: Indices = solutions[distances.argmin(axis=1)]
    return limited
