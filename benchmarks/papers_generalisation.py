"""Adaptive against random sampling of a generalisation curve: python -m benchmarks.papers_generalisation [FRACTION]

FRACTION scales the number of simulated participants.
"""

import sys
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.common import CLAIM_HEADER, format_claim, print_table
from planner.config.bundled import MODELS_DIRECTORY
from planner.models.model_file import load_model
from planner.simulation.model_experiment import ModelExperiment, simulate_recovery
from planner.simulation.model_policies import Schedule, choose_random_stimuli

TRIAL_COUNT = 100
REPORTED_TRIALS = (5, 10, 20, 30, 50, 100)
STIMULI = np.arange(-120, 121, 5)


def choose_adaptive_stimuli(random_trial_count, observer, schedule, rng):
    """A policy of `random_trial_count` random trials, followed by optimal ones."""
    yield tuple(rng.integers(len(STIMULI), size=random_trial_count).tolist())
    while True:
        yield observer.choose_indices(1, schedule.goal)


def evaluate_curve(height, center, sigma):
    """Return the Gaussian generalisation curve as [..., stimulus]."""
    return height[..., None] * np.exp(-0.5 * ((STIMULI - center[..., None]) / sigma[..., None]) ** 2)


def simulate_policy(spec, policy, goal, trial_count, participant_count):
    """Return the median R² [trial] of the curve at the posterior means, and each parameter's MSE [trial]."""
    experiment = ModelExperiment(spec, Schedule(trial_count, 1, goal), range(1, trial_count + 1), participant_count)
    true_values, estimates = simulate_recovery(experiment, policy)
    means = {name: fields["mean"] for name, fields in estimates.items()}
    true_curves, fitted_curves = evaluate_curve(*true_values.values())[:, None], evaluate_curve(*means.values())
    r_squared = 1 - np.square(fitted_curves - true_curves).mean(axis=-1) / np.maximum(true_curves.var(axis=-1), 1e-12)
    mses = {name: np.square(means[name] - values[:, None]).mean(axis=0) for name, values in true_values.items()}
    # The median is used because R² has no lower bound for a narrow true curve that falls between stimuli.
    return np.median(r_squared, axis=0), mses


def find_first_trial(r_squared, target):
    """Return the number of the first trial at which `r_squared` reaches `target`, or infinity."""
    return int(np.argmax(r_squared >= target)) + 1 if (r_squared >= target).any() else np.inf


def main(participant_fraction=1.0, parameter_stride=1):
    """Print the tables. A `parameter_stride` above 1 coarsens each parameter's grid by that factor."""
    spec, count = load_model(MODELS_DIRECTORY / "generalisation-mmse.yaml"), max(2, round(100 * participant_fraction))
    # The paper estimates on the grids that the bundled model only searches, and sums variances in their own units.
    axes = (axis._replace(search_every=axis.search_every * parameter_stride) for axis in spec.parameters)
    spec = replace(spec, parameters=tuple(axis.to_search_axis()._replace(scale=1) for axis in axes))
    results = {
        "MMSE": simulate_policy(spec, partial(choose_adaptive_stimuli, 3), "variance", TRIAL_COUNT, count),
        "infomax": simulate_policy(spec, partial(choose_adaptive_stimuli, 3), "joint-entropy", TRIAL_COUNT, count),
        "random": simulate_policy(spec, choose_random_stimuli, "variance", TRIAL_COUNT, count),
    }
    r_squared_by_start = [
        simulate_policy(spec, partial(choose_adaptive_stimuli, random_trial_count), "variance", 25, 2 * count)[0][-1]
        for random_trial_count in (2, 3, 5)
    ]
    print_table(
        f"Generalisation curve: median R² of {count} simulated people",
        ["Sampling", *(f"Trial {trial}" for trial in REPORTED_TRIALS)],
        (
            [name, *(f"{r_squared[trial - 1]:.3f}" for trial in REPORTED_TRIALS)]
            for name, (r_squared, _) in results.items()
        ),
    )
    (adaptive, adaptive_mses), (random, random_mses) = results["MMSE"], results["random"]
    is_ahead = adaptive[4:25] > random[4:25]
    adaptive_trial, random_trial = find_first_trial(adaptive, 0.95), find_first_trial(random, 0.95)

    def compare_mses(parameter):
        adaptive_mse, random_mse = adaptive_mses[parameter][69], random_mses[parameter][69]
        return f"MSE at trial 70: {adaptive_mse:.3g} against {random_mse:.3g}", adaptive_mse < random_mse

    height_text, is_height_better = compare_mses("A")
    rows = [
        format_claim(
            "Adaptive beats random for about 25 trials", f"ahead at {is_ahead.sum()} of trials 5 to 25", is_ahead.mean()
        ),
        format_claim(
            "Adaptive reaches R² 0.95 in under 10 trials",
            f"at trial {adaptive_trial}; random at {random_trial}",
            adaptive_trial < 10,
        ),
        format_claim(
            "By trial 30 they are practically equal (read as within 0.01)",
            f"R² {adaptive[29]:.3f} against {random[29]:.3f}",
            abs(adaptive[29] - random[29]) < 0.01,
        ),
        format_claim("Adaptive is better for the width", *compare_mses("sigma")),
        format_claim("Adaptive is a little worse for the height", height_text, not is_height_better),
        format_claim(
            "2, 3 or 5 random first trials hardly differ (read as within 0.01)",
            "R² at trial 25: " + ", ".join(f"{r_squared:.3f}" for r_squared in r_squared_by_start),
            np.ptp(r_squared_by_start) < 0.01,
        ),
    ]
    print_table("Generalisation curve: claims", CLAIM_HEADER, rows)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
