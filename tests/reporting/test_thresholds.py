"""The threshold report, through `planner posterior`."""

import io
import math
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from planner import __version__
from tests.support.lab import read_rows
from tests.support.report_checks import assert_rejected, index_panellists
from tests.support.synthetic_studies import SETTINGS, create_study, make_block, simulate_panel, simulate_panellist

WIDE_LEVELS = (0.1, 0.518, 2.68, 13.9, 72, 373, 1930, 10000)


@pytest.fixture
def study(tmp_path):
    """Two cohorts a decade and a half apart, with one panellist above the ladder and one below it."""
    trials = simulate_panel(8, 1, levels=WIDE_LEVELS) + simulate_panel(8, 2.5, "Q", 1, cohort="B", levels=WIDE_LEVELS)
    for day in range(1, 5):
        trials += make_block("High", "0+00+000", (1000,) * 2 + (10000,) * 6, day)
        trials += make_block("Low", "++++++++", (0.1,) * 6 + (1,) * 2, day)
    return create_study(tmp_path / "study", trials, untested_panellists=["Late"])


def test_json_has_public_keys_and_files(run_cli, study):
    result = run_cli("posterior", "--study", study, "--json").json
    panellists, (group,) = index_panellists(result), result["groups"]
    assert len(panellists) == 18
    for person in panellists.values():
        assert (person["odorant"], person["trials"]) == ("rose", 32)
        assert 0 < person["lower"] < person["threshold"] < person["upper"] < math.inf
    assert [panellists[name]["range"] for name in ("Low", "P01", "High")] == ["below", "within", "above"]
    assert group["lower"] < group["threshold"] < group["upper"]
    assert (group["range"], group["above"], group["below"], group["waiting"]) == ("within", 1, 1, ["Late"])
    assert group["log10_sd"] > 0.5 and group["log10_sd_is_lower_bound"]
    assert result["files"]["html"] == str(study / "reports" / "thresholds.html")

    exported = read_rows(result["files"]["csv"])
    assert [float(row["threshold"]) for row in exported] == [person["threshold"] for person in panellists.values()]
    assert all(row["own_threshold"] != row["threshold"] for row in exported)
    assert len(read_rows(result["files"]["trials_csv"])) == 18 * 32
    assert float(read_rows(result["files"]["groups_csv"])[0]["threshold"]) == group["threshold"]


def test_unpooled_estimates_match_pooling_off(run_cli, study):
    pooled = index_panellists(run_cli("posterior", "--study", study, "--json").json)
    (study / "study.yaml").write_text(SETTINGS + "pooling: false\n", encoding="utf-8")
    for name, unpooled in index_panellists(run_cli("posterior", "--study", study, "--json").json).items():
        assert unpooled["threshold"] == unpooled["own_threshold"] == pytest.approx(pooled[name]["own_threshold"])


def test_terminal_censors_values_beyond_ladder(run_cli, study):
    output = run_cli("posterior", "--study", study).stdout
    lines = {line.split()[0]: line for line in output.splitlines() if line}
    assert re.match(r"High +> 10000 .*> 10000 .*>  ", lines["High"])
    assert re.match(r"Low +< 0.1 +< 0.1 .* <", lines["Low"])
    text = " ".join(output.split())
    assert "1 above 10000 ppb and 1 below 0.1 ppb" in text
    assert "SD between people: at least" in text
    assert "in ppb detected 50% of the time" in text
    assert "No answers yet from Late" in text


def test_cohort_filter_changes_group_but_not_panellists(run_cli, study):
    full_result = run_cli("posterior", "--study", study, "--json").json
    part = run_cli("posterior", "--study", study, "--cohort", "b", "--json").json
    assert list(index_panellists(part)) == [f"Q{number:02}" for number in range(1, 9)]
    assert all(person == index_panellists(full_result)[name] for name, person in index_panellists(part).items())
    assert part["groups"][0]["threshold"] > 2 * full_result["groups"][0]["threshold"]
    assert len(read_rows(full_result["files"]["csv"])) == 18


