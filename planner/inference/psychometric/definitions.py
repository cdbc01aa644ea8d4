"""Thresholds at any proportion detected, or at d' = 1 (docs/reports.md, "Definitions of threshold").

The model's log10 threshold m is at 50% detection. With w the width and F the curve, the threshold at a proportion p is

    m + w F^-1(p)

Its posterior therefore comes from the joint posterior of m, w and the lapse. Shifting the interval of m by a typical
width would ignore their uncertainty and their correlation.
"""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from planner.errors import InvalidInputError
from planner.inference.arrays import Array, compute_cell_edges, normalize_weights
from planner.inference.estimates import Estimate, summarize_threshold
from planner.inference.psychometric.belief import Belief, iter_beliefs
from planner.inference.psychometric.curves import Curve, compute_response_range, to_correct_probability
from planner.inference.psychometric.grid import Grid, Priors, Session
from planner.inference.psychometric.person import select_point_estimate

_SHIFTED_POINT_COUNT = 800


@dataclass(frozen=True)
class ThresholdDefinition:
    """The threshold is where the proportion `detected` is reached or, if that is None, where d' = 1 in `protocol`."""

    protocol: str
    guess_rate: float
    detected: float | None = 0.5

    @property
    def is_default(self) -> bool:
        return self.detected == 0.5

    @property
    def name(self) -> str:
        return "d' = 1" if self.detected is None else f"{self.detected * 100:g}% detected"

    def compute_proportion_correct(self, lapse: float) -> float:
        """Return P(correct) at the threshold, for an observer with this `lapse`."""
        if self.detected is None:
            return compute_correct_at_d_prime_1(self.protocol, self.guess_rate)
        return to_correct_probability(self.detected, self.guess_rate, lapse)

    def compute_width_offset(self, curve: Curve, lapse: float) -> float:
        """Return F^-1(p) on `curve`: the distance from the model's threshold up to this one, in widths.

        Raises `InvalidInputError` if `lapse` keeps P(correct) below the value that defines the threshold.
        """
        response_range = compute_response_range(self.guess_rate, lapse)
        detected = (self.compute_proportion_correct(lapse) - self.guess_rate) / response_range
        if detected >= 1:
            raise InvalidInputError(
                f"With a lapse of {lapse:g} the curve never reaches d' = 1. Lower 'lapse' in study.yaml, "
                "or choose another definition.",
                "unreachable_threshold_definition",
                lapse=lapse,
            )
        return curve.inverse(detected)

    def compute_log10_shifts(self, grid: Grid) -> Array:
        """Return w F^-1(p) for each curve of `grid`, as [width x lapse]."""
        offsets = [self.compute_width_offset(grid.curve, lapse) for lapse in grid.lapses.tolist()]
        return np.outer(grid.widths, offsets).ravel()


@cache
def compute_correct_at_d_prime_1(protocol: str, guess_rate: float) -> float:
    """Return P(correct) at d' = 1 in the Thurstonian model of `protocol`, by quadrature over a standard normal z.

    n-AFC, with n = 1 / guess_rate:   E[Phi(z + 1) ** (n - 1)]
    triangle:                         E[Phi(sqrt(2/3) - |z| sqrt(3)) + Phi(-sqrt(2/3) - |z| sqrt(3))]
    """
    from scipy.special import ndtr

    z = np.linspace(-8, 8, 4000)
    if protocol == "triangle":
        signal, noise = math.sqrt(2 / 3), np.abs(z) * math.sqrt(3)
        correct = ndtr(signal - noise) + ndtr(-signal - noise)
    else:
        correct = ndtr(z + 1) ** (round(1 / guess_rate) - 1)
    return float(normalize_weights(np.exp(-z * z / 2)) @ correct)


def estimate_defined_threshold(belief: Belief, definition: ThresholdDefinition) -> Estimate:
    """Return the person's reported threshold under `definition`, from `belief.reported`."""
    return select_point_estimate(_summarize_belief(belief.reported, definition), belief)


def estimate_conservative_threshold(belief: Belief, definition: ThresholdDefinition) -> Estimate:
    """Return the threshold under `definition` from all of `belief`, so that it allows for an unconfirmed jump."""
    return select_point_estimate(_summarize_belief(belief, definition), belief)


def _summarize_belief(belief: Belief, definition: ThresholdDefinition) -> Estimate:
    grid = belief.grid
    if definition.is_default:
        return summarize_threshold(grid.thresholds, belief.marginal, grid.ladder_ends)
    points, mass = shift_distribution(grid.thresholds, belief.mass.sum(axis=1), definition.compute_log10_shifts(grid))
    return summarize_threshold(points, mass, grid.ladder_ends)


def estimate_threshold_history(
    grid: Grid,
    priors: Priors,
    sessions: Sequence[Session],
    definition: ThresholdDefinition,
    session_counts: Container[int],
) -> dict[int, Estimate]:
    """Return the estimate after the first n `sessions`, for each n in `session_counts`. For 0 it is the prior's."""
    return {
        count: estimate_defined_threshold(belief, definition)
        for count, belief in enumerate(iter_beliefs(grid, priors, sessions))
        if count in session_counts
    }


def shift_distribution(thresholds: Array, joint: Array, shifts: Array) -> tuple[Array, Array]:
    """Return the points and the mass [..., point] of `threshold + shift`, from their `joint` [..., threshold, shift].

    The mass at each of the `thresholds` is spread uniformly over its cell. The `shifts` are exact values.
    """
    edges = compute_cell_edges(thresholds)
    has_mass = joint.reshape(-1, *joint.shape[-2:]).max(axis=0) > 1e-9
    rows, columns = np.nonzero(has_mass)
    low, high = (edges[rows] + shifts[columns]).min(), (edges[rows + 1] + shifts[columns]).max()
    new_edges = np.linspace(low - 1e-9, high + 1e-9, _SHIFTED_POINT_COUNT + 1)
    cumulative = np.zeros((*joint.shape[:-2], len(new_edges)))
    for column in np.flatnonzero(has_mass.any(axis=0)):
        positions = np.interp(new_edges - shifts[column], edges, np.arange(len(edges)))
        cells = np.minimum(positions.astype(int), len(thresholds) - 1)
        mass = joint[..., column]
        cumulative += np.cumsum(mass, axis=-1)[..., cells] - mass[..., cells] * (cells + 1 - positions)
    return (new_edges[1:] + new_edges[:-1]) / 2, normalize_weights(np.maximum(np.diff(cumulative), 0))
