"""Reading XLSX workbooks.

Calamine reads the values. The XML is parsed a second time only if number formats or formulas could change them.
"""

import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from planner.tabular.cells import UNCALCULATED_FORMULA
from planner.tabular.workbooks.content import SizeLimiter, Workbook, fill_merged_cells, format_cell_value
from planner.tabular.workbooks.number_formats import apply_number_format
from planner.tabular.workbooks.xlsx_cells import (
    CellMetadata,
    Styles,
    get_worksheet_paths,
    parse_column,
    read_cell_metadata,
    read_styles,
)
from planner.tabular.worksheet import Worksheet

# The address of a non-empty cell. A cell that is only formatted has a self-closing tag.
_NON_EMPTY_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]{1,3})(\d{1,9})["'][^>]*(?<!/)>""")
_SHARED_STRING_INDEX = re.compile(rb"""t=["']s["'][^>]*>\s*<(?:\w+:)?v>(\d{1,9})<""")
_FORMULA_WITHOUT_RESULT = re.compile(
    rb"(?:</(?:\w+:)?f>|<f\b[^>]*/>)\s*(?:<(?:\w+:)?v ?/>|<(?:\w+:)?v></|</(?:\w+:)?c>)"
)
_HIDDEN_ATTRIBUTE = re.compile(rb"""\shidden=["'](?:1|true)["']""")
_PLACEHOLDER_RESULT = re.compile(rf"0(%| .+)?|{UNCALCULATED_FORMULA}")

_RowsByLine = dict[int, list[str]]
_CellValues = Sequence[Sequence[object]]


class _ArchiveSummary(NamedTuple):
    """What a scan of the raw XML shows. `is_stale` is whether the file asks to be recalculated when it is opened."""

    styles: Styles
    workbook_path: str
    comments: list[tuple[str, str]]
    has_hidden_cells: bool
    has_formulas: bool
    has_missing_results: bool
    is_stale: bool


def read_xlsx(archive: ZipFile, data: bytes, limiter: SizeLimiter) -> Workbook:
    """Return every worksheet in `archive`, whose bytes are `data`. `limiter` checks the whole file first."""
    summary = _scan_archive(archive, limiter)
    source = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheet_headers = [header for header in source.sheets_metadata if header.typ == SheetTypeEnum.WorkSheet]
    needs_metadata = any(summary.styles) or summary.has_missing_results or (summary.is_stale and summary.has_formulas)
    paths = get_worksheet_paths(archive, summary.workbook_path) if needs_metadata else {}
    rows_by_sheet, merged_ranges, formula_cells = {}, {}, []
    for header in sheet_headers:
        sheet = source.get_sheet_by_name(header.name, load_merged_cells=True)
        values: _CellValues = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        rows = {line: list(map(_format_value, row)) for line, row in enumerate(values, 1) if row.count("") < len(row)}
        if needs_metadata:
            metadata = read_cell_metadata(archive, paths[header.name], summary.styles)
            formula_cells += _apply_metadata(rows, values, metadata)
        rows_by_sheet[header.name], merged_ranges[header.name] = rows, sheet.merged_cell_ranges
    # A program that cannot calculate may write 0 for every result, and mark the file as stale.
    if summary.is_stale and all(_PLACEHOLDER_RESULT.fullmatch(row[column]) for row, column in formula_cells):
        for row, column in formula_cells:
            row[column] = UNCALCULATED_FORMULA

    workbook = Workbook(comments=summary.comments, has_hidden_cells=summary.has_hidden_cells)
    for header in sheet_headers:
        rows = rows_by_sheet[header.name]
        for (top, left), (bottom, right) in merged_ranges[header.name]:
            if left == right:
                fill_merged_cells(rows, top + 1, bottom + 1, left)
        is_hidden = header.visible != SheetVisibleEnum.Visible
        workbook.worksheets.append(Worksheet(header.name, sorted(rows.items()), is_hidden=is_hidden))
    return workbook


def _scan_archive(archive: ZipFile, limiter: SizeLimiter) -> _ArchiveSummary:
    """Return the summary of `archive`, and add its size to `limiter`. For speed, worksheets are not parsed."""
    styles, workbook_path = Styles({}, set()), ""
    has_hidden_cells = has_formulas = has_missing_results = is_stale = False
    comments: list[tuple[str, str]] = []
    string_lengths: list[int] = []
    string_use_counts: Counter[bytes] = Counter()
    for name in archive.namelist():
        if re.search(r"worksheets/[^/]+$", name):
            xml = archive.read(name)
            limiter.add_usage(cell_count=xml.count(b"</c>"))
            limiter.add_usage(area=_measure_area(xml))
            string_use_counts.update(_SHARED_STRING_INDEX.findall(xml))
            if b"<f" in xml or b":f>" in xml:
                has_formulas |= b"f>" in xml
                has_missing_results |= bool(_FORMULA_WITHOUT_RESULT.search(xml))
            has_hidden_cells |= b"hidden=" in xml and bool(_HIDDEN_ATTRIBUTE.search(xml))
        elif name.endswith("sharedStrings.xml"):
            string_lengths = list(map(len, archive.read(name).split(b"</si>")))
        elif name.endswith("styles.xml"):
            styles = read_styles(archive.read(name))
        elif name.endswith("workbook.xml"):
            workbook_path, is_stale = name, b"fullCalcOnLoad" in archive.read(name)
        elif re.search(r"/comments/?\w*\.xml$", name):
            elements = fromstring(archive.read(name)).iterfind(".//{*}comment")
            comments += [(element.get("ref", ""), "".join(element.itertext())) for element in elements]
    if string_lengths:
        # A string that is stored once is copied into every cell that uses it.
        sizes = (string_lengths[int(index)] * use_count for index, use_count in string_use_counts.items())
        limiter.add_usage(character_count=sum(sizes))
    return _ArchiveSummary(
        styles, workbook_path, comments, has_hidden_cells, has_formulas, has_missing_results, is_stale
    )


def _measure_area(worksheet_xml: bytes) -> int:
    """Return the number of cells from A1 to the last row and column in use, all of which calamine allocates."""
    column_names, last_line = set(), 0
    for match in _NON_EMPTY_CELL.finditer(worksheet_xml):
        column_names.add(match[1])
        if (line := int(match[2])) > last_line:
            last_line = line
    last_column = max(column_names, key=lambda letters: (len(letters), letters), default=b"")
    return last_line * (parse_column(last_column.decode()) + 1)


def _format_value(value: object) -> str:
    """Return the text of a `value` from calamine, whatever its cell's number format."""
    return value.value if isinstance(value, CellError) else format_cell_value(value)


def _apply_metadata(
    rows: _RowsByLine, values: _CellValues, metadata: Iterable[CellMetadata]
) -> list[tuple[list[str], int]]:
    """Apply number formats to `rows`, the text of `values`, and mark each formula that was saved without its result.

    Return the row and column index of every formula.
    """
    formulas = []
    for line, column, format_code, has_formula, has_value in metadata:
        if has_formula:
            row = rows.setdefault(line, [])
            row += [""] * (column + 1 - len(row))
            formulas.append((row, column))
            if not has_value:
                row[column] = UNCALCULATED_FORMULA
                continue
        if line in rows and column < len(rows[line]) and rows[line][column]:
            value = values[line - 1][column]
            if isinstance(value, int | float | str) and not isinstance(value, bool):
                rows[line][column] = apply_number_format(value, format_code)
    return formulas
