"""The best block when any concentration may be served: multi-start BFGS on the exact gradient of the expected loss.

A *level* is a log10 concentration. All starts advance in one batch, because SciPy's L-BFGS-B takes one start at a
time, and on a small grid its overhead would exceed the cost of the function.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from planner.design.objective import Objective
from planner.design.response_patterns import CHUNK_SIZE
from planner.inference.arrays import Array, Indices, compute_quantiles
from planner.inference.psychometric.curves import compute_response_range, to_correct_probability
from planner.inference.psychometric.grid import Grid

# The floor on P(incorrect), so that the gradient can divide by it in single precision.
_MIN_INCORRECT_PROBABILITY = 1e-6
_MAX_ITERATIONS = 60
# A start has converged when its predicted relative decrease is below this.
_RELATIVE_TOLERANCE = 2e-5
# The worse half of the starts is dropped at each multiple of this many iterations.
_HALVING_INTERVAL = 5


class LossGradient:
    """One observer's expected loss and its gradient, for a batch of blocks.

    With p_t = P(correct | x_t, cell), T = weights x P(pattern | cell) and J = sum_cell T, the chain rule gives

        dL/dx_t = sum over rows, patterns and cells of (dL/dJ) T s_t (dp_t/dx_t)

    where s_t is 1 / p_t if the pattern has trial t correct, and otherwise -1 / (1 - p_t). The block is split in two,
    so that no table has more than about 2^(trials / 2) patterns a cell.
    """

    def __init__(self, objective: Objective, grid: Grid) -> None:
        self._objective, self._curve, self._guess_rate = objective, grid.curve, grid.guess_rate
        self._weights = objective.weights.astype(np.float32)
        self._thresholds, widths, self._lapses = objective.select_columns(grid.cells).astype(np.float32)
        self._inverse_widths = 1 / widths

    def __call__(self, blocks: Array) -> tuple[Array, Array]:
        """Return the losses [block] and gradients [block, trial] at the levels `blocks` [block, trial]."""
        row_count, cell_count = self._weights.shape
        half_patterns = 2 ** (blocks.shape[1] // 2)
        block_size = 4 * row_count * half_patterns * max(cell_count, self._objective.group_count * half_patterns)
        chunk_length = max(1, CHUNK_SIZE // block_size)
        chunks = [
            self._evaluate_chunk(blocks[start : start + chunk_length].astype(np.float32))
            for start in range(0, len(blocks), chunk_length)
        ]
        losses, gradients = (np.concatenate(arrays, dtype=float) for arrays in zip(*chunks, strict=True))
        return losses + self._objective.constant, gradients

    def _evaluate_chunk(self, blocks: Array) -> tuple[Array, Array]:
        """Return the losses, without the objective's constant, and the gradients. `d_x` stands for dL/dx."""
        objective, group_count = self._objective, self._objective.group_count
        block_count, trial_count = blocks.shape
        row_count, cell_count = self._weights.shape

        # Forward pass. These four arrays are [block, trial, cell].
        scaled_distance = (blocks[:, :, None] - self._thresholds) * self._inverse_widths
        detected = self._curve.detected(scaled_distance)
        correct = np.minimum(
            to_correct_probability(detected, self._guess_rate, self._lapses), 1 - _MIN_INCORRECT_PROBABILITY
        )
        incorrect = 1 - correct
        split = trial_count // 2
        head = _build_pattern_table(self._weights, incorrect[:, :split], correct[:, :split])
        tail = _build_pattern_table(np.ones((1, cell_count), np.float32), incorrect[:, split:], correct[:, split:])
        grouped_head, grouped_tail = objective.split_groups(head), objective.split_groups(tail)
        sums = (grouped_head @ grouped_tail.swapaxes(-1, -2)).reshape(block_count, group_count, 2**split, row_count, -1)
        # [group x row, block, pattern]
        joint = sums.transpose(1, 3, 0, 2, 4).reshape(-1, block_count, 2**trial_count)
        d_joint = objective.loss.compute_gradient(joint)
        # Euler's theorem: a loss that is homogeneous of degree 1 equals J . dL/dJ. For `joint-entropy` that product
        # is too large by the total mass, which is subtracted below.
        losses = np.einsum("rbp,rbp->b", joint, d_joint, dtype=np.float32).astype(float)

        # Backward pass.
        d_joint = d_joint.reshape(group_count, row_count, block_count, 2**split, -1).transpose(2, 0, 3, 1, 4)
        d_joint = d_joint.reshape(block_count, group_count, row_count * 2**split, -1)
        d_head, d_tail = np.empty_like(head), np.empty_like(tail)
        np.matmul(d_joint, grouped_tail, out=objective.split_groups(d_head))
        np.matmul(d_joint.swapaxes(-1, -2), grouped_head, out=objective.split_groups(d_tail))
        d_correct = np.empty_like(correct)
        for trials, table, d_table in ((slice(split), head, d_head), (slice(split, None), tail, d_tail)):
            d_table *= table
            length = correct[:, trials].shape[1]
            totals = _get_response_indicators(length, table.shape[1] >> length) @ d_table
            d_correct[:, trials] = totals[:, :length] / correct[:, trials] - totals[:, length:] / incorrect[:, trials]
        if objective.has_conditional_entropy:
            log_correct, log_incorrect = np.log(correct), np.log(incorrect)
            negative_entropy = correct * log_correct + incorrect * log_incorrect
            losses -= (negative_entropy @ self._weights[0]).sum(axis=1) + self._weights.sum()
            d_correct += (log_incorrect - log_correct) * self._weights[0]
        d_correct *= self._curve.slope(scaled_distance, detected)
        return losses, d_correct @ (compute_response_range(self._guess_rate, self._lapses) * self._inverse_widths)


