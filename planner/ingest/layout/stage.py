"""The entry point of the layout stage, and its checks on worksheets in which no table is recognized."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from planner.errors import InvalidInputError, UserError, suggest_close_match
from planner.formatting import format_list
from planner.hints import format_parameter
from planner.ingest.cells import FileCells
from planner.ingest.context import ReadContext
from planner.ingest.diagnostics import ParseDiagnostics, format_quoted_parameter
from planner.ingest.layout.sections import Section, SectionFinder
from planner.ingest.options import SheetOptions
from planner.ingest.recognition.answers import MAX_SCANNED_ROWS, find_first_answer_line
from planner.ingest.recognition.header_detection import score_header
from planner.ingest.recognition.headers import Header, describe_unsupported_logarithm
from planner.ingest.recognition.patterns import LOGARITHM
from planner.tabular import cells, dates
from planner.tabular.tables import create_missing_header_error
from planner.tabular.worksheet import Row, Worksheet

_MAX_HEADER_CANDIDATES = 20


class WorksheetLayout(NamedTuple):
    """A visible worksheet and its sections. It has none if it holds only notes."""

    worksheet: Worksheet
    diagnostics: ParseDiagnostics
    sections: list[Section]


class _HeaderDefect(NamedTuple):
    """Why the row on `line` is almost, but not quite, a header."""

    line: int
    code: str
    message: str
    # The missing field, and whether another header looks like a misspelling of it.
    field: str = ""
    is_misspelled: bool = False


def find_layouts(file: FileCells, context: ReadContext) -> Iterator[WorksheetLayout]:
    """Yield the layout of each worksheet of `file` that has answers, and then of each other visible one.

    Raise InvalidInputError if no worksheet has a header.
    """
    finder = SectionFinder(context)
    has_table = False
    other_worksheets: list[tuple[Worksheet, ParseDiagnostics]] = []
    for worksheet in file.worksheets:
        name = f"{file.path}, worksheet '{worksheet.name}'" if len(file.worksheets) > 1 else str(file.path)
        diagnostics = context.create_diagnostics(name)
        if worksheet.name and context.overrides.is_ignored(worksheet.name):
            diagnostics.add_ignored_note(f"left the whole worksheet, as {format_parameter('ignore')} asks")
        elif not worksheet.is_hidden and (sections := finder.find_sections(worksheet.rows, diagnostics)):
            has_table = True
            yield WorksheetLayout(worksheet, diagnostics, sections)
        else:
            other_worksheets.append((worksheet, diagnostics))
    if not has_table:
        raise _create_no_table_error(file.path, [worksheet for worksheet, _ in other_worksheets], context.options)
    for worksheet, diagnostics in other_worksheets:
        _ignore_worksheet(worksheet, diagnostics, context)
        if not worksheet.is_hidden:
            yield WorksheetLayout(worksheet, diagnostics, [])


def _create_no_table_error(path: Path, worksheets: list[Worksheet], options: SheetOptions) -> UserError:
    rows = [row for sheet in worksheets if not sheet.is_hidden for row in sheet.rows[:_MAX_HEADER_CANDIDATES]]
    if not rows and any(sheet.is_hidden for sheet in worksheets):
        message = f"{path}: has only hidden worksheets left to read. Unhide the one with the answers."
        return InvalidInputError(message, "only_hidden_worksheets")
    if defect := _find_header_defect(rows, options):
        message = f"{path}, line {defect.line}: {defect.message}."
        return InvalidInputError(message, defect.code, line=defect.line, field=defect.field)
    hint = (
        "A sheet needs the columns panellist, concentration and correct (or, if wide, panellist and a column for each "
        f"concentration). Rename the headers, or name them with {format_parameter('column', 'FIELD=HEADER')}."
    )
    hint += "".join(f" {format_parameter('column')} asks for '{header}'." for header in options.columns.values())
    return create_missing_header_error(path, rows[:10], hint)


def _find_header_defect(rows: list[Row], options: SheetOptions) -> _HeaderDefect | None:
    """Return the defect of the first of `rows` that is nearly a header, or None if there is no such row."""
    for line, names in rows:
        header = Header.from_row(names, options.columns)
        if "panellist" in header.columns and (date_names := list(filter(dates.is_date_like, names))):
            message = f"Excel seems to have made dates of concentrations: {format_list(date_names)}. Type them again"
            return _HeaderDefect(line, "concentration_became_date", message)
        if "panellist" in header.columns and (error := next(filter(None, map(cells.get_cell_error, names)), None)):
            return _HeaderDefect(line, error.code, str(error))
        is_present = {
            "panellist": "panellist" in header.columns or bool(options.panellist),
            "concentration": bool(header.concentration_field),
            "correct": header.has_any_field("correct", "answer"),
        }
        missing_fields = [field for field in is_present if not is_present[field]]
        if len(missing_fields) != 1:
            continue
        field = missing_fields[0]
        unused_names = [name for index, name in enumerate(names) if name and index not in header.columns.values()]
        if field == "concentration" and (log_names := list(filter(LOGARITHM.search, unused_names))):
            return _HeaderDefect(line, "unsupported_logarithm", describe_unsupported_logarithm(log_names[0]))
        suggestion = suggest_close_match(options.columns.get(field, field), unused_names)
        message = (
            f"there is no {field} column. The other headers are: {format_list(unused_names) or 'none'}.{suggestion} "
            f"Rename one, or name it with {format_parameter('column', f'{field}=HEADER')}"
        )
        if field == "panellist":
            message += f". If the sheet is one person's, give {format_parameter('panellist', 'NAME')}"
        return _HeaderDefect(line, "missing_column", message, field, bool(suggestion))
    return None


def _ignore_worksheet(worksheet: Worksheet, diagnostics: ParseDiagnostics, context: ReadContext) -> None:
    """Record `worksheet` as ignored, with a problem if it seems to hold answers."""
    replace = context.overrides.replace_non_numeric
    rows = [(line, list(map(replace, row))) for line, row in worksheet.rows[:MAX_SCANNED_ROWS]]
    first_rows = rows[:_MAX_HEADER_CANDIDATES]
    answer_line = find_first_answer_line(rows)
    defect = _find_header_defect(first_rows, context.options) if len(rows) > 1 else None
    remedy = f"If it does not matter, give {format_quoted_parameter('ignore', worksheet.name)}"
    if worksheet.is_hidden and (answer_line or any(score_header(row, context) > 1 for _, row in first_rows)):
        cause = f"is hidden, and seems to hold answers. Unhide it to have it read. {remedy}"
        diagnostics.add_problem(0, cause, "hidden_answers", worksheet=worksheet.name)
    elif answer_line or (defect and defect.field == "correct" and defect.is_misspelled):
        reason = defect.message if defect else "it has no header that is understood"
        diagnostics.add_problem(
            defect.line if defect else answer_line or 0,
            f"this worksheet looks like answers, but {reason}. {remedy}",
            "unreadable_worksheet",
            worksheet=worksheet.name,
        )
    reason = "is hidden" if worksheet.is_hidden else "holds no answers"
    diagnostics.add_ignored_note(f"left the whole worksheet, which {reason}")
