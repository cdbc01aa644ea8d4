"""Blank entry sheets, in which the technician types the circled codes. They reveal nothing of the answer key."""

import io
from datetime import datetime

from planner.domain.plan import Plan
from planner.tabular.csv_format import serialize_editable_csv

ENTRY_COLUMNS = ("tray", "panellist", "trial", "answer", "cohort", "odorant", "session", "plan", "date")
_ANSWER_INDEX, _DATE_INDEX = ENTRY_COLUMNS.index("answer"), ENTRY_COLUMNS.index("date")
_SKIPPED = "skipped"
_DATE_VALIDATION = {
    "validate": "date",
    "criteria": ">",
    "value": datetime(2000, 1, 1),
    "input_message": "The day it was sat. Type it on the first row, and again only where it changes.",
    "error_message": "Type a date, such as 2027-01-31.",
}


def build_entry_rows(*plans: Plan) -> list[list[str | int]]:
    """Return one row of `ENTRY_COLUMNS` for each trial of `plans`, with an empty answer and date."""
    return [
        [tray.number, tray.panellist, trial, "", plan.cohort, plan.odorant, plan.session, plan.id, ""]
        for plan in plans
        for tray in plan.trays
        for trial in range(1, len(tray.block) + 1)
    ]


def render_entry_csv(*plans: Plan, separator: str = ",") -> bytes:
    """Return the blank entry sheet of `plans` as CSV, with `separator` between cells."""
    return serialize_editable_csv(ENTRY_COLUMNS, build_entry_rows(*plans), separator)


def render_entry_xlsx(*plans: Plan) -> bytes:
    """Return the blank entry sheet of `plans` as a workbook, with a drop-down list of each trial's codes."""
    from xlsxwriter import Workbook

    content = io.BytesIO()
    workbook = Workbook(content, {"in_memory": True})
    # A fixed date makes a reprint identical, byte for byte.
    workbook.set_properties({"created": datetime(2000, 1, 1)})
    # The text format stops Excel from converting a name such as 007, 1-2 or 1E3, including one typed later.
    text_format = workbook.add_format({"num_format": "@"})
    number_format = workbook.add_format({"align": "center"})
    input_style = {"bg_color": "#FFF8DC", "border": 1, "border_color": "#BBBBBB", "align": "center"}
    input_formats = {
        _ANSWER_INDEX: workbook.add_format(input_style),
        _DATE_INDEX: workbook.add_format({**input_style, "num_format": "yyyy-mm-dd"}),
    }
    worksheet, rows = workbook.add_worksheet("Answers"), build_entry_rows(*plans)
    worksheet.write_row(0, 0, ENTRY_COLUMNS, workbook.add_format({"bold": True, "bottom": 1}))
    codes_by_row = (codes for plan in plans for tray in plan.trays for codes in tray.codes)
    for row, (cells, codes) in enumerate(zip(rows, codes_by_row, strict=True), 1):
        for column, cell in enumerate(cells):
            if column in input_formats:
                worksheet.write_blank(row, column, None, input_formats[column])
            elif isinstance(cell, int):
                worksheet.write_number(row, column, cell, number_format)
            else:
                worksheet.write_string(row, column, cell, text_format)
        worksheet.data_validation(row, _ANSWER_INDEX, row, _ANSWER_INDEX, _build_code_validation(codes))
    worksheet.data_validation(1, _DATE_INDEX, len(rows), _DATE_INDEX, _DATE_VALIDATION)
    for column, values in enumerate(zip(ENTRY_COLUMNS, *rows, strict=True)):
        max_length = len("2027-01-31") if column == _DATE_INDEX else max(len(str(cell)) for cell in values)
        worksheet.set_column(column, column, min(40, 4 + max_length))
    worksheet.freeze_panes(1, 0)
    worksheet.set_selection(1, _ANSWER_INDEX, 1, _ANSWER_INDEX)
    workbook.close()
    return content.getvalue()


def _build_code_validation(codes: list[int]) -> dict[str, object]:
    """Return the rule for an answer cell. Excel rejects every value that the list lacks, so it includes `_SKIPPED`."""
    message = f"This trial's codes are {', '.join(map(str, codes))}. If it has no answer, choose {_SKIPPED}."
    values = [*codes, _SKIPPED]
    return {"validate": "list", "source": values, "error_title": "Check the ballot", "error_message": message}
