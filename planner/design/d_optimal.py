"""D-optimal blocks, which maximize the determinant of the Fisher information about threshold and width.

For a curve with the log10 threshold m and the width w, one trial at the level (log10 concentration) x = m + d carries
the information

    a [1, d; d, d^2],    a = ((1 - guess - lapse) F'(d / w) / w)^2 / (P (1 - P))

about (m, ln w), where P is the probability of a correct response. For one curve, the block maximizes the determinant
of the sum over trials. For a distribution of curves, it maximizes E[ln det(prior precision + information)]. Without
the prior precision, the curves that a block cannot reach would dominate the expectation. For these criteria, see
Chaloner and Verdinelli (1995), "Bayesian experimental design: a review", Statistical Science 10.
"""

from typing import NamedTuple

import numpy as np

from planner.inference.arrays import Array, normalize_weights
from planner.inference.psychometric.curves import (
    Curve,
    compute_incorrect_probability,
    compute_response_range,
    to_correct_probability,
)

# Curves with less than this proportion of the largest mass are dropped.
_MIN_RELATIVE_MASS = 1e-4
_MAX_EXCHANGE_PASSES = 30
# A continuous range is searched on this many levels, and then on successively finer levels around the best block.
_INITIAL_LEVEL_COUNT, _REFINEMENT_COUNT = 81, 7
# During refinement, an exchange moves a trial by at most this many levels.
_REFINEMENT_RADIUS = 4


class WeightedCurves(NamedTuple):
    """A discrete distribution of psychometric curves of one family. Thresholds and widths are in log10 units."""

    family: Curve
    guess_rate: float
    thresholds: Array  # [curve]
    widths: Array  # [curve]
    lapses: Array  # [curve]
    mass: Array  # [curve]

    @classmethod
    def from_grid(
        cls, family: Curve, guess_rate: float, axes: tuple[Array, Array, Array], mass: Array
    ) -> WeightedCurves:
        """Return the curves that have significant `mass` [threshold, width, lapse]. `axes` has each axis's values."""
        significant = np.nonzero(mass >= _MIN_RELATIVE_MASS * mass.max())
        thresholds, widths, lapses = (axis[indices] for axis, indices in zip(axes, significant, strict=True))
        return cls(family, guess_rate, thresholds, widths, lapses, normalize_weights(mass[significant]))

    def compute_information(self, levels: Array) -> Array:
        """Return one trial's information at each of `levels`, as [level, entry, curve]. The entries are mm, mw, ww."""
        distance = levels[:, None] - self.thresholds
        scaled_distance = distance / self.widths
        detected = self.family.detected(scaled_distance)
        correct = to_correct_probability(detected, self.guess_rate, self.lapses)
        incorrect = compute_incorrect_probability(self.family, scaled_distance, self.guess_rate, self.lapses)
        response_range = compute_response_range(self.guess_rate, self.lapses)
        slope = response_range * self.family.slope(scaled_distance, detected) / self.widths
        weight = np.square(slope) / np.maximum(correct * incorrect, 1e-30)
        return np.stack([weight, weight * distance, weight * distance**2], axis=1)

    @property
    def prior_precision(self) -> Array:
        """The inverse variances of m and ln w, as [entry, 1]. For one curve, just enough to rank the first trials."""
        if len(self.mass) == 1:
            return np.array([1e-9 / self.widths**2, [0], [1e-9]])
        values = np.array([self.thresholds, np.log(self.widths)])
        variances = np.square(values - (values @ self.mass)[:, None]) @ self.mass
        return np.insert(1 / np.maximum(variances, 1e-6), 1, 0)[:, None]


def find_d_optimal_indices(
    curves: WeightedCurves, levels: Array, trial_count: int, initial_block: list[int] | None = None
) -> list[int]:
    """Return the D-optimal block for `curves`, as `trial_count` ascending indices into `levels`.

    The search is greedy, followed by exchanges. Given an `initial_block`, each exchange moves a trial only locally.
    """
    information, block = curves.compute_information(levels), list(initial_block or [])
    total = curves.prior_precision + information[block].sum(axis=0)
    radius = _REFINEMENT_RADIUS if initial_block else len(levels)
    # One curve has a sharp optimum, whereas the mean over many curves is flat around its optimum.
    min_gain = 1e-12 if len(curves.mass) == 1 else 1e-6

    def score_levels(other_information: Array, indices: slice) -> Array:
        mm, mw, ww = (information[indices] + other_information).swapaxes(0, 1)
        mean_log_determinants: Array = np.log(np.maximum(mm * ww - mw**2, 1e-300)) @ curves.mass
        return mean_log_determinants

    while len(block) < trial_count:
        block.append(int(score_levels(total, slice(None)).argmax()))
        total += information[block[-1]]
    for _ in range(_MAX_EXCHANGE_PASSES):
        previous_block, retained_indices = block.copy(), set()
        for trial, index in enumerate(previous_block):
            if index in retained_indices:
                continue
            first = max(index - radius, 0)
            scores = score_levels(total - information[index], slice(first, index + radius + 1))
            if scores.max() > scores[index - first] + min_gain:
                block[trial] = first + int(scores.argmax())
                total += information[block[trial]] - information[index]
            else:
                retained_indices.add(index)
        if block == previous_block:
            break
    return sorted(block)


def find_d_optimal_levels(curves: WeightedCurves, low: float, high: float, trial_count: int) -> Array:
    """Return the D-optimal block for `curves`, as `trial_count` ascending levels anywhere from `low` to `high`."""
    margin = 2 * curves.widths.max()
    bounds = np.clip([curves.thresholds.min() - margin, curves.thresholds.max() + margin], low, high)
    levels, step = np.linspace(bounds[0], bounds[1], _INITIAL_LEVEL_COUNT, retstep=True)
    block: Array = levels[find_d_optimal_indices(curves, levels, trial_count)]
    offsets = np.arange(-_REFINEMENT_RADIUS, _REFINEMENT_RADIUS + 1)
    for _ in range(_REFINEMENT_COUNT):
        step /= 3
        levels = np.unique(np.clip(block[:, None] + step * offsets, low, high))
        block = levels[find_d_optimal_indices(curves, levels, trial_count, np.searchsorted(levels, block).tolist())]
    return block
