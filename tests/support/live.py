"""Settings, a clock and a simulated panellist for tests of `LiveSessionService`."""

from random import Random

from planner.services.live_session.service import LiveSessionService
from planner.services.live_session.views import CurrentTrial
from tests.support.lab import SETTINGS

KIT_ODORANT = "format: 1\nodorants:\n  guaiacol: {kit: sniffin-sticks}\n"
TRAY_SETTINGS = SETTINGS + "session: {trials: 3, pause_seconds: 0}\n"
KIT_SETTINGS = KIT_ODORANT + "session: {trials: 4, pause_seconds: 0}\n"
RACK_SETTINGS = SETTINGS + "session: {blocks: live, trials: 3, pause_seconds: 0}\nbench: {rest_seconds: 0}\n"


class FakeClock:
    """A clock that advances only when `time` is changed."""

    def __init__(self):
        self.time = 1000.0

    def __call__(self):
        return self.time


def open_service(lab, clock=None, background=False):
    """Return a service on the study of `lab`, with a seeded order of presentation."""
    return LiveSessionService(lab.study_directory, clock=clock or FakeClock(), random=Random(1), background=background)


def get_wrong_code(trial):
    """Return a code of `trial` that is not its target."""
    return next(code for code in trial.codes if code != trial.target)


def answer_trials(service, session_id, count=1000, is_correct=lambda trial: True):
    """Answer at most `count` trials of `session_id`, stopping if it waits or ends, and return those trials."""
    trials = []
    while len(trials) < count and isinstance(trial := service.get_trial(session_id), CurrentTrial):
        service.record_answer(session_id, trial.trial, trial.target if is_correct(trial) else get_wrong_code(trial))
        trials.append(trial)
    return trials


def run_session(service, panellist, count=1000, **options):
    """Start or resume the session of `panellist`, answer at most `count` trials, and return its id."""
    session_id = service.start_session(panellist).id
    answer_trials(service, session_id, count, **options)
    return session_id
