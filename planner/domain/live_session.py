"""A live session: its header, the events of its journal, and the state and the trials that follow from them.

Times are in seconds since the epoch. Only the header holds names, so renaming never rewrites a journal.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

from pydantic import Field

from planner.domain.trial import Number, PanellistSessionKey, Trial

# The values of `Trial.procedure`.
TABLET, RACK, KIT, STAIRCASE = "tablet", "rack", "kit", "staircase"


class SessionHeader(NamedTuple):
    """Whose session this is, and the rules in force at its start, which later edits of the settings do not change."""

    id: Annotated[str, Field(alias="id")]
    panellist: Annotated[str, Field(alias="panellist")]
    cohort: Annotated[str, Field(alias="cohort")]
    odorant: Annotated[str, Field(alias="odorant")]
    session: Annotated[int, Field(alias="session")]
    procedure: Annotated[str, Field(alias="procedure")]
    unit: Annotated[str, Field(alias="unit")]
    protocol: Annotated[str, Field(alias="protocol")]
    date: Annotated[str, Field(alias="date")]
    start_time: Annotated[Number, Field(alias="started")]
    # The maximum number of trials; None for a staircase.
    trial_count: Annotated[int | None, Field(alias="trials")]
    pause_seconds: Annotated[Number, Field(alias="pause_seconds")] = 0
    stop_ratio: Annotated[Number | None, Field(alias="stop_ratio")] = None
    # A kit's ascending concentrations, and the step at which its staircase starts.
    levels: Annotated[tuple[Number, ...], Field(alias="levels")] = ()
    start_step: Annotated[int, Field(alias="start_step")] = 0
    # "" and None with a kit.
    plan_id: Annotated[str, Field(alias="plan")] = ""
    tray: Annotated[int | None, Field(alias="tray")] = None

    @property
    def key(self) -> PanellistSessionKey:
        return PanellistSessionKey(self.panellist, self.cohort, self.odorant, self.session)


class Presentation(NamedTuple):
    """The event that fixes the samples of the number `trial`."""

    trial: Annotated[int, Field(alias="trial")]
    time: Annotated[Number, Field(alias="time")]
    concentration: Annotated[Number, Field(alias="concentration")]
    codes: Annotated[tuple[str, ...], Field(alias="codes")]
    target_position: Annotated[int, Field(alias="target")]
    odd_is_blank: Annotated[bool, Field(alias="odd_is_blank")] = False
    rack_set: Annotated[int | None, Field(alias="rack_set")] = None


class Response(NamedTuple):
    """The event that answers the number `trial`, or skips it if `correct` is None. `is_last` ends the session."""

    trial: Annotated[int, Field(alias="trial")]
    time: Annotated[Number, Field(alias="time")]
    correct: Annotated[bool | None, Field(alias="correct")]
    chosen_position: Annotated[int | None, Field(alias="chosen")]
    # What was really delivered; None if it is the concentration of the presentation.
    delivered_concentration: Annotated[Number | None, Field(alias="delivered")]
    response_seconds: Annotated[Number | None, Field(alias="response_seconds")]
    is_last: Annotated[bool, Field(alias="last")] = False


class Retraction(NamedTuple):
    """The event that takes back the response to the number `trial`, which is the last one."""

    trial: Annotated[int, Field(alias="trial")]
    time: Annotated[Number, Field(alias="time")]


class Closure(NamedTuple):
    """The event that ends a session with the responses that it has."""

    time: Annotated[Number, Field(alias="time")]


type Event = Presentation | Response | Retraction | Closure


class CompletedTrial(NamedTuple):
    presentation: Presentation
    response: Response

    @property
    def concentration(self) -> float:
        """The concentration that was delivered."""
        return self.response.delivered_concentration or self.presentation.concentration


@dataclass(frozen=True)
class JournalState:
    """The result of replaying a journal."""

    completed: tuple[CompletedTrial, ...] = ()
    # The trial that awaits a response; None if it has not been chosen yet.
    current: Presentation | None = None
    # Every set of the rack that has been presented, even if it was not answered.
    met_sets: frozenset[int] = frozenset()
    # The trial whose response was taken back, until there is another response.
    retracted_trial: int | None = None
    is_finished: bool = False

    @property
    def next_trial(self) -> int:
        """The number of the first trial with no response."""
        return len(self.completed) + 1

    @property
    def answered(self) -> list[CompletedTrial]:
        """The completed trials that were not skipped."""
        return [trial for trial in self.completed if trial.response.correct is not None]

    def apply_event(self, event: Event) -> JournalState:
        """Return the state after `event`. Raise `ValueError` if it cannot follow this state."""
        match event:
            case Presentation() if event.trial == self.next_trial:
                return replace(self, current=event, met_sets=self.met_sets.union(filter(None, [event.rack_set])))
            case Response() if self.current and event.trial == self.next_trial:
                completed = (*self.completed, CompletedTrial(self.current, event))
                return JournalState(completed, met_sets=self.met_sets, is_finished=event.is_last)
            case Retraction() if event.trial == len(self.completed) > 0:
                current = self.completed[-1].presentation._replace(time=event.time)
                return JournalState(self.completed[:-1], current, self.met_sets, retracted_trial=event.trial)
            case Closure():
                return replace(self, current=None, is_finished=True)
        raise ValueError(f"{event} cannot follow {len(self.completed)} responses")


def build_trials(header: SessionHeader, completed: Sequence[CompletedTrial]) -> list[Trial]:
    """Return the rows to store for the `completed` trials of the session `header`."""
    trials = []
    for presentation, response in completed:
        trial = Trial(
            *header.key,
            response.trial,
            presentation.concentration,
            header.unit,
            header.protocol,
            response.correct,
            target_position=presentation.target_position,
            chosen_position=response.chosen_position,
            tray=header.tray,
            date=header.date,
            plan_id=header.plan_id,
            procedure=header.procedure,
            response_seconds=response.response_seconds,
            rack_set=presentation.rack_set,
            live_session_id=header.id,
        )
        delivered = response.delivered_concentration
        trials.append(trial.amend_concentration(delivered, is_individual=True) if delivered else trial)
    return trials
