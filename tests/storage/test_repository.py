"""Loading a study directory, including files that users or Excel have edited."""

import re

import pytest

from planner.errors import ConflictError, InvalidInputError
from tests.support.lab import CLEAN_SHEET, PANEL, SETTINGS, VANILLIN, fill_entry_rows, read_rows, write_rows


def save_in_german_excel(path):
    text = path.read_text(encoding="utf-8-sig").replace(",", ";")
    text = re.sub(r"(?<=\d)\.(?=\d)", ",", re.sub(r"(?m)(^|;)0+(?=\d+(;|$))", r"\1", text))
    path.write_bytes((text + ";;\n").replace("\n", "\r\n").encode("cp1252"))


@pytest.mark.parametrize("names", [["panel.csv"], ["cohorts/01.csv"], ["panel.csv", "cohorts/01.csv"]])
def test_files_saved_by_excel_load(create_lab, names):
    lab = create_lab(panel=PANEL.replace(",A", ",01"))
    lab.run_session()
    lab("amend", "--scale", 0.75, "--reason", "weak")
    before, plan = lab.get_trials(), lab("design")
    for name in [*names, "changes.csv", "sessions/made.csv"]:
        save_in_german_excel(lab.study_directory / name)
    assert lab.study.cohort_by_panellist == {"007": "01", "Zoë": "01", "P03": "01"}
    assert lab.get_trials() == before
    assert lab("design")["plan"] == plan["plan"]
    assert lab.ingest_sheet(fill_entry_rows(plan)) == (24, 0, 0)
    assert lab("amend", "--session", 1, "--scale", 0.75, "--reason", "weak")["changes"] == []
    assert [path.name for path in (lab.study_directory / "cohorts").iterdir()] == ["01.csv"]


def test_rewrite_preserves_extra_columns(create_lab):
    lab = create_lab(panel="Name,Age,Cohort\n007,41,A\nZoë,29,a\nP03,,A\n")
    lab.ingest_sheet(CLEAN_SHEET)
    path = lab.study_directory / "cohorts" / "A.csv"
    write_rows(path, [row | {"booth": "north"} for row in read_rows(path)])
    lab.ingest_sheet("panellist,session,conc,correct\nNew,2,4.5,1\n", "--add-panellists")
    assert [row["Age"] for row in read_rows(lab.study_directory / "panel.csv")] == ["41", "29", "", ""]
    assert [row["booth"] for row in read_rows(path)] == ["north"] * 24 + [""]


def test_cohort_file_needs_only_required_columns(lab):
    (lab.study_directory / "cohorts").mkdir()
    header = "panellist,odorant,session,trial,concentration,unit,protocol,correct,excluded\n"
    lab.write_file("cohorts/A.csv", header + "7,Guaiacol,1,1,2,mg/L,2-AFC,1,0\n7,guaiacol,1,2,2,mg/L,2-AFC,0,1\n")
    assert [trial[:9] for trial in lab.get_trials()] == [("007", "A", "guaiacol", 1, 1, 2000, "µg/L", "2-AFC", True)]


def test_settings_edit_does_not_reinterpret_trials(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    lab.write_file("study.yaml", SETTINGS.replace("µg/L", "mg/L") + "protocol: 2-AFC\n")
    assert lab.get_trials()[0][5:8] == (0.0005, "mg/L", "3-AFC")
    lab.write_file("study.yaml", SETTINGS.replace("µg/L", "ppb"))
    error = lab.catch_error("design")
    assert (type(error), error.code, error.details["stored_unit"]) == (
        ConflictError,
        "incompatible_stored_unit",
        "µg/L",
    )
    assert "Set its unit back to µg/L" in str(error)
    lab.write_file("study.yaml", "format: 1\nodorants:\n" + VANILLIN)
    assert "24 stored trials of guaiacol cannot be used" in lab.run_text("status")


def list_problems(error):
    """Return (code, line number) for each invalid row that `error` reports."""
    assert (type(error), error.code) == (InvalidInputError, "invalid_rows")
    return [(problem.code, problem.line) for problem in error.details["problems"]]


def test_invalid_cell_reports_file_and_line(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    lab.write_file("cohorts/A.csv", lab.read_cohort_file().decode("utf-8-sig").replace("13.5", "13,5x", 1))
    error = lab.catch_error("status")
    assert {line_number for _, line_number in list_problems(error)} == {5}
    assert "A.csv, line 5" in str(error)


def test_duplicate_trial_is_rejected(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    content = lab.read_cohort_file().decode("utf-8-sig")
    lab.write_file("cohorts/A.csv", content + content.splitlines()[1])
    error = lab.catch_error("status")
    assert list_problems(error) == [("duplicate_trial", 26)]
    assert "line 26: this trial is already on line 2" in str(error)


def test_trials_in_two_cohort_files_are_rejected(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    lab.write_file("cohorts/B.csv", lab.read_cohort_file().decode("utf-8-sig").replace("\nA,", "\nB,", 1))
    error = lab.catch_error("status")
    assert (type(error), error.code) == (ConflictError, "trials_stored_twice")
    assert "so that no answer counts twice" in str(error)


@pytest.mark.parametrize(
    ("row", "code", "message"),
    [
        ("p03,B", "duplicate_panellist", "line 5: p03 is listed twice"),
        ("P04,", "empty_name", "line 5: the cohort is empty"),
        ("x" * 101 + ",A", "name_too_long", "longer than 100 characters"),
    ],
    ids=["duplicate", "empty", "long"],
)
def test_invalid_panel_row_is_rejected(create_lab, row, code, message):
    error = create_lab(panel=f"{PANEL}{row}\n").catch_error("status")
    assert list_problems(error) == [(code, 5)]
    assert message in str(error)


def test_panel_without_header_is_rejected(create_lab):
    assert "panellist,cohort" in create_lab(panel="007,A\nP03,A\n").run_rejected("status")


def test_plan_is_open_until_replaced_or_ingested(lab):
    lab("design")
    replacement = lab("design", "--replace")
    study = lab.study
    replaced_plan, current_plan = sorted(
        study.plans_by_directory.values(), key=lambda plan: len(plan.replaced_plan_ids)
    )
    assert (study.is_plan_open(replaced_plan), study.is_plan_open(current_plan)) == (False, True)
    lab.ingest_sheet(fill_entry_rows(replacement))
    study = lab.study
    assert (study.is_current_plan(current_plan), study.is_plan_open(current_plan)) == (True, False)
    assert study.is_plan_open(current_plan, session_trials=[])
