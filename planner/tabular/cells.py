"""Parsing the text of one cell: numbers, dilutions, responses, blinding codes and protocols.

An invalid cell raises `InvalidInputError` with the cause and the remedy. The caller adds the file and the line.
"""

import math
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple, Self

from planner.domain.protocols import GUESS_RATES
from planner.domain.units import is_unit
from planner.errors import InvalidInputError
from planner.tabular.error_values import is_error_value

_CORRECT_WORDS = {
    "1",
    "+",
    "yes",
    "y",
    "true",
    "correct",
    "right",
    "hit",
    "✓",
    "✔",
    "ja",
    "wahr",
    "oui",
    "vrai",
    "si",
    "sí",
}
_INCORRECT_WORDS = {
    "0",
    "o",
    "no",
    "n",
    "false",
    "incorrect",
    "wrong",
    "miss",
    "✗",
    "✘",
    "nein",
    "falsch",
    "non",
    "faux",
}
_SKIPPED_WORDS = {"", "na", "n/a", "n.a.", "nan", "null", "skip", "skipped", "missing", "absent", "."}
DASHES = {"-", "–", "—", "−"}
UNCALCULATED_FORMULA = "#FORMULA!"
"""The placeholder text of a workbook cell whose formula was saved without its result."""

# The minus sign, and the full-width digits and signs of East Asian keyboards.
_TO_ASCII = {ord("−"): ord("-"), **{wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}}
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,3})?", re.ASCII)
# Groups: the integer part, its thousands separator, the decimal mark, and the decimals.
_GROUPED_NUMBER = re.compile(r"([+-]?[1-9]\d{0,2}(?:([.,' ’])\d{3})(?:\2\d{3})*)(?:(?!\2)([.,])(\d+))?", re.ASCII)
_NUMBER_WITH_UNIT = re.compile(r"([\d.,+-]*\d(?:[eE][+-]?\d+)?) ?[(\[]?([^\d\s.,(\[][^)\]]*)[)\]]?")
_DILUTION = re.compile(r"(?:1 ?(?:[:/]|in) ?|[x×] ?)?(.+?)(?: ?[x×]|[- ]?fold)?")
# The hyphen in "day -7" is a minus sign, unlike those in "S-7" and "session - 7".
_LABELLED_INTEGER = re.compile(r"(?:[^\W\d]+[ ._#-]*|#)?(?<! -)(\d{1,6})")


def quote_cell(text: str) -> str:
    """Return the cell `text` quoted and truncated for a message."""
    return f"'{text[:60]}'" if text else "an empty cell"


class ParsedNumber(NamedTuple):
    """The possible values of a cell's `text`, with the `unit` that follows the number, if any.

    `candidates` has one value, or two for text such as "1,000": first with a decimal comma, then with a thousands
    separator. `decimal_mark` is the mark that the first candidate implies, or "" if it implies none.
    """

    text: str
    candidates: tuple[float, ...]
    decimal_mark: str = ""
    unit: str = ""


class WorkbookCell(str):
    """A workbook's cell whose text alone does not determine it as a concentration. Elsewhere it is only its text.

    `displayed` is the value with the unit or dilution that its format adds, or None if the format, which
    `format_description` names, is not understood. `is_numeric` is False for a number that is stored as text.
    """

    displayed: str | None
    format_description: str
    is_numeric: bool

    def __new__(
        cls, text: str, displayed: str | None = None, format_description: str = "", is_numeric: bool = True
    ) -> Self:
        cell = super().__new__(cls, text)
        cell.displayed, cell.format_description, cell.is_numeric = displayed, format_description, is_numeric
        return cell


