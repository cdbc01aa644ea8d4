"""Checks that the cells of a column are consistent with the field that its header names."""

import re

from planner.hints import format_parameter
from planner.ingest.columns.table import AnswerTable
from planner.ingest.diagnostics import ParseDiagnostics, format_quoted_parameter
from planner.ingest.options import SheetOptions
from planner.ingest.recognition.answers import are_mostly_marks
from planner.ingest.recognition.headers import is_zero
from planner.ingest.recognition.patterns import CONTROL, LOGARITHM
from planner.tabular import cells
from planner.tabular.cells import quote_cell
from planner.tabular.header_fields import CONCENTRATION_FIELDS, normalize_header

_MIN_SUSPICIOUS_CONSTANT_MARKS = 12


def remove_redundant_fields(table: AnswerTable, options: SheetOptions, diagnostics: ParseDiagnostics) -> set[int]:
    """Keep one column for the answers and one for the concentration. Return the indices of those that were removed."""
    header, columns = table.header, table.header.columns
    removed_columns = set()
    if "answer" in columns and "plan" not in columns and header.concentration_field:
        # Outside an entry sheet, a column "answer" or "response" is as likely to hold marks as blinding codes.
        index = columns.pop("answer")
        has_codes = "trial" in columns and any(re.fullmatch(r"\d{3}", cell) for cell in set(table.get_column(index)))
        columns.setdefault("answer" if has_codes and "correct" not in columns else "correct", index)
    elif "answer" in columns and "correct" in columns:
        # An entry sheet may have been scored by hand, in an added column.
        has_codes = any(table.get_field_column("answer"))
        index = columns.pop("correct" if has_codes else "answer")
        removed_columns.add(index)
        for line, row in table.rows if has_codes else ():
            if not row[columns["answer"]] and cells.is_response(row[index]):
                cause = "this row has a mark, but no code as the others do. Type the code"
                diagnostics.add_problem(line, cause, "mark_without_code", column=header.names[index], cell=row[index])
    redundant_fields = [name for name in CONCENTRATION_FIELDS if name != header.concentration_field]
    if "answer" not in columns:
        redundant_fields.append("tray")
        if "plan" not in columns:
            _check_trials_column(table, options, diagnostics)
    return removed_columns | {columns.pop(name) for name in redundant_fields if name in columns}


def check_constant_marks(table: AnswerTable, options: SheetOptions, diagnostics: ParseDiagnostics) -> None:
    """Note a column of marks that never varies, and reject a long one unless its header says "correct"."""
    header = table.header
    if "correct" not in header.columns or header.has_any_field("trials", "incorrect", "plan"):
        return
    name = header.names[header.columns["correct"]]
    marks = [mark for mark in table.get_field_column("correct") if mark]
    is_long = len(marks) >= _MIN_SUSPICIOUS_CONSTANT_MARKS
    if len(set(marks)) != 1 or not cells.is_response(marks[0]) or not (is_long or "correct" in options.columns):
        return
    mark = marks[0]
    observation = f"the column {quote_cell(name)} is {mark} in every row"
    outcome = "right" if cells.parse_response(mark) else "wrong"
    if is_long and "correct" not in normalize_header(name) and mark not in options.values.values():
        cause = (
            f"{observation}, so it may not say which answers were right. Name the column that does with "
            f"{format_parameter('column', 'correct=HEADER')}; or if every answer was {outcome}, give "
            f"{format_quoted_parameter('value', f'{mark}={mark}')}"
        )
        diagnostics.add_problem(table.line, cause, "constant_marks", column=name)
    else:
        diagnostics.add_note(f"{observation}, so every answer counts as {outcome}")


def has_zero_based_trials(table: AnswerTable) -> bool:
    """Return whether a trial of `table` is numbered 0. A control may be trial 0, and entry sheets count from 1."""
    header = table.header
    if "trial" not in header.columns or header.has_any_field("plan", "answer"):
        return False
    zeros = set(filter(is_zero, set(table.get_field_column("trial"))))
    field = header.concentration_field
    if not zeros or field in ("", "log10_concentration") or LOGARITHM.search(header.concentration_header):
        return bool(zeros)
    pairs = zip(table.get_field_column("trial"), table.get_field_column(field), strict=True)
    return any(trial in zeros and not CONTROL.fullmatch(level) for trial, level in pairs)


def _check_trials_column(table: AnswerTable, options: SheetOptions, diagnostics: ParseDiagnostics) -> None:
    """Add a problem if a column "trials" holds 1, 2, 3... in each sitting, and so may number the trials."""
    columns = table.header.columns
    if "trials" not in columns or "trial" in columns or "trials" in options.columns:
        return
    values, name = table.get_field_column("trials"), table.header.names[columns["trials"]]
    if are_mostly_marks(table.get_field_column("correct")) and all(
        len(rows) > 1 and {values[row] for row in rows} == {str(number + 1) for number in range(len(rows))}
        for rows in table.group_rows_by_sitting()
    ):
        as_count, as_number = (format_quoted_parameter("column", f"{field}={name}") for field in ("trials", "trial"))
        cause = (
            f"the column {quote_cell(name)} could count trials or number them. "
            f"Say which, with {as_count} or {as_number}"
        )
        diagnostics.add_problem(table.line, cause, "ambiguous_trials_column", column=name)
