"""The times at which a rack's sets were last used in stored sessions, so that their rest outlasts a restart."""

import json
from collections.abc import Mapping
from pathlib import Path

from planner.filesystem import FileWrites, sanitize_filename
from planner.storage.layout import HISTORY_DIRECTORY


def get_rack_times_path(study_directory: Path, rack_id: str) -> Path:
    """Return the path of the times of the rack `rack_id`."""
    return study_directory / HISTORY_DIRECTORY / f"rack-{sanitize_filename(rack_id)}.json"


def read_rack_times(study_directory: Path, rack_id: str) -> dict[int, float]:
    """Return the time of last use by set number. An unreadable file gives none, which can only shorten one rest."""
    try:
        stored = json.loads(get_rack_times_path(study_directory, rack_id).read_bytes())
        return {int(number): float(time) for number, time in stored.items()}
    except OSError, ValueError, TypeError, AttributeError:
        return {}


def build_rack_time_writes(study_directory: Path, rack_id: str, times: Mapping[int, float]) -> FileWrites:
    """Return the write that adds `times`, by set number, to those of the rack `rack_id`."""
    stored = read_rack_times(study_directory, rack_id)
    stored |= {number: max(time, stored.get(number, time)) for number, time in times.items()}
    return {get_rack_times_path(study_directory, rack_id): json.dumps(stored).encode()}
