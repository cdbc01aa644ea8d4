"""Applying Excel number formats, which can change what a concentration means.

Under the format `0.0," ppm"`, the value 3000 is displayed as 3.0 ppm. A format adds a unit, a scale or nothing, or is
not understood. It has up to four sections, for positive numbers, negative numbers, zero and text.
"""

import operator
import re
from functools import lru_cache
from typing import NamedTuple

from planner.domain.units import is_unambiguous_unit
from planner.tabular import cells
from planner.tabular.cells import WorkbookCell
from planner.text import normalize_text

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|general|e[+-]|(?<=[0#?])/[1-9]\d*|.', re.IGNORECASE | re.DOTALL)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)\s*([+-]?\d*\.?\d+(?:[eE][+-]?\d+)?)\]")
_COMPARISONS = {
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt},
    **{">=": operator.ge, "=": operator.eq, "<>": operator.ne},
}
_PLACEHOLDER = re.compile(r"[0#?@]|general|/\d+", re.IGNORECASE)
_NUMBER_SYNTAX = re.compile(r"[.,/]|e[+-]", re.IGNORECASE)
_DILUTION_PREFIX = re.compile(r"1 ?(?:[:/]|in)|[x×]")


class Notation(NamedTuple):
    """A value is displayed as `prefix`, the value times `scale`, and `suffix`."""

    prefix: str = ""
    suffix: str = ""
    scale: float = 1


NEUTRAL = Notation()
"""The notation of a bare number, which has no literal and no scale."""


class _Section(NamedTuple):
    """One of a format code's sections. `notation` is None if it is not understood; `is_text` if it holds an @."""

    notation: Notation | None
    condition: tuple[str, float] | None
    is_text: bool


def create_notation(prefix: str, suffix: str, scale: float = 1) -> Notation:
    """Return the notation with these literals, less the padding, sign or enclosing parentheses of the number."""
    prefix, suffix = normalize_text(prefix), normalize_text(suffix)
    if prefix == "(" and ")" in suffix:
        prefix, suffix = "", "".join(suffix.rsplit(")", 1)).strip()
    return Notation("" if prefix in ("+", *cells.DASHES) else prefix, suffix, scale)


def create_numeric_cell(value: float, notation: Notation | None = NEUTRAL, description: str = "") -> str:
    """Return the text of a numeric cell, at full precision. `description` names its format for an error message.

    A unit becomes part of the text. Any other literal is stored in a `WorkbookCell`, because it is harmless in
    a column of trial numbers or answers and matters only in a concentration.
    """
    text = f"{value:.15g}"
    if notation == NEUTRAL:
        return WorkbookCell(text, text) if "." in text else text
    if notation is None:
        return WorkbookCell(text, None, description)
    displayed = _add_literals(text if notation.scale == 1 else f"{value * notation.scale:.14g}", notation)
    has_unit = displayed and not notation.prefix and is_unambiguous_unit(notation.suffix)
    return WorkbookCell(displayed if displayed and has_unit else text, displayed, description)


def apply_number_format(value: float | str, format_code: str | None) -> str:
    """Return the text of a cell that holds `value` under an Excel `format_code`, which is None if it is unknown."""
    description = f"the number format {format_code}" if format_code else "a built-in or conditional number format"
    sections = _parse_format_code(format_code) if format_code is not None else (_Section(None, None, False),)
    if not isinstance(value, str):
        return create_numeric_cell(value, _select_notation(value, sections), description)
    if is_neutral_format(format_code) or (number := cells.parse_number(normalize_text(value))) is None or number.unit:
        return value
    # Text is displayed without the literals of the numeric sections, although they may be meant for it.
    text_notation = sections[-1].notation if sections[-1].is_text else None
    if text_notation and text_notation != NEUTRAL:
        return WorkbookCell(number.text, _add_literals(number.text, text_notation), description, is_numeric=False)
    is_neutral = _select_notation(number.candidates[0], sections) == NEUTRAL
    return value if is_neutral else WorkbookCell(number.text, None, description, is_numeric=False)


@lru_cache(maxsize=1024)
def is_neutral_format(format_code: str | None) -> bool:
    """Return whether `format_code` displays every value as a bare number."""
    return format_code is not None and all(part.notation == NEUTRAL for part in _parse_format_code(format_code))


def _add_literals(number_text: str, notation: Notation) -> str | None:
    """Return `number_text` with the literals of `notation`; None unless they are a unit or mark a dilution."""
    prefix, suffix, scale = notation
    if prefix and not _DILUTION_PREFIX.fullmatch(prefix):
        return None
    displayed = f"{prefix}{number_text}{'' if suffix in ('%', '-fold') else ' '}{suffix}".strip()
    if parsed := cells.parse_number(displayed):
        return displayed if parsed.unit else None
    return displayed if scale == 1 and cells.parse_dilution(displayed) else None


def _select_notation(value: float, sections: tuple[_Section, ...]) -> Notation | None:
    """Return the notation of the section that displays `value`; None if there is none, or it is not understood."""
    numeric = [section for section in sections if not section.is_text] or sections
    # Without explicit conditions, two sections split at >= 0, and three are for positive, negative and zero values.
    default_conditions = {1: [], 2: [(">=", 0.0)]}.get(len(numeric), [(">", 0.0), ("<", 0.0)])
    for index, section in enumerate(numeric):
        condition = section.condition or (default_conditions[index] if index < len(default_conditions) else None)
        if condition is None or _COMPARISONS[condition[0]](value, condition[1]):
            return section.notation
    return None


@lru_cache(maxsize=1024)
def _parse_format_code(format_code: str) -> tuple[_Section, ...]:
    """Return the sections of `format_code`, which semicolons separate."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(format_code):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return tuple(map(_parse_section, sections))


def _parse_section(tokens: list[str]) -> _Section:
    """Return the section that consists of `tokens`."""
    condition = next(((match[1], float(match[2])) for match in map(_CONDITION.fullmatch, tokens) if match), None)
    indexes = [index for index, token in enumerate(tokens) if _PLACEHOLDER.fullmatch(token)]
    if not indexes:
        return _Section(NEUTRAL if create_notation(_join_literals(tokens), "") == NEUTRAL else None, condition, False)
    start, end = indexes[0], indexes[-1] + 1
    start -= tokens[start - 1 : start] == ["."]
    while tokens[end : end + 1] in (["."], [","]):
        end += 1
    digits = tokens[start:end]
    embedded = [token for token in digits if not _PLACEHOLDER.fullmatch(token) and not _NUMBER_SYNTAX.fullmatch(token)]
    # A comma that no digit follows divides by 1000, and each percent sign multiplies by 100.
    comma_count = sum(map(len, re.findall(r",+(?![,0#?])", "".join(digits))))
    scale = 100 ** tokens.count("%") / 1000**comma_count
    notation = create_notation(_join_literals(tokens[:start]), _join_literals(tokens[end:]), scale)
    is_understood = not _join_literals(embedded).strip(" '’\xa0\u202f")
    return _Section(notation if is_understood else None, condition, "@" in tokens)


def _join_literals(tokens: list[str]) -> str:
    """Return the text that `tokens` display. Padding, fill, colours, conditions and locales display none."""
    literals = []
    for token in tokens:
        if token.startswith("[$"):
            literals.append(token[2:-1].partition("-")[0])
        elif token[0] in '"\\':
            literals.append(token[1:].removesuffix('"'))
        elif token[0] not in "_*[":
            literals.append(token)
    return "".join(literals)
