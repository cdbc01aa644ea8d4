"""The block search beside the thesis's method, its memory, and long blocks: python -m benchmarks.look_ahead"""

import tracemalloc
from functools import partial

import numexpr
import numpy as np
from scipy.optimize import minimize

from benchmarks.common import load_thesis_problem, print_table, time_calls
from planner.engine.odorant_observer import OdorantObserver

# (points on each axis of the grid, trials, timed repeats of the thesis's method)
COMPARISONS = ((11, 8, 9), (11, 12, 3), (101, 8, 3))


def run_thesis_method(odorant, trial_count):
    """Return the minimum expected entropy that the thesis's method finds.

    It evaluates a dense array [threshold, width, pattern, trial] with numexpr, inside Powell's search from even steps.
    """
    thresholds = np.linspace(0, 1, odorant.prior.threshold.points)[:, None, None, None]
    slopes = 2 * np.log(9) / np.array(odorant.prior.width)[:, None, None]
    patterns = (np.arange(2**trial_count)[:, None] >> np.arange(trial_count)) & 1 == 1
    response_range = 2 / 3 - odorant.prior.lapse[0]

    def compute_expected_entropy(levels):
        variables = {"x": levels, "m": thresholds, "b": slopes, "span": response_range}
        correct = numexpr.evaluate("1 / 3 + span / (1 + exp(-b * (x - m)))", variables)
        likelihoods = numexpr.evaluate("where(r, p, 1 - p)", {"r": patterns, "p": correct})
        joint = likelihoods.prod(axis=3).mean(axis=1) / len(thresholds)
        return -numexpr.evaluate("sum(j * log(j / t))", {"j": joint, "t": joint.sum(axis=0)}).item()

    return minimize(compute_expected_entropy, np.linspace(0, 1, trial_count), method="Powell", tol=0.01).fun


def design_first_block(settings, odorant, trial_count, goal):
    """Return a newcomer's block. The observer is new, so that no table is cached between timed calls."""
    return OdorantObserver(settings, odorant).design_block(trial_count, goal, same_session=False)


def iter_comparison_rows(comparisons):
    for point_count, trial_count, repeat_count in comparisons:
        settings, odorant = load_thesis_problem(point_count)
        thesis_seconds, thesis_loss = time_calls(partial(run_thesis_method, odorant, trial_count), repeat_count)
        seconds, block = time_calls(partial(design_first_block, settings, odorant, trial_count, "entropy"), 21)
        times = f"{thesis_seconds:.3f} s", f"{seconds * 1e3:.1f} ms", f"{thesis_seconds / seconds:.0f}x"
        yield f"{point_count} x {point_count}", trial_count, *times, f"{thesis_loss:.5f}", f"{block.expected_loss:.5f}"


def iter_memory_rows(point_count, trial_count):
    for goal in ("entropy", "variance"):
        tracemalloc.start()
        seconds, _ = time_calls(partial(design_first_block, *load_thesis_problem(point_count), trial_count, goal), 1)
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        yield goal, f"{seconds:.2f} s", f"{peak_bytes / 1e6:.0f} MB"


def iter_long_block_rows(block_lengths):
    observer = OdorantObserver(*load_thesis_problem())
    short_block = observer.design_block(8, "entropy", same_session=False).stimuli
    for length in block_lengths:
        seconds, block = time_calls(partial(observer.design_block, length, "entropy", same_session=False), 3)
        repeated = observer.assess_block(short_block * (length // 8), "entropy", same_session=False)
        losses = (f"{result.expected_loss:.4f} ± {result.standard_error:.4f}" for result in (block, repeated))
        yield length, f"{seconds:.2f} s", *losses


def main(comparisons=COMPARISONS, memory_problem=(101, 16), long_block_lengths=(32, 64)):
    header = "Grid", "Trials", "Thesis's method", "planner", "Ratio", "Its entropy", "Our entropy"
    print_table("Continuous levels, `entropy`", header, iter_comparison_rows(comparisons))
    point_count, trial_count = memory_problem
    title = f"{trial_count} trials on the {point_count} x {point_count} grid"
    print_table(title, ("Goal", "Time", "Peak of arrays"), iter_memory_rows(point_count, trial_count))
    header = "Trials", "Time", "Expected entropy", "The best eight trials, repeated"
    print_table("Long blocks on the 11 x 11 grid", header, iter_long_block_rows(long_block_lengths))


if __name__ == "__main__":
    main()
