"""Decides whether a row is the header of a long, wide or transposed table."""

import re
from collections.abc import Sequence
from itertools import pairwise

from planner.domain.units import is_unambiguous_unit
from planner.ingest.context import ReadContext
from planner.ingest.recognition.headers import Header, is_column_numbering, is_strictly_monotonic, parse_level
from planner.ingest.recognition.patterns import CONTROL, NON_ANSWER_HEADER, SUMMARY
from planner.tabular.cells import ParsedNumber, is_response_like
from planner.tabular.header_fields import CONCENTRATION_FIELDS, STEP, identify_field
from planner.tabular.worksheet import Row, format_column_letters

_WIDE_FIELDS = ("panellist", "cohort", "odorant", "session", "series", "date", "unit", "protocol", "excluded")
_LOOKAHEAD_ROW_COUNT = 12
_MIN_MARK_PROPORTION = 0.8


def score_header(row: list[str], context: ReadContext) -> int:
    """Return how well `row` reads as a header: 0 if not at all, and more for each cell that is recognized."""
    if header := detect_header([(0, row)], 0, context):
        return 1 + len(header.columns) + len(header.levels)
    return int(len(row) > 1 and any(identify_field(cell) in CONCENTRATION_FIELDS for cell in row))


def detect_header(rows: list[Row], index: int, context: ReadContext) -> Header | None:
    """Return `rows[index]` as a header, judged with the rows that follow it; None if it is no header."""
    overrides = context.overrides
    original_names = names = rows[index][1]
    next_rows = [row for _, row in rows[index + 1 : index + 1 + _LOOKAHEAD_ROW_COUNT]]
    if overrides.values:
        names, *next_rows = (list(map(overrides.replace_non_numeric, row)) for row in (names, *next_rows))
    names = [
        "" if overrides.is_ignored(original_names[column], f"column {format_column_letters(column)}") else name
        for column, name in enumerate(names)
    ]
    header = _parse_header(names, next_rows, context)
    if header:
        header.names = original_names
    return header


def _parse_header(names: list[str], next_rows: list[list[str]], context: ReadContext) -> Header | None:
    header = Header.from_row(names, context.options.columns)
    columns = header.columns
    levels = {index: level for index, cell in enumerate(names) if (level := parse_level(cell))}
    has_answers = header.answer_index is not None
    has_panellist = "panellist" in columns or context.options.panellist
    if has_panellist and has_answers and (len(levels) < 3 or header.concentration_field):
        return header if header.concentration_field or "trial" in columns else None
    if STEP not in context.options.columns:
        # In a matrix, a column of steps only numbers the concentrations beside it.
        columns.pop(STEP, None)
    next_rows = [row + [""] * (len(names) - len(row)) for row in next_rows]
    may_be_transposed = "panellist" not in columns and not has_answers
    if may_be_transposed and _complete_transposed_header(header, next_rows, levels, context):
        return header
    return header if _complete_wide_header(header, next_rows, levels, context) else None


def _complete_wide_header(
    header: Header, next_rows: list[list[str]], levels: dict[int, ParsedNumber], context: ReadContext
) -> bool:
    """Return whether `header`, whose numeric cells are `levels`, heads a wide table. If so, update it to match."""
    columns = header.columns
    if len({level.text for level in levels.values() if level.candidates[0]}) < 2 or "+" in header.names:
        return False
    answer_rows = [row for row in next_rows if 2 * sum(is_response_like(row[index]) for index in levels) >= len(levels)]
    has_adjacent_levels = any(second == first + 1 for first, second in pairwise(levels))
    if "panellist" in columns:
        if not (has_adjacent_levels or (answer_rows and len(levels) > 2)):
            return False
    else:
        # The corner cell is often empty or unusual, so the header needs stronger evidence from its levels and rows.
        if not has_adjacent_levels or not _is_concentration_series(header, next_rows, levels, context):
            return False
        sample_rows = answer_rows or (next_rows if len(levels) > 3 else [])
        if not sample_rows:
            return False
        sample_row, has_default_panellist = sample_rows[0], bool(context.options.panellist)
        assigned = {
            index for name, index in columns.items() if name in _WIDE_FIELDS and (index or has_default_panellist)
        }
        candidates = [index for index in range(min(levels)) if sample_row[index] and index not in assigned]
        if candidates or not has_default_panellist:
            if len(candidates) > 1:
                candidates = [index for index in candidates if context.is_panellist(sample_row[index])]
            if len(candidates) != 1:
                return False
            columns = {name: index for name, index in columns.items() if index != candidates[0]}
            columns["panellist"] = candidates[0]
    header.columns = {name: index for name, index in columns.items() if name in _WIDE_FIELDS}
    header.duplicate_fields = [name for name in header.duplicate_fields if name in header.columns]
    header.levels = levels
    return True


