"""`LiveSessionService`: the long-lived, thread-safe interface to the live sessions of one study."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from random import Random, SystemRandom
from typing import Self

from planner.bench.trays import get_glasses_per_trial
from planner.config.settings import SessionMode
from planner.domain.live_session import Closure, Retraction
from planner.errors import ConflictError, InvalidInputError, NotFoundError, UserError
from planner.services.live_session import enrolment, progress, results, storing
from planner.services.live_session.fit_cache import FitCache
from planner.services.live_session.maintenance import lock_served_study, run_periodically
from planner.services.live_session.registry import SessionRegistry
from planner.services.live_session.session import LiveSession
from planner.services.live_session.study_index import get_index
from planner.services.live_session.trial_flow import PAUSE_TOLERANCE_SECONDS, TrialFlow
from planner.services.live_session.views import (
    AnsweredTrial,
    CurrentTrial,
    PanellistState,
    PanellistView,
    SessionProgress,
    SessionResult,
    StudyProgress,
    Waiting,
)
from planner.services.study_status import StudyStatus, build_study_status
from planner.storage.repository import Study
from planner.storage.study_cache import StudyCache


class LiveSessionService:
    """The live sessions of the study in `study_directory`. Use it as a context manager, or call `close`.

    `clock` returns seconds since the epoch. `random` draws the order of presentation with a kit; the default is the
    operating system's generator. With `background=False` no thread is started: the panel is refitted within the call
    that needs it, so results are deterministic, and `refresh`, `get_study` and `start_session` retry a failed store.

    A second service on the same study raises `ConflictError` ("study_already_served"). Every method may block on the
    disk. An unknown `session_id` raises `NotFoundError` ("unknown_session").
    """

    def __init__(
        self,
        study_directory: Path | str,
        *,
        clock: Callable[[], float] = time.time,
        random: Random | None = None,
        background: bool = True,
    ) -> None:
        directory = Path(study_directory).resolve()
        self._clock, self._random, self._is_synchronous = clock, random or SystemRandom(), not background
        self._fit_warning = ""
        self._status: StudyStatus | None = None
        with ExitStack() as resources:
            resources.enter_context(lock_served_study(directory))
            self._cache = StudyCache(directory)
            self._registry, self._fits = SessionRegistry(self._cache, clock), FitCache(self._is_synchronous)
            resources.callback(self._fits.close)
            self._flow = TrialFlow(self._registry, self._fits, clock, self._random)
            self._registry.retry_storage()
            resources.callback(self._registry.retry_storage)
            if background:
                resources.enter_context(run_periodically(self.refresh, "live-storage"))
                resources.enter_context(run_periodically(self._refresh_fits, "live-fits"))
            self._resources = resources.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the background thread and release the study. Unfinished sessions stay on disk."""
        self._resources.close()

    def get_study(self) -> Study:
        """Return the latest valid snapshot of the study, for its settings, members and plans. Do not modify it."""
        if self._is_synchronous:
            self._registry.retry_storage()
        return self._cache.get_study()

    def refresh(self) -> None:
        """Check every file of the study now, and store whatever can be stored. The background thread does so too."""
        self._cache.reload_study()
        self._registry.remove_deleted_sessions()
        self._registry.retry_storage()

    def get_status(self) -> StudyStatus:
        """Return what is due, as the status command reports it. It is cached until the study changes."""
        study, status = self._cache.wait_for_study(), self._status
        if status is None or status.study is not study:
            status = self._status = build_study_status(study)
        return status

    def list_progress(self) -> StudyProgress:
        """Return the progress of every open plan and every unfinished session. It is cheap enough to poll.

        It waits for another thread's reload, so that a plan which was just issued is never taken to be closed.
        """
        self._cache.wait_for_study()
        study = self.get_study()
        self._registry.remove_deleted_sessions()
        warnings = list(filter(None, [self._cache.warning, self._fit_warning]))
        return progress.build_study_progress(self._registry, study, warnings, self._clock())

    def get_tray_progress(self, plan_id: str, tray: int) -> SessionProgress | None:
        """Return the progress of the number `tray` of `plan_id`, starting nothing; None unless it is still open."""
        return progress.find_tray_progress(self._registry, self.get_study(), plan_id, tray, self._clock())

    def start_session(
        self, panellist: str, odorant: str | None = None, *, add_panellist: bool = False, cohort: str | None = None
    ) -> SessionProgress:
        """Resume the unfinished session of `panellist` with `odorant`, or start the next, and return its progress.

        `odorant` may be None if the study has only one. With `add_panellist` and a kit, an unknown name is added to
        `cohort` (by default the last one). Without a kit, `ConflictError` ("no_open_plan") means they have no tray.
        """
        study = self._cache.wait_for_study()
        odorant_name = enrolment.resolve_odorant(study, odorant)
        if add_panellist and study.settings.get_mode(odorant_name) == SessionMode.KIT:
            panellist = self.add_panellist(panellist, cohort)
        # This stores a session that is over, so that it is not resumed.
        self._registry.retry_storage()
        study = self._cache.get_study()
        session_id = enrolment.find_unfinished_session(study, study.normalize_panellist(panellist), odorant_name)
        return self.get_progress(
            session_id
            or self._cache.run_transaction(
                lambda study: enrolment.start_next_session(study, panellist, odorant_name, self._clock(), self._random)
            )
        )

    def start_tray_session(self, plan_id: str, tray: int) -> SessionProgress:
        """Return the session of the number `tray` of the plan `plan_id`, even a finished one, starting it if necessary.

        Raise `NotFoundError` ("unknown_plan", "unknown_tray") or `ConflictError` ("plan_closed").
        """
        session_id = enrolment.find_tray_session_id(self.get_study(), plan_id, tray)
        if session_id:
            # It may be discarded at this moment, and then the transaction decides.
            with suppress(NotFoundError):
                return self.get_progress(session_id)
        return self.get_progress(
            self._cache.run_transaction(lambda study: enrolment.start_tray(study, plan_id, tray, self._clock()))
        )

    def get_progress(self, session_id: str) -> SessionProgress:
        """Return the progress of the session `session_id`. Unlike `get_trial`, it takes no set from a rack."""
        with self._registry.lock_session(session_id) as (_, session):
            return progress.build_session_progress(self._registry, session, self._clock())

    def get_trial(self, session_id: str) -> CurrentTrial | Waiting | SessionResult:
        """Return the current trial of `session_id`, which is unchanged until it is answered; or its result."""
        with self._registry.lock_session(session_id) as (study, session):
            state, header = session.state, session.header
            if state.is_finished:
                return results.compute_result(study, session, self._fits)
            presentation = self._flow.present_trial(study, session)
            wait_seconds = session.get_wait_seconds(self._clock())
            if presentation is None:
                return Waiting(
                    state.next_trial, header.trial_count, self._get_retry_seconds(study, session), wait_seconds
                )
            return CurrentTrial(
                trial=presentation.trial,
                trial_count=header.trial_count,
                concentration=presentation.concentration,
                unit=header.unit,
                step=session.convert_to_step(study, presentation.concentration),
                codes=presentation.codes,
                target=presentation.codes[presentation.target_position - 1],
                odd_is_blank=presentation.odd_is_blank,
                wait_seconds=wait_seconds,
                set_number=presentation.rack_set,
            )

    def get_panellist_view(self, session_id: str, *, present: bool = True) -> PanellistView:
        """Return what `get_trial` does, reduced to what the panellist of `session_id` may see.

        With `present=False` nothing changes: a trial that has not been requested yet is in the state READY, takes no
        set, and its response time does not start. With a rack, the state is WAITING until the pause is over, so that
        others can use the set meanwhile.
        """
        with self._registry.lock_session(session_id) as (study, session):
            header, presentation, state = session.header, None, PanellistState.FINISHED
            wait_seconds = retry_seconds = 0.0
            if not session.state.is_finished:
                wait_seconds, presentation = (
                    session.get_wait_seconds(self._clock()),
                    self._flow.get_presented_trial(session),
                )
                is_set_deferred = session.mode == SessionMode.RACK and wait_seconds > PAUSE_TOLERANCE_SECONDS
                if present and not is_set_deferred:
                    presentation = self._flow.present_trial(study, session)
                state = PanellistState.TRIAL if presentation else PanellistState.READY
                if present and not presentation:
                    state = PanellistState.WAITING
                    retry_seconds = wait_seconds if is_set_deferred else self._get_retry_seconds(study, session)
            return PanellistView(
                state=state,
                panellist=header.panellist,
                tray=header.tray,
                trial=session.state.next_trial - session.state.is_finished,
                trial_count=header.trial_count,
                codes=presentation.codes if presentation else (),
                set_number=presentation.rack_set if presentation else None,
                wait_seconds=wait_seconds,
                retry_seconds=retry_seconds,
                route=session.plan.bench.route if session.plan else "sniff",
                protocol=header.protocol,
                sample_count=get_glasses_per_trial(header.protocol),
                ballot={key: text for key, text in vars(study.settings.bench.ballot).items() if text},
            )

    def list_responses(self, session_id: str) -> tuple[AnsweredTrial, ...]:
        """Return the trials of `session_id` that are answered or skipped, in order."""
        with self._registry.lock_session(session_id) as (study, session):
            return results.list_answered_trials(study, session)

    def add_panellist(self, panellist: str, cohort: str | None = None) -> str:
        """Add `panellist` to `cohort` (by default the last one) unless they are known; return the study's spelling."""
        return self._cache.run_transaction(lambda study: enrolment.add_member(study, panellist, cohort))

    def list_earlier_results(self, session_id: str) -> list[SessionResult]:
        """Return the results of that panellist's sessions of that odorant before `session_id`, oldest first."""
        with self._registry.lock_session(session_id) as (study, session):
            return results.compute_earlier_results(study, session, self._fits)

    def record_answer(self, session_id: str, trial: int, answer: str, *, concentration: float | None = None) -> None:
        """Record that the code `answer` was chosen in the number `trial` of `session_id`. It is on disk on return.

        `concentration` is what was really delivered, in the trial's unit. An identical retry changes nothing.
        Raise `InvalidInputError` ("unknown_code", "invalid_concentration"), `ConflictError` ("response_conflict",
        "trial_not_current", "pause_not_over", "session_finished") or `StorageError` ("disk_full" and others).
        The messages of the first two types do not reveal the key.
        """
        with self._registry.lock_session(session_id) as (study, session):
            self._flow.record_response(study, session, trial, str(answer), concentration)

    def record_outcome(
        self, session_id: str, trial: int, correct: bool | None, *, concentration: float | None = None
    ) -> None:
        """Do as `record_answer`, given only whether the answer was `correct`. None skips the trial, even in a pause."""
        if correct not in (True, False, None):
            raise InvalidInputError("correct must be true, false, or null to skip the trial.", "invalid_response")
        with self._registry.lock_session(session_id) as (study, session):
            self._flow.record_response(study, session, trial, None if correct is None else bool(correct), concentration)

    def retract_response(self, session_id: str, trial: int) -> None:
        """Take back the response to `trial`, the last one of `session_id`, and log that. A retry changes nothing.

        The same trial becomes current again. This also reopens a session with a kit that the response had finished.
        """
        with self._registry.lock_session(session_id) as (_, session):
            state, now = session.state, self._clock()
            if trial == state.retracted_trial:
                return
            if not state.completed or trial != len(state.completed):
                raise ConflictError(f"Trial {trial} does not have the last response.", "trial_not_last", trial=trial)
            if session.stored_trials:
                self._cache.run_transaction(
                    lambda study: (None, storing.build_reopening_writes(study, session_id, now))
                )
                return
            self._cache.run_transaction(lambda study: (None, storing.build_retraction_writes(study, session)))
            self._registry.commit_events(session, Retraction(trial, now))
            session.storage_error = ""
            if rack := self._registry.get_rack(session):
                rack.release_set(session_id, now)
                rack.restore_hold(session_id, state.completed[-1].presentation.rack_set or 0, now)

    def assign_substitute(
        self, plan_id: str, tray: int, panellist: str, *, add_panellist: bool = False
    ) -> SessionProgress:
        """Give the number `tray` of `plan_id`, which must have no response, to `panellist`; return the new session."""
        index = get_index(self._cache.wait_for_study())
        plan = index.get_plan(plan_id)
        if add_panellist:
            panellist = self.add_panellist(panellist, plan.cohort)
        with ExitStack() as locks:
            if previous := index.headers_by_tray.get((plan_id, tray)):
                # No response may arrive between the check of the previous session and its deletion.
                with suppress(NotFoundError):
                    locks.enter_context(self._registry.lock_session(previous.id))
            session_id = self._cache.run_transaction(
                lambda study: enrolment.substitute_panellist(study, plan_id, tray, panellist, self._clock())
            )
        return self.get_progress(session_id)

    def close_session(self, session_id: str, *, discard: bool = False) -> None:
        """Finish `session_id` with the responses that it has, and store them. Without any, it ceases to exist.

        With `discard`, the responses of a session that is not stored yet are logged as taken back instead.
        """
        with self._registry.lock_session(session_id) as (_, session):
            if session.stored_trials:
                return
            if discard:
                self._cache.run_transaction(lambda study: (None, storing.build_discarding_writes(study, session)))
            elif not session.state.is_finished:
                self._registry.commit_events(session, Closure(self._clock()))
            if session_id in self._cache.get_study().unfinished_headers:
                self._registry.store_finished_session(session_id)

    def close_plan(self, plan_id: str) -> None:
        """Close every unfinished session of the plan `plan_id`, and then the plan. Its other trays count as missed."""
        study = self._cache.wait_for_study()
        get_index(study).get_plan(plan_id)
        for header in study.unfinished_headers.values():
            if header.plan_id == plan_id:
                with suppress(NotFoundError):
                    self.close_session(header.id)
        self._cache.run_transaction(
            lambda study: (None, storing.build_closure_writes(study, get_index(study).get_plan(plan_id)))
        )

    def _get_retry_seconds(self, study: Study, session: LiveSession) -> float:
        rack, rest_seconds = self._registry.get_rack(session), study.settings.bench.rest_seconds
        return rack.get_retry_seconds(session.header.id, self._clock(), rest_seconds) if rack else 0.0

    def _refresh_fits(self) -> None:
        study = self._cache.get_study()
        started = {header.odorant for header in study.unfinished_headers.values()}
        settings = study.settings
        odorants = [
            name for name in settings.odorants if name in started or settings.get_mode(name) != SessionMode.TRAYS
        ]
        try:
            self._fits.refresh_fits(study, odorants)
            self._fit_warning = ""
        except UserError as error:
            self._fit_warning = str(error)
