"""Preserving the cached results of formulas, which openpyxl discards when it saves a workbook."""

import datetime
import io
from collections.abc import Callable
from xml.dom import minidom
from zipfile import ZipFile

from openpyxl import Workbook, load_workbook
from openpyxl.utils.datetime import to_excel


def save_with_formula_results(workbook: Workbook, original: bytes, update_text: Callable[[str], str]) -> bytes:
    """Return `workbook` as XLSX, with each formula's result taken from `original`, the file that it was loaded from.

    `update_text` is applied to each result that is text.
    """
    saved, output = io.BytesIO(), io.BytesIO()
    workbook.save(saved)
    sheets = [
        sheet for sheet in workbook.worksheets if any(cell.data_type == "f" for row in sheet.rows for cell in row)
    ]
    if not sheets:
        return saved.getvalue()
    results = load_workbook(io.BytesIO(original), data_only=True)
    results_by_part = {sheet.path.lstrip("/"): results[sheet.title] for sheet in sheets}
    with ZipFile(saved) as source, ZipFile(output, "w") as target:
        for part in source.infolist():
            content = source.read(part)
            if (sheet := results_by_part.get(part.filename)) is not None:
                document = minidom.parseString(content)
                for element in document.getElementsByTagName("c"):
                    if element.getElementsByTagName("f"):
                        cell = sheet[element.getAttribute("r")]
                        cell_type, text = _serialize_result(cell.value, cell.data_type, workbook.epoch)
                        element.setAttribute("t", cell_type)
                        for value in element.getElementsByTagName("v"):
                            value.appendChild(
                                document.createTextNode(update_text(text) if cell_type == "str" else text)
                            )
                content = document.toxml("utf-8")
            target.writestr(part, content)
    return output.getvalue()


def _serialize_result(value: object, data_type: str, epoch: datetime.datetime) -> tuple[str, str]:
    """Return the `t` attribute and the `v` text of a formula's cell, from openpyxl's `value` and `data_type`."""
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return "n", str(to_excel(value, epoch))
    if isinstance(value, bool):
        return "b", str(int(value))
    return "str" if data_type == "s" else data_type, "" if value is None else str(value)
