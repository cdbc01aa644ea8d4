"""Hints as the names of form fields or JSON keys. Actions remain commands, which the technician can run meanwhile."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import override

from planner.hints import HintFormatter


@dataclass(frozen=True)
class WebHints(HintFormatter):
    """Formats actions with `command_hints`, and parameters as JSON keys if `is_json`, or else as labels."""

    command_hints: HintFormatter
    is_json: bool = False

    @override
    def format_parameter(self, name: str, value: object | None) -> str:
        label = f'"{name}"' if self.is_json else f"“{name.replace('_', ' ').capitalize()}”"
        if value is None:
            return label
        return f"{label}: {str(value).lower() if isinstance(value, bool) else value}"

    @override
    def format_action_name(self, action: str) -> str:
        return self.command_hints.format_action_name(action)

    @override
    def format_action(self, action: str, arguments: Sequence[object], parameters: Mapping[str, object]) -> str:
        return self.command_hints.format_action(action, arguments, parameters)

    @override
    def format_retry(self, parameters: Mapping[str, object]) -> str:
        mentions = [
            self.format_parameter(name, None if value is True and not self.is_json else value)
            for name, value in parameters.items()
            if value is not None and value is not False
        ]
        return f"the same {'request' if self.is_json else 'form'} with {' and '.join(mentions)}"
