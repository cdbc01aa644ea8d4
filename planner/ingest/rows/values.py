"""Parsers for the concentration, mark and count cells of a row. Each raises InvalidInputError for an invalid cell."""

import re
from collections.abc import Mapping
from functools import lru_cache

from planner.domain.units import DILUTION
from planner.errors import InvalidInputError
from planner.hints import format_parameter
from planner.ingest.diagnostics import format_quoted_parameter
from planner.ingest.limits import MAX_COUNT
from planner.ingest.metadata.scale import LOG10
from planner.rounding import round_significant
from planner.tabular import cells, dates
from planner.tabular.cells import ParsedNumber, quote_cell
from planner.tabular.header_fields import STEP

_FRACTION = re.compile(r"(\d{1,6}) ?(?:/|of|out of) ?(\d{1,6})")
_MAX_LOGARITHM = 30


def parse_concentration(cell: str, scale: str) -> ParsedNumber:
    """Return the concentration, dilution or step in `cell`, on `scale`, with what a workbook's format adds to it."""
    if scale == STEP:
        return _parse_concentration_text(cell, STEP)
    return cells.parse_concentration_cell(cell, lambda text: _parse_concentration_text(text, scale))


def apply_scale(number: ParsedNumber, scale: str) -> ParsedNumber:
    """Return `number` validated for `scale`, and exponentiated if that is `LOG10`."""
    if scale == STEP:
        return _parse_concentration_text(number.text, scale)
    text, value = number.text, number.candidates[0]
    if scale == LOG10:
        if abs(value) > _MAX_LOGARITHM:
            message = f"{quote_cell(text)} is too large for a logarithm. Is this the concentration itself?"
            raise InvalidInputError(message, "logarithm_too_large", cell=text)
        return ParsedNumber(f"10^{text}", (round_significant(10**value, 12),))
    if scale == DILUTION and max(number.candidates) < 1:
        message = f"the dilution {quote_cell(text)} is below 1. Write 1000, or 1:1000, for a thousandth"
        raise InvalidInputError(message, "dilution_below_one", cell=text)
    if value <= 0:
        hint = format_parameter("column", "log10_concentration=HEADER")
        message = f"the concentration {quote_cell(text)} is not above zero. For logarithms, use {hint}"
        raise InvalidInputError(message, "non_positive_concentration", cell=text)
    return number


def is_fraction(text: str) -> bool:
    """Return whether `text` is a count of correct answers out of a total, such as "2/3" or "2 of 3"."""
    return len(text) > 2 and bool(_FRACTION.fullmatch(text))


def expand_counts(row: Mapping[str, str]) -> list[bool | None]:
    """Return the outcome of each trial that the counts in `row` (cells by field) stand for, incorrect ones first."""
    texts = {field: row[field] for field in ("correct", "incorrect", "trials") if field in row}
    if fraction := _FRACTION.fullmatch(texts.get("correct", "")):
        texts = {"trials": fraction[2]} | texts | {"correct": fraction[1]}
    counts = {field: _parse_count(text, field) for field, text in texts.items() if not cells.is_skipped(text)}
    correct, incorrect, total = map(counts.get, ("correct", "incorrect", "trials"))
    if correct is None and incorrect is None:
        return [None] * (1 if total is None else total)
    if len(counts) < 2:
        field = next(field for field in texts if field not in counts)
        message = f"the count of {field} is empty. Fill it in, with 0 if there were none"
        raise InvalidInputError(message, "missing_count", field=field)
    correct = (total or 0) - (incorrect or 0) if correct is None else correct
    incorrect = (total or 0) - correct if incorrect is None else incorrect
    if (
        min(correct, incorrect) < 0
        or total not in (None, correct + incorrect)
        or (fraction and int(fraction[2]) != total)
    ):
        listing = ", ".join(f"{field} {count}" for field, count in counts.items())
        raise InvalidInputError(
            f"the counts do not add up: {listing}. Correct them", "inconsistent_counts", counts=counts
        )
    return [index >= incorrect for index in range(incorrect + correct)]


def create_invalid_mark_error(text: str, is_matrix: bool) -> ValueError:
    """Return the error for the answer cell `text`, which is no known mark. A matrix cannot have a column of trials."""
    if error := cells.get_cell_error(text):
        return error
    as_right, as_wrong, as_blank = (format_quoted_parameter("value", f"{text[:60]}={new}") for new in ("1", "0", ""))
    if text in cells.DASHES:
        message = f"a dash could mean wrong or skipped. Say which, with {as_wrong} or {as_blank}"
        return InvalidInputError(message, "ambiguous_mark")
    is_ambiguous = cells.is_response_like(text)
    message = (
        f"{quote_cell(text)} {'could mean right or wrong' if is_ambiguous else 'is not an answer'}. Write 1 or 0 (or "
        f"+/0, yes/no), or say what it means: {as_right} for right, {as_wrong} for wrong, {as_blank} for no answer."
    )
    if text.isdecimal() and not is_matrix:
        message += (
            f" For a count, add a column of trials, or name it with {format_parameter('column', 'trials=HEADER')}."
        )
    return InvalidInputError(message, "ambiguous_mark" if is_ambiguous else "invalid_mark")


@lru_cache(maxsize=4096)
def _parse_concentration_text(text: str, scale: str) -> ParsedNumber:
    if scale == STEP:
        return ParsedNumber(text, (float(cells.parse_positive_integer(cells.reject_error_value(text), STEP)),))
    if number := cells.parse_dilution(text) if scale == DILUTION else cells.parse_number(text):
        return apply_scale(number, scale)
    cells.reject_error_value(text)
    code, remedy = "invalid_concentration", "Write a number, such as 0.5"
    if dates.is_date_like(text):
        code, remedy = "concentration_became_date", "Excel seems to have made it a date; type it again"
    elif scale != DILUTION and cells.parse_dilution(text):
        remedy = f"If these are dilutions, give {format_parameter('unit', DILUTION)}"
    elif text:
        remedy += f", or say which it stands for, as with {format_quoted_parameter('value', f'{text[:60]}=0.5')}"
    noun = DILUTION if scale == DILUTION else "concentration"
    raise InvalidInputError(f"{quote_cell(text)} is not a {noun}. {remedy}", code, cell=text)


def _parse_count(text: str, field: str) -> int:
    if field != "trials" and cells.is_response(text):
        return int(bool(cells.parse_response(text)))
    number = cells.parse_number(cells.reject_error_value(text))
    if (
        not number
        or number.unit
        or not number.candidates[0].is_integer()
        or not 0 <= number.candidates[-1] <= MAX_COUNT
    ):
        message = f"{quote_cell(text)} is not a count of {field}. Write a whole number, up to {MAX_COUNT:,}"
        raise InvalidInputError(message, "invalid_count", field=field, cell=text)
    if len(number.candidates) > 1:
        message = f"{quote_cell(text)} is ambiguous as a count. Write it with no point or comma"
        raise InvalidInputError(message, "ambiguous_count", field=field, cell=text)
    return int(number.candidates[0])
