"""How a threshold varies between sessions: for one day, or permanently. All values are in log10 units.

With m the person's threshold and s their day-to-day SD, the day's threshold is (docs/method.md, "One person")

    d = m + N(0, s)                          on an ordinary day
    d = m + N(OFF_DAY_SHIFT, OFF_DAY_SD)     on an off day

A lasting change, or *jump*, moves m itself: see `ThresholdTransition`.
"""

import numpy as np

from planner.inference.arrays import Array, build_normal_masses, compute_cell_sizes, normalize_weights
from planner.inference.caching import make_read_only
from planner.inference.hyperparameters import (
    JUMP_LOSS_PROBABILITY,
    JUMP_MIN_LOSS,
    JUMP_STEP_SD,
    OFF_DAY_SD,
    OFF_DAY_SHIFT,
)

# Products of smaller single-precision probabilities would be subnormal numbers, which are slow.
_MIN_FLOAT32_PROBABILITY = 1e-14


def build_off_day_kernel(thresholds: Array, day_thresholds: Array) -> Array:
    """Return P(d | m) on an off day, as [threshold, day], for m in `thresholds` and d in `day_thresholds`."""
    return build_normal_masses(day_thresholds, thresholds + OFF_DAY_SHIFT, np.full_like(thresholds, OFF_DAY_SD))


def build_day_kernel(thresholds: Array, day_sds: Array, off_day_rate: float, day_thresholds: Array) -> Array:
    """Return P(d | m, s) as [threshold, day SD, day], where a session is an off day with probability `off_day_rate`."""
    centers, sds = np.broadcast_arrays(thresholds[:, None], np.maximum(day_sds, 1e-9))
    kernel = build_normal_masses(day_thresholds, centers.ravel(), sds.ravel()).reshape(*centers.shape, -1)
    if off_day_rate:
        kernel += off_day_rate * (build_off_day_kernel(thresholds, day_thresholds)[:, None] - kernel)
    kernel[kernel < 1e-100] = 0
    return kernel


def flush_to_precision(probabilities: Array, precision: type[np.floating]) -> Array:
    """Return the float64 `probabilities` in `precision`. In single precision, negligible values become 0."""
    if precision is np.float64:
        return probabilities
    return np.where(probabilities < _MIN_FLOAT32_PROBABILITY, 0, probabilities).astype(precision)


class ThresholdTransition:
    """The Markov transition of a threshold from one session to the next, on the grid `thresholds`.

        matrix = (1 - rate) * identity + rate * jumps
        jumps = (1 - JUMP_LOSS_PROBABILITY) * N(old, JUMP_STEP_SD) + JUMP_LOSS_PROBABILITY * loss

    Both are P(new threshold | old threshold) as [old, new]. The density of a loss is proportional to `1 / sqrt(size)`,
    from a size of `JUMP_MIN_LOSS` up to the threshold `max_threshold`. For an old threshold above `served_range`, the
    loss is replaced by a recovery, which is uniform over that range.
    """

    def __init__(self, rate: float, thresholds: Array, served_range: tuple[float, float], max_threshold: float) -> None:
        (low, high), cell_sizes = served_range, compute_cell_sizes(thresholds)
        recoveries = normalize_weights(cell_sizes * ((low <= thresholds) & (thresholds <= high)) + 1e-30)
        # The tolerance keeps rounding from deciding whether a grid point lies exactly `JUMP_MIN_LOSS` above another.
        min_thresholds = np.minimum(thresholds + JUMP_MIN_LOSS, max_threshold)[:, None] - 1e-9
        is_loss = (min_thresholds <= thresholds) & (thresholds <= max_threshold)
        loss_sizes = np.maximum(thresholds - thresholds[:, None], JUMP_MIN_LOSS)
        losses = normalize_weights(is_loss * cell_sizes / np.sqrt(loss_sizes))
        steps = build_normal_masses(thresholds, thresholds, np.full_like(thresholds, JUMP_STEP_SD))
        losses_or_recoveries = np.where(thresholds[:, None] > high, recoveries, losses)
        self.rate = rate
        self.jumps = make_read_only(steps + JUMP_LOSS_PROBABILITY * (losses_or_recoveries - steps))
        self.matrix = make_read_only((1 - rate) * np.eye(len(thresholds)) + rate * self.jumps)
        self._matrices = {
            np.dtype(precision): flush_to_precision(self.matrix, precision) for precision in (np.float32, np.float64)
        }

    def propagate_forward(self, mass: Array) -> Array:
        """Return the distribution [threshold, ...] at the next session, from the `mass` at this one."""
        advanced: Array = (self._matrices[mass.dtype].T @ mass.reshape(len(mass), -1)).reshape(mass.shape)
        return advanced

    def propagate_backward(self, likelihood: Array) -> Array:
        """Return `likelihood` [threshold, ...] as a function of the threshold one session earlier."""
        flat = likelihood.reshape(len(likelihood), -1)
        earlier: Array = (self._matrices[likelihood.dtype] @ flat).reshape(likelihood.shape)
        return earlier
