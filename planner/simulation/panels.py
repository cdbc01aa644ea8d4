"""Simulated populations, and panels that respond to trials. A method sees the responses and never the parameters.

Responses follow "One person" in docs/method.md:

    P(correct) = guess + (1 - guess - lapse) F((level - day's threshold - carry-over) / width)

Thresholds, widths, SDs and levels (concentrations) are all in log10 units.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from planner.inference.arrays import Array, Indices, compute_quantiles, normalize_weights
from planner.inference.psychometric.curves import CURVES, compute_correct_probability
from planner.inference.psychometric.grid import Grid, Priors
from planner.inference.psychometric.likelihood import compute_excesses

CARELESS_LAPSE = 0.25
# The threshold of a panellist who cannot smell the odorant at any concentration.
ANOSMIC_THRESHOLD = 100.0


@dataclass(frozen=True)
class SessionConditions:
    """Disturbances of a panel's sessions.

    With probability `cold_rate`, a panellist's threshold is 1 to 2 higher for a session. `carry_over` is the model's k.
    The solutions of a cohort's session share one normal error with the SD `solution_sd`.
    """

    cold_rate: float = 0.0
    carry_over: float = 0.0
    solution_sd: float = 0.0

    def draw_shifts(self, rng: np.random.Generator, panellist_count: int, session: int) -> Array:
        """Return the rise in threshold [panellist] in `session`, beyond the normal day-to-day variation."""
        return (rng.random(panellist_count) < self.cold_rate) * rng.uniform(1, 2, panellist_count)

    def compute_excess(self, levels: Array, threshold: float | Array) -> Array:
        """Return each of a session's `levels` minus the day's `threshold` and carry-over, as [trial, ...]."""
        return compute_excesses(levels, np.array(threshold, float), np.array(self.carry_over))[0]


class PanelParameters(NamedTuple):
    """A panel's true parameters. A threshold is that of an ordinary day, without carry-over."""

    thresholds: Array  # [panellist]
    widths: Array  # [panellist]
    day_sds: Array  # [panellist]
    lapses: Array  # [panellist]
    family: str
    median: float  # the median threshold of the population, and not of this sample
    conditions: SessionConditions = SessionConditions()


class Population(Protocol):
    """A distribution of panellists."""

    def draw_panel(self, rng: np.random.Generator, panellist_count: int) -> PanelParameters:
        """Return the true parameters of `panellist_count` panellists."""


@dataclass(frozen=True)
class NormalPopulation:
    """Normal thresholds, in one group or in two equal groups that are `gap` apart. Widths are log-normal.

    Each study's centre is uniform within `center_spread` of `center`, so that no method benefits from how the ladder
    happens to align with it. Careless panellists have the lapse `CARELESS_LAPSE`.
    """

    center: float
    sd: float = 0.9
    gap: float = 0.0
    day_sd: float = 0.25
    family: str = "logistic"
    lapse: float = 0.02
    width: float = 0.88
    center_spread: float = 0.4
    careless_proportion: float = 0.0
    anosmic_proportion: float = 0.0
    conditions: SessionConditions = SessionConditions()

    def draw_panel(self, rng: np.random.Generator, panellist_count: int) -> PanelParameters:
        center = self.center + rng.uniform(-self.center_spread, self.center_spread)
        thresholds = center + self.sd * rng.normal(size=panellist_count)
        thresholds += self.gap * rng.choice([-0.5, 0.5], panellist_count)
        widths = self.width * np.exp(0.3 * rng.normal(size=panellist_count))
        lapses, day_sds = np.full(panellist_count, self.lapse, float), np.full(panellist_count, self.day_sd)
        if self.careless_proportion:
            lapses[rng.random(panellist_count) < self.careless_proportion] = CARELESS_LAPSE
        if self.anosmic_proportion:
            thresholds[rng.random(panellist_count) < self.anosmic_proportion] = ANOSMIC_THRESHOLD
        median = center + self.compute_quantile_offset(0.5)
        return PanelParameters(thresholds, widths, day_sds, lapses, self.family, median, self.conditions)

    def compute_quantile_offset(self, proportion: float) -> float:
        """Return the threshold's quantile at `proportion`, counting anosmic people, minus a study's centre."""
        if proportion >= 1 - self.anosmic_proportion:
            return ANOSMIC_THRESHOLD
        if proportion == 0.5 and not self.anosmic_proportion:
            return 0.0
        sd = max(self.sd, 1e-9)
        offsets = np.linspace(-1, 1, 2001) * (self.gap / 2 + 6 * sd)
        density = sum(np.exp(-0.5 * ((offsets + sign * self.gap / 2) / sd) ** 2) for sign in (-1, 1))
        mass = normalize_weights(np.asarray(density))
        return float(compute_quantiles(offsets, mass, proportion / (1 - self.anosmic_proportion))[0])


def build_named_populations(center: float, scale: float = 1.0) -> dict[str, NormalPopulation]:
    """Return the populations that users and benchmarks select by name, around the threshold `center`.

    `scale` multiplies the differences between panellists, so that a population can fit a short ladder.
    """
    wide = NormalPopulation(center, 0.9 * scale, center_spread=0.4 * scale)
    return {
        "wide": wide,
        "steady": replace(wide, day_sd=0),
        "bimodal": replace(wide, sd=0.5 * scale, gap=2 * scale),
        "narrow": replace(wide, sd=0.45 * scale),
        # As in published taste panels, which were measured on short ladders, so `scale` does not apply.
        "very-narrow": replace(wide, sd=0.15, day_sd=0.15, width=0.5),
        "careless": replace(wide, careless_proportion=0.15),
        "colds": replace(wide, conditions=SessionConditions(cold_rate=0.06)),
        "moody": replace(wide, day_sd=0.7),
        "adapting": replace(wide, conditions=SessionConditions(carry_over=0.4)),
        "adapting-fast": replace(wide, conditions=SessionConditions(carry_over=0.8)),
        "untidy": replace(wide, careless_proportion=0.1, width=1.1, conditions=SessionConditions(0.04, 0.4, 0.08)),
    }


