"""The URLs that pages link to or print, and their QR codes."""

from pathlib import Path
from urllib.parse import quote

import segno
from markupsafe import Markup
from starlette.requests import Request

from planner.web.context import get_context
from planner.web.files import FILES_PREFIX
from planner.web.sign_in import JOIN_PATH


def get_join_url(request: Request, code: str | None = None) -> str:
    """Return the absolute URL at which a tablet signs in with `code`, or enters one if `code` is None.

    It has the host of `request`, unless that is loopback and the server has an address on the LAN.
    """
    url, addresses = request.base_url, get_context(request).network.lan_addresses
    if addresses and url.hostname in ("127.0.0.1", "localhost"):
        url = url.replace(hostname=addresses[0])
    return str(url.replace(path=f"{JOIN_PATH}/{code}" if code else JOIN_PATH))


def render_qr_code(url: str) -> Markup:
    """Return an inline SVG element with the QR code of `url`. It has a white margin, and takes its size from CSS."""
    code = segno.make_qr(url, error="m")
    return Markup(code.svg_inline(omitsize=True, light="#fff", svgclass="qr-code", lineclass=None, title="QR code"))


def get_file_url(request: Request, path: Path) -> str:
    """Return the URL of `path`, a pack's file or a report, which is absolute or relative to the study directory."""
    directory = get_context(request).study_directory
    return FILES_PREFIX + quote((directory / path).relative_to(directory).as_posix())
