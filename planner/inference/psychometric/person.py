"""One person's posterior, on a grid that is refined as far as it needs, and the estimate and decisions based on it."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from planner.inference.arrays import Array, compute_cell_sizes, compute_safe_log, normalize_weights
from planner.inference.estimates import Estimate, summarize_threshold
from planner.inference.psychometric.belief import Belief, iter_beliefs
from planner.inference.psychometric.grid import Grid, Priors, Session, refine_points
from planner.inference.psychometric.sequential import PersonPosterior

PASS, FAIL, UNDECIDED = VERDICTS = "pass", "fail", "undecided"

# A default grid is refined while two adjacent thresholds hold more than this mass, down to this log10 step.
_MAX_PAIR_MASS = 0.75
_MIN_STEP = 1e-4
_REFINEMENT_FACTOR = 4
_REFINED_WIDTH_COUNT = 25


def compute_person_belief(grid: Grid, priors: Priors, sessions: Sequence[Session]) -> Belief:
    """Return the belief after `sessions`, under `priors`. Its grid is `grid`, or a refinement of it."""
    return _compute_with_refinement(grid, priors, lambda grid, priors: _compute_final_belief(grid, priors, sessions))


def compute_person_posterior(
    grid: Grid, priors: Priors, sessions: Sequence[Session], current_session: Session | None = None
) -> PersonPosterior:
    """Return the updatable posterior after `sessions` and any `current_session`, which further trials may extend.

    Its model is `grid`, or a refinement of it.
    """

    def compute_posterior(grid: Grid, priors: Priors) -> PersonPosterior:
        posterior = PersonPosterior.from_belief(_compute_final_belief(grid, priors, sessions), len(sessions))
        if not current_session:
            return posterior
        stimuli, responses = current_session.log10_concentration, current_session.correct
        return posterior.advance_session().condition_on_responses(stimuli, responses)

    return _compute_with_refinement(grid, priors, compute_posterior)


def _compute_final_belief(grid: Grid, priors: Priors, sessions: Sequence[Session]) -> Belief:
    return deque(iter_beliefs(grid, priors, sessions), maxlen=1).pop()


def _compute_with_refinement[Result: (Belief, PersonPosterior)](
    grid: Grid, priors: Priors, compute_posterior: Callable[[Grid, Priors], Result]
) -> Result:
    while needs_refinement(grid, posterior := compute_posterior(grid, priors)):
        grid = _refine_grid(grid, priors, posterior.marginal)
        priors = grid.priors
    return posterior


def needs_refinement(grid: Grid, posterior: Belief | PersonPosterior) -> bool:
    """Return whether `grid` is a default grid on which two adjacent thresholds hold most of `posterior`."""
    if not grid.is_default:
        return False
    pair_masses = posterior.marginal[1:] + posterior.marginal[:-1]
    peak = int(pair_masses.argmax())
    left, right = grid.thresholds[peak : peak + 2]
    low, high = grid.uniform_range
    return bool(pair_masses[peak] > _MAX_PAIR_MASS and low <= left and right <= high and right - left > _MIN_STEP)


def _refine_grid(grid: Grid, priors: Priors, marginal: Array) -> Grid:
    """Return `grid` with more thresholds where `marginal` [threshold] has mass, and `priors` interpolated to them."""
    support = np.flatnonzero(marginal > 1e-5)
    low, high = grid.thresholds[np.clip([support[0] - 2, support[-1] + 2], 0, len(marginal) - 1)]
    step = compute_cell_sizes(grid.thresholds)[marginal.argmax()] / _REFINEMENT_FACTOR
    thresholds = refine_points(grid.thresholds, max(low, grid.uniform_range[0]), min(high, grid.uniform_range[1]), step)
    # This many responses also determine the width, and a width between two grid points would bias the threshold.
    widths = grid.widths
    if grid.has_default_widths:
        widths = np.geomspace(widths[0], widths[-1], _REFINED_WIDTH_COUNT)
    priors = priors._replace(
        threshold=_interpolate_mass(priors.threshold, grid.thresholds, thresholds),
        width=_interpolate_mass(priors.width, np.log(grid.widths), np.log(widths)),
    )
    return replace(grid, thresholds=thresholds, widths=widths, priors=priors)


def _interpolate_mass(mass: Array, old_points: Array, new_points: Array) -> Array:
    """Return `mass` moved from `old_points` to `new_points`, by linear interpolation of its log density."""
    log_density = np.interp(new_points, old_points, compute_safe_log(mass / compute_cell_sizes(old_points)))
    return normalize_weights(np.exp(log_density) * compute_cell_sizes(new_points))


def build_single_day_grid(grid: Grid) -> Grid:
    """Return `grid` without day-to-day variation, off days or jumps, so that its threshold is that of one day."""
    priors = grid.priors._replace(day_sd=np.ones(1))
    return replace(grid, day_sds=np.zeros(1), off_day_rate=0.0, change_rate=0.0, priors=priors)


def estimate_threshold(belief: Belief) -> Estimate:
    """Return the person's reported threshold at 50% detection, from `belief.reported`."""
    estimate = summarize_threshold(belief.grid.thresholds, belief.reported.marginal, belief.grid.ladder_ends)
    return select_point_estimate(estimate, belief)


def summarize_day_threshold(posterior: PersonPosterior) -> Estimate:
    """Return the threshold on the day of the current session of `posterior`."""
    grid = posterior.model
    cell_mass = posterior.compute_cell_expectations(np.ones((1, len(grid.thresholds))))
    mass = normalize_weights(cell_mass.reshape(len(grid.day_thresholds), -1).sum(axis=1, dtype=float))
    return summarize_threshold(grid.day_thresholds, mass, grid.ladder_ends)


def select_point_estimate(estimate: Estimate, belief: Belief) -> Estimate:
    """Return `estimate` with the median as its threshold, if `belief` is pooled or allows for a past jump.

    Outliers and jumps give such a posterior long tails, which would pull a mean away from most of the mass.
    """
    has_long_tails = belief.is_pooled or belief.unchanged is not None
    return estimate._replace(threshold=estimate.median) if has_long_tails else estimate


def is_stopping_rule_met(estimate: Estimate, ends: tuple[float, float], stop_ratio: float) -> bool:
    """Return whether the interval of `estimate` spans at most `stop_ratio`, or lies wholly outside the log10 `ends`."""
    is_outside_ladder = estimate.lower > 10 ** ends[1] or estimate.upper < 10 ** ends[0]
    return estimate.upper / estimate.lower <= stop_ratio or is_outside_ladder


def classify_against_limit(estimate: Estimate, limit: float, ends: tuple[float, float]) -> str:
    """Return `PASS` if the interval of `estimate` is wholly at or below `limit`, `FAIL` if above, else `UNDECIDED`.

    Past the ladder's `ends` an interval reflects only the prior, so that part decides nothing. `limit` and `ends` are
    concentrations, not logs.
    """
    lowest, highest = ends
    if max(estimate.upper, lowest) <= min(limit, highest):
        return PASS
    return FAIL if estimate.lower > max(limit, lowest) and limit <= highest else UNDECIDED
