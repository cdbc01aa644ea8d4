"""The reader and writer of panel.csv, which lists the panellists and their cohorts.

Labs write this file themselves, so its headers are matched approximately.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from planner.domain.panellist import Panellist
from planner.errors import InvalidInputError, LimitExceededError
from planner.storage.name_index import NameIndex, validate_name
from planner.storage.schema import create_row_getter, list_stored_names
from planner.storage.stored_table import TableStyle, collect_extra_cells, describe_expected_header, serialize_table
from planner.tabular import cells
from planner.tabular.csv_format import get_excel_separator
from planner.tabular.decoding import ASSUMED_ENCODING
from planner.tabular.header_fields import match_header_fields
from planner.tabular.problems import ProblemCollector
from planner.tabular.tables import Table, read_tables
from planner.tabular.text_encoding import is_encoding_assumed
from planner.tabular.worksheet import Row
from planner.text import normalize_name

MAX_PANELLISTS = 20_000
DEFAULT_COHORT = "A"
COLUMNS = list_stored_names(Panellist)

_MAX_NON_DATA_ROWS = 100
# A header matches if it contains one of these words, or a close misspelling.
_COHORT_WORDS = ("cohort", "kohort", "coorte")
_EXCLUDED_WORDS = ("excluded", "exclusion")
# This must match the whole header, because "age group" is not a cohort column.
_GROUP_HEADER = re.compile(r"(groups?|groupes?|gruppen?|grupos?|gruppo|groep) ?(name|no|nr|number|id)?\.?")
_TOTAL_LABEL = re.compile(r"(grand )?totals?:?|sum:?|count:?", re.IGNORECASE)


class PanelFile(NamedTuple):
    """A parsed panel.csv."""

    members: list[Panellist]
    style: TableStyle
    # Whether the file has an `excluded` column.
    has_excluded: bool
    # A message if there is no cohort column but another column appears to hold cohorts; otherwise "".
    cohort_column_warning: str
    # The file is not Unicode, so its non-ASCII characters may have been decoded wrongly.
    is_encoding_assumed: bool = False

    def serialize_members(self, members: Iterable[Panellist]) -> bytes:
        """Return this file with `members` as its rows. An `excluded` column is added if any member needs it.

        A file that is not Unicode keeps its encoding unless it gains a non-ASCII name. Converting it would make a wrong
        decoding permanent.
        """
        members = list(members)
        has_excluded = self.has_excluded or any(member.excluded for member in members)
        columns = tuple(column for column in COLUMNS if has_excluded or column != "excluded")
        get_cells = create_row_getter(Panellist, columns)
        data = serialize_table(columns, [(get_cells(member), member.extra_cells) for member in members], self.style)
        if self.is_encoding_assumed:
            new_names = set(list_member_names(members)).difference(list_member_names(self.members))
            if all(map(str.isascii, new_names)):
                # Normalization may have produced a character that the encoding lacks.
                with suppress(UnicodeEncodeError):
                    return data.decode("utf-8-sig").encode(ASSUMED_ENCODING)
        return data


def list_member_names(members: Iterable[Panellist]) -> list[str]:
    """Return the distinct names of `members` and of their cohorts."""
    return list(dict.fromkeys(name for member in members for name in (member.panellist, member.cohort)))


def serialize_new_panel(members: Iterable[Panellist]) -> bytes:
    """Return a new panel.csv of `members`, with the separator that Excel expects on this computer."""
    empty_panel = PanelFile([], TableStyle(get_excel_separator()), has_excluded=False, cohort_column_warning="")
    return empty_panel.serialize_members(members)


def parse_initial_panel(path: Path, data: bytes) -> list[Panellist]:
    """Return the members of a new study from `data`, the content of `path`. A cohort column warning is an error."""
    panel = parse_panel_file(path, data)
    if panel.cohort_column_warning:
        raise InvalidInputError(panel.cohort_column_warning, "unlabelled_cohort_column", path=path)
    return panel.members


def parse_panel_file(path: Path, data: bytes) -> PanelFile:
    """Return the panel in `data`, the content of `path`. Without a cohort column, all are in `DEFAULT_COHORT`."""
    header_hint = describe_expected_header(("panellist", "cohort"))
    table, *other_tables = read_tables(path, data, _score_header, MAX_PANELLISTS + _MAX_NON_DATA_ROWS, header_hint)
    if other_tables:
        raise InvalidInputError(
            f"{other_tables[0].name}: lists people too. Put everyone on one worksheet, with a cohort column.",
            "multiple_panel_worksheets",
            path=path,
        )
    indices = _locate_columns(table)
    rows: list[Row] = []
    remarks = []
    for line_number, row in table.get_data_rows():
        is_comment = sum(map(bool, row)) == 1 and row[0].startswith("#")
        if is_comment or (line_number == table.rows[-1][0] and _is_total_row(row, rows)):
            remarks.append(row)
        else:
            rows.append((line_number, row))
    if len(rows) > MAX_PANELLISTS:
        raise LimitExceededError(
            f"{path}: lists more than the limit of {MAX_PANELLISTS:,} people. Is it the right file?",
            "too_many_panellists",
            path=path,
            limit=MAX_PANELLISTS,
        )
    members = _parse_members(table, rows, indices)
    style = TableStyle(table.separator or ",", [row for _, row in table.title_rows], remarks)
    warning = "" if "cohort" in indices else _describe_unlabelled_cohort_column(table, rows, indices)
    return PanelFile(members, style, "excluded" in indices, warning, is_encoding_assumed(data))


def _score_header(row: list[str]) -> int:
    """Return a score that is higher the more `row` resembles the header; 0 if it has no panellist column."""
    columns = match_header_fields(row, {}).columns
    return len(columns) + sum(map(bool, row)) if "panellist" in columns else 0


def _parse_members(table: Table, rows: list[Row], indices: dict[str, int]) -> list[Panellist]:
    """Return a member for each of `rows`, whose columns are at `indices`. An error lists every invalid row."""
    _, header = table.header
    members, cohort_names, problems = [], NameIndex(), ProblemCollector()
    first_lines: dict[str, int] = {}
    for line_number, row in rows:
        texts = {column: row[index] for column, index in indices.items()}
        try:
            name = validate_name(texts["panellist"], "panellist")
            if (first_line := first_lines.setdefault(normalize_name(name), line_number)) != line_number:
                raise _create_duplicate_error(name, first_line)
            cohort = cohort_names.add_name(validate_name(texts.get("cohort", DEFAULT_COHORT), "cohort"))
            extra_cells = collect_extra_cells(header, row, indices.values()) if len(row) > len(indices) else ()
            members.append(Panellist(name, cohort, _parse_excluded_flag(texts.get("excluded", "")), extra_cells))
        except ValueError as error:
            problems.add_problem(table.name, line_number, error)
    problems.raise_if_any()
    return members


def _locate_columns(table: Table) -> dict[str, int]:
    """Return the index of each of `COLUMNS` that `table` has."""
    line_number, header = table.header
    matched = match_header_fields(header, {})
    indices = {column: index for column, index in matched.columns.items() if column in COLUMNS}
    ambiguous_columns = [column for column in matched.duplicate_fields if column in indices]
    for column, words in (("cohort", _COHORT_WORDS), ("excluded", _EXCLUDED_WORDS)):
        if column in indices:
            continue
        unmatched = {index: normalize_name(name) for index, name in enumerate(header) if index not in indices.values()}
        candidates = [index for index, name in unmatched.items() if _contains_similar_word(name, words)]
        if column == "cohort":
            candidates = candidates or [index for index, name in unmatched.items() if _GROUP_HEADER.fullmatch(name)]
        else:
            # This rejects a column of free text, such as "Reason for exclusion".
            candidates = [index for index in candidates if _is_flag_column(table, index)]
        if candidates:
            indices[column] = candidates[0]
        if len(candidates) > 1:
            ambiguous_columns.append(column)
    if ambiguous_columns:
        column = ambiguous_columns[0]
        raise InvalidInputError(
            f"{table.name}, line {line_number}: two columns could hold the {column}. Head the right one {column}, and "
            "give the other another header.",
            "ambiguous_column",
            column=column,
            line=line_number,
        )
    return indices


def _contains_similar_word(header: str, words: Sequence[str]) -> bool:
    from difflib import get_close_matches

    return any(get_close_matches(part, words, cutoff=0.8) for part in re.findall(r"[^\W\d_]+", header[:100]))


def _is_flag_column(table: Table, index: int) -> bool:
    return all(cells.is_response(row[index]) or len(row[index]) < 2 for _, row in table.get_data_rows())


def _describe_unlabelled_cohort_column(table: Table, rows: list[Row], indices: dict[str, int]) -> str:
    """Return a warning for the first column outside `indices` whose values resemble cohorts; "" if there is none."""
    line_number, header = table.header
    for index in range(max((len(row) for _, row in rows), default=0)):
        distinct_values = {normalize_name(row[index]) for _, row in rows if index < len(row)}
        values = sorted(distinct_values, key=lambda value: (len(value), value))
        if index not in indices.values() and 1 < len(values) < len(rows) and _are_consecutive_labels(values):
            has_header = index < len(header) and header[index]
            name = f"the column {cells.quote_cell(header[index])}" if has_header else "a column"
            return (
                f"{table.name}, line {line_number}: no column is headed cohort, but {name} looks like cohorts. "
                f"Head it cohort; or, if everyone sits together, add a cohort column that says {DEFAULT_COHORT}."
            )
    return ""


def _are_consecutive_labels(values: list[str]) -> bool:
    """Return whether `values` count from the start with a common prefix, as a, b, c or week 1, week 2 do."""
    matches = [match for value in values if (match := re.fullmatch(r"(\D*?)(\d{1,4}|\b[a-z])", value))]
    if len(matches) < len(values) or len({match[1] for match in matches}) > 1:
        return False
    ordinals = [int(match[2]) if match[2].isdecimal() else ord(match[2]) - ord("a") + 1 for match in matches]
    # Numbers without a prefix are as likely to code for sex or genotype.
    return not values[0].isdecimal() and all(after == before + 1 for before, after in pairwise([0, *ordinals]))


def _is_total_row(row: list[str], preceding_rows: list[Row]) -> bool:
    """Return whether `row` counts the `preceding_rows`, rather than listing a panellist with a name such as Sum."""
    total = str(len(preceding_rows))
    is_cohort_name = any(total in other_row[1:] for _, other_row in preceding_rows)
    return bool(_TOTAL_LABEL.fullmatch(row[0])) and total in row and not is_cohort_name


def _parse_excluded_flag(text: str) -> bool:
    try:
        return text.casefold() in ("x", "excluded") or bool(cells.parse_response(text))
    except ValueError:
        raise InvalidInputError(
            f"{cells.quote_cell(text)} does not say if they are excluded. Write 1, or nothing",
            "invalid_excluded_flag",
            cell=text,
        ) from None


def _create_duplicate_error(name: str, first_line: int) -> InvalidInputError:
    remedy = "Keep one row, or give each their own name"
    if "?" in name:
        remedy = "Excel writes ? for letters that plain CSV lacks: type the names again, and save as CSV UTF-8"
    return InvalidInputError(
        f"{name} is listed twice, first on line {first_line}. {remedy}",
        "duplicate_panellist",
        panellist=name,
        first_line=first_line,
    )
