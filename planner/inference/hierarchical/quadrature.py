"""The posterior over candidate populations, given everyone's likelihoods (docs/method.md, "The panel").

With L(i) the likelihood of person i, f a population and c the configured prior,

    evidence(i, f) = (1 - OUTLIER_RATE) * (L(i) . f) / (L(i) . c) + OUTLIER_RATE
    weight(f) is proportional to prior(f) * product over i of evidence(i, f)

Pooling averages over populations and never selects one. That keeps a small panel's intervals calibrated, and makes
leaving a person out exact: divide each weight by that person's evidence.

The parameters of `Mixtures` are integrated by adaptive quadrature. Boxes tile their space, each represented by the
population at its center, and the boxes that may hold the most posterior mass are repeatedly trisected.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from planner.inference.arrays import Array, Indices, normalize_log_weights, normalize_weights
from planner.inference.caching import cache_read_only
from planner.inference.hierarchical.population_prior import Mixtures, build_nuisance_populations, get_mixture_bounds
from planner.inference.hyperparameters import OUT_OF_RANGE_MIN_PEOPLE, OUTLIER_RATE
from planner.inference.psychometric.grid import Grid

# The number of initial boxes along each field, for one normal and for two. An omitted field is fixed at 0.
_INITIAL_BOX_COUNTS = (
    {"center": 48, "log_sd": 8},
    {"center": 20, "log_sd": 4, "second_center": 20, "second_weight": 4, "log_sd_ratio": 1},
)
# The fraction of a box's possible gain in log-likelihood that is added to its priority for splitting.
_EXPLORATION_WEIGHT = 0.4
# The number of elements in one working array.
_CHUNK_SIZE = 1_000_000

_FIELD_COUNT = len(Mixtures._fields)
_BOX_DTYPE = np.dtype([("center", float, _FIELD_COUNT), ("size", float, _FIELD_COUNT), ("log_prior_mass", float)])
Boxes = NDArray[np.void]


@dataclass(frozen=True, eq=False)
class Populations:
    """Candidate distributions `masses` [population, point] on one axis, and their posterior `weights` [population].

    `likelihoods` [person, point] are divided by each person's evidence under the configured prior.
    """

    likelihoods: Array
    masses: Array
    weights: Array

    def compute_mean(self) -> Array:
        """Return the posterior predictive distribution [point] of a new person."""
        mean: Array = self.weights.astype(np.float32) @ self.masses
        return mean

    def compute_leave_one_out_means(self) -> Array:
        """Return each person's predictive distribution [person, point], given only the other people."""
        is_relevant = self.weights > 1e-7 * self.weights.max()
        weights, masses = self.weights[is_relevant, None].astype(np.float32), self.masses[is_relevant]
        chunks = [(weights / evidence).T @ masses for evidence in _iter_evidence(masses, self.likelihoods)]
        return normalize_weights(np.vstack(chunks))


@dataclass(frozen=True, eq=False)
class ThresholdPopulations(Populations):
    """Populations of log10 thresholds, with their parameters `mixtures`."""

    mixtures: Mixtures


def _normalize_likelihoods(likelihoods: Array, configured: Array) -> Array:
    """Return `likelihoods` [person, point] divided by each person's evidence under the `configured` prior."""
    relative: Array = (likelihoods / np.maximum(likelihoods @ configured, 1e-25)[:, None]).astype(np.float32)
    return relative


