"""An import never reverts an amendment, scales a concentration twice, or rejects a session that was sat."""

import pytest

from tests.support.lab import CLEAN_SHEET, SETTINGS, fill_entry_rows, read_rows, write_rows
from tests.support.sheets import get_error_codes

HEADER = CLEAN_SHEET.splitlines()[0]
SESSIONLESS_SHEET = (
    CLEAN_SHEET.replace("session,", "").replace("007,1,", "007,").replace("ë,1,", "ë,").replace("P03,1,", "P03,")
)
FIFTH_TRIAL_OPTIONS = ["--panellist", "007", "--session", 1, "--trial", 5, "--reason", "checked"]
TWOFOLD_SETTINGS = (
    "format: 1\nodorants: {guaiacol: {unit: ppb, lowest: 4.88, highest: 625}}\nsession: {max_repeats: 1}\n"
)


def build_table(values, panellists=("007",), session=1):
    return HEADER + "".join(f"\n{name},{session},{value:g},1" for name in panellists for value in values)


def get_marks(lab, session):
    return [trial.correct for trial in lab.get_trials("007") if trial.session == session]


@pytest.mark.parametrize("mark", ["skipped", "0"])
@pytest.mark.parametrize("kind", ["entry", "table"])
def test_amended_answer_survives_reimport(lab, kind, mark):
    sheet = fill_entry_rows(lab("design")) if kind == "entry" else CLEAN_SHEET
    lab.ingest_sheet(sheet)
    lab("amend", *FIFTH_TRIAL_OPTIONS, "--correct", mark)
    amended, log = lab.read_cohort_file(), read_rows(lab.study_directory / "changes.csv")
    for options in ([], ["--amend", "other rows"]):
        result = lab("ingest", lab.write_sheet(sheet), *options)
        assert (result["added"], result["unchanged"]) == (0, 24)
        assert any("007's trial 5" in note for note in result["notes"])
    assert (lab.read_cohort_file(), read_rows(lab.study_directory / "changes.csv")) == (amended, log)


