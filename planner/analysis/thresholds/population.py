"""Estimates for the population from which the panel was drawn. Concentrations are in the odorant's unit."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from planner.inference.arrays import Array, compute_cell_sizes
from planner.inference.estimates import GroupEstimate, Interval, classify_range, summarize_discrete
from planner.inference.hierarchical.group import build_defined_population, summarize_group
from planner.inference.hierarchical.panel import PanelFit
from planner.inference.hierarchical.population_posterior import (
    PopulationPosterior,
    detect_bimodality,
    estimate_proportion_above_ladder,
)
from planner.inference.hyperparameters import CARELESS_MIN_LAPSE
from planner.inference.psychometric.definitions import ThresholdDefinition

DEFAULT_PERCENTILES = 10.0, 50.0, 90.0
_CURVE_POINT_COUNT = 121


class Subpopulation(NamedTuple):
    """One mode of the distribution of thresholds: its `proportion` of the population, and its median `threshold`."""

    proportion: Interval
    threshold: Interval


class ProportionAtConcentration(NamedTuple):
    """The `proportion` of people whose threshold is at most `concentration`.

    If `range` is 'below' or 'above' the ladder, the proportion is that at the ladder's end, and so is only a bound.
    """

    concentration: float
    range: str
    proportion: Interval

    def compute_odour_activity(self, threshold: Interval) -> Interval:
        """Return the odour activity value, `concentration / threshold`, with its interval."""
        return Interval(*(self.concentration / value for value in (threshold.value, threshold.upper, threshold.lower)))


class PopulationCurve(NamedTuple):
    """The cumulative distribution of thresholds, and its `density` per log10 unit, at `log10_concentrations`.

    `proportions` has the axes [(lower bound, median, upper bound), concentration].
    """

    log10_concentrations: Array
    proportions: Array
    density: Array


class PopulationResult(NamedTuple):
    """The distribution of thresholds in the population."""

    group: GroupEstimate
    # Thresholds by percent, ascending.
    percentiles: dict[float, Interval]
    # The proportion of people whose threshold is above the ladder.
    proportion_above: Interval
    # Two if the distribution is bimodal, with the lower threshold first; otherwise one.
    subpopulations: list[Subpopulation]
    at_concentration: ProportionAtConcentration | None
    # If the threshold is defined as P% detection (P ≠ 50): the Pth percentile of the 50% thresholds. Users confuse
    # the two, so reports give both.
    matching_percentile: Interval | None
    curve: PopulationCurve

    @property
    def median(self) -> Interval:
        """The median threshold."""
        return self.percentiles[50]


class NuisanceEffects(NamedTuple):
    """Effects on the answers other than the threshold. A field is None if the settings or answers do not inform it."""

    # The coefficient k of docs/method.md: how much a strong sample raises the threshold for the next.
    carry_over: Interval | None
    # The posterior probability that k exceeds the smallest value on its grid.
    carry_over_probability: float | None
    # The proportion of people with a high lapse rate.
    careless_proportion: Interval | None


def summarize_population(
    fit: PanelFit,
    definition: ThresholdDefinition,
    ranges: Sequence[str],
    percents: Sequence[float],
    concentration: float | None,
) -> PopulationResult:
    """Return the distribution of thresholds under `definition`, for the population of the panellists in `fit`.

    `ranges` holds the `Estimate.range` of each panellist. `percents` (0 to 100) are added to `DEFAULT_PERCENTILES`.
    With a `concentration`, the result includes the proportion of people who detect it.
    """
    posterior, log10_ends = build_defined_population(fit, definition), fit.grid.ladder_ends
    default_posterior = posterior if definition.is_default else PopulationPosterior.from_fit(fit)
    log10_percentiles = {
        percent: posterior.estimate_quantile(percent / 100) for percent in sorted({*DEFAULT_PERCENTILES, *percents})
    }
    percentiles = {percent: interval.to_linear_scale() for percent, interval in log10_percentiles.items()}
    subpopulations = [
        Subpopulation(mode.proportion, mode.log10_threshold.to_linear_scale())
        for mode in detect_bimodality(posterior, len(ranges))
    ]
    matching_percentile = None
    if not definition.is_default and definition.detected is not None:
        matching_percentile = default_posterior.estimate_quantile(definition.detected).to_linear_scale()
    return PopulationResult(
        group=summarize_group(posterior, log10_percentiles[50], log10_ends, ranges),
        percentiles=percentiles,
        proportion_above=estimate_proportion_above_ladder(fit, default_posterior).include_value(),
        subpopulations=subpopulations or [Subpopulation(Interval(1.0, 1.0, 1.0), percentiles[50])],
        at_concentration=None if concentration is None else _estimate_proportion(posterior, concentration, log10_ends),
        matching_percentile=matching_percentile,
        curve=_compute_curve(posterior, get_chart_range(log10_ends)),
    )


def estimate_nuisance_effects(fit: PanelFit, ranges: Sequence[str]) -> NuisanceEffects:
    """Return the carry-over and carelessness that `fit` shows. `ranges` holds the `Estimate.range` of each panellist.

    Pure guessing informs neither, and carry-over shows only in consecutive trials whose order is known.
    """
    if all(estimate_range == "above" for estimate_range in ranges):
        return NuisanceEffects(None, None, None)
    sessions = (session for person_sessions in fit.sessions.values() for session in person_sessions)
    has_consecutive_trials = any(session.is_ordered and len(session.correct) > 1 for session in sessions)
    grid, hierarchical_fit = fit.grid, fit.hierarchical_fit
    carry_over = carry_over_probability = careless_proportion = None
    if len(grid.carry_overs) > 1 and has_consecutive_trials:
        weights = hierarchical_fit.carry_over.weights
        carry_over, carry_over_probability = summarize_discrete(grid.carry_overs, weights), float(weights[1:].sum())
    if grid.lapses[0] < CARELESS_MIN_LAPSE <= grid.lapses[-1]:
        proportions = hierarchical_fit.lapse.masses[:, grid.lapses >= CARELESS_MIN_LAPSE].sum(axis=1, dtype=float)
        careless_proportion = Interval.from_weighted_values(proportions, hierarchical_fit.lapse.weights)
    return NuisanceEffects(carry_over, carry_over_probability, careless_proportion)


def get_chart_range(log10_ends: tuple[float, float]) -> tuple[float, float]:
    """Return `log10_ends`, widened to one decade if they are equal."""
    low, high = log10_ends
    return (low, high) if low < high else (low - 0.5, high + 0.5)


def _estimate_proportion(
    posterior: PopulationPosterior, concentration: float, log10_ends: tuple[float, float]
) -> ProportionAtConcentration:
    log10_concentration = math.log10(concentration)
    ladder_range = classify_range(log10_concentration, log10_ends)
    proportion = posterior.estimate_proportion_below(min(max(log10_concentration, log10_ends[0]), log10_ends[1]))
    lower = 0.0 if ladder_range == "below" else proportion.lower
    upper = 1.0 if ladder_range == "above" else proportion.upper
    return ProportionAtConcentration(concentration, ladder_range, Interval(proportion.value, lower, upper))


def _compute_curve(posterior: PopulationPosterior, log10_range: tuple[float, float]) -> PopulationCurve:
    log10_concentrations = np.linspace(*log10_range, _CURVE_POINT_COUNT)
    grid_density = posterior.draws.mean(axis=0) / compute_cell_sizes(posterior.points)
    density = np.interp(log10_concentrations, posterior.points, grid_density, left=0, right=0)
    return PopulationCurve(log10_concentrations, posterior.estimate_proportions_below(log10_concentrations), density)
