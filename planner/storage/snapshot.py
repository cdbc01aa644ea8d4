"""Reading a snapshot of a study's files, and parsing its trials under the names that Excel has not rewritten."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from planner.config import document
from planner.domain.panellist import Panellist
from planner.domain.plan import Plan
from planner.domain.trial import Trial
from planner.errors import InvalidInputError, NotFoundError
from planner.filesystem import read_bytes
from planner.hints import format_action_name, format_parameter
from planner.storage.cohort_directory import CohortFiles, classify_cohort_files
from planner.storage.cohort_file import CohortFile, CohortReader
from planner.storage.excel_recovery import parse_excel_output
from planner.storage.layout import (
    AUDIT_LOG_FILE,
    COHORTS_DIRECTORY,
    CORRECTIONS_FILE,
    LIVE_DIRECTORY,
    MAX_STORED_BYTES,
    PANEL_FILE,
    PENDING_DIRECTORY,
    REPORT_MANIFEST_FILE,
    SESSIONS_DIRECTORY,
    SETTINGS_FILE,
)
from planner.storage.name_index import PanelNameIndex
from planner.storage.pending_trials import merge_pending_trials
from planner.storage.plan_file import PLAN_FILE
from planner.text import normalize_name

# The prefixes of macOS's metadata files and Excel's lock files.
_IGNORED_PREFIXES = (".", "~$")


class PanelAndTrials(NamedTuple):
    """The panel's members and the files in cohorts/, with the same spelling of each name."""

    members: list[Panellist]
    files: CohortFiles
    # The parsed files by path, before classification. Empty if Excel has rewritten a name, as they cannot be reused.
    parsed_files: dict[Path, CohortFile]


def read_snapshot(study_directory: Path) -> dict[Path, bytes]:
    """Return, by path, the content of every file that determines the state of the study in `study_directory`."""
    require_study_files(study_directory)
    contents = ((path, read_snapshot_file(study_directory, path)) for path in iter_snapshot_paths(study_directory))
    return {path: data for path, data in contents if data is not None}


def require_study_files(study_directory: Path) -> None:
    """Raise `NotFoundError` if `study_directory` lacks the settings or the panel."""
    settings_path, panel_path = study_directory / SETTINGS_FILE, study_directory / PANEL_FILE
    if not settings_path.is_file():
        raise NotFoundError(
            f"{study_directory}: holds no {SETTINGS_FILE}. Go to the study's folder, name it with "
            f"{format_parameter('study')}, or start a study with: {format_action_name('init')} FOLDER",
            "missing_study",
            path=study_directory,
        )
    if not panel_path.exists():
        raise NotFoundError(
            f"{panel_path}: is missing. Save a table there with the columns panellist and cohort.",
            "missing_panel",
            path=panel_path,
        )


def iter_snapshot_paths(study_directory: Path) -> Iterator[Path]:
    """Yield the paths of a snapshot of `study_directory`. Each directory is listed only when its turn comes.

    A live session moves from its header to a pending file or a cohort file. Reading in that order cannot miss it.
    """

    def list_files(pattern: str) -> list[Path]:
        paths = (path for path in study_directory.glob(pattern) if not path.name.startswith(_IGNORED_PREFIXES))
        return sorted(paths, key=str)

    yield from (study_directory / SETTINGS_FILE, study_directory / PANEL_FILE)
    optional_paths = (study_directory / name for name in (AUDIT_LOG_FILE, CORRECTIONS_FILE, REPORT_MANIFEST_FILE))
    yield from filter(Path.exists, optional_paths)
    yield from list_files(f"{LIVE_DIRECTORY}/*.json")
    yield from list_files(f"{PENDING_DIRECTORY}/*.csv")
    yield from list_files(f"{COHORTS_DIRECTORY}/*.csv")
    yield from list_files(f"{SESSIONS_DIRECTORY}/*/*/*/{PLAN_FILE}")


