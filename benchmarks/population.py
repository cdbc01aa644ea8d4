"""Coverage of the population results of `planner posterior`: python -m benchmarks.population [STUDIES]

Each cell covers STUDIES (by default 400) simulated studies. Panels of 12 have two planned sessions. Panels of 100 have
four sessions of a fixed series, because planning one such study takes seconds.
"""

import math
import sys
from collections import defaultdict
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from benchmarks.common import SETUP, create_default_panel, format_proportion, print_table
from benchmarks.comparisons import POPULATIONS
from planner.analysis.thresholds.population import summarize_population
from planner.config.settings import AstmSeries, Odorant, Settings
from planner.design.next_session import plan_next_blocks
from planner.engine.blas_threads import limit_blas_threads
from planner.inference.psychometric.definitions import ThresholdDefinition, estimate_conservative_threshold
from planner.inference.psychometric.person import (
    FAIL,
    PASS,
    classify_against_limit,
    compute_person_belief,
    compute_person_posterior,
)
from planner.simulation.methods import serve_e679_series, serve_planned_blocks
from planner.simulation.panels import ANOSMIC_THRESHOLD, NormalPopulation
from planner.simulation.study_setup import StudySetup, fit_panel, simulate_session

SESSION_COUNT = 4
# The concentration at which the proportion of detectors is estimated.
QUERY_CONCENTRATION = 300
# A candidate who should fail has a threshold of this multiple of the limit.
LIMIT_RATIO = 5
DEFINITION = ThresholdDefinition("3-AFC", 1 / 3)
INTERVAL_COLUMNS = (
    "10%",
    "50%",
    "90%",
    "Share above",
    f"Share at {QUERY_CONCENTRATION}",
    "Kind's share",
    "Kind's threshold",
)
SERIES_ODORANT = Odorant("ppb", 8, 8 * 4**7, 4, astm_series=AstmSeries(8, 4))


def contains_value(interval, true_value, lowest=0, highest=math.inf):
    """Return whether `interval` contains `true_value`. As in reports, values beyond a ladder's end count as equal."""
    lower, upper, value = np.clip([interval.lower, interval.upper, true_value], lowest, highest)
    return lower <= value <= upper


def classify_panellist(grid, sessions, limit, ends):
    """Return the verdict on `sessions` against `limit`, without pooling."""
    belief = compute_person_belief(grid, grid.priors, sessions)
    return classify_against_limit(estimate_conservative_threshold(belief, DEFINITION), limit, ends)


def simulate_outcomes(population, setup, serve_sessions, session_count, seed):
    """Return one study's outcomes, as a list of bools for each column that applies."""
    panel, ends = create_default_panel(population, setup.panellist_count, seed, setup.cohort_size), setup.odorant.ends
    fit = fit_panel(setup, serve_sessions(setup, panel, session_count))
    result = summarize_population(fit, DEFINITION, ["within"] * setup.panellist_count, (), QUERY_CONCENTRATION)
    center = panel.parameters.median - population.compute_quantile_offset(0.5)
    modes = center + np.array([-0.5, 0.5]) * population.gap
    detector_proportion = 1 - population.anosmic_proportion

    def compute_proportion_below(concentration):
        return detector_proportion * ndtr((math.log10(concentration) - modes) / population.sd).mean()

    outcomes = {
        f"{percent:g}%": [
            contains_value(interval, 10 ** (center + population.compute_quantile_offset(percent / 100)), *ends)
        ]
        for percent, interval in result.percentiles.items()
    }
    outcomes["Share above"] = [contains_value(result.proportion_above, 1 - compute_proportion_below(ends[1]))]
    outcomes[f"Share at {QUERY_CONCENTRATION}"] = [
        contains_value(result.at_concentration.proportion, compute_proportion_below(QUERY_CONCENTRATION))
    ]
    subpopulations = result.subpopulations
    outcomes["Two kinds"] = [len(subpopulations) == 2]
    if len(subpopulations) == 2 and (population.gap or population.anosmic_proportion):
        sensitive_proportion = 0.5 if population.gap else detector_proportion
        outcomes["Kind's share"] = [contains_value(subpopulations[0].proportion, sensitive_proportion)]
        # An anosmic subpopulation has no true threshold to cover.
        pairs = zip(subpopulations, modes if population.gap else [center], strict=False)
        outcomes["Kind's threshold"] = [contains_value(group.threshold, 10**mode, *ends) for group, mode in pairs]
    outcomes["Pass"] = [
        classify_panellist(fit.grid, fit.sessions[str(panellist)], 10**threshold / LIMIT_RATIO, ends) == PASS
        for panellist, threshold in enumerate(panel.parameters.thresholds[:12])
        if threshold != ANOSMIC_THRESHOLD and ends[0] <= 10**threshold / LIMIT_RATIO <= ends[1]
    ]
    return outcomes


