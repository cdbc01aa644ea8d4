"""The stimuli that a search may choose from, with cached tables of their response probabilities."""

from collections.abc import Iterator
from functools import cached_property
from threading import Lock

import numpy as np

from planner.design.losses import compute_binary_entropy, compute_entropy
from planner.design.response_patterns import CACHE_CHUNK_SIZE, CHUNK_SIZE, RepeatedStimulus, to_single_precision
from planner.errors import LimitExceededError
from planner.inference.arrays import Array
from planner.inference.posterior import Model

# Probabilities in one table. Each takes about 12 bytes, with its single-precision copy.
MAX_TABLE_SIZE = 120_000_000

# A block as the ascending indices of its trials among the candidates.
IndexBlock = tuple[int, ...]


def check_table_size(stimulus_count: int, response_count: int, cell_count: int) -> None:
    """Raise `LimitExceededError` if a table [stimulus, response, cell] of these sizes exceeds `MAX_TABLE_SIZE`."""
    if (size := stimulus_count * response_count * cell_count) > MAX_TABLE_SIZE:
        raise LimitExceededError(
            f"{stimulus_count:,} stimuli x {response_count} responses x {cell_count:,} parameter cells make a table of "
            f"{size:,} probabilities ({size * 12 / 1e9:,.1f} GB), and the limit is {MAX_TABLE_SIZE:,}. "
            "Use fewer points.",
            "table_too_large",
            size=size,
            limit=MAX_TABLE_SIZE,
        )


class Candidates:
    """The `stimuli` that may be served, and `table` = P(response | stimulus, cell) as [stimulus, response, cell].

    Observers and threads can share an instance. Its tables are read-only, and a derived table is stored only once it
    is complete, so a race can at worst compute it twice.
    """

    def __init__(self, model: Model, stimuli: Array) -> None:
        self.model, self.stimuli = model, stimuli
        _, response_count, cell_count = model.compute_probabilities(stimuli[:1]).shape
        check_table_size(len(stimuli), response_count, cell_count)
        self._repeated_stimuli: dict[tuple[int, int], RepeatedStimulus] = {}
        self._cache_lock = Lock()
        self.table = np.empty((len(stimuli), response_count, cell_count))
        for chunk in self._iter_chunks():
            self.table[chunk] = model.compute_probabilities(stimuli[chunk])
        self.table.flags.writeable = False

    @cached_property
    def columns(self) -> Array:
        """The operand of a search's matrix product, as float32 [column, cell].

        Column 0 is all ones, and the rest are `table` as [response x stimulus, cell] without response 0.
        `split_by_response` recovers response 0 by subtraction, which halves the product for binary responses.
        """
        stimulus_count, response_count, cell_count = self.table.shape
        columns = np.ones((1 + stimulus_count * (response_count - 1), cell_count), np.float32)
        by_response = columns[1:].reshape(-1, stimulus_count, cell_count)
        for chunk in self._iter_chunks():
            by_response[:, chunk] = to_single_precision(self.table[chunk, 1:]).swapaxes(0, 1)
        columns.flags.writeable = False
        return columns

    @cached_property
    def conditional_entropy(self) -> Array:
        """H(response | stimulus, cell) in nats, as float32 [stimulus, cell]."""
        entropy = np.empty(self.table.shape[::2], np.float32)
        for chunk in self._iter_chunks():
            entropy[chunk] = compute_entropy(to_single_precision(self.table[chunk]).swapaxes(0, 1))
        entropy.flags.writeable = False
        return entropy

    @cached_property
    def probability_range(self) -> tuple[Array, Array]:
        """The minimum and the maximum over cells of P(response 1), each [stimulus]."""
        return self.table[:, 1].min(axis=1), self.table[:, 1].max(axis=1)

    @cached_property
    def entropy_chord(self) -> tuple[Array, Array]:
        """The intercept and slope [stimulus] of the chord of the binary entropy function over `probability_range`.

        Entropy is concave, so with binary responses the chord is a lower bound on `conditional_entropy`.
        """
        low, high = self.probability_range
        slope = (compute_binary_entropy(high) - compute_binary_entropy(low)) / np.maximum(high - low, 1e-12)
        return compute_binary_entropy(low) - slope * low, slope

    def get_repeated_stimulus(self, index: int, repeat_count: int = 1) -> RepeatedStimulus:
        """Return the candidate at `index`, served `repeat_count` times.

        The result is cached with its derived tables, because trial-by-trial use revisits a few stimuli.
        """
        key = index, repeat_count
        with self._cache_lock:
            if key not in self._repeated_stimuli:
                if len(self._repeated_stimuli) * self.table[0].size > CHUNK_SIZE:
                    self._repeated_stimuli.clear()
                self._repeated_stimuli[key] = RepeatedStimulus(self.table[index], repeat_count)
            return self._repeated_stimuli[key]

    def _iter_chunks(self) -> Iterator[slice]:
        """Yield slices of stimuli whose probabilities fit in the processor's cache."""
        length = max(1, CACHE_CHUNK_SIZE // self.table[0].size)
        return (slice(start, start + length) for start in range(0, len(self.table), length))


def split_by_response(sums: Array, stimulus_count: int) -> Array:
    """Return sums [..., response, stimulus], from `sums` [..., column] that were taken over `Candidates.columns`."""
    others = sums[..., 1:].reshape(*sums.shape[:-1], -1, stimulus_count)
    # The column of ones gives the sum over all responses, so subtracting the other responses leaves response 0.
    first = sums[..., None, :1] - (others if others.shape[-2] == 1 else others.sum(axis=-2, keepdims=True))
    return np.concatenate([first, others], axis=-2)
