"""Trials that count as stored although their cohort's file, which Excel has open, does not hold them yet.

A `Study` reads them as part of that file. The next transaction that rewrites the file therefore moves them into it.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path

from planner.filesystem import FileWrites
from planner.storage.cohort_file import CohortFile


def merge_pending_trials(file: CohortFile, pending_file: CohortFile) -> CohortFile:
    """Return `file` with the trials of `pending_file`. A pending answer replaces a row only if that has no answer."""
    trials = {trial.key: trial for trial in file.trials}
    for trial in pending_file.trials:
        stored = trials.get(trial.key)
        if stored is None or (stored.correct is None and not stored.original_response):
            trials[trial.key] = trial._replace(extra_cells=stored.extra_cells) if stored else trial
    return file._replace(trials=list(trials.values()), cohorts=file.cohorts or pending_file.cohorts)


def add_pending_deletions(writes: Mapping[Path, bytes | None], pending_paths: Iterable[Path], root: Path) -> FileWrites:
    """Return `writes`, with each of `pending_paths` deleted directly after the write of its cohort's file in `root`."""
    pending_by_cohort_path = {root / path.name: path for path in pending_paths}
    extended: FileWrites = {}
    for path, content in writes.items():
        extended[path] = content
        if pending_path := pending_by_cohort_path.get(path):
            extended[pending_path] = None
    return extended
