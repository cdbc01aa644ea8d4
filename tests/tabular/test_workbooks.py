"""Reading workbooks: formulas, hidden content, comments, values that Excel converted, and size limits."""

import datetime
import zipfile

import openpyxl
import pytest
import xlsxwriter
from openpyxl.comments import Comment

from planner.tabular.workbooks.reader import extract_workbook_texts
from tests.support.sheets import (
    LAB_SHEETS_DIRECTORY,
    PANEL,
    SETTINGS,
    save_sheet,
    save_workbook,
    summarize_trials,
    try_import_sheet,
    try_read_standalone_sheet,
)

ROWS = [["panellist", "concentration", "correct"], ["P01", 1, 0], ["P01", 3, 1], ["P01", 9, 1]]
EXPECTED_SUMMARY = "P01/1 1:0 3:+ 9:+"


@pytest.fixture(scope="module")
def study_directory(tmp_path_factory):
    """The study of the lab-sheets fixtures, for dry runs."""
    directory = tmp_path_factory.mktemp("study")
    (directory / "study.yaml").write_text(SETTINGS, encoding="utf-8")
    (directory / "panel.csv").write_text(PANEL, encoding="utf-8")
    return directory


def save_edited_workbook(directory, update_workbook, **other_worksheets):
    path = save_workbook(directory / "sheet.xlsx", {"Data": ROWS, **other_worksheets})
    workbook = openpyxl.load_workbook(path)
    update_workbook(workbook)
    workbook.save(path)
    return path


@pytest.mark.parametrize("extension", ["xls", "ods"])
def test_xls_and_ods_features_are_read(extension):
    path = LAB_SHEETS_DIRECTORY / f"percent-cells.{extension}"
    trials, ignored, _ = try_read_standalone_sheet(path)
    assert summarize_trials(trials) == "percent-cells P01/1 0.25:0 1:+ 4:+"
    assert {(trial.unit, trial.date) for trial in trials} == {("%", "2026-03-05")}
    assert "'Private': left the whole worksheet, which is hidden" in ignored[-1]
    assert ("comments on cells D2" in ignored[0]) == (extension == "ods")
    assert ("hidden worksheet 'Private', cell A1", "Ask Zoë") in extract_workbook_texts(path, path.read_bytes())


@pytest.mark.parametrize(
    ("number_format", "unit", "lowest"),
    [("0%", "%", 100), ('0.0"%"', "%", 1), ("0\\%", "%", 1), ('0.0" mg/L"', "mg/L", 1)],
)
def test_number_format_sets_unit(tmp_path, number_format, unit, lowest):
    def update_workbook(workbook):
        for row in (2, 3, 4):
            workbook["Data"][f"B{row}"].number_format = number_format

    first_trial = try_read_standalone_sheet(save_edited_workbook(tmp_path, update_workbook)).trials[0]
    assert (first_trial.unit, first_trial.concentration) == (unit, lowest)


@pytest.mark.parametrize("cell", ["A3", "B3", "C3"])
def test_uncalculated_formula_is_rejected(run_cli, study_directory, tmp_path, cell):
    path = save_edited_workbook(tmp_path, lambda workbook: workbook["Data"].__setitem__(cell, "=1"))
    error = run_cli("ingest", path, "--study", study_directory, "--dry-run").error
    assert "line 3: a formula was saved without its result" in str(error)
    assert 3 in [problem.line for problem in error.details["problems"]]


def test_uncalculated_formula_in_bet_column_is_ignored(study_directory, tmp_path):
    path = save_sheet(
        tmp_path, {"Data": [["Judge", 1, 3, 9, "BET"], ["P01", 0, 1, 1, "=SQRT(3)"], ["Mean", *["=1"] * 4]]}
    )
    assert summarize_trials(try_import_sheet(study_directory, path).trials) == EXPECTED_SUMMARY


