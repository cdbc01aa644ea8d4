"""What reading a worksheet reports to the user: problems, ignored cells, and notes on how it was interpreted."""

from dataclasses import dataclass, field

from planner.formatting import format_count, format_list
from planner.hints import format_parameter
from planner.tabular.cells import quote_cell
from planner.tabular.problems import ProblemCollector
from planner.tabular.worksheet import format_column_letters

_MAX_LISTED_COLUMNS = 30
_MAX_LISTED_LINES = 8


def get_column_label(headers: list[str], index: int) -> str:
    """Return the name that the `ignore` option takes for column `index`: its header, or else "column F"."""
    return headers[index] if index < len(headers) and headers[index] else f"column {format_column_letters(index)}"


def format_quoted_parameter(name: str, value: str) -> str:
    """Return a hint for the parameter `name` with `value`, which is quoted unless it is a single word."""
    is_word = value.replace("=", "").replace("_", "").isalnum()
    return format_parameter(name, value if is_word else f'"{value}"')


def format_ignore_line(line: int) -> str:
    """Return the hint that tells the user how to ignore `line`."""
    return format_quoted_parameter("ignore", f"line {line}")


@dataclass(eq=False)
class ParseDiagnostics:
    """The diagnostics of one worksheet. Every non-empty cell is used, or listed here as ignored, or is a problem.

    `name` is the file's path, with the worksheet's name if there are several. `problems` is shared by all worksheets.
    """

    name: str
    problems: ProblemCollector
    # Dictionaries with None values serve as ordered sets.
    notes: dict[str, None] = field(default_factory=dict)
    _ignored_columns: dict[str, None] = field(default_factory=dict)
    _ignored_lines: dict[int, str] = field(default_factory=dict)
    _ignored_notes: dict[str, None] = field(default_factory=dict)

    def add_problem(self, line: int, cause: object, code: str = "", **details: object) -> None:
        """Record a problem on `line` (0 for the whole worksheet). An exception as `cause` supplies its own `code`."""
        self.problems.add_problem(self.name, line, cause, code, **details)

    def add_note(self, sentence: str) -> None:
        """Record `sentence`, which says how something was interpreted."""
        self.notes[f"{self.name}: {sentence}."] = None

    def add_ignored_note(self, sentence: str) -> None:
        """Record `sentence`, which names ignored content other than a column or a line."""
        self._ignored_notes[f"{self.name}: {sentence}."] = None

    def ignore_column(self, headers: list[str], index: int) -> None:
        """Record that column `index`, whose header is `headers[index]`, is ignored."""
        has_header = index < len(headers) and headers[index]
        label = quote_cell(headers[index]) if has_header else f"{format_column_letters(index)} (no header)"
        self._ignored_columns[label] = None

    def ignore_line(self, line: int, row: list[str]) -> None:
        """Record that `line`, which has the cells `row`, is ignored."""
        self._ignored_lines[line] = ", ".join(filter(None, row))

    def mark_line_used(self, line: int) -> None:
        """Reverse `ignore_line` for `line`, because it has supplied a value."""
        self._ignored_lines.pop(line, None)

    def describe_ignored(self) -> list[str]:
        """Return sentences that name everything that was ignored."""
        sentences = []
        if columns := self._ignored_columns:
            noun = "columns" if len(columns) > 1 else "column"
            sentences.append(f"left the {noun} {format_list(columns, _MAX_LISTED_COLUMNS)}")
        if lines := sorted(self._ignored_lines.items()):
            listing = ", ".join(f"line {line} ({quote_cell(text)})" for line, text in lines[:_MAX_LISTED_LINES])
            if (omitted_count := len(lines) - _MAX_LISTED_LINES) > 0:
                listing += f" and {format_count(omitted_count, 'more line')}"
            sentences.append(f"left {listing}")
        return [*(f"{self.name}: {sentence}." for sentence in sentences), *self._ignored_notes]
