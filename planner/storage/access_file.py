"""The file that holds the secret from which sign-in codes are derived, and the booths. It names no panellist."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import Field

from planner.filesystem import lock_directory, read_bytes, write_files
from planner.storage.layout import HISTORY_DIRECTORY, MAX_STORED_BYTES
from planner.storage.schema import dump_record, load_record, translate_parse_errors

ACCESS_FILE = f"{HISTORY_DIRECTORY}/access.json"


class BoothRecord(NamedTuple):
    """A tablet that stays signed in, and shows the tray that the technician assigns to it."""

    # Random, so that a new booth with the name of a removed one has another code.
    id: Annotated[str, Field(alias="id")]
    name: Annotated[str, Field(alias="name")]
    # The identifier of the assigned tray; "" if there is none.
    tray_id: Annotated[str, Field(alias="tray")] = ""


@dataclass(frozen=True)
class AccessRecord:
    """The content of access.json."""

    secret: Annotated[str, Field(alias="secret", min_length=32, repr=False)]
    booths: Annotated[list[BoothRecord], Field(alias="booths")]


def read_access_record(study_directory: Path) -> AccessRecord | None:
    """Return the record of the study in `study_directory`, or None if no code has been issued."""
    path = study_directory / ACCESS_FILE
    if not path.exists():
        return None
    data = read_bytes(path, MAX_STORED_BYTES)
    remedy = "Delete this one file. Then print the QR cards again, and set up the booths again."
    with translate_parse_errors(path, "damaged_access_file", remedy):
        return load_record(AccessRecord, json.loads(data))


def write_access_record(study_directory: Path, record: AccessRecord) -> None:
    """Replace the record of the study in `study_directory` with `record`, atomically."""
    with lock_directory(study_directory):
        write_files({study_directory / ACCESS_FILE: json.dumps(dump_record(record)).encode() + b"\n"})
