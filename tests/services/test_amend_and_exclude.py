"""Absences, substitutes, amendments and exclusions."""

import datetime

from tests.support.lab import CLEAN_SHEET, SETTINGS, fill_entry_rows, read_rows


def get_remaining_sessions(lab):
    return lab("status")["progress"][0]["owed"]


def read_audit_log(lab):
    return read_rows(lab.study_directory / "changes.csv")


def list_concentrations(lab, panellist):
    return [trial.concentration for trial in lab.get_trials(panellist)]


def test_absent_panellist_can_be_ingested_later(lab):
    plan = lab.run_session(absent=["P03"])
    assert b"P03" not in lab.read_cohort_file()
    assert get_remaining_sessions(lab) == {"007": 3, "Zoë": 3, "P03": 4}
    lab.run_session()
    assert lab.ingest_sheet(fill_entry_rows(plan)) == (8, 16, 0)
    assert [trial.session for trial in lab.get_trials("P03")] == [1] * 8 + [2] * 8


def test_make_up_includes_only_due_panellists(create_lab):
    lab = create_lab(settings=SETTINGS + "session: {blocks: astm, count: 2}\n")
    lab.run_session(absent=["P03"])
    lab.run_session()
    make_up = lab.run_session()
    assert (make_up["session"], list(make_up["blocks"])) == (3, ["P03"])
    assert lab.catch_error("design").code == "no_session_due"
    assert list(lab("design", "--panellist", "7")["blocks"]) == ["007"]


def test_substitute_replaces_name_on_entry_sheet(lab):
    rows = fill_entry_rows(lab("design"))
    swapped = [row | {"panellist": "Sam"} if row["panellist"] == "P03" else row for row in rows]
    assert "'Sam' is not in panel.csv" in lab.run_rejected("ingest", lab.write_sheet(swapped))
    assert "Sam sat someone else's tray, 3" in lab.run_text("ingest", lab.write_sheet(swapped), "--add-panellists")
    assert [trial.correct for trial in lab.get_trials("Sam")] == [False] * 3 + [True] * 5
    assert get_remaining_sessions(lab)["P03"] == 4
    assert "tray 3 has answers from both Sam and P03" in lab.run_rejected("ingest", lab.write_sheet(rows))
    lab("exclude", "--panellist", "Sam", "--session", 1, "--reason", "wrong name")
    assert lab.ingest_sheet(rows) == (8, 16, 0)


def test_amend_response_logs_old_value_time_and_reason(lab):
    key = read_rows(lab.run_session()["files"]["plan"])[0]
    trial_options = ["--panellist", "007", "--session", 1, "--trial", 1]
    lab("amend", *trial_options, "--answer", key["target"], "--reason", "=misread")
    assert lab.get_trials("007")[0].correct is True
    row = read_audit_log(lab)[0]
    assert list(row.values())[1:] == ["007", "A", "guaiacol", "1", "1", "correct", "0", "1", "'=misread"]
    assert abs(datetime.datetime.fromisoformat(row["time"]) - datetime.datetime.now(datetime.UTC)).seconds < 60
    assert lab("amend", *trial_options, "--correct", "1", "--reason", "again")["changes"] == []
    assert "Amended" in lab.run_text("amend", *trial_options, "--correct", "skipped", "--reason", "spilt")
    assert lab.get_trials("007")[0].correct is None
    assert lab.catch_error("amend", *trial_options, "--answer", "1", "--reason", "x").code == "invalid_response"
    assert lab.catch_error("amend", *trial_options, "--correct", "0", "--reason", " ").code == "invalid_reason"


def test_amend_rejects_invalid_selection(lab):
    lab.run_session()
    lab.run_session()
    assert lab.catch_error("amend", "--scale", 2, "--reason", "x").code == "ambiguous_session"
    assert lab.catch_error("amend", "--session", 9, "--scale", 2, "--reason", "x").code == "no_matching_trials"
    assert (
        lab.catch_error("amend", "--session", 1, "--concentration", 7, "--to", 2, "--reason", "x").code
        == "unknown_solution"
    )
    assert lab.catch_error("amend", "--session", 1, "--scale", "nan", "--reason", "x").code == "invalid_correction"


def test_amended_solution_applies_to_later_trials(lab):
    plan = lab("design")
    block = plan["blocks"]["007"]
    lab("amend", "--concentration", 40.5, "--to", 37, "--reason", "pipette")
    lab.ingest_sheet(fill_entry_rows(plan)[:8])
    assert lab.ingest_sheet(fill_entry_rows(plan)) == (16, 8, 0)
    assert list_concentrations(lab, "007") == list_concentrations(lab, "P03") == [*block[:4], 37, *block[5:]]
    assert lab("design", "--session", 1)["blocks"] == plan["blocks"]


