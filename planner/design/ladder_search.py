"""Iterated local search for one block among a list of candidates, such as the concentrations of a dilution ladder.

A block is built greedily, improved by exchanging one trial at a time, and then perturbed to escape local minima.
Small problems are searched exhaustively.
"""

import math
from collections.abc import Set
from itertools import combinations_with_replacement
from random import Random
from typing import NamedTuple

import numpy as np

from planner.design.candidates import IndexBlock
from planner.design.scoring import WeightedScorer
from planner.inference.arrays import Array

# A relative decrease in the loss below this is single-precision rounding error.
_RELATIVE_TOLERANCE = 2e-6
_MAX_EXACT_PASSES, _MAX_SAMPLED_PASSES = 12, 3


def is_improvement(loss: float, reference_loss: float) -> bool:
    """Return whether `loss` is below `reference_loss` by more than rounding error, which can make either negative."""
    return loss < reference_loss - _RELATIVE_TOLERANCE * abs(reference_loss)


class SearchEffort(NamedTuple):
    """Perturbation stops after `max_failures` consecutive failures, or once its scans have cost `max_cost`."""

    max_failures: int
    max_cost: float


class _Ranking(NamedTuple):
    """The candidates for a block's last trial."""

    losses: list[float]  # by candidate; infinite for one that already has the maximum number of repeats
    order: list[int]  # the candidates' indices, by ascending loss

    def get_best_index(self, allowed: Set[int]) -> int:
        return next(filter(allowed.__contains__, self.order))


class LadderSearch:
    """Searches for a block of `trial_count` trials that serves no candidate more than `max_repeats` times.

    In every method, `allowed` is the set of candidate indices that the block may use.
    """

    def __init__(self, scorer: WeightedScorer, trial_count: int, max_repeats: int) -> None:
        self.scorer, self.trial_count, self.max_repeats = scorer, trial_count, max_repeats
        # Most steps of a search revisit a partial block that has been scored before.
        self._rankings: dict[IndexBlock, _Ranking] = {}

    def find_block(self, allowed: Set[int], effort: SearchEffort, initial_block: IndexBlock = ()) -> IndexBlock:
        """Return the best block found within `effort`, starting from the allowed trials of `initial_block`."""
        block = self.find_local_optimum(initial_block, allowed)
        if not effort.max_failures or not self.scorer.is_exact:
            return block
        indices, initial_cost = sorted(allowed), self.scorer.cost
        exhaustive_scan_count = math.comb(len(indices) + self.trial_count - 2, self.trial_count - 1)
        if exhaustive_scan_count * max(initial_cost / self.trial_count, 30) <= effort.max_cost:
            return self._search_exhaustively(allowed)
        rng, failure_count = Random(0), 0
        while failure_count < effort.max_failures and self.scorer.cost - initial_cost < effort.max_cost:
            proposal = self.find_local_optimum(self._perturb_block(block, indices, failure_count, rng), allowed)
            failure_count += 1
            if is_improvement(self.compute_loss(proposal), self.compute_loss(block)):
                block, failure_count = proposal, 0
        return block

    def find_local_optimum(self, initial_block: IndexBlock, allowed: Set[int]) -> IndexBlock:
        """Return `initial_block` completed greedily, after exchanging single trials until no exchange improves it."""
        block = self._complete_block(initial_block, allowed)
        for _ in range(_MAX_EXACT_PASSES if self.scorer.is_exact else _MAX_SAMPLED_PASSES):
            previous_block, retained_index = block, None
            for index in previous_block:
                # Repeats are adjacent and interchangeable, so if one trial stays then its repeats do.
                if index == retained_index:
                    continue
                partial_block = _remove_trial(block, index)
                ranking = self._rank_candidates(partial_block)
                best_index = ranking.get_best_index(allowed)
                if best_index != index and is_improvement(ranking.losses[best_index], ranking.losses[index]):
                    block = _add_trials(partial_block, best_index)
                else:
                    retained_index = index
            if block == previous_block:
                break
        return block

    def compute_loss(self, block: IndexBlock) -> float:
        """Return the expected loss of `block`, which must respect `max_repeats`."""
        return self._rank_candidates(block[1:]).losses[block[0]]

    def compute_exchange_deltas(self, block: IndexBlock) -> Array:
        """Return the change in loss from moving one trial of `block` to each candidate, as [trial, candidate]."""
        losses = np.array([self._rank_candidates(_remove_trial(block, index)).losses for index in block])
        deltas: Array = losses - losses[np.arange(len(block)), block][:, None]
        return deltas

    def _complete_block(self, initial_block: IndexBlock, allowed: Set[int]) -> IndexBlock:
        """Drop the trials that are not allowed or exceed `max_repeats`, and fill the block greedily."""
        max_repeats = self.max_repeats
        retained = [
            index
            for trial, index in enumerate(initial_block)
            if index in allowed and (trial < max_repeats or initial_block[trial - max_repeats] < index)
        ]
        block = tuple(retained)
        while len(block) < self.trial_count:
            index = self._rank_candidates(block).get_best_index(allowed)
            # Sampled scans are expensive, and in a long block one more trial rarely changes the best candidate.
            copy_count = 1 if self.scorer.is_exact else min(1 + len(block) // 8, max_repeats - block.count(index))
            block = _add_trials(block, *[index] * min(copy_count, self.trial_count - len(block)))
        return block

    def _rank_candidates(self, partial_block: IndexBlock) -> _Ranking:
        if (ranking := self._rankings.get(partial_block)) is None:
            losses = self.scorer(partial_block)
            for first, last in zip(partial_block, partial_block[self.max_repeats - 1 :], strict=False):
                if first == last:
                    losses[first] = np.inf
            ranking = _Ranking(losses.tolist(), losses.argsort(kind="stable").tolist())
            self._rankings[partial_block] = ranking
        return ranking

    def _search_exhaustively(self, allowed: Set[int]) -> IndexBlock:
        scored_blocks = []
        for partial_block in combinations_with_replacement(sorted(allowed), self.trial_count - 1):
            if all(partial_block.count(index) <= self.max_repeats for index in partial_block):
                ranking = self._rank_candidates(partial_block)
                best_index = ranking.get_best_index(allowed)
                scored_blocks.append((ranking.losses[best_index], _add_trials(partial_block, best_index)))
        return min(scored_blocks)[1]

    def _perturb_block(self, block: IndexBlock, allowed: list[int], attempt: int, rng: Random) -> IndexBlock:
        """Return a neighbour of `block`.

        Attempts 0 and 1 shift the whole block one step up and down. Later attempts alternate between shifting a few
        trials by one step and redrawing a random number of trials.
        """
        positions, trials = [allowed.index(index) for index in block], range(self.trial_count)
        if attempt < 2:
            positions = [position + (1, -1)[attempt] for position in positions]
        elif attempt % 2:
            for trial in rng.sample(trials, rng.randint(1, self.trial_count)):
                positions[trial] = rng.randrange(len(allowed))
        else:
            for trial in rng.sample(trials, min(self.trial_count, rng.randint(2, 5))):
                positions[trial] += rng.choice((-1, 1))
        return tuple(sorted(allowed[min(max(position, 0), len(allowed) - 1)] for position in positions))


def _add_trials(block: IndexBlock, *indices: int) -> IndexBlock:
    return tuple(sorted(block + indices))


def _remove_trial(block: IndexBlock, index: int) -> IndexBlock:
    """Return `block` without one of its trials at the candidate `index`."""
    trial = block.index(index)
    return block[:trial] + block[trial + 1 :]
