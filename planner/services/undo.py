"""Undoing the most recent ingest."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from planner.domain.concentration_corrections import apply_corrections
from planner.domain.panellist import Panellist
from planner.domain.plan import Plan
from planner.domain.trial import PanellistSessionKey, SessionKey, Trial
from planner.errors import NotFoundError
from planner.filesystem import FileWrites
from planner.formatting import format_count, format_list
from planner.hints import format_action_name
from planner.storage.audit_log import Change, EventType, create_closure_change, list_trial_changes
from planner.storage.cohort_file import serialize_trials
from planner.storage.ingest_history import IngestRecord, TrialRevision
from planner.storage.layout import AUDIT_LOG_FILE, PANEL_FILE
from planner.storage.name_index import NameIndex
from planner.storage.repository import Study
from planner.storage.transaction import run_transaction


class UndoResult(NamedTuple):
    """The effects of undoing the ingest `record`. The removed trials are saved in the file `archive_path`."""

    record: IngestRecord
    removed_trial_counts: dict[SessionKey, int]
    reverted_changes: list[Change]
    removed_members: list[Panellist]
    reopened_plans: list[Plan]
    archive_path: Path
    remaining_ingest_count: int
    notes: list[str]


@dataclass
class _TrialRollback:
    """The effects of an undo on the study's trials. Only trials of `cohorts` are affected."""

    cohorts: set[str]
    remaining: list[Trial] = field(default_factory=list)
    removed: list[Trial] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    # The trials whose response is not reverted, because it was amended after the ingest.
    amended_later: list[Trial] = field(default_factory=list)


def undo_last_ingest(study_directory: Path | str, reason: str, dry_run: bool = False) -> UndoResult:
    """Remove the trials and panellists that the last ingest added, restore what it overwrote, and return the effects.

    `reason` is written to the audit log. With `dry_run`, nothing is written.
    """

    def undo_in_study(study: Study) -> tuple[UndoResult, FileWrites]:
        if not study.history.ingest_paths:
            raise NotFoundError(
                "There is no ingest to undo. To leave out answers that are stored, use "
                f"{format_action_name('exclude')}.",
                "no_ingest_to_undo",
            )
        result, writes = _undo_ingest(study, study.history.ingest_paths[-1], reason)
        return result, {} if dry_run else writes

    return run_transaction(study_directory, undo_in_study)


def _undo_ingest(study: Study, record_path: Path, reason: str) -> tuple[UndoResult, FileWrites]:
    record = study.history.read_record(record_path)
    rollback = _revert_trials(study, record)
    reverted_changes = list(dict.fromkeys(rollback.changes))
    removed_members, retained_members = _partition_added_members(study, record, rollback.remaining)
    removed_counts = Counter(trial.session_key for trial in rollback.removed)

    closed_plans = [
        plan
        for key, plan in study.plans_by_session.items()
        if plan.id in study.audit_state.closed_plan_ids and (key in removed_counts or plan.id in record.closed_plan_ids)
    ]

    ingest_label = f"{record_path.stem} of {record.time}"
    changes = [
        *(Change("", *key, None, EventType.UNDONE, trial_count, 0) for key, trial_count in removed_counts.items()),
        *(
            Change(member.panellist, member.cohort, "", None, None, EventType.UNDONE, "listed", None)
            for member in removed_members
        ),
        *reverted_changes,
        *(create_closure_change(plan, is_closed=False) for plan in closed_plans),
        Change("", "", "", None, None, EventType.UNDONE, ingest_label, None),
    ]
    # Ingest numbers are unique, so a log that ends with this one was written by an interrupted run.
    is_logged = bool(study.audit_log.rows) and study.audit_log.rows[-1].old == ingest_label
    writes = {} if is_logged else study.build_log_writes(changes, reason)

    # The archive is written even if empty, which reserves the ingest's number. An interrupted run may have written it.
    archive_path = study.history.get_undone_path(record_path)
    archived = study.read_undone_trials(archive_path).trials if archive_path in study.history.undone_paths else []
    writes[archive_path] = serialize_trials({trial.key: trial for trial in (*archived, *rollback.removed)}.values())
    writes |= study.build_cohort_writes(rollback.remaining, rollback.cohorts & study.cohort_files.keys())
    if removed_names := {member.panellist for member in removed_members}:
        writes |= study.build_panel_writes(member for member in study.members if member.panellist not in removed_names)
    writes[record_path] = None

    # The log now reopens these, and this snapshot is not used again.
    study.audit_state.closed_plan_ids -= {plan.id for plan in closed_plans}
    reopened_keys = [*removed_counts, *(plan.key for plan in closed_plans)]
    result = UndoResult(
        record=record,
        removed_trial_counts=dict(removed_counts),
        reverted_changes=reverted_changes,
        removed_members=removed_members,
        reopened_plans=_list_reopened_plans(study, reopened_keys, rollback),
        archive_path=archive_path,
        remaining_ingest_count=len(study.history.ingest_paths) - 1,
        notes=_describe_exceptions(rollback, retained_members),
    )
    return result, writes


