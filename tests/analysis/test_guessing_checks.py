"""Sessions at or below the guessing rate, in `ingest`, `design`, `posterior`, `compare` and `astm-baseline`."""

import random
import shlex
import subprocess
import sys

import pytest

from tests.support.lab import SETTINGS, fill_entry_rows, read_rows

LEVELS = [0.5 * 3**step for step in range(8)]
PANELLISTS = [f"P{number:02}" for number in range(1, 13)]
PANEL = "panellist,cohort\n" + "".join(f"{name},A\n" for name in PANELLISTS)


def make_rows(get_probability, session=1, panellists=PANELLISTS, levels=LEVELS, seed=0):
    """Return a long table whose answers are correct with `get_probability(concentration)`."""
    rng = random.Random(f"{seed} {session}")
    return [
        {"panellist": name, "session": session, "concentration": level}
        | {"correct": int(rng.random() < get_probability(level))}
        for name in panellists
        for level in levels
    ]


def compute_detector_probability(concentration):
    return 1 / 3 + 0.65 / (1 + (20 / concentration) ** 2)


def get_guess_probability(concentration):
    return 1 / 3


def compute_yes_no_probability(concentration):
    return 0.02 + 0.96 / (1 + (100 / concentration) ** 3)


def ingest_rows(lab, rows, *options):
    return lab("ingest", lab.write_sheet(rows), *options)["warnings"]


def run_suggested_command(lab, message):
    outcome = lab.run_cli(*shlex.split(message[message.index("planner exclude") :])[1:])
    assert outcome.exit_code == 0, outcome.stderr


@pytest.fixture
def lab(create_lab):
    return create_lab(panel=PANEL)


@pytest.mark.parametrize("session", [1, 2])
def test_dead_stock_warns_until_excluded(lab, session):
    if session == 2:
        assert ingest_rows(lab, make_rows(compute_detector_probability)) == []
    rows = make_rows(get_guess_probability, session)
    (warning,) = ingest_rows(lab, rows, "--dry-run")
    assert f"cohort A, session {session} is no better than guessing" in warning
    assert warning in lab.run_text("ingest", lab.write_sheet(rows))
    assert lab("design")["warnings"] == [warning]
    assert warning in lab.run_text("design")
    (flag,) = lab("posterior")["groups"][0]["session_flags"]
    assert (flag["session"], flag["flag"]) == (session, "chance")
    run_suggested_command(lab, warning)
    assert lab("design")["warnings"] == []
    assert len(lab.get_trials()) == 96 * (session - 1)


def test_later_valid_session_clears_design_warning(lab):
    assert ingest_rows(lab, make_rows(get_guess_probability))
    assert ingest_rows(lab, make_rows(compute_detector_probability, 2)) == []
    assert lab("design")["warnings"] == []


def test_partly_ingested_session_is_checked_whole(lab):
    ingest_rows(lab, make_rows(compute_detector_probability))
    rows = make_rows(get_guess_probability, 2)
    assert ingest_rows(lab, rows[:8]) == []
    assert ingest_rows(lab, rows[8:-8])
    assert ingest_rows(lab, rows[-8:])


@pytest.mark.parametrize("options", [{"levels": LEVELS[:4] * 6}, {"panellists": PANELLISTS[:1], "levels": LEVELS * 8}])
def test_weak_samples_and_lone_anosmic_raise_no_warning(lab, options):
    assert ingest_rows(lab, make_rows(get_guess_probability, **options)) == []
    assert lab("design")["warnings"] == []


def test_known_anosmics_raise_no_warning(lab):
    for session in (1, 2):
        ingest_rows(
            lab,
            make_rows(compute_detector_probability, session, PANELLISTS[6:])
            + make_rows(get_guess_probability, session, PANELLISTS[:6]),
        )
    assert ingest_rows(lab, make_rows(get_guess_probability, 3, PANELLISTS[:6])) == []


def test_wrong_circled_codes_warn_without_withholding(lab):
    (warning,) = ingest_rows(lab, fill_entry_rows(lab("design"), lambda row: False))
    assert "session 1 is far below chance" in warning
    assert lab("design")["warnings"] == [warning]
    assert lab("posterior")["groups"][0]["warning"] is None


def test_counts_below_guess_rate_give_no_threshold(create_lab):
    lab = create_lab(settings="format: 1\nprotocol: 2-AFC\nodorants:\n  sucrose: {unit: mM, lowest: 1, highest: 32}\n")
    rows = [
        {"panellist": name, "concentration": 2**step, "correct": correct_count, "trials": 20}
        for name in ("007", "Zoë", "P03")
        for step, correct_count in enumerate([0, 1, 5, 13, 18, 20])
    ]
    (warning,) = ingest_rows(lab, rows)
    assert "far below chance" in warning
    result = lab("posterior")
    assert [(person["threshold"], person["flags"]) for person in result["panellists"]] == [(None, ["below-chance"])] * 3
    (group,) = result["groups"]
    assert group["threshold"] is None and group["session_flags"][0]["flag"] == "below-chance"
    assert read_rows(result["files"]["groups_csv"])[0]["threshold"] == ""
    assert group["warning"] in lab.run_text("posterior")
    assert "far below chance" in (lab.study_directory / "reports" / "thresholds.html").read_text(encoding="utf-8")


def test_yes_no_answers_in_small_sessions_are_pooled(lab):
    rows = [row for session in range(1, 13) for row in make_rows(compute_yes_no_probability, session, PANELLISTS[:3])]
    assert any("far below chance" in warning for warning in ingest_rows(lab, rows))
    assert lab("posterior")["groups"][0]["threshold"] is None
    assert (error := lab.catch_error("compare", "--sessions", "1-6", "--sessions", "7-12")).code == "below_guess_rate"
    assert "far below chance" in str(error)
    assert "far below chance" in lab("astm-baseline")["warnings"][0]


def test_excluding_yes_no_session_restores_thresholds(lab):
    ingest_rows(
        lab, make_rows(compute_detector_probability) + make_rows(compute_yes_no_probability, 2, levels=LEVELS * 3)
    )
    (group,) = lab("posterior")["groups"]
    assert group["threshold"] is None and "session 2" in group["warning"]
    run_suggested_command(lab, group["warning"])
    assert 8 < lab("posterior")["groups"][0]["threshold"] < 50


def test_single_low_score_is_flagged_alone(lab):
    for session in range(1, 5):
        ingest_rows(
            lab,
            make_rows(compute_detector_probability, session, PANELLISTS[1:])
            + make_rows(lambda _: 0, session, PANELLISTS[:1]),
        )
    result = lab("posterior")
    assert [person["panellist"] for person in result["panellists"] if "below-chance" in person["flags"]] == ["P01"]
    assert result["groups"][0]["threshold"]


def test_guessing_panel_is_reported_above_the_ladder(lab):
    ingest_rows(lab, make_rows(get_guess_probability, levels=LEVELS * 6))
    assert {person["range"] for person in lab("posterior")["panellists"]} == {"above"}


def test_ingest_warns_without_numpy(create_lab):
    lab = create_lab(panel=PANEL, settings=SETTINGS)
    script = "import sys; sys.modules['numpy'] = None; from planner.cli.app import main; main(sys.argv[1:])"
    arguments = ["ingest", lab.write_sheet(make_rows(get_guess_probability)), "--study", lab.study_directory]
    process = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, check=True)
    assert b"no better than guessing" in process.stdout
