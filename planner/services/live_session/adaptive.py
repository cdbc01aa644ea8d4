"""Choosing a live session's next trial, and deciding whether a response is its last."""

from collections.abc import Sequence
from random import Random

import numpy as np

from planner.analysis.day_threshold import estimate_day_threshold
from planner.analysis.panel_fits import group_sessions_by_panellist
from planner.analysis.session_result import compute_latest_result
from planner.config.settings import SessionMode
from planner.design.live_trial import MIN_ANSWERS_BEFORE_STOP, choose_live_trial, score_live_trials
from planner.domain import live_session
from planner.domain.live_session import CompletedTrial, Presentation, SessionHeader, build_trials
from planner.domain.plan import Plan, RackSet
from planner.domain.staircase import replay_staircase
from planner.domain.trial import Trial
from planner.inference.estimates import Estimate
from planner.inference.hierarchical.cross_odorant import compute_cross_odorant_priors
from planner.inference.hierarchical.panel import PanelFit
from planner.inference.psychometric.person import compute_person_posterior, is_stopping_rule_met
from planner.inference.psychometric.sequential import PersonPosterior
from planner.services.live_session.fit_cache import FitCache
from planner.services.live_session.session import LiveSession, list_position_codes
from planner.storage.repository import Study

MAX_STAIRCASE_TRIALS = 200


def choose_kit_trial(study: Study, session: LiveSession, fits: FitCache, random: Random, now: float) -> Presentation:
    """Return the next trial of the kit `session`, with an order of presentation drawn from `random`."""
    header, state = session.header, session.state
    if header.procedure == live_session.STAIRCASE:
        concentration = header.levels[-(_get_staircase_step(header, state.completed) or 1)]
    else:
        levels = [session.convert_to_configured_unit(study, level) for level in header.levels]
        posterior = _update_posterior(study, session, fits)
        concentration = header.levels[choose_live_trial(posterior, levels, study.settings.session.goal)]
    codes = list_position_codes(header.protocol)
    odd_is_blank = header.protocol == "triangle" and random.random() < 0.5
    return Presentation(state.next_trial, now, concentration, codes, random.randint(1, len(codes)), odd_is_blank)


def list_unmet_sets(plan: Plan, met_sets: frozenset[int]) -> list[RackSet]:
    """Return the sets of the rack of `plan` whose numbers are not in `met_sets`."""
    return [rack_set for rack_set in plan.rack_sets if rack_set.number not in met_sets]


def rank_rack_sets(study: Study, session: LiveSession, plan: Plan, fits: FitCache) -> list[int]:
    """Return the numbers of the sets of `plan` that `session` may take for its next trial, best first.

    A set that was presented for this trial, and has since gone to someone else, is the first.
    """
    current = session.state.current
    presented = [current.rack_set] if current and current.rack_set else []
    if not (rack_sets := list_unmet_sets(plan, session.state.met_sets)):
        return presented
    distinct = sorted({rack_set.concentration for rack_set in rack_sets})
    levels = [session.convert_to_configured_unit(study, concentration) for concentration in distinct]
    posterior, goal = _update_posterior(study, session, fits), study.settings.session.goal
    losses = score_live_trials(posterior, levels, goal)
    # `variance` breaks the ties of a nonsmooth goal, under which one response often changes nothing.
    variances = losses if goal == "variance" else score_live_trials(posterior, levels, "variance")
    relative_losses = np.round(losses / (np.abs(losses).max() or 1), 5)
    ranks = dict(zip(distinct, zip(relative_losses.tolist(), variances.tolist(), strict=True), strict=True))
    return presented + [rack_set.number for rack_set in sorted(rack_sets, key=lambda item: ranks[item.concentration])]


