"""Smaller objectives that rank blocks nearly as the full objective does. The reported loss never comes from these."""

import math
from dataclasses import replace

import numpy as np

from planner.design.objective import Objective
from planner.inference.arrays import Array, Indices
from planner.inference.psychometric.grid import Grid

_GOLDEN_RATIO_CONJUGATE = (math.sqrt(5) - 1) / 2
# Curves are merged in bins of threshold. A bin spans at most these fractions of the curve's width and of the
# posterior's interquartile range.
_BIN_WIDTH_FRACTION, _BIN_IQR_FRACTION = 0.6, 0.7
# Thresholds that are more than this many widths beyond an end of the ladder fall in one bin.
_SATURATION_WIDTHS = 1.3


def merge_similar_curves(objective: Objective, grid: Grid) -> Objective:
    """Return `objective` with each run of curves that the ladder cannot distinguish merged into its middle curve.

    `objective` must not have been pruned. It is returned unchanged unless it has one group and `grid` is the default.
    """
    if objective.group_count > 1 or not grid.is_default:
        return objective
    thresholds = grid.day_thresholds
    cell_indices = np.arange(len(objective.mass)) if objective.cell_indices is None else objective.cell_indices
    # Indices among the objective's cells, as [width x lapse, day's threshold].
    indices = np.arange(len(cell_indices)).reshape(len(thresholds), -1).T
    _, widths, _ = grid.cells[:, cell_indices[indices[:, :1]]]
    cumulative = objective.mass[indices].sum(axis=0).cumsum()
    quartiles = thresholds[np.searchsorted(cumulative, [0.25 * cumulative[-1], 0.75 * cumulative[-1]])]
    bin_sizes = np.minimum(_BIN_WIDTH_FRACTION * widths, max(_BIN_IQR_FRACTION * (quartiles[1] - quartiles[0]), 1e-9))
    low, high = grid.ladder_ends
    bins = np.clip(thresholds, low - _SATURATION_WIDTHS * widths, high + _SATURATION_WIDTHS * widths) // bin_sizes
    bounds = np.append(np.flatnonzero(np.diff(bins, prepend=np.nan)), bins.size)
    # A run of even length has two middles. Alternating between them avoids a bias in one direction.
    middles = (bounds[:-1] + bounds[1:] - np.arange(len(bounds) - 1) % 2) // 2
    order = indices.ravel()
    return objective.map_tables(
        lambda table: np.add.reduceat(table[..., order], bounds[:-1], -1), cell_indices[order[middles]]
    )


def split_by_parameter(objective: Objective) -> list[Objective]:
    """Return objectives whose losses sum to that of `objective`.

    `absolute-error` needs only each parameter's marginal, so it gives one objective a parameter. No other goal splits.
    """
    if objective.goal != "absolute-error" or len(objective.targets) == 1:
        return [objective]
    cells_by_group = np.arange(len(objective.mass)).reshape(objective.group_count, -1)
    terms = []
    for values in objective.targets:
        if len(distinct_values := np.unique(values)) > 1:
            reordered = objective.select_cells(cells_by_group[values.argsort(kind="stable")].ravel())
            terms.append(replace(reordered, group_count=len(distinct_values), targets=distinct_values[None]))
    return terms or [objective]


def sample_objective(objective: Objective, max_values: int, max_cells: int) -> Objective:
    """Return an importance sample of `objective`, with about `max_values` values of interest and `max_cells` cells.

    The model must have no day-to-day variation.
    """
    importance = objective.importance.reshape(objective.group_count, -1)
    values, value_weights = sample_indices(importance.sum(axis=1), max_values)
    columns, column_weights = sample_indices(importance[values].sum(axis=0), max(max_cells // len(values), 2))
    if objective.goal == "mode-error":
        # The mode is the most probable single value, however many values a sampled one represents.
        value_weights = np.ones(len(values))
    indices = (values[:, None] * importance.shape[1] + columns).ravel()
    sample = objective.select_cells(indices, np.outer(value_weights, column_weights).ravel())
    if objective.group_count == 1:
        return sample
    return replace(sample, group_count=len(values), targets=sample.targets[:, values])


def sample_candidates(single_trial_losses: Array, max_count: int) -> Indices:
    """Return about `max_count` candidate indices, sampled by their gain under `single_trial_losses` [candidate]."""
    gains = single_trial_losses.max() - single_trial_losses
    # The offset is there because a candidate that gains nothing alone may still be useful within a block.
    return sample_indices(gains + 0.05 * (gains.mean() or 1), max_count)[0]


def sample_indices(mass: Array, max_count: int) -> tuple[Indices, Array]:
    """Return about `max_count` ascending indices into `mass`, and their Horvitz-Thompson weights 1 / p.

    Index i is included with probability p = min(mass[i] / cutoff, 1), where the cutoff makes the p sum to `max_count`.
    The sample is systematic, so it needs no random numbers.
    """
    if len(mass) <= max_count:
        return np.arange(len(mass)), np.ones(len(mass))
    descending = np.sort(mass)[::-1]
    # If the n largest entries are certain to be included, the remaining mass is divided among max_count - n draws.
    cutoffs = np.cumsum(descending[::-1])[::-1][:max_count] / np.arange(max_count, 0, -1)
    probabilities = np.minimum(mass / max(cutoffs.min(), 1e-300), 1)
    # A low-discrepancy order keeps the sample from aliasing with the grid's rows.
    order = np.argsort(np.arange(len(mass)) * _GOLDEN_RATIO_CONJUGATE % 1)
    draw_counts = np.floor(np.cumsum(probabilities[order]) + 0.5)
    indices = np.sort(order[np.diff(draw_counts, prepend=0) > 0])
    return indices, 1 / probabilities[indices]