@pytest.mark.parametrize(
    ("results", "expected"), [((0, 1, 1), EXPECTED_SUMMARY), ((0, "", 1), "P01/1 1:0 3:? 9:+"), ((0, 0, 0), None)]
)
def test_saved_formula_results_are_used_unless_all_zero(study_directory, tmp_path, results, expected):
    with xlsxwriter.Workbook(tmp_path / "workbook.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ROWS[0])
        for line, (row, result) in enumerate(zip(ROWS[1:], results, strict=True), 1):
            sheet.write_row(line, 0, row[:2])
            sheet.write_formula(line, 2, "=D1", None, "EMPTY" if result == "" else result)
    with zipfile.ZipFile(tmp_path / "workbook.xlsx") as source, zipfile.ZipFile(tmp_path / "sheet.xlsx", "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(b"EMPTY", b""))
    receipt = try_import_sheet(study_directory, tmp_path / "sheet.xlsx")
    if expected:
        assert summarize_trials(receipt.trials) == expected
    else:
        assert "without its result" in receipt


def test_hidden_worksheet_is_rejected_and_hidden_row_is_read(study_directory, tmp_path):
    def update_workbook(workbook):
        workbook["Old"].sheet_state = "hidden"
        workbook["Data"].row_dimensions[3].hidden = True
        workbook["Data"]["C2"].comment = Comment("Zoë sneezed", "Ann")
        workbook.properties.creator = "Bea"

    path = save_edited_workbook(tmp_path, update_workbook, Old=ROWS)
    assert "'Old': is hidden, and seems to hold answers" in try_import_sheet(study_directory, path)
    receipt = try_import_sheet(study_directory, path, ignore=["old"])
    assert summarize_trials(receipt.trials) == EXPECTED_SUMMARY
    assert "comments on cells C2" in receipt.ignored[0] and "'Old'" in receipt.ignored[1]
    assert any("hidden rows" in note for note in receipt.notes)
    texts = {text: location for location, text in extract_workbook_texts(path, path.read_bytes())}
    assert texts["Zoë sneezed"] == "the comment on cell C2" and {"Ann", "Bea", "Old"} <= set(texts)


def test_concentration_converted_to_date_is_rejected(study_directory, tmp_path):
    wide = [["Judge", 0.5, datetime.date(2026, 5, 1), 40.5, 121.5], ["P01", 0, 0, 1, 1]]
    assert "made its concentration a date" in try_import_sheet(study_directory, save_sheet(tmp_path, {"Data": wide}))
    diluted = [["Judge", "Dilution", "Correct"], ["P01", datetime.time(1, 10), 1]]
    assert "'01:10:00' is not a dilution" in try_import_sheet(study_directory, save_sheet(tmp_path, {"Data": diluted}))


def test_names_converted_by_excel_match_panellists(create_lab):
    lab = create_lab(panel="panellist\n1-2\n1E3\n")
    rows = [["Judge", 1.5, 4.5], [datetime.date(2026, 1, 2), 0, 1], [1000, 1, 1]]
    lab.ingest_sheet(save_sheet(lab.root_directory, {"Data": rows}))
    assert lab.ingest_sheet("Judge,1.5,4.5\n02-Jan,0,1\n1.00E+03,1,1\n") == (0, 4, 0)
    assert summarize_trials(lab.get_trials()) == "1-2/1 1.5:0 4.5:+; 1E3/1 1.5:+ 4.5:+"


def test_size_limits_apply_to_whole_file(run_cli, study_directory, tmp_path, monkeypatch):
    def update_workbook(workbook):
        for sheet in workbook:
            sheet["D1048576"] = "x"

    path = save_edited_workbook(tmp_path, update_workbook, More=ROWS)
    result = run_cli("ingest", path, "--study", study_directory, "--dry-run")
    assert result.error.code == "worksheet_area_too_large" and "stray cells" in result.stderr
    assert "5,000 headers and lines" in try_import_sheet(
        study_directory, save_sheet(tmp_path, "Judge,1,3\nP01,0,+" + "\nwords" * 5000)
    )
    monkeypatch.setattr("planner.ingest.limits.MAX_ROWS", 7)
    for content in (
        {f"Session {session}": ROWS for session in (1, 2, 3)},
        "Judge,1,3,9\n" + "P01,0,+,+\n" * 3,
        "Judge,conc,correct,trials\nP01,1,4,8\n",
    ):
        assert "more than the limit of 7" in try_import_sheet(study_directory, save_sheet(tmp_path, content))
