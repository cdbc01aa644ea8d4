"""Posterior means of 25,008 eight-trial data sets on the thesis's grid: python -m benchmarks.posterior_means

Each simulated data set has different concentrations, as did those on which the thesis timed its neural network.
"""

import numpy as np

from benchmarks.common import print_table, time_calls
from planner import Engine
from planner.config.bundled import CONFIGS_DIRECTORY

TRIAL_COUNT = 8


def compute_probability(level, threshold, width):
    """Return P(correct) under the thesis's model."""
    return 1 / 3 + (2 / 3 - 0.0001) / (1 + np.exp(-2 * np.log(9) * (level - threshold) / width))


def compute_reference_means(levels, correct, thresholds, widths):
    """Return the posterior mean [data set] in double precision, from `levels` and `correct` [data set, trial]."""
    likelihood = np.ones((len(levels), len(thresholds), len(widths)))
    for trial_levels, is_correct in zip(levels.T[:, :, None, None], correct.T[:, :, None, None], strict=True):
        probability = compute_probability(trial_levels, thresholds[:, None], widths)
        likelihood *= np.where(is_correct, probability, 1 - probability)
    return likelihood.sum(axis=2) @ thresholds / likelihood.sum(axis=(1, 2))


def main(data_set_count=25_008):
    engine, rng = Engine.from_file(CONFIGS_DIRECTORY / "thesis.yaml"), np.random.default_rng(0)
    axes, _ = engine.posterior()
    levels, uniforms = rng.random((data_set_count, TRIAL_COUNT)), rng.random((data_set_count, TRIAL_COUNT))
    true_thresholds, true_widths = rng.random((data_set_count, 1)), rng.choice(axes["width"], (data_set_count, 1))
    correct = uniforms < compute_probability(levels, true_thresholds, true_widths)
    concentrations = 10**levels
    seconds, thresholds = time_calls(lambda: engine.thresholds(concentrations, correct), 9)
    reference_seconds, reference = time_calls(
        lambda: compute_reference_means(levels, correct, np.log10(axes["threshold"]), axes["width"]), 3
    )
    print_table(
        f"Posterior means of {data_set_count:,} data sets of {TRIAL_COUNT} trials, 11 x 11 grid",
        ["Method", "Seconds", "Error (log10 units)"],
        [
            ["Engine.thresholds", f"{seconds:.3f}", f"{np.abs(np.log10(thresholds) - reference).max():.0e} at most"],
            ["Plain numpy, double precision", f"{reference_seconds:.3f}", "the reference"],
            ["The thesis's neural network, as published, on its hardware", "0.07", "0.0199 (standard error)"],
        ],
    )


if __name__ == "__main__":
    main()
