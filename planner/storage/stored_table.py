"""Reading and rewriting the CSV files of a study directory.

Users edit these files in Excel, so a rewrite preserves the separator, title rows, remarks and added columns.
"""

import csv
import io
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from planner.domain.trial import ExtraCells
from planner.errors import InvalidInputError, LimitExceededError
from planner.tabular.csv_format import encode_editable_csv, format_csv, recover_collapsed_columns, unescape_cell
from planner.tabular.decoding import decode_text
from planner.tabular.worksheet import MAX_TITLE_ROWS, SEPARATORS, Row
from planner.text import normalize_text

MAX_ROWS = 2_000_000
_BATCH_ROW_COUNT = 500


class TableStyle(NamedTuple):
    """The parts of a saved file that are not data: its separator, the rows above its header, and its remarks."""

    separator: str = ","
    title: Sequence[Sequence[str]] = ()
    # The rows that have text in their first cell only.
    remarks: Sequence[Sequence[str]] = ()


class StoredTable:
    """A streaming reader for `data`, the content of the CSV file at `path`.

    The header is the first row that has all `required_columns`. If there is none, the error ends with `remedy`.
    `header` holds its cells as saved, and `column_names` holds them in snake case.
    """

    def __init__(self, path: Path, data: bytes, required_columns: Collection[str], remedy: str) -> None:
        self.path = path
        # Held as UTF-8, because a str takes up to four bytes a character and the file may be large.
        self._utf8 = recover_collapsed_columns(decode_text(data, path)).encode()
        self.remarks: list[list[str]] = []
        missing_columns = list(required_columns)
        for separator in SEPARATORS:
            self.separator = separator
            self.title: list[list[str]] = []
            for header in islice(self._iter_csv_rows(is_strict=False), MAX_TITLE_ROWS):
                self.header, self.column_names = header, list(map(_normalize_column_name, header))
                missing_in_row = [name for name in required_columns if name not in self.column_names]
                if not missing_in_row:
                    return
                missing_columns = min(missing_columns, missing_in_row, key=len)
                self.title.append(header)
        raise InvalidInputError(
            f"{path}: has no column {', '.join(missing_columns)}. {remedy}",
            "missing_columns",
            path=path,
            columns=missing_columns,
        )

    @property
    def style(self) -> TableStyle:
        """The file's style. Its remarks are complete only after all rows have been read."""
        title, remarks = ([list(map(unescape_cell, row)) for row in rows] for rows in (self.title, self.remarks))
        return TableStyle(self.separator, title, remarks)

    def iter_batches(self) -> Iterator[list[list[str]]]:
        """Yield the data rows in non-empty batches, padded to the header's width, and collect `remarks`."""
        rows = islice(self.iter_all_rows(), len(self.title) + 1, None)
        width, row_count = len(self.header), 0
        self.remarks = []
        while batch := list(islice(rows, _BATCH_ROW_COUNT)):
            row_count += len(batch)
            if row_count > MAX_ROWS:
                raise LimitExceededError(
                    f"{self.path}: has more than the limit of {MAX_ROWS:,} rows. Is it the right file?",
                    "too_many_rows",
                    path=self.path,
                    limit=MAX_ROWS,
                )
            # The first test is a fast path: nearly every data row has text in its fourth cell.
            data_rows = [
                row
                for row in batch
                if (len(row) > 3 and row[3].strip() and row != self.header) or self._classify_row(row)
            ]
            if data_rows and min(map(len, data_rows)) < width:
                data_rows = [row + [""] * (width - len(row)) for row in data_rows]
            if data_rows:
                yield data_rows

    def iter_numbered_rows(self) -> Iterator[Row]:
        """Yield (line number, cells) for each data row. This is slower than `iter_batches`."""
        reader = csv.reader(self._iter_lines(), delimiter=self.separator, skipinitialspace=True)
        line_number = 1
        for index, row in enumerate(reader):
            if index > len(self.title) and self._is_data_row(row):
                yield line_number, row + [""] * (len(self.header) - len(row))
            line_number = reader.line_num + 1

    def iter_records(self, columns: Sequence[str]) -> Iterator[tuple[list[str], ExtraCells]]:
        """Yield, for each data row, its normalized cells in `columns` and its cells in all other columns."""
        indices = list(map(self.column_names.index, columns))
        normalize = cache(normalize_cell)
        for row in chain.from_iterable(self.iter_batches()):
            extra_cells = self.get_extra_cells(row, indices) if len(row) > len(indices) else ()
            yield [normalize(row[index]) for index in indices], extra_cells

    def iter_all_rows(self) -> Iterator[list[str]]:
        """Yield every row of the file. Parsing is strict, because an unclosed quote would hide the rows below it."""
        return self._iter_csv_rows(is_strict=True)

    def get_extra_cells(self, row: list[str], known_indices: Iterable[int]) -> ExtraCells:
        """Return the unescaped cells of `row` outside the columns at `known_indices`, with their headers."""
        extra_cells = collect_extra_cells(self.header, row, known_indices)
        return tuple((unescape_cell(name), unescape_cell(cell)) for name, cell in extra_cells)

    def _is_data_row(self, row: list[str]) -> bool:
        return row != self.header and any(map(str.strip, row[1:]))

    def _classify_row(self, row: list[str]) -> bool:
        """Return whether `row` is a data row. If it is a remark, add it to `remarks`."""
        is_data_row = self._is_data_row(row)
        if not is_data_row and row != self.header and any(map(str.strip, row)):
            self.remarks.append(row[:1])
        return is_data_row

    def _iter_lines(self) -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(self._utf8), encoding="utf-8", newline="")

    def _iter_csv_rows(self, is_strict: bool) -> Iterator[list[str]]:
        reader = csv.reader(self._iter_lines(), delimiter=self.separator, skipinitialspace=True, strict=is_strict)
        line_number = 1
        try:
            for row in reader:
                yield row
                line_number = reader.line_num + 1
        except csv.Error:
            raise InvalidInputError(
                f'{self.path}, line {line_number}: a quotation mark (") is out of place. Remove it.',
                "misplaced_quote",
                path=self.path,
                line=line_number,
            ) from None


