"""Reading typed values from a submitted form."""

from starlette.requests import Request

from planner.errors import InvalidInputError
from planner.web.context import get_form

_MAX_INTEGER_DIGITS = 9


def get_optional_field(request: Request, name: str) -> str | None:
    """Return the form field `name` without surrounding whitespace, or None if it is absent or blank."""
    return str(get_form(request).get(name, "")).strip() or None


def get_required_field(request: Request, name: str) -> str:
    """Return the form field `name`, or raise `InvalidInputError` if it is absent or blank."""
    if (value := get_optional_field(request, name)) is None:
        raise InvalidInputError(f"The field '{name}' is empty. Fill it in, and try again.", "missing_field", field=name)
    return value


def get_integer_field(request: Request, name: str) -> int:
    """Return the form field `name` as a non-negative integer, or raise `InvalidInputError`."""
    value = get_required_field(request, name)
    if not (value.isdecimal() and len(value) <= _MAX_INTEGER_DIGITS):
        raise InvalidInputError(f"The field '{name}' must be a whole number.", "invalid_field", field=name)
    return int(value)


def get_list_field(request: Request, name: str) -> list[str]:
    """Return the values of the repeated form field `name` that are not blank."""
    return [text for value in get_form(request).getlist(name) if (text := str(value).strip())]
