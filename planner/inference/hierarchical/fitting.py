"""Fitting the hierarchical model: the population on each axis, and each person's prior (docs/method.md, "The panel").

The steps are the carry-over, which everyone shares; the nuisance axes (day-to-day SD, width, lapse); the threshold; and
the outliers. Each axis uses a person's likelihood averaged over the other axes, under priors that leave that person
out. This is belief propagation, and it converges in a few passes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from planner.inference.arrays import Array, compute_safe_log, normalize_log_weights, normalize_weights
from planner.inference.hierarchical.outliers import (
    OutlierEvidence,
    add_outliers,
    add_unconfirmed_anosmia,
    compute_outlier_evidence,
)
from planner.inference.hierarchical.panel_likelihoods import iter_likelihood_batches
from planner.inference.hierarchical.population_prior import build_smoothing_matrix, shrink_toward_prior
from planner.inference.hierarchical.quadrature import (
    Populations,
    ThresholdPopulations,
    fit_nuisance_populations,
    fit_threshold_populations,
)
from planner.inference.hyperparameters import CARRY_OVER_PRIOR_SAMPLE_SIZE, CARRY_OVER_SMOOTHING_SD
from planner.inference.psychometric.grid import Grid, Priors, Session

# The carry-over and the nuisance axes are fitted to a subsample of people, whose tables have about this many elements.
_MAX_SUBSAMPLE_ELEMENTS = 24_000_000
_MIN_SUBSAMPLE_SIZE = 20
# Each nuisance axis, in the order fitted, and its einsum subscript in arrays [person, day SD, width, lapse].
_NUISANCE_SUBSCRIPTS = {"lapse": "l", "width": "w", "day_sd": "s"}
_NUISANCE_PASSES = 3
# The expectation-maximization rounds in `fit_carry_over`, and the updates of each distribution within a round.
_EM_ROUNDS = 4
_EM_THRESHOLD_STEPS = 3
_EM_CURVE_STEPS = 6


class CarryOverPosterior(NamedTuple):
    """The posterior `weights` [carry-over], and `leave_one_out_weights` [person, carry-over] from the other people.

    `center_sd` is the SD of the panel's mean log10 threshold that results from the uncertainty in the carry-over.
    """

    weights: Array
    leave_one_out_weights: Array
    center_sd: float


class HierarchicalFit(NamedTuple):
    """The posterior on each axis. Each array in `priors` has one row per person, learned from the other people."""

    threshold: ThresholdPopulations
    day_sd: Populations
    width: Populations
    lapse: Populations
    carry_over: CarryOverPosterior
    outliers: OutlierEvidence
    priors: Priors

    def compute_population_distribution(self, grid: Grid, entry_group_size: int | None = None) -> Priors:
        """Return the fitted population or, with outliers mixed in, the prior of one of `entry_group_size` newcomers."""
        person_count, configured, threshold = len(self.priors.threshold), grid.priors, self.threshold.compute_mean()
        nuisance = {
            axis: shrink_toward_prior(getattr(self, axis).compute_mean(), getattr(configured, axis), person_count)
            for axis in _NUISANCE_SUBSCRIPTS
        }
        if entry_group_size:
            threshold = add_outliers(grid, threshold, self.outliers.estimate_newcomer_proportion(entry_group_size))
        threshold = shrink_toward_prior(threshold, configured.threshold, person_count)
        return Priors(threshold=threshold, carry_over=self.carry_over.weights, is_pooled=True, **nuisance)


def fit_hierarchical_model(grid: Grid, people: Sequence[Sequence[Session]]) -> HierarchicalFit:
    """Return the fit on `grid` to one or more `people`, given as their sessions. Its rows are in the same order."""
    person_count, configured = len(people), grid.priors
    subsample = _select_subsample(grid, people)
    carry_over, likelihoods = _fit_and_marginalize_carry_over(grid, [people[row] for row in subsample])
    nuisance, subsample_priors = _fit_nuisance_axes(grid, likelihoods)

    # People outside the subsample did not inform these axes, so their prior is the fitted population itself.
    priors = {}
    for axis, populations in nuisance.items():
        mean = shrink_toward_prior(populations.compute_mean(), getattr(configured, axis), person_count)
        priors[axis] = np.tile(mean, (person_count, 1))
        priors[axis][subsample] = subsample_priors[axis]
    priors["carry_over"] = np.tile(carry_over.weights, (person_count, 1))
    priors["carry_over"][subsample] = carry_over.leave_one_out_weights

    threshold_likelihoods = np.empty((person_count, grid.shape.threshold), np.float32)
    threshold_likelihoods[subsample] = _marginalize_nuisance_axes(likelihoods, subsample_priors)
    del likelihoods
    remaining = sorted(set(range(person_count)) - set(subsample))
    for batch in iter_likelihood_batches(grid, [people[row] for row in remaining]):
        rows = [remaining[row] for row in batch.rows]
        batch_priors = {axis: priors[axis][rows] for axis in _NUISANCE_SUBSCRIPTS}
        batch_likelihoods = batch.compute_initial_threshold_likelihoods(carry_over.weights)
        threshold_likelihoods[rows] = _marginalize_nuisance_axes(batch_likelihoods, batch_priors)

    threshold = fit_threshold_populations(grid, threshold_likelihoods, round_count=10, splits_per_round=60)
    leave_one_out = threshold.compute_leave_one_out_means().astype(float)
    outliers = compute_outlier_evidence(grid, people, threshold.likelihoods, leave_one_out)
    with_outliers = add_outliers(grid, leave_one_out, outliers.estimate_member_proportions())
    priors["threshold"] = shrink_toward_prior(with_outliers, configured.threshold, person_count - 1)
    if person_count > 1:
        rows = [row for row, sessions in enumerate(people) if len(sessions) == 1]
        priors["threshold"][rows] = add_unconfirmed_anosmia(grid, priors["threshold"][rows])
    person_priors = Priors(**priors, is_pooled=person_count > 1)
    return HierarchicalFit(threshold, carry_over=carry_over, outliers=outliers, priors=person_priors, **nuisance)


def _select_subsample(grid: Grid, people: Sequence[Sequence[Session]]) -> list[int]:
    """Return the indices of all `people`, or of as many evenly spaced ones as `_MAX_SUBSAMPLE_ELEMENTS` allows."""
    day_cell_count = len(grid.carry_overs) * grid.cells.shape[1]
    mean_session_count = sum(map(len, people)) / len(people)
    elements_per_person = int(np.prod(grid.shape)) + day_cell_count * (1 + mean_session_count)
    size = min(len(people), max(_MIN_SUBSAMPLE_SIZE, int(_MAX_SUBSAMPLE_ELEMENTS / elements_per_person)))
    return [index * len(people) // size for index in range(size)]


def _fit_and_marginalize_carry_over(
    grid: Grid, people: Sequence[Sequence[Session]]
) -> tuple[CarryOverPosterior, Array]:
    """Return the carry-over, and likelihoods [person, threshold, day SD x width x lapse] averaged over it."""
    batches, shape = list(iter_likelihood_batches(grid, people)), grid.shape
    carry_over = CarryOverPosterior(np.ones(1), np.ones((len(people), 1)), 0.0)
    if len(grid.carry_overs) > 1:
        by_carry_over = np.empty(
            (len(grid.carry_overs), len(people), shape.threshold, shape.width * shape.lapse), np.float32
        )
        for batch in batches:
            by_carry_over[:, batch.rows] = batch.compute_carry_over_likelihoods()
        carry_over = fit_carry_over(grid, by_carry_over)
    likelihoods = np.empty((len(people), shape.threshold, shape.day_sd * shape.width * shape.lapse), np.float32)
    for batch in batches:
        likelihoods[batch.rows] = batch.compute_initial_threshold_likelihoods(carry_over.weights)
    return carry_over, likelihoods


def fit_carry_over(grid: Grid, likelihoods: Array) -> CarryOverPosterior:
    """Return the posterior of the carry-over, from `likelihoods` [carry-over, person, threshold, width x lapse].

    Carry-over is confounded with higher thresholds, wider curves and lapses. So for each value, the distributions of
    those three are refitted by smoothed expectation-maximization, and the value is weighted by the resulting evidence.
    """
    value_count, person_count = likelihoods.shape[:2]
    configured, smoothing = grid.priors, build_smoothing_matrix(grid, CARRY_OVER_SMOOTHING_SD)

    def update_distribution(posteriors: Array, prior: Array) -> Array:
        """Return the M-step's distribution [carry-over, point], from `posteriors` [carry-over, person, point]."""
        return normalize_weights(posteriors.sum(axis=1) + CARRY_OVER_PRIOR_SAMPLE_SIZE * prior)

    threshold_mass, width_mass, lapse_mass = (
        np.tile(prior, (value_count, 1)) for prior in (configured.threshold, configured.width, configured.lapse)
    )
    for round_index in range(_EM_ROUNDS + 1):
        curve_mass: Array = (width_mass[:, :, None] * lapse_mass[:, None, :]).reshape(value_count, -1, 1)
        by_threshold = likelihoods.reshape(value_count, -1, curve_mass.shape[1]) @ curve_mass.astype(np.float32)
        by_threshold = by_threshold.reshape(value_count, person_count, -1)
        joint = by_threshold * threshold_mass[:, None, :] + 1e-300
        if round_index == _EM_ROUNDS:
            break
        for _ in range(_EM_THRESHOLD_STEPS):
            posteriors = normalize_weights(by_threshold * threshold_mass[:, None, :] + 1e-300)
            threshold_mass = update_distribution(posteriors, configured.threshold)
        threshold_mass = threshold_mass @ smoothing
        by_curve = (threshold_mass[:, None, None, :].astype(np.float32) @ likelihoods)[:, :, 0]
        for _ in range(_EM_CURVE_STEPS):
            curve_mass = (width_mass[:, :, None] * lapse_mass[:, None, :]).reshape(value_count, 1, -1)
            posteriors = normalize_weights(by_curve * curve_mass + 1e-300)
            posteriors = posteriors.reshape(value_count, person_count, width_mass.shape[1], -1)
            width_mass = update_distribution(posteriors.sum(axis=3), configured.width)
            lapse_mass = update_distribution(posteriors.sum(axis=2), configured.lapse)

    log_evidence = np.log(joint.sum(axis=2))
    log_posterior = compute_safe_log(configured.carry_over) + log_evidence.sum(axis=1)
    weights = normalize_log_weights(log_posterior)
    leave_one_out_logs = log_posterior - log_evidence.T
    leave_one_out = normalize_weights(np.exp(leave_one_out_logs - leave_one_out_logs.max(axis=1, keepdims=True)))
    centers = (normalize_weights(joint) @ np.clip(grid.thresholds, *grid.served_range)).mean(axis=1)
    center_sd = float(np.sqrt(weights @ (centers - weights @ centers) ** 2))
    return CarryOverPosterior(weights, leave_one_out, center_sd)


