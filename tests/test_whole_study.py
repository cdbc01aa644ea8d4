"""End-to-end tests: a complete study with simulated panellists, and a frozen one that every version must load."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.support.lab import CLEAN_SHEET, SETTINGS, fill_entry_rows, read_rows

ODORANTS = """format: 1
odorants:
  ionone: {unit: ppb, lowest: 0.01, highest: 10000, stock: 1000000}
  guaiacol: {unit: µg/L, lowest: 0.05, highest: 5000, dilution_factor: 3}
  androstenone: {unit: ppm, lowest: 0.001, highest: 1}
"""
# The ladder of androstenone initially ends below these thresholds.
MEAN_LOG10_THRESHOLDS = {"ionone": 1, "guaiacol": 1.2, "androstenone": 0}
COHORT_BY_PANELLIST = {f"{cohort}{number}": cohort for cohort in "AB" for number in range(1, 7)}
FROZEN_FIXTURE = Path(__file__).parent / "fixtures" / "format-1"


def test_complete_study_recovers_thresholds(create_lab):
    """Three odorants and two cohorts, with an absence, a mistyped code and an extension of the ladder."""
    lab = create_lab(
        settings=ODORANTS,
        panel="panellist,cohort\n" + "".join(f"{name},{cohort}\n" for name, cohort in COHORT_BY_PANELLIST.items()),
    )
    rng = np.random.default_rng(0)
    true_log10_thresholds = {
        (name, odorant): rng.normal(mean, 0.6)
        for odorant, mean in MEAN_LOG10_THRESHOLDS.items()
        for name in COHORT_BY_PANELLIST
    }
    plans, advice = [], []
    while "design" in lab("status")["next"]:
        plan = lab("design")
        plans.append(plan)
        key = plan["cohort"], plan["odorant"], plan["session"]

        def is_correct(row, odorant=plan["odorant"]):
            offset = (np.log10(float(row["concentration"])) - true_log10_thresholds[row["panellist"], odorant]) / 0.88
            return rng.random() < 1 / 3 + (2 / 3 - 0.02) / (1 + 81**-offset)

        rows = fill_entry_rows(plan, is_correct)
        if key == ("A", "ionone", 2):
            rows = [row | {"answer": ""} if row["panellist"] == "A3" else row for row in rows]
        if key == ("B", "guaiacol", 1):
            assert "belongs to B2" in lab.run_rejected(
                "ingest", lab.write_sheet([rows[0] | {"answer": rows[8]["answer"]}])
            )
            codes = read_rows(plan["files"]["plan"])[0]
            mistyped_code = next(codes[glass] for glass in ("code_1", "code_2") if codes[glass] != rows[0]["answer"])
            lab.ingest_sheet([rows[0] | {"answer": mistyped_code}, *rows[1:]])
            lab("amend", "--panellist", "B1", "--odorant", "guaiacol", "--session", 1, "--trial", 1,
                "--answer", rows[0]["answer"], "--reason", "typo")  # fmt: skip
            assert lab.ingest_sheet(rows) == (0, 48, 0)
        lab.ingest_sheet(rows)
        if key == ("A", "androstenone", 3):
            advice = plan["advice"]
            lab.write_file("study.yaml", ODORANTS.replace("highest: 1}", "highest: 256}"))

    assert "highest: 16" in advice[0]
    assert len(plans) == 3 * 2 * 4 + 1
    assert [list(plan["blocks"]) for plan in plans if plan["session"] == 5] == [["A3"]]
    assert max(len(plan["solutions"]) for plan in plans) == 8
    assert max(plan["solutions"][-1] for plan in plans if plan["odorant"] == "androstenone") > 1
    assert {row["reason"] for row in read_rows(lab.study_directory / "changes.csv")} == {"typo"}

    result = lab("posterior")
    assert [panellist["trials"] for panellist in result["panellists"]] == [32] * 36
    estimates = np.log10([(p["threshold"], p["lower"], p["upper"]) for p in result["panellists"]])
    expected = np.array(
        [true_log10_thresholds[panellist["panellist"], panellist["odorant"]] for panellist in result["panellists"]]
    )
    assert np.sqrt(np.mean((estimates[:, 0] - expected) ** 2)) < 0.3
    assert np.mean((estimates[:, 1] < expected) & (expected < estimates[:, 2])) > 0.85
    assert {panellist["bet"] for panellist in lab("astm-baseline")["panellists"]} == {None}


@pytest.fixture
def frozen_study(tmp_path, run_cli):
    directory = shutil.copytree(FROZEN_FIXTURE / "study", tmp_path / "study")
    return directory, lambda *arguments: run_cli(*arguments, "--study", directory, "--json")


def test_format_1_study_loads_completely(frozen_study):
    directory, run_command = frozen_study
    expected = json.loads((FROZEN_FIXTURE / "expected.json").read_text(encoding="utf-8"))
    status = run_command("status").json
    assert {key: status[key] for key in expected["status"]} == expected["status"]

    result = run_command("posterior").json
    results_by_name = {
        f"{panellist['odorant']}/{panellist['panellist']}": panellist for panellist in result["panellists"]
    }
    assert {name: panellist["trials"] for name, panellist in results_by_name.items()} == expected["trials"]
    # Later versions may estimate better, but from the same trials.
    assert {name: panellist["threshold"] for name, panellist in results_by_name.items()} == pytest.approx(
        expected["thresholds"], rel=0.3
    )

    plan = run_command("design").json
    assert (plan["reprint"], plan["blocks"]) == (True, expected["open_blocks"])
    before = {row["reason"] for row in read_rows(directory / "changes.csv")}
    assert run_command("ingest", FROZEN_FIXTURE / "open-session.csv").json["added"] == expected["open_trials"]
    assert run_command("ingest", FROZEN_FIXTURE / "open-session.csv").json["added"] == 0
    run_command("include", "--panellist", "sim-4", "--reason", "back").json  # noqa: B018
    assert {row["reason"] for row in read_rows(directory / "changes.csv")} == before | {"back"}
    assert len(run_command("posterior").json["panellists"]) > len(results_by_name)


def test_newer_study_format_is_rejected(frozen_study):
    directory, run_command = frozen_study
    settings = directory / "study.yaml"
    settings.write_bytes(settings.read_bytes().replace(b"format: 1", b"format: 2\nnew_key: 1"))
    assert "Install a newer planner" in run_command("status").stderr


def test_shorter_ladder_preserves_estimates(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    before = [panellist["threshold"] for panellist in lab("posterior")["panellists"]]
    lab.write_file("study.yaml", SETTINGS.replace("lowest: 0.5", "lowest: 364"))
    assert [panellist["threshold"] for panellist in lab("posterior")["panellists"]] == pytest.approx(before, rel=0.05)
