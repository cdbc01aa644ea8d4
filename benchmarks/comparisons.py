"""Coverage of the intervals of `planner compare`: python -m benchmarks.comparisons [STUDIES [PEOPLE...]]

Everyone is served the fixed series, which is far quicker to simulate than planned blocks but less informative.
benchmarks.power has planned studies.
"""

import math
import sys
from dataclasses import replace

import numpy as np

from benchmarks.common import SETUP, print_table
from planner.engine.blas_threads import limit_blas_threads
from planner.inference.hierarchical.population_posterior import PopulationPosterior, estimate_proportion_above_ladder
from planner.inference.regression.comparisons import (
    ComparisonArm,
    Shift,
    build_period_arms,
    estimate_proportion_difference,
    estimate_shift,
    estimate_slope,
)
from planner.simulation.methods import serve_e679_series
from planner.simulation.paired_studies import MATRIX_SPREAD, create_paired_panels
from planner.simulation.panels import ANOSMIC_THRESHOLD, build_named_populations
from planner.simulation.study_setup import fit_panel

# The second entry's thresholds are twice the first's.
TRUE_SHIFT = math.log10(2)
POPULATIONS = {name: build_named_populations(3)[name] for name in ("wide", "bimodal", "untidy")}
POPULATIONS["20% smell nothing"] = replace(POPULATIONS["wide"], anosmic_proportion=0.2)
# Other panel sizes have four sessions.
SESSION_COUNT_BY_PANEL_SIZE = {12: 4, 100: 2}
SEED = 2


def split_alternate_panellists(fit):
    """Return the arms of the even-numbered and the odd-numbered panellists in `fit`."""
    names = list(fit.sessions)
    return ComparisonArm.from_fit(fit, names[::2]), ComparisonArm.from_fit(fit, names[1::2])


def estimate_period_shift(grid, earlier_sessions, later_sessions):
    """Return the shift from the first half of `earlier_sessions` to the second half of `later_sessions`."""
    half = len(earlier_sessions[0]) // 2
    before = {str(panellist): sessions[:half] for panellist, sessions in enumerate(earlier_sessions)}
    after = {str(panellist): sessions[half:] for panellist, sessions in enumerate(later_sessions)}
    return estimate_shift(*build_period_arms(grid, [before, after]))


def estimate_anosmia_difference(arms):
    """Return the difference between the two `arms` in the proportion of thresholds above the ladder."""
    proportions = (
        estimate_proportion_above_ladder(arm.separate_fit, PopulationPosterior.from_fit(arm.separate_fit))
        for arm in arms
    )
    detectors = (dict(zip(arm.keys, arm.mixture_fit.is_detector, strict=True)) for arm in arms)
    return estimate_proportion_difference(*proportions, *detectors)


