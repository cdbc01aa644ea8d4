"""A study written by planner 0.2 loads completely and can be continued."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.lab import read_directory_tree, read_rows

FIXTURE = Path(__file__).parents[1] / "fixtures" / "format-1-0.2"
EXPECTED = json.loads((FIXTURE / "expected.json").read_text(encoding="utf-8"))


@pytest.fixture
def released(lab):
    shutil.copytree(FIXTURE / "study", lab.study_directory, dirs_exist_ok=True)
    return lab


def test_released_study_loads_completely(released):
    status = released("status")
    assert (status["answers"], status["notes"]) == (EXPECTED["answers"], [])
    assert status["progress"][0]["sat"] == EXPECTED["sat"]
    assert [plan["session"] for plan in status["open_plans"]] == [2]
    assert all(
        trial.concentration == pytest.approx(0.9 * trial.nominal_concentration) for trial in released.get_trials()
    )
    trial_counts = {row["panellist"]: row["trials"] for row in released("posterior")["panellists"]}
    assert trial_counts == {"sim-01": 5, "sim-02": 6, "sim-04": 6}


def test_reprint_keeps_plan_recipe_and_codes(released):
    key_path = released.study_directory / "sessions/A/guaiacol/session-2/plan.csv"
    expected_key = read_rows(key_path)
    key_path.unlink()
    plan = released("design")
    assert (plan["reprint"], plan["plan"], plan["blocks"]) == (True, EXPECTED["plan"], EXPECTED["blocks"])
    assert plan["recipe"]["steps"] == EXPECTED["recipe"]["steps"]
    assert read_rows(key_path) == expected_key
    walk_in = released("design", "--session", 1, "--panellist", "sim-04")
    assert (walk_in["reprint"], walk_in["walk_in"], list(walk_in["blocks"])) == (True, True, ["sim-04"])


def test_ingest_of_open_plan_reapplies_undone_amendment(released):
    before = released.study.trials
    released.ingest_sheet(FIXTURE / "open-session.csv")
    assert len(released.study.trials) == len(before) + 24
    assert [(trial.session, trial.trial) for trial in released.get_trials("sim-02") if trial.correct is None] == [
        (2, 1)
    ]
    assert released("design")["session"] == 3
    assert released("undo")["removed"] == 24
    assert released.study.trials == before


def test_undo_reads_released_history(released):
    assert [released("undo")["removed"] for _ in range(2)] == [6, 18]
    assert released.study.trials == []
    assert "no ingest to undo" in released.run_rejected("undo")


def test_status_leaves_released_files_unchanged(released):
    before = read_directory_tree(released.study_directory)
    released("status")
    assert read_directory_tree(released.study_directory) == before
