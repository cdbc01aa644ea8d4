"""The comparison report, through `planner compare`."""

import csv
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.comparison_studies import (
    ANOSMIC_LOG10_THRESHOLD,
    ODORANT_TEMPLATE,
    TWO_ODORANT_SETTINGS,
    create_comparison_study,
    make_log10_thresholds,
    simulate_sessions,
)
from tests.support.report_checks import assert_rejected

ODORANT_OPTIONS = "--odorant", "water", "--odorant", "wine"
THRESHOLDS = make_log10_thresholds(14)


@pytest.fixture
def run_compare(run_cli, tmp_path):
    """Return a function that creates a study from trials, and returns the JSON of a comparison in it."""

    def run_comparison(trials, *options, settings=TWO_ODORANT_SETTINGS, **columns):
        study_directory = create_comparison_study(
            tmp_path / f"study-{len(list(tmp_path.iterdir()))}", trials, settings, **columns
        )
        return run_cli("compare", "--study", study_directory, *options, "--json").json

    return run_comparison


def assert_interval_contains(comparison, expected_ratio, max_span):
    """Assert that the interval contains `expected_ratio`, and spans less than the factor `max_span`."""
    assert comparison["lower"] < expected_ratio < comparison["upper"] < max_span * comparison["lower"]


def test_pairing_resolves_overlapping_intervals(run_cli, tmp_path):
    study_directory = create_comparison_study(
        tmp_path,
        simulate_sessions(THRESHOLDS, "water", session_count=5)
        + simulate_sessions(THRESHOLDS, "wine", 0.5, session_count=5),
    )
    result = run_cli("compare", "--study", study_directory, *ODORANT_OPTIONS, "--json").json
    (comparison,), (water, wine) = result["comparisons"], result["groups"]
    assert (comparison["reference"], comparison["other"], comparison["people"], comparison["pairs"]) == (
        "water",
        "wine",
        14,
        14,
    )
    assert comparison["lower"] > 1
    assert_interval_contains(comparison, 10**0.5, 3.5)
    assert water["upper"] > wine["lower"]

    output = " ".join(run_cli("compare", "--study", study_directory).stdout.split())
    sentence = r"For wine the threshold is (\S+) times that for water \(95% interval (\S+) to (\S+); 14 people who"
    assert list(map(float, re.match(sentence, output).groups())) == pytest.approx(
        [comparison["ratio"], comparison["lower"], comparison["upper"]], abs=0.05
    )
    assert "a clear difference: it takes more" in output
    files = {key: Path(path).read_text(encoding="utf-8-sig") for key, path in result["files"].items()}
    assert comparison["sentence"] in files["report"]
    assert "geometric means" in files["report"]
    assert float(next(csv.DictReader(files["comparisons"].splitlines()))["upper"]) == pytest.approx(comparison["upper"])
    svg = ElementTree.fromstring(files["figure_svg"].encode())
    pair_lines = [
        line.get("points").split() for line in svg.findall("{*}polyline") if line.get("stroke-width") == "0.6"
    ]
    line_ys = [[float(end.split(",")[1]) for end in ends] for ends in pair_lines]
    assert len(pair_lines) == 14
    assert sum(right < left for left, right in line_ys) > 9

    (swapped,) = run_cli("compare", "--study", study_directory, "--reference", "WINE", "--json").json["comparisons"]
    assert [swapped["ratio"], swapped["upper"]] == pytest.approx(
        [1 / comparison["ratio"], 1 / comparison["lower"]], rel=1e-3
    )


def test_units_are_converted(run_compare):
    water, wine = simulate_sessions(THRESHOLDS, "water"), simulate_sessions(THRESHOLDS, "wine", 0.5)
    in_ppm = TWO_ODORANT_SETTINGS.replace(
        ODORANT_TEMPLATE.format("wine", "ppb", 0.1, 10000), ODORANT_TEMPLATE.format("wine", "ppm", 0.0001, 10)
    )
    unconverted, converted = (
        run_compare(water + wine, *ODORANT_OPTIONS),
        run_compare(water + wine, *ODORANT_OPTIONS, settings=in_ppm),
    )
    assert converted["comparisons"][0]["ratio"] == pytest.approx(unconverted["comparisons"][0]["ratio"], rel=0.02)
    assert converted["groups"][1]["threshold"] == pytest.approx(unconverted["groups"][1]["threshold"] / 1000, rel=0.02)


