"""Planning and rating one session's blocks for one odorant, under the psychometric model.

This module builds each panellist's objective, and selects the search and its effort from the settings and the grid.
Concentrations are in the odorant's unit, and a *level* is a log10 concentration.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from planner.config.settings import Odorant, SessionSettings
from planner.design.block_search import NEGLIGIBLE_MASS, THOROUGH_EFFORT, find_best_blocks
from planner.design.candidates import Candidates
from planner.design.continuous_search import LossGradient, build_quantile_starts, optimize_levels
from planner.design.ladder_search import SearchEffort
from planner.design.objective import Objective, build_objective
from planner.design.objective_reduction import merge_similar_curves
from planner.design.response_patterns import MAX_EXACT_TRIALS, RepeatedStimulus, compute_expected_loss
from planner.design.scoring import Scorer, WeightedScorer
from planner.design.trial_search import find_best_trial
from planner.inference.arrays import Array, compute_cell_sizes, compute_quantiles
from planner.inference.hyperparameters import (
    LOSS_CLIP_MARGIN,
    LOSS_CLIP_QUANTILES,
    MONITORING_LOSS_CLIP_MARGIN,
    MONITORING_MIN_SESSIONS,
)
from planner.inference.posterior import Posterior
from planner.inference.psychometric.grid import Grid
from planner.inference.psychometric.sequential import PersonPosterior

Concentrations = tuple[float, ...]

# On a grid that resolves the curves, the loss has few local minima and they differ little, above all under `variance`.
_LOW_EFFORT = SearchEffort(max_failures=8, max_cost=15_000)
_MEDIUM_EFFORT = SearchEffort(max_failures=60, max_cost=60_000)
# An objective with at least this many weights is pruned 30 times as much.
_LARGE_OBJECTIVE_SIZE = 30_000
_MAX_SEARCH_WIDTHS = 21
# These goals have piecewise linear losses with flat regions. `variance` breaks their ties, with this relative weight.
NONSMOOTH_GOALS = ("absolute-error", "mode-error")
_TIE_BREAK_WEIGHT = 5e-4
# The length of the ladder that approximates a continuous range.
_FINE_LADDER_LENGTH = 41
# On a coarse grid, this many starts find the best continuous block of up to this many trials.
_COARSE_GRID_STARTS, _COARSE_GRID_MAX_TRIALS = 12, 8
# Levels that are closer than this are prepared as one solution.
_LEVEL_MERGE_TOLERANCE = math.log10(1.02)


class _DistinctPosterior(NamedTuple):
    """A posterior, its search objective, and the number of panellists who have it."""

    posterior: PersonPosterior
    objective: Objective
    panellist_count: int


def get_posterior_key(posterior: PersonPosterior) -> tuple[Grid, bytes]:
    """Return a key that is equal for equal posteriors, so that all newcomers are planned for and rated once."""
    return posterior.model, posterior.mass.tobytes()


def plan_cohort(
    posteriors: Sequence[PersonPosterior], odorant: Odorant, rules: SessionSettings
) -> list[Concentrations]:
    """Return an ascending block of `odorant`'s concentrations for each of `posteriors`, within the session `rules`."""
    if rules.blocks == "astm":
        return [odorant.compute_astm_series(rules.trials)] * len(posteriors)
    keys = list(map(get_posterior_key, posteriors))
    posterior_by_key, count_by_key = dict(zip(keys, posteriors, strict=True)), Counter(keys)
    distinct = [
        _DistinctPosterior(posterior, _build_search_objective(posterior, rules.goal), count_by_key[key])
        for key, posterior in posterior_by_key.items()
    ]
    # The members of a group receive the same block.
    groups = [distinct] if rules.blocks == "shared" else [[member] for member in distinct]
    if ladder := odorant.ladder:
        max_solutions, max_repeats = rules.get_block_limits(len(ladder))
        blocks = _search_ladder(groups, ladder, rules.trials, max_solutions, max_repeats, _choose_effort(distinct))
    else:
        blocks = [_search_continuous_range(group, odorant, rules.trials) for group in groups]
    if rules.blocks == "shared":
        blocks *= len(distinct)
    block_by_key = dict(zip(posterior_by_key, blocks, strict=True))
    return [block_by_key[key] for key in keys]