def simulate_errors(setup, population, seed):
    """Return (estimate, lower bound, upper bound) minus the true value, for each kind of comparison in one study.

    The bounds are relative to the population's value. The estimate is relative to the value for this sample of
    panellists, against which a bias is detected with far fewer studies.
    """
    count = setup.panellist_count
    panels = create_paired_panels(setup, population, TRUE_SHIFT, MATRIX_SPREAD, seed)
    first, second = (serve_e679_series(setup, panel, SESSION_COUNT_BY_PANEL_SIZE.get(count, 4)) for panel in panels)
    first_arm, second_arm = (ComparisonArm.from_fit(fit_panel(setup, sessions)) for sessions in (first, second))
    # Two groups of different panellists: the odd-numbered ones are tested on the second entry.
    mixed_fit = fit_panel(setup, [(first, second)[panellist % 2][panellist] for panellist in range(count)])
    first_thresholds, second_thresholds = (panel.parameters.thresholds for panel in panels)
    is_detector = first_thresholds < ANOSMIC_THRESHOLD / 2

    # A covariate with SD 1 that explains a fifth of the variance between panellists.
    sd, rng = math.hypot(population.sd, population.gap / 2), np.random.default_rng(seed)
    center = panels[0].parameters.median - population.compute_quantile_offset(0.5)
    z_scores = np.where(first_thresholds < ANOSMIC_THRESHOLD, (first_thresholds - center) / sd, rng.normal(size=count))
    covariate = math.sqrt(0.2) * z_scores + math.sqrt(0.8) * rng.normal(size=count)

    is_even, is_odd = (is_detector & (np.arange(count) % 2 == parity) for parity in range(2))
    sample_shift = (second_thresholds - first_thresholds)[is_detector].mean()
    sample_group_shift = second_thresholds[is_odd].mean() - first_thresholds[is_even].mean()
    sample_slope = np.polyfit(covariate[is_detector], first_thresholds[is_detector], 1)[0]
    lower, median, upper = first_arm.estimate_center()
    # (estimate, population value, sample value)
    results = {
        "odorants": (estimate_shift(first_arm, second_arm), TRUE_SHIFT, sample_shift),
        "groups": (estimate_shift(*split_alternate_panellists(mixed_fit)), TRUE_SHIFT, sample_group_shift),
        "periods": (estimate_period_shift(setup.grid, first, second), TRUE_SHIFT, sample_shift),
        "measure": (estimate_slope(first_arm, covariate), math.sqrt(0.2) * sd, sample_slope),
        "threshold": (Shift(median, lower, upper), center, first_thresholds[is_detector].mean()),
        "same groups": (estimate_shift(*split_alternate_panellists(first_arm.fit)), 0, 0),
        "same periods": (estimate_period_shift(setup.grid, first, first), 0, 0),
    }
    if population.anosmic_proportion:
        results["proportions"] = estimate_anosmia_difference(split_alternate_panellists(mixed_fit)), 0, 0
    return {
        kind: np.array(estimate[:3]) - [sample_value, true_value, true_value]
        for kind, (estimate, true_value, sample_value) in results.items()
    }


def compute_coverage(errors):
    """Return the proportion of intervals that contain 0, from `errors` [study, (estimate, lower, upper, ...)]."""
    return ((errors[:, 1] <= 0) & (errors[:, 2] >= 0)).mean()


def format_coverage_and_bias(errors):
    # A one-sided result counts towards coverage, but has no bias.
    two_sided_errors = errors[np.isfinite(errors).all(axis=1), 0]
    return f"{compute_coverage(errors):.1%} ({two_sided_errors.mean():+.2f})"


def simulate_row(panel_size, population_name, study_count):
    setup = replace(SETUP, panellist_count=panel_size)
    seeds = np.random.SeedSequence([SEED, panel_size, list(POPULATIONS).index(population_name)]).spawn(study_count)
    runs = [simulate_errors(setup, POPULATIONS[population_name], seed) for seed in seeds]
    errors = {kind: np.array([run[kind] for run in runs]) for kind in runs[0]}
    return (
        panel_size,
        population_name,
        *(format_coverage_and_bias(errors[kind]) for kind in ("odorants", "groups", "periods", "measure", "threshold")),
        f"{compute_coverage(errors['proportions']):.1%}" if "proportions" in errors else "",
        *(f"{1 - compute_coverage(errors[kind]):.1%}" for kind in ("same groups", "same periods")),
    )


def main(study_count=400, panel_sizes=(), population_names=tuple(POPULATIONS)):
    header = "People", "Panel", "Odorants", "Groups", "Periods", "Measure", "Threshold", "Shares"
    sizes = panel_sizes or SESSION_COUNT_BY_PANEL_SIZE
    with limit_blas_threads():
        print_table(
            f"Coverage (bias in log10) on {study_count} studies, and how often equal sides differ",
            (*header, "False: groups", "False: periods"),
            (simulate_row(size, name, study_count) for size in sizes for name in population_names),
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]), panel_sizes=list(map(int, sys.argv[2:])))
