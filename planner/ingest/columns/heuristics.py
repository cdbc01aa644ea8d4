"""Heuristics for what a column without a field holds. Each takes the column's header `name` and its cells `values`."""

import re
from collections.abc import Sequence
from itertools import pairwise

from planner.domain.units import is_unambiguous_unit
from planner.ingest.columns.table import AnswerTable
from planner.ingest.context import ReadContext
from planner.ingest.recognition.answers import are_mostly_marks
from planner.ingest.recognition.headers import is_strictly_monotonic, parse_level
from planner.ingest.recognition.patterns import CONTROL, LOOP_COUNTER, NON_ANSWER_HEADER, SUMMARY
from planner.ingest.recognition.statements import iter_odorant_mentions, parse_statements
from planner.tabular import cells, dates
from planner.tabular.header_fields import identify_field, normalize_header, split_unit

MAX_DISTINCT_LABELS = 200
"""A column with more distinct cells than this is not searched for sessions or odorants, to bound the run time."""

_TRIAL_COUNT_WORD = re.compile(
    r"^(n|of|count)$|total|trial|attempt|presented|presentations|reps|replicates|repeats|tests|tries"
)
_ERROR_COUNT_WORD = re.compile(r"miss|error|wrong|fail")
_CONCENTRATION_WORD = re.compile(
    r"\b(conc|konz|dos[ei]|level|strength|intensit|dilut|actual|amount|step|pen\b)", re.IGNORECASE
)
# Headers of numeric columns that experiment software logs, and that are not concentrations.
_OTHER_QUANTITY = re.compile(
    r"\b(rt|t|time|latency|duration|seconds|secs?|ms|started|stopped|confidence|certainty|sure(ness)?|rating|age"
    r"|temp(erature)?|humidity|seat|tray|position|pos|keys?|codes?|chosen|choice|response|answer|stock)\b",
    re.IGNORECASE,
)


def is_answer_column(table: AnswerTable, index: int, name: str, values: list[str]) -> bool:
    """Return whether column `index` of `table` looks like further answers to the trials."""
    header = table.header
    if CONTROL.fullmatch(name) or SUMMARY.fullmatch(name):
        return False
    marks = {cell for cell in values if not cells.is_skipped(cell)}
    table_marks = set().union(*map(table.get_column, header.answer_columns))
    may_be_level_header = not name or bool(re.search(r"\d", name)) or dates.is_date_like(name)
    if header.is_matrix:
        if may_be_level_header or min(header.answer_columns) < index < max(header.answer_columns):
            return are_mostly_marks(values) or bool(marks and marks <= table_marks - cells.DASHES)
        # Yes and no beside marks of + and 0 answer another question, and a constant 1 may be a booth number.
        has_same_notation = marks <= table_marks or (marks | table_marks) <= {"", "0", "1"} or "+" in marks
        return are_mostly_marks(values) and marks != {"1"} and has_same_notation
    if not are_mostly_marks(values):
        return False
    if may_be_level_header or identify_field(name) in ("correct", "answer"):
        return True
    if _are_yes_or_no(marks) and not _are_yes_or_no(table_marks):
        # Yes and no beside marks of 1 and 0 answer another question, such as whether the panellist was sure.
        return False
    # A mark that is constant within each sitting is an attribute of the panellist, such as smoking.
    return _is_varying_within_sitting(table, values) and 2 * sum(map(bool, values)) > len(values)


def is_second_name_column(table: AnswerTable, values: list[str], context: ReadContext) -> bool:
    """Return whether `values`, a column between the levels of a wide `table`, are the panellists of another table."""
    if any(map(context.is_panellist, filter(None, set(values)))):
        return True
    levels = [level.candidates[0] for level in table.header.levels.values()]
    return not is_strictly_monotonic(levels) and not any(map(cells.parse_number, values))


