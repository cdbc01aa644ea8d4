"""Simulated studies that run through the services which a lab uses, in a temporary directory, on a simulated clock.

Each `run_*` function returns one `Outcome` for each person of one study.
"""

import heapq
import math
import shutil
from contextlib import contextmanager
from itertools import batched, product
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from planner.analysis.panel_fits import fit_odorant
from planner.inference.psychometric.person import estimate_threshold
from planner.services.create_study import generate_numbered_panel, write_new_study
from planner.services.issue_plan.service import issue_plan
from planner.services.live_session.service import LiveSessionService
from planner.services.live_session.views import SessionState, Waiting
from planner.simulation.live_sessions import draw_response_seconds
from planner.simulation.panels import SimulatedPanel
from planner.storage.repository import Study

COHORT_SIZE = 10
# The log10 concentrations of the sixteen pens, in percent, from step 1.
PEN_LEVELS = np.log10(4 / 2 ** np.arange(16))
_PLANNED_SETTINGS = """format: 1
odorants:
  simulated: {{unit: ppb, lowest: 1, highest: 1000000, stock: 100000000}}
session: {{blocks: {blocks}, count: {session_count}}}
"""
_KIT_SETTINGS = """format: 1
odorants:
  simulated: {{kit: sniffin-sticks}}
session: {{blocks: {blocks}}}
"""


class Outcome(NamedTuple):
    """One person's result. Thresholds are log10 concentrations."""

    # The number of people whose results the study held when this one started; only with a kit.
    earlier_count: int
    true_threshold: float
    threshold: float
    lower: float
    upper: float
    range: str
    trial_count: int
    staircase_threshold: float | None = None
    # For each session, the total time spent waiting for a set beyond the pauses.
    wait_seconds: tuple[float, ...] = ()
    bottle_count: int = 0


class SimulatedClock:
    """A clock that stands still until `time` is set."""

    def __init__(self):
        self.time = 1_800_000_000.0

    def __call__(self):
        return self.time


@contextmanager
def create_temporary_study(settings_text, panellist_count):
    """Yield the directory of a new study, and its panellists' names."""
    members = generate_numbered_panel(panellist_count, COHORT_SIZE)
    with TemporaryDirectory() as parent:
        write_new_study(Path(parent, "study"), settings_text, members)
        yield Path(parent, "study"), [member.panellist for member in members]


def record_simulated_answer(service, session_id, trial, panel, index, session, levels):
    """Append `trial` to the session's `levels`, and record the code that person `index` of `panel` chooses."""
    levels.append(math.log10(trial.concentration))
    is_correct = panel.simulate_responses(index, session, np.array(levels))[-1]
    wrong_code = next(code for code in trial.codes if code != trial.target)
    service.record_answer(session_id, trial.trial, trial.target if is_correct else wrong_code)


def run_planned_study(population, seed, blocks, panellist_count=100, session_count=4, rack_sets=None):
    """Run a study from a rack (`blocks` is "live") or from trays. Estimates are those of the final report."""
    panel = SimulatedPanel(population, panellist_count, 8, 1 / 3, seed, COHORT_SIZE)
    rng, random, clock = np.random.default_rng(panel.method_seed), Random(panel.method_seed), SimulatedClock()
    settings_text = _PLANNED_SETTINGS.format(blocks=blocks, session_count=session_count)
    if rack_sets:
        settings_text += f"bench: {{rack_sets: {rack_sets}}}\n"
    with create_temporary_study(settings_text, panellist_count) as (directory, names):
        waits = {name: [] for name in names}
        with LiveSessionService(directory, clock=clock, random=random, background=False) as service:
            cohorts = dict.fromkeys(service.get_study().cohort_by_panellist.values())
            for cohort, session in product(cohorts, range(session_count)):
                plan = issue_plan(directory, cohort, rng=random).plan
                indices = [names.index(tray.panellist) for tray in plan.trays]
                session_waits = _run_plan(service, clock, plan, panel, indices, session, rng)
                for index, seconds in zip(indices, session_waits, strict=True):
                    waits[names[index]].append(seconds)
                clock.time += 86_400
        fit = fit_odorant(Study.load_directory(directory), "simulated")
    bottle_count = 3 * (len(plan.rack_sets) or 8 * len(plan.trays))
    return [
        _build_outcome(0, true_threshold, estimate_threshold(fit.compute_belief(name)), 8)._replace(
            wait_seconds=tuple(waits[name]), bottle_count=bottle_count
        )
        for name, true_threshold in zip(names, panel.parameters.thresholds.tolist(), strict=True)
    ]


