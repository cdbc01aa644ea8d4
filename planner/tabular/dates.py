"""Parsing dates as users enter them and as Excel saves them. Every date is returned in ISO form, YYYY-MM-DD.

A date such as 03/04/2026 has two candidates, day-first and month-first. Other dates in its column may resolve it.
"""

import datetime
import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

from planner.errors import InvalidInputError
from planner.hints import format_parameter
from planner.text import normalize_text

# English, then the German, French, Spanish, Italian and Dutch names that differ from it.
_MONTH_NAMES = (
    "january januar janvier enero gennaio januari",
    "february februar février febrero febbraio februari",
    "march märz mrz mars marzo maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio mei",
    "june juni juin junio giugno",
    "july juli juillet julio luglio",
    "august août agosto augustus",
    "september septembre septiembre settembre",
    "october oktober octobre octubre ottobre",
    "november novembre noviembre",
    "december dezember décembre diciembre dicembre",
)
# Names and their abbreviations. "jui" is excluded because it abbreviates both juin and juillet.
_MONTH_NUMBERS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, None)
    if name[:length] != "jui"
}
_WORD = r"[^\W\d_]{3,10}"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
DATE_PATTERN = (
    r"(?<![\w./])(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)"
    rf"|{_DAY}[-/. ]*{_WORD}[-/., ]*(?:\d{{4}}|\d\d)|{_WORD}[-. ]+{_DAY}[-, ]+\d{{4}})(?!\d|[/.]\d)"
)
"""A regular expression for text that may be a date. `parse_date_candidates` decides whether it is one."""
_TIME = r"(?:[T,_ ]+\d\d?[:h.-]\d\d(?:[:m.-]\d\d(?:[.,]\d+)?s?)?(?: ?[ap]m)?(?: ?Z| UTC| ?[+-]\d\d:?\d\d)?)?"
# PsychoPy before 2022 writes 2021_Mar_15_1032.
_PSYCHOPY_DATE = re.compile(rf"(\d{{4}})_({_WORD})_(\d\d)(?:_\d{{4}})?")
# An optional weekday, the date, and an optional time.
_DATE_CELL = re.compile(rf"(?:{_WORD}\.?,? )??({DATE_PATTERN}){_TIME}", re.IGNORECASE)
DAY_FIRST_EXAMPLE, MONTH_FIRST_EXAMPLE = "31/01/2000", "01/31/2000"
_EXCEL_EPOCH = datetime.date(1899, 12, 30)
# Excel's serial numbers for the dates from 2000 to mid-2050.
_MIN_DATE_SERIAL, _MAX_DATE_SERIAL = 36_526, 54_999


@lru_cache(maxsize=4096)
def parse_date_candidates(text: str) -> tuple[str, ...]:
    """Return the distinct dates that `text` could mean: none, one, or two with the day-first one first."""
    return tuple(dict.fromkeys(filter(None, _parse_in_each_order(text))))


def parse_date(text: str | None, parameter_name: str = "date") -> str | None:
    """Return the one date that `text`, the argument of `parameter_name`, means; None if `text` is None."""
    if text is None:
        return None
    candidates = parse_date_candidates(normalize_text(text))
    if len(candidates) != 1:
        cause = f"could be {' or '.join(candidates)}" if candidates else "is not a date"
        raise InvalidInputError(
            f"{format_parameter(parameter_name, text)} {cause}. Write it as YYYY-MM-DD.",
            "ambiguous_date" if candidates else "invalid_date",
            parameter=parameter_name,
            value=text,
            candidates=candidates,
        )
    return candidates[0]


def resolve_dates(texts: Iterable[str], known_dates: Iterable[str] = ()) -> dict[str, str]:
    """Return the date of each of `texts`, the cells of one column. Invalid and still ambiguous cells are omitted.

    A date that is valid in only one order, such as 13/03/2026, fixes the order of day and month for the column,
    whether it is in `texts` or in `known_dates`. Failing that, so does an ISO date in `known_dates` that equals one
    candidate of a cell.
    """
    candidates_by_text = {text: _parse_in_each_order(text) or _parse_numeric_date(text) for text in set(texts)}
    known_dates = set(known_dates)
    pairs = [
        candidates
        for candidates in (*candidates_by_text.values(), *map(_parse_in_each_order, known_dates))
        if len(candidates) == 2 and candidates[0] != candidates[1]
    ]
    # An order is an index into a pair: 0 for day-first, and 1 for month-first.
    orders = {1 - pair.index("") for pair in pairs if "" in pair}
    orders = orders or {pair.index(date) for date in known_dates for pair in pairs if date in pair}
    dates = {}
    for text, candidates in candidates_by_text.items():
        valid_dates = set(candidates) - {""}
        if len(valid_dates) == 1:
            dates[text] = valid_dates.pop()
        elif valid_dates and len(orders) == 1:
            dates[text] = candidates[min(orders)]
    return dates


