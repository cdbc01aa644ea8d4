"""File access: size-limited reads, atomic multi-file writes, portable filenames and the study directory's lock."""

import contextlib
import errno
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from planner.errors import LimitExceededError, NotFoundError, StorageError

FileWrites = dict[Path, bytes | None]
"""The new content of each path, in the order of writing. None deletes the file."""

LOCK_FILENAME = ".lock"
LOCK_TIMEOUT_SECONDS = 60
RETRY_TIMEOUT_SECONDS = 2.0
TEMPORARY_FILE_PATTERN = ".planner-*.tmp"

_MAX_FILENAME_BYTES = 200
# Forbidden characters, hidden files, Excel's lock files, a trailing dot or space, and Windows' device names.
_UNSAFE_FILENAME = re.compile(
    r'[<>:"/\\|?*\x00-\x1f\x7f-\x9f]|^$|^[. ]|^~\$|[. ]$|^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[\d¹²³]) *(\.|$)',
    re.IGNORECASE,
)


def read_bytes(path: Path, max_bytes: int) -> bytes:
    """Return the content of `path`. A file larger than `max_bytes` raises `LimitExceededError` without being read."""
    try:
        with _retry_on_permission_error(lambda: path.open("rb")) as file:
            # Requesting `max_bytes` from every small file would be slow. A pipe reports a size of 0.
            size = os.fstat(file.fileno()).st_size or max_bytes
            data = file.read(size + 1) if size <= max_bytes else None
    except OSError as error:
        remedy = "Close it if Excel has it open" if isinstance(error, PermissionError) else "Check the name and folder"
        message = f"{path}: cannot be read ({error.strerror}). {remedy}."
        if isinstance(error, FileNotFoundError):
            raise NotFoundError(message, "file_not_found", path=path) from error
        raise StorageError(message, "unreadable_file", path=path) from error
    if data is None or len(data) > max_bytes:
        raise LimitExceededError(
            f"{path}: is larger than the limit of {max_bytes // 1000:,} kB. Is it the right file?",
            "file_too_large",
            path=path,
            limit=max_bytes,
        )
    return data


def sanitize_filename(name: str, max_length: int = 100) -> str:
    """Return `name` if it is a valid filename on every system, and has at most `max_length` characters.

    Otherwise return a slug of `name` with a hash appended, so that different names stay different.
    """
    encoded = name.encode("utf-8", "replace")
    if len(name) <= max_length and len(encoded) <= _MAX_FILENAME_BYTES and not _UNSAFE_FILENAME.search(name):
        return name
    from hashlib import sha256

    slug = re.sub(r"\W+", "-", name)[:30].strip("-")
    return f"{slug}~{sha256(encoded).hexdigest()[:8]}"


def write_files(writes: Mapping[Path, bytes | None]) -> None:
    """Apply all of `writes`, or none of them and raise `StorageError`. A content of None deletes the file.

    Each content is first staged in a temporary file beside its target, so a full disk changes nothing. The targets
    are then replaced atomically, one by one, in the order given. If the process is killed, no file is partly written,
    and callers order their writes so that repeating the operation completes it.
    """
    temporary_paths: dict[Path, Path] = {}
    original_contents: FileWrites = {}
    created_directories: list[Path] = []
    committed_paths: list[Path] = []
    is_staged = False
    try:
        for path, content in writes.items():
            original_contents[path] = _read_writable_file(path)
            if content is not None:
                for directory in reversed([parent for parent in path.parents if not parent.exists()]):
                    directory.mkdir(exist_ok=True)
                    created_directories.append(directory)
                temporary_paths[path] = _write_temporary_file(path, content)
        is_staged = True
        for path in writes:
            _commit_file(temporary_paths.get(path), path)
            committed_paths.append(path)
    except BaseException as error:
        contents_to_restore = {committed: original_contents[committed] for committed in reversed(committed_paths)}
        _revert_writes(temporary_paths.values(), contents_to_restore, created_directories)
        if isinstance(error, OSError):
            raise create_write_error(path, error, was_opened=is_staged) from error
        raise


def sync_directory(directory: Path) -> None:
    """Flush the entries of `directory` to disk, where the system supports that. Windows does not."""
    with contextlib.suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def is_file_locked(path: Path) -> bool:
    """Return, without waiting, whether `path` exists and cannot be opened for writing, as when Excel has it open."""
    try:
        path.open("r+b").close()
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


