"""Tables of P(response pattern | cell), and the expected loss of a given block.

Given the cell, trials are independent, and the n trials at one stimulus reduce to their count k of correct responses:

    P(pattern | cell) = product over stimuli of C(n, k) p^k (1 - p)^(n - k),    p = P(correct | stimulus, cell)

Each stimulus contributes a *factor* [count, cell], and a pattern takes one row from each factor.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from planner.design.losses import compute_entropy
from planner.design.objective import Objective
from planner.inference.arrays import Array, compute_safe_log

# The loss of a block of up to this many trials is always summed over every pattern.
MAX_EXACT_TRIALS = 16
# Elements in one working array: large enough for BLAS to be efficient, and small enough to bound memory.
CHUNK_SIZE = 2_000_000
# Elements in an array that is traversed several times, so that it stays in the processor's cache.
CACHE_CHUNK_SIZE = 100_000
# A longer block's loss is exact if that takes at most about this many multiplications.
_MAX_EXACT_OPERATIONS = 2e9
# Otherwise patterns are sampled: samples x cells is this budget, within the limits below.
_SAMPLING_OPERATIONS = 4e7
_MIN_SAMPLES, _MAX_SAMPLES = 4096, 65_536


def to_single_precision(values: Array) -> Array:
    """Return a float32 copy of `values`, with tiny values set to 0 because subnormal products are slow."""
    single = values.astype(np.float32)
    single *= np.abs(single) > 1e-15
    return single


@dataclass(frozen=True, eq=False)
class RepeatedStimulus:
    """A stimulus that a block serves `repeat_count` times. More than one repeat requires binary responses."""

    probabilities: Array  # [response, cell]
    repeat_count: int

    @cached_property
    def factor(self) -> Array:
        """The binomial distribution of the number of correct responses, as [count, cell]."""
        if self.repeat_count == 1:
            return self.probabilities
        incorrect, correct = self.probabilities
        factor = np.zeros((self.repeat_count + 1, len(correct)), correct.dtype)
        factor[:2] = self.probabilities
        for trial_count in range(2, self.repeat_count + 1):
            incremented = factor[:trial_count] * correct
            factor[:trial_count] *= incorrect
            factor[1 : trial_count + 1] += incremented
        return to_single_precision(factor) if factor.dtype == np.float32 else factor

    @cached_property
    def log_factor(self) -> Array:
        """The natural log of `factor`."""
        return compute_safe_log(self.factor)

    @cached_property
    def conditional_entropy(self) -> Array:
        """H(count | cell) in nats, as [cell]."""
        entropy: Array = -np.einsum("ic,ic->c", self.factor, self.log_factor)
        return entropy


def expand_patterns(table: Array, factors: Sequence[Array]) -> Array:
    """Return each row of `table` [row, cell] times each pattern of `factors`, as [row x pattern, cell]."""
    for factor in factors:
        table = (table[:, None, :] * factor).reshape(-1, table.shape[-1])
    return table


def iter_weighted_patterns(weights: Array, factors: Sequence[Array], max_patterns: int) -> Iterator[Array]:
    """Yield `expand_patterns(weights, factors)` in chunks [row x pattern, cell] of up to about `max_patterns`."""
    # The first `outer_count` factors are iterated over, and the rest are expanded within each chunk.
    outer_count, pattern_count = 0, _count_patterns(factors)
    while outer_count < len(factors) and pattern_count > max_patterns:
        pattern_count //= len(factors[outer_count])
        outer_count += 1
    if not outer_count:
        yield expand_patterns(weights, factors)
        return
    for rows in np.ndindex(*map(len, factors[:outer_count])):
        outer_weights = math.prod((factor[row] for factor, row in zip(factors, rows, strict=False)), start=weights)
        yield expand_patterns(outer_weights, factors[outer_count:])


def iter_sampled_patterns(
    mass: Array, stimuli: Sequence[RepeatedStimulus], sample_count: int, max_patterns: int
) -> Iterator[Array]:
    """Yield `sample_count` patterns from the predictive distribution, in chunks [pattern, cell] of `max_patterns`.

    `mass` is the distribution [cell]. Each row is P(pattern | cell) / (sample_count P(pattern)), so that a sum over the
    rows estimates the sum over all patterns. The seed is fixed, so that the same input gives the same plan.
    """
    rng = np.random.default_rng(0)
    cumulative = np.cumsum(mass, dtype=float)
    # Stratified sampling of the cell that generates each pattern.
    strata = (np.arange(sample_count) + rng.random(sample_count)) / sample_count
    cells = np.searchsorted(cumulative, strata * cumulative[-1])
    repeat_counts = np.array([stimulus.repeat_count for stimulus in stimuli])
    table = np.array([stimulus.probabilities for stimulus in stimuli])
    stimulus_by_trial = np.repeat(np.arange(len(stimuli)), repeat_counts)
    is_correct = rng.random((sample_count, len(stimulus_by_trial))) < table[:, 1].T[cells][:, stimulus_by_trial]
    correct_counts = is_correct.astype(table.dtype) @ np.eye(len(stimuli), dtype=table.dtype)[stimulus_by_trial]
    counts = np.hstack([repeat_counts - correct_counts, correct_counts], dtype=table.dtype)
    log_table = compute_safe_log(table).swapaxes(0, 1).reshape(counts.shape[1], -1)
    # The floor keeps later products from becoming subnormal numbers, which are slow.
    log_floor = -25 if table.dtype == np.float32 else -60
    chunk_length = max(1, min(max_patterns, CACHE_CHUNK_SIZE // len(mass)))
    for start in range(0, sample_count, chunk_length):
        likelihood = counts[start : start + chunk_length] @ log_table
        likelihood -= likelihood.max(axis=1, keepdims=True)
        np.exp(np.maximum(likelihood, log_floor, out=likelihood), out=likelihood)
        likelihood /= sample_count * (likelihood @ mass)[:, None]
        yield likelihood


def compute_expected_loss(objective: Objective, stimuli: Sequence[RepeatedStimulus]) -> tuple[float, float]:
    """Return the expected loss of the block `stimuli` under `objective`, and its Monte Carlo standard error.

    The standard error is 0 when every pattern was summed. An empty block gives the current loss.
    """
    factors = [stimulus.factor for stimulus in stimuli]
    trial_count = sum(stimulus.repeat_count for stimulus in stimuli)
    operation_count = _count_patterns(factors) * (objective.weights.size + 50 * objective.group_count)
    if trial_count > MAX_EXACT_TRIALS and operation_count > _MAX_EXACT_OPERATIONS:
        return _estimate_sampled_loss(objective, stimuli)
    conditional_entropy = 0.0
    if objective.has_conditional_entropy:
        conditional_entropy = sum(float(stimulus.conditional_entropy @ objective.mass) for stimulus in stimuli)
    return max(_sum_pattern_losses(objective, factors) + conditional_entropy, 0.0), 0.0


def _count_patterns(factors: Sequence[Array]) -> int:
    return math.prod(len(factor) for factor in factors)


def _sum_pattern_losses(objective: Objective, factors: list[Array]) -> float:
    """Return the objective's constant plus the loss of every pattern.

    The factors are split in two, so that a matrix product of two small tables replaces one table of all patterns.
    """
    row_count, cell_count = objective.weights.shape
    split = len(factors)
    while split and _count_patterns(factors[split - 1 :]) <= min(
        row_count * _count_patterns(factors[: split - 1]), 512
    ):
        split -= 1
    columns = objective.split_groups(expand_patterns(np.ones((1, cell_count)), factors[split:])).swapaxes(-1, -2)
    total = objective.constant
    max_patterns = CHUNK_SIZE // (row_count * max(cell_count, objective.group_count * columns.shape[-1]))
    for table in iter_weighted_patterns(objective.weights, factors[:split], max_patterns):
        joint = objective.split_groups(table) @ columns
        total += float(objective.loss(joint.reshape(objective.group_count * row_count, -1)).sum())
    return total


def _estimate_sampled_loss(objective: Objective, stimuli: Sequence[RepeatedStimulus]) -> tuple[float, float]:
    """Return the mean posterior loss of sampled patterns, and its standard error."""
    sample_count = int(np.clip(_SAMPLING_OPERATIONS / len(objective.mass), _MIN_SAMPLES, _MAX_SAMPLES))
    chunks = []
    for table in iter_sampled_patterns(objective.mass, stimuli, sample_count, sample_count):
        # Each row times the mass is now a normalized posterior.
        table *= sample_count
        if objective.has_conditional_entropy:
            chunks.append(compute_entropy((table * objective.mass).T))
            continue
        joint = objective.split_groups(objective.weights) @ objective.split_groups(table).swapaxes(-1, -2)
        losses = objective.loss(joint.reshape(-1, len(table)))
        chunks.append(losses if objective.second_moments is None else losses + table @ objective.second_moments)
    losses = np.concatenate(chunks)
    return float(losses.mean()), float(losses.std(ddof=1)) / math.sqrt(sample_count)
