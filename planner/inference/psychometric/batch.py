"""Posterior mean thresholds for thousands of one-session data sets at once.

With L(cell) a data set's likelihood and m the log10 threshold, the mean is a ratio of two matrix products:

    E[m | data] = sum(L(cell) P(cell) E[m | cell]) / sum(L(cell) P(cell))
"""

import numpy as np

from planner.inference.arrays import Array, Indices
from planner.inference.posterior import Posterior
from planner.inference.psychometric.grid import Grid
from planner.inference.psychometric.likelihood import compute_excesses, compute_response_probabilities

# The number of elements in one working array, which then fits in the CPU cache.
_CHUNK_SIZE = 60_000
# Below this evidence a single-precision sum has lost its small terms, so the data set is recomputed in logs.
_MIN_EVIDENCE = 1e-25


def compute_mean_thresholds(prior: Posterior[Grid], log10_concentration: Array, correct: Indices) -> Array:
    """Return the posterior mean log10 threshold [data set], from `prior` and two arrays [data set, trial]."""
    grid = prior.model
    moments = prior.compute_cell_expectations(np.array([np.ones_like(grid.thresholds), grid.thresholds]))
    weights = np.kron(grid.priors.carry_over, moments).astype(np.float32)
    # The axes are [carry-over, day, width, lapse, data set].
    carry_overs, days, widths, lapses = (
        axis.astype(np.float32)[..., None]
        for axis in np.ix_(grid.carry_overs, grid.day_thresholds, grid.widths, grid.lapses)
    )
    levels, responses = (np.ascontiguousarray(table.T, np.float32) for table in (log10_concentration, correct))
    sums = np.empty((2, len(correct)))
    step = max(1, _CHUNK_SIZE // weights.shape[1])
    for start in range(0, len(correct), step):
        chunk = slice(start, start + step)
        likelihood: Array = np.ones(1, np.float32)
        excesses, _ = compute_excesses(levels[:, chunk], days, carry_overs)
        for excess, response in zip(excesses, responses[:, chunk], strict=True):
            product = compute_response_probabilities(grid, excess * (1 / widths), response, grid.guess_rate, lapses)
            product *= likelihood
            likelihood = product
        sums[:, chunk] = weights @ likelihood.reshape(weights.shape[1], -1)
    means: Array = sums[1] / np.maximum(sums[0], _MIN_EVIDENCE)
    for index in np.flatnonzero(sums[0] < _MIN_EVIDENCE):
        posterior = prior.condition_on_responses(log10_concentration[index], correct[index])
        means[index] = posterior.marginal @ grid.thresholds
    return means
