"""The E679 report, through `planner astm-baseline`."""

import re
from pathlib import Path

import pytest

from tests.support.report_checks import assert_rejected, index_panellists
from tests.support.synthetic_studies import SERIES, SETTINGS, create_study, make_block, simulate_panel

# The expected BET of each pattern of responses at `SERIES`.
REFERENCE_BETS = {
    "000+++++": 15.588,
    "++++++++": 0.577,
    "0+0+0+++": 140.296,
    "+++++++0": 3787.995,
    "00+00+++": 140.296,
    "0+++++++": 1.732,
}
ADAPTIVE_LEVELS = (2, 2, 8, 16, 16, 32, 128, 512)
REFERENCE_SETTINGS = """format: 1
odorants:
  x:
    unit: ppb
    lowest: 1
    highest: 10
    prior:
      threshold: {min: 1, max: 10, points: 11}
      width: {min: 0.02197225, max: 2.1972246, points: 11}
      lapse: 0.0001
      day_to_day_sd: 0
"""


def make_reference_trials():
    return [trial for number, marks in enumerate(REFERENCE_BETS, 1) for trial in make_block(f"P{number}", marks)]


def write_wide_sheet(directory):
    """Write the reference responses, and return the arguments that read them; as do the next two functions."""
    lines = [
        "panellist,1,3,9,27,81,243,729,2187",
        *(f"P{number},{','.join(marks)}" for number, marks in enumerate(REFERENCE_BETS, 1)),
    ]
    (directory / "old.csv").write_text("\n".join(lines), encoding="utf-8")
    return [directory / "old.csv"]


def write_long_sheet(directory):
    lines = [
        f"{trial.panellist};{trial.concentration:g};{trial.correct:d}" for trial in reversed(make_reference_trials())
    ]
    (directory / "old.csv").write_text("\n".join(["Nose;Dose;Hit", *lines]), encoding="utf-8")
    return [
        directory / "old.csv",
        *("--column=" + pair for pair in ("panellist=Nose", "concentration=Dose", "correct=Hit")),
    ]


def write_study(directory):
    return ["--study", create_study(directory, make_reference_trials())]


@pytest.mark.parametrize("write_source", [write_wide_sheet, write_long_sheet, write_study])
def test_reference_bets(run_cli, tmp_path, write_source):
    arguments = write_source(tmp_path)
    result = run_cli("astm-baseline", *arguments, "--json").json
    people, (group,) = result["panellists"], result["groups"]
    assert [person["bet"] for person in people] == pytest.approx(list(REFERENCE_BETS.values()), abs=5e-4)
    assert all(person["last_miss"] == person["bet"] for person in people)
    assert [person["flags"] for person in people] == [[], ["below"], [], ["above"], [], []]
    assert (group["bet"], group["log10_sd"]) == pytest.approx((32.425, 1.4046), abs=3e-4)
    assert (group["below"], group["above"]) == (1, 1)
    assert group["pooled"]["correct"] == [2, 4, 4, 5, 4, 6, 6, 5]
    # Two thirds are right at both 3 and 9, which is half of them once guessing is allowed for.
    assert group["pooled"]["threshold"] == pytest.approx(27**0.5)
    output = run_cli("astm-baseline", *arguments).stdout
    assert re.search(r"P4 +1 +(\+ +){7}0 +3788 +above", output) and "Group BET: 32.4" in output
    assert (tmp_path / "reports").exists() == (write_source is write_study)


def test_sheet_takes_unit_and_protocol_options(run_cli, tmp_path):
    (group,) = run_cli(
        "astm-baseline", *write_wide_sheet(tmp_path), "--unit", "ng/L", "--protocol", "2afc", "--json"
    ).json["groups"]
    assert (group["unit"], group["pooled"]["detected"][1]) == ("ng/L", pytest.approx(1 / 3))


def test_panellist_bet_excludes_adaptive_blocks(run_cli, tmp_path):
    trials = make_block("Both", "000+++++") + make_block("Both", "00000+++", session=2)
    trials += make_block("Both", "0+0+++++", ADAPTIVE_LEVELS, session=3) + make_block(
        "Only", "00000+++", ADAPTIVE_LEVELS
    )
    study = create_study(tmp_path, trials)
    result = run_cli("astm-baseline", "--study", study, "--json").json
    both, only = result["panellists"]
    assert both["bet"] == pytest.approx(3**3.5) == result["groups"][0]["bet"]
    assert both["last_miss"] == pytest.approx((3**7 * 128**0.5) ** (1 / 3))
    assert (only["bet"], only["last_miss"]) == (None, pytest.approx(512**0.5))
    assert result["groups"][0]["log10_sd"] is None
    output = run_cli("astm-baseline", "--study", study).stdout
    assert "Last miss (not E679)" in output and "Outside the standard: 2 blocks" in output