def _run_plan(service, clock, plan, panel, indices, session, rng):
    """Run the session of `plan`, which everyone starts at once. Return each tray's total wait for sets, in seconds."""
    session_ids = [service.start_session(tray.panellist).id for tray in plan.trays]
    pause_seconds = service.get_study().settings.session.pause_seconds
    response_seconds = draw_response_seconds(rng, len(indices), 8).tolist()
    levels, waits = [[] for _ in indices], [0.0] * len(indices)
    # Each event is (time, tray index, the trial to answer or None to request one).
    events = sorted((clock.time + delay, tray, None) for tray, delay in enumerate(rng.random(len(indices)).tolist()))
    while events:
        clock.time, tray, trial = heapq.heappop(events)
        if trial is not None:
            record_simulated_answer(service, session_ids[tray], trial, panel, indices[tray], session, levels[tray])
            if trial.trial < trial.trial_count:
                heapq.heappush(events, (clock.time + pause_seconds, tray, None))
        elif isinstance(trial := service.get_trial(session_ids[tray]), Waiting):
            waits[tray] += trial.retry_seconds
            heapq.heappush(events, (clock.time + trial.retry_seconds, tray, None))
        else:
            heapq.heappush(events, (clock.time + trial.wait_seconds + response_seconds[tray].pop(), tray, trial))
    return waits


def run_kit_study(population, seed, blocks, batch_sizes, branch_count=0):
    """Run one visit of each patient with sixteen pens. Estimates are those on the examiner's screen, for that day.

    The patients of each of `batch_sizes` are tested side by side, which saves refits. Then each of `branch_count`
    copies of the study tests ten more, who therefore all follow the same number of patients.
    """
    trunk_size = sum(batch_sizes)
    patient_count = trunk_size + branch_count * COHORT_SIZE
    panel = SimulatedPanel(population, patient_count, 12, 1 / 3, seed, COHORT_SIZE)
    random, clock, outcomes = Random(panel.method_seed), SimulatedClock(), []
    with create_temporary_study(_KIT_SETTINGS.format(blocks=blocks), patient_count) as (directory, names):
        with LiveSessionService(directory, clock=clock, random=random, background=False) as service:
            for size in batch_sizes:
                start = len(outcomes)
                outcomes += _run_kit_batch(service, clock, panel, names, range(start, start + size), start)
        for indices in batched(range(trunk_size, patient_count), COHORT_SIZE, strict=True):
            branch_directory = shutil.copytree(directory, directory.with_name(f"branch-{indices[0]}"))
            with LiveSessionService(branch_directory, clock=clock, random=random, background=False) as service:
                outcomes += _run_kit_batch(service, clock, panel, names, indices, trunk_size)
    return outcomes


def _run_kit_batch(service, clock, panel, names, indices, earlier_count):
    session_ids = {index: service.start_session(names[index]).id for index in indices}
    levels, unfinished = {index: [] for index in indices}, list(indices)
    while unfinished:
        trials = [service.get_trial(session_ids[index]) for index in unfinished]
        clock.time += 60
        for index, trial in zip(unfinished, trials, strict=True):
            record_simulated_answer(service, session_ids[index], trial, panel, index, 0, levels[index])
        unfinished = [
            index for index in unfinished if service.get_progress(session_ids[index]).state != SessionState.FINISHED
        ]
    outcomes = []
    for index in indices:
        result, true_threshold = service.get_trial(session_ids[index]), float(panel.compute_day_thresholds(index, 0))
        outcome = _build_outcome(earlier_count, true_threshold, result.estimate, len(result.trials))
        if result.staircase_score is not None:
            level = float(np.interp(result.staircase_score - 1, range(len(PEN_LEVELS)), PEN_LEVELS))
            outcome = outcome._replace(staircase_threshold=level)
        outcomes.append(outcome)
    return outcomes


def _build_outcome(earlier_count, true_threshold, estimate, trial_count):
    levels = map(math.log10, (estimate.threshold, estimate.lower, estimate.upper))
    return Outcome(earlier_count, true_threshold, *levels, estimate.range, trial_count)
