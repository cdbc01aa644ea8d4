"""changes.csv: the log of every amendment, exclusion and other change to stored data."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from planner.domain.plan import Plan
from planner.domain.trial import ExtraCells, Trial
from planner.errors import InvalidInputError
from planner.storage.schema import create_row_getter, dump_record, list_stored_names
from planner.storage.stored_table import StoredTable, TableStyle, describe_expected_header, serialize_table
from planner.tabular.csv_format import escape_cell, unescape_cell
from planner.text import normalize_text

MAX_REASON_LENGTH = 1_000
PLAN_PREFIX = "plan "


class EventType(StrEnum):
    """The values that planner writes in the log's `field` column."""

    # An amendment of one trial.
    CONCENTRATION = "concentration"
    CORRECT = "correct"
    CHOSEN_POSITION = "chosen_position"
    # An amendment of one panellist's session.
    TRAY = "tray"
    DATE = "date"
    # A correction of one solution's concentration, for a whole session.
    SOLUTION = "solution"
    # An exclusion if `new` is 1, and an inclusion if it is 0.
    EXCLUDED = "excluded"
    RENAMED = "renamed"
    UNDONE = "undone"
    ERASED = "erased"
    # A response of a live session that was taken back, or that a sheet's answer overruled.
    RETRACTED = "retracted"
    # The plan in `old` was closed if `new` is 1, and reopened if it is 0.
    CLOSED = "closed"


class Change(NamedTuple):
    """One change to stored data: a row of changes.csv. A field that does not apply is "" or None.

    Once a change is in an `AuditLog`, all of its values are text, so that a rewrite preserves edited cells.
    """

    panellist: Annotated[str, Field(alias="panellist")]
    cohort: Annotated[str, Field(alias="cohort")]
    odorant: Annotated[str, Field(alias="odorant")]
    session: Annotated[int | str | None, Field(alias="session")]
    trial: Annotated[int | str | None, Field(alias="trial")]
    # An `EventType`, or any other text in a log that has been edited.
    event_type: Annotated[str, Field(alias="field")]
    old: Annotated[Any, Field(alias="old")]
    new: Annotated[Any, Field(alias="new")]
    # `AuditLog.append_changes` sets the time and the reason.
    time: Annotated[str, Field(alias="time")] = ""
    reason: Annotated[str, Field(alias="reason")] = ""
    extra_cells: ExtraCells = ()


LOG_COLUMNS = ("time", *(name for name in list_stored_names(Change) if name != "time"))


class AuditLog(NamedTuple):
    """The rows of changes.csv, oldest first, and the style in which the file was saved."""

    rows: Sequence[Change] = ()
    style: TableStyle = TableStyle()

    @property
    def content(self) -> bytes:
        """The content of the file."""
        get_cells = create_row_getter(Change, LOG_COLUMNS)
        return serialize_table(LOG_COLUMNS, [(get_cells(row), row.extra_cells) for row in self.rows], self.style)

    def append_changes(self, changes: Iterable[Change], reason: str) -> AuditLog:
        """Return a copy of this log that ends with `changes`, each with the current time and `reason`."""
        reason = normalize_text(reason)
        if not 0 < len(reason) <= MAX_REASON_LENGTH:
            raise InvalidInputError(
                f"Give a reason, of at most {MAX_REASON_LENGTH:,} characters. It is kept in changes.csv.",
                "invalid_reason",
                max_length=MAX_REASON_LENGTH,
            )
        timestamp = get_timestamp()
        has_decimal_comma = self.style.separator == ";"

        def format_cell(value: object) -> str:
            text = format_log_value(value)
            return text.replace(".", ",") if has_decimal_comma and isinstance(value, float) else text

        new_rows = [
            Change._make(map(format_cell, change))._replace(time=timestamp, reason=reason, extra_cells=())
            for change in changes
        ]
        return self._replace(rows=[*self.rows, *new_rows])

    def has_repeated_tail(self, row_count: int) -> bool:
        """Return whether the last `row_count` rows equal the `row_count` before them, but for time and extra cells."""
        tail = [row._replace(time="", extra_cells=()) for row in self.rows[-2 * row_count :]]
        return tail[:-row_count] == tail[-row_count:]


def get_timestamp() -> str:
    """Return the local time in ISO 8601 format, to the second and with its UTC offset."""
    return datetime.now().astimezone().isoformat(timespec="seconds")


def parse_audit_log(path: Path, data: bytes | None) -> AuditLog:
    """Return the log in `data`, the content of `path`. It is empty if `data` is empty or None."""
    if not data:
        return AuditLog()
    table = StoredTable(path, data, LOG_COLUMNS, describe_expected_header(LOG_COLUMNS))
    rows = [Change._make((*cells, extra_cells)) for cells, extra_cells in table.iter_records(list_stored_names(Change))]
    return AuditLog(rows, table.style)


def list_trial_changes(old: Trial, new: Trial) -> list[Change]:
    """Return the changes to log when `old` becomes `new`. A different tray is one change for the whole session."""
    if old.tray and new.tray and old.tray != new.tray:
        return [Change(*old.panellist_session_key, None, EventType.TRAY, old.tray, new.tray)]
    value_pairs = (
        (EventType.CONCENTRATION, old.concentration, new.concentration),
        (EventType.CORRECT, old.correct, new.correct),
        (EventType.CHOSEN_POSITION, old.chosen_position, new.chosen_position),
    )
    return [Change(*old.key, event_type, before, after) for event_type, before, after in value_pairs if before != after]


def create_closure_change(plan: Plan, is_closed: bool = True) -> Change:
    """Return the change to log when `plan` is closed or, if `is_closed` is False, reopened."""
    # The prefix stops Excel from reading the id as a number.
    return Change("", *plan.key, None, EventType.CLOSED, PLAN_PREFIX + plan.id, is_closed)


def format_log_value(value: object) -> str:
    """Return `value` as the text of a log cell: "" for None, 1 or 0 for a boolean, and a float without ".0"."""
    return "" if value is None else unescape_cell(str(escape_cell(value)))


def dump_change(change: Change) -> dict[str, object]:
    """Return the JSON object that describes `change`, without its time and reason."""
    return {name: value for name, value in dump_record(change).items() if name not in ("time", "reason")}