@pytest.mark.parametrize(("blocks", "is_series"), [("individual", False), ("astm", True)])
def test_planned_block_is_series_only_if_planned_as_one(run_cli, tmp_path, blocks, is_series):
    """With three levels and no repeats, the adaptive block has even steps too. The settings change afterwards."""
    settings = SETTINGS.replace("}", ", levels: [10, 100, 1000]}") + "session: {trials: 3, max_repeats: 1, blocks: %s}"
    study = create_study(tmp_path, [], settings % blocks, untested_panellists=["P1"])
    levels = run_cli("design", "--study", study, "--json").json["blocks"]["P1"]
    lines = [f"P1,1,{level},{mark}" for level, mark in zip(levels, "011", strict=True)]
    (study / "day.csv").write_text("\n".join(["panellist,session,concentration,correct", *lines]), encoding="utf-8")
    assert run_cli("ingest", study / "day.csv", "--study", study).exit_code == 0
    (study / "study.yaml").write_text(settings.replace("10000", "90000") % "shared", encoding="utf-8")
    (person,) = run_cli("astm-baseline", "--study", study, "--json").json["panellists"]
    assert (person["bet"] is not None) == is_series
    page = Path(run_cli("posterior", "--study", study, "--json").json["files"]["html"]).read_text(encoding="utf-8")
    assert ("formed a fixed ascending series" in page) == is_series


def test_missing_answer_is_flagged_if_it_matters(run_cli, tmp_path):
    gap = [trial for trial in make_block("Gap", "000+?+++") if trial.correct is not None]
    study = create_study(tmp_path, make_block("Blank", "000+?+++") + make_block("Harmless", "0?0+++++") + gap)
    people = index_panellists(run_cli("astm-baseline", "--study", study, "--json").json)
    assert {name: person["flags"] for name, person in people.items()} == {
        "Blank": ["missing"],
        "Harmless": [],
        "Gap": ["missing"],
    }
    assert [person["bet"] for person in people.values()] == pytest.approx([15.588] * 3, abs=5e-4)
    assert "missing (or 140.3)" in run_cli("astm-baseline", "--study", study).stdout


def test_repeated_series_in_session_is_split(run_cli, tmp_path):
    study = create_study(tmp_path, make_block("P1", "000+++++00000+++", SERIES * 2))
    (person,) = run_cli("astm-baseline", "--study", study, "--json").json["panellists"]
    assert (person["series"], person["bet"]) == (2, pytest.approx(3**3.5))


def test_different_series_have_no_pooled_threshold(run_cli, tmp_path):
    doubled = tuple(2 * level for level in SERIES)
    study = create_study(tmp_path, make_block("P1", "000+++++") + make_block("P2", "000+++++", doubled, cohort="B"))
    assert run_cli("astm-baseline", "--study", study, "--json").json["groups"][0]["pooled"] is None
    (group,) = run_cli("astm-baseline", "--study", study, "--cohort", "B", "--json").json["groups"]
    assert group["bet"] == pytest.approx(2 * 15.588, abs=1e-3) and 18 < group["pooled"]["threshold"] < 54


def test_unanswered_study_gets_reference_errors(run_cli, tmp_path):
    study = create_study(tmp_path, [], REFERENCE_SETTINGS, untested_panellists=["P1"])
    result = run_cli(
        "astm-baseline", "--study", study, "--series", "1.089, 1.44 1.905;2.519,3.332,4.407,5.829,7.709", "--json"
    ).json
    configured, extra, best = result["exact_errors"]
    assert (result["panellists"], result["groups"], configured["under"]) == ([], [], "prior")
    assert [rated["rmse"] for rated in (configured, extra, best)] == pytest.approx(
        [0.14493, 0.13842, 0.13842], abs=1e-5
    )
    assert best["concentrations"][::7] == pytest.approx([10**0.037, 10**0.887], rel=0.003)
    setting = re.search("astm_series: .*", run_cli("astm-baseline", "--study", study).stdout)[0]
    (study / "study.yaml").write_text(f"{REFERENCE_SETTINGS}    {setting}\n", encoding="utf-8")
    updated = run_cli("astm-baseline", "--study", study, "--json").json["exact_errors"][0]
    assert updated["rmse"] == pytest.approx(0.13842, abs=1e-5)


def test_errors_use_fitted_panel_or_prior(run_cli, tmp_path):
    study = create_study(tmp_path, simulate_panel(20))
    fitted, prior = (
        run_cli("astm-baseline", "--study", study, *options, "--json").json["exact_errors"]
        for options in ([], ["--prior"])
    )
    assert [(rated["series"], rated["under"]) for rated in fitted] == [
        (kind, "panel") for kind in ("study", "served", "best")
    ]
    assert fitted[-1]["rmse"] == min(rated["rmse"] for rated in fitted) < 0.7 * prior[-1]["rmse"]


