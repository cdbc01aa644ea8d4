"""The parts of `Engine` that need a study's psychometric curves: D-optimal blocks, and thresholds in bulk."""

import math
from typing import Any

import numpy as np

from planner.config.settings import MAX_TRIALS
from planner.design.d_optimal import WeightedCurves, find_d_optimal_indices, find_d_optimal_levels
from planner.engine.odorant_observer import OdorantObserver
from planner.errors import InvalidInputError
from planner.inference.arrays import Array
from planner.inference.psychometric.batch import compute_mean_thresholds
from planner.inference.psychometric.person import compute_person_posterior
from planner.models.spec import to_finite_float

# The limits on a caller's width, in log10 units.
_MIN_WIDTH, _MAX_WIDTH = 0.001, 100


def build_posterior_curves(observer: OdorantObserver) -> WeightedCurves:
    """Return the distribution of curves under the posterior of `observer`, marginalized over the day-to-day SD."""
    axes, mass = observer.get_distribution()
    values = np.log10(axes["threshold"]), axes["width"], axes["lapse"]
    return WeightedCurves.from_grid(observer.grid.curve, observer.grid.guess_rate, values, mass.sum(axis=1))


def build_single_curve(observer: OdorantObserver, threshold: float | None, width: float | None) -> WeightedCurves:
    """Return the one curve with this `threshold` (a concentration), `width` (log10 units) and the prior mean lapse."""
    threshold, width = to_finite_float(threshold), to_finite_float(width)
    if not (threshold and width and threshold > 0 and _MIN_WIDTH <= width <= _MAX_WIDTH):
        raise InvalidInputError(
            f"One curve needs both a threshold (a concentration above 0) and a width ({_MIN_WIDTH} to {_MAX_WIDTH} "
            "log10 units).",
            "invalid_curve",
            threshold=threshold,
            width=width,
        )
    observer.validate_stimulus(threshold)
    grid = observer.grid
    thresholds, widths, lapses, mass = np.array(
        [[math.log10(threshold)], [width], [grid.lapses @ grid.priors.lapse], [1]]
    )
    return WeightedCurves(grid.curve, grid.guess_rate, thresholds, widths, lapses, mass)


def design_d_optimal_block(observer: OdorantObserver, curves: WeightedCurves, trial_count: int) -> list[float]:
    """Return `trial_count` ascending concentrations that are D-optimal for `curves`, on the ladder if there is one."""
    odorant = observer.odorant
    if ladder := odorant.ladder:
        return [ladder[index] for index in find_d_optimal_indices(curves, np.log10(ladder), trial_count)]
    levels = find_d_optimal_levels(curves, *observer.grid.ladder_ends, trial_count)
    return [min(max(10**level, odorant.lowest), odorant.highest) for level in levels.tolist()]


def estimate_batch_thresholds(observer: OdorantObserver, concentrations: Any, responses: Any) -> Array:
    """Return the threshold [data set] in the odorant's unit, from the prior and one session in each data set.

    `responses` is 0 or 1 as [data set, trial]. `concentrations` has the same shape, or is one row for all data sets.
    """
    served, correct = _to_float_array(concentrations, "iuf"), _to_float_array(responses, "biuf")
    if (
        correct.ndim != 2
        or not 1 <= correct.shape[1] <= MAX_TRIALS
        or served.shape not in (correct.shape, correct.shape[1:], (1, correct.shape[1]))
    ):
        raise InvalidInputError(
            f"Give responses as a table of numbers with a row a data set and 1 to {MAX_TRIALS} trials in each, "
            "and concentrations as one row or a table of the same shape.",
            "invalid_table_shape",
            limit=MAX_TRIALS,
        )
    if not ((correct == 0) | (correct == 1)).all():
        raise InvalidInputError("Every response must be 0 or 1.", "invalid_response")
    if served.size:
        observer.validate_stimulus(float(served.min()))
        observer.validate_stimulus(float(served.max()))
    prior = compute_person_posterior(observer.grid, observer.grid.priors, [])
    return 10 ** compute_mean_thresholds(prior, np.broadcast_to(np.log10(served), correct.shape), correct.astype(int))


def _to_float_array(table: Any, dtype_kinds: str) -> Array:
    """Return `table` as floats; or an empty array, if it is ragged or its `dtype.kind` is not in `dtype_kinds`."""
    try:
        # A range may be too long to materialize, and one of this length is already rejected.
        values = np.asarray(table[: MAX_TRIALS + 1] if isinstance(table, range) else table)
    except ValueError:
        return np.zeros(0)
    return values.astype(float, copy=False) if values.dtype.kind in dtype_kinds else np.zeros(0)
