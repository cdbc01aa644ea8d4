"""Notes and errors after irregular events: make-ups, replaced plans and exclusions."""

import shutil
from pathlib import Path

from tests.support.lab import ASTM_SESSION, PANEL, SETTINGS, VANILLIN, fill_entry_rows


def test_superseded_make_up_is_reported(create_lab):
    lab = create_lab(settings=SETTINGS + "session: {blocks: astm, count: 2}\n", panel=PANEL + "B1,B\nB2,B\n")
    lab.run_session("--cohort", "A", absent=["P03"])
    host = lab("design", "--cohort", "B")
    make_up = lab("design", "--panellist", "P03")
    assert any("delete this plan's folder" in note for note in make_up["notes"])
    walk_in, directory = lab("design", "--panellist", "P03", "--cohort", "B"), Path(make_up["files"]["plan"]).parent
    (note,) = (note for note in walk_in["notes"] if note.startswith("P03: also in the make-up"))
    assert note.endswith(str(directory.relative_to(lab.study_directory)))
    shutil.rmtree(directory)
    lab.ingest_sheet(fill_entry_rows(host))
    (status_note,) = lab("status")["notes"]
    assert "P03" in status_note
    assert str(Path("walk-in-1", "entry.xlsx")) in status_note
    lab.ingest_sheet(fill_entry_rows(walk_in))
    next_plan = lab("design", "--cohort", "A")
    assert (next_plan["session"], sorted(next_plan["blocks"])) == (2, ["007", "P03", "Zoë"])


def test_open_make_up_is_reported_with_session_numbers(create_lab):
    lab = create_lab(settings=SETTINGS + "session: {blocks: astm, count: 2}\n")
    lab.run_session(absent=["P03"])
    lab.run_session("--panellist", "P03")
    lab("design", "--panellist", "P03", "--make-up")
    assert "Session 3 is still open, with the tray of P03" in " ".join(lab.run_session()["notes"])
    error = lab.catch_error(
        "amend", "--panellist", "Zoë", "--session", 2, "--trial", 1, "--correct", 0, "--reason", "x"
    )
    assert [key.session for key in error.details["attended_sessions"]] == [1, 4]
    assert "(guaiacol, cohort A, session 1), (guaiacol, cohort A, session 4)" in str(error)


def test_ladder_advice_ends_when_ladder_changes(lab):
    for _ in range(2):
        lab.ingest_sheet(fill_entry_rows(lab("design"), lambda row: True))
    assert "set 'lowest: 0.05'" in lab("design")["advice"][0]
    assert lab("design")["advice"]
    lab.write_file("study.yaml", SETTINGS.replace("0.5", "0.05") + ASTM_SESSION)
    assert lab("design")["advice"] == []


def test_excluded_panellist_is_not_absent(lab):
    plan = lab("design")
    lab("exclude", "--panellist", "P03", "--reason", "left")
    rows = [row if row["panellist"] == "007" else row | {"answer": ""} for row in fill_entry_rows(plan)]
    assert lab("ingest", lab.write_sheet(rows))["sessions"][0]["absent"] == ["Zoë"]


def test_empty_sheet_of_stored_session_is_rejected(lab):
    first = lab("design")
    lab.ingest_sheet(fill_entry_rows(lab("design", "--replace")))
    assert "stored already" in lab.run_rejected("ingest", first["files"]["entry"])


def test_comparison_methods_count_excluded_trials(create_lab):
    lab = create_lab(settings=SETTINGS + VANILLIN + ASTM_SESSION)
    lab.run_session()
    lab.run_session()
    lab("exclude", "--odorant", "vanillin", "--panellist", "P03", "--session", 1, "--reason", "a cold")
    methods = lab("compare", "--odorant", "guaiacol", "--odorant", "vanillin")["methods"]
    assert methods.count("further trials") == 1
    assert "study of vanillin, 8 further trials were excluded" in methods


def test_comparison_omits_pairing_note_for_same_panel(create_lab):
    lab = create_lab(settings=SETTINGS + VANILLIN + ASTM_SESSION)
    lab.run_session()
    lab.run_session()
    assert "themself" not in lab.run_text("compare", "--odorant", "guaiacol", "--odorant", "vanillin")
