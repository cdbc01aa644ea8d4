"""A population's quantiles, proportions and bimodality, with 95% intervals (docs/reports.md, "The population").

Each figure is computed in every candidate population, and summarized by its posterior median. A quantile and the
proportion below that concentration therefore lie on one curve.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from planner.inference.arrays import (
    Array,
    Indices,
    compute_cell_edges,
    compute_cell_sizes,
    compute_quantiles,
    normalize_log_weights,
    normalize_weights,
)
from planner.inference.estimates import INTERVAL_QUANTILES, Interval
from planner.inference.hierarchical.panel import PanelFit
from planner.inference.hyperparameters import (
    ABOVE_LADDER_SHARPENING,
    BIMODALITY_MAX_DENSITY_RATIO,
    BIMODALITY_MIN_PEOPLE,
    BIMODALITY_MIN_PROBABILITY,
    BIMODALITY_MIN_PROPORTION,
    MAX_SPREAD_RELATIVE_SE,
)

_DRAW_COUNT = 987
# Multiples of an irrational number, modulo 1, form a low-discrepancy sequence. These two give uncorrelated sequences.
_GOLDEN_RATIO_CONJUGATE = (math.sqrt(5) - 1) / 2
_SQRT_2 = math.sqrt(2)
_Z_SCORES = np.linspace(-4, 4, 401)
_PROPORTIONS = np.linspace(0, 1, 401)
# The bound of a 95% likelihood-ratio interval: half the 95% quantile of chi-squared with one degree of freedom.
_MAX_LOG_LIKELIHOOD_DROP = 1.92


@dataclass(frozen=True, eq=False)
class PopulationPosterior:
    """Distributions `masses` [population, point] over the log10 thresholds `points`, and their posterior `weights`.

    Intervals add two errors that the populations omit. `shared_sd` is the SD of an error that shifts every threshold
    alike. `variance_sd` is the SD of the part of the variance between people that is really day-to-day variation; this
    error scales thresholds about their median.
    """

    points: Array
    masses: Array
    weights: Array
    shared_sd: float
    variance_sd: float = 0.0

    @classmethod
    def from_fit(cls, fit: PanelFit) -> PopulationPosterior:
        """Return the population posterior of `fit`, which must have sessions, for thresholds at 50% detection."""
        populations = fit.get_threshold_populations()
        is_relevant = populations.weights > 1e-4 / len(populations.weights)
        weights = normalize_weights(populations.weights[is_relevant])
        day_sd = fit.hierarchical_fit.day_sd
        day_variances = day_sd.masses @ fit.grid.day_sds**2
        day_variance_sd = math.sqrt(day_sd.weights @ (day_variances - day_sd.weights @ day_variances) ** 2)
        # The day-to-day variance enters the mean of a person's n sessions divided by n.
        mean_reciprocal_count = float(np.mean([1 / len(sessions) for sessions in fit.sessions.values()]))
        variance_sd = day_variance_sd * mean_reciprocal_count
        return cls(fit.grid.thresholds, populations.masses[is_relevant], weights, fit.shared_sd, variance_sd)

    def estimate_quantile(self, proportion: float) -> Interval:
        """Return the log10 threshold that this `proportion` of people are at or below."""
        typical_quantile = compute_quantiles(self.points, self.draws.mean(axis=0), proportion)
        error_sd = float(self._compute_error_sds(typical_quantile)[0])
        quantiles = compute_quantiles(self.points, self.masses, proportion)[:, 0]
        return Interval.from_weighted_values(quantiles, self.weights, error_sd)

    def _compute_error_sds(self, log10_thresholds: Array) -> Array:
        """Return the SD of the omitted error at each of `log10_thresholds`.

        By the delta method, the relative SE of the population's SD is `variance_sd / (2 * SD**2)`.
        """
        lower, median, upper = compute_quantiles(self.points, self.draws.mean(axis=0), [0.16, 0.5, 0.84]).tolist()
        relative_se = min(self.variance_sd / max(2 * ((upper - lower) / 2) ** 2, 1e-12), MAX_SPREAD_RELATIVE_SE)
        sds: Array = np.hypot(self.shared_sd, relative_se * (log10_thresholds - median))
        return sds

    def estimate_proportions_below(self, log10_concentrations: Array) -> Array:
        """Return the proportion of people with a threshold at or below each of `log10_concentrations`.

        The result is [3, concentration], for the 2.5%, 50% and 97.5% posterior quantiles.
        """
        edges, cumulative = compute_cell_edges(self.points), np.cumsum(np.pad(self.draws, ((0, 0), (1, 0))), axis=1)
        normal_mass = normalize_weights(np.exp(-(_Z_SCORES**2) / 2))
        z_scores = _Z_SCORES[_invert_cdf(normal_mass, np.arange(1, _DRAW_COUNT + 1) * _SQRT_2 % 1)]
        errors = np.outer(z_scores, self._compute_error_sds(log10_concentrations))
        positions = np.interp(log10_concentrations - errors, edges, np.arange(len(edges)))
        cells, rows = np.minimum(positions.astype(int), len(self.points) - 1), np.arange(_DRAW_COUNT)[:, None]
        proportions = cumulative[rows, cells] + (positions - cells) * self.draws[rows, cells]
        band: Array = np.quantile(proportions.clip(0, 1), INTERVAL_QUANTILES, axis=0)
        return band

    def estimate_proportion_below(self, log10_concentration: float) -> Interval:
        """Return the proportion of people with a threshold at or below `log10_concentration`."""
        lower, median, upper = self.estimate_proportions_below(np.array([log10_concentration]))[:, 0].tolist()
        return Interval(median, lower, upper)

    @cached_property
    def draws(self) -> Array:
        """An equally weighted systematic sample [draw, point] of the populations, in order of their means."""
        order = np.argsort(self.masses @ self.points)
        ranks = _invert_cdf(self.weights[order], (np.arange(_DRAW_COUNT) + 0.5) / _DRAW_COUNT)
        draws: Array = self.masses[order[ranks]].astype(float)
        return draws


def sample_quasi_random(weights: Array, count: int) -> Indices:
    """Return `count` indices drawn by `weights`, in an order uncorrelated with that of `PopulationPosterior.draws`."""
    return _invert_cdf(weights, (np.arange(count) + 0.5) * _GOLDEN_RATIO_CONJUGATE % 1)


def _invert_cdf(weights: Array, probabilities: Array) -> Indices:
    return np.minimum(np.searchsorted(weights.cumsum(), probabilities), len(weights) - 1)


def estimate_proportion_above_ladder(fit: PanelFit, population: PopulationPosterior) -> Interval:
    """Return the proportion p of people whose threshold is above the ladder: its mode and interval under a flat prior.

    A normal fitted to those who detect the odorant says nothing about how many do not. So `fit` gives only the
    distributions conditional on being above the top (A) and not above it (B), and the likelihood is

        product over people of L . (p A + (1 - p) B)

    This is binomial if everyone is clearly on one side. Otherwise, as when the top was never served, A and B are
    uncertain too, so the interval is widened to that from `population`. B can also absorb anosmic people who have not
    yet met the top, as a minor mode. The upper bound therefore allows for B sharpened by a power, which removes it.
    """
    grid, populations = fit.grid, fit.get_threshold_populations()
    edges, top = compute_cell_edges(grid.thresholds), grid.ladder_ends[1]
    fractions_above = np.clip((edges[1:] - top) / np.maximum(np.diff(edges), 1e-12), 0, 1)
    if not fractions_above.any() or fractions_above.all():
        return Interval(*[float(fractions_above[0])] * 3)
    fitted = populations.compute_mean() + grid.priors.threshold / (len(fit.sessions) + 1)
    above = populations.likelihoods @ normalize_weights(fitted * fractions_above + 1e-300) + 1e-30

    def compute_log_likelihoods(masses: Array) -> Array:
        within = populations.likelihoods @ normalize_weights(masses * (1 - fractions_above) + 1e-300) + 1e-30
        return np.array([np.log(within + p * (above - within) + 1e-30).sum() for p in _PROPORTIONS.tolist()])

    logs = compute_log_likelihoods(fitted)
    cell_sizes = compute_cell_sizes(grid.thresholds)
    sharpened_logs = compute_log_likelihoods((fitted / cell_sizes) ** ABOVE_LADDER_SHARPENING * cell_sizes)
    sharpened_upper = compute_quantiles(
        _PROPORTIONS, normalize_log_weights(sharpened_logs), INTERVAL_QUANTILES[-1]
    ).item()
    lower, _, upper = compute_quantiles(_PROPORTIONS, normalize_log_weights(logs), INTERVAL_QUANTILES).tolist()
    is_plausible, below = logs > logs.max() - _MAX_LOG_LIKELIHOOD_DROP, population.estimate_proportion_below(top)
    return Interval(
        float(_PROPORTIONS[logs.argmax()]),
        0.0 if is_plausible[0] else min(lower, 1 - below.upper),
        1.0 if is_plausible[-1] else max(upper, sharpened_upper, 1 - below.lower),
    )


class PopulationComponent(NamedTuple):
    """One mode of a population: its proportion of all people, and its median log10 threshold."""

    proportion: Interval
    log10_threshold: Interval


def detect_bimodality(population: PopulationPosterior, person_count: int) -> list[PopulationComponent]:
    """Return the lower and the upper component of `population`, fitted to `person_count` people; or [] if unimodal.

    Two overlapping normals are only a skewed population. Bimodality requires a gap in the density with enough people on
    each side, as the `BIMODALITY_*` hyperparameters define. Anosmic people can form a component.
    """
    points, masses = population.points, population.draws
    density, cumulative = masses / compute_cell_sizes(points), np.cumsum(masses, axis=1) - masses / 2
    left_peaks = np.maximum.accumulate(density, axis=1)
    right_peaks = np.maximum.accumulate(density[:, ::-1], axis=1)[:, ::-1]
    lower_peaks, smaller_proportions = np.minimum(left_peaks, right_peaks), np.minimum(cumulative, 1 - cumulative)
    min_proportion = max(BIMODALITY_MIN_PROPORTION, BIMODALITY_MIN_PEOPLE / person_count)
    is_gap = (density < BIMODALITY_MAX_DENSITY_RATIO * lower_peaks) & (smaller_proportions >= min_proportion)
    has_gap = is_gap.any(axis=1)
    if has_gap.mean() < BIMODALITY_MIN_PROBABILITY:
        return []
    deepest_points = (is_gap * (lower_peaks - density))[has_gap].argmax(axis=1)
    masses, weights = masses[has_gap], np.full(has_gap.sum(), 1 / has_gap.sum())
    lower_masses = masses * np.clip(deepest_points[:, None] - np.arange(len(points)) + 0.5, 0, 1)

    def summarize_component(component_masses: Array) -> PopulationComponent:
        medians = compute_quantiles(points, normalize_weights(component_masses), 0.5)[:, 0]
        return PopulationComponent(
            Interval.from_weighted_values(component_masses.sum(axis=1), weights),
            Interval.from_weighted_values(medians, weights, population.shared_sd),
        )

    return [summarize_component(lower_masses), summarize_component(masses - lower_masses)]
