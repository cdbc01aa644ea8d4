"""Parsers for the cells of a cohort file. Each takes normalized text, and raises ValueError if it is invalid."""

import re
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from planner.domain.trial import OUTCOME_LABELS, Trial
from planner.errors import InvalidInputError
from planner.storage.name_index import validate_name
from planner.storage.schema import StoredField, list_stored_fields
from planner.tabular import cells, dates

CellParser = Callable[[str], Any]

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def create_cell_parsers() -> dict[str, CellParser]:
    """Return a parser for each stored field of `Trial`, by column, for numbers and dates as planner writes them."""
    special_parsers: dict[str, CellParser] = {
        **create_concentration_parsers(decimal_mark="", separator=","),
        "unit": lambda text: validate_name(text, "unit"),
        "protocol": cells.parse_protocol,
        "target_position": partial(_parse_optional_integer, "position"),
        "chosen_position": partial(_parse_optional_integer, "position"),
        "excluded_with": str.casefold,
        "moves": lambda text: cells.parse_positive_integer(text, "moves") if text.strip("0.,") else 0,
        "date": _parse_iso_date,
        "amended_from": _parse_original_response,
        "plan": str.casefold,
        "procedure": str.casefold,
        "response_seconds": _parse_seconds,
    }
    return {
        field.stored_name: special_parsers.get(field.stored_name) or _derive_cell_parser(field)
        for field in list_stored_fields(Trial)
    }


def _derive_cell_parser(field: StoredField) -> CellParser:
    """Return the default parser for the type of `field`."""
    parsers_by_type: dict[object, CellParser] = {
        str: str,
        int: lambda text: cells.parse_positive_integer(text, field.stored_name),
        int | None: partial(_parse_optional_integer, field.stored_name),
        bool: lambda text: bool(cells.parse_response(text)),
        bool | None: cells.parse_response,
    }
    return parsers_by_type[field.value_type]


def create_concentration_parsers(decimal_mark: str, separator: str) -> dict[str, CellParser]:
    """Return the parsers of the two concentration columns, for a file with `separator` and `decimal_mark`.

    `decimal_mark` is "" if it is unknown.
    """

    def parse_concentration(text: str) -> float:
        number = cells.parse_number(text)
        if number is None or number.unit or number.candidates[0] <= 0:
            raise InvalidInputError(
                f"{cells.quote_cell(text)} is not a concentration. Write a number above zero",
                "invalid_concentration",
                cell=text,
            )
        # Excel adds no thousands separators by default, so a mark is decimal unless the file shows otherwise.
        return cells.resolve_number(number, decimal_mark or number.decimal_mark, separator)

    return {"concentration": parse_concentration, "nominal": lambda text: parse_concentration(text) if text else None}


def create_date_parser(column_texts: set[str], get_known_dates: Callable[[], Collection[str]]) -> CellParser:
    """Return a parser to YYYY-MM-DD for a date column with the non-empty cells `column_texts`, in any date format.

    `get_known_dates` returns the dates that were ever stored. It is called only if the column is ambiguous.
    """
    iso_dates = {"": "", **dates.resolve_dates(column_texts)}
    if column_texts - iso_dates.keys():
        # Excel rewrites the whole column in one format, so one known date resolves the order of day and month for all.
        iso_dates |= dates.resolve_dates(column_texts, get_known_dates())

    def parse_date(text: str) -> str:
        if text not in iso_dates:
            candidates = " or ".join(dates.parse_date_candidates(text))
            cause = f"could be {candidates}" if candidates else "is not a date"
            raise InvalidInputError(
                f"{cells.quote_cell(text)} {cause}. In Excel, give the date column the format yyyy-mm-dd, and save "
                "again",
                "ambiguous_date" if candidates else "invalid_date",
                cell=text,
            )
        return iso_dates[text]

    return parse_date


def _parse_optional_integer(field_name: str, text: str) -> int | None:
    return cells.parse_positive_integer(text, field_name) if text else None


def _parse_seconds(text: str) -> float | None:
    """Return the duration in `text`, which may have a decimal comma; None if it is empty."""
    if text and not re.fullmatch(r"\d{1,12}([.,]\d*)?", text):
        raise InvalidInputError(
            f"{cells.quote_cell(text)} is not a number of seconds. Write one, or nothing", "invalid_seconds", cell=text
        )
    return float(text.replace(",", ".")) if text else None


def _parse_iso_date(text: str) -> str:
    """Return `text` if it is empty or YYYY-MM-DD. On an error, the reader retries with `create_date_parser`."""
    if text and not (_ISO_DATE.fullmatch(text) and dates.parse_date_candidates(text)):
        raise ValueError(text)
    return text


def _parse_original_response(text: str) -> str:
    if text.casefold() not in ("", *OUTCOME_LABELS.values()) and not re.fullmatch(r"(?i)glass \d\d?", text):
        raise InvalidInputError(
            f"{cells.quote_cell(text)} is not an earlier answer. Write right, wrong or skipped, or nothing",
            "invalid_original_response",
            cell=text,
        )
    return text.casefold()
