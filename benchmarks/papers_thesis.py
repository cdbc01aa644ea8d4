"""The experiments of the look-ahead thesis: python -m benchmarks.papers_thesis [FRACTION]

FRACTION scales the number of simulated participants. A participant is a row (is Weibull, threshold, shape), where the
shape is a logistic curve's width or a Weibull curve's slope at its threshold. Levels run from 0 to 1.
"""

import sys
from dataclasses import replace
from itertools import permutations, product

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import ttest_rel

from benchmarks.common import CLAIM_HEADER, format_claim, load_thesis_problem, print_table
from planner.design.block_search import NEGLIGIBLE_MASS, THOROUGH_EFFORT, find_best_blocks
from planner.design.candidates import Candidates
from planner.design.cohort import compute_block_loss, plan_cohort, plan_trial
from planner.design.ladder_search import SearchEffort
from planner.design.objective import build_objective
from planner.design.scoring import Scorer, WeightedScorer
from planner.engine.blas_threads import limit_blas_threads
from planner.inference.classical.e679_error import compute_series_error, optimize_series
from planner.inference.psychometric.curves import CURVES, compute_correct_probability
from planner.inference.psychometric.grid import build_grid
from planner.inference.psychometric.person import compute_person_posterior

GOAL_BY_SCHEME = {"MINENT8": "entropy", "MEAN8": "variance", "MEDIAN8": "absolute-error", "MODE8": "mode-error"}
MEASURE_NAMES = ("RMSE", "absolute error", "categorical error")
SQUARED, ABSOLUTE, CATEGORICAL = range(3)
SETTINGS, ODORANT = load_thesis_problem()
THRESHOLDS = np.linspace(0, 1, 11)
LOGISTIC_CURVES = list(product([False], THRESHOLDS, ODORANT.prior.width))
# The thesis shows these curves only in figures, so the values are ours.
WEIBULL_CURVES = list(product([True], THRESHOLDS[1::2], (1, 2, 5, 10, 20)))
FINE_GRID_CURVES = list(product([False], THRESHOLDS, ODORANT.prior.width[::2]))


def compute_true_probabilities(participants, levels):
    """Return P(correct) as [participant, trial]."""
    is_weibull, threshold, shape = participants.T[:, :, None]
    logistic = compute_correct_probability(CURVES["logistic"], (levels - threshold) / shape, 1 / 3, 0.0001)
    exponent = 2 * shape * threshold / np.log(2) * np.log(np.maximum(levels, 1e-9) / np.maximum(threshold, 1e-9))
    detected = 1 - 0.5 ** np.exp(np.minimum(exponent, 50))
    return np.where(is_weibull, 1 / 3 + (2 / 3 - 0.05) * detected, logistic)


def simulate_errors(grid, choose_levels, participants, trial_count):
    """Return the squared error of the mean, absolute error of the median and error of the mode, as [3, participant].

    `choose_levels(posterior, completed trials)` gives each block. The tree of response patterns is traversed
    depth-first, so that participants with the same responses share one search.
    """
    uniforms = np.random.default_rng(0).random((len(participants), trial_count))
    estimates = np.empty((3, len(participants)))
    stack = [(compute_person_posterior(grid, grid.priors, []), np.arange(len(participants)), 0)]
    with limit_blas_threads():
        while stack:
            posterior, indices, completed_count = stack.pop()
            if completed_count == trial_count:
                mass, thresholds = posterior.marginal, grid.thresholds
                median_index = np.searchsorted(mass.cumsum(), 0.5)
                estimates[:, indices] = [[mass @ thresholds], [thresholds[median_index]], [thresholds[mass.argmax()]]]
                continue
            levels = choose_levels(posterior, completed_count)
            end = completed_count + len(levels)
            responses = uniforms[indices, completed_count:end] < compute_true_probabilities(
                participants[indices], levels
            )
            patterns = responses @ 2 ** np.arange(len(levels))
            for pattern, first_row in zip(*np.unique(patterns, return_index=True), strict=True):
                updated = posterior.condition_on_responses(levels, responses[first_row].astype(int))
                stack.append((updated, indices[patterns == pattern], end))
    mean_errors, median_errors, mode_errors = estimates - participants[:, 1]
    return np.array([mean_errors**2, np.abs(median_errors), np.abs(mode_errors) > 1e-9])


