"""Simulated panels, the methods that run studies on them, and their scores."""

from dataclasses import replace

import numpy as np
import pytest

from planner.config.prior import Prior
from planner.config.settings import Odorant, SessionSettings, Settings
from planner.simulation.experiment import Experiment, compare_methods, run_studies, score_runs
from planner.simulation.methods import METHODS, run_staircase
from planner.simulation.panels import FittedPopulation, NormalPopulation, SessionConditions, SimulatedPanel
from planner.simulation.study_setup import StudySetup

ODORANT = Odorant("ppb", 1, 1e6)
SETUP = StudySetup(Settings({"x": ODORANT}), ODORANT, panellist_count=10)
POPULATION = NormalPopulation(3)


def score_method(name, setup=SETUP, population=POPULATION, study_count=3):
    """Return the score of the method `name` after four sessions."""
    experiment = Experiment(setup, population, study_count, worker_count=1)
    return score_runs(run_studies(experiment, METHODS[name], range(4, 5)), 4)


def test_scores_are_independent_of_worker_count():
    methods = {name: METHODS[name] for name in ("planner", "e679")}
    sequential, parallel = (
        compare_methods(Experiment(SETUP, NormalPopulation(3, 0.6), 2, worker_count=count), methods) for count in (1, 2)
    )
    assert sequential == parallel


def test_sessions_needed_is_first_to_reach_precision():
    experiment, methods = Experiment(SETUP, NormalPopulation(3, 0.5), 20, worker_count=1), {"e679": METHODS["e679"]}
    runs = run_studies(experiment, METHODS["e679"], range(1, 31))
    expected = next(count for count in range(1, 31) if score_runs(runs, count, SETUP.grid.ladder_ends).rmse <= 0.22)
    assert expected > 4
    assert compare_methods(experiment, methods, 0.22, 30)[0]["e679"].sessions_needed == expected
    assert compare_methods(experiment, methods, 0.22, expected - 1)[0]["e679"].sessions_needed is None


def test_responses_are_independent_of_call_order():
    first, second = (SimulatedPanel(POPULATION, 5, 8, 1 / 3, np.random.SeedSequence(1)) for _ in range(2))
    levels = np.linspace(1, 5, 8)
    first.simulate_responses(4, 9, levels)
    trial_by_trial = [second.simulate_responses(2, 3, levels[: trial + 1])[-1] for trial in range(8)]
    assert first.simulate_responses(2, 3, levels).tolist() == trial_by_trial


@pytest.mark.parametrize("name", METHODS)
def test_method_recovers_thresholds(name):
    score = score_method(name)
    assert score.rmse < 0.6
    assert abs(score.bias) < 0.2


def test_planned_blocks_beat_fixed_series():
    setup = replace(SETUP, panellist_count=40)
    planned, fixed = (score_method(name, setup, study_count=2) for name in ("planner", "fixed"))
    assert planned.rmse < 0.9 * fixed.rmse
    assert planned.solutions <= fixed.solutions == 8


def test_coverage_requires_day_variation_model():
    setup, population = replace(SETUP, panellist_count=100), NormalPopulation(3, day_sd=0.45)
    assert 0.93 < score_method("staircase", setup, population, 5).coverage < 0.98
    stationary = replace(setup, odorant=replace(ODORANT, prior=Prior(width=(0.88,), lapse=(0.02,), day_to_day_sd=(0,))))
    assert score_method("staircase", stationary, population, 5).coverage < 0.92


def test_stopping_rule_reduces_sessions():
    assert 1 < score_method("planner", SETUP.replace_rules(SessionSettings(stop_ratio=25))).sessions < 3.8


def test_fitted_population_follows_distribution():
    grid = SETUP.grid
    density = np.exp(-0.5 * ((grid.thresholds - 2) / 0.5) ** 2)
    population = FittedPopulation(grid, grid.priors._replace(threshold=density / density.sum()), "gumbel", lapse=0.05)
    panel = population.draw_panel(np.random.default_rng(0), 4000)
    assert (panel.median, panel.thresholds.mean(), panel.thresholds.std()) == pytest.approx((2, 2, 0.5), abs=0.03)
    assert set(panel.lapses) == {0.05}


def test_staircase_is_two_down_one_up():
    policy = run_staircase(range(21))
    assert [next(policy), *map(policy.send, (1, 1, 0, 1, 0, 1, 1))] == [10, 10, 6, 8, 8, 10, 10, 9]


def simulate_step_responses(levels, cohort_size=None, **options):
    """Return the responses [panellist, trial] of 4,000 panellists whose curves step from 0 to 1 at the level 3."""
    population = NormalPopulation(3, sd=0, day_sd=0, lapse=0, width=0.01, center_spread=0, **options)
    panel = SimulatedPanel(population, 4000, len(levels), 0, np.random.SeedSequence(0), cohort_size)
    return panel.simulate_responses(np.arange(4000), 0, np.array(levels))


@pytest.mark.parametrize(
    ("options", "levels", "expected", "tolerance"),
    [
        ({"careless_proportion": 0.4}, [9], [0.9], 0.015),
        ({"anosmic_proportion": 0.3}, [9], [0.7], 0.02),
        ({"conditions": SessionConditions(cold_rate=0.2)}, [3.9, 4.5, 5.1], [0.8, 0.9, 1], 0.02),
        ({"conditions": SessionConditions(carry_over=0.4)}, [5, 3.7, 3.7], [1, 0, 1], 1e-12),
    ],
    ids=["careless", "anosmic", "colds", "carry_over"],
)
def test_disturbance_changes_correct_rate(options, levels, expected, tolerance):
    assert simulate_step_responses(levels, **options).mean(axis=0) == pytest.approx(expected, abs=tolerance)


def test_solution_error_is_common_to_cohort():
    responses = simulate_step_responses([3.5], 10, conditions=SessionConditions(solution_sd=0.5))
    cohort_means = responses.reshape(-1, 10).mean(axis=1)
    assert cohort_means.mean() == pytest.approx(0.84, abs=0.05)
    assert np.isin(cohort_means, (0, 1)).mean() > 0.95
