"""Files of a study that were edited or replaced manually, and corrections that span cohorts or workbooks."""

import datetime
import shutil

import pytest
from xlsxwriter import Workbook

from tests.support.lab import (
    CLEAN_SHEET,
    SETTINGS,
    VANILLIN,
    fill_entry_rows,
    find_files_containing,
    read_directory_tree,
    write_rows,
)
from tests.support.suggested_commands import extract_commands, get_notes, run_suggestion

TWO_COHORTS = "panellist,cohort\nP1,A\nP2,A\nP3,B\nP4,B\n"


def run_session(lab, *options):
    """Plan a session, fill in its entry.csv and ingest that."""
    plan = lab("design", *options)
    lab.ingest_sheet(write_rows(plan["files"]["entry"], fill_entry_rows(plan)))


@pytest.fixture
def rolled_back_lab(lab):
    """A study of two sessions, whose cohort file is a copy from after the first."""
    run_session(lab)
    backup = lab.read_cohort_file()
    run_session(lab)
    lab.expected = lab.read_cohort_file()
    (lab.study_directory / "cohorts/A.csv").write_bytes(backup)
    return lab


def test_status_names_missing_session_and_restores_it(rolled_back_lab):
    notes = get_notes(rolled_back_lab)
    assert "24 ingested trials of guaiacol, cohort A, session 2" in notes
    run_suggestion(rolled_back_lab, notes, "ingest")
    assert rolled_back_lab.read_cohort_file() == rolled_back_lab.expected
    assert get_notes(rolled_back_lab) == ""


@pytest.mark.parametrize("arguments", [["posterior"], ["astm-baseline"], ["design"]], ids=lambda words: words[0])
def test_analysis_warns_of_missing_session(rolled_back_lab, arguments):
    assert "Missing from the cohort's file" in get_notes(rolled_back_lab, *arguments)
    assert "Missing from the cohort's file" in " ".join(rolled_back_lab.run_text(*arguments).split())


def test_comparison_warns_of_missing_session(lab):
    for _ in range(3):
        backup = lab.read_cohort_file() if lab.study.trials else b""
        run_session(lab)
    (lab.study_directory / "cohorts/A.csv").write_bytes(backup)
    assert "24 ingested trials of guaiacol, cohort A, session 3" in get_notes(
        lab, "compare", "--sessions", 1, "--sessions", 2
    )


def test_lost_late_answer_is_reported(lab):
    plan = lab("design")
    rows = fill_entry_rows(plan)
    lab.ingest_sheet([rows[0] | {"answer": ""}, *rows[1:]])
    backup = lab.read_cohort_file()
    lab.ingest_sheet(write_rows(plan["files"]["entry"], rows))
    (lab.study_directory / "cohorts/A.csv").write_bytes(backup)
    assert run_suggestion(lab, get_notes(lab), "ingest")["added"] == 1
    assert get_notes(lab) == ""


def test_excluding_missing_session_ends_warning(rolled_back_lab):
    rolled_back_lab("exclude", "--session", 2, "--reason", "removed on purpose")
    assert get_notes(rolled_back_lab) == ""


