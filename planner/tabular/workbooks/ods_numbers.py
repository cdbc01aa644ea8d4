"""Inferring the notation of a numeric ODS cell from its value and the displayed text that is saved with it."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple
from xml.etree.ElementTree import iterparse
from zipfile import ZipFile

from planner.tabular.workbooks.number_formats import NEUTRAL, Notation, create_notation, create_numeric_cell
from planner.text import normalize_text

_NUMBER, _STYLE = (f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("datastyle", "style"))
_DISPLAYED_NUMBER = re.compile(
    r"(?P<prefix>1 ?(?::|in) ?|\D*?)"
    r"(?:(?P<fraction>(?:\d+ )?\d+ ?/ ?\d+)"
    r"|(?P<digits>[.,]?\d+(?:[.,'’ ]\d+)*[.,]?)(?:[eE](?P<exponent>[+-]?\d{1,3}))?)"
    r"(?P<suffix>.*)"
)


class NumberStyles(NamedTuple):
    """What the displayed text of a cell cannot show about its format.

    `scales` holds 1, and every factor by which a format of the workbook multiplies its values. `literal_styles` are
    the names of the cell styles that add a word or a symbol to every number.
    """

    scales: frozenset[float]
    literal_styles: frozenset[str]


def read_number_styles(archive: ZipFile) -> NumberStyles:
    """Return the number styles of a workbook, which precede its tables."""
    scales, literal_formats, format_names = {1.0}, set(), {}
    for part in {"styles.xml", "content.xml"}.intersection(archive.namelist()):
        with archive.open(part) as content:
            for _, element in iterparse(content):
                if element.tag.endswith("}table-row"):
                    break
                if divisor := float(element.get(_NUMBER + "display-factor", 0)):
                    scales.add(1 / divisor)
                name = element.get(_STYLE + "name", "")
                if element.tag == _STYLE + "style":
                    format_names[name] = element.get(_STYLE + "data-style-name")
                is_unconditional = element.tag == _NUMBER + "number-style" and element.find(_STYLE + "map") is None
                if is_unconditional and re.search(r"[\w%]", "".join(element.itertext())):
                    literal_formats.add(name)
    literal_styles = (name for name, format_name in format_names.items() if format_name in literal_formats)
    return NumberStyles(frozenset(scales), frozenset(literal_styles))


@lru_cache(maxsize=4096)
def read_numeric_cell(
    value: float, displayed: str, is_percentage: bool, has_literal: bool, scales: frozenset[float]
) -> str:
    """Return the text of a numeric cell. `has_literal` is whether its style is one of `NumberStyles.literal_styles`."""
    notation: Notation | None = Notation(suffix="%", scale=100) if is_percentage else NEUTRAL
    if displayed.strip("#"):
        notation = infer_notation(value, displayed, [100] if is_percentage else scales)
        if notation is None and is_percentage != ("%" in displayed):
            # The cell's type and its format disagree.
            notation = infer_notation(value, displayed, scales if is_percentage else [100])
    if has_literal and notation == NEUTRAL:
        # The program that wrote the file did not apply the format to the displayed text.
        return create_numeric_cell(value, None, "a number format that adds text to it")
    return create_numeric_cell(value, notation, f"a number format that displays it as '{displayed[:60]}'")


def infer_notation(value: float, displayed: str, scales: Collection[float]) -> Notation | None:
    """Return the notation under which `value` is `displayed`, given the `scales` that the cell's format could have.

    Return None unless exactly one scale makes the digits a rounding of the value.
    """
    parts = _DISPLAYED_NUMBER.fullmatch(normalize_text(displayed))
    if parts is None:
        return None
    matching_scales = [scale for scale in scales if _is_rounding_of(parts, abs(value) * scale)]
    if not matching_scales and (denominator := (parts["fraction"] or "").removeprefix("1/")).isdecimal():
        return create_notation("1/", parts["suffix"]) if abs(int(denominator) - value) <= 0.5 else None
    notation = create_notation(parts["prefix"], parts["suffix"])
    if notation == NEUTRAL and 1 in matching_scales:
        return notation
    return notation._replace(scale=matching_scales[0]) if len(matching_scales) == 1 else None


def _is_rounding_of(parts: re.Match[str], value: float) -> bool:
    """Return whether the digits in `parts` are `value` rounded, with either a decimal point or a decimal comma."""
    if parts["fraction"]:
        *integer_part, numerator, denominator = map(int, re.findall(r"\d+", parts["fraction"]))
        return denominator > 0 and abs((sum(integer_part) - value) * denominator + numerator) <= 1
    integer = float(re.sub(r"\D", "", parts["digits"]))
    decimals = re.search(r"[.,](\d+)$", parts["digits"])
    decimal_counts = {len(decimals[1]) if decimals else 0}
    if decimal_counts == {3}:
        # The last mark may separate thousands.
        decimal_counts.add(0)
    steps = (float(f"1e{int(parts['exponent'] or 0) - count}") for count in decimal_counts)
    return any(abs(integer * step - value) <= 0.5 * step + 1e-9 * value for step in steps)
