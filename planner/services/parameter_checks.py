"""Checks on combinations of parameters, shared by the services and the interfaces."""

import math

from planner.errors import InvalidInputError
from planner.hints import format_parameter


def reject_parameters(reason: str, /, **parameters: object) -> None:
    """Raise `InvalidInputError` for the first of `parameters` that is set, that is, neither None nor False.

    `reason` completes a sentence that starts with the parameter's name, and has no final full stop.
    """
    for name, value in parameters.items():
        if value is not None and value is not False:
            raise InvalidInputError(f"{format_parameter(name)} {reason}.", "incompatible_parameter", parameter=name)


def build_value_error(parameter: str, value: object, remedy: str, code: str = "invalid_value") -> InvalidInputError:
    """Return the error for an unusable `value` of `parameter`. `remedy` has no final full stop."""
    return InvalidInputError(f"{format_parameter(parameter, value)}: {remedy}.", code, parameter=parameter, value=value)


def reject_non_finite(**parameters: float | None) -> None:
    """Raise `InvalidInputError` for the first of `parameters` that is NaN or infinite."""
    for name, value in parameters.items():
        if value is not None and not math.isfinite(value):
            raise build_value_error(name, value, "give a plain number")
