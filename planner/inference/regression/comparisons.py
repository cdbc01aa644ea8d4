"""Comparisons between two *arms*: two odorants, two groups of people or two periods (docs/compare.md, "Method").

A shift is a difference in mean log10 threshold among the people who can smell the odorant. People who are in both arms
are paired. The proportions who cannot smell it are compared separately.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from planner.inference.arrays import Array, compute_safe_log, normalize_weights
from planner.inference.estimates import Interval, compute_weighted_interval
from planner.inference.hierarchical.panel import PanelFit
from planner.inference.hyperparameters import SAME_CARRY_OVER_PROBABILITY, SOLUTION_SD
from planner.inference.psychometric.grid import Grid, Session
from planner.inference.regression.anosmia_mixture import (
    AnosmiaMixtureFit,
    LikelihoodSample,
    fit_anosmia_mixture,
    fit_slope,
)
from planner.inference.regression.grid_refinement import Marginal
from planner.inference.regression.paired import PairedModel


class Shift(NamedTuple):
    """A posterior median and its 95% interval, in log10 units.

    If the ladder censors an arm, `range` is 'above' and `value` is the lower bound, or 'below' and `value` is the upper
    bound, or 'unknown' if there is no bound. A censored end is infinite.
    """

    value: float
    lower: float
    upper: float
    range: str = "within"


UNKNOWN_SHIFT = Shift(math.nan, -math.inf, math.inf, "unknown")


@dataclass(frozen=True, eq=False)
class ComparisonArm:
    """Some of the people in `fit`. `keys` maps each panellist's name to their key in `fit.sessions`."""

    fit: PanelFit
    keys: Mapping[str, str]

    @classmethod
    def from_fit(cls, fit: PanelFit, panellists: Iterable[str] | None = None) -> ComparisonArm:
        """Return the arm of these `panellists`, or of everyone in `fit`."""
        return cls(fit, {name: name for name in (fit.sessions if panellists is None else panellists)})

    @cached_property
    def sample(self) -> LikelihoodSample:
        """The arm's likelihoods, in the order of `keys`."""
        return LikelihoodSample(self.fit.grid, self.fit.get_threshold_likelihoods(list(self.keys.values())))

    @cached_property
    def mixture_fit(self) -> AnosmiaMixtureFit:
        return fit_anosmia_mixture(self.sample)

    @cached_property
    def separate_fit(self) -> PanelFit:
        """The hierarchical model fitted to this arm's sessions only."""
        return self.fit.select_panellists(self.keys.values())

    def estimate_center(self) -> list[float]:
        """Return the 2.5%, 50% and 97.5% quantiles of the detectors' mean log10 threshold, with the shared errors."""
        weights = np.full(len(self.keys), 1 / len(self.keys))
        error_sd = math.hypot(_compute_solution_sd([(self, weights)]), self.fit.model_sd)
        return compute_weighted_interval(*self.mixture_fit.center, error_sd)


def build_period_arms(grid: Grid, periods: Sequence[Mapping[str, Sequence[Session]]]) -> list[ComparisonArm]:
    """Return an arm for each of `periods`, which map panellists to sessions.

    The arms have one fit on `grid` in common, so that errors in its widths, lapses and carry-over cancel between them.
    """
    fit, arms = PanelFit(grid, pooling=True), []
    for index, sessions_by_name in enumerate(periods):
        keys = {name: f"{name}\n{index}" for name in sessions_by_name}
        for name, key in keys.items():
            fit.add_sessions(key, sessions_by_name[name])
        arms.append(ComparisonArm(fit, keys))
    return arms


def build_paired_model(reference: ComparisonArm, other: ComparisonArm) -> PairedModel:
    """Return the paired model of everyone who is in `reference`, in `other`, or in both."""
    names = sorted({*reference.keys, *other.keys})
    rows_by_arm = [{name: row for row, name in enumerate(arm.keys)} for arm in (reference, other)]
    rows = np.array([[arm_rows.get(name, -1) for name in names] for arm_rows in rows_by_arm])
    return PairedModel(reference.mixture_fit, other.mixture_fit, rows)


def estimate_shift(reference: ComparisonArm, other: ComparisonArm) -> Shift:
    """Return the mean log10 threshold of `other` minus that of `reference`."""
    reference_fit, other_fit = reference.mixture_fit, other.mixture_fit
    reference_range, other_range = ranges = reference_fit.range, other_fit.range
    if reference_range == other_range != "within":
        return UNKNOWN_SHIFT
    are_measurable = "below" not in ranges and not (
        reference_fit.has_too_few_detectors or other_fit.has_too_few_detectors
    )
    if are_measurable and not reference.keys.keys().isdisjoint(other.keys):
        points, mass = build_paired_model(reference, other).estimate_shift()
    else:
        first, second = _clip_center_to_ladder(reference_fit), _clip_center_to_ladder(other_fit)
        points, mass = (second.points - first.points[:, None]).ravel(), np.outer(first.mass, second.mass).ravel()
    correction, error_sd = compute_shared_error(reference, other)
    lower, median, upper = compute_weighted_interval(points + correction, mass, error_sd)
    if reference_range == "below" or other_range == "above":
        return Shift(lower, lower, math.inf, "above")
    if reference_range == "above" or other_range == "below":
        return Shift(upper, -math.inf, upper, "below")
    return Shift(median, lower, upper)


