"""The progress of sessions, trays and plans. Nothing here waits for a session's lock, or changes anything."""

import datetime
from contextlib import suppress

from planner.config.settings import SessionMode
from planner.domain.plan import Plan, Tray
from planner.errors import NotFoundError
from planner.services.live_session.registry import SessionRegistry
from planner.services.live_session.session import LiveSession
from planner.services.live_session.study_index import get_index
from planner.services.live_session.views import PlanProgress, SessionProgress, SessionState, StudyProgress
from planner.storage.queries import describe_pending_trials, list_unanswered_trays
from planner.storage.repository import Study


def build_session_progress(registry: SessionRegistry, session: LiveSession, now: float) -> SessionProgress:
    """Return the progress of `session` at `now`."""
    header, is_finished = session.header, session.state.is_finished
    rack = None if is_finished else registry.get_rack(session)
    state = SessionState.FINISHED if is_finished else SessionState.IN_PROGRESS
    return SessionProgress(
        header.id,
        *header.key,
        mode=session.mode,
        state=SessionState.WAITING if rack and rack.is_waiting(header.id) else state,
        response_count=len(session.state.completed),
        trial_count=header.trial_count,
        plan_id=header.plan_id,
        tray=header.tray,
        set_number=rack.get_assigned_set(header.id) if rack else None,
        idle_seconds=None if is_finished else max(now - session.get_activity_time(), 0.0),
        storage_error=session.storage_error,
    )


def build_tray_progress(registry: SessionRegistry, study: Study, plan: Plan, tray: Tray, now: float) -> SessionProgress:
    """Return the progress at `now` of `tray` of `plan`, which may not have been started."""
    index = get_index(study)
    header = index.headers_by_tray.get((plan.id, tray.number))
    if session := registry.read_session(study, header.id) if header else index.find_tray_session(plan, tray.number):
        return build_session_progress(registry, session, now)
    return SessionProgress(
        None,
        study.normalize_panellist(tray.panellist),
        *plan.key,
        mode=_get_plan_mode(plan),
        state=SessionState.NOT_STARTED,
        response_count=0,
        trial_count=plan.trial_count,
        plan_id=plan.id,
        tray=tray.number,
    )


def build_study_progress(registry: SessionRegistry, study: Study, warnings: list[str], now: float) -> StudyProgress:
    """Return what is under way in `study` at `now`, with `warnings` and any on trials that await their file."""
    index = get_index(study)
    plans = [
        PlanProgress(
            plan,
            _get_plan_mode(plan),
            tuple(build_tray_progress(registry, study, plan, tray, now) for tray in plan.trays),
        )
        for plan in study.plans_by_session.values()
        if plan.odorant in study.settings.odorants and _has_open_tray(study, plan)
    ]
    listed_ids = {tray.id for plan in plans for tray in plan.trays}
    headers = sorted(study.unfinished_headers.values(), key=lambda header: header.start_time)
    sessions = [registry.read_session(study, header.id) for header in headers if header.id not in listed_ids]
    return StudyProgress(
        plans=tuple(plans),
        sessions=tuple(build_session_progress(registry, session, now) for session in sessions),
        finished_today=tuple(
            build_session_progress(registry, session, now)
            for session_id in _list_kit_sessions_of_today(study)
            if (session := index.find_stored_session(session_id))
        ),
        warnings=(*warnings, *describe_pending_trials(study)),
    )


def find_tray_progress(
    registry: SessionRegistry, study: Study, plan_id: str, tray_number: int, now: float
) -> SessionProgress | None:
    """Return the progress of `tray_number` of `plan_id`; None unless it is open or has an unfinished session."""
    index = get_index(study)
    with suppress(NotFoundError):
        plan = index.get_plan(plan_id)
        tray = index.get_tray(plan, tray_number)
        if (plan_id, tray_number) in index.headers_by_tray or (
            index.is_tray_open(plan, tray) and _has_open_tray(study, plan)
        ):
            return build_tray_progress(registry, study, plan, tray, now)
    return None


def _has_open_tray(study: Study, plan: Plan) -> bool:
    if study.is_plan_open(plan):
        return True
    has_walk_ins = any(tray.walk_in_number for tray in plan.trays)
    return has_walk_ins and any(
        get_index(study).is_tray_open(plan, tray) for tray in list_unanswered_trays(study, plan)
    )


def _get_plan_mode(plan: Plan) -> SessionMode:
    return SessionMode.RACK if plan.has_rack else SessionMode.TRAYS


def _list_kit_sessions_of_today(study: Study) -> list[str]:
    today, trials = datetime.date.today().isoformat(), get_index(study).first_live_trials.values()
    kit_trials = (trial for trial in trials if trial.date == today and not trial.tray)
    return [trial.live_session_id for trial in sorted(kit_trials, key=lambda trial: (trial.panellist, trial.session))]
