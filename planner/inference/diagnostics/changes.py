"""Detection of lasting changes (jumps) and off days in one person's sessions.

`psychometric.dynamics` defines both, and docs/reports.md the flags `changed` and `retest`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from planner.inference.arrays import Array, normalize_weights
from planner.inference.caching import cache_read_only
from planner.inference.estimates import Estimate, summarize_threshold
from planner.inference.hyperparameters import (
    CHANGE_MIN_PROBABILITY,
    CHANGE_MIN_SIZE,
    JUMP_CONFIRMATION_PROBABILITY,
    RETEST_PROBABILITY,
    RETEST_SESSIONS,
)
from planner.inference.psychometric.belief import Belief, iter_beliefs, rescale_joint
from planner.inference.psychometric.dynamics import build_off_day_kernel, flush_to_precision
from planner.inference.psychometric.grid import Grid, Priors, Session
from planner.inference.psychometric.likelihood import iter_day_likelihoods, iter_session_likelihoods


class LastingChange(NamedTuple):
    """The latest change: the first `session` after it, counted from 1, and the threshold `before` it.

    `probability` is that of a change between any two sessions.
    """

    session: int
    before: Estimate
    probability: float


class ChangeAssessment(NamedTuple):
    """The latest `change`, if the responses show one; otherwise, whether one is possible and so `needs_retest`."""

    change: LastingChange | None = None
    needs_retest: bool = False


class _Candidate(NamedTuple):
    """The `probability` that the latest jump was just before `session`, and weights [threshold] of the value before."""

    probability: float
    session: int
    weights_before: Array


def assess_change(grid: Grid, priors: Priors, sessions: Sequence[Session], belief: Belief) -> ChangeAssessment:
    """Return the evidence for a lasting change in one person's `sessions`. `belief` is their posterior under `priors`.

    A backward pass gives the probability of a jump in each gap between sessions, given no later jump. A jump before the
    last session always counts towards `needs_retest`, but towards a `change` only from `JUMP_CONFIRMATION_PROBABILITY`.
    """
    if not grid.transition or belief.jump_probability < RETEST_PROBABILITY:
        return ChangeAssessment()
    jumps, no_jump_probability, unconfirmed_probability = _get_large_jumps(grid), 1.0, 0.0
    backward, candidates = np.ones(1, grid.precision), []
    forward = [earlier.joint for earlier in iter_beliefs(grid, priors, sessions[:-1])]
    reversed_likelihoods = iter_session_likelihoods(grid, sessions[:0:-1])
    for index, likelihood in zip(range(len(sessions) - 1, 0, -1), reversed_likelihoods, strict=True):
        joint = forward[index]
        backward = rescale_joint(grid, np.broadcast_to(likelihood, joint.shape) * backward)
        # The evidence [threshold before, threshold after]. Its diagonal is the case of no jump.
        evidence = joint.reshape(len(joint), -1) @ backward.reshape(len(joint), -1).T
        weights_before = (evidence * jumps).sum(axis=1)
        no_jump_evidence = (1 - grid.transition.rate) * np.trace(evidence, dtype=float)
        jump_probability = float(weights_before.sum() / (weights_before.sum() + no_jump_evidence))
        if index + 1 == len(sessions) and jump_probability < JUMP_CONFIRMATION_PROBABILITY:
            unconfirmed_probability = jump_probability
            continue
        candidates.append(_Candidate(no_jump_probability * jump_probability, index + 1, weights_before))
        no_jump_probability *= 1 - jump_probability
    if 1 - no_jump_probability < CHANGE_MIN_PROBABILITY:
        recent = sum(probability for probability, session, _ in candidates if session > len(sessions) - RETEST_SESSIONS)
        return ChangeAssessment(needs_retest=1 - (1 - recent) * (1 - unconfirmed_probability) >= RETEST_PROBABILITY)
    best = max(candidates, key=lambda candidate: candidate.probability)
    before = summarize_threshold(grid.thresholds, normalize_weights(best.weights_before), grid.ladder_ends)
    return ChangeAssessment(LastingChange(best.session, before, 1 - no_jump_probability))


@cache_read_only(max_size=4)
def _get_large_jumps(grid: Grid) -> Array:
    """Return the probability [old, new] of each jump of at least `CHANGE_MIN_SIZE` that the ladder can show."""
    assert grid.transition
    low, high = grid.served_range
    observable = np.clip(grid.thresholds, low - CHANGE_MIN_SIZE, high + CHANGE_MIN_SIZE)
    is_large = np.abs(observable[:, None] - observable) >= CHANGE_MIN_SIZE
    jumps: Array = grid.transition.rate * grid.transition.jumps * is_large
    return jumps


def compute_off_day_probabilities(belief: Belief, sessions: Sequence[Session]) -> list[float]:
    """Return the probability that each of `sessions` was an off day. They must be those since any lasting change.

    Each session's likelihood is divided out of `belief`, and replaced by its off-day term.
    """
    grid, probabilities = belief.grid, []
    if not grid.off_day_rate:
        return [0.0] * len(sessions)
    likelihoods = zip(iter_day_likelihoods(grid, sessions), iter_session_likelihoods(grid, sessions), strict=True)
    for day_likelihood, session_likelihood in likelihoods:
        leave_one_out = np.ones(grid.shape.day_sd, grid.precision) @ (belief.joint / session_likelihood)
        off_day_evidence = float(np.vdot(leave_one_out, _get_off_day_kernel(grid) @ day_likelihood))
        probabilities.append(min(1.0, off_day_evidence / belief.total))
    return probabilities


@cache_read_only(max_size=4)
def _get_off_day_kernel(grid: Grid) -> Array:
    """Return P(off day, day's threshold | threshold) as [threshold, day]."""
    kernel = build_off_day_kernel(grid.thresholds, grid.day_thresholds)
    return flush_to_precision(grid.off_day_rate * kernel, grid.precision)
