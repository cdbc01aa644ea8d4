"""Blocks from a list of candidates, for one observer or for a cohort.

A cohort's blocks are coupled by a limit on *solutions*: each distinct candidate that any block uses is a solution
that the lab must prepare.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, product

import numpy as np

from planner.design.candidates import Candidates, IndexBlock
from planner.design.ladder_search import LadderSearch, SearchEffort, is_improvement
from planner.design.objective import Objective
from planner.design.objective_reduction import sample_candidates, sample_objective, split_by_parameter
from planner.design.scoring import MAX_SCAN_COST, MIN_SCAN_SAMPLES, Scorer, WeightedScorer, estimate_pattern_cost
from planner.inference.arrays import Array, Indices

# The proportion of the posterior mass that a search may ignore.
NEGLIGIBLE_MASS = 3e-4
THOROUGH_EFFORT = SearchEffort(max_failures=150, max_cost=300_000)
# The sizes to which a large model is sampled. Its candidates are sampled only if a scan still costs too much.
_MAX_VALUES, _MAX_CELLS, _MAX_CANDIDATES = 300, 3_000, 150
_CANDIDATE_SAMPLING_COST = 2 * MAX_SCAN_COST
# Replaces the infinite loss of an impossible exchange, so that sums of such losses can still be compared.
_INFEASIBLE_PENALTY = 1e6
# The cost of one trial in a search whose scans are all cached.
_CACHED_TRIAL_COST = 8


def find_best_block(objective: Objective, candidates: Candidates, trial_count: int) -> IndexBlock:
    """Return one observer's best block of `trial_count` trials among `candidates`, with no limit on repeats.

    The model of `objective` must have no day-to-day variation. A large model's cells and candidates are sampled.
    """
    terms = [term.prune_cells(NEGLIGIBLE_MASS) for term in split_by_parameter(objective)]
    column_count = len(candidates.columns)
    if _estimate_scan_cost(terms, column_count, trial_count) > MAX_SCAN_COST:
        # The cost of `absolute-error` is quadratic in the number of values.
        max_values = _MAX_VALUES // 4 if objective.goal == "absolute-error" else _MAX_VALUES
        terms = [sample_objective(term, max_values, _MAX_CELLS) for term in terms]
    indices: Indices = np.arange(len(candidates.stimuli))
    scan_cost = _estimate_scan_cost(terms, column_count, trial_count)
    if len(indices) > _MAX_CANDIDATES and scan_cost > _CANDIDATE_SAMPLING_COST:
        single_trial_losses = _build_sum_scorer(terms, candidates, 1)(())
        indices = sample_candidates(single_trial_losses, _MAX_CANDIDATES)
        candidates = Candidates(candidates.model, candidates.stimuli[indices])
    scorer = _build_sum_scorer(terms, candidates, trial_count)
    (block,) = find_best_blocks([scorer], trial_count, len(indices), trial_count, THOROUGH_EFFORT)
    return tuple(indices[list(block)].tolist())


def find_best_blocks(
    scorers: Sequence[WeightedScorer], trial_count: int, max_solutions: int, max_repeats: int, effort: SearchEffort
) -> list[IndexBlock]:
    """Return a block of `trial_count` trials for each of `scorers`, among which `effort` is divided equally.

    The blocks use at most `max_solutions` distinct candidates in all, and each uses one at most `max_repeats` times.
    """
    searches = [LadderSearch(scorer, trial_count, max_repeats) for scorer in scorers]
    block_effort = SearchEffort(effort.max_failures // len(scorers), effort.max_cost / len(scorers))
    blocks = [search.find_block(set(range(search.scorer.candidate_count)), block_effort) for search in searches]
    if len(set().union(*blocks)) <= max_solutions:
        return blocks
    blocks, solutions = _drop_solutions(searches, blocks, max_solutions)
    if all(scorer.is_exact for scorer in scorers):
        blocks, solutions = _swap_solutions(searches, blocks, solutions, effort.max_cost)
    allowed = set(solutions)
    return [search.find_block(allowed, block_effort, block) for search, block in zip(searches, blocks, strict=True)]


def _estimate_scan_cost(terms: Sequence[Objective], column_count: int, trial_count: int) -> float:
    pattern_count: int = min(2 ** (trial_count - 1), MIN_SCAN_SAMPLES)
    return pattern_count * sum(estimate_pattern_cost(term, column_count) for term in terms)


def _build_sum_scorer(terms: Sequence[Objective], candidates: Candidates, trial_count: int) -> WeightedScorer:
    return WeightedScorer([Scorer(term, candidates, trial_count) for term in terms], [1] * len(terms))


def _drop_solutions(
    searches: Sequence[LadderSearch], blocks: list[IndexBlock], max_solutions: int
) -> tuple[list[IndexBlock], list[int]]:
    """Return the blocks and their solutions after backward elimination down to `max_solutions`."""
    solutions = sorted(set().union(*blocks))
    while len(solutions) > max_solutions:
        removal_deltas = _compute_removal_deltas(_compute_exchange_deltas(searches, blocks)[:, solutions])
        del solutions[int(removal_deltas.sum(axis=0).argmin())]
        blocks = _optimize_blocks(searches, blocks, set(solutions))
    return blocks, solutions


def _swap_solutions(
    searches: Sequence[LadderSearch], blocks: list[IndexBlock], solutions: list[int], max_cost: float
) -> tuple[list[IndexBlock], list[int]]:
    """Return the blocks and their solutions after a local search over sets of solutions, within about `max_cost`."""
    neighbours = _iter_neighbouring_sets(_compute_exchange_deltas(searches, blocks), solutions)
    loss = _sum_losses(searches, blocks)
    cost_limit = _sum_costs(searches) + max_cost
    while _sum_costs(searches) < cost_limit and (proposed_solutions := next(neighbours, None)):
        cost_limit -= _CACHED_TRIAL_COST * sum(map(len, blocks))
        proposed_blocks = _optimize_blocks(searches, blocks, set(proposed_solutions))
        if is_improvement(proposed_loss := _sum_losses(searches, proposed_blocks), loss):
            blocks, solutions, loss = proposed_blocks, proposed_solutions, proposed_loss
            neighbours = _iter_neighbouring_sets(_compute_exchange_deltas(searches, blocks), solutions)
    return blocks, solutions


def _iter_neighbouring_sets(exchange_deltas: Array, solutions: list[int]) -> Iterator[list[int]]:
    """Yield sets of solutions to try instead of `solutions`.

    First come the sets with one solution replaced, in the order of the loss that `exchange_deltas` [trial, candidate]
    predicts. Then come the sets with a run of solutions shifted by one step.
    """
    candidate_count = exchange_deltas.shape[1]
    removal_deltas = _compute_removal_deltas(exchange_deltas[:, solutions])
    # [removed solution, added candidate]
    swap_deltas = np.minimum(removal_deltas[:, :, None], exchange_deltas[:, None, :]).sum(axis=0)
    for flat_index in np.argsort(swap_deltas, axis=None, kind="stable").tolist():
        removed_position, added_index = divmod(flat_index, candidate_count)
        if added_index not in solutions:
            yield sorted([*solutions[:removed_position], added_index, *solutions[removed_position + 1 :]])
    for (first, last), step in product(combinations(range(len(solutions)), 2), (1, -1)):
        shifted = {index + step * (first <= position <= last) for position, index in enumerate(solutions)}
        if len(shifted) == len(solutions) and shifted <= set(range(candidate_count)):
            yield sorted(shifted)


def _compute_exchange_deltas(searches: Sequence[LadderSearch], blocks: Sequence[IndexBlock]) -> Array:
    """Return the change in loss from moving one trial of any block to each candidate, as [trial, candidate]."""
    deltas: Array = np.vstack(
        [search.compute_exchange_deltas(block) for search, block in zip(searches, blocks, strict=True)]
    )
    np.minimum(deltas, _INFEASIBLE_PENALTY, out=deltas)
    return deltas


def _compute_removal_deltas(exchange_deltas: Array) -> Array:
    """Return the minimum of `exchange_deltas` [trial, solution] over the other solutions, as [trial, removed one]."""
    if exchange_deltas.shape[1] == 1:
        return np.full_like(exchange_deltas, _INFEASIBLE_PENALTY)
    best, second_best = np.sort(exchange_deltas, axis=1)[:, :2].T
    deltas: Array = np.where(exchange_deltas == best[:, None], second_best[:, None], best[:, None])
    return deltas


def _optimize_blocks(
    searches: Sequence[LadderSearch], blocks: Sequence[IndexBlock], allowed: set[int]
) -> list[IndexBlock]:
    return [search.find_local_optimum(block, allowed) for search, block in zip(searches, blocks, strict=True)]


def _sum_losses(searches: Sequence[LadderSearch], blocks: Sequence[IndexBlock]) -> float:
    return sum(search.compute_loss(block) for search, block in zip(searches, blocks, strict=True))


def _sum_costs(searches: Sequence[LadderSearch]) -> float:
    return sum(search.scorer.cost for search in searches)
