"""Detecting trials and corrections that are in the ingest history or the audit log, but not in the cohort files.

The usual cause is that a user has restored an older copy of a cohort file.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import groupby, islice
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from planner.domain import units
from planner.domain.concentration_corrections import apply_corrections
from planner.domain.plan import format_session_label
from planner.domain.trial import PanellistSessionKey, SessionKey, Trial
from planner.errors import UserError
from planner.formatting import format_count, format_list
from planner.hints import format_action, format_parameter
from planner.storage.audit_log import Change, EventType, format_log_value
from planner.storage.audit_state import parse_logged_number
from planner.storage.entry_sheet_answers import has_answers
from planner.storage.exclusions import ExclusionScopes
from planner.storage.ingest_history import LIVE_SOURCE, TrialRevision
from planner.storage.layout import AUDIT_LOG_FILE
from planner.storage.name_index import NameIndex
from planner.storage.repository import Study

MAX_LISTED_CORRECTIONS = 12


class MissingTrials(NamedTuple):
    """The `trial_count` trials of one panellist's session that were ingested from `sheets` and are no longer stored."""

    panellist: str
    trial_count: int
    sheets: tuple[str, ...]


class _RecordedSession(NamedTuple):
    """A panellist's session in the history: by trial number, the sheets that last wrote it and its last revision."""

    sheets: dict[int, list[str]]
    revisions: dict[int, TrialRevision]


def find_missing_trials(study: Study) -> dict[SessionKey, list[MissingTrials]]:
    """Return, by session, the trials that an ingest added, filled in or swapped, and that are not stored that way."""
    recorded = _read_recorded_sessions(study)
    stored: defaultdict[PanellistSessionKey, list[Trial]] = defaultdict(list)
    for key, trials in study.trials_by_session.items() if recorded else ():
        for panellist, panellist_trials in groupby(trials, attrgetter("panellist")):
            stored[PanellistSessionKey(panellist, *key)] += panellist_trials
    unrecorded: defaultdict[str, list[PanellistSessionKey]] = defaultdict(list)
    for entry in sorted(stored.keys() - recorded.keys()):
        unrecorded[study.audit_state.former_names.get(("panellist", entry.panellist), entry.panellist)].append(entry)
    missing: defaultdict[SessionKey, list[MissingTrials]] = defaultdict(list)
    # A live session that is being stored may be in the history, which is not part of the snapshot, before its trials.
    unfinished_keys = {header.key for header in study.unfinished_headers.values()}
    for entry, (sheets_by_trial, revisions) in recorded.items():
        if entry in unfinished_keys:
            continue
        stored_key = entry if entry in stored else _extract_renamed_session(study, entry, unrecorded)
        intact_numbers = {
            trial.trial
            for trial in (stored[stored_key] if stored_key else ())
            if not (revisions and _is_revision_lost(trial, revisions.get(trial.trial)))
        }
        if missing_numbers := sheets_by_trial.keys() - intact_numbers:
            sheet_names = (name for number in sorted(missing_numbers) for name in sheets_by_trial[number])
            sheets = tuple(dict.fromkeys(sheet_names))
            missing[SessionKey(*entry[1:])].append(MissingTrials(entry.panellist, len(missing_numbers), sheets))
    return dict(sorted(missing.items()))


def _read_recorded_sessions(study: Study) -> dict[PanellistSessionKey, _RecordedSession]:
    """Return each panellist's session in the ingest history, with its names in the study's spelling."""
    normalize_cohort = cache(NameIndex(study.cohorts).normalize_name)
    normalize_odorant = cache(NameIndex(study.settings.odorants).normalize_name)
    recorded: defaultdict[PanellistSessionKey, _RecordedSession] = defaultdict(lambda: _RecordedSession({}, {}))

    def get_session(key: PanellistSessionKey) -> _RecordedSession:
        names = study.normalize_panellist(key.panellist), normalize_cohort(key.cohort), normalize_odorant(key.odorant)
        return recorded[PanellistSessionKey(*names, key.session)]

    for path in study.history.ingest_paths:
        # A damaged record must not block an analysis. The commands that need it report it.
        with suppress(UserError):
            record = study.history.read_record(path)
            for key, numbers in record.added.items():
                get_session(key).sheets.update(dict.fromkeys(numbers, record.sheets))
            for revision in record.revised:
                session = get_session(revision.after.panellist_session_key)
                session.sheets[revision.after.trial] = record.sheets
                session.revisions[revision.after.trial] = revision
    return recorded


def _is_revision_lost(trial: Trial, revision: TrialRevision | None) -> bool:
    """Return whether the stored `trial` is still skipped, or on its former tray, although `revision` changed that."""
    if revision is None:
        return False
    before, after = revision
    is_skipped = trial.correct is None and not trial.original_response and before.correct is None
    return (is_skipped and after.correct is not None) or (bool(before.tray) and trial.tray == before.tray != after.tray)


def _extract_renamed_session(
    study: Study, recorded: PanellistSessionKey, unrecorded: dict[str, list[PanellistSessionKey]]
) -> PanellistSessionKey | None:
    """Remove from `unrecorded`, which is by panellist, and return the session that is `recorded` under other names.

    The cohort may differ. The panellist and the odorant may differ only if the study no longer has that name.
    """
    is_known_odorant = recorded.odorant in study.settings.odorants or recorded.odorant in study.trials_by_odorant
    is_known_panellist = bool(study.panellist_names.find_excel_variants(recorded.panellist))
    for panellist in [recorded.panellist] if is_known_panellist else unrecorded:
        for stored in unrecorded.get(panellist, ()):
            odorant = study.audit_state.former_names.get(("odorant", stored.odorant))
            is_same_odorant = recorded.odorant in (stored.odorant, odorant) or not is_known_odorant
            if stored.session == recorded.session and is_same_odorant:
                unrecorded[panellist].remove(stored)
                return stored
    return None


