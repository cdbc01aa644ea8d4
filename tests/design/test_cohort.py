"""Planned blocks against published optima and exhaustive search."""

from collections import Counter
from dataclasses import replace
from itertools import combinations, combinations_with_replacement

import numpy as np
import pytest

from benchmarks.common import load_thesis_problem
from planner.config.settings import GOALS, Odorant, SessionSettings, Settings
from planner.design.cohort import compute_block_loss, plan_cohort
from planner.inference.psychometric.grid import Session, build_grid
from planner.inference.psychometric.person import compute_person_posterior
from tests.support.brute_force import generate_random_problem


def build_prior(settings, odorant):
    grid = build_grid(settings, odorant)
    return compute_person_posterior(grid, grid.priors, [])


def compute_planned_loss(settings, odorant, **rule_changes):
    """Return the expected loss of a newcomer's planned block."""
    prior, rules = build_prior(settings, odorant), replace(settings.session, **rule_changes)
    (block,) = plan_cohort([prior], odorant, rules)
    assert len(block) == rules.trials
    assert odorant.lowest <= block[0] <= block[-1] <= odorant.highest
    return compute_block_loss(prior, block, rules.goal)[0]


def list_blocks(ladder, trial_count, max_repeats):
    blocks = combinations_with_replacement(ladder, trial_count)
    return [block for block in blocks if max(Counter(block).values()) <= max_repeats]


def simulate_posteriors(odorant, panellist_count, seed):
    """Return posteriors after one session, of panellists whose thresholds are uniform over the ladder."""
    rng, grid = np.random.default_rng(seed), build_grid(Settings({"x": odorant}), odorant)
    levels = np.linspace(*grid.ladder_ends, 8)
    is_detected = levels > rng.uniform(*grid.ladder_ends, (panellist_count, 1))
    responses = is_detected | (rng.random((panellist_count, 8)) < 1 / 3)
    return [compute_person_posterior(grid, grid.priors, [Session(levels, row.astype(int), 1 / 3)]) for row in responses]


@pytest.mark.parametrize(
    ("goal", "even_series_loss", "ladder_loss"),
    [
        ("entropy", 1.753191, 1.699950),
        ("variance", 0.031794, 0.026723),
        ("absolute-error", 0.125254, 0.116248),
        ("mode-error", 0.647548, 0.654507),
        ("joint-entropy", 3.927009, 3.870182),
    ],
)
def test_thesis_problem_losses(goal, even_series_loss, ladder_loss):
    settings, odorant = load_thesis_problem()
    loss, _ = compute_block_loss(build_prior(settings, odorant), np.logspace(0, 1, 8), goal)
    assert loss == pytest.approx(even_series_loss, abs=1e-6)
    ladder_odorant = replace(odorant, levels=tuple(np.logspace(0, 1, 11)))
    assert compute_planned_loss(settings, ladder_odorant, goal=goal) == pytest.approx(ladder_loss, abs=1e-6)
    assert compute_planned_loss(settings, odorant, goal=goal) < min(even_series_loss, ladder_loss)


@pytest.mark.parametrize(
    ("point_count", "trial_count", "best_known"), [(11, 8, 1.66151), (11, 12, 1.49591), (101, 8, 3.89451)]
)
def test_continuous_block_reaches_best_known_entropy(point_count, trial_count, best_known):
    assert compute_planned_loss(*load_thesis_problem(point_count), trials=trial_count) < best_known + 2e-4


def test_long_block_beats_repeated_short_block():
    settings, odorant = load_thesis_problem()
    prior = build_prior(settings, odorant)
    (short_block,) = plan_cohort([prior], odorant, settings.session)
    repeated_loss, _ = compute_block_loss(prior, short_block * 4, "entropy")
    assert compute_planned_loss(settings, odorant, trials=32) < repeated_loss - 0.02


