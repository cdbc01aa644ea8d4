"""The methods of running a study that simulations compare. `METHODS` lists them by the names that users give.

A method has a `serve_*` function, which runs `session_count` sessions for every panellist of a `panel` and returns
them, and an `estimate_*` function, which turns those sessions into thresholds.
"""

import math
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from planner.config.grids import create_log_grid
from planner.config.prior import Prior, ThresholdPrior
from planner.config.settings import SessionMode, SessionSettings
from planner.design.d_optimal import WeightedCurves, find_d_optimal_indices
from planner.design.next_session import (
    create_empty_fit,
    find_finished_panellists,
    plan_next_blocks,
    predict_next_posteriors,
)
from planner.engine.odorant_observer import OdorantObserver
from planner.inference.arrays import Array
from planner.inference.classical.e679 import compute_log10_bets
from planner.inference.hierarchical.group import estimate_group
from planner.inference.psychometric.grid import Session
from planner.inference.psychometric.person import estimate_threshold
from planner.inference.psychometric.sequential import PersonPosterior
from planner.simulation.live_sessions import (
    compute_staircase_threshold,
    simulate_kit_sessions,
    simulate_rack_sessions,
    simulate_staircase_session,
)
from planner.simulation.panels import SimulatedPanel
from planner.simulation.study_setup import PanelSessions, StudySetup, fit_panel, simulate_session

# Yields the next concentration, and is sent 1 if its response was correct and otherwise 0.
TrialPolicy = Generator[float, int]
# Maps the posteriors of a cohort to its blocks, both by name.
_CohortPlanner = Callable[[dict[str, PersonPosterior]], Mapping[str, Sequence[float]]]
# Maps those posteriors and the index of a session to the cohort's trials in it.
_CohortSimulator = Callable[[dict[str, PersonPosterior], int], dict[str, Session]]


class ThresholdEstimates(NamedTuple):
    """Log10 thresholds, with a last axis of (estimate, lower bound, upper bound). NaN marks a missing value."""

    panellists: Array  # [panellist, 3]
    group: Array  # [3]


class Method(NamedTuple):
    """A way to run and analyse a study. `adapt_setup` returns the setup that it uses, if that is not the study's."""

    label: str
    serve_sessions: Callable[[StudySetup, SimulatedPanel, int], PanelSessions]
    estimate_thresholds: Callable[[StudySetup, PanelSessions, bool], ThresholdEstimates]
    adapt_setup: Callable[[StudySetup], StudySetup] | None = None


def serve_configured_sessions(setup: StudySetup, panel: SimulatedPanel, session_count: int) -> PanelSessions:
    """Return sessions that are run as the settings of `setup` say: from trays, with a kit, or from a rack."""
    if setup.mode is SessionMode.TRAYS:
        return serve_planned_blocks(setup, panel, session_count)
    if setup.is_staircase:
        return [
            [simulate_staircase_session(setup, panel, panellist, session) for session in range(session_count)]
            for panellist in range(setup.panellist_count)
        ]
    simulate_cohort = simulate_kit_sessions if setup.mode is SessionMode.KIT else simulate_rack_sessions
    return _run_cohorts(setup, session_count, partial(simulate_cohort, setup, panel))


def serve_planned_blocks(setup: StudySetup, panel: SimulatedPanel, session_count: int) -> PanelSessions:
    """Return sessions whose blocks are planned as in a real study."""

    def plan_blocks(posteriors: dict[str, PersonPosterior]) -> Mapping[str, Sequence[float]]:
        return plan_next_blocks(posteriors, setup.odorant, setup.settings.session)

    return _serve_cohorts(setup, panel, session_count, plan_blocks)


def serve_d_optimal_blocks(setup: StudySetup, panel: SimulatedPanel, session_count: int) -> PanelSessions:
    """Return sessions whose blocks are D-optimal on average over each panellist's current posterior."""
    ladder = setup.ladder

    def plan_block(posterior: PersonPosterior) -> list[float]:
        grid = posterior.model
        mass = posterior.mass.reshape(grid.shape).sum(axis=1)
        curves = WeightedCurves.from_grid(
            grid.curve, grid.guess_rate, (grid.thresholds, grid.widths, grid.lapses), mass
        )
        indices = find_d_optimal_indices(curves, np.log10(ladder), setup.settings.session.trials)
        return [ladder[index] for index in indices]

    def plan_blocks(posteriors: dict[str, PersonPosterior]) -> Mapping[str, Sequence[float]]:
        return {name: plan_block(posterior) for name, posterior in posteriors.items()}

    return _serve_cohorts(setup, panel, session_count, plan_blocks)


def serve_e679_series(setup: StudySetup, panel: SimulatedPanel, session_count: int) -> PanelSessions:
    """Return sessions that all serve the odorant's fixed ASTM E679 series."""
    series = setup.odorant.compute_astm_series(setup.settings.session.trials)
    return [
        [simulate_session(setup, panel, panellist, session, series) for session in range(session_count)]
        for panellist in range(setup.panellist_count)
    ]