def _is_concentration_series(
    header: Header, next_rows: list[list[str]], levels: dict[int, ParsedNumber], context: ReadContext
) -> bool:
    """Return whether `levels` are plausible as concentrations, in a `header` that names no panellist column."""
    if "panellist" in context.options.columns or is_column_numbering(levels) or len(levels) < 3:
        return False
    if next_rows:
        # Numbers above other numbers are a title, or number the steps.
        cells_below = [next_rows[0][index] for index in levels]
        if sum(bool(parse_level(cell)) and not is_response_like(cell) for cell in cells_below) > len(levels) / 2:
            return False
    if context.is_panellist(header.names[0]) or SUMMARY.fullmatch(header.names[0]):
        return False
    # A number such as 1,000 has a decimal and a thousands candidate.
    return any(is_strictly_monotonic([level.candidates[index] for level in levels.values()]) for index in (0, -1))


def _complete_transposed_header(
    header: Header, next_rows: list[list[str]], numeric_names: dict[int, ParsedNumber], context: ReadContext
) -> bool:
    """Return whether `header`, whose numeric cells are `numeric_names`, heads a transposed table. If so, update it."""
    names, columns, is_panellist = header.names, header.columns, context.is_panellist
    if header.concentration_field:
        level_index = columns[header.concentration_field]
    else:
        level_index = min((index for row in next_rows for index, cell in enumerate(row) if cell), default=0)
    if level_index >= len(names) or level_index in numeric_names:
        return False
    rows = [row for row in next_rows if parse_level(row[level_index]) or CONTROL.fullmatch(row[level_index])]
    candidates = [
        index
        for index, name in enumerate(names)
        if name and index != level_index and index not in columns.values()
        # Columns to the left of the concentrations may hold step numbers or sample codes.
        if index > level_index or all(is_response_like(row[index]) for row in rows if row[index])
    ]
    panellist_columns = [
        index
        for index in candidates
        if not (SUMMARY.fullmatch(names[index]) or NON_ANSWER_HEADER.search(names[index])) or is_panellist(names[index])
    ]
    if len(rows) < 2 or not panellist_columns:
        return False
    levels = [level for row in rows if (level := parse_level(row[level_index]))]
    are_all_known = all(is_panellist(names[index]) for index in panellist_columns)
    if numeric_names.keys() & panellist_columns and not (are_all_known and not is_panellist(rows[0][level_index])):
        # Both axes are numbers. Panellists are numbered almost consecutively, and concentrations are not.
        is_numbered_like_panel = _are_close_integers(list(numeric_names.values())) and not _are_close_integers(levels)
        if not is_numbered_like_panel:
            return False
    if not are_all_known:
        answers = [row[index] for row in rows for index in panellist_columns if row[index]]
        mark_proportion = sum(map(is_response_like, answers)) / max(len(answers), 1)
        has_level_header = bool(header.concentration_field) or is_unambiguous_unit(names[level_index].strip("()[]"))
        has_series = len(panellist_columns) > 1 and len(levels) > 2 and not _are_close_integers(levels)
        if mark_proportion < _MIN_MARK_PROPORTION or not (has_level_header or has_series):
            return False
    columns.setdefault(header.concentration_field or "concentration", level_index)
    header.panellists = {index: names[index] for index in panellist_columns}
    return True


def _are_close_integers(numbers: Sequence[ParsedNumber]) -> bool:
    """Return whether `numbers` are integers in a narrow range, as panellists' identifiers are."""
    if len(numbers) < 2 or not all(re.fullmatch(r"\d+", number.text) for number in numbers):
        return False
    values = [number.candidates[0] for number in numbers]
    return max(values) - min(values) < len(values) or max(values) < 1.5 * min(values)
