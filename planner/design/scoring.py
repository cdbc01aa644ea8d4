"""The expected loss of a partial block plus each candidate last trial, computed by one matrix product (a *scan*).

    joint[row, pattern, response, candidate]
        = sum_cell weights[row, cell] P(pattern | partial block, cell) P(response | candidate, cell)

Scans run in single precision, which is twice as fast and sufficient for ranking. The reported loss is recomputed in
double precision. A scan's *cost* is an operation count, scaled to about a microsecond a unit. Searches budget by cost
and not by time, so that the same input always gives the same plan.
"""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from planner.design.candidates import Candidates, IndexBlock, split_by_response
from planner.design.objective import Objective
from planner.design.response_patterns import (
    CHUNK_SIZE,
    MAX_EXACT_TRIALS,
    RepeatedStimulus,
    expand_patterns,
    iter_sampled_patterns,
    iter_weighted_patterns,
    to_single_precision,
)
from planner.inference.arrays import Array

# A scan samples patterns if summing all of them would cost more than this.
MAX_SCAN_COST = 30_000
MIN_SCAN_SAMPLES, _MAX_SCAN_SAMPLES = 256, 2048
# The limit on samples x trials: a longer block takes more scans, and each of its trials matters less.
_MAX_SAMPLED_TRIALS = 32_768


def estimate_pattern_cost(objective: Objective, column_count: int) -> float:
    """Return the cost that one pattern adds to a scan of `objective` over `column_count` candidate columns."""
    product_cost = objective.weights.size * (column_count + 20) / 40_000
    loss_cost = len(objective.weights) * objective.group_count * column_count / 200
    return product_cost + loss_cost


class Scorer:
    """Scores blocks of `trial_count` trials for one observer. An instance belongs to one search and one thread.

    `is_exact` is whether every scan sums over all patterns. `cost` accumulates the cost of the scans so far.
    """

    def __init__(self, objective: Objective, candidates: Candidates, trial_count: int) -> None:
        self.objective, self.candidates = objective, candidates
        self.cost = 0.0
        self._weights = to_single_precision(objective.weights)
        row_count, cell_count = self._weights.shape
        columns = objective.select_columns(candidates.columns)
        self._column_count = len(columns)

        self._pattern_cost = estimate_pattern_cost(objective, self._column_count)
        pattern_budget = MAX_SCAN_COST / self._pattern_cost
        is_within_budget = 2 ** (trial_count - 1) <= max(pattern_budget, MIN_SCAN_SAMPLES)
        self.is_exact = is_within_budget and trial_count <= MAX_EXACT_TRIALS
        sample_budget = min(pattern_budget / 4, _MAX_SAMPLED_TRIALS / trial_count)
        self._sample_count = int(np.clip(sample_budget, MIN_SCAN_SAMPLES, _MAX_SCAN_SAMPLES))

        # The terms [candidate] that do not depend on the partial block.
        self._base_scores: Array = np.full(len(candidates.stimuli), objective.constant)
        if objective.has_conditional_entropy:
            self._base_scores += objective.select_columns(candidates.conditional_entropy) @ self._weights[0]

        # If memory allows, the weights multiply the columns once, instead of the patterns of every scan.
        self._has_weighted_columns = row_count > 1 and row_count * columns.size <= CHUNK_SIZE
        self._pattern_weights = self._weights
        if self._has_weighted_columns:
            columns = expand_patterns(self._weights, [columns])
            self._pattern_weights = np.ones((1, cell_count), np.float32)
        self._columns = objective.split_groups(columns).swapaxes(1, 2)
        joint_size = row_count * objective.group_count * self._column_count
        self._chunk_patterns = CHUNK_SIZE // max(self._pattern_weights.size, joint_size)
        self._repeated_stimuli: dict[tuple[int, int], RepeatedStimulus] = {}

    def __call__(self, partial_block: IndexBlock) -> Array:
        """Return the expected loss [candidate] of `partial_block` plus one trial at each candidate.

        If patterns are sampled, only the differences between candidates are meaningful.
        """
        stimuli = [self._get_stimulus(index, partial_block.count(index)) for index in dict.fromkeys(partial_block)]
        scores = self._base_scores.copy()
        if self.is_exact or math.prod(stimulus.repeat_count + 1 for stimulus in stimuli) <= self._sample_count:
            if self.objective.has_conditional_entropy:
                scores += sum(float(stimulus.conditional_entropy @ self._weights[0]) for stimulus in stimuli)
            factors = [stimulus.factor for stimulus in stimuli]
            tables = iter_weighted_patterns(self._pattern_weights, factors, self._chunk_patterns)
        else:
            mass = self.objective.mass.astype(np.float32)
            chunks = iter_sampled_patterns(mass, stimuli, self._sample_count, self._chunk_patterns)
            tables = (expand_patterns(self._pattern_weights, [chunk]) for chunk in chunks)
        for table in tables:
            scores += self.objective.loss(self._compute_joint(table)).reshape(-1, len(scores)).sum(axis=0, dtype=float)
            self.cost += 50 + len(table) / len(self._pattern_weights) * self._pattern_cost
        return scores

    def _compute_joint(self, table: Array) -> Array:
        """Return the sums [group x row, pattern, response, candidate] for a `table` of the partial block's patterns."""
        sums = self.objective.split_groups(table) @ self._columns
        pattern_count = len(table) // len(self._pattern_weights)
        if self._has_weighted_columns:
            sums = sums.reshape(pattern_count, -1, self._column_count).swapaxes(0, 1)
        else:
            sums = sums.reshape(-1, pattern_count, self._column_count)
        return split_by_response(sums, len(self._base_scores))

    def _get_stimulus(self, index: int, repeat_count: int) -> RepeatedStimulus:
        if (index, repeat_count) not in self._repeated_stimuli:
            probabilities = to_single_precision(self.objective.select_columns(self.candidates.table[index]))
            self._repeated_stimuli[index, repeat_count] = RepeatedStimulus(probabilities, repeat_count)
        return self._repeated_stimuli[index, repeat_count]


class WeightedScorer:
    """Scores one block by a weighted sum over `scorers`, such as those of the panellists who all receive it."""

    def __init__(self, scorers: Sequence[Scorer], weights: Sequence[float]) -> None:
        self._terms = list(zip(scorers, weights, strict=True))
        self.is_exact = all(scorer.is_exact for scorer in scorers)
        self.candidate_count = len(scorers[0].candidates.stimuli)
        self.cost = 0.0

    def __call__(self, partial_block: IndexBlock) -> Array:
        """Return the weighted loss [candidate] of `partial_block` plus one trial at each candidate."""
        scores: Array = reduce(np.add, (weight * scorer(partial_block) for scorer, weight in self._terms))
        self.cost = sum(scorer.cost for scorer, _ in self._terms)
        return scores
