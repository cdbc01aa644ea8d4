"""Converting a stock as it is written, such as '1% w/w', to its odorant's unit."""

import re
from typing import Literal, NamedTuple

from planner.config.numbers import describe_thousands_ambiguity, parse_setting_number
from planner.domain import units
from planner.errors import InvalidInputError
from planner.rounding import round_significant
from planner.text import normalize_name

_NUMBER_WITH_UNIT = re.compile(r"([\d.,'’\s]+(?:[eE][+-]?\d+)?)\s*([^\d\s.,].*)")
# A unit of parts with its qualifier on either side, as in "%w/w" or "vol%".
_PARTS_UNIT = re.compile(r"(?P<before>[a-z/]*?)(?P<parts>%|percent|pp[mbtq])(?P<after>[a-z/]*)")
# For each qualifier, a unit that has the same amount and denominator.
_QUALIFIERS = {
    **dict.fromkeys(("w/w", "m/m", "wt/wt", "w", "wt", "weight", "byweight", "mass", "bymass"), "g/kg"),
    **dict.fromkeys(("w/v", "m/v", "wt/vol"), "g/L"),
    **dict.fromkeys(("v/v", "vol/vol", "v", "vol", "byvolume"), "mL/L"),
}


class Basis(NamedTuple):
    """A unit as `size` times one `amount` (g, mL or mol) of odorant `per` kilogram or litre of solution.

    For example, mg/L is `Basis(0.001, "g", "L")`. `per` is None for a bare ppm or %, which could be either.
    """

    size: float
    amount: str
    per: Literal["kg", "L"] | None


def get_basis(unit: str) -> Basis | None:
    """Return the basis of `unit`; None for a custom unit."""
    match = _PARTS_UNIT.fullmatch(re.sub(r"[\s().-]", "", normalize_name(unit)))
    if match and (reference_unit := _QUALIFIERS.get(match["before"] + match["after"])):
        parts, basis = get_basis(match["parts"]), get_basis(reference_unit)
        return parts and basis and basis._replace(size=parts.size)
    if (size := units.get_conversion_factor(unit, "ppm")) is not None:
        return Basis(size / 1000, "g", None)
    for amount in ("g", "mol", "mL"):
        for per in ("kg", "L"):
            if (size := units.get_conversion_factor(unit, f"{amount}/{per}")) is not None:
                return Basis(size, amount, per)
    return None


def split_stock(text: str) -> tuple[str, str] | None:
    """Return the number and the unit in `text`; None unless it has both."""
    parts = _NUMBER_WITH_UNIT.fullmatch(text) if parse_setting_number(text) is None else None
    return (parts[1].strip(), parts[2]) if parts else None


def convert_stock(text: str, unit: str, density: float | None, molar_mass: float | None) -> float | str:
    """Return the stock `text` in `unit`, taking a litre as a kilogram; or `text` itself, if it has no unit.

    `density` and `molar_mass` are the neat compound's. Raise `InvalidInputError` if it cannot be converted.
    """
    parts = split_stock(text)
    if not parts or (value := parse_setting_number(parts[0])) is None:
        return text
    if ambiguity := describe_thousands_ambiguity(parts[0], ()):
        raise InvalidInputError(ambiguity, "ambiguous_number")
    stock_unit = parts[1]
    if units.get_conversion_factor(stock_unit, unit) is not None:
        return units.convert_concentration(value, stock_unit, unit)
    if solvent := stock_unit.partition(" in ")[2]:
        raise InvalidInputError(
            f"Write only the strength here, and 'solvent: {solvent}' on a line of its own", "solvent_in_stock"
        )
    source, target = get_basis(stock_unit), get_basis(unit)
    if source is None or target is None:
        raise InvalidInputError(
            f"Write a number in {unit}, or in a unit that converts to it, and nothing else", "inconvertible_unit"
        )
    if source.per is None:
        raise InvalidInputError(
            f"{stock_unit} could be by weight or by volume. Write {stock_unit} w/w, {stock_unit} w/v or "
            f"{stock_unit} v/v",
            "ambiguous_stock_unit",
        )
    if source.amount == "mL" and units.get_conversion_factor(unit, "%") == 1:
        raise InvalidInputError(
            "The odorant's % could be by weight or by volume. If it is by volume, write 'unit: % v/v'",
            "ambiguous_odorant_unit",
        )
    value *= source.size / target.size
    if source.amount != target.amount:
        value *= get_grams(source.amount, density, molar_mass) / get_grams(target.amount, density, molar_mass)
    return round_significant(value, 14)


def get_grams(amount: str, density: float | None, molar_mass: float | None) -> float:
    """Return the mass in grams of one `amount` (g, mL or mol) of the neat compound."""
    grams = {"g": 1, "mL": density, "mol": molar_mass}[amount]
    if grams is None:
        setting = "'density' in g/mL" if amount == "mL" else "'molar_mass' in g/mol"
        raise InvalidInputError(
            f"To convert between these units, give the neat compound's {setting} under the odorant",
            "missing_compound_property",
        )
    return grams