def is_session_complete(study: Study, session: LiveSession, fits: FitCache, last: CompletedTrial) -> bool:
    """Return whether `session` ends with the trial `last`, which is not in its journal yet."""
    header, completed = session.header, (*session.state.completed, last)
    if len(completed) >= (header.trial_count or MAX_STAIRCASE_TRIALS):
        return True
    if header.procedure == live_session.STAIRCASE:
        return _get_staircase_step(header, completed) is None
    if session.plan and session.plan.has_rack and not list_unmet_sets(session.plan, session.state.met_sets):
        return True
    answer_count = sum(trial.response.correct is not None for trial in completed)
    if header.stop_ratio is None or last.response.correct is None or answer_count < MIN_ANSWERS_BEFORE_STOP:
        return False
    fit = fits.get_fit(study, header.odorant).fit
    estimate = estimate_result(study, session, fit, list_trials_so_far(study, session, build_trials(header, completed)))
    return is_stopping_rule_met(estimate, fit.grid.ladder_ends, header.stop_ratio)


def estimate_result(study: Study, session: LiveSession, fit: PanelFit, trials: Sequence[Trial]) -> Estimate:
    """Return the threshold that `session` reports after the panellist's `trials`, which must hold an answer.

    With a kit it is that of the day. Otherwise it is the panellist's lasting threshold, as in the threshold report.
    """
    if session.mode == SessionMode.KIT:
        return estimate_day_threshold(fit, trials)
    result = compute_latest_result(session.get_odorant(study), fit, trials, with_visits=False)
    assert result is not None
    return result.estimate


def list_trials_so_far(study: Study, session: LiveSession, session_trials: Sequence[Trial]) -> list[Trial]:
    """Return the panellist's included trials before `session`, then its `session_trials`, in the configured unit."""
    header, unit = session.header, session.get_odorant(study).unit
    history = study.get_included_trials(header.odorant, header.panellist)
    if session.stored_trials:
        keys = [trial.panellist_session_key for trial in history]
        history = history[: keys.index(header.key)] if header.key in keys else history
    return [*history, *(trial if trial.unit == unit else study.convert_trial(trial, unit) for trial in session_trials)]


def _get_staircase_step(header: SessionHeader, completed: Sequence[CompletedTrial]) -> int | None:
    """Return the step that follows the `completed` trials of the staircase `header`; None if it is over."""
    responses = [response.correct for _, response in completed if response.correct is not None]
    return replay_staircase(responses, len(header.levels), header.start_step).next_step


def _update_posterior(study: Study, session: LiveSession, fits: FitCache) -> PersonPosterior:
    """Return the posterior after the answers of `session`. Only those since the last call are added."""
    answered = session.state.answered
    if session.posterior is None or answered[: len(session.posterior_trials)] != session.posterior_trials:
        session.posterior, session.posterior_trials = _predict_posterior(study, session, fits), []
    if new_trials := answered[len(session.posterior_trials) :]:
        levels = np.log10([session.convert_to_configured_unit(study, trial.concentration) for trial in new_trials])
        responses = np.array([trial.response.correct for trial in new_trials], int)
        session.posterior, session.posterior_trials = (
            session.posterior.condition_on_responses(levels, responses),
            answered,
        )
    return session.posterior


def _predict_posterior(study: Study, session: LiveSession, fits: FitCache) -> PersonPosterior:
    """Return the posterior at the start of `session`. Its history is current even if the panel's fit is not."""
    name, cached = session.header.panellist, fits.get_start_fit(study, session.header.odorant)
    fit = cached.fit
    cohort = {
        name,
        *(study.normalize_panellist(tray.panellist) for tray in (session.plan.trays if session.plan else ())),
    }
    priors = fit.get_priors(name, len(cohort - fit.sessions.keys()))
    if (threshold_prior := compute_cross_odorant_priors(fit, cached.other_odorants, [name]).get(name)) is not None:
        priors = priors._replace(threshold=threshold_prior)
    history = group_sessions_by_panellist(list_trials_so_far(study, session, [])).get(name, [])
    return compute_person_posterior(fit.grid, priors, history).advance_session()
