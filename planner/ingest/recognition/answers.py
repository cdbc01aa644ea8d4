"""Detects answers in cells that no header describes, so that they are never ignored silently."""

import re
from collections import defaultdict
from collections.abc import Sequence

from planner.ingest.recognition.headers import parse_level
from planner.ingest.recognition.patterns import NON_ANSWER_HEADER, SUMMARY
from planner.tabular import cells
from planner.tabular.header_fields import identify_field
from planner.tabular.worksheet import Row

MAX_SCANNED_ROWS = 1000


def is_correct_mark(cell: str) -> bool:
    """Return whether `cell` is a mark for a correct answer."""
    return cells.is_response(cell) and bool(cells.parse_response(cell))


def are_mostly_marks(values: Sequence[str]) -> bool:
    """Return whether the cells `values` look like marks. A 1 among other numbers does not, nor do dashes alone."""
    filled = [cell for cell in values if not cells.is_skipped(cell)]
    non_marks = [cell for cell in filled if not cells.is_response_like(cell)]
    number_count = sum(bool(cells.parse_number(cell)) for cell in non_marks)
    return any(map(cells.is_response, filled)) and 3 * len(non_marks) <= len(filled) and 10 * number_count < len(filled)


def is_row_of_marks(row: Sequence[str]) -> bool:
    """Return whether `row` looks like a panellist's name followed by at least three marks."""
    name, *values = [cell for cell in row if cell] or [""]
    if SUMMARY.fullmatch(name) or identify_field(name) or NON_ANSWER_HEADER.search(name):
        return False
    return len(values) > 2 and are_mostly_marks(values)


def find_first_answer_line(rows: list[Row]) -> int | None:
    """Return the number of the first line in `rows` that looks like answers, or None. `rows` need no header."""
    rows = rows[:MAX_SCANNED_ROWS]
    if wide_lines := [line for line, row in rows if is_row_of_marks(row)]:
        return wide_lines[0]
    short_lines = [
        line
        for line, row in rows
        if len(filled := list(filter(None, row))) > 2 and all(map(cells.is_response_like, filled[1:]))
    ]
    if len(short_lines) > 1 and not any(NON_ANSWER_HEADER.search(cell) for cell in rows[0][1]):
        return short_lines[0]
    return _find_long_table_line(rows)


def _find_long_table_line(rows: list[Row]) -> int | None:
    data_rows = [(line, row) for line, row in rows if sum(map(bool, row)) > 1 and any(map(parse_level, row))]
    columns: defaultdict[int, list[str]] = defaultdict(list)
    for _, row in data_rows:
        for index, cell in enumerate(row):
            if cell:
                columns[index].append(cell)
    fields = {identify_field(cell) for _, row in rows[:20] for cell in row}
    # A list of the panel may have a column of yes and no too, but it repeats no name.
    names = next((values for _, values in sorted(columns.items()) if not all(map(cells.parse_number, values))), [])
    if len(set(names)) == len(names) and not fields & {"concentration", "dilution", "trial", "correct"}:
        return None
    has_counts = {"correct", "trials", "panellist"} <= fields
    for values in columns.values():
        has_codes = {"trial", "plan"} <= fields and all(re.fullmatch(r"\d{3}", cell) for cell in values)
        if 2 * len(values) > len(data_rows) and (are_mostly_marks(values) or has_codes or has_counts):
            return data_rows[0][0]
    return None
