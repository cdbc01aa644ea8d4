"""The shift between two log10 thresholds of the same people, from their likelihoods (docs/compare.md, "Method").

For someone who detects the odorant in both conditions,

    (first + second) / 2 ~ N(center, SD),        second - first ~ N(shift, difference SD)

The model is symmetric, so swapping the conditions only negates the shift. Three other *classes* of people detect it in
one condition or in neither. Someone who was tested in only one condition has a flat likelihood in the other.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from planner.inference.arrays import Array, Indices, normalize_weights
from planner.inference.hyperparameters import (
    MODEL_VARIANCE_SAMPLE_SIZE,
    PAIRED_CLASS_PRIOR_COUNTS,
    PAIRED_DIFFERENCE_SD_RANGE,
)
from planner.inference.regression.anosmia_mixture import (
    AnosmiaMixtureFit,
    LikelihoodSample,
    build_binned_normals,
    iter_chunks,
)
from planner.inference.regression.grid_refinement import JointPosterior, Marginal, Span, refine_grid_posterior

# People's means and differences lie on lattices with this log10 step, and this many steps on each side of the value
# that the two separate fits suggest.
_LATTICE_STEP = 0.1
_MEAN_STEP_COUNT = 24
_DIFFERENCE_STEP_COUNT = 60
_CLASS_EM_ROUNDS = 12


@dataclass(frozen=True, eq=False)
class PairedModel:
    """The separate fits of two conditions, and each person's `rows` [2, person] in them: -1 where not tested."""

    first: AnosmiaMixtureFit
    second: AnosmiaMixtureFit
    rows: Indices

    @property
    def scale(self) -> float:
        """The larger `LikelihoodSample.scale` of the two conditions."""
        return max(self.first.sample.scale, self.second.sample.scale)

    @cached_property
    def means(self) -> Array:
        """The lattice of a person's mean. It may be coarse, because it is only summed over."""
        step = _LATTICE_STEP * self.scale * (2 if max(self.first.sd, self.second.sd) > 0.5 * self.scale else 1)
        steps = np.arange(-_MEAN_STEP_COUNT, _MEAN_STEP_COUNT + 1)
        return (self.first.center.mean + self.second.center.mean) / 2 + step * steps

    @cached_property
    def differences(self) -> Array:
        """The lattice of a person's difference."""
        steps = np.arange(-_DIFFERENCE_STEP_COUNT, _DIFFERENCE_STEP_COUNT + 1)
        return self.second.center.mean - self.first.center.mean + _LATTICE_STEP * self.scale * steps

    @cached_property
    def class_proportions(self) -> Array:
        """The proportions [detects the first or not, detects the second or not], by expectation-maximization."""
        evidence_by_condition = []
        for fit, rows in zip((self.first, self.second), self.rows, strict=True):
            as_detector = fit.sample.compute_evidence(np.array([fit.center.mean]), np.log([fit.sd]))[:, 0, 0]
            by_class = np.transpose([as_detector, fit.sample.anosmia_likelihoods])
            evidence_by_condition.append(np.where(rows[:, None] < 0, 1, by_class[rows]))
        first, second = evidence_by_condition
        evidence = (first[:, :, None] * second[:, None, :]).reshape(-1, 4)
        prior_counts = np.ravel(PAIRED_CLASS_PRIOR_COUNTS)
        proportions: Array = prior_counts
        for _ in range(_CLASS_EM_ROUNDS):
            proportions = normalize_weights(normalize_weights(evidence * proportions).sum(axis=0) + prior_counts)
        return proportions.reshape(2, 2)

    def compute_likelihood_tables(self, people: slice) -> Array:
        """Return the likelihoods [person, mean, difference] of `people`, averaged over the four classes."""
        (first, first_anosmic), (second, second_anosmic) = (
            _interpolate_likelihoods(fit.sample, rows[people], self.means[:, None] + sign * self.differences / 2)
            for fit, rows, sign in zip((self.first, self.second), self.rows, (-1, 1), strict=True)
        )
        (both, only_first), (only_second, neither) = self.class_proportions.tolist()
        tables: Array = first * (both * second + only_first * second_anosmic)
        tables += first_anosmic * (only_second * second + neither * second_anosmic)
        return tables

    def compute_log_evidence(
        self, tables: Array, center: Array, log_sd: Array, shift: Array, log_difference_sd: Array
    ) -> Array:
        """Return the log evidence [person, center, SD, shift, difference SD], from `compute_likelihood_tables`."""
        mean_masses = build_binned_normals(self.means, center, np.exp(log_sd)).reshape(-1, len(self.means))
        difference_masses = build_binned_normals(self.differences, shift, np.exp(log_difference_sd))
        by_difference = (mean_masses @ tables).reshape(-1, len(self.differences))
        evidence = by_difference @ difference_masses.reshape(-1, len(self.differences)).T
        log_evidence: Array = np.log(evidence, out=evidence)
        return log_evidence.reshape(-1, len(center), len(log_sd), len(shift), len(log_difference_sd))

    @cached_property
    def posterior(self) -> JointPosterior:
        """The posterior of `center`, `log_sd`, `shift` and `log_difference_sd`. Only `log_sd` has a non-flat prior."""
        sample = max(self.first.sample, self.second.sample, key=lambda sample: sample.scale)

        def compute_log_density(center: Array, log_sd: Array, shift: Array, log_difference_sd: Array) -> Array:
            total = sample.compute_sd_log_prior(log_sd)[:, None, None]
            cell_count = len(center) * len(log_sd) * len(shift) * len(log_difference_sd)
            for people in iter_chunks(self.rows.shape[1], cell_count):
                tables = self.compute_likelihood_tables(people)
                log_evidence = self.compute_log_evidence(tables, center, log_sd, shift, log_difference_sd)
                total = total + log_evidence.sum(axis=0, dtype=float)
            return total

        min_log_difference_sd, max_log_difference_sd = np.log(np.multiply(PAIRED_DIFFERENCE_SD_RANGE, self.scale))
        limits = {
            "center": Span(self.means[0], self.means[-1], 11),
            "log_sd": sample.log_sd_span._replace(cell_count=6),
            "shift": Span(self.differences[0], self.differences[-1], 41),
            "log_difference_sd": Span(min_log_difference_sd, max_log_difference_sd, 9),
        }
        half_width = min(sum(float(np.ptp(fit.center.points)) for fit in (self.first, self.second)) / 4, self.scale)
        initial_spans = {
            name: Span(float(middle - half_width), float(middle + half_width), limits[name].cell_count)
            for name, middle in (("center", self.means.mean()), ("shift", self.differences.mean()))
        }
        return refine_grid_posterior(compute_log_density, limits, initial_spans)

    @cached_property
    def jackknife_variance(self) -> float:
        """The sampling variance of the estimated shift, by the infinitesimal jackknife: `n * var(influence)`.

        A person's influence is the posterior covariance of the shift with that person's log-likelihood.
        """
        (points, mass), shift = self.posterior, self.posterior.compute_marginal("shift")
        weights = (mass * (shift.points - shift.mean)[:, None]).ravel()
        chunks = (
            self.compute_log_evidence(self.compute_likelihood_tables(people), **points)
            for people in iter_chunks(self.rows.shape[1], len(weights))
        )
        influences = np.concatenate([logs.reshape(len(logs), -1) @ weights for logs in chunks])
        return float(len(influences) * influences.var(ddof=1))

    def compute_blended_variance(self, person_count: float) -> float:
        """Return the mean of the shift's posterior variance and `jackknife_variance`.

        Their weights are `MODEL_VARIANCE_SAMPLE_SIZE` and `person_count - 1`. The likelihoods allow for wider curves
        and more day-to-day variation than most panels have, whereas paired differences show the actual variation.
        """
        model_variance = self.posterior.compute_marginal("shift").variance
        weighted_sum = MODEL_VARIANCE_SAMPLE_SIZE * model_variance + (person_count - 1) * self.jackknife_variance
        return weighted_sum / (MODEL_VARIANCE_SAMPLE_SIZE + person_count - 1)

    def estimate_shift(self) -> Marginal:
        """Return the shift's posterior, rescaled about its mean to the blended variance for the paired detectors."""
        is_detector = [self.first.is_detector[self.rows[0]], self.second.is_detector[self.rows[1]]]
        pair_count = int(((self.rows >= 0) & is_detector).all(axis=0).sum())
        shift = self.posterior.compute_marginal("shift")
        factor = np.sqrt(self.compute_blended_variance(max(pair_count, 1)) / shift.variance)
        return Marginal(shift.mean + factor * (shift.points - shift.mean), shift.mass)


def _interpolate_likelihoods(sample: LikelihoodSample, rows: Indices, thresholds: Array) -> tuple[Array, Array]:
    """Return likelihoods [person, mean, difference] at `thresholds`, and those [person, 1, 1] of being anosmic.

    Likelihoods are constant past the ends of the grid, and 1 where `rows` [person] is -1.
    """
    points = sample.grid.thresholds
    distinct, indices = np.unique(thresholds.round(9), return_inverse=True)
    likelihoods = np.array([np.interp(distinct, points, sample.scaled_likelihoods[row]) for row in rows], np.float32)
    likelihoods[rows < 0] = 1
    anosmia_likelihoods = np.where(rows < 0, np.float32(1), sample.anosmia_likelihoods[rows])
    return likelihoods[:, indices.reshape(thresholds.shape)], anosmia_likelihoods[:, None, None]
