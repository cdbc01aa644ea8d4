"""The panellist's screen, for trays and a rack. Its template gets only a `PanellistView`, which cannot hold the key."""

from starlette.requests import Request
from starlette.responses import Response

from planner.errors import ConflictError
from planner.services.live_session.views import PanellistState
from planner.web.context import get_context, get_panellist_access
from planner.web.form_fields import get_integer_field, get_required_field
from planner.web.panellist_text import get_session_text, get_study_text
from planner.web.responses import redirect_to, render_page
from planner.web.routing import Endpoint, Role
from planner.web.sign_in import PANELLIST_PATH


def show_screen(request: Request) -> Response:
    """Return the panellist's current screen: the instructions, a trial, a pause, a wait for a set, or the end."""
    sessions, booth_name = get_context(request).sessions, get_panellist_access(request).booth_name
    if (session_id := _get_session_id(request)) is None:
        text = get_study_text(sessions.get_study().settings)
        return render_page(request, "panellist/idle_booth.html", booth_name=booth_name, text=text)
    view = sessions.get_panellist_view(session_id, present=False)
    # Only the first trial waits for the start button, so that reading the instructions occupies no set of a rack.
    if view.state is not PanellistState.READY or view.trial > 1:
        view = sessions.get_panellist_view(session_id)
    return render_page(
        request,
        "panellist/session.html",
        view=view,
        session_id=session_id,
        text=get_session_text(view),
        is_booth=booth_name is not None,
    )


def start_first_trial(request: Request) -> Response:
    """Present the first trial, and redirect to the screen."""
    get_context(request).sessions.get_panellist_view(_require_submitted_session(request))
    return redirect_to(PANELLIST_PATH)


def record_answer(request: Request) -> Response:
    """Record the fields `trial` and `answer`, and redirect to the screen. An identical retry changes nothing."""
    trial, answer = get_integer_field(request, "trial"), get_required_field(request, "answer")
    get_context(request).sessions.record_answer(_require_submitted_session(request), trial, answer)
    return redirect_to(PANELLIST_PATH)


def _get_session_id(request: Request) -> str | None:
    """Return the id of the session that the device is signed in to; None for a booth that has no tray."""
    if (tray := get_panellist_access(request).tray) is None:
        return None
    return get_context(request).sessions.start_tray_session(tray.plan_id, tray.number).id


def _require_submitted_session(request: Request) -> str:
    """Return the field `session`. Reject it unless it is the device's session, which may have been reassigned."""
    session_id = get_required_field(request, "session")
    if session_id != _get_session_id(request):
        raise ConflictError("This device has moved on to another session.", "session_changed")
    return session_id


ENDPOINTS = [
    Endpoint("GET", PANELLIST_PATH, show_screen, Role.PANELLIST),
    Endpoint("POST", f"{PANELLIST_PATH}/start", start_first_trial, Role.PANELLIST),
    Endpoint("POST", f"{PANELLIST_PATH}/answer", record_answer, Role.PANELLIST),
]
