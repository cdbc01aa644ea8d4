"""The immutable values that `LiveSessionService` returns. Only `PanellistView` may be shown to a panellist."""

from dataclasses import dataclass
from enum import StrEnum

from planner.config.settings import SessionMode
from planner.domain.plan import Plan


class SessionState(StrEnum):
    NOT_STARTED = "not_started"
    IN_PROGRESS = "in_progress"
    # No set of the rack that the panellist may take is free.
    WAITING = "waiting"
    FINISHED = "finished"


@dataclass(frozen=True)
class SessionProgress:
    """One panellist's progress through one session."""

    # None for a tray that has not been started on a screen.
    id: str | None
    panellist: str
    cohort: str
    odorant: str
    session: int
    mode: SessionMode
    state: SessionState
    # The number of trials that are answered or skipped.
    response_count: int
    # The maximum number of trials; None for a staircase, whose length is not known in advance.
    trial_count: int | None
    # "" and None with a kit.
    plan_id: str = ""
    tray: int | None = None
    # The set of the rack that the panellist has now.
    set_number: int | None = None
    # The time since the last response, or since the start; None unless the session is in progress or waiting.
    idle_seconds: float | None = None
    # Why a finished session is still only in its journal, so that commands do not count it; otherwise "".
    storage_error: str = ""


@dataclass(frozen=True)
class PlanProgress:
    """An open `plan`, with one item of `trays` for each of its trays."""

    plan: Plan
    mode: SessionMode
    trays: tuple[SessionProgress, ...]


@dataclass(frozen=True)
class StudyProgress:
    """Everything that is under way in a study."""

    plans: tuple[PlanProgress, ...]
    # The sessions that are in none of `plans`, and are unfinished or not yet stored. Most are sessions with a kit.
    sessions: tuple[SessionProgress, ...]
    # The sessions with a kit that were finished today, by panellist.
    finished_today: tuple[SessionProgress, ...]
    # Problems for the technician, such as an invalid study.yaml, in whose place the last valid one is in use.
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class CurrentTrial:
    """The trial that awaits a response, with its key."""

    # Counted from 1.
    trial: int
    trial_count: int | None
    concentration: float
    unit: str
    # The step on the odorant's ladder, where 1 is the strongest. It is a whole number with a kit.
    step: float
    # The samples' codes in order of presentation. With a kit they are the positions "1", "2" and "3".
    codes: tuple[str, ...]
    # The code of the odd sample.
    target: str
    # True if the odd sample of a triangle test is the blank, and the other two hold the odorant.
    odd_is_blank: bool
    # The remainder of the pause. An answer is rejected until it is 0.
    wait_seconds: float
    # The rack's set; None in the other modes.
    set_number: int | None = None

    @property
    def target_position(self) -> int:
        """The position of the odd sample, counted from 1."""
        return self.codes.index(self.target) + 1


@dataclass(frozen=True)
class Waiting:
    """The panellist has no set of the rack for `trial` yet. Request the trial again after `retry_seconds`."""

    trial: int
    trial_count: int | None
    retry_seconds: float
    # The remainder of the pause; 0 if the panellist waits only for a set.
    wait_seconds: float = 0.0


@dataclass(frozen=True)
class ThresholdEstimate:
    """A threshold with its 95% interval, in the odorant's unit, and the same three concentrations as steps."""

    threshold: float
    lower: float
    upper: float
    # The position relative to the ladder, in the words of the `range` column of the threshold report.
    range: str
    threshold_step: float
    # A higher step is a weaker concentration, so `lower_step`, the step of `upper`, is the smaller number.
    lower_step: float
    upper_step: float


@dataclass(frozen=True)
class AnsweredTrial:
    """A trial with its response. `correct` is None if it was skipped."""

    trial: int
    concentration: float
    step: float
    correct: bool | None
    response_seconds: float | None


@dataclass(frozen=True)
class SessionResult:
    """The result of a finished session."""

    panellist: str
    odorant: str
    session: int
    # As YYYY-MM-DD; "" if unknown.
    date: str
    unit: str
    # Given the panellist's earlier sessions and the panel: with a kit that day's threshold, and otherwise their
    # lasting one, as in the threshold report. None if no trial was answered.
    estimate: ThresholdEstimate | None
    # None unless the session is a complete staircase.
    staircase_score: float | None
    trials: tuple[AnsweredTrial, ...]


class PanellistState(StrEnum):
    # The next trial has not been requested yet.
    READY = "ready"
    TRIAL = "trial"
    WAITING = "waiting"
    FINISHED = "finished"


@dataclass(frozen=True)
class PanellistView:
    """All that a panellist may see. No field depends on the key, the concentration, the odorant or correctness."""

    state: PanellistState
    panellist: str
    tray: int | None
    # The current trial, counted from 1; the last one if the session is finished.
    trial: int
    trial_count: int | None
    # The samples' codes from left to right; empty unless `state` is TRIAL.
    codes: tuple[str, ...]
    # The rack's set to fetch; None in the other modes, and unless `state` is TRIAL.
    set_number: int | None
    # The remainder of the pause.
    wait_seconds: float
    # When to request the view again, if `state` is WAITING.
    retry_seconds: float
    # "sniff" or "taste".
    route: str
    protocol: str
    # The number of samples in a trial.
    sample_count: int
    # The lab's overrides of the wording, by their key in `bench.ballot`.
    ballot: dict[str, str]
