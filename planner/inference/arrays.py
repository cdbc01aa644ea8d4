"""Array types, and operations on discrete distributions.

Throughout the package, `name[a, b]` in a docstring names an array's axes. A *mass* is a probability at a grid point,
and stands for the *cell* that extends halfway to each neighbouring point.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]

# The floor on a probability before its log is taken, so that an impossible response never produces NaN.
MIN_PROBABILITY = 1e-300


def normalize_weights(weights: Array) -> Array:
    """Return `weights` scaled to sum to 1 along the last axis."""
    normalized: Array = weights / weights.sum(axis=-1, keepdims=True)
    return normalized


def sum_rows(table: Array) -> Array:
    """Return the sums [row] of `table` [row, ...]. A matrix product is several times faster here than `sum`."""
    flat = table.reshape(len(table), -1)
    return flat[:, 0] if flat.shape[1] == 1 else flat @ np.ones(flat.shape[1], flat.dtype)


def normalize_log_weights(log_weights: Array) -> Array:
    """Return `exp(log_weights)`, scaled to sum to 1 over all axes."""
    mass: Array = np.exp(log_weights - log_weights.max())
    mass /= mass.sum()
    return mass


def compute_safe_log(probability: Array) -> Array:
    """Return the natural log of `probability`, floored so that 0 gives a finite value."""
    logs: Array = np.log(np.maximum(probability, max(MIN_PROBABILITY, float(np.finfo(probability.dtype).tiny))))
    return logs


def compute_cell_sizes(points: Array) -> Array:
    """Return the length [point] of axis that each of the ascending `points` represents. End cells get a full step."""
    if len(points) == 1:
        return np.ones(1)
    gaps = points[1:] - points[:-1]
    return np.concatenate([gaps[:1], (gaps[1:] + gaps[:-1]) / 2, gaps[-1:]])


def compute_cell_edges(points: Array) -> Array:
    """Return the bounds [point + 1] of the cells of the ascending `points`. The end cells stop at the end points."""
    return np.concatenate([points[:1], (points[1:] + points[:-1]) / 2, points[-1:]])


def compute_standard_deviations(points: Array, masses: Array) -> Array:
    """Return the SD [distribution] of `masses` [distribution, point]. In single precision, center `points` first."""
    sds: Array = np.sqrt(np.maximum(masses @ points**2 - (masses @ points) ** 2, 0))
    return sds


def compute_quantiles(points: Array, mass: Array, levels: float | list[float] | Array) -> Array:
    """Return the quantiles [..., level] of `mass` [..., point] at the probabilities `levels`.

    The mass at each of the ascending `points` is spread uniformly over its cell.
    """
    edges, probabilities, rows = compute_cell_edges(points), np.atleast_1d(levels), mass.reshape(-1, len(points))
    cumulative = rows.cumsum(axis=1)
    cells = (cumulative[:, None, :-1] < probabilities[:, None]).sum(axis=2)
    flat_cells = cells + np.arange(0, rows.size, len(points))[:, None]
    fractions_above = (cumulative.take(flat_cells) - probabilities) / np.maximum(rows.take(flat_cells), 1e-30)
    upper_edges = edges[cells + 1]
    quantiles: Array = upper_edges - fractions_above.clip(0, 1) * (upper_edges - edges[cells])
    return quantiles.reshape(*mass.shape[:-1], len(probabilities))


def build_normal_masses(points: Array, centers: Array, sds: Array) -> Array:
    """Return masses [distribution, point] of normals with these `centers` and `sds`, truncated to the `points`."""
    squares = np.square((points - centers[:, None]) / sds[:, None])
    # The cap keeps far tails clear of subnormal numbers, which are slow.
    max_square = 2 * 0.4 * -np.log(np.finfo(squares.dtype).tiny)
    squares = np.minimum(squares - squares.min(axis=1, keepdims=True), max_square)
    return normalize_weights(np.exp(-0.5 * squares) * compute_cell_sizes(points).astype(squares.dtype))