def simulate_scheme(goal, participants, trial_count):
    """Return the errors of blocks of 8 among 21 even levels. That search suits all four goals, smooth or not."""
    grid = build_grid(SETTINGS, ODORANT)
    candidates = Candidates(grid, np.linspace(0, 1, 21))

    def choose_levels(posterior, completed_count):
        objective = build_objective(posterior, goal).prune_cells(NEGLIGIBLE_MASS)
        scorer = WeightedScorer([Scorer(objective, candidates, 8)], [1])
        effort = SearchEffort(0, 0) if completed_count else THOROUGH_EFFORT
        (block,) = find_best_blocks([scorer], 8, scorer.candidate_count, 8, effort)
        return candidates.stimuli[list(block)]

    return simulate_errors(grid, choose_levels, participants, trial_count)


def simulate_minent(block_length, participants, trial_count, point_count):
    """Return the errors on a square grid of `point_count`: blocks of 8 continuous levels, or single trials."""
    settings, odorant = load_thesis_problem(point_count)
    ladder = tuple(np.geomspace(1, 10, point_count))

    def choose_levels(posterior, completed_count):
        if block_length == 1:
            return np.log10(plan_trial(posterior, ladder, "entropy")[:1])
        return np.log10(plan_cohort([posterior], odorant, settings.session)[0])

    return simulate_errors(build_grid(settings, odorant), choose_levels, participants, trial_count)


def compute_rmse(errors):
    return np.sqrt(errors[SQUARED].mean())


def summarize_errors(errors):
    """Return the value of each of `MEASURE_NAMES`."""
    return compute_rmse(errors), errors[ABSOLUTE].mean(), errors[CATEGORICAL].mean()


def run_paired_test(first, second):
    """Return the p-value of a paired t-test, and whether `first` is lower than `second` at the 5% level."""
    p_value = ttest_rel(first, second).pvalue
    return p_value, p_value < 0.05 and first.mean() < second.mean()


def count_significant_tests(errors_by_scheme, pairs, measures):
    """Return the number of tests in which the first scheme of a pair has the lower error, and the number of tests."""
    is_lower = [
        run_paired_test(errors_by_scheme[first][measure], errors_by_scheme[second][measure])[1]
        for (first, second), measure in product(pairs, measures)
    ]
    return sum(is_lower), len(is_lower)


def iter_scheme_claims(logistic, weibull, weibull_slopes):
    """Yield the claims that compare schemes, from the errors by scheme for `logistic` and `weibull` participants."""
    rmses = {scheme: compute_rmse(errors) for scheme, errors in logistic.items()}
    spread = max(rmses.values()) / min(rmses.values()) - 1
    yield format_claim(
        "The four goals perform alike (read as within 15%)", f"RMSEs within {spread:.0%} of each other", spread < 0.15
    )
    against_mode = [(scheme, "MODE8") for scheme in GOAL_BY_SCHEME if scheme != "MODE8"]
    minent_against_others = [("MINENT8", "MEAN8"), ("MINENT8", "MEDIAN8")]
    for published, errors, pairs, measures in (
        ("MODE8 has the worst RMSE and absolute error", logistic, against_mode, (SQUARED, ABSOLUTE)),
        ("Weibull: MODE8 has the worst RMSE and absolute error", weibull, against_mode, (SQUARED, ABSOLUTE)),
        ("Weibull: MINENT8 beats MEAN8 and MEDIAN8 on both", weibull, minent_against_others, (SQUARED, ABSOLUTE)),
        ("Weibull: MINENT8 has less categorical error than MODE8", weibull, against_mode[:1], (CATEGORICAL,)),
    ):
        significant, total = count_significant_tests(errors, pairs, measures)
        yield format_claim(published, f"so in {significant} of {total} paired t-tests at 5%", significant / total)
    significant, total = count_significant_tests(logistic, permutations(GOAL_BY_SCHEME, 2), (CATEGORICAL,))
    measured = f"{significant} of {total // 2} pairs differ at 5%"
    yield format_claim("The goals do not differ in categorical error", measured, not significant)
    best = min(rmses, key=rmses.get)
    measured = f"{best} has: {rmses[best]:.4f} against {rmses['MINENT8']:.4f}"
    yield format_claim("MINENT8 has the lowest RMSE", measured, best == "MINENT8")
    steep, flat = (
        compute_rmse(weibull["MINENT8"][:, weibull_slopes == slope])
        for slope in (weibull_slopes.max(), weibull_slopes.min())
    )
    measured = f"{steep:.3f} steepest, {flat:.3f} flattest"
    yield format_claim("Weibull: RMSE worsens as curves flatten", measured, flat > steep)


