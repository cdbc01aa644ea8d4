"""The routes by which a device signs in with a code or a QR link, and signs out."""

from http import HTTPStatus

from starlette.requests import Request
from starlette.responses import Response

from planner.web import credentials
from planner.web.context import get_context, get_form
from planner.web.network import LOOPBACK_ADDRESS
from planner.web.responses import (
    RequestError,
    create_throttle_error,
    is_json_expected,
    redirect_to,
    render_error,
    render_public_page,
)
from planner.web.routing import Endpoint, Role

CONSOLE_PATH = "/console"
PANELLIST_PATH = "/panellist"
JOIN_PATH = "/join"


def redirect_by_role(request: Request) -> Response:
    """Return a redirect to the first page for the sender's role."""
    if credentials.is_technician(request):
        return redirect_to(CONSOLE_PATH)
    return redirect_to(PANELLIST_PATH if credentials.get_panellist_cookie(request) else JOIN_PATH)


def show_sign_in(request: Request) -> Response:
    """Return the form for a code."""
    return render_public_page(request, "sign_in.html", message="")


def render_sign_in_error(request: Request, error: RequestError) -> Response:
    """Return the form for a code, with the message and the status of `error`."""
    if is_json_expected(request):
        return render_error(request, error)
    response = render_public_page(request, "sign_in.html", int(error.status_code), message=error.detail)
    response.headers.update(error.headers or {})
    return response


def redeem_typed_code(request: Request) -> Response:
    """Sign the sender in with the form's field `code`."""
    return _redeem_code(request, str(get_form(request).get("code", "")))


def redeem_linked_code(request: Request) -> Response:
    """Sign the sender in with the code in a QR link."""
    # Another site's image or frame could otherwise use up this device's guesses. Only localhost gets this header.
    if request.headers.get("sec-fetch-dest", "document") != "document":
        raise RequestError(HTTPStatus.FORBIDDEN, "cross_site_request", "Open this link as a page of its own.")
    return _redeem_code(request, request.path_params["code"])


def sign_out_device(request: Request) -> Response:
    """Remove the sender's cookies."""
    response = redirect_to(JOIN_PATH)
    credentials.delete_cookies(request, response, "panellist", "technician")
    return response


def _redeem_code(request: Request, code: str) -> Response:
    context, address = get_context(request), credentials.get_client_address(request)
    is_throttled = not credentials.is_technician(request)
    # A right code must wait too. Otherwise the limit would not slow down a search.
    if is_throttled and (wait_seconds := context.code_throttle.charge_event(address)):
        error = create_throttle_error("too_many_wrong_codes", "Too many wrong codes were entered.", wait_seconds)
        return render_sign_in_error(request, error)
    credential = context.access.redeem_code(code)
    if credential is None:
        message = "That code is wrong, or its session has ended. Check the card, or ask the technician for a new one."
        return render_sign_in_error(request, RequestError(HTTPStatus.FORBIDDEN, "wrong_code", message))
    if is_throttled:
        context.code_throttle.refund_event(address)
    response = redirect_to(PANELLIST_PATH)
    credentials.set_panellist_cookie(request, response, credential)
    # A tablet that is handed to a panellist must lose the console. The server's own computer is the technician's.
    if credentials.get_technician_cookie(request) and address != LOOPBACK_ADDRESS:
        credentials.delete_cookies(request, response, "technician")
    return response


ENDPOINTS = (
    Endpoint("GET", "/", redirect_by_role, Role.PUBLIC),
    Endpoint("GET", JOIN_PATH, show_sign_in, Role.PUBLIC),
    Endpoint("POST", JOIN_PATH, redeem_typed_code, Role.PUBLIC),
    Endpoint("GET", JOIN_PATH + "/{code}", redeem_linked_code, Role.PUBLIC),
    Endpoint("POST", "/sign-out", sign_out_device, Role.PUBLIC),
)
