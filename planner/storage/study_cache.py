"""`StudyCache`: the latest valid snapshot of a study, for a process that runs while other processes change it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from threading import RLock

from planner.errors import UserError
from planner.filesystem import FileWrites, lock_directory, sync_directory
from planner.storage.layout import COHORTS_DIRECTORY, PANEL_FILE, REVISION_FILE, SETTINGS_FILE
from planner.storage.repository import Study
from planner.storage.snapshot import iter_snapshot_paths, read_snapshot_file, require_study_files
from planner.storage.transaction import apply_writes

type _FileStatus = tuple[int, int, int] | None


class StudyCache:
    """A thread-safe cache of the study in `directory`. Only the files that have changed are read and parsed again.

    While the files are invalid, the last valid snapshot stays in use, and `warning` gives the cause. If only the
    settings are invalid, the other files are read with the last valid settings, and transactions still work.
    """

    def __init__(self, directory: Path) -> None:
        require_study_files(directory)
        self.directory = directory
        self.warning = ""
        self._lock = RLock()
        self._error: UserError | None = None
        self._files: dict[Path, bytes] = {}
        self._statuses: dict[Path, _FileStatus] = {}
        self._signature = self._read_signature()
        self._study = Study(directory, self._read_files())

    def get_study(self) -> Study:
        """Return the study, after a check of a few files that detects every command and most edits.

        It does not wait for another thread's reload or transaction, and then returns the snapshot from before that.
        """
        if self._read_signature() != self._signature and self._lock.acquire(blocking=False):
            try:
                return self.reload_study()
            finally:
                self._lock.release()
        return self._study

    def wait_for_study(self) -> Study:
        """Return what `get_study` does, once any reload or transaction of another thread has ended."""
        with self._lock:
            return self.get_study()

    def reload_study(self) -> Study:
        """Return the study, after a check of every file."""
        with self._lock:
            signature = self._read_signature()
            try:
                self._study = self._parse_files(self._read_files())
                self._error = None
            except UserError as error:
                self._error = error
                self.warning = f"{error} Until then, answers are saved, but no session can start or be stored."
            self._signature = signature
            return self._study

    def run_transaction[Result](self, operation: Callable[[Study], tuple[Result, FileWrites]]) -> Result:
        """Call `operation` once, under the study's lock, apply all or none of its writes, and return its result.

        `operation` must not modify the study that it is given. The writes are durable on return.
        """
        with self._lock, lock_directory(self.directory):
            study = self.reload_study()
            if self._error:
                raise self._error.with_traceback(None)
            result, writes = operation(study)
            if writes:
                apply_writes(study, writes)
                for directory in dict.fromkeys(path.parent for path in writes):
                    sync_directory(directory)
                # The clock of a file system may be too coarse to show these writes.
                for path in writes:
                    self._statuses.pop(path, None)
                self.reload_study()
            return result

    def _parse_files(self, files: Mapping[Path, bytes]) -> Study:
        previous, settings_path = self._study, self.directory / SETTINGS_FILE
        try:
            study = previous.update_snapshot(files)
            self.warning = ""
        except UserError as error:
            if files[settings_path] == previous.files[settings_path]:
                raise
            files = {**files, settings_path: previous.files[settings_path]}
            study = previous.update_snapshot(files)
            self.warning = f"{error} Until then, the last valid {SETTINGS_FILE} is in use."
        # These are parsed on first use, and an error in one must not replace a valid snapshot.
        _ = study.plans_by_directory, study.unfinished_headers, study.audit_state, study.trials_by_session
        return study

    def _read_files(self) -> dict[Path, bytes]:
        """Return the study's snapshot. A file whose status is unchanged is not read."""
        settings_path = self.directory / SETTINGS_FILE
        files, statuses = {}, {}
        for path in iter_snapshot_paths(self.directory):
            status = _get_file_status(path)
            # An editor may remove the settings for a moment while it saves them.
            is_cached = self._statuses.get(path, ()) == status or (status is None and path == settings_path)
            data = self._files[path] if is_cached else read_snapshot_file(self.directory, path)
            if data is not None:
                files[path], statuses[path] = data, status
        self._files, self._statuses = files, statuses
        return files

    def _read_signature(self) -> tuple[object, ...]:
        revision = None
        with suppress(OSError):
            revision = (self.directory / REVISION_FILE).read_bytes()
        names = SETTINGS_FILE, PANEL_FILE, COHORTS_DIRECTORY
        return revision, *(_get_file_status(self.directory / name) for name in names)


def _get_file_status(path: Path) -> _FileStatus:
    """Return values that change when the file at `path` is written or replaced; None if it is absent."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino
