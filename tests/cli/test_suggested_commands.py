"""Each command that a message suggests is run as printed, from outside the study, and does what the message says."""

import shutil
from pathlib import Path

import pytest

from tests.support.lab import ASTM_SESSION, CLEAN_SHEET, PANEL, SETTINGS, VANILLIN, fill_entry_rows, write_rows
from tests.support.suggested_commands import extract_commands, get_notes, run_suggestion

TWO_COHORTS = "panellist,cohort\nP1,A\nP2,A\nP3,B\nP4,B\n"
REVERSED_SHEET = "panellist,0.5,1.5,4.5,13.5,40.5,121.5,364.5,1093.5\n" + "".join(
    f"R{number},1,1,1,1,0,0,0,0\n" for number in range(12)
)


@pytest.fixture(autouse=True)
def _change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fill_workbook(plan):
    """Put a filled sheet at the path of the plan's entry.xlsx; the format is recognised by its content."""
    write_rows(plan["files"]["entry_xlsx"], fill_entry_rows(plan))


def test_next_commands_lead_from_init_to_results(lab):
    output = lab.run_cli("init", "my study", "--panellists", 2, "--sessions", 1, "--blocks", "astm").stdout
    (design,) = extract_commands(output)
    output = lab.run_cli(*design).stdout
    fill_workbook(lab.run_cli(*design, "--json").json)
    (ingest,) = extract_commands(output)
    status = run_suggestion(lab, lab.run_cli(*ingest).stdout, "status")
    assert status["answers"] == 16
    assert len(run_suggestion(lab, status["next"], "posterior")["panellists"]) == 2


def test_status_next_designs_reprints_and_ingests(create_lab):
    lab = create_lab(panel=TWO_COHORTS)
    lab.run_session("--cohort", "A")
    plan = run_suggestion(lab, lab("status")["next"], "design")
    assert (plan["cohort"], plan["session"]) == ("A", 2)
    for role in ("entry", "entry_xlsx"):
        Path(plan["files"][role]).unlink()
    assert run_suggestion(lab, lab("status")["next"], "design")["plan"] == plan["plan"]
    write_rows(plan["files"]["entry"], fill_entry_rows(plan))
    assert run_suggestion(lab, lab("status")["next"], "ingest")["added"] == 16


def test_walk_in_is_added_and_ingested(lab):
    lab("design")
    lab.write_file("panel.csv", PANEL + "Mary Ann,A\n")
    walk_in = run_suggestion(lab, get_notes(lab, "design"), "design")
    assert (walk_in["walk_in"], list(walk_in["blocks"])) == (True, ["Mary Ann"])
    fill_workbook(walk_in)
    run_suggestion(lab, get_notes(lab), "ingest")
    assert len(lab.get_trials("Mary Ann")) == 8


def test_plan_is_replaced_after_settings_change(lab):
    old_plan = lab("design")
    lab.write_file("study.yaml", SETTINGS.replace("lowest: 0.5", "lowest: 1.5") + ASTM_SESSION)
    new_plan = run_suggestion(lab, get_notes(lab, "design"), "design")
    assert new_plan["session"] == 1
    assert new_plan["solutions"] != old_plan["solutions"]


def test_other_open_plan_is_reprinted(lab):
    plan = lab("design")
    notes = get_notes(lab, "design", "--panellist", "P03", "--make-up")
    assert run_suggestion(lab, notes, "design")["plan"] == plan["plan"]


@pytest.mark.parametrize("arguments", ["design --replace --cohort B", "exclude --cohort B --session 1 --reason x"])
def test_shared_plans_are_replaced_together(create_lab, arguments):
    lab = create_lab(panel=TWO_COHORTS)
    old_plan = lab("design", "--cohort", "A", "--cohort", "B")
    new_plan = run_suggestion(lab, lab.run_rejected(*arguments.split()), "design")
    assert [(plan["cohort"], plan["session"]) for plan in new_plan["plans"]] == [("A", 1), ("B", 1)]
    assert new_plan["plan"] != old_plan["plan"]


def test_exclude_of_open_plan_replaces_only_that_plan(create_lab):
    lab = create_lab(settings=SETTINGS + VANILLIN + ASTM_SESSION, panel=TWO_COHORTS)
    other_plan = lab("design", "--cohort", "A", "--odorant", "guaiacol")
    lab("design", "--cohort", "B", "--odorant", "vanillin")
    new_plan = run_suggestion(
        lab, lab.run_rejected("exclude", "--cohort", "B", "--session", 1, "--reason", "x"), "design"
    )
    assert (new_plan["cohort"], new_plan["odorant"], new_plan["reprint"]) == ("B", "vanillin", False)
    assert lab("design", "--cohort", "A", "--odorant", "guaiacol")["plan"] == other_plan["plan"]


def test_typed_answers_are_stored_instead_of_replaced(lab):
    plan = lab("design")
    write_rows(plan["files"]["entry"], fill_entry_rows(plan))
    assert run_suggestion(lab, lab.run_rejected("design", "--replace"), "ingest")["added"] == 24


def test_replaced_sheet_leads_to_valid_plan(lab):
    old_plan = lab("design")
    new_plan = lab("design", "--replace")
    assert (
        run_suggestion(lab, lab.run_rejected("ingest", old_plan["files"]["entry"]), "design")["plan"]
        == new_plan["plan"]
    )
    rows = fill_entry_rows(old_plan)
    shutil.rmtree(Path(old_plan["files"]["entry"]).parent)
    assert run_suggestion(lab, lab.run_rejected("ingest", lab.write_sheet(rows)), "design")["plan"] == new_plan["plan"]


def test_conflict_is_resolved_by_amend(lab):
    lab.ingest_sheet("panellist,session,trial,concentration,correct\nP03,1,1,4.5,0\n")
    sheet = lab.write_sheet("panellist,session,trial,concentration,correct\nP03,1,1,4.5,1\n")
    run_suggestion(lab, lab.run_rejected("ingest", sheet), "amend")
    assert lab.ingest_sheet(sheet) == (0, 1, 0)


def test_wrong_name_is_excluded_and_substitute_counted(lab):
    rows = fill_entry_rows(lab("design"))
    lab.ingest_sheet(rows)
    lab.write_file("panel.csv", PANEL + "Ann,A\n")
    sheet = lab.write_sheet([row | {"panellist": row["panellist"].replace("P03", "Ann")} for row in rows])
    run_suggestion(lab, lab.run_rejected("ingest", sheet), "exclude")
    lab.ingest_sheet(sheet)
    assert (len(lab.get_trials("Ann")), len(lab.get_trials("P03"))) == (8, 0)


def test_stored_swap_between_cohorts_ends_with_both_counted(create_lab):
    lab = create_lab(panel=TWO_COHORTS)
    rows = fill_entry_rows(lab("design", "--cohort", "A", "--cohort", "B"))
    lab.ingest_sheet(rows)
    names = {"P1": "P3", "P3": "P1"}
    sheet = lab.write_sheet([row | {"panellist": names.get(row["panellist"], row["panellist"])} for row in rows])
    for arguments in extract_commands(lab.run_rejected("ingest", sheet)):
        assert lab.run_cli(*arguments).exit_code == 0
    lab.ingest_sheet(sheet)
    assert [[trial.tray for trial in lab.get_trials(name)] for name in names] == [[3] * 8, [1] * 8]


def test_former_panellist_is_renamed_from_ingest_note(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    lab.write_file("panel.csv", PANEL.replace("P03", "Ann"))
    run_suggestion(lab, get_notes(lab, "ingest", lab.write_sheet(CLEAN_SHEET)), "rename", NEW="Ann")
    assert len(lab.get_trials("Ann")) == 8


def test_reversed_sheet_is_undone(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    original_content = lab.read_cohort_file()
    run_suggestion(lab, lab.run_text("ingest", lab.write_sheet(REVERSED_SHEET), "--add-panellists"), "undo")
    assert lab.read_cohort_file() == original_content


def test_excluded_panellist_is_included_for_design(lab):
    lab("exclude", "--panellist", "P03", "--reason", "away")
    run_suggestion(lab, lab.run_rejected("design", "--panellist", "P03"), "include")
    assert list(lab("design", "--panellist", "P03")["blocks"]) == ["P03"]


def test_include_with_wrong_scope_gives_right_one(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    lab("exclude", "--session", 1, "--reason", "fumes")
    run_suggestion(lab, lab.run_rejected("include", "--panellist", "P03", "--reason", "x"), "include")
    assert len(lab.get_trials()) == 24


@pytest.mark.parametrize("name", ["posterior", "exclude"])
def test_empty_study_leads_to_status(lab, name):
    result = lab.run_cli(name, "--study", lab.study_directory, *["--session", 1, "--reason", "x"] * (name == "exclude"))
    assert run_suggestion(lab, result.stdout + result.stderr, "status")["study"] == str(lab.study_directory)


def test_missing_study_leads_to_init(lab):
    run_suggestion(lab, lab.run_cli("status").stderr, "init", FOLDER="new")
    assert lab.run_cli("status", "--study", "new").exit_code == 0
