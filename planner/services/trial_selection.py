"""Selecting and replacing the stored trials that an amendment or an exclusion applies to."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from planner.domain.plan import format_session_label
from planner.domain.trial import SessionKey, Trial
from planner.errors import InvalidInputError, NotFoundError
from planner.filesystem import FileWrites
from planner.formatting import format_list
from planner.hints import format_action, format_parameter
from planner.storage.queries import select_cohorts_and_odorants
from planner.storage.repository import Study


class TrialFilter(NamedTuple):
    """Criteria that select trials. Names are as the user typed them, and None matches any value."""

    panellist: str | None = None
    cohort: str | None = None
    odorant: str | None = None
    session: int | None = None
    trial: int | None = None


def select_session(
    study: Study, trial_filter: TrialFilter, missing_sessions: Sequence[SessionKey] = ()
) -> tuple[SessionKey, list[Trial]]:
    """Return the key and the selected trials of the only session that `find_sessions` finds; several are an error."""
    matches = find_sessions(study, trial_filter, missing_sessions)
    if len(matches) > 1:
        raise build_ambiguity_error(matches)
    return next(iter(matches.items()))


def find_sessions(
    study: Study, trial_filter: TrialFilter, missing_sessions: Sequence[SessionKey] = ()
) -> dict[SessionKey, list[Trial]]:
    """Return the stored trials that `trial_filter` selects, by session. No matching session is an error.

    A session matches with no trials if the filter names no panellist and no trial, or if it is in
    `missing_sessions`, whose trials were ingested but are no longer in the cohort's file.
    """
    cohorts, odorants = select_cohorts_and_odorants(study, trial_filter.cohort, trial_filter.odorant)
    panellist = trial_filter.panellist and study.resolve_panellist(trial_filter.panellist)
    is_whole_session = panellist is None and trial_filter.trial is None
    corrected_sessions = (correction.key for correction in study.concentration_corrections if not correction.plan_id)
    known_sessions = {*study.trials_by_session, *study.plans_by_session, *missing_sessions, *corrected_sessions}
    candidates = sorted(key for key in known_sessions if key.cohort in cohorts and key.odorant in odorants)
    matches = {}
    for key in candidates:
        if trial_filter.session not in (None, key.session):
            continue
        trials = [
            trial
            for trial in study.trials_by_session.get(key, [])
            if panellist in (None, trial.panellist) and trial_filter.trial in (None, trial.trial)
        ]
        if trials or is_whole_session or key in missing_sessions:
            matches[key] = trials
    if not matches:
        attended_sessions = [
            key
            for key in candidates
            if any(trial.panellist == panellist for trial in study.trials_by_session.get(key, ()))
        ]
        raise _build_no_match_error(trial_filter, panellist, attended_sessions)
    return matches


def build_ambiguity_error(keys: Iterable[SessionKey]) -> InvalidInputError:
    """Return the error for a filter that matches all the sessions `keys`, where exactly one is required."""
    keys = list(keys)
    return InvalidInputError(
        f"That could be any of {_format_sessions(keys, 6)}. Say which, with {format_parameter('cohort')}, "
        f"{format_parameter('odorant')} and {format_parameter('session')}.",
        "ambiguous_session",
        sessions=keys,
    )


def build_replacement_writes(study: Study, replacements: Mapping[Trial, Trial]) -> FileWrites:
    """Return the cohort files that change when each key of `replacements` is replaced with its value."""
    cohorts = {old.cohort for old, new in replacements.items() if old != new}
    trials = (replacements.get(trial, trial) for cohort in cohorts for trial in study.cohort_files[cohort].trials)
    return study.build_cohort_writes(trials, cohorts)


def _build_no_match_error(
    trial_filter: TrialFilter, panellist: str | None, attended_sessions: list[SessionKey]
) -> NotFoundError:
    """Return the error for a filter that matches nothing. `attended_sessions` hold trials of `panellist`."""
    criteria = ", ".join(f"{name} {value}" for name, value in trial_filter._asdict().items() if value is not None)
    remedy = f"See what there is with: {format_action('status')}"
    if attended_sessions and trial_filter.session not in {None, *(key.session for key in attended_sessions)}:
        labels = _format_sessions(attended_sessions, 8)
        remedy = f"Give the session's number as on the ballot. {panellist} has sat {labels}."
    return NotFoundError(
        f"Nothing is stored for {criteria or 'this study'}. {remedy}",
        "no_matching_trials",
        trial_filter=trial_filter,
        attended_sessions=attended_sessions,
    )


def _format_sessions(keys: Iterable[SessionKey], max_count: int) -> str:
    return format_list((f"({format_session_label(*key)})" for key in keys), max_count)
