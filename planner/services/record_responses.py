"""The use case of storing trials. Imported sheets are stored by the same code, `commit_import`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from planner.analysis.guessing_checks import get_low_score_warnings
from planner.analysis.negative_trend import describe_negative_trend, has_negative_trend
from planner.domain.panellist import Panellist
from planner.domain.trial import PanellistSessionKey, SessionKey, Trial
from planner.errors import InvalidInputError
from planner.filesystem import FileWrites
from planner.ingest.merge.result import MergeResult, SessionCounts
from planner.ingest.pipeline import PreparedImport, prepare_trials
from planner.storage.audit_log import Change, create_closure_change, get_timestamp
from planner.storage.ingest_history import LIVE_SOURCE, IngestRecord, TrialRevision
from planner.storage.repository import Study
from planner.storage.transaction import run_transaction


@dataclass
class ImportResult:
    """What storing trials or sheets changed, or in a dry run would change."""

    study_directory: Path
    sessions: dict[SessionKey, SessionCounts]
    # Every incoming trial, whether it is new or not.
    trials: list[Trial]
    new_members: list[Panellist]
    # The amendments that were added to the audit log.
    changes: list[Change]
    # The files that were written, other than the history's.
    files: list[Path]
    # Sentences on how the input was interpreted, and on the parts of it that were not stored.
    notes: list[str]
    ignored: list[str]
    negative_trend_warnings: list[str] = field(default_factory=list)
    low_score_warnings: list[str] = field(default_factory=list)

    def get_total(self, name: str) -> int:
        """Return the sum over all sessions of the count `name`, a field of `SessionCounts`."""
        return sum(getattr(counts, name) for counts in self.sessions.values())


def record_responses(
    study_directory: Path | str,
    trials: Iterable[Trial],
    *,
    source: str = LIVE_SOURCE,
    amend: str | None = None,
    dry_run: bool = False,
) -> ImportResult:
    """Store `trials`, all or none, and return what changed. Storing the same trials again changes nothing.

    Each trial gives its panellist, session, number, nominal concentration, unit, protocol and outcome. Its date
    defaults to today. One from a plan also gives its `tray`, and should give the plan's id as `plan`, so that it is
    stored correctly even if that plan has been replaced meanwhile. Fields that record amendments are ignored, except
    that a trial with a `procedure` may give the delivered concentration beside its `nominal_concentration`.

    `source` names the trials in the history and in messages. `amend` is the reason for overwriting stored answers
    that differ; with None they are an error. `dry_run` writes nothing.

    Invalid trials raise one InvalidInputError, whose `details["problems"]` has a `Problem` for each. Its `line` is the
    trial's position in `trials`, from 1.
    """
    submitted = list(trials)
    if not submitted:
        raise InvalidInputError("There are no trials to store.", "no_trials")
    return commit_import(study_directory, lambda study: prepare_trials(study, submitted, source, amend), dry_run)


def build_response_writes(study: Study, trials: Sequence[Trial], source: str) -> tuple[MergeResult, FileWrites]:
    """Return what `record_responses` would change in `study`, and its writes, for a caller with its own transaction.

    The plans of `study` may be reassigned in memory, so it must not be shared.
    """
    prepared = prepare_trials(study, trials, source, None)
    return prepared.merge, _build_history_writes(study, prepared) | _build_study_writes(study, prepared)


def commit_import(
    study_directory: Path | str, prepare: Callable[[Study], PreparedImport], dry_run: bool
) -> ImportResult:
    """Write what `prepare` returns for the study, in one transaction that can be undone, and return the result.

    `prepare` is called again if another process changes the study meanwhile. `dry_run` writes nothing.
    """

    def build_transaction(study: Study) -> tuple[ImportResult, FileWrites]:
        prepared = prepare(study)
        writes = _build_study_writes(study, prepared)
        result = _build_result(study, prepared, list(writes))
        # The history is written first, so that even an interrupted import can be undone.
        return result, {} if dry_run else _build_history_writes(study, prepared) | writes

    return run_transaction(study_directory, build_transaction)


def _build_study_writes(study: Study, prepared: PreparedImport) -> FileWrites:
    """Return the files to write. The log and the panel come first, so that a rerun after an interruption has them."""
    merge = prepared.merge
    changes = [] if prepared.amend_reason is None else merge.changes
    closures = list(map(create_closure_change, prepared.closed_plans))
    reason = "Its sheet was ingested." if prepared.amend_reason is None else prepared.amend_reason
    writes = (
        {} if prepared.amend_reason is None and not closures else study.build_log_writes(changes + closures, reason)
    )
    if prepared.new_members:
        writes |= study.build_panel_writes([*study.members, *prepared.new_members])
    cohorts = {key.cohort for key in merge.updated}
    return writes | prepared.plan_writes | study.build_cohort_writes((merge.previous | merge.updated).values(), cohorts)


def _build_history_writes(study: Study, prepared: PreparedImport) -> FileWrites:
    """Return the record that undoing this import needs; nothing if it changes nothing."""
    merge = prepared.merge
    if not (merge.updated or prepared.new_members or prepared.closed_plans):
        return {}
    added: dict[PanellistSessionKey, list[int]] = {}
    revisions = []
    for key, trial in merge.updated.items():
        if (previous := merge.previous.get(key)) is None:
            added.setdefault(trial.panellist_session_key, []).append(trial.trial)
        else:
            revisions.append(TrialRevision(previous._replace(extra_cells=()), trial._replace(extra_cells=())))
    dates = sorted({trial.date for trial in merge.updated.values()} - {""})
    record = IngestRecord(get_timestamp(), prepared.sources, added, revisions, list(prepared.new_members), dates)
    closed_plan_ids = tuple(plan.id for plan in prepared.closed_plans)
    return study.history.build_record_writes(record._replace(closed_plan_ids=closed_plan_ids))


def _build_result(study: Study, prepared: PreparedImport, files: list[Path]) -> ImportResult:
    merge = prepared.merge
    result = ImportResult(
        study_directory=study.directory,
        sessions=merge.sessions,
        trials=merge.trials,
        new_members=list(prepared.new_members),
        changes=merge.changes,
        files=files,
        notes=[*prepared.notes, *(f"The plan for {plan.label} is now closed." for plan in prepared.closed_plans)],
        ignored=list(prepared.ignored),
    )
    for name in dict.fromkeys(key.odorant for key in merge.sessions):
        if has_negative_trend(trial for trial in merge.trials if trial.odorant == name):
            result.negative_trend_warnings.append(describe_negative_trend(name))
        trials = _list_included_trials(study, merge, name)
        result.low_score_warnings += get_low_score_warnings(
            trials, study.settings.odorants[name], merge.sessions, study.directory
        )
    return result


def _list_included_trials(study: Study, merge: MergeResult, odorant: str) -> list[Trial]:
    """Return the trials of `odorant` that analyses will use once `merge` has been written to `study`."""
    updated = {key: trial for key, trial in merge.updated.items() if key.odorant == odorant}
    trials = [trial for trial in study.get_included_trials(odorant) if trial.key not in updated]
    return trials + [
        trial for trial in updated.values() if not (trial.excluded or trial.panellist in study.excluded_panellists)
    ]