def infer_count_field(table: AnswerTable, name: str, values: list[str]) -> str:
    """Return "trials" or "incorrect" if the column may count those for each row of `table`, and otherwise ""."""
    if table.header.is_matrix or table.header.has_any_field("trials", "incorrect"):
        return ""
    is_error_count = bool(_ERROR_COUNT_WORD.search(normalize_header(name)))
    if not (is_error_count or _TRIAL_COUNT_WORD.search(normalize_header(name))):
        return ""
    if not all(map(str.isdecimal, values)) or set(values) <= {"0", "1"}:
        return ""
    if is_error_count:
        return "incorrect"
    is_trial_number = is_counter(values) or all(
        len({values[row] for row in rows}) == len(rows) > 1 for rows in table.group_rows_by_sitting()
    )
    return "" if is_trial_number else "trials"


def find_contradicted_field(table: AnswerTable, values: list[str], odorants: Sequence[str]) -> str:
    """Return "odorant" or "session" if `values` name ones that differ from what `table` would use, and otherwise ""."""
    distinct = set(values)
    if len(distinct) > MAX_DISTINCT_LABELS:
        return ""
    mentions = {cell: tuple(odorant for odorant, _ in iter_odorant_mentions(cell, odorants)) for cell in distinct}
    if "odorant" not in table.header.columns and len(set(mentions.values())) > 1:
        return "odorant" if 4 * sum(bool(mentions[cell]) for cell in values) >= len(values) else ""
    sessions = {
        cell: {statement.value for statement in parse_statements(cell, ()) if statement.field == "session"}
        for cell in distinct
    }
    if all(sessions.values()) and "session" in table.header.columns:
        pairs = set(zip(values, table.get_field_column("session"), strict=True))
        if any(sessions[cell].isdisjoint(re.findall(r"\d+", session_cell)) for cell, session_cell in pairs):
            return "session"
    return ""


def can_hold_concentrations(table: AnswerTable, name: str, values: list[str]) -> bool:
    """Return whether the column could give the concentrations that were served in `table`."""
    words = _split_header_words(name)
    filled = [cell for cell in values if not cells.is_skipped(cell)]
    if not filled or NON_ANSWER_HEADER.search(name) or LOOP_COUNTER.search(name) or _OTHER_QUANTITY.search(words):
        return False
    number_count = sum(parse_level(cell) is not None for cell in filled)
    is_named = bool(_CONCENTRATION_WORD.search(words)) or is_unambiguous_unit(split_unit(name)[1] or name)
    if "answer" in table.header.columns:
        # The circled codes show that the plan was served, so only an explicit header contradicts it.
        return is_named and number_count > 0
    is_varying = _is_varying_within_sitting(table, values)
    if is_named:
        return is_varying or number_count > 0
    is_numeric = 2 * number_count > len(filled) and not are_mostly_marks(filled)
    return is_varying and is_numeric and not is_counter(values)


def can_hold_steps(values: list[str]) -> bool:
    """Return whether `values` are small positive integers, as the numbers of pens or bottles are."""
    return all(re.fullmatch(r"0?[1-9]|[1-4]\d", cell) for cell in values if not cells.is_skipped(cell))


def is_administrative_date(name: str) -> bool:
    """Return whether the header `name` denotes a date other than that of a session, such as "printed" or "expiry"."""
    statements = parse_statements(f"{_split_header_words(name)} 2000-01-01", ())
    return not any(statement.field == "date" for statement in statements)


def is_counter(values: list[str]) -> bool:
    """Return whether `values` count up by 1, apart from restarts at their minimum."""
    numbers = [number.candidates[0] for cell in values if (number := cells.parse_number(cell))]
    if len(numbers) < len(values) or not all(map(float.is_integer, numbers)):
        return False
    start = min(numbers)
    return max(numbers) > start + 1 and all(second in (first + 1, start) for first, second in pairwise(numbers))


def _is_varying_within_sitting(table: AnswerTable, values: list[str]) -> bool:
    return any(len({values[row] for row in rows} - {""}) > 1 for rows in table.group_rows_by_sitting())


def _split_header_words(name: str) -> str:
    """Return the header `name` with spaces between its words, where it has camelCase, dots or underscores."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[._]", " ", name)


def _are_yes_or_no(marks: set[str]) -> bool:
    return {mark.casefold() for mark in marks} <= {"yes", "no", "y", "n", "ja", "nein", "oui", "non", ""}
