"""The use case of creating the live demo: a simulated study in which trays, a kit and a rack are all ready to try."""

from datetime import datetime, time, timedelta
from pathlib import Path
from random import Random

import numpy as np

from planner.services.create_study import generate_numbered_panel, write_new_study
from planner.services.issue_plan.service import issue_plan
from planner.services.live_session.service import LiveSessionService
from planner.services.live_session.views import CurrentTrial, SessionResult
from planner.simulation.panels import NormalPopulation, SimulatedPanel

PANELLIST_COUNT = 6
TRAY_ODORANT, KIT_ODORANT, RACK_ODORANT = "simulated-trays", "simulated-kit", "simulated-rack"

_SETTINGS_TEXT = f"""\
# A sample study. Its panellists and their earlier answers are SIMULATED.
format: 1
odorants:
  {TRAY_ODORANT}:
    unit: ppb
    lowest: 0.01
    highest: 10000
    stock: 10000 ppm
    solvent: ethanol
  {KIT_ODORANT}:
    kit: sniffin-sticks
  {RACK_ODORANT}:
    blocks: live
    unit: ppb
    lowest: 0.01
    highest: 10000
    stock: 10000 ppm
    solvent: ethanol
# Both times are shortened for the demo. Remove them to test real noses.
session:
  pause_seconds: 2
bench:
  rest_seconds: 3
"""
# The centre of each simulated population, as a log10 concentration near the middle of the odorant's ladder.
_LOG10_CENTRE_BY_ODORANT = {TRAY_ODORANT: 1.0, KIT_ODORANT: -1.7, RACK_ODORANT: 1.0}
_EARLIER_SESSION_COUNT = 2
_SESSION_INTERVAL = timedelta(days=7)
_SESSION_START = time(10)
_TRIAL_SECONDS = 12


def create_live_demo(study_directory: Path) -> None:
    """Create a study in `study_directory` with simulated sessions in earlier weeks, and open plans for today."""
    simulator = _SessionSimulator(study_directory)
    for session_index in range(_EARLIER_SESSION_COUNT):
        _issue_plans(study_directory, simulator.random)
        simulator.simulate_day(session_index)
    _issue_plans(study_directory, simulator.random)


def _issue_plans(study_directory: Path, random: Random) -> None:
    for odorant in (TRAY_ODORANT, RACK_ODORANT):
        issue_plan(study_directory, odorant=odorant, rng=random)


class _SessionSimulator:
    """Creates the study in `study_directory`, and answers its live sessions on a simulated clock."""

    def __init__(self, study_directory: Path) -> None:
        self.random = Random(1)
        self._study_directory, self._timestamp = study_directory, 0.0
        members = generate_numbered_panel(PANELLIST_COUNT, prefix="sim-")
        self._panellists = [member.panellist for member in members]
        settings = write_new_study(study_directory, _SETTINGS_TEXT, members)
        self._panel_by_odorant = {
            odorant: SimulatedPanel(
                NormalPopulation(center=center),
                PANELLIST_COUNT,
                settings.get_session_rules(odorant).trials,
                settings.guess_rate,
                np.random.SeedSequence(seed),
            )
            for seed, (odorant, center) in enumerate(_LOG10_CENTRE_BY_ODORANT.items(), 1)
        }

    def simulate_day(self, session_index: int) -> None:
        """Store every panellist's session `session_index`, counted from 0, with every odorant."""
        day = datetime.now() - (_EARLIER_SESSION_COUNT - session_index) * _SESSION_INTERVAL
        self._timestamp = datetime.combine(day, _SESSION_START).timestamp()
        with LiveSessionService(
            self._study_directory, clock=lambda: self._timestamp, random=self.random, background=False
        ) as service:
            for odorant in self._panel_by_odorant:
                for panellist_index in range(PANELLIST_COUNT):
                    self._simulate_session(service, odorant, panellist_index, session_index)

    def _simulate_session(
        self, service: LiveSessionService, odorant: str, panellist_index: int, session_index: int
    ) -> None:
        session_id = service.start_session(self._panellists[panellist_index], odorant).id
        assert session_id is not None
        panel, concentrations = self._panel_by_odorant[odorant], []
        while not isinstance(trial := service.get_trial(session_id), SessionResult):
            self._timestamp += _TRIAL_SECONDS
            if isinstance(trial, CurrentTrial):
                concentrations.append(trial.concentration)
                is_correct = panel.simulate_responses(panellist_index, session_index, np.log10(concentrations))[-1]
                other_codes = [code for code in trial.codes if code != trial.target]
                answer = trial.target if is_correct else self.random.choice(other_codes)
                service.record_answer(session_id, trial.trial, answer)
