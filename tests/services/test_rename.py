"""Renaming reaches trials, plans, entry sheets, the audit log and the ingest history."""

import openpyxl
import pytest

from tests.support.lab import (
    ASTM_SESSION,
    CLEAN_SHEET,
    PANEL,
    SETTINGS,
    VANILLIN,
    fill_entry_rows,
    find_files_containing,
    read_rows,
    write_rows,
)


@pytest.mark.parametrize(
    ("kind", "old", "new"),
    [("panellist", "Zoë", "=Zofia"), ("cohort", "Monday", "week 1/2"), ("odorant", "guaiacol", "smoke: pure")],
)
def test_rename_updates_all_generated_files(create_lab, kind, old, new):
    lab = create_lab(settings="# ours\n" + SETTINGS + ASTM_SESSION, panel=PANEL.replace(",A", ",Monday"))
    first_sheet = lab.write_sheet(fill_entry_rows(lab("design")), "first.csv")
    lab.ingest_sheet(first_sheet)
    lab("amend", "--panellist", "Zoë", "--trial", 1, "--correct", 1, "--reason", "misread")
    lab.run_session()
    lab("undo")
    plan = lab("design")
    lab("amend", "--session", 2, "--scale", 2, "--reason", "stock")
    rows = fill_entry_rows(plan)
    write_rows(plan["files"]["entry"], rows)
    workbook = openpyxl.load_workbook(plan["files"]["entry_xlsx"])
    workbook.active["D10"] = int(rows[8]["answer"])
    workbook.save(plan["files"]["entry_xlsx"])
    trials = lab.study.trials

    assert lab("rename", f"--{kind}", old.upper(), "--to", new)["trials"] == (8 if kind == "panellist" else 24)
    assert find_files_containing(lab, old) == ["changes.csv"]
    assert not any(old in path.name for path in lab.study_directory.rglob("*"))
    assert set(lab.study.trials) == {
        trial._replace(**{kind: new}) if getattr(trial, kind) == old else trial for trial in trials
    }
    assert (lab.study_directory / "study.yaml").read_text(encoding="utf-8").startswith("# ours\n")
    assert lab("status")["notes"] == []
    reprint = lab("design")
    assert reprint["plan"] == plan["plan"]
    assert lab("ingest", reprint["files"]["entry_xlsx"])["added"] == 1
    assert lab("ingest", reprint["files"]["entry"])["added"] == 23
    assert max(trial.concentration for trial in lab.study.trials) == 2 * max(plan["solutions"])
    assert lab.ingest_sheet(first_sheet, "--add-panellists") == (0, 24, 0)
    assert [lab("undo")["removed"] for _ in range(3)] == [16, 8, 24]


def test_rename_completes_manual_edit(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    lab.write_file("panel.csv", PANEL.replace("Zoë", "Zoe"))
    lab.write_file("study.yaml", SETTINGS.replace("guaiacol", "smoke"))
    lab("rename", "--panellist", "Zoë", "--to", "zoe")
    lab("rename", "--odorant", "guaiacol", "--to", "smoke")
    assert (len(lab.get_trials("Zoe", "smoke")), lab("status")["notes"]) == (8, [])


def test_rename_changes_only_case(lab):
    plan = lab.run_session()
    lab("rename", "--cohort", "A", "--to", "a")
    assert ({trial.cohort for trial in lab.get_trials()}, len(lab.get_trials())) == ({"a"}, 24)
    assert lab("design", "--session", 1)["plan"] == plan["plan"]


def test_merge_requires_flag_and_distinct_sessions(create_lab):
    lab = create_lab(settings=SETTINGS + VANILLIN, panel="panellist,cohort,age\n007,A,\nZoë,A,29\nP03,A,\nZoe,A,\n")
    lab.ingest_sheet(CLEAN_SHEET + "Zoe,2,4.5,1\n", "--odorant", "guaiacol")
    assert lab.catch_error("rename", "--panellist", "007", "--to", "P03", "--merge").code == "sessions_collide"
    assert lab.catch_error("rename", "--panellist", "Zoë", "--to", "Zoe").code == "name_in_use"
    assert (
        lab.catch_error("rename", "--odorant", "guaiacol", "--to", "vanillin", "--merge").code
        == "both_odorants_configured"
    )
    lab("rename", "--panellist", "Zoë", "--to", "Zoe", "--merge")
    assert len(lab.get_trials("Zoe")) == 9
    assert read_rows(lab.study_directory / "panel.csv")[1:] == [
        {"panellist": "Zoe", "cohort": "A", "age": "29"},
        {"panellist": "P03", "cohort": "A", "age": ""},
    ]


def test_merge_rejects_cohorts_with_same_session(create_lab):
    lab = create_lab(panel=PANEL + "Q,B\n")
    lab.run_session("--cohort", "A")
    lab("design", "--cohort", "B")
    assert lab.catch_error("rename", "--cohort", "B", "--to", "A", "--merge").code == "sessions_collide"


def test_rename_rejects_invalid_arguments(lab):
    error = lab.catch_error("rename", "--panellist", "P30", "--to", "X")
    assert (error.code, "Did you mean P03?" in str(error)) == ("unknown_panellist", True)
    error = lab.catch_error("rename", "--panellist", "P03", "--to", " ")
    assert (error.code, "is empty" in str(error)) == ("invalid_name", True)
    assert "one thing at a time" in lab.run_rejected("rename", "--panellist", "P03", "--cohort", "A", "--to", "X")


def test_undo_retains_merged_panellist(lab):
    lab.ingest_sheet("panellist,conc,correct\nZoe,4.5,1\n", "--add-panellists")
    lab("rename", "--panellist", "Zoe", "--to", "Zoë", "--merge")
    assert (lab("undo")["removed"], list(lab.study.cohort_by_panellist)) == (1, ["007", "Zoë", "P03"])
