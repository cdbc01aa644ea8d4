"""The mean log10 threshold of the *detectors*, the people who can smell an odorant (docs/compare.md, "Method").

A proportion q of people are anosmic: they detect nothing on the ladder. With L a person's likelihood of their log10
threshold, A the grid's prior above the ladder and x an optional covariate, that person's evidence is

    (1 - q) * L . N(center + slope * x, SD) + q * L . A

The prior is uniform in `anosmia_root`, where q = anosmia_root ** ANOSMIA_PRIOR_POWER.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from planner.inference.arrays import Array, compute_cell_edges, compute_quantiles, normalize_weights
from planner.inference.hyperparameters import (
    ANOSMIA_PRIOR_POWER,
    BETWEEN_PERSON_LOG_SD_SD,
    BETWEEN_PERSON_SD_MEDIAN,
    BETWEEN_PERSON_SD_RANGE,
    CENTER_PRIOR_HALF_LIFE,
    CENTER_PRIOR_MAX_HALVINGS,
    FULL_SCALE_RANGE,
    MAX_STANDARDIZED_SLOPE,
)
from planner.inference.psychometric.grid import Grid
from planner.inference.regression.grid_refinement import Marginal, Span, refine_grid_posterior

# The number of elements in one working array.
_CHUNK_SIZE = 2_000_000
_ANOSMIA_ROOT_SPAN = Span(0, 1, 9)


@dataclass(frozen=True, eq=False)
class LikelihoodSample:
    """Some people's `likelihoods` [person, threshold] on `grid.thresholds`, and the model's priors for that grid."""

    grid: Grid
    likelihoods: Array

    @cached_property
    def scaled_likelihoods(self) -> Array:
        """The likelihoods with a maximum of 1 per person. The floor bounds the influence of one outlier."""
        scaled: Array = self.likelihoods / self.likelihoods.max(axis=1, keepdims=True) + 1e-7
        return scaled.astype(np.float32)

    @cached_property
    def anosmia_likelihoods(self) -> Array:
        """The likelihood [person] of being anosmic, on the scale of `scaled_likelihoods`."""
        evidence: Array = self.scaled_likelihoods @ self.grid.out_of_range_priors[0].astype(np.float32)
        return evidence

    @property
    def scale(self) -> float:
        """The factor on the priors' lengths. A short ladder implies that people are expected to fit on it."""
        return float(np.clip(np.ptp(self.grid.uniform_range) / FULL_SCALE_RANGE, 0.1, 1))

    @property
    def center_span(self) -> Span:
        """The support of the prior on the center."""
        low, high = self.grid.served_range
        margin = CENTER_PRIOR_MAX_HALVINGS * CENTER_PRIOR_HALF_LIFE * self.scale
        return Span(low - margin, high + margin, 61)

    @property
    def log_sd_span(self) -> Span:
        """The support of the prior on the natural log of the SD."""
        low, high = np.log(np.multiply(BETWEEN_PERSON_SD_RANGE, self.scale))
        return Span(low, high, 11)

    def compute_center_log_prior(self, center: Array) -> Array:
        """Return the unnormalized log prior at each `center`: flat on the ladder, and exponential past it."""
        distance = np.abs(center - np.clip(center, *self.grid.served_range))
        log_prior: Array = -np.log(2) * distance / (CENTER_PRIOR_HALF_LIFE * self.scale)
        return log_prior

    def compute_sd_log_prior(self, log_sd: Array) -> Array:
        """Return the unnormalized normal log prior at each `log_sd`."""
        log_median = np.log(BETWEEN_PERSON_SD_MEDIAN * self.scale)
        log_prior: Array = -0.5 * ((log_sd - log_median) / BETWEEN_PERSON_LOG_SD_SD) ** 2
        return log_prior

    def compute_evidence(self, center: Array, log_sd: Array, rows: slice = slice(None)) -> Array:
        """Return the evidence [person, center, SD] of the people in `rows`, given that they are detectors."""
        masses = build_binned_normals(self.grid.thresholds, center, np.exp(log_sd))
        evidence: Array = self.scaled_likelihoods[rows] @ masses.reshape(-1, masses.shape[-1]).T
        return evidence.reshape(-1, *masses.shape[:2])

    def compute_mixture_log_evidence(self, evidence: Array, anosmia_root: Array, rows: slice = slice(None)) -> Array:
        """Return the log evidence [person, anosmia root, ...] of `rows`, from `evidence` [person, ...] as detectors."""
        proportions = (anosmia_root**ANOSMIA_PRIOR_POWER).astype(np.float32)[:, None]
        flat = evidence.reshape(len(evidence), 1, -1)
        mixed = (1 - proportions) * flat + proportions * self.anosmia_likelihoods[rows, None, None]
        log_evidence: Array = np.log(mixed, out=mixed).reshape(len(evidence), len(proportions), *evidence.shape[1:])
        return log_evidence


def build_binned_normals(points: Array, centers: Array, sds: Array) -> Array:
    """Return normals [center, SD, point] integrated over the cells of `points`. The end cells include the tails."""
    cumulative = ndtr((compute_cell_edges(points)[1:-1] - centers[:, None, None]) / sds[:, None])
    masses = np.diff(cumulative, prepend=0, append=1)
    flushed: Array = np.where(masses < 1e-12, 0, masses).astype(np.float32)
    return flushed


