"""The results of a finished session, and of the same panellist's earlier sessions."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

from planner.analysis.kit_steps import StepInterval, find_staircase_scores
from planner.config.settings import Odorant
from planner.domain.live_session import build_trials
from planner.domain.trial import Trial
from planner.inference.estimates import Estimate
from planner.inference.hierarchical.panel import PanelFit
from planner.services.live_session.adaptive import estimate_result, list_trials_so_far
from planner.services.live_session.fit_cache import FitCache
from planner.services.live_session.session import LiveSession
from planner.services.live_session.views import AnsweredTrial, SessionResult, ThresholdEstimate
from planner.storage.repository import Study


def compute_result(study: Study, session: LiveSession, fits: FitCache) -> SessionResult:
    """Return the result of the finished `session`, given the panellist's earlier sessions and the panel."""
    header, odorant = session.header, session.get_odorant(study)
    if not session.state.answered:
        trials = list_answered_trials(study, session)
        return SessionResult(
            header.panellist, header.odorant, header.session, header.date, odorant.unit, None, None, trials
        )
    session_trials = session.stored_trials or build_trials(header, session.state.completed)
    fit = fits.get_result_fit(study, header.odorant).fit
    return _build_result(study, session, fit, list_trials_so_far(study, session, session_trials))


def compute_earlier_results(study: Study, session: LiveSession, fits: FitCache) -> list[SessionResult]:
    """Return the result of each answered session before `session`, without the sessions that followed that one."""
    history, results = list_trials_so_far(study, session, []), []
    trials: list[Trial] = []
    for _, group in groupby(history, attrgetter("session_key")):
        trials += (session_trials := list(group))
        if any(trial.correct is not None for trial in session_trials):
            results.append(_build_result(study, session, fits.get_fit(study, session.header.odorant).fit, trials))
    return results


def _build_result(study: Study, session: LiveSession, fit: PanelFit, trials: Sequence[Trial]) -> SessionResult:
    """Return the result of the last session in `trials`, which has an answer, in the mode of `session`."""
    odorant, last = session.get_odorant(study), trials[-1]
    session_trials = [trial for trial in trials if trial.session_key == last.session_key]
    return SessionResult(
        panellist=last.panellist,
        odorant=last.odorant,
        session=last.session,
        date=last.date,
        unit=odorant.unit,
        estimate=_convert_estimate(odorant, estimate_result(study, session, fit, trials)),
        staircase_score=find_staircase_scores(odorant, session_trials).get(last.panellist_session_key),
        trials=_convert_trials(odorant, session_trials),
    )


def list_answered_trials(study: Study, session: LiveSession) -> tuple[AnsweredTrial, ...]:
    """Return the completed trials of `session`, in the unit of its odorant."""
    odorant = session.get_odorant(study)
    trials = build_trials(session.header, session.state.completed)
    return _convert_trials(odorant, [study.convert_trial(trial, odorant.unit) for trial in trials])


def _convert_trials(odorant: Odorant, trials: Sequence[Trial]) -> tuple[AnsweredTrial, ...]:
    return tuple(
        AnsweredTrial(
            trial.trial,
            trial.concentration,
            round(odorant.convert_to_step(trial.concentration), 6),
            trial.correct,
            trial.response_seconds,
        )
        for trial in trials
    )


def _convert_estimate(odorant: Odorant, estimate: Estimate) -> ThresholdEstimate:
    steps = StepInterval.from_estimate(odorant, estimate)
    return ThresholdEstimate(estimate.threshold, estimate.lower, estimate.upper, estimate.range, *steps)
