"""The `planner` command: it registers the subcommands, and converts errors into messages and exit codes."""

import atexit
import gc
import os
import sys
from collections.abc import Callable, Sequence
from contextvars import copy_context
from functools import wraps
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from planner import __version__
from planner.cli.hints import CommandLineHints
from planner.cli.parsing import StrictCommand, expand_path_options
from planner.errors import UserError
from planner.hints import hint_formatter
from planner.reporting.console import print_error

COMMANDS = (
    "init",
    "design",
    "serve",
    "ingest",
    "undo",
    "status",
    "posterior",
    "compare",
    "astm-baseline",
    "amend",
    "exclude",
    "include",
    "rename",
    "erase",
    "size",
    "simulate",
    "demo",
)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"planner {__version__}")
        raise typer.Exit


def _parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Plan sessions and estimate detection thresholds for a smell panel.

    \b
    A study, from start to report:
      planner init my-study
      cd my-study
      planner design
      planner ingest FILLED-ENTRY-SHEET
      planner posterior
    """


def _bind_study(command: Callable[..., None]) -> Callable[..., None]:
    """Return a wrapper of `command` under which every suggested command repeats its --study option."""

    @wraps(command)
    def run_with_study_hints(**options: object) -> None:
        directory = options.get("study")
        hints = hint_formatter.get()
        if isinstance(hints, CommandLineHints) and isinstance(directory, Path) and directory != Path():
            hints.study_directory = directory
        command(**options)

    return run_with_study_hints


def build_app(commands: Sequence[str] = COMMANDS) -> typer.Typer:
    """Return the Typer application with `commands`. Each is `run_command` in its module of `planner.cli.commands`."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_parse_global_options)
    for name in commands:
        module = import_module(f"planner.cli.commands.{name.replace('-', '_')}")
        app.command(name, cls=StrictCommand)(expand_path_options(_bind_study(module.run_command)))
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command in `arguments`, by default those of this process, and exit with its status code."""
    if arguments is None:
        arguments = sys.argv[1:]
        # The matrix products are small, so BLAS threads cost more to start and synchronise than they save.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        # Imports and stored trials allocate many long-lived objects, which garbage collection would scan in vain.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    # Building a command costs milliseconds, so all are built only for the help or a spelling suggestion.
    requested_commands = [name for name in arguments[:1] if name in COMMANDS]
    context = copy_context()
    context.run(hint_formatter.set, CommandLineHints(arguments))
    try:
        context.run(build_app(requested_commands or COMMANDS), args=list(arguments), prog_name="planner")
    except UserError as error:
        print_error(str(error))
        raise SystemExit(1) from error
    except OSError as error:
        location = f"{error.filename}: " if error.filename else ""
        print_error(f"{location}{error.strerror or error}. Check the folder and the disk, then run the command again.")
        raise SystemExit(1) from error
