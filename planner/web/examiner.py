"""The examiner's screen, for a kit: choosing a person, presenting each trial, and the result to print."""

from starlette.requests import Request
from starlette.responses import Response

from planner.config.settings import SessionMode
from planner.errors import ConflictError
from planner.services.live_session.views import CurrentTrial, SessionProgress, SessionResult, SessionState
from planner.web.console_pages import (
    list_active_panellists,
    redirect_errors_to,
    render_console_page,
    resolve_submitted_panellist,
)
from planner.web.context import get_context
from planner.web.examiner_result import draw_trial_chart, format_result
from planner.web.form_fields import get_integer_field, get_required_field
from planner.web.responses import redirect_to
from planner.web.routing import Endpoint, Role

_EXAMINER_PATH = "/examiner"
_SESSION_PATH = f"{_EXAMINER_PATH}/sessions/{{session_id}}"


def show_start_page(request: Request) -> Response:
    """Return the form that starts a session, with the unfinished sessions and today's results."""
    sessions = get_context(request).sessions
    study, progress = sessions.get_study(), sessions.list_progress()
    return render_console_page(
        request,
        "examiner/start.html",
        odorants=[name for name in study.settings.odorants if study.settings.get_mode(name) is SessionMode.KIT],
        panellists=list_active_panellists(study),
        cohorts=study.cohorts,
        selected_odorant=request.query_params.get("odorant"),
        open_sessions=[
            session
            for session in progress.sessions
            if session.mode is SessionMode.KIT and session.state is not SessionState.FINISHED
        ],
        finished_sessions=progress.finished_today,
        warnings=progress.warnings,
    )


@redirect_errors_to(_EXAMINER_PATH)
def start_session(request: Request) -> Response:
    """Resume or start the session of the fields `panellist` and `odorant`, and redirect to it."""
    sessions = get_context(request).sessions
    settings = sessions.get_study().settings
    odorant = settings.resolve_odorant_name(get_required_field(request, "odorant"))
    _require_kit(odorant, settings.get_mode(odorant))
    session = sessions.start_session(resolve_submitted_panellist(request), odorant)
    return redirect_to(_SESSION_PATH.format(session_id=session.id))


def show_session(request: Request) -> Response:
    """Return the current trial of the session, or its result if it is finished."""
    sessions, session_id = get_context(request).sessions, _get_session_id(request)
    current = sessions.get_trial(session_id)
    session = sessions.get_progress(session_id)
    if isinstance(current, SessionResult):
        return _render_result(request, session, current)
    assert isinstance(current, CurrentTrial), "Only a rack makes a panellist wait."
    return render_console_page(
        request,
        "examiner/trial.html",
        session=session,
        trial=current,
        responses=sessions.list_responses(session_id),
        step_noun=_get_step_noun(request, session),
    )


def record_answer(request: Request) -> Response:
    """Record the position in the field `answer` for the field `trial`. An identical retry changes nothing."""
    trial, answer = get_integer_field(request, "trial"), get_required_field(request, "answer")
    get_context(request).sessions.record_answer(_get_session_id(request), trial, answer)
    return _redirect_to_session(request)


def skip_trial(request: Request) -> Response:
    """Skip the trial in the field `trial`. A retry changes nothing."""
    get_context(request).sessions.record_outcome(_get_session_id(request), get_integer_field(request, "trial"), None)
    return _redirect_to_session(request)


def retract_answer(request: Request) -> Response:
    """Take back the response to the field `trial`, which is logged. A retry changes nothing."""
    get_context(request).sessions.retract_response(_get_session_id(request), get_integer_field(request, "trial"))
    return _redirect_to_session(request)


@redirect_errors_to(_SESSION_PATH)
def close_session(request: Request) -> Response:
    """Finish the session with the answers that it has, and redirect to its result; with none, to the start page."""
    sessions, session_id = get_context(request).sessions, _get_session_id(request)
    has_responses = bool(sessions.list_responses(session_id))
    sessions.close_session(session_id)
    return _redirect_to_session(request) if has_responses else redirect_to(_EXAMINER_PATH)


def _render_result(request: Request, session: SessionProgress, result: SessionResult) -> Response:
    sessions = get_context(request).sessions
    settings = sessions.get_study().settings
    odorant = settings.odorants[settings.resolve_odorant_name(result.odorant)]
    step_noun = _get_step_noun(request, session)
    earlier_results = sessions.list_earlier_results(str(session.id))
    return render_console_page(
        request,
        "examiner/result.html",
        session=session,
        result=result,
        summary=format_result(result, odorant),
        earlier_visits=[(earlier, format_result(earlier, odorant)) for earlier in earlier_results],
        chart=draw_trial_chart(result, odorant, step_noun),
        step_noun=step_noun,
        step_count=len(odorant.ladder or ()),
        protocol=settings.protocol,
    )


def _get_step_noun(request: Request, session: SessionProgress) -> str:
    """Return "Pen" for a standard kit of pens, and "Step" for any other kit."""
    odorant = get_context(request).sessions.get_study().settings.odorants.get(session.odorant)
    return "Pen" if odorant and isinstance(odorant.kit, str) else "Step"


def _get_session_id(request: Request) -> str:
    """Return the session id in the path, which must be that of a session with a kit."""
    session_id: str = request.path_params["session_id"]
    session = get_context(request).sessions.get_progress(session_id)
    _require_kit(session.odorant, session.mode)
    return session_id


def _require_kit(odorant: str, mode: SessionMode) -> None:
    if mode is not SessionMode.KIT:
        raise ConflictError(f"{odorant} has no kit. Run its sessions from the console.", "not_a_kit", odorant=odorant)


def _redirect_to_session(request: Request) -> Response:
    return redirect_to(_SESSION_PATH.format_map(request.path_params))


ENDPOINTS = [
    Endpoint("GET", _EXAMINER_PATH, show_start_page, Role.TECHNICIAN),
    Endpoint("POST", f"{_EXAMINER_PATH}/sessions", start_session, Role.TECHNICIAN),
    Endpoint("GET", _SESSION_PATH, show_session, Role.TECHNICIAN),
    Endpoint("POST", f"{_SESSION_PATH}/answer", record_answer, Role.TECHNICIAN),
    Endpoint("POST", f"{_SESSION_PATH}/skip", skip_trial, Role.TECHNICIAN),
    Endpoint("POST", f"{_SESSION_PATH}/retract", retract_answer, Role.TECHNICIAN),
    Endpoint("POST", f"{_SESSION_PATH}/close", close_session, Role.TECHNICIAN),
]
