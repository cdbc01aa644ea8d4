"""The transactions that move a finished session into its cohort's file, take it out again, and close a plan."""

from collections.abc import Sequence
from pathlib import Path

from planner.domain import live_session
from planner.domain.live_session import Retraction, SessionHeader, build_trials
from planner.domain.plan import Plan
from planner.domain.trial import Trial
from planner.errors import ConflictError
from planner.filesystem import FileWrites, is_file_locked
from planner.hints import format_action_name
from planner.services.live_session.enrolment import build_kit_header, find_unfinished_session, get_next_visit_number
from planner.services.live_session.session import LiveSession
from planner.services.live_session.study_index import get_index
from planner.services.record_responses import build_response_writes
from planner.storage.audit_log import Change, EventType, create_closure_change
from planner.storage.cohort_file import serialize_trials
from planner.storage.ingest_history import LIVE_SOURCE
from planner.storage.layout import AUDIT_LOG_FILE
from planner.storage.live_files import build_creation_writes, build_deletion_writes, get_pending_path
from planner.storage.plan_file import PLAN_FILE
from planner.storage.rack_times import build_rack_time_writes
from planner.storage.repository import Study


def build_storage_writes(study: Study, session: LiveSession, may_write_cohort_file: bool = True) -> FileWrites:
    """Return the writes that store `session` and delete its journal; none if it is no longer unfinished in `study`.

    Its trials go to a pending file if the cohort's file is locked, or if `may_write_cohort_file` is False.
    """
    if (header := study.unfinished_headers.get(session.header.id)) is None:
        return {}
    index, completed = get_index(study), session.state.completed
    if plan := index.plans.get(header.plan_id):
        header = header._replace(session=plan.session)
    else:
        header = header._replace(plan_id="", tray=None)
        if index.list_sitting_trials(header):
            # A sheet has taken the number meanwhile.
            header = header._replace(session=get_next_visit_number(study, header.panellist, header.odorant))
    is_shared_with_sheet = plan is not None and study.is_current_plan(plan)
    trials, overruled = _partition_trials(
        build_trials(header, completed), index.list_sitting_trials(header) if is_shared_with_sheet else []
    )
    writes = (
        study.build_log_writes(overruled, "The ingested sheet has another answer than the screen.") if overruled else {}
    )
    if plan and plan.has_rack and completed:
        times = {presentation.rack_set or 0: response.time for presentation, response in completed}
        writes |= build_rack_time_writes(study.directory, plan.rack_id, times)
    if trials:
        merge, trial_writes = build_response_writes(_select_related_files(study, header), trials, LIVE_SOURCE)
        file = study.cohort_files.get(header.cohort)
        if file and file.path in trial_writes and (not may_write_cohort_file or is_file_locked(file.path)):
            del trial_writes[file.path]
            trial_writes |= _build_pending_writes(study, file.path, list(merge.updated.values()))
        writes |= trial_writes
    return writes | build_deletion_writes(study.directory, [header.id])


def list_writable_pending_cohorts(study: Study) -> list[str]:
    """Return the cohorts of `study` that have pending trials, and whose file is no longer locked."""
    names = {path.name for path in study.pending_paths}
    files = study.cohort_files.items() if names else ()
    return [cohort for cohort, file in files if file.path.name in names and not is_file_locked(file.path)]


def build_retraction_writes(study: Study, session: LiveSession) -> FileWrites:
    """Return the write that logs the retraction of the last response of `session`."""
    header = study.unfinished_headers.get(session.header.id, session.header)
    (trial,) = build_trials(header, session.state.completed[-1:])
    # `Study.build_log_writes` would omit a second, equal retraction.
    log = study.audit_log.append_changes([_create_retraction_change(trial)], "Taken back during the session.")
    return {study.directory / AUDIT_LOG_FILE: log.content}


def build_discarding_writes(study: Study, session: LiveSession) -> FileWrites:
    """Return the writes that log every response of the unfinished `session` as taken back, and delete it."""
    if (header := study.unfinished_headers.get(session.header.id)) is None:
        return {}
    changes = list(map(_create_retraction_change, build_trials(header, session.state.completed)))
    writes = study.build_log_writes(changes, "The session was discarded.")
    return writes | build_deletion_writes(study.directory, [header.id])


