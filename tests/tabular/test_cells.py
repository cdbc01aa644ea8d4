"""The error codes of the cell parsers. Their accepted inputs are tested through whole sheets, with `ingest`."""

import pytest

from planner.errors import InvalidInputError
from planner.tabular import cells


@pytest.mark.parametrize(
    ("parse", "text", "code"),
    [
        (cells.parse_response, "maybe", "invalid_response"),
        (cells.parse_protocol, "duo-trio", "unknown_protocol"),
        (cells.reject_error_value, "#N/A", "spreadsheet_error_value"),
        (cells.reject_error_value, cells.UNCALCULATED_FORMULA, "uncalculated_formula"),
        (lambda text: cells.parse_positive_integer(text, "trial"), "0", "invalid_integer"),
        (lambda text: cells.resolve_number(cells.parse_number(text), "", ";"), "1,000", "ambiguous_number"),
    ],
)
def test_invalid_cell_is_rejected(parse, text, code):
    with pytest.raises(InvalidInputError) as caught:
        parse(text)
    assert caught.value.code == code
