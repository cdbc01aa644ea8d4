"""Parsers for the values of a threshold query, in the notations that users type."""

import re
from collections.abc import Mapping

from planner.config.numbers import describe_thousands_ambiguity, parse_setting_number
from planner.domain.units import convert_concentration, get_conversion_factor
from planner.hints import format_parameter
from planner.services.parameter_checks import build_value_error


def parse_threshold_definition(definition: str) -> float | None:
    """Return the detection probability that `definition` names, such as 0.75 for "75%", or None for d' = 1."""
    text = "".join(definition.casefold().split())
    if re.fullmatch(r"d(['’]|-?prime)?(=?1)?", text):
        return None
    if match := re.fullmatch(r"(?P<number>\d*[.,]?\d+)(?P<percent_sign>%?)", text):
        number = float(match["number"].replace(",", "."))
        probability = number / 100 if match["percent_sign"] or number > 1 else number
        if 0.001 <= probability <= 0.999:
            return probability
    raise build_value_error(
        "definition", definition, "give a share detected from 0.1% to 99.9%, such as 75%, or d-prime"
    )


def parse_percentile(text: str) -> float:
    """Return the percentage, from 0.1 to 99.9, that `text` names: "5", "5%" or "5th".

    A bare number below 1 is rejected, because it could be a percentage or a proportion.
    """
    if match := re.fullmatch(r"\s*(?P<number>\d*[.,]?\d+)\s*(?P<suffix>%|th|st|nd|rd)?\s*", text):
        percent = float(match["number"].replace(",", "."))
        if 0 < percent < 1 and not match["suffix"]:
            remedy = f"could be {percent:g}% or {percent * 100:g}%. Write it with a % sign"
            raise build_value_error("percentile", text, remedy, "ambiguous_value")
        if 0.1 <= percent <= 99.9:
            return percent
    raise build_value_error("percentile", text, "give a percentage of people from 0.1% to 99.9%, such as 5")


def parse_concentration_by_odorant(
    parameter: str, text: str | None, unit_by_odorant: Mapping[str, str]
) -> dict[str, float]:
    """Return the concentration in `text`, such as "5" or "5 ng/L", in the unit of each odorant.

    The result is empty if `text` is None. The unit may be omitted only if all the units in `unit_by_odorant` are
    equivalent. Errors name `parameter`.
    """
    if text is None:
        return {}
    number, stated_unit = _parse_quantity(parameter, text)
    source_unit = stated_unit or next(iter(unit_by_odorant.values()))
    odorant_hint = format_parameter("odorant")
    for odorant, unit in unit_by_odorant.items():
        factor = get_conversion_factor(source_unit, unit)
        if not stated_unit and factor != 1:
            remedy = (
                f"the odorants are in different units ({source_unit} and {unit}). Write the unit too, or "
                f"choose one with {odorant_hint}"
            )
            raise build_value_error(parameter, text, remedy, "missing_unit")
        if factor is None:
            remedy = f"{odorant} is in {unit}, and {source_unit} does not convert to it. Give it in {unit}"
            if len(unit_by_odorant) > 1:
                remedy += f", or choose another with {odorant_hint}"
            raise build_value_error(parameter, text, remedy, "incompatible_unit")
    return {odorant: convert_concentration(number, source_unit, unit) for odorant, unit in unit_by_odorant.items()}


def _parse_quantity(parameter: str, text: str) -> tuple[float, str | None]:
    """Return the positive number in `text`, and the unit that follows it, if any."""
    if match := re.fullmatch(r"\s*(?P<number>[\d.,]+(?:[eE][+-]?\d+)?)\s*(?P<unit>[^\d\s.,].*?)?\s*", text):
        try:
            number = parse_setting_number(match["number"])
        except ValueError as error:
            raise build_value_error(parameter, text, str(error).removesuffix(".")) from None
        if ambiguity := describe_thousands_ambiguity(match["number"], ()):
            raise build_value_error(parameter, text, ambiguity.removesuffix("."), "ambiguous_value")
        if number is not None and 1e-30 <= number <= 1e30:
            return number, match["unit"]
    raise build_value_error(parameter, text, 'give a concentration above 0, such as 5, or with its unit: "5 ng/L"')
