"""Hints as options and commands that can be pasted into this system's shell."""

import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import override

from planner.hints import HintFormatter
from planner.reporting.display_paths import get_display_path

_UNQUOTED_WORD = r"[\w./:=+-]+"


@dataclass
class CommandLineHints(HintFormatter):
    """`arguments` are those of the running command, and `study_directory` is its --study, which hints repeat."""

    arguments: Sequence[str] = ()
    study_directory: Path | None = None

    @override
    def format_parameter(self, name: str, value: object | None) -> str:
        option = f"--{name.replace('_', '-')}"
        return option if value is None else f"{option} {value}"

    @override
    def format_action_name(self, action: str) -> str:
        return f"planner {action}"

    @override
    def format_action(self, action: str, arguments: Sequence[object], parameters: Mapping[str, object]) -> str:
        study_directory = parameters.get("study", self.study_directory)
        if "study" in parameters and isinstance(study_directory, Path) and study_directory.is_absolute():
            study_directory = get_study_option(study_directory)
        return self._format_command([action, *arguments], {**parameters, "study": study_directory})

    @override
    def format_retry(self, parameters: Mapping[str, object]) -> str:
        return self._format_command(
            [word for word in self.arguments if word not in ("--json", "--dry-run")], parameters
        )

    def _format_command(self, words: Sequence[object], options: Mapping[str, object]) -> str:
        parts = [quote_word(str(word)) for word in words]
        for name, values in options.items():
            for value in values if isinstance(values, list) else [values]:
                if value is True:
                    parts.append(self.format_parameter(name, None))
                elif value is not None and value is not False:
                    text = quote_word(str(value))
                    # PowerShell ends a word that starts with a quote where that quote closes.
                    separator = "=" if text.startswith('"') and '"' in text[1:-1] else " "
                    parts.append(self.format_parameter(name, None) + separator + text)
        return " ".join(["planner", *parts])


def get_study_option(study_directory: Path) -> Path | None:
    """Return the shortest value of --study that selects `study_directory`, or None if that is the working directory."""
    display_path = get_display_path(study_directory)
    return None if display_path == Path() else display_path


def quote_word(word: str) -> str:
    """Return `word` quoted so that this system's shell passes it as one unchanged argument."""
    if re.fullmatch(_UNQUOTED_WORD, word):
        return word
    if sys.platform == "win32":
        return _quote_for_windows(word)
    return shlex.quote(word) if re.search(r'["$`!\\]', word) else f'"{word}"'


def _quote_for_windows(word: str) -> str:
    """Return `word` in double quotes, the only kind that both cmd.exe and PowerShell accept."""

    def add_quotes(text: str) -> str:
        return '"' + re.sub(r'(\\+)(?="|\Z)', r"\1\1", text).replace('"', '""') + '"'

    # Both shells expand %NAME% and $name inside double quotes, unless a quote separates the sign from the name.
    if re.search(r"\$[\w?:]|%.+%", word):
        return re.sub(r"\\*[^\w./:\\-](?:\\*[^\w./:\\-])*", lambda match: add_quotes(match[0]), word)
    return add_quotes(word)
