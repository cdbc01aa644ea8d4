"""The loss function of each goal, evaluated on the posterior that a response pattern would leave.

Every loss is a function of a few weighted sums over cells (see `Objective`):

    joint[row, pattern] = sum_cell weights[row, cell] P(pattern | cell)

The sums are not normalized, so a loss is returned already multiplied by P(pattern). A block's expected loss is then
the plain sum over patterns. The equations below write J for one pattern's column of `joint`.
"""

from typing import Protocol

import numpy as np

from planner.inference.arrays import Array, Indices


def _compute_floored_log(joint: Array) -> Array:
    # The floor also absorbs sums that a subtraction has rounded to slightly below zero.
    logs: Array = np.log(np.maximum(joint, 1e-30 if joint.dtype == np.float32 else 1e-300))
    return logs


def compute_entropy(mass: Array) -> Array:
    """Return -sum(p ln p) along the first axis of `mass`, in nats."""
    entropy: Array = -np.einsum("i...,i...->...", mass, _compute_floored_log(mass))
    return entropy


def compute_binary_entropy(probability: Array) -> Array:
    """Return the entropy in nats of a binary response, for each `probability` of either outcome."""
    return compute_entropy(np.array([probability, 1 - probability]))


class Loss(Protocol):
    """A goal's loss as a function of the weighted sums `joint` [row, ...]."""

    def __call__(self, joint: Array) -> Array:
        """Return each pattern's probability times its loss, with the shape of `joint[0]`."""

    def compute_gradient(self, joint: Array) -> Array:
        """Return the derivative of the loss with respect to `joint`, with the shape of `joint`."""


class VarianceLoss:
    """The part of the posterior variance that depends on the pattern: -sum_{p >= 1} J[p]^2 / J[0].

    Row 0 is the mass, and row p is the first moment of parameter p about its current mean. By the law of total
    variance, adding the current variance (`Objective.constant`) gives the expected posterior variance.
    """

    def __call__(self, joint: Array) -> Array:
        loss: Array = -np.einsum("i...,i...->...", joint[1:], self._compute_means(joint))
        return loss

    def compute_gradient(self, joint: Array) -> Array:
        means = self._compute_means(joint)
        return np.concatenate([np.square(means).sum(axis=0, keepdims=True), -2 * means])

    @staticmethod
    def _compute_means(joint: Array) -> Array:
        # A single-precision sum below the floor consists of rounding error.
        means: Array = joint[1:] / np.maximum(joint[0], 1e-8 if joint.dtype == np.float32 else 1e-300)
        return means


class PatternEntropyLoss:
    """The part of `joint-entropy` that depends on the pattern: J[0] ln J[0], where the only row is the mass.

    It sums to -H(y) in the identity H(cell | y) = H(cell) + H(y | cell) - H(y).
    """

    def __call__(self, joint: Array) -> Array:
        return -compute_entropy(joint)

    def compute_gradient(self, joint: Array) -> Array:
        return _compute_floored_log(joint) + 1


class _ClassLoss:
    """A loss with one row for each value of interest, in which adjacent rows with equal targets form one class.

    `targets` is [parameter, row]. Equal targets arise where thresholds are clipped to the ladder's ends.
    """

    def __init__(self, targets: Array) -> None:
        is_class_start = np.concatenate([[True], (targets[:, 1:] != targets[:, :-1]).any(axis=0)])
        self._class_starts: Indices | None = None if is_class_start.all() else np.flatnonzero(is_class_start)
        self._class_by_row = np.cumsum(is_class_start) - 1

    def _sum_classes(self, joint: Array) -> Array:
        return joint if self._class_starts is None else np.add.reduceat(joint, self._class_starts, axis=0)

    def _expand_classes(self, by_class: Array) -> Array:
        return by_class if self._class_starts is None else by_class[self._class_by_row]


class EntropyLoss(_ClassLoss):
    """The entropy in nats of the parameters of interest: -sum_v J[v] ln(J[v] / sum(J))."""

    def __call__(self, joint: Array) -> Array:
        joint = self._sum_classes(joint)
        return compute_entropy(joint) - compute_entropy(joint.sum(axis=0, keepdims=True))

    def compute_gradient(self, joint: Array) -> Array:
        joint = self._sum_classes(joint)
        return self._expand_classes(_compute_floored_log(joint.sum(axis=0)) - _compute_floored_log(joint))


class ModeErrorLoss(_ClassLoss):
    """The probability that the posterior mode is not the true value: sum(J) - max(J)."""

    def __call__(self, joint: Array) -> Array:
        joint = self._sum_classes(joint)
        loss: Array = joint.sum(axis=0) - joint.max(axis=0)
        return loss

    def compute_gradient(self, joint: Array) -> Array:
        joint = self._sum_classes(joint)
        gradient = np.ones_like(joint)
        np.put_along_axis(gradient, joint.argmax(axis=0)[None], 0, axis=0)
        return self._expand_classes(gradient)


class AbsoluteErrorLoss:
    """The expected distance from the posterior median: sum_p min_a sum_v |targets[p, v] - a| J[v].

    `targets` is [parameter, row], with one row for each value of interest.
    """

    def __init__(self, targets: Array) -> None:
        self._tables = [_DistanceTable(values) for values in targets]

    def __call__(self, joint: Array) -> Array:
        loss: Array = np.sum([table.compute_expected_distances(joint).min(axis=0) for table in self._tables], axis=0)
        return loss

    def compute_gradient(self, joint: Array) -> Array:
        gradient: Array = np.sum([table.compute_median_distances(joint) for table in self._tables], axis=0)
        return gradient


class _DistanceTable:
    """The pairwise distances between the distinct `values` [row] of one parameter."""

    def __init__(self, values: Array) -> None:
        distinct_values, self._value_index_by_row = np.unique(values, return_inverse=True)
        self._distances = np.abs(distinct_values[:, None] - distinct_values)
        self._rows_by_value: list[Indices] | None = None
        # With several parameters each value has many rows, and summing them first makes the product smaller.
        if len(values) > 4 * len(distinct_values):
            self._rows_by_value = [
                np.flatnonzero(self._value_index_by_row == index) for index in range(len(distinct_values))
            ]

    def compute_expected_distances(self, joint: Array) -> Array:
        """Return the expected distance from each distinct value, as [value, ...]."""
        distances = self._distances.astype(joint.dtype)
        if self._rows_by_value is None:
            return np.tensordot(distances[:, self._value_index_by_row], joint, axes=1)
        return np.tensordot(distances, np.array([joint[rows].sum(axis=0) for rows in self._rows_by_value]), axes=1)

    def compute_median_distances(self, joint: Array) -> Array:
        """Return each row's distance from the median, with the shape of `joint`."""
        median_indices = self.compute_expected_distances(joint).argmin(axis=0)
        distances: Array = self._distances[self._value_index_by_row].astype(joint.dtype)[:, median_indices]
        return distances
