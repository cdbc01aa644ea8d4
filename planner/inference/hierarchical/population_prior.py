"""The candidate populations that a panel may be drawn from, and their prior (docs/method.md, "The panel").

Log10 thresholds follow one normal or a mixture of two, plus proportions of people who are clearly out of range. Each
*nuisance* axis (day-to-day SD, width, lapse) follows one normal. `quadrature` computes the posterior over these.
"""

from typing import NamedTuple

import numpy as np

from planner.inference.arrays import Array, build_normal_masses, normalize_weights
from planner.inference.caching import cache_read_only
from planner.inference.hyperparameters import (
    CENTER_PRIOR_FLOOR,
    COMPONENT_LOG_SD_RATIO_RANGE,
    FULL_SCALE_RANGE,
    NUISANCE_CENTER_MEANS,
    NUISANCE_CENTER_SD,
    NUISANCE_LOG_ODDS_SD,
    NUISANCE_POPULATION_SDS,
    OUTLIER_RATE,
    POPULATION_SD_RANGE,
    POPULATION_SD_SOFT_MIN,
    PRIOR_SAMPLE_SIZE,
)
from planner.inference.psychometric.grid import Grid


class Mixtures(NamedTuple):
    """The parameters of distributions of log10 thresholds. Each field is an array [population].

        in_range = (1 - second_weight) N(center, sd / sqrt(ratio)) + second_weight N(second_center, sd * sqrt(ratio))
        density = above * A + (1 - above) * (below * B + (1 - below) * in_range)

    Here sd = exp(`log_sd`), ratio = exp(`log_sd_ratio`), and A and B are the grid's `out_of_range_priors`.
    """

    center: Array
    log_sd: Array
    second_center: Array
    second_weight: Array
    log_sd_ratio: Array
    above: Array
    below: Array

    def compute_masses(self, grid: Grid) -> Array:
        """Return the distributions [population, threshold] on `grid`, in single precision."""
        fields, points = Mixtures(*(field.astype(np.float32) for field in self)), grid.thresholds.astype(np.float32)
        mixed = build_normal_masses(points, fields.center, np.exp(fields.log_sd - fields.log_sd_ratio / 2))
        second = build_normal_masses(points, fields.second_center, np.exp(fields.log_sd + fields.log_sd_ratio / 2))
        above, below = (prior.astype(np.float32) for prior in grid.out_of_range_priors)
        for weight, component in ((fields.second_weight, second), (fields.below, below), (fields.above, above)):
            if weight.any():
                mixed += weight[:, None] * (component - mixed)
        return mixed

    def approximate_information(self) -> Mixtures:
        """Return the approximate Fisher information about each field in one person's threshold."""
        precision, weight = np.exp(-2 * self.log_sd), self.second_weight
        second_variance, above_variance, below_variance = (
            np.maximum(proportion * (1 - proportion), 0.01) for proportion in (weight, self.above, self.below)
        )
        return Mixtures(
            center=(1 - weight) * precision,
            log_sd=np.full_like(weight, 2),
            second_center=weight * precision,
            second_weight=1 / second_variance,
            log_sd_ratio=2 * second_variance,
            above=1 / above_variance,
            below=1 / below_variance,
        )

    def compute_log_prior(self, grid: Grid) -> Array:
        """Return the unnormalized log prior density [population], within `get_mixture_bounds(grid)`."""
        # A peaked configured prior also indicates where the larger component lies.
        main_center = np.where(self.second_weight > 0.5, self.second_center, self.center)
        density = np.interp(main_center, grid.thresholds, grid.priors.threshold)
        small_sd_penalty = np.log1p((POPULATION_SD_SOFT_MIN * _compute_sd_scale(grid) / np.exp(self.log_sd)) ** 2)
        log_prior: Array = np.log(density + CENTER_PRIOR_FLOOR * density.max() + 1e-30) - small_sd_penalty
        return log_prior


def get_mixture_bounds(grid: Grid) -> Mixtures:
    """Return the [minimum, maximum] of each field on `grid`."""
    centers, proportions = np.array(grid.uniform_range), np.array([0.0, 1.0])
    log_sds = np.log(POPULATION_SD_RANGE) + np.log(_compute_sd_scale(grid))
    log_sd_ratios = np.array(COMPONENT_LOG_SD_RATIO_RANGE)
    return Mixtures(centers, log_sds, centers, proportions, log_sd_ratios, proportions, proportions)


def _compute_sd_scale(grid: Grid) -> float:
    """Return the factor on the prior's SDs. A short range implies that the panel is expected to fit in it."""
    low, high = grid.uniform_range
    return float(np.clip((high - low) / FULL_SCALE_RANGE, 0.01, 1))


def build_nuisance_populations(axis: str, configured: Array) -> tuple[Array, Array]:
    """Return the candidate distributions [population, point] on a nuisance `axis`, and their log prior [population].

    `configured` [point] is the study's prior. On an axis of two points, such as an attentive and a careless lapse, only
    their odds vary.
    """
    if len(configured) != 2:
        return _get_normal_populations(len(configured), NUISANCE_CENTER_MEANS[axis])
    z_scores = np.linspace(-3.5, 3.5, 57)
    masses = normalize_weights(configured * np.exp(np.outer(z_scores, [0, NUISANCE_LOG_ODDS_SD])))
    return masses.astype(np.float32), -(z_scores**2) / 2


@cache_read_only(max_size=16)
def _get_normal_populations(point_count: int, center_mean: float) -> tuple[Array, Array]:
    centers, sds = np.meshgrid(np.linspace(-0.05, 1.05, 15), NUISANCE_POPULATION_SDS)
    masses = build_normal_masses(np.linspace(0, 1, point_count), centers.ravel(), sds.ravel()).astype(np.float32)
    return masses, -0.5 * ((centers.ravel() - center_mean) / NUISANCE_CENTER_SD) ** 2


def shrink_toward_prior(learned: Array, configured: Array, person_count: int) -> Array:
    """Return `w * learned + (1 - w) * configured`, where `w = (1 - OUTLIER_RATE) * n / (n + PRIOR_SAMPLE_SIZE)`.

    `n` is the `person_count` from which the distribution `learned` [..., point] was estimated.
    """
    weight = (1 - OUTLIER_RATE) * person_count / (person_count + PRIOR_SAMPLE_SIZE)
    mixed: Array = weight * learned.astype(float) + (1 - weight) * configured
    return mixed


@cache_read_only(max_size=8)
def build_smoothing_matrix(grid: Grid, sd: float) -> Array:
    """Return the read-only matrix [threshold, threshold] that convolves a distribution on `grid` with N(0, `sd`)."""
    return build_normal_masses(grid.thresholds, grid.thresholds, np.full_like(grid.thresholds, sd))
