"""Each panellist's threshold for one odorant, and a session-by-session analysis of one panellist.

A session's *ordinal* is its position among that panellist's sessions, from 1. It can differ from the stored number.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from planner.analysis.day_threshold import estimate_day_threshold
from planner.analysis.guessing_checks import BELOW_GUESS_RATE, is_below_guess_rate
from planner.analysis.kit_steps import find_staircase_scores
from planner.analysis.selection import Selection, get_main_protocol
from planner.analysis.thresholds.flags import FLAG_DESCRIPTIONS, find_favoured_position
from planner.analysis.thresholds.population import get_chart_range
from planner.config.prior import ThresholdPrior
from planner.config.settings import Settings
from planner.domain.protocols import GUESS_RATES
from planner.domain.trial import Trial
from planner.inference.arrays import Array
from planner.inference.estimates import Estimate, Interval, classify_range
from planner.inference.hierarchical.panel import PanelFit
from planner.inference.person_summaries import ClassicalFit, PersonChart, PersonData, PersonSummarizer, PersonSummary
from planner.inference.psychometric.definitions import ThresholdDefinition, estimate_defined_threshold
from planner.inference.psychometric.grid import Grid, Session, build_grid
from planner.inference.psychometric.person import build_single_day_grid, classify_against_limit, compute_person_belief

_CHART_POINT_COUNT = 37
# A session is reported as precise if it has this many trials, and if the width of its interval is under this fraction
# of the width of the panellist's.
_PRECISE_SESSION_MIN_TRIALS = 48
_PRECISE_SESSION_MAX_WIDTH_RATIO = 0.6


class SessionResult(NamedTuple):
    """One day's threshold, estimated from that session's answers alone. `session` is the stored number."""

    ordinal: int
    cohort: str
    session: int
    date: str
    trial_count: int
    correct_count: int
    estimate: Estimate
    # None unless the session is a whole staircase on a kit.
    staircase_score: float | None = None


class ThresholdChange(NamedTuple):
    """A lasting change of threshold. `ordinal` and `date` are those of the first session after it."""

    ordinal: int
    date: str
    previous_estimate: Estimate
    probability: float


class Verdict(NamedTuple):
    """A panellist's result against a limit: 'pass', 'fail' or 'undecided', and the estimate that decided it."""

    outcome: str
    estimate: Estimate


class PanellistResult(NamedTuple):
    """One panellist's estimates. A curve parameter is None if no answer informs it."""

    name: str
    cohort: str
    trials: list[Trial]
    # The number of answered trials in each session.
    session_sizes: list[int]
    estimate: Estimate
    # From this panellist's answers alone, without the rest of the panel.
    unpooled_estimate: Estimate
    # `width` and `day_sd` are in log10 units.
    width: Interval | None
    lapse: Interval | None
    day_sd: Interval | None
    careless_probability: float | None
    # Maximum-likelihood fits, with a free and a fixed width.
    free_fit: ClassicalFit
    fixed_fit: ClassicalFit
    flags: list[str]
    favoured_position: int | None
    change: ThresholdChange | None
    # The ordinals of sessions with temporarily reduced sensitivity.
    off_days: list[int]
    # A long session that determines that day's threshold far better than the panellist's is known.
    precise_session: SessionResult | None
    # None unless a limit was given.
    verdict: Verdict | None
    # In a large panel, only some panellists have a chart.
    chart: PersonChart | None
    # None unless the latest session is a whole staircase on a kit.
    staircase_score: float | None = None
    # The threshold on the day of the latest session, as the examiner sees it. Only for a kit, at 50% detection.
    visit_estimate: Estimate | None = None

    @property
    def answer_count(self) -> int:
        """The number of answered trials."""
        return sum(self.session_sizes)


class PanellistDetail(NamedTuple):
    """One panellist's sessions and joint posterior. `mass` and `log10_thresholds` have the axes [threshold, width]."""

    panellist: PanellistResult
    sessions: list[SessionResult]
    log10_thresholds: Array
    widths: Array
    mass: Array


