"""Reports on a kit: steps, staircase scores, sessions that are numbered for each person, and Methods."""

import math

import pytest

from planner.analysis.kit_checks import get_kit_warnings
from planner.analysis.panel_fits import fit_odorant
from planner.analysis.session_result import compute_latest_result
from planner.storage.repository import Study
from tests.support.kits import KIT_SETTINGS, WORKED_EXAMPLE, make_visit
from tests.support.lab import read_rows
from tests.support.report_checks import index_panellists, read_page_text
from tests.support.synthetic_studies import create_study, make_block

ANOSMIC = "8- 5- 3+ 4- 2- 1- 1+ 1- 1- 1+ 1- 1-"
ALL_CORRECT = "8+ 11+ 13+ 15+ " + "16+ " * 8
ROSE = "  rose:\n    unit: ppb\n    lowest: 1\n    highest: 10000\n"


def make_live_run(threshold_step):
    steps = [threshold_step + offset for offset in (-2, 2, -1, 1, 0, 1, -1, 0, 2, -1, 1, 0)]
    return " ".join(f"{step}{'+' if step <= threshold_step else '-'}" for step in steps)


@pytest.fixture
def clinic(tmp_path):
    """A study with two visits by Ann, the second a staircase, and one each by five other people."""
    trials = make_visit("Ann", make_live_run(8), procedure="kit")
    trials += make_visit("Ann", WORKED_EXAMPLE, 2, "2027-02-01", procedure="staircase")
    for name, run in {"Bo": ANOSMIC, "Cy": ANOSMIC, "Di": ALL_CORRECT, "Ed": make_live_run(5)}.items():
        trials += make_visit(name, run, procedure="kit")
    trials += make_visit("Flo", "16- 14- 12- 10- 8- 6- 4- 2-", date="2027-02-01", procedure="staircase")
    return create_study(tmp_path / "clinic", trials, KIT_SETTINGS)


def test_posterior_gives_steps(run_cli, clinic):
    result = run_cli("posterior", "--study", clinic, "--json").json
    people = index_panellists(result)
    for record in [*people.values(), *result["groups"]]:
        expected = [1 + math.log2(4 / record[key]) for key in ("threshold", "upper", "lower")]
        assert [record["step"], record["step_lower"], record["step_upper"]] == pytest.approx(expected)
    assert [record["staircase_score"] for record in people.values()] == [8.75, *[None] * 5]
    assert [people[name]["range"] for name in ("Ann", "Bo", "Di")] == ["within", "above", "below"]
    assert float(read_rows(result["files"]["csv"])[0]["step"]) == pytest.approx(people["Ann"]["step"])
    trial_row = read_rows(result["files"]["trials_csv"])[12]
    assert (float(trial_row["step"]), trial_row["staircase_score"]) == (16, "8.75")
    for text in (read_page_text(result), " ".join(run_cli("posterior", "--study", clinic).stdout.split())):
        assert f"{people['Ann']['step']:.1f} {people['Ann']['step_lower']:.1f} to" in text
        assert "did not reliably smell even the strongest step (1)" in text
        assert "Di smelled even the weakest step (16)" in text
    assert result["groups"][0]["advice"] == []


def test_methods_count_each_procedure(run_cli, clinic):
    methods = run_cli("posterior", "--study", clinic, "--json").json["groups"][0]["methods"]
    assert "Samples were presented from a Sniffin' Sticks kit of 16 steps" in methods
    assert "In 5 of these sessions, each step was chosen just before its trial" in methods
    assert "In 1 of these sessions, the steps followed a staircase" in methods
    assert "In 1 of these sessions, a staircase was cut short" in methods


