"""Assigning the files in cohorts/ to cohorts, and detecting copies, so that no trial is counted twice."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import NamedTuple

from planner.domain.trial import Trial
from planner.errors import ConflictError, InvalidInputError
from planner.filesystem import sanitize_filename
from planner.hints import format_action_name
from planner.storage.cohort_file import CohortFile
from planner.storage.excel_recovery import is_excel_rewrite
from planner.storage.name_index import PanelNameIndex
from planner.text import normalize_name


class CohortFiles(NamedTuple):
    """Each cohort's file, by the cohort's name in panel.csv, and the copies, whose trials are not part of the study."""

    by_cohort: dict[str, CohortFile]
    copies: list[CohortFile]


def classify_cohort_files(
    files: Iterable[CohortFile], cohort_names: PanelNameIndex, panel_cohorts: Iterable[str]
) -> CohortFiles:
    """Return `files` as cohorts' files and copies. `cohort_names` indexes `panel_cohorts`, those in panel.csv.

    A file whose name agrees with its cohort column belongs to that cohort. Any other is classified by its content.
    """
    cohort_by_stem = {_get_normalized_stem(name): name for name in panel_cohorts}
    by_cohort: dict[str, CohortFile] = {}
    copies = []
    mismatched_files = []
    for file in files:
        stem = normalize_name(file.path.stem)
        matching_cohorts = [name for name in file.cohorts if _get_normalized_stem(name) == stem]
        if matching_cohorts:
            _assign_file(by_cohort, file, matching_cohorts[0], cohort_names)
        elif not file.trials or (not file.cohorts and stem in cohort_by_stem):
            _assign_file(by_cohort, file, cohort_by_stem.get(stem, file.path.stem), cohort_names)
        else:
            mismatched_files.append(file)

    assigned_stems = {normalize_name(file.path.stem) for file in by_cohort.values()}
    assigned_trials = (trial for file in by_cohort.values() for trial in file.trials)
    assigned_sessions = _count_session_fingerprints(assigned_trials if mismatched_files else ())
    # Files that are named after a cohort go first, so that their copies are recognized.
    for file in sorted(mismatched_files, key=lambda file: not cohort_names.find_excel_variants(file.path.stem)):
        stem = file.path.stem
        cohort_in_cells = file.cohorts[0] if file.cohorts else ""
        is_unassigned_variant = any(name not in by_cohort for name in cohort_names.find_excel_variants(stem))
        cohort_in_name = cohort_by_stem.get(normalize_name(stem)) or (stem if is_unassigned_variant else "")
        sessions = _count_session_fingerprints(file.trials)
        # A sanitized file name ends in "~" and a checksum.
        is_rewritten_by_excel = is_excel_rewrite(stem.partition("~")[0], cohort_in_cells)
        is_mostly_duplicate = 2 * (sessions & assigned_sessions).total() > sessions.total()
        has_other_file = (
            _get_normalized_stem(cohort_in_cells) in assigned_stems
            or cohort_names.normalize_name(cohort_in_cells) in by_cohort
        )
        if cohort_in_name and is_mostly_duplicate and not is_rewritten_by_excel:
            raise ConflictError(
                f"{file.path}: is a copy of another cohort's file, under the name that cohort {cohort_in_name}'s own "
                "needs. Give it another name.",
                "cohort_filename_taken",
                path=file.path,
                cohort=cohort_in_name,
            )
        if not cohort_in_name and (is_mostly_duplicate or has_other_file):
            copies.append(file)
        elif cohort_in_name or is_rewritten_by_excel or not cohort_in_cells:
            _assign_file(by_cohort, file, cohort_in_name or (cohort_in_cells if "~" in stem else stem), cohort_names)
            assigned_sessions += sessions
        else:
            raise ConflictError(
                f"{file.path}: holds cohort {cohort_in_cells}'s answers, and no other file does. Name it "
                f"{sanitize_filename(cohort_in_cells)}.csv. To give the cohort another name, use "
                f"{format_action_name('rename')} afterwards.",
                "misnamed_cohort_file",
                path=file.path,
                cohort=cohort_in_cells,
            )
    return CohortFiles({name: _set_cohort(file, name, by_cohort) for name, file in by_cohort.items()}, copies)


def _get_normalized_stem(cohort: str) -> str:
    """Return the stem of the default file name of `cohort`, normalized for comparison."""
    return normalize_name(sanitize_filename(cohort))


def _assign_file(by_cohort: dict[str, CohortFile], file: CohortFile, name: str, cohort_names: PanelNameIndex) -> None:
    """Add `file` to `by_cohort`, under the panel's spelling of the cohort `name`. An empty file never displaces one."""
    try:
        cohort = cohort_names.match_stored_name(name)
    except ValueError as error:
        raise InvalidInputError(f"{file.path}: {error}.", "ambiguous_name", path=file.path, name=name) from None
    if not file.trials and cohort in by_cohort:
        return
    if cohort in by_cohort and by_cohort[cohort].trials:
        raise ConflictError(
            f"{file.path}: is a second file for cohort {cohort}, beside {by_cohort[cohort].path.name}. If they are two "
            "cohorts, list both in panel.csv. If one is a backup, add the word backup to its name.",
            "duplicate_cohort_file",
            path=file.path,
            cohort=cohort,
        )
    by_cohort[cohort] = file


def _count_session_fingerprints(trials: Iterable[Trial]) -> Counter[object]:
    """Count the panellists' sessions in `trials` by the values that survive amendments and a change of cohort."""
    rows_by_session = defaultdict(set)
    for trial in trials:
        row = trial.trial, trial.entered_concentration, trial.with_original_response.correct, trial.target_position
        rows_by_session[trial.panellist_session_key].add(row)
    return Counter((key.panellist, key.odorant, key.session, frozenset(rows)) for key, rows in rows_by_session.items())


def _set_cohort(file: CohortFile, cohort: str, by_cohort: Mapping[str, CohortFile]) -> CohortFile:
    """Return `file` with all trials in `cohort`: the file's name has priority over its cohort column."""
    if file.cohorts == [cohort] and all(map(attrgetter("cohort"), file.trials)):
        return file
    trials = [trial._replace(cohort=cohort) for trial in file.trials]
    if len(file.cohorts) > 1:
        other_files = [by_cohort[name] for name in file.cohorts if name != cohort and name in by_cohort]
        other_keys = {trial.key for other_file in other_files for trial in other_file.trials}
        has_repeated_keys = len({trial.key for trial in trials}) < len(trials)
        if has_repeated_keys or any(trial.key in other_keys for trial in file.trials):
            raise ConflictError(
                f"{file.path}: has rows of cohorts {' and '.join(file.cohorts[:2])}, and some trials are stored "
                "twice. Remove the rows that were pasted in, so that no answer counts twice.",
                "trials_stored_twice",
                path=file.path,
                cohorts=file.cohorts,
            )
    return file._replace(trials=trials)