def format_rate(outcomes):
    return f"{np.mean(outcomes):.1%}" if outcomes else ""


def iter_coverage_rows(study_count, planned_setup, series_setup):
    designs = (planned_setup, serve_planned_blocks, 2), (series_setup, serve_e679_series, SESSION_COUNT)
    for setup, serve_sessions, session_count in designs:
        for population_index, (name, population) in enumerate(POPULATIONS.items()):
            outcomes = defaultdict(list)
            for study_index in range(study_count):
                seed = setup.panellist_count, population_index, study_index
                for column, values in simulate_outcomes(population, setup, serve_sessions, session_count, seed).items():
                    outcomes[column] += values
            rates = (format_rate(outcomes[column]) for column in (*INTERVAL_COLUMNS, "Two kinds", "Pass"))
            yield name, setup.panellist_count, *rates


def measure_anosmia_coverage(study_count, panel_size):
    """Return the coverage of `proportion_above` after two planned sessions, where a fifth of panellists are anosmic."""
    setup, population = replace(SETUP, panellist_count=panel_size), POPULATIONS["20% smell nothing"]
    outcomes = [
        simulate_outcomes(population, setup, serve_planned_blocks, 2, (panel_size, study_index))["Share above"]
        for study_index in range(study_count)
    ]
    return format_proportion(np.mean(outcomes), study_count)


def iter_candidate_rows(candidate_count, setup):
    """Yield the verdicts on candidates whose sessions are planned from a trained panel at half of the limit."""
    trained = NormalPopulation(3, 0.15, day_sd=0.2, center_spread=0)
    limit = 2 * 10**trained.center
    trained_panel = create_default_panel(trained, setup.panellist_count, (0,), setup.cohort_size)
    fit = fit_panel(setup, serve_planned_blocks(setup, trained_panel, SESSION_COUNT))
    for case_index, (label, ratio) in enumerate(
        {"Five times over": LIMIT_RATIO, "A fifth of it": 1 / LIMIT_RATIO}.items()
    ):
        population = replace(trained, center=math.log10(ratio * limit), sd=0)
        verdicts_by_session = [[] for _ in range(SESSION_COUNT)]
        for candidate in range(candidate_count):
            panel, sessions = create_default_panel(population, 1, (1, case_index, candidate)), []
            for index, verdicts in enumerate(verdicts_by_session):
                posterior = compute_person_posterior(fit.grid, fit.get_priors("candidate"), sessions).advance_session()
                block = plan_next_blocks({"candidate": posterior}, setup.odorant, setup.settings.session)["candidate"]
                sessions.append(simulate_session(setup, panel, 0, index, block))
                verdicts.append(classify_panellist(fit.grid, sessions, limit, setup.odorant.ends))
        for outcome in (PASS, FAIL):
            rates = (format_rate([verdict == outcome for verdict in verdicts]) for verdicts in verdicts_by_session)
            yield label, outcome, *rates


def main(study_count=400, planned_size=12, series_size=100, anosmia_size=60):
    planned_setup = replace(SETUP, panellist_count=planned_size, cohort_size=planned_size)
    series_setup = StudySetup(Settings({"simulated": SERIES_ODORANT}), SERIES_ODORANT, series_size)
    with limit_blas_threads():
        print_table(
            f"Coverage of 95% intervals, in {study_count} studies a cell",
            ("Panel", "People", *INTERVAL_COLUMNS, "Two kinds shown", "Five times over, yet pass"),
            iter_coverage_rows(study_count, planned_setup, series_setup),
        )
        print_table(
            f"Verdicts on {study_count} candidates for a trained panel",
            ("Against the limit", "Verdict", *(f"After {index + 1}" for index in range(SESSION_COUNT))),
            iter_candidate_rows(study_count, planned_setup),
        )
        coverage = measure_anosmia_coverage(study_count, anosmia_size)
        print(f"\nThe share who cannot smell, among {anosmia_size} people, is covered: {coverage}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]))
