"""The format-independent content of a workbook, its size limits, and helpers that all its readers use."""

import datetime
from dataclasses import dataclass, field
from pathlib import Path

from planner.errors import LimitExceededError
from planner.tabular.workbooks.number_formats import create_numeric_cell
from planner.tabular.worksheet import MAX_CELLS, Worksheet

MAX_AREA = 5_000_000
MAX_UNPACKED_BYTES = 100_000_000


@dataclass
class Workbook:
    """The worksheets as text. `comments` holds the cell address, such as B2, and the text of each comment."""

    worksheets: list[Worksheet] = field(default_factory=list)
    comments: list[tuple[str, str]] = field(default_factory=list)
    has_hidden_cells: bool = False


@dataclass
class SizeLimiter:
    """The running totals of the workbook at `path`. A small compressed file can expand beyond the available memory."""

    path: Path
    area: int = 0
    cell_count: int = 0
    character_count: int = 0

    def add_usage(self, area: int = 0, cell_count: int = 0, character_count: int = 0) -> None:
        """Add to the totals, and raise `LimitExceededError` if one exceeds its limit.

        `area` counts all cells from A1 to a worksheet's last one, and `cell_count` only the non-empty ones.
        """
        self.area += area
        self.cell_count += cell_count
        self.character_count += character_count
        if self.area > MAX_AREA:
            raise LimitExceededError(
                f"{self.path}: its worksheets span more than the limit of {MAX_AREA:,} cells. Delete any stray cells "
                "far from the table: Ctrl+End finds the last.",
                "worksheet_area_too_large",
                path=self.path,
                limit=MAX_AREA,
            )
        if self.cell_count > MAX_CELLS // 2 or self.character_count > MAX_UNPACKED_BYTES:
            raise LimitExceededError(
                f"{self.path}: holds more than the limit of {MAX_CELLS // 2:,} cells or {MAX_UNPACKED_BYTES // 10**6} "
                "MB. Copy the answers into smaller workbooks.",
                "workbook_too_large",
                path=self.path,
            )


def format_cell_value(value: object) -> str:
    """Return a cell's `value` as text, ignoring its number format. A time of midnight is omitted from a date."""
    if isinstance(value, float):
        return create_numeric_cell(value)
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ", "seconds").removesuffix(" 00:00:00")
    return str(value)


def fill_merged_cells(rows: dict[int, list[str]], first_line: int, last_line: int, column: int) -> None:
    """Copy a vertically merged cell, such as a panellist's name, into the rows that it spans, up to an empty row.

    `rows` are indexed by line. `first_line` and `last_line` are inclusive, and `column` counts from 0.
    """
    first_row = rows.get(first_line, [])
    if column >= len(first_row):
        return
    for line in range(first_line + 1, last_line + 1):
        if line not in rows:
            break
        rows[line] += [""] * (column + 1 - len(rows[line]))
        rows[line][column] = first_row[column]
