"""References to actions and their parameters in messages, independent of the interface that shows them.

Code below the interfaces calls these functions where a message tells the user what to do next. The running interface
sets `hint_formatter`, so that the command line shows `format_parameter("add_panellists")` as its own option. With no
interface, a hint reads as a Python call.
"""

from collections.abc import Mapping, Sequence
from contextvars import ContextVar


class HintFormatter:
    """Formats hints as Python calls. An interface overrides these methods with its own syntax."""

    def format_parameter(self, name: str, value: object | None) -> str:
        """Return the parameter `name`, with `value` unless that is None."""
        return name if value is None else f"{name}={value}"

    def format_action_name(self, action: str) -> str:
        """Return the name of `action`."""
        return action

    def format_action(self, action: str, arguments: Sequence[object], parameters: Mapping[str, object]) -> str:
        """Return the call of `action` with the positional `arguments` and the named `parameters`."""
        values = [repr(str(value)) for value in arguments]
        values += [
            f"{name}={value!r}" for name, value in parameters.items() if value is not None and value is not False
        ]
        return f"{action}({', '.join(values)})"

    def format_retry(self, parameters: Mapping[str, object]) -> str:
        """Return the running action again, with `parameters` added."""
        return self.format_action("retry", (), parameters)


hint_formatter: ContextVar[HintFormatter | None] = ContextVar("hint_formatter", default=None)


def format_parameter(name: str, value: object | None = None) -> str:
    """Return a mention of the parameter `name`, such as "add_panellists". Any `value` is shown as given, unquoted."""
    return _get_formatter().format_parameter(name, value)


def format_action_name(action: str) -> str:
    """Return a mention of `action`, such as "undo", for use in a sentence."""
    return _get_formatter().format_action_name(action)


def format_action(action: str, /, *arguments: object, **parameters: object) -> str:
    """Return a complete call of `action` on the current study, which the user can run as it stands.

    A parameter that is None or False is omitted, True is a flag, and a list repeats the parameter for each item.
    The parameter `study` overrides the current study; None leaves it unnamed.
    """
    return _get_formatter().format_action(action, arguments, parameters)


def format_retry(**parameters: object) -> str:
    """Return a complete call that repeats the running action with `parameters` added."""
    return _get_formatter().format_retry(parameters)


def _get_formatter() -> HintFormatter:
    return hint_formatter.get() or HintFormatter()
