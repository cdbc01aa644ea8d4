"""Matching labelled, dated and unspecified sessions over several imports."""

import datetime

import pytest

from planner.storage import repository
from tests.support.lab import fill_entry_rows, read_rows, write_rows
from tests.support.sheets import get_error_codes

FOUR_LEVEL_SETTINGS = "format: 1\nodorants:\n  guaiacol: {unit: ppb, lowest: 1, highest: 27, dilution_factor: 3}\n"
FOUR_LEVEL_SETTINGS += "session: {blocks: astm, trials: 4}\n"
PANEL = "panellist,cohort\nAnn,A\nMay,A\n"
TODAY, TOMORROW = ((datetime.date.today() + datetime.timedelta(days)).isoformat() for days in (0, 1))


@pytest.fixture
def lab(create_lab):
    return create_lab(settings=FOUR_LEVEL_SETTINGS, panel=PANEL)


def get_sessions(lab, panellist="Ann"):
    return list(dict.fromkeys(trial.session for trial in lab.get_trials(panellist)))


@pytest.mark.parametrize("form", ["Judge,session,1,3,9\n{1},{0},{2}", "{0}\nJudge,1,3,9\n{1},{2}"])
@pytest.mark.parametrize("later", ["0,+,+", "0,0,+"])
def test_labels_persist_across_imports(lab, form, later):
    before, after = form.format("Before", "Ann", "0,+,+"), form.format("After", "Ann", later)
    assert [lab.ingest_sheet(sheet) for sheet in (before, after)] == [(3, 0, 0)] * 2
    assert [lab.ingest_sheet(sheet) for sheet in (after, before)] == [(0, 3, 0)] * 2
    assert lab.ingest_sheet(form.format("AFTER", "May", later)) == (3, 0, 0)
    assert (get_sessions(lab), get_sessions(lab, "May")) == ([1, 2], [2])
    assert "conflicts_with_stored" in get_error_codes(
        lab.catch_error("ingest", lab.write_sheet(form.format("Before", "Ann", "+,+,0")))
    )


def test_label_skips_stored_and_unfitting_sessions(lab):
    lab.run_session()
    plan = lab("design")
    notes = lab("ingest", lab.write_sheet("Judge,session,2,5,10\nAnn,Retest,0,+,+"))["notes"]
    assert any("'Retest' is session 3" in note for note in notes)
    assert lab("design")["plan"] == plan["plan"]
    lab.ingest_sheet("Judge,session,2,5,10\nAnn,Retest,0,+,+", "--session", 7)
    assert get_sessions(lab) == [1, 3, 7]


def test_old_dated_series_does_not_take_open_plan(lab):
    plan = lab("design")
    lab.ingest_sheet("Judge,1,3,9,27\nAnn,0,0,0,+\nMay,0,0,0,+", "--date", "2019-05-20")
    assert lab.ingest_sheet(fill_entry_rows(plan)) == (8, 0, 0)
    assert [(trial.session, bool(trial.tray)) for trial in lab.get_trials("Ann")[::4]] == [(2, False), (1, True)]


def test_dated_sessions_sort_by_date(lab):
    for date in ("2026-03-22", "2026-03-15", "2026-03-29"):
        lab.ingest_sheet("Judge,1,3,9\nAnn,0,+,+", "--date", date)
    assert get_sessions(lab) == [2, 1, 3]


def test_difference_size_distinguishes_sessions(lab):
    plan = lab("design")
    lab.ingest_sheet("Judge,1,3,9,27\nAnn,0,0,0,+\nMay,0,0,+,+")
    assert "--session 2" in lab.run_rejected("ingest", lab.write_sheet(fill_entry_rows(plan)))
    lab("undo")
    lab.ingest_sheet("Judge,1,3,9,27\nAnn,0,0,0,+\nMay,0,+,+,+")
    assert lab.ingest_sheet(fill_entry_rows(plan)) == (8, 0, 0)
    assert get_sessions(lab) == [1, 2]


