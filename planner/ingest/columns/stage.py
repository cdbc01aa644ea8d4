"""The entry point of the columns stage."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from planner.ingest.columns.annotations import check_annotations, find_declared_units
from planner.ingest.columns.classifier import ColumnClassifier
from planner.ingest.columns.table import AnswerTable
from planner.ingest.context import ReadContext
from planner.ingest.diagnostics import ParseDiagnostics
from planner.ingest.layout.stage import WorksheetLayout
from planner.tabular.worksheet import Worksheet


class WorksheetTables(NamedTuple):
    """A visible worksheet and its tables. It has none if it holds only notes."""

    worksheet: Worksheet
    diagnostics: ParseDiagnostics
    tables: list[AnswerTable]


def assign_columns(
    layouts: Iterable[WorksheetLayout], comments: list[str], context: ReadContext
) -> Iterator[WorksheetTables]:
    """Yield the tables of each of a file's `layouts`. `comments` are its cell comments, which may give a unit."""
    comment_units = find_declared_units(comments)
    for worksheet, diagnostics, sections in layouts:
        tables = [AnswerTable(**vars(section)) for section in sections]
        for table in tables:
            ColumnClassifier(table, worksheet.separator, context, diagnostics).classify_columns()
            check_annotations(table, context, diagnostics)
            table.unit_hints += comment_units
        yield WorksheetTables(worksheet, diagnostics, tables)
