"""The psychometric model of one odorant, discretized on a grid of its parameters (docs/method.md, "One person").

The axes are the log10 threshold, the day-to-day SD, the curve's width, the lapse rate and the carry-over. An axis
written `a x b` is the two axes flattened in C order.
"""

import math
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from planner.config.prior import DEFAULT_WIDTHS
from planner.config.settings import Odorant, Settings
from planner.inference.arrays import (
    Array,
    Indices,
    build_normal_masses,
    compute_cell_sizes,
    compute_safe_log,
    normalize_weights,
)
from planner.inference.caching import TableCache, make_read_only
from planner.inference.hyperparameters import (
    KIT_PRIOR_MIN_SD,
    KIT_PRIOR_RELATIVE_SD,
    LOSS_LADDER_MARGIN,
    OFF_DAY_SD,
    OFF_DAY_SHIFT,
    OUT_OF_RANGE_MARGIN,
    TAIL_HALF_LIFE,
)
from planner.inference.psychometric.curves import CURVES, Curve, compute_incorrect_probability
from planner.inference.psychometric.dynamics import ThresholdTransition, build_day_kernel, flush_to_precision

# The default grid has points at these log10 distances past each end of its uniform part, so that the posterior of
# someone who detects nothing is not concentrated at an edge.
_TAIL_OFFSETS = np.array([0.13, 0.33, 0.63, 1.1, 2.0])


class Session(NamedTuple):
    """One person's answered trials on one day: `log10_concentration` [trial], and `correct` [trial] as 0 or 1.

    Trials are in the order served, unless `is_ordered` is false. Sessions with the same `batch` were poured from the
    same solutions; None means that this is unknown.
    """

    log10_concentration: Array
    correct: Indices
    guess_rate: float
    is_ordered: bool = True
    batch: Hashable = None


class GridShape(NamedTuple):
    """The number of points on each axis of a posterior."""

    threshold: int
    day_sd: int
    width: int
    lapse: int


class Priors(NamedTuple):
    """Independent distributions over the grid's axes. `is_pooled` is true if they were learned from other people."""

    threshold: Array
    day_sd: Array
    width: Array
    lapse: Array
    carry_over: Array
    is_pooled: bool = False

    def build_joint(self, precision: type[np.floating[Any]] = np.float64) -> Array:
        """Return the joint prior [threshold, day SD, carry-over x width x lapse] in `precision`."""
        others = reduce(np.multiply.outer, [self.day_sd, self.carry_over, self.width, self.lapse])
        joint = flush_to_precision(self.threshold, precision)[:, None] * flush_to_precision(others.ravel(), precision)
        return joint.reshape(len(joint), len(self.day_sd), -1)


