"""Routes that declare who may use them. A handler runs only after the role is checked and the body is parsed."""

import inspect
import json
import logging
from collections.abc import Awaitable, Callable
from enum import StrEnum
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import parse_qsl

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from planner.errors import StorageError, UserError
from planner.web import credentials
from planner.web.context import MAX_BODY_BYTES, get_context
from planner.web.responses import RequestError, get_status_code, is_api_request
from planner.web.security import SAFE_METHODS, STALE_LINK_MESSAGE

_logger = logging.getLogger(__name__)


class Role(StrEnum):
    PUBLIC = "public"
    # A device that was signed in with the code of a tray or a booth. The token does not grant this role.
    PANELLIST = "panellist"
    # A holder of the token: the technician, the examiner or an apparatus.
    TECHNICIAN = "technician"


class Endpoint(NamedTuple):
    """A route and the `role` that it requires. A `handler` that is not a coroutine function runs in a thread."""

    method: str
    path: str
    handler: Callable[[Request], Response | Awaitable[Response]]
    role: Role


class SignInRequiredError(RequestError):
    """The sender of a request for a panellist's route has no valid credential."""


def build_route(endpoint: Endpoint) -> Route:
    """Return the Starlette route that enforces the role of `endpoint`, and calls its handler."""

    def call_handler(request: Request) -> Response | Awaitable[Response]:
        if endpoint.role is Role.PANELLIST:
            _authorize_panellist(request)
        return endpoint.handler(request)

    async def handle_request(request: Request) -> Response:
        if endpoint.role is Role.TECHNICIAN:
            _authorize_technician(request)
        await _parse_body(request)
        try:
            response = await run_in_threadpool(call_handler, request)
            return await response if inspect.isawaitable(response) else response
        except UserError as error:
            raise _convert_error(error, endpoint.role) from error
        except OSError as error:
            message = f"{error.filename or 'The study'}: {error.strerror or error}. Check the folder and the disk."
            raise _convert_error(StorageError(message, "storage_failed"), endpoint.role) from error

    return Route(endpoint.path, handle_request, methods=[endpoint.method], name=endpoint.handler.__name__)


def _authorize_technician(request: Request) -> None:
    if credentials.is_technician(request):
        return
    if is_api_request(request):
        message = (
            "The header 'Authorization: Bearer TOKEN' is missing or wrong. The server prints a new token each time it "
            "starts."
        )
    elif credentials.get_technician_cookie(request):
        message = STALE_LINK_MESSAGE
    else:
        message = "This page is for the technician. Open the link that is shown in the server's terminal."
    raise RequestError(HTTPStatus.UNAUTHORIZED, "token_required", message, {"WWW-Authenticate": "Bearer"})


def _authorize_panellist(request: Request) -> None:
    credential = credentials.get_panellist_cookie(request)
    access = get_context(request).access.resolve_credential(credential)
    if access is None:
        message = "Enter the code on your tray's card."
        if credential:
            message = "That session has ended. If you have a new tray, enter the code on its card."
        raise SignInRequiredError(HTTPStatus.UNAUTHORIZED, "code_required", message)
    request.state.panellist_access = access


def _convert_error(error: UserError, role: Role) -> RequestError:
    """Return `error` as a sender with `role` may see it. A service's message may name the odorant or other people."""
    if role is Role.TECHNICIAN:
        return RequestError(get_status_code(error), error.code, str(error))
    if isinstance(error, StorageError):
        _logger.error("A panellist's request failed. %s", error)
        return RequestError(get_status_code(error), "not_saved", "That was not saved. Please call the technician.")
    message = "That could not be done. Reload the page, and call the technician if it happens again."
    return RequestError(get_status_code(error), "request_rejected", message)


async def _parse_body(request: Request) -> None:
    """Store the form or the JSON object of `request` in its state."""
    request.state.form, request.state.json = FormData(), {}
    if request.method in SAFE_METHODS or not (body := await _read_body(request)):
        return
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    # urllib and curl label any body as a form unless they are told otherwise, so the API ignores the label.
    if is_api_request(request) or media_type == "application/json":
        request.state.json = _parse_json_object(body)
    elif media_type == "application/x-www-form-urlencoded":
        request.state.form = FormData([*parse_qsl(body.decode(errors="replace"), keep_blank_values=True)])
    else:
        message = "The body must be JSON or a URL-encoded form."
        raise RequestError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "unsupported_media_type", message)


async def _read_body(request: Request) -> bytes:
    """Return the body of `request`. Starlette's own limit is not used, because its error is not JSON."""
    message = f"The request is larger than the limit of {MAX_BODY_BYTES // 1000} kB."
    size_error = RequestError(HTTPStatus.CONTENT_TOO_LARGE, "request_too_large", message)
    declared_size = request.headers.get("content-length", "")
    if declared_size.isdecimal() and float(declared_size) > MAX_BODY_BYTES:
        raise size_error
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise size_error
    except ClientDisconnect:
        raise RequestError(HTTPStatus.BAD_REQUEST, "incomplete_request", "The request was cut off.") from None
    return bytes(body)


def _parse_json_object(body: bytes) -> dict[str, object]:
    try:
        json_object = json.loads(body)
    except ValueError, RecursionError:
        json_object = None
    if not isinstance(json_object, dict):
        raise RequestError(HTTPStatus.BAD_REQUEST, "invalid_json", "The body must be one JSON object, in UTF-8.")
    return json_object
