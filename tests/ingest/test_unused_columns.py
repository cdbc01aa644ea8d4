"""Unused columns that contradict how a sheet would be stored, and the logs of experiment software."""

import itertools
import random
from pathlib import Path

import pytest

from tests.support.sheets import get_problem_details

PSYCHOPY_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "psychopy"
SETTINGS = "format: 1\nodorants:\n  butanol: {unit: ppb, lowest: 0.5, highest: 640}\n"
CONCENTRATIONS = (1, 2, 4, 8, 16, 32)
SERVED = [640, 320, 160, 80, 40, 20, 40, 20]


@pytest.fixture
def lab(create_lab):
    return create_lab(settings=SETTINGS, panel="panellist,cohort\nP01,A\n")


def format_csv(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)])


def build_crossed_rows(panellist="P01"):
    design = itertools.product((1, 2), ("sweet", "salt"), CONCENTRATIONS)
    return [(panellist, time, assay, level, int(level > 4)) for time, assay, level in design]


@pytest.mark.parametrize("options", [(), ("--ignore-other-columns",), ("--ignore", "time")])
@pytest.mark.parametrize("variant", ["complete", "missing_row", "shuffled", "other_panellists_came_once"])
def test_crossed_columns_are_rejected(lab, variant, options):
    rows = build_crossed_rows()
    if variant == "missing_row":
        del rows[3]
    elif variant == "shuffled":
        random.Random(0).shuffle(rows)
    elif variant == "other_panellists_came_once":
        rows += [row for name in ("P02", "P03", "P04") for row in build_crossed_rows(name)[:6]]
    path = lab.write_sheet(format_csv("subject,time,assay,conc,correct", rows))
    problems = lab.catch_error("ingest", path, "--add-panellists", *options).details["problems"]
    assert ("column_splits_sessions", {"column": "assay"}) in [(problem.code, problem.details) for problem in problems]


def test_crossed_columns_are_stored_with_the_suggested_options(lab):
    path = lab.write_sheet(format_csv("subject,time,assay,conc,correct", build_crossed_rows()))
    options = "--column", "session=time", "--column", "odorant=assay", "--value", "sweet=butanol"
    assert lab.ingest_sheet(path, *options, "--odorant", "butanol") == (12, 0, 0)
    assert [trial.session for trial in lab.get_trials(odorant="butanol")] == [1] * 6 + [2] * 6
    assert lab("ingest", path, "--ignore", "time", "--ignore", "assay", "--session", 3)["added"] == 24


@pytest.mark.parametrize(
    ("header", "blocks"),
    [
        ("time", {(1,): (32, 16, 8, 16, 8, 4, 8), (2,): (32, 64, 128, 64, 128, 256)}),
        (
            "time,tastant",
            {
                (1, 1): (32, 16, 8, 16),
                (1, 2): (64, 128, 256, 128),
                (2, 1): (16, 8, 4, 8),
                (2, 2): (128, 64, 32, 64),
            },
        ),
    ],
    ids=["restarted", "factorial"],
)
def test_numbered_staircases_are_rejected(lab, header, blocks):
    rows = [("P01", *label, level, int(level > 8)) for label, levels in blocks.items() for level in levels]
    error = lab.catch_error("ingest", lab.write_sheet(format_csv(f"subject,{header},conc,correct", rows)))
    assert [(problem.code, problem.details["column"]) for problem in error.details["problems"]] == [
        ("column_splits_sessions", name) for name in header.split(",")
    ]


def test_ignored_split_does_not_hide_another(lab):
    rows = [(name, f"t{time}", assay, *rest) for name, time, assay, *rest in build_crossed_rows()]
    del rows[3]
    path = lab.write_sheet(format_csv("subject,moment,assay,conc,correct", rows))
    error = lab.catch_error("ingest", path, "--ignore", "moment")
    assert get_problem_details(error, "column_splits_sessions") == {"column": "assay"}


def test_step_size_of_one_staircase_is_ignored(lab):
    phases = {2: (256, 64, 16, 4), 1: (8, 16, 32, 16, 8)}
    rows = [("P01", size, level, int(level > 8)) for size, levels in phases.items() for level in levels]
    assert lab.ingest_sheet(format_csv("subject,jump,conc,correct", rows)) == (9, 0, 0)


@pytest.mark.parametrize("labels", [(10, 20), (2, 1), (1, 1, 2, 2)])
def test_numeric_label_of_wide_rows_is_rejected(lab, labels):
    rows = [(name, label, 0, 1, 1) for name in ("P01", "P02") for label in labels]
    path = lab.write_sheet(format_csv("subject,matrix,2,4,8", rows))
    error = lab.catch_error("ingest", path, "--add-panellists")
    assert get_problem_details(error, "column_splits_sessions") == {"column": "matrix"}


@pytest.mark.parametrize("numbers", [(1, 2, 1, 2), (21.5, 22, 21, 23)], ids=["counter", "measurement"])
def test_other_numbers_in_wide_rows_are_ignored(lab, numbers):
    rows = [(name, number, 0, 1, 1) for name, number in zip(("P01", "P01", "P02", "P02"), numbers, strict=True)]
    assert lab.ingest_sheet(format_csv("subject,extra,2,4,8", rows), "--add-panellists") == (12, 0, 0)


def test_pen_numbers_are_offered_as_steps(lab):
    path = lab.write_sheet("subject,trial,Pen,correct\nP01,1,3,0\nP01,2,1,1\n")
    assert "--column step=Pen" in lab.run_rejected("ingest", path)
    lab.ingest_sheet(path, "--column", "step=Pen")
    assert [trial.concentration for trial in lab.get_trials(odorant="butanol")] == [160, 640]


