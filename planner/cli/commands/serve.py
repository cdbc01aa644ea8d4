"""`planner serve`: run a study's sessions on screens, and through the JSON interface."""

import json
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from planner.cli.hints import CommandLineHints, get_study_option
from planner.cli.options import CURRENT_DIRECTORY, StudyOption
from planner.hints import format_parameter
from planner.reporting.console import print_error, print_lines

if TYPE_CHECKING:
    from planner.web.server import StudyServer

DEFAULT_PORT = 8470
# While another thread refits the panel, a request waits this long for the interpreter after each system call.
SWITCH_INTERVAL_SECONDS = 0.0005
# A parameter of mallopt, from <malloc.h>.
_M_ARENA_MAX = -8

PortOption = Annotated[
    int, typer.Option("--port", metavar="N", min=0, max=65535, help="The port to listen on; 0 takes any free one.")
]
LanOption = Annotated[bool, typer.Option("--lan", help="Let tablets and phones on the lab's network connect.")]


def run_command(
    study: StudyOption = CURRENT_DIRECTORY,
    port: PortOption = DEFAULT_PORT,
    lan: LanOption = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="When ready, print one line of JSON with the url and the token.")
    ] = False,
) -> None:
    """Run sessions on tablets, with a kit, or from a program.

    It prints the link to the technician's console, and runs until you press Ctrl+C. Every answer is saved at once.

    \b
    Examples:
      planner serve
      planner serve --lan
      planner serve --port 0 --json
    """
    from planner.web.app import open_context
    from planner.web.network import Network, detect_lan
    from planner.web.server import StudyServer, open_listener

    def announce_server(server: StudyServer) -> None:
        if as_json:
            print(json.dumps({"url": server.url, "token": server.context.token}))
        else:
            print_lines(*_describe_server(server))
        sys.stdout.flush()

    network = detect_lan() if lan else Network()
    if lan and not network.lan_addresses:
        print_error("This computer is on no network, so tablets cannot reach it. Connect it, and start again.")
    command_hints = CommandLineHints(study_directory=get_study_option(study.resolve()))
    # The study is opened first: a second server on it usually has the same port too, which is not the real fault.
    with (
        _configure_process(),
        open_context(study, network, command_hints) as context,
        open_listener(network, port) as listener,
    ):
        StudyServer(context, listener, announce_server).serve_until_stopped()


@contextmanager
def _configure_process() -> Iterator[None]:
    """Tune the interpreter for short requests, and treat Ctrl+C and SIGTERM as the normal end of the context."""
    _limit_malloc_arenas()
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        stack.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(SWITCH_INTERVAL_SECONDS)
        if threading.current_thread() is threading.main_thread():
            previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGTERM, previous_handler)
        yield


def _limit_malloc_arenas() -> None:
    """Make all threads share one heap. glibc otherwise retains freed arrays for each, about 80 MB in a large study."""
    import ctypes

    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 1)


def _describe_server(server: StudyServer) -> list[str]:
    """Return the lines that tell the technician how to reach `server`."""
    context = server.context
    lines = [
        f"Serving the study in {context.study_directory}",
        "",
        "Open the console with this link. Keep it from the panellists, since it shows the answers:",
        f"  {server.url}/?token={context.token}",
        "",
    ]
    if context.network.lan_addresses:
        lines.append("Panellists scan their card's QR code, or enter its short code at:")
        lines += [f"  http://{address}:{server.port}/join" for address in context.network.lan_addresses]
        lines.append("The connection is not encrypted, so use a network that you trust.")
    elif not context.is_lan:
        lines.append(f"Only this computer can connect. For tablets, start again with {format_parameter('lan')}.")
    return [*lines, "", "Press Ctrl+C to stop. Unfinished sessions resume at the next start."]
