"""D-optimal blocks against the textbook design, numerical derivatives and exhaustive search."""

from itertools import combinations_with_replacement

import numpy as np
import pytest

from planner import Engine
from planner.config.settings import Odorant, Settings
from planner.design.d_optimal import WeightedCurves, find_d_optimal_indices, find_d_optimal_levels
from planner.errors import InvalidInputError
from planner.inference.psychometric.curves import CURVES, compute_correct_probability
from planner.simulation.experiment import Experiment, run_studies, score_runs
from planner.simulation.methods import METHODS
from planner.simulation.panels import NormalPopulation
from planner.simulation.study_setup import StudySetup


def compute_numerical_information(curves, level):
    """Return the Fisher information [curve, 2, 2] about the threshold and the log width, by central differences."""

    def compute_probability(threshold_step=0, log_width_step=0):
        scaled_distance = (level - curves.thresholds - threshold_step) / (curves.widths * np.exp(log_width_step))
        return compute_correct_probability(curves.family, scaled_distance, curves.guess_rate, curves.lapses)

    gradient = (
        np.transpose([compute_probability(*step) - compute_probability(*-step) for step in 1e-6 * np.eye(2)]) / 2e-6
    )
    response_variance = compute_probability() * (1 - compute_probability())
    return gradient[:, :, None] * gradient[:, None] / response_variance[:, None, None]


@pytest.mark.parametrize("trial_count", [2, 8])
def test_logistic_design_matches_textbook(trial_count):
    curve = WeightedCurves(CURVES["logistic"], 0, *np.array([[0], [2 * np.log(9)], [0], [1]]))
    expected = np.repeat([-1.5434, 1.5434], trial_count // 2)
    assert find_d_optimal_levels(curve, -20, 20, trial_count) == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize("family", ["logistic", "gaussian", "gumbel", "reverse-gumbel"])
def test_bayesian_design_matches_exhaustive_search(family):
    rng, levels = np.random.default_rng(1), np.linspace(-1.5, 1.5, 9)
    thresholds, widths = rng.normal(0, 0.5, 6), rng.uniform(0.5, 2, 6)
    curves = WeightedCurves(CURVES[family], 1 / 3, thresholds, widths, np.full(6, 0.02), rng.dirichlet(np.ones(6)))
    information = np.array([compute_numerical_information(curves, level) for level in levels])
    upper_triangle = information[:, :, [0, 0, 1], [0, 1, 1]].swapaxes(1, 2)
    np.testing.assert_allclose(curves.compute_information(levels), upper_triangle, atol=1e-7)
    prior_precision = np.diag(1 / np.diag(np.cov([thresholds, np.log(widths)], aweights=curves.mass, ddof=0)))

    def compute_utility(block):
        return np.linalg.slogdet(prior_precision + information[list(block)].sum(axis=0))[1] @ curves.mass

    max_utility = max(map(compute_utility, combinations_with_replacement(range(9), 4)))
    assert compute_utility(find_d_optimal_indices(curves, levels, 4)) == pytest.approx(max_utility, abs=2e-3)


def test_engine_gives_local_and_bayesian_designs():
    engine = Engine.from_file("thesis")
    # With a guess rate of 1/3, the two points lie at the logits -0.689 and 2.049.
    logits = 2 * np.log(9) * np.log10(np.array(engine.d_optimal(2, threshold=3, width=0.4).stimuli) / 3) / 0.4
    assert logits == pytest.approx([-0.689, 2.049], abs=0.005)
    assert engine.design().expected_loss < engine.d_optimal().expected_loss < engine.assess([3] * 8).expected_loss


def test_engine_rejects_threshold_without_width():
    with pytest.raises(InvalidInputError, match="both a threshold") as raised:
        Engine.from_file("thesis").d_optimal(threshold=3)
    assert raised.value.code == "invalid_curve"


def test_d_optimal_blocks_beat_random_blocks():
    odorant = Odorant("ppb", 1, 1e6)
    setup = StudySetup(Settings({"x": odorant}), odorant, panellist_count=40)
    experiment = Experiment(setup, NormalPopulation(3), study_count=1, worker_count=1)
    d_optimal, random = (
        score_runs(run_studies(experiment, METHODS[name], range(4, 5)), 4) for name in ("d-optimal", "random")
    )
    assert d_optimal.rmse < random.rmse