def estimate_slope(arm: ComparisonArm, values: Array) -> Shift:
    """Return the increase in log10 threshold per unit of the covariate `values` [person], ordered as `arm.keys`."""
    if arm.mixture_fit.range != "within":
        return UNKNOWN_SHIFT
    centered = values - values.mean()
    # A least-squares slope is the sum of the thresholds with these weights.
    error_sd = _compute_solution_sd([(arm, centered / (centered @ centered))])
    lower, median, upper = compute_weighted_interval(*fit_slope(arm.sample, values), error_sd)
    return Shift(median, lower, upper)


def compute_shared_error(reference: ComparisonArm, other: ComparisonArm) -> tuple[float, float]:
    """Return the mean and SD of the log10 term that the solutions and the carry-over add to `other - reference`."""
    weighted_arms = [(arm, np.full(len(arm.keys), sign / len(arm.keys))) for arm, sign in ((reference, -1), (other, 1))]
    mean, sd = (0.0, 0.0) if reference.fit is other.fit else _compute_carry_over_error(reference.fit, other.fit)
    return mean, math.hypot(sd, _compute_solution_sd(weighted_arms))


def _clip_center_to_ladder(fit: AnosmiaMixtureFit) -> Marginal:
    """Return the posterior of the center, clipped at the end of the ladder that it lies past, if any."""
    (low, high), (points, mass) = fit.sample.grid.served_range, fit.center
    if fit.has_too_few_detectors:
        return Marginal(np.full_like(points, high), mass)
    minimum, maximum = {"within": (-np.inf, np.inf), "above": (-np.inf, high), "below": (low, np.inf)}[fit.range]
    return Marginal(points.clip(minimum, maximum), mass)


def _compute_solution_sd(weighted_arms: Iterable[tuple[ComparisonArm, Array]]) -> float:
    """Return the SD of the solutions' error in a sum of thresholds, given each arm with its weights [person].

    Each batch of solutions has one error, so opposite weights within a batch cancel.
    """
    batch_weights: defaultdict[Hashable, float] = defaultdict(float)
    for arm, weights in weighted_arms:
        if not arm.fit.grid.day_sds.any():
            continue
        for key, weight in zip(arm.keys.values(), weights.tolist(), strict=True):
            sessions = arm.fit.sessions[key]
            for session in sessions:
                if session.batch is not None:
                    batch_weights[arm.fit, session.batch] += weight / len(sessions)
    return SOLUTION_SD * math.hypot(*batch_weights.values())


def _compute_carry_over_error(first: PanelFit, second: PanelFit) -> tuple[float, float]:
    """Return the mean and SD of the correction to `second - first` for their uncertain carry-overs.

    Each fit estimated its carry-over separately, though the two are probably equal. A fit's mean threshold is taken to
    decrease linearly with its carry-over, at the rate that reproduces its `center_sd`.
    """
    posteriors = [fit.hierarchical_fit.carry_over for fit in (first, second)]
    center_offsets = []
    for fit, posterior in zip((first, second), posteriors, strict=True):
        deviations = fit.grid.carry_overs - posterior.weights @ fit.grid.carry_overs
        carry_over_sd = max(math.sqrt(posterior.weights @ deviations**2), 1e-6)
        center_offsets.append(-deviations * posterior.center_sd / carry_over_sd)
    joint: Array = np.outer(posteriors[0].weights, posteriors[1].weights)
    if np.array_equal(first.grid.carry_overs, second.grid.carry_overs):
        first_log_prior, second_log_prior = (compute_safe_log(fit.grid.priors.carry_over) for fit in (first, second))
        prior = np.exp((first_log_prior + second_log_prior) / 2)
        joint = joint * (1 - SAME_CARRY_OVER_PROBABILITY + SAME_CARRY_OVER_PROBABILITY * np.diag(1 / prior))
    weights, errors = normalize_weights(joint.ravel()), (center_offsets[1] - center_offsets[0][:, None]).ravel()
    mean = float(weights @ errors)
    return mean, math.sqrt(weights @ (errors - mean) ** 2)


def estimate_proportion_difference(
    first: Interval, second: Interval, first_outcomes: Mapping[str, bool], second_outcomes: Mapping[str, bool]
) -> Interval:
    """Return the proportion `second` minus the proportion `first`, where some people may be counted in both.

    The outcomes map each arm's panellists to a binary classification. Each margin of the result is
    `sqrt(a**2 + b**2 - 2 * r * a * b)`, where a and b are the two intervals' margins in that direction, and r is the
    phi coefficient of the people in both arms, scaled by the arms' overlap.
    """
    pairs = Counter((first_outcomes[name], second_outcomes[name]) for name in first_outcomes.keys() & second_outcomes)
    both, only_first, only_second, neither = (pairs[a, b] for a in (True, False) for b in (True, False))
    totals_product = (both + only_first) * (only_second + neither) * (both + only_second) * (only_first + neither)
    # Without the continuity correction, a few people who agree would give a correlation of 1 and a zero-width interval.
    agreement = max(both * neither - only_first * only_second - pairs.total() / 2, 0)
    correlation = 0.0
    if totals_product:
        mean_arm_size = math.sqrt(len(first_outcomes) * len(second_outcomes))
        correlation = agreement / math.sqrt(totals_product) * pairs.total() / mean_arm_size

    def combine_margins(a: float, b: float) -> float:
        return math.sqrt(max(a * a + b * b - 2 * correlation * a * b, 0))

    value = second.value - first.value
    lower_margin = combine_margins(second.value - second.lower, first.upper - first.value)
    upper_margin = combine_margins(second.upper - second.value, first.value - first.lower)
    return Interval(value, max(value - lower_margin, -1), min(value + upper_margin, 1))
