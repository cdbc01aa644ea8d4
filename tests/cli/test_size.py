"""`planner size`, with smaller simulation pools than the defaults."""

import math
import re
from pathlib import Path

import pytest

from planner.errors import InvalidInputError, NotFoundError
from planner.simulation import sample_size, sample_size_pool
from tests.support.comparison_studies import (
    TWO_ODORANT_SETTINGS,
    create_comparison_study,
    make_log10_thresholds,
    simulate_sessions,
)


@pytest.fixture
def _small_pools(monkeypatch):
    monkeypatch.setattr(sample_size, "_POOL_SIZE", 80)
    monkeypatch.setattr(sample_size, "_E679_POOL_SIZE", 2000)
    monkeypatch.setattr(sample_size, "MAX_SESSIONS", 2)
    monkeypatch.setattr(sample_size_pool, "_PLANNED_PANELLIST_COUNT", 10)


def test_group_size_matches_simulated_studies(run_cli, tmp_path, monkeypatch):
    monkeypatch.setattr(sample_size, "MAX_SESSIONS", 1)
    (tmp_path / "study.yaml").write_text("format: 1\nodorants: {x: {unit: ppb, lowest: 1, highest: 1000000}}", "utf-8")
    (tmp_path / "panel.csv").write_text("panellist\nP01\n", "utf-8")
    (option,) = run_cli("size", "--study", tmp_path, "--ratio", 5, "--groups", "--json").json["options"]
    # Whole simulated studies of 100 people have 71% power, and those of 140 have 81%.
    assert 100 < option["people"] < 160


@pytest.mark.usefixtures("_small_pools")
def test_paired_size_outside_study(run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run_cli("size", "--ratio", "0,5", "--json").json
    one_session, two_sessions = result["options"]
    assert (result["panel"], result["power"], result["files"], list(tmp_path.iterdir())) == ("assumed", 0.8, {}, [])
    # Whole simulated studies need about 36 people, and E679 about 67.
    assert 22 < two_sessions["people"] < 55 < two_sessions["e679_people"] < 85
    assert one_session["people"] > 1.5 * two_sessions["people"]
    assert two_sessions["glasses"] == two_sessions["people"] * 2 * 2 * 8 * 3
    assert result["sentence"].startswith(
        f"To show a ratio of 0.5 with 80% power, test {two_sessions['people']} people for 2"
    )


@pytest.mark.usefixtures("_small_pools")
def test_size_uses_fitted_or_assumed_panel(run_cli, tmp_path):
    study_directory = create_comparison_study(
        tmp_path,
        simulate_sessions(make_log10_thresholds(30, sd=0.3), "wine"),
        TWO_ODORANT_SETTINGS + "session: {blocks: astm}\n",
    )
    fitted = run_cli("size", "--study", study_directory, "--ratio", 2, "--groups", "--power", "90%", "--json").json
    assert (fitted["odorant"], fitted["panel"], fitted["power"]) == ("wine", "fitted", 0.9)
    assert 0.2 < float(re.search(r"an SD of ([\d.]+) log10", fitted["assumptions"][0])[1]) < 0.6
    option = fitted["options"][1]
    assert option["glasses"] == option["people"] * 2 * 8 * 3
    assert option["people"] < 4 * (3.24 * 0.8 / math.log10(2)) ** 2
    assert f"{option['glasses']:,}" in Path(fitted["files"]["report"]).read_text(encoding="utf-8")

    assumed = run_cli("size", "--study", study_directory, "--within", 2, "--sd", 0.7, "--json").json
    assert "not fitted to the 30 people" in assumed["assumptions"][1]
    assert 1 < assumed["options"][1]["people"] / (1.96 * 0.7 / math.log10(2)) ** 2 < 3.2
    too_narrow = run_cli("size", "--study", study_directory, "--within", 1.05, "--json").json
    assert too_narrow["options"][1]["people"] is None
    assert any("no number of people" in note for note in too_narrow["assumptions"])


@pytest.mark.parametrize(
    ("options", "code", "parameter"),
    [
        ("", "missing_parameter", "ratio"),
        ("--ratio 1", "zero_effect", "ratio"),
        ("--ratio nan", "invalid_value", "ratio"),
        ("--ratio 1,000", "ambiguous_value", "ratio"),
        ("--ratio 2 --power 100", "invalid_value", "power"),
        ("--ratio 2 --power 0.9%", "invalid_value", "power"),
        ("--ratio 2 --within 2", "incompatible_parameter", "ratio"),
        ("--within 0.5", "invalid_value", "within"),
        ("--ratio 2 --groups --ratio-sd 0.2", "incompatible_parameter", "ratio_sd"),
    ],
)
def test_size_rejects_invalid_options(run_cli, options, code, parameter):
    result = run_cli("size", *options.split())
    assert result.exit_code == 1
    assert isinstance(result.error, InvalidInputError)
    assert (result.error.code, result.error.details["parameter"]) == (code, parameter)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "Say what the study should show"),
        ("--ratio 1", "--ratio 1 is no difference"),
        ("--ratio 1,000", "decimals or thousands"),
        ("--within 0.5", "--within 0.5: give a factor above 1"),
        ("--ratio 2 --within 2", "--ratio cannot go with --within"),
    ],
)
def test_size_error_wording(run_cli, options, message):
    assert message in run_cli("size", *options.split()).stderr


def test_size_rejects_missing_study(run_cli):
    assert isinstance(run_cli("size", "--ratio", 2, "--study", "nowhere").error, NotFoundError)
