"""The likelihood of one session's responses, with adaptation from trial to trial (docs/method.md, "One person").

With d the day's threshold and x(t) the log10 concentration, the effective threshold on trial t is d + a(t), where

    a(1) = 0,    a(t + 1) = r a(t) + k softplus(b e(t)) / b,    e(t) = x(t) - d - a(t)

e(t) is the *excess*, r is `ADAPTATION_RETENTION`, b is `ADAPTATION_SHARPNESS`, and the carry-over k is an axis of the
grid. The adaptation a(t) depends on the stimuli and not on the responses, so the likelihood is a product over trials.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import batched, groupby

import numpy as np

from planner.inference.arrays import Array, Indices, compute_safe_log
from planner.inference.caching import cache_read_only, make_read_only
from planner.inference.hyperparameters import ADAPTATION_RETENTION, ADAPTATION_SHARPNESS
from planner.inference.psychometric.curves import compute_incorrect_probability
from planner.inference.psychometric.dynamics import flush_to_precision
from planner.inference.psychometric.grid import Grid, Session

# Beyond this excess, softplus is linear to machine precision. Clipping there keeps `exp` from overflowing.
_SOFTPLUS_LIMIT = 12
# The number of trials whose probabilities are multiplied before one log is taken.
_TRIALS_PER_LOG = 8
# The maximum number of cells, over all sessions, that are computed in one batch.
_MAX_BATCH_CELLS = 60_000


def compute_excesses(
    levels: Array, day_thresholds: Array, carry_overs: Array, adaptation: Array | None = None
) -> tuple[Array, Array | None]:
    """Return the excess e(t) as [trial, ...], and the adaptation after the last trial, or None if there is none.

    `levels` [trial, ...] holds log10 concentrations. Each of its rows broadcasts with `day_thresholds` and
    `carry_overs`. `adaptation` is that left by earlier trials of the same session.
    """
    shape = np.broadcast_shapes(levels.shape[1:], day_thresholds.shape, carry_overs.shape)
    excess = np.empty((len(levels), *shape), day_thresholds.dtype)
    aligned_levels = levels.reshape(len(levels), *[1] * (excess.ndim - levels.ndim), *levels.shape[1:])
    np.subtract(aligned_levels, day_thresholds, out=excess)
    if not carry_overs.any():
        return excess, None
    for trial in range(len(levels)):
        if adaptation is not None:
            excess[trial] -= adaptation
        clipped = excess[trial].clip(-_SOFTPLUS_LIMIT, _SOFTPLUS_LIMIT)
        softplus = np.log(1 + np.exp(ADAPTATION_SHARPNESS * clipped)) / ADAPTATION_SHARPNESS
        increment = carry_overs * np.maximum(excess[trial], softplus)
        adaptation = increment if adaptation is None else increment + ADAPTATION_RETENTION * adaptation
    return excess, adaptation


def get_batch_key(session: Session) -> tuple[int, float, bool]:
    """Return a key that is equal for sessions whose likelihoods can be computed in one array operation."""
    return len(session.correct), session.guess_rate, session.is_ordered


def compute_day_log_likelihoods(
    grid: Grid, sessions: Sequence[Session], adaptation: Array | None = None
) -> tuple[Array, Array | None]:
    """Return log-likelihoods [session, day, carry-over x width x lapse], and the adaptation after the last trial.

    The `sessions` must have equal `get_batch_key`. `adaptation` is that left by earlier trials of the same session.
    """
    first, shape = sessions[0], (len(sessions), len(grid.day_thresholds), -1)
    if not (grid.carry_overs.any() and first.is_ordered):
        tables = [
            grid.compute_log_likelihood(session.log10_concentration, session.correct, session.guess_rate)
            for session in sessions
        ]
        unadapted = (np.array(tables) if len(tables) > 1 else tables[0]).reshape(shape)
        return unadapted if len(grid.carry_overs) == 1 else np.tile(unadapted, len(grid.carry_overs)), None
    days, carry_overs, widths, lapses = (
        axis.astype(grid.precision) for axis in (grid.day_thresholds, grid.carry_overs, grid.widths, grid.lapses)
    )
    levels = np.array([session.log10_concentration for session in sessions], grid.precision).T[..., None]
    # Days and carry-overs are flattened into the last axis, because numpy is slow over a short one.
    flat_days, flat_carry_overs = days.repeat(len(carry_overs)), np.tile(carry_overs, len(days))
    excess, adaptation = compute_excesses(levels, flat_days, flat_carry_overs, adaptation)
    logs = np.zeros((len(sessions), len(widths), len(lapses), len(flat_days)))
    for index, session in enumerate(sessions):
        for start in range(0, len(levels), _TRIALS_PER_LOG):
            trials = slice(start, start + _TRIALS_PER_LOG)
            u = excess[trials, index, None, None] * (1 / widths[:, None, None])
            correct = session.correct[trials, None, None, None]
            probabilities = compute_response_probabilities(grid, u, correct, first.guess_rate, lapses[:, None])
            logs[index] += compute_safe_log(probabilities.prod(axis=0))
    return logs.transpose(0, 3, 1, 2).reshape(shape), adaptation


def compute_response_probabilities(
    grid: Grid, u: Array, correct: Array | Indices, guess_rate: float, lapses: Array
) -> Array:
    """Return the probability of each response in `correct` (0 or 1), which broadcasts with `u` and `lapses`."""
    is_correct = correct.astype(u.dtype, copy=False)
    # P(correct) is P(incorrect) with both asymptotes subtracted from 1, so one evaluation serves both responses.
    return compute_incorrect_probability(grid.curve, u, np.abs(is_correct - guess_rate), np.abs(is_correct - lapses))


def iter_day_likelihoods(grid: Grid, sessions: Sequence[Session]) -> Iterator[Array]:
    """Yield each session's read-only likelihood [day, carry-over x width x lapse], scaled to a maximum of 1.

    Consecutive similar `sessions` form a batch, and the first cache miss in a batch computes all of it. The batch is
    local to this generator: other threads see only finished tables, through the grid's cache.
    """
    batch_size = max(1, _MAX_BATCH_CELLS // (grid.cells.shape[1] * len(grid.carry_overs)))
    for _, similar_sessions in groupby(sessions, get_batch_key):
        for batch in batched(similar_sessions, batch_size, strict=False):
            batch_likelihoods = None
            for index, session in enumerate(batch):
                key = "day", _get_cache_key(session)
                if (likelihood := grid.table_cache.get_table(key)) is None:
                    if batch_likelihoods is None:
                        batch_likelihoods = _compute_scaled_likelihoods(grid, batch)
                    likelihood = grid.table_cache.store_table(key, batch_likelihoods[index])
                yield likelihood


def _compute_scaled_likelihoods(grid: Grid, sessions: Sequence[Session]) -> Array:
    logs = compute_day_log_likelihoods(grid, sessions)[0]
    scaled: Array = (logs - logs.max(axis=(1, 2), keepdims=True)).astype(grid.precision)
    scaled.clip(math.log(get_underflow_floor(grid)), 0, out=scaled)
    np.exp(scaled, out=scaled)
    return make_read_only(scaled)


def iter_session_likelihoods(grid: Grid, sessions: Sequence[Session]) -> Iterator[Array]:
    """Yield each session's read-only likelihood [threshold, day SD or 1, carry-over x width x lapse].

    Its scale is that of `iter_day_likelihoods`.
    """
    for likelihood, session in zip(iter_day_likelihoods(grid, sessions), sessions, strict=True):
        key = "session", _get_cache_key(session)
        yield grid.get_cached_table(key, partial(marginalize_day_threshold, grid, likelihood))


def marginalize_day_threshold(grid: Grid, likelihood: Array) -> Array:
    """Return `likelihood` [day, column] averaged over the day's threshold, as [threshold, day SD or 1, column]."""
    if grid.kernel is None:
        return likelihood[:, None, :]
    marginal: Array = (get_flat_kernel(grid, likelihood.dtype) @ likelihood).reshape(*grid.kernel.shape[:2], -1)
    return marginal


@cache_read_only(max_size=4)
def get_flat_kernel(grid: Grid, precision: np.dtype) -> Array:
    """Return `grid.kernel` as [threshold x day SD, day]."""
    assert grid.kernel is not None
    return flush_to_precision(grid.kernel.reshape(-1, grid.kernel.shape[-1]), precision.type)


def get_underflow_floor(grid: Grid) -> float:
    """Return the floor on a scaled likelihood or mass. The product of two floors is normal in `grid.precision`."""
    return 1e-17 if grid.precision is np.float32 else 1e-150


def _get_cache_key(session: Session) -> tuple[bytes, bytes, float, bool]:
    return session.log10_concentration.tobytes(), session.correct.tobytes(), session.guess_rate, session.is_ordered
