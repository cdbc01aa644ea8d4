"""Parses the rows of one segment into one `ParsedRow` for each trial."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from planner.errors import InvalidInputError
from planner.hints import format_parameter
from planner.ingest.diagnostics import get_column_label
from planner.ingest.metadata.scale import LOG10
from planner.ingest.metadata.stage import SegmentMetadata
from planner.ingest.recognition.headers import is_zero
from planner.ingest.recognition.patterns import CONTROL
from planner.ingest.rows import values
from planner.ingest.rows.records import ParsedRow
from planner.tabular import cells, dates
from planner.tabular.cells import ParsedNumber, quote_cell
from planner.tabular.header_fields import STEP
from planner.text import normalize_name

type RepeatCounts = Counter[tuple[object, ...]]
"""The number of wide rows, or transposed columns, seen so far in a file for each panellist, odorant and session."""

# The parsers of these fields report a spreadsheet's error value themselves.
_SELF_VALIDATING_FIELDS = frozenset({"correct", "answer", "concentration", "session", "date"})


class RowParser:
    """Parses the segment that `metadata` describes, and updates the file's `repeat_counts`."""

    def __init__(self, metadata: SegmentMetadata, repeat_counts: RepeatCounts) -> None:
        self._metadata, self._repeat_counts = metadata, repeat_counts
        self._table, self._diagnostics = metadata.segment.table, metadata.segment.diagnostics
        self._header, self._scale = self._table.header, metadata.scale.value
        self._concentration_field = self._header.concentration_field
        self._has_counts = self._header.has_any_field("trials", "incorrect")
        self._mark_errors: dict[str, ValueError] = {}
        self._levels = self._parse_levels()
        # A panellist who heads several columns sat a session in each.
        self._panellists = {index: (name, self._count_repeat(name)) for index, name in self._header.panellists.items()}

    def iter_rows(self) -> Iterator[ParsedRow]:
        """Yield the segment's trials, and add a problem for each invalid row."""
        try:
            for name in self._header.panellists.values():
                cells.reject_error_value(name)
        except ValueError as error:
            self._diagnostics.add_problem(self._table.line, error)
            return
        latest_date = dates.get_latest_valid_date()
        for line, row in self._metadata.segment.rows:
            try:
                for parsed in self._parse_line(line, row):
                    if parsed.date > latest_date and parsed.is_answered:
                        hint = format_parameter("date")
                        cause = f"the date {parsed.date} is in the future. Correct it on the sheet, or in {hint}"
                        self._diagnostics.add_problem(line, cause, "future_date", date=parsed.date)
                    yield parsed
            except ValueError as error:
                self._diagnostics.add_problem(line, error)

    def _parse_levels(self) -> dict[int, tuple[ParsedNumber, int]]:
        """Return, by column index of a wide table, the concentration and the index of its series within the row."""
        levels: dict[int, ParsedNumber] = {}
        for index, level in self._header.levels.items():
            if self._scale not in (LOG10, STEP) and not level.candidates[0]:
                self._diagnostics.ignore_column(self._header.names, index)
                self._diagnostics.add_note(f"the column {quote_cell(level.text)} is a control, with no odorant")
                continue
            if not any(self._table.get_column(index)):
                self._diagnostics.add_note(f"the column {quote_cell(level.text)} has no answers")
            name = self._header.names[index]
            try:
                if isinstance(name, cells.WorkbookCell):
                    levels[index] = values.parse_concentration(name, self._scale)
                else:
                    levels[index] = values.apply_scale(level, self._scale)
            except ValueError as error:
                self._diagnostics.add_problem(self._table.line, error, column=str(name))
        texts = [level.text for level in levels.values()]
        series_length = len(set(texts))
        is_periodic = series_length and texts == texts[:series_length] * (len(texts) // series_length)
        return {
            index: (level, position // series_length if is_periodic else 0)
            for position, (index, level) in enumerate(levels.items())
        }

    def _count_repeat(self, panellist: str, line: int = 0) -> int:
        """Count one more series of `panellist`, with the metadata of `line` or else the defaults. Return its index."""
        metadata = self._metadata
        fields = metadata.session, metadata.label, metadata.date
        session = tuple(field.by_line.get(line) or None for field in fields)
        if not any(session):
            session = tuple(field.default.value or None for field in fields)
        key = normalize_name(panellist), normalize_name(metadata.odorant.get_value(line)), session
        self._repeat_counts[key] += 1
        return self._repeat_counts[key] - 1

    def _parse_line(self, line: int, row: list[str]) -> Iterator[ParsedRow]:
        text = {field: row[index] for field, index in self._header.columns.items()}
        # Every error value contains one of these characters, so most rows skip the slower check.
        if "#" in (joined := "".join(text.values())) or ":" in joined or "：" in joined:
            for field in text.keys() - _SELF_VALIDATING_FIELDS:
                cells.reject_error_value(text[field])
        panellist = self._metadata.panellist.get_value(line)
        if not self._panellists and not panellist:
            raise InvalidInputError("the panellist is empty. Fill it in on every row", "missing_panellist")
        if self._concentration_field and self._is_control(text[self._concentration_field]):
            self._diagnostics.ignore_line(line, row)
            self._diagnostics.add_note("rows with no odorant are controls, and were left")
            return
        if self._header.levels and row.count("") == len(row) - 1:
            # A name without answers is an absence from this session.
            self._count_repeat(panellist)
            self._diagnostics.ignore_line(line, row)
            return
        is_count = self._has_counts or values.is_fraction(text.get("correct", ""))
        base = self._parse_fields(line, panellist, text, is_count)
        if self._header.levels:
            repeat_index = self._count_repeat(panellist, line)
            for index, (level, series_index) in self._levels.items():
                series = f"{line} {series_index}"
                yield from self._parse_matrix_cell(
                    base, row, index, concentration=level, repeat_index=repeat_index, series=series
                )
        elif self._panellists:
            for index, (name, repeat_index) in self._panellists.items():
                series = f"{repeat_index} {base.series}"
                yield from self._parse_matrix_cell(
                    base, row, index, panellist=name, repeat_index=repeat_index, series=series
                )
        elif is_count:
            outcomes = values.expand_counts(text)
            if len(outcomes) > 1:
                base = base._replace(trial=None, serving_order=None, counted=True)
            yield from (base._replace(correct=outcome) for outcome in outcomes)
        else:
            yield base

    def _parse_fields(self, line: int, panellist: str, text: Mapping[str, str], is_count: bool) -> ParsedRow:
        """Return what all trials on `line` have in common. `text` holds its cells by field."""
        metadata, has_code = self._metadata, "answer" in text
        unit, protocol = metadata.unit.get_value(line), metadata.protocol.get_value(line)
        has_mark = "correct" in text and not is_count
        return ParsedRow(
            line=line,
            panellist=panellist,
            cohort=metadata.cohort.get_value(line),
            odorant=metadata.odorant.get_value(line),
            session=metadata.session.get_value(line),
            trial=self._parse_trial_number(text["trial"]) if text.get("trial") or has_code else None,
            concentration=None if self._header.levels else self._parse_concentration(text),
            unit=unit,
            correct=self._parse_mark(line, self._header.columns["correct"], text["correct"]) if has_mark else None,
            code=cells.parse_blinding_code(cells.reject_error_value(text["answer"])) if has_code else None,
            plan=text.get("plan", ""),
            tray=cells.parse_positive_integer(text["tray"], "tray") if has_code and text.get("tray") else None,
            protocol=cells.parse_protocol(protocol) if text.get("protocol") else protocol,
            excluded=bool(text.get("excluded") and cells.parse_response(text["excluded"])),
            label=metadata.label.get_value(line),
            date=metadata.date.get_value(line),
            series=text.get("series", ""),
            serving_order=self._table.serving_order.get(line),
            unit_hints=() if unit else metadata.unit_hints,
            skip_marker=_get_skip_marker(text.get("answer") or text.get("correct", "")),
        )

    def _parse_matrix_cell(self, base: ParsedRow, row: list[str], index: int, **fields: Any) -> list[ParsedRow]:
        """Return `base` with `fields` and the answer in `row[index]`; several copies for a count such as 2/3."""
        text = row[index]
        if values.is_fraction(text):
            outcomes = values.expand_counts({"correct": text})
            return [base._replace(correct=outcome, counted=len(outcomes) > 1, **fields) for outcome in outcomes]
        correct = self._parse_mark(base.line, index, text)
        return [base._replace(correct=correct, skip_marker=_get_skip_marker(text), **fields)]

    def _parse_trial_number(self, text: str) -> int:
        """Return the trial number in the cell `text`, counted from 1."""
        if not self._table.is_zero_based:
            return cells.parse_positive_integer(text, "trial")
        return 1 if is_zero(text) else cells.parse_positive_integer(text, "trial") + 1

    def _is_control(self, text: str) -> bool:
        """Return whether the concentration cell `text` means no odorant. Step 0 may be the strongest, so it is not."""
        return self._scale != LOG10 and bool(CONTROL.fullmatch(text)) and not (self._scale == STEP and is_zero(text))

    def _parse_concentration(self, text: Mapping[str, str]) -> ParsedNumber | None:
        """Return the concentration among the cells `text`, or None if it is left to the plan."""
        cell = text.get(self._concentration_field, "")
        if not cell and ("answer" in text or "plan" in text or not self._concentration_field):
            return None
        return values.parse_concentration(cell, self._scale)

    def _parse_mark(self, line: int, index: int, text: str) -> bool | None:
        """Return the outcome that `text`, in column `index` of `line`, marks.

        An invalid mark adds a problem and gives None, so that the row's other cells are still checked.
        """
        if text in cells.DASHES and self._table.is_dash_incorrect:
            return False
        if cells.is_response(text) or cells.is_skipped(text):
            return cells.parse_response(text)
        if text not in self._mark_errors:
            self._mark_errors[text] = values.create_invalid_mark_error(text, self._header.is_matrix)
        column = get_column_label(self._header.names, index)
        self._diagnostics.add_problem(line, self._mark_errors[text], column=column, cell=text)
        return None


def _get_skip_marker(text: str) -> str:
    """Return `text` if it stands for a skipped trial, and otherwise ""."""
    return text if cells.is_skipped(text) else ""