def iter_chunks(person_count: int, cells_per_person: int) -> Iterator[slice]:
    """Yield slices of `person_count` people, small enough that `cells_per_person` for each fit in a working array."""
    step = max(1, _CHUNK_SIZE // cells_per_person)
    return (slice(start, start + step) for start in range(0, person_count, step))


@dataclass(frozen=True, eq=False)
class AnosmiaMixtureFit:
    """The fit to `sample`: the posterior of the detectors' `center`, and point estimates of the other parameters."""

    sample: LikelihoodSample
    center: Marginal
    sd: float
    anosmia_proportion: float

    @cached_property
    def posteriors(self) -> Array:
        """Each person's posterior [person, threshold], with the fitted mixture as their prior."""
        grid, proportion = self.sample.grid, self.anosmia_proportion
        predictive_sd = np.hypot([self.sd], np.sqrt(self.center.variance))
        detectors = build_binned_normals(grid.thresholds, np.array([self.center.mean]), predictive_sd)[0, 0]
        prior = (1 - proportion) * detectors + proportion * grid.out_of_range_priors[0]
        return normalize_weights(self.sample.scaled_likelihoods * prior)

    @cached_property
    def above_ladder_probabilities(self) -> Array:
        """The probability [person] of a threshold above the ladder."""
        grid = self.sample.grid
        is_above = grid.thresholds > min(grid.served_range[1] + 1e-9, grid.thresholds[-1] - 1e-9)
        probabilities: Array = self.posteriors @ is_above
        return probabilities

    @property
    def is_detector(self) -> NDArray[np.bool_]:
        """Whether each person [person] is more likely than not to detect the top of the ladder."""
        return self.above_ladder_probabilities < 0.5

    @property
    def has_too_few_detectors(self) -> bool:
        """Whether almost nobody is a detector. One detector among several anosmic people may only have guessed well."""
        return bool(self.is_detector.sum() < min(2, len(self.is_detector) / 2))

    @property
    def range(self) -> str:
        """Whether the center is 'below', 'within' or 'above' the ladder.

        It is also 'above' if most people are, and the detectors may be only the lower tail of their distribution.
        """
        (low, high), (median, upper) = self.sample.grid.served_range, compute_quantiles(*self.center, [0.5, 0.975])
        if self.has_too_few_detectors or median > high or (upper > high and self.is_detector.mean() < 0.5):
            return "above"
        return "below" if median < low else "within"


def fit_anosmia_mixture(sample: LikelihoodSample) -> AnosmiaMixtureFit:
    """Return the fit of the model without a covariate to `sample`."""

    def compute_log_density(anosmia_root: Array, center: Array, log_sd: Array) -> Array:
        total: Array = sample.compute_center_log_prior(center)[:, None] + sample.compute_sd_log_prior(log_sd)
        for rows in iter_chunks(len(sample.likelihoods), len(anosmia_root) * len(center) * len(log_sd)):
            evidence = sample.compute_evidence(center, log_sd, rows)
            total = total + sample.compute_mixture_log_evidence(evidence, anosmia_root, rows).sum(axis=0, dtype=float)
        return total

    limits = {"anosmia_root": _ANOSMIA_ROOT_SPAN, "center": sample.center_span, "log_sd": sample.log_sd_span}
    posterior = refine_grid_posterior(compute_log_density, limits)
    roots = posterior.compute_marginal("anosmia_root")
    anosmia_proportion = float(roots.mass @ roots.points**ANOSMIA_PRIOR_POWER)
    sd = float(np.exp(posterior.compute_marginal("log_sd").mean))
    return AnosmiaMixtureFit(sample, posterior.compute_marginal("center"), sd, anosmia_proportion)


def fit_slope(sample: LikelihoodSample, values: Array) -> Marginal:
    """Return the posterior of the slope on the covariate `values` [person], in log10 units per unit of `values`.

    The slope has a flat prior, and the center is the mean threshold at the mean of `values`.
    """
    covariate_sd = float(values.std())
    z_scores = ((values - values.mean()) / covariate_sd).astype(np.float32)
    center_span, max_slope = sample.center_span, MAX_STANDARDIZED_SLOPE * sample.scale
    # Each person has a different mean, so their evidence is tabulated on this lattice of means and interpolated.
    lattice = np.linspace(center_span.low, center_span.high, 241)

    def compute_log_density(anosmia_root: Array, center: Array, slope: Array, log_sd: Array) -> Array:
        # A line can overfit a few people, so the prior on the SD is also multiplied by the SD.
        center_log_prior = sample.compute_center_log_prior(center)[:, None, None]
        total: Array = center_log_prior + sample.compute_sd_log_prior(log_sd) + log_sd
        for rows in iter_chunks(len(z_scores), len(anosmia_root) * len(center) * len(slope) * len(log_sd)):
            table = sample.compute_evidence(lattice, log_sd, rows)
            means = center[:, None] + slope * z_scores[rows, None, None]
            positions = np.interp(means, lattice, np.arange(len(lattice)))
            left, people = np.minimum(positions.astype(int), len(lattice) - 2), np.arange(len(table))[:, None, None]
            fractions = (positions - left).astype(np.float32)[..., None]
            evidence = (1 - fractions) * table[people, left] + fractions * table[people, left + 1]
            total = total + sample.compute_mixture_log_evidence(evidence, anosmia_root, rows).sum(axis=0, dtype=float)
        return total

    limits = {
        "anosmia_root": _ANOSMIA_ROOT_SPAN._replace(cell_count=6),
        "center": center_span._replace(cell_count=15),
        "slope": Span(-max_slope, max_slope, 41),
        "log_sd": sample.log_sd_span._replace(cell_count=8),
    }
    slope = refine_grid_posterior(compute_log_density, limits).compute_marginal("slope")
    return Marginal(slope.points / covariate_sd, slope.mass)
