"""Collecting the problems in input files by line, so that one error reports them all."""

from collections.abc import Mapping
from typing import NamedTuple

from planner.errors import InvalidInputError, UserError
from planner.formatting import format_count, format_list

_MAX_LISTED_LINES = 10
_MAX_LISTED_CAUSES = 20


class Problem(NamedTuple):
    """One problem in an input file. An error that reports several has them in `details["problems"]`.

    `source` names the file, and its worksheet if it has several. `line` counts from 1, and is 0 for a problem of the
    whole source. `message` gives the cause and the remedy, and `details` the values that it names.
    """

    code: str
    source: str
    line: int
    message: str
    details: Mapping[str, object]


class ProblemCollector:
    """The problems in the files being read. It is true once it holds one."""

    def __init__(self) -> None:
        # Indexed by source, message and line, which groups the lines of one cause and drops duplicates.
        self._problems: dict[str, dict[str, dict[int, Problem]]] = {}

    def __bool__(self) -> bool:
        return bool(self._problems)

    @property
    def problems(self) -> list[Problem]:
        """Every problem, in the order in which the error's message lists them."""
        return [problem for group in self._group_by_cause() for problem in group]

    def add_problem(self, source: str, line: int, cause: object, code: str = "", **details: object) -> None:
        """Record a problem on `line` of `source`; `line` is 0 for a problem of the whole source.

        `cause` is a message or an exception. A `UserError` supplies the defaults of `code` and `details`.
        """
        if isinstance(cause, UserError):
            code, details = code or cause.code, cause.details | details
        message = str(cause)
        if not message.endswith((".", "?")):
            message += "."
        problems_by_line = self._problems.setdefault(source, {}).setdefault(message, {})
        problems_by_line.setdefault(line, Problem(code, source, line, message, details))

    def raise_if_any(self, footer: str = "Nothing was changed.") -> None:
        """Raise `InvalidInputError` with the code "invalid_rows" if there are problems. `footer` ends its message."""
        messages = [_format_cause(group) for group in self._group_by_cause()]
        if (omitted_count := len(messages) - _MAX_LISTED_CAUSES) > 0:
            messages[_MAX_LISTED_CAUSES:] = [f"... and {format_count(omitted_count, 'more mistake')}."]
        if messages:
            raise InvalidInputError("\n".join([*messages, footer]), "invalid_rows", problems=self.problems)

    def _group_by_cause(self) -> list[list[Problem]]:
        """Return a group for each source and message. Groups of one source, and their problems, are sorted by line."""
        return [
            [problems_by_line[line] for line in sorted(problems_by_line)]
            for causes in self._problems.values()
            for problems_by_line in sorted(causes.values(), key=min)
        ]


def format_line_numbers(lines: list[int]) -> str:
    """Return `lines` as "line 2, line 5", or, for more than three, as "lines 2, 3, 4 and 297 more"."""
    if len(lines) <= 3:
        return ", ".join(f"line {line}" for line in lines)
    return f"lines {format_list(lines, _MAX_LISTED_LINES)}"


def _format_cause(problems: list[Problem]) -> str:
    """Return one line of the error's message for `problems`, which have the same source and message."""
    source, message = problems[0].source, problems[0].message
    lines = [problem.line for problem in problems if problem.line]
    if len(lines) == 1:
        return f"{source}, line {lines[0]}: {message}"
    return f"{source}: {message}" + (f" See {format_line_numbers(lines)}." if lines else "")
