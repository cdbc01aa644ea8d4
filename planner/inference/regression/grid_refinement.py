"""The posterior of a few continuous parameters, on a regular grid that is repeatedly refitted to its support."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from planner.inference.arrays import Array, normalize_log_weights

# Both are fractions of a marginal's peak. Outer cells below the first are dropped from the next grid, and an end cell
# above the second extends the next grid on that side.
_NEGLIGIBLE_MASS = 2e-4
_MAX_EDGE_MASS = 2e-2
_MAX_ROUNDS = 12


class Span(NamedTuple):
    """A parameter's range, divided into `cell_count` equal cells."""

    low: float
    high: float
    cell_count: int

    @property
    def step(self) -> float:
        return (self.high - self.low) / self.cell_count

    @property
    def points(self) -> Array:
        """The midpoints of the cells."""
        return self.low + self.step * (np.arange(self.cell_count) + 0.5)


class Marginal(NamedTuple):
    """One parameter's posterior `mass` at evenly spaced `points`."""

    points: Array
    mass: Array

    @property
    def mean(self) -> float:
        return float(self.mass @ self.points)

    @property
    def variance(self) -> float:
        return float(self.mass @ (self.points - self.mean) ** 2)


class JointPosterior(NamedTuple):
    """Each parameter's `points` by name, and the posterior `mass`, with one axis per parameter in that order."""

    points: dict[str, Array]
    mass: Array

    def compute_marginal(self, name: str) -> Marginal:
        """Return the marginal posterior of the parameter `name`."""
        mass = np.moveaxis(self.mass, list(self.points).index(name), 0)
        return Marginal(self.points[name], mass.reshape(len(mass), -1).sum(axis=1))


def refine_grid_posterior(
    log_density: Callable[..., Array], limits: Mapping[str, Span], initial_spans: Mapping[str, Span] | None = None
) -> JointPosterior:
    """Return the posterior of parameters within their `limits`, once no grid step changes much between rounds.

    `log_density` takes each parameter's points as a keyword argument, and returns the unnormalized log density with its
    axes in the order of `limits`. The first grid is `limits`, except for the parameters in `initial_spans`.
    """
    spans = {**limits, **(initial_spans or {})}
    for _ in range(_MAX_ROUNDS):
        points = {name: span.points for name, span in spans.items()}
        joint = JointPosterior(points, normalize_log_weights(log_density(**points)))
        refined = {
            name: _fit_span(span, joint.compute_marginal(name).mass, limits[name]) for name, span in spans.items()
        }
        if all(0.6 * span.step < refined[name].step < 1.2 * span.step for name, span in spans.items()):
            break
        spans = refined
    return joint


def _fit_span(span: Span, mass: Array, limit: Span) -> Span:
    """Return `span` narrowed to the support of `mass` [cell], or extended where that reaches an end, within `limit`."""
    support, extension = np.flatnonzero(mass > _NEGLIGIBLE_MASS * mass.max()), span.cell_count / 2
    max_edge_mass = _MAX_EDGE_MASS * mass.max()
    start = -extension if mass[0] > max_edge_mass else max(support[0] - 0.5, 0)
    stop = span.cell_count + extension if mass[-1] > max_edge_mass else min(support[-1] + 1.5, span.cell_count)
    low, high = span.low + start * span.step, span.low + stop * span.step
    return Span(max(low, limit.low), min(high, limit.high), span.cell_count)
