"""Each approximation that makes a search cheaper, against the search without it."""

import numpy as np
import pytest
from scipy.special import entr, expit

from planner import Engine
from planner.config.prior import Prior
from planner.config.settings import GOALS, Odorant, Settings
from planner.design import trial_search
from planner.design.candidates import Candidates
from planner.design.objective import build_objective
from planner.design.objective_reduction import merge_similar_curves, sample_indices
from planner.design.response_patterns import compute_expected_loss
from planner.design.scoring import Scorer
from planner.errors import LimitExceededError
from planner.inference.psychometric.grid import Session, build_grid
from planner.inference.psychometric.person import compute_person_posterior

LEVELS = np.linspace(-3, 3, 25)
MODELS = {
    "forced choice": lambda x, m, a: 0.5 + 0.48 * expit(a * (x - m)),
    "saturating": lambda x, m, a: expit(10 * a * (x - m)),
    "multimodal": lambda x, m, a: 0.5 + np.sin(3 * x * m + a) * np.cos(x) / 2,
}


def build_grids(point_count):
    return {"m": np.linspace(-2, 2, point_count), "a": np.geomspace(0.5, 20, point_count)}


def create_engine(parameters, model="forced choice", **settings):
    return Engine.from_function(MODELS[model], stimuli={"x": LEVELS}, parameters=parameters, **settings)


@pytest.mark.parametrize("goal", ["variance", "joint-entropy"])
@pytest.mark.parametrize("min_pruned_size", [np.inf, 0])
@pytest.mark.parametrize("model", MODELS)
def test_bounded_trial_search_is_optimal(goal, min_pruned_size, model, monkeypatch):
    monkeypatch.setattr(trial_search, "_MIN_PRUNED_TABLE_SIZE", min_pruned_size)
    engine, rng = create_engine(build_grids(12), model, goal=goal), np.random.default_rng(0)
    find_viable_range, recorded_bounds = trial_search._find_viable_range, []

    def record_bounds(bounds, *arguments):
        recorded_bounds.append(bounds)
        return find_viable_range(bounds, *arguments)

    monkeypatch.setattr(trial_search, "_find_viable_range", record_bounds)
    for _ in range(14):
        block, losses = engine.design(1), np.array([engine.assess(level).expected_loss for level in LEVELS])
        assert block.expected_loss == pytest.approx(losses.min(), abs=1e-6)
        # No stimulus gains more than its bound allows.
        axes, mass = engine.posterior()
        variance = sum(estimate.sd**2 / axes[name].var() for name, estimate in engine.estimate().items())
        current_loss = variance if goal == "variance" else entr(mass).sum()
        assert (recorded_bounds[-1] <= losses - current_loss + 2e-5).all()
        engine.update(block.stimuli * 2, rng.random(2) < MODELS[model](block.stimuli[0], 0.3, 4))


@pytest.mark.parametrize("goal", GOALS)
def test_sampled_objective_retains_gain(goal, monkeypatch):
    engine = create_engine(build_grids(24), goal=goal)
    engine.update([-1, 0, 1, 1], [0, 1, 1, 1])
    current_loss = engine.assess(-1000).expected_loss
    full_gain = current_loss - engine.design(3).expected_loss
    limits = {
        "MAX_SCAN_COST": 0,
        "_CANDIDATE_SAMPLING_COST": 0,
        "_MAX_VALUES": 100,
        "_MAX_CELLS": 100,
        "_MAX_CANDIDATES": 12,
    }
    for name, value in limits.items():
        monkeypatch.setattr(f"planner.design.block_search.{name}", value)
    assert 0.93 * full_gain < current_loss - engine.design(3).expected_loss


def test_sample_retains_largest_cells_and_total_mass():
    mass = np.append([30, 20], np.geomspace(1, 1e-4, 998))
    indices, weights = sample_indices(mass, 50)
    assert (len(indices), *indices[:2], *weights[:2]) == (50, 0, 1, 1, 1)
    assert mass[indices] @ weights == pytest.approx(mass.sum())


@pytest.mark.parametrize(
    ("prior", "trial_count"), [(Prior(), 8), (Prior(day_to_day_sd=(0,)), 200)], ids=["wide", "narrow"]
)
def test_merged_curves_retain_gains(prior, trial_count):
    odorant, rng = Odorant("ppb", 1, 1e4, prior=prior), np.random.default_rng(0)
    grid, levels = build_grid(Settings({"x": odorant}), odorant), rng.uniform(1, 3, trial_count)
    correct = rng.random(trial_count) < 1 / 3 + 0.65 * expit(4 * (levels - 2))
    posterior = compute_person_posterior(
        grid, grid.priors, [Session(levels, correct.astype(int), 1 / 3)]
    ).advance_session()
    full, candidates = build_objective(posterior, "variance"), Candidates(posterior.model, np.log10(odorant.ladder))
    merged = merge_similar_curves(full, posterior.model)
    full_gains, merged_gains = (
        full.constant - Scorer(objective, candidates, 4)((5, 6, 8)) for objective in (full, merged)
    )
    assert merged_gains == pytest.approx(full_gains, rel=0.04)
    assert compute_expected_loss(merged, [])[0] == pytest.approx(full.constant, rel=1e-5)
    assert trial_count > 8 or len(merged.mass) < 0.4 * len(full.mass)


def test_search_every_coarsens_search_only():
    def create_updated_engine(point_count, stride):
        weights = np.linspace(1, 9, point_count)
        grid = {"min": -2, "max": 2, "points": point_count, "prior": weights, "search_every": stride}
        engine = create_engine({"a": [2, 9], "m": grid}, interest="m")
        engine.update([0, 0.3], [0, 1])
        return engine

    strided, fine, coarse = create_updated_engine(13, 6), create_updated_engine(13, 1), create_updated_engine(3, 1)
    assert strided.estimate() == fine.estimate()
    for trial_count in (1, 3):
        block = strided.design(trial_count)
        assert block.stimuli == coarse.design(trial_count).stimuli
        assert block == fine.assess(block.stimuli)
    assert block.stimuli != fine.design(3).stimuli


def test_search_every_rejects_too_many_cells():
    with pytest.raises(LimitExceededError, match="8,000,000 combinations") as raised:
        create_engine({name: {"min": 0, "max": 1, "points": 200, "search_every": 50} for name in "mab"})
    assert (raised.value.code, raised.value.details["size"]) == ("too_many_parameter_combinations", 8_000_000)
