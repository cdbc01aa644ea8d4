"""`planner status`."""

import os
import shlex

from tests.support.lab import PANEL, fill_entry_rows, write_rows


def test_next_commands_complete_study(create_lab, monkeypatch):
    lab = create_lab(panel=PANEL + "Q,week 2\n")
    monkeypatch.chdir(lab.study_directory)
    for _ in range(8):
        plan = lab.run_cli(*shlex.split(lab("status")["next"])[1:], "--json").json
        assert f"Issued but not entered: guaiacol, cohort {plan['cohort']}" in lab.run_text("status")
        write_rows(plan["files"]["entry"], fill_entry_rows(plan))
        assert lab.run_cli(*shlex.split(lab("status")["next"])[1:], "--json").json["added"] == 8 * len(plan["blocks"])
    status = lab("status")
    assert (status["next"], status["answers"], status["open_plans"]) == ("planner posterior", 128, [])


def test_progress_by_cohort_and_panellist(lab):
    lab.run_session(absent=["P03"])
    assert "0 to 1" in lab.run_text("status")
    assert "Behind their cohort (A, guaiacol): P03." in lab.run_text("status")
    rows = [line.split() for line in lab.run_text("status", "--cohort", "A").splitlines()]
    assert ["Zoë", "1"] in rows
    assert ["P03", "0"] in rows


def test_next_sheet_is_chosen_by_content(lab):
    plan = lab("design")
    os.utime(plan["files"]["entry_xlsx"], (0, 0))
    assert "entry.xlsx" in lab("status")["next"]
    os.utime(write_rows(plan["files"]["entry"], fill_entry_rows(plan)), (0, 0))
    os.utime(plan["files"]["entry_xlsx"])
    assert "entry.csv" in lab("status")["next"]
