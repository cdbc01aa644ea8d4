"""Every estimate and flag that a report gives for one person. A large panel is divided among processes."""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from planner.inference.arrays import Array, normalize_weights
from planner.inference.classical.maximum_likelihood import MaximumLikelihoodFit, fit_maximum_likelihood
from planner.inference.diagnostics import checks
from planner.inference.diagnostics.changes import LastingChange, assess_change, compute_off_day_probabilities
from planner.inference.estimates import Estimate, Interval, classify_range, summarize_continuous, summarize_discrete
from planner.inference.hyperparameters import OFF_DAY_REPORT_PROBABILITY
from planner.inference.psychometric.belief import Belief
from planner.inference.psychometric.definitions import (
    ThresholdDefinition,
    estimate_conservative_threshold,
    estimate_defined_threshold,
    estimate_threshold_history,
)
from planner.inference.psychometric.grid import Grid, Priors, Session
from planner.inference.psychometric.person import compute_person_belief
from planner.inference.psychometric.sampling import compute_curve_band

_MAX_HISTORY_POINTS = 16
_PEOPLE_PER_TASK = 250
# A smaller panel is finished before worker processes would have started. Each process takes about 90 MB.
_MIN_PARALLEL_PEOPLE = 1000
_MAX_PROCESSES = 4


class PersonData(NamedTuple):
    """One person's input. `priors` is None without pooling, and `chart_guess_rate` is None if no chart is needed."""

    sessions: Sequence[Session]
    priors: Priors | None
    chart_guess_rate: float | None


class PersonChart(NamedTuple):
    """The data for one person's figures.

    `band` [3, point] holds the 2.5%, 50% and 97.5% quantiles of P(correct) along the chart's axis. `history` maps a
    number of sessions to the estimate after them.
    """

    band: Array
    history: dict[int, Estimate]


class ClassicalFit(NamedTuple):
    """A maximum-likelihood threshold, as a concentration, and its log10 width; or the reason why no fit exists."""

    threshold: float | None
    width: float | None
    failure_reason: str | None


class PersonSummary(NamedTuple):
    """One person's results.

    `unpooled` ignores the other panellists, and `conservative` is the estimate to compare with a limit. `free_fit` and
    `fixed_fit` have a fitted and a fixed width. `off_days` and `change` number the person's sessions from 1.
    """

    estimate: Estimate
    unpooled: Estimate
    conservative: Estimate | None
    width: Interval
    lapse: Interval
    day_sd: Interval
    free_fit: ClassicalFit
    fixed_fit: ClassicalFit
    flags: set[str]
    change: LastingChange | None
    off_days: list[int]
    careless_probability: float
    chart: PersonChart | None


