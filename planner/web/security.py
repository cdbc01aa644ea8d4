"""The checks that every request passes before it is routed, and the headers that every response gets."""

import logging
from http import HTTPStatus
from urllib.parse import urlencode

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from planner.hints import hint_formatter
from planner.web import credentials
from planner.web.context import REQUESTS_PER_SECOND, get_context
from planner.web.hints import WebHints
from planner.web.responses import RequestError, create_throttle_error, is_api_request, redirect_to, render_error

SAFE_METHODS = ("GET", "HEAD")
STALE_LINK_MESSAGE = (
    "This link is out of date, because the server makes a new one each time it starts. "
    "Open the link that is shown in the server's terminal."
)
# A handler may set its own value of any of these.
SECURITY_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; object-src 'none'; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    # With no-referrer, browsers would send "Origin: null" with this server's own forms.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}

_logger = logging.getLogger(__name__)


class SecurityMiddleware:
    """Rejects foreign hosts, cross-site posts and excessive rates, and exchanges the token in a link for a cookie."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        request = Request(scope)
        is_response_started = False

        async def send_with_headers(message: Message) -> None:
            nonlocal is_response_started
            if message["type"] == "http.response.start":
                is_response_started = True
                headers = MutableHeaders(scope=message)
                for name, value in SECURITY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        async def send_error(error: RequestError) -> None:
            response = await run_in_threadpool(render_error, request, error)
            await response(scope, receive, send_with_headers)

        try:
            _check_host(request)
            _check_origin(request)
            _check_rate(request)
            handler = _exchange_link_token(request) or self.app
            with hint_formatter.set(WebHints(get_context(request).command_hints, is_api_request(request))):
                await handler(scope, receive, send_with_headers)
        except RequestError as error:
            await send_error(error)
        except Exception:
            if is_response_started:
                raise
            # The URL is not logged, since it may hold a code or the token.
            _logger.exception("A request failed because of a fault in planner.")
            message = "The server failed to handle this request. Its terminal shows why. Please tell the technician."
            await send_error(RequestError(HTTPStatus.INTERNAL_SERVER_ERROR, "internal_error", message))


def _check_host(request: Request) -> None:
    """Reject a Host that is not this computer's, as a page sends after rebinding its own DNS name to this address."""
    network = get_context(request).network
    host, _, port = request.headers.get("host", "").lower().partition(":")
    # The address that accepted the connection is this computer's too, even if it was assigned after the start.
    is_local_address = network.is_lan and host == (request.scope.get("server") or [None])[0]
    if not (host in network.allowed_hosts or is_local_address) or not (port == "" or port.isdecimal()):
        message = "This server does not answer to that host name. Use the address that is shown in its terminal."
        raise RequestError(HTTPStatus.BAD_REQUEST, "host_not_allowed", message)


def _check_origin(request: Request) -> None:
    """Reject a post that a page of another origin caused.

    Browsers send Sec-Fetch-Site only to HTTPS and localhost, so Origin decides. Its value "null" is foreign, since any
    page can produce it. SameSite cookies do not suffice, since they ignore the port.
    """
    if request.method in SAFE_METHODS:
        return
    headers = request.headers
    own_origin = f"http://{headers['host']}".lower()
    if "origin" in headers:
        is_same_origin = headers["origin"].lower() == own_origin
    elif "referer" in headers:
        is_same_origin = headers["referer"].lower().startswith(f"{own_origin}/")
    else:
        # A program sends neither header. It must not rely on a cookie, which a browser would attach unasked.
        has_cookie = credentials.get_technician_cookie(request) or credentials.get_panellist_cookie(request)
        is_same_origin = not has_cookie or credentials.has_bearer_token(request)
    if not is_same_origin or headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none"):
        message = "This request did not come from one of this server's own pages, so nothing was changed."
        raise RequestError(HTTPStatus.FORBIDDEN, "cross_site_request", message)


def _check_rate(request: Request) -> None:
    """Reject a request over its sender's limit. Tablets behind one router share an address, but not a credential."""
    context = get_context(request)
    link_token = request.query_params.get(credentials.TOKEN_PARAMETER, "")
    if credentials.is_technician(request) or credentials.is_token(request, link_token):
        return
    cookie = credentials.get_panellist_cookie(request)
    client = cookie if context.access.is_credential_authentic(cookie) else credentials.get_client_address(request)
    if wait_seconds := context.request_throttle.charge_event(client):
        cause = f"This device sent more than {REQUESTS_PER_SECOND} requests a second."
        raise create_throttle_error("too_many_requests", cause, wait_seconds)


def _exchange_link_token(request: Request) -> Response | None:
    """Return a redirect that sets the technician's cookie and drops the token from the URL; None if it has none."""
    token = request.query_params.get(credentials.TOKEN_PARAMETER)
    if token is None or request.method not in SAFE_METHODS or is_api_request(request):
        return None
    if not (credentials.is_token(request, token) or credentials.is_technician(request)):
        raise RequestError(HTTPStatus.UNAUTHORIZED, "stale_link", STALE_LINK_MESSAGE)
    query = urlencode([item for item in request.query_params.multi_items() if item[0] != credentials.TOKEN_PARAMETER])
    # A browser would read a path that starts with two slashes as another host.
    path = "/" + request.scope["path"].lstrip("/\\")
    response = redirect_to(f"{path}?{query}" if query else path)
    credentials.set_technician_cookie(request, response)
    return response
