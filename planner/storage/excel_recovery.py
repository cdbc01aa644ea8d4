"""Recognizing names that Excel has converted to numbers or dates.

When Excel opens and saves a CSV file, 007 becomes 7, and 1-2 becomes 02-Jan or 01-Feb, according to the locale. A
name and its rewritten form match if `infer_excel_values` of the first and `parse_excel_output` of the second intersect.
"""

import re

from planner.text import normalize_name

ExcelValue = tuple[str | float, ...]
"""A number or date in Excel, as a tagged tuple. Years have two digits.

- ("integer", value), or ("scientific", value) rounded as Excel displays it
- ("date", first, second, year), with the day and the month in the order written
- ("iso", year, month, day)
- ("day", day, month), or ("month", month, year)
"""

# The month names that Excel reads and writes, in English and the other languages of western Europe.
_MONTH_NAMES = (
    "jan january janv ene gen jän",
    "feb february févr fev",
    "mar march mars mär mrz mrt",
    "apr april avr abr",
    "may mai mag mei maj",
    "jun june juin giu",
    "jul july juil lug",
    "aug august août ago",
    "sep sept september set",
    "oct october okt ott out",
    "nov november",
    "dec december dez déc dic des",
)
_MONTH_BY_NAME = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}

# Excel displays a longer integer in scientific notation.
_MAX_INTEGER_DIGITS = 11

_SCIENTIFIC_INPUT = re.compile(r"\d{1,15}([.,]\d+)?e[+-]?\d{1,2}")
_SCIENTIFIC_OUTPUT = re.compile(r"\d([.,]\d+)?e[+-]\d\d")
_ISO_DATE = re.compile(r"(\d{4})[-/](\d\d?)[-/](\d\d?)")
_LOCAL_DATE = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d\d|\d{4})")
_NUMBER_PAIR = re.compile(r"(\d\d?|\d{4})[-/.](\d\d?|\d{4})")
_DAY_MONTH_INPUT = re.compile(r"(\d\d?)[-/. ]*([^\W\d]{3,9})\.?")
_MONTH_NUMBER_INPUT = re.compile(r"([^\W\d]{3,9})[-/. ]*(\d\d?|\d{4})")
_DAY_MONTH_OUTPUT = r"(\d\d?)(?:-|\. ?|/)([^\W\d]{3,5})\.?"
_MONTH_YEAR_OUTPUT = r"([^\W\d]{3,5})\.?[- ](\d\d)"


def strip_zero_padding(name: str) -> str:
    """Return `name` without the zeros that Excel removes from an integer: "007" and "7.0" become "7"."""
    match = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", name)
    return match[1] if match else name


def infer_excel_values(name: str) -> set[ExcelValue]:
    """Return the numbers and dates to which Excel may convert the normalized `name`, in any locale."""
    if _SCIENTIFIC_INPUT.fullmatch(name):
        value = float(name.replace(",", "."))
        return {("scientific", float(f"{value:.2e}")), ("integer", value)}
    if name.isdecimal():
        return {("scientific", float(f"{float(name):.5e}"))} if len(name) > _MAX_INTEGER_DIGITS else set()
    if match := _ISO_DATE.fullmatch(name):
        year, month, day = map(int, match.groups())
        return {("date", day, month, year % 100), ("date", month, day, year % 100), ("iso", year % 100, month, day)}
    if match := _LOCAL_DATE.fullmatch(name):
        first, second, year = map(int, match.groups())
        year %= 100
        return {("date", first, second, year), ("iso", year, first, second), ("iso", year, second, first)}
    if match := _NUMBER_PAIR.fullmatch(name):
        first, second = map(int, match.groups())
        months = {("month", month, year % 100) for month, year in ((first, second), (second, first)) if year > 12}
        return {*months, ("day", first, second), ("day", second, first)}
    if (match := _DAY_MONTH_INPUT.fullmatch(name)) and (month := _MONTH_BY_NAME.get(match[2], 0)):
        return {("day", int(match[1]), month)}
    if (match := _MONTH_NUMBER_INPUT.fullmatch(name)) and (month := _MONTH_BY_NAME.get(match[1], 0)):
        return {("day", int(match[2]), month), ("month", month, int(match[2]) % 100)}
    return set()


def parse_excel_output(text: str) -> set[ExcelValue]:
    """Return the numbers and dates that Excel may write as the normalized `text`; empty if it writes none that way."""
    if text.isdecimal():
        return {("integer", float(text))}
    if _SCIENTIFIC_OUTPUT.fullmatch(text):
        return {("scientific", float(text.replace(",", ".")))}
    if match := _ISO_DATE.fullmatch(text):
        year, month, day = map(int, match.groups())
        return {("iso", year % 100, month, day), ("day", day, month)}
    if match := _LOCAL_DATE.fullmatch(text):
        first, second, year = map(int, match.groups())
        return {("date", first, second, year % 100), ("day", first, second)}
    if (match := re.fullmatch(_DAY_MONTH_OUTPUT, text)) and (month := _MONTH_BY_NAME.get(match[2], 0)):
        return {("day", int(match[1]), month)}
    if (match := re.fullmatch(_MONTH_YEAR_OUTPUT, text)) and (month := _MONTH_BY_NAME.get(match[1], 0)):
        return {("month", month, int(match[2]))}
    return set()


def is_excel_rewrite(original: str, rewritten: str) -> bool:
    """Return whether `rewritten` is a different spelling to which Excel may convert the name `original`."""
    original, rewritten = normalize_name(original), normalize_name(rewritten)
    if original == rewritten:
        return False
    return strip_zero_padding(original) == rewritten or bool(
        infer_excel_values(original) & parse_excel_output(rewritten)
    )
