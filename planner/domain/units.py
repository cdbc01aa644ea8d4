"""Recognizing and converting units of concentration.

A unit's basis is what it measures per what, such as mass per volume. Units convert only within one basis: ng/L to
mg/L and ppb to ppm, but not ppm to mg/L, which would need a density.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache

from planner.rounding import round_significant

# Sizes are powers of ten. Keys are normalized spellings.
_PREFIXES = {"f": -15, "p": -12, "n": -9, "u": -6, "mc": -6, "m": -3, "": 0}
_VOLUMES = {"ul": -6, "ml": -3, "cm3": -3, "dl": -1, "100ml": -1, "l": 0, "dm3": 0, "m3": 3}
_MASSES = {"g": 0, "100g": 2, "kg": 3}
# In sensory science, ppt is parts per trillion, not per thousand.
_PARTS = {"ppq": -15, "ppt": -12, "ppb": -9, "ppm": -6}

# Each unit's basis, and its size as a power of ten.
_UNITS: dict[str, tuple[str, int]] = {
    **{
        f"{prefix}{amount}/{per}": (f"{amount}/{basis}", power - size)
        for prefix, power in _PREFIXES.items()
        for amount in ("g", "mol", "l")
        for basis, sizes in (("volume", _VOLUMES), ("mass", _MASSES))
        for per, size in sizes.items()
    },
    **{f"{prefix}m": ("mol/volume", power) for prefix, power in _PREFIXES.items()},
    **{name + kind: (f"parts{kind}", power) for name, power in _PARTS.items() for kind in ("", "v", "w")},
    "%": ("parts", -2),
}


# Units may be spelled out, as in "milligrams per litre". Spaces are removed before matching.
_SYMBOLS_BY_WORD = {
    **{"pico": "p", "nano": "n", "micro": "u", "milli": "m", "kilo": "k", "per": "/"},
    **{"gram": "g", "gramme": "g", "litre": "l", "liter": "l", "mole": "mol", "molar": "m"},
    **{"partspermillion": "ppm", "partsperbillion": "ppb", "partspertrillion": "ppt", "percent": "%"},
}
_UNIT_WORD = re.compile(f"({'|'.join(sorted(_SYMBOLS_BY_WORD, key=len, reverse=True))})s?")

DILUTION = "dilution"
"""A pseudo-unit: the number is a dilution factor of the stock, so a larger number is a lower concentration."""

_SPREADSHEET_RELATIVE_TOLERANCE = 1e-5
# One percent, with a margin for binary rounding.
_PLAN_RELATIVE_TOLERANCE = 0.0100001


@lru_cache(maxsize=4096)
def _normalize_unit(unit: str) -> str:
    """Return the spelling of `unit` that `_UNITS` uses: "Micrograms per litre" and "µg L-1" both give "ug/l"."""
    compact = "".join(unicodedata.normalize("NFKC", unit).casefold().split()).replace("μ", "u")
    symbols = _UNIT_WORD.sub(lambda match: _SYMBOLS_BY_WORD[match[1]], compact)
    return re.sub(r"[·.*]?(l|ml|kg)[-−]1$", r"/\1", symbols)


def is_unit(text: str) -> bool:
    """Return whether `text` is a unit that can be converted."""
    return _normalize_unit(text) in _UNITS


def is_unambiguous_unit(text: str) -> bool:
    """Return whether `text` is a unit even out of context. "M" could also be a sex, and "PM" a time of day."""
    return is_unit(text) and (len(text) > 2 or text == "%" or bool(re.fullmatch("[fpnuµμm]M", text)))


@cache
def get_conversion_factor(source_unit: str, target_unit: str) -> float | None:
    """Return the factor that converts `source_unit` to `target_unit`; None unless they have the same basis.

    An unknown unit converts only to itself.
    """
    source, target = _normalize_unit(source_unit), _normalize_unit(target_unit)
    if source == target:
        return 1
    if source not in _UNITS or target not in _UNITS:
        return None
    (source_basis, source_exponent), (target_basis, target_exponent) = _UNITS[source], _UNITS[target]
    return 10.0 ** (source_exponent - target_exponent) if source_basis == target_basis else None


def convert_concentration(value: float, source_unit: str, target_unit: str) -> float:
    """Return `value`, given in `source_unit`, in `target_unit`. Raise `ValueError` if they do not convert.

    Binary rounding error is removed, so 0.0405 mg/L is exactly 40.5 µg/L.
    """
    factor = get_conversion_factor(source_unit, target_unit)
    if factor is None:
        raise ValueError(f"{source_unit} cannot be converted to {target_unit}")
    return value if factor == 1 else round_significant(value * factor, 14)


def is_same_concentration(first: float, second: float) -> bool:
    """Return whether `first` and `second`, in one unit, differ by no more than a spreadsheet's rounding."""
    return abs(first - second) <= _SPREADSHEET_RELATIVE_TOLERANCE * second


def match_planned_concentration(entered: float, planned: Iterable[float]) -> float | None:
    """Return the concentration in `planned` that is nearest to `entered`, or None unless it is within 1%."""
    nearest = min(planned, key=lambda value: abs(value - entered), default=None)
    return nearest if nearest is not None and abs(nearest - entered) <= _PLAN_RELATIVE_TOLERANCE * nearest else None
