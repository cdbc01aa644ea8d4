"""Erasing a panellist reaches every generated file, and changes no other panellist's data."""

import shutil
from pathlib import Path

import openpyxl
import pytest
from openpyxl.comments import Comment

from planner.errors import ConflictError
from planner.storage.name_search import NameSearch
from tests.support.lab import CLEAN_SHEET, PANEL, fill_entry_rows, find_files_containing, read_rows, write_rows


def list_remaining_paths(lab, result):
    return [Path(path).relative_to(lab.study_directory).as_posix() for path in result["remaining"]]


def test_erase_removes_name_from_generated_files(lab):
    lab.run_session()
    lab("amend", "--panellist", "Zoë", "--trial", 1, "--correct", 1, "--reason", "misread")
    lab("amend", "--panellist", "P03", "--trial", 1, "--correct", 1, "--reason", "swapped with Zoë")
    lab.ingest_sheet(lab.write_sheet("panellist,session,conc,correct\nZoë,9,4.5,1\n", "Zoë late.csv"))
    lab.ingest_sheet("panellist,session,conc,correct\nZoë,8,4.5,1\n")
    lab("undo")
    lab("design")
    plan = lab("design", "--replace")
    rows = fill_entry_rows(plan)
    write_rows(plan["files"]["entry"], rows, ";")
    workbook = openpyxl.load_workbook(plan["files"]["entry_xlsx"])
    workbook.active["D25"] = int(rows[23]["answer"])
    workbook.save(plan["files"]["entry_xlsx"])
    lab.study.write_reports({"people.csv": "Zoë"})
    lab.write_file("cohorts/.planner-0123.tmp", "Zoë")
    write_rows(Path(plan["files"]["entry"]).with_name("simulated-answers.csv"), rows)
    lab.write_file("diary.txt", "Zoë came late.")
    other_trials = [trial for trial in lab.study.trials if trial.panellist != "Zoë"]

    assert "Add --yes" in lab.run_rejected("erase", "--panellist", "Zoë")
    result = lab("erase", "--panellist", "zoë", "--yes")
    assert find_files_containing(lab, "Zoë") == ["changes.csv", "diary.txt"]
    assert list_remaining_paths(lab, result) == ["changes.csv", "diary.txt"]
    assert lab.study.trials == other_trials
    assert read_rows(lab.study_directory / "changes.csv")[0]["reason"] == "swapped with Zoë"
    assert list(lab("design")["blocks"]) == ["007", "P03"]
    assert lab("ingest", plan["files"]["entry_xlsx"])["added"] == 1
    assert lab("ingest", plan["files"]["entry"])["added"] == 15
    assert [lab("undo")["removed"] for _ in range(4)] == [8, 8, 0, 16]
    assert find_files_containing(lab, "Zoë") == ["changes.csv", "diary.txt"]


def test_erase_numeric_name_preserves_other_numbers(create_lab):
    lab = create_lab(panel="panellist,cohort,age\n1,A,2\n2,A,1\n")
    plan = lab.run_session()
    expected_trials = lab.get_trials("2")
    assert lab("erase", "--panellist", "1", "--yes")["remaining"] == []
    assert lab.get_trials() == expected_trials
    assert read_rows(lab.study_directory / "panel.csv") == [{"panellist": "2", "cohort": "A", "age": "1"}]
    assert lab.ingest_sheet(fill_entry_rows(plan)) == (0, 8, 0)


def test_erase_only_panellist_of_plan(lab):
    lab.run_session("--panellist", "P03")
    lab("erase", "--panellist", "P03", "--yes")
    assert find_files_containing(lab, "P03") == []
    assert len(lab.run_session()["blocks"]) == 2


def test_erase_lists_user_files_without_changing_them(create_lab):
    lab = create_lab(panel="panellist,cohort,joined\nMay,A,\nP03,A,May 2026\nMay Li,A,\n")
    lab.run_session()
    lab("posterior")
    reported_files = {
        "stocks.csv": "ID,made\nMay,2026\n",
        "sessions/notes.csv": "panellist,trial,answer\nMay,1,late\n",
        "reports/my-analysis.R": 'x[x$panellist != "May", ]',
        "reports/page.html": "<p>M&#97;y</p>",
        "consent/may_signed.txt": "",
        "May/photo.txt": "",
        ".backup/panel.csv": "May,A",
        ".git/objects/12": "\0x",
        "scan.pdf": "%PDF-1.4",
    }
    unrelated_files = {"reports/plot.R": "plot(maybe)", "reports/groups-final.csv": "mine", ".git/HEAD": "main"}
    for name, text in (reported_files | unrelated_files).items():
        (lab.study_directory / name).parent.mkdir(parents=True, exist_ok=True)
        lab.write_file(name, text)
    shutil.copy(lab.study_directory / "reports/thresholds.csv", lab.study_directory / "reports/thresholds - Copy.csv")
    with (lab.study_directory / "reports/trials.csv").open("ab") as file:
        file.write(b"my own sums")
    workbook = openpyxl.Workbook()
    workbook.active["A1"].comment = Comment("ask May", "")
    workbook.save(lab.study_directory / "rota.xlsx")

    result = lab("erase", "--panellist", "May", "--yes")
    assert all(
        (lab.study_directory / name).read_bytes() == text.encode()
        for name, text in (reported_files | unrelated_files).items()
    )
    assert read_rows(lab.study_directory / "panel.csv")[0]["joined"] == "May 2026"
    assert set(list_remaining_paths(lab, result)) == {*reported_files, ".git", "May"} - {
        ".git/objects/12",
        "May/photo.txt",
    } | {*("panel.csv", "rota.xlsx", "reports/thresholds - Copy.csv", "reports/trials.csv")}
    assert not (lab.study_directory / "reports/thresholds.html").exists()
    assert len(lab.get_trials("May Li")) == 8