@pytest.mark.parametrize("seed", range(25))
def test_block_matches_exhaustive_search(seed):
    goal, trial_count, max_repeats = GOALS[seed % 5], 1 + seed % 4 + seed % 2, 1 + seed % 3
    _, odorant, posterior, _ = generate_random_problem(seed, has_day_variation=seed % 7 == 0, level_count=8)
    (planned,) = plan_cohort([posterior], odorant, SessionSettings(trial_count, goal=goal, max_repeats=max_repeats))
    blocks = list_blocks(odorant.levels, trial_count, max_repeats)
    losses = {block: compute_block_loss(posterior, block, goal)[0] for block in blocks}
    assert losses[planned] <= 1.002 * min(losses.values())


@pytest.mark.parametrize("seed", range(4))
def test_cohort_plan_matches_exhaustive_search(seed):
    odorant = Odorant("ppb", 1, 2187, dilution_factor=3)
    posteriors, blocks = simulate_posteriors(odorant, 4, seed), list_blocks(odorant.ladder, 3, 2)
    losses = np.array(
        [[compute_block_loss(posterior, block, "variance")[0] for block in blocks] for posterior in posteriors]
    )

    def evaluate_plan(**rules):
        """Return the plan's number of solutions and total loss."""
        plan = plan_cohort(posteriors, odorant, SessionSettings(3, max_repeats=2, **rules))
        return len(set().union(*plan)), sum(row[blocks.index(block)] for row, block in zip(losses, plan, strict=True))

    min_loss = min(
        losses[:, [set(block) <= set(solutions) for block in blocks]].min(axis=1).sum()
        for solutions in combinations(odorant.ladder, 3)
    )
    assert evaluate_plan(solutions=3) == (3, pytest.approx(min_loss, rel=0.005))
    assert evaluate_plan(solutions="any")[1] == pytest.approx(losses.min(axis=1).sum(), rel=0.002)
    assert evaluate_plan(blocks="shared")[1] == pytest.approx(losses.sum(axis=0).min(), rel=0.002)


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize(("block_mode", "solutions"), [("individual", None), ("individual", 3), ("shared", 3)])
def test_plan_is_valid_and_deterministic(goal, block_mode, solutions):
    odorant, rules = Odorant("ppb", 1, 1000), SessionSettings(6, blocks=block_mode, solutions=solutions, goal=goal)
    plan = plan_cohort(simulate_posteriors(odorant, 4, 1), odorant, rules)
    assert plan == plan_cohort(simulate_posteriors(odorant, 4, 1), odorant, rules)
    assert len(set().union(*plan)) <= (solutions or 6)
    assert len(set(plan)) == 1 or block_mode == "individual"
    for block in plan:
        assert block in list_blocks(sorted(set(block) & set(odorant.ladder)), 6, 3)


def test_shared_continuous_block_beats_ladder():
    ladder_odorant = Odorant("ppb", 1, 1000, dilution_factor=4)
    posteriors = simulate_posteriors(ladder_odorant, 3, 0)

    def compute_total_loss(odorant):
        (block,) = set(plan_cohort(posteriors, odorant, SessionSettings(blocks="shared")))
        return sum(compute_block_loss(posterior, block, "variance")[0] for posterior in posteriors)

    assert compute_total_loss(replace(ladder_odorant, levels="continuous")) < compute_total_loss(ladder_odorant)


def test_close_continuous_levels_are_merged():
    odorant = Odorant("ppb", 1, 100, levels="continuous")
    (block,) = plan_cohort([build_prior(Settings({"x": odorant}), odorant)], odorant, SessionSettings())
    assert len(set(block)) < 8
    assert np.diff(np.log(sorted(set(block)))).min() > 0.01


@pytest.mark.parametrize(
    "series", [(0.5, 1.5, 4.5, 13.5, 40.5, 121.5, 364.5, 1093.5), (1, 2, 4, 8, 16, 32, 64, 128)], ids=["wide", "short"]
)
def test_astm_block_is_series_within_range(series):
    odorant = Odorant("ppb", series[0], series[-1])
    assert set(plan_cohort(simulate_posteriors(odorant, 2, 0), odorant, SessionSettings(blocks="astm"))) == {series}
