"""Reading a text file or a workbook as tables that have one header row each, such as panel.csv."""

from pathlib import Path
from typing import NamedTuple

from planner.errors import InvalidInputError, LimitExceededError
from planner.tabular.worksheet import MAX_TITLE_ROWS, HeaderScorer, Row, Worksheet, normalize_rows, read_text_worksheet

_ZIP_SIGNATURE = b"PK\x03\x04"
_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"


class Table(NamedTuple):
    """The non-empty rows of a text file or a worksheet, split at its `header`.

    `name` identifies the table in messages. A text file has a `separator`, and a workbook's table a `worksheet` name.
    `title_rows` precede the header, and `rows` follow it.
    """

    name: str
    worksheet: str
    separator: str
    title_rows: list[Row]
    header: Row
    rows: list[Row]

    def get_data_rows(self) -> list[Row]:
        """Return `rows` padded to the header's width, without repetitions of the header."""
        header_cells = self.header[1]
        width = len(header_cells)
        return [
            row if len(row[1]) >= width else (row[0], row[1] + [""] * (width - len(row[1])))
            for row in self.rows
            if row[1] != header_cells
        ]


def is_workbook(data: bytes) -> bool:
    """Return whether `data` starts with the signature of an XLSX, ODS or XLS file."""
    return data.startswith((_ZIP_SIGNATURE, _XLS_SIGNATURE))


def read_tables(path: Path, data: bytes, score_header: HeaderScorer, max_rows: int, header_hint: str) -> list[Table]:
    """Return a table for each visible worksheet in `data`, the content of `path`, that has a header.

    The header is the first row that `score_header` accepts, and at most `max_rows` may follow it. If no worksheet has
    one, raise `InvalidInputError` with `header_hint`, a sentence that describes the expected header.
    """
    if is_workbook(data):
        from planner.tabular.workbooks.reader import read_worksheets

        worksheets = [Worksheet(name, normalize_rows(rows)) for name, rows in read_worksheets(path, data)]
    else:
        worksheets = [read_text_worksheet(path, data, score_header, max_rows)]

    tables = []
    for worksheet_name, rows, separator, _ in worksheets:
        name = f"{path}, worksheet '{worksheet_name}'" if len(worksheets) > 1 else str(path)
        header_index = next(
            (index for index, (_, cells) in enumerate(rows[:MAX_TITLE_ROWS]) if score_header(cells)), None
        )
        if len(rows) - (header_index or 0) - 1 > max_rows:
            message = f"{name}: has more than the limit of {max_rows:,} rows. Split it into smaller files."
            raise LimitExceededError(message, "too_many_rows", path=path, limit=max_rows)
        if header_index is not None:
            title_rows, header, data_rows = rows[:header_index], rows[header_index], rows[header_index + 1 :]
            tables.append(Table(name, worksheet_name, separator, title_rows, header, data_rows))
    if not tables:
        first_rows = [row for worksheet in worksheets for row in worksheet.rows[:5]]
        raise create_missing_header_error(path, first_rows, header_hint)
    return tables


def create_missing_header_error(path: Path, rows: list[Row], header_hint: str) -> InvalidInputError:
    """Return the error for a file `path` without a header. It quotes the fullest of `rows`, then `header_hint`."""
    line, cells = max(rows, key=lambda row: sum(map(bool, row[1])), default=(1, []))
    content = f"This line has: {', '.join(filter(None, cells))[:200]}" if cells else "The file is empty"
    return InvalidInputError(
        f"{path}, line {line}: no header was found. {content}. {header_hint}", "missing_header", path=path, line=line
    )