def serve_random_blocks(setup: StudySetup, panel: SimulatedPanel, session_count: int) -> PanelSessions:
    """Return sessions whose concentrations are drawn uniformly from the ladder, and served in ascending order."""
    shape = session_count, setup.panellist_count, setup.settings.session.trials
    blocks = np.sort(np.random.default_rng(panel.method_seed).choice(setup.ladder, shape))
    return [
        [
            simulate_session(setup, panel, panellist, session, block)
            for session, block in enumerate(blocks[:, panellist])
        ]
        for panellist in range(setup.panellist_count)
    ]


def serve_quest_trials(setup: StudySetup, panel: SimulatedPanel, session_count: int) -> PanelSessions:
    """Return sessions in which each trial minimizes the expected joint entropy, as in QUEST+ (Watson, 2017)."""
    odorant = replace(setup.odorant, levels=setup.ladder)

    def run_quest() -> TrialPolicy:
        observer = OdorantObserver(setup.settings, odorant, setup.grid)
        while True:
            stimuli = observer.design_block(1, "joint-entropy", same_session=False).stimuli
            response = yield stimuli[0]
            observer.add_responses(stimuli, np.array([response]), same_session=False)

    return [
        _serve_trials(setup, panel, panellist, session_count, run_quest()) for panellist in range(setup.panellist_count)
    ]


def serve_staircase_trials(setup: StudySetup, panel: SimulatedPanel, session_count: int) -> PanelSessions:
    """Return sessions in which each panellist follows one `run_staircase` throughout."""
    return [
        _serve_trials(setup, panel, panellist, session_count, run_staircase(setup.ladder))
        for panellist in range(setup.panellist_count)
    ]


