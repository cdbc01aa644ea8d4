"""Formatting numbers for messages."""

import pytest

from planner.formatting import format_concentration


@pytest.mark.parametrize(
    ("value", "significant_figures", "expected"),
    [
        (1093.5, 6, "1093.5"),
        (1093.5, 3, "1090"),
        (5e-5, 6, "0.00005"),
        (2e6, 6, "2000000"),
        (3e-12, 3, "3e-12"),
        (0, 6, "0"),
    ],
)
def test_format_concentration(value, significant_figures, expected):
    assert format_concentration(value, significant_figures) == expected