def plan_trial(posterior: PersonPosterior, ladder: Concentrations, goal: str) -> tuple[float, float]:
    """Return the concentration in `ladder` that is the best single trial under `goal`, and its expected loss."""
    index, loss = find_best_trial(_build_clipped_objective(posterior, goal), _get_candidates(posterior.model, ladder))
    return ladder[index], loss


def compute_block_loss(posterior: PersonPosterior, block: Sequence[float], goal: str) -> tuple[float, float]:
    """Return the expected loss under `goal` of the concentrations `block`, and its standard error (0 if exact)."""
    return compute_expected_loss(_build_clipped_objective(posterior, goal), _group_repeats(posterior.model, block))


def compute_expected_log10_sd(posterior: PersonPosterior, block: Sequence[float]) -> float:
    """Return the root of the log10 threshold's expected posterior variance after the concentrations `block`.

    Unlike the loss, it is not clipped at the ladder's ends.
    """
    objective = build_objective(posterior, "variance", posterior.model.thresholds[None])
    return math.sqrt(compute_expected_loss(objective, _group_repeats(posterior.model, block))[0])


def _group_repeats(grid: Grid, block: Sequence[float]) -> list[RepeatedStimulus]:
    repeat_counts = Counter(block)
    probabilities = grid.compute_probabilities(np.log10(list(repeat_counts)))
    return list(map(RepeatedStimulus, probabilities, repeat_counts.values(), strict=False))


def compute_clipped_targets(posterior: Posterior[Grid], session_count: int) -> Array | None:
    """Return the thresholds [1, threshold] as the loss sees them under `posterior`, or None for the grid's `targets`.

    `session_count` is the number of sessions that the panellist finished before the one that is planned.

    If the threshold may jump, the default grid's far tails count as lying just outside the bulk of the posterior. A
    block then tests for a jump, but spends no trials on measuring its size until there is evidence of one.
    """
    grid = posterior.model
    if not (grid.is_default and grid.transition):
        return None
    low, high = compute_quantiles(grid.targets[0], posterior.marginal, list(LOSS_CLIP_QUANTILES))
    high += MONITORING_LOSS_CLIP_MARGIN if session_count >= MONITORING_MIN_SESSIONS else LOSS_CLIP_MARGIN
    targets: Array = np.clip(grid.targets, low - LOSS_CLIP_MARGIN, high)
    return targets


def _build_clipped_objective(posterior: PersonPosterior, goal: str) -> Objective:
    return build_objective(posterior, goal, compute_clipped_targets(posterior, posterior.session_count))


def _build_search_objective(posterior: PersonPosterior, goal: str) -> Objective:
    """Return a smaller objective for ranking blocks, with similar widths and curves merged and unlikely cells cut."""
    grid = posterior.model
    objective = _build_clipped_objective(posterior, goal)
    objective = objective.merge_axis_points(grid.shape.width, grid.shape.lapse, _MAX_SEARCH_WIDTHS)
    negligible_mass = NEGLIGIBLE_MASS * (1 if objective.weights.size < _LARGE_OBJECTIVE_SIZE else 30)
    # Without day-to-day variation, a posterior can be too narrow for any curves to be merged.
    if grid.kernel is not None:
        objective = merge_similar_curves(objective, grid)
    return objective.prune_cells(negligible_mass)


@lru_cache(maxsize=4)
def _get_candidates(grid: Grid, ladder: Concentrations) -> Candidates:
    """Return the table for `ladder`, which is shared by all panellists, sessions and threads."""
    return Candidates(grid, np.log10(ladder))


