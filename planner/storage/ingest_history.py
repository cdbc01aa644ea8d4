"""The directory planner-history, from which ingests are undone and lost data is detected.

- ingest-N.json records what one ingest added and changed.
- undone-N.csv holds the trials that were removed when ingest N was undone.
- trays-PLAN.json holds the trays, without names, of panellists who were erased from a plan.
- rack-PLAN.json holds the time at which each set of a rack was last used in a stored session.
"""

import json
import re
from operator import itemgetter
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import Field

from planner.domain.panellist import Panellist
from planner.domain.plan import Plan, Tray
from planner.domain.trial import LIVE_COLUMNS, PanellistSessionKey, Trial
from planner.filesystem import FileWrites, read_bytes, sanitize_filename
from planner.storage.layout import HISTORY_DIRECTORY, MAX_STORED_BYTES
from planner.storage.schema import dump_record, list_stored_names, load_record, translate_parse_errors

LIVE_SOURCE = "a live session"
"""What the record of a live session has in place of a sheet's name."""

_NUMBERED_FILENAME = re.compile(r"ingest-(\d+)\.json|undone-(\d+)\.csv")


class TrialRevision(NamedTuple):
    """A stored trial before and after an ingest filled in or amended it. Extra cells are not recorded."""

    before: Annotated[Trial, Field(alias="before")]
    after: Annotated[Trial, Field(alias="after")]


class IngestRecord(NamedTuple):
    """The changes that one ingest made: the content of an ingest-N.json."""

    time: Annotated[str, Field(alias="time")]
    # The file names of the ingested sheets.
    sheets: Annotated[list[str], Field(alias="sheets")]
    # The numbers of the new trials. JSON has no compound keys, so it stores a list of keys, each with its "trials".
    added: Annotated[dict[PanellistSessionKey, list[int]], Field(alias="added")]
    revised: Annotated[list[TrialRevision], Field(alias="revised")]
    # The panellists that the ingest added to the panel.
    added_panellists: Annotated[list[Panellist], Field(alias="joined")]
    # The dates of its trials, as YYYY-MM-DD.
    dates: Annotated[list[str], Field(alias="dates")]
    # The ids of the plans, partly answered on screens, that the ingest closed.
    closed_plan_ids: Annotated[tuple[str, ...], Field(alias="closed")] = ()

    @property
    def content(self) -> bytes:
        """The content of the file."""
        json_object = dump_record(self)
        json_object["added"] = [{**dump_record(key), "trials": numbers} for key, numbers in self.added.items()]
        for member in json_object["joined"]:
            del member["excluded"]
        # Empty keys of live sessions are omitted, because a version that predates them rejects unknown keys.
        if not self.closed_plan_ids:
            del json_object["closed"]
        for trial in (trial for revision in json_object["revised"] for trial in revision.values()):
            for name in [name for name in LIVE_COLUMNS if trial[name] in ("", None)]:
                del trial[name]
        return json.dumps(json_object, ensure_ascii=False).encode("utf-8", "replace") + b"\n"

    def contains_record(self, other: IngestRecord) -> bool:
        """Return whether this record has the same sheets as `other`, and includes all of its changes to trials."""
        return (
            self.sheets == other.sheets
            and self.closed_plan_ids == other.closed_plan_ids
            and other.added.items() <= self.added.items()
            and set(other.revised) <= set(self.revised)
        )


def parse_ingest_record(path: Path, data: bytes) -> IngestRecord:
    """Return the record in `data`, the content of the ingest-N.json at `path`. Unknown top-level keys are ignored."""
    remedy = "Delete it: no answer is lost, but that ingest can no longer be undone."
    with translate_parse_errors(path, "damaged_ingest_record", remedy):
        stored = json.loads(data)
        json_object = {name: stored[name] for name in list_stored_names(IngestRecord) if name in stored}
        # A large study has many keys, and validating each as a record would slow every command that reads them.
        get_key = itemgetter(*list_stored_names(PanellistSessionKey))
        added = {PanellistSessionKey._make(get_key(entry)): entry["trials"] for entry in stored["added"]}
        return load_record(IngestRecord, json_object | {"added": {}})._replace(added=added)


class IngestHistory:
    """The history of the study in `study_directory`. A file is read only when its content is requested.

    `ingest_paths` and `undone_paths` list the ingest-N.json and undone-N.csv files, oldest first.
    """

    def __init__(self, study_directory: Path) -> None:
        self.directory = study_directory / HISTORY_DIRECTORY
        self._number_by_path = {
            path: int(match[1] or match[2])
            for path in self.directory.glob("*-*.*")
            if (match := _NUMBERED_FILENAME.fullmatch(path.name))
        }
        paths = sorted(self._number_by_path, key=self._number_by_path.__getitem__)
        self.ingest_paths = [path for path in paths if path.suffix == ".json"]
        self.undone_paths = [path for path in paths if path.suffix == ".csv"]

    def read_record(self, path: Path) -> IngestRecord:
        """Return the record at `path`, which is one of `ingest_paths`."""
        return parse_ingest_record(path, read_bytes(path, MAX_STORED_BYTES))

    def build_record_writes(self, record: IngestRecord) -> FileWrites:
        """Return the write that appends `record`; {} if an interrupted run of the same ingest has recorded it."""
        if self.ingest_paths and self.read_record(self.ingest_paths[-1]).contains_record(record):
            return {}
        number = max(self._number_by_path.values(), default=0) + 1
        return {self.directory / f"ingest-{number}.json": record.content}

    def get_undone_path(self, ingest_path: Path) -> Path:
        """Return the path that holds the trials of the ingest at `ingest_path` after it is undone."""
        return self.directory / f"undone-{self._number_by_path[ingest_path]}.csv"

    def read_spare_trays(self, plan: Plan) -> list[Tray]:
        """Return the trays of the panellists who were erased from `plan`. A substitute may have used such a tray."""
        path = self.get_spare_trays_path(plan)
        if not path.exists():
            return []
        data = read_bytes(path, MAX_STORED_BYTES)
        with translate_parse_errors(path, "damaged_spare_trays", "Delete it: it holds only the codes of unused trays."):
            return [load_record(Tray, json_object) for json_object in json.loads(data)]

    def build_spare_tray_writes(self, plan: Plan, trays: list[Tray]) -> FileWrites:
        """Return the write that adds `trays` to the spare trays of `plan`, without their panellists' names."""
        by_number = {tray.number: tray._replace(panellist="") for tray in (*self.read_spare_trays(plan), *trays)}
        return {self.get_spare_trays_path(plan): json.dumps(list(map(dump_record, by_number.values()))).encode()}

    def get_spare_trays_path(self, plan: Plan) -> Path:
        """Return the path of the spare trays of `plan`."""
        return self.directory / f"trays-{sanitize_filename(plan.id)}.json"

    def read_session_dates(self) -> set[str]:
        """Return every date, as YYYY-MM-DD, that an ingest has stored."""
        return {date for path in self.ingest_paths for date in self.read_record(path).dates}
