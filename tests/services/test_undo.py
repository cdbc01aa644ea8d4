"""Undo reverts the last ingest, and no later change."""

from tests.support.lab import CLEAN_SHEET, fill_entry_rows, read_directory_tree, read_rows

HEADER = CLEAN_SHEET.splitlines()[0]
FIFTH_TRIAL_OPTIONS = ["--panellist", "007", "--session", 1, "--trial", 5]


def test_undo_removes_trials_and_panellists_and_reopens_plan(lab):
    lab.run_session()
    before, plan = (lab.read_cohort_file(), lab.study.members), lab("design")
    rows = [row | {"panellist": "Sam"} if row["panellist"] == "P03" else row for row in fill_entry_rows(plan)]
    lab.ingest_sheet(rows, "--add-panellists")
    lab.ingest_sheet(rows)
    files = read_directory_tree(lab.study_directory)
    assert "Would take back the ingest of sheet.csv" in lab.run_text("undo", "--dry-run")
    assert read_directory_tree(lab.study_directory) == files

    result = lab("undo", "--reason", "wrong name")
    assert (result["removed"], result["removed_panellists"], result["earlier"]) == (24, ["Sam"], 1)
    assert [session["session"] for session in result["reopened"]] == [2]
    assert (lab.read_cohort_file(), lab.study.members) == before
    assert lab("design")["plan"] == plan["plan"]
    assert len(read_rows(result["kept_in"])) == 24
    log_row = read_rows(lab.study_directory / "changes.csv")[0]
    assert [log_row[name] for name in ("session", "field", "old", "reason")] == ["2", "undone", "24", "wrong name"]

    assert lab("undo")["removed"] == 24
    assert lab.get_trials() == []
    assert lab.catch_error("undo").code == "no_ingest_to_undo"


def test_repeated_undo_is_logged_each_time(lab):
    for _ in range(2):
        lab.ingest_sheet(CLEAN_SHEET)
        lab("undo")
    assert [row["old"] for row in read_rows(lab.study_directory / "changes.csv") if row["session"]] == ["24", "24"]


def test_undo_reverts_revised_trials(lab):
    lab.ingest_sheet(CLEAN_SHEET.replace("P03,1,1.5,0", "P03,1,1.5,").replace("P03,1,1.5,1", "P03,1,1.5,"))
    before = lab.read_cohort_file()
    result = lab("ingest", lab.write_sheet(CLEAN_SHEET.replace("007,1,40.5,1", "007,1,37,0")), "--amend", "ballots")
    assert (result["added"], result["amended"]) == (1, 1)
    assert len(lab("undo")["changes"]) == 3
    assert lab.read_cohort_file() == before


def test_undo_preserves_later_corrections(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    lab("ingest", lab.write_sheet(CLEAN_SHEET.replace("007,1,40.5,1", "007,1,37,0")), "--amend", "ballots")
    lab("amend", *FIFTH_TRIAL_OPTIONS, "--correct", "skipped", "--reason", "spilt")
    lab("amend", "--scale", 2, "--reason", "stock")
    lab("exclude", "--panellist", "Zoë", "--reason", "cold")
    assert "007's trial 5" in lab("undo")["notes"][0]
    fifth_trial = lab.get_trials("007")[4]
    assert (fifth_trial.concentration, fifth_trial.correct) == (81, None)
    assert lab.get_trials("Zoë") == []


def test_corrections_reapply_only_to_identical_answers(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    lab("amend", *FIFTH_TRIAL_OPTIONS, "--correct", "skipped", "--reason", "spilt")
    lab("amend", *FIFTH_TRIAL_OPTIONS, "--to", 30, "--reason", "topped up")
    lab("exclude", "--panellist", "P03", "--session", 1, "--reason", "cold")
    corrected = lab.read_cohort_file()
    assert "9 trials taken out had been amended or excluded" in lab.run_text("undo")
    lab.ingest_sheet(CLEAN_SHEET)
    assert lab.read_cohort_file() == corrected
    lab("undo")
    lab.ingest_sheet(f"{HEADER}\n" + "007,1,40.5,1\nP03,1,40.5,1\n" * 8)
    assert [(trial.concentration, trial.correct) for trial in lab.get_trials()] == [(40.5, True)] * 16


def test_undo_retains_panellist_with_extra_cells(lab):
    lab.ingest_sheet(f"{HEADER}\nX,1,4.5,1\nY,1,4.5,1\n", "--add-panellists")
    lab.write_file("panel.csv", "panellist,cohort,age\n007,A,\nX,A,41\nY,A,\n")
    assert "Left in panel.csv" in lab.run_text("undo")
    assert list(lab.study.cohort_by_panellist) == ["007", "X"]
