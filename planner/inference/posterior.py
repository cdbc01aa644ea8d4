"""One observer's posterior, under any model that gives a table of response probabilities.

A model's parameters are laid out on three axes:

    interest   the parameters to be measured (the threshold)
    drift      how far they may shift from one session to the next (the day-to-day SD)
    nuisance   the others (width and lapse)

In each session the parameters of interest take a *day* value, drawn from the model's `kernel`. Responses depend on a
*cell*, which is a day value with the nuisance parameters, numbered `day * nuisance_count + nuisance`. So

    P(session | interest, drift, nuisance) = sum over day of kernel[interest, drift, day] * P(session | day, nuisance)

In a *steady* model the day value is the value itself, and the drift axis has one point.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from planner.inference.arrays import MIN_PROBABILITY, Array, Indices, compute_safe_log, normalize_log_weights, sum_rows


class Model(Protocol):
    """The interface of a model for inference and planning."""

    @property
    def targets(self) -> tuple[Array, ...]:
        """The values of each parameter of interest, on the scale of the loss. The interest axis is their product."""

    @property
    def kernel(self) -> Array | None:
        """P(day value | interest, drift) as [interest, drift, day], or None in a steady model."""

    def __hash__(self) -> int:
        """Return a hash, because tables that are derived from a model are cached with it as their key."""

    def compute_probabilities(self, stimuli: Array) -> Array:
        """Return P(response | stimulus, cell) as [stimulus, response, cell]. With two responses, 1 is 'correct'."""

    def compute_log_likelihood(self, stimuli: Array, responses: Indices) -> Array:
        """Return the log probability [cell] of the `responses` to `stimuli`, all given in one session."""


def marginalize_day_value(kernel: Array | None, log_likelihood: Array) -> Array:
    """Return a session's log-likelihood [interest, drift, nuisance], from its `log_likelihood` [day, nuisance]."""
    if kernel is None:
        return log_likelihood[:, None, :]
    peak = log_likelihood.max()
    marginal: Array = compute_safe_log(kernel.reshape(-1, kernel.shape[-1]) @ np.exp(log_likelihood - peak)) + peak
    return marginal.reshape(*kernel.shape[:2], -1)


@dataclass(frozen=True, eq=False)
class Posterior[AnyModel: Model]:
    """An immutable posterior, given the finished sessions and the responses so far in the current one.

    `log_finished` [interest, drift, nuisance] is the unnormalized log posterior after the finished sessions.
    `log_current` [day, nuisance] is the current session's log-likelihood. It is stored separately because further
    trials of that session have the same day value.
    """

    model: AnyModel
    log_finished: Array
    log_current: Array | None = None

    def condition_on_responses(self, stimuli: Array, responses: Indices) -> Posterior[AnyModel]:
        """Return the posterior with the `responses` to `stimuli` added to the current session."""
        return self.add_log_likelihood(self.model.compute_log_likelihood(stimuli, responses))

    def add_log_likelihood(self, log_likelihood: Array) -> Posterior[AnyModel]:
        """Return the posterior with `log_likelihood` [cell] added to the current session."""
        added = log_likelihood.reshape(-1, self.log_finished.shape[-1])
        if self.model.kernel is None:
            return Posterior(self.model, self.log_finished + added[:, None, :])
        return Posterior(self.model, self.log_finished, added if self.log_current is None else added + self.log_current)

    def advance_session(self) -> Posterior[AnyModel]:
        """Return the posterior with the current session finished, so that the next trial has a new day value."""
        return self if self.log_current is None else Posterior(self.model, self.log_joint)

    @cached_property
    def log_joint(self) -> Array:
        """The unnormalized log posterior [interest, drift, nuisance], including the current session."""
        if self.log_current is None:
            return self.log_finished
        return self.log_finished + marginalize_day_value(self.model.kernel, self.log_current)

    @cached_property
    def mass(self) -> Array:
        """The distribution [interest, drift, nuisance]."""
        return normalize_log_weights(self.log_joint)

    @cached_property
    def marginal(self) -> Array:
        """The distribution [interest]."""
        return sum_rows(self.mass)

    def compute_cell_expectations(self, values: Array) -> Array:
        """Return `P(cell) * E[value | cell]` as [row, cell] for the next trial, from `values` [row, interest].

        A row of ones therefore gives the distribution of the cell.
        """
        if self.model.kernel is None:
            return (values[:, :, None] * self.mass[:, 0, :]).reshape(len(values), -1)
        kernel, finished = self.model.kernel, normalize_log_weights(self.log_finished)
        # The two branches contract the same tensors, in whichever order is cheaper.
        if len(values) < len(kernel):
            weighted = np.einsum("ri,ijn->rijn", np.vstack([np.ones(len(kernel)), values]), finished)
            sums = kernel.reshape(-1, kernel.shape[-1]).T @ weighted.reshape(len(weighted), -1, finished.shape[-1])
            cell_mass, sums = sums[0], sums[1:]
        else:
            joint = kernel.transpose(0, 2, 1) @ finished
            cell_mass, sums = joint.sum(axis=0), np.tensordot(values, joint, axes=1)
        if self.log_current is not None:
            updated_mass = normalize_log_weights(compute_safe_log(cell_mass) + self.log_current)
            sums = sums / np.maximum(cell_mass, MIN_PROBABILITY) * updated_mass
        expectations: Array = sums.reshape(len(values), -1)
        return expectations
