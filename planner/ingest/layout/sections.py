"""Divides a worksheet into sections. Sheets that were pasted together have a header, and so a section, each."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise, zip_longest

from planner.domain.units import is_unit
from planner.errors import LimitExceededError
from planner.hints import format_parameter
from planner.ingest import limits
from planner.ingest.context import ReadContext
from planner.ingest.diagnostics import ParseDiagnostics, format_ignore_line
from planner.ingest.layout.header_checks import validate_fields, validate_levels
from planner.ingest.layout.row_classifier import RowClassifier
from planner.ingest.layout.value_mapping import apply_value_mapping
from planner.ingest.recognition.answers import find_first_answer_line
from planner.ingest.recognition.header_detection import detect_header
from planner.ingest.recognition.headers import Header
from planner.tabular import cells
from planner.tabular.header_fields import CONCENTRATION_FIELDS, identify_field
from planner.tabular.worksheet import MAX_TITLE_ROWS, Row, format_column_letters
from planner.text import normalize_text


@dataclass
class Section:
    """A header on `line`, the rows of answers under it, and the remarks around them."""

    line: int
    header: Header
    # The rows above the header. Only a worksheet's first section has them.
    title_rows: list[Row]
    # The rows of answers, padded to one width.
    rows: list[Row] = field(default_factory=list)
    # The other rows under the header.
    remarks: list[Row] = field(default_factory=list)
    # The indices of the columns that the `ignore` option names.
    ignored_columns: set[int] = field(default_factory=set)
    # The unit in a row of units directly under the header.
    header_unit: str = ""
    # The panellist column was filled from the `panellist` option.
    has_default_panellist: bool = False
    _column_cache: dict[int, list[str]] = field(default_factory=dict)

    def get_column(self, index: int) -> list[str]:
        """Return the cells of column `index` in `rows`. The result is cached, so `rows` must be complete."""
        if index not in self._column_cache:
            self._column_cache[index] = [row[index] for _, row in self.rows]
        return self._column_cache[index]

    def get_field_column(self, name: str) -> list[str]:
        """Return the cells of the field `name` in `rows`, or [] if it has no column."""
        return self.get_column(self.header.columns[name]) if name in self.header.columns else []


class SectionFinder:
    """Finds the sections in the worksheets of one file, and enforces the file's size limits."""

    def __init__(self, context: ReadContext) -> None:
        self._context, self._options, self._overrides = context, context.options, context.overrides
        self._trial_count = 0
        self._remark_count = 0

    def find_sections(self, rows: list[Row], diagnostics: ParseDiagnostics) -> list[Section]:
        """Return the sections among a worksheet's `rows`; [] if it has no header."""
        headers = dict(islice(self._iter_headers(rows, diagnostics), limits.MAX_REMARKS + 1))
        self._count_remarks(len(headers), diagnostics)
        sections: list[Section] = []
        for start, end in pairwise([*headers, len(rows)]):
            header, (line, names) = headers[start], rows[start]
            rows_above = sections[-1].remarks if sections else rows[:start]
            section = Section(line, header, [] if sections else rows_above)
            if header.is_matrix and rows_above and rows_above[-1][0] == rows[start - 1][0]:
                self._merge_upper_header_row(section, names, rows_above, diagnostics)
            validate_fields(section.header, diagnostics.name, line, self._options)
            section.ignored_columns = {
                index
                for index, name in enumerate(section.header.names)
                if self._overrides.is_ignored(name, f"column {format_column_letters(index)}")
            }
            self._trial_count += (end - start - 1) * (len(header.levels or header.panellists) or 1)
            if self._trial_count > limits.MAX_ROWS:
                raise limits.create_trial_limit_error(diagnostics.name)
            body_rows = self._prepare_rows(section, rows[start + 1 : end], diagnostics)
            self._classify_rows(section, body_rows, diagnostics)
            if self._options.panellist:
                _fill_panellist_column(section, normalize_text(self._options.panellist), diagnostics)
            sections.append(section)
        return sections

    def _count_remarks(self, added_count: int, diagnostics: ParseDiagnostics, expected_count: int = 0) -> None:
        """Add `added_count` remarks, and raise if they and `expected_count` later ones exceed the limit."""
        self._remark_count += added_count
        if self._remark_count + expected_count > limits.MAX_REMARKS:
            raise LimitExceededError(
                f"{diagnostics.name}: has more than the limit of {limits.MAX_REMARKS:,} headers and lines with no "
                "answers. Is it the right file?",
                "too_many_remarks",
                limit=limits.MAX_REMARKS,
            )

    def _iter_headers(self, rows: list[Row], diagnostics: ParseDiagnostics) -> Iterator[tuple[int, Header]]:
        """Yield each header among `rows`, with its index."""
        for start in range(min(len(rows), MAX_TITLE_ROWS)):
            if header := detect_header(rows, start, self._context):
                break
        else:
            return
        if self._is_under_incomplete_header(rows, start):
            return
        yield start, header
        self._count_remarks(0, diagnostics, sum(row.count("") == len(row) - 1 for _, row in rows))
        # `detect_header` is slow, so it runs only on rows that have a header's cell or are set apart from the last.
        mapped_names = {name.casefold() for name in self._options.columns.values()}
        header_cells = {
            cell
            for cell in set().union(*(row for _, row in rows[start + 1 :]))
            if cell.casefold() in mapped_names
            or (not cell[-1:].isdigit() and identify_field(cell) in ("panellist", *CONCENTRATION_FIELDS))
        }
        for index in range(start + 1, len(rows)):
            row = rows[index][1]
            may_restart_matrix = header.is_matrix and _is_set_apart(rows[index], rows[index - 1], header)
            may_be_header = (may_restart_matrix or not header_cells.isdisjoint(row)) and not header.is_trial_row(row)
            if may_be_header and (next_header := detect_header(rows, index, self._context)):
                header = next_header
                yield index, header

    def _is_under_incomplete_header(self, rows: list[Row], index: int) -> bool:
        """Return whether `rows[index]` is a trial of a long table whose header lacks only the panellist."""
        headers = (Header.from_row(row, self._options.columns) for _, row in rows[:index])
        return any("panellist" not in header.columns and header.is_trial_row(rows[index][1]) for header in headers)

    def _merge_upper_header_row(
        self, section: Section, names: list[str], rows_above: list[Row], diagnostics: ParseDiagnostics
    ) -> None:
        """Move units and field names from the last of `rows_above` into the header, whose own cells are `names`.

        The example table of ASTM E679 has such a header of two rows: the field names, and then the concentrations.
        """
        header, (line, upper_row) = section.header, rows_above[-1]
        answer_columns = header.answer_columns
        captions = {index: upper_row[index] for index in answer_columns if index < len(upper_row) and upper_row[index]}
        if len(captions) == len(answer_columns) and all(is_unit(cell.strip("()[]")) for cell in captions.values()):
            _set_level_units(header, upper_row)
            rows_above[-1] = line, ["" if index in captions else cell for index, cell in enumerate(upper_row)]
        elif len(set(captions.values())) > 1 and answer_columns[0] in captions:
            self._check_captions(captions, answer_columns[-1], line, diagnostics)
        if header.levels and "panellist" not in Header.from_row(names, self._options.columns).columns:
            merged_names = [name or cell for name, cell in zip_longest(names, upper_row, fillvalue="")]
            merged_header = detect_header([(line, merged_names)], 0, self._context)
            if merged_header and merged_header.levels.keys() == header.levels.keys():
                merged_header.levels, section.header = header.levels, merged_header
                rows_above[-1] = (
                    line,
                    [cell if index in captions else "" for index, cell in enumerate(rows_above[-1][1])],
                )
        if not any(rows_above[-1][1]):
            rows_above.pop()

    def _check_captions(
        self, captions: dict[int, str], last_column: int, line: int, diagnostics: ParseDiagnostics
    ) -> None:
        """Add a problem if each of the `captions` (by column index) spans several columns, as tables' titles do."""
        if self._overrides.is_line_ignored(line):
            return
        starts = [index for previous, index in pairwise([-1, *captions]) if captions.get(previous) != captions[index]]
        if all(end - start > 1 for start, end in pairwise([*starts, last_column + 1])):
            first, second = (cells.quote_cell(captions[index]) for index in starts[:2])
            cause = (
                f"{first} and {second} seem to head two tables side by side. Put one below the other; or if they are "
                f"one table, give {format_ignore_line(line)}"
            )
            diagnostics.add_problem(line, cause, "side_by_side_tables", cell=captions[starts[1]])

    def _prepare_rows(self, section: Section, rows: list[Row], diagnostics: ParseDiagnostics) -> list[Row]:
        """Return `rows` padded to one width, without a row of units, and with the `values` option applied."""
        header = section.header
        width = max([len(header.names), *(len(row) for _, row in rows)])
        if width * len(rows) > 20 * limits.MAX_ROWS:
            message = f"{diagnostics.name}: has cells far to the right of its table. Delete them."
            raise LimitExceededError(message, "too_many_cells")
        rows = [(line, row + [""] * (width - len(row))) if len(row) < width else (line, row) for line, row in rows]
        if not header.panellists and "panellist" not in header.columns:
            # This extra column receives the `panellist` option after the remarks have been separated from the answers.
            header.names = header.names + [""] * (width + 1 - len(header.names))
            header.columns["panellist"] = width
            rows = [(line, [*row, ""]) for line, row in rows]
        if rows and _read_unit_row(section, rows[0][1]):
            rows = rows[1:]
        if self._overrides.values:
            apply_value_mapping(header, rows, self._overrides)
        validate_levels(header, diagnostics.name, section.line, self._options)
        return rows

    def _classify_rows(self, section: Section, rows: list[Row], diagnostics: ParseDiagnostics) -> None:
        """Add each of `rows` to the section's `rows` or `remarks`, or to `diagnostics`."""
        end = self._find_table_end(section.header, rows, diagnostics)
        rows, trailing_rows = rows[:end], rows[end:]
        classifier = RowClassifier(section.header, rows, self._context.is_panellist)
        for line, row in rows:
            if self._options.ignore and self._overrides.is_line_ignored(line):
                diagnostics.ignore_line(line, row)
                continue
            try:
                has_answers = classifier.is_answer_row(row)
            except ValueError as error:
                diagnostics.add_problem(line, error)
                continue
            if has_answers:
                section.rows.append((line, row))
            elif classifier.is_bookkeeping_row(row):
                diagnostics.ignore_line(line, row)
            else:
                # A panellist's row without trials only records an absence, so it does not count toward the limit.
                self._count_remarks(row[classifier.key_column] not in classifier.answered_keys, diagnostics)
                section.remarks.append((line, row))
        self._count_remarks(len(trailing_rows), diagnostics)
        section.remarks += trailing_rows

    def _find_table_end(self, header: Header, rows: list[Row], diagnostics: ParseDiagnostics) -> int:
        """Return the index in `rows` at which an unrelated table begins, such as one of BETs; else `len(rows)`."""
        name_column = header.columns.get("panellist", 0)
        header_names = {
            name
            for name in {row[name_column] for _, row in rows}
            if identify_field(name) == "panellist" and not self._context.is_panellist(name) and not name.endswith(":")
        }
        for index, (line, row) in enumerate(rows[:-1]) if header_names else ():
            if row[name_column] not in header_names or any(map(cells.is_response_like, filter(None, row))):
                continue
            if sum(map(bool, row)) > 1 and sum(map(bool, rows[index + 1][1])) > 1:
                if find_first_answer_line(rows[index:]) and not self._overrides.is_line_ignored(line):
                    cause = (
                        "this header is not understood, and there seem to be answers under it. Make it like the "
                        f"first; or if its table does not matter, give {format_ignore_line(line)}"
                    )
                    diagnostics.add_problem(line, cause, "unrecognized_header")
                return index
        return len(rows)


