"""Reading XLS workbooks, the format of Excel 97 to 2003, with xlrd."""

import io
from typing import Any

import xlrd

from planner.tabular.workbooks.content import SizeLimiter, Workbook, fill_merged_cells, format_cell_value
from planner.tabular.workbooks.number_formats import apply_number_format
from planner.tabular.worksheet import Worksheet, format_column_letters


def read_xls(data: bytes, limiter: SizeLimiter) -> Workbook:
    """Return every worksheet in `data`. They are loaded one at a time, and `limiter` checks each."""
    source = xlrd.open_workbook(
        file_contents=data, formatting_info=True, on_demand=True, ragged_rows=True, logfile=io.StringIO()
    )
    workbook = Workbook()
    for sheet_index in range(source.nsheets):
        sheet = source.sheet_by_index(sheet_index)
        limiter.add_usage(area=sum(max(sheet.row_len(row_index), 1) for row_index in range(sheet.nrows)))
        rows = {
            row_index + 1: [_read_cell_text(source, cell) for cell in sheet.row(row_index)]
            for row_index in range(sheet.nrows)
            if any(value != "" for value in sheet.row_values(row_index))
        }
        limiter.add_usage(cell_count=sum(len(row) - row.count("") for row in rows.values()))
        for row_start, row_stop, column_start, column_stop in sheet.merged_cells:
            if column_stop == column_start + 1:
                fill_merged_cells(rows, row_start + 1, row_stop, column_start)
        workbook.worksheets.append(Worksheet(sheet.name, list(rows.items()), is_hidden=bool(sheet.visibility)))
        workbook.comments += [
            (f"{format_column_letters(column)}{row_index + 1}", f"{comment.author} {comment.text}")
            for (row_index, column), comment in sheet.cell_note_map.items()
        ]
        rows_and_columns = (*sheet.rowinfo_map.values(), *sheet.colinfo_map.values())
        workbook.has_hidden_cells |= any(properties.hidden for properties in rows_and_columns)
        source.unload_sheet(sheet_index)
    return workbook


def _read_cell_text(source: Any, cell: Any) -> str:
    """Return the text of `cell`, under its number format in the xlrd workbook `source`."""
    if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_TEXT):
        number_format = source.format_map.get(source.xf_list[cell.xf_index].format_key)
        return apply_number_format(cell.value, number_format and number_format.format_str)
    if cell.ctype == xlrd.XL_CELL_DATE:
        return format_cell_value(xlrd.xldate_as_datetime(cell.value, source.datemode))
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return str(xlrd.error_text_from_code[cell.value])
    return format_cell_value(bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value)