def describe_expected_header(columns: Iterable[str]) -> str:
    """Return the remedy for a file whose header lacks one of `columns`."""
    return f"Its first line should be: {','.join(columns)}"


def normalize_cell(cell: str) -> str:
    """Return the text of `cell` without its formula escape, invisible characters or redundant white space."""
    return normalize_text(unescape_cell(cell.strip()))


@lru_cache(maxsize=256)
def _normalize_column_name(cell: str) -> str:
    return normalize_cell(cell).casefold().replace(" ", "_").replace("-", "_")


def collect_extra_cells(header: list[str], row: list[str], known_indices: Iterable[int]) -> ExtraCells:
    """Return the cells of `row` outside the columns at `known_indices`, each with a distinct name from `header`."""
    skipped_indices = set(known_indices)
    cells_by_name: dict[str, str] = {}
    for index, cell in enumerate(row):
        name = header[index] if index < len(header) else ""
        if index not in skipped_indices and (name or cell):
            cells_by_name[name if name and name not in cells_by_name else f"column {index + 1}"] = cell
    return tuple(cells_by_name.items())


def serialize_table(
    header: Iterable[str], rows: Sequence[tuple[Sequence[object], ExtraCells]], style: TableStyle
) -> bytes:
    """Return a CSV file in `style`. Each of `rows` has the values for `header`, and the extra cells that follow."""
    extra_names = list(dict.fromkeys(name for _, extra_cells in rows for name, _ in extra_cells))
    body = (
        (*values, *map(dict(extra_cells).get, extra_names)) if extra_names else values for values, extra_cells in rows
    )
    all_rows = chain(style.title, [[*header, *extra_names]], body, style.remarks)
    return encode_editable_csv(format_csv(all_rows, style.separator))
