"""Stage 1: reads a text file or a workbook into rows of text cells, with `planner.tabular`."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

from planner.errors import LimitExceededError
from planner.filesystem import read_bytes
from planner.formatting import format_list
from planner.ingest import limits
from planner.ingest.context import ReadContext
from planner.ingest.recognition.header_detection import score_header
from planner.tabular.tables import is_workbook
from planner.tabular.text_encoding import is_encoding_assumed
from planner.tabular.worksheet import Worksheet, normalize_rows, read_text_worksheet


class FileCells(NamedTuple):
    """The non-empty worksheets of the file at `path`, and the text of the comments on their cells."""

    path: Path
    worksheets: list[Worksheet]
    comments: list[str]
    # The file is not Unicode and no encoding was given, so its non-ASCII characters may be wrong.
    is_encoding_assumed: bool


def read_cells(path: Path, context: ReadContext) -> FileCells:
    """Return the cells of the file at `path`. A text file has one worksheet."""
    data, encoding = read_bytes(path, limits.MAX_BYTES), context.options.encoding
    if is_workbook(data):
        worksheets, comments = _read_workbook_cells(path, data, context)
    else:
        scorer = partial(score_header, context=context)
        worksheets, comments = [read_text_worksheet(path, data, scorer, limits.MAX_ROWS, encoding)], []
    if sum(len(worksheet.rows) - 1 for worksheet in worksheets) > limits.MAX_ROWS:
        message = f"{path}: has more than the limit of {limits.MAX_ROWS:,} rows. Split it into smaller files."
        raise LimitExceededError(message, "too_many_rows", limit=limits.MAX_ROWS)
    return FileCells(path, worksheets, comments, is_encoding_assumed(data, encoding))


def _read_workbook_cells(path: Path, data: bytes, context: ReadContext) -> tuple[list[Worksheet], list[str]]:
    # Imported late, since most sheets are text files.
    from planner.tabular.workbooks.reader import read_workbook

    workbook = read_workbook(path, data)
    diagnostics = context.create_diagnostics(str(path))
    if workbook.comments:
        addresses = format_list(address for address, _ in workbook.comments)
        diagnostics.add_ignored_note(f"left the comments on cells {addresses}")
    if workbook.has_hidden_cells:
        diagnostics.add_note("hidden rows and columns were read like the others")
    worksheets = [sheet._replace(rows=rows) for sheet in workbook.worksheets if (rows := normalize_rows(sheet.rows))]
    return worksheets, [text for _, text in workbook.comments]