def _is_set_apart(current: Row, previous: Row, header: Header) -> bool:
    """Return whether the row `current` resembles `header`, or follows a gap or a title, and is not all marks."""
    (line, row), (previous_line, previous_row) = current, previous
    resembles_header = row[0] == header.names[0] or row[1:] == header.names[1:]
    follows_break = line > previous_line + 1 or previous_row.count("") >= len(previous_row) - 1
    return (resembles_header or follows_break) and not all(cells.is_response_like(cell) for cell in row[1:] if cell)


def _fill_panellist_column(section: Section, panellist: str, diagnostics: ParseDiagnostics) -> None:
    """Write `panellist` on each row of `section`, unless the sheet names its panellists."""
    index = section.header.columns.get("panellist")
    if index is None or any(row[index] for _, row in section.rows):
        diagnostics.add_note(
            f"{format_parameter('panellist')} was not used, because the sheet names its own panellists"
        )
        return
    section.has_default_panellist = True
    for _, row in section.rows:
        row[index] = panellist


def _read_unit_row(section: Section, row: list[str]) -> bool:
    """Return whether `row`, the first under the header, gives the units. If so, store them in `section`."""
    header = section.header
    index = (
        header.columns[header.concentration_field] if header.concentration_field else min(header.levels, default=None)
    )
    if index is None or not is_unit(unit := row[index].strip("()[]")):
        return False
    if any(cells.parse_number(cell) or cells.is_response(cell) for cell in row):
        return False
    section.header_unit = unit
    _set_level_units(header, row)
    return True


def _set_level_units(header: Header, row: list[str]) -> None:
    """Give each level of `header` that has no unit the one in the same column of `row`."""
    for index, level in header.levels.items():
        if is_unit(unit := row[index].strip("()[]")):
            header.levels[index] = level._replace(unit=level.unit or unit)