def run_staircase(ladder: Sequence[float]) -> TrialPolicy:
    """Yield values of `ladder` by a two-down, one-up staircase that starts in the middle.

    The step starts at a fifth of the ladder, and halves at each reversal down to one position.
    """
    index, step, previous_direction = len(ladder) // 2, max(1, len(ladder) // 5), 0
    while True:
        # The second trial is served only if the first is correct.
        direction = -1 if (yield ladder[index]) and (yield ladder[index]) else 1
        if direction == -previous_direction:
            step = max(1, step // 2)
        index = min(max(index + direction * step, 0), len(ladder) - 1)
        previous_direction = direction


def _serve_cohorts(
    setup: StudySetup, panel: SimulatedPanel, session_count: int, plan_blocks: _CohortPlanner
) -> PanelSessions:
    """Return the sessions of `panel` on the blocks from `plan_blocks`."""

    def simulate_cohort(posteriors: dict[str, PersonPosterior], session: int) -> dict[str, Session]:
        blocks = plan_blocks(posteriors)
        return {name: simulate_session(setup, panel, int(name), session, block) for name, block in blocks.items()}

    return _run_cohorts(setup, session_count, simulate_cohort)


def _run_cohorts(setup: StudySetup, session_count: int, simulate_cohort: _CohortSimulator) -> PanelSessions:
    """Run all of one cohort's sessions before the next cohort's, applying any stopping rule."""
    fit = create_empty_fit(setup.settings, setup.odorant)
    # With a kit, the rule only shortens a session: no plan leaves anybody out.
    stop_ratio = None if setup.mode is SessionMode.KIT else setup.settings.session.stop_ratio
    for cohort in setup.cohorts:
        names = set(map(str, cohort))
        for session in range(session_count):
            unfinished = names - find_finished_panellists(fit, names, stop_ratio) if stop_ratio else names
            if not unfinished:
                break
            for name, trials in simulate_cohort(predict_next_posteriors(fit, unfinished), session).items():
                fit.add_sessions(name, [trials])
    return [fit.sessions[str(panellist)] for panellist in range(setup.panellist_count)]


def _serve_trials(
    setup: StudySetup, panel: SimulatedPanel, panellist: int, session_count: int, policy: TrialPolicy
) -> list[Session]:
    """Return the sessions of one `panellist`, for whom `policy` chooses each trial after the last response."""
    sessions, concentration = [], next(policy)
    for session in range(session_count):
        served = []
        for _ in range(setup.settings.session.trials):
            served.append(concentration)
            # Carry-over depends on the earlier trials, so they are replayed. Their responses do not change.
            partial_session = simulate_session(setup, panel, panellist, session, served)
            concentration = policy.send(int(partial_session.correct[-1]))
        sessions.append(partial_session)
    return sessions


def estimate_from_posteriors(
    setup: StudySetup, panel_sessions: PanelSessions, include_group: bool
) -> ThresholdEstimates:
    """Return the thresholds that a report gives for `panel_sessions`. The group's is NaN unless `include_group`."""
    fit = fit_panel(setup, panel_sessions)
    estimates = [estimate_threshold(fit.compute_belief(str(panellist))) for panellist in range(setup.panellist_count)]
    group = estimate_group(fit, [estimate.range for estimate in estimates])[:3] if include_group else (np.nan,) * 3
    return ThresholdEstimates(np.log10([estimate[:3] for estimate in estimates]), np.log10(group))


def estimate_from_bets(setup: StudySetup, panel_sessions: PanelSessions, include_group: bool) -> ThresholdEstimates:
    """Return the mean log10 E679 best-estimate thresholds (BETs) of `panel_sessions`, which have no intervals."""
    correct = np.array([[session.correct for session in sessions] for sessions in panel_sessions], bool)
    bets = compute_log10_bets(panel_sessions[0][0].log10_concentration, correct).mean(axis=1)
    return _build_point_estimates(bets)


def estimate_from_staircase_scores(
    setup: StudySetup, panel_sessions: PanelSessions, include_group: bool
) -> ThresholdEstimates:
    """Return each panellist's mean staircase score as a log10 concentration. A score has no interval."""
    scores = [[compute_staircase_threshold(setup.ladder, trials) for trials in sessions] for sessions in panel_sessions]
    return _build_point_estimates(np.mean(scores, axis=1))


def _build_point_estimates(thresholds: Array) -> ThresholdEstimates:
    no_interval = np.array([0, np.nan, np.nan])
    return ThresholdEstimates(thresholds[:, None] + no_interval, thresholds.mean() + no_interval)


def to_mode_setup(setup: StudySetup, blocks: str, has_kit: bool) -> StudySetup:
    """Return `setup` with the setting `blocks`, and with a kit of the odorant's ladder if `has_kit`."""
    setup = replace(setup, odorant=replace(setup.odorant, kit=has_kit))
    return setup.replace_rules(replace(setup.settings.session, blocks=blocks))


def _build_mode_method(label: str, blocks: str, has_kit: bool) -> Method:
    adapt_setup = partial(to_mode_setup, blocks=blocks, has_kit=has_kit)
    return Method(label, serve_configured_sessions, estimate_from_posteriors, adapt_setup)


def to_quest_setup(setup: StudySetup) -> StudySetup:
    """Return `setup` with the stationary, unpooled model that QUEST+ assumes."""
    return _build_stationary_setup(setup, setup.odorant.prior, SessionSettings(setup.settings.session.trials))


def to_minent_setup(setup: StudySetup, threshold_count: int = 61) -> StudySetup:
    """Return `setup` with the MINENT-k method of the thesis in docs/papers.md.

    Levels are continuous, the goal is the threshold's entropy, and the thesis's grid is stretched over the odorant's
    range with `threshold_count` thresholds.
    """
    lowest, highest = setup.odorant.lowest, setup.odorant.highest
    max_width = math.log(9) * math.log10(highest / lowest)
    widths = create_log_grid(max_width / 100, max_width, 11)
    prior = Prior(ThresholdPrior(lowest, highest, threshold_count), widths, (0.0001,))
    setup = replace(setup, odorant=replace(setup.odorant, levels="continuous"))
    return _build_stationary_setup(setup, prior, SessionSettings(setup.settings.session.trials, goal="entropy"))


def _build_stationary_setup(setup: StudySetup, prior: Prior, rules: SessionSettings) -> StudySetup:
    """Return `setup` with `prior` and `rules`, but without pooling or any variation of a threshold over time."""
    prior = replace(prior, lapse=prior.lapse or (0.02,), day_to_day_sd=(0.0,), off_days=0, change=0, carry_over=(0.0,))
    settings = replace(setup.settings, pooling=False, session=rules)
    return replace(setup, settings=settings, odorant=replace(setup.odorant, prior=prior))


METHODS = {
    "planner": Method("This study's settings", serve_configured_sessions, estimate_from_posteriors),
    "e679": Method("ASTM E679", serve_e679_series, estimate_from_bets),
    "fixed": Method("E679 series, Bayesian fit", serve_e679_series, estimate_from_posteriors),
    "minent": Method("MINENT blocks (thesis)", serve_planned_blocks, estimate_from_posteriors, to_minent_setup),
    "quest": Method("QUEST+/Psi, trial by trial", serve_quest_trials, estimate_from_posteriors, to_quest_setup),
    "d-optimal": Method("D-optimal blocks", serve_d_optimal_blocks, estimate_from_posteriors),
    "staircase": Method("Staircase, Bayesian fit", serve_staircase_trials, estimate_from_posteriors),
    "random": Method("Random levels, Bayesian fit", serve_random_blocks, estimate_from_posteriors),
    "trays": _build_mode_method("Planned trays", "individual", has_kit=False),
    "rack": _build_mode_method("Live trials from a rack", "live", has_kit=False),
    "kit": _build_mode_method("Live trials with a kit", "live", has_kit=True),
    "staircase-score": _build_mode_method("Standard staircase, its score", "staircase", has_kit=True)._replace(
        estimate_thresholds=estimate_from_staircase_scores
    ),
}


def list_default_methods(setup: StudySetup) -> list[str]:
    """Return the keys of `METHODS` that are compared by default: those that a lab with `setup` could use instead."""
    if setup.mode is SessionMode.KIT:
        return ["planner", "staircase-score", "kit" if setup.is_staircase else "quest"]
    if setup.mode is SessionMode.RACK:
        return ["planner", "trays", "e679", "fixed"]
    return ["planner", "e679", "fixed", "minent", "quest", "d-optimal", "staircase", "random"]
