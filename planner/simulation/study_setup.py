"""The description of a simulated study, and the steps that every method shares: running a session and fitting.

Simulated panellists are numbered from 0. In a `PanelFit`, a panellist's name is that number as text.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from planner.config.grids import create_log_grid
from planner.config.settings import Odorant, SessionMode, SessionSettings, Settings
from planner.design.next_session import create_empty_fit
from planner.inference.hierarchical.panel import PanelFit
from planner.inference.psychometric.grid import Grid, Session, build_grid
from planner.simulation.panels import Population, SimulatedPanel

# Sessions as [panellist][session].
PanelSessions = list[list[Session]]
_FINE_LADDER_LENGTH = 41


@dataclass(frozen=True)
class StudySetup:
    """The settings and the size of a simulated study of one odorant.

    `settings.session` must be the rules that apply to `odorant`, as `from_settings` arranges.
    """

    settings: Settings
    odorant: Odorant
    panellist_count: int = 100
    cohort_size: int = 10

    @classmethod
    def from_settings(
        cls, settings: Settings, odorant_name: str, panellist_count: int = 100, cohort_size: int = 10
    ) -> StudySetup:
        """Return the setup for `odorant_name`, a key of `settings.odorants`, with its own session rules."""
        resolved = replace(settings, session=settings.get_session_rules(odorant_name))
        return cls(resolved, settings.odorants[odorant_name], panellist_count, cohort_size)

    @property
    def mode(self) -> SessionMode:
        """How the odorant is served."""
        return replace(self.settings, odorants={"": self.odorant}).get_mode("")

    @property
    def is_staircase(self) -> bool:
        """Whether sessions are standard staircases, which ignore `trials` and `stop_ratio`."""
        return self.settings.session.blocks == "staircase"

    def count_glasses(self, panellist_count: int) -> int:
        """Return the glasses or bottles, with blanks, to fill for one session of `panellist_count` people."""
        settings = self.settings
        if self.mode is SessionMode.KIT:
            return 0
        if self.mode is SessionMode.TRAYS:
            return panellist_count * settings.session.trials * settings.glasses_per_trial
        cohorts = replace(self, panellist_count=panellist_count).cohorts
        return sum(settings.get_rack_set_count(len(cohort)) for cohort in cohorts) * settings.glasses_per_trial

    @cached_property
    def grid(self) -> Grid:
        """The parameter grid that the settings give."""
        return build_grid(self.settings, self.odorant)

    @property
    def cohorts(self) -> list[range]:
        """The panellists of each cohort."""
        panellists = range(self.panellist_count)
        return [panellists[start : start + self.cohort_size] for start in panellists[:: self.cohort_size]]

    @property
    def ladder(self) -> tuple[float, ...]:
        """The odorant's concentrations; or, if its levels are continuous, a fine ladder for methods that need one."""
        return self.odorant.ladder or create_log_grid(self.odorant.lowest, self.odorant.highest, _FINE_LADDER_LENGTH)

    def replace_rules(self, rules: SessionSettings) -> StudySetup:
        """Return a copy that has the session settings `rules`."""
        return replace(self, settings=replace(self.settings, session=rules))

    def create_panel(self, population: Population, seed: np.random.SeedSequence) -> SimulatedPanel:
        """Return a panel for this study, drawn from `population` with `seed`."""
        trial_count, guess_rate = self.settings.session.trials, self.settings.guess_rate
        return SimulatedPanel(population, self.panellist_count, trial_count, guess_rate, seed, self.cohort_size)


def simulate_session(
    setup: StudySetup, panel: SimulatedPanel, panellist: int, session: int, block: Sequence[float]
) -> Session:
    """Return the responses of `panellist` to the concentrations `block` in `session`, which counts from 0."""
    levels = np.log10(block)
    # The sessions of one batch were poured from the same solutions. A kit is one batch.
    batch = 0 if setup.odorant.kit else (panellist // setup.cohort_size, session)
    return Session(levels, panel.simulate_responses(panellist, session, levels), setup.settings.guess_rate, batch=batch)


def fit_panel(setup: StudySetup, panel_sessions: PanelSessions) -> PanelFit:
    """Return the fit to `panel_sessions` under the settings of `setup`."""
    fit = create_empty_fit(setup.settings, setup.odorant)
    for panellist, sessions in enumerate(panel_sessions):
        fit.add_sessions(str(panellist), sessions)
    return fit