def parse_concentration_cell(cell: str, parse_text: Callable[[str], ParsedNumber]) -> ParsedNumber:
    """Return the result of `parse_text` for the text that `cell` displays.

    A numeric workbook cell has one candidate, and is no evidence of the decimal mark in its column's text cells.
    """
    if not isinstance(cell, WorkbookCell):
        return parse_text(cell)
    if cell.displayed is None:
        raise InvalidInputError(
            f"the concentration {quote_cell(cell)} has {cell.format_description}, which may change its meaning and is "
            "not understood. Set the cell's format to General, and type the concentration with its unit, such as 3 ppm",
            "unknown_number_format",
            cell=str(cell),
        )
    number = parse_text(cell.displayed)
    return number._replace(candidates=number.candidates[:1], decimal_mark="") if cell.is_numeric else number


@lru_cache(maxsize=4096)
def parse_number(text: str) -> ParsedNumber | None:
    """Return the number in `text`, which may end in a unit; None if it is not a finite number."""
    if len(text) > 60:
        return None
    ascii_text = text.translate(_TO_ASCII)
    candidates, decimal_mark = [], ""
    if _PLAIN_NUMBER.fullmatch(ascii_text):
        candidates.append(float(ascii_text.replace(",", ".")))
        decimal_mark = "," if "," in ascii_text else "." if "." in ascii_text else ""
    if grouped := _GROUPED_NUMBER.fullmatch(ascii_text):
        integer_part, thousands_separator, explicit_mark, decimals = grouped.groups()
        candidates.append(float(f"{integer_part.replace(thousands_separator, '')}.{decimals or 0}"))
        decimal_mark = decimal_mark or explicit_mark or {",": ".", ".": ","}.get(thousands_separator, "")
    if candidates:
        return ParsedNumber(text, tuple(candidates), decimal_mark) if math.isfinite(candidates[0]) else None
    match = _NUMBER_WITH_UNIT.fullmatch(ascii_text)
    if match and is_unit(match[2]) and (number := parse_number(match[1])):
        return number._replace(text=text, unit=match[2])
    return None


def infer_decimal_mark(numbers: Iterable[ParsedNumber], separator: str) -> str:
    """Return the decimal mark of a column's unambiguous `numbers`, or "" if they show none.

    `separator` is the file's, or "" for a workbook. If both marks occur, return "either" for a text file and "" for a
    workbook.
    """
    marks = {number.decimal_mark for number in numbers if len(number.candidates) == 1} - {""}
    if len(marks) == 1:
        return marks.pop()
    return "either" if marks and separator else ""


def resolve_number(
    number: ParsedNumber,
    column_decimal_mark: str,
    separator: str,
    plausibility_checks: Iterable[Callable[[float], bool]] = (),
) -> float:
    """Return the intended candidate of `number`, or raise `InvalidInputError` if it remains ambiguous.

    `column_decimal_mark` comes from `infer_decimal_mark`, and `separator` is the file's. `plausibility_checks` return
    whether a value is expected (by the plan, the ladder or the range), most specific first. Only the first check that
    accepts a candidate counts, and it must not contradict the column's decimal mark.
    """
    if len(number.candidates) == 1:
        return number.candidates[0]
    as_decimal, as_thousands = number.candidates
    # A comma-separated file or a workbook uses a decimal point, unless the column shows otherwise.
    uses_point = column_decimal_mark == "." or (separator in (",", "") and column_decimal_mark != ",")
    if number.decimal_mark == "." and uses_point:
        return as_decimal
    value = None
    if column_decimal_mark in (".", ","):
        value = as_decimal if number.decimal_mark == column_decimal_mark else as_thousands
    for is_plausible in plausibility_checks:
        if plausible := [candidate for candidate in number.candidates if is_plausible(candidate)]:
            if len(plausible) == 1:
                value = plausible[0] if value in (None, plausible[0]) else None
            break
    if value is None:
        raise InvalidInputError(
            f"{quote_cell(number.text)} is ambiguous: it could be {as_decimal:g} or {as_thousands:g}. "
            f"Write it as {as_thousands:g}, or with four decimals",
            "ambiguous_number",
            cell=number.text,
            candidates=number.candidates,
        )
    return value