def test_concentration_on_entry_sheet_is_stored(lab):
    lab.ingest_sheet(
        [row | {"concentration": 37 if row["trial"] == "5" else ""} for row in fill_entry_rows(lab("design"))]
    )
    assert list_concentrations(lab, "P03")[3:6] == [13.5, 37, 121.5]


def test_scale_is_relative_to_entered_values(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    entered, before = list_concentrations(lab, "007"), lab.read_cohort_file()
    for _ in range(2):
        lab("amend", "--session", 1, "--scale", 3, "--reason", "wrong stock")
        assert list_concentrations(lab, "007") == [value * 3 for value in entered]
    assert len(read_audit_log(lab)) == 8 + 24
    assert lab.ingest_sheet(CLEAN_SHEET) == (0, 24, 0)
    lab("amend", "--session", 1, "--scale", 1, "--reason", "it was right after all")
    assert lab.read_cohort_file() == before


def test_panellist_exclusion_is_reversible(lab):
    lab.run_session()
    before = lab.read_cohort_file()
    assert lab("exclude", "--panellist", "p03", "--reason", "cold")["trials"] == 8
    assert lab.get_trials("P03") == []
    assert {
        row["excluded"] for row in read_rows(lab.study_directory / "cohorts/A.csv") if row["panellist"] == "P03"
    } == {"1"}
    assert list(lab("design")["blocks"]) == ["007", "Zoë"]
    assert "Brought back, with 8 trials" in lab.run_text("include", "--panellist", "P03", "--reason", "better")
    assert lab.read_cohort_file() == before
    assert [(row["old"], row["new"], row["reason"]) for row in read_audit_log(lab)] == [
        ("0", "1", "cold"),
        ("1", "0", "better"),
    ]


def test_session_exclusion_covers_later_trials(lab):
    plan = lab.run_session(absent=["P03"])
    lab("exclude", "--session", 1, "--reason", "paint")
    lab.ingest_sheet(fill_entry_rows(plan))
    assert lab.get_trials() == []
    assert set(get_remaining_sessions(lab).values()) == {4}
    assert lab("design")["session"] == 2
    assert lab("include", "--session", 1, "--reason", "no paint")["trials"] == 24


def test_exclusion_scopes_are_independent(lab):
    lab.run_session()
    lab.run_session()
    panellist_options, session_options = ["--panellist", "P03", "--reason", "x"], ["--session", 1, "--reason", "x"]
    lab("exclude", *session_options)
    lab("exclude", *panellist_options)
    lab("include", *panellist_options)
    assert {trial.session for trial in lab.get_trials("P03")} == {2}
    assert lab.catch_error("include", *panellist_options).code == "exclusion_scope_mismatch"
    lab("exclude", *panellist_options)
    lab("include", *session_options)
    assert (len(lab.get_trials("007")), len(lab.get_trials("P03"))) == (16, 0)
    lab("include", *panellist_options)
    assert len(lab.get_trials()) == 48


def test_open_plan_requires_convertible_unit(create_lab):
    # Three concentrations, once each, so the adaptive block is identical to an E679 series.
    settings_template = "format: 1\nsession: {trials: 3, max_repeats: 1}\nodorants: {guaiacol: {unit: %s}}"
    lab = create_lab(settings=settings_template % "ppb, lowest: 100, highest: 400")
    sheet = lab.write_sheet(fill_entry_rows(lab("design")))
    lab.write_file("study.yaml", settings_template % "mg/L, lowest: 0.1, highest: 0.4")
    assert "study.yaml back to ppb" in lab.run_rejected("ingest", sheet)
    lab.write_file("study.yaml", settings_template % "ppm, lowest: 0.1, highest: 0.4")
    lab.ingest_sheet(sheet)
    assert list_concentrations(lab, "P03") == [0.1, 0.2, 0.4]
    assert [panellist["bet"] for panellist in lab("astm-baseline")["panellists"]] == [None] * 3


def test_reprint_names_excluded_panellists(lab):
    lab("design")
    lab("exclude", "--panellist", "P03", "--reason", "pregnant")
    assert lab("design")["notes"] == ["In this plan, but no longer in the study: P03. Leave their trays out."]


def test_posterior_reports_unconfigured_odorant(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    lab.write_file("study.yaml", SETTINGS.replace("guaiacol", "2-methoxyphenol"))
    (note,) = (note for note in lab("posterior")["notes"] if note.startswith("24 stored trials of guaiacol cannot be"))
    assert note in " ".join(lab.run_text("posterior").split())
