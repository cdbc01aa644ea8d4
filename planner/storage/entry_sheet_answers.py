"""Detecting whether an entry sheet has been filled in, without ingesting it."""

from pathlib import Path

from planner.domain.plan import Plan
from planner.filesystem import read_bytes
from planner.tabular.tables import read_tables

_MAX_BYTES = 200_000_000
_MAX_ROWS = 2_000_000


def has_answers(path: Path, plan: Plan) -> bool:
    """Return whether any row of `plan` in the entry sheet at `path` has a value in its `answer` column."""
    header_advice = "Put back the header row of the entry sheet."
    tables = read_tables(path, read_bytes(path, _MAX_BYTES), lambda row: "answer" in row, _MAX_ROWS, header_advice)
    rows = (dict(zip(table.header[1], cells, strict=False)) for table in tables for _, cells in table.get_data_rows())
    return any(row["answer"] and row.get("plan", plan.id) == plan.id for row in rows)
