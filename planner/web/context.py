"""The state of a running server, and the parts of a request that were parsed before its handler was called."""

import secrets
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from starlette.datastructures import FormData
from starlette.requests import Request

from planner.hints import HintFormatter
from planner.services.access import AccessService, PanellistAccess
from planner.services.live_session.service import LiveSessionService
from planner.web.network import Network
from planner.web.throttle import Throttle

MAX_BODY_BYTES = 64_000
REQUESTS_PER_SECOND = 50
REQUEST_BURST_COUNT = 200
WRONG_CODES_PER_MINUTE = 10


@dataclass
class ServerContext:
    """The services and secrets of one run of the server. `command_hints` formats actions that have no screen."""

    study_directory: Path
    sessions: LiveSessionService
    access: AccessService
    network: Network = field(default_factory=Network)
    command_hints: HintFormatter = field(default_factory=HintFormatter)
    token: str = field(default_factory=lambda: secrets.token_urlsafe(24), repr=False)
    # The value of the technician's cookie, so that no response ever contains the token.
    technician_credential: str = field(default_factory=lambda: secrets.token_urlsafe(24), repr=False)
    request_throttle: Throttle = field(default_factory=lambda: Throttle(REQUESTS_PER_SECOND, REQUEST_BURST_COUNT))
    code_throttle: Throttle = field(
        default_factory=lambda: Throttle(WRONG_CODES_PER_MINUTE / 60, WRONG_CODES_PER_MINUTE)
    )

    @property
    def is_lan(self) -> bool:
        """Whether other devices can connect."""
        return self.network.is_lan

    @cached_property
    def cookie_prefix(self) -> str:
        """Browsers share a host's cookies between ports, so each study needs its own cookie names."""
        return f"planner-{sha256(bytes(self.study_directory)).hexdigest()[:8]}"


def get_context(request: Request) -> ServerContext:
    """Return the context of the server that received `request`."""
    context: ServerContext = request.app.state.context
    return context


def get_form(request: Request) -> FormData:
    """Return the fields of the form in `request`, all of them strings. It is empty if the body is not a form."""
    form: FormData = request.state.form
    return form


def get_json(request: Request) -> dict[str, object]:
    """Return the JSON object in the body of `request`. It is empty if there is no body, or the body is a form."""
    json_object: dict[str, object] = request.state.json
    return json_object


def get_panellist_access(request: Request) -> PanellistAccess:
    """Return the booth and the tray of the sender of `request`, which must be for a route with the panellist's role."""
    access: PanellistAccess = request.state.panellist_access
    return access
