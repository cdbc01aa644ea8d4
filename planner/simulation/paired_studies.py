"""Simulated studies in which one panel is tested on two odorant entries, such as one compound in two matrices."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from planner.design.next_session import create_empty_fit, plan_next_blocks, predict_next_posteriors
from planner.inference.hierarchical.cross_odorant import ResponseCounts
from planner.inference.psychometric.grid import Session
from planner.simulation.panels import PanelParameters, Population, SimulatedPanel
from planner.simulation.study_setup import PanelSessions, StudySetup, simulate_session

# The default SD between panellists of the log10 ratio of their thresholds in two matrices.
MATRIX_SPREAD = 0.15


@dataclass(frozen=True)
class ShiftedPopulation:
    """The panellists of `parameters`, with a draw from N(`shift`, `spread`) added to each log10 threshold."""

    parameters: PanelParameters
    shift: float
    spread: float

    def draw_panel(self, rng: np.random.Generator, panellist_count: int) -> PanelParameters:
        thresholds = self.parameters.thresholds + self.shift + self.spread * rng.normal(size=panellist_count)
        return self.parameters._replace(thresholds=thresholds, median=self.parameters.median + self.shift)


def create_paired_panels(
    setup: StudySetup, population: Population, shift: float, spread: float, seed: np.random.SeedSequence
) -> tuple[SimulatedPanel, SimulatedPanel]:
    """Return the same panellists from `population` as a panel for each entry, with independent sessions.

    In the second entry, log10 thresholds are higher by N(`shift`, `spread`).
    """
    # Unlike `seed.spawn`, this leaves `seed` unchanged, so that a second call gives the same panels.
    seeds = [np.random.SeedSequence(seed.entropy, spawn_key=(*seed.spawn_key, entry)) for entry in range(2)]
    first = setup.create_panel(population, seeds[0])
    return first, setup.create_panel(ShiftedPopulation(first.parameters, shift, spread), seeds[1])


def serve_paired_study(
    setup: StudySetup, panels: Sequence[SimulatedPanel], session_count: int, use_other_entry: bool = True
) -> list[PanelSessions]:
    """Return `session_count` planned sessions for each of the two `panels`.

    As in a real study, a cohort alternates between the entries, and consecutive cohorts start on different ones.
    All cohorts advance together, so the first n sessions are those of a study of n sessions. With `use_other_entry`,
    each entry's responses inform the planning of the other.
    """
    fits = [create_empty_fit(setup.settings, setup.odorant) for _ in panels]
    for session, (cohort_index, cohort), turn in product(range(session_count), enumerate(setup.cohorts), range(2)):
        entry = (cohort_index + turn) % 2
        other_counts = [count_responses(fits[1 - entry].sessions)] if use_other_entry else []
        posteriors = predict_next_posteriors(fits[entry], map(str, cohort), other_counts)
        for name, block in plan_next_blocks(posteriors, setup.odorant, setup.settings.session).items():
            fits[entry].add_sessions(name, [simulate_session(setup, panels[entry], int(name), session, block)])
    return [[fit.sessions[str(panellist)] for panellist in range(setup.panellist_count)] for fit in fits]


def count_responses(sessions_by_panellist: dict[str, list[Session]]) -> ResponseCounts:
    """Return the number of trials in `sessions_by_panellist` for each (panellist, concentration, is correct)."""
    return Counter(
        (name, 10**level, bool(correct))
        for name, sessions in sessions_by_panellist.items()
        for session in sessions
        for level, correct in zip(session.log10_concentration.tolist(), session.correct.tolist(), strict=True)
    )