@dataclass(frozen=True)
class PersonSummarizer:
    """Summarizes people under one model `grid` and one threshold `definition`.

    `limit_grid` is the model for conservative estimates, or None to omit them. `fixed_width` is the log10 width of the
    fixed-width maximum-likelihood fit. `chart_axis` holds the log10 concentrations at which curves are charted.
    """

    grid: Grid
    limit_grid: Grid | None
    definition: ThresholdDefinition
    fixed_width: float
    chart_axis: Array

    def summarize_people(self, people: Sequence[PersonData]) -> list[PersonSummary]:
        """Return the summary of each of `people`, in the same order."""
        tasks = [people[start : start + _PEOPLE_PER_TASK] for start in range(0, len(people), _PEOPLE_PER_TASK)]
        if len(people) < _MIN_PARALLEL_PEOPLE:
            return list(chain.from_iterable(map(self._summarize_chunk, tasks)))
        from joblib import Parallel, cpu_count, delayed

        # `replace` drops the grids' cached properties, which would otherwise be sent with every task.
        grid = replace(self.grid)
        limit_grid = grid if self.limit_grid is self.grid else self.limit_grid and replace(self.limit_grid)
        make_job = delayed(replace(self, grid=grid, limit_grid=limit_grid)._summarize_chunk)
        return list(chain.from_iterable(Parallel(min(cpu_count(), _MAX_PROCESSES))(map(make_job, tasks))))

    def _summarize_chunk(self, people: Sequence[PersonData]) -> list[PersonSummary]:
        free_fits, fixed_fits = (self._fit_classical_curves(people, width) for width in (None, self.fixed_width))
        return list(map(self._summarize_person, people, free_fits, fixed_fits, strict=False))

    def _summarize_person(self, person: PersonData, free_fit: ClassicalFit, fixed_fit: ClassicalFit) -> PersonSummary:
        sessions, priors = person.sessions, person.priors or self.grid.priors
        belief = compute_person_belief(self.grid, priors, sessions)
        unpooled = compute_person_belief(self.grid, self.grid.priors, sessions) if person.priors else belief
        grid, nuisance = belief.grid, belief.nuisance_marginal
        estimate = estimate_defined_threshold(belief, self.definition)
        change, needs_retest = assess_change(self.grid, priors, sessions, belief)
        first_session = change.session if change else 1
        since_change = sessions[first_session - 1 :]
        flags = {
            "changed": change is not None,
            "retest": needs_retest,
            "careless": checks.is_careless(belief),
            "misfit": checks.has_poor_fit(belief, since_change, priors.carry_over),
            "falling": checks.has_negative_trend(sessions),
            "prior": checks.is_prior_dominated(self.grid, unpooled),
            "edge": checks.is_at_grid_edge(belief),
        }
        chart = None
        if person.chart_guess_rate:
            # A refined grid holds the person's priors, interpolated to its points.
            chart_priors = priors if grid is self.grid else grid.priors
            session_counts = _select_history_points(len(sessions))
            history = estimate_threshold_history(grid, chart_priors, sessions[:-1], self.definition, session_counts)
            band = compute_curve_band(belief, self.chart_axis, person.chart_guess_rate)
            chart = PersonChart(band, history | {len(sessions): estimate})
        return PersonSummary(
            estimate=estimate,
            unpooled=estimate_defined_threshold(unpooled, self.definition),
            conservative=self._estimate_conservative(sessions, unpooled),
            width=summarize_continuous(np.log10(grid.widths), nuisance.sum(axis=(0, 2))).to_linear_scale(),
            lapse=summarize_discrete(grid.lapses, nuisance.sum(axis=(0, 1))),
            day_sd=summarize_continuous(grid.day_sds, nuisance.sum(axis=(1, 2))),
            free_fit=free_fit,
            fixed_fit=fixed_fit,
            flags={flag for flag, is_raised in flags.items() if is_raised},
            change=change and change._replace(before=self._apply_definition(change.before, belief)),
            off_days=[
                number
                for number, probability in enumerate(compute_off_day_probabilities(belief, since_change), first_session)
                if probability > OFF_DAY_REPORT_PROBABILITY
            ],
            careless_probability=checks.compute_careless_probability(belief),
            chart=chart,
        )

    def _estimate_conservative(self, sessions: Sequence[Session], unpooled: Belief) -> Estimate | None:
        if (grid := self.limit_grid) is None:
            return None
        belief = unpooled if grid is self.grid else compute_person_belief(grid, grid.priors, sessions)
        return estimate_conservative_threshold(belief, self.definition)

    def _apply_definition(self, estimate: Estimate, belief: Belief) -> Estimate:
        """Return a 50% threshold `estimate`, moved by the definition's mean shift under `belief`."""
        curve_mass = normalize_weights(belief.nuisance_marginal.sum(axis=0).ravel())
        factor = 10 ** float(curve_mass @ self.definition.compute_log10_shifts(belief.grid))
        fields = {name: getattr(estimate, name) * factor for name in ("threshold", "lower", "upper", "median", "mode")}
        return estimate._replace(**fields, range=classify_range(math.log10(fields["median"]), belief.grid.ladder_ends))

    def _fit_classical_curves(self, people: Sequence[PersonData], width: float | None) -> list[ClassicalFit]:
        curve, lapse = self.grid.curve, get_typical_lapse(self.grid)
        offset = self.definition.compute_width_offset(curve, lapse)

        def convert_fit(fit: MaximumLikelihoodFit) -> ClassicalFit:
            if fit.log10_threshold is None or fit.width is None:
                return ClassicalFit(None, None, fit.failure_reason)
            # A nearly flat curve can cross so far away that the power would overflow.
            return ClassicalFit(10 ** min(max(fit.log10_threshold + offset * fit.width, -99), 99), fit.width, None)

        fits = fit_maximum_likelihood([person.sessions for person in people], curve, lapse, width)
        return list(map(convert_fit, fits))


def get_typical_lapse(grid: Grid) -> float:
    """Return the mode of the prior on the lapse in `grid`, or the mean if that prior is uniform."""
    return float(grid.lapses[grid.priors.lapse.argmax()] if np.ptp(grid.priors.lapse) else grid.lapses.mean())


def _select_history_points(session_count: int) -> Container[int]:
    """Return the session counts below `session_count` to chart: all of them or, in a long study, 0, 1, 2, 4, 8..."""
    if session_count <= _MAX_HISTORY_POINTS:
        return range(session_count)
    return [0, *(2**power for power in range((session_count - 1).bit_length()))]
