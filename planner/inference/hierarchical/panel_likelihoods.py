"""Approximate likelihoods of many people at once, from which the hierarchical model is fitted.

The model is that of `psychometric.likelihood`. These likelihoods only determine priors and population figures, so they
use single precision and look the curve up in a table.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from planner.inference.arrays import Array, compute_safe_log
from planner.inference.caching import cache_read_only
from planner.inference.hyperparameters import UNRELATED_SESSION_PROBABILITY
from planner.inference.psychometric.dynamics import flush_to_precision
from planner.inference.psychometric.grid import Grid, Session
from planner.inference.psychometric.likelihood import (
    compute_excesses,
    compute_response_probabilities,
    get_batch_key,
    marginalize_day_threshold,
)

_TABLE_POINT_COUNT = 4096
# Floors that keep single-precision products clear of subnormal numbers, which are slow.
_MIN_LOG_LIKELIHOOD = -30
_MIN_LIKELIHOOD = 1e-17
# The number of elements in one working array, which then fits in the CPU cache.
_CHUNK_SIZE = 120_000


class LikelihoodBatch:
    """The likelihoods of a few `people` with equal numbers of sessions. `rows` are their indices among all people.

    `day_likelihoods` holds an array [day, person, carry-over, width x lapse] for each session, scaled to a maximum of 1
    for each person.
    """

    def __init__(self, grid: Grid, rows: list[int], people: Sequence[Sequence[Session]]) -> None:
        self.grid, self.rows = grid, rows
        self.day_likelihoods = [_compute_day_likelihoods(grid, sessions) for sessions in zip(*people, strict=True)]

    def compute_carry_over_likelihoods(self) -> Array:
        """Return likelihoods [carry-over, person, threshold, width x lapse], averaged over day SDs, without jumps."""
        kernel = _get_mean_kernel(self.grid)
        product: Array = np.ones(1, np.float32)
        for likelihood in self.day_likelihoods:
            by_threshold = (kernel @ likelihood.reshape(len(likelihood), -1)).reshape(-1, *likelihood.shape[1:])
            product = _rescale_per_person(product * by_threshold)
        return product.transpose(2, 1, 0, 3)

    def compute_initial_threshold_likelihoods(self, carry_over: Array) -> Array:
        """Return likelihoods [person, threshold, day SD x width x lapse] of the threshold at the first session.

        This is the backward pass of the hidden Markov model. Each session is averaged over the distribution
        `carry_over` [carry-over].
        """
        grid, person_count = self.grid, len(self.rows)
        backward: Array | None = None
        averaging = np.kron(carry_over[:, None], np.eye(self.day_likelihoods[0].shape[-1])).astype(np.float32)
        for likelihood in reversed(self.day_likelihoods):
            averaged = likelihood.reshape(-1, len(averaging)) @ averaging if len(carry_over) > 1 else likelihood
            product = marginalize_day_threshold(grid, averaged.reshape(len(likelihood), -1))
            if backward is not None:
                product = product * (grid.transition.propagate_backward(backward) if grid.transition else backward)
            backward = _rescale_per_person(product.reshape(-1, person_count, averaging.shape[1])).reshape(product.shape)
        assert backward is not None
        full = np.broadcast_to(backward, (*grid.shape[:2], backward.shape[-1]))
        by_person = full.reshape(*grid.shape[:2], person_count, -1).transpose(2, 0, 1, 3)
        return by_person.reshape(person_count, grid.shape.threshold, -1)


def iter_likelihood_batches(grid: Grid, people: Sequence[Sequence[Session]]) -> Iterator[LikelihoodBatch]:
    """Yield batches that together hold each of `people`, given as their sessions, exactly once."""
    rows_by_session_count = defaultdict(list)
    for row, sessions in enumerate(people):
        rows_by_session_count[len(sessions)].append(row)
    batch_size = max(1, _CHUNK_SIZE // int(np.prod(grid.shape)))
    for rows in rows_by_session_count.values():
        for start in range(0, len(rows), batch_size):
            batch_rows = rows[start : start + batch_size]
            yield LikelihoodBatch(grid, batch_rows, [people[row] for row in batch_rows])


def _rescale_per_person(table: Array) -> Array:
    """Return `table` [point, person, ...] scaled to a maximum of 1 for each person."""
    flat = table.reshape(len(table), -1)
    peaks = flat.max(axis=0).reshape(table.shape[1], -1).max(axis=1)
    scaled: Array = flat * np.repeat(1 / peaks, flat.shape[1] // len(peaks))
    scaled += _MIN_LIKELIHOOD
    return scaled.reshape(table.shape)


def _compute_day_likelihoods(grid: Grid, sessions: Sequence[Session]) -> Array:
    """Return likelihoods [day, session, carry-over, width x lapse], scaled to a maximum of 1 for each session."""
    columns_by_key = defaultdict(list)
    for column, session in enumerate(sessions):
        columns_by_key[get_batch_key(session)].append(column)
    groups = list(columns_by_key.values())
    parts = [_compute_log_likelihoods(grid, [sessions[column] for column in columns]) for columns in groups]
    logs = parts[0] if len(parts) == 1 else np.hstack(parts)[:, np.argsort(np.concatenate(groups))]
    flat = logs.reshape(len(logs), -1)
    flat -= np.repeat(flat.max(axis=0).reshape(len(sessions), -1).max(axis=1), flat.shape[1] // len(sessions))
    flat.clip(_MIN_LOG_LIKELIHOOD, 0, out=flat)
    likelihoods: Array = np.exp(flat, out=flat).reshape(logs.shape)
    return likelihoods


def _compute_log_likelihoods(grid: Grid, sessions: Sequence[Session]) -> Array:
    """Return log-likelihoods [day, session, carry-over, width x lapse] of `sessions` with equal `get_batch_key`."""
    first, day_count, carry_over_count = sessions[0], len(grid.day_thresholds), len(grid.carry_overs)
    if not (grid.carry_overs.any() and first.is_ordered):
        unadapted = [
            grid.compute_log_likelihood(session.log10_concentration, session.correct, session.guess_rate)
            for session in sessions
        ]
        logs = np.array([row - row.max() for row in unadapted], np.float32).reshape(len(sessions), day_count, 1, -1)
        return np.repeat(logs.swapaxes(0, 1), carry_over_count, axis=2)
    table, span = _get_log_table(grid, first.guess_rate)
    # Sessions and carry-overs are flattened into one axis, because numpy is slow over a short one.
    levels = np.array([session.log10_concentration for session in sessions], np.float32)
    levels = levels.repeat(carry_over_count, axis=0).T
    responses = np.array([session.correct for session in sessions], np.intp).repeat(carry_over_count, axis=0).T
    days, carry_overs = grid.day_thresholds.astype(np.float32), np.tile(grid.carry_overs, len(sessions))
    total = np.zeros((day_count, len(carry_overs), table.shape[1]), np.float32)
    buffer = np.empty_like(total)
    excesses, _ = compute_excesses(levels, days[:, None], carry_overs.astype(np.float32))
    for excess, row_offsets in zip(excesses, responses * _TABLE_POINT_COUNT, strict=True):
        rows = ((excess + span) * (_TABLE_POINT_COUNT / (2 * span))).clip(0, _TABLE_POINT_COUNT - 1).astype(np.intp)
        total += table.take(rows + row_offsets, axis=0, out=buffer, mode="clip")
    return total.reshape(day_count, len(sessions), carry_over_count, -1)


@cache_read_only(max_size=4)
def _get_log_table(grid: Grid, guess_rate: float) -> tuple[Array, float]:
    """Return log probabilities [response x excess, width x lapse], and `span`: excesses are even in (-span, span)."""
    span = float(min(np.ptp(grid.day_thresholds) + np.ptp(grid.served_range), 4 * grid.widths.max()))
    excess = ((np.arange(_TABLE_POINT_COUNT) + 0.5) / _TABLE_POINT_COUNT * 2 - 1) * span
    widths, lapses = np.reshape(np.meshgrid(grid.widths, grid.lapses, indexing="ij"), (2, -1)).astype(np.float32)
    u = np.tile(excess.astype(np.float32)[:, None] / widths, (2, 1))
    responses = np.repeat([0, 1], _TABLE_POINT_COUNT)[:, None]
    return compute_safe_log(compute_response_probabilities(grid, u, responses, guess_rate, lapses)), span


@cache_read_only(max_size=4)
def _get_mean_kernel(grid: Grid) -> Array:
    """Return P(day's threshold | threshold) as [threshold, day], averaged over the configured prior on the day SD."""
    if grid.kernel is None:
        return np.eye(len(grid.thresholds), dtype=np.float32)
    uniform_floor = UNRELATED_SESSION_PROBABILITY / grid.kernel.shape[-1]
    return flush_to_precision(grid.priors.day_sd @ grid.kernel + uniform_floor, np.float32)
