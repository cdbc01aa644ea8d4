"""Writing CSV that Excel opens in columns and never evaluates as formulas, and reversing those conventions."""

import contextlib
import csv
import io
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain

# Leading apostrophes are included, so that escaping is reversible for text that already starts with one.
_FORMULA_PREFIX = re.compile(r"'*[=+\-@\t\r]")
_NEGATIVE_NUMBER = re.compile(r"-\d+([.,]\d+)?(e[+-]?\d+)?")


def escape_cell(value: object) -> object:
    """Return `value` ready for a CSV writer. Text that a spreadsheet would evaluate gets a leading apostrophe."""
    if isinstance(value, str):
        return "'" + value if _FORMULA_PREFIX.match(value) and not _NEGATIVE_NUMBER.fullmatch(value) else value
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    return int(value) if isinstance(value, bool) else value


def unescape_cell(cell: str) -> str:
    """Return `cell` without the apostrophe that `escape_cell` adds."""
    return cell[1:] if cell.startswith("'") and _FORMULA_PREFIX.match(cell) else cell


def format_csv(rows: Iterable[Iterable[object]], separator: str = ",") -> str:
    """Return `rows` as CSV text. None is empty, booleans are 1 and 0, and a `separator` of ; implies decimal commas."""

    # Most cells of a table repeat an earlier value.
    @lru_cache(maxsize=None, typed=True)
    def format_cell(value: object) -> object:
        escaped = escape_cell(value)
        return str(escaped).replace(".", ",") if separator == ";" and isinstance(value, float) else escaped

    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator).writerows(map(format_cell, row) for row in rows)
    return buffer.getvalue()


def serialize_csv(header: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    """Return `header` and `rows` as a UTF-8 file for other programs to read.

    Excel needs a byte-order mark to recognize UTF-8, but some programs misread it, so ASCII content has none.
    """
    text = format_csv(chain([header], rows))
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def encode_editable_csv(text: str) -> bytes:
    """Return `text` as UTF-8 with a byte-order mark, without which Excel saves a user's edits in a legacy code page."""
    return text.encode("utf-8-sig")


def serialize_editable_csv(header: Sequence[str], rows: Iterable[Iterable[object]], separator: str = ",") -> bytes:
    """Return `header` and `rows` as a file for users to edit in Excel, with `separator` between cells."""
    return encode_editable_csv(format_csv(chain([header], rows), separator))


def get_excel_separator() -> str:
    """Return the separator that Excel expects in this computer's locale: ; where the decimal mark is a comma."""
    import locale

    original_locale = locale.setlocale(locale.LC_NUMERIC)
    with contextlib.suppress(locale.Error):
        locale.setlocale(locale.LC_NUMERIC, "")
    decimal_mark = locale.localeconv()["decimal_point"]
    locale.setlocale(locale.LC_NUMERIC, original_locale)
    return ";" if decimal_mark == "," else ","


def recover_collapsed_columns(text: str) -> str:
    """Return `text` as comma-separated CSV if Excel has collapsed its columns, and otherwise unchanged.

    An Excel that separates by semicolons shows planner's comma-separated files in one column. When it saves one, each
    original line becomes a first cell, possibly quoted, and cells that the user added follow after semicolons.
    """
    first_cell, semicolon, _ = text[:10_000].partition("\n")[0].partition(";")
    column_names = first_cell.strip().strip('"').split(",")
    is_quoted = first_cell.startswith('"') and first_cell.count('"') == 2
    if len(column_names) < 2 or "panellist" not in column_names or not (semicolon or is_quoted):
        return text
    try:
        rows = [row or [""] for row in csv.reader(io.StringIO(text, newline=""), delimiter=";")]
        return format_csv(map(unescape_cell, [*next(csv.reader([row[0]])), *row[1:]]) for row in rows)
    except csv.Error:
        return text
