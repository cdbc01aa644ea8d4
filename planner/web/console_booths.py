"""The console's page of booths: tablets that stay signed in, and show the tray that the technician assigns."""

from starlette.requests import Request
from starlette.responses import Response

from planner.errors import InvalidInputError
from planner.services.live_session.views import SessionState
from planner.web.console_pages import redirect_errors_to, redirect_with_success, render_console_page
from planner.web.context import get_context
from planner.web.form_fields import get_required_field
from planner.web.links import get_join_url, render_qr_code
from planner.web.routing import Endpoint, Role

_BOOTHS_PATH = "/console/booths"


def show_booths(request: Request) -> Response:
    """Return the page that lists each booth with its code and its tray."""
    context = get_context(request)
    booths = context.access.list_booths()
    trays = (tray for plan in context.sessions.list_progress().plans for tray in plan.trays)
    return render_console_page(
        request,
        "console/booths.html",
        booths=booths,
        qr_codes={booth.name: render_qr_code(get_join_url(request, booth.code)) for booth in booths},
        unfinished_trays=[tray for tray in trays if tray.state is not SessionState.FINISHED],
        join_url=get_join_url(request),
        is_lan=context.is_lan,
    )


@redirect_errors_to(_BOOTHS_PATH)
def add_booth(request: Request) -> Response:
    """Add the booth in the field `booth`, and redirect to the list."""
    name = get_required_field(request, "booth")
    get_context(request).access.add_booth(name)
    return redirect_with_success(_BOOTHS_PATH, f"{name} is added. Scan its code with the booth's tablet.")


@redirect_errors_to(_BOOTHS_PATH)
def assign_booth(request: Request) -> Response:
    """Give the field `booth` the field `tray`, written as PLAN_ID/NUMBER, and redirect to the list."""
    name = get_required_field(request, "booth")
    plan_id, _, number = get_required_field(request, "tray").rpartition("/")
    if not (number.isdecimal() and len(number) < 10):
        raise InvalidInputError("Choose a person from the list.", "invalid_field", field="tray")
    get_context(request).access.assign_booth(name, plan_id, int(number))
    return redirect_with_success(_BOOTHS_PATH, f"{name} now shows tray {number}.")


@redirect_errors_to(_BOOTHS_PATH)
def release_booth(request: Request) -> Response:
    """Take the tray away from the field `booth`, and redirect to the list."""
    name = get_required_field(request, "booth")
    get_context(request).access.release_booth(name)
    return redirect_with_success(_BOOTHS_PATH, f"{name} is free.")


@redirect_errors_to(_BOOTHS_PATH)
def remove_booth(request: Request) -> Response:
    """Remove the field `booth`, which signs its tablet out, and redirect to the list."""
    name = get_required_field(request, "booth")
    get_context(request).access.remove_booth(name)
    return redirect_with_success(_BOOTHS_PATH, f"{name} is removed.")


ENDPOINTS = [
    Endpoint("GET", _BOOTHS_PATH, show_booths, Role.TECHNICIAN),
    Endpoint("POST", _BOOTHS_PATH, add_booth, Role.TECHNICIAN),
    Endpoint("POST", f"{_BOOTHS_PATH}/assign", assign_booth, Role.TECHNICIAN),
    Endpoint("POST", f"{_BOOTHS_PATH}/release", release_booth, Role.TECHNICIAN),
    Endpoint("POST", f"{_BOOTHS_PATH}/remove", remove_booth, Role.TECHNICIAN),
]
