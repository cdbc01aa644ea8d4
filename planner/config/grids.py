"""Grids of values in study.yaml and model files: one number, a list, or a range such as {min, max, points}."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, WrapValidator

from planner.config.document import SettingError, get_type_adapter
from planner.config.fields import EMPTY_VALUE_HINT, PositiveInteger, Section, create_choice_validator
from planner.config.numbers import parse_setting_number, reject_ambiguous_thousands
from planner.errors import InvalidInputError, LimitExceededError
from planner.rounding import round_significant

MAX_POINTS = 2_001


def _parse_constant(raw: Any) -> Any:
    """Return the value of a number, or of a formula without variables such as 1/3 or 20 * log10(0.05)."""
    if not isinstance(raw, str):
        return raw
    if not raw:
        raise InvalidInputError(EMPTY_VALUE_HINT, "empty_value")
    number = parse_setting_number(raw)
    if number is None:
        # Formulas need numpy, which most commands do not load.
        from planner.config.formula import compile_formula

        number = float(compile_formula(raw)({}))
    if not math.isfinite(number):
        raise InvalidInputError("Write a number that is finite", "invalid_number")
    return number


def _check_point_count(point_count: int) -> int:
    if point_count > MAX_POINTS:
        message = f"A grid may have {MAX_POINTS:,} points at most. Use fewer; 100 are plenty"
        raise LimitExceededError(message, "too_many_points")
    return point_count


def _validate_number_list(raw: Any, validate_items: Callable[[Any], tuple[float, ...]]) -> tuple[float, ...]:
    texts = [raw] if isinstance(raw, str) else raw
    is_single = isinstance(texts, list) and len(texts) == 1
    if is_single and re.fullmatch(r"[+-]?\d+([,\s]+[1-9]\d*)+", str(texts[0])):
        raise InvalidInputError(
            "It could be one number or several. Write one as 1.5 or 1500, and several in brackets, as [1, 5]",
            "ambiguous_number",
        )
    numbers = validate_items(texts)
    reject_ambiguous_thousands([str(text) for text in texts], numbers)
    return numbers


NUMBER_LIST = WrapValidator(_validate_number_list)
"""Metadata for `Annotated[tuple[float, ...], ...]` that accepts a list or a single number, unless it is ambiguous."""
ASCENDING = AfterValidator(lambda numbers: tuple(sorted(set(numbers))))
"""Metadata that sorts a list of numbers and removes duplicates."""

Constant = Annotated[float, BeforeValidator(_parse_constant)]
Constants = Annotated[tuple[Constant, ...], Field(min_length=1, max_length=MAX_POINTS), NUMBER_LIST]
PointCount = Annotated[PositiveInteger, AfterValidator(_check_point_count)]


def create_log_grid(low: float, high: float, point_count: int) -> tuple[float, ...]:
    """Return `point_count` values in equal ratios from `low` to `high` inclusive; for one, their geometric mean."""
    if point_count == 1:
        return (math.sqrt(low * high),)
    fractions = (index / (point_count - 1) for index in range(point_count))
    return tuple(round_significant(low * (high / low) ** fraction, 14) for fraction in fractions)


def create_linear_grid(low: float, high: float, point_count: int) -> tuple[float, ...]:
    """Return `point_count` values in equal steps from `low` to `high` inclusive; for one, their mean."""
    if point_count == 1:
        return ((low + high) / 2,)
    # Rounding makes the third step of 0.1 equal to a literal 0.3, as constraints expect. Adding 0.0 removes -0.0.
    decimal_count = 13 - math.floor(math.log10(max(-low, high)))
    values = (low + (high - low) * index / (point_count - 1) for index in range(point_count))
    return tuple(round(value, decimal_count) + 0.0 for value in values)


@dataclass(frozen=True)
class GridSpec(Section):
    """A grid as a file specifies it: either `values`, or `min` and `max` with `points` or `step`."""

    min: Constant | None = None
    max: Constant | None = None
    points: PointCount | None = None
    step: Annotated[Constant, Field(gt=0)] | None = None
    spacing: Annotated[str, create_choice_validator(["linear", "log"])] | None = None
    values: Constants | None = None

    @classmethod
    def from_yaml_value(cls, raw: Any) -> Self:
        """Return the grid that `raw`, a string, a list or a mapping, specifies."""
        mapping = raw if isinstance(raw, dict) else {"values": [""] if raw == "" else raw}
        spec: Self = get_type_adapter(cls).validate_python(mapping)
        return spec

    @property
    def is_range(self) -> bool:
        return (self.min, self.max, self.points, self.step) != (None,) * 4

    def apply_defaults(self, defaults: GridSpec) -> Self:
        """Return a copy with the omitted parts of its range taken from `defaults`. A `step` implies linear spacing."""
        if self.values:
            return self
        return replace(
            self,
            min=defaults.min if self.min is None else self.min,
            max=defaults.max if self.max is None else self.max,
            points=self.points or (None if self.step else defaults.points),
            spacing=self.spacing or (None if self.step else defaults.spacing),
        )

    def compute_values(self) -> tuple[float, ...]:
        """Return `values` in their given order, or the range's points in ascending order; or raise `SettingError`."""
        if self.values and not self.is_range:
            self._check_log_domain(min(self.values))
            return self.values
        low, high = self.min, self.max
        if self.values or low is None or high is None:
            raise SettingError("give either values, or min and max with points or step.", code="invalid_grid")
        self._check_log_domain(low)
        if low > high:
            raise SettingError(f"min ({low:g}) is above max ({high:g}). Swap them.", code="reversed_range")
        if self.points and not self.step:
            point_count = self.points
        elif self.step and not self.points and self.spacing != "log":
            # 1e-9 absorbs rounding error, and the cap prevents an overflow for a tiny step.
            point_count = int(min((high - low) / self.step + 1e-9, 1e18)) + 1
            high = low + (point_count - 1) * self.step
        else:
            raise SettingError(
                "a range needs either points or step, and points if its spacing is log. Give just that one.",
                code="invalid_grid_step",
            )
        if point_count > MAX_POINTS:
            message = f"it has {point_count:,} points, and the limit is {MAX_POINTS:,}. Use fewer."
            raise SettingError(message, code="too_many_points")
        if low == high:
            return (low,)
        create_grid = create_log_grid if self.spacing == "log" else create_linear_grid
        return create_grid(low, high, point_count)

    def _check_log_domain(self, min_value: float) -> None:
        if self.spacing == "log" and min_value <= 0:
            raise SettingError(
                "log spacing needs values above 0. Raise the lowest, or write 'spacing: linear'.",
                code="non_positive_log_grid",
            )


def create_grid_validator(defaults: GridSpec, min_value: float, max_value: float) -> BeforeValidator:
    """Return metadata for `Annotated[tuple[float, ...], ...]` that parses a grid into distinct ascending values.

    `defaults` completes a partial range, and every value must be from `min_value` to `max_value`.
    """

    def parse_grid(raw: Any) -> tuple[float, ...]:
        values = sorted(set(GridSpec.from_yaml_value(raw).apply_defaults(defaults).compute_values()))
        if outliers := [value for value in values if not min_value <= value <= max_value]:
            raise SettingError(
                f"{outliers[-1]:g} will not do. Its values should lie between {min_value:g} and {max_value:g}.",
                code="out_of_range",
            )
        return tuple(values)

    return BeforeValidator(parse_grid)
