"""Compares planner's error with that of E679, in simulated studies of a study's population."""

import math
from dataclasses import replace
from typing import NamedTuple

from planner.analysis.e679.expected_error import ExpectedError
from planner.analysis.forecast import build_study_setup
from planner.simulation.experiment import Experiment, MethodScore, compare_methods
from planner.simulation.methods import METHODS
from planner.simulation.panels import FittedPopulation
from planner.storage.repository import Study

# Simulated panellists, summed over all simulated studies.
_TOTAL_PANELLIST_COUNT = 400
_MAX_PANEL_SIZE = 100
_MAX_STUDY_COUNT = 100
# The search for the sessions that E679 needs to match planner stops at this multiple of the study's sessions.
_MAX_SESSION_MULTIPLE = 8


class SimulatedErrors(NamedTuple):
    """The `scores` of 'planner', and of E679 with the configured series ('study') and with the best one ('best')."""

    study_count: int
    panellist_count: int
    max_session_count: int
    scores: dict[str, MethodScore]


def simulate_errors(study: Study, odorant_name: str, expected: ExpectedError) -> SimulatedErrors:
    """Return the errors in studies with the size and settings of `study`, drawn from `expected.population`.

    If the study serves a fixed series, planner is simulated with adaptive blocks instead.
    """
    settings, rules = study.settings, study.settings.get_session_rules(odorant_name)
    setup = build_study_setup(study, odorant_name, min(len(study.cohort_by_panellist), _MAX_PANEL_SIZE))
    if rules.blocks == "astm":
        setup = setup.replace_rules(replace(rules, blocks="individual"))
    best_odorant = replace(settings.odorants[odorant_name], astm_series=expected.best_setting)
    methods = {
        "planner": METHODS["planner"],
        "study": METHODS["e679"],
        "best": METHODS["e679"]._replace(adapt_setup=lambda base_setup: replace(base_setup, odorant=best_odorant)),
    }
    population = FittedPopulation(expected.grid, expected.population, settings.family)
    study_count = min(math.ceil(_TOTAL_PANELLIST_COUNT / setup.panellist_count), _MAX_STUDY_COUNT)
    max_session_count = _MAX_SESSION_MULTIPLE * rules.count
    scores, _ = compare_methods(Experiment(setup, population, study_count), methods, max_sessions=max_session_count)
    return SimulatedErrors(study_count, setup.panellist_count, max_session_count, scores)
