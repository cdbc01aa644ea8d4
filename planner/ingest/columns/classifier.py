"""Classifies, by their cells, the columns whose headers name no field.

Each is assigned a field, or ignored, or reported as a problem because ignoring it could change the result.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from planner.domain.units import get_conversion_factor, is_unambiguous_unit
from planner.hints import format_parameter
from planner.ingest.columns import field_checks, heuristics
from planner.ingest.columns.series_splits import find_splitting_columns
from planner.ingest.columns.table import AnswerTable
from planner.ingest.context import ReadContext
from planner.ingest.diagnostics import ParseDiagnostics, format_quoted_parameter, get_column_label
from planner.ingest.recognition.answers import are_mostly_marks
from planner.ingest.recognition.patterns import CHEMICAL, LOOP_COUNTER, NON_ANSWER_HEADER
from planner.ingest.recognition.statements import OCCASION_WORDS, SESSION_WORDS, parse_statements
from planner.tabular import cells, dates
from planner.tabular.cells import quote_cell
from planner.tabular.header_fields import STEP, identify_field, normalize_header
from planner.text import normalize_name

_OCCASION_HEADER = re.compile(rf"(test)?({OCCASION_WORDS}|{SESSION_WORDS})(no|nr|number|id)?".replace(" ?", ""))
_ORDER_HEADER = re.compile(r"order|sequence|^seq$|^presentation(no|number)?$")
_TIME_HEADERS = ("time", "timeofday", "clock", "starttime", "timeserved")
_NON_ODORANT_HEADER = re.compile("guess|descri|identif|quality|solvent|diluent|matrix|medium|mask|background", re.I)
_SOFTWARE_VERSION = re.compile(r"\d{4}\.\d\.\d\d?")
_CLOCK_TIME = re.compile(r"(?:^|[T ])(\d\d?):(\d\d)(?::(\d\d))?(?:\.\d+)? ?([ap]m)?", re.IGNORECASE)


class _Column(NamedTuple):
    """A column's index in the row, its header, and its cells."""

    position: int
    name: str
    values: list[str]


class _Objection(NamedTuple):
    """Why a column cannot be ignored. `predicate` continues a sentence whose subject is the column."""

    code: str
    predicate: str


