"""Metadata values, and the sources that they come from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import NamedTuple

from planner.ingest.diagnostics import ParseDiagnostics, format_ignore_line
from planner.tabular.cells import quote_cell


class SourceKind(StrEnum):
    """Where a value comes from. In general a column takes precedence over an option, and an option over the others."""

    COLUMN = auto()
    OPTION = auto()
    HEADER = auto()
    REMARK = auto()
    WORKSHEET_NAME = auto()
    # Nothing gives the value. Session matching supplies it from the study.
    UNSPECIFIED = auto()


class Source(NamedTuple):
    """The origin of a value, in the worksheet of `diagnostics`.

    `text` is the remark, the header, or the name of the worksheet or option. `line` is 0 unless it is a remark.
    """

    kind: SourceKind
    diagnostics: ParseDiagnostics
    text: str = ""
    line: int = 0

    @property
    def location(self) -> str:
        """A header, a worksheet's name or a remark, as a message refers to it."""
        if self.kind is SourceKind.HEADER:
            return "the header"
        return "the worksheet's name" if self.kind is SourceKind.WORKSHEET_NAME else f"line {self.line}"

    @property
    def remedy(self) -> str:
        """How the user can correct or disregard `text`."""
        if self.kind is SourceKind.REMARK:
            return f"Correct it; or if it does not matter, give {format_ignore_line(self.line)}"
        return "Rename the worksheet" if self.kind is SourceKind.WORKSHEET_NAME else "Correct it"

    def add_problem(self, cause: str, code: str, **details: object) -> None:
        """Record a problem at this source."""
        self.diagnostics.add_problem(self.line, cause, code, cell=self.text, **details)

    def reject_text(self, predicate: str, code: str, **details: object) -> None:
        """Record the problem that `text`, followed by `predicate`, describes, with the usual remedy."""
        self.add_problem(f"{quote_cell(self.text)} {predicate}. {self.remedy}", code, **details)


class MetadataValue[T](NamedTuple):
    """A `value` and its `source`. `is_declared` is False if a remark only mentions the value."""

    value: T
    source: Source
    is_declared: bool = True


@dataclass(frozen=True)
class ResolvedField[T]:
    """One field's value for each row of a segment: that in `by_line`, from `column`, or otherwise `default`."""

    default: MetadataValue[T]
    by_line: Mapping[int, T] = field(default_factory=dict)
    column: Source | None = None

    def get_value(self, line: int) -> T:
        """Return the value for the row on `line`."""
        return self.by_line.get(line, self.default.value)

    def get_source(self, line: int) -> Source:
        """Return the source of the value for the row on `line`."""
        return self.column if self.column and line in self.by_line else self.default.source