@dataclass(frozen=True)
class FittedPopulation:
    """Panellists drawn from a `distribution` over the axes of `grid`. `day_sd` and `lapse` override it if given."""

    grid: Grid
    distribution: Priors
    family: str
    day_sd: float | None = None
    lapse: float | None = None

    def draw_panel(self, rng: np.random.Generator, panellist_count: int) -> PanelParameters:
        grid, distribution = self.grid, self.distribution
        probabilities = [0.5, *rng.random(panellist_count)]
        median, *thresholds = compute_quantiles(grid.thresholds, distribution.threshold, probabilities).tolist()
        widths = np.exp(compute_quantiles(np.log(grid.widths), distribution.width, rng.random(panellist_count)))
        day_sds = rng.choice(grid.day_sds, panellist_count, p=distribution.day_sd / distribution.day_sd.sum())
        lapses = rng.choice(grid.lapses, panellist_count, p=distribution.lapse / distribution.lapse.sum())
        # Overridden after drawing, so that an override does not change the later random numbers.
        if self.day_sd is not None:
            day_sds[:] = self.day_sd
        if self.lapse is not None:
            lapses[:] = self.lapse
        conditions = SessionConditions(grid.off_day_rate, float(grid.carry_overs @ distribution.carry_over))
        return PanelParameters(np.array(thresholds), widths, day_sds, lapses, self.family, median, conditions)


class _SessionDraws(NamedTuple):
    """The random numbers of one session."""

    standard_normals: Array  # [panellist]: the day-to-day shift, in SDs
    uniforms: Array  # [panellist, trial]: a response is correct if its number is below P(correct)
    shifts: Array  # [panellist]: the rise in threshold from the session's conditions


class SimulatedPanel:
    """A panel drawn from `population`, which responds to sessions that usually have `trial_count` trials.

    `seed` fixes every session's random numbers, whatever is served and in whatever order. Consecutive panellists form
    cohorts of `cohort_size`, or by default one cohort.
    """

    def __init__(
        self,
        population: Population,
        panellist_count: int,
        trial_count: int,
        guess_rate: float,
        seed: np.random.SeedSequence,
        cohort_size: int | None = None,
    ) -> None:
        self.panellist_count, self._trial_count, self._guess_rate = panellist_count, trial_count, guess_rate
        self._cohort_by_panellist = np.arange(panellist_count) // (cohort_size or panellist_count)
        self._rng = np.random.default_rng(seed)
        self.parameters = population.draw_panel(self._rng, panellist_count)
        # For methods that choose levels at random.
        self.method_seed = int(self._rng.integers(2**63))
        # A separate stream, so that the conditions do not change the other random numbers.
        self._conditions_rng = np.random.default_rng([self.method_seed, 1])
        self._session_draws: list[_SessionDraws] = []

    def simulate_responses(self, panellist: int | Indices, session: int, levels: Array) -> Indices:
        """Return 1 (correct) or 0 as [trial], for the `levels` served so far in `session`, which counts from 0.

        If `panellist` is an array of indices, the result is [panellist, trial].
        """
        draws, parameters = self._get_session_draws(session), self.parameters
        day_threshold = self.compute_day_thresholds(panellist, session)
        scaled_excess = parameters.conditions.compute_excess(levels, day_threshold) / parameters.widths[panellist]
        probabilities = compute_correct_probability(
            CURVES[parameters.family], scaled_excess, self._guess_rate, parameters.lapses[panellist]
        )
        uniforms = draws.uniforms[panellist, : len(levels)]
        if (extra_count := len(levels) - self._trial_count) > 0:
            # A staircase has no fixed length. Its further trials have a stream of their own, so no other draw changes.
            extra_rng = np.random.default_rng([self.method_seed, 2, session, *np.ravel(panellist).tolist()])
            uniforms = np.hstack([uniforms, extra_rng.random((extra_count, *np.shape(panellist))).T])
        return (uniforms < probabilities.T).astype(int)

    def compute_day_thresholds(self, panellist: int | Indices, session: int) -> Array:
        """Return the true log10 threshold of `panellist` on the day of `session`, before any carry-over."""
        draws, parameters = self._get_session_draws(session), self.parameters
        day_shift = parameters.day_sds[panellist] * draws.standard_normals[panellist]
        day_thresholds: Array = parameters.thresholds[panellist] + day_shift + draws.shifts[panellist]
        return day_thresholds

    def _get_session_draws(self, session: int) -> _SessionDraws:
        while len(self._session_draws) <= session:
            self._session_draws.append(self._draw_session(len(self._session_draws)))
        return self._session_draws[session]

    def _draw_session(self, session: int) -> _SessionDraws:
        conditions, count = self.parameters.conditions, self.panellist_count
        # Weaker solutions are equivalent to higher thresholds.
        solution_errors = conditions.solution_sd * self._conditions_rng.normal(size=count)[self._cohort_by_panellist]
        shifts = solution_errors + conditions.draw_shifts(self._conditions_rng, count, session)
        return _SessionDraws(self._rng.normal(size=count), self._rng.random((count, self._trial_count)), shifts)
