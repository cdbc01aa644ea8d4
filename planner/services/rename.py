"""Renaming a panellist, a cohort or an odorant in every file that planner has written."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from planner.bench.entry_sheet_editing import EDITABLE_SHEET_NAMES, RowCells, iter_entry_sheets
from planner.bench.pack_files import build_regeneration_writes
from planner.bench.pack_layout import GENERATED_FILE_NAMES, list_packs
from planner.config import document
from planner.config.validation import validate_settings
from planner.domain.panellist import Panellist
from planner.domain.plan import Plan, format_session_label
from planner.domain.trial import SessionKey
from planner.errors import ConflictError, InvalidInputError, NotFoundError, UserError
from planner.filesystem import FileWrites, read_bytes
from planner.hints import format_parameter
from planner.storage.audit_log import Change, EventType
from planner.storage.cohort_file import get_cohort_path, serialize_trials
from planner.storage.corrections_file import serialize_corrections
from planner.storage.ingest_history import TrialRevision
from planner.storage.layout import AUDIT_LOG_FILE, CORRECTIONS_FILE, MAX_STORED_BYTES, SETTINGS_FILE
from planner.storage.live_files import build_header_writes
from planner.storage.name_index import NameIndex, validate_name
from planner.storage.plan_file import PLAN_FILE, get_session_directory, serialize_plan
from planner.storage.repository import Study
from planner.storage.transaction import run_transaction
from planner.tabular.decoding import decode_text
from planner.text import normalize_name, normalize_text

_PACK_FILE_NAMES = (*GENERATED_FILE_NAMES, *EDITABLE_SHEET_NAMES)

EntityKind = Literal["panellist", "cohort", "odorant"]
"""What is renamed. It is also the name of the field, and of the column, that holds the name."""


class RenameResult(NamedTuple):
    """Both names as the study spells them, the number of renamed trials, and the files that were written."""

    kind: EntityKind
    old_name: str
    new_name: str
    trial_count: int
    written_paths: list[Path]


def rename_entity(
    study_directory: Path | str, kind: EntityKind, old_name: str, new_name: str, reason: str, merge: bool = False
) -> RenameResult:
    """Rename the `kind` of entity called `old_name` to `new_name`, log that with `reason`, and return the effects.

    If `new_name` exists already, the two are irreversibly merged with `merge`; without it, that is an error.
    """

    def rename_in_study(study: Study) -> tuple[RenameResult, FileWrites]:
        renamer = _Renamer(study, kind, old_name, new_name)
        writes = renamer.build_writes(reason, merge)
        trial_count = sum(getattr(trial, kind) == renamer.old_name for trial in study.trials)
        written_paths = [path for path, content in writes.items() if content is not None]
        return RenameResult(kind, renamer.old_name, renamer.new_name, trial_count, written_paths), writes

    return run_transaction(study_directory, rename_in_study)


class _Renamer:
    """Computes the content of each kind of file after one renaming."""

    def __init__(self, study: Study, kind: EntityKind, old_name: str, new_name: str) -> None:
        self._study, self._kind = study, kind
        # Declared names are those in the settings file or the panel file. Stored names are those of trials.
        if kind == "odorant":
            self._declared_names = set(study.settings.odorants)
        else:
            self._declared_names = {getattr(member, kind) for member in study.members}
        self._stored_names = {getattr(trial, kind) for trial in study.trials}
        self._stored_names.update(getattr(header, kind) for header in study.unfinished_headers.values())
        plans = study.plans_by_directory.values()
        if kind == "panellist":
            planned_names = {tray.panellist for plan in plans for tray in plan.trays}
        else:
            planned_names = {getattr(plan, kind) for plan in plans}
        names = [*self._declared_names, *self._stored_names]
        names += map(NameIndex(names).normalize_name, planned_names)
        name_index = NameIndex(names)
        try:
            match, new_name = name_index.find_name(old_name), validate_name(normalize_text(new_name), f"new {kind}")
        except ValueError as error:
            # The advice to fill in a cell does not apply to an argument.
            raise InvalidInputError(f"{str(error).partition('. Fill')[0]}.", "invalid_name", kind=kind) from None
        if match is None:
            raise NotFoundError(
                f"The study has no {kind} '{old_name}'.{name_index.suggest_name(old_name)} Check the name.",
                f"unknown_{kind}",
                name=old_name,
            )
        self.old_name = match
        existing = (name for name in names if name != match and normalize_name(name) == normalize_name(new_name))
        self.new_name = next(existing, new_name)
        self._is_old_name = cache(lambda name: name_index.normalize_name(name) == match)

    def build_writes(self, reason: str, merge: bool) -> FileWrites:
        """Return all writes. The panel or settings file comes last, so that an interrupted run can be repeated."""
        study = self._study
        if self.old_name == self.new_name:
            return {}
        change = self._set_name(Change("", "", "", None, None, EventType.RENAMED, self.old_name, self.new_name))
        renamed_log = study.audit_log._replace(rows=list(map(self._rename_record, study.audit_log.rows)))
        extended_log = renamed_log.append_changes([change], reason)
        # The log is written first, so it ends with this change already if an earlier run was interrupted.
        is_resumed = extended_log.has_repeated_tail(1)
        if not is_resumed:
            self._validate_merge(merge)
        writes: FileWrites = {study.directory / AUDIT_LOG_FILE: (renamed_log if is_resumed else extended_log).content}
        writes |= self._build_session_writes() | self._build_history_writes()
        corrections = list(map(self._rename_record, study.concentration_corrections))
        if corrections != study.concentration_corrections:
            writes[study.directory / CORRECTIONS_FILE] = serialize_corrections(corrections)
        for header in study.unfinished_headers.values():
            if (renamed_header := self._rename_record(header)) != header:
                writes |= build_header_writes(study.directory, renamed_header)
        writes |= self._build_cohort_writes()
        if self.old_name in self._declared_names:
            writes |= self._build_settings_writes() if self._kind == "odorant" else self._build_panel_writes()
        return writes

    def _rename_record[Record: NamedTuple](self, record: Record) -> Record:
        """Return `record` with the new name if it has the old one; otherwise unchanged."""
        has_old_name = self._kind in record._fields and self._is_old_name(getattr(record, self._kind))
        return self._set_name(record) if has_old_name else record

    def _set_name[Record: NamedTuple](self, record: Record) -> Record:
        fields: dict[str, Any] = {self._kind: self.new_name}
        return record._replace(**fields)

    def _validate_merge(self, merge: bool) -> None:
        """Raise if both names exist, and they cannot be merged or `merge` is False."""
        kind, old_name, new_name = self._kind, self.old_name, self.new_name
        are_both_declared = {old_name, new_name} <= self._declared_names
        if kind == "odorant" and are_both_declared:
            raise ConflictError(
                f"{SETTINGS_FILE} has both {old_name} and {new_name}. To make them one, first remove {old_name}.",
                "both_odorants_configured",
                old_name=old_name,
                new_name=new_name,
            )
        if collision := next(self._iter_colliding_sessions(), None):
            raise ConflictError(
                f"{old_name} and {new_name} cannot become one {kind}: each has its own "
                f"{format_session_label(*collision)}.",
                "sessions_collide",
                session=collision,
            )
        if not merge and (are_both_declared or {old_name, new_name} <= self._stored_names):
            raise ConflictError(
                f"There is a {kind} {new_name} already. If {old_name} is the same one, add "
                f"{format_parameter('merge')}; that cannot be undone. Otherwise choose another name.",
                "name_in_use",
                name=new_name,
            )

    def _iter_colliding_sessions(self) -> Iterator[SessionKey]:
        """Yield the sessions that exist under both names: with trials of the same panellist, or with a plan."""
        study, names = self._study, {self.old_name, self.new_name}
        attendances = {trial.panellist_session_key for trial in study.trials if getattr(trial, self._kind) in names}
        attendances.update(header.key for header in study.unfinished_headers.values())
        for attendance in sorted(attendances):
            if (renamed := self._rename_record(attendance)) != attendance and renamed in attendances:
                yield SessionKey(renamed.cohort, renamed.odorant, renamed.session)
        keys = {*study.trials_by_session, *study.plans_by_session}
        for key in sorted(keys):
            renamed_key = self._rename_record(key)
            has_plan = key in study.plans_by_session or renamed_key in study.plans_by_session
            if renamed_key != key and renamed_key in keys and has_plan:
                yield key

    def _build_session_writes(self) -> FileWrites:
        """Return the renamed plans, pages and entry sheets. Those of a cohort or an odorant also change directory."""
        study, before = self._study, self._study.plans_by_directory
        after = {directory: self._rename_plan(plan) for directory, plan in before.items()}
        changed_plans = {directory: plan for directory, plan in after.items() if plan != before[directory]}
        writes = build_regeneration_writes(before, after)
        for sheet in iter_entry_sheets(study.directory):
            if content := sheet.apply_edit(self._rename_entry_row):
                writes[sheet.path] = content
        writes |= {directory / PLAN_FILE: serialize_plan(plan) for directory, plan in changed_plans.items()}
        if self._kind == "panellist":
            return writes
        # Deletions come after all the copies, so that an interruption loses nothing.
        deletions: FileWrites = {}
        for source, plan in changed_plans.items():
            target = get_session_directory(study.directory, *plan.key).with_name(source.name)
            # On Windows, two paths that differ only in case are the same directory.
            if normalize_name(str(target)) == normalize_name(str(source)) or not self._can_move_plan(plan, target):
                continue
            directories = dict.fromkeys([source, *(pack.directory for pack in list_packs({source: plan}))])
            pack_paths = [directory / name for directory in directories for name in _PACK_FILE_NAMES]
            for path in filter(Path.exists, [*pack_paths, source / PLAN_FILE]):
                writes[target / path.relative_to(source)] = writes.pop(path, None) or read_bytes(path, MAX_STORED_BYTES)
                deletions[path] = None
        return writes | deletions

    def _can_move_plan(self, plan: Plan, target: Path) -> bool:
        """Return whether the directory `target` has no pack files, except any that an interrupted run wrote."""
        if existing_plan := self._study.plans_by_directory.get(target):
            return existing_plan.id == plan.id
        log_rows = self._study.audit_log.rows
        is_resumed = bool(log_rows) and (log_rows[-1].old, log_rows[-1].new) == (self.old_name, self.new_name)
        return is_resumed or not any((target / name).exists() for name in _PACK_FILE_NAMES)

    def _rename_entry_row(self, row: RowCells) -> RowCells:
        return {self._kind: self.new_name} if self._is_old_name(row.get(self._kind, "")) else {}

    def _rename_plan(self, plan: Plan) -> Plan:
        if self._kind == "panellist":
            return replace(plan, trays=list(map(self._rename_record, plan.trays)))
        if not self._is_old_name(getattr(plan, self._kind)):
            return plan
        return replace(plan, cohort=self.new_name) if self._kind == "cohort" else replace(plan, odorant=self.new_name)

    def _build_history_writes(self) -> FileWrites:
        history = self._study.history
        # Undoing the ingest that added the old name must not remove the existing panellist that it is merged into.
        is_merged_panellist = self._kind == "panellist" and self.new_name in self._declared_names
        writes: FileWrites = {}
        for path in history.ingest_paths:
            record = history.read_record(path)
            renamed = record._replace(
                added={self._rename_record(key): numbers for key, numbers in record.added.items()},
                revised=[TrialRevision(*map(self._rename_record, revision)) for revision in record.revised],
                added_panellists=[
                    self._rename_record(member)
                    for member in record.added_panellists
                    if not (is_merged_panellist and self._is_old_name(member.panellist))
                ],
            )
            if renamed != record:
                writes[path] = renamed.content
        for file in map(self._study.read_undone_trials, history.undone_paths):
            if (trials := list(map(self._rename_record, file.trials))) != file.trials:
                writes[file.path] = serialize_trials({trial.key: trial for trial in trials}.values(), file.style)
        return writes

    def _build_cohort_writes(self) -> FileWrites:
        study = self._study
        cohorts = {trial.cohort for trial in study.trials if getattr(trial, self._kind) == self.old_name}
        if self._kind == "cohort":
            return self._move_cohort_file() if cohorts else {}
        trials = (trial for cohort in cohorts for trial in study.cohort_files[cohort].trials)
        # After an interrupted run, a pending trial may be present under both names.
        return study.build_cohort_writes(
            {trial.key: trial for trial in map(self._rename_record, trials)}.values(), cohorts
        )

    def _move_cohort_file(self) -> FileWrites:
        """Return the writes that move the renamed cohort's trials to the file of its new name."""
        study, source = self._study, self._study.cohort_files[self.old_name]
        existing = study.cohort_files[self.new_name].trials if self.new_name in study.cohort_files else []
        trials = {trial.key: trial for trial in (*existing, *map(self._rename_record, source.trials))}.values()
        if normalize_name(get_cohort_path(study.directory, self.new_name).name) == normalize_name(source.path.name):
            return {source.path: serialize_trials(trials, source.style)}
        # The emptied file preserves the lab's remarks. Without it, a backup copy would be read as the cohort's file.
        is_source_needed = study.cohort_file_copies or source.style.remarks or source.style.title
        source_content = serialize_trials([], source.style) if is_source_needed else None
        return study.build_cohort_writes(trials, [self.new_name]) | {source.path: source_content}

    def _build_panel_writes(self) -> FileWrites:
        members: dict[str, Panellist] = {}
        for member in self._study.members:
            renamed = self._rename_record(member)
            if duplicate := members.get(renamed.panellist):
                # The row that had the new name already takes precedence.
                pair = (renamed, duplicate) if member.panellist == self.new_name else (duplicate, renamed)
                renamed = _merge_members(*pair)
            members[renamed.panellist] = renamed
        return self._study.build_panel_writes(members.values())

    def _build_settings_writes(self) -> FileWrites:
        """Return the settings file with the odorant's key replaced in its text, which preserves comments.

        Each occurrence that looks like a key is tried, until the parsed result has the expected odorants.
        """
        path, old_name, new_name = self._study.directory / SETTINGS_FILE, self.old_name, self.new_name
        text = decode_text(self._study.files[path], path)
        new_key = new_name if re.fullmatch(r"\w[\w ./()%+-]*", new_name) else json.dumps(new_name, ensure_ascii=False)
        expected_odorants = [new_name if name == old_name else name for name in self._study.settings.odorants]
        for match in re.finditer(rf"""(?<![^\s{{,])(["']?){re.escape(old_name)}\1(?= *:)""", text):
            edited_text = text[: match.start()] + new_key + text[match.end() :]
            try:
                if (
                    list(validate_settings(document.parse_document(edited_text, str(path))).odorants)
                    == expected_odorants
                ):
                    return {path: edited_text.encode()}
            except UserError:
                continue
        raise ConflictError(
            f"{path}: change the name {old_name} there yourself, then run this command again.",
            "odorant_key_not_editable",
            path=path,
        )


def _merge_members(primary: Panellist, secondary: Panellist) -> Panellist:
    """Return `primary` with its empty cells filled from `secondary`. It is excluded if either is."""
    extra = dict(secondary.extra_cells) | {header: cell for header, cell in primary.extra_cells if cell}
    return primary._replace(excluded=primary.excluded or secondary.excluded, extra_cells=tuple(extra.items()))
