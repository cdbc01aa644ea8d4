"""The result of reading a file: its sheets, with one record for each trial."""

from collections.abc import Mapping
from typing import NamedTuple

from planner.ingest.metadata.stage import SegmentMetadata
from planner.ingest.metadata.unit import resolve_missing_unit
from planner.tabular.cells import ParsedNumber


class ParsedRow(NamedTuple):
    """One trial as a sheet gives it. Missing text is "", and a missing number None.

    A line of a wide or transposed table, or a line of counts, yields several of these.
    """

    line: int
    panellist: str
    cohort: str
    odorant: str
    session: int | None
    trial: int | None
    concentration: ParsedNumber | None
    # DILUTION or STEP if `concentration` is one of those.
    unit: str
    correct: bool | None
    # The circled blinding code ("" for none) on an entry sheet; None on other sheets.
    code: str | None
    # The id of the plan that an entry sheet was issued with.
    plan: str
    tray: int | None
    protocol: str
    excluded: bool
    # The name of a session that has no number.
    label: str = ""
    date: str = ""
    # How many earlier rows of a wide table (or columns of a transposed one) this panellist has.
    repeat_index: int = 0
    # Distinguishes a panellist's series within one session: a row of a wide table, or a replicate column.
    series: str = ""
    # A sort key for the order of serving, if the sheet gives that other than by trial numbers.
    serving_order: int | None = None
    # The trial comes from a count of several trials.
    counted: bool = False
    # If `unit` is "": the units that appear elsewhere on the sheet.
    unit_hints: tuple[str, ...] = ()
    # The text of an answer cell that explicitly gives no answer, such as "skipped" or "NA"; "" for an empty cell.
    skip_marker: str = ""

    @property
    def is_answered(self) -> bool:
        """Whether the row has a mark or a circled code."""
        return self.correct is not None or bool(self.code)

    def resolve_unit(self, odorant_unit: str) -> str:
        """Return the unit of `concentration`, by default `odorant_unit`, which is "" without a study."""
        assert self.concentration is not None
        return self.concentration.unit or self.unit or resolve_missing_unit(self.unit_hints, odorant_unit)


class Sheet(NamedTuple):
    """The trials of a text file or of one worksheet. `name` identifies it in messages."""

    name: str
    rows: list[ParsedRow]
    # These two resolve a number such as 1,000. A workbook has no separator.
    separator: str
    decimal_mark: str
    # The provisional number of each session that has only a label, by normalized label.
    label_numbers: Mapping[str, int]
    # A session's label in a title, if it is the file's only label and so gets no number.
    title_label: str
    # Gives the source of each metadata value in `rows`.
    metadata: list[SegmentMetadata]
    # The non-ASCII names and labels, if the file's encoding was assumed.
    unverified_names: frozenset[str] = frozenset()
