"""The directory live/, which holds each live session until its trials are in its cohort's file.

- ID.json is a session's header. It is part of a study's snapshot, and changes only in transactions.
- ID.jsonl is its journal: one event a line, appended without the study's lock, and flushed to disk.
- pending/COHORT.csv holds stored trials for which the cohort's file could not be written, because Excel had it open.
"""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from planner.domain.live_session import Closure, Event, JournalState, Presentation, Response, Retraction, SessionHeader
from planner.errors import NotFoundError
from planner.filesystem import FileWrites, create_write_error, read_bytes, sanitize_filename
from planner.storage.layout import LIVE_DIRECTORY, PENDING_DIRECTORY
from planner.storage.schema import dump_record, load_record, translate_parse_errors

_EVENT_TYPES: dict[str, type[Event]] = {
    "presented": Presentation,
    "answered": Response,
    "retracted": Retraction,
    "closed": Closure,
}
_EVENT_NAMES = {event_type: name for name, event_type in _EVENT_TYPES.items()}
_MAX_JOURNAL_BYTES = 2_000_000
_DAMAGE_REMEDY = "Move it out of the study, and start that session again."


class Journal(NamedTuple):
    """A replayed journal. `size` is the number of bytes in its complete records."""

    state: JournalState
    size: int


def get_header_path(study_directory: Path, session_id: str) -> Path:
    """Return the path of the header of `session_id`."""
    return study_directory / LIVE_DIRECTORY / f"{sanitize_filename(session_id)}.json"


def get_journal_path(study_directory: Path, session_id: str) -> Path:
    """Return the path of the journal of `session_id`."""
    return get_header_path(study_directory, session_id).with_suffix(".jsonl")


def get_pending_path(study_directory: Path, cohort_path: Path) -> Path:
    """Return the path of the trials that await the cohort file at `cohort_path`."""
    return study_directory / PENDING_DIRECTORY / cohort_path.name


def parse_header(path: Path, data: bytes) -> SessionHeader:
    """Return the header in `data`, the content of `path`."""
    with translate_parse_errors(path, "damaged_live_session", _DAMAGE_REMEDY):
        return load_record(SessionHeader, json.loads(data))


def build_header_writes(study_directory: Path, header: SessionHeader) -> FileWrites:
    """Return the write of `header`, which leaves its journal as it is."""
    content = json.dumps(dump_record(header), ensure_ascii=False).encode("utf-8", "replace") + b"\n"
    return {get_header_path(study_directory, header.id): content}


def build_creation_writes(study_directory: Path, header: SessionHeader, events: Iterable[Event] = ()) -> FileWrites:
    """Return the writes of a session with `header` and `events`. The header, which makes it exist, comes last."""
    journal_writes: FileWrites = {get_journal_path(study_directory, header.id): _serialize_events(events)}
    return journal_writes | build_header_writes(study_directory, header)


def build_deletion_writes(study_directory: Path, session_ids: Iterable[str]) -> FileWrites:
    """Return the deletions of the header and then the journal of each of `session_ids`."""
    return {
        get_path(study_directory, session_id): None
        for session_id in session_ids
        for get_path in (get_header_path, get_journal_path)
    }


def list_orphaned_journals(study_directory: Path) -> list[Path]:
    """Return the journals that have no header. A process that is killed between the two files leaves one."""
    journal_paths = sorted(study_directory.glob(f"{LIVE_DIRECTORY}/*.jsonl"))
    return [path for path in journal_paths if not path.with_suffix(".json").exists()]


def read_journal(study_directory: Path, session_id: str) -> Journal:
    """Return the journal of `session_id`; an empty one if the file is absent.

    A last record that is incomplete or unreadable was never acknowledged, and is ignored. Any other is an error.
    """
    path, state, size = get_journal_path(study_directory, session_id), JournalState(), 0
    try:
        *lines, tail = read_bytes(path, _MAX_JOURNAL_BYTES).split(b"\n")
    except NotFoundError:
        return Journal(state, size)
    with translate_parse_errors(path, "damaged_live_session", _DAMAGE_REMEDY):
        for line_number, line in enumerate(lines, 1):
            try:
                record = json.loads(line)
            except ValueError:
                if line_number == len(lines) and not tail:
                    break
                raise
            state = state.apply_event(load_record(_EVENT_TYPES[record.pop("event")], record))
            size += len(line) + 1
    return Journal(state, size)


def append_events(study_directory: Path, session_id: str, journal: Journal, *events: Event) -> Journal:
    """Write `events` after the records of `journal`, flush them to disk, and return the new journal.

    Anything else after those records is removed. On a `StorageError`, none of `events` is in the file.
    """
    path, data, state = get_journal_path(study_directory, session_id), _serialize_events(events), journal.state
    for event in events:
        state = state.apply_event(event)
    # The file is created only beside its header, so that a session which has just been erased does not return.
    is_recreated = not journal.size and not path.exists() and get_header_path(study_directory, session_id).exists()
    try:
        if is_recreated:
            path.touch()
        with path.open("r+b") as file:
            if file.seek(0, os.SEEK_END) != journal.size:
                file.truncate(file.seek(journal.size))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
    except FileNotFoundError:
        raise create_unknown_session_error() from None
    except OSError as error:
        with suppress(OSError):
            os.truncate(path, journal.size)
        raise create_write_error(path, error, retry="try again") from error
    return Journal(state, journal.size + len(data))


def create_unknown_session_error() -> NotFoundError:
    """Return the error for a session id that the study does not have."""
    message = "There is no such session. It may have been discarded, undone or erased. Start the session again."
    return NotFoundError(message, "unknown_session")


def _serialize_events(events: Iterable[Event]) -> bytes:
    records = ({"event": _EVENT_NAMES[type(event)], **dump_record(event)} for event in events)
    return b"".join(json.dumps(record, allow_nan=False).encode() + b"\n" for record in records)
