"""Running the application on a port, with uvicorn."""

import errno
import socket
from collections.abc import Callable
from typing import override

import uvicorn

from planner.errors import ConflictError
from planner.hints import format_parameter
from planner.web.app import create_app
from planner.web.context import ServerContext
from planner.web.network import LOOPBACK_ADDRESS, Network

MAX_CONNECTION_COUNT = 500
MAX_HEADER_BYTES = 32_000
# Longer than the usual pause between trials, so that a program's connection is not closed as it sends its answer.
KEEP_ALIVE_SECONDS = 120
SHUTDOWN_TIMEOUT_SECONDS = 5


def open_listener(network: Network, port: int) -> socket.socket:
    """Return a socket that listens on `port`, or on any free port if that is 0, at the address of `network`."""
    try:
        listener = socket.create_server((network.bind_address, port))
    except OSError as error:
        remedy = f"Choose another with {format_parameter('port', 'N')}, or any free one with "
        remedy += f"{format_parameter('port', 0)}."
        if error.errno == errno.EADDRINUSE:
            message = f"Port {port} is in use by another program. {remedy}"
            raise ConflictError(message, "port_in_use", port=port) from None
        message = f"Port {port} cannot be opened: {error.strerror}. {remedy}"
        raise ConflictError(message, "port_unavailable", port=port) from None
    # Connections inherit this. asyncio does not set it for this kind of socket, and each response would wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class StudyServer(uvicorn.Server):
    """Serves the study of `context` on `listener`, and calls `on_ready` with itself once it accepts requests."""

    def __init__(
        self, context: ServerContext, listener: socket.socket, on_ready: Callable[[StudyServer], object]
    ) -> None:
        config = uvicorn.Config(
            create_app(context),
            http="h11",
            ws="none",
            lifespan="off",
            # An access log would record the token and the codes in links.
            access_log=False,
            log_config=None,
            log_level="error",
            # There is no proxy, and trusting X-Forwarded-For would let a client evade the throttles.
            proxy_headers=False,
            server_header=False,
            limit_concurrency=MAX_CONNECTION_COUNT,
            h11_max_incomplete_event_size=MAX_HEADER_BYTES,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
        )
        super().__init__(config)
        self.context, self._listener, self._on_ready = context, listener, on_ready
        self.port: int = listener.getsockname()[1]
        self.url = f"http://{LOOPBACK_ADDRESS}:{self.port}"

    def serve_until_stopped(self) -> None:
        """Handle requests until the process is interrupted, or `should_exit` is set."""
        self.run([self._listener])

    @override
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._on_ready(self)
