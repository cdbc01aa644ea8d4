"""The group estimate that reports give, and that simulations score: the population's median threshold."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from planner.inference.arrays import compute_standard_deviations
from planner.inference.estimates import GroupEstimate, Interval, classify_range
from planner.inference.hierarchical.panel import PanelFit
from planner.inference.hierarchical.population_posterior import PopulationPosterior, sample_quasi_random
from planner.inference.psychometric.definitions import ThresholdDefinition, shift_distribution


def estimate_group(fit: PanelFit, ranges: Sequence[str] = ()) -> GroupEstimate:
    """Return the reported group estimate at 50% detection, from a `fit` with sessions.

    `ranges` holds the `range` of each person's estimate. It affects only the SD and the counts, not the threshold.
    """
    population = PopulationPosterior.from_fit(fit)
    return summarize_group(population, population.estimate_quantile(0.5), fit.grid.ladder_ends, ranges)


def summarize_group(
    population: PopulationPosterior, median: Interval, ends: tuple[float, float], ranges: Sequence[str]
) -> GroupEstimate:
    """Return the group estimate for a caller that already has the `population`, under any threshold definition.

    `median` is `population.estimate_quantile(0.5)`, `ends` are the ladder's log10 ends, and `ranges` holds the `range`
    of each person's estimate.
    """
    above_count, below_count = ranges.count("above"), ranges.count("below")
    is_censored = bool(above_count or below_count)
    points = np.clip(population.points, *ends) if is_censored else population.points
    sd = float(np.median(compute_standard_deviations(points, population.draws)))
    median_range = classify_range(median.value, ends)
    return GroupEstimate(*median.to_linear_scale(), median_range, sd, is_censored, above_count, below_count)


def build_defined_population(fit: PanelFit, definition: ThresholdDefinition) -> PopulationPosterior:
    """Return the population posterior of `fit` for thresholds under `definition`.

    Each draw of the threshold population is convolved with a draw of the width population, which assumes that widths
    are independent of thresholds.
    """
    population, grid = PopulationPosterior.from_fit(fit), fit.grid
    if definition.is_default:
        return population
    threshold_draws, widths = population.draws, fit.hierarchical_fit.width
    width_draws = widths.masses[sample_quasi_random(widths.weights, len(threshold_draws))]
    lapse_mass = fit.compute_population_distribution().lapse
    shifts = definition.compute_log10_shifts(grid).reshape(len(grid.widths), -1) @ lapse_mass
    points, masses = shift_distribution(grid.thresholds, threshold_draws[:, :, None] * width_draws[:, None, :], shifts)
    return replace(population, points=points, masses=masses, weights=np.full(len(masses), 1 / len(masses)))
