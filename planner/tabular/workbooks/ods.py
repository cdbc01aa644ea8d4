"""Reading ODS workbooks. Each cell states its type, and consecutive identical rows or cells are run-length encoded."""

import re
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from planner.tabular.cells import UNCALCULATED_FORMULA
from planner.tabular.error_values import is_error_value
from planner.tabular.workbooks.content import SizeLimiter, Workbook, fill_merged_cells
from planner.tabular.workbooks.ods_numbers import NumberStyles, read_number_styles, read_numeric_cell
from planner.tabular.worksheet import Worksheet, format_column_letters

_TABLE, _OFFICE, _TEXT, _STYLE = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("table", "office", "text", "style")
)
_CALC_VALUE_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"


def read_ods(archive: ZipFile, limiter: SizeLimiter) -> Workbook:
    """Return every worksheet in `archive`.

    `limiter` checks each repetition before it is expanded, since the last one can span the rest of the worksheet.
    """
    workbook, hidden_style_names = Workbook(), set()
    rows: dict[int, list[str]] = {}
    merged_ranges: list[tuple[int, int, int]] = []
    line, styles = 1, read_number_styles(archive)
    with archive.open("content.xml") as content:
        for _, element in iterparse(content):
            if element.tag == _TABLE + "table-row":
                row_count, column = _get_count(element, "rows-repeated"), 0
                row: list[str] = []
                for cell in element:
                    text, column_count = _read_cell_text(cell, styles), _get_count(cell, "columns-repeated")
                    if text:
                        cell_count, gap_width = row_count * column_count, column - len(row)
                        limiter.add_usage(row_count * gap_width + cell_count, cell_count, cell_count * len(text))
                        row += [""] * gap_width + [text] * column_count
                        row_span = _get_count(cell, "rows-spanned")
                        if row_span > 1 and _get_count(cell, "columns-spanned") == 1:
                            merged_ranges.append((line, line + row_span - 1, column))
                    for comment in cell.iterfind(_OFFICE + "annotation"):
                        address = f"{format_column_letters(column)}{line}"
                        workbook.comments.append((address, " ".join(comment.itertext())))
                    column += column_count
                if row:
                    rows |= {line + offset: row.copy() for offset in range(row_count)}
                line += row_count
            elif element.tag == _TABLE + "table":
                for merged_range in merged_ranges:
                    fill_merged_cells(rows, *merged_range)
                name = element.get(_TABLE + "name", "")
                is_hidden = element.get(_TABLE + "style-name") in hidden_style_names
                workbook.worksheets.append(Worksheet(name, list(rows.items()), is_hidden=is_hidden))
                rows, merged_ranges, line = {}, [], 1
            elif element.tag == _STYLE + "style":
                if any(properties.get(_TABLE + "display") == "false" for properties in element):
                    hidden_style_names.add(element.get(_STYLE + "name"))
            elif element.tag != _TABLE + "table-column":
                # Its parent has not ended yet, and will need it.
                continue
            workbook.has_hidden_cells |= element.get(_TABLE + "visibility", "visible") != "visible"
            element.clear()
    return workbook


def _get_count(element: Element, name: str) -> int:
    """Return the attribute table:number-`name` of `element`, which defaults to 1."""
    return int(element.get(f"{_TABLE}number-{name}", "1"))


def _read_cell_text(cell: Element, styles: NumberStyles) -> str:
    """Return the text of `cell`, with numbers at full precision and dates in ISO form."""
    value_type = cell.get(_OFFICE + "value-type")
    displayed = " ".join(map(_read_paragraph_text, cell.iterfind(_TEXT + "p")))
    # An error is saved with a value of 0, under whatever type its cell's format has.
    if is_error_value(displayed) and displayed.strip("#"):
        return displayed
    if cell.get(_CALC_VALUE_TYPE) == "error":
        return "#VALUE!"
    if value_type in ("float", "percentage", "currency"):
        value = float(cell.get(_OFFICE + "value", "nan"))
        has_literal = cell.get(_TABLE + "style-name") in styles.literal_styles
        return read_numeric_cell(value, displayed, value_type == "percentage", has_literal, styles.scales)
    if value_type == "date":
        return re.sub("T00:00:00$", "", cell.get(_OFFICE + "date-value", ""))
    if value_type == "boolean":
        return cell.get(_OFFICE + "boolean-value", "")
    is_uncalculated = value_type is None and cell.get(_TABLE + "formula") and cell.find(_TEXT + "p") is None
    return UNCALCULATED_FORMULA if is_uncalculated else displayed or cell.get(_OFFICE + "string-value", "")


def _read_paragraph_text(element: Element) -> str:
    """Return the text of `element`. Extra spaces, tabs and line breaks are empty child elements, read as a space."""
    child_text = "".join((_read_paragraph_text(child) or " ") + (child.tail or "") for child in element)
    return (element.text or "") + child_text
