"""`--sessions` selects occasions, `--count-per-panellist` session ordinals, and `--period` dates."""

import json
import shutil
from pathlib import Path

import pytest

from planner.analysis.occasions import get_occasions
from tests.support.lab import ASTM_SESSION, SETTINGS

PANEL = "panellist,cohort\n" + "".join(f"P{number},A\n" for number in range(1, 7))
LADDER = [0.5 * 3**power for power in range(8)]
JANUARY, MARCH = "2026-01-01..2026-01-31", "2026-03-01..2026-03-31"


def build_rows(panellists, session, threshold, dated=True):
    return [
        {
            "panellist": f"P{number}",
            "session": session,
            "concentration": concentration,
            "correct": int(concentration > threshold or repeat == 0),
            **({"date": f"2026-0{session}-15"} if dated else {}),
        }
        for number in panellists
        for concentration in LADDER
        for repeat in range(3)
    ]


@pytest.fixture
def missed_visit(create_lab):
    """P1 to P4 miss session 2. Thresholds fall ninefold in session 3, which P5 and P6 miss."""
    lab = create_lab(panel=PANEL)
    lab.ingest_sheet(build_rows(range(1, 7), 1, 70) + build_rows([5, 6], 2, 70) + build_rows(range(1, 5), 3, 8))
    return lab


@pytest.fixture
def make_up(create_lab):
    """Stored session 2 is a make-up for P1 and P2, who missed session 1. P6 misses stored session 3."""
    lab = create_lab(panel=PANEL, settings=SETTINGS + ASTM_SESSION)
    lab.run_session(absent=["P1", "P2"])
    lab.make_up_plan = lab.run_session("--panellist", "P1", "--panellist", "P2")
    lab.run_session(absent=["P6"])
    return lab


def get_comparison(lab, *options):
    (comparison,) = lab("compare", *options)["comparisons"]
    return comparison


def get_sample_sizes(comparison):
    return comparison["reference_tested"], comparison["other_tested"]


def test_missed_visit_does_not_shift_sessions(missed_visit):
    third = get_comparison(missed_visit, "--sessions", 1, "--sessions", 3)
    assert get_sample_sizes(third) == (6, 4)
    assert third["lower"] < 1 / 9 < third["upper"] < 1
    second = get_comparison(missed_visit, "--sessions", 1, "--sessions", 2)
    assert get_sample_sizes(second) == (6, 2)
    assert second["ratio"] == pytest.approx(1, abs=0.2)
    summary = " ".join(missed_visit.run_text("compare", "--sessions", 1, "--sessions", 3).split())
    assert "6 people in session 1 and from 4 people in session 3" in summary


def test_excluded_session_does_not_shift_sessions(missed_visit):
    missed_visit("exclude", "--cohort", "A", "--session", 2, "--reason", "dead stock")
    assert get_sample_sizes(get_comparison(missed_visit, "--sessions", 1, "--sessions", 3)) == (6, 4)


def test_count_per_panellist_resolves_disjoint_sessions(create_lab):
    lab = create_lab(panel=PANEL)
    lab.ingest_sheet(
        [row for number in (1, 2, 3) for step in (0, 1) for row in build_rows([number], number + step, 70)]
    )
    error = lab.catch_error("compare", "--sessions", 1, "--sessions", 2)
    assert error.code == "too_few_pairs" and "--count-per-panellist" in str(error)
    assert get_comparison(lab, "--sessions", 1, "--sessions", 2, "--count-per-panellist")["pairs"] == 3


def test_make_up_counts_with_previous_regular_session(make_up):
    result = make_up("compare", "--sessions", 1, "--sessions", 2)
    assert get_sample_sizes(result["comparisons"][0]) == (6, 5)
    assert any("session 3 of cohort A counts as session 2" in note for note in result["notes"])


@pytest.mark.parametrize("damage", ["kind_not_recorded", "directory_deleted"])
def test_make_up_is_inferred_from_attendance(make_up, damage):
    directory = Path(make_up.make_up_plan["files"]["plan"]).parent
    if damage == "directory_deleted":
        shutil.rmtree(directory)
    else:
        record = json.loads((directory / "plan.json").read_bytes())
        del record["is_make_up"]
        (directory / "plan.json").write_text(json.dumps(record))
    assert list(get_occasions(make_up.study, "guaiacol").values()) == [1, 1, 2]


def test_dropped_make_up_leaves_no_gap(create_lab):
    lab = create_lab(panel=PANEL)
    lab.run_session(absent=["P1"])
    dropped = lab("design", "--panellist", "P1")
    assert lab.run_session()["session"] == 3
    shutil.rmtree(Path(dropped["files"]["plan"]).parent)
    assert list(get_occasions(lab.study, "guaiacol").values()) == [1, 2]


def test_date_ranges_match_the_same_sessions(missed_visit):
    expected = get_comparison(missed_visit, "--sessions", 1, "--sessions", 3)
    missed_visit.ingest_sheet(build_rows([1], 4, 1, dated=False))
    result = missed_visit("compare", "--period", "..2026-01-15", "--period", "15 March 2026..")
    (comparison,) = result["comparisons"]
    assert (comparison["by"], comparison["ratio"]) == ("period", expected["ratio"])
    assert result["notes"] == ["Left out: 1 individual session stored without a date."]


def test_single_period_narrows_comparison(missed_visit):
    comparison = get_comparison(missed_visit, "--sessions", 1, "--sessions", "2-", "--period", "..2026-02-28")
    assert get_sample_sizes(comparison) == (6, 2)


@pytest.mark.parametrize(
    ("options", "code", "details", "wording"),
    [
        (f"--period {JANUARY} --period 2026-01-31..", "overlapping_periods", {}, ""),
        ("--period 2026-01-01", "invalid_date_range", {"text": "2026-01-01"}, "first and last day"),
        ("--period 2026-02-01..2026-01-01", "reversed_dates", {"since": "2026-02-01"}, "2026-01-01..2026-02-01"),
        ("--period 01/02/2026..", "ambiguous_date", {"parameter": "period"}, ""),
        (f"--period {JANUARY} --period {MARCH} --sessions 1 --sessions 2", "incompatible_parameter", {}, ""),
        (f"--period {JANUARY} --period {MARCH} --count-per-panellist", "missing_session_range", {}, "--sessions too"),
        (f"--period 2020-01-01..2020-12-31 --period {MARCH}", "empty_period", {}, "from 2026-01-15 to 2026-03-15"),
    ],
)
def test_invalid_periods_are_rejected(missed_visit, options, code, details, wording):
    error = missed_visit.catch_error("compare", *options.split())
    assert error.code == code and details.items() <= error.details.items()
    assert wording in str(error)


@pytest.mark.parametrize(
    ("options", "expected"),
    [([], ["P5", "P6"]), (["--count-per-panellist"], ["P1", "P2", "P3", "P4", "P5", "P6"])],
)
def test_posterior_selects_second_session(missed_visit, options, expected):
    result = missed_visit("posterior", "--sessions", 2, *options)
    assert [person["panellist"] for person in result["panellists"]] == expected
