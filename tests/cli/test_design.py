"""`planner design`."""

from pathlib import Path

from planner.errors import ConflictError, NotFoundError
from tests.support.lab import (
    ASTM_SESSION,
    PANEL,
    SETTINGS,
    VANILLIN,
    fill_entry_rows,
    read_directory_tree,
    read_rows,
    write_rows,
)


def test_plan_json_and_files(create_lab):
    lab = create_lab(settings=SETTINGS)
    plan = lab("design")
    assert (plan["odorant"], plan["cohort"], plan["session"], plan["unit"]) == ("guaiacol", "A", 1, "µg/L")
    assert list(plan["blocks"]) == list(plan["expected_loss"]) == ["007", "Zoë", "P03"]
    assert all(len(block) == 8 and block == sorted(block) for block in plan["blocks"].values())
    assert plan["solutions"] == sorted({value for block in plan["blocks"].values() for value in block})
    assert all(Path(path).is_absolute() and Path(path).is_file() for path in plan["files"].values())
    plan_rows = read_rows(plan["files"]["plan"])
    assert list(plan_rows[0]) == ["panellist", "trial", "concentration", "code_1", "code_2", "code_3", "target"]
    assert [float(row["concentration"]) for row in plan_rows[:8]] == plan["blocks"]["007"]
    assert [row["answer"] for row in read_rows(plan["files"]["entry"])] == [""] * 24


def test_blocks_are_deterministic_and_codes_random(create_lab):
    first, second = (create_lab(settings=SETTINGS)("design") for _ in range(2))
    assert first["blocks"] == second["blocks"]
    assert read_rows(first["files"]["plan"]) != read_rows(second["files"]["plan"])


def test_reprint_restores_identical_files(lab):
    plan, original_tree = lab("design"), read_directory_tree(lab.study_directory / "sessions")
    lab.write_file("study.yaml", SETTINGS + "protocol: 4-AFC\nbench: {glass_ml: 5}\n")
    lab.write_file("panel.csv", PANEL + "Late,A\n")
    for path in plan["files"].values():
        Path(path).unlink()
    reprint = lab("design")
    assert read_directory_tree(lab.study_directory / "sessions") == original_tree
    assert reprint | {"reprint": False, "notes": []} == plan
    assert "study.yaml has changed" in reprint["notes"][0]
    assert "not in this plan: Late" in reprint["notes"][1]


def test_replace_keeps_plan_file_and_rejects_entered_answers(lab):
    old_plan = lab("design")
    blank_rows = read_rows(old_plan["files"]["entry"])
    write_rows(old_plan["files"]["entry"], fill_entry_rows(old_plan), ";")
    assert lab.catch_error("design", "--replace").code == "entry_sheet_has_answers"
    write_rows(old_plan["files"]["entry"], blank_rows)
    new_plan = lab("design", "--replace")
    assert {role for role, path in old_plan["files"].items() if Path(path).exists()} == {"plan", "entry", "entry_xlsx"}
    assert new_plan["session"] == 1
    assert lab("design")["plan"] == new_plan["plan"] != old_plan["plan"]
    assert lab.ingest_sheet(fill_entry_rows(new_plan)) == (24, 0, 0)
    assert "no open plan" in lab.run_rejected("design", "--replace")
    assert lab.catch_error("design", "--replace", "--session", 1).code == "no_open_plan"


def test_default_order_of_sessions(create_lab):
    lab = create_lab(settings=SETTINGS + VANILLIN + ASTM_SESSION.replace("}", ", count: 1}"), panel=PANEL + "Q,B\n")
    lab("design", "--cohort", "b", "--odorant", "Vanillin")
    order = [(plan["cohort"], plan["odorant"]) for plan in (lab.run_session() for _ in range(4))]
    assert order == [("B", "vanillin"), ("A", "guaiacol"), ("A", "vanillin"), ("B", "guaiacol")]
    assert lab("status")["next"].startswith("planner posterior")


def test_stopping_rule_omits_finished_panellists(create_lab):
    lab = create_lab(settings=SETTINGS + "session: {blocks: astm, stop_ratio: 1e9}\n")
    lab.run_session(absent=["P03"])
    assert "Finished under the stopping rule (A, guaiacol): 007, Zoë." in lab.run_text("status")
    assert "not in this session: 007, Zoë" in lab.run_text("design")
    assert list(lab("design")["blocks"]) == ["P03"]


def test_design_rejects_invalid_selection(create_lab):
    lab = create_lab()
    error = lab.catch_error("design", "--odorant", "guiacol")
    assert (type(error), error.code) == (NotFoundError, "unknown_odorant")
    assert "Did you mean guaiacol?" in str(error)
    error = lab.catch_error("design", "--cohort", "Z")
    assert (type(error), error.code, error.details["cohort"]) == (NotFoundError, "unknown_cohort", "Z")
    error = lab.catch_error("design", "--session", 3)
    assert (type(error), error.code, error.details["next_session"]) == (NotFoundError, "plan_not_issued", 1)
    error = create_lab(panel="panellist,cohort\n").catch_error("design")
    assert (type(error), error.code) == (ConflictError, "empty_panel")