def test_constant_intensity_blocks_the_plan(lab):
    lab("design")
    path = lab.write_sheet(format_csv("subject,trial,intensity,correct", [("P01", 1, 40, 0), ("P01", 2, 40, 1)]))
    assert get_problem_details(lab.catch_error("ingest", path), "unused_concentration_column") == {
        "column": "intensity"
    }


def test_coincidental_split_is_ignored(lab):
    picks = ["AAAAAABBBBBB", "ABABABABABAB", "AABBAAABBBAB", "BABBABBAAABA"]
    rows = [
        (f"P0{number}", pick, level, int(level > 4))
        for number, row in enumerate(picks, 1)
        for pick, level in zip(row, CONCENTRATIONS * 2, strict=True)
    ]
    assert lab.ingest_sheet(format_csv("subject,picked,conc,correct", rows), "--add-panellists") == (48, 0, 0)


def test_balanced_target_position_is_ignored(lab):
    rows = [("P01", side, level, int(level > 4)) for side in ("left", "right") * 3 for level in CONCENTRATIONS]
    assert lab.ingest_sheet(format_csv("subject,side,conc,correct", rows)) == (36, 0, 0)


@pytest.mark.parametrize("options", [(), ("--ignore-other-columns",)])
@pytest.mark.parametrize(("header", "template"), [("intensity", "{}"), ("x", "{} ppb"), ("level", "L{}")])
def test_possible_concentrations_block_the_plan(lab, header, template, options):
    lab("design")
    rows = [("P01", trial, template.format(level), trial % 2) for trial, level in enumerate(SERVED, 1)]
    path = lab.write_sheet(format_csv(f"participant,trial,{header},correct", rows))
    error = lab.catch_error("ingest", path, *options)
    assert get_problem_details(error, "unused_concentration_column") == {"column": header}
    assert f"--column concentration={header}" in str(error)


def test_possible_concentrations_are_used_or_ignored_on_request(lab):
    lab("design")
    rows = [("P01", trial, level, trial % 2) for trial, level in enumerate(SERVED, 1)]
    path = lab.write_sheet(format_csv("participant,trial,intensity,correct", rows))
    assert lab("ingest", path, "--ignore", "intensity", "--dry-run")["added"] == 8
    lab.ingest_sheet(path, "--column", "concentration=intensity", "--session", 1)
    assert [trial.concentration for trial in lab.get_trials(odorant="butanol")] == SERVED


def test_other_quantities_do_not_block_the_plan(lab):
    lab("design")
    rows = [("P01", trial, trial % 2, 1.3 * trial, 1 + trial % 3, 41, 100 + trial) for trial in range(1, 9)]
    assert lab.ingest_sheet(format_csv("participant,trial,correct,key_resp.rt,confidence,years,row", rows)) == (8, 0, 0)


def test_constant_marks_are_rejected_until_confirmed(lab, run_cli):
    rows = [(name, level, 1) for name in ("P01", "P02") for level in CONCENTRATIONS]
    arguments = "astm-baseline", lab.write_sheet(format_csv("subject,conc,score", rows)), "--column", "correct=score"
    rejection = run_cli(*arguments)
    assert (
        rejection.exit_code == 1
        and "'score' is 1 in every row" in rejection.stderr
        and "--value 1=1" in rejection.stderr
    )
    assert "every answer counts as right" in run_cli(*arguments, "--value", "1=1", "--json").json["notes"][0]


@pytest.mark.parametrize("participant", ["P01", "017"])
@pytest.mark.parametrize("timestamp", ["2026-03-15_10h32.11.204", "2026_Mar_15_1032", "2026-03-15 10h32.15.1203 +0100"])
def test_psychopy_log_keeps_its_date_and_order(lab, timestamp, participant):
    text = (PSYCHOPY_DIRECTORY / "two-blocks.csv").read_text(encoding="utf-8")
    text = text.replace("2026-03-15_10h32.11.204", timestamp).replace("P01", participant)
    lab.ingest_sheet(text, "--column", "correct=key_resp.corr", "--add-panellists")
    trials = lab.get_trials(odorant="butanol")
    assert [trial.concentration for trial in trials] == [32, 16, 8, 4, 8, 4] * 2
    assert {trial.date for trial in trials} == {"2026-03-15"}


def test_loop_counter_may_have_decimal_points(lab):
    rows = [("P01", f"{index}.0", level, index % 2) for index, level in enumerate(SERVED)]
    lab.ingest_sheet(format_csv("participant,trials.thisN,conc,correct", rows))
    assert [trial.concentration for trial in lab.get_trials(odorant="butanol")] == SERVED


@pytest.mark.parametrize("header", ["psychopyVersion", "build"])
def test_version_is_not_a_date(lab, header):
    text = (PSYCHOPY_DIRECTORY / "two-blocks.csv").read_text(encoding="utf-8").replace("psychopyVersion", header)
    lab.ingest_sheet(text, "--column", "correct=key_resp.corr", "--ignore", "date")
    assert {trial.date for trial in lab.get_trials(odorant="butanol")} == {""}


def test_ignore_other_columns_lists_them(lab):
    options = "--column", "concentration=trials.intensity", "--column", "correct=key_resp.corr", "--add-panellists"
    result = lab("ingest", PSYCHOPY_DIRECTORY / "staircase.csv", *options, "--ignore-other-columns")
    assert result["added"] == 24 and "'trials.response'" in result["ignored"][0]
    assert [trial.concentration for trial in lab.get_trials(odorant="butanol")][:3] == [160, 160, 80]
