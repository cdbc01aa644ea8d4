"""The proportion of people whose threshold is unlike the panel's, learned from the responses.

A person's threshold prior is `(1 - e) * f + e * smooth(f)`, where `f` is the population learned from everyone else, and
`smooth` convolves with N(0, `OUTLIER_SD`). `e` is the posterior mean of the proportion of outliers, from

    P(e | responses) proportional to Beta(e; OUTLIER_PRIOR) * product over people of L . ((1 - e) * f + e * smooth(f))

with `L` a person's likelihood. People who joined with many others say little about someone who joins an established
panel alone. So the product covers only people whose *entry group*, the people who joined together, was less than
`MAX_GROUP_SIZE_RATIO` times as large as that of the person in question.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from planner.inference.arrays import Array, Indices, normalize_weights
from planner.inference.caching import cache_read_only
from planner.inference.hierarchical.population_prior import build_smoothing_matrix
from planner.inference.hyperparameters import MAX_GROUP_SIZE_RATIO, OUTLIER_PRIOR, OUTLIER_SD, UNCONFIRMED_ANOSMIA_ODDS
from planner.inference.psychometric.dynamics import build_off_day_kernel
from planner.inference.psychometric.grid import Grid, Session


class OutlierEvidence(NamedTuple):
    """`log_likelihoods` [person, proportion] of the proportion of outliers, and the entry `group_sizes` [person]."""

    log_likelihoods: Array
    group_sizes: Indices

    def estimate_member_proportions(self) -> Array:
        """Return the proportion of outliers [person] for each person, leaving out that person's responses."""
        sizes, size_indices = np.unique(self.group_sizes, return_inverse=True)
        totals = np.array([self._sum_log_likelihoods(size) for size in sizes.tolist()])
        return _compute_posterior_mean(totals[size_indices] - self.log_likelihoods)

    def estimate_newcomer_proportion(self, group_size: int) -> Array:
        """Return the proportion of outliers, as a scalar array, among `group_size` people who join together."""
        return _compute_posterior_mean(self._sum_log_likelihoods(group_size))

    def _sum_log_likelihoods(self, group_size: int) -> Array:
        total: Array = self.log_likelihoods[self.group_sizes < MAX_GROUP_SIZE_RATIO * group_size].sum(axis=0)
        return total


def compute_outlier_evidence(
    grid: Grid, people: Sequence[Sequence[Session]], likelihoods: Array, populations: Array
) -> OutlierEvidence:
    """Return the evidence about the proportion of outliers in the sessions of `people`.

    `likelihoods` [person, threshold] are those of each person's responses, and `populations` [person, threshold] are
    the distributions learned from everyone else.
    """
    as_member = (likelihoods * populations).sum(axis=1, keepdims=True)
    as_outlier = (likelihoods * (populations @ build_smoothing_matrix(grid, OUTLIER_SD))).sum(axis=1, keepdims=True)
    proportions, _ = _build_proportion_prior()
    evidence = (1 - proportions) * as_member + proportions * as_outlier
    return OutlierEvidence(np.log(evidence + 1e-300), count_entry_groups(people))


def count_entry_groups(people: Sequence[Sequence[Session]]) -> Indices:
    """Return the size [person] of the group with which each of `people` joined the panel, including that person.

    A group has the same first `batch`. An imported table may call every person's first visit session 1, so people who
    are two or more sessions ahead are taken to have joined earlier.
    """
    keys = [(sessions[0].batch, len(sessions)) for sessions in people]
    counts = Counter(keys)
    sizes = {
        (batch, session_count): sum(counts[batch, other_count] for other_count in range(1, session_count + 2))
        for batch, session_count in counts
    }
    return np.array([sizes[key] for key in keys])


def add_outliers(grid: Grid, populations: Array, proportions: Array) -> Array:
    """Return `populations` [..., threshold] with these `proportions` [...] of outliers mixed in."""
    outliers = populations @ build_smoothing_matrix(grid, OUTLIER_SD)
    mixed: Array = populations + proportions[..., None] * (outliers - populations)
    return mixed


def add_unconfirmed_anosmia(grid: Grid, priors: Array) -> Array:
    """Return the `priors` [person, threshold] of people with one session, with more mass above the ladder.

    One session cannot distinguish such a threshold from an off day. Reporting an anosmic person as typical is the worse
    error, so until their second session the threshold gets `UNCONFIRMED_ANOSMIA_ODDS` times the off day's prior mass.
    """
    off_day_mass = grid.off_day_rate * priors @ build_off_day_kernel(grid.thresholds, grid.thresholds)
    is_above = grid.thresholds > grid.served_range[1] + 1e-9
    return normalize_weights(priors + UNCONFIRMED_ANOSMIA_ODDS * off_day_mass * is_above)


@cache_read_only(max_size=1)
def _build_proportion_prior() -> tuple[Array, Array]:
    """Return quadrature points for the proportion and their log weights under `OUTLIER_PRIOR`.

    The points are evenly spaced in log odds, where the beta density is `p**a * (1 - p)**b`. Each end point also takes
    the exponential tail beyond it.
    """
    (a, b), (log_odds, step) = OUTLIER_PRIOR, np.linspace(-9, 5, 29, retstep=True)
    proportions = 1 / (1 + np.exp(-log_odds))
    widths = np.full_like(log_odds, step)
    widths[[0, -1]] = step / 2 + 1 / np.array([a, b])
    return proportions, np.log(proportions**a * (1 - proportions) ** b * widths)


def _compute_posterior_mean(log_likelihoods: Array) -> Array:
    """Return the posterior mean proportion [...] from `log_likelihoods` [..., proportion]."""
    proportions, log_prior = _build_proportion_prior()
    logs = log_likelihoods + log_prior
    return np.asarray(normalize_weights(np.exp(logs - logs.max(axis=-1, keepdims=True))) @ proportions)