def iter_design_claims(minent_rmse):
    """Yield the claims about the first block, and about E679."""
    grid = build_grid(SETTINGS, ODORANT)
    prior = compute_person_posterior(grid, grid.priors, [])
    for label, levels, published in (
        ("continuous", "continuous", 1.67),
        ("in steps of 0.1", tuple(10**THRESHOLDS), 1.70),
    ):
        (block,) = plan_cohort([prior], replace(ODORANT, levels=levels), SETTINGS.session)
        loss, _ = compute_block_loss(prior, block, "entropy")
        yield format_claim(
            f"First block, levels {label}: entropy {published:.2f}", f"{loss:.4f}", loss < published + 0.005
        )
    e679_rmse = compute_series_error(grid, grid.priors, optimize_series(grid, grid.priors, 8, 4, (0, 1)), 4).rmse
    ratio = e679_rmse / minent_rmse
    yield format_claim(
        "The best E679 series has about twice (1.75 to 2.25) MINENT8's RMSE",
        f"{e679_rmse:.4f} (exact) against {minent_rmse:.4f}: {ratio:.2f} times",
        1.75 <= ratio <= 2.25,
    )


def main(participant_fraction=1.0, curve_stride=1, trial_count=32, fine_point_count=100):
    """Print the tables. A `curve_stride` of n uses every nth true curve, and `trial_count` is a multiple of 8."""
    count_per_curve = max(2, round(100 * participant_fraction))
    logistic_curves, weibull_curves = LOGISTIC_CURVES[::curve_stride], WEIBULL_CURVES[::curve_stride]
    participants = np.repeat(logistic_curves + weibull_curves, count_per_curve, axis=0)
    fine_participants = np.repeat(FINE_GRID_CURVES[::curve_stride], count_per_curve, axis=0)
    jobs = [delayed(simulate_scheme)(goal, participants, trial_count) for goal in GOAL_BY_SCHEME.values()]
    jobs += [delayed(simulate_minent)(length, fine_participants, trial_count, fine_point_count) for length in (8, 1)]
    *scheme_errors, block_errors, single_trial_errors = Parallel(-1)(jobs)
    is_weibull = participants[:, 0] == 1
    logistic, weibull = (
        {scheme: errors[:, mask] for scheme, errors in zip(GOAL_BY_SCHEME, scheme_errors, strict=True)}
        for mask in (~is_weibull, is_weibull)
    )
    families = f"{len(logistic_curves)} logistic", f"{len(weibull_curves)} Weibull"
    print_table(
        f"Thesis: errors after {trial_count} trials, {count_per_curve} simulated people a curve",
        ["Scheme", *(f"{family}: {measure}" for family, measure in product(families, MEASURE_NAMES))],
        (
            [scheme, *(f"{value:.4f}" for errors in (logistic, weibull) for value in summarize_errors(errors[scheme]))]
            for scheme in GOAL_BY_SCHEME
        ),
    )
    p_value, is_lower = run_paired_test(block_errors[SQUARED], single_trial_errors[SQUARED])
    measured = (
        f"RMSE {compute_rmse(block_errors):.4f} against {compute_rmse(single_trial_errors):.4f} (p = {p_value:.2g})"
    )
    rows = [
        *iter_scheme_claims(logistic, weibull, participants[is_weibull, 2]),
        format_claim("MINENT8 is slightly better than MINENT1 (p = 0.006)", measured, is_lower),
        *iter_design_claims(compute_rmse(logistic["MINENT8"])),
    ]
    print_table("Thesis: claims", CLAIM_HEADER, rows)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
