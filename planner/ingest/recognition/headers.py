"""The header of a table of answers: which column holds what."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from planner.ingest.diagnostics import format_quoted_parameter
from planner.tabular import cells
from planner.tabular.cells import ParsedNumber, quote_cell
from planner.tabular.header_fields import CONCENTRATION_FIELDS, match_header_fields

FOOTNOTE_CHARACTERS = "*†‡ "


@dataclass
class Header:
    """`names` holds the cells of the header row, and `columns` the column index of each field."""

    names: list[str]
    columns: dict[str, int]
    # The fields that two columns match equally well.
    duplicate_fields: list[str] = field(default_factory=list)
    # In a wide table, the concentration that heads each column of answers, by column index.
    levels: dict[int, ParsedNumber] = field(default_factory=dict)
    # In a transposed table, the panellist who heads each column of answers, by column index.
    panellists: dict[int, str] = field(default_factory=dict)

    @classmethod
    def from_row(cls, row: list[str], mapping: Mapping[str, str]) -> Header:
        """Return the fields that `row` names, as a long table's header. `mapping` is the `columns` option."""
        match = match_header_fields(row, mapping)
        return cls(row, match.columns, match.duplicate_fields)

    @property
    def is_matrix(self) -> bool:
        """Whether the table is wide or transposed, so that a row holds several answers."""
        return bool(self.levels or self.panellists)

    @property
    def answer_columns(self) -> list[int]:
        """The indices of the columns that hold answers."""
        long_columns = [self.columns[name] for name in ("answer", "correct") if name in self.columns]
        return list(self.levels or self.panellists or long_columns)

    @property
    def concentration_field(self) -> str:
        """The field whose column gives each row's concentration, or "" if there is none."""
        return next((name for name in CONCENTRATION_FIELDS if name in self.columns), "")

    @property
    def concentration_header(self) -> str:
        """The header of the column of `concentration_field`, or "" if there is none."""
        return self.names[self.columns[self.concentration_field]] if self.concentration_field else ""

    @property
    def answer_index(self) -> int | None:
        """The index of the column that holds a long table's answers or their counts; None if there is none."""
        fields = ("correct", "answer", "incorrect") if "trials" in self.columns else ("correct", "answer")
        return next((self.columns[name] for name in fields if name in self.columns), None)

    def has_any_field(self, *fields: str) -> bool:
        """Return whether at least one of `fields` has a column."""
        return not self.columns.keys().isdisjoint(fields)

    def is_trial_row(self, row: list[str]) -> bool:
        """Return whether `row` has a concentration and an answer in the columns that this long header gives them."""
        if not self.concentration_field or (answer_index := self.answer_index) is None:
            return False
        concentration_index = self.columns[self.concentration_field]
        if len(row) <= max(answer_index, concentration_index):
            return False
        answer = row[answer_index]
        return bool(parse_level(row[concentration_index])) and (cells.is_response_like(answer) or answer.isdecimal())


def parse_level(cell: str) -> ParsedNumber | None:
    """Return the concentration or dilution in `cell`, ignoring a footnote symbol; None if it has neither."""
    text = cell.rstrip(FOOTNOTE_CHARACTERS)
    return cells.parse_number(text) or cells.parse_dilution(text)


def is_zero(cell: str) -> bool:
    """Return whether `cell` is the number 0, with or without a label, as in 0, 0.0 or T0."""
    return bool(re.fullmatch(r"[^\W\d]*[ _#]?0+([.,]0+)?", cell))


def is_column_numbering(levels: Mapping[int, ParsedNumber]) -> bool:
    """Return whether `levels` are 1, 2, 3 and so on, which more probably number the columns."""
    return len(levels) > 2 and all(level.text == str(number) for number, level in enumerate(levels.values(), 1))


def is_strictly_monotonic(values: Sequence[float]) -> bool:
    """Return whether `values` strictly increase or strictly decrease."""
    ascending = sorted(set(values))
    return list(values) in (ascending, ascending[::-1])


def describe_unsupported_logarithm(text: str) -> str:
    """Return the cause and the remedy for `text`, which mentions logarithms without giving the base as 10."""
    if re.search(r"(?i)(?<![a-z])(ln|log ?[2e])(?![a-z])|natural", text):
        return f"{quote_cell(text)} means logarithms to a base other than 10. Write the concentrations themselves"
    hint = format_quoted_parameter("column", f"log10_concentration={text}")
    return (
        f"{quote_cell(text)} seems to mean logarithms, and does not give their base. If it is 10, give {hint}; "
        "otherwise write the concentrations themselves"
    )
