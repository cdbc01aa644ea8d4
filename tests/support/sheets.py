"""Helpers that write sheets, read them with or without a study, and inspect the resulting trials or errors."""

from pathlib import Path

import openpyxl
import pytest

from planner.errors import UserError
from planner.ingest.options import ImportOptions, SheetOptions
from planner.ingest.standalone import read_standalone_sheet
from planner.services.import_sheets import import_sheets

LAB_SHEETS_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "lab-sheets"
SETTINGS = (LAB_SHEETS_DIRECTORY / "study.yaml").read_text(encoding="utf-8")
PANEL = (LAB_SHEETS_DIRECTORY / "panel.csv").read_text(encoding="utf-8")


def save_workbook(path, worksheets):
    """Save `worksheets` (rows, or comma-separated text, by name) as a workbook at `path`, and return `path`."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in worksheets.items():
        sheet = book.create_sheet(name)
        for row in [line.split(",") for line in rows.splitlines()] if isinstance(rows, str) else rows:
            sheet.append(row)
    book.save(path)
    return path


def save_sheet(directory, content):
    """Save `content` in `directory`, as a workbook if it is a dictionary and otherwise as CSV. Return the path."""
    if isinstance(content, dict):
        return save_workbook(directory / "sheet.xlsx", content)
    (directory / "sheet.csv").write_bytes(content.encode())
    return directory / "sheet.csv"


def summarize_trials(trials):
    """Return "P01/1 1:0 3:+" for each sitting in `trials`, by concentration. Odorants but guaiacol are named."""
    sessions = {}
    for trial in sorted(
        trials, key=lambda trial: (trial.odorant, trial.panellist, trial.session, trial.unnumbered_sort_key)
    ):
        odorant = "" if trial.odorant in ("guaiacol", "sheet") else f"{trial.odorant} "
        mark = {True: "+", False: "0", None: "?"}[trial.correct]
        sessions.setdefault(f"{odorant}{trial.panellist}/{trial.session}", []).append(
            f"{trial.concentration:.4g}:{mark}"
        )
    return "; ".join(f"{name} {' '.join(marks)}" for name, marks in sessions.items())


def run_dry_import(study_directory, path, **options):
    """Return the result of importing `path` with `options`, without storing it."""
    return import_sheets(study_directory, [path], ImportOptions(**options), dry_run=True)


def read_without_study(path, **options):
    """Return the standalone sheet at `path`, read with `options`."""
    return read_standalone_sheet(path, SheetOptions(**options))


def catch_error(function, *arguments, **options):
    """Return the `UserError` that `function` must raise for `arguments` and `options`."""
    with pytest.raises(UserError) as raised:
        function(*arguments, **options)
    return raised.value


def list_problems(error):
    """Return the code and the line of each problem in `error`, or those of `error` itself if it has no problems."""
    if "problems" not in error.details:
        return [(error.code, error.details.get("line"))]
    return [(problem.code, problem.line) for problem in error.details["problems"]]


def get_error_codes(error):
    """Return the distinct codes of `list_problems(error)`."""
    return {code for code, _ in list_problems(error)}


def get_problem_details(error, code):
    """Return the details of the first problem with `code` in `error`, or those of `error` if it has that code."""
    if error.code == code:
        return error.details
    return next(problem.details for problem in error.details["problems"] if problem.code == code)


def try_import_sheet(study_directory, path, **options):
    """Return the result of `run_dry_import`, or the message of its error."""
    try:
        return run_dry_import(study_directory, path, **options)
    except UserError as error:
        return str(error)


def try_read_standalone_sheet(path, **options):
    """Return the result of `read_without_study`, or the message of its error."""
    try:
        return read_without_study(path, **options)
    except UserError as error:
        return str(error)
