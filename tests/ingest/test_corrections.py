"""Ingesting corrected and late sheets: skipped cells, swapped trays, exclusions and invalid cells."""

import pytest

from tests.support.lab import SETTINGS, fill_entry_rows, read_rows
from tests.support.sheets import get_error_codes, list_problems
from tests.support.suggested_commands import extract_commands, get_notes, run_suggestion

PANEL = "panellist,cohort\nP1,A\nP2,A\nP3,A\n"
HEADER = "panellist,session,trial,concentration,correct\n"


@pytest.fixture
def lab(create_lab):
    return create_lab(panel=PANEL)


def build_table(panellist, session=1, marks="011"):
    return "".join(f"{panellist},{session},{n},{1.5 * 3**n},{mark}\n" for n, mark in enumerate(marks, 1))


def get_marks(lab, panellist):
    return [trial.correct for trial in lab.get_trials(panellist)]


@pytest.mark.parametrize(
    "template",
    [
        HEADER + "P1,1,1,4.5,0\nP1,1,2,13.5,{}\nP1,1,3,40.5,1\n",
        "panellist,concentration,correct\nP1,40.5,1\nP1,13.5,{}\nP1,4.5,0\n",
        "panellist,4.5,13.5,40.5\nP1,0,{},1\n",
    ],
    ids=["numbered", "unnumbered", "wide"],
)
@pytest.mark.parametrize("marker", ["skipped", "Skip", "NA"])
def test_amend_applies_skip_marker(lab, template, marker):
    lab.ingest_sheet(template.format(1), "--session", 1)
    before = lab.read_cohort_file()
    result = lab("ingest", lab.write_sheet(template.format(marker)), "--session", 1, "--amend", "spilled")
    assert (result["amended"], result["unchanged"]) == (1, 2)
    assert get_marks(lab, "P1") == [False, None, True]
    assert [(row["old"], row["new"]) for row in read_rows(lab.study_directory / "changes.csv")] == [("1", "")]
    lab.ingest_sheet(template.format(1), "--session", 1)
    assert get_marks(lab, "P1") == [False, None, True]
    lab("undo")
    assert lab.read_cohort_file() == before
    assert get_notes(lab) == ""


def test_skipped_code_without_amend_is_conflict(lab):
    rows = fill_entry_rows(lab("design"))
    lab.ingest_sheet(rows)
    rows[5]["answer"] = "skipped"
    run_suggestion(lab, lab.run_rejected("ingest", lab.write_sheet(rows)), "amend")
    assert get_marks(lab, "P1")[4:7] == [True, None, True]


def test_empty_cell_keeps_answer_and_is_reported(lab):
    lab.ingest_sheet("panellist,4.5,13.5,40.5\nP1,0,1,1\n")
    notes = get_notes(
        lab, "ingest", lab.write_sheet("panellist,4.5,13.5,40.5\nP1,0,,skipped\n"), "--session", 1, "--amend", "x"
    )
    assert get_marks(lab, "P1") == [False, True, None]
    run_suggestion(lab, notes, "amend")
    assert get_marks(lab, "P1") == [False, None, None]


def fill_distinct_answers(plan):
    """Return the entry sheet's rows, with a different threshold on each tray."""
    return fill_entry_rows(plan, lambda key: float(key["concentration"]) > 6 ** int(key["panellist"][1:]))


def get_ballots(lab):
    """Return the tray and the number of correct answers of each counted panellist."""
    return {
        name: (trials[0].tray, sum(bool(trial.correct) for trial in trials))
        for name in ("P1", "P2", "P3")
        if (trials := lab.get_trials(name))
    }


def move_ballots(rows, trays, column):
    """Return `rows` with each panellist on their tray in `trays`, by changing the names or by moving the answers."""
    if column == "panellist":
        names = {str(tray): name for name, tray in trays.items()}
        return [row | {"panellist": names[row["tray"]]} for row in rows]
    answers = {(int(row["tray"]), row["trial"]): row["answer"] for row in rows}
    return [row | {"answer": answers[trays[row["panellist"]], row["trial"]]} for row in rows]


@pytest.mark.parametrize("trays", [{"P1": 2, "P2": 1, "P3": 3}, {"P1": 2, "P2": 3, "P3": 1}], ids=["pair", "cycle"])
@pytest.mark.parametrize(("is_stored", "column"), [(False, "answer"), (True, "answer"), (True, "panellist")])
def test_swapped_trays_are_corrected_in_one_step(lab, trays, is_stored, column):
    rows = fill_distinct_answers(lab("design"))
    if is_stored:
        lab.ingest_sheet(rows)
    before = lab.study.trials
    sheet = lab.write_sheet(move_ballots(rows, trays, column))
    error = lab.catch_error("ingest", sheet)
    assert list_problems(error) == [("swapped_trays", 0)]
    message = str(error)
    assert len(message.splitlines()) == 4
    run_suggestion(lab, message, "ingest")
    correct_counts = {1: 5, 2: 4, 3: 2}
    assert get_ballots(lab) == {name: (tray, correct_counts[tray]) for name, tray in trays.items()}
    assert lab.ingest_sheet(sheet) == (0, 24, 0)
    assert get_notes(lab) == ""
    lab("undo")
    assert lab.study.trials == before


