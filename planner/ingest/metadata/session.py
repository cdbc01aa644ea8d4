"""Resolves a session's number and label. Precedence: the session column, then a remark.

The `session` option overrides a file's only stated number. Session matching applies it, since it needs the study.
"""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from planner.errors import InvalidInputError
from planner.ingest.columns.table import AnswerTable
from planner.ingest.diagnostics import ParseDiagnostics
from planner.ingest.metadata.segments import Segment
from planner.ingest.metadata.values import MetadataValue, ResolvedField
from planner.ingest.options import SheetOptions
from planner.tabular import cells, dates
from planner.tabular.error_values import is_error_value


class SessionCell(NamedTuple):
    """The meaning of a cell in a session column: a number, a label, or a date as YYYY-MM-DD."""

    number: int | None = None
    label: str = ""
    date: str = ""


def read_session_column(
    table: AnswerTable, known_dates: Iterable[str], diagnostics: ParseDiagnostics
) -> dict[int, SessionCell]:
    """Return the session cell of each line of `table`, omitting the lines whose cell is a problem.

    `known_dates` are examples that determine the order of day and month.
    """
    if (index := table.header.columns.get("session")) is None:
        return dict.fromkeys((line for line, _ in table.rows), SessionCell())
    parsed_cells = _parse_session_cells(set(table.get_column(index)), known_dates)
    cells_by_line = {}
    for line, row in table.rows:
        if isinstance(cell := parsed_cells[row[index]], ValueError):
            diagnostics.add_problem(line, cell, column=table.header.names[index], cell=row[index])
        else:
            cells_by_line[line] = cell
    return cells_by_line


def resolve_session(
    segment: Segment, column: Mapping[int, SessionCell], stated_counts: Mapping[str, int], options: SheetOptions
) -> tuple[ResolvedField[int | None], ResolvedField[str]]:
    """Return the session number (or None) and the label (or "") of each row of `segment`.

    `column` holds the valid session cells by line, and `stated_counts` how many values of each field the file states.
    """
    number: MetadataValue[int | None] = segment.create_value(None)
    label = segment.create_value("")
    if segment.table.header.has_any_field("session", "plan"):
        _check_stated_session(segment)
    elif "session" in segment.stated and not (options.session and stated_counts["session"] == 1):
        stated = segment.accept_stated_value("session")
        number = MetadataValue(int(stated.value), stated.source, stated.is_declared)
    elif stated_counts["label"] > 1:
        # A single label, such as "Week 12", does not identify a session of the study.
        label = segment.accept_stated_value("label")
    if (source := segment.get_column_source("session")) is None:
        return ResolvedField(number), ResolvedField(label)
    segment_cells = [(line, column[line]) for line, _ in segment.rows if line in column]
    numbers = {line: cell.number for line, cell in segment_cells if cell.number}
    labels = {line: cell.label for line, cell in segment_cells if cell.label}
    return ResolvedField(number, numbers, source), ResolvedField(label, labels, source)


def _check_stated_session(segment: Segment) -> None:
    """Reject a stated session number that the session column lacks, unless one of the two numbers replicates."""
    header, texts = segment.table.header, segment.get_distinct_cells("session")
    numbers = {int(match[0]) for text in texts if (match := re.search(r"(?<![\d.,])\d{1,6}", text))}
    if not (stated := segment.stated.get("session")) or not numbers or any(map(dates.parse_date_candidates, texts)):
        return
    column_name = header.names[header.columns["session"]]
    is_same_kind = bool(re.search("(?i)sess", stated.source.text)) == bool(re.search("(?i)sess", column_name))
    if is_same_kind and int(stated.value) not in numbers:
        segment.reject_stated_value("session", str(min(numbers)))


def _parse_session_cells(texts: set[str], known_dates: Iterable[str]) -> dict[str, SessionCell | ValueError]:
    """Return the meaning or the error of each of a column's `texts`, which are all numbers, all dates or all labels."""
    filled = {text for text in texts if text and not is_error_value(text)}
    parsed: dict[str, SessionCell | ValueError] = {}
    for text in texts:
        try:
            parsed[text] = SessionCell(cells.parse_positive_integer(cells.reject_error_value(text), "session"))
        except ValueError as error:
            parsed[text] = error
    if filled and all(map(dates.parse_date_candidates, filled)):
        iso_dates = dates.resolve_dates(filled, known_dates)
        for text in filled:
            if text in iso_dates:
                parsed[text] = SessionCell(date=iso_dates[text])
            else:
                parsed[text] = InvalidInputError(dates.describe_unresolved_date(text), "ambiguous_date")
        return parsed | {"": SessionCell()}
    if _are_labels(filled, [text for text in filled if isinstance(parsed[text], ValueError)]):
        parsed |= {text: SessionCell(label=text) for text in filled if not cells.is_skipped(text)}
    return parsed


def _are_labels(texts: set[str], non_numbers: list[str]) -> bool:
    """Return whether `texts`, of which `non_numbers` are no session numbers, name sessions rather than number them."""
    if any(text.startswith("#") for text in non_numbers):
        return False
    if non_numbers and all(re.fullmatch(r"\D*0+|\D+ -\d+", text) for text in non_numbers):
        # A series that starts at 0, T0 or day -7.
        return True
    # S1 and Session 1 are the same session, but Pre1 and Post1 are not.
    prefixes = sorted({re.sub(r"[\W\d_]", "", text).casefold() for text in texts}, key=len)
    has_common_prefix = all(prefixes[-1].startswith(prefix) for prefix in prefixes)
    return not ((has_common_prefix and len(non_numbers) < len(texts)) or any(map(cells.parse_number, texts)))