@contextlib.contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Hold the exclusive lock of `directory`. The operating system releases it if the process is killed.

    Raise `StorageError` if it cannot be acquired within `LOCK_TIMEOUT_SECONDS`.
    """
    from filelock import FileLock, Timeout

    lock = FileLock(directory / LOCK_FILENAME, timeout=LOCK_TIMEOUT_SECONDS)
    try:
        lock.acquire()
    except Timeout:
        raise StorageError(
            f"{directory}: another planner command is still changing this study, or the folder is read-only. "
            "Nothing was changed. Let that command finish, then run this one again.",
            "lock_timeout",
            path=directory,
        ) from None
    except OSError as error:
        raise create_write_error(directory, error) from error
    try:
        yield
    finally:
        lock.release()


def _retry_on_permission_error[Result](operation: Callable[[], Result]) -> Result:
    """Return the result of `operation`, retrying it for up to `RETRY_TIMEOUT_SECONDS`.

    Windows cannot replace a file that another process is reading, or open one that is being replaced. Other planner
    processes, virus scanners and OneDrive hold a file only briefly.
    """
    deadline = time.monotonic() + RETRY_TIMEOUT_SECONDS
    while True:
        try:
            return operation()
        except PermissionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _read_writable_file(path: Path) -> bytes | None:
    """Return the content of `path`, or None if it is absent. Opening it for writing detects Excel's lock early."""
    try:
        with _retry_on_permission_error(lambda: path.open("r+b")) as file:
            return file.read()
    except FileNotFoundError:
        return None


def _write_temporary_file(path: Path, content: bytes) -> Path:
    """Return the path of a new file beside `path` that holds `content`, flushed to disk."""
    temporary_path = path.with_name(TEMPORARY_FILE_PATTERN.replace("*", os.urandom(6).hex()))
    try:
        with temporary_path.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        # Copying the mode leaves a private file private. It fails for a new file, and on some network drives.
        with contextlib.suppress(OSError):
            temporary_path.chmod(path.stat().st_mode)
    except BaseException:
        temporary_path.unlink(missing_ok=True)
        raise
    return temporary_path


def _commit_file(temporary_path: Path | None, path: Path) -> None:
    """Replace `path` with `temporary_path` atomically, or delete it if `temporary_path` is None."""
    if temporary_path is None:
        _retry_on_permission_error(lambda: path.unlink(missing_ok=True))
    else:
        _retry_on_permission_error(lambda: temporary_path.replace(path))


def _revert_writes(
    temporary_paths: Iterable[Path], original_contents: FileWrites, created_directories: list[Path]
) -> None:
    """Roll back a failed `write_files`. Errors are suppressed, so that the original failure is the one reported."""
    for temporary_path in temporary_paths:
        with contextlib.suppress(OSError):
            temporary_path.unlink()
    for path, content in original_contents.items():
        with contextlib.suppress(OSError):
            _commit_file(None if content is None else _write_temporary_file(path, content), path)
    for directory in reversed(created_directories):
        with contextlib.suppress(OSError):
            directory.rmdir()


def create_write_error(
    path: Path, error: OSError, was_opened: bool = False, retry: str = "run the command again"
) -> StorageError:
    """Return the error for a failed write, which ends with the instruction `retry`.

    `was_opened` is whether `path` had been opened for writing successfully.
    """
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        code, cause, remedy = "disk_full", "the disk is full", "Free some space"
    elif isinstance(error, PermissionError) and was_opened:
        # The cause is not Excel, whose lock prevents opening the file for writing.
        code = "file_in_use"
        cause = "another program keeps reading it, such as a preview pane, a virus scanner or OneDrive"
        remedy = "Wait a moment or close that program"
    elif isinstance(error, PermissionError) or error.errno == errno.EROFS:
        code = "file_not_writable"
        cause, remedy = "it is open in Excel or another program, or is read-only", "Close it or make it writable"
    else:
        code, cause, remedy = "write_failed", error.strerror or str(error), "Check the folder"
    return StorageError(
        f"{path}: cannot be written: {cause}. Nothing was changed. {remedy}, then {retry}.",
        code,
        path=path,
    )