def build_reopening_writes(study: Study, session_id: str, now: float) -> FileWrites:
    """Return the writes that make the stored kit session `session_id` unfinished again, without its last response."""
    session = get_index(study).find_stored_session(session_id)
    if session is None or (header := _rebuild_kit_header(study, session, now)) is None:
        raise ConflictError(
            f"This session is stored and cannot be reopened. Correct its answers with {format_action_name('amend')}.",
            "session_finished",
        )
    events = [event for trial in session.state.completed for event in trial]
    # The journal comes before the cohort file: until that is written, the session still counts as stored.
    writes = build_retraction_writes(study, session)
    writes |= build_creation_writes(study.directory, header, [*events, Retraction(len(session.stored_trials), now)])
    remaining = (trial for trial in study.cohort_files[header.cohort].trials if trial.live_session_id != session_id)
    writes |= study.build_cohort_writes(remaining, [header.cohort])
    for path in reversed(study.history.ingest_paths):
        if list(study.history.read_record(path).added) == [header.key]:
            return writes | {path: None}
    return writes


def build_closure_writes(study: Study, plan: Plan) -> FileWrites:
    """Return the write that closes `plan`; none if no tray of it accepts a session."""
    index = get_index(study)
    if not any(index.is_tray_open(plan, tray) for tray in plan.trays):
        return {}
    return study.build_log_writes([create_closure_change(plan)], "Closed by the technician.")


def _partition_trials(trials: Sequence[Trial], stored: Sequence[Trial]) -> tuple[list[Trial], list[Change]]:
    """Return those of `trials` for which a sheet has `stored` no answer, and a change for each that it overrules."""
    answered = {trial.trial: trial for trial in stored if trial.correct is not None or trial.original_response}
    overruled = [
        _create_retraction_change(trial, other.response_label)
        for trial in trials
        if trial.correct is not None
        and (other := answered.get(trial.trial))
        and (trial.correct != other.correct or trial.chosen_position not in (None, other.chosen_position))
    ]
    return [trial for trial in trials if trial.trial not in answered], overruled


def _create_retraction_change(trial: Trial, new_response: str | None = None) -> Change:
    return Change(*trial.key, EventType.RETRACTED, trial.response_label, new_response)


def _select_related_files(study: Study, header: SessionHeader) -> Study:
    """Return a private copy of `study` without the other cohorts' files, which storing `header` does not depend on."""
    # Copies of cohort files, and names that Excel has rewritten, are recognized by comparison with other files.
    if study.cohort_file_copies or study.members != study.panel_file.members:
        return Study(study.directory, study.files, study)
    trials = study.trials_by_odorant.get(header.odorant, ())
    cohorts = {header.cohort, *(trial.cohort for trial in trials if trial.panellist == header.panellist)}
    omitted = {file.path for cohort, file in study.cohort_files.items() if cohort not in cohorts}
    omitted.update(path / PLAN_FILE for path, plan in study.plans_by_directory.items() if plan.cohort not in cohorts)
    return Study(study.directory, {path: data for path, data in study.files.items() if path not in omitted}, study)


def _build_pending_writes(study: Study, cohort_path: Path, trials: Sequence[Trial]) -> FileWrites:
    path = get_pending_path(study.directory, cohort_path)
    pending = study.read_undone_trials(path).trials if path in study.files else []
    return {path: serialize_trials({trial.key: trial for trial in (*pending, *trials)}.values())}


def _rebuild_kit_header(study: Study, session: LiveSession, now: float) -> SessionHeader | None:
    """Return a header that continues the stored `session`; None unless it is an unchanged, latest one with a kit."""
    old, trials = session.header, session.stored_trials
    odorant = study.settings.odorants.get(old.odorant)
    if not (odorant and odorant.kit) or old.plan_id or old.panellist not in study.cohort_by_panellist:
        return None
    new = build_kit_header(study, old.panellist, old.odorant, now)
    is_changed = any(
        trial.excluded or trial.original_response or (trial.trial, trial.live_session_id) != (number, old.id)
        for number, trial in enumerate(trials, 1)
    )
    has_same_rules = (new.procedure, new.unit, new.protocol) == (old.procedure, old.unit, old.protocol)
    is_latest = new.session == old.session + 1 and not find_unfinished_session(study, old.panellist, old.odorant)
    if is_changed or not (has_same_rules and is_latest) or trials[0].entered_concentration not in new.levels:
        return None
    first_step = len(new.levels) - new.levels.index(trials[0].entered_concentration)
    start_step = first_step if new.procedure == live_session.STAIRCASE else 0
    return new._replace(id=old.id, cohort=old.cohort, session=old.session, date=old.date, start_step=start_step)
