"""Importing sheets: the sessions that their answers join, and their relation to stored answers."""

import shlex

import openpyxl
import pytest

from tests.support.lab import (
    ASTM_SESSION,
    CLEAN_SHEET,
    PANEL,
    SETTINGS,
    SHEET_FIXTURES,
    VANILLIN,
    fill_entry_rows,
    read_directory_tree,
    read_rows,
)
from tests.support.sheets import get_error_codes, get_problem_details, list_problems

HEADER, *LINES = CLEAN_SHEET.splitlines()
SESSIONLESS_SHEET = (
    CLEAN_SHEET.replace("session,", "").replace("007,1,", "007,").replace("ë,1,", "ë,").replace("P03,1,", "P03,")
)
WIDE = (SHEET_FIXTURES / "same-wide.csv").read_text(encoding="utf-8")
OPPOSITE = SESSIONLESS_SHEET.replace(",0\n", ",yes\n").replace(",1\n", ",no\n")


def get_sessions(lab, panellist):
    return list(dict.fromkeys((trial.cohort, trial.session) for trial in lab.get_trials(panellist)))


def test_conflict_suggests_amend_command(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    changed = SHEET_FIXTURES / "refuse-after-clean-conflict.csv"
    conflict, _ = lab.run_rejected("ingest", changed).splitlines()
    assert "line 9" in conflict
    assert "stored as right at 1093.5 µg/L, but the sheet says wrong" in conflict
    lab(*shlex.split(conflict.partition("run: planner ")[2].partition(" (or")[0]))
    assert lab.ingest_sheet(changed) == (0, 24, 0)


def test_amend_overwrites_and_logs(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    result = lab(
        "ingest", lab.write_sheet(CLEAN_SHEET.replace("007,1,40.5,1", "007,1,37,0")), "--amend", "checked the ballots"
    )
    assert (result["amended"], result["unchanged"]) == (1, 23)
    assert lab.get_trials("007")[4][5:9:3] == (37, False)
    log = [
        (row["field"], row["old"], row["new"], row["reason"]) for row in read_rows(lab.study_directory / "changes.csv")
    ]
    assert log == [("concentration", "40.5", "37", "checked the ballots"), ("correct", "1", "0", "checked the ballots")]


def test_unnumbered_session_is_multiset(lab):
    assert lab.ingest_sheet(f"{HEADER}\n007,1,4.5,1\n007,1,4.5,1\n007,1,4.5,0\n007,1,4.5,\n") == (3, 0, 1)
    assert lab.ingest_sheet(f"{HEADER}\n007,1,4.5,0\n007,1,4.5,1\n") == (0, 2, 0)
    assert "surplus_trial" in get_error_codes(
        lab.catch_error("ingest", lab.write_sheet(HEADER + "\n007,1,4.5,1" * 3 + "\n7,1,4.5,0" * 2))
    )
    error = lab.catch_error("ingest", lab.write_sheet(f"{HEADER}\n007,1,13.5,1\n"))
    assert list_problems(error) == [("conflicts_with_stored", 2)]
    assert lab.ingest_sheet(HEADER + "\n007,1,4.5,0" * 2 + "\n007,1,4.5,1" * 2) == (1, 3, 0)


def test_later_trial_numbers_add_nothing(lab):
    lab.ingest_sheet(f"{HEADER}\n007,1,4.5,1\n007,1,4.5,0\n")
    assert lab.ingest_sheet(f"{HEADER},trial\n007,1,4.5,1,1\n007,1,4.5,0,2\n") == (0, 2, 0)


def test_numbered_trials_arrive_in_parts(lab):
    assert lab.ingest_sheet(f"{HEADER},trial\n007,1,4.5,1,1\n007,1,4.5,1,1\n") == (1, 1, 0)
    assert lab.ingest_sheet(f"{HEADER},trial\n007,1,4.5,1,2\n") == (1, 0, 0)


def test_session_count_does_not_limit_import(lab):
    assert lab.ingest_sheet(HEADER + "".join(f"\n007,{session},4.5,1" for session in range(1, 10))) == (9, 0, 0)


def test_session_defaults_to_option_plan_or_one(lab):
    lab.ingest_sheet(SESSIONLESS_SHEET)
    assert lab("design")["session"] == 2
    lab.ingest_sheet(OPPOSITE, "--session", 5)
    lab.ingest_sheet(SESSIONLESS_SHEET.replace(",0\n", ",1\n"))
    assert get_sessions(lab, "007") == [("A", 1), ("A", 2), ("A", 5)]
    assert lab("design")["session"] == 6


@pytest.mark.parametrize("sheet", [SESSIONLESS_SHEET, WIDE], ids=["long", "wide"])
def test_stored_sheet_is_recognized(lab, sheet):
    lab.ingest_sheet(sheet, "--session", 2)
    assert lab.ingest_sheet(sheet) == (0, 24, 0)
    lab("design")
    assert lab.ingest_sheet(sheet) == (0, 24, 0)
    assert lab("design")["reprint"]


def test_updated_sheet_is_not_new_session(lab):
    lab.ingest_sheet(SESSIONLESS_SHEET.partition("P03")[0])
    lab("design")
    assert lab.ingest_sheet(SESSIONLESS_SHEET) == (8, 16, 0)
    assert get_sessions(lab, "P03") == [("A", 1)]
    error = lab.catch_error("ingest", lab.write_sheet(SESSIONLESS_SHEET.replace("007,0.5,0", "007,0.5,1")))
    assert get_problem_details(error, "conflicts_with_stored")["stored"].session == 1


def test_repeated_wide_rows_are_successive_sessions(lab):
    repeated_sheet = WIDE + "007,0,0,+,0,+,+,+,+\nP03,,,,,,,,\nP03,0,0,0,0,+,+,+,+\n"
    assert lab.ingest_sheet(repeated_sheet) == (40, 0, 0)
    assert (get_sessions(lab, "007"), get_sessions(lab, "P03")) == ([("A", 1), ("A", 2)], [("A", 1), ("A", 3)])
    lab("design")
    assert lab.ingest_sheet(repeated_sheet) == (0, 40, 0)


def test_concentration_is_rounded_to_plan(lab):
    block = lab("design")["blocks"]["007"]
    lab.ingest_sheet(f"{HEADER}\n007,1,{block[2] * 1.009},1\n007,1,{block[3] * 1.011},1\n")
    assert [trial.concentration for trial in lab.get_trials()] == [block[2], block[3] * 1.011]
    assert lab("design")["session"] == 2


def test_new_panellist_cohort_precedence(lab):
    assert "unknown_panellist" in get_error_codes(lab.catch_error("ingest", lab.write_sheet(f"{HEADER}\nX,1,4.5,1\n")))
    lab.ingest_sheet(f"{HEADER},cohort\nX,1,4.5,1,C\n", "--add-panellists", "--cohort", "B")
    lab.ingest_sheet(f"{HEADER}\nY,1,4.5,1\n007,1,4.5,1\n", "--add-panellists", "--cohort", "B")
    lab.ingest_sheet(f"{HEADER}\nZ,1,4.5,1\n", "--add-panellists")
    assert lab.study.cohort_by_panellist == {"007": "A", "Zoë": "A", "P03": "A", "X": "C", "Y": "B", "Z": "A"}
    assert {trial.panellist: trial.cohort for trial in lab.get_trials()} == {"007": "A", "X": "C", "Y": "B", "Z": "A"}


def test_cohort_and_odorant_filter_rows(create_lab):
    lab = create_lab(settings=SETTINGS + VANILLIN, panel=PANEL + "Q,B\n")
    sheet = f"{HEADER},odorant\n007,1,4.5,1,guaiacol\n007,1,4.5,1,Vanillin\nQ,1,4.5,1,vanillin\n"
    result = lab("ingest", lab.write_sheet(sheet), "--odorant", "vanillin", "--cohort", "A")
    assert result["added"] == 1
    assert "2 trials of other cohorts or odorants were not stored" in result["notes"][0]
    assert lab.ingest_sheet(sheet) == (2, 1, 0)


def test_odorant_is_inferred_only_from_plan(create_lab):
    lab = create_lab(settings=SETTINGS + VANILLIN + ASTM_SESSION)
    assert "missing_odorant" in get_error_codes(lab.catch_error("ingest", lab.write_sheet(CLEAN_SHEET)))
    lab("design", "--odorant", "vanillin")
    assert lab.ingest_sheet(CLEAN_SHEET) == (24, 0, 0)
    lab("design", "--odorant", "guaiacol")
    assert lab.ingest_sheet(CLEAN_SHEET) == (0, 24, 0)
    assert (len(lab.get_trials(odorant="vanillin")), lab.get_trials()) == (24, [])


def test_dry_run_stores_nothing(lab):
    before = read_directory_tree(lab.study_directory)
    assert lab.ingest_sheet(CLEAN_SHEET + "New,1,4.5,1\n", "--dry-run", "--add-panellists") == (25, 0, 0)
    assert "Would add 24 trials" in lab.run_text("ingest", SHEET_FIXTURES / "clean.csv", "--dry-run")
    assert read_directory_tree(lab.study_directory) == before


@pytest.mark.parametrize("protocol", ["2-AFC", "3-AFC", "10-AFC", "triangle"])
def test_circled_codes_are_scored(create_lab, protocol):
    lab = create_lab(settings=f"{SETTINGS}{ASTM_SESSION}protocol: {protocol}\n")
    plan = lab("design")
    rows = fill_entry_rows(plan)
    rows[3]["answer"] = ""
    # The plan's protocol and unit hold, whatever the settings say by now.
    lab.write_file(
        "study.yaml", "format: 1\nprotocol: 5-AFC\nodorants:\n  guaiacol: {unit: mg/L, lowest: 1, highest: 9}\n"
    )
    assert lab.ingest_sheet(rows) == (23, 0, 1)
    answers = lab.get_trials("007")
    assert [trial.correct for trial in answers] == [False, False, False, None, True, True, True, True]
    assert [trial.concentration * 1000 for trial in answers] == pytest.approx(plan["blocks"]["007"])
    assert {trial.protocol for trial in answers} == {protocol}


def test_xlsx_and_csv_entry_sheets_agree(lab):
    plan = lab("design")
    rows, book = fill_entry_rows(plan), openpyxl.load_workbook(plan["files"]["entry_xlsx"])
    for number, row in enumerate(rows, 2):
        book.active[f"D{number}"] = int(row["answer"])
    book.save(lab.root_directory / "typed.xlsx")
    assert lab.ingest_sheet(lab.root_directory / "typed.xlsx") == (24, 0, 0)
    assert lab.ingest_sheet(rows[::-1]) == (0, 24, 0)
    assert lab.ingest_sheet([{name: row[name] for name in ("panellist", "trial", "answer")} for row in rows]) == (
        0,
        24,
        0,
    )


def test_entry_sheet_accepts_marks(lab):
    plan = lab("design")
    assert lab.ingest_sheet([row | {"correct": "yes"} for row in read_rows(plan["files"]["entry"])]) == (24, 0, 0)
    assert [(trial.concentration, trial.correct) for trial in lab.get_trials("007")] == [
        (level, True) for level in plan["blocks"]["007"]
    ]


def test_code_of_other_tray_is_rejected(lab):
    rows = fill_entry_rows(lab("design"))
    rows[0]["answer"], rows[1]["answer"] = rows[17]["answer"], "12"
    first, second, _ = lab.run_rejected("ingest", lab.write_sheet(rows)).splitlines()
    assert "line 2" in first
    assert "It belongs to P03's trial 2" in first
    assert "line 3: '12' is not a code of 007's trial 2" in second


def test_sheet_of_other_study_or_session_is_rejected(create_lab):
    lab, other_lab = create_lab(), create_lab()
    rows = fill_entry_rows(lab("design"))
    other_lab("design")
    assert "unknown_plan" in get_error_codes(other_lab.catch_error("ingest", other_lab.write_sheet(rows)))
    assert "session_contradicts_plan" in get_error_codes(
        lab.catch_error("ingest", lab.write_sheet([row | {"session": 2} for row in rows]))
    )


def test_empty_entry_sheet_leaves_plan_open(lab):
    plan = lab("design")
    assert "holds no answers" in lab.run_text("ingest", plan["files"]["entry"])
    assert lab("design")["plan"] == plan["plan"]


def test_moved_panellist_keeps_session_order(create_lab):
    lab = create_lab(panel="panellist,cohort\n007,B\nZoë,B\nP03,B\nQ,A\n")
    lab.ingest_sheet(CLEAN_SHEET)
    lab.write_file("panel.csv", "panellist,cohort\n007,A\nZoë,B\nP03,B\nQ,A\n")
    assert lab.ingest_sheet(CLEAN_SHEET) == lab.ingest_sheet(SESSIONLESS_SHEET) == (0, 24, 0)
    error = lab.catch_error("ingest", SHEET_FIXTURES / "refuse-after-clean-conflict.csv")
    assert get_problem_details(error, "conflicts_with_stored")["stored"].session_key == ("B", "guaiacol", 1)
    assert lab.run_session("--cohort", "A")["session"] == 1
    assert get_sessions(lab, "007") == [("B", 1), ("A", 1)]
    assert lab.ingest_sheet(CLEAN_SHEET) == (0, 24, 0)
    assert lab("status", "--cohort", "A")["progress"][0]["owed"] == {"007": 2, "Q": 3}


def test_marked_sheet_defaults_to_planned_concentration(lab):
    rows = [row | {"answer": "", "correct": 1, "concentration": ""} for row in fill_entry_rows(lab("design"))]
    rows[4]["concentration"] = 37
    assert lab.ingest_sheet(rows) == (24, 0, 0)
    assert [trial.concentration for trial in lab.get_trials("007")][3:6] == [13.5, 37, 121.5]


@pytest.mark.parametrize("name", ["ace\u0301tal", "ethyl  acetate"])
def test_odorant_name_is_normalized(create_lab, name):
    lab = create_lab(settings=SETTINGS.replace("guaiacol", name))
    assert lab.ingest_sheet(f"panellist,odorant,concentration,correct\nP03,{name},1.5,1\n") == (1, 0, 0)
    assert [panellist["odorant"] for panellist in lab("posterior")["panellists"]] == [name]


def test_unexpanded_glob_matches_sheets(lab, monkeypatch):
    lab.write_sheet("\n".join([HEADER, *LINES[:8]]), "[week] 1.csv")
    lab.write_sheet("\n".join([HEADER, *LINES[8:]]), "[week] 2.csv")
    lab.write_sheet("Excel's own", "~$[week] 2.csv")
    assert lab.ingest_sheet(lab.root_directory / "*[week]*.csv") == (24, 0, 0)
    monkeypatch.chdir(lab.root_directory)
    assert lab("ingest", "*.csv")["unchanged"] == 24
    assert "*.xlsx: cannot be read" in lab.run_rejected("ingest", "*.xlsx")
