"""Parsing dates, and resolving the order of day and month."""

import pytest

from planner.errors import InvalidInputError
from planner.tabular import dates


@pytest.mark.parametrize(
    "text",
    [
        *("2026-03-15", "2026/3/15", "15.03.2026", "3/15/26", "15-Mar-26", "15 March 2026", "15. März 2026"),
        *("March 15, 2026", "Sun, 15th March 2026", "2026-03-15T09:30:00Z", "3/15/2026 9:30 PM", "20260315", "46096"),
    ],
)
def test_date_formats_are_parsed(text):
    assert dates.resolve_dates([text]) == {text: "2026-03-15"}


@pytest.mark.parametrize("text", ["2026-02-30", "13/13/2026", "1.5", "15 Tests 2026", "1.2.3", "5 March", "123456"])
def test_invalid_dates_are_omitted(text):
    assert dates.resolve_dates([text]) == {}


@pytest.mark.parametrize(
    ("other_cells", "known_dates", "expected"),
    [
        ([], [], None),
        (["13/04/2026"], [], "2026-04-03"),
        (["04/13/2026"], [], "2026-03-04"),
        (["13/04/2026", "04/13/2026"], [], None),
        (["2026-04-13", "04/04/2026"], [], None),
        ([], ["2026-03-04"], "2026-03-04"),
    ],
)
def test_column_resolves_day_month_order(other_cells, known_dates, expected):
    assert dates.resolve_dates(["03/04/2026", *other_cells], known_dates).get("03/04/2026") == expected


@pytest.mark.parametrize(("text", "code"), [("03/04/2026", "ambiguous_date"), ("soon", "invalid_date")])
def test_parse_date_names_rejected_parameter(text, code):
    with pytest.raises(InvalidInputError) as caught:
        dates.parse_date(text, "since")
    assert (caught.value.code, caught.value.details["parameter"]) == (code, "since")