def test_odorants_are_reported_separately(run_cli, tmp_path):
    settings = SETTINGS + "".join(f"  {name}: {{unit: ppb, lowest: 1, highest: 3000}}\n" for name in ("a/b", "musk"))
    study = create_study(tmp_path, simulate_panel(3) + simulate_panel(2, odorant="a/b"), settings)
    result = run_cli("posterior", "--study", study, "--json").json
    assert [(group["odorant"], group["people"]) for group in result["groups"]] == [("rose", 3), ("a/b", 2)]
    assert "no answers to analyse for musk" in run_cli("posterior", "--study", study).stdout
    single_result = run_cli("posterior", "--study", study, "--odorant", "A/B", "--json").json
    assert len(single_result["panellists"]) == 2
    assert {Path(path).parent for path in single_result["files"].values()} == {study / "reports"}


def test_unanswered_study_has_keys_and_files(run_cli, tmp_path):
    study = create_study(tmp_path, [], untested_panellists=["P01"])
    result = run_cli("posterior", "--study", study, "--json").json
    assert (result["panellists"], result["groups"], read_rows(result["files"]["csv"])) == ([], [], [])
    assert "no answers" in (study / "reports" / "thresholds.html").read_text(encoding="utf-8")
    assert "no answers from P01" in run_cli("posterior", "--study", study, "--panellist", "p01").stdout


def test_panellist_detail(run_cli, study):
    (person,) = run_cli("posterior", "--study", study, "--panellist", "q03", "--json").json["panellists"]
    assert [record["sessions"] for record in person["history"]] == [0, 1, 2, 3, 4]
    interval_ratios = [record["upper"] / record["lower"] for record in person["history"]]
    assert interval_ratios[0] > interval_ratios[1] > interval_ratios[4] == person["upper"] / person["lower"]
    output = run_cli("posterior", "--study", study, "--panellist", "Q03").stdout
    assert "From own answers alone" in output and "Cohort B, session 4" in output and "P01" not in output
    assert "Panellist Q03 in depth" in (study / "reports" / "thresholds.html").read_text(encoding="utf-8")


def test_definition_shifts_thresholds(run_cli, study):
    low, d_prime, default, high = (
        run_cli("posterior", "--study", study, "--definition", text, "--json").json
        for text in ("0,1", "d'", "50", "90%")
    )
    for get_record in (lambda result: result["groups"][0], lambda result: index_panellists(result)["P02"]):
        assert (
            get_record(low)["threshold"]
            < get_record(d_prime)["threshold"]
            < get_record(default)["threshold"]
            < get_record(high)["threshold"]
        )
        assert [get_record(result)["definition"] for result in (low, d_prime)] == ["10% detected", "d' = 1"]
    fixed = [index_panellists(result)["P02"] for result in (default, high)]
    log10_shift = math.log10(fixed[1]["ml_fixed_threshold"] / fixed[0]["ml_fixed_threshold"])
    assert log10_shift == pytest.approx(fixed[0]["ml_fixed_width"] / 2)
    assert len({result["files"]["html"] for result in (low, d_prime, default, high)}) == 4


def test_failed_ml_fit_gives_reason(run_cli, study):
    record = index_panellists(run_cli("posterior", "--study", study, "--json").json)["Low"]
    assert (record["ml_threshold"], record["ml_status"]) == (None, "no fit: too few misses")
    output = run_cli("posterior", "--study", study, "--maximum-likelihood", "--fixed-width", "0.7").stdout
    assert re.search("Low +no fit: too few misses +no fit", output) and "Width fixed at 0.7" in output


def test_flags_appear_in_all_outputs(run_cli, tmp_path):
    trials = [trial for trial in simulate_panel(10) if trial.session != 3]
    trials += [trial for trial in simulate_panel(10, 99, seed=5) if trial.session == 3]
    trials += [trial for day in (1, 2, 3) for trial in make_block("Reversed", "++++0000", session=day, cohort="B")]
    biased_trials = [trial for day in (1, 2, 3) for trial in make_block("Biased", "000+++++", session=day, cohort="C")]
    trials += [trial._replace(target_position=2, chosen_position=2 if trial.correct else 3) for trial in biased_trials]
    study = create_study(tmp_path, trials)
    result = run_cli("posterior", "--study", study, "--json").json
    panellists = index_panellists(result)
    assert "falling" in panellists["Reversed"]["flags"]
    assert (panellists["Biased"]["flags"], panellists["Biased"]["favoured_position"]) == (["position"], 3)
    assert [(flag["cohort"], flag["session"], flag["flag"]) for flag in result["groups"][0]["session_flags"]] == [
        ("A", 3, "chance")
    ]
    for output in (
        run_cli("posterior", "--study", study).stdout,
        (study / "reports/thresholds.html").read_text("utf-8"),
    ):
        assert "Check cohort A, session 3" in output and "position (1 person)" in output


