"""The options and accumulated state that the reading stages share, over all files of one import."""

from collections.abc import Callable, Sequence

from planner.hints import format_parameter
from planner.ingest.diagnostics import ParseDiagnostics
from planner.ingest.options import SheetOptions
from planner.tabular import cells
from planner.tabular.problems import ProblemCollector
from planner.text import normalize_name


class Overrides:
    """Applies the `values` and `ignore` options, and tracks which of their entries have matched nothing."""

    def __init__(self, options: SheetOptions) -> None:
        self.values = dict(options.values)
        self._value_keys = {normalize_name(key): key for key in self.values}
        self._ignored_names = {normalize_name(name): name for name in options.ignore}
        self._unused_value_keys = set(self.values)
        self._unused_ignored_names = set(options.ignore)

    def find_key(self, text: str) -> str | None:
        """Return the key of `values` that equals `text` in any letter case, or None."""
        if text in self.values:
            return text
        return self._value_keys.get(normalize_name(text)) if self.values else None

    def replace_value(self, text: str) -> str:
        """Return the replacement of `text`, or `text` if it has none."""
        if (key := self.find_key(text)) is None:
            return text
        self._unused_value_keys.discard(key)
        return self.values[key]

    def replace_non_numeric(self, text: str) -> str:
        """Return the replacement of `text` unless it is a number, whose meaning depends on its column."""
        return self.replace_value(text) if text and self.values and not cells.parse_number(text) else text

    def is_mapped_to_answer(self, text: str) -> bool:
        """Return whether the replacement of `text`, which must have one, is a mark or means no answer."""
        replacement = self.values[self.find_key(text) or ""]
        return cells.is_response(replacement) or cells.is_skipped(replacement)

    def is_ignored(self, *names: str) -> bool:
        """Return whether the `ignore` option has any of `names`, which name one column, line or worksheet."""
        if not self._ignored_names:
            return False
        matches = {self._ignored_names[name] for name in map(normalize_name, names) if name in self._ignored_names}
        self._unused_ignored_names -= matches
        return bool(matches)

    def is_line_ignored(self, line: int) -> bool:
        """Return whether the `ignore` option has "line N" for `line`."""
        return bool(self._ignored_names) and self.is_ignored(f"line {line}")

    def describe_unused(self) -> list[str]:
        """Return a sentence for each entry that has matched nothing."""
        entries = [format_parameter("value", f"{key}={self.values[key]}") for key in self._unused_value_keys]
        entries += [format_parameter("ignore", name) for name in self._unused_ignored_names]
        return [f"{entry} matched nothing." for entry in sorted(entries)]


class ReadContext:
    """`odorants` and `is_panellist` describe the study. A sheet that is read without one has the defaults."""

    def __init__(
        self,
        options: SheetOptions,
        problems: ProblemCollector,
        odorants: Sequence[str] = (),
        is_panellist: Callable[[str], object] = lambda name: False,
    ) -> None:
        self.options = options
        self.problems = problems
        self.odorants = odorants
        self.is_panellist = is_panellist
        self.overrides = Overrides(options)
        # The provisional number of each session that has only a label, and the label's spelling, by normalized label.
        self.label_numbers: dict[str, int] = {}
        self.label_spellings: dict[str, str] = {}
        self._diagnostics: list[ParseDiagnostics] = []

    def create_diagnostics(self, name: str) -> ParseDiagnostics:
        """Return new diagnostics for the file or worksheet `name`, and include them in this context's reports."""
        diagnostics = ParseDiagnostics(name, self.problems)
        self._diagnostics.append(diagnostics)
        return diagnostics

    def describe_ignored(self) -> list[str]:
        """Return sentences that name everything that was ignored in any worksheet."""
        return [sentence for diagnostics in self._diagnostics for sentence in diagnostics.describe_ignored()]

    def collect_notes(self) -> list[str]:
        """Return sentences on how the worksheets were interpreted, and on options that had no effect."""
        notes = [note for diagnostics in self._diagnostics for note in diagnostics.notes]
        return notes + self.overrides.describe_unused()
