"""The next trial of a live session (docs/method.md, "Choosing a live trial").

A live trial is a block of length 1, under the same objective. The session's earlier trials are known, so a cell here
also has a carry-over k, and each cell's threshold is raised by the adaptation a that those trials have left:

    P(correct | x, cell) = guess_rate + (1 - guess_rate - lapse) F((x - day's threshold - a) / width)

Real and simulated sessions both choose through `choose_live_trial`.
"""

from collections.abc import Sequence

import numpy as np

from planner.config.settings import Odorant
from planner.design.cohort import NONSMOOTH_GOALS, Concentrations, compute_clipped_targets
from planner.design.losses import compute_entropy
from planner.design.objective import Objective, build_objective
from planner.design.response_patterns import CHUNK_SIZE
from planner.inference.arrays import Array
from planner.inference.psychometric.belief import marginalize_carry_over
from planner.inference.psychometric.curves import compute_response_range, to_correct_probability
from planner.inference.psychometric.grid import Grid
from planner.inference.psychometric.sequential import CarryOverPosterior, PersonPosterior
from planner.rounding import round_significant

# `stop_ratio` ends no session sooner, because earlier sessions may satisfy it before today's could contradict them.
MIN_ANSWERS_BEFORE_STOP = 4
# The log10 step between the candidates of a continuous range.
_CONTINUOUS_STEP = 0.05
# Under a nonsmooth goal, trials whose losses are within this proportion of the minimum are ranked by `variance`.
_TIE_TOLERANCE = 1e-5


def list_live_concentrations(odorant: Odorant) -> Concentrations:
    """Return the ascending concentrations that a live trial may have: `odorant`'s ladder, or a fine one."""
    if ladder := odorant.ladder:
        return ladder
    step_count = int(np.ceil(np.log10(odorant.highest / odorant.lowest) / _CONTINUOUS_STEP))
    interior = {round_significant(value, 3) for value in np.geomspace(odorant.lowest, odorant.highest, step_count + 1)}
    return tuple(
        sorted({float(value) for value in interior if odorant.lowest < value < odorant.highest} | {*odorant.ends})
    )


def choose_live_trial(posterior: PersonPosterior, concentrations: Sequence[float], goal: str) -> int:
    """Return the index of the best next trial among `concentrations`; of equal concentrations, the first."""
    distinct = list(dict.fromkeys(concentrations))
    if len(distinct) == 1:
        return 0
    scores = score_live_trials(posterior, distinct, goal)
    if goal in NONSMOOTH_GOALS:
        # One response often cannot move the median or the mode, and then every trial has the same loss.
        is_tied = scores <= scores.min() + _TIE_TOLERANCE * abs(scores.min())
        if is_tied.sum() > 1:
            scores = np.where(is_tied, score_live_trials(posterior, distinct, "variance"), np.inf)
    return list(concentrations).index(distinct[int(scores.argmin())])


def score_live_trials(posterior: PersonPosterior, concentrations: Sequence[float] | Array, goal: str) -> Array:
    """Return the expected loss [candidate] under `goal` after one more trial at each of `concentrations`.

    The trial extends the session that `posterior` is in. For a session's first trial, call `advance_session` first.
    """
    grid, levels = posterior.model, np.log10(concentrations)
    with_carry_over = CarryOverPosterior(grid, posterior.log_finished, posterior.log_current)
    targets = compute_clipped_targets(with_carry_over, posterior.session_count - posterior.is_session_started)
    objective = build_objective(with_carry_over, goal, targets)
    score_chunk = _score_joint_entropy if objective.has_conditional_entropy else _score_marginal_loss
    chunk_length = max(1, CHUNK_SIZE // len(objective.mass))
    scores = np.empty(len(levels))
    for start in range(0, len(levels), chunk_length):
        chunk = slice(start, start + chunk_length)
        scores[chunk] = score_chunk(objective, grid, _compute_detection_probabilities(posterior, levels[chunk]))
    return scores


def _compute_detection_probabilities(posterior: PersonPosterior, levels: Array) -> Array:
    """Return F as [candidate, day x carry-over x width], for the next trial at the log10 concentrations `levels`."""
    grid = posterior.model
    thresholds = grid.day_thresholds.repeat(len(grid.carry_overs))
    if posterior.adaptation is not None:
        thresholds = thresholds + posterior.adaptation.ravel()
    scaled_thresholds = np.outer(thresholds, 1 / grid.widths).ravel().astype(grid.precision)
    inverse_widths = np.tile(1 / grid.widths, len(thresholds)).astype(grid.precision)
    return grid.curve.detected(levels.astype(grid.precision)[:, None] * inverse_widths - scaled_thresholds)


def _score_marginal_loss(objective: Objective, grid: Grid, detected: Array) -> Array:
    """Return the expected loss [candidate], given F as `detected`."""
    # P(correct) is linear in the lapse, so that axis is summed first.
    by_lapse = objective.weights.reshape(-1, len(grid.lapses))
    weights = (by_lapse @ compute_response_range(grid.guess_rate, grid.lapses)).reshape(len(objective.weights), -1)
    totals = objective.split_groups(objective.weights).sum(axis=-1).reshape(-1, 1)
    detections = objective.split_groups(weights) @ objective.split_groups(detected.astype(float)).swapaxes(1, 2)
    correct = grid.guess_rate * totals + detections.reshape(-1, len(detected))
    scores: Array = objective.constant + objective.loss(np.stack([totals - correct, correct], axis=1)).sum(axis=0)
    return scores


def _score_joint_entropy(objective: Objective, grid: Grid, detected: Array) -> Array:
    """Return the expected entropy [candidate] of the day's threshold, the width and the lapse, as for a block."""
    mass = objective.mass.reshape(len(grid.day_thresholds), -1)
    correct = to_correct_probability(detected[..., None], grid.guess_rate, grid.lapses).reshape(-1, *mass.shape) * mass
    joint = marginalize_carry_over(grid, np.stack([mass - correct, correct])).reshape(2, len(detected), -1)
    scores: Array = (compute_entropy(np.moveaxis(joint, -1, 0)) - compute_entropy(joint.sum(axis=-1)[None])).sum(axis=0)
    return scores