def _build_pattern_table(weights: Array, incorrect: Array, correct: Array) -> Array:
    """Return `weights` [row, cell] times P(pattern | cell), as [block, pattern x row, cell].

    `incorrect` and `correct` are probabilities [block, trial, cell]. Bit t of a pattern is set if trial t is correct.
    """
    block_count, trial_count, cell_count = correct.shape
    table = np.empty((block_count, len(weights) << trial_count, cell_count), np.float32)
    table[:, : len(weights)] = weights
    for trial in range(trial_count):
        size = len(weights) << trial
        np.multiply(table[:, :size], correct[:, trial, None], out=table[:, size : 2 * size])
        table[:, :size] *= incorrect[:, trial, None]
    return table


@lru_cache(maxsize=32)
def _get_response_indicators(trial_count: int, row_count: int) -> Array:
    """Return 0 or 1 as [2 x trial, pattern x row]: whether each trial is correct, and then whether it is incorrect."""
    bits = (np.arange(row_count << trial_count) // row_count >> np.arange(trial_count)[:, None]) & 1
    indicators = np.vstack([bits, 1 - bits]).astype(np.float32)
    indicators.flags.writeable = False
    return indicators


def build_quantile_starts(grid: Grid, marginal: Array, trial_count: int, start_count: int) -> Array:
    """Return initial levels [start, trial] at quantiles of `marginal`, a distribution over `grid.thresholds`.

    The first start has evenly spaced quantiles, and the others are jittered with a fixed seed.
    """
    probabilities = np.tile((np.arange(trial_count) + 0.5) / trial_count, (start_count, 1))
    rng = np.random.default_rng(0)
    probabilities[1:] += rng.uniform(-0.4, 0.4, (start_count - 1, trial_count)) / trial_count
    # Longer blocks extend further into the tails.
    spread = np.append(1, rng.uniform(0.85, 1.15, start_count - 1)) * trial_count / (trial_count + 2)
    probabilities = np.clip(0.5 + (probabilities - 0.5) * spread[:, None], 0.005, 0.995)
    return compute_quantiles(grid.thresholds, marginal, probabilities.ravel()).reshape(start_count, trial_count)


def optimize_levels(
    loss_functions: Sequence[LossGradient], weights: Sequence[int], starts: Array, bounds: tuple[float, float]
) -> Array:
    """Return the ascending levels [trial] within `bounds` that minimize the sum of `loss_functions` times `weights`.

    The result is the best local minimum that is reached from `starts` [start, trial].
    """

    def sum_losses(blocks: Array) -> tuple[Array, Array]:
        losses, gradients = zip(*(function(blocks) for function in loss_functions), strict=True)
        return np.tensordot(weights, losses, 1), np.tensordot(weights, gradients, 1)

    return np.sort(_minimize_in_box(loss_functions[0] if len(loss_functions) == 1 else sum_losses, starts, *bounds))


def _minimize_in_box(function: Callable[[Array], tuple[Array, Array]], starts: Array, low: float, high: float) -> Array:
    """Return the best point [axis] that projected BFGS reaches from `starts` [start, axis], within `low` to `high`.

    `function` maps points [point, axis] to values [point] and gradients [point, axis].
    """
    points = np.clip(starts, low, high)
    values, gradients = function(points)
    initial_step = 0.15 * max(float(np.ptp(points)), 0.05 * (high - low))
    initial_scales = initial_step / np.maximum(np.linalg.norm(gradients, axis=1), 1e-30)
    inverse_hessians = np.eye(points.shape[1]) * initial_scales[:, None, None]
    step_scales, is_first_update = np.ones(len(points)), np.ones(len(points), bool)
    active = np.arange(len(points))
    for iteration in range(1, _MAX_ITERATIONS + 1):
        point, gradient = points[active], gradients[active]
        # A coordinate is fixed while it lies on a bound and descent would take it outside.
        is_free = ~(((point <= low) & (gradient > 0)) | ((point >= high) & (gradient < 0)))
        direction = -(inverse_hessians[active] @ (gradient * is_free)[:, :, None])[:, :, 0]
        step = direction * is_free * step_scales[active, None]
        step *= np.minimum(1, 2 * initial_step / np.maximum(np.abs(step).max(axis=1, keepdims=True), 1e-30))
        is_descending = -(step * gradient).sum(axis=1) > _RELATIVE_TOLERANCE * np.abs(values[active])
        active, point, gradient, step = (array[is_descending] for array in (active, point, gradient, step))
        if not len(active):
            break
        proposal = np.clip(point + step, low, high)
        new_values, new_gradients = function(proposal)
        _update_inverse_hessians(inverse_hessians, is_first_update, active, proposal - point, new_gradients - gradient)
        is_better = new_values < values[active]
        step_scales[active] = np.where(is_better, 1, step_scales[active] * 0.5)
        accepted = active[is_better]
        points[accepted] = proposal[is_better]
        values[accepted] = new_values[is_better]
        gradients[accepted] = new_gradients[is_better]
        if iteration % _HALVING_INTERVAL == 0:
            active = active[np.argsort(values[active], kind="stable")[: max(2, len(active) // 2)]]
    best_point: Array = points[values.argmin()]
    return best_point


def _update_inverse_hessians(
    inverse_hessians: Array, is_first_update: np.ndarray, active: Indices, steps: Array, gradient_changes: Array
) -> None:
    """Apply the BFGS update in place to the `active` starts, for `steps` s and `gradient_changes` y [start, axis].

        H <- (I - s y' / s'y) H (I - y s' / s'y) + s s' / s'y

    Before its first update, H is reset to I s'y / y'y (Nocedal and Wright, Numerical Optimization, section 6.1).
    Where the curvature s'y is not positive, H is doubled instead.
    """
    curvature = (steps * gradient_changes).sum(axis=1)
    is_convex = curvature > 1e-20
    inverse_hessians[active[~is_convex]] *= 2
    active, steps, gradient_changes = active[is_convex], steps[is_convex], gradient_changes[is_convex]
    curvature = curvature[is_convex, None, None]
    identity = np.eye(steps.shape[1])
    scaled_identity = identity * curvature / np.square(gradient_changes).sum(axis=1)[:, None, None]
    previous = np.where(is_first_update[active, None, None], scaled_identity, inverse_hessians[active])
    projection = identity - steps[:, :, None] * gradient_changes[:, None, :] / curvature
    correction = steps[:, :, None] * steps[:, None, :] / curvature
    inverse_hessians[active] = projection @ previous @ projection.swapaxes(1, 2) + correction
    is_first_update[active] = False
