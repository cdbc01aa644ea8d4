"""What the technician's pages share: their frame, and the notices that an action leaves for the next page."""

import secrets
import threading
from collections.abc import Callable, Iterable
from functools import wraps
from http import HTTPStatus
from typing import Literal, NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from planner.errors import NotFoundError, UserError, suggest_close_match
from planner.services.issue_plan.scheduling import is_active_panellist
from planner.storage.repository import Study
from planner.web.context import get_context
from planner.web.form_fields import get_optional_field, get_required_field
from planner.web.responses import redirect_to, render_page

type Handler = Callable[[Request], Response]

_MAX_UNREAD_NOTICES = 32


class Notice(NamedTuple):
    level: Literal["success", "warning", "error"]
    message: str


# By a random id in the redirect's query string, which therefore holds no name and no text that a link could forge.
_unread_notices: dict[str, list[Notice]] = {}
_notices_lock = threading.Lock()


def render_console_page(request: Request, template: str, **values: object) -> Response:
    """Return `template` rendered with `values`, the study's name, and the notices that were left for this request."""
    with _notices_lock:
        notices = _unread_notices.pop(request.query_params.get("notice", ""), [])
    study_name = get_context(request).study_directory.resolve().name
    return render_page(request, template, HTTPStatus.OK, study_name=study_name, notices=notices, **values)


def redirect_with_notices(path: str, notices: Iterable[Notice]) -> Response:
    """Return a redirect to `path`, whose page shows `notices` once. Reloading that page repeats no action."""
    notice_id = secrets.token_hex(8)
    with _notices_lock:
        _unread_notices[notice_id] = list(notices)
        if len(_unread_notices) > _MAX_UNREAD_NOTICES:
            del _unread_notices[next(iter(_unread_notices))]
    return redirect_to(f"{path}?notice={notice_id}")


def redirect_with_success(path: str, message: str) -> Response:
    """Return a redirect to `path`, whose page shows `message` once."""
    return redirect_with_notices(path, [Notice("success", message)])


def redirect_errors_to(path_format: str) -> Callable[[Handler], Handler]:
    """Return a decorator that shows a handler's `UserError` on the page `path_format`, given the path's parameters."""

    def decorate_handler(handler: Handler) -> Handler:
        @wraps(handler)
        def handle_request(request: Request) -> Response:
            try:
                return handler(request)
            except UserError as error:
                return redirect_with_notices(path_format.format_map(request.path_params), [Notice("error", str(error))])

        return handle_request

    return decorate_handler


def list_active_panellists(study: Study) -> list[str]:
    """Return the names that a form suggests: the members of the panel of `study` who are not excluded."""
    return [name for name in study.cohort_by_panellist if is_active_panellist(study, name)]


def resolve_submitted_panellist(request: Request) -> str:
    """Return the field `panellist` in the study's spelling. With the field `is_new`, add them to the field `cohort`."""
    sessions, name = get_context(request).sessions, get_required_field(request, "panellist")
    if get_optional_field(request, "is_new"):
        return sessions.add_panellist(name, get_optional_field(request, "cohort"))
    study = sessions.get_study()
    try:
        return study.resolve_panellist(name)
    except NotFoundError as error:
        suggestion = suggest_close_match(name, study.cohort_by_panellist)
        message = f"{name} is not in the panel.{suggestion} To add someone, tick 'This is a new person'."
        raise NotFoundError(message, error.code, **error.details) from None