def describe_data_loss(study: Study) -> list[str]:
    """Return a warning for each session that has lost trials, and for each lost correction, with its remedy."""
    warnings, exclusions = [], ExclusionScopes(study)
    for key, missing in find_missing_trials(study).items():
        if included := [entry for entry in missing if not exclusions.get_scope(key, entry.panellist)]:
            warnings.append(_describe_missing_trials(study, key, included))
    commands = dict.fromkeys(_find_lost_corrections(study)) if study.audit_log.rows else {}
    warnings += (
        f"A correction that {AUDIT_LOG_FILE} records is missing from the cohort's file, so results do not include "
        f"it. Put the newest copy of that file back, or apply the correction again with: {suggestion}"
        for suggestion in islice(commands, MAX_LISTED_CORRECTIONS)
    )
    if len(commands) > MAX_LISTED_CORRECTIONS:
        warnings.append(f"Also missing: {format_count(len(commands) - MAX_LISTED_CORRECTIONS, 'more correction')}.")
    return warnings


def _describe_missing_trials(study: Study, key: SessionKey, missing: list[MissingTrials]) -> str:
    """Return the warning for the trials that are `missing` from the session `key`."""
    sheets = list(dict.fromkeys(name for entry in missing for name in entry.sheets))
    panellists = [entry.panellist for entry in missing]
    remedy = f"ingest {format_list(sheets)} again with the same options; a sheet with no sessions needs "
    remedy += f"{format_parameter('session', key.session)}."
    if paths := _find_entry_sheets(study, key, sheets):
        remedy = f"run: {format_action('ingest', *paths)}"
    alternative = ". Answers from screens have no other copy." if LIVE_SOURCE in sheets else f", or {remedy}"
    trial_count = sum(entry.trial_count for entry in missing)
    return (
        f"Missing from the cohort's file: {format_count(trial_count, 'ingested trial')} of "
        f"{format_session_label(*key)} ({format_list(panellists)}). Results do not include them. An older copy of the "
        "file may have been put back. If you removed them on purpose, exclude them to end this warning. To restore "
        f"them, put the newest copy back in the cohorts folder{alternative}"
    )


def _find_entry_sheets(study: Study, key: SessionKey, names: list[str]) -> list[Path]:
    """Return the filled entry sheets of the session `key` that have these `names`; [] if a name has no such sheet."""
    plan = study.plans_by_session.get(key)
    if plan is None:
        return []
    directories = [
        path for path, other in study.plans_by_directory.items() if other.id in (plan.joint_plan_ids or [plan.id])
    ]
    paths = []
    for path in sorted(path for directory in directories for path in directory.rglob("*") if path.name in names):
        with suppress(UserError):
            if has_answers(path, plan):
                paths.append(path)
    return paths if {path.name for path in paths} == set(names) else []


def _find_lost_corrections(study: Study) -> Iterator[str]:
    """Yield the command that repeats each logged exclusion or amendment that the stored trials contradict."""
    for (panellist, key), reason in study.audit_state.current_exclusions.items():
        if key is None:
            # For a member of the panel, panel.csv holds the exclusion, so the trials need not.
            if panellist in study.cohort_by_panellist:
                continue
            trials = [trial for trial in study.trials if trial.panellist == panellist]
        else:
            trials = [trial for trial in study.trials_by_session.get(key, ()) if panellist in ("", trial.panellist)]
        # A trial that was included by editing the file, with a 0, still has its `excluded_with`.
        if any(not trial.excluded and not trial.exclusion_scope for trial in trials):
            yield format_action("exclude", panellist=panellist or None, **(key._asdict() if key else {}), reason=reason)
    for key, rows_by_trial in study.audit_state.current_amendments.items():
        for trial in study.trials_by_session.get(key, ()) if key.odorant in study.settings.odorants else ():
            if rows := rows_by_trial.get((trial.panellist, trial.trial)):
                yield from _find_lost_amendments(study, trial, rows)


def _find_lost_amendments(study: Study, trial: Trial, rows: list[Change]) -> Iterator[str]:
    """Yield an amend command for each field of `trial` that has a value which its log `rows` have replaced."""
    for field, stored_value in ((EventType.CORRECT, trial.correct), (EventType.CONCENTRATION, trial.concentration)):
        field_rows = [row for row in rows if row.event_type == field]
        value = parse_logged_number(format_log_value(stored_value))
        if not any(parse_logged_number(row.old) == value for row in field_rows):
            continue
        expected, reason = parse_logged_number(field_rows[-1].new), field_rows[-1].reason
        if expected == value:
            continue
        if field == EventType.CORRECT or expected is None:
            response = "skipped" if expected is None else int(expected)
            yield format_action("amend", **trial.key._asdict(), correct=response, reason=reason)
        elif units.is_same_concentration(
            apply_corrections(trial, study.get_actual_concentrations(trial.session_key, trial.unit)).concentration,
            expected,
        ):
            yield format_action(
                "amend",
                **trial.session_key._asdict(),
                concentration=trial.entered_concentration,
                to=expected,
                reason=reason,
            )
        else:
            yield format_action("amend", **trial.key._asdict(), to=expected, reason=reason)
