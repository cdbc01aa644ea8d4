"""Resolves the date, as YYYY-MM-DD. Precedence: the date or session column, the `date` option, then a remark.

If a file's remarks state several dates, they take precedence over the option.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import NamedTuple

from planner.errors import InvalidInputError
from planner.hints import format_parameter
from planner.ingest.columns.table import AnswerTable
from planner.ingest.diagnostics import ParseDiagnostics, format_quoted_parameter
from planner.ingest.metadata.segments import Segment
from planner.ingest.metadata.session import SessionCell
from planner.ingest.metadata.values import MetadataValue, ResolvedField, SourceKind
from planner.ingest.options import SheetOptions
from planner.tabular import cells, dates
from planner.tabular.cells import quote_cell
from planner.text import normalize_name

_DATE_FORMAT_IN_HEADER = re.compile(r"\b(?:(dd?|tt|jj)\W?mm?|mm?\W?dd?)\W?[yja]*\b", re.IGNORECASE)


class FileDates(NamedTuple):
    """The unambiguous dates that a file's remarks state, by their text; and examples of its order of day and month."""

    stated: dict[str, str]
    examples: list[str]


class _EntryRow(NamedTuple):
    """A row of an entry sheet. `date` is that in its own cell, or "". `tray` and `trial` are 0 if unknown."""

    line: int
    panellist: str
    tray: float
    trial: float
    date: str
    is_answered: bool


def collect_file_dates(segments: list[Segment], options: SheetOptions) -> FileDates:
    """Return the dates that are stated for a file's `segments`, parsed with the evidence in `options`."""
    examples = [date for old, new in options.values.items() for date in dates.get_date_order_examples(old, new)]
    examples += filter(None, [options.date])
    texts = (segment.stated["date"].value for segment in segments if "date" in segment.stated)
    stated = dates.resolve_dates(texts, examples)
    return FileDates(stated, [*examples, *stated.values()])


def read_date_column(
    table: AnswerTable,
    session_cells: Mapping[int, SessionCell],
    file_dates: FileDates,
    options: SheetOptions,
    diagnostics: ParseDiagnostics,
) -> dict[int, str]:
    """Return the date (or "") of each line in `session_cells`, omitting the lines whose date is a problem.

    An empty cell takes the date above it within the same session. Entry sheets have their own rule.
    """
    columns = table.header.columns
    if (index := columns.get("date")) is None:
        return {line: cell.date for line, cell in session_cells.items()}
    name = table.header.names[index]
    parsed_cells = _parse_date_cells(set(table.get_column(index)) - {""}, name, file_dates.examples)
    plans, sessions = (table.get_field_column(field) or [""] * len(table.rows) for field in ("plan", "session"))
    dates_by_line, entered_dates = {}, {}
    latest_dates: dict[tuple[str, str], str] = {}
    for (line, row), plan, session in zip(table.rows, plans, sessions, strict=True):
        if line not in session_cells:
            continue
        if isinstance(date := parsed_cells.get(row[index], ""), ValueError):
            diagnostics.add_problem(line, date, column=name, cell=row[index])
            continue
        if date:
            entered_dates[line] = latest_dates[plan, session] = date
        dates_by_line[line] = latest_dates.get((plan, session), session_cells[line].date)
    if entered_dates and len(dates_by_line) == len(table.rows) and table.header.has_any_field("plan", "answer"):
        return _fill_entry_sheet_dates(table, entered_dates, bool(options.date), diagnostics)
    return dates_by_line


def resolve_date(
    segment: Segment, column: Mapping[int, str], file_dates: FileDates, stated_count: int, options: SheetOptions
) -> ResolvedField[str]:
    """Return the date (or "") of each row of `segment`.

    `column` is the result of `read_date_column`, and `stated_count` the number of dates that the file's remarks state.
    """
    by_line = {line: date for line, _ in segment.rows if (date := column.get(line))}
    default = _resolve_default_date(segment, file_dates, stated_count, options)
    return ResolvedField(default, by_line, segment.get_column_source("date", "session"))


def _resolve_default_date(
    segment: Segment, file_dates: FileDates, stated_count: int, options: SheetOptions
) -> MetadataValue[str]:
    stated, texts = segment.stated.get("date"), segment.get_distinct_cells("date")
    if stated and stated.is_declared:
        column_dates = {date for text in texts for date in dates.parse_date_candidates(text)}
        if column_dates and column_dates.isdisjoint(dates.parse_date_candidates(stated.value)):
            segment.reject_stated_value("date", min(texts))
    if not stated or texts or (options.date and stated_count == 1):
        return (
            segment.create_value(options.date, SourceKind.OPTION, "date") if options.date else segment.create_value("")
        )
    if stated.value in file_dates.stated:
        return segment.accept_stated_value("date")._replace(value=file_dates.stated[stated.value])
    if stated.is_declared:
        stated.source.add_problem(dates.describe_unresolved_date(stated.value), "ambiguous_date")
    else:
        segment.diagnostics.add_ignored_note(
            f"left the date {quote_cell(stated.value)}, whose day and month could be swapped"
        )
    return segment.create_value("")


