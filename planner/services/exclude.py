"""Excluding stored trials from analyses, and including them again. Each change is logged with its reason.

An exclusion has one of three scopes: "sitting" (one panellist in one session), "session" or "panellist". Each is
reversed separately, so including a panellist does not include a session that was excluded for another reason.
"""

from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

from planner.domain.plan import format_session_label
from planner.domain.trial import SessionKey, Trial
from planner.errors import ConflictError, InvalidInputError, NotFoundError
from planner.filesystem import FileWrites
from planner.hints import format_action, format_parameter
from planner.services.trial_selection import TrialFilter, build_replacement_writes, select_session
from planner.storage.audit_log import Change, EventType
from planner.storage.data_loss import find_missing_trials
from planner.storage.exclusions import get_include_parameters, is_session_excluded
from planner.storage.layout import AUDIT_LOG_FILE
from planner.storage.repository import Study
from planner.storage.transaction import run_transaction

_SCOPES_NARROWEST_FIRST = ("sitting", "session", "panellist")


class ExclusionResult(NamedTuple):
    """The `changes` that were logged (one, or none), and the number of trials whose `excluded` flag changed."""

    changes: list[Change]
    trial_count: int


def set_excluded(
    study_directory: Path | str, trial_filter: TrialFilter, reason: str, excluded: bool
) -> ExclusionResult:
    """Exclude what `trial_filter` selects, or include it again if `excluded` is False, and return what changed.

    The filter names a panellist, a session, or both. `reason` is written to the audit log.
    """
    if trial_filter.session is None and (trial_filter.panellist is None or trial_filter.odorant is not None):
        panellist, session, odorant = map(format_parameter, ("panellist", "session", "odorant"))
        raise InvalidInputError(
            f"Name a person ({panellist}), a session ({session}), or both. {odorant} needs {session}.",
            "exclusion_target_required",
        )
    return run_transaction(study_directory, lambda study: _apply_exclusion(study, trial_filter, reason, excluded))


def _apply_exclusion(
    study: Study, trial_filter: TrialFilter, reason: str, excluded: bool
) -> tuple[ExclusionResult, FileWrites]:
    panellist = study.resolve_panellist(trial_filter.panellist) if trial_filter.panellist else ""
    panel_writes: FileWrites = {}
    if trial_filter.session is None:
        scope = "panellist"
        trials = [trial for trial in study.trials if trial.panellist == panellist]
        was_excluded = panellist in study.excluded_panellists
        change = Change(panellist, "", "", None, None, EventType.EXCLUDED, not excluded, excluded)
        panel_writes = _build_panel_writes(study, panellist, excluded)
    else:
        scope = "sitting" if panellist else "session"
        key, trials = _select_ingested_session(study, trial_filter, panellist)
        was_excluded = is_session_excluded(study, key, panellist)
        change = Change(panellist, *key, None, EventType.EXCLUDED, not excluded, excluded)

    if excluded:
        replacements = {trial: _exclude_trial(trial, scope) for trial in trials}
    else:
        excluded_sessions = {key for key in study.trials_by_session if is_session_excluded(study, key)}
        replacements = {
            trial: _include_trial(trial, scope, excluded_sessions, study.excluded_panellists) for trial in trials
        }
    writes = build_replacement_writes(study, replacements) | panel_writes
    changes = [change] if writes or was_excluded != excluded else []
    if not changes and not excluded:
        _reject_other_scope(trials, reason)
    trial_count = sum(old.excluded != new.excluded for old, new in replacements.items())
    return ExclusionResult(changes, trial_count), study.build_log_writes(changes, reason) | writes


def _build_panel_writes(study: Study, panellist: str, excluded: bool) -> FileWrites:
    """Return the panel file with the `excluded` flag of `panellist`, unless it holds that value already."""
    is_changed = (panellist in study.excluded_panellists) != excluded
    needs_column = excluded and not study.panel_file.has_excluded
    if panellist not in study.cohort_by_panellist or not (is_changed or needs_column):
        return {}
    return study.build_panel_writes(
        [member._replace(excluded=excluded) if member.panellist == panellist else member for member in study.members]
    )


def _select_ingested_session(study: Study, trial_filter: TrialFilter, panellist: str) -> tuple[SessionKey, list[Trial]]:
    """Return the selected session and its trials. One whose trials were lost qualifies, to silence that warning."""
    missing_sessions = [
        key
        for key, entries in find_missing_trials(study).items()
        if any(panellist in ("", entry.panellist) for entry in entries)
    ]
    key, trials = select_session(study, trial_filter, missing_sessions)
    if not trials and key not in missing_sessions:
        raise NotFoundError(
            f"{format_session_label(*key)} has no answers.{_suggest_replacement(study, key)}",
            "session_has_no_answers",
            session=key,
        )
    return key, trials


def _suggest_replacement(study: Study, key: SessionKey) -> str:
    """Return a sentence with the action that replaces the plan of the session `key`; '' if it has no plan."""
    if (plan := study.plans_by_session.get(key)) is None:
        return ""
    cohorts = [
        other.cohort for other in study.plans_by_session.values() if other.id in (plan.joint_plan_ids or [plan.id])
    ]
    action = format_action("design", replace=True, cohort=cohorts, odorant=key.odorant, session=key.session)
    return f" To issue it anew: {action}"


def _exclude_trial(trial: Trial, scope: str) -> Trial:
    """Return `trial` excluded. It records only its narrowest scope, since wider ones are also recorded elsewhere."""
    if trial.excluded and trial.exclusion_scope in _SCOPES_NARROWEST_FIRST:
        scope = min(scope, trial.exclusion_scope, key=_SCOPES_NARROWEST_FIRST.index)
    return trial._replace(excluded=True, exclusion_scope=scope)


def _include_trial(
    trial: Trial, scope: str, excluded_sessions: Container[SessionKey], excluded_panellists: Container[str]
) -> Trial:
    """Return `trial` without its exclusion of this `scope`. It stays excluded if a wider scope covers it."""
    if not trial.excluded or trial.exclusion_scope not in (scope, ""):
        return trial
    remaining_scope = ""
    if scope == "sitting" and trial.session_key in excluded_sessions:
        remaining_scope = "session"
    elif scope != "panellist" and trial.panellist in excluded_panellists:
        remaining_scope = "panellist"
    return trial._replace(excluded=bool(remaining_scope), exclusion_scope=remaining_scope)


def _reject_other_scope(trials: list[Trial], reason: str) -> None:
    """Raise if any of `trials` is still excluded after an inclusion that changed nothing."""
    if trial := next((trial for trial in trials if trial.excluded), None):
        action = format_action("include", **dict(get_include_parameters(trial)), reason=reason)
        raise ConflictError(
            f"These answers were left out in another way. Give the same {format_parameter('panellist')} and "
            f"{format_parameter('session')} as then; {AUDIT_LOG_FILE} lists them. For the first: {action}",
            "exclusion_scope_mismatch",
            scope=trial.exclusion_scope,
        )