@lru_cache(maxsize=4096)
def parse_positive_integer(text: str, field: str) -> int:
    """Return the integer in `text`, such as "2", "2.0", "S2" or "Session 2". `field` names it in the error."""
    value = 0.0
    if labelled := _LABELLED_INTEGER.fullmatch(text):
        value = float(labelled[1])
    elif (number := parse_number(text)) and not number.unit:
        value = number.candidates[0]
    if not (1 <= value < 1e6 and value.is_integer()):
        raise InvalidInputError(
            f"{quote_cell(text)} is not a {field} number. Write a whole number, counted from 1",
            "invalid_integer",
            cell=text,
            field=field,
        )
    return int(value)


def is_skipped(text: str) -> bool:
    """Return whether `text` is empty or denotes a missing response, as "n/a" does."""
    return text.casefold() in _SKIPPED_WORDS


@lru_cache(maxsize=256)
def parse_response(text: str) -> bool | None:
    """Return whether `text` (1/0, +/0, yes/no and so on) denotes a correct response; None for a skipped trial."""
    word = re.sub(r"(?<=^[01])[.,]0+$", "", text.translate(_TO_ASCII).casefold().lstrip("'"))
    if word in _SKIPPED_WORDS:
        return None
    if word in _CORRECT_WORDS or word in _INCORRECT_WORDS:
        return word in _CORRECT_WORDS
    raise InvalidInputError(
        f"{quote_cell(text)} is not an answer. Write 1 or 0 (or +/0, yes/no), or leave it empty if skipped",
        "invalid_response",
        cell=text,
    )


@lru_cache(maxsize=4096)
def is_response(text: str) -> bool:
    """Return whether `text` denotes a correct or an incorrect response."""
    try:
        return parse_response(text) is not None
    except InvalidInputError:
        return False


def is_response_like(text: str) -> bool:
    """Return whether `text` is a response, or a dash or a cross, whose meaning differs between laboratories."""
    return is_response(text) or text in DASHES or text in ("x", "X", "×")


def is_dash_incorrect_response(response_cells: Iterable[str]) -> bool:
    """Return whether a dash among `response_cells` means incorrect: only if + is the sole recognized response."""
    return {cell for cell in response_cells if is_response(cell)} == {"+"}


def get_cell_error(text: str) -> InvalidInputError | None:
    """Return the error for the cell `text` if it is an error value or a formula without a result; otherwise None."""
    if text == UNCALCULATED_FORMULA:
        return InvalidInputError(
            "a formula was saved without its result. Open the workbook in Excel, and save it again",
            "uncalculated_formula",
        )
    if is_error_value(text):
        return InvalidInputError(
            f"{quote_cell(text)} is a spreadsheet's error. Mend the formula, or type the value",
            "spreadsheet_error_value",
            cell=text,
        )
    return None


def reject_error_value(text: str) -> str:
    """Return `text`, or raise the error that `get_cell_error` returns for it."""
    if error := get_cell_error(text):
        raise error
    return text


def parse_dilution(text: str) -> ParsedNumber | None:
    """Return the dilution factor in `text` (100, 1:100, 1/100, 1 in 100 or 100x), or None if it has none."""
    match = _DILUTION.fullmatch(text)
    number = match and parse_number(match[1])
    return number if number and not number.unit else None


def parse_blinding_code(text: str) -> str:
    """Return the blinding code in `text` without Excel's formatting ("417.0" gives "417"); "" for no response."""
    number = parse_number(text.lstrip("'"))
    if number and not number.unit and number.candidates[0].is_integer():
        return f"{number.candidates[0]:.0f}"
    return "" if is_skipped(text) or text in DASHES else text


def parse_protocol(text: str) -> str:
    """Return the key of `GUESS_RATES` that `text` names, ignoring case and punctuation."""
    for protocol in GUESS_RATES:
        if re.sub(r"\W", "", text).casefold() == protocol.replace("-", "").casefold():
            return protocol
    raise InvalidInputError(
        f"{quote_cell(text)} is not a protocol. Write 2-AFC to 10-AFC, or triangle", "unknown_protocol", cell=text
    )
