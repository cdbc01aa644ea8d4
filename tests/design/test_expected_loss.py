"""Expected losses and their gradients against brute force."""

import numpy as np
import pytest

from planner.config.prior import Prior
from planner.config.settings import GOALS, Odorant, Settings
from planner.design.candidates import Candidates
from planner.design.cohort import compute_block_loss
from planner.design.continuous_search import LossGradient
from planner.design.objective import build_objective
from planner.design.response_patterns import CHUNK_SIZE
from planner.design.scoring import Scorer
from planner.inference.psychometric.grid import build_grid
from planner.inference.psychometric.person import compute_person_posterior
from tests.support.brute_force import generate_random_problem


def build_default_prior(has_day_variation):
    odorant = Odorant("ppb", 1, 100, prior=Prior() if has_day_variation else Prior(day_to_day_sd=(0,)))
    grid = build_grid(Settings({"x": odorant}), odorant)
    return compute_person_posterior(grid, grid.priors, [])


POSTERIORS = [generate_random_problem(seed, varies)[2] for seed in range(4) for varies in (False, True)]
POSTERIORS += [build_default_prior(False), build_default_prior(True)]


@pytest.mark.parametrize("seed", range(18))
def test_stationary_loss_matches_brute_force(seed):
    _, odorant, posterior, reference = generate_random_problem(seed)
    assert posterior.mass.reshape(reference.mass.shape) == pytest.approx(reference.mass, abs=1e-12)
    block = np.random.default_rng(seed).choice(odorant.levels, 1 + seed % 6).tolist()
    for goal in GOALS:
        expected = reference.compute_expected_loss(block, goal)
        assert compute_block_loss(posterior, block, goal) == pytest.approx((expected, 0), abs=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_day_variation_loss_matches_brute_force(seed):
    _, odorant, posterior, reference = generate_random_problem(seed, has_day_variation=True)
    assert posterior.mass.reshape(reference.mass.shape) == pytest.approx(reference.mass, abs=1e-5)
    block = np.random.default_rng(seed).choice(odorant.levels, 4).tolist()
    for goal in GOALS[:-1]:
        expected = reference.compute_expected_loss(block, goal)
        assert compute_block_loss(posterior, block, goal)[0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize("chunk_size", [CHUNK_SIZE, 300])
def test_scorer_matches_block_loss(goal, chunk_size, monkeypatch):
    ladder = [1, 3, 10, 30, 100]
    expected_losses = [
        [compute_block_loss(posterior, [3, 3, 10, 100, last], goal)[0] for last in ladder] for posterior in POSTERIORS
    ]
    monkeypatch.setattr("planner.design.candidates.CHUNK_SIZE", chunk_size)
    monkeypatch.setattr("planner.design.scoring.CHUNK_SIZE", chunk_size)
    monkeypatch.setattr("planner.design.response_patterns.CHUNK_SIZE", chunk_size)
    for posterior, expected in zip(POSTERIORS, expected_losses, strict=True):
        scorer = Scorer(build_objective(posterior, goal), Candidates(posterior.model, np.log10(ladder)), 5)
        assert scorer((1, 1, 2, 4)) == pytest.approx(expected, rel=1e-4)
        assert compute_block_loss(posterior, [3, 3, 10, 100, 1], goal)[0] == pytest.approx(expected[0])


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize("levels", [[0.93], [0.41, 0.77, 1.02, 1.33, 1.61]])
def test_gradient_matches_finite_differences(goal, levels):
    for posterior in POSTERIORS:
        (loss,), (gradient,) = LossGradient(build_objective(posterior, goal), posterior.model)(np.array([levels]))
        perturbed_losses = [
            [compute_block_loss(posterior, 10 ** (levels + step), goal)[0] for step in size * np.eye(len(levels))]
            for size in (1e-6, -1e-6)
        ]
        assert loss == pytest.approx(np.mean(perturbed_losses), rel=1e-4)
        assert gradient == pytest.approx(np.subtract(*perturbed_losses) / 2e-6, abs=2e-4)


@pytest.mark.parametrize("goal", GOALS)
def test_sampled_loss_is_within_standard_error(goal, monkeypatch):
    _, odorant, posterior, _ = generate_random_problem(3)
    block = odorant.levels * 3
    exact_loss, exact_error = compute_block_loss(posterior, block, goal)
    monkeypatch.setattr("planner.design.response_patterns._MAX_EXACT_OPERATIONS", 0)
    sampled_loss, standard_error = compute_block_loss(posterior, block, goal)
    assert exact_error == 0 < standard_error < 0.02 * exact_loss
    assert sampled_loss == pytest.approx(exact_loss, abs=4 * standard_error)
