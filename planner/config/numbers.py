"""Parsing numbers in study.yaml and model files, with either decimal mark and any thousands separator.

Text that could mean two different numbers, such as "1,000", is rejected.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from planner.errors import InvalidInputError

NUMBER_HINT = "Write a plain number such as 10 or 0.5, with no unit or colon"
INTEGER_HINT = "Write a whole number such as 8, and nothing else"

_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+(?:[eE][+-]?\d+)?")
# Groups: the integer part, its thousands separator, and the decimals.
_GROUPED_NUMBER = re.compile(r"([+-]?[1-9]\d{0,2}([,.'’\s])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
# A trailing zero, as in 1.500, suggests a thousands separator, unless other numbers also have three decimals.
_THOUSANDS_POINT = re.compile(r"[+-]?[1-9]\d{0,2}\.\d\d0")
_THREE_DECIMALS = re.compile(r"[+-]?0\.\d{3}")


def parse_setting_number(text: str) -> float | None:
    """Return the number in `text`, or None if it is not one. Raise `InvalidInputError` if its comma is ambiguous."""
    text = text.replace("−", "-")
    try:
        return float(text)
    except ValueError:
        grouped, has_decimal_comma = _GROUPED_NUMBER.fullmatch(text), _DECIMAL_COMMA.fullmatch(text)
    if grouped and has_decimal_comma:
        raise InvalidInputError(_describe_ambiguous_mark(text, "comma"), "ambiguous_number")
    if grouped:
        integer_part, thousands_separator, decimals = grouped.groups()
        return float(f"{integer_part.replace(thousands_separator, '')}.{decimals or 0}")
    return float(text.replace(",", ".")) if has_decimal_comma else None


def describe_thousands_ambiguity(text: str, sibling_values: Sequence[object]) -> str | None:
    """Return a message if the point in `text`, such as "10.000", may be a thousands separator; otherwise None.

    `sibling_values` are the other values in its mapping, which show the author's style of writing numbers.
    """
    siblings = [value for value in sibling_values if isinstance(value, str)]
    if any(map(_DECIMAL_COMMA.fullmatch, siblings)):
        is_ambiguous = bool(re.fullmatch(r"[+-]?[1-9]\d{0,2}\.\d{3}", text))
    else:
        is_ambiguous = bool(_THOUSANDS_POINT.fullmatch(text)) and not any(map(_THREE_DECIMALS.fullmatch, siblings))
    return _describe_ambiguous_mark(text, "point") if is_ambiguous else None


def reject_ambiguous_thousands(texts: Sequence[str], numbers: Sequence[float]) -> None:
    """Reject a list such as [100, 500, 1.000], which is sorted only if its points are thousands separators.

    `numbers` are the values of `texts` with decimal points.
    """
    if _is_increasing(numbers):
        return
    as_thousands = [
        number * 1000 if _THOUSANDS_POINT.fullmatch(text) else number
        for text, number in zip(texts, numbers, strict=True)
    ]
    if any(_is_increasing(as_thousands[::step]) and not _is_increasing(numbers[::step]) for step in (1, -1)):
        text = next(filter(_THOUSANDS_POINT.fullmatch, texts))
        raise InvalidInputError(f"'{text}' will not do. {_describe_ambiguous_mark(text, 'point')}", "ambiguous_number")


def describe_comma_ambiguity(items: Sequence[str], is_unspaced: Sequence[bool], expects_order: bool) -> str | None:
    """Return a message if some commas of a YAML list such as [1,5, 4,5] may be parts of numbers; otherwise None.

    `is_unspaced[i]` is whether the comma after `items[i]` has no space after it. `expects_order` is whether such a
    list is normally sorted.
    """
    # A group is a sequence of items that are joined by commas without spaces.
    groups = [[item] for item in items[:1]]
    for item, joins_previous in zip(items[1:], is_unspaced, strict=True):
        if joins_previous:
            groups[-1].append(item)
        else:
            groups.append([item])
    remedy = "Write decimals with a point, thousands with no mark, and a space after every comma: [1.5, 4, 1000]"
    for group in groups:
        text = ",".join(group)
        is_valid_number = _DECIMAL_COMMA.fullmatch(text) or _GROUPED_NUMBER.fullmatch(text)
        if len(groups) > 1 and len(group) > 1 and is_valid_number:
            return f"'{text[:60]}' could be one number or {len(group)}. {remedy}"
        if zero_padded := re.search(r"(?<![^,])[+-]?(0|[1-9]\d*),0\d+", text):
            return f"'{zero_padded[0][:60]}' could be one number or 2. {remedy}"
        if expects_order and len(group) > 3 and re.fullmatch(r"\d+(,\d+)*", text):
            numbers = [float(item) for item in group]
            if sorted(numbers) not in (numbers, numbers[::-1]):
                return f"the numbers in '{text[:60]}' are out of order, so some commas may be decimal. {remedy}"
    return None


def _is_increasing(numbers: Sequence[float]) -> bool:
    return all(first < second for first, second in pairwise(numbers))


def _describe_ambiguous_mark(text: str, mark_name: str) -> str:
    as_decimal = float(text.replace(",", "."))
    return f"Its {mark_name} could mark decimals or thousands. Write {as_decimal:g} or {as_decimal * 1000:g}"
