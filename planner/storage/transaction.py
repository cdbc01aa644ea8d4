"""Changing a study's files atomically, with optimistic concurrency control."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from planner.filesystem import TEMPORARY_FILE_PATTERN, FileWrites, lock_directory, write_files
from planner.storage.layout import COHORTS_DIRECTORY, LIVE_DIRECTORY, REVISION_FILE, SESSIONS_DIRECTORY
from planner.storage.live_files import build_deletion_writes
from planner.storage.pending_trials import add_pending_deletions
from planner.storage.repository import Study
from planner.storage.snapshot import read_snapshot


def run_transaction[Result](
    study_directory: Path | str, operation: Callable[[Study], tuple[Result, FileWrites]]
) -> Result:
    """Call `operation` on the study in `study_directory`, apply all or none of its writes, and return its result.

    `operation` first runs without the lock, so that an error or a read-only result creates no file, and a slow
    operation blocks no other process. If the files have changed when the lock is acquired, it runs again under the
    lock. It must therefore have no side effects.
    """
    study = Study.load_directory(study_directory)
    result, writes = operation(study)
    if writes:
        with lock_directory(study.directory):
            if (files := read_snapshot(study.directory)) != study.files:
                study = Study(study.directory, files)
                result, writes = operation(study)
            apply_writes(study, writes)
    return result


def complete_writes(study: Study, writes: FileWrites) -> FileWrites:
    """Return `writes` to `study`, with the deletions that stop a live session's trials from being stored twice."""
    # A server that was killed may have left the journal of a stored session. It must go before the trials can.
    stored_ids = sorted(study.live_headers.keys() - study.unfinished_headers.keys())
    deletions = build_deletion_writes(study.directory, stored_ids)
    return deletions | add_pending_deletions(writes, study.pending_paths, study.directory / COHORTS_DIRECTORY)


def apply_writes(study: Study, writes: FileWrites) -> None:
    """Apply all or none of `writes`. The caller holds the lock of `study`, which must be its current snapshot."""
    writes = complete_writes(study, writes)
    write_files(writes)
    # This tells a running server to reload. If there is none, the file is absent.
    with suppress(OSError), (study.directory / REVISION_FILE).open("r+b") as revision_file:
        revision_file.write(os.urandom(8).hex().encode())
    # While the lock is held, a temporary file can only be from a process that was killed.
    for directory in {path.parent for path in writes}:
        for stale_path in directory.glob(TEMPORARY_FILE_PATTERN):
            stale_path.unlink(missing_ok=True)
    deleted_paths = [path for path, content in writes.items() if content is None]
    for root in (SESSIONS_DIRECTORY, LIVE_DIRECTORY):
        _remove_empty_directories(study.directory / root, deleted_paths)


def _remove_empty_directories(root: Path, deleted_paths: list[Path]) -> None:
    """Remove the ancestors of `deleted_paths` that are below `root` and empty, deepest first."""
    directories = {directory for path in deleted_paths for directory in path.parents if root in directory.parents}
    for directory in sorted(directories, reverse=True):
        with suppress(OSError):
            directory.rmdir()
