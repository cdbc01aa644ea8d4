"""The forward filter over one person's sessions, and its result, a `Belief` (docs/method.md, "One person").

The threshold is the state of a hidden Markov model. With T the grid's transition matrix and L(n) the likelihood of
session n, the unnormalized posterior is

    p(1) = prior * L(1),    p(n) = (T' p(n - 1)) * L(n)
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from planner.inference.arrays import Array, sum_rows
from planner.inference.caching import cache_read_only
from planner.inference.hyperparameters import JUMP_CONFIRMATION_PROBABILITY
from planner.inference.psychometric.grid import Grid, Priors, Session
from planner.inference.psychometric.likelihood import get_underflow_floor, iter_session_likelihoods


@dataclass(frozen=True, eq=False)
class Belief:
    """A person's posterior at their latest session, for summaries. `PersonPosterior` is the form that can be updated.

    `joint` [threshold, day SD, carry-over x width x lapse] is scaled to a maximum of 1. `unchanged` is its component
    with no jump just before the latest session, and `never_jumped` its component with no jump at all. They are None if
    no jump was possible. `is_pooled` is true if the prior was learned from other people.
    """

    grid: Grid
    joint: Array
    unchanged: Array | None = None
    never_jumped: Array | None = None
    is_pooled: bool = False

    @cached_property
    def total(self) -> float:
        """The sum of `joint`."""
        return float(sum_rows(self.joint).sum(dtype=float))

    @property
    def jump_probability(self) -> float:
        """The probability of at least one jump so far."""
        return 0.0 if self.never_jumped is None else 1 - float(sum_rows(self.never_jumped).sum()) / self.total

    @cached_property
    def mass(self) -> Array:
        """The distribution [threshold, day SD, width x lapse]."""
        return _to_distribution(marginalize_carry_over(self.grid, self.joint))

    @cached_property
    def marginal(self) -> Array:
        """The distribution [threshold]."""
        return _to_distribution(sum_rows(self.joint))

    @cached_property
    def nuisance_marginal(self) -> Array:
        """The distribution [day SD, width, lapse]."""
        flat = self.mass.reshape(len(self.mass), -1)
        return (np.ones(len(flat)) @ flat).reshape(self.grid.shape[1:])

    @cached_property
    def reported(self) -> Belief:
        """The belief behind reported estimates: conditional on no jump just before the latest session.

        The condition is dropped once such a jump has the probability `JUMP_CONFIRMATION_PROBABILITY`.
        """
        conditional = Belief(self.grid, self.joint if self.unchanged is None else self.unchanged)
        if conditional.total >= (1 - JUMP_CONFIRMATION_PROBABILITY) * self.total:
            return conditional
        return Belief(self.grid, self.joint)


def iter_beliefs(grid: Grid, priors: Priors, sessions: Sequence[Session]) -> Iterator[Belief]:
    """Yield the belief under `priors` before the first of `sessions`, and then after each."""
    joint = rescale_joint(grid, priors.build_joint(grid.precision))
    yield Belief(grid, joint, is_pooled=priors.is_pooled)
    for index, likelihood in enumerate(iter_session_likelihoods(grid, sessions)):
        if not (index and grid.transition):
            joint = never_jumped = rescale_joint(grid, joint * likelihood)
            yield Belief(grid, joint, is_pooled=priors.is_pooled)
            continue
        previous, joint = joint, grid.transition.propagate_forward(joint)
        joint *= likelihood
        peak = float(joint.max())
        joint = rescale_joint(grid, joint, peak)
        # This divisor weights a component by P(no jump) and puts it on the scale of `joint`.
        divisor = peak / (1 - grid.change_rate)
        unchanged = rescale_joint(grid, previous * likelihood, divisor)
        if never_jumped is previous:
            never_jumped = unchanged
        else:
            never_jumped = rescale_joint(grid, never_jumped * likelihood, divisor)
        yield Belief(grid, joint, unchanged, never_jumped, priors.is_pooled)


def rescale_joint(grid: Grid, joint: Array, divisor: float | None = None) -> Array:
    """Divide `joint` in place by `divisor`, or else by its maximum, add the underflow floor, and return it."""
    joint *= 1 / (divisor or joint.max())
    joint += get_underflow_floor(grid)
    return joint


def marginalize_carry_over(grid: Grid, table: Array) -> Array:
    """Return `table` [..., carry-over x width x lapse] summed over the carry-over, as [..., width x lapse]."""
    if len(grid.carry_overs) == 1:
        return table
    summation = _get_summation_matrix(len(grid.carry_overs), table.shape[-1], table.dtype)
    marginal: Array = (table.reshape(-1, table.shape[-1]) @ summation).reshape(*table.shape[:-1], -1)
    return marginal


@cache_read_only(max_size=8)
def _get_summation_matrix(block_count: int, size: int, precision: np.dtype) -> Array:
    """Return the matrix that adds up the `block_count` equal blocks of a vector of length `size`."""
    return np.tile(np.eye(size // block_count, dtype=precision), (block_count, 1))


def _to_distribution(weights: Array) -> Array:
    mass = weights.astype(float)
    mass *= 1 / mass.sum()
    return mass
