"""The tests behind a person's flags (docs/reports.md, "Flags"). Their cut-offs are in `hyperparameters`."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from planner.inference.arrays import Array, compute_quantiles, compute_safe_log
from planner.inference.caching import cache_read_only
from planner.inference.diagnostics.trend import has_significant_negative_trend
from planner.inference.hyperparameters import (
    CARELESS_FLAG_PROBABILITY,
    CARELESS_MIN_LAPSE,
    GRID_EDGE_DIVISOR,
    GRID_EDGE_MIN_MASS,
    POOR_FIT_P_VALUE,
    POSITION_P_VALUE,
    PRIOR_DOMINATED_MIN_OVERLAP,
    PRIOR_DOMINATED_VARIANCE_RATIO,
)
from planner.inference.psychometric.belief import Belief
from planner.inference.psychometric.curves import compute_correct_probability
from planner.inference.psychometric.grid import Grid, Session
from planner.inference.psychometric.likelihood import compute_excesses, iter_day_likelihoods
from planner.inference.psychometric.sampling import CellSamples, sample_cells

# The predictive check replicates the data this many times for each of this many posterior samples.
_REPLICATE_COUNT = 16
_SAMPLE_COUNT = 64


def compute_careless_probability(belief: Belief) -> float:
    """Return the probability under `belief` of a lapse of at least `CARELESS_MIN_LAPSE`."""
    return float(belief.nuisance_marginal.sum(axis=(0, 1)) @ (belief.grid.lapses >= CARELESS_MIN_LAPSE))


def is_careless(belief: Belief) -> bool:
    """Return whether `belief` makes a high lapse very probable, on a grid that also allows a low one."""
    allows_low_lapse = belief.grid.lapses[0] < CARELESS_MIN_LAPSE
    return bool(allows_low_lapse and compute_careless_probability(belief) > CARELESS_FLAG_PROBABILITY)


def is_at_grid_edge(belief: Belief) -> bool:
    """Return whether `belief` peaks at an end of the width axis, or of a threshold axis that the user specified."""
    last_index = len(belief.marginal) - 1
    if not belief.grid.is_default and last_index > 0 and belief.marginal.argmax() in (0, last_index):
        return True
    width_mass = belief.nuisance_marginal.sum(axis=(0, 2))
    edge_length = max(1, round(len(width_mass) / GRID_EDGE_DIVISOR))
    edge_mass = max(width_mass[:edge_length].sum(), width_mass[-edge_length:].sum())
    is_mode_at_end = width_mass.argmax() in (0, len(width_mass) - 1)
    return bool(len(width_mass) > 2 and is_mode_at_end and edge_mass > GRID_EDGE_MIN_MASS)


def has_negative_trend(sessions: Iterable[Session]) -> bool:
    """Return whether, within `sessions`, correct responses are significantly associated with lower concentrations."""
    return has_significant_negative_trend(
        (session.log10_concentration.tolist(), session.correct.tolist()) for session in sessions
    )


def find_favoured_position(incorrect_choices: Sequence[int], alternative_count: int) -> int | None:
    """Return the position, if any, that occurs too often among a person's `incorrect_choices`.

    This is an exact binomial test against `1 / alternative_count`, with a Bonferroni correction. Correct choices follow
    the odorant, so they cannot show a position bias.
    """
    if not incorrect_choices:
        return None
    (position, count), total = Counter(incorrect_choices).most_common(1)[0], len(incorrect_choices)
    # Within two SDs of the expected count the p-value cannot be small, so the slow import is skipped.
    if count <= total / alternative_count + 2 * math.sqrt(total * (alternative_count - 1)) / alternative_count:
        return None
    from scipy.special import bdtrc

    return position if alternative_count * bdtrc(count - 1, total, 1 / alternative_count) < POSITION_P_VALUE else None


def is_prior_dominated(grid: Grid, unpooled: Belief) -> bool:
    """Return whether the `unpooled` belief has neither moved nor narrowed the configured prior of `grid` by much.

    Variances are compared through interquartile ranges, which the prior's long tails do not inflate.
    """
    points, prior, posterior = grid.thresholds, grid.priors.threshold, unpooled.marginal
    # A different length means a refined grid, and so a narrow posterior.
    if len(posterior) != len(points) or np.minimum(prior, posterior).sum() < PRIOR_DOMINATED_MIN_OVERLAP:
        return False
    prior_iqr, posterior_iqr = np.diff(compute_quantiles(points, np.array([prior, posterior]), [0.25, 0.75]))[:, 0]
    return bool(posterior_iqr**2 > prior_iqr**2 * PRIOR_DOMINATED_VARIANCE_RATIO)


def has_poor_fit(belief: Belief, sessions: Sequence[Session], carry_over: Array) -> bool:
    """Return whether `compute_predictive_p_value`, which has the same parameters, is below `POOR_FIT_P_VALUE`."""
    return compute_predictive_p_value(belief, sessions, carry_over) < POOR_FIT_P_VALUE


def compute_predictive_p_value(belief: Belief, sessions: Sequence[Session], carry_over: Array) -> float:
    """Return the posterior predictive p-value of `sessions`, with the log-likelihood as the discrepancy:

        P(ln p(replicated responses | parameters) <= ln p(observed responses | parameters))

    Parameters are sampled from `belief`, with the carry-over at the mode of the distribution `carry_over`. The random
    numbers are fixed, so the result is deterministic.
    """
    grid, carry_over_index = belief.grid, int(carry_over.argmax())
    samples = sample_cells(grid, belief.mass, _SAMPLE_COUNT)
    lengths = np.array([len(session.correct) for session in sessions])
    # The sessions are stacked as [session, trial], and the shorter ones are padded.
    is_served = np.arange(lengths.max()) < lengths[:, None]
    levels = np.zeros(is_served.shape)
    levels[is_served] = np.concatenate([session.log10_concentration for session in sessions])
    carry_overs = grid.carry_overs[carry_over_index] * np.array([[session.is_ordered] for session in sessions])
    day_thresholds = _sample_day_thresholds(grid, samples, sessions, carry_over_index)
    excess, _ = compute_excesses(levels.T[..., None], day_thresholds, carry_overs)
    observed = np.concatenate([session.correct for session in sessions])
    guess_rates = np.repeat([session.guess_rate for session in sessions], lengths)
    u = excess.T[:, is_served] / grid.widths[samples.width, None]
    probability = compute_correct_probability(grid.curve, u, guess_rates, grid.lapses[samples.lapse, None])
    log_odds = compute_safe_log(probability) - compute_safe_log(1 - probability)
    replicates = (_get_uniform_numbers(len(observed)) < probability[:, None, :]).astype(float)
    log_likelihood_ratios = (replicates @ log_odds[:, :, None])[:, :, 0] - (log_odds @ observed)[:, None]
    return float(np.count_nonzero(log_likelihood_ratios <= 1e-9) / log_likelihood_ratios.size)


def _sample_day_thresholds(
    grid: Grid, samples: CellSamples, sessions: Sequence[Session], carry_over_index: int
) -> Array:
    """Return day thresholds [session, sample], each drawn given that sample and that session's responses."""
    if grid.kernel is None:
        return np.tile(grid.thresholds[samples.threshold], (len(sessions), 1))
    day_priors = grid.kernel[samples.threshold, samples.day_sd].T
    columns = (carry_over_index * len(grid.widths) + samples.width) * len(grid.lapses) + samples.lapse
    # Multiples of an irrational number, modulo 1, form a low-discrepancy sequence.
    quantile_levels = np.arange(1, len(sessions) * len(columns) + 1) * math.sqrt(2) % 1
    likelihoods = iter_day_likelihoods(grid, sessions)
    weights = np.hstack([day_priors * likelihood.take(columns, axis=1) for likelihood in likelihoods])
    cumulative = _get_cumulative_sum_matrix(len(weights)) @ weights
    thresholds: Array = grid.day_thresholds[np.count_nonzero(cumulative < quantile_levels * cumulative[-1], axis=0)]
    return thresholds.reshape(len(sessions), -1)


@cache_read_only(max_size=1)
def _get_cumulative_sum_matrix(size: int) -> Array:
    """Return the lower triangular matrix of ones. A product with it is faster than `cumsum`."""
    return np.tri(size)


@cache_read_only(max_size=4)
def _get_uniform_numbers(trial_count: int) -> Array:
    """Return fixed uniform random numbers [sample, replicate, trial]."""
    return np.random.default_rng(0).random((_SAMPLE_COUNT, _REPLICATE_COUNT, trial_count))
