"""Divides tables into segments: runs of rows to which the same remarks apply."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from planner.errors import InvalidInputError
from planner.ingest.columns.table import AnswerTable
from planner.ingest.context import ReadContext
from planner.ingest.diagnostics import ParseDiagnostics, format_ignore_line
from planner.ingest.metadata.values import MetadataValue, ResolvedField, Source, SourceKind
from planner.ingest.recognition.answers import is_row_of_marks
from planner.ingest.recognition.statements import join_cells
from planner.tabular.cells import get_cell_error, is_response, parse_number, quote_cell
from planner.tabular.error_values import is_error_value
from planner.tabular.header_fields import identify_field
from planner.tabular.worksheet import Row

_DECLARED_FIELDS = ("unit", "odorant", "session", "date", "protocol")


@dataclass(eq=False)
class Segment:
    """Consecutive `rows` of `table` with no remark between them. `heading` holds the remarks directly above them."""

    table: AnswerTable
    diagnostics: ParseDiagnostics
    heading: list[Source]
    is_first_in_table: bool
    rows: list[Row] = field(default_factory=list)
    # The values that the text around the rows gives, by `Statement.field`. The resolvers decide which are used.
    stated: dict[str, MetadataValue[str]] = field(default_factory=dict)
    # The units that the text mentions without declaring them for the concentrations.
    unit_hints: tuple[str, ...] = ()
    # The last remark of `heading`, if the heading gives no odorant or session to distinguish these rows.
    uninterpreted_title: Source | None = None
    # On a worksheet's first segment, the worksheet's name, unless it is generic or gives a session.
    worksheet_name: Source | None = None

    def get_distinct_cells(self, name: str) -> set[str]:
        """Return the non-empty cells of the field `name` in `rows`."""
        index = self.table.header.columns.get(name)
        return set() if index is None else {row[index] for _, row in self.rows} - {""}

    def create_value[T](self, value: T, kind: SourceKind = SourceKind.UNSPECIFIED, text: str = "") -> MetadataValue[T]:
        """Return `value` with a source of `kind` and `text` in this worksheet."""
        return MetadataValue(value, Source(kind, self.diagnostics, text))

    def get_column_source(self, *names: str) -> Source | None:
        """Return the source for the first of the fields `names` that has a column, or None."""
        header = self.table.header
        index = next((header.columns[name] for name in names if name in header.columns), None)
        return None if index is None else Source(SourceKind.COLUMN, self.diagnostics, header.names[index])

    def read_column(self, name: str, default: MetadataValue[str]) -> ResolvedField[str]:
        """Return the cells of the field `name`, with `default` for rows in which it is empty or absent."""
        if (index := self.table.header.columns.get(name)) is None:
            return ResolvedField(default)
        by_line = {line: row[index] for line, row in self.rows if row[index]}
        return ResolvedField(default, by_line, self.get_column_source(name))

    def accept_stated_value(self, name: str) -> MetadataValue[str]:
        """Return the stated value of the field `name`, or an unspecified "". Note its use in the diagnostics."""
        if (stated := self.stated.get(name)) is None:
            return self.create_value("")
        value, source, noun = stated.value, stated.source, get_field_noun(name)
        if is_error_value(value):
            cause = f"the {noun} {quote_cell(value)} is a spreadsheet's error value. {source.remedy}"
            source.add_problem(cause, "spreadsheet_error_value", field=noun)
        if stated.is_declared:
            source.diagnostics.mark_line_used(source.line)
        source.diagnostics.add_note(f"{source.location} gives the {noun}, {value}")
        return stated

    def reject_stated_value(self, name: str, table_value: str) -> None:
        """Record the problem that the stated value of the field `name` contradicts `table_value`."""
        stated = self.stated[name]
        predicate = f"gives the {name} as {stated.value}, but the table has {table_value}"
        stated.source.reject_text(predicate, "metadata_contradicts_table", field=name)


def get_field_noun(name: str) -> str:
    """Return the word that messages and options use for the field `name`."""
    return "session" if name == "label" else name


def split_segments(
    tables: list[AnswerTable], context: ReadContext, diagnostics: ParseDiagnostics
) -> tuple[list[Segment], list[Source]]:
    """Return the segments of one worksheet's `tables`, and the remarks below the last row."""
    segments: list[Segment] = []
    pending_remarks: list[Source] = []
    for table in tables:
        header = table.header
        pending_remarks += _iter_remarks(table.title_rows, context, diagnostics, is_title=True)
        corner = header.names[header.columns["panellist"]] if header.levels else ""
        if corner and identify_field(corner) != "panellist" and "panellist" not in context.options.columns:
            pending_remarks.append(
                Source(SourceKind.HEADER, diagnostics, context.overrides.replace_non_numeric(corner))
            )
        segments.append(segment := Segment(table, diagnostics, pending_remarks, is_first_in_table=True))
        remark_stack = list(_iter_remarks(table.remarks, context, diagnostics))[::-1]
        for row in table.rows:
            while remark_stack and remark_stack[-1].line < row[0]:
                if segment.rows:
                    segments.append(segment := Segment(table, diagnostics, [], is_first_in_table=False))
                segment.heading.append(remark_stack.pop())
            segment.rows.append(row)
        pending_remarks = remark_stack[::-1]
    return segments, pending_remarks


def _iter_remarks(
    rows: list[Row], context: ReadContext, diagnostics: ParseDiagnostics, is_title: bool = False
) -> Iterator[Source]:
    """Yield `rows` as sources, except those that the user ignores. Each counts as ignored until a resolver uses it."""
    overrides = context.overrides
    for line, row in rows:
        diagnostics.ignore_line(line, row)
        if overrides.is_ignored(f"line {line}", *filter(None, row)) or row[0].casefold().startswith("sep="):
            continue
        if is_title and (is_row_of_marks(row) or _is_trial_row(row, context)):
            cause = (
                "this looks like answers, but stands above the header. Move it below; or if it does not matter, "
                f"give {format_ignore_line(line)}"
            )
            diagnostics.add_problem(line, cause, "answers_above_header")
        row = list(map(overrides.replace_non_numeric, row))
        if error := _get_declaration_error(row):
            diagnostics.add_problem(line, f"{error}; or give {format_ignore_line(line)}", error.code, **error.details)
        else:
            yield Source(SourceKind.REMARK, diagnostics, join_cells(row), line)


def _get_declaration_error(row: list[str]) -> InvalidInputError | None:
    """Return the error of a cell in the remark `row` that should give one of `_DECLARED_FIELDS`, or None."""
    pairs = pairwise(filter(None, row))
    values = (value for key, value in pairs if identify_field(key.rstrip(": ")) in _DECLARED_FIELDS)
    return next(filter(None, map(get_cell_error, values)), None)


def _is_trial_row(row: list[str], context: ReadContext) -> bool:
    filled = [cell for cell in row if cell]
    has_panellist = any(map(context.is_panellist, filled[:2]))
    return (
        has_panellist and len(filled) > 2 and any(map(is_response, filled[1:])) and any(map(parse_number, filled[1:]))
    )
