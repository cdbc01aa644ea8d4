"""Pydantic annotations that parse a model file's stimuli and parameters into `Axis`, and its `ResponseSet`."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any

from pydantic import Field

from planner.config.document import SettingError, get_type_adapter
from planner.config.fields import NonEmptyText, PositiveInteger, create_parser_schema
from planner.config.grids import MAX_POINTS, Constant, GridSpec
from planner.config.numbers import parse_setting_number, reject_ambiguous_thousands
from planner.models.spec import Axis, ResponseSet

_MAX_MAGNITUDE = 1e15

_Weights = Annotated[tuple[Constant, ...], Field(min_length=1, max_length=MAX_POINTS)]
_ResponseTexts = Annotated[tuple[NonEmptyText, ...], Field(min_length=2, max_length=MAX_POINTS)]


@dataclass(frozen=True)
class _StimulusGrid(GridSpec):
    LARGE_NUMBER_KEYS = ("min", "max", "points", "step", "values")

    def to_axis(self) -> Axis:
        """Return the axis with an empty name. The name is the grid's key, which the caller knows."""
        values = tuple(sorted(self.compute_values()))
        if max(-values[0], values[-1]) > _MAX_MAGNITUDE:
            message = "Write a number between -1e15 and 1e15, in a larger unit if need be."
            raise SettingError(message, code="out_of_range")
        if duplicates := [first for first, second in pairwise(values) if first == second]:
            message = f"it holds {duplicates[0]:g} twice. Keep only one, and write decimals with a point."
            raise SettingError(message, code="duplicate_value")
        return Axis("", values, is_log=self.spacing == "log", is_range=self.is_range)


def _parse_prior(raw: Any) -> Any:
    """Return a formula's text unchanged, or a list as a tuple of weights."""
    return raw if isinstance(raw, str) else get_type_adapter(_Weights).validate_python(raw)


@dataclass(frozen=True)
class _ParameterGrid(_StimulusGrid):
    prior: Annotated[Any, create_parser_schema(_parse_prior)] = None
    scale: Annotated[Constant, Field(gt=0, le=_MAX_MAGNITUDE)] | None = None
    search_every: Annotated[PositiveInteger, Field(le=MAX_POINTS)] = 1

    def to_axis(self) -> Axis:
        """Return the unnamed axis. A prior that is a formula stays text until all parameters are declared."""
        prior, values = self.prior, self.compute_values()
        axis = super().to_axis()
        if isinstance(prior, tuple):
            if len(prior) != len(values) or min(prior) < 0 or not any(prior):
                message = f"give {len(values)} weights, one for each value, none negative and not all 0."
                raise SettingError(message, "prior", code="invalid_prior_weights")
            # The axis sorts its values, and the weights must follow them.
            prior = tuple(weight for _, weight in sorted(zip(values, prior, strict=True)))
        return axis._replace(prior=prior, scale=self.scale, search_every=self.search_every)


def parse_response_list(texts: list[str], *keys: str) -> ResponseSet:
    """Return numeric responses if all `texts` are numbers, and otherwise named ones. Errors are located at `keys`."""
    if len({text.casefold() for text in texts}) < len(texts):
        raise SettingError("a response is listed twice. Keep only one.", *keys, code="duplicate_value")
    numbers = [number for number in map(parse_setting_number, texts) if number is not None]
    if len(numbers) < len(texts):
        return ResponseSet(tuple(texts))
    reject_ambiguous_thousands(texts, numbers)
    if not all(-_MAX_MAGNITUDE <= first < second <= _MAX_MAGNITUDE for first, second in pairwise(numbers)):
        raise SettingError("numeric responses must rise. List the lowest first.", *keys, code="unsorted_responses")
    return ResponseSet(tuple(numbers))


def _parse_responses(raw: Any) -> ResponseSet:
    """Return the responses in a list, or the bins whose centres a range gives."""
    if not isinstance(raw, dict):
        return parse_response_list(list(get_type_adapter(_ResponseTexts).validate_python(raw)))
    bin_grid = _StimulusGrid.from_yaml_value(raw)
    if not bin_grid.is_range:
        raise SettingError("give a list of responses, or min and max with points or step.", code="invalid_grid")
    return ResponseSet(bin_grid.to_axis().values, is_binned=True)


StimulusField = Annotated[Axis, create_parser_schema(lambda raw: _StimulusGrid.from_yaml_value(raw).to_axis())]
ParameterField = Annotated[Axis, create_parser_schema(lambda raw: _ParameterGrid.from_yaml_value(raw).to_axis())]
ResponsesField = Annotated[ResponseSet, create_parser_schema(_parse_responses)]
