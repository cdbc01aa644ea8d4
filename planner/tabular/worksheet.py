"""The `Worksheet` type, a list of numbered rows of text, and reading one from a delimited text file."""

import csv
import io
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from planner.errors import InvalidInputError, LimitExceededError, UserError
from planner.tabular.csv_format import recover_collapsed_columns, unescape_cell
from planner.tabular.decoding import decode_text
from planner.text import normalize_text

SEPARATORS = ",;\t|"
MAX_TITLE_ROWS = 100
MAX_COLUMNS = 1_000
MAX_CELLS = 4_000_000

_SEPARATOR_SAMPLE_LENGTH = 100_000
# A caller that allows very many rows is allowed this many cells for each, even beyond `MAX_CELLS`.
_CELL_ALLOWANCE_PER_ROW = 18
_DOS_END_OF_FILE = "\x1a"

Row = tuple[int, list[str]]
"""A line number, counted from 1, and the cells on that line."""
HeaderScorer = Callable[[list[str]], int]
"""A function that returns how many of a row's cells are known column names, or 0 if the row is not a header."""


class Worksheet(NamedTuple):
    """The non-empty rows of a workbook's worksheet or of a text file. A text file has a `separator` and no `name`."""

    name: str
    rows: list[Row]
    separator: str = ""
    is_hidden: bool = False


def format_column_letters(column: int) -> str:
    """Return the spreadsheet name of the index `column`: A for 0, and AA for 26."""
    return (format_column_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def read_text_worksheet(
    path: Path, data: bytes, score_header: HeaderScorer, max_rows: int, encoding: str | None = None
) -> Worksheet:
    """Return the rows of `data`, the content of the text file `path`. `encoding` applies if it is not Unicode.

    `csv.Sniffer` misreads short files, so the separator is the one under which `score_header` finds the best header.
    Reading stops `MAX_TITLE_ROWS` + 1 rows after `max_rows`, which lets the caller detect a file that is too long.
    """
    text = recover_collapsed_columns(decode_text(data, path, encoding).replace(_DOS_END_OF_FILE, ""))
    sample = text[:_SEPARATOR_SAMPLE_LENGTH]
    candidates = [separator for separator in SEPARATORS if separator in sample] or [","]
    separator = candidates[0]
    if len(candidates) > 1:
        separator = max(
            candidates,
            key=lambda candidate: (_score_separator(sample, candidate, path, score_header), sample.count(candidate)),
        )
    return Worksheet("", _parse_rows(text, separator, path, max_rows + MAX_TITLE_ROWS), separator)


def normalize_rows(rows: list[Row]) -> list[Row]:
    """Return the non-empty `rows`, with each cell unescaped and its text normalized."""
    # Few cells are distinct, and in most files none changes.
    distinct_cells = set().union(*(cells for _, cells in rows))
    replacements = {
        cell: text for cell in distinct_cells if (text := normalize_text(unescape_cell(cell.strip()))) != cell
    }
    if replacements:
        rows = [(line, list(map(replacements.get, cells, cells, strict=False))) for line, cells in rows]
    return [row for row in rows if any(row[1])]


def _score_separator(text: str, separator: str, path: Path, score_header: HeaderScorer) -> int:
    """Return the best header score among the first rows of `text`, when it is split at `separator`."""
    try:
        rows = _parse_rows(text, separator, path, MAX_TITLE_ROWS, is_strict=False)
    except UserError:
        return 0
    return max((score_header(cells) for _, cells in rows), default=0)


def _parse_rows(text: str, separator: str, path: Path, max_rows: int, is_strict: bool = True) -> list[Row]:
    """Return up to `max_rows` + 1 non-empty rows. If `is_strict`, reject a cell that seems to contain whole rows."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows: list[Row] = []
    max_cells = max(MAX_CELLS, _CELL_ALLOWANCE_PER_ROW * max_rows)
    line, cell_count = 1, 0
    try:
        for cells in reader:
            if any(cells):
                if len(cells) > MAX_COLUMNS:
                    if any(cells[MAX_COLUMNS:]):
                        message = f"{path}, line {line}: has over {MAX_COLUMNS:,} columns. Is it the right file?"
                        raise LimitExceededError(message, "too_many_columns", path=path, line=line, limit=MAX_COLUMNS)
                    cells = cells[:MAX_COLUMNS]
                cell_count += len(cells)
                if cell_count > max_cells:
                    message = f"{path}: has more than the limit of {max_cells:,} cells. Split it into smaller files."
                    raise LimitExceededError(message, "too_many_cells", path=path, limit=max_cells)
                if reader.line_num > line and is_strict and _has_embedded_rows(cells, separator):
                    raise csv.Error
                rows.append((line, cells))
                if len(rows) > max_rows:
                    break
            line = reader.line_num + 1
    except csv.Error:
        raise InvalidInputError(
            f'{path}, line {line}: a quotation mark (") is not closed, or a cell is far too long. Remove it.',
            "unclosed_quote",
            path=path,
            line=line,
        ) from None
    return normalize_rows(rows)


def _has_embedded_rows(cells: list[str], separator: str) -> bool:
    """Return whether a multi-line cell contains whole rows, as it does after an unmatched quotation mark."""
    return any(
        continuation.count(separator) >= max(index, 1)
        for index, cell in enumerate(cells)
        for continuation in cell.splitlines()[1:]
    )
