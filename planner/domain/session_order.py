"""The chronological order of each panellist's sessions."""

from collections.abc import Callable, Iterable
from itertools import chain, groupby
from operator import attrgetter

from planner.domain.trial import SessionKey, Trial


def sort_trials_chronologically(trials: Iterable[Trial], get_issue_date: Callable[[SessionKey], str]) -> list[Trial]:
    """Return one odorant's `trials`, sorted by panellist, session and trial number.

    Sessions are in numerical order, unless all of a panellist's sessions have dates and at least one has no plan:
    historical data that is ingested late gets a high number. `get_issue_date` returns the date of a session's plan
    as YYYY-MM-DD, or "" if that is unknown.
    """
    by_number = sorted(
        trials, key=lambda trial: (trial.panellist, trial.cohort_change_count, trial.cohort, trial.session, trial.trial)
    )
    if all(map(_is_planned, filter(attrgetter("date"), by_number))):
        return by_number

    def get_session_date(session: list[Trial]) -> str:
        # The date of a trial from an entry sheet may be only that of its ingest, so the plan's date has priority.
        first_trial = session[0]
        return (_is_planned(first_trial) and get_issue_date(first_trial.session_key)) or first_trial.date

    sorted_trials: list[Trial] = []
    for _, panellist_trials in groupby(by_number, attrgetter("panellist")):
        sessions = [list(group) for _, group in groupby(panellist_trials, attrgetter("cohort", "session"))]
        if not all(_is_planned(session[0]) for session in sessions) and all(map(get_session_date, sessions)):
            sessions.sort(key=get_session_date)
        sorted_trials += chain.from_iterable(sessions)
    return sorted_trials


def _is_planned(trial: Trial) -> bool:
    """Return whether `trial` belongs to an issued plan."""
    return bool(trial.tray or trial.plan_id)