def test_new_answer_does_not_fill_amended_skip(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    lab("amend", *FIFTH_TRIAL_OPTIONS, "--correct", "skipped")
    assert "conflicts_with_stored" in get_error_codes(
        lab.catch_error("ingest", lab.write_sheet(CLEAN_SHEET.replace("007,1,40.5,1", "007,1,40.5,0")))
    )


def test_amended_repeat_survives_reimport(lab):
    sheet = f"{HEADER}\n007,1,4.5,0\n007,1,4.5,1\n007,1,4.5,1\n"
    lab.ingest_sheet(sheet)
    lab("amend", "--panellist", "007", "--trial", 1, "--correct", 1, "--reason", "x")
    lab("amend", "--panellist", "007", "--trial", 2, "--correct", "skipped", "--reason", "x")
    assert lab.ingest_sheet(sheet) == (0, 3, 0)
    assert get_marks(lab, 1) == [True, None, True]


def test_individual_amendment_ignores_solution_scale(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    lab("amend", *FIFTH_TRIAL_OPTIONS, "--to", 30)
    assert "007's trial 5" in lab("amend", "--scale", 2, "--reason", "stock")["notes"][0]
    assert [trial.concentration for trial in lab.get_trials("007")][3:6] == [27, 30, 243]
    assert lab.get_trials("P03")[4].concentration == 81


@pytest.mark.parametrize("significant_figures", [3, 12])
@pytest.mark.parametrize("is_actual", [True, False], ids=["actual", "planned"])
def test_amended_solutions_are_scaled_once(create_lab, is_actual, significant_figures):
    lab = create_lab(settings=TWOFOLD_SETTINGS)
    block = lab("design")["blocks"]["007"]
    actual = [value / 4 for value in block]
    assert 39 in actual
    assert 39.1 in block
    lab("amend", "--scale", 0.25, "--reason", "weak stock")
    sheet = build_table([float(f"{value:.{significant_figures}g}") for value in (actual if is_actual else block)])
    assert lab.ingest_sheet(sheet) == (8, 0, 0)
    assert [(trial.entered_concentration, trial.concentration) for trial in lab.get_trials()] == list(
        zip(block, actual, strict=True)
    )
    assert lab.ingest_sheet(build_table(actual)) == lab.ingest_sheet(build_table(block)) == (0, 8, 0)


def test_late_actual_concentrations_need_no_plan(lab):
    series = [1.5, 4.5, 13.5, 40.5]
    lab.ingest_sheet(build_table(series))
    lab("amend", "--scale", 3, "--reason", "strong stock")
    lab.ingest_sheet(build_table([3 * value for value in series], ["P03"]))
    lab.ingest_sheet(build_table(series, ["Zoë"]))
    assert [trial.concentration for trial in lab.get_trials()] == [4.5, 13.5, 40.5, 121.5] * 3
    lab("amend", "--scale", 1, "--reason", "it was right")
    assert [trial.concentration for trial in lab.get_trials()] == series * 3


def test_ambiguous_amended_concentrations_are_rejected(lab):
    lab("design")
    lab("amend", "--scale", 3, "--reason", "strong stock")
    assert "the planned ones or the real ones" in lab.run_rejected("ingest", lab.write_sheet(build_table([4.5, 13.5])))
    lab.ingest_sheet(f"{HEADER},trial\n007,1,4.5,1,2\n007,1,13.5,1,3\n")
    assert [trial.concentration for trial in lab.get_trials()] == [4.5, 13.5]


@pytest.mark.parametrize("order", ["old first", "new first", "together"])
def test_replaced_plan_is_stored(lab, order):
    first = lab("design")
    old = lab.write_sheet(fill_entry_rows(first), "old.csv")
    new = lab.write_sheet(fill_entry_rows(lab("design", "--replace"), lambda _: False), "new.csv")
    assert "no longer valid" in lab.run_rejected("ingest", first["files"]["entry"])
    for sheets in {"old first": [[old], [new]], "new first": [[new], [old]], "together": [[new, old]]}[order]:
        assert lab("ingest", *sheets)["added"] == 24 * len(sheets)
    old_plan_session = 2 if order == "new first" else 1
    assert (get_marks(lab, old_plan_session), get_marks(lab, 3 - old_plan_session)) == (
        [False] * 3 + [True] * 5,
        [False] * 8,
    )
    assert lab.ingest_sheet(old) == lab.ingest_sheet(new) == (0, 24, 0)
    code = read_rows(first["files"]["plan"])[0]["target"]
    lab("amend", "--panellist", "007", "--session", old_plan_session, "--trial", 1, "--answer", code, "--reason", "x")
    assert get_marks(lab, old_plan_session)[0] is True
    assert lab("design")["session"] == 3


def test_undo_reopens_replacement_plan(lab):
    rows = fill_entry_rows(lab("design"))
    replacement = lab("design", "--replace")
    lab.ingest_sheet(rows)
    assert lab("status")["open_plans"] == []
    lab("undo")
    assert lab("design")["plan"] == replacement["plan"]


def test_old_sheet_does_not_take_open_session(create_lab):
    lab = create_lab(settings=SETTINGS + "session: {blocks: shared}\n")
    plan = lab("design")
    old = "panellist,concentration,correct" + "".join(f"\n007,{value},1" for value in (1, 2, 5, 10, 20))
    assert "--session 2 is free" in lab.run_rejected("ingest", lab.write_sheet(old))
    lab.ingest_sheet(old, "--session", 2)
    assert lab.ingest_sheet(fill_entry_rows(plan)) == (24, 0, 0)


@pytest.mark.parametrize("old", [CLEAN_SHEET, SESSIONLESS_SHEET], ids=["session 1", "no session"])
def test_taken_session_is_renumbered(lab, old):
    rows = fill_entry_rows(lab("design"), lambda _: False)
    lab.ingest_sheet(old)
    stored = lab.get_trials()
    assert "stored as session 2" in lab("ingest", lab.write_sheet(rows))["notes"][0]
    assert [trial for trial in lab.get_trials() if trial.session == 1] == stored
    assert get_marks(lab, 2) == [False] * 8
    assert lab.ingest_sheet(rows) == lab.ingest_sheet(old) == (0, 24, 0)


def test_typing_error_is_not_new_session(lab):
    plan = lab("design")
    outcomes = [(name, value, value > 10) for name, block in plan["blocks"].items() for value in block]
    lab.ingest_sheet(HEADER + "".join(f"\n{name},1,{value},{int(mark)}" for name, value, mark in outcomes))
    rows = fill_entry_rows(plan, lambda key: float(key["concentration"]) > (4 if key["panellist"] == "007" else 10))
    assert "--session 2" in lab.run_rejected("ingest", lab.write_sheet(rows))
    assert lab.ingest_sheet(rows, "--session", 2) == (24, 0, 0)


def test_corrected_marks_are_not_new_session(lab):
    rows = read_rows(lab("design")["files"]["entry"])
    lab.ingest_sheet([row | {"correct": 1} for row in rows])
    assert "conflicts_with_stored" in get_error_codes(
        lab.catch_error("ingest", lab.write_sheet([row | {"correct": 0} for row in rows]))
    )


def test_session_option_overrides_recognition(lab):
    lab.ingest_sheet(SESSIONLESS_SHEET)
    assert lab.ingest_sheet(SESSIONLESS_SHEET, "--session", 2) == (24, 0, 0)
    assert lab.ingest_sheet(SESSIONLESS_SHEET, "--session", 2) == lab.ingest_sheet(SESSIONLESS_SHEET) == (0, 24, 0)


def build_dated_sheet(date):
    return SESSIONLESS_SHEET.replace("\n", f",{date}\n").replace(f"correct,{date}", "correct,date")


def test_new_date_overrides_recognition(lab):
    lab.ingest_sheet(build_dated_sheet("2026-03-05"))
    lab(
        "ingest",
        lab.write_sheet(build_dated_sheet("2026-03-12"), "a.csv"),
        lab.write_sheet(build_dated_sheet("2026-03-19"), "b.csv"),
    )
    assert {(trial.session, trial.date) for trial in lab.get_trials()} == {
        (1, "2026-03-05"),
        (2, "2026-03-12"),
        (3, "2026-03-19"),
    }
    assert lab.ingest_sheet(build_dated_sheet("2026-03-12")) == (0, 24, 0)


def test_date_is_filled_or_amended(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    assert lab.ingest_sheet(build_dated_sheet("2026-03-05")) == (0, 24, 0)
    assert "stays dated 2026-03-05" in lab.run_text("ingest", lab.write_sheet(CLEAN_SHEET), "--date", "2026-03-06")
    assert {trial.date for trial in lab.get_trials()} == {"2026-03-05"}
    lab.ingest_sheet(CLEAN_SHEET, "--date", "2026-03-06", "--amend", "wrong day")
    assert {trial.date for trial in lab.get_trials()} == {"2026-03-06"}
    lab("undo")
    assert {trial.date for trial in lab.get_trials()} == {"2026-03-05"}


def test_reimport_preserves_entry_sheet_date(lab):
    rows = fill_entry_rows(lab("design"))
    lab.ingest_sheet(rows)
    path = lab.study_directory / "cohorts" / "A.csv"
    earlier = write_rows(path, [row | {"date": "2020-02-02"} for row in read_rows(path)]).read_bytes()
    result = lab("ingest", lab.write_sheet(rows))
    assert (result["unchanged"], result["files"], lab.read_cohort_file()) == (24, [], earlier)


def test_one_differing_panellist_is_not_new_session(lab):
    plan = lab("design")
    lab.ingest_sheet(
        HEADER + "".join(f"\n{name},1,{value},1" for name, block in plan["blocks"].items() for value in block)
    )
    assert "conflicts_with_stored" in get_error_codes(
        lab.catch_error("ingest", lab.write_sheet(fill_entry_rows(plan, lambda key: key["panellist"] != "007")))
    )


@pytest.mark.parametrize(("date", "added"), [("2026-03-04", 0), ("2026-03-06", 24)])
def test_date_after_import_is_new_session(lab, date, added):
    plan = lab("design")
    lab.ingest_sheet(fill_entry_rows(plan, lambda _: True), "--date", "2026-03-05")
    rows = "".join(f"\n{name},{date},{value},1" for name, block in plan["blocks"].items() for value in block)
    assert lab.ingest_sheet("panellist,date,concentration,correct" + rows)[0] == added