class ColumnClassifier:
    """Classifies the columns of `table`, in place. `separator` is the file's, or "" for a workbook."""

    def __init__(self, table: AnswerTable, separator: str, context: ReadContext, diagnostics: ParseDiagnostics) -> None:
        self._table, self._header, self._fields = table, table.header, table.header.columns
        self._separator, self._diagnostics = separator, diagnostics
        self._context, self._options = context, context.options

    def classify_columns(self) -> None:
        """Give every non-empty column a field, or record it in the diagnostics."""
        table, header, diagnostics = self._table, self._header, self._diagnostics
        if not table.rows:
            diagnostics.ignore_line(table.line, header.names)
            return
        redundant_columns = field_checks.remove_redundant_fields(table, self._options, diagnostics)
        header.names = header.names + [""] * (len(table.rows[0][1]) - len(header.names))
        # Metadata columns come first, since the other heuristics depend on how the rows divide into sittings.
        remaining_columns = self._assign_metadata_columns()
        self._classify_remaining_columns(remaining_columns, redundant_columns)
        self._infer_order_from_loop_counter(remaining_columns)
        field_checks.check_constant_marks(table, self._options, diagnostics)
        if field_checks.has_zero_based_trials(table):
            table.is_zero_based = True
            diagnostics.add_note("the trials are numbered from 0, so 1 was added to each number")
        if "date" in self._fields:
            self._assign_serving_order(_Column(self._fields["date"], "time", table.get_field_column("date")))
        marks = set().union(*map(table.get_column, header.answer_columns))
        table.is_dash_incorrect = cells.is_dash_incorrect_response(marks)

    def _list_unassigned_columns(self) -> list[int]:
        assigned = {*self._fields.values(), *self._header.answer_columns}
        return [index for index in range(len(self._table.rows[0][1])) if index not in assigned]

    def _assign_metadata_columns(self) -> list[_Column]:
        """Assign the columns that hold metadata, and return the others that are neither empty nor ignored."""
        table, names = self._table, self._header.names
        remaining_columns = []
        for index in self._list_unassigned_columns():
            column = _Column(index, names[index], table.get_column(index))
            if (
                not any(column.values)
                or index in table.ignored_columns
                or self._context.overrides.is_ignored(get_column_label(names, index))
            ):
                if column.name or any(column.values):
                    self._diagnostics.ignore_column(names, index)
            elif self._report_overflow(column):
                continue
            elif self._options.ignore_other_columns or not self._assign_metadata_field(column):
                remaining_columns.append(column)
        return remaining_columns

    def _classify_remaining_columns(self, columns: list[_Column], redundant_columns: set[int]) -> None:
        splitting_columns: set[int] = set()
        if columns and "plan" not in self._fields:
            splitting_columns = find_splitting_columns(self._table, self._list_unassigned_columns())
        for column in columns:
            index, name, values = column
            if self._header.is_matrix and (error := cells.get_cell_error(name)) and are_mostly_marks(values):
                label = get_column_label([], index)
                self._diagnostics.add_problem(self._table.line, error, column=label)
                continue
            is_irrelevant = NON_ANSWER_HEADER.search(name) or LOOP_COUNTER.search(name)
            if not (is_irrelevant or index in redundant_columns or identify_field(name) in self._options.columns):
                objection = None
                if not self._options.ignore_other_columns:
                    if self._assign_serving_order(column):
                        continue
                    objection = self._assign_or_find_objection(column)
                    if index in self._fields.values():
                        continue
                if objection := objection or self._find_contradiction(column, index in splitting_columns):
                    self._report_objection(column, objection)
            self._diagnostics.ignore_column(self._header.names, index)

    def _report_objection(self, column: _Column, objection: _Objection) -> None:
        label = get_column_label(self._header.names, column.position)
        subject = f"the column {quote_cell(column.name)}" if column.name else f"{label}, which has no header,"
        cause = (
            f"{subject} {objection.predicate}. If it does not matter, give {format_quoted_parameter('ignore', label)}"
        )
        self._diagnostics.add_problem(self._table.line, cause, objection.code, column=label)

    def _report_overflow(self, column: _Column) -> bool:
        """Return whether `column` has numbers past the header's end, as a decimal comma causes. Add their problems."""
        if self._header.is_matrix or self._separator != "," or any(self._header.names[column.position :]):
            return False
        numbers = {
            line: cell
            for (line, _), cell in zip(self._table.rows, column.values, strict=True)
            if cells.parse_number(cell)
        }
        for line, cell in numbers.items():
            cause = (
                "the row has more cells than the header. Give each column a header; if commas separate the cells, "
                "write numbers with a decimal point and no thousands mark"
            )
            self._diagnostics.add_problem(line, cause, "extra_cells", cell=cell)
        return bool(numbers)

    def _assign_field(self, field: str, column: _Column) -> bool:
        """Make `column` the column of `field` unless there is one, and return whether it was assigned."""
        if field in self._fields:
            return False
        self._fields[field] = column.position
        label = get_column_label(self._header.names, column.position)
        self._diagnostics.add_note(
            f"{label if label.startswith('column ') else quote_cell(label)} was read as the {field}"
        )
        return True

    def _assign_metadata_field(self, column: _Column) -> bool:
        """Assign `column` if it clearly holds each row's unit, odorant, date or session; return whether it does."""
        _, name, values = column
        distinct, is_complete = set(values) - {""}, all(values)
        if all(map(is_unambiguous_unit, distinct)) and not re.search("stock|bet|thresh", name, re.IGNORECASE):
            return (is_complete or not NON_ANSWER_HEADER.search(name)) and self._assign_field("unit", column)
        if NON_ANSWER_HEADER.search(name) or "plan" in self._fields:
            return False
        has_odorant = set(map(normalize_name, distinct)) & set(map(normalize_name, self._context.odorants))
        if is_complete and (has_odorant or all(len(cell) < 60 and CHEMICAL.fullmatch(cell) for cell in distinct)):
            return not _NON_ODORANT_HEADER.search(name) and self._assign_field("odorant", column)
        if all(map(dates.parse_date_candidates, distinct)):
            is_named = bool(re.search(r"date|day|time|when|tested", name, re.IGNORECASE))
            return is_named and not heuristics.is_administrative_date(name) and self._assign_field("date", column)
        if not is_complete or len(distinct) > heuristics.MAX_DISTINCT_LABELS:
            return False
        declared_fields = [
            {statement.field for statement in parse_statements(cell, ()) if statement.is_declared} for cell in distinct
        ]
        if all("session" in fields for fields in declared_fields) and self._assign_field("session", column):
            return True
        has_labels = all(fields & {"session", "label"} for fields in declared_fields)
        if not (has_labels or _OCCASION_HEADER.fullmatch(normalize_header(name))):
            return False
        if not any(len({values[row] for row in rows}) > 1 for rows in self._table.group_rows_by_sitting()):
            return False
        return ("date" not in self._fields and self._assign_field("session", column)) or self._assign_field(
            "series", column
        )

    def _can_infer_order(self) -> bool:
        header = self._header
        return not (header.levels or self._table.serving_order or header.has_any_field("trial", "trials", "incorrect"))

    def _assign_serving_order(self, column: _Column) -> bool:
        """Use `column` as the order of serving if it has sequence numbers or times of day; return whether it does."""
        if not self._can_infer_order():
            return False
        keys: Sequence[int | None]
        if _ORDER_HEADER.search(normalize_header(column.name)) and all(map(str.isdecimal, column.values)):
            keys = [int(cell[:9]) for cell in column.values]
        elif normalize_header(column.name) in _TIME_HEADERS:
            keys = list(map(_parse_time_of_day, column.values))
        else:
            return False
        sittings = self._table.group_rows_by_sitting()
        has_ties = any(len({keys[row] for row in rows}) < len(rows) for rows in sittings)
        if None in keys or has_ties or all(len(rows) == 1 for rows in sittings):
            return False
        self._table.serving_order = {line: key or 0 for (line, _), key in zip(self._table.rows, keys, strict=True)}
        label = get_column_label(self._header.names, column.position)
        self._diagnostics.add_note(f"{quote_cell(label)} was read as the order of serving")
        return True

    def _infer_order_from_loop_counter(self, columns: list[_Column]) -> None:
        """Use the rows' order as the order of serving, if a loop counter among `columns` increments along them."""
        for _, name, values in columns if self._can_infer_order() else ():
            if LOOP_COUNTER.search(name) and heuristics.is_counter(values):
                self._table.serving_order = {line: line for line, _ in self._table.rows}
                self._diagnostics.add_note(f"{quote_cell(name)} shows that the rows are in the order of serving")
                return

    def _assign_or_find_objection(self, column: _Column) -> _Objection | None:
        """Return why `column` cannot be ignored, or None. A constant date or a clear count is assigned instead."""
        table, (index, name, values) = self._table, column
        levels, distinct = self._header.levels, set(values) - {""}
        is_mostly_filled = 10 * sum(map(bool, values)) >= 8 * len(values)
        if heuristics.is_answer_column(table, index, name, values):
            return self._describe_extra_answers(column)
        if (
            levels
            and min(levels) < index < max(levels)
            and heuristics.is_second_name_column(table, values, self._context)
        ):
            predicate = "seems to begin a second table beside the first. Put one table below the other"
            return _Objection("side_by_side_tables", predicate)
        if all(map(is_unambiguous_unit, distinct)) and "unit" in self._fields and "stock" not in name.casefold():
            pairs = set(zip(values, table.get_field_column("unit"), strict=True))
            if any(unit and get_conversion_factor(unit, assigned_unit) != 1 for unit, assigned_unit in pairs):
                predicate = f"gives other units than those in use. {_suggest_mapping('unit', name)}"
                return _Objection("conflicting_unit_column", predicate)
        is_version = len(distinct) == 1 and all(map(_SOFTWARE_VERSION.fullmatch, distinct))
        has_dates = is_mostly_filled and all(map(dates.parse_date_candidates, distinct)) and not is_version
        if has_dates and not heuristics.is_administrative_date(name):
            assigned_dates = table.get_field_column("date")
            if list(map(dates.parse_date_candidates, values)) != list(map(dates.parse_date_candidates, assigned_dates)):
                if (
                    len(distinct) == 1
                    and not assigned_dates
                    and (self._options.date or self._assign_field("date", column))
                ):
                    return None
                predicate = f"holds dates, which may be those of the sessions. {_suggest_mapping('date', name)}"
                return _Objection("unused_date_column", predicate)
        if "plan" in self._fields:
            return None
        if field := heuristics.infer_count_field(table, name, values):
            answers = table.get_column(self._header.answer_columns[0])
            if all(map(str.isdecimal, answers)) and not are_mostly_marks(answers) and self._assign_field(field, column):
                return None
            predicate = f"suggests that each row is a count of several trials. {_suggest_mapping(field, name)}"
            return _Objection("unused_count_column", predicate)
        if is_mostly_filled and (field := heuristics.find_contradicted_field(table, values, self._context.odorants)):
            predicate = f"seems to give another {field} than the one in use. {_suggest_mapping(field, name)}"
            return _Objection(f"conflicting_{field}_column", predicate)
        return None

    def _describe_extra_answers(self, column: _Column) -> _Objection:
        if not self._header.levels:
            remedy = f"Give each answer a row of its own, or name the column with {format_parameter('column')}"
            return _Objection("unused_answer_column", f"looks like more answers. {remedy}")
        if dates.is_date_like(column.name):
            return _Objection(
                "concentration_became_date",
                "holds answers, but Excel seems to have made its concentration a date. Type it again, or give it as "
                f"with {format_quoted_parameter('value', f'{column.name}=1.5')}",
            )
        predicate = "looks like answers, but is not headed by a concentration. Head it with a number"
        return _Objection("unused_answer_column", predicate)

    def _find_contradiction(self, column: _Column, is_splitting: bool) -> _Objection | None:
        """Return how `column` contradicts the way that the rows would be stored, or None.

        Only the `ignore` option overrides these objections; `ignore_other_columns` does not.
        """
        _, name, values = column
        field = self._header.concentration_field
        is_inferred = not field or (field == STEP and STEP not in self._options.columns)
        if is_inferred and not self._header.levels and heuristics.can_hold_concentrations(self._table, name, values):
            source = "the steps" if field else "the plan"
            remedy = "head it 'concentration'"
            if name:
                remedy = f"give {format_quoted_parameter('column', f'concentration={name}')}"
            if name and heuristics.can_hold_steps(values):
                step_hint = format_quoted_parameter("column", f"{STEP}={name}")
                remedy += f" or, if they are steps of the ladder (1 is the strongest), {step_hint}"
            predicate = f"could hold the concentrations, which would otherwise come from {source}. To use it, {remedy}"
            return _Objection("unused_concentration_column", predicate)
        if is_splitting:
            examples = " and ".join(map(quote_cell, list(dict.fromkeys(filter(None, values)))[:2]))
            predicate = f"divides a person's answers into {examples}. If those are sessions or odorants, say so"
            if name:
                hints = (format_quoted_parameter("column", f"{role}={name}") for role in ("session", "odorant"))
                predicate += f", with {' or '.join(hints)}"
            return _Objection("column_splits_sessions", predicate)
        return None


def _suggest_mapping(field: str, name: str) -> str:
    """Return the sentence that tells the user how to use the column with the header `name` as `field`."""
    return (
        f"To use it, give {format_quoted_parameter('column', f'{field}={name}')}"
        if name
        else f"Head it '{field}' to use it"
    )


def _parse_time_of_day(text: str) -> int | None:
    """Return the time in `text` as seconds since midnight, or None. A time before 05:00 is taken for a duration."""
    match = _CLOCK_TIME.search(text)
    if not match:
        return None
    hour = int(match[1]) % 12 + 12 * (match[4].casefold() == "pm") if match[4] else int(match[1])
    return 3600 * hour + 60 * int(match[2]) + int(match[3] or 0) if 5 <= hour < 24 else None
