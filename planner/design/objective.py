"""One observer's posterior and goal, reduced to a few rows of weights over cells.

After this reduction every goal is evaluated in the same way: a matrix product of the weights with the probabilities
of the response patterns, followed by the goal's function in `losses`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from planner.design import losses
from planner.errors import LimitExceededError
from planner.inference.arrays import Array, Indices
from planner.inference.posterior import Model, Posterior

_MAX_WEIGHT_COUNT = 40_000_000
# The goals that need the whole marginal posterior of the parameters of interest, with their loss classes.
_MARGINAL_LOSSES: dict[str, Callable[[Array], losses.Loss]] = {
    "entropy": losses.EntropyLoss,
    "absolute-error": losses.AbsoluteErrorLoss,
    "mode-error": losses.ModeErrorLoss,
}


@dataclass(frozen=True, eq=False)
class Objective:
    """The weights that turn P(pattern | cell) into the sums that `loss` takes.

        joint[group x row, pattern] = sum over the group's cells of weights[row, cell] P(pattern | cell)

    The cells are divided into `group_count` contiguous groups of equal size. A model without day-to-day variation,
    under a goal that needs the whole marginal posterior, has one row and one group for each value of interest.
    Every other objective has one group.
    """

    goal: str
    weights: Array  # [row, cell]
    group_count: int
    mass: Array  # [cell]: the probability of each cell on the next trial
    targets: Array  # [parameter, value of interest]
    second_moments: Array | None = None  # [cell]: about the current mean; only under `variance`
    cell_indices: Indices | None = None  # [cell]: the indices among the model's cells, or None for all of them
    log_mass: Array | None = None  # [cell], up to a constant; only where the posterior already holds it

    @cached_property
    def loss(self) -> losses.Loss:
        """The goal's loss function."""
        if self.goal in _MARGINAL_LOSSES:
            return _MARGINAL_LOSSES[self.goal](self.targets)
        return losses.VarianceLoss() if self.goal == "variance" else losses.PatternEntropyLoss()

    @property
    def has_conditional_entropy(self) -> bool:
        """Whether the expected loss includes H(responses | cell), which is a sum over trials and not patterns."""
        return self.goal == "joint-entropy"

    @cached_property
    def constant(self) -> float:
        """The term of the expected loss that no block changes: the current entropy, the current variance, or 0."""
        if self.has_conditional_entropy and self.log_mass is not None:
            # Reusing the logs saves a tenth of the time that choosing a single trial takes.
            mode = self.mass.argmax()
            return float(self.log_mass[mode] - np.log(self.mass[mode]) - self.mass @ self.log_mass)
        if self.has_conditional_entropy:
            return float(losses.compute_entropy(self.mass))
        return 0.0 if self.second_moments is None else float(self.second_moments.sum())

    @property
    def importance(self) -> Array:
        """The mass [cell] plus its proportion of the variance, which can be large for an unlikely, distant cell."""
        if self.second_moments is None:
            return self.mass
        return self.mass + self.second_moments / max(self.constant, 1e-300)

    def select_columns(self, table: Array) -> Array:
        """Return the columns of `table` [..., cell of the model] that belong to this objective's cells."""
        return table if self.cell_indices is None else table.take(self.cell_indices, axis=-1)

    def split_groups(self, table: Array) -> Array:
        """Return a view of `table` [..., row, cell] as [..., group, row, cell of the group]."""
        return table.reshape(*table.shape[:-1], self.group_count, -1).swapaxes(-2, -3)

    def prune_cells(self, negligible_mass: float) -> Objective:
        """Return the objective without its least important cells and values, about `negligible_mass` of the total."""
        if self.goal not in _MARGINAL_LOSSES:
            return self.select_cells(_find_significant_indices(self.importance, negligible_mass))
        joint = self.weights.reshape(self.targets.shape[1], -1)
        marginal = joint.sum(axis=1)
        _, class_by_value = np.unique(self.targets, axis=1, return_inverse=True)
        # The values other than the mode carry all of the loss, so they are weighted up however unlikely they are.
        is_off_mode = class_by_value.ravel() != np.bincount(class_by_value.ravel(), marginal).argmax()
        emphasis = 1 + is_off_mode / max(marginal @ is_off_mode, 1e-300)
        values = _find_significant_indices(emphasis * marginal, negligible_mass)
        columns = _find_significant_indices(emphasis @ joint, negligible_mass)
        if self.group_count > 1:
            indices = (values[:, None] * joint.shape[1] + columns).ravel()
            return replace(self.select_cells(indices), group_count=len(values), targets=self.targets[:, values])
        pruned = self.select_cells(columns)
        return replace(pruned, weights=pruned.weights[values], targets=self.targets[:, values])

    def merge_axis_points(self, point_count: int, stride: int, max_points: int) -> Objective:
        """Return the objective with at most `max_points` points on one nuisance axis.

        The axis has `point_count` points that lie `stride` cells apart. Each run of adjacent points is merged into its
        middle point. The objective must still have all of the model's cells.
        """
        if point_count <= max_points:
            return self
        # An odd length gives every full run a middle point.
        run_length = -(-point_count // max_points) | 1
        starts = np.arange(0, point_count, run_length)
        middles = (starts + np.minimum(starts + run_length, point_count) - 1) // 2
        cell_indices = np.arange(len(self.mass)).reshape(-1, point_count, stride)[:, middles].ravel()

        def sum_runs(table: Array) -> Array:
            sums = np.add.reduceat(table.reshape(-1, point_count, stride), starts, axis=1)
            return sums.reshape(*table.shape[:-1], -1)

        return self.map_tables(sum_runs, cell_indices)

    def select_cells(self, indices: Indices, scale: Array | float = 1.0) -> Objective:
        """Return the objective on the cells at `indices` among its current cells, with weights times `scale`."""
        cell_indices = indices if self.cell_indices is None else self.cell_indices[indices]
        return self.map_tables(lambda table: table.take(indices, -1) * scale, cell_indices)

    def map_tables(self, transform: Callable[[Array], Array], cell_indices: Indices) -> Objective:
        """Return the objective on the model's `cell_indices`, with `transform` applied to each table [..., cell]."""
        return Objective(
            self.goal,
            transform(self.weights),
            self.group_count,
            transform(self.mass),
            self.targets,
            None if self.second_moments is None else transform(self.second_moments),
            cell_indices,
        )


def build_objective(posterior: Posterior[Model], goal: str, targets: Array | None = None) -> Objective:
    """Return the objective of the next trials under `posterior` and `goal`.

    `targets` [parameter, value of interest] overrides the model's values of the parameters of interest.
    With day-to-day variation `joint-entropy` does not factorize, so it is taken over the cells: the day's threshold,
    the width and the lapse.
    """
    targets = _get_target_table(posterior.model) if targets is None else targets
    value_count = targets.shape[1]
    if goal == "variance":
        # Rows: ones, each parameter's deviation from its mean, and the sum of the squared deviations.
        moments = np.empty((len(targets) + 2, value_count))
        moments[0] = 1
        deviations = np.subtract(targets, (targets @ posterior.marginal)[:, None], out=moments[1:-1])
        np.einsum("pv,pv->v", deviations, deviations, out=moments[-1])
        sums = posterior.compute_cell_expectations(moments)
        return Objective(goal, sums[:-1], 1, sums[0], targets, sums[-1])
    if posterior.model.kernel is None:
        mass, log_mass = posterior.mass.ravel(), posterior.log_finished.ravel()
        group_count = 1 if goal == "joint-entropy" else value_count
        # The logs may have an extra axis, such as carry-over, that has been summed out of the mass.
        has_same_axes = len(log_mass) == len(mass)
        return Objective(goal, mass[None], group_count, mass, targets, log_mass=log_mass if has_same_axes else None)
    if goal != "joint-entropy" and (size := value_count**2 * posterior.mass.shape[-1]) > _MAX_WEIGHT_COUNT:
        raise LimitExceededError(
            f"With day-to-day variation, the goal {goal} needs thresholds x thresholds x widths x lapses = {size:,} "
            f"numbers, and the limit is {_MAX_WEIGHT_COUNT:,}. Use fewer points under 'prior', or the goal variance.",
            "objective_too_large",
            goal=goal,
            size=size,
            limit=_MAX_WEIGHT_COUNT,
        )
    indicators = np.ones((1, value_count)) if goal == "joint-entropy" else np.eye(value_count)
    weights = posterior.compute_cell_expectations(indicators)
    return Objective(goal, weights, 1, weights.sum(axis=0), targets)


def _find_significant_indices(mass: Array, negligible_mass: float) -> Indices:
    """Return the indices that remain after dropping the smallest entries, up to `negligible_mass` of the total."""
    ascending = np.sort(mass)
    cutoff = ascending[np.searchsorted(np.cumsum(ascending), negligible_mass * ascending.sum())]
    return np.flatnonzero(mass >= cutoff)


@lru_cache(maxsize=8)
def _get_target_table(model: Model) -> Array:
    """Return every combination of the model's parameters of interest, as [parameter, value of interest]."""
    table: Array = np.reshape(np.meshgrid(*model.targets, indexing="ij"), (len(model.targets), -1))
    table.flags.writeable = False
    return table