def _marginalize_nuisance_axes(likelihoods: Array, priors: dict[str, Array]) -> Array:
    """Return `likelihoods` [person, threshold, day SD x width x lapse] averaged over `priors` [person, point]."""
    joint_prior = np.einsum("ps,pw,pl->pswl", priors["day_sd"], priors["width"], priors["lapse"]).astype(np.float32)
    averaged: Array = (likelihoods @ joint_prior.reshape(len(joint_prior), -1, 1))[:, :, 0]
    return averaged


def _fit_nuisance_axes(grid: Grid, likelihoods: Array) -> tuple[dict[str, Populations], dict[str, Array]]:
    """Return the posterior on each nuisance axis, and the leave-one-out priors [person, point] on it.

    `likelihoods` is [person, threshold, day SD x width x lapse].
    """
    person_count, configured, shape = len(likelihoods), grid.priors, grid.shape
    priors = {axis: np.tile(getattr(configured, axis), (person_count, 1)) for axis in _NUISANCE_SUBSCRIPTS}
    # With one session per person, day-to-day variation is confounded with differences between people. Starting from the
    # smallest day SD attributes differences to days only where there is evidence for that.
    min_day_sd_prior = np.tile(np.eye(shape.day_sd)[0], (person_count, 1))
    initial_likelihoods = _marginalize_nuisance_axes(likelihoods, priors | {"day_sd": min_day_sd_prior})
    coarse_fit = fit_threshold_populations(grid, initial_likelihoods, round_count=0, splits_per_round=1)
    thresholds = shrink_toward_prior(coarse_fit.compute_leave_one_out_means(), configured.threshold, person_count - 1)
    nuisance_likelihoods = (thresholds.astype(np.float32)[:, None, :] @ likelihoods).reshape(person_count, *shape[1:])
    populations: dict[str, Populations] = {}
    for axis in [*_NUISANCE_SUBSCRIPTS] * _NUISANCE_PASSES:
        if axis in populations and getattr(shape, axis) == 1:
            continue
        other_axes = [other for other in _NUISANCE_SUBSCRIPTS if other != axis]
        operands = ",".join(f"p{_NUISANCE_SUBSCRIPTS[other]}" for other in other_axes)
        subscripts = f"pswl,{operands}->p{_NUISANCE_SUBSCRIPTS[axis]}"
        axis_likelihoods = np.einsum(subscripts, nuisance_likelihoods, *(priors[other] for other in other_axes))
        prior = getattr(configured, axis)
        populations[axis] = fit_nuisance_populations(axis, prior, axis_likelihoods)
        priors[axis] = shrink_toward_prior(populations[axis].compute_leave_one_out_means(), prior, person_count - 1)
    return populations, priors
