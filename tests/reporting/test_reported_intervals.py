"""Properties of every reported interval, and estimates that the answers do not inform."""

import numpy as np
import pytest

from planner import Engine
from tests.support.lab import SETTINGS as PLANNED_SETTINGS
from tests.support.lab import fill_entry_rows, read_rows
from tests.support.synthetic_studies import (
    SERIES,
    SETTINGS,
    create_study,
    make_block,
    simulate_panel,
    simulate_panellist,
)


def add_prior(prior):
    return SETTINGS.replace("}", f", prior: {prior}}}")


STUDY_FILES = [SETTINGS, SETTINGS + "pooling: false\n", add_prior("{day_to_day_sd: [0, 0.6], width: [0.3, 3]}")]


def iterate_records(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from iterate_records(child)


def check_intervals(record):
    """Assert that each estimate in `record` is inside its bounds and each threshold bound has a range.

    Return the number of intervals checked.
    """
    checked_count = 0
    for prefix in (key.removesuffix("lower") for key in record if key == "lower" or key.endswith("_lower")):
        names = [prefix.removesuffix("_"), f"{prefix}threshold", f"{prefix}ratio", f"{prefix}value"]
        name = next(name for name in names if name in record)
        values = [record[key] for key in (f"{prefix}lower", name, f"{prefix}upper")]
        numbers = [float(value) for value in values if value not in (None, "")]
        assert numbers == sorted(numbers), (name, values)
        if name.endswith(("threshold", "odour_activity_value")):
            for key in ("range", "lower_range", "upper_range"):
                assert bool(record[prefix + key]) == bool(numbers), prefix + key
        checked_count += len(numbers) == 3
    return checked_count


@pytest.mark.parametrize("seed", range(6))
def test_estimates_lie_inside_intervals(run_cli, tmp_path, seed):
    rng = np.random.default_rng(seed)
    log10_thresholds = [*rng.normal(1.7, 0.4, 3), *rng.choice([-3, 0, 3.5, 9], rng.integers(4))]
    trials = [
        trial
        for index, value in enumerate(log10_thresholds)
        for trial in simulate_panellist(f"P{index}", value, rng, rng.integers(2, 6), SERIES * rng.choice([1, 8]))
    ]
    study = create_study(tmp_path / "study", trials, STUDY_FILES[seed % 3])
    options = ["--at", "20", "--panellist", "P0", "--definition", ["50%", "75%"][seed % 2]]
    for arguments in (["posterior", *options], ["compare", "--sessions", "1", "--sessions", "2-"]):
        result = run_cli(*arguments, "--study", study, "--json").json
        exports = [read_rows(path) for path in result["files"].values() if path.endswith(".csv")]
        assert sum(map(check_intervals, iterate_records([result, exports]))) >= 10


@pytest.mark.parametrize("seed", range(4))
def test_engine_estimates_lie_inside_intervals(tmp_path, seed):
    rng = np.random.default_rng(seed)
    model_engine = Engine.from_function(
        lambda x, threshold, lapse: 0.5 + (0.5 - lapse) / (1 + np.exp(4 * (threshold - x))),
        stimuli={"x": [0, 1, 2, 3, 4]},
        parameters={"threshold": {"min": 0, "max": 4, "points": 5}, "lapse": [0, 0.3]},
    )
    (tmp_path / "study.yaml").write_text(add_prior("{threshold: {min: 1, max: 1000, points: 4}, change: 0}"), "utf-8")
    study_engine = Engine.from_file(tmp_path / "study.yaml")
    for _ in range(25):
        levels = rng.integers(0, 4, 6)
        responses = (levels >= seed) | (rng.random(6) < 0.4)
        model_engine.update(levels, responses.astype(int))
        study_engine.update(10.0**levels, responses.astype(int))
        estimates = [*model_engine.estimate().values(), study_engine.estimate()]
        assert all(estimate.lower <= estimate[0] <= estimate.upper for estimate in estimates), estimates


def run_posterior(run_cli, directory, trials, settings=SETTINGS):
    result = run_cli("posterior", "--study", create_study(directory, trials, settings), "--json").json
    return result["panellists"], result["groups"][0]


def test_lapse_interval_starts_at_lowest_lapse(run_cli, tmp_path):
    panellists, _ = run_posterior(run_cli, tmp_path, simulate_panel(5, session_count=8))
    assert min(person["lapse_lower"] for person in panellists) == 0.02
    assert min(person["lapse_upper"] for person in panellists) < 0.03


@pytest.mark.parametrize(("level_count", "is_known"), [(8, True), (4, False)])
def test_censored_session_is_not_precise(run_cli, tmp_path, level_count, is_known):
    levels = SERIES[:level_count] * 40
    settings = add_prior("{day_to_day_sd: 0.6}").replace("10000", str(levels[-1]))
    (person,), _ = run_posterior(
        run_cli, tmp_path, simulate_panellist("P1", 1.35, np.random.default_rng(0), 1, levels), settings
    )
    assert person["day_upper_range"] == ("within" if is_known else None)


@pytest.mark.parametrize("is_counted", [False, True])
def test_carry_over_needs_serving_order(run_cli, tmp_path, is_counted):
    _, group = run_posterior(
        run_cli, tmp_path, [trial._replace(is_from_counts=is_counted) for trial in simulate_panel(4)]
    )
    assert [group[key] is None for key in ("carry_over", "carry_over_upper", "carry_over_chance")] == [is_counted] * 3
    assert ("Carry-over" in " ".join(group["summary"])) != is_counted
    assert ("adaptation" in group["methods"]) != is_counted


@pytest.mark.parametrize("session_count", [1, 2])
def test_day_to_day_variation_needs_repeated_sessions(run_cli, tmp_path, session_count):
    panellists, group = run_posterior(run_cli, tmp_path, simulate_panel(4, session_count=session_count))
    assert {person["day_to_day_sd"] is None for person in panellists} == {session_count == 1}
    assert (group["off_days"] is None) == (session_count == 1)


def test_guesses_inform_no_curve_or_nuisance_effect(run_cli, tmp_path):
    panellists, group = run_posterior(run_cli, tmp_path, simulate_panel(3, center=9, levels=(1.0, 100.0, 10000.0) * 8))
    assert {person[key] for person in panellists for key in ("width", "lapse", "careless_chance")} == {None}
    assert group["careless_share"] is None and group["carry_over"] is None


def test_one_panellist_gives_no_sd(run_cli, tmp_path):
    _, group = run_posterior(run_cli, tmp_path, simulate_panel(1))
    assert group["log10_sd"] is None and group["threshold"]


def test_detected_proportion_is_not_negative(run_cli, tmp_path):
    study = create_study(tmp_path, make_block("P1", "00+0++++") + make_block("P2", "000+++++"))
    pooled = run_cli("astm-baseline", "--study", study, "--json").json["groups"][0]["pooled"]
    assert pooled["detected"] == pytest.approx([0, 0, 0.25, 0.25, 1, 1, 1, 1])
    assert "-50%" not in run_cli("astm-baseline", "--study", study).stdout


@pytest.mark.parametrize("source", ["entry sheet", "own block", "every solution", "one solution", "part of block"])
def test_methods_claims_only_planned_blocks(create_lab, source):
    lab = create_lab(settings=PLANNED_SETTINGS)
    plan = lab("design")
    planned_block = plan["blocks"]["P03"]
    levels = {
        "every solution": plan["solutions"] * 3,
        "one solution": planned_block[-1:] * 8,
        "part of block": planned_block[:5],
    }.get(source, planned_block)
    rows = [{"panellist": "P03", "session": 1, "concentration": level, "correct": int(level > 9)} for level in levels]
    lab.ingest_sheet(fill_entry_rows(plan) if source == "entry sheet" else rows)
    methods = lab("posterior")["groups"][0]["methods"]
    is_planned = source in ("entry sheet", "own block")
    assert ("chosen beforehand" in methods, "glass held" in methods) == (is_planned, is_planned)


@pytest.mark.parametrize("date", ["", "2020-01-15"])
def test_series_older_than_its_plan_is_not_planned(lab, date):
    levels = lab("design")["blocks"]["P03"]
    rows = [{"panellist": "P03", "session": 1, "concentration": level, "correct": int(level > 9)} for level in levels]
    lab.ingest_sheet(rows, *(["--date", date] if date else []))
    assert ("glass held" in lab("posterior")["groups"][0]["methods"]) == (not date)
