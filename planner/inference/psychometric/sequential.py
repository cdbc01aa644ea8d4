"""A person's posterior in the form that planning needs: it can be updated trial by trial, and advanced a session."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from planner.inference.arrays import (
    Array,
    Indices,
    compute_safe_log,
    normalize_log_weights,
    normalize_weights,
    sum_rows,
)
from planner.inference.posterior import Posterior
from planner.inference.psychometric.belief import Belief, marginalize_carry_over
from planner.inference.psychometric.grid import Grid, Session
from planner.inference.psychometric.likelihood import (
    compute_day_log_likelihoods,
    get_flat_kernel,
    get_underflow_floor,
    marginalize_day_threshold,
)


@dataclass(frozen=True, eq=False)
class PersonPosterior(Posterior[Grid]):
    """A `Posterior` with adaptation and jumps. The nuisance axis of its logs is carry-over x width x lapse.

    `mass` and `compute_cell_expectations` marginalize the carry-over, so planning assumes no adaptation.

    `adaptation` is that left by the current session's trials. `session_count` includes the current session.
    `is_session_started` is true if the threshold is that of the latest session, and false if it is that of the next.
    `unchanged` is the component with no jump just before that session, with logs on the same scale.
    """

    adaptation: Array | None = None
    is_session_started: bool = False
    session_count: int = 0
    unchanged: Posterior[Grid] | None = None

    @classmethod
    def from_belief(cls, belief: Belief, session_count: int) -> PersonPosterior:
        """Return the posterior that equals `belief`, which is the result of `session_count` sessions."""
        unchanged = None if belief.unchanged is None else Posterior(belief.grid, np.log(belief.unchanged))
        return cls(belief.grid, np.log(belief.joint), None, None, session_count > 0, session_count, unchanged)

    def condition_on_responses(self, stimuli: Array, responses: Indices) -> PersonPosterior:
        """Return the posterior with the `responses` to the log10 concentrations `stimuli` added to this session."""
        grid = self.model
        trials = Session(stimuli, responses, grid.guess_rate)
        (log_likelihood,), adaptation = compute_day_log_likelihoods(grid, [trials], self.adaptation)
        updated = self.add_log_likelihood(log_likelihood)
        unchanged = self.unchanged and self.unchanged.add_log_likelihood(log_likelihood)
        count = self.session_count + (not self.is_session_started)
        return PersonPosterior(grid, updated.log_finished, updated.log_current, adaptation, True, count, unchanged)

    def advance_session(self) -> PersonPosterior:
        """Return the prediction for the next session: adaptation is reset, and the threshold may have jumped."""
        if not self.is_session_started:
            return self
        grid, logs = self.model, self.log_joint
        if not grid.transition:
            return PersonPosterior(grid, logs, session_count=self.session_count)
        logs = logs - logs.max()
        unchanged = Posterior(grid, logs + math.log1p(-grid.change_rate))
        predicted = compute_safe_log(grid.transition.propagate_forward(_compute_floored_exp(logs)))
        return PersonPosterior(grid, predicted, session_count=self.session_count, unchanged=unchanged)

    @cached_property
    def belief(self) -> Belief:
        """The same posterior, in the form that summaries take."""
        peak = self.log_joint.max()
        unchanged = None if self.unchanged is None else _compute_floored_exp(self.unchanged.log_joint - peak)
        return Belief(self.model, _compute_floored_exp(self.log_joint - peak), unchanged)

    @cached_property
    def mass(self) -> Array:
        """The distribution [threshold, day SD, width x lapse]."""
        if len(self.model.carry_overs) == 1:
            return normalize_log_weights(self.log_joint)
        mass = marginalize_carry_over(self.model, normalize_log_weights(self.log_joint)).astype(float)
        mass /= mass.sum()
        return mass

    def compute_cell_expectations(self, values: Array) -> Array:
        """Return `P(cell) * E[value | cell]` as [row, day x width x lapse], from `values` [row, threshold]."""
        grid = self.model
        if len(grid.carry_overs) == 1:
            return super().compute_cell_expectations(values)
        if self.log_current is None:
            return Posterior(grid, compute_safe_log(self.mass)).compute_cell_expectations(values)
        expectations = Posterior(grid, self.log_finished, self.log_current).compute_cell_expectations(values)
        by_day = expectations.reshape(len(values), len(grid.day_thresholds), -1)
        return marginalize_carry_over(grid, by_day).reshape(len(values), -1)


@dataclass(frozen=True, eq=False)
class CarryOverPosterior(Posterior[Grid]):
    """The logs of a `PersonPosterior`, read with cells of day x carry-over x width x lapse, to choose a live trial.

    A panellist is waiting, so it works in the grid's precision, with the same underflow floor as `iter_beliefs`.
    """

    @cached_property
    def _finished(self) -> Array:
        return self._compute_scaled_exp(self.log_finished)

    @cached_property
    def _current(self) -> Array:
        if self.log_current is None:
            return np.ones((len(self.model.day_thresholds), self.log_finished.shape[-1]), self.model.precision)
        return self._compute_scaled_exp(self.log_current)

    @cached_property
    def _threshold_weights(self) -> Array:
        return sum_rows(self._finished * marginalize_day_threshold(self.model, self._current)).astype(float)

    @cached_property
    def marginal(self) -> Array:
        """The distribution [threshold]."""
        return normalize_weights(self._threshold_weights)

    def compute_cell_expectations(self, values: Array) -> Array:
        """Return `P(cell) * E[value | cell]` as [row, cell], from `values` [row, threshold]."""
        grid, finished = self.model, self._finished
        if grid.kernel is None or len(values) >= len(finished):
            return super().compute_cell_expectations(values)
        kernel = get_flat_kernel(grid, finished.dtype)
        weighted = values.astype(finished.dtype)[:, :, None] * finished.reshape(len(finished), -1)
        sums = kernel.T @ weighted.reshape(len(values), len(kernel), -1) * self._current.astype(float)
        expectations: Array = sums.reshape(len(values), -1) / self._threshold_weights.sum()
        return expectations

    def _compute_scaled_exp(self, logs: Array) -> Array:
        scaled = (logs - logs.max()).astype(self.model.precision, copy=False)
        return np.exp(np.maximum(scaled, math.log(get_underflow_floor(self.model)), out=scaled), out=scaled)


def _compute_floored_exp(logs: Array) -> Array:
    """Return `exp(logs)` for `logs` of at most about 0, floored above the subnormal numbers, which are slow."""
    return np.exp(np.maximum(logs, 0.8 * math.log(np.finfo(logs.dtype).tiny)))
