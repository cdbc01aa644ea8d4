"""Priors for planning one odorant, from the same people's responses to another."""

import numpy as np

from planner.analysis.block_selection import count_other_odorant_responses
from planner.analysis.panel_fits import fit_odorant
from planner.inference.hierarchical.cross_odorant import compute_cross_odorant_priors
from planner.storage.repository import Study
from tests.support.comparison_studies import (
    TWO_ODORANT_SETTINGS,
    create_comparison_study,
    make_log10_thresholds,
    simulate_sessions,
)

WATER_THRESHOLDS = make_log10_thresholds(24, sd=0.9, center=1.4)
TESTED_PEOPLE = dict(list(WATER_THRESHOLDS.items())[:16])
NEWCOMERS = [name for name in WATER_THRESHOLDS if name not in TESTED_PEOPLE]


def compute_borrowed_priors(study_directory):
    study = Study.load_directory(study_directory)
    fit = fit_odorant(study, "wine")
    return fit, compute_cross_odorant_priors(fit, count_other_odorant_responses(study, "wine"), NEWCOMERS)


def test_related_odorant_aims_first_block(tmp_path, run_cli):
    trials = simulate_sessions(WATER_THRESHOLDS, "water") + simulate_sessions(
        TESTED_PEOPLE, "wine", 0.5, session_count=2
    )
    study_directory = create_comparison_study(
        tmp_path, [trial._replace(cohort="B") if trial.panellist in NEWCOMERS else trial for trial in trials]
    )
    fit, priors = compute_borrowed_priors(study_directory)
    true_thresholds = np.array([WATER_THRESHOLDS[name] + 0.5 for name in NEWCOMERS])
    errors = np.array([priors[name] for name in NEWCOMERS]) @ fit.grid.thresholds - true_thresholds
    assert abs(errors.mean()) < 0.25
    assert errors.std() < 0.55 * true_thresholds.std()
    plan = run_cli("design", "--study", study_directory, "--cohort", "B", "--odorant", "wine", "--json").json
    mean_levels = [np.log10(plan["blocks"][name]).mean() for name in NEWCOMERS]
    assert np.corrcoef(mean_levels, true_thresholds)[0, 1] > 0.7


def test_unrelated_odorant_is_ignored(tmp_path):
    shuffled = dict(zip(TESTED_PEOPLE, np.random.default_rng(3).permutation(list(TESTED_PEOPLE.values())), strict=True))
    assert (
        compute_borrowed_priors(
            create_comparison_study(
                tmp_path,
                simulate_sessions(WATER_THRESHOLDS, "water") + simulate_sessions(shuffled, "wine", session_count=2),
            )
        )[1]
        == {}
    )


def test_borrowing_needs_pooling_and_included_trials(tmp_path):
    water, wine = (
        simulate_sessions(WATER_THRESHOLDS, "water"),
        simulate_sessions(TESTED_PEOPLE, "wine", session_count=2),
    )
    assert (
        compute_borrowed_priors(
            create_comparison_study(tmp_path / "alone", water + wine, TWO_ODORANT_SETTINGS + "pooling: false\n")
        )[1]
        == {}
    )
    excluded = [trial._replace(excluded=trial.panellist == NEWCOMERS[0]) for trial in water]
    assert (
        sorted(compute_borrowed_priors(create_comparison_study(tmp_path / "excluded", excluded + wine))[1])
        == NEWCOMERS[1:]
    )


def test_prior_leaves_out_the_persons_responses(tmp_path):
    subset, means = (
        {name: WATER_THRESHOLDS[name] for name in sorted(WATER_THRESHOLDS, key=WATER_THRESHOLDS.get)[2::5]},
        [],
    )
    least_sensitive = max(subset, key=subset.get)
    for person_shift in (-0.3, 0.9):
        wine = simulate_sessions(
            subset | {least_sensitive: subset[least_sensitive] + person_shift}, "wine", session_count=6
        )
        study = Study.load_directory(
            create_comparison_study(
                tmp_path / str(person_shift), simulate_sessions(WATER_THRESHOLDS, "water", session_count=6) + wine
            )
        )
        fit = fit_odorant(study, "wine")
        means.append(
            compute_cross_odorant_priors(fit, count_other_odorant_responses(study, "wine"), subset)[least_sensitive]
            @ fit.grid.thresholds
        )
    assert abs(means[1] - means[0]) < 0.04
