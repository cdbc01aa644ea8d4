"""Editing rows of existing entry sheets, for renaming and erasure, while preserving the lab's other content."""

import csv
import io
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from zipfile import ZipFile

from planner.bench.pack_layout import ENTRY_SHEET_NAMES
from planner.errors import UserError
from planner.filesystem import read_bytes
from planner.storage.layout import MAX_STORED_BYTES
from planner.storage.stored_table import StoredTable, normalize_cell
from planner.tabular.csv_format import encode_editable_csv, escape_cell
from planner.tabular.tables import is_workbook

RowCells = Mapping[str, str]
"""A row's cells, by lower-case header."""
RowEditor = Callable[[RowCells], RowCells | None]
"""Returns the cells of a row that change, or None to delete the row."""

_REQUIRED_COLUMNS = ("panellist", "trial", "answer")
# The sample study's simulated answers are in a copy of each entry sheet.
EDITABLE_SHEET_NAMES = (*ENTRY_SHEET_NAMES, "simulated-answers.csv")


class EditableEntrySheet:
    """The entry sheet at `path`, a CSV file or a workbook. `rows` are keyed by worksheet name and line number."""

    def __init__(self, path: Path) -> None:
        self.path, self.data = path, read_bytes(path, MAX_STORED_BYTES)
        self.rows: dict[tuple[str, int], RowCells] = {}
        self._headers: dict[str, list[str]] = {}
        if not is_workbook(self.data):
            self._table = StoredTable(path, self.data, _REQUIRED_COLUMNS, "")
            lines = enumerate(self._table.iter_all_rows())
            self._index_rows("", ((line, list(map(normalize_cell, row))) for line, row in lines))
            return
        from planner.tabular.workbooks.reader import read_worksheets

        for worksheet_name, rows in read_worksheets(path, self.data):
            self._index_rows(worksheet_name, ((line, list(map(normalize_cell, row))) for line, row in rows))

    def apply_edit(self, edit: RowEditor) -> bytes | None:
        """Return the content with `edit` applied to each row; None if no row changes or saving would lose data."""
        changes = {location: new_cells for location, row in self.rows.items() if (new_cells := edit(row)) != {}}
        if not changes:
            return None
        return self._rewrite_workbook(changes) if is_workbook(self.data) else self._rewrite_csv(changes)

    def extract_texts(self, data: bytes) -> list[str]:
        """Return all text, visible or hidden, in `data`, which is a version of this file's content."""
        if not is_workbook(data):
            return [cell for row in StoredTable(self.path, data, _REQUIRED_COLUMNS, "").iter_all_rows() for cell in row]
        from planner.tabular.workbooks.reader import extract_workbook_texts

        return [text for _, text in extract_workbook_texts(self.path, data)]

    def _index_rows(self, worksheet_name: str, rows: Iterator[tuple[int, list[str]]]) -> None:
        """Add to `self.rows` those of `rows` that follow the header row, if there is one."""
        # This consumes the iterator `rows` up to and including the header.
        headers = ([cell.casefold() for cell in row] for _, row in rows)
        if header := next((names for names in headers if set(_REQUIRED_COLUMNS) <= set(names)), None):
            self._headers[worksheet_name] = header
            self.rows |= {(worksheet_name, line): dict(zip(header, row, strict=False)) for line, row in rows}

    def _rewrite_csv(self, changes: Mapping[tuple[str, int], RowCells | None]) -> bytes:
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self._table.separator)
        for line, row in enumerate(self._table.iter_all_rows()):
            if (new_cells := changes.get(("", line), {})) is not None:
                cells_by_index = {self._headers[""].index(name): escape_cell(cell) for name, cell in new_cells.items()}
                writer.writerow(cells_by_index.get(column, cell) for column, cell in enumerate(row))
        return encode_editable_csv(text.getvalue())

    def _rewrite_workbook(self, changes: Mapping[tuple[str, int], RowCells | None]) -> bytes | None:
        """Deleted rows are cleared and hidden, so that drop-down lists and formulas still refer to the right rows."""
        from openpyxl import load_workbook

        from planner.bench.formula_results import save_with_formula_results

        part_names = ZipFile(io.BytesIO(self.data)).namelist() if self.data.startswith(b"PK") else []
        # openpyxl would drop pictures, shapes and threaded comments, and can save only XLSX.
        has_unsupported_parts = any("drawings/drawing" in name or "threaded" in name for name in part_names)
        if has_unsupported_parts or "xl/workbook.xml" not in part_names:
            return None
        workbook = load_workbook(io.BytesIO(self.data), rich_text=True)
        for (worksheet_name, line), new_cells in changes.items():
            worksheet = workbook[worksheet_name]
            worksheet.row_dimensions[line].hidden = new_cells is None or worksheet.row_dimensions[line].hidden
            for column, name in enumerate(self._headers[worksheet_name], 1):
                cell = worksheet.cell(line, column)
                if cell.value is None and cell.comment is None:
                    continue
                if new_cells is None and name:
                    cell.value = cell.comment = None
                elif new_cells and name in new_cells:
                    cell.value = new_cells[name]
                    # Otherwise a name that begins with = would be saved as a formula.
                    cell.data_type = "s"
        # A formula that copies an edited cell must not keep the old name as its cached result.
        replacements = {
            self.rows[location].get(name, ""): text
            for location, new_cells in changes.items()
            for name, text in ({"panellist": ""} if new_cells is None else new_cells).items()
        }
        return save_with_formula_results(workbook, self.data, lambda text: replacements.get(text, text))


def iter_entry_sheets(study_directory: Path) -> Iterator[EditableEntrySheet]:
    """Yield each readable entry sheet in `study_directory`, including those of replaced plans and of walk-ins."""
    for path in sorted(study_directory.glob("sessions/*/*/*/**/*.*")):
        if path.name in EDITABLE_SHEET_NAMES and not path.is_symlink():
            try:
                yield EditableEntrySheet(path)
            except UserError:
                continue
