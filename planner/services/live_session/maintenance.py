"""What a service holds while it runs: the lock that excludes a second one, and its background threads."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from pathlib import Path
from threading import Event, Thread

from filelock import FileLock, Timeout

from planner.errors import ConflictError
from planner.filesystem import create_write_error, lock_directory
from planner.storage.layout import LIVE_LOCK_FILE, REVISION_FILE
from planner.storage.live_files import list_orphaned_journals
from planner.storage.snapshot import require_study_files

POLL_INTERVAL_SECONDS = 1.0


@contextmanager
def lock_served_study(study_directory: Path) -> Iterator[None]:
    """Hold the right to serve `study_directory`, or raise `ConflictError`. The system releases it on a crash."""
    require_study_files(study_directory)
    lock = FileLock(study_directory / LIVE_LOCK_FILE, timeout=0, thread_local=False)
    revision_path = study_directory / REVISION_FILE
    try:
        lock.acquire()
    except Timeout:
        message = f"{study_directory}: is already being served. Use that server's console, or stop it first."
        raise ConflictError(message, "study_already_served", path=study_directory) from None
    except OSError as error:
        raise create_write_error(study_directory, error) from error
    try:
        # Without this file, changes are still detected, within the poll interval.
        with suppress(OSError):
            revision_path.write_bytes(b"0" * 16)
        if list_orphaned_journals(study_directory):
            with lock_directory(study_directory), suppress(OSError):
                for path in list_orphaned_journals(study_directory):
                    path.unlink()
        yield
    finally:
        with suppress(OSError):
            revision_path.unlink()
        lock.release()


@contextmanager
def run_periodically(task: Callable[[], None], thread_name: str) -> Iterator[None]:
    """Call `task` in a thread, at once and then every `POLL_INTERVAL_SECONDS`, until the context ends."""
    stop_event = Event()

    def run_loop() -> None:
        while not stop_event.is_set():
            try:
                task()
            except Exception:
                logging.getLogger(__name__).exception(
                    "The background task %s failed, and will be retried.", thread_name
                )
            stop_event.wait(POLL_INTERVAL_SECONDS)

    # The context holds the formatter of the hints in error messages.
    thread = Thread(target=copy_context().run, args=[run_loop], name=thread_name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()
