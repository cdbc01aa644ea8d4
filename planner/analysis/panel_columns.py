"""Reads a column of panel.csv as a grouping factor or as a numeric covariate."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from planner.config.numbers import parse_setting_number
from planner.errors import InvalidInputError, NotFoundError, suggest_close_match
from planner.formatting import format_list
from planner.hints import format_parameter
from planner.storage.layout import PANEL_FILE
from planner.storage.repository import Study
from planner.text import normalize_name, normalize_text

# A numeric column with more distinct values than this is a covariate, such as age, and not a set of groups.
MAX_NUMERIC_GROUP_COUNT = 5
_MISSING_NUMBER_MARKERS = {"na", "n/a", "#n/a", "nan", "-", "\u2013", "?", ".", "unknown"}


class PanelColumn(NamedTuple):
    """A column's non-empty `cells` by panellist, in the panel's order. Equivalent cells have one spelling.

    `numbers` maps each cell's text to its value if the whole column is numeric, and is otherwise None.
    """

    header: str
    cells: dict[str, str]
    numbers: dict[str, float] | None

    @property
    def is_continuous(self) -> bool:
        """Whether the column is numeric, with many distinct values or with three or more of which one is unique."""
        counts = Counter(self.cells.values())
        has_unique_value = len(counts) > 2 and min(counts.values()) == 1
        return self.numbers is not None and (len(counts) > MAX_NUMERIC_GROUP_COUNT or has_unique_value)

    def group_panellists(self, panellists: Iterable[str]) -> dict[str, list[str]]:
        """Return `panellists` by their cell. Every value of the column is a key, in the panel's order."""
        groups: dict[str, list[str]] = {value: [] for value in self.cells.values()}
        for name in panellists:
            if name in self.cells:
                groups[self.cells[name]].append(name)
        return groups

    def resolve_value(self, text: str) -> str:
        """Return the column's spelling of the reference value `text`, or raise `NotFoundError`."""
        values = list(dict.fromkeys(self.cells.values()))
        for value in values:
            if normalize_name(value) == normalize_name(text):
                return value
            if self.numbers and self.numbers[value] == _parse_number(text):
                return value
        raise NotFoundError(
            f"{format_parameter('reference', text)}: nobody in {PANEL_FILE} has that {self.header}."
            f"{suggest_close_match(text, values)} The column holds: {format_list(values)}.",
            "unknown_column_value",
            column=self.header,
            value=text,
        )


def read_panel_column(study: Study, header_text: str) -> PanelColumn:
    """Return the column of the panel that `header_text` names, without the excluded panellists."""
    path = study.directory / PANEL_FILE
    header = _resolve_header(study, header_text)
    members = [member for member in study.members if not member.excluded]
    if header == "cohort":
        return PanelColumn(header, {member.panellist: member.cohort for member in members}, None)
    cells = {
        member.panellist: text
        for member in members
        if (text := normalize_text(dict(member.extra_cells).get(header, "")))
    }
    # A marker such as "NA" is a missing value in a numeric column, but a group's name in any other.
    unmarked_cells = {name: text for name, text in cells.items() if normalize_name(text) not in _MISSING_NUMBER_MARKERS}
    try:
        parsed = {text: _parse_number(text) for text in dict.fromkeys(unmarked_cells.values())}
    except ValueError as error:
        message = f"{path}: a number under '{header}' could be read in two ways. {error}."
        raise InvalidInputError(message, "ambiguous_number", column=header) from None
    numbers = {text: number for text, number in parsed.items() if number is not None}
    if numbers and len(numbers) == len(parsed):
        first_texts = {number: text for text, number in reversed(numbers.items())}
        return PanelColumn(header, {name: first_texts[numbers[text]] for name, text in unmarked_cells.items()}, numbers)
    if len(numbers) > max(MAX_NUMERIC_GROUP_COUNT, len(parsed) / 2):
        invalid_cells = {name: text for name, text in unmarked_cells.items() if text not in numbers}
        examples = format_list((f"'{text}' for {name}" for name, text in invalid_cells.items()), 5)
        raise InvalidInputError(
            f"{path}: '{header}' holds numbers, but also {examples}. Type a plain number, or empty the cell.",
            "text_in_numeric_column",
            column=header,
            cells=invalid_cells,
        )
    first_spellings = {normalize_name(text): text for text in reversed(cells.values())}
    return PanelColumn(header, {name: first_spellings[normalize_name(text)] for name, text in cells.items()}, None)


def _resolve_header(study: Study, header_text: str) -> str:
    headers = ["cohort", *dict.fromkeys(header for member in study.members for header, _ in member.extra_cells)]
    for header in headers:
        if normalize_name(header) == normalize_name(header_text):
            return header
    raise NotFoundError(
        f"{study.directory / PANEL_FILE}: has no column '{header_text}' to compare by."
        f"{suggest_close_match(header_text, headers)} It has: {format_list(headers)}. To add one, type a header and "
        "each person's value beside their name.",
        "unknown_panel_column",
        column=header_text,
    )


def _parse_number(text: str) -> float | None:
    # Python reads "1_2" as 12, but in a panel it is a label.
    number = None if "_" in text else parse_setting_number(text)
    return number if number is not None and math.isfinite(number) and abs(number) < 1e15 else None