@pytest.mark.parametrize(
    ("system_separator", "panel_separator", "expected_separator"), [(";", ";", ";"), (",", ";", ","), (";", ",", ",")]
)
def test_new_files_use_semicolons_if_panel_and_system_do(
    create_lab, monkeypatch, system_separator, panel_separator, expected_separator
):
    monkeypatch.setattr(repository, "get_excel_separator", lambda: system_separator)
    lab = create_lab(settings=FOUR_LEVEL_SETTINGS, panel=PANEL.replace(",", panel_separator))
    files = lab("design")["files"]
    entry = lab.study_directory / files["entry"]
    header, *lines = (line.split(expected_separator) for line in entry.read_text(encoding="utf-8-sig").splitlines())
    keys = read_rows(files["plan"])
    rows = [dict(zip(header, line, strict=True), answer=key["target"]) for line, key in zip(lines, keys, strict=True)]
    assert lab.ingest_sheet(write_rows(entry, rows, expected_separator)) == (8, 0, 0)
    lab("amend", "--session", 1, "--scale", 0.5, "--reason", "weak; remade")
    lab("rename", "--panellist", "Ann", "--to", "Anne")
    for name in ("cohorts/A.csv", "changes.csv", entry):
        assert f"{expected_separator}panellist{expected_separator}" in (lab.study_directory / name).read_text(
            encoding="utf-8"
        )
    assert [trial.concentration for trial in lab.get_trials("Anne")] == [0.5, 1.5, 4.5, 13.5]
    assert lab.ingest_sheet(entry) == (0, 8, 0)


def test_backup_before_rename_is_a_copy(lab):
    lab.ingest_sheet("Judge,1,3,9\nAnn,0,+,+")
    (lab.study_directory / "cohorts" / "backup.csv").write_bytes(lab.read_cohort_file())
    lab("rename", "--panellist", "Ann", "--to", "Anne")
    lab("rename", "--odorant", "guaiacol", "--to", "smoke")
    assert lab("status")["notes"] == ["cohorts/backup.csv is taken for a copy, and is not read."]


def test_other_date_with_differences_is_new_session(lab):
    plan = lab("design")
    lab.ingest_sheet("Judge,1,3,9,27\nAnn,0,0,0,+\nMay,0,0,+,+", "--date", TODAY, "--session", 1)
    assert lab.ingest_sheet([row | {"date": TOMORROW} for row in fill_entry_rows(plan)]) == (8, 0, 0)


def test_late_entry_sheet_sorts_before_dated_table(lab):
    plan = lab("design")
    lab.ingest_sheet(fill_entry_rows(plan), "--date", TOMORROW)
    lab.ingest_sheet("Judge,1,3,9\nAnn,0,+,+", "--date", TODAY)
    assert get_sessions(lab) == [1, 2]


def test_new_label_gets_new_session(lab):
    lab.ingest_sheet("Judge,session,1,3,9\nAnn,Before,0,+,+")
    lab.ingest_sheet("Judge,session,1,3,9\nMay,After,0,+,+")
    assert get_sessions(lab, "May") == [2]


def test_series_on_issue_date_matches_plan(lab):
    plan = lab("design")
    (date,) = (stored.issue_date for stored in lab.study.plans_by_session.values())
    lab.ingest_sheet("Judge,1,3,9,27\nAnn,0,0,0,+\nMay,0,0,0,+", "--date", date)
    assert lab.ingest_sheet([row | {"date": TOMORROW} for row in fill_entry_rows(plan)]) == (0, 8, 0)


def test_undated_session_sorts_by_number(lab):
    lab.ingest_sheet("Judge,1,3,9\nAnn,0,+,+", "--date", "2026-03-15")
    lab.ingest_sheet("Judge,1,3,9\nAnn,0,0,+", "--session", 2)
    assert get_sessions(lab) == [1, 2]
