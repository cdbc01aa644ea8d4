"""The number formats and formulas of an XLSX workbook's cells, which calamine does not expose.

Tags are matched in any namespace, since Strict Open XML differs from the usual kind only in its namespaces.
"""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import fromstring, iterparse
from zipfile import ZipFile

from planner.tabular.workbooks.number_formats import is_neutral_format

# Built-in formats have an ID and no code. Those that are not listed show a currency or depend on the locale.
_NEUTRAL_IDS = (0, 1, 2, 3, 4, 11, 12, 13, 37, 38, 39, 40, 41, 43, 48, 49)
_DATE_IDS = (*range(14, 23), 45, 46, 47)
_BUILT_IN_FORMATS = dict.fromkeys(_NEUTRAL_IDS, "General") | dict.fromkeys(_DATE_IDS, "yy") | {9: "0%", 10: "0.00%"}
_DATE_FORMAT = re.compile(r"[ydh][ymdhs\\/:. -]*(?:;@)?|m+[\\/:. -]+[ymdhs\\/:. -]*(?:;@)?", re.IGNORECASE)
_REFERENCE = re.compile(r"\$?([A-Z]*)\$?(\d*)")


class Styles(NamedTuple):
    """The workbook's formats that are neither neutral nor dates.

    `format_codes` maps a cell's style index to its code, or to None if the code is unknown. `conditional_indexes`
    are the indexes of the styles of conditional formatting.
    """

    format_codes: dict[int, str | None]
    conditional_indexes: set[int]


class CellMetadata(NamedTuple):
    """A cell with a value or a formula. `line` counts from 1, and `column` from 0."""

    line: int
    column: int
    format_code: str | None
    has_formula: bool
    has_value: bool


def read_styles(part: bytes) -> Styles:
    """Return the styles in `part`, the content of styles.xml."""
    root = fromstring(part)
    codes = _BUILT_IN_FORMATS | {
        int(element.get("numFmtId", "0")): element.get("formatCode", "")
        for element in root.iterfind("{*}numFmts/{*}numFmt")
    }
    cell_codes = (codes.get(int(style.get("numFmtId", "0"))) for style in root.iterfind("{*}cellXfs/{*}xf"))
    return Styles(
        {index: code for index, code in enumerate(cell_codes) if _can_alter_number(code)},
        {
            index
            for index, style in enumerate(root.iterfind("{*}dxfs/{*}dxf"))
            if any(_can_alter_number(element.get("formatCode")) for element in style.iterfind("{*}numFmt"))
        },
    )


def get_worksheet_paths(archive: ZipFile, workbook_path: str) -> dict[str, str]:
    """Return the path in `archive` of each worksheet of the part at `workbook_path`, by the worksheet's name."""
    directory, filename = posixpath.split(workbook_path)
    relationships = fromstring(archive.read(posixpath.join(directory, "_rels", f"{filename}.rels")))
    targets = {element.get("Id"): element.get("Target", "") for element in relationships}
    return {
        sheet.get("name", ""): posixpath.normpath(posixpath.join(directory, targets[value])).lstrip("/")
        for sheet in fromstring(archive.read(workbook_path)).iterfind("{*}sheets/{*}sheet")
        for name, value in sheet.items()
        if name.endswith("}id")
    }


def read_cell_metadata(archive: ZipFile, worksheet_path: str, styles: Styles) -> Iterator[CellMetadata]:
    """Yield the cells of a worksheet that have a formula, or a format that is among `styles`.

    Rules of conditional formatting are not evaluated: where one could change the number format, it is unknown.
    """
    ranges = _read_conditional_ranges(archive, worksheet_path, styles) if styles.conditional_indexes else []
    line = 0
    with archive.open(worksheet_path) as content:
        for _, row in iterparse(content):
            if not row.tag.endswith("}row"):
                continue
            namespace, line, column = row.tag.removesuffix("row"), int(row.get("r", line + 1)), -1
            for cell in row.iterfind(namespace + "c"):
                column = parse_column(reference.rstrip("0123456789")) if (reference := cell.get("r")) else column + 1
                format_code = styles.format_codes.get(int(cell.get("s", "0")), "General")
                if any(line in lines and column in columns for lines, columns in ranges):
                    format_code = None
                has_formula = cell.find(namespace + "f") is not None
                if has_formula or (format_code != "General" and len(cell)):
                    has_value = cell.get("t", "n") != "n" or bool(cell.findtext(namespace + "v"))
                    yield CellMetadata(line, column, format_code, has_formula, has_value)
            row.clear()


def _can_alter_number(format_code: str | None) -> bool:
    """Return whether `format_code` is neither neutral nor a date, whose cells calamine does not read as numbers."""
    return not is_neutral_format(format_code) and not _DATE_FORMAT.fullmatch(format_code or "")


def _read_conditional_ranges(archive: ZipFile, worksheet_path: str, styles: Styles) -> list[tuple[range, range]]:
    """Return the lines and columns of each range to which a rule applies one of `styles.conditional_indexes`."""
    ranges: list[tuple[range, range]] = []
    with archive.open(worksheet_path) as content:
        for _, element in iterparse(content):
            if element.tag.endswith("}row"):
                element.clear()
            elif element.tag.endswith("}conditionalFormatting") and any(
                int(rule.get("dxfId", "-1")) in styles.conditional_indexes for rule in element
            ):
                ranges += map(_parse_range, element.get("sqref", "").split())
    return ranges


def _parse_range(reference: str) -> tuple[range, range]:
    """Return the lines and columns of a `reference` such as B2:C9, B2 or B:B."""
    corners = [match.groups() for part in reference.split(":") if (match := _REFERENCE.match(part))]
    (left, top), (right, bottom) = corners[0], corners[-1]
    columns = range(parse_column(left or "A"), parse_column(right or "XFD") + 1)
    return range(int(top or 1), int(bottom or 2**20) + 1), columns


def parse_column(letters: str) -> int:
    """Return the index of the column with these `letters`: 0 for A, and 26 for AA."""
    index = 0
    for letter in letters:
        index = 26 * index + ord(letter) - 64
    return index - 1