def test_deleted_cohort_file_is_reported_and_its_number_reserved(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    (lab.study_directory / "cohorts/A.csv").unlink()
    assert "ingest sheet.csv again" in get_notes(lab)
    assert lab("design")["session"] == 2
    lab.ingest_sheet(CLEAN_SHEET, "--session", 1)
    assert get_notes(lab) == ""


@pytest.mark.parametrize(
    "correction",
    [
        "amend --panellist P03 --trial 5 --correct 0",
        "amend --panellist P03 --trial 5 --correct skipped",
        "amend --panellist P03 --trial 5 --to 50",
        "amend --scale 0.5",
        "exclude",
        "exclude --panellist P03",
    ],
)
def test_lost_correction_is_reported_and_reapplied(lab, correction):
    run_session(lab)
    backup = lab.read_cohort_file()
    lab(*correction.split(), "--session", 1, "--reason", "a reason")
    expected = [(trial.key, trial.concentration, trial.correct) for trial in lab.get_trials()]
    assert get_notes(lab) == ""
    (lab.study_directory / "cohorts/A.csv").write_bytes(backup)
    for arguments in extract_commands(get_notes(lab)):
        assert lab.run_cli(*arguments).exit_code == 0
    assert [(trial.key, trial.concentration, trial.correct) for trial in lab.get_trials()] == expected
    assert get_notes(lab) == ""


@pytest.mark.parametrize("change", ["undo", "erase --panellist P03 --yes", "rename --cohort A --to B"])
def test_planner_commands_cause_no_missing_trials(lab, change):
    run_session(lab)
    lab(*change.split())
    assert get_notes(lab) == ""


def test_panellist_renamed_in_every_file_is_not_missing(lab):
    run_session(lab)
    for path in (lab.study_directory / "panel.csv", lab.study_directory / "cohorts/A.csv"):
        path.write_bytes(path.read_bytes().replace(b"P03", b"Ann"))
    assert get_notes(lab) == ""


def test_status_does_not_guess_rename_target(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    lab.write_file("panel.csv", "panellist,cohort\n007,A\nZoë,A\nP05,A\nAnn,A\n")
    notes = get_notes(lab)
    assert "P05" not in notes
    run_suggestion(lab, notes, "rename", NEW="Ann")
    assert (len(lab.get_trials("Ann")), lab.get_trials("P05"), get_notes(lab)) == (8, [], "")


@pytest.mark.parametrize("options", [(), ("--odorant", "smoke")])
def test_sheet_is_not_stored_twice_after_odorant_is_renamed(lab, options):
    sheet = lab.write_sheet("panellist,4.5,13.5,40.5\nP03,0,1,1\n007,0,0,1\n")
    lab.ingest_sheet(sheet)
    lab.write_file("study.yaml", SETTINGS.replace("guaiacol", "smoke"))
    run_suggestion(lab, lab.run_rejected("ingest", sheet, *options), "rename")
    assert lab.ingest_sheet(sheet) == (0, 6, 0)


def test_different_odorant_is_stored_when_named(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    lab.write_file("study.yaml", "format: 1\nodorants:\n" + VANILLIN)
    sheet = lab.write_sheet("panellist,4.5,13.5,40.5\nP03,0,1,1\n")
    assert "name it with --odorant" in lab.run_rejected("ingest", sheet)
    assert lab.ingest_sheet(sheet, "--odorant", "vanillin") == (3, 0, 0)


def test_posterior_keeps_reports_after_odorant_is_renamed(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    lab("posterior")
    lab("astm-baseline")
    reports = read_directory_tree(lab.study_directory / "reports")
    lab.write_file("study.yaml", SETTINGS.replace("guaiacol", "smoke"))
    for name in ("posterior", "astm-baseline"):
        lab.run_cli(name, "--study", lab.study_directory)
        assert read_directory_tree(lab.study_directory / "reports") == reports
    run_suggestion(lab, get_notes(lab), "rename", NEW="smoke")
    assert len(lab("posterior")["panellists"]) == 3


@pytest.mark.parametrize("selection", [("--cohort", "A"), ("--cohort", "B"), ("--session", 1)])
@pytest.mark.parametrize("is_stored", [False, True])
def test_amend_scales_every_cohort_that_shared_solutions(create_lab, selection, is_stored):
    lab = create_lab(panel=TWO_COHORTS)
    rows = fill_entry_rows(lab("design", "--cohort", "A", "--cohort", "B"))
    if is_stored:
        lab.ingest_sheet(rows)
    assert "A, B" in get_notes(lab, "amend", *selection, "--scale", 0.5, "--reason", "weak stock")
    lab.ingest_sheet(rows)
    assert [trial.concentration / trial.entered_concentration for trial in lab.get_trials()] == [0.5] * 32
    lab("amend", *selection, "--scale", 1, "--reason", "assay was wrong")
    assert not any(trial.nominal_concentration for trial in lab.get_trials())


def test_amend_leaves_cohort_with_separate_solutions(create_lab):
    lab = create_lab(panel=TWO_COHORTS)
    lab.run_session("--cohort", "A")
    lab.run_session("--cohort", "B")
    lab("amend", "--cohort", "A", "--scale", 0.5, "--reason", "weak stock")
    assert {trial.cohort for trial in lab.get_trials() if trial.nominal_concentration} == {"A"}


@pytest.mark.parametrize(
    "change",
    ["rename --panellist P03 --to Ann", "rename --cohort A --to B", "erase --panellist P03 --yes"],
    ids=["panellist", "cohort", "erase"],
)
def test_rewritten_workbook_keeps_formula_results(lab, change):
    plan = lab("design")
    rows, path = fill_entry_rows(plan), lab.root_directory / "typed.xlsx"
    with Workbook(path) as workbook:
        sheet, date_format = workbook.add_worksheet(), workbook.add_format({"num_format": "yyyy-mm-dd"})
        sheet.write_row(0, 0, [*rows[0], "notes"])
        for index, row in enumerate(rows, 1):
            sheet.write_row(index, 0, list(row.values()))
            sheet.write_formula(index, 3, f"={row['answer']}", None, int(row["answer"]))
            sheet.write_formula(index, 8, "=DATE(2026,3,2)", date_format, 46083)
            sheet.write_formula(index, 9, f"=B{index + 1}", None, row["panellist"])
    shutil.copy(path, plan["files"]["entry_xlsx"])
    lab(*change.split())
    assert ("entry.xlsx" in find_files_containing(lab, "P03")) == ("cohort" in change)
    (workbook,) = lab.study_directory.rglob("entry.xlsx")
    assert lab.ingest_sheet(workbook, "--ignore", "notes")[0] == (16 if "erase" in change else 24)
    assert {trial.date for trial in lab.get_trials()} == {datetime.date(2026, 3, 2).isoformat()}