def _compute_resolution(grid: Grid) -> float:
    """Return the narrowest curve's width in median grid steps. Below about 2, the loss has many local minima."""
    return float(grid.widths.min() / np.sort(compute_cell_sizes(grid.thresholds))[len(grid.thresholds) // 2])


def _choose_effort(distinct: Sequence[_DistinctPosterior]) -> SearchEffort:
    posterior, objective, _ = distinct[0]
    if _compute_resolution(posterior.model) < 2:
        return THOROUGH_EFFORT
    return _LOW_EFFORT if objective.goal == "variance" or len(distinct) > 1 else _MEDIUM_EFFORT


def _list_weighted_objectives(posterior: PersonPosterior, objective: Objective) -> list[tuple[Objective, float]]:
    """Return `objective` with weight 1, and a small `variance` term if its goal is nonsmooth.

    Such a goal rates all blocks equally when no responses could move the median or the mode.
    """
    if objective.goal not in NONSMOOTH_GOALS:
        return [(objective, 1)]
    variance = _build_search_objective(posterior, "variance")
    current_loss, _ = compute_expected_loss(objective, [])
    return [(objective, 1), (variance, _TIE_BREAK_WEIGHT * current_loss / max(variance.constant, 1e-12))]


def _search_ladder(
    groups: Sequence[Sequence[_DistinctPosterior]],
    ladder: Concentrations,
    trial_count: int,
    max_solutions: int,
    max_repeats: int,
    effort: SearchEffort,
) -> list[Concentrations]:
    """Return one block from `ladder` for each of `groups`."""

    def build_scorer(group: Sequence[_DistinctPosterior]) -> WeightedScorer:
        scorers, weights = [], []
        for posterior, objective, panellist_count in group:
            for term, weight in _list_weighted_objectives(posterior, objective):
                scorers.append(Scorer(term, _get_candidates(posterior.model, ladder), trial_count))
                weights.append(panellist_count * weight)
        return WeightedScorer(scorers, weights)

    blocks = find_best_blocks(list(map(build_scorer, groups)), trial_count, max_solutions, max_repeats, effort)
    return [tuple(ladder[index] for index in block) for block in blocks]


def _search_continuous_range(group: Sequence[_DistinctPosterior], odorant: Odorant, trial_count: int) -> Concentrations:
    """Return the block for `group`, from anywhere in the odorant's range."""
    posterior, objective, _ = group[0]
    grid = posterior.model
    low, high = grid.ladder_ends

    def search_levels(levels: Array) -> Array:
        ladder = tuple((10**levels).tolist())
        return np.log10(_search_ladder([group], ladder, trial_count, len(ladder), trial_count, _LOW_EFFORT)[0])

    def run_descent(*starts: Array) -> Array:
        functions = [LossGradient(member.objective, member.posterior.model) for member in group]
        return optimize_levels(functions, [member.panellist_count for member in group], np.vstack(starts), (low, high))

    # A fine ladder replaces descent where gradients cost too much, and gives it a start where quantiles are poor.
    fine_levels = np.linspace(low, high, _FINE_LADDER_LENGTH)
    resolution = _compute_resolution(grid)
    is_coarse = resolution < 2
    start_count = _COARSE_GRID_STARTS if resolution < 1 else 3 if is_coarse or trial_count <= 2 else 1
    starts = build_quantile_starts(grid, posterior.marginal, trial_count, start_count)
    # Quantiles beyond an end are all clipped to it, and descent cannot separate equal levels.
    has_clipped_starts = (starts[0] < low).sum() + (starts[0] > high).sum() > min(2, trial_count // 4)
    if trial_count > MAX_EXACT_TRIALS:
        levels = search_levels(fine_levels)
    elif objective.goal in NONSMOOTH_GOALS or len(group) > 1 or has_clipped_starts:
        levels = run_descent(search_levels(fine_levels), starts)
    else:
        levels = run_descent(starts)
        if is_coarse and trial_count > _COARSE_GRID_MAX_TRIALS:
            # Trials cluster between the grid's thresholds, and descent cannot move a trial to another cluster.
            cluster_levels = levels[np.diff(levels, prepend=-np.inf) > 0.01 * np.ptp(levels)]
            levels = run_descent(levels, search_levels(cluster_levels))
    levels = _merge_close_levels(levels, min(_LEVEL_MERGE_TOLERANCE, 0.02 * float(grid.widths.min())))
    return tuple(np.clip(10**levels, odorant.lowest, odorant.highest).tolist())


def _merge_close_levels(levels: Array, tolerance: float) -> Array:
    """Return the ascending `levels`, with each run whose gaps are within `tolerance` replaced by its mean."""
    run_by_trial = np.cumsum(np.diff(levels, prepend=levels[0]) > tolerance)
    return np.array([np.mean(levels[run_by_trial == run]) for run in run_by_trial])