@dataclass(frozen=True, eq=False)
class Grid:
    """A `Model` whose stimuli are log10 concentrations. Thresholds, SDs, widths and ranges are in log10 units.

    Its `Model` methods describe one session without adaptation; `likelihood` adds the carry-over between trials, and
    `belief` the jumps between sessions. `off_day_rate` and `change_rate` are probabilities per session.

    `served_range` is `ladder_ends`, widened to any concentration served before the ladder was shortened. `is_default`
    is true unless the user specified the threshold grid; only a default grid is refined or has its loss clipped.

    Threads can share a grid. A copy made by `dataclasses.replace` or cloudpickle starts with an empty `table_cache`.
    """

    curve: Curve
    guess_rate: float
    thresholds: Array
    day_sds: Array
    widths: Array
    lapses: Array
    carry_overs: Array
    off_day_rate: float
    change_rate: float
    priors: Priors
    ladder_ends: tuple[float, float]
    served_range: tuple[float, float]
    is_default: bool
    table_cache: TableCache = field(default_factory=TableCache, init=False, repr=False)

    @property
    def shape(self) -> GridShape:
        """The shape [threshold, day SD, width, lapse] of a posterior's mass."""
        return GridShape(len(self.thresholds), len(self.day_sds), len(self.widths), len(self.lapses))

    @property
    def precision(self) -> type[np.floating[Any]]:
        """The working float type. A carry-over axis multiplies the work, and single precision halves it again."""
        return np.float32 if len(self.carry_overs) > 1 else np.float64

    @property
    def uniform_range(self) -> tuple[float, float]:
        """The range of thresholds, without the default grid's tails."""
        tail_length = len(_TAIL_OFFSETS) if self.is_default else 0
        return float(self.thresholds[tail_length]), float(self.thresholds[-1 - tail_length])

    @property
    def has_default_widths(self) -> bool:
        return tuple(self.widths) == DEFAULT_WIDTHS

    @cached_property
    def targets(self) -> tuple[Array]:
        """The thresholds as the planning loss sees them: on a default grid, clipped just outside the ladder."""
        if not self.is_default:
            return (self.thresholds,)
        low, high = self.ladder_ends
        return (np.clip(self.thresholds, low - LOSS_LADDER_MARGIN, high + LOSS_LADDER_MARGIN),)

    @cached_property
    def day_thresholds(self) -> Array:
        """The values [day] that a threshold may take on one day: finer and wider than `thresholds` if necessary."""
        shift_sds = np.append(self.day_sds[self.day_sds > 0], [OFF_DAY_SD] if self.off_day_rate else [])
        if not len(shift_sds):
            return self.thresholds
        low, high = self.uniform_range
        # The step must resolve both the narrowest daily shift and the steepest curve.
        step = float(np.clip(min(shift_sds.min(), self.widths.min() / 3), 0.02, 0.1)) * 1.06
        points = refine_points(self.thresholds, low, high, step)
        if self.is_default:
            return points
        # A user's grid has no tails, so it needs margins. On a very fine grid their steps grow, to limit their size.
        step = float(points[1] - points[0]) if len(points) > 1 else step
        margin = np.cumsum(np.minimum(step * 1.1 ** np.arange(1000), max(step, 0.02)))
        off_day_extents = (4 * OFF_DAY_SD + np.array([-1, 1]) * OFF_DAY_SHIFT) * bool(self.off_day_rate)
        count_below, count_above = np.searchsorted(margin, np.maximum(5 * self.day_sds.max(), off_day_extents)) + 1
        return np.concatenate([low - margin[:count_below][::-1], points, high + margin[:count_above]])

    @cached_property
    def kernel(self) -> Array | None:
        """P(day's threshold | threshold, day SD) as [threshold, day SD, day], or None if days do not vary."""
        if not self.day_sds.any() and not self.off_day_rate:
            return None
        return make_read_only(build_day_kernel(self.thresholds, self.day_sds, self.off_day_rate, self.day_thresholds))

    @cached_property
    def out_of_range_priors(self) -> tuple[Array, Array]:
        """The configured prior [threshold] of someone clearly above `served_range`, and of someone clearly below it."""
        points, (low, high) = self.thresholds, self.served_range
        is_above = points >= min(high + OUT_OF_RANGE_MARGIN, points[-1])
        is_below = points <= max(low - OUT_OF_RANGE_MARGIN, points[0])
        above, below = make_read_only(normalize_weights((self.priors.threshold + 1e-30) * (is_above, is_below)))
        return above, below

    @cached_property
    def transition(self) -> ThresholdTransition | None:
        """The transition of a threshold between sessions, or None if `change_rate` is 0."""
        if not self.change_rate:
            return None
        return ThresholdTransition(self.change_rate, self.thresholds, self.served_range, self.uniform_range[1])

    @cached_property
    def cells(self) -> Array:
        """The day's threshold, the width and the lapse of each cell, as [3, day x width x lapse]."""
        axes = np.meshgrid(self.day_thresholds, self.widths, self.lapses, indexing="ij")
        return make_read_only(np.reshape(axes, (3, -1)))

    def compute_probabilities(self, stimuli: Array, guess_rate: float | None = None) -> Array:
        """Return P(response | stimulus, cell) as [stimulus, response, cell]. `guess_rate` overrides the grid's."""
        guess_rate = self.guess_rate if guess_rate is None else guess_rate
        threshold, width, lapse = self.cells
        table = np.empty((len(stimuli), 2, len(threshold)))
        # One stimulus at a time fits in the CPU cache. P(correct) >= guess_rate, so the subtraction loses no digits.
        for stimulus, (incorrect, correct) in zip(stimuli.tolist(), table, strict=True):
            incorrect[:] = compute_incorrect_probability(self.curve, (stimulus - threshold) / width, guess_rate, lapse)
            np.subtract(1, incorrect, out=correct)
        return table

    def compute_log_likelihood(self, stimuli: Array, responses: Indices, guess_rate: float | None = None) -> Array:
        """Return the log probability [cell] of the `responses` to `stimuli`. The result may be read-only."""
        guess_rate = self.guess_rate if guess_rate is None else guess_rate
        trials = zip(stimuli.tolist(), responses.tolist(), strict=True)
        tables = (self._get_log_table(level, guess_rate)[response] for level, response in trials)
        return reduce(np.add, tables) if len(stimuli) else np.zeros(self.cells.shape[1])

    def _get_log_table(self, level: float, guess_rate: float) -> Array:
        """Return the log probabilities [response, cell] at the log10 concentration `level`."""
        return self.get_cached_table(
            (level, guess_rate), lambda: compute_safe_log(self.compute_probabilities(np.array([level]), guess_rate)[0])
        )

    def get_cached_table(self, key: Hashable, compute_table: Callable[[], Array]) -> Array:
        """Return the read-only table for `key`, calling `compute_table` on a cache miss.

        A study repeats a few concentrations, and a report needs each session's likelihood several times.
        `compute_table` runs outside the cache's lock, so two threads may both call it; they get the same array.
        """
        table = self.table_cache.get_table(key)
        return self.table_cache.store_table(key, compute_table()) if table is None else table