def _revert_trials(study: Study, record: IngestRecord) -> _TrialRollback:
    cohort_index, odorant_index = NameIndex(study.cohorts), NameIndex(study.settings.odorants)

    def normalize_key(key: PanellistSessionKey) -> PanellistSessionKey:
        cohort, odorant = cohort_index.normalize_name(key.cohort), odorant_index.normalize_name(key.odorant)
        return PanellistSessionKey(study.normalize_panellist(key.panellist), cohort, odorant, key.session)

    added_numbers = {normalize_key(key): set(numbers) for key, numbers in record.added.items()}
    revisions = {
        (normalize_key(revision.after.panellist_session_key), revision.after.trial): revision
        for revision in record.revised
    }
    rollback = _TrialRollback({key.cohort for key in added_numbers} | {key.cohort for key, _ in revisions})
    for trial in study.trials:
        if trial.cohort not in rollback.cohorts:
            rollback.remaining.append(trial)
        elif trial.trial in added_numbers.get(trial.panellist_session_key, ()):
            rollback.removed.append(trial)
        elif revision := revisions.get((trial.panellist_session_key, trial.trial)):
            if revision.before.tray not in (None, revision.after.tray):
                on_former_tray = _find_swapped_trial(study, revision.before, trial.session_key, revisions.values())
                reverted = trial.replace_ballot(on_former_tray)
            else:
                reverted = _revert_revision(study, trial, revision)
            rollback.remaining.append(reverted)
            rollback.changes += list_trial_changes(trial, reverted)
            if reverted.response_label != revision.before.response_label:
                rollback.amended_later.append(trial)
        else:
            rollback.remaining.append(trial)
    return rollback


def _find_swapped_trial(study: Study, before: Trial, key: SessionKey, revisions: Iterable[TrialRevision]) -> Trial:
    """Return the trial `before` a swap of trays in the session `key`, with any amendment made after the `revisions`."""
    unamended = {after._replace(extra_cells=()) for _, after in revisions}
    for trial in study.trials_by_session[key]:
        is_amended = (
            bool(trial.original_response or trial.is_amended_individually)
            and trial._replace(extra_cells=()) not in unamended
        )
        if (trial.tray, trial.trial) == (before.tray, before.trial) and is_amended:
            return trial
    if before.is_amended_individually:
        return before
    return apply_corrections(before, study.get_actual_concentrations(key, before.unit))


def _revert_revision(study: Study, trial: Trial, revision: TrialRevision) -> Trial:
    """Return the stored `trial` as it was before `revision`, except in the fields that have been amended since."""
    before, after = revision
    is_response_unamended = (trial.response_label, trial.original_response) == (
        after.response_label,
        after.original_response,
    )
    if before.response_label != after.response_label and is_response_unamended:
        trial = trial._replace(
            correct=before.correct,
            chosen_position=before.chosen_position,
            target_position=before.target_position,
            tray=before.tray,
            original_response=before.original_response,
        ).copy_live_fields(before)
    if trial.date == after.date:
        trial = trial._replace(date=before.date)
    if trial.unit != before.unit:
        before = study.convert_trial(before, trial.unit)
    if before.concentration != after.concentration == trial.concentration:
        trial = trial._replace(
            concentration=before.concentration,
            nominal_concentration=before.nominal_concentration,
            is_amended_individually=before.is_amended_individually,
        )
        if not trial.is_amended_individually:
            trial = apply_corrections(trial, study.get_actual_concentrations(trial.session_key, trial.unit))
    return trial


def _partition_added_members(
    study: Study, record: IngestRecord, remaining_trials: list[Trial]
) -> tuple[list[Panellist], list[Panellist]]:
    """Return the panellists that `record` added, as (removed, retained). Those with other trials or data stay."""
    added_names = {study.normalize_panellist(member.panellist) for member in record.added_panellists}
    added = [member for member in study.members if member.panellist in added_names]
    respondents = {trial.panellist for trial in remaining_trials} if added else set()
    respondents.update(header.panellist for header in study.unfinished_headers.values())
    retained = {
        member.panellist: member
        for member in added
        if member.panellist in respondents or any(cell for _, cell in member.extra_cells)
    }
    return [member for member in added if member.panellist not in retained], list(retained.values())


def _list_reopened_plans(study: Study, keys: Iterable[SessionKey], rollback: _TrialRollback) -> list[Plan]:
    """Return the plans of the sessions `keys` that are open after `rollback`."""
    trials_by_session: dict[SessionKey, list[Trial]] = {key: [] for key in keys}
    cohorts = {key.cohort for key in trials_by_session}
    for trial in rollback.remaining:
        if trial.cohort in cohorts and trial.session_key in trials_by_session:
            trials_by_session[trial.session_key].append(trial)
    return [
        plan
        for key, trials in trials_by_session.items()
        if (plan := study.plans_by_session.get(key)) and study.is_plan_open(plan, trials)
    ]


def _describe_exceptions(rollback: _TrialRollback, retained_members: list[Panellist]) -> list[str]:
    """Return notes on the later corrections that the undo discards, and on what it does not revert."""
    notes = []
    corrected_trials = [
        trial
        for trial in rollback.removed
        if trial.original_response or trial.is_amended_individually or trial.exclusion_scope in ("sitting", "session")
    ]
    if corrected_trials:
        names = format_list(dict.fromkeys(trial.panellist for trial in corrected_trials))
        notes.append(
            f"{format_count(len(corrected_trials), 'trial')} taken out had been amended or excluded ({names}). That "
            "holds again if the same answers are stored in the same session; otherwise repeat it from "
            f"{AUDIT_LOG_FILE}."
        )
    if rollback.amended_later:
        labels = format_list(
            f"{trial.panellist}'s trial {trial.trial} of session {trial.session}" for trial in rollback.amended_later
        )
        notes.append(f"Amended after that ingest, and so left as they are: {labels}.")
    if retained_members:
        names = format_list(member.panellist for member in retained_members)
        notes.append(f"Left in {PANEL_FILE}, since more has been recorded of them: {names}.")
    return notes
