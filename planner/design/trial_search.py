"""The best single trial. A participant is waiting for it, so it takes little more than one pass over the table.

A *score* is a candidate's expected loss without the objective's constant. With binary responses, `joint-entropy` and
`variance` have a lower bound on the score that needs only the predictive probability m = E[p], where
p = P(response 1 | candidate, cell). Exact scores are then computed only for the range of candidates whose bound does
not rule them out.
"""

import numpy as np

from planner.design.candidates import Candidates, split_by_response
from planner.design.losses import compute_binary_entropy
from planner.design.objective import Objective
from planner.design.response_patterns import RepeatedStimulus, to_single_precision
from planner.inference.arrays import Array

# The most candidates that are rescored in double precision. Uninformative trials can tie in single precision.
_MAX_TIES = 16
# Copying the significant cells is worthwhile only for a table this large, and if at most this proportion remains.
_MIN_PRUNED_TABLE_SIZE, _MAX_RETAINED_PROPORTION = 2_000_000, 0.08
# The mass that pruning drops, which is below single-precision rounding error.
_NEGLIGIBLE_MASS = 1e-7
# Up to this many rows, one matrix-vector product a row is faster than one matrix product.
_MAX_VECTOR_PRODUCT_ROWS = 4
# A margin on the bounds, well above the rounding error of a single-precision sum of probabilities.
_BOUND_MARGIN = 1e-5


def find_best_trial(objective: Objective, candidates: Candidates) -> tuple[int, float]:
    """Return the index among `candidates` with the minimum expected loss under `objective`, and that loss."""
    pruned = _prune_large_objective(objective, candidates)
    weights, columns = to_single_precision(pruned.weights), pruned.select_columns(candidates.columns)
    if candidates.table.shape[1] > 2 or objective.goal not in ("variance", "joint-entropy"):
        first_index, scores = 0, _score_all_candidates(pruned, candidates, weights, columns)
    elif objective.has_conditional_entropy:
        first_index, scores = _score_joint_entropy(pruned, candidates, weights[0], columns[1:])
    else:
        first_index, scores = _score_variance(pruned, candidates, weights, columns[1:])
    best_offsets = scores.argsort(kind="stable")[:_MAX_TIES].tolist()
    min_score = scores.item(best_offsets[0])
    tie_limit = min_score + 2e-6 * max(abs(min_score), objective.constant)
    ties = [first_index + offset for offset in best_offsets if scores.item(offset) <= tie_limit]
    loss, index = min((_compute_trial_loss(objective, candidates.get_repeated_stimulus(tie)), tie) for tie in ties)
    return index, loss


def _prune_large_objective(objective: Objective, candidates: Candidates) -> Objective:
    if candidates.columns.size < _MIN_PRUNED_TABLE_SIZE:
        return objective
    pruned = objective.prune_cells(_NEGLIGIBLE_MASS)
    return pruned if len(pruned.mass) < _MAX_RETAINED_PROPORTION * len(objective.mass) else objective


def _score_all_candidates(objective: Objective, candidates: Candidates, weights: Array, columns: Array) -> Array:
    """Return the scores [candidate], from single-precision `weights` [row, cell] and `columns` [column, cell]."""
    if objective.group_count == 1 and len(weights) <= _MAX_VECTOR_PRODUCT_ROWS:
        sums = weights[:, None, :] @ columns.T
    else:
        sums = objective.split_groups(weights) @ objective.split_groups(columns).swapaxes(1, 2)
    joint = split_by_response(sums.reshape(-1, len(columns)), len(candidates.stimuli))
    scores: Array = objective.loss(joint).sum(axis=0)
    if objective.has_conditional_entropy:
        scores += objective.select_columns(candidates.conditional_entropy) @ weights[0]
    return scores


def _score_joint_entropy(
    objective: Objective, candidates: Candidates, mass: Array, probabilities: Array
) -> tuple[int, Array]:
    """Return the first viable index and the scores from there, given `probabilities` p [candidate, cell].

    score = E[H(p)] - H(m) >= chord(m) - H(m), where H is the binary entropy.
    """
    predictive = probabilities @ mass
    predictive_entropy = compute_binary_entropy(predictive)
    intercept, slope = candidates.entropy_chord
    bounds = intercept + slope * predictive - predictive_entropy
    pivot = bounds.argmin()
    pivot_score = objective.select_columns(candidates.conditional_entropy[pivot]) @ mass - predictive_entropy[pivot]
    viable = _find_viable_range(bounds, pivot_score + _BOUND_MARGIN, pivot)
    scores = objective.select_columns(candidates.conditional_entropy[viable]) @ mass - predictive_entropy[viable]
    return viable.start, scores


def _score_variance(
    objective: Objective, candidates: Candidates, weights: Array, probabilities: Array
) -> tuple[int, Array]:
    """Return the first viable index and the scores from there, given `probabilities` p [candidate, cell].

    score = -sum over parameters of Cov(parameter, p)^2 / (m (1 - m)). By the Cauchy-Schwarz inequality
    Cov^2 <= Var(parameter) Var(p), and by the Bhatia-Davis inequality Var(p) <= (m - min p) (max p - m).
    """
    predictive = probabilities @ weights[0]
    low, high = candidates.probability_range
    response_variance = np.maximum(predictive * (1 - predictive), _BOUND_MARGIN)
    bounds = -objective.constant * ((predictive - low) * (high - predictive) + _BOUND_MARGIN) / response_variance
    pivot = bounds.argmin()
    pivot_covariances = weights[1:] @ probabilities[pivot]
    viable = _find_viable_range(bounds, -(pivot_covariances @ pivot_covariances) / response_variance[pivot], pivot)
    covariances = weights[1:, None, :] @ probabilities[viable].T
    return viable.start, -np.square(covariances).sum(axis=(0, 1)) / response_variance[viable]


def _find_viable_range(bounds: Array, pivot_score: float, pivot: np.intp) -> slice:
    """Return the shortest slice that holds `pivot` and every candidate whose bound is at most `pivot_score`."""
    (indices,) = (bounds <= max(pivot_score, bounds[pivot])).nonzero()
    return slice(indices.item(0), indices.item(-1) + 1)


def _compute_trial_loss(objective: Objective, stimulus: RepeatedStimulus) -> float:
    """Return the expected loss of one trial, in double precision."""
    weights, factor = objective.split_groups(objective.weights), objective.split_groups(stimulus.factor)
    joint = np.vecdot(weights[:, :, None], factor[:, None])
    loss = objective.constant + float(objective.loss(joint.reshape(-1, len(stimulus.factor))).sum())
    if objective.has_conditional_entropy:
        loss += float(stimulus.conditional_entropy @ objective.mass)
    return max(loss, 0.0)
