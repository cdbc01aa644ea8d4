"""The routes that serve files: the package's static files to anyone, and packs and reports to the technician."""

from http import HTTPStatus
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response

from planner.filesystem import read_bytes
from planner.storage.layout import MAX_STORED_BYTES, SESSIONS_DIRECTORY
from planner.storage.report_directory import REPORTS_DIRECTORY
from planner.web.context import get_context
from planner.web.responses import RequestError
from planner.web.routing import Endpoint, Role

FILES_PREFIX = "/files/"
STATIC_DIRECTORY = Path(__file__).resolve().with_name("static")

# The mimetypes module is not used, because on Windows it reads the registry, where .js is often text/plain.
_MEDIA_TYPES = {
    ".css": "text/css",
    ".csv": "text/csv",
    ".html": "text/html",
    ".js": "text/javascript",
    ".json": "application/json",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
# Anyone who can write to the study's directory can put a page there. It must not act as the technician.
_STUDY_FILE_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src 'self' data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'"
)


def serve_static_file(request: Request) -> Response:
    """Return a style sheet, a script or an image of the screens."""
    return _serve_file(STATIC_DIRECTORY, request.path_params["path"])


def serve_study_file(request: Request) -> Response:
    """Return a file of a pack or a report. The rest of the study is not served."""
    directory_name, _, relative_path = request.path_params["path"].partition("/")
    if directory_name not in (SESSIONS_DIRECTORY, REPORTS_DIRECTORY):
        raise _create_missing_file_error()
    response = _serve_file(get_context(request).study_directory / directory_name, relative_path)
    response.headers["Content-Security-Policy"] = _STUDY_FILE_POLICY
    return response


def _serve_file(root: Path, relative_path: str) -> Response:
    """Return the file at `relative_path` below `root`, an absolute path. No link may lead outside `root`."""
    parts = relative_path.split("/")
    # These are rejected before any file access: on Windows, merely resolving \\host\share connects to that host.
    if any(not part or part.startswith(".") or {"\\", ":", "\0"} & set(part) for part in parts):
        raise _create_missing_file_error()
    try:
        path = root.joinpath(*parts).resolve(strict=True)
    except OSError, ValueError:
        raise _create_missing_file_error() from None
    media_type = _MEDIA_TYPES.get(path.suffix.lower())
    if media_type is None or not path.is_relative_to(root) or not path.is_file():
        raise _create_missing_file_error()
    # The file is read at once, so that a slow client never holds it open while a command replaces it.
    return Response(read_bytes(path, MAX_STORED_BYTES), media_type=media_type)


def _create_missing_file_error() -> RequestError:
    return RequestError(HTTPStatus.NOT_FOUND, "file_not_found", "There is no such file. It may have been replaced.")


ENDPOINTS = (
    Endpoint("GET", "/static/{path:path}", serve_static_file, Role.PUBLIC),
    Endpoint("GET", FILES_PREFIX + "{path:path}", serve_study_file, Role.TECHNICIAN),
)