class PanellistAnalyser:
    """Derives panellists' results from one odorant's `fit`. `chart_axis` holds the charts' log10 concentrations."""

    def __init__(
        self, settings: Settings, selection: Selection, fit: PanelFit, definition: ThresholdDefinition
    ) -> None:
        self._settings, self._selection, self._fit, self._definition = settings, selection, fit, definition
        self._served_concentrations = {trial.concentration for trial in selection.period_trials}
        self._staircase_scores = find_staircase_scores(selection.odorant, selection.selected_trials)
        log10_levels = [*fit.grid.ladder_ends, *map(math.log10, self._served_concentrations)]
        self.chart_axis = np.linspace(*get_chart_range((min(log10_levels), max(log10_levels))), _CHART_POINT_COUNT)

    def analyze_panellists(
        self, fixed_width: float, limit: float | None, charted_names: set[str]
    ) -> list[PanellistResult]:
        """Return each selected panellist's result, in the panel's order. Those in `charted_names` get a chart.

        `fixed_width` and `limit` are as in `ThresholdQuery`.
        """
        fit, trials_by_panellist = self._fit, self._selection.trials_by_panellist
        verdict_grid = None if limit is None else self._build_verdict_grid()
        summarizer = PersonSummarizer(fit.grid, verdict_grid, self._definition, fixed_width, self.chart_axis)
        inputs = [
            PersonData(
                sessions=fit.sessions[name],
                priors=fit.get_priors(name) if fit.pooling else None,
                chart_guess_rate=GUESS_RATES[get_main_protocol(trials)] if name in charted_names else None,
            )
            for name, trials in trials_by_panellist.items()
        ]
        summaries = zip(trials_by_panellist, summarizer.summarize_people(inputs), strict=True)
        return self._remove_uninformed([self._build_result(name, summary, limit) for name, summary in summaries])

    def analyze_in_detail(self, panellist: PanellistResult) -> PanellistDetail:
        """Return the estimate of each session of `panellist`, and their posterior over threshold and width."""
        belief = self._fit.compute_belief(panellist.name).reported
        grid = belief.grid
        # Axes: [threshold, width, lapse], summed over the day-to-day SD.
        joint = belief.mass.reshape(grid.shape).sum(axis=1)
        # The grid holds 50% thresholds. Another definition shifts them, by an amount that is averaged over lapses.
        shifts = self._definition.compute_log10_shifts(grid).reshape(len(grid.widths), -1) @ joint.sum(axis=(0, 1))
        pairs = zip(get_first_trials(panellist.trials), self._fit.sessions[panellist.name], strict=True)
        sessions = [self._analyze_session(first_trial, session) for first_trial, session in pairs]
        return PanellistDetail(panellist, sessions, grid.thresholds[:, None] + shifts, grid.widths, joint.sum(axis=2))

    def _remove_uninformed(self, panellists: list[PanellistResult]) -> list[PanellistResult]:
        """Return `panellists` without the estimates that are only their prior. Values fixed by the settings remain.

        The day-to-day SD needs a repeated session, and the curve's shape needs a threshold that is not above the
        ladder. With pooling, any panellist's is enough.
        """
        fit, grid = self._fit, self._fit.grid
        has_pooled_repeats = fit.pooling and any(len(sessions) > 1 for sessions in fit.sessions.values())
        has_pooled_curve = fit.pooling and any(person.estimate.range != "above" for person in panellists)

        def remove_estimates(person: PanellistResult) -> PanellistResult:
            if len(grid.day_sds) > 1 and not has_pooled_repeats and len(person.session_sizes) == 1:
                person = person._replace(day_sd=None)
            if not has_pooled_curve and person.estimate.range == "above":
                if len(grid.widths) > 1:
                    person = person._replace(width=None)
                if len(grid.lapses) > 1:
                    person = person._replace(lapse=None, careless_probability=None)
            return person

        return list(map(remove_estimates, panellists))

    def _build_result(self, name: str, summary: PersonSummary, limit: float | None) -> PanellistResult:
        trials, sessions = self._selection.trials_by_panellist[name], self._fit.sessions[name]
        first_trials, favoured_position = get_first_trials(trials), find_favoured_position(trials)
        flags = set(summary.flags)
        if favoured_position is not None:
            flags.add("position")
        if is_below_guess_rate(trials):
            flags.add(BELOW_GUESS_RATE)
        change = verdict = None
        has_visit_estimate = self._selection.odorant.kit and self._definition.is_default
        # `summary` numbers only the sessions in the period, from 1, whereas ordinals count the whole study.
        if detected := summary.change:
            first_trial = first_trials[detected.session - 1]
            ordinal = self._get_ordinal(first_trial)
            change = ThresholdChange(ordinal, first_trial.date, detected.before, detected.probability)
        if summary.conservative and limit is not None:
            outcome = classify_against_limit(summary.conservative, limit, self._selection.odorant.ends)
            verdict = Verdict(outcome, summary.conservative)
        return PanellistResult(
            name=name,
            cohort=self._selection.cohort_by_panellist[name],
            trials=trials,
            session_sizes=[len(session.correct) for session in sessions],
            estimate=summary.estimate,
            unpooled_estimate=summary.unpooled,
            width=summary.width,
            lapse=summary.lapse,
            day_sd=summary.day_sd,
            careless_probability=summary.careless_probability,
            free_fit=summary.free_fit,
            fixed_fit=summary.fixed_fit,
            flags=[flag for flag in FLAG_DESCRIPTIONS if flag in flags],
            favoured_position=favoured_position,
            change=change,
            off_days=[self._get_ordinal(first_trials[number - 1]) for number in summary.off_days],
            precise_session=self._find_precise_session(first_trials, sessions, summary.estimate),
            verdict=verdict,
            chart=summary.chart,
            visit_estimate=estimate_day_threshold(self._fit, trials) if has_visit_estimate else None,
            staircase_score=self._staircase_scores.get(first_trials[-1].panellist_session_key),
        )

    def _get_ordinal(self, trial: Trial) -> int:
        return self._selection.session_ordinals[trial.panellist_session_key]

    @cached_property
    def _single_day_grid(self) -> Grid:
        return build_single_day_grid(self._fit.grid)

    def _analyze_session(self, first_trial: Trial, session: Session) -> SessionResult:
        ordinal, score = self._get_ordinal(first_trial), self._staircase_scores.get(first_trial.panellist_session_key)
        return analyze_session(self._single_day_grid, self._definition, ordinal, first_trial, session, score)

    def _find_precise_session(
        self, first_trials: list[Trial], sessions: list[Session], estimate: Estimate
    ) -> SessionResult | None:
        """Return the longest session (the latest among equals) if its interval is far narrower than `estimate`'s."""
        longest_index = max(reversed(range(len(sessions))), key=lambda index: len(sessions[index].correct))
        if len(sessions[longest_index].correct) < _PRECISE_SESSION_MIN_TRIALS:
            return None
        result = self._analyze_session(first_trials[longest_index], sessions[longest_index])
        bounds = result.estimate.lower, result.estimate.upper
        is_in_range = all(classify_range(math.log10(bound), self._fit.grid.ladder_ends) == "within" for bound in bounds)
        max_width = _PRECISE_SESSION_MAX_WIDTH_RATIO * get_log10_interval_width(estimate)
        return result if is_in_range and get_log10_interval_width(result.estimate) < max_width else None

    def _build_verdict_grid(self) -> Grid:
        """Return the grid with the default threshold prior, so that a configured prior cannot decide a verdict."""
        odorant = self._selection.odorant
        neutral = replace(odorant, prior=replace(odorant.prior, threshold=ThresholdPrior()))
        if neutral == odorant:
            return self._fit.grid
        return build_grid(self._settings, neutral, self._served_concentrations)


def analyze_session(
    single_day_grid: Grid,
    definition: ThresholdDefinition,
    ordinal: int,
    first_trial: Trial,
    session: Session,
    staircase_score: float | None,
) -> SessionResult:
    """Return the threshold by `definition` from `session` alone, under the prior of `single_day_grid`."""
    belief = compute_person_belief(single_day_grid, single_day_grid.priors, [session])
    return SessionResult(
        ordinal=ordinal,
        cohort=first_trial.cohort,
        session=first_trial.session,
        date=first_trial.date,
        trial_count=session.correct.size,
        correct_count=int(session.correct.sum()),
        estimate=estimate_defined_threshold(belief, definition),
        staircase_score=staircase_score,
    )


def get_log10_interval_width(estimate: Estimate) -> float:
    """Return the width of the 95% interval of `estimate`, in log10 units."""
    return math.log10(estimate.upper / estimate.lower)


def get_first_trials(trials: Sequence[Trial]) -> list[Trial]:
    """Return the first answered trial of each of a panellist's sessions, divided as the fit divides them."""
    answered = (trial for trial in trials if trial.correct is not None)
    return [next(group) for _, group in groupby(answered, attrgetter("cohort", "session", "protocol"))]
