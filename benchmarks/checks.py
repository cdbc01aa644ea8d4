"""Each diagnostic's false-alarm rate on clean panels, and its detection rate for injected faults.

Run with `python -m benchmarks.checks`. Studies have 100 panellists in cohorts of ten, and the default settings.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from benchmarks.common import SETUP, create_default_panel, print_table
from planner.engine.blas_threads import limit_blas_threads
from planner.inference.diagnostics import checks
from planner.inference.diagnostics.guessing import Response, find_guessed_sessions
from planner.inference.psychometric.grid import Session
from planner.inference.psychometric.person import compute_person_belief
from planner.simulation.methods import serve_e679_series, serve_planned_blocks
from planner.simulation.panels import build_named_populations
from planner.simulation.study_setup import fit_panel

POPULATIONS = build_named_populations(3)
WIDE = POPULATIONS["wide"]
CLEAN_SCENARIOS = {
    "wide": (WIDE, serve_planned_blocks),
    "narrow": (POPULATIONS["narrow"], serve_planned_blocks),
    "half smell nothing": (replace(WIDE, anosmic_proportion=0.5), serve_planned_blocks),
    "wide, E679 series": (WIDE, serve_e679_series),
}
# Faults are injected into this many studies of each scenario that has the wide population.
FAULT_STUDY_COUNT = 2


def group_by_cohort_session(setup, panel_sessions):
    """Return {(cohort index, session index): {panellist's name: Session}}."""
    return {
        (cohort_index, session): {str(panellist): panel_sessions[panellist][session] for panellist in cohort}
        for cohort_index, cohort in enumerate(setup.cohorts)
        for session in range(len(panel_sessions[0]))
    }


def to_responses(session):
    """Return the trials of `session` as a list of `Response`."""
    trials = zip(session.log10_concentration.tolist(), session.correct.astype(bool).tolist(), strict=True)
    return [Response(level, is_correct, session.guess_rate) for level, is_correct in trials]


def find_guessed_session_keys(cohort_sessions):
    """Return the keys of `cohort_sessions` that are flagged as guessed. Each value has a `Session` by panellist."""
    responses = {
        key: {name: to_responses(session) for name, session in sessions.items()}
        for key, sessions in cohort_sessions.items()
    }
    return find_guessed_sessions(responses, SETUP.grid.ladder_ends)


def detect_position_bias(sessions, rng, bias=0.0):
    """Return the position that the check flags, or None, if each guess is position 1 with the probability `bias`.

    The remaining guesses are uniform over the three positions.
    """
    incorrect_count = sum(int((session.correct == 0).sum()) for session in sessions)
    choices = np.where(rng.random(incorrect_count) < bias, 1, rng.integers(1, 4, incorrect_count))
    return checks.find_favoured_position(choices.tolist(), 3)


def is_prior_dominated(fit, name):
    return checks.is_prior_dominated(fit.grid, compute_person_belief(fit.grid, fit.grid.priors, fit.sessions[name]))


def is_careless_or_misfit(fit, name):
    belief = fit.compute_belief(name)
    return checks.is_careless(belief) or checks.has_poor_fit(
        belief, fit.sessions[name], fit.get_priors(name).carry_over
    )


def run_clean_checks(setup, panel_sessions, rng):
    """Return each check's flags on a study without faults, with one flag for each panellist or session."""
    fit, cohort_sessions = fit_panel(setup, panel_sessions), group_by_cohort_session(setup, panel_sessions)
    guessed_keys = find_guessed_session_keys(cohort_sessions)
    return {
        "Careless or misfit": [is_careless_or_misfit(fit, name) for name in fit.sessions],
        "Falling": [checks.has_negative_trend(sessions) for sessions in panel_sessions],
        "Position": [detect_position_bias(sessions, rng) is not None for sessions in panel_sessions],
        "Prior": [is_prior_dominated(fit, name) for name in fit.sessions],
        "Edge": [checks.is_at_grid_edge(fit.compute_belief(name)) for name in fit.sessions],
        "Session at chance": [key in guessed_keys for key in cohort_sessions],
        "Session falling": [checks.has_negative_trend(sessions.values()) for sessions in cohort_sessions.values()],
    }


def run_fault_checks(setup, panel_sessions, rng):
    """Return the flags by (check, fault). Each fault is injected into a few panellists or one session at a time."""

    def insert_guesses(session, proportion=1.0):
        is_guessed = rng.random(8) < proportion
        return session._replace(correct=np.where(is_guessed, rng.random(8) < 1 / 3, session.correct).astype(int))

    def reverse_responses(session):
        return session._replace(correct=session.correct[::-1])

    def insert_final_guesses(session):
        return session._replace(correct=np.concatenate([session.correct[:6], insert_guesses(session).correct[6:]]))

    def flag_corrupted_panellists(corrupt_session):
        flags = []
        for cohort in setup.cohorts[:5]:
            corrupted = [
                list(map(corrupt_session, sessions)) if panellist in cohort else sessions
                for panellist, sessions in enumerate(panel_sessions)
            ]
            fit = fit_panel(setup, corrupted)
            flags += [is_careless_or_misfit(fit, str(panellist)) for panellist in cohort]
        return flags

    cohort_sessions = group_by_cohort_session(setup, panel_sessions)
    guessed_sessions = {
        key: {name: insert_guesses(session) for name, session in sessions.items()}
        for key, sessions in cohort_sessions.items()
    }
    newcomers = [
        [Session(first.log10_concentration[4:5], first.correct[4:5], first.guess_rate)]
        for first, *_ in panel_sessions[:20]
    ]
    newcomer_fit = fit_panel(setup, newcomers + panel_sessions[20:])
    return {
        ("Careless or misfit", "guesses on the two strongest trials of every block"): flag_corrupted_panellists(
            insert_final_guesses
        ),
        ("Careless or misfit", "guesses on 40% of trials"): flag_corrupted_panellists(
            lambda session: insert_guesses(session, 0.4)
        ),
        ("Falling", "every block served in reverse"): [
            checks.has_negative_trend(map(reverse_responses, sessions)) for sessions in panel_sessions
        ],
        ("Position", "always takes glass 1 when guessing"): [
            detect_position_bias(sessions, rng, 1) == 1 for sessions in panel_sessions
        ],
        ("Position", "takes glass 1 on 80% of guesses"): [
            detect_position_bias(sessions, rng, 0.7) == 1 for sessions in panel_sessions
        ],
        ("Prior", "has answered one trial"): [
            is_prior_dominated(newcomer_fit, str(panellist)) for panellist in range(len(newcomers))
        ],
        ("Session at chance", "one session's stock is dead"): [
            key in find_guessed_session_keys({**cohort_sessions, key: guessed_sessions[key]}) for key in cohort_sessions
        ],
        ("Session falling", "one session is served in reverse"): [
            checks.has_negative_trend(map(reverse_responses, sessions.values()))
            for sessions in cohort_sessions.values()
        ],
    }


def format_rate(flags):
    return f"{np.mean(flags):.1%} of {len(flags):,}"


def main(study_count=4, panellist_count=100, session_count=4):
    setup, rng = replace(SETUP, panellist_count=panellist_count), np.random.default_rng(0)
    false_alarms, detections = defaultdict(lambda: defaultdict(list)), defaultdict(lambda: defaultdict(list))
    with limit_blas_threads():
        for scenario_index, (scenario, (population, serve_sessions)) in enumerate(CLEAN_SCENARIOS.items()):
            for study_index in range(study_count):
                panel = create_default_panel(population, panellist_count, [scenario_index, study_index])
                panel_sessions = serve_sessions(setup, panel, session_count)
                for check, flags in run_clean_checks(setup, panel_sessions, rng).items():
                    false_alarms[scenario][check] += flags
                if population is WIDE and study_index < FAULT_STUDY_COUNT:
                    for fault, flags in run_fault_checks(setup, panel_sessions, rng).items():
                        detections[fault][scenario] += flags
    print_table(
        "False alarms on clean simulated panels, as a share of people or of sessions",
        ["Panel", *false_alarms["wide"]],
        [[scenario, *map(format_rate, by_check.values())] for scenario, by_check in false_alarms.items()],
    )
    print_table(
        "Planted faults found, on the wide panel",
        ["Check", "Fault", "Planned blocks", "E679 series"],
        [[*fault, *map(format_rate, by_scenario.values())] for fault, by_scenario in detections.items()],
    )


if __name__ == "__main__":
    main()
