"""`planner simulate` on a study, and `planner demo`."""

import csv
import runpy
from pathlib import Path

import pytest

SAMPLE_DATA = Path(__file__).parents[2] / "sample_data"
FAST_OPTIONS = ("--studies", 2, "--workers", 1, "--method", "planner", "--method", "e679")


@pytest.fixture
def study_directory(tmp_path, run_cli):
    run_cli("init", tmp_path, "--config", SAMPLE_DATA / "study.yaml", "--panel", SAMPLE_DATA / "panel.csv")
    return tmp_path


def test_table_json_and_csv_agree(study_directory, run_cli):
    result = run_cli("simulate", "--study", study_directory, *FAST_OPTIONS, "--json").json
    planner, e679 = result["methods"]
    assert (result["simulated"], result["people"], result["precision"]) == (True, 10, planner["rmse"])
    assert (planner["sessions"], e679["solutions"], e679["coverage"]) == (4, 8, None)
    with Path(result["files"]["csv"]).open(encoding="utf-8-sig") as file:
        assert [float(row["rmse"]) for row in csv.DictReader(file)] == pytest.approx([planner["rmse"], e679["rmse"]])
    assert f"{e679['rmse']:.3f}" in run_cli("simulate", "--study", study_directory, *FAST_OPTIONS).stdout


def test_panel_assumptions_change_error(study_directory, run_cli):
    def simulate_e679_rmse(*options):
        return run_cli(
            "simulate", "--study", study_directory, "--method", "e679", "--workers", 1, "--json", *options
        ).json["precision"]

    assert run_cli("simulate", "--study", study_directory, "--panel", "fitted").error.code == "no_answers"
    run_cli("ingest", *SAMPLE_DATA.glob("simulated-session-*.csv"), "--study", study_directory)
    assert (
        simulate_e679_rmse("--sd", 0.3, "--day-to-day-sd", 0)
        < simulate_e679_rmse()
        < simulate_e679_rmse("--median", 5000)
    )
    assert simulate_e679_rmse("--true-family", "gumbel", "--true-lapse", 0.15) > simulate_e679_rmse()
    assert len({simulate_e679_rmse("--panel", kind) for kind in ("normal", "bimodal", "fitted")}) == 3
    assert (
        simulate_e679_rmse("--panel", "untidy")
        > 1.2 * simulate_e679_rmse("--panel", "Wide")
        == 1.2 * simulate_e679_rmse()
    )


@pytest.mark.parametrize(
    "options",
    [
        ("--method", "plannr"),
        ("--panel", "odd"),
        ("--true-lapse", 5),
        ("--sd", "nan"),
        ("--block", 2),
        ("--people", 10_000, "--studies", 999),
    ],
)
def test_simulate_rejects_invalid_options(study_directory, run_cli, options):
    result = run_cli("simulate", "--study", study_directory, *options)
    assert result.exit_code != 0
    assert options[0] in result.stderr
    assert not (study_directory / "reports").exists()


def test_demo_can_be_continued_and_never_overwrites(tmp_path, run_cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "planner-demo").mkdir()
    stdout = run_cli("demo").stdout
    assert "SIMULATED" in stdout
    assert "> 10000" in stdout
    assert run_cli("design", "--study", "planner-demo-2", "--json").json["cohort"] == "C"
    assert run_cli("demo", "planner-demo-2").error.code == "directory_not_empty"
    assert run_cli("demo", "planner-demo", "--json").json["study"] == str(tmp_path / "planner-demo")


def test_sample_data_can_be_regenerated(tmp_path, run_cli):
    runpy.run_path(str(SAMPLE_DATA / "remake.py"))["write_sample_data"](tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {
        path.name for path in SAMPLE_DATA.iterdir() if path.suffix in (".csv", ".yaml")
    }
    assert (
        run_cli("ingest", *tmp_path.glob("simulated-session-*.csv"), "--study", tmp_path, "--json").json["added"] == 320
    )


def test_cohort_sets_panellist_count(study_directory, run_cli):
    (study_directory / "panel.csv").write_text("panellist,cohort\na,A\nb,B\nc,B\n", encoding="utf-8")
    assert run_cli("simulate", "--study", study_directory, *FAST_OPTIONS, "--cohort", "b", "--json").json["people"] == 2
