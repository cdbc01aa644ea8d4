"""One paired comparison beside a plain MCMC fit of the same model: python -m benchmarks.mcmc

The sampler uses no grid. It takes Metropolis steps over each panellist's two thresholds, each session's threshold, and
the population's parameters. To keep it simple, both fits are given the curve and the day-to-day SD, and no threshold
lies beyond the ladder. It runs until its interval's bounds are accurate to about an eighth of the posterior SD.
"""

import time
from dataclasses import replace

import numpy as np

from benchmarks.common import ODORANT, SETUP, print_table
from benchmarks.comparisons import POPULATIONS, TRUE_SHIFT
from planner.config.prior import Prior
from planner.engine.blas_threads import limit_blas_threads
from planner.inference.estimates import compute_weighted_interval
from planner.inference.hyperparameters import (
    BETWEEN_PERSON_LOG_SD_SD,
    BETWEEN_PERSON_SD_MEDIAN,
    BETWEEN_PERSON_SD_RANGE,
    PAIRED_DIFFERENCE_SD_RANGE,
)
from planner.inference.regression.comparisons import ComparisonArm, build_paired_model, estimate_shift
from planner.simulation.paired_studies import MATRIX_SPREAD, create_paired_panels, serve_paired_study
from planner.simulation.study_setup import fit_panel

WIDTH, LAPSE, DAY_SD = 0.88, 0.02, 0.25
FIXED_PRIOR = Prior(width=(WIDTH,), lapse=(LAPSE,), day_to_day_sd=(DAY_SD,), off_days=0, change=0, carry_over=(0.0,))
# The 2.5% quantile has the standard error 2.67 SD / sqrt(effective draws).
EFFECTIVE_DRAWS = 400
BATCH_MEAN_COUNT = 30


def compute_normal_log_density(values, mean, sd):
    """Return the log density of N(`mean`, `sd`) at `values`, up to a constant."""
    return -0.5 * ((values - mean) / sd) ** 2 - np.log(sd)


def iter_shift_draws(levels, correct, rng):
    """Yield the shift after each Metropolis sweep. `levels` and `correct` are [entry, panellist, session, trial].

    The state is `day_thresholds` [entry, panellist, session], `thresholds` [entry, panellist] and `population`, which
    is (centre, ln SD, shift, ln SD of the shift). Each `score_*` function gives a conditional log density.
    """

    def score_day_thresholds(proposal):
        probabilities = 1 / 3 + (2 / 3 - LAPSE) / (1 + 81 ** ((proposal[..., None] - levels) / WIDTH))
        log_likelihood = np.log(np.where(correct, probabilities, 1 - probabilities)).sum(axis=-1)
        return log_likelihood + compute_normal_log_density(proposal, thresholds[..., None], DAY_SD)

    def score_pairs(pairs, center, log_sd, shift, log_spread):
        mean_density = compute_normal_log_density(pairs.mean(axis=0), center, np.exp(log_sd))
        return mean_density + compute_normal_log_density(pairs[1] - pairs[0], shift, np.exp(log_spread))

    def score_thresholds(proposal):
        day_density = compute_normal_log_density(day_thresholds, proposal[..., None], DAY_SD).sum(axis=(0, 2))
        return day_density + score_pairs(proposal, *population)

    def score_population(proposal):
        _, sd, _, spread = np.exp(proposal)
        (min_sd, max_sd), (min_spread, max_spread) = BETWEEN_PERSON_SD_RANGE, PAIRED_DIFFERENCE_SD_RANGE
        if not (min_sd < sd < max_sd and min_spread < spread < max_spread):
            return -np.inf
        log_prior = compute_normal_log_density(np.log(sd), np.log(BETWEEN_PERSON_SD_MEDIAN), BETWEEN_PERSON_LOG_SD_SD)
        return score_pairs(thresholds, *proposal).sum() + log_prior

    def advance_state(state, log_density, step_size):
        proposal = state + step_size * rng.normal(size=state.shape)
        log_ratio = log_density(proposal) - log_density(state)
        return np.where(np.log(rng.random(np.shape(log_ratio))) < log_ratio, proposal, state)

    day_thresholds = levels.mean(axis=-1)
    thresholds, population = day_thresholds.mean(axis=-1), np.array([day_thresholds.mean(), 0, 0, -1])
    while True:
        day_thresholds = advance_state(day_thresholds, score_day_thresholds, 0.5)
        thresholds = advance_state(thresholds, score_thresholds, 0.15)
        for step_size in np.diag([0.5, 0.4, 0.1, 0.4]):
            population = advance_state(population, score_population, step_size)
        yield population[2]


def sample_shift(sessions_by_entry, effective_draws, sweeps_per_batch):
    """Return at least `effective_draws` effective draws of the shift, after discarding a tenth as warm-up.

    The effective size is estimated by batch means, so `sweeps_per_batch` must be a multiple of 100.
    """
    levels, correct = (
        np.array(
            [[[getattr(session, field) for session in sessions] for sessions in entry] for entry in sessions_by_entry]
        )
        for field in ("log10_concentration", "correct")
    )
    sweeps, draws = iter_shift_draws(levels, correct, np.random.default_rng(0)), np.empty(0)
    while True:
        draws = np.append(draws, np.fromiter(sweeps, float, sweeps_per_batch))
        retained = draws[len(draws) // 10 :]
        batch_means = retained.reshape(BATCH_MEAN_COUNT, -1).mean(axis=1)
        if retained.var() / batch_means.var(ddof=1) * BATCH_MEAN_COUNT >= effective_draws:
            return retained


def measure_cpu_time(function):
    """Return the result of `function`, and the CPU seconds that it took."""
    start = time.process_time()
    return function(), time.process_time() - start


def main(panellist_count=20, session_count=4, effective_draws=EFFECTIVE_DRAWS, sweeps_per_batch=10_000):
    setup = replace(SETUP, panellist_count=panellist_count)
    panels = create_paired_panels(setup, POPULATIONS["wide"], TRUE_SHIFT, MATRIX_SPREAD, np.random.SeedSequence(1))
    sessions_by_entry = serve_paired_study(setup, panels, session_count)

    def build_arms(setup):
        return [ComparisonArm.from_fit(fit_panel(setup, entry)) for entry in sessions_by_entry]

    # Each of these returns the log10 shift as (lower bound, median, upper bound).
    def fit_mcmc():
        return np.quantile(sample_shift(sessions_by_entry, effective_draws, sweeps_per_batch), [0.025, 0.5, 0.975])

    def fit_same_model():
        model = build_paired_model(*build_arms(replace(setup, odorant=replace(ODORANT, prior=FIXED_PRIOR))))
        return compute_weighted_interval(*model.posterior.compute_marginal("shift"))

    def fit_default_model():
        shift = estimate_shift(*build_arms(setup))
        return shift.lower, shift.value, shift.upper

    fits = {
        "MCMC": fit_mcmc,
        "planner, the same model": fit_same_model,
        "planner, as `compare` prints it": fit_default_model,
    }
    results = {name: measure_cpu_time(fit) for name, fit in fits.items()}
    rows = []
    for name, (interval, seconds) in results.items():
        lower, median, upper = 10 ** np.array(interval)
        speedup = results["MCMC"][1] / seconds
        rows.append((name, f"{median:.2f} ({lower:.2f} to {upper:.2f})", f"{seconds:.2f}", f"{speedup:,.0f}x"))
    title = f"One study of {panellist_count} people in two matrices"
    print_table(title, ("Fit", "Ratio", "CPU seconds", "Faster by"), rows)


if __name__ == "__main__":
    with limit_blas_threads():
        main()