def test_simulation_agrees_with_exact_error(run_cli, tmp_path, monkeypatch):
    monkeypatch.setattr("planner.analysis.e679.simulated_error._TOTAL_PANELLIST_COUNT", 60)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    study = create_study(tmp_path, simulate_panel(30), SETTINGS + "session: {blocks: astm, count: 2}\n")
    result = run_cli("astm-baseline", "--study", study, "--compare", "--html", "--json").json
    planner, configured, best = result["simulated"]
    assert planner["rmse"] < configured["rmse"] and planner["sessions_needed"] == 2 and planner["people"] == 30
    assert best["rmse"] == pytest.approx(result["exact_errors"][-1]["rmse"], rel=0.3)
    assert "Simulated: 2 studies of 30 people" in Path(result["files"]["html"]).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("write_source", "options", "code", "details", "wording"),
    [
        (write_study, ["--series", "9,3,1"], "invalid_value", {"parameter": "series"}, "rising concentrations"),
        (write_study, ["--series", "0,1,nan"], "invalid_value", {"parameter": "series"}, ""),
        (write_study, ["--unit", "ppm"], "incompatible_parameter", {"parameter": "unit"}, "describes a sheet"),
        (write_wide_sheet, ["--compare"], "incompatible_parameter", {"parameter": "compare"}, "needs a study"),
        (write_wide_sheet, ["--protocol", "duo-trio"], "invalid_value", {"parameter": "protocol"}, "not a protocol"),
        (write_wide_sheet, ["--odorant", "rose"], "unknown_odorant", {"odorant": "rose"}, "has no odorant 'rose'"),
    ],
)
def test_invalid_option_writes_nothing(run_cli, tmp_path, write_source, options, code, details, wording):
    assert_rejected(run_cli("astm-baseline", *write_source(tmp_path), *options), code, details, wording)
    assert not (tmp_path / "reports").exists()


def score_sheet(run_cli, directory, text, *options):
    (directory / "old.csv").write_text(text, encoding="utf-8")
    return run_cli("astm-baseline", directory / "old.csv", *options, "--json").json


STOPPED_RESPONSES = {"Whole": "00+0++", "Stopped": "0+++??", "Sensitive": "++????", "One right": "000+??"}


@pytest.mark.parametrize("layout", ["wide", "long"])
def test_stopped_series_is_not_missing(run_cli, tmp_path, layout):
    steps = (1, 2, 5, 10, 20, 50)
    rows = [
        "Judge,1,2,5,10,20,50",
        *(f"{name},{','.join(marks)}".replace("?", "") for name, marks in STOPPED_RESPONSES.items()),
    ]
    if layout == "long":
        marked = (
            (name, step, mark)
            for name, marks in STOPPED_RESPONSES.items()
            for step, mark in zip(steps, marks, strict=True)
        )
        rows = [
            "Judge,conc,correct",
            *(
                f"{name},{step},{mark}".replace("?", "")
                for name, step, mark in marked
                if mark != "?" or name == "One right"
            ),
        ]
    result = score_sheet(run_cli, tmp_path, "\n".join(rows))
    people = {name: (round(person["bet"], 3), person["flags"]) for name, person in index_panellists(result).items()}
    assert people == {
        "Whole": (14.142, []),
        "Stopped": (1.414, []),
        "Sensitive": (round(50**-0.1, 3), ["below"]),
        "One right": (7.071, ["missing"]),
    }
    assert result["groups"][0]["pooled"]["correct"] == [1, 2, 3, 3, 3, 3]


def test_fixed_uneven_steps_are_a_series(run_cli, tmp_path):
    assert score_sheet(run_cli, tmp_path, "Judge,10,20,30,200\nA,0,+,+,0\n")["groups"][0]["bet"] == pytest.approx(
        200 * 20 ** (1 / 6)
    )
    levels_by_name = {"A": (1, 2, 64), "B": (1, 32, 64), "C": (1, 32, 64)}
    rows = [f"{name},{level},1" for name, levels in levels_by_name.items() for level in levels]
    result = score_sheet(run_cli, tmp_path, "\n".join(["Judge,conc,correct", *rows]))
    assert [person["series"] for person in result["panellists"]] == [0, 1, 1]


def test_settings_do_not_change_bets_or_methods(run_cli, tmp_path):
    trials = make_block("P1", "000+++++") + make_block("P2", "++", (9, 9))
    study = create_study(tmp_path, [trial._replace(date="2026-03-05") for trial in trials])
    before = run_cli("astm-baseline", "--study", study, "--json").json
    edited = SETTINGS.replace("}", ", dilution_factor: 10}") + "protocol: 2-AFC\n"
    (study / "study.yaml").write_text(edited, encoding="utf-8")
    after = run_cli("astm-baseline", "--study", study, "--json").json
    assert [after[key] == before[key] for key in ("panellists", "groups", "blocks")] == [True] * 3
    assert "with 3-AFC tests. 1 panellist sat 1 series each on 2026-03-05" in after["groups"][0]["methods"]