def test_erase_preserves_other_workbook_content(lab):
    plan = lab("design")
    path = Path(plan["files"]["entry_xlsx"])
    workbook = openpyxl.load_workbook(path)
    workbook.active["D2"].comment = Comment("smudged", "")
    workbook.active["D10"].comment = Comment("sneezed", "")
    rota = workbook.create_sheet("Rota")
    rota.append(["Zoë", "Monday"])
    rota.sheet_state = "hidden"
    workbook.save(path)
    assert lab("erase", "--panellist", "Zoë", "--yes")["remaining"] == [str(path)]
    workbook = openpyxl.load_workbook(path)
    assert {cell.value for cell in workbook.active["B"]} == {"panellist", "007", None, "P03"}
    assert (workbook.active["D2"].comment.text, workbook.active["D10"].comment) == ("smudged", None)
    assert (workbook["Rota"]["A1"].value, workbook["Rota"].sheet_state) == ("Zoë", "hidden")
    assert len(workbook.active.data_validations.dataValidation) >= 24


@pytest.mark.parametrize("state", ["stored", "typed", "on paper"])
def test_erase_preserves_key_of_substituted_tray(create_lab, state):
    lab = create_lab(panel=PANEL + "Sam,B\n")
    plan = lab("design", "--cohort", "A")
    rows = [row | {"panellist": "Sam"} if row["panellist"] == "P03" else row for row in fill_entry_rows(plan)]
    code = read_rows(plan["files"]["plan"])[16]["target"]
    if state == "stored":
        lab.ingest_sheet(rows)
    elif state == "typed":
        write_rows(plan["files"]["entry"], rows)
    lab("erase", "--panellist", "P03", "--yes")
    assert find_files_containing(lab, "P03") == []
    assert lab.ingest_sheet(rows) == ((0, 24, 0) if state == "stored" else (24, 0, 0))
    lab("amend", "--panellist", "Sam", "--trial", 1, "--answer", code, "--reason", "misread")
    assert [trial.correct for trial in lab.get_trials("Sam")] == [True, False, False] + [True] * 5


def test_erase_recognizes_reports_without_manifest(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    (lab.study_directory / "reports").mkdir()
    table = "panellist,cohort,odorant,unit,series,bet,blocks,last_miss,flags\r\nZoë\r\n"
    page = '<p class="quiet">study · planner 0.1.0</p>Zoë'
    for name in ("astm-baseline.csv", "astm-baseline-guaiacol-cohort-A.csv", "astm-baseline-final.csv", "groups.csv"):
        lab.write_file(f"reports/{name}", table)
    lab.write_file("reports/thresholds-75-percent.html", page)
    result = lab("erase", "--panellist", "Zoë", "--yes")
    assert list_remaining_paths(lab, result) == ["reports/astm-baseline-final.csv", "reports/groups.csv"]
    assert len(result["deleted"]) == 3


def test_report_does_not_overwrite_user_file(lab):
    (lab.study_directory / "reports").mkdir()
    lab.write_file("reports/groups.csv", "mine")
    for text in ("first", "second"):
        lab.study.write_reports({"groups.csv": text})
    assert sorted(path.read_bytes() for path in (lab.study_directory / "reports").iterdir()) == [b"mine", b"second"]


def test_stale_report_is_rejected_after_erasure(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    stale_study = lab.study
    lab("exclude", "--panellist", "P03", "--reason", "any other change")
    stale_study.write_reports({"people.svg": "Zoë"})
    lab("erase", "--panellist", "Zoë", "--yes")
    with pytest.raises(ConflictError, check=lambda error: error.code == "concurrent_erasure"):
        stale_study.write_reports({"people.svg": "Zoë"})
    assert find_files_containing(lab, "Zoë") == []


def test_erase_lists_former_names_in_backups(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    shutil.copy(lab.study_directory / "cohorts/A.csv", lab.study_directory / "cohorts/20270102.csv")
    lab("rename", "--panellist", "Zoë", "--to", "P04")
    assert list_remaining_paths(lab, lab("erase", "--panellist", "P04", "--yes")) == ["cohorts/20270102.csv"]
    assert find_files_containing(lab, "Zoë") == ["20270102.csv"]


@pytest.mark.parametrize(
    ("name", "matching", "non_matching"),
    [
        ("O'Neil", ["O&#39;Neil", "o’neil", "ONeil.pdf"], ["O'Neill"]),
        ("Zoë B", ["Zo&euml; B", "Zo\\u00eb B", "Zo%C3%AB%20B", "zoe\u0308_b", "<b>Z</b>oë B"], ["Zoë Brown"]),
        ("P03", ["P03_notes", "2027P03b"], ["P031", "SP03"]),
        ("007", ["judge 7.", "007"], ["0.7", "17", "2027-07-01"]),
        ("李明", ["请问李明先生"], ["李先生"]),
    ],
)
def test_name_search_matches_escaped_forms(name, matching, non_matching):
    assert [text for text in matching + non_matching if NameSearch([name]).matches_text(text)] == matching


def test_erase_removes_used_tray_and_preserves_simulations(lab):
    rows = fill_entry_rows(lab.run_session())
    simulated = lab.study.write_reports({"simulated-guaiacol.csv": "method"})["simulated-guaiacol.csv"]
    lab("erase", "--panellist", "P03", "--yes")
    assert simulated.exists()
    substitute_rows = [row | {"panellist": "Sam"} for row in rows if row["panellist"] == "P03"]
    assert "has no tray 3" in lab.run_rejected("ingest", lab.write_sheet(substitute_rows), "--add-panellists")
