"""`SessionRegistry`: the sessions in memory, with their locks and racks, and the moves between journal and cohort."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from threading import Lock, RLock
from weakref import WeakValueDictionary

from planner.domain.live_session import Closure, Event
from planner.errors import NotFoundError, StorageError, UserError
from planner.services.live_session.rack_allocator import RackAllocator
from planner.services.live_session.session import LiveSession
from planner.services.live_session.storing import build_storage_writes, list_writable_pending_cohorts
from planner.services.live_session.study_index import get_index
from planner.storage.live_files import append_events, create_unknown_session_error, read_journal
from planner.storage.rack_times import read_rack_times
from planner.storage.repository import Study
from planner.storage.study_cache import StudyCache

_LOCKED_FILE_CODES = ("file_not_writable", "file_in_use")


class SessionRegistry:
    """The live sessions of the study in `cache`. A session's lock is always acquired before the cache's."""

    def __init__(self, cache: StudyCache, clock: Callable[[], float]) -> None:
        self._cache, self._clock = cache, clock
        self._tables_lock = Lock()
        self._session_locks: WeakValueDictionary[str, RLock] = WeakValueDictionary()
        self._sessions: dict[str, LiveSession] = {}
        self._racks: dict[str, RackAllocator] = {}
        # For a session that added nothing to its sheet's answers: the id of its tray, PLAN-TRAY.
        self._aliases: dict[str, str] = {}
        self._checked_study = study = cache.get_study()
        for session_id in study.unfinished_headers:
            self._find_session(study, session_id)
        self._restore_racks()

    @contextmanager
    def lock_session(self, session_id: str) -> Iterator[tuple[Study, LiveSession]]:
        """Hold the lock of `session_id`, and yield the study and that session. Or raise `NotFoundError`."""
        self.remove_deleted_sessions()
        with self._tables_lock:
            lock = self._session_locks.setdefault(session_id, RLock())
        with lock:
            study = self._cache.get_study()
            session = self._find_session(study, session_id)
            if not session.state.is_finished and _is_superseded(study, session):
                self.commit_events(session, Closure(self._clock()))
                study = self._cache.get_study()
                session = self._find_session(study, session_id)
            yield study, session

    def read_session(self, study: Study, session_id: str) -> LiveSession:
        """Return the session `session_id` of `study` for reading, without waiting for its lock."""
        header, session = study.unfinished_headers[session_id], self._sessions.get(session_id)
        plan = get_index(study).plans.get(header.plan_id)
        if session is None:
            return LiveSession(header, read_journal(study.directory, session_id), plan)
        return replace(session, header=header, plan=plan)

    def get_rack(self, session: LiveSession) -> RackAllocator | None:
        """Return the allocator of the rack of `session`; None in the other modes."""
        if session.plan is None or not session.plan.has_rack:
            return None
        rack_id = session.plan.rack_id
        with self._tables_lock:
            if rack_id not in self._racks:
                self._racks[rack_id] = RackAllocator(read_rack_times(self._cache.directory, rack_id))
            return self._racks[rack_id]

    def commit_events(self, session: LiveSession, *events: Event) -> None:
        """Append `events` to the journal of the locked `session`, and store it if they finish it.

        On a full disk nothing changes. After any other failure to store, the journal stays, and storing is retried.
        """
        directory, previous = self._cache.directory, session.journal
        session.journal = append_events(directory, session.header.id, previous, *events)
        if not session.state.is_finished:
            return
        try:
            self._store_session(session)
        except UserError as error:
            if error.code == "disk_full":
                # If even the truncation fails, the next append repeats it.
                session.journal = previous
                append_events(directory, session.header.id, previous)
                raise
            session.storage_error = str(error)
        self.release_set(session)

    def release_set(self, session: LiveSession) -> None:
        """Return any set that `session` holds to its rack."""
        if rack := self.get_rack(session):
            rack.release_set(session.header.id, self._clock())

    def remove_deleted_sessions(self) -> None:
        """Drop the sessions that another process has erased or stored, and release their sets."""
        # A session enters this table only after a snapshot has it, so it must be read before the snapshot.
        sessions = self._sessions.copy()
        if (study := self._cache.get_study()) is self._checked_study:
            return
        self._checked_study = study
        for session_id in sessions.keys() - study.unfinished_headers.keys():
            self._sessions.pop(session_id, None)
            self.release_set(sessions[session_id])

    def retry_storage(self) -> None:
        """Store the sessions that are finished or that a sheet has superseded, and write pending trials."""
        study = self._cache.get_study()
        for session_id in study.unfinished_headers:
            with suppress(UserError):
                session = self.read_session(study, session_id)
                if session.state.is_finished or _is_superseded(study, session):
                    self.store_finished_session(session_id)
        if list_writable_pending_cohorts(study):
            with suppress(UserError):
                self._cache.run_transaction(
                    lambda study: (None, study.build_cohort_writes(study.trials, list_writable_pending_cohorts(study)))
                )

    def store_finished_session(self, session_id: str) -> None:
        """Store `session_id` if it is finished and still in its journal. Raise the `UserError` that prevents that."""
        with self.lock_session(session_id) as (_, session):
            if session.state.is_finished and not session.stored_trials:
                try:
                    self._store_session(session)
                except UserError as error:
                    session.storage_error = str(error)
                    raise

    def _store_session(self, session: LiveSession) -> None:
        try:
            self._cache.run_transaction(lambda study: (None, build_storage_writes(study, session)))
        except StorageError as error:
            if error.code not in _LOCKED_FILE_CODES:
                raise
            self._cache.run_transaction(lambda study: (None, build_storage_writes(study, session, False)))
        header = session.header
        self._sessions.pop(header.id, None)
        trials = get_index(self._cache.get_study()).list_sitting_trials(header) if header.plan_id else []
        if trials and all(trial.live_session_id != header.id for trial in trials):
            self._aliases[header.id] = f"{header.plan_id}-{trials[0].tray}"

    def _find_session(self, study: Study, session_id: str) -> LiveSession:
        index = get_index(study)
        if (header := study.unfinished_headers.get(session_id)) is None:
            if (stored := index.find_stored_session(self._aliases.get(session_id, session_id))) is None:
                raise create_unknown_session_error()
            return stored
        plan = index.plans.get(header.plan_id)
        if (session := self._sessions.get(session_id)) is None:
            session = self._sessions[session_id] = LiveSession(header, read_journal(study.directory, session_id), plan)
        session.header, session.plan = header, plan
        return session

    def _restore_racks(self) -> None:
        """Give each set to the session to which it was last presented, and resume the rests."""
        holds = []
        for session in self._sessions.values():
            if rack := self.get_rack(session):
                for presentation, response in session.state.completed:
                    rack.record_use(presentation.rack_set or 0, response.time)
                if current := session.state.current:
                    holds.append((current.time + session.header.pause_seconds, session.header.id, current, rack))
        for start_time, session_id, current, rack in sorted(holds, key=lambda hold: -hold[2].time):
            rack.restore_hold(session_id, current.rack_set or 0, start_time)


def _is_superseded(study: Study, session: LiveSession) -> bool:
    """Return whether a sheet has the panellist's answers, or the session has none and its tray is no longer open."""
    header, plan, index = session.header, session.plan, get_index(study)
    if not header.plan_id:
        return False
    if plan is None:
        return True
    if study.is_current_plan(plan) and index.list_sitting_trials(header._replace(session=plan.session)):
        return True
    if session.state.completed:
        return False
    try:
        return not index.is_tray_open(plan, index.get_tray(plan, header.tray or 0))
    except NotFoundError:
        return True
