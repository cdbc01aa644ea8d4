"""The Starlette application of one study."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response

from planner.hints import HintFormatter
from planner.services.access import AccessService
from planner.services.live_session.service import LiveSessionService
from planner.web.context import ServerContext
from planner.web.network import Network
from planner.web.responses import RequestError, render_error
from planner.web.route_table import ENDPOINTS
from planner.web.routing import SignInRequiredError, build_route
from planner.web.security import SecurityMiddleware
from planner.web.sign_in import render_sign_in_error


@contextmanager
def open_context(
    study_directory: Path,
    network: Network | None = None,
    command_hints: HintFormatter | None = None,
    **service_options: Any,
) -> Iterator[ServerContext]:
    """Yield a context with a new token for the study in `study_directory`, which no other server can open meanwhile.

    `network` defaults to loopback. `service_options` are passed to `LiveSessionService`.
    """
    directory = study_directory.resolve()
    with LiveSessionService(directory, **service_options) as sessions:
        access = AccessService(directory, sessions)
        yield ServerContext(directory, sessions, access, network or Network(), command_hints or HintFormatter())


def create_app(context: ServerContext) -> Starlette:
    """Return the application that serves the study of `context`."""
    app = Starlette(
        routes=[build_route(endpoint) for endpoint in ENDPOINTS],
        middleware=[Middleware(SecurityMiddleware)],
        exception_handlers={HTTPException: _render_http_error},
    )
    app.state.context = context
    return app


def _render_http_error(request: Request, error: Exception) -> Response:
    if isinstance(error, SignInRequiredError):
        return render_sign_in_error(request, error)
    if isinstance(error, RequestError):
        return render_error(request, error)
    assert isinstance(error, HTTPException)
    status = HTTPStatus(error.status_code)
    messages = {
        HTTPStatus.NOT_FOUND: "There is nothing at this address. Check the link.",
        HTTPStatus.METHOD_NOT_ALLOWED: f"This address does not accept a {request.method} request.",
    }
    message = messages.get(status, error.detail)
    return render_error(request, RequestError(status, status.name.lower(), message, error.headers))
