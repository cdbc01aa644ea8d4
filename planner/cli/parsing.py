"""Argument handling that applies to every command: rejecting repeated options, and expanding paths."""

from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, override

from typer.core import TyperCommand, TyperOption

from planner.errors import InvalidInputError
from planner.paths import expand_glob, expand_home


class StrictCommand(TyperCommand):
    """A command that rejects two different values for a single-valued option. Typer would use the last one."""

    @override
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        self._reject_repeated_options(args)
        return super().parse_args(ctx, args)

    def _reject_repeated_options(self, arguments: Sequence[str]) -> None:
        value_options = {
            name: parameter
            for parameter in self.params
            if isinstance(parameter, TyperOption) and not parameter.is_flag and not parameter.count
            for name in parameter.opts
        }
        first_values: dict[str | None, str] = {}
        remaining_arguments = iter(arguments)
        for argument in remaining_arguments:
            if argument == "--":
                return
            name, equals_sign, inline_value = argument.partition("=")
            if name not in value_options:
                continue
            option = value_options[name]
            # Consuming the value here keeps one that looks like an option from being read as one.
            value = inline_value if equals_sign else next(remaining_arguments, "")
            first_value = first_values.setdefault(option.name, value)
            if not option.multiple and value != first_value:
                raise InvalidInputError(
                    f"{name} is given twice, as '{first_value}' and as '{value}', and planner {self.name} "
                    "takes only one. Keep one, or run the command once for each.",
                    "repeated_option",
                    option=name,
                    values=[first_value, value],
                )


def expand_path_options(command: Callable[..., None]) -> Callable[..., None]:
    """Return a wrapper of `command` that expands ~ in each path argument, and glob patterns in each list of paths."""

    @wraps(command)
    def run_with_expanded_paths(**options: object) -> None:
        command(**{name: _expand_paths(value) for name, value in options.items()})

    return run_with_expanded_paths


def _expand_paths(value: object) -> object:
    if isinstance(value, list) and value and isinstance(value[0], Path):
        return [path for pattern in value for path in expand_glob(expand_home(pattern))]
    return expand_home(value) if isinstance(value, Path) else value