def test_latest_result_matches_posterior(run_cli, clinic):
    (record,) = run_cli("posterior", "--study", clinic, "--panellist", "Ann", "--json").json["panellists"]
    study = Study.load_directory(clinic)
    odorant, fit = study.settings.odorants["butanol"], fit_odorant(study, "butanol")
    trials = [trial for trial in study.get_included_trials("butanol") if trial.panellist == "Ann"]
    result = compute_latest_result(odorant, fit, trials)
    keys = ("threshold", "lower", "upper", "step", "step_lower", "step_upper", "staircase_score")
    assert [*result.estimate[:3], *result.steps, result.staircase_score] == pytest.approx([record[key] for key in keys])
    for visit, expected in zip(result.visits, record["by_session"], strict=True):
        assert visit.estimate.threshold == pytest.approx(expected["threshold"])
        assert (visit.date, visit.staircase_score) == (expected["date"], expected["staircase_score"])
    assert compute_latest_result(odorant, fit, [trials[0]._replace(correct=None)]) is None


def test_mixed_study_leaves_other_steps_empty(run_cli, tmp_path):
    trials = make_visit("Ann", WORKED_EXAMPLE) + make_block("Ann", "0000++++")
    directory = create_study(tmp_path / "mixed", trials, KIT_SETTINGS + ROSE)
    files = run_cli("posterior", "--study", directory, "--json").json["files"]
    for key in ("csv", "groups_csv", "sessions_csv", "trials_csv"):
        assert {(row["odorant"], bool(row["step"])) for row in read_rows(files[key])} == {
            ("butanol", True),
            ("rose", False),
        }
    files = run_cli("posterior", "--study", directory, "--odorant", "rose", "--json").json["files"]
    assert "step" not in read_rows(files["csv"])[0]


def test_sessions_are_each_persons_visits(run_cli, tmp_path):
    trials = []
    for index, step in enumerate([5, 6, 7, 8]):
        for session in (1, 2):
            date = f"2027-0{index + session}-01"
            trials += make_visit(f"P{index}", make_live_run(step + 3 * (session - 1)), session, date, procedure="kit")
    directory = create_study(tmp_path / "visits", trials, KIT_SETTINGS)
    second = run_cli("posterior", "--study", directory, "--sessions", "2", "--json").json["panellists"]
    assert [record["first_date"][5:7] for record in second] == ["02", "03", "04", "05"]
    text = " ".join(run_cli("compare", "--study", directory, "--sessions", "1", "--sessions", "2").stdout.split())
    assert float(text.partition("In steps of the kit, the difference is ")[2][:4]) == pytest.approx(3, abs=0.7)


def test_staircase_is_no_e679_series(run_cli, tmp_path):
    run = "15- 13- 11- 9- 7- 5- 3- 1-"
    trials = make_visit("Ann", run) + make_visit("Bo", run[:-3], procedure="staircase")
    stdout = run_cli("astm-baseline", "--study", create_study(tmp_path / "e679", trials, KIT_SETTINGS)).stdout
    assert "No E679 series has been answered" in stdout
    assert "blocks: astm" not in stdout


def test_dry_kit_is_detected_by_date(run_cli, tmp_path):
    trials = []
    for day in range(1, 13):
        run = make_live_run(6 + day % 4) if day <= 8 else ANOSMIC
        trials += make_visit(f"P{day:02}", run, date=f"2027-01-{day:02}", procedure="kit")
    directory = create_study(tmp_path / "dry", trials, KIT_SETTINGS)
    (group,) = run_cli("posterior", "--study", directory, "--json").json["groups"]
    (warning,) = group["advice"]
    assert warning.startswith("From 2027-01-09 to 2027-01-12, the 4 people")
    assert get_kit_warnings(trials[:-12], Study.load_directory(directory).settings.odorants["butanol"]) == []


def test_shared_session_number_is_not_flagged(run_cli, tmp_path):
    trials = []
    for index in range(3):
        trials += make_visit(f"P{index}", make_live_run(8), 1, "2027-01-01", procedure="kit")
        trials += make_visit(f"P{index}", ANOSMIC, 2, f"2027-0{index + 2}-01", procedure="kit")
    directory = create_study(tmp_path / "visits", trials, KIT_SETTINGS)
    assert run_cli("posterior", "--study", directory, "--json").json["groups"][0]["session_flags"] == []
