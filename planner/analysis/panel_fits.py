"""Fitting the panel model to a study's stored trials."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter

import numpy as np

from planner.config.settings import Settings
from planner.design.next_session import create_empty_fit, find_finished_panellists
from planner.domain.protocols import GUESS_RATES
from planner.domain.trial import Trial
from planner.inference.hierarchical.panel import PanelFit
from planner.inference.psychometric.grid import Session
from planner.storage.repository import Study

_SESSION_FIELDS = attrgetter("panellist", "session_key", "protocol")


def group_sessions_by_panellist(trials: Iterable[Trial]) -> dict[str, list[Session]]:
    """Return each panellist's sessions, without skipped trials.

    `trials` must be in the order of `Study.get_included_trials`.
    """
    sessions: dict[str, list[Session]] = {}
    answered_trials = (trial for trial in trials if trial.correct is not None)
    for (panellist, session_key, protocol), session_trials in groupby(answered_trials, _SESSION_FIELDS):
        rows = ((trial.concentration, trial.correct, trial.is_from_counts) for trial in session_trials)
        concentrations, correct, counted = zip(*rows, strict=True)
        # Trials that were entered as counts have no serving order, so carry-over cannot be modelled for them.
        is_ordered = not any(counted)
        session = Session(
            np.log10(concentrations), np.array(correct, int), GUESS_RATES[protocol], is_ordered, session_key
        )
        sessions.setdefault(panellist, []).append(session)
    return sessions


def fit_trials(settings: Settings, odorant: str, trials: Sequence[Trial]) -> PanelFit:
    """Return the fit of `odorant` to `trials`, which must be in the order of `Study.get_included_trials`."""
    fit = create_empty_fit(settings, settings.odorants[odorant], (trial.concentration for trial in trials))
    for panellist, sessions in group_sessions_by_panellist(trials).items():
        if settings.odorants[odorant].kit:
            # Every session uses the same solutions, so their error does not average out.
            fit.add_sessions(panellist, [session._replace(batch=odorant) for session in sessions])
        else:
            fit.add_sessions(panellist, sessions)
    return fit


def fit_odorant(study: Study, odorant: str) -> PanelFit:
    """Return the fit to the included trials of `odorant`, from all of the cohorts in `study`."""
    return fit_trials(study.settings, odorant, study.get_included_trials(odorant))


def apply_stopping_rule(study: Study, odorant: str, stop_ratio: float) -> set[str]:
    """Return the panellists of `study` who need no more sessions of `odorant` at this `stop_ratio`."""
    fit = fit_odorant(study, odorant)
    return find_finished_panellists(fit, fit.sessions, stop_ratio)
