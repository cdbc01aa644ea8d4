"""`TrialFlow`: presenting a session's trials and recording its responses. The caller holds the session's lock."""

import math
from collections.abc import Callable
from random import Random

from planner.config.settings import SessionMode
from planner.domain import units
from planner.domain.live_session import CompletedTrial, Event, Presentation, Response
from planner.errors import ConflictError, InvalidInputError
from planner.services.live_session.adaptive import choose_kit_trial, is_session_complete, rank_rack_sets
from planner.services.live_session.fit_cache import FitCache
from planner.services.live_session.registry import SessionRegistry
from planner.services.live_session.session import LiveSession, get_planned_presentation
from planner.storage.repository import Study

# A client that sleeps for `wait_seconds` may wake this much early, because its clock has a coarser resolution.
PAUSE_TOLERANCE_SECONDS = 0.02


class TrialFlow:
    """The trials of the sessions in `registry`. `random` draws a kit's order of presentation."""

    def __init__(self, registry: SessionRegistry, fits: FitCache, clock: Callable[[], float], random: Random) -> None:
        self._registry, self._fits, self._clock, self._random = registry, fits, clock, random

    def get_presented_trial(self, session: LiveSession) -> Presentation | None:
        """Return the trial that `session` may answer now; None if there is none yet, or it has lost its set."""
        current, rack = session.state.current, self._registry.get_rack(session)
        return None if current and rack and rack.get_assigned_set(session.header.id) != current.rack_set else current

    def present_trial(self, study: Study, session: LiveSession) -> Presentation | None:
        """Return the current trial of the unfinished `session`, choosing and saving one if necessary.

        Return None if it must wait for a set.
        """
        if current := self.get_presented_trial(session):
            return current
        presentation = self._choose_trial(study, session)
        if presentation:
            self._registry.commit_events(session, presentation)
        return presentation

    def record_response(
        self, study: Study, session: LiveSession, trial: int, answer: str | bool | None, concentration: float | None
    ) -> None:
        """Record `answer` to `trial` of `session`: a code, whether it was correct, or None to skip the trial.

        `concentration` is what was delivered, or None.
        """
        state = session.state
        if previous := next((item for item in state.completed if item.response.trial == trial), None):
            _require_same_response(previous, answer, concentration)
            return
        if state.is_finished:
            raise ConflictError("This session is finished.", "session_finished")
        presentation = self.get_presented_trial(session) if trial == state.next_trial else None
        events: list[Event] = []
        if presentation is None and trial == state.next_trial and session.mode != SessionMode.RACK:
            # It was not requested, so its response time runs from the previous response.
            chosen = self._choose_trial(study, session)
            presentation = chosen and chosen._replace(time=session.get_activity_time())
            events += filter(None, [presentation])
        if presentation is None:
            message = f"Trial {trial} is not the current trial. Request the current one first."
            raise ConflictError(message, "trial_not_current", trial=trial)
        response = self._build_response(study, session, presentation, answer, concentration)
        is_last = is_session_complete(study, session, self._fits, CompletedTrial(presentation, response))
        self._registry.commit_events(session, *events, response._replace(is_last=is_last))
        self._registry.release_set(session)

    def _choose_trial(self, study: Study, session: LiveSession) -> Presentation | None:
        header, plan, set_number = session.header, session.plan, None
        if plan is None:
            return choose_kit_trial(study, session, self._fits, self._random, self._clock())
        if rack := self._registry.get_rack(session):
            preferences = rank_rack_sets(study, session, plan, self._fits)
            now, rest_seconds = self._clock(), study.settings.bench.rest_seconds
            set_number = rack.request_set(header.id, preferences, now, rest_seconds, session.get_wait_seconds(now))
            if set_number is None:
                return None
        presentation = get_planned_presentation(plan, header.tray, session.state.next_trial, set_number, self._clock())
        if presentation is None:
            raise ConflictError("The plan no longer has this tray. Close the session.", "tray_removed")
        return presentation

    def _build_response(
        self,
        study: Study,
        session: LiveSession,
        presentation: Presentation,
        answer: str | bool | None,
        concentration: float | None,
    ) -> Response:
        correct, chosen_position = _score_answer(presentation, answer)
        if concentration is not None:
            _validate_concentration(study, session, concentration)
            if units.is_same_concentration(concentration, presentation.concentration):
                concentration = None
        now, answered = self._clock(), session.state.answered
        if correct is None:
            return Response(presentation.trial, now, None, None, concentration, None)
        if (wait_seconds := session.get_wait_seconds(now)) > PAUSE_TOLERANCE_SECONDS:
            message = f"The pause is not over: {math.ceil(wait_seconds)} s remain."
            raise ConflictError(message, "pause_not_over", wait_seconds=wait_seconds)
        pause_end = answered[-1].response.time + session.header.pause_seconds if answered else -math.inf
        response_seconds = round(max(now - max(presentation.time, pause_end), 0.0), 3)
        return Response(presentation.trial, now, correct, chosen_position, concentration, response_seconds)


def _score_answer(presentation: Presentation, answer: str | bool | None) -> tuple[bool | None, int | None]:
    """Return whether `answer` to `presentation` is correct, and the position that it chose if it is a code."""
    if not isinstance(answer, str):
        return answer, None
    if (code := answer.strip()) not in presentation.codes:
        message = f"The answer must be one of this trial's codes: {', '.join(presentation.codes)}."
        raise InvalidInputError(message, "unknown_code", trial=presentation.trial)
    position = presentation.codes.index(code) + 1
    return position == presentation.target_position, position


def _require_same_response(previous: CompletedTrial, answer: str | bool | None, concentration: float | None) -> None:
    """Raise `ConflictError` unless `answer` and `concentration` repeat the response of `previous`."""
    presentation, response = previous
    if isinstance(answer, str):
        is_same = answer.strip() == dict(enumerate(presentation.codes, 1)).get(response.chosen_position or 0)
    else:
        is_same = answer == response.correct
    if not is_same or not (concentration is None or units.is_same_concentration(concentration, previous.concentration)):
        message = f"Trial {response.trial} already has another response."
        raise ConflictError(message, "response_conflict", trial=response.trial)


def _validate_concentration(study: Study, session: LiveSession, concentration: float) -> None:
    is_valid = 0 < concentration < 1e100 and session.get_odorant(study).is_near_range(
        session.convert_to_configured_unit(study, concentration)
    )
    if not is_valid:
        raise InvalidInputError(
            f"concentration must be in {session.header.unit}, and within a factor of 2 of the odorant's range.",
            "invalid_concentration",
        )
