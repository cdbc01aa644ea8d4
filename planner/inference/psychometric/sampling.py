"""Systematic samples from one person's posterior, and the credible band of their psychometric curve.

Systematic sampling takes evenly spaced quantiles in place of random numbers, so the results are deterministic.
"""

from typing import NamedTuple

import numpy as np

from planner.inference.arrays import Array, Indices, compute_cell_edges
from planner.inference.psychometric.belief import Belief
from planner.inference.psychometric.curves import compute_correct_probability
from planner.inference.psychometric.grid import Grid

_BAND_SAMPLE_COUNT = 400


class CellSamples(NamedTuple):
    """Indices [sample] along the grid's axes."""

    threshold: Indices
    day_sd: Indices
    width: Indices
    lapse: Indices


def sample_cells(grid: Grid, mass: Array, count: int) -> CellSamples:
    """Return `count` equally weighted samples from a posterior's `mass` on `grid`, in order of threshold."""
    flat_indices = np.searchsorted(mass.cumsum(), _build_quantile_levels(count))
    return CellSamples(*np.unravel_index(flat_indices, grid.shape))


def _build_quantile_levels(count: int) -> Array:
    return (np.arange(count) + 0.5) / count


def compute_curve_band(belief: Belief, log10_concentrations: Array, guess_rate: float) -> Array:
    """Return the 2.5%, 50% and 97.5% quantiles [3, concentration] of P(correct) at `log10_concentrations`.

    The curves are those of `belief.reported`, on an ordinary day and without adaptation.
    """
    grid, reported = belief.grid, belief.reported
    samples = sample_cells(grid, reported.mass, _BAND_SAMPLE_COUNT)
    # Interpolating the ordered thresholds within their cells keeps the grid's step from showing as ripples.
    cumulative = np.append(0, reported.marginal.cumsum())
    thresholds = np.interp(_build_quantile_levels(_BAND_SAMPLE_COUNT), cumulative, compute_cell_edges(grid.thresholds))
    u = (log10_concentrations[:, None] - thresholds) / grid.widths[samples.width]
    probabilities = np.sort(compute_correct_probability(grid.curve, u, guess_rate, grid.lapses[samples.lapse]))
    ranks = np.array([1, 20, 39]) * _BAND_SAMPLE_COUNT // 40
    band: Array = (probabilities[:, ranks - 1] + probabilities[:, ranks]).T / 2
    return band