def refine_points(points: Array, low: float, high: float, step: float) -> Array:
    """Return `points`, with each gap between `low` and `high` divided into equal parts no longer than `step`."""
    is_inside = (points[:-1] >= low) & (points[1:] <= high)
    part_counts = np.where(is_inside, np.ceil(np.diff(points) / step - 1e-9), 1).astype(int)
    positions = np.concatenate([[0], np.cumsum(part_counts)])
    return np.interp(np.arange(positions[-1] + 1), positions, points)


def build_grid(settings: Settings, odorant: Odorant, served: Collection[float] = ()) -> Grid:
    """Return the model that `settings` describe for `odorant`.

    The default grid also spans the concentrations already `served`, in case the ladder has since been shortened.
    """
    prior, threshold_prior = odorant.prior, odorant.prior.threshold
    concentrations = [*odorant.ends, *(served if threshold_prior.is_default_grid else ())]
    low, high, point_count = threshold_prior.get_log10_grid((min(concentrations), max(concentrations)))
    thresholds = np.linspace(low, high, point_count) if point_count > 1 else np.array([(low + high) / 2])
    density = np.ones(point_count)
    if threshold_prior.is_default_grid:
        thresholds = np.concatenate([low - _TAIL_OFFSETS[::-1], thresholds, high + _TAIL_OFFSETS])
        density = 0.5 ** (np.abs(thresholds - np.clip(thresholds, low, high)) / TAIL_HALF_LIFE)
        if odorant.kit:
            weakest, strongest = np.log10(odorant.ends)
            kit_sd = max(KIT_PRIOR_RELATIVE_SD * (strongest - weakest), KIT_PRIOR_MIN_SD)
            density *= np.exp(-0.5 * ((thresholds - (weakest + strongest) / 2) / kit_sd) ** 2)
    mass = normalize_weights(density * compute_cell_sizes(thresholds))
    if threshold_prior.median and threshold_prior.log10_sd:
        center, sd = np.log10([threshold_prior.median]), np.array([threshold_prior.log10_sd])
        mass = build_normal_masses(thresholds, center, sd)[0]
    day_sds, widths = np.array(prior.day_to_day_sd, float), np.array(prior.width, float)
    lapses, carry_overs = prior.lapse_weights, prior.carry_over_weights
    weights = np.ones_like(day_sds), np.ones_like(widths), list(lapses.values()), list(carry_overs.values())
    day_sd, width, lapse, carry_over = (normalize_weights(np.array(axis, float)) for axis in weights)
    return Grid(
        curve=CURVES[settings.family],
        guess_rate=settings.guess_rate,
        thresholds=thresholds,
        day_sds=day_sds,
        widths=widths,
        lapses=np.array(list(lapses), float),
        carry_overs=np.array(list(carry_overs), float),
        off_day_rate=prior.off_day_rate,
        change_rate=prior.change_rate,
        priors=Priors(mass, day_sd, width, lapse, carry_over),
        ladder_ends=(math.log10(odorant.ends[0]), math.log10(odorant.ends[1])),
        served_range=(math.log10(min(concentrations)), math.log10(max(concentrations))),
        is_default=threshold_prior.is_default_grid,
    )
