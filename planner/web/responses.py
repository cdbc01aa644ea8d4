"""Building responses: pages, redirects, and errors as a page or as JSON."""

import math
from collections.abc import Mapping
from http import HTTPStatus

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, RedirectResponse, Response

from planner.errors import ConflictError, NotFoundError, StorageError, UnsupportedVersionError, UserError
from planner.templating import render_template
from planner.web.context import get_context
from planner.web.credentials import is_technician
from planner.web.panellist_text import get_study_text

API_PREFIX = "/api/"

_STATUS_BY_ERROR_TYPE = {
    NotFoundError: HTTPStatus.NOT_FOUND,
    ConflictError: HTTPStatus.CONFLICT,
    # The JSON interface promises a 4xx status, and 409 would tell a client that its answer must not be sent again.
    StorageError: HTTPStatus.FAILED_DEPENDENCY,
    UnsupportedVersionError: HTTPStatus.FAILED_DEPENDENCY,
}
_TITLES: dict[int, str] = {
    HTTPStatus.UNAUTHORIZED: "Not signed in",
    HTTPStatus.FORBIDDEN: "Not allowed",
    HTTPStatus.NOT_FOUND: "Not found",
    HTTPStatus.FAILED_DEPENDENCY: "Not saved",
    HTTPStatus.TOO_MANY_REQUESTS: "Please wait",
}


class RequestError(HTTPException):
    """The rejection of a request, with a `message` that anyone may read. `code` identifies the kind of error."""

    def __init__(self, status_code: int, code: str, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(status_code, message, headers)
        self.code = code


def create_throttle_error(code: str, cause: str, wait_seconds: float) -> RequestError:
    """Return the error for a client that must wait `wait_seconds`, because of the sentence `cause`."""
    seconds = math.ceil(wait_seconds)
    message = f"{cause} Try again in {seconds} s."
    return RequestError(HTTPStatus.TOO_MANY_REQUESTS, code, message, {"Retry-After": str(seconds)})


def render_page(request: Request, template: str, /, status_code: int = 200, **values: object) -> Response:
    """Return the page that `template`, a filename in planner/web/templates, produces from `values` and `request`."""
    content = render_template("web", template, request=request, status_code=status_code, **values)
    return HTMLResponse(content, status_code)


def render_public_page(request: Request, template: str, /, status_code: int = 200, **values: object) -> Response:
    """Do as `render_page`, and also give `template` the ballots' wording as `text`, and `is_technician`."""
    text = get_study_text(get_context(request).sessions.get_study().settings)
    return render_page(request, template, status_code, text=text, is_technician=is_technician(request), **values)


def redirect_to(path: str) -> Response:
    """Return a redirect that the browser follows with GET, so that a reload repeats no post."""
    return RedirectResponse(path, HTTPStatus.SEE_OTHER)


def is_api_request(request: Request) -> bool:
    """Return whether `request` is for the JSON interface."""
    return bool(request.scope["path"].startswith(API_PREFIX))


def is_json_expected(request: Request) -> bool:
    """Return whether an error in `request` is to be reported as JSON."""
    return is_api_request(request) or "application/json" in request.headers.get("accept", "")


def get_status_code(error: UserError) -> int:
    """Return the HTTP status for `error`, which is always 4xx."""
    statuses = (status for error_type, status in _STATUS_BY_ERROR_TYPE.items() if isinstance(error, error_type))
    return int(next(statuses, HTTPStatus.BAD_REQUEST))


def render_error(request: Request, error: RequestError) -> Response:
    """Return the response to `request` that reports `error`. It may block, so call it in a thread."""
    response: Response
    # A message may quote a value with a lone surrogate, which JSON allows and UTF-8 does not.
    message = error.detail.encode(errors="replace").decode()
    if is_json_expected(request):
        response = JSONResponse({"message": message, "code": error.code}, error.status_code)
    elif error.code == "host_not_allowed":
        # Another site can read this response, so it must hold none of the study's wording.
        response = PlainTextResponse(message, error.status_code)
    else:
        title = _TITLES.get(error.status_code, "That did not work")
        response = render_public_page(request, "error.html", int(error.status_code), title=title, message=message)
    response.headers.update(error.headers or {})
    return response
