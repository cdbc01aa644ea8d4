"""Conversion between units of concentration."""

import pytest

from planner.domain import units


@pytest.mark.parametrize(
    ("source", "target", "factor"),
    [
        ("ng/L", "mg/L", 1e-6),
        ("ppm", "ppb", 1e3),
        ("ppt", "ppb", 1e-3),
        ("μg l-1", "ng/mL", 1),
        ("mg/m³", "µg/L", 1),
        ("mM", "umol/L", 1e3),
        ("drops", "Drops", 1),
        ("ppb", "µg/L", None),
        ("mg/kg", "mg/L", None),
        ("ppbv", "ppb", None),
    ],
)
def test_conversion_requires_same_basis(source, target, factor):
    assert units.get_conversion_factor(source, target) == factor
