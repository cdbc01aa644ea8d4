"""Point estimates with 95% intervals, and the functions that derive them from discrete distributions."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from planner.inference.arrays import Array, compute_cell_sizes, compute_quantiles

INTERVAL_QUANTILES = [0.025, 0.5, 0.975]
# Equally probable values of a standard normal variable, by which an error is convolved with a distribution.
_NORMAL_NODES = np.array([NormalDist().inv_cdf((index + 0.5) / 15) for index in range(15)])


class Interval(NamedTuple):
    """An estimate and its 95% interval."""

    value: float
    lower: float
    upper: float

    @classmethod
    def from_weighted_values(cls, values: Array, weights: Array, error_sd: float = 0.0) -> Interval:
        """Return the median and the central 95% interval. The parameters are those of `compute_weighted_interval`."""
        lower, median, upper = compute_weighted_interval(values, weights, error_sd)
        return cls(median, lower, upper)

    def include_value(self) -> Interval:
        """Return the interval widened to include `value`: the mean or mode of a skewed posterior can lie outside it."""
        return Interval(self.value, min(self.lower, self.value), max(self.upper, self.value))

    def to_linear_scale(self) -> Interval:
        """Return 10 to the power of each field."""
        return Interval(10**self.value, 10**self.lower, 10**self.upper)


class Estimate(NamedTuple):
    """A person's threshold and its central 95% interval, as concentrations. Field names are exported as they are.

    `threshold` is 10 to the mean log10 threshold, or the median where `select_point_estimate` chooses that. `range` is
    'above' or 'below' if the median lies past that end of the ladder, and otherwise 'within'. A value past an end is
    censored: its size comes from the prior.
    """

    threshold: float
    lower: float
    upper: float
    range: str
    median: float
    mode: float
    log10_sd: float


class GroupEstimate(NamedTuple):
    """A population's median threshold and its 95% interval, as concentrations. Field names are exported as they are.

    `log10_sd` is the SD of log10 thresholds between people. `above` and `below` count the people who are out of range.
    If there are any, the SD clips thresholds to the ladder, and so is a lower bound.
    """

    threshold: float
    lower: float
    upper: float
    range: str
    log10_sd: float
    log10_sd_is_lower_bound: bool
    above: int
    below: int


def compute_weighted_interval(values: Array, weights: Array, error_sd: float = 0.0) -> list[float]:
    """Return the 2.5%, 50% and 97.5% quantiles of `values + N(0, error_sd)`. The `weights` of `values` sum to 1."""
    if error_sd:
        errors = error_sd * _NORMAL_NODES / _NORMAL_NODES.std()
        values, weights = (values[:, None] + errors).ravel(), np.repeat(weights / len(errors), len(errors))
    order = np.argsort(values)
    quantiles: list[float] = compute_quantiles(values[order], weights[order], INTERVAL_QUANTILES).tolist()
    return quantiles


def classify_range(log10_threshold: float, ends: tuple[float, float]) -> str:
    """Return whether `log10_threshold` is 'below', 'within' or 'above' the ladder with these log10 `ends`."""
    if log10_threshold > ends[1] + 1e-9:
        return "above"
    return "below" if log10_threshold < ends[0] - 1e-9 else "within"


def summarize_threshold(points: Array, mass: Array, ends: tuple[float, float]) -> Estimate:
    """Return the estimate from `mass` on the ascending log10 thresholds `points`, for a ladder with log10 `ends`."""
    mean = float(mass @ points)
    lower, median, upper = compute_quantiles(points, mass, INTERVAL_QUANTILES).tolist()
    mode = float(points[np.argmax(mass / compute_cell_sizes(points))])
    sd = float(np.sqrt(mass @ (points - mean) ** 2))
    # A distant tail of under 2.5% can pull the mean out of the central interval.
    lower, upper = min(lower, mean), max(upper, mean)
    return Estimate(10**mean, 10**lower, 10**upper, classify_range(median, ends), 10**median, 10**mode, sd)


def summarize_continuous(points: Array, mass: Array) -> Interval:
    """Return the mean and central 95% interval of a continuous parameter with `mass` on the ascending `points`."""
    if len(points) == 1:
        return Interval(*points.tolist() * 3)
    lower, _, upper = compute_quantiles(points, mass, INTERVAL_QUANTILES).tolist()
    return Interval(float(mass @ points), lower, upper).include_value()


def summarize_discrete(values: Array, probabilities: Array) -> Interval:
    """Return the mean and central 95% interval of a parameter that takes only the ascending `values`."""
    lower, _, upper = values[np.searchsorted(probabilities.cumsum(), INTERVAL_QUANTILES)].tolist()
    mean = float(np.clip(probabilities @ values, values[0], values[-1]))
    return Interval(mean, lower, upper).include_value()
