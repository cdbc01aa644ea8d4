"""The learned proportion of outliers, in isolation and through `posterior`."""

from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import quad

from planner.config.settings import Odorant, Settings
from planner.inference.hierarchical.outliers import compute_outlier_evidence, count_entry_groups
from planner.inference.hyperparameters import OUTLIER_PRIOR, OUTLIER_SD
from planner.inference.psychometric.grid import Session, build_grid
from tests.support.lab import read_rows

NARROW_PANEL = Path(__file__).parents[2] / "fixtures" / "narrow-panel"
ODORANT = Odorant("ppb", 1, 1e6)
GRID = build_grid(Settings({"x": ODORANT}), ODORANT)


def build_sessions(first_batch, session_count):
    return [Session(np.zeros(1), np.ones(1, int), 1 / 3, batch=first_batch)] * session_count


def compute_evidence(thresholds, people):
    """Return the evidence of people whose thresholds are known exactly, in a population N(3, 0.3)."""
    likelihoods = np.eye(len(GRID.thresholds))[np.abs(GRID.thresholds - np.c_[thresholds]).argmin(axis=1)]
    population = np.exp(-0.5 * ((GRID.thresholds - 3) / 0.3) ** 2)
    populations = np.tile(population / population.sum(), (len(people), 1))
    return compute_outlier_evidence(GRID, people, likelihoods, populations)


@pytest.mark.parametrize("thresholds", [[3.0], [3.0] * 30, [3.0] * 10 + [4.5, 1.0], [4.5] * 3])
def test_proportion_matches_numerical_integration(thresholds):
    def compute_density(sd):
        return np.exp(-0.5 * ((np.array(thresholds) - 3) / sd) ** 2) / sd

    member, outlier = compute_density(0.3), compute_density(np.hypot(0.3, OUTLIER_SD))

    def integrate_moment(power):
        def evaluate_integrand(proportion):
            return proportion**power * np.prod(1 - proportion + proportion * outlier / member)

        return quad(evaluate_integrand, 0, 1, weight="alg", wvar=np.subtract(OUTLIER_PRIOR, 1))[0]

    expected = integrate_moment(1) / integrate_moment(0)
    evidence = compute_evidence([*thresholds, 6.0], [build_sessions("A", 1)] * (len(thresholds) + 1))
    assert evidence.estimate_member_proportions()[-1] == pytest.approx(expected, rel=0.02)


def test_entry_groups_follow_first_batch_and_session_count():
    founders, absentee = [build_sessions("A1", 4)] * 5, build_sessions("A1", 3)
    renumbered, make_up = build_sessions("A1", 1), build_sessions("A5", 1)
    assert count_entry_groups([*founders, absentee, renumbered, make_up]).tolist() == [7] * 6 + [1, 1]


def test_large_groups_do_not_inform_small_ones():
    evidence = compute_evidence([3.0] * 24, [build_sessions(index // 12, 4) for index in range(24)])
    assert [float(evidence.estimate_newcomer_proportion(size)) for size in (1, 6)] == pytest.approx([0.5] * 2, abs=0.01)
    assert evidence.estimate_newcomer_proportion(10) < 0.02


def test_single_entrants_inform_newcomer_proportion():
    evidence = compute_evidence([3.0] * 50, [build_sessions(index, 1) for index in range(50)])
    assert evidence.estimate_newcomer_proportion(1) < 0.01


def test_correct_guesses_do_not_move_person_out_of_range(create_lab):
    lab = create_lab(settings=(NARROW_PANEL / "study.yaml").read_text("utf-8"), panel="panellist,cohort\n")
    lab.ingest_sheet(NARROW_PANEL / "in.csv", "--add-panellists")
    true_thresholds = {row["panellist"]: float(row["threshold"]) for row in read_rows(NARROW_PANEL / "truth.csv")}
    people = {person["panellist"]: person for person in lab("posterior")["panellists"]}
    assert {name for name, person in people.items() if person["range"] != "within"} == {"P020"}
    assert people["P008"]["lower"] < true_thresholds["P008"] < people["P008"]["upper"]
    errors = [np.log10(people[name]["threshold"] / threshold) for name, threshold in true_thresholds.items()]
    assert np.sqrt(np.mean(np.square(errors))) < 0.28