def _iter_evidence(masses: Array, relative_likelihoods: Array) -> Iterator[Array]:
    """Yield the evidence [population, person], for one chunk of people at a time."""
    step = max(1, _CHUNK_SIZE // len(masses))
    for start in range(0, len(relative_likelihoods), step):
        evidence = masses @ ((1 - OUTLIER_RATE) * relative_likelihoods[start : start + step].T)
        evidence += OUTLIER_RATE
        yield evidence


def _sum_log_evidence(masses: Array, relative_likelihoods: Array) -> Array:
    """Return the log evidence [population] of all people together."""
    chunks = _iter_evidence(masses, relative_likelihoods)
    total: Array = np.sum([np.log(evidence, out=evidence).sum(axis=1, dtype=float) for evidence in chunks], 0)
    return total


def fit_nuisance_populations(axis: str, configured: Array, likelihoods: Array) -> Populations:
    """Return the posterior on a nuisance `axis`, from its `configured` prior and `likelihoods` [person, point]."""
    masses, log_prior = build_nuisance_populations(axis, configured)
    relative = _normalize_likelihoods(likelihoods, configured)
    return Populations(relative, masses, normalize_log_weights(log_prior + _sum_log_evidence(masses, relative)))


def fit_threshold_populations(
    grid: Grid, likelihoods: Array, round_count: int, splits_per_round: int, always_allow_above: bool = False
) -> ThresholdPopulations:
    """Return the posterior over threshold populations on `grid`, from `likelihoods` [person, threshold].

    Each of `round_count` rounds trisects the `splits_per_round` boxes of highest priority. With `always_allow_above`,
    the populations allow for people above the ladder even if the panel has none.
    """
    relative = _normalize_likelihoods(likelihoods, grid.priors.threshold)
    initial_boxes, initial_masses = _get_initial_boxes(grid)
    if len(extra_boxes := _build_out_of_range_boxes(grid, relative, initial_boxes, always_allow_above)):
        initial_boxes = np.concatenate([initial_boxes, extra_boxes])
        initial_masses = np.vstack([initial_masses, _get_centers(extra_boxes).compute_masses(grid)])
    initial_count = len(initial_boxes)
    final_count = initial_count + 2 * round_count * splits_per_round
    boxes, log_evidence, priorities = np.empty(final_count, _BOX_DTYPE), np.empty(final_count), np.empty(final_count)
    masses = np.empty((final_count, len(grid.thresholds)), np.float32)
    boxes[:initial_count], masses[:initial_count] = initial_boxes, initial_masses

    def update_priorities(rows: slice | Indices) -> None:
        # A large box may contain far better populations than its center, increasingly so with more people.
        gain = _EXPLORATION_WEIGHT * len(relative) * np.minimum(_estimate_max_gain(boxes[rows]).sum(axis=0), 0.5)
        priorities[rows] = log_evidence[rows] + boxes["log_prior_mass"][rows] + gain

    def evaluate_boxes(rows: slice) -> None:
        log_evidence[rows] = _sum_log_evidence(masses[rows], relative)
        update_priorities(rows)

    evaluate_boxes(slice(initial_count))
    for start in range(initial_count, final_count, 2 * splits_per_round):
        split_rows = np.argpartition(priorities[:start], -splits_per_round)[-splits_per_round:]
        new_rows = slice(start, start + 2 * splits_per_round)
        # A middle third has the center of the box that it replaces, so its evidence is already known.
        boxes[split_rows], boxes[new_rows] = _split_boxes(boxes[split_rows])
        masses[new_rows] = _get_centers(boxes[new_rows]).compute_masses(grid)
        evaluate_boxes(new_rows)
        update_priorities(split_rows)
    weights = normalize_log_weights(log_evidence + boxes["log_prior_mass"])
    return ThresholdPopulations(relative, masses, weights, _get_centers(boxes))


def _get_centers(boxes: Boxes) -> Mixtures:
    """Return the centers of `boxes`, as a view."""
    return Mixtures(*boxes["center"].T)


@cache_read_only(max_size=8)
def _get_initial_boxes(grid: Grid) -> tuple[Boxes, Array]:
    """Return the boxes for one normal and for two, with equal prior odds, and their masses [box, threshold]."""
    minimums, maximums = np.transpose(get_mixture_bounds(grid))
    tilings = []
    for counts_by_field in _INITIAL_BOX_COUNTS:
        counts = np.array([counts_by_field.get(field, 0) for field in Mixtures._fields])
        indices = Mixtures(*np.indices(np.maximum(counts, 1).tolist()).reshape(_FIELD_COUNT, -1))
        # Swapping the two components gives the same population, so only one order is tiled.
        is_ordered = (indices.center < indices.second_center) | ("second_center" not in counts_by_field)
        tiling = np.zeros(is_ordered.sum(), _BOX_DTYPE)
        tiling["size"] = np.where(counts > 0, (maximums - minimums) / np.maximum(counts, 1), 0)
        offsets = (np.transpose(indices)[is_ordered] + 0.5) * tiling["size"]
        tiling["center"] = np.where(counts > 0, minimums + offsets, 0)
        tiling["log_prior_mass"] = -np.log(len(tiling))
        tilings.append(tiling)
    boxes = np.concatenate(tilings)
    boxes["log_prior_mass"] += _get_centers(boxes).compute_log_prior(grid)
    return boxes, _get_centers(boxes).compute_masses(grid)


def _build_out_of_range_boxes(grid: Grid, likelihoods: Array, boxes: Boxes, always_allow_above: bool) -> Boxes:
    """Return copies of `boxes` with proportions above or below the ladder, or no boxes if nobody seems to be there.

    Without these, out-of-range people would occupy one of the two normals. The proportions have uniform priors, and are
    tiled only around their expectation-maximization estimates.
    """
    person_count, (above, below) = len(likelihoods), grid.out_of_range_priors
    within = normalize_weights(grid.priors.threshold * (above + below == 0) + 1e-30)
    evidence = likelihoods @ np.array([above, below, within]).T + 1e-30
    proportions: Array = np.array([0.1, 0.1, 0.8])
    for _ in range(15):
        proportions = normalize_weights(evidence * proportions).mean(axis=0)
    proportion_above, proportion_below, _ = proportions
    extra_boxes, is_needed = boxes.copy(), False
    for field, expected_count, proportion in (
        ("above", proportion_above * person_count, proportion_above),
        ("below", proportion_below * person_count, proportion_below / max(1 - proportion_above, 1e-9)),
    ):
        if expected_count > OUT_OF_RANGE_MIN_PEOPLE or (always_allow_above and field == "above"):
            half_width = 3 * np.sqrt(max(proportion * (1 - proportion), 0) / person_count) + 3 / person_count
            low, high = max(proportion - half_width, 0), min(proportion + half_width, 1)
            column = Mixtures._fields.index(field)
            extra_boxes["center"][:, column], extra_boxes["size"][:, column] = (low + high) / 2, high - low
            extra_boxes["log_prior_mass"] += np.log(high - low)
            is_needed = True
    return extra_boxes if is_needed else boxes[:0]


def _split_boxes(boxes: Boxes) -> tuple[Boxes, Boxes]:
    """Return the middle thirds and the outer thirds of `boxes`, each split along the field with the largest gain."""
    middles, is_split_field = boxes.copy(), np.eye(_FIELD_COUNT)[_estimate_max_gain(boxes).argmax(axis=0)]
    middles["size"] /= 1 + 2 * is_split_field
    middles["log_prior_mass"] -= np.log(3)
    outer, offsets = np.tile(middles, 2), middles["size"] * is_split_field
    outer["center"] += np.vstack([-offsets, offsets])
    return middles, outer


def _estimate_max_gain(boxes: Boxes) -> Array:
    """Return how far the log-likelihood per person can exceed that at a box's center, as [field, box].

    In the quadratic approximation this is `information * (size / 2) ** 2 / 2`.
    """
    gain: Array = np.array(_get_centers(boxes).approximate_information()) * boxes["size"].T ** 2 / 8
    return gain
