"""Finds the values that titles, footnotes, headers and worksheet names state for each segment."""

import re
from collections import Counter
from collections.abc import Iterable

from planner.domain.units import get_conversion_factor
from planner.ingest.columns.table import AnswerTable
from planner.ingest.context import ReadContext
from planner.ingest.diagnostics import ParseDiagnostics
from planner.ingest.metadata.segments import Segment, get_field_noun, split_segments
from planner.ingest.metadata.values import MetadataValue, Source, SourceKind
from planner.ingest.recognition.patterns import GENERIC_TITLE, SUMMARY
from planner.ingest.recognition.statements import Statement, join_cells, parse_statements
from planner.tabular import dates
from planner.tabular.worksheet import Row
from planner.text import normalize_name

_SESSION_FIELDS = ("session", "label", "date")
_ODORANT_FIELDS = ("odorant", "chemical")
_MAX_SCANNED_NOTES = 200

type _StatedValues = dict[str, MetadataValue[str]]


class RemarkReader:
    """Reads the remarks of one file, and sets `Segment.stated` and `Segment.unit_hints`."""

    def __init__(self, context: ReadContext) -> None:
        self._context = context
        self._panellists: set[str] = set()

    def read_worksheet(self, tables: list[AnswerTable], name: str, diagnostics: ParseDiagnostics) -> list[Segment]:
        """Return the segments of the worksheet `name`, each with what is stated above it or else in a footnote."""
        segments, footnotes = split_segments(tables, self._context, diagnostics)
        for table in tables:
            panellists = table.header.panellists.values() or set(table.get_field_column("panellist"))
            self._panellists.update(normalize_name(panellist) for panellist in panellists if not panellist.isdecimal())
        if name and normalize_name(name) not in self._panellists:
            source = Source(SourceKind.WORKSHEET_NAME, diagnostics, name)
            segments[0].heading.insert(0, source)
            statements = self._parse_remark(source)
            gives_session = any(field in _SESSION_FIELDS and is_declared for field, _, is_declared in statements)
            segments[0].worksheet_name = None if gives_session or GENERIC_TITLE.fullmatch(name) else source
        unit_hints = [unit for table in tables for unit in table.unit_hints]
        self._read_headings(segments, unit_hints)
        for source in footnotes:
            statements = self._parse_remark(source)
            unit_hints += [statement.value for statement in statements if statement.field == "unit"]
            self._apply_to_all_segments(
                [statement for statement in statements if statement.is_declared], source, segments
            )
        unit_hints += [segment.stated["unit"].value for segment in segments if "unit" in segment.stated]
        distinct_hints = tuple(dict.fromkeys(unit_hints))
        for segment in segments:
            segment.unit_hints = distinct_hints
        return segments

    def read_notes_worksheet(self, rows: list[Row], segments: list[Segment], diagnostics: ParseDiagnostics) -> None:
        """Apply to all `segments` the one unit or odorant that `rows`, of a worksheet without answers, declare."""
        sources: dict[Statement, Source] = {}
        for line, row in rows[:_MAX_SCANNED_NOTES]:
            if sum(map(bool, row)) > 2 or self._context.overrides.is_line_ignored(line):
                continue
            source = Source(SourceKind.REMARK, diagnostics, join_cells(row), line)
            for statement in self._parse_remark(source):
                if statement.is_declared and self._is_about_answers(statement, row, source.text):
                    sources.setdefault(statement, source)
        for statement, source in sources.items():
            if statement.field == "unit" and not re.search(r"(?i)conc|dose", source.text):
                for segment in segments:
                    segment.unit_hints += (statement.value,)
            elif sum(other.field == statement.field for other in sources) == 1:
                self._apply_to_all_segments([statement], source, segments)

    def _is_about_answers(self, statement: Statement, row: list[str], text: str) -> bool:
        """Return whether `statement`, from `row` of a worksheet of notes (joined as `text`), describes the answers."""
        if statement.field == "unit":
            return bool(re.search(r"(?i)conc|dose|^units?:", text))
        # "Odorant" beside "Supplier" is a table's header, and a name alone may be an item of a list.
        has_key = ":" in "".join(row) or (statement.value in self._context.odorants and ":" in text)
        return statement.field == "odorant" and has_key

    def _parse_remark(self, source: Source) -> list[Statement]:
        """Return the statements of `source` that can apply to whole segments, with the `values` option applied."""
        statements = parse_statements(source.text, self._context.odorants)
        if _is_total(source.text):
            return [statement._replace(is_declared=False) for statement in statements if statement.field == "unit"]
        if statements and not self._panellists.isdisjoint(map(normalize_name, re.findall(r"[\w'-]{2,}", source.text))):
            # The remark is about one panellist.
            return [statement for statement in statements if statement.field in ("unit", "scale")]
        replace_value = self._context.overrides.replace_value
        return [
            statement if statement.field == "session" else statement._replace(value=replace_value(statement.value))
            for statement in statements
        ]

    def _read_headings(self, segments: list[Segment], unit_hints: list[str]) -> None:
        """Give each of `segments` the values of its heading and header, and the earlier values that still apply."""
        inherited: _StatedValues = {}
        from_header: _StatedValues = {}
        for segment in segments:
            from_heading = self._read_heading(segment, unit_hints)
            titles = [
                source
                for source in segment.heading
                if not (GENERIC_TITLE.fullmatch(source.text) or _is_total(source.text))
            ]
            if titles and not from_heading.keys() & {"odorant", "session", "label"}:
                segment.uninterpreted_title = titles[-1]
            inherited = _remove_superseded_values(inherited, from_heading) | from_heading
            if segment.is_first_in_table:
                from_header = self._read_header(segment, unit_hints)
            segment.stated = inherited | from_header

    def _read_heading(self, segment: Segment, unit_hints: list[str]) -> _StatedValues:
        """Return the values in the heading of `segment`, and add undeclared units to `unit_hints`.

        A mention suffices in a title. Between rows, a remark must declare a value or begin with a declaration.
        """
        values: _StatedValues = {}
        for source in segment.heading:
            statements = self._parse_remark(source)
            field_counts = Counter(statement.field for statement in statements)
            first_clause = parse_statements(re.split(r"[,(:]| [-–] ", source.text)[0], self._context.odorants)
            accepts_mentions = segment.is_first_in_table or any(statement.is_declared for statement in first_clause)
            for statement in statements:
                field, value, is_declared = statement
                is_repeated = field_counts[field] > 1
                if field == "unit" and (not is_declared or is_repeated):
                    unit_hints.append(value)
                elif field == "chemical":
                    if not is_repeated and (accepts_mentions or value == source.text):
                        values[field] = MetadataValue(value, source, is_declared=False)
                elif is_repeated:
                    if is_declared and field != "scale":
                        noun = get_field_noun(field)
                        source.reject_text(f"gives more than one {noun}", "ambiguous_metadata", field=noun)
                elif is_declared or accepts_mentions:
                    self._add_heading_value(values, statement, source)
        return values

    def _add_heading_value(self, values: _StatedValues, statement: Statement, source: Source) -> None:
        """Add `statement` to the `values` of one heading, unless it is a mention that contradicts a declaration."""
        field, previous = statement.field, values.get(statement.field)
        if previous and _are_different(field, previous.value, statement.value):
            is_worksheet_name = previous.source.kind is SourceKind.WORKSHEET_NAME
            if is_worksheet_name or (previous.is_declared and field in ("unit", "odorant")):
                self._report_conflict(source, statement, previous.value)
            if previous.is_declared and not statement.is_declared:
                return
        values[field] = MetadataValue(statement.value, source, statement.is_declared)

    def _read_header(self, segment: Segment, unit_hints: list[str]) -> _StatedValues:
        """Return the values in headers of empty columns, and a unit in the corner cell of a wide table."""
        table, header = segment.table, segment.table.header
        values: _StatedValues = {}
        handled_columns = {*header.answer_columns, *header.columns.values(), *table.ignored_columns}
        for index, name in enumerate(header.names):
            is_corner = bool(header.levels) and index == header.columns["panellist"]
            if not name or (index in handled_columns and not is_corner):
                continue
            is_threshold_column = bool(re.search(r"(?i)\bbet|thresh", name))
            is_empty_column = not is_corner and not is_threshold_column and not any(table.get_column(index))
            if not (is_corner or is_threshold_column or is_empty_column):
                continue
            for field, value, is_declared in parse_statements(name, self._context.odorants):
                if field == "unit" and (is_threshold_column or not (is_corner or is_declared)):
                    unit_hints.append(value)
                elif (is_empty_column and is_declared) or (is_corner and field == "unit"):
                    values[field] = segment.create_value(value, SourceKind.HEADER, name)
        return values

    def _apply_to_all_segments(self, statements: Iterable[Statement], source: Source, segments: list[Segment]) -> None:
        """Apply the `statements` of a footnote to `segments`, for the fields that nothing else states."""
        segments = [segment for segment in segments if segment.rows]
        for statement in statements:
            field = statement.field
            values = [segment.stated[field].value for segment in segments if field in segment.stated]
            if values and all(_are_different(field, value, statement.value) for value in values):
                self._report_conflict(source, statement, values[-1])
            elif not values or field == "unit":
                for segment in segments:
                    segment.stated.setdefault(field, MetadataValue(statement.value, source))

    def _report_conflict(self, source: Source, statement: Statement, other_value: str) -> None:
        """Add the problem that `statement` contradicts `other_value`, unless an option overrides both."""
        noun = get_field_noun(statement.field)
        if not getattr(self._context.options, noun, None):
            predicate = f"gives the {noun} as {statement.value}, but elsewhere it is {other_value}"
            source.reject_text(predicate, "conflicting_metadata", field=noun)