def test_ladder_advice_is_printed(run_cli, tmp_path):
    study = create_study(tmp_path, simulate_panel(6, 4.2, levels=WIDE_LEVELS))
    assert "set 'highest: 160000'" in " ".join(run_cli("posterior", "--study", study).stdout.split())


def test_threshold_at_grid_edge_is_flagged(run_cli, tmp_path):
    settings = SETTINGS.replace("}", ", prior: {threshold: {min: 1, max: 10, points: 5}}}")
    study = create_study(tmp_path, make_block("P01", "000000++"), settings)
    assert "edge" in run_cli("posterior", "--study", study, "--json").json["panellists"][0]["flags"]


@pytest.mark.parametrize(
    "extra",
    [
        ", prior: {threshold: {min: 30, max: 30}, width: 1, day_to_day_sd: 0}}",
        ", prior: {width: {points: 40}, lapse: [0, 0.05]}}\nfamily: gumbel\nprotocol: triangle",
        ", levels: [9]}\nsession: {max_repeats: 8}",
        ", levels: continuous}\nfamily: gaussian\nsession: {trials: 1}",
    ],
)
def test_unusual_settings_are_reported(run_cli, tmp_path, extra):
    study = create_study(tmp_path, simulate_panel(2) + make_block("One", "+", (9,)), SETTINGS.replace("}", extra))
    for definition in ("50%", "d-prime"):
        result = run_cli("posterior", "--study", study, "--definition", definition, "--json").json
        assert [person["trials"] for person in result["panellists"]] == [32, 32, 1]
        assert not re.search(r"\b(nan|inf)\b", Path(result["files"]["html"]).read_text(encoding="utf-8"))
    assert "One" in run_cli("posterior", "--study", study).stdout
    assert "Best" in run_cli("astm-baseline", "--study", study, "--html").stdout


def test_long_history_is_subsampled(run_cli, tmp_path):
    study = create_study(tmp_path, simulate_panellist("P01", 1.73, np.random.default_rng(0), session_count=40))
    (person,) = run_cli("posterior", "--study", study, "--panellist", "P01", "--json").json["panellists"]
    assert [record["sessions"] for record in person["history"]] == [0, 1, 2, 4, 8, 16, 32, 40]
    assert person["lower"] < 10**1.73 < person["upper"] < 2.6 * person["lower"]


@pytest.mark.parametrize("command", [["posterior"], ["astm-baseline", "--html"]])
def test_user_text_is_escaped_on_windows_console(run_cli, tmp_path, monkeypatch, command):
    names = ["<script>x</script>", "=1+1", "[bold]李[/bold]", "A name " * 9 + "that goes on"]
    monkeypatch.chdir(create_study(tmp_path, [trial for name in names for trial in make_block(name, "0+0+++++")]))
    stream = io.TextIOWrapper(io.BytesIO(), "cp1252")
    with monkeypatch.context() as patched:
        patched.setenv("COLUMNS", "80")
        patched.setattr(sys, "stdout", stream)
        assert run_cli(*command).exit_code == 0
    stream.seek(0)
    output = stream.read()
    assert max(map(len, output.splitlines())) <= 80 and "[bold]" in output and "\x1b" not in output
    files = run_cli(*command, "--json").json["files"]
    assert [row["panellist"] for row in read_rows(files["csv"])][:3] == [names[0], "'=1+1", names[2]]
    page = Path(files["html"]).read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page and not re.search(r"<script|<link|src=|url\(|http", page)


