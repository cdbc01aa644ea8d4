"""A person's threshold prior for planning, given their responses to the study's other odorants.

Either this odorant is unrelated to the others, or it follows one of them (docs/method.md, "Choosing a block"):

    threshold = other threshold + shift + N(0, SD)        in log10 units

Each *hypothesis* (SD, shift) about each other odorant is weighted by how well it predicts the responses of the people
who were tested with both. The result only aims the next block, so the other odorants are not fitted: their responses
are read through one typical curve.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from planner.inference.arrays import Array, build_normal_masses, compute_cell_sizes, normalize_weights
from planner.inference.caching import cache_read_only
from planner.inference.hierarchical.panel import PanelFit
from planner.inference.hyperparameters import (
    CROSS_ODORANT_DAY_SD,
    CROSS_ODORANT_DIFFERENCE_SDS,
    CROSS_ODORANT_EXCEPTION_RATE,
    CROSS_ODORANT_LAPSE,
    CROSS_ODORANT_MIN_PEOPLE,
    CROSS_ODORANT_RELATED_PROBABILITY,
    CROSS_ODORANT_SHIFT_SD,
    CROSS_ODORANT_WIDTH,
)
from planner.inference.psychometric.curves import compute_correct_probability
from planner.inference.psychometric.grid import Grid

# For one odorant, the number of trials with each (panellist, concentration, is_correct).
ResponseCounts = Mapping[tuple[str, float, bool], int]

# Each odorant's log10 thresholds are represented as `_OFFSETS` from its panel's median.
_LATTICE_STEP = 0.125
_OFFSETS = _LATTICE_STEP * np.arange(-28, 29)
_SHIFTS = _LATTICE_STEP * np.arange(-10, 11)
# Hypotheses are weighted by the requested panellists and at most this many others, to bound the run time.
_MAX_OTHER_PEOPLE = 100
# Hypotheses with less weight are skipped, and so are people whose prior would get less weight from other odorants.
_MIN_HYPOTHESIS_WEIGHT = 1e-4
_MIN_BORROWED_WEIGHT = 0.05


class _Relation(NamedTuple):
    """The evidence from one other odorant.

    `posteriors` [person, offset] are the thresholds for it. `bayes_factors` [person, hypothesis] are the probability of
    a person's responses to this odorant if it follows that one, divided by their probability if it does not.
    `is_tested` [person] is 1 for people with responses to that odorant, and 0 for the others.
    """

    posteriors: Array
    bayes_factors: Array
    is_tested: Array


def compute_cross_odorant_priors(
    fit: PanelFit, other_odorants: Iterable[ResponseCounts], panellists: Iterable[str]
) -> dict[str, Array]:
    """Return priors [threshold] on the grid of `fit`, for those `panellists` whom the `other_odorants` inform."""
    other_odorants, requested = list(other_odorants), sorted(panellists)
    points, requested_count = fit.grid.thresholds, len(requested)
    if not other_odorants or not fit.pooling or len(fit.sessions) < CROSS_ODORANT_MIN_PEOPLE or len(points) < 2:
        return {}
    names = requested + sorted(set(fit.sessions) - set(requested))[:_MAX_OTHER_PEOPLE]
    has_sessions = np.array([name in fit.sessions for name in names])
    priors = np.array([fit.get_priors(name).threshold for name in names])
    likelihoods = np.ones_like(priors)
    likelihoods[has_sessions] = fit.get_threshold_likelihoods([name for name in names if name in fit.sessions])
    likelihoods /= (likelihoods * priors).sum(axis=1, keepdims=True)
    lattice = _find_median(points, (likelihoods * priors)[has_sessions].mean(axis=0)) + _OFFSETS
    lattice_likelihoods = np.array([np.interp(lattice, points, row) for row in likelihoods])
    relations = [
        relation
        for counts in other_odorants
        if (relation := _evaluate_relation(fit.grid, counts, names, lattice_likelihoods, has_sessions))
    ]
    if not relations:
        return {}

    borrowed = np.zeros((requested_count, len(lattice)))
    for relation, weights in zip(relations, _compute_hypothesis_weights(relations, requested_count), strict=True):
        if weights.max() > _MIN_HYPOTHESIS_WEIGHT:
            predictions = relation.posteriors[:requested_count] @ _get_offset_transitions()
            follow_probabilities = (1 - CROSS_ODORANT_EXCEPTION_RATE) * relation.is_tested[:requested_count]
            borrowed += np.einsum("ph,hpt,p->pt", weights, predictions, follow_probabilities)
    mixed_priors = {}
    for name, lattice_mass, prior in zip(requested, borrowed, priors, strict=False):
        if (weight := lattice_mass.sum()) > _MIN_BORROWED_WEIGHT:
            mass = np.interp(points, lattice, lattice_mass, 0, 0) * compute_cell_sizes(points) + 1e-30
            mixed_priors[name] = weight * normalize_weights(mass) + (1 - weight) * prior
    return mixed_priors


def _compute_hypothesis_weights(relations: Sequence[_Relation], person_count: int) -> Array:
    """Return posterior probabilities [relation, person, hypothesis] for the first `person_count` people.

    The remaining probability is that of no relation. A person's responses will enter through their likelihood, so they
    are left out of that person's weights.
    """
    sd_count = len(CROSS_ODORANT_DIFFERENCE_SDS)
    shift_prior = normalize_weights(np.exp(-0.5 * (_SHIFTS / CROSS_ODORANT_SHIFT_SD) ** 2))
    hypothesis_prior = np.tile(shift_prior, sd_count) / sd_count
    log_prior = np.log(CROSS_ODORANT_RELATED_PROBABILITY * hypothesis_prior / len(relations))
    log_factors = np.log([relation.bayes_factors for relation in relations])
    logs = log_factors.sum(axis=1, keepdims=True) - log_factors[:, :person_count] + log_prior
    log_totals = np.logaddexp(np.logaddexp.reduce(logs, axis=(0, 2)), np.log(1 - CROSS_ODORANT_RELATED_PROBABILITY))
    weights: Array = np.exp(logs - log_totals[:, None])
    return weights


def _evaluate_relation(
    grid: Grid, counts: ResponseCounts, names: Sequence[str], likelihoods: Array, has_sessions: NDArray[np.bool_]
) -> _Relation | None:
    """Return the evidence from another odorant's `counts`, or None if too few people were tested with both.

    `likelihoods` [person, offset] are this odorant's, divided by each person's evidence. Rows follow `names`.
    """
    rows = {name: row for row, name in enumerate(names)}
    records = [(rows[name], level, correct, count) for (name, level, correct), count in counts.items() if name in rows]
    person_rows, concentrations, responses, trial_counts = np.array(records).reshape(-1, 4).T
    is_tested = np.bincount(person_rows.astype(int), minlength=len(names)) > 0
    has_both = is_tested & has_sessions
    if has_both.sum() < CROSS_ODORANT_MIN_PEOPLE:
        return None
    levels, columns = np.unique(np.log10(concentrations), return_inverse=True)
    count_table = np.zeros((len(names), 2, len(levels)))
    count_table[person_rows.astype(int), responses.astype(int), columns] = trial_counts

    def compute_posteriors(points: Array) -> Array:
        """Return posteriors [person, point], under a population fitted by smoothed expectation-maximization."""
        u = (levels[:, None] - points) / CROSS_ODORANT_WIDTH
        correct = compute_correct_probability(grid.curve, u, grid.guess_rate, CROSS_ODORANT_LAPSE)
        logs = count_table.reshape(len(names), -1) @ np.log(np.vstack([1 - correct, correct]))
        smoothing = build_normal_masses(points, points, np.full_like(points, CROSS_ODORANT_DAY_SD))
        other_likelihoods = np.exp(logs - logs.max(axis=1, keepdims=True)) @ smoothing.T + 1e-4
        population = np.ones_like(points)
        for _ in range(4):
            mean_posterior = normalize_weights(other_likelihoods[is_tested] * population).mean(axis=0)
            population = mean_posterior @ smoothing @ smoothing + 0.05 / len(points)
        return normalize_weights(other_likelihoods * population)

    coarse_points = np.linspace(levels[0] - 0.5, levels[-1] + 0.5, 31)
    median = _find_median(coarse_points, compute_posteriors(coarse_points)[is_tested].mean(axis=0))
    posteriors = compute_posteriors(median + _OFFSETS)
    evidence = np.einsum("hpt,pt->ph", posteriors @ _get_offset_transitions(), likelihoods)
    bayes_factors = CROSS_ODORANT_EXCEPTION_RATE + (1 - CROSS_ODORANT_EXCEPTION_RATE) * evidence
    return _Relation(posteriors, np.where(has_both[:, None], bayes_factors, 1), is_tested.astype(float))


def _find_median(points: Array, mass: Array) -> float:
    return float(points[np.searchsorted(np.cumsum(mass), 0.5)])


@cache_read_only(max_size=1)
def _get_offset_transitions() -> Array:
    """Return P(this odorant's offset | the other's offset) as [SD x shift, other offset, this offset]."""
    axes = np.meshgrid(CROSS_ODORANT_DIFFERENCE_SDS, _SHIFTS, _OFFSETS, indexing="ij")
    sds, shifts, offsets = (axis.ravel() for axis in axes)
    return build_normal_masses(_OFFSETS, offsets + shifts, sds).reshape(-1, len(_OFFSETS), len(_OFFSETS))
