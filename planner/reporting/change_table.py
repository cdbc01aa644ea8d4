"""The changes that a command added to changes.csv, as a table and as JSON records."""

from collections.abc import Sequence

from planner.domain.plan import format_session_label
from planner.domain.trial import OUTCOME_LABELS
from planner.reporting.document import Block, Document, Table, Verbatim
from planner.storage.audit_log import Change, EventType, dump_change, format_log_value

_MAX_TABLE_ROWS = 20


def build_change_records(changes: Sequence[Change]) -> list[dict[str, object]]:
    """Return one JSON record for each of `changes`."""
    return [dump_change(change) for change in changes]


def build_change_document(changes: Sequence[Change]) -> Document:
    """Return the sessions that `changes` affect, and a table of the old and new values."""
    # A corrected solution summarises in one row the changes to all the trials that were served from it.
    solution_changes = [change for change in changes if change.event_type == EventType.SOLUTION]
    listed_changes = solution_changes or changes
    rows = [_format_row(change) for change in listed_changes]
    if solution_changes:
        # Cohorts that were served from the same solution each have an identical row.
        rows = list(dict.fromkeys(rows))
    session_labels = dict.fromkeys(
        format_session_label(change.cohort, change.odorant, change.session or 0) for change in listed_changes
    )
    blocks: list[Block] = [Verbatim(f"{label}:") for label in session_labels]
    blocks.append(Table(["Panellist", "Trial", "Field", "Old", "New"], rows[:_MAX_TABLE_ROWS]))
    if len(rows) > _MAX_TABLE_ROWS:
        blocks.append(Verbatim(f"... and {len(rows) - _MAX_TABLE_ROWS:,} more."))
    return Document("Changes", "", blocks)


def _format_row(change: Change) -> tuple[str, ...]:
    if change.event_type == EventType.CORRECT:
        field_label = "answer"
        values = [OUTCOME_LABELS[None if value is None else bool(value)] for value in (change.old, change.new)]
    else:
        field_label = change.event_type.replace("chosen_position", "glass")
        values = [format_log_value(change.old), format_log_value(change.new)]
    return change.panellist or "everyone", format_log_value(change.trial), field_label, *values