@pytest.mark.parametrize(
    ("options", "code", "details", "wording"),
    [
        (["--definition", "100%"], "invalid_value", {"parameter": "definition"}, "from 0.1% to 99.9%"),
        (["--definition", "1"], "invalid_value", {"parameter": "definition"}, ""),
        (["--percentile", "100"], "invalid_value", {"parameter": "percentile"}, "from 0.1% to 99.9%"),
        (["--percentile", "0.1"], "ambiguous_value", {"parameter": "percentile"}, "could be 0.1% or 10%"),
        (["--at", "0"], "invalid_value", {"parameter": "at"}, "a concentration above 0"),
        (["--at", "1,000"], "invalid_value", {"parameter": "at"}, "--at 1,000: "),
        (["--limit", "nan"], "invalid_value", {"parameter": "limit"}, ""),
        (["--limit", "5 mM"], "incompatible_unit", {"parameter": "limit"}, "rose is in ppb, and mM does not convert"),
        (["--sessions", "4-2"], "invalid_session_range", {"text": "4-2"}, "a rising range"),
        (["--sessions", "0"], "invalid_session_range", {"text": "0"}, ""),
        (["--sessions", "5-"], "empty_period", {"sessions": [1, 2, 3, 4]}, "the sessions with answers are 1, 2, 3, 4"),
        (["--sessions", "5-", "--count-per-panellist"], "empty_period", {}, "nobody has sat more than 4 sessions"),
        (["--since", "03/04/2026"], "ambiguous_date", {"candidates": ("2026-04-03", "2026-03-04")}, ""),
        (["--until", "2026-02-30"], "invalid_date", {"parameter": "until"}, ""),
        (["--since", "2026-05-01", "--until", "2026-04-01"], "reversed_dates", {}, "is after --until"),
        (["--since", "2026-05-01"], "no_dated_answers", {}, "no stored answer has a date"),
        (["--fixed-width", "nan"], "invalid_value", {"parameter": "fixed_width"}, "give a width"),
        (["--panellist", "P10"], "unknown_panellist", {}, "Did you mean P01"),
        (["--cohort", "Z"], "unknown_cohort", {}, "no cohort 'Z'"),
        (["--odorant", "rise"], "unknown_odorant", {}, "Did you mean rose"),
    ],
)
def test_invalid_option_writes_nothing(run_cli, study, options, code, details, wording):
    assert_rejected(run_cli("posterior", "--study", study, *options), code, details, wording)
    assert not (study / "reports").exists()


def test_page_has_all_parts(run_cli, study):
    run_cli("posterior", "--study", study)
    page = (study / "reports" / "thresholds.html").read_text(encoding="utf-8")
    assert page.count('aria-label="Answers and fitted curve"') == 18
    ranked = re.findall(r"<tr><th>(\w+)</th><td>[AB]</td>", page)
    assert (ranked[0], ranked[-1], len(ranked)) == ("Low", "High", 18)
    for part in ("distribution of thresholds", "session by session", "posterior of threshold and width"):
        assert re.search(f'aria-label="[^"]*{part}"', page)
    assert f"The analysis used planner {__version__}" in page
    assert "576 trials in 72 individual sessions" in page and "72 individual sessions with no stored plan" in page


def test_posterior_loads_no_slow_library(study):
    script = (
        "import sys\nfrom planner.cli.app import build_app\n"
        "build_app(['posterior'])(['posterior'], standalone_mode=False)\n"
        "sys.exit(str({'scipy', 'matplotlib', 'joblib'} & set(sys.modules) or ''))"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=study, capture_output=True).stderr.strip() == b""


def test_skipped_and_excluded_trials_are_omitted_and_counted(run_cli, tmp_path):
    excluded_trials = [trial._replace(excluded=True) for trial in make_block("P01", "00000000", session=2)]
    results = [
        run_cli("posterior", "--study", create_study(tmp_path / name, trials), "--json").json
        for name, trials in {
            "all": make_block("P01", "00+++++?") + excluded_trials,
            "used": make_block("P01", "00+++++?")[:7],
        }.items()
    ]
    assert results[0]["panellists"][0]["threshold"] == results[1]["panellists"][0]["threshold"]
    assert [row["correct"] for row in read_rows(results[0]["files"]["trials_csv"])] == [*"0011111", ""]
    page = Path(results[0]["files"]["html"]).read_text(encoding="utf-8")
    assert "7 trials in 1 individual session" in page
    assert "1 further trial was skipped and 8 further trials were excluded" in page
