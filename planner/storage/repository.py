"""`Study`: a parsed snapshot of a study directory, with its indices and the writes that would change it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import chain, groupby
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from planner.config import document
from planner.config.settings import Settings
from planner.config.validation import validate_settings
from planner.domain import units
from planner.domain.concentration_corrections import (
    ActualConcentrations,
    ConcentrationCorrection,
    get_actual_concentrations,
)
from planner.domain.live_session import SessionHeader
from planner.domain.panellist import Panellist
from planner.domain.plan import Plan
from planner.domain.session_order import sort_trials_chronologically
from planner.domain.trial import SessionKey, Trial
from planner.errors import ConflictError, InvalidInputError, NotFoundError
from planner.filesystem import FileWrites, lock_directory, read_bytes, write_files
from planner.storage.audit_log import AuditLog, Change, EventType, parse_audit_log
from planner.storage.audit_state import RESTORABLE_COLUMNS, AuditState
from planner.storage.cohort_file import CohortFile, CohortReader, get_cohort_path, serialize_trials
from planner.storage.corrections_file import parse_corrections
from planner.storage.ingest_history import IngestHistory
from planner.storage.layout import (
    AUDIT_LOG_FILE,
    CORRECTIONS_FILE,
    LIVE_DIRECTORY,
    MAX_STORED_BYTES,
    PANEL_FILE,
    PENDING_DIRECTORY,
    SETTINGS_FILE,
)
from planner.storage.live_files import parse_header
from planner.storage.name_index import NameIndex
from planner.storage.panel_file import parse_panel_file
from planner.storage.parsed_files import ParsedFiles
from planner.storage.plan_file import PLAN_FILE, parse_plan
from planner.storage.snapshot import parse_panel_and_trials, read_snapshot
from planner.storage.stored_table import TableStyle
from planner.tabular.csv_format import get_excel_separator
from planner.tabular.decoding import decode_text
from planner.text import normalize_name

if TYPE_CHECKING:
    from planner.storage.report_directory import ReportDirectory


class Study:
    """The study in `directory`, as of the snapshot `files`. Plans, the log and the history are parsed on first use.

    The `build_*_writes` methods return new file contents, which `transaction.run_transaction` applies.
    Files that are unchanged since the `previous` snapshot of the same directory are not parsed again.
    """

    def __init__(self, directory: Path, files: Mapping[Path, bytes], previous: Study | None = None) -> None:
        self.directory, self.files = directory, files
        settings_path, panel_path = directory / SETTINGS_FILE, directory / PANEL_FILE
        self._parsed: ParsedFiles = ParsedFiles(files, previous._parsed if previous else None)
        # The names in a cohort file are parsed to the spellings in these two.
        has_same_names = settings_path in self._parsed.values and panel_path in self._parsed.values
        self.settings = self._parsed.parse_file(settings_path, _parse_settings)
        self.panel_file = self._parsed.parse_file(panel_path, parse_panel_file)
        self._odorant_names = NameIndex(self.settings.odorants)
        members, cohort_files, parsed_cohort_files = parse_panel_and_trials(
            directory,
            files,
            self.panel_file.members,
            normalize_odorant=self._odorant_names.normalize_name,
            get_plans=lambda: self._stored_plans.values(),
            get_known_dates=lambda: self.history.read_session_dates(),
            cached_files=self._parsed.values if has_same_names else {},
        )
        self._parsed.replace_values(CohortFile, parsed_cohort_files)
        self.members: list[Panellist] = members
        self.cohort_by_panellist: dict[str, str] = {member.panellist: member.cohort for member in members}
        self.cohort_files: dict[str, CohortFile] = cohort_files.by_cohort
        self.cohort_file_copies = cohort_files.copies
        # Every stored trial, including excluded ones, in the unit in which it was stored.
        self.trials: list[Trial] = list(chain.from_iterable(file.trials for file in self.cohort_files.values()))
        self._restore_absent_columns()
        if self.panel_file.cohort_column_warning and not (self.trials or self.plans_by_directory):
            raise InvalidInputError(self.panel_file.cohort_column_warning, "unlabelled_cohort_column", path=panel_path)

    @classmethod
    def load_directory(cls, path: Path | str) -> Study:
        """Return the study in the directory at `path`."""
        directory = Path(path).resolve()
        return cls(directory, read_snapshot(directory))

    def update_snapshot(self, files: Mapping[Path, bytes]) -> Study:
        """Return the study as of the later snapshot `files`. If only live headers differ, it shares these indices."""
        changed_paths = [path for path in files.keys() | self.files.keys() if files.get(path) != self.files.get(path)]
        if not changed_paths:
            return self
        if any(path.parent != self.directory / LIVE_DIRECTORY for path in changed_paths):
            return Study(self.directory, files, self)
        study = copy(self)
        study.files, study._parsed = files, ParsedFiles(files, self._parsed)
        for name in ("live_headers", "unfinished_headers", "history"):
            vars(study).pop(name, None)
        return study

    # Names

    @cached_property
    def cohorts(self) -> list[str]:
        """The cohorts in the panel's order, followed by any others that have stored trials."""
        stored_cohorts = (cohort for cohort, file in self.cohort_files.items() if file.trials)
        return list(dict.fromkeys([*self.cohort_by_panellist.values(), *stored_cohorts]))

    @cached_property
    def panellist_names(self) -> NameIndex:
        """The names of the panel's members, and of any other panellists who have stored trials."""
        return NameIndex(chain(self.cohort_by_panellist, map(attrgetter("panellist"), self.trials)))

    @cached_property
    def excluded_panellists(self) -> set[str]:
        """The panellists who are omitted from analyses and plans. The log decides for those not in the panel."""
        logged = {panellist for panellist, key in self.audit_state.current_exclusions if key is None}
        excluded_members = {member.panellist for member in self.members if member.excluded}
        return excluded_members | (logged - self.cohort_by_panellist.keys())

    def normalize_panellist(self, panellist: str) -> str:
        """Return the study's spelling of `panellist`, a name from a plan or the log; the name itself if unknown."""
        return panellist if panellist in self.cohort_by_panellist else self.panellist_names.normalize_name(panellist)

    def normalize_names[Record: (Change, SessionHeader)](self, entry: Record) -> Record:
        """Return `entry` with its panellist, cohort and odorant in the study's spelling."""
        return entry._replace(
            panellist=self.normalize_panellist(entry.panellist),
            cohort=self._cohort_names.normalize_name(entry.cohort),
            odorant=self._odorant_names.normalize_name(entry.odorant),
        )

    def resolve_cohort(self, name: str) -> str:
        """Return the study's spelling of the cohort `name`. Raise `NotFoundError` if there is no such cohort."""
        return _resolve_name(self._cohort_names, name, "cohort", self.directory / PANEL_FILE)

    def resolve_panellist(self, name: str) -> str:
        """Return the study's spelling of the panellist `name`. Raise `NotFoundError` if there is no such panellist."""
        return _resolve_name(self.panellist_names, name, "panellist", self.directory / PANEL_FILE)

    # Trials

    @cached_property
    def trials_by_odorant(self) -> dict[str, list[Trial]]:
        return _group_trials(self.trials, attrgetter("odorant"), str)

    @cached_property
    def trials_by_session(self) -> dict[SessionKey, list[Trial]]:
        return _group_trials(self.trials, attrgetter(*SessionKey._fields), SessionKey._make)

    @cached_property
    def attendance_counts(self) -> defaultdict[str, Counter[str]]:
        """The number of sessions with a response that is not excluded, indexed by [odorant][panellist]."""
        counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for key, trials in self.trials_by_session.items():
            attendees = {trial.panellist for trial in trials if trial.correct is not None and not trial.excluded}
            counts[key.odorant].update(attendees)
        return counts

    def get_included_trials(self, odorant: str, panellist: str | None = None) -> list[Trial]:
        """Return the trials of `odorant` that are not excluded, including skipped ones, in its configured unit.

        They are sorted by panellist, then by session in chronological order, then by trial number. Given a
        `panellist`, only theirs are returned.
        """
        unit, excluded_panellists = self.settings.odorants[odorant].unit, self.excluded_panellists
        trials = [
            trial if trial.unit == unit else self.convert_trial(trial, unit)
            for trial in self.trials_by_odorant.get(odorant, ())
            if panellist in (None, trial.panellist)
            and not trial.excluded
            and trial.panellist not in excluded_panellists
        ]
        return sort_trials_chronologically(
            trials, lambda key: plan.issue_date if (plan := self.plans_by_session.get(key)) else ""
        )

    def convert_trial(self, trial: Trial, unit: str) -> Trial:
        """Return the stored `trial` in `unit`. Raise `ConflictError` if its unit cannot be converted."""
        if units.get_conversion_factor(trial.unit, unit) is None:
            raise ConflictError(
                f"{self.directory / SETTINGS_FILE}: {trial.odorant} is in {unit}, but answers are stored in "
                f"{trial.unit}, which cannot be converted to it. Set its unit back to {trial.unit}, or add it as a new "
                "odorant.",
                "incompatible_stored_unit",
                odorant=trial.odorant,
                unit=unit,
                stored_unit=trial.unit,
            )
        nominal = trial.nominal_concentration and units.convert_concentration(
            trial.nominal_concentration, trial.unit, unit
        )
        concentration = units.convert_concentration(trial.concentration, trial.unit, unit)
        return trial._replace(concentration=concentration, nominal_concentration=nominal, unit=unit)

    # Sessions and plans

    @cached_property
    def plans_by_directory(self) -> dict[Path, Plan]:
        """Every stored plan, including replaced ones, with its cohort and odorant in the study's spelling."""

        def normalize_plan(plan: Plan) -> Plan:
            cohort = self._cohort_names.normalize_name(plan.cohort)
            odorant = self._odorant_names.normalize_name(plan.odorant)
            is_unchanged = (cohort, odorant) == (plan.cohort, plan.odorant)
            return plan if is_unchanged else replace(plan, cohort=cohort, odorant=odorant)

        return {directory: normalize_plan(plan) for directory, plan in self._stored_plans.items()}

    @cached_property
    def plans_by_session(self) -> dict[SessionKey, Plan]:
        """The current plan of each session: the one that its trials name, or else the last one issued for it."""
        plans = self.plans_by_directory.values()
        latest = {plan.key: plan for plan in sorted(plans, key=lambda plan: len(plan.replaced_plan_ids))}
        session_by_id = {trial.plan_id: trial.session for trial in self.trials if trial.plan_id}
        assigned = [replace(plan, session=session_by_id[plan.id]) for plan in plans if plan.id in session_by_id]
        unassigned = {key: plan for key, plan in latest.items() if plan.id not in session_by_id}
        return unassigned | {plan.key: plan for plan in assigned}

    def is_current_plan(self, plan: Plan) -> bool:
        """Return whether `plan` is the plan of its session, rather than one that has been replaced."""
        current_plan = self.plans_by_session.get(plan.key)
        return current_plan is not None and current_plan.id == plan.id

    def is_plan_open(self, plan: Plan, session_trials: Iterable[Trial] | None = None) -> bool:
        """Return whether `plan` awaits its responses: it is current and not closed, and no sheet is stored for it.

        A walk-in's sheet does not close it. Live sessions do, once every tray has one stored.
        `session_trials` substitutes for the session's stored trials, to evaluate a change before it is written.
        """
        if session_trials is None:
            session_trials = self.trials_by_session.get(plan.key, ())
        walk_in_trays = {tray.number for tray in plan.trays if tray.walk_in_number}
        if not self.is_current_plan(plan):
            return False
        stored_trays, has_live_trials = set(), False
        for trial in session_trials:
            if not trial.procedure and trial.tray not in walk_in_trays:
                return False
            stored_trays.add(trial.tray)
            has_live_trials = has_live_trials or bool(trial.procedure)
        is_complete = has_live_trials and all(
            tray.number in stored_trays or self.normalize_panellist(tray.panellist) in self.excluded_panellists
            for tray in plan.trays
        )
        return not is_complete and plan.id not in self.audit_state.closed_plan_ids

    def get_session_numbers(self, cohort: str, odorant: str) -> list[int]:
        """Return the ascending numbers of the sessions of `cohort` with `odorant` that have trials or a plan."""
        return sorted(self._session_numbers.get((cohort, odorant), ()))

    def assign_plan(self, plan: Plan, session: int) -> None:
        """Make `plan` the current plan of the number `session`, in memory, before trials that name it are stored."""
        if self.is_current_plan(plan):
            del self.plans_by_session[plan.key]
        self.plans_by_session[plan.key._replace(session=session)] = replace(plan, session=session)
        self._session_numbers[plan.cohort, plan.odorant].add(session)

    def get_plan_directory(self, plan: Plan) -> Path:
        """Return the directory of the plan.json of `plan`."""
        return self._plan_directories[plan.id, plan.cohort, plan.odorant]

    # Live sessions

    @cached_property
    def live_headers(self) -> dict[str, SessionHeader]:
        """The header of each session in live/, by id, with its names in the study's spelling."""
        directory = self.directory / LIVE_DIRECTORY
        paths = (path for path in self.files if path.name != PLAN_FILE and path.parent == directory)
        headers = (self._parsed.parse_file(path, parse_header) for path in paths)
        return {header.id: self.normalize_names(header) for header in headers}

    @cached_property
    def unfinished_headers(self) -> dict[str, SessionHeader]:
        """Those of `live_headers` whose trials are not stored."""
        stored_ids = set(map(attrgetter("live_session_id"), self.trials)) if self.live_headers else ()
        return {session_id: header for session_id, header in self.live_headers.items() if session_id not in stored_ids}

    @cached_property
    def pending_paths(self) -> list[Path]:
        """The files of trials that are part of `cohort_files`, but are not in those files on disk yet."""
        directory = self.directory / PENDING_DIRECTORY
        return [path for path in self.files if path.name != PLAN_FILE and path.parent == directory]

    # The record of changes

    @cached_property
    def audit_log(self) -> AuditLog:
        path = self.directory / AUDIT_LOG_FILE
        if path not in self.files:
            return AuditLog(style=self.default_table_style)
        return self._parsed.parse_file(path, parse_audit_log)

    @cached_property
    def audit_state(self) -> AuditState:
        return AuditState(self.audit_log.rows, self.normalize_names, self.concentration_corrections)

    @cached_property
    def history(self) -> IngestHistory:
        return IngestHistory(self.directory)

    @cached_property
    def concentration_corrections(self) -> list[ConcentrationCorrection]:
        path = self.directory / CORRECTIONS_FILE
        return parse_corrections(
            path, self.files.get(path), self._cohort_names.normalize_name, self._odorant_names.normalize_name
        )

    def get_actual_concentrations(self, key: SessionKey, unit: str) -> ActualConcentrations:
        """Return the corrected solutions of the session `key`, in `unit`."""
        if not self.concentration_corrections:
            return {}
        plan = self.plans_by_session.get(key)
        return get_actual_concentrations(self._corrections_by_owner.get(plan.id if plan else key, ()), unit)

    def read_undone_trials(self, path: Path) -> CohortFile:
        """Return the file at `path`, one of `history.undone_paths`, with its names in the study's spelling."""
        normalize_cohort, normalize_odorant = self._cohort_names.normalize_name, self._odorant_names.normalize_name
        reader = CohortReader(self.normalize_panellist, normalize_odorant, self.history.read_session_dates)
        file = reader.parse_file(path, read_bytes(path, MAX_STORED_BYTES))
        return file._replace(trials=[trial._replace(cohort=normalize_cohort(trial.cohort)) for trial in file.trials])

    # Writes

    @cached_property
    def default_table_style(self) -> TableStyle:
        """The style of a new CSV file: semicolons only if both panel.csv and this computer's Excel use them."""
        return TableStyle(get_excel_separator() if self.panel_file.style.separator == ";" else ",")

    def build_log_writes(self, changes: Sequence[Change], reason: str) -> FileWrites:
        """Return the write that logs `changes` with `reason`. Put it first, so that no change is ever unrecorded."""
        log = self.audit_log.append_changes(changes, reason)
        # The same change cannot occur twice in succession, so repeated rows are from an interrupted run.
        if not changes or log.has_repeated_tail(len(changes)):
            return {}
        return {self.directory / AUDIT_LOG_FILE: log.content}

    def build_panel_writes(self, members: Iterable[Panellist]) -> FileWrites:
        """Return the write that replaces the panel with `members`."""
        return {self.directory / PANEL_FILE: self.panel_file.serialize_members(members)}

    def build_cohort_writes(self, trials: Iterable[Trial], cohorts: Iterable[str]) -> FileWrites:
        """Return the writes that replace the content of the file of each of `cohorts` with its part of `trials`."""
        trials_by_cohort = _group_trials(trials, attrgetter("cohort"), str)
        copy_names = {normalize_name(file.path.name) for file in self.cohort_file_copies}
        writes: FileWrites = {}
        for cohort in sorted(cohorts):
            file = self.cohort_files.get(cohort)
            path = file.path if file else get_cohort_path(self.directory, cohort)
            if normalize_name(path.name) in copy_names:
                message = f"{path}: is a copy, under the name that cohort {cohort}'s file needs. Rename it."
                raise ConflictError(message, "cohort_filename_taken", path=path, cohort=cohort)
            style = file.style if file else self.default_table_style
            writes[path] = serialize_trials(trials_by_cohort.get(cohort, ()), style)
        return writes

    def open_report_directory(self) -> ReportDirectory:
        """Return reports/ in its current state, which is not part of the snapshot."""
        from planner.storage.report_directory import ReportDirectory

        former_names = {row.old for row in self.audit_log.rows if row.event_type == EventType.RENAMED}
        odorants = {*self.settings.odorants, *self.trials_by_odorant, *former_names}
        return ReportDirectory(self.directory, odorants, {*self.cohorts, *former_names})

    def write_reports(self, reports: Mapping[str, bytes | str]) -> dict[str, Path]:
        """Write all or none of `reports`, which are contents by file name, and return the path for each name."""
        with lock_directory(self.directory):
            self._reject_concurrent_erasure()
            directory = self.open_report_directory()
            paths = {name: directory.get_report_path(name) for name in reports}
            contents = {paths[name]: text.encode() if isinstance(text, str) else text for name, text in reports.items()}
            write_files(directory.build_report_writes(contents, with_semicolons=self.panel_file.style.separator == ";"))
        return paths

    def _reject_concurrent_erasure(self) -> None:
        """Raise `ConflictError` if a panellist was erased after the snapshot, since a report would restore the name."""
        path = self.directory / AUDIT_LOG_FILE
        if path.exists() and (data := read_bytes(path, MAX_STORED_BYTES)) != self.files.get(path):
            logs = self.audit_log, parse_audit_log(path, data)
            count_before, count_after = (sum(row.event_type == EventType.ERASED for row in log.rows) for log in logs)
            if count_after > count_before:
                message = "Someone was erased while this ran, so no report was written. Run the command again."
                raise ConflictError(message, "concurrent_erasure")

    # Private indices

    @cached_property
    def _cohort_names(self) -> NameIndex:
        return NameIndex(self.cohorts)

    @cached_property
    def _stored_plans(self) -> dict[Path, Plan]:
        return {path.parent: self._parsed.parse_file(path, parse_plan) for path in self.files if path.name == PLAN_FILE}

    @cached_property
    def _plan_directories(self) -> dict[tuple[str, str, str], Path]:
        """By (id, cohort, odorant). If a directory was copied, the shortest path is taken to be the original."""
        longest_first = sorted(self.plans_by_directory.items(), key=lambda item: len(str(item[0])), reverse=True)
        return {(plan.id, plan.cohort, plan.odorant): directory for directory, plan in longest_first}

    @cached_property
    def _session_numbers(self) -> defaultdict[tuple[str, str], set[int]]:
        numbers: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
        for key in chain(self.trials_by_session, self.plans_by_session):
            numbers[key.cohort, key.odorant].add(key.session)
        return numbers

    @cached_property
    def _corrections_by_owner(self) -> dict[str | SessionKey, list[ConcentrationCorrection]]:
        corrections: dict[str | SessionKey, list[ConcentrationCorrection]] = {}
        for correction in self.concentration_corrections:
            corrections.setdefault(correction.owner, []).append(correction)
        return corrections

    def _restore_absent_columns(self) -> None:
        """Apply the logged amendments and exclusions whose columns a cohort file or the panel lacks."""
        incomplete = {
            name: file for name, file in self.cohort_files.items() if file.absent_columns & RESTORABLE_COLUMNS
        }
        lacks_excluded = not self.panel_file.has_excluded
        if not (
            incomplete or (lacks_excluded and any(row.event_type == EventType.EXCLUDED for row in self.audit_log.rows))
        ):
            return
        state = self.audit_state
        for cohort, file in incomplete.items():
            self.cohort_files[cohort] = file._replace(trials=state.restore_absent_columns(file))
        self.trials = list(chain.from_iterable(file.trials for file in self.cohort_files.values()))
        if lacks_excluded:
            self.members = [member._replace(excluded=state.is_excluded(member.panellist)) for member in self.members]


def _parse_settings(path: Path, data: bytes) -> Settings:
    return validate_settings(document.parse_document(decode_text(data, path), str(path)))


def _group_trials[Key](
    trials: Iterable[Trial], get_value: Callable[[Trial], Any], create_key: Callable[[Any], Key]
) -> dict[Key, list[Trial]]:
    """Group `trials` by `create_key(get_value(trial))`. Stored trials are sorted, so a key is created once per run."""
    groups: defaultdict[Key, list[Trial]] = defaultdict(list)
    for value, consecutive_trials in groupby(trials, get_value):
        groups[create_key(value)] += consecutive_trials
    return dict(groups)


def _resolve_name(index: NameIndex, name: str, kind: str, panel_path: Path) -> str:
    """Return the spelling of `name` in `index`, which holds names of `kind`: "cohort" or "panellist"."""
    try:
        match = index.find_name(name)
    except InvalidInputError as error:
        raise InvalidInputError(f"{error}.", error.code, **error.details) from None
    if match is None:
        message = f"{panel_path}: has no {kind} '{name}'.{index.suggest_name(name)} Check the name."
        raise NotFoundError(message, f"unknown_{kind}", **{kind: name})
    return match