def _parse_date_cells(texts: set[str], name: str, examples: Iterable[str]) -> dict[str, str | ValueError]:
    """Return the date, "" or the error of each of `texts`. A header `name` such as "Date (dd/mm)" gives their order."""
    if match := _DATE_FORMAT_IN_HEADER.search(name):
        examples = [dates.DAY_FIRST_EXAMPLE if match[1] else dates.MONTH_FIRST_EXAMPLE]
    iso_dates = dates.resolve_dates(texts, examples)
    ambiguous = sorted(text for text in texts if text not in iso_dates and dates.parse_date_candidates(text))
    parsed: dict[str, str | ValueError] = {}
    for text in texts:
        if text in iso_dates or cells.is_skipped(text) or text in cells.DASHES:
            parsed[text] = iso_dates.get(text, "")
        elif text in ambiguous:
            # One message for all of them, so that the error lists it once.
            parsed[text] = InvalidInputError(dates.describe_unresolved_date(ambiguous[0]), "ambiguous_date")
        else:
            parsed[text] = _create_invalid_date_error(text, name)
    return parsed


def _create_invalid_date_error(text: str, name: str) -> ValueError:
    """Return the error for the cell `text`, which is no date, in the column with the header `name`."""
    if error := cells.get_cell_error(text):
        return error
    predicate = "has no year" if dates.is_date_like(text) else "is not a date"
    message = f"{quote_cell(text)} {predicate}. Write YYYY-MM-DD, or give {format_quoted_parameter('ignore', name)}"
    return InvalidInputError(message, "invalid_date")


def _fill_entry_sheet_dates(
    table: AnswerTable, entered_dates: Mapping[int, str], has_default_date: bool, diagnostics: ParseDiagnostics
) -> dict[int, str]:
    """Return the date (or "") of each line, given the `entered_dates` by line, in any order of the rows.

    An answered row whose date is ambiguous is a problem, unless the `date` option supplies one (`has_default_date`).
    """
    sessions: defaultdict[tuple[str, str], list[_EntryRow]] = defaultdict(list)
    for line, row in table.rows:
        text = defaultdict(str, {field: row[index] for field, index in table.header.columns.items()})
        tray, trial = _parse_position(text["tray"]), _parse_position(text["trial"])
        is_answered = not cells.is_skipped(text["answer"] or text["correct"])
        entry_row = _EntryRow(
            line, normalize_name(text["panellist"]), tray, trial, entered_dates.get(line, ""), is_answered
        )
        sessions[text["plan"], text["session"]].append(entry_row)
    dates_by_line: dict[int, str] = {}
    for rows in sessions.values():
        is_in_issued_order = all(row.tray for row in rows) and rows == sorted(rows, key=attrgetter("tray", "trial"))
        dates_by_line |= _fill_session_dates(rows, is_in_issued_order)
        undated_lines = [row.line for row in rows if row.is_answered and not dates_by_line[row.line]]
        if has_default_date or not undated_lines or not any(row.date for row in rows):
            continue
        if is_in_issued_order:
            diagnostics.add_note(
                f"no date stands on or above line {undated_lines[-1]}, so the day of the ingest is used there"
            )
            continue
        cause = (
            "the sheet was sorted and this session has several dates, so this panellist's date is unknown. Type the "
            f"date on one row of each panellist, or give the missing one with {format_parameter('date')}"
        )
        for line in undated_lines:
            diagnostics.add_problem(line, cause, "missing_date")
    return dates_by_line


def _fill_session_dates(rows: list[_EntryRow], is_in_issued_order: bool) -> dict[int, str]:
    """Return the date by line: the panellist's, else the one above or, in a re-sorted sheet, the only one."""
    rows_by_panellist: defaultdict[str, list[_EntryRow]] = defaultdict(list)
    for row in rows:
        rows_by_panellist[row.panellist].append(row)
    distinct_dates = {row.date for row in rows} - {""}
    inherited_date = distinct_dates.pop() if len(distinct_dates) == 1 and not is_in_issued_order else ""
    dates_by_line = {}
    for group in rows_by_panellist.values():
        group.sort(key=attrgetter("trial"))
        date = next((row.date for row in group if row.date), inherited_date)
        for row in group:
            dates_by_line[row.line] = date = row.date or date
        if is_in_issued_order:
            inherited_date = date
    return dates_by_line


def _parse_position(text: str) -> float:
    number = cells.parse_number(text)
    return number.candidates[0] if number else 0