def test_swap_moves_concentrations_and_amendments_with_ballot(create_lab):
    lab = create_lab(settings=SETTINGS + "session: {trials: 4}\n", panel=PANEL)
    lab.ingest_sheet(HEADER + build_table("P1", marks="1111") + build_table("P2", marks="0000"))
    plan = lab("design")
    assert plan["blocks"]["P1"] != plan["blocks"]["P2"]
    rows = fill_entry_rows(plan)
    lab.ingest_sheet(rows)
    lab("amend", "--panellist", "P1", "--session", 2, "--trial", 3, "--correct", "skipped", "--reason", "spilled")
    lab("amend", "--session", 2, "--scale", 0.5, "--reason", "weak stock")
    before = lab.read_cohort_file()
    lab.ingest_sheet(move_ballots(rows, {"P1": 2, "P2": 1, "P3": 3}, "panellist"), "--amend", "swapped")
    trials = lab.get_trials("P2")[4:]
    assert [2 * trial.concentration for trial in trials] == plan["blocks"]["P1"]
    assert [trial.trial for trial in trials if trial.correct is None] == [3]
    assert None not in get_marks(lab, "P1")
    assert get_notes(lab) == ""
    lab("undo")
    assert lab.read_cohort_file() == before


def test_swap_between_cohorts_names_rows_to_use(create_lab):
    lab = create_lab(panel=PANEL.replace("P3,A", "P3,B"))
    rows, trays = fill_entry_rows(lab("design", "--cohort", "A", "--cohort", "B")), {"P1": 3, "P2": 2, "P3": 1}
    error = lab.catch_error("ingest", lab.write_sheet(move_ballots(rows, trays, "answer")))
    assert list_problems(error) == [("tray_of_other_cohort", 2), ("tray_of_other_cohort", 18)]
    assert "another cohort's" in str(error)
    lab.ingest_sheet(move_ballots(rows, trays, "panellist"))
    assert {name: tray for name, (tray, _) in get_ballots(lab).items()} == trays


def test_swap_with_typo_reports_only_typo(lab):
    rows = move_ballots(fill_entry_rows(lab("design")), {"P1": 2, "P2": 1, "P3": 3}, "answer")
    rows[0]["answer"] = "1"
    error = lab.catch_error("ingest", lab.write_sheet(rows), "--amend", "swapped")
    assert [line for _, line in list_problems(error)] == [2]
    assert "is not a code" in str(error)


@pytest.mark.parametrize("is_stored", [False, True])
def test_one_ballot_cannot_count_twice(lab, is_stored):
    rows = fill_entry_rows(lab("design"))
    if is_stored:
        lab.ingest_sheet(rows)
    rows = move_ballots(rows, {"P1": 2, "P2": 2, "P3": 3}, "answer")
    assert "tray_already_used" in get_error_codes(
        lab.catch_error("ingest", lab.write_sheet(rows[:8] if is_stored else rows), "--amend", "swapped")
    )


def test_late_rows_of_excluded_former_panellist_are_excluded(lab):
    lab.ingest_sheet(HEADER + build_table("P3"))
    lab.write_file("panel.csv", PANEL.replace("P3,A\n", ""))
    lab("exclude", "--panellist", "P3", "--reason", "left")
    result = lab("ingest", lab.write_sheet(HEADER + build_table("P3", 2) + build_table("P1", 2)))
    assert [(session["added"], session["excluded"]) for session in result["sessions"]] == [(6, 3)]
    assert lab.get_trials("P3") == []
    run_suggestion(lab, "\n".join(result["notes"]), "include")
    assert len(lab.get_trials("P3")) == 6


@pytest.mark.parametrize("scopes", [["session"], ["sitting", "session"], ["session", "sitting"]], ids="-".join)
def test_late_rows_of_excluded_session_are_excluded(lab, scopes):
    lab.ingest_sheet(HEADER + build_table("P1"))
    for scope in scopes:
        lab("exclude", "--session", 1, *["--panellist", "P1"] * (scope == "sitting"), "--reason", scope)
    output = lab.run_text("ingest", lab.write_sheet(HEADER + build_table("P2")))
    assert lab.get_trials() == []
    run_suggestion(lab, output, "include")
    assert (len(lab.get_trials("P1")), len(lab.get_trials("P2"))) == (0 if "sitting" in scopes else 3, 3)


def test_including_sitting_keeps_session_excluded(lab):
    lab.ingest_sheet(HEADER + build_table("P1"))
    lab("exclude", "--session", 1, "--panellist", "P1", "--reason", "cold")
    lab("exclude", "--session", 1, "--reason", "fumes")
    lab("include", "--session", 1, "--panellist", "P1", "--reason", "no cold")
    assert lab.get_trials() == []


@pytest.mark.parametrize(
    "bad_row", ["P1,2,2,13.5,x", "P1,2,2,1e,0", "P1,2,two,13.5,0", "P1,,2,13.5,0", "P1,#REF!,2,13.5,0"]
)
@pytest.mark.parametrize("is_stored", [False, True])
def test_invalid_cell_causes_no_conflict(lab, bad_row, is_stored):
    if is_stored:
        lab.ingest_sheet(HEADER + build_table("P1"))
    first = lab.write_sheet(HEADER + build_table("P1"), "first.csv")
    second = lab.write_sheet(f"{HEADER}P1,2,1,4.5,1\n{bad_row}\nP1,2,3,40.5,z\n")
    error = lab.catch_error("ingest", first, second)
    assert ("invalid_mark", 4) in list_problems(error)
    assert get_error_codes(error).isdisjoint({"conflicts_with_stored", "conflicting_sources", "surplus_trial"})


def test_disagreeing_new_sheets_are_not_called_stored(lab):
    first = lab.write_sheet(HEADER + build_table("P1"), "first.csv")
    message = lab.run_rejected("ingest", first, lab.write_sheet(HEADER + build_table("P1", marks="111")))
    assert f"also in {first}" in message
    assert "--amend" not in message
    assert extract_commands(message) == []