def _remove_superseded_values(inherited: _StatedValues, new_values: _StatedValues) -> _StatedValues:
    """Return `inherited` without the values that a heading with `new_values` ends, such as the last session's date."""
    result = dict(inherited)
    for field, stated in inherited.items():
        if field in _SESSION_FIELDS and new_values.keys() & {"session", "label"}:
            if stated.source.kind is not SourceKind.WORKSHEET_NAME:
                del result[field]
        elif field in _ODORANT_FIELDS and new_values.keys() & _ODORANT_FIELDS:
            # "Odorant: X" outlasts a later mention of a chemical.
            is_explicit = field == "odorant" and stated.is_declared and ":" in stated.source.text
            if not is_explicit:
                del result[field]
    return result


def _is_total(text: str) -> bool:
    """Return whether the remark `text` is a summary label followed by numbers."""
    label, _, remainder = text.replace(":", ",").partition(",")
    return (
        bool(SUMMARY.fullmatch(label) and re.search(r"\d", remainder)) and len(re.findall(r"[^\W\d]+", remainder)) < 3
    )


def _are_different(field: str, first: str, second: str) -> bool:
    if field == "unit":
        return get_conversion_factor(first, second) != 1
    if field == "date":
        return set(dates.parse_date_candidates(first)).isdisjoint(dates.parse_date_candidates(second))
    return int(first) != int(second) if field == "session" else normalize_name(first) != normalize_name(second)