def read_snapshot_file(study_directory: Path, path: Path) -> bytes | None:
    """Return the content of `path`; None if it is a live session's file that a server has just deleted."""
    is_settings = path.name == SETTINGS_FILE and path.parent == study_directory
    try:
        return read_bytes(path, document.MAX_BYTES if is_settings else MAX_STORED_BYTES)
    except NotFoundError:
        if path.is_relative_to(study_directory / LIVE_DIRECTORY):
            return None
        raise


def parse_panel_and_trials(
    study_directory: Path,
    files: Mapping[Path, bytes],
    members: list[Panellist],
    normalize_odorant: Callable[[str], str],
    get_plans: Callable[[], Iterable[Plan]],
    get_known_dates: Callable[[], Collection[str]],
    cached_files: Mapping[Path, CohortFile],
) -> PanelAndTrials:
    """Return the cohort files in the snapshot `files` and its panel's `members`, with their original names.

    `normalize_odorant` returns the settings' spelling of an odorant. `get_plans` and `get_known_dates` return the
    stored plans and every ingested date. They are slow, and are called only to recover from Excel's rewriting.
    `cached_files` has the `parsed_files` of an earlier call that are still valid.
    """
    panellist_names = PanelNameIndex(member.panellist for member in members)
    cohort_names = PanelNameIndex(member.cohort for member in members)
    reader = CohortReader(panellist_names.match_stored_name, normalize_odorant, cache(get_known_dates))
    cohorts_directory, pending_directory = study_directory / COHORTS_DIRECTORY, study_directory / PENDING_DIRECTORY
    parsed_files = {
        path: cached_files.get(path) or reader.parse_file(path, data)
        for path, data in files.items()
        if path.name != PLAN_FILE and path.parent in (cohorts_directory, pending_directory)
    }
    merged_files = {path: file for path, file in parsed_files.items() if path.parent == cohorts_directory}
    for pending_file in (file for path, file in parsed_files.items() if path not in merged_files):
        path = cohorts_directory / pending_file.path.name
        file = merged_files.get(path) or pending_file._replace(path=path)
        merged_files[path] = merge_pending_trials(file, pending_file)
    cohort_files = classify_cohort_files(merged_files.values(), cohort_names, {member.cohort for member in members})
    if any(map(_is_possible_excel_output, {name for member in members for name in (member.panellist, member.cohort)})):
        _match_names_in_plans(study_directory, list(get_plans()), panellist_names, cohort_names)
    if not (panellist_names.originals or cohort_names.originals):
        return PanelAndTrials(members, cohort_files, parsed_files)

    def restore_names[Record: (Panellist, Trial)](record: Record) -> Record:
        return record._replace(
            panellist=panellist_names.get_original_name(record.panellist),
            cohort=cohort_names.get_original_name(record.cohort),
        )

    def restore_file(file: CohortFile) -> CohortFile:
        return file._replace(trials=[restore_names(trial) for trial in file.trials])

    by_cohort = {
        cohort_names.get_original_name(name): restore_file(file) for name, file in cohort_files.by_cohort.items()
    }
    copies = [restore_file(file) for file in cohort_files.copies]
    return PanelAndTrials([restore_names(member) for member in members], CohortFiles(by_cohort, copies), {})


def _is_possible_excel_output(name: str) -> bool:
    # The first test is a fast path: Excel's numbers and dates start with a digit, or end as "Jan-27" does.
    return (name[0].isdecimal() or name[-3:-2] in ("-", " ")) and bool(parse_excel_output(normalize_name(name)))


def _match_names_in_plans(
    study_directory: Path, plans: list[Plan], panellist_names: PanelNameIndex, cohort_names: PanelNameIndex
) -> None:
    """Record in the two indices the original spellings in `plans`. Excel never saves a plan, so they are reliable."""
    try:
        for plan in plans:
            cohort_names.match_stored_name(plan.cohort)
            for tray in plan.trays:
                panellist_names.match_stored_name(tray.panellist)
    except InvalidInputError as error:
        raise InvalidInputError(f"{study_directory}: {error}.", error.code, **error.details) from None