def test_unpaired_are_used_and_anosmics_are_separated(run_compare):
    thresholds = make_log10_thresholds(24)
    names = list(thresholds)
    water, wine = ({name: thresholds[name] for name in part} for part in (names[:13], names[11:]))
    (comparison,) = run_compare(
        simulate_sessions(water, "water") + simulate_sessions(wine, "wine", 1), *ODORANT_OPTIONS
    )["comparisons"]
    assert (comparison["people"], comparison["pairs"]) == (24, 2)
    assert_interval_contains(comparison, 10, 10)

    partly_anosmic = THRESHOLDS | dict.fromkeys(list(THRESHOLDS)[:8], ANOSMIC_LOG10_THRESHOLD)
    (comparison,) = run_compare(
        simulate_sessions(THRESHOLDS, "water") + simulate_sessions(partly_anosmic, "wine", 0.3), *ODORANT_OPTIONS
    )["comparisons"]
    assert (comparison["people"], comparison["tested"], comparison["range"]) == (6, 14, "within")
    assert_interval_contains(comparison, 2, 9)
    assert 0 < comparison["share_difference_lower"] < 8 / 14 < comparison["share_difference_upper"]
    assert comparison["other_share_above"] == pytest.approx(8 / 14, abs=0.08)


def test_censored_ratio_is_a_bound(run_compare):
    water, wine = simulate_sessions(THRESHOLDS, "water"), simulate_sessions(THRESHOLDS, "wine", 5)
    (comparison,) = run_compare(water + wine, *ODORANT_OPTIONS)["comparisons"]
    assert (comparison["range"], comparison["upper"], comparison["ratio"]) == ("above", None, comparison["lower"])
    assert 100 < comparison["lower"] < 10000 / 10**1.2
    assert "is at least" in comparison["sentence"]
    (comparison,) = run_compare(water + simulate_sessions(THRESHOLDS, "wine", 3.2), *ODORANT_OPTIONS)["comparisons"]
    assert (comparison["range"], comparison["upper"]) == ("above", None)
    assert 30 < comparison["lower"] < 10**3.2
    (comparison,) = run_compare(water + simulate_sessions(THRESHOLDS, "wine", -4), *ODORANT_OPTIONS)["comparisons"]
    assert (comparison["range"], comparison["lower"]) == ("below", None)
    assert 0.1 / 10**1.2 < comparison["upper"] < 0.03
    (comparison,) = run_compare(simulate_sessions(THRESHOLDS, "water", 6) + wine, *ODORANT_OPTIONS)["comparisons"]
    assert (comparison["range"], comparison["ratio"]) == ("unknown", None)


def test_groups_compare_with_first_or_reference(run_cli, tmp_path):
    cells = ["GG", "<b>AA", "gg ", "<b>aa", "AG", "AG"] * 3 + ["", " "]
    thresholds = make_log10_thresholds(20, sd=0.3)
    shifted = {
        name: threshold + 1.2 * ("<" in cell) for (name, threshold), cell in zip(thresholds.items(), cells, strict=True)
    }
    study_directory = create_comparison_study(tmp_path, simulate_sessions(shifted, "water"), Genotype=cells)
    result = run_cli("compare", "--study", study_directory, "--by", "genotype", "--json").json
    high, same = result["comparisons"]
    assert [
        (record["reference"], record["other"], record["people"], record["left_out"]) for record in (high, same)
    ] == [
        ("GG", "<b>AA", 12, 2),
        ("GG", "AG", 12, 2),
    ]
    assert high["lower"] > 2
    assert_interval_contains(high, 10**1.2, 50)
    assert_interval_contains(same, 1, 50)
    assert result["notes"][0] == "Left out: 2 people with no Genotype in panel.csv."
    assert result["notes"][1].startswith("wine was not compared")
    assert "<b>AA" not in Path(result["files"]["report"]).read_text(encoding="utf-8")
    other = run_cli("compare", "--study", study_directory, "--by", "genotype", "--reference", "<B>aa", "--json").json
    assert other["comparisons"][0]["ratio"] == pytest.approx(1 / high["ratio"], rel=1e-3)
    assert other["files"]["report"] != result["files"]["report"]


def test_covariate_gives_ratio_per_unit(run_compare):
    thresholds, ages = make_log10_thresholds(20, sd=0.25), range(20, 80, 3)
    trials = simulate_sessions(
        {name: threshold + 0.03 * (age - 50) for (name, threshold), age in zip(thresholds.items(), ages, strict=True)},
        "water",
    )
    result = run_compare(trials, "--by", "age", age=["n/a", "23,0", *ages[2:]])
    (comparison,) = result["comparisons"]
    assert (comparison["per_unit"], comparison["people"], comparison["left_out"]) == (True, 19, 1)
    assert_interval_contains(comparison, 10**0.03, 1.1)
    assert f"is {comparison['ratio']:.2f} times as high" in comparison["sentence"]
    by_copies = run_compare(trials, "--by", "copies", copies=[0, 1, 2, "1.0"] * 5)
    assert [record["other"] for record in by_copies["comparisons"]] == ["1", "2"]
    assert run_compare(trials, "--by", "dose", dose=[1, 2] * 9 + [2, 3])["comparisons"][0]["per_unit"]