def describe_unresolved_date(text: str) -> str:
    """Return the cause and the remedy for a cell `text` that `resolve_dates` omitted."""
    if len(candidates := parse_date_candidates(text)) == 2:
        hint = format_parameter("value", f'"{text}={candidates[0]}"')
        return (
            f"'{text}' could be {candidates[0]} or {candidates[1]}, since day and month can be swapped. Write dates as "
            f"YYYY-MM-DD, or say which it is, as with {hint}"
        )
    return f"'{text[:60]}' is not a date. Write it as YYYY-MM-DD"


def get_date_order_examples(text: str, iso_date: str) -> list[str]:
    """Return `known_dates` for `resolve_dates` that fix the order in which the ambiguous `text` means `iso_date`.

    The list is empty if `text` is not ambiguous, or cannot mean `iso_date`.
    """
    candidates = parse_date_candidates(text)
    if len(candidates) != 2 or iso_date not in candidates:
        return []
    return [DAY_FIRST_EXAMPLE if iso_date == candidates[0] else MONTH_FIRST_EXAMPLE]


def get_latest_valid_date() -> str:
    """Return the latest date that a trial may have: tomorrow, since the lab may be in another time zone."""
    return (datetime.date.today() + datetime.timedelta(days=1)).isoformat()


def is_date_like(text: str) -> bool:
    """Return whether `text` is a date, or Excel's conversion of 1.5 or 1-2 to one: "01. Mai", "2-Jan", "Jan-50"."""
    match = re.fullmatch(rf"\d\d?[-./ ]+({_WORD})\.?|({_WORD})[-./ ]+\d{{1,4}}", text)
    return bool(parse_date_candidates(text) or (match and (match[1] or match[2]).casefold() in _MONTH_NUMBERS))


def find_excel_date_serials(concentrations: list[float]) -> list[float]:
    """Return the values in a series of `concentrations` that Excel has probably converted to date serial numbers.

    Integers in the range of dates, other than multiples of 100, are suspect. They are returned if two are within a
    year of each other, if they exceed all other values a thousandfold, or if the series is not monotonic.
    """
    serials = sorted(
        {
            value
            for value in concentrations
            if _MIN_DATE_SERIAL <= value <= _MAX_DATE_SERIAL and value.is_integer() and value % 100
        }
    )
    other_values = set(concentrations) - set(serials)
    is_monotonic = concentrations in (sorted(concentrations), sorted(concentrations, reverse=True))
    are_within_year = any(later - earlier < 366 for earlier, later in pairwise(serials))
    are_outliers = all(serial > 1000 * value for serial in serials for value in other_values)
    return serials if are_within_year or are_outliers or not is_monotonic else []


def _parse_in_each_order(text: str) -> tuple[str, ...]:
    """Return one date if `text` shows its order, else the day-first and month-first dates. An invalid date is ""."""
    if match := _PSYCHOPY_DATE.fullmatch(text):
        return (_format_iso_date(match[1], _MONTH_NUMBERS.get(match[2].casefold(), 0), match[3]),)
    match = _DATE_CELL.fullmatch(text) if len(text) < 60 else None
    if not match:
        return ()
    numbers = re.findall(r"\d+", match[1])
    if len(numbers) == 2:
        day, year = numbers
        month_name = "".join(re.findall(_WORD, re.sub(_DAY, " ", match[1].casefold())))
        return (_format_iso_date(year, _MONTH_NUMBERS.get(month_name, 0), day),)
    first, second, last = numbers
    if len(first) == 4:
        return (_format_iso_date(first, second, last),)
    return _format_iso_date(last, second, first), _format_iso_date(last, first, second)


def _parse_numeric_date(text: str) -> tuple[str, ...]:
    """Return the date of 20260305, or of the serial number that Excel shows once a date has lost its format."""
    if re.fullmatch(r"(19|20)\d{6}", text):
        return (_format_iso_date(text[:4], text[4:6], text[6:]),)
    if re.fullmatch(r"[3-6]\d{4}([.,]\d+)?", text):
        return ((_EXCEL_EPOCH + datetime.timedelta(int(text[:5]))).isoformat(),)
    return ()


def _format_iso_date(year: str, month: str | int, day: str) -> str:
    """Return the date, or "" if it does not exist or is outside 1900 to 2199. Two-digit years are 1970 to 2069."""
    full_year = int(year)
    if len(year) != 4:
        full_year += 2000 if full_year < 70 else 1900
    try:
        return datetime.date(full_year, int(month), int(day)).isoformat() if 1900 <= full_year < 2200 else ""
    except ValueError:
        return ""
