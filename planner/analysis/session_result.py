"""One panellist's result at the end of a session, with the same numbers as the threshold report gives for them."""

from collections.abc import Sequence
from typing import NamedTuple

from planner.analysis.kit_steps import StepInterval, find_staircase_scores
from planner.analysis.panel_fits import group_sessions_by_panellist
from planner.analysis.selection import get_main_protocol
from planner.analysis.thresholds.panellists import SessionResult, analyze_session, get_first_trials
from planner.config.settings import Odorant
from planner.domain.protocols import GUESS_RATES
from planner.domain.trial import Trial
from planner.inference.estimates import Estimate
from planner.inference.hierarchical.panel import PanelFit
from planner.inference.psychometric.definitions import ThresholdDefinition, estimate_defined_threshold
from planner.inference.psychometric.person import build_single_day_grid, compute_person_belief


class LatestResult(NamedTuple):
    """A panellist's threshold at their latest answered session, from all of their sessions and the panel's prior."""

    estimate: Estimate
    steps: StepInterval
    # None unless the latest session is a whole staircase.
    staircase_score: float | None
    # Each answered session on its own, in order, ending with the latest. Empty if they were not requested.
    visits: list[SessionResult]


def compute_latest_result(
    odorant: Odorant, fit: PanelFit, trials: Sequence[Trial], with_visits: bool = True
) -> LatestResult | None:
    """Return the result of one panellist's `trials` of `odorant`, or None if they hold no answer.

    Args:
        fit: The panel's fit, which supplies only the grid and the prior. If it is `fit_odorant` of a study that holds
            `trials`, the result equals the threshold report's. An older fit gives the prior from fewer people.
        trials: The panellist's included trials, up to the session of interest, in the order and the unit of
            `Study.get_included_trials`.
        with_visits: Whether to estimate each session on its own too.
    """
    if not (sessions_by_panellist := group_sessions_by_panellist(trials)):
        return None
    ((panellist, sessions),) = sessions_by_panellist.items()
    protocol = get_main_protocol(trials)
    definition = ThresholdDefinition(protocol, GUESS_RATES[protocol], 0.5)
    belief = compute_person_belief(fit.grid, fit.get_priors(panellist), sessions)
    estimate = estimate_defined_threshold(belief, definition)
    first_trials, scores = get_first_trials(trials), find_staircase_scores(odorant, trials)
    visits = []
    if with_visits:
        grid = build_single_day_grid(fit.grid)
        visits = [
            analyze_session(grid, definition, ordinal, trial, session, scores.get(trial.panellist_session_key))
            for ordinal, (trial, session) in enumerate(zip(first_trials, sessions, strict=True), 1)
        ]
    latest_score = scores.get(first_trials[-1].panellist_session_key)
    return LatestResult(estimate, StepInterval.from_estimate(odorant, estimate), latest_score, visits)