def test_periods_count_per_panellist(run_compare):
    early, late = (dict(list(THRESHOLDS.items())[part::2]) for part in range(2))
    trials = simulate_sessions(early, "water", 0, 2, 0) + simulate_sessions(early, "water", -0.6, 2, 2)
    trials += simulate_sessions(late, "water", 0, 2, 4) + simulate_sessions(late, "water", -0.6, 2, 6)
    result = run_compare(trials, "--sessions", "1-2", "--sessions", "3-", "--count-per-panellist")
    (comparison,) = result["comparisons"]
    assert "it takes less to smell it" in Path(result["files"]["report"]).read_text(encoding="utf-8")
    assert (comparison["reference"], comparison["other"], comparison["pairs"]) == (
        "sessions 1 to 2",
        "sessions 3 onward",
        14,
    )
    assert comparison["upper"] < 0.7
    assert_interval_contains(comparison, 10**-0.6, 5)


def test_scope_filters_comparison(run_compare):
    first_group, second_group = (dict(list(THRESHOLDS.items())[part]) for part in (slice(5), slice(5, None)))
    trials = simulate_sessions(first_group, "water", cohort="B", date="2026-05-01") + simulate_sessions(
        first_group, "wine", cohort="B", date="2026-05-02"
    )
    trials += simulate_sessions(second_group, "water") + simulate_sessions(second_group, "wine")
    assert run_compare(trials, "--cohort", "a", "--sessions", "2")["comparisons"][0]["tested"] == 9
    dated = run_compare(trials, "--since", "2026-01-01")
    assert dated["comparisons"][0]["tested"] == 5
    assert dated["notes"] == ["Left out: 54 individual sessions stored without a date."]


@pytest.fixture(scope="module")
def invalid_study(tmp_path_factory):
    """A study in which every kind of comparison fails for a different reason."""
    first_group, second_group = make_log10_thresholds(8), {"Q1": 1, "Q2": 2}
    units = {"oil": "mg/kg", "beer": "ppb", "tea": "ppb", "cider": "ppb"}
    settings = TWO_ODORANT_SETTINGS + "".join(
        ODORANT_TEMPLATE.format(name, unit, 0.1, 10000) for name, unit in units.items()
    )
    trials = (
        simulate_sessions(first_group, "water", session_count=1)
        + simulate_sessions(second_group, "wine", session_count=1)
        + simulate_sessions({"P01": 1}, "beer", session_count=1)
    )
    trials += [
        trial._replace(correct=trial.concentration < 30)
        for trial in simulate_sessions(first_group, "cider", session_count=1)
    ]
    columns = {"sex": "FFFFFFFMMM", "site": "XXXXXXXXYY", "blank": [""] * 10, "age": [*range(30, 39), "40 y"]}
    return create_comparison_study(tmp_path_factory.mktemp("invalid"), trials, settings, **columns)


@pytest.mark.parametrize(
    ("options", "code", "details", "wording"),
    [
        ("", "missing_comparison", {}, "Say what to compare"),
        ("--odorant water", "missing_comparison", {}, ""),
        ("--odorant water --odorant Water", "duplicate_odorant", {}, "given twice"),
        ("--odorant water --odorant win", "unknown_odorant", {}, "Did you mean wine?"),
        ("--odorant water --odorant wine", "too_few_pairs", {"panellists": []}, "nobody in common"),
        ("--odorant water --odorant beer", "too_few_pairs", {"panellists": ["P01"]}, "one person in common (P01)"),
        ("--odorant water --odorant oil", "incompatible_units", {"units": ("ppb", "mg/kg")}, "do not convert"),
        ("--odorant water --odorant tea", "no_answers", {"odorant": "tea"}, ""),
        ("--odorant water --odorant cider", "negative_trend", {"odorant": "cider"}, "clearly fall"),
        ("--by sexx", "unknown_panel_column", {"column": "sexx"}, "to compare by. Did you mean sex?"),
        ("--by sex --odorant water", "group_too_small", {}, "a group of one: 'M' (P08)"),
        ("--by site --odorant water", "too_few_groups", {}, "holds only 'X'"),
        ("--by blank --odorant water", "too_few_groups", {}, "is empty"),
        ("--by age", "text_in_numeric_column", {"cells": {"Q2": "40 y"}}, "'40 y' for Q2"),
        ("--by sex --reference W", "unknown_column_value", {"value": "W"}, "The column holds: F, M."),
        ("--by sex --sessions 1 --sessions 2", "incompatible_parameter", {"parameter": "by"}, "one thing at a time"),
        ("--sessions 2-4 --sessions 1-2", "overlapping_periods", {}, "overlap"),
        ("--sessions 1 --sessions 2 --odorant water", "no_answers", {}, "no answers for water (session 2)"),
    ],
)
def test_invalid_comparison_is_rejected(invalid_study, run_cli, options, code, details, wording):
    assert_rejected(run_cli("compare", "--study", invalid_study, *options.split()), code, details, wording)
    assert not (invalid_study / "reports").exists()
