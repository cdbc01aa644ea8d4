"""Checks on cells that are not answers but change their meaning: side notes, legends, and new concentrations."""

import re
from collections.abc import Iterable
from itertools import islice

from planner.hints import format_parameter
from planner.ingest.columns.table import AnswerTable
from planner.ingest.context import Overrides, ReadContext
from planner.ingest.diagnostics import ParseDiagnostics, format_ignore_line, format_quoted_parameter, get_column_label
from planner.ingest.recognition.answers import is_correct_mark
from planner.ingest.recognition.headers import is_strictly_monotonic, parse_level
from planner.ingest.recognition.statements import join_cells, parse_statements
from planner.tabular.cells import quote_cell

# Bounds the run time of each check.
_MAX_SCANNED_ROWS = 200
_INVERTED_LEGEND = re.compile(
    r"(?<![\w.,])(?:(0) ?(?:=|means) ?(?:correct|right|hit)|([1+]) ?(?:=|means) ?(?:incorrect|wrong|miss))\b", re.I
)


def find_declared_units(notes: Iterable[str]) -> list[str]:
    """Return the units that `notes` give for the concentrations. A mere mention, as in "ppt left", is omitted."""
    texts = (note for note in dict.fromkeys(notes) if re.search(r"[^\W\d]{2}", note))
    return [
        value
        for text in islice(texts, _MAX_SCANNED_ROWS)
        for field, value, is_declared in parse_statements(text, ())
        if field == "unit" and (is_declared or text.rstrip(".").endswith(f" in {value}"))
    ]


def check_annotations(table: AnswerTable, context: ReadContext, diagnostics: ParseDiagnostics) -> None:
    """Collect unit hints from the unused columns of `table`, and add a problem for each ambiguous annotation."""
    header, overrides = table.header, context.overrides
    if not table.rows or "plan" in header.columns:
        return
    handled_columns = {*header.answer_columns, *header.columns.values(), *table.ignored_columns}
    for index, name in enumerate(header.names):
        if index in handled_columns or overrides.is_ignored(get_column_label(header.names, index)):
            continue
        if not re.search(r"(?i)stock|\bbet|thresh", name):
            table.unit_hints += find_declared_units(table.get_column(index))
        if not name:
            _check_side_notes(table, index, context, diagnostics)
    _check_legend(table, overrides, diagnostics)
    if header.levels:
        _check_new_levels(table, overrides, diagnostics)
    if header.is_matrix and "" not in context.options.values:
        _check_empty_cells(table, diagnostics)


def _check_side_notes(table: AnswerTable, index: int, context: ReadContext, diagnostics: ParseDiagnostics) -> None:
    """Reject a session or another odorant that is declared in column `index`, since its rows cannot be determined."""
    odorants, label = context.odorants, get_column_label(table.header.names, index)
    determined_fields = {
        statement.field for _, row in table.title_rows for statement in parse_statements(join_cells(row), odorants)
    } | table.header.columns.keys()
    for line, row in islice(((line, row) for line, row in table.rows if row[index]), _MAX_SCANNED_ROWS):
        note = join_cells(row[index - 1 : index + 1]) if index and row[index - 1].endswith(":") else row[index]
        for field, value, is_declared in parse_statements(note, odorants):
            is_other_odorant = field == "odorant" and ":" in note and list(odorants) not in ([], [value])
            is_relevant = is_declared and (is_other_odorant or field == "session")
            if is_relevant and field not in determined_fields and not getattr(context.options, field):
                cause = (
                    f"{quote_cell(note)} stands beside the table. Put it on a line of its own, above its rows; or if "
                    f"it does not matter, give {format_quoted_parameter('ignore', label)}"
                )
                diagnostics.add_problem(line, cause, "metadata_beside_table", column=label, cell=note)


def _check_legend(table: AnswerTable, overrides: Overrides, diagnostics: ParseDiagnostics) -> None:
    """Reject a legend that inverts the usual marks, such as "0 = correct", unless the `values` option applies it."""
    for line, row in (*table.title_rows, *table.remarks):
        match = _INVERTED_LEGEND.search(join_cells(row))
        if match and overrides.find_key(match[1] or match[2]) is None and not overrides.is_line_ignored(line):
            mapping = f"{format_parameter('value', '0=1')} {format_parameter('value', f'{match[2] or 1}=0')}"
            cause = (
                f"{quote_cell(match[0])} turns the usual marks round. To read them so, give {mapping}; or if it does "
                f"not matter, give {format_ignore_line(line)}"
            )
            diagnostics.add_problem(line, cause, "inverted_legend", cell=match[0])


def _check_new_levels(table: AnswerTable, overrides: Overrides, diagnostics: ParseDiagnostics) -> None:
    """Reject an unlabelled row of numbers between answers, unless it summarizes the rows above it."""
    levels = table.header.levels
    for line, row in table.remarks:
        values = [number.candidates[0] for index in levels if (number := parse_level(row[index]))]
        if row[table.header.columns["panellist"]] or len(values) < len(levels) or line > table.rows[-1][0]:
            continue
        is_series = min(values) > 0 and is_strictly_monotonic(values)
        is_new_series = is_series and values != [level.candidates[0] for level in levels.values()]
        are_proportions = max(values) <= 1 or "%" in row[min(levels)]
        if is_new_series and not (
            are_proportions or _are_totals(table, line, values) or overrides.is_line_ignored(line)
        ):
            cause = (
                "these may be the concentrations of the rows below. If so, begin the line as the first header "
                f"begins; if not, give {format_ignore_line(line)}"
            )
            diagnostics.add_problem(line, cause, "unlabelled_concentration_row")


def _are_totals(table: AnswerTable, line: int, values: list[float]) -> bool:
    """Return whether `values` count the correct, or the incorrect, answers of some rows directly above `line`."""
    correct_counts = [0] * len(values)
    rows_above = (row for row_line, row in reversed(table.rows) if row_line < line)
    for row_count, row in enumerate(islice(rows_above, _MAX_SCANNED_ROWS), 1):
        for position, index in enumerate(table.header.levels):
            correct_counts[position] += is_correct_mark(row[index])
        if values in (correct_counts, [row_count - count for count in correct_counts]):
            return True
    return False


def _check_empty_cells(table: AnswerTable, diagnostics: ParseDiagnostics) -> None:
    """Reject a matrix that seems to leave incorrect answers empty, which would be read as all correct."""
    columns = [table.get_column(index) for index in table.header.answer_columns]
    if not all(map(is_correct_mark, set().union(*columns) - {""})):
        return
    # An empty column was not served, and an empty row is an absence.
    rows = [row for row in zip(*filter(any, columns), strict=True) if any(row)]
    empty_count = sum(row.count("") for row in rows)
    if empty_count > 2 and 5 * empty_count >= sum(map(len, rows)):
        as_wrong, as_skipped = (format_parameter("value", f'"={new}"') for new in ("0", "skipped"))
        cause = (
            "no answer under this header is marked wrong, and many cells are empty. If those were wrong, give "
            f"{as_wrong}; if they were not served, give {as_skipped}"
        )
        diagnostics.add_problem(table.line, cause, "ambiguous_empty_cells")
