"""Simulated live sessions, with a kit or a rack. Trials and racks are chosen by the functions that a lab's are.

`posteriors` maps each panellist's name to their posterior at the start of `session`, which counts from 0.
"""

import heapq
import math
from collections.abc import Mapping, Sequence

import numpy as np

from planner.design.live_trial import MIN_ANSWERS_BEFORE_STOP, choose_live_trial, list_live_concentrations
from planner.design.rack import plan_rack
from planner.domain.staircase import replay_staircase
from planner.inference.arrays import Array
from planner.inference.psychometric.grid import Session
from planner.inference.psychometric.person import estimate_threshold, is_stopping_rule_met, summarize_day_threshold
from planner.inference.psychometric.sequential import PersonPosterior
from planner.simulation.panels import SimulatedPanel
from planner.simulation.study_setup import StudySetup, simulate_session

# The time for which a panellist holds a set is log-normal: its median, and the SDs of its natural log.
MEDIAN_RESPONSE_SECONDS = 20
_BETWEEN_PERSON_LOG_SD, _BETWEEN_TRIAL_LOG_SD = 0.5, 0.3


class _LiveSession:
    """One panellist's session in progress."""

    def __init__(
        self, setup: StudySetup, panel: SimulatedPanel, name: str, session: int, posterior: PersonPosterior
    ) -> None:
        self._setup, self._panel, self._panellist, self._session = setup, panel, int(name), session
        self._posterior = posterior
        self._concentrations: list[float] = []

    def serve_best_trial(self, concentrations: Sequence[float]) -> int:
        """Serve the best of `concentrations`, and return its index."""
        index = choose_live_trial(self._posterior, concentrations, self._setup.settings.session.goal)
        self._concentrations.append(concentrations[index])
        self.trials = simulate_session(self._setup, self._panel, self._panellist, self._session, self._concentrations)
        levels, responses = self.trials.log10_concentration, self.trials.correct
        self._posterior = self._posterior.condition_on_responses(levels[-1:], responses[-1:])
        return index

    @property
    def is_finished(self) -> bool:
        """Whether the session has all of its trials, or meets the stopping rule."""
        rules, posterior = self._setup.settings.session, self._posterior
        if len(self._concentrations) >= rules.trials:
            return True
        if not rules.stop_ratio or len(self._concentrations) < MIN_ANSWERS_BEFORE_STOP:
            return False
        has_kit = self._setup.odorant.kit
        estimate = summarize_day_threshold(posterior) if has_kit else estimate_threshold(posterior.belief)
        return is_stopping_rule_met(estimate, posterior.model.ladder_ends, rules.stop_ratio)


def simulate_kit_sessions(
    setup: StudySetup, panel: SimulatedPanel, posteriors: Mapping[str, PersonPosterior], session: int
) -> dict[str, Session]:
    """Return each panellist's session, by name, in which every trial is the best one on the ladder."""
    concentrations, sessions = list_live_concentrations(setup.odorant), {}
    for name, posterior in posteriors.items():
        live_session = _LiveSession(setup, panel, name, session, posterior)
        while not live_session.is_finished:
            live_session.serve_best_trial(concentrations)
        sessions[name] = live_session.trials
    return sessions


def simulate_rack_sessions(
    setup: StudySetup, panel: SimulatedPanel, posteriors: Mapping[str, PersonPosterior], session: int
) -> dict[str, Session]:
    """Return each panellist's session, by name, at one rack that they share while working at different speeds.

    After each pause a panellist takes the best set that is free, rested and new to them, or waits for one.
    """
    settings, names = setup.settings, list(posteriors)
    rules = settings.session
    rack = plan_rack(list(posteriors.values()), setup.odorant, rules, settings.get_rack_set_count(len(names)))
    rng = np.random.default_rng([panel.method_seed, session, *map(int, names)])
    response_seconds = draw_response_seconds(rng, len(names), rules.trials).tolist()
    live_sessions = [_LiveSession(setup, panel, name, session, posteriors[name]) for name in names]
    unused_sets = [list(range(len(rack))) for _ in names]
    # The time at which each set has been returned and has rested.
    free_times = [0.0] * len(rack)
    # Each request is (time, index of the panellist).
    requests = sorted((start_time, index) for index, start_time in enumerate(rng.random(len(names)).tolist()))
    while requests:
        time, index = heapq.heappop(requests)
        if not (free_sets := [number for number in unused_sets[index] if free_times[number] <= time]):
            heapq.heappush(requests, (min(free_times[number] for number in unused_sets[index]), index))
            continue
        chosen_set = free_sets[live_sessions[index].serve_best_trial([rack[number] for number in free_sets])]
        unused_sets[index].remove(chosen_set)
        time += response_seconds[index].pop()
        free_times[chosen_set] = time + settings.bench.rest_seconds
        if not live_sessions[index].is_finished:
            heapq.heappush(requests, (time + rules.pause_seconds, index))
    return {name: live_session.trials for name, live_session in zip(names, live_sessions, strict=True)}


def draw_response_seconds(rng: np.random.Generator, panellist_count: int, trial_count: int) -> Array:
    """Return the time [panellist, trial] from taking a set to answering, for people who work at different speeds."""
    medians = rng.lognormal(math.log(MEDIAN_RESPONSE_SECONDS), _BETWEEN_PERSON_LOG_SD, (panellist_count, 1))
    return medians * rng.lognormal(0, _BETWEEN_TRIAL_LOG_SD, (panellist_count, trial_count))


def simulate_staircase_session(setup: StudySetup, panel: SimulatedPanel, panellist: int, session: int) -> Session:
    """Return one whole standard staircase of `panellist`. Panellists start at the two weakest steps in turn."""
    ladder = setup.ladder
    start_step = max(len(ladder) - (panellist + session) % 2, 1)
    concentrations = [ladder[-start_step]]
    while True:
        trials = simulate_session(setup, panel, panellist, session, concentrations)
        next_step = replay_staircase(trials.correct.astype(bool).tolist(), len(ladder), start_step).next_step
        if next_step is None:
            return trials
        concentrations.append(ladder[-next_step])


def compute_staircase_threshold(ladder: Sequence[float], trials: Session) -> float:
    """Return the score of the whole staircase `trials` on the ascending `ladder`, as a log10 concentration."""
    levels = np.log10(ladder)[::-1]
    start_step = int(np.abs(levels - trials.log10_concentration[0]).argmin()) + 1
    score = replay_staircase(trials.correct.astype(bool).tolist(), len(ladder), start_step).score
    assert score is not None
    return float(np.interp(score - 1, np.arange(len(levels)), levels))
