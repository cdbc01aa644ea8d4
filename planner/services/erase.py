"""Erasing a panellist who has withdrawn consent.

Their data is removed from everything that planner wrote. Files and text that the lab wrote are never changed, but are
listed if they may contain the name.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from planner.bench.entry_sheet_editing import EditableEntrySheet, RowCells, iter_entry_sheets
from planner.bench.pack_files import build_regeneration_writes
from planner.bench.pack_layout import GENERATED_FILE_NAMES, list_packs
from planner.domain.plan import Plan, Tray
from planner.domain.trial import ExtraCells
from planner.filesystem import LOCK_FILENAME, TEMPORARY_FILE_PATTERN, FileWrites
from planner.storage.audit_log import Change, EventType
from planner.storage.cohort_file import CohortFile, serialize_trials
from planner.storage.layout import (
    AUDIT_LOG_FILE,
    CORRECTIONS_FILE,
    HISTORY_DIRECTORY,
    LIVE_DIRECTORY,
    LIVE_LOCK_FILE,
    PANEL_FILE,
    REPORT_MANIFEST_FILE,
    REVISION_FILE,
    SETTINGS_FILE,
)
from planner.storage.live_files import build_deletion_writes, list_orphaned_journals
from planner.storage.name_index import NameIndex
from planner.storage.name_search import NAME_IN_CONTENT, Mention, NameSearch
from planner.storage.plan_file import PLAN_FILE, serialize_plan
from planner.storage.rack_times import get_rack_times_path
from planner.storage.repository import Study
from planner.storage.stored_table import TableStyle
from planner.storage.transaction import complete_writes, run_transaction
from planner.tabular.decoding import decode_text
from planner.text import normalize_name

# Simulation reports contain no real panellist's data.
_SIMULATION_REPORT_PREFIX = "simulated-"
# The glob prefixes of the directories in which an interrupted transaction can leave temporary files.
_WRITTEN_DIRECTORIES = ("", "cohorts/", "reports/", f"{HISTORY_DIRECTORY}/", "sessions/**/", f"{LIVE_DIRECTORY}/**/")


class EraseResult(NamedTuple):
    """The erased `panellist`, the number of their trials, the affected files, and the `mentions` that remain."""

    panellist: str
    trial_count: int
    rewritten_paths: list[Path]
    deleted_paths: list[Path]
    mentions: list[Mention]


def erase_panellist(study_directory: Path | str, panellist: str, dry_run: bool = False) -> EraseResult:
    """Irreversibly remove the trials, trays and rows of `panellist`, and return the affected files.

    Reports are deleted, since they can be generated again. With `dry_run`, nothing is written.
    """

    def erase_in_study(study: Study) -> tuple[EraseResult, FileWrites]:
        eraser = _Eraser(study, panellist)
        writes = complete_writes(study, eraser.build_writes())
        result = EraseResult(
            panellist=eraser.panellist,
            trial_count=sum(trial.panellist == eraser.panellist for trial in study.trials),
            rewritten_paths=[path for path, content in writes.items() if content is not None],
            deleted_paths=[path for path, content in writes.items() if content is None],
            mentions=eraser.find_mentions(writes),
        )
        return result, {} if dry_run else writes

    return run_transaction(study_directory, erase_in_study)


class _Eraser:
    """Computes the content of each kind of file without one panellist. Call `build_writes`, then `find_mentions`."""

    def __init__(self, study: Study, name: str) -> None:
        self._study = study
        self._ingest_records = {path: study.history.read_record(path) for path in study.history.ingest_paths}
        self._undone_files = [study.read_undone_trials(path) for path in study.history.undone_paths]
        self._entry_sheets = list(iter_entry_sheets(study.directory))
        # A panellist who has left the panel may remain only in a plan, in the history or in the audit log.
        recorded_names = {
            *(tray.panellist for plan in study.plans_by_directory.values() for tray in plan.trays),
            *(trial.panellist for file in self._undone_files for trial in file.trials),
            *(key.panellist for record in self._ingest_records.values() for key in record.added),
            *(row.panellist for row in study.audit_log.rows if row.panellist),
            *(header.panellist for header in study.live_headers.values()),
        }
        spellings = {normalize_name(spelling): spelling for spelling in map(study.normalize_panellist, recorded_names)}
        self.panellist = spellings.get(normalize_name(name)) or study.resolve_panellist(name)
        name_index = NameIndex(
            [*study.cohort_by_panellist, *{trial.panellist for trial in study.trials}, *spellings.values()]
        )
        self._is_erased = cache(lambda spelling: name_index.normalize_name(spelling) == self.panellist)
        former_names = [
            str(row.old)
            for row in study.audit_log.rows
            if row.event_type == EventType.RENAMED and self._is_erased(row.panellist)
        ]
        self._search = NameSearch([self.panellist, *former_names])
        # For each file that planner writes: the text that the lab has added to it, which stays and must be searched.
        self._user_texts: dict[Path, Iterable[str]] = {}

    def build_writes(self) -> FileWrites:
        """Return all writes. The cohort and panel files come last, so that an interrupted run can be repeated."""
        return (
            self._build_report_deletions()
            | self._build_live_session_deletions()
            | self._build_entry_sheet_writes()
            | self._build_plan_writes()
            | self._build_history_writes()
            | self._build_table_writes()
        )

    def find_mentions(self, writes: FileWrites) -> list[Mention]:
        """Return the files and directories that may still contain the name after `writes`, sorted by path."""
        study, root = self._study, self._study.directory
        files_without_user_text = [
            root / CORRECTIONS_FILE,
            root / REPORT_MANIFEST_FILE,
            root / LOCK_FILENAME,
            root / LIVE_LOCK_FILE,
            root / REVISION_FILE,
            *study.pending_paths,
            *build_deletion_writes(root, study.live_headers),
            *(get_rack_times_path(root, plan.rack_id) for plan in study.plans_by_directory.values()),
            *(directory / PLAN_FILE for directory in study.plans_by_directory),
            *map(study.history.get_spare_trays_path, study.plans_by_directory.values()),
        ]
        if self._search.is_numeric:
            # A number in the settings is a value, unless it is in a comment.
            settings_path = root / SETTINGS_FILE
            self._user_texts[settings_path] = re.findall("#.*", decode_text(study.files[settings_path], settings_path))
        mentions = [
            Mention(path, NAME_IN_CONTENT)
            for path, texts in self._user_texts.items()
            if self._search.matches_cells(texts)
        ]
        mentions += self._search.search_directory(root, {*writes, *self._user_texts, *files_without_user_text})
        deleted_paths = {path for path, content in writes.items() if content is None}
        return sorted({mention.path: mention for mention in mentions if mention.path not in deleted_paths}.values())

    def _build_report_deletions(self) -> FileWrites:
        """Any generated report may depend on the panellist's trials, and any temporary file may contain them."""
        report_directory = self._study.open_report_directory()
        reports = report_directory.list_generated_files()
        self._user_texts |= dict.fromkeys(reports, ())
        temporary_files = [
            path
            for prefix in _WRITTEN_DIRECTORIES
            for path in self._study.directory.glob(prefix + TEMPORARY_FILE_PATTERN)
        ]
        return dict.fromkeys(temporary_files) | report_directory.build_deletions(
            path for path in reports if not path.name.startswith(_SIMULATION_REPORT_PREFIX)
        )

    def _build_live_session_deletions(self) -> FileWrites:
        """An orphaned journal has no name, so it may be the panellist's."""
        study = self._study
        session_ids = [header.id for header in study.live_headers.values() if self._is_erased(header.panellist)]
        writes = build_deletion_writes(study.directory, session_ids)
        # A journal that is being created has no header yet, but then the transaction runs again under the lock.
        return writes | dict.fromkeys(list_orphaned_journals(study.directory))

    def _build_entry_sheet_writes(self) -> FileWrites:
        writes: FileWrites = {}
        for sheet in self._entry_sheets:
            if content := sheet.apply_edit(lambda row: None if self._is_erased_row(row) else {}):
                writes[sheet.path] = content
            if not content and any(map(self._is_erased_row, sheet.rows.values())):
                # The workbook cannot be saved without loss, so it must be reported. A bare number would not be.
                self._user_texts[sheet.path] = [f"{self.panellist}'s rows"]
            else:
                self._user_texts[sheet.path] = self._extract_entry_sheet_texts(sheet, content or sheet.data)
        return writes

    def _build_plan_writes(self) -> FileWrites:
        before = self._study.plans_by_directory
        after = dict(before)
        spare_tray_writes: FileWrites = {}
        plan_writes: FileWrites = {}
        for directory, plan in before.items():
            if not any(self._is_erased(tray.panellist) for tray in plan.trays):
                continue
            trays, unused_trays = self._partition_trays(plan)
            if not trays:
                del after[directory]
                plan_writes[directory / PLAN_FILE] = None
                continue
            after[directory] = replace(plan, trays=trays)
            plan_writes[directory / PLAN_FILE] = serialize_plan(after[directory])
            # A substitute's answers may still be on paper, so the key of an unused tray is saved without its name.
            if unused_trays:
                spare_tray_writes |= self._study.history.build_spare_tray_writes(plan, unused_trays)
        self._user_texts |= {pack.directory / name: () for pack in list_packs(before) for name in GENERATED_FILE_NAMES}
        return spare_tray_writes | build_regeneration_writes(before, after) | plan_writes

    def _build_history_writes(self) -> FileWrites:
        writes: FileWrites = {}
        for path, record in self._ingest_records.items():
            redacted = record._replace(
                sheets=["a sheet" if self._search.matches_text(name) else name for name in record.sheets],
                added={key: numbers for key, numbers in record.added.items() if not self._is_erased(key.panellist)},
                revised=[revision for revision in record.revised if not self._is_erased(revision.after.panellist)],
                added_panellists=[
                    member for member in record.added_panellists if not self._is_erased(member.panellist)
                ],
            )
            if redacted != record:
                writes[path] = redacted.content
            self._user_texts[path] = ()
        return writes | self._build_trial_file_writes(self._undone_files)

    def _build_table_writes(self) -> FileWrites:
        """Return the audit log, the cohort files and the panel file."""
        study = self._study
        log_path, panel_path = study.directory / AUDIT_LOG_FILE, study.directory / PANEL_FILE
        log = study.audit_log._replace(rows=[row for row in study.audit_log.rows if not self._is_erased(row.panellist)])
        erasure = Change("", "", "", None, None, EventType.ERASED, None, None)
        log = log.append_changes([erasure], "A panellist was erased.")
        members = [member for member in study.members if member.panellist != self.panellist]
        reasons = [row.reason for row in log.rows if row.event_type != EventType.ERASED]
        self._user_texts[log_path] = reasons + _list_user_cells(log.style, (row.extra_cells for row in log.rows))
        self._user_texts[panel_path] = _list_user_cells(
            study.panel_file.style, (member.extra_cells for member in members)
        )
        writes: FileWrites = {log_path: log.content}
        writes |= self._build_trial_file_writes(study.cohort_files.values())
        if self.panellist in study.cohort_by_panellist:
            writes |= study.build_panel_writes(members)
        return writes

    def _build_trial_file_writes(self, files: Iterable[CohortFile]) -> FileWrites:
        writes: FileWrites = {}
        for file in files:
            trials = [trial for trial in file.trials if not self._is_erased(trial.panellist)]
            if len(trials) < len(file.trials):
                writes[file.path] = serialize_trials(trials, file.style)
            self._user_texts[file.path] = _list_user_cells(file.style, (trial.extra_cells for trial in trials))
        return writes

    def _extract_entry_sheet_texts(self, sheet: EditableEntrySheet, content: bytes) -> set[str]:
        """Return the texts in `content` except other names, so that erasing "May" does not report "May Li"."""
        names = {row.get(column) for row in sheet.rows.values() for column in ("panellist", "cohort", "odorant")}
        return {text for text in sheet.extract_texts(content) if text not in names or self._is_erased(text)}

    def _partition_trays(self, plan: Plan) -> tuple[list[Tray], list[Tray]]:
        """Return the trays that stay in `plan`, and the erased panellist's trays that nobody has used.

        A tray that a substitute used is the key to the substitute's answers, so it stays under their name.
        """
        trays, unused_trays = [], []
        for tray in plan.trays:
            if not self._is_erased(tray.panellist):
                trays.append(tray)
                continue
            users = list(self._iter_tray_users(plan, tray))
            if substitute := next((name for name in users if name and not self._is_erased(name)), ""):
                trays.append(tray._replace(panellist=self._study.normalize_panellist(substitute)))
            elif not users:
                unused_trays.append(tray)
        return trays, unused_trays

    def _iter_tray_users(self, plan: Plan, tray: Tray) -> Iterator[str]:
        """Yield the names under which answers from `tray` are stored or typed, and any substitute typed for it."""
        is_current = self._study.is_current_plan(plan)
        stored_trials = self._study.trials_by_odorant.get(plan.odorant, [])
        for trials in (stored_trials, *(file.trials for file in self._undone_files)):
            for trial in (trial for trial in trials if trial.tray == tray.number):
                if trial.plan_id == plan.id or (is_current and not trial.plan_id and trial.session_key == plan.key):
                    yield trial.panellist
        for header in self._study.unfinished_headers.values():
            if (header.plan_id, header.tray) == (plan.id, tray.number) and not self._is_erased(header.panellist):
                yield header.panellist
        for row in self._entry_rows_by_tray.get((plan.id, str(tray.number)), ()):
            if row.get("answer") or not self._is_erased_row(row):
                yield row.get("panellist", "")

    def _is_erased_row(self, row: RowCells) -> bool:
        return self._is_erased(row.get("panellist", ""))

    @cached_property
    def _entry_rows_by_tray(self) -> dict[tuple[str, str], list[RowCells]]:
        """The rows of all entry sheets, by plan id and tray number."""
        rows: dict[tuple[str, str], list[RowCells]] = {}
        for sheet in self._entry_sheets:
            for row in sheet.rows.values():
                rows.setdefault((row.get("plan", ""), row.get("tray", "")), []).append(row)
        return rows


def _list_user_cells(style: TableStyle, extras: Iterable[ExtraCells]) -> list[str]:
    """Return the cells that the lab has added to a stored table: its title, remarks and `extras` columns."""
    rows = [*style.title, *style.remarks, *(pair for extra in set(extras) for pair in extra)]
    return [cell for row in rows for cell in row]
