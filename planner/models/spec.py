"""`ModelSpec`, the validated description of a model from a model file or a Python function, and its parts."""

import math
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from planner.config.formula import Formula
from planner.errors import InvalidInputError
from planner.formatting import format_list

# The variables through which a formula reads a numeric response, and the edges of its bin.
RESPONSE_VARIABLES = ("response", "response_low", "response_high")


def format_argument(value: object) -> str:
    """Return a representation of a caller's `value` that is short enough for a message."""
    return "a huge number" if isinstance(value, int) and value.bit_length() > 1000 else reprlib.repr(value)


def to_finite_float(value: object) -> float | None:
    """Return `value` as a float if it is a finite real number or a boolean, and otherwise None."""
    if not isinstance(value, (float, int, Real, Decimal, np.bool_)):
        return None
    try:
        number = float(value)
    except OverflowError, ValueError:
        return None
    return number if math.isfinite(number) else None


class Axis(NamedTuple):
    """The grid of a stimulus variable or a parameter, with `values` in ascending order.

    If `is_log`, losses and estimates use log10 of the values. If `is_range`, the grid approximates a continuous
    interval; otherwise only its values are possible. The other fields apply to parameters. `prior` is a weight for
    each value, or a formula for it. `scale` is the error that counts as 1 in a loss over several parameters. The
    search for stimuli uses every `search_every`-th value.
    """

    name: str
    values: tuple[float, ...]
    is_log: bool = False
    is_range: bool = False
    prior: tuple[float, ...] | Formula | None = None
    scale: float | None = None
    search_every: int = 1

    def to_search_axis(self) -> Axis:
        """Return this axis with only the values that the search for stimuli uses."""
        subsample = slice(None, None, self.search_every)
        prior = self.prior if isinstance(self.prior, Formula | None) else self.prior[subsample]
        return self._replace(values=self.values[subsample], prior=prior, search_every=1)


class ResponseSet(NamedTuple):
    """The possible responses to a trial: numbers or names. If `is_binned`, the numbers are the centres of bins."""

    values: tuple[float, ...] | tuple[str, ...] = (0, 1)
    is_binned: bool = False

    @property
    def bin_edges(self) -> list[float]:
        """The midpoints between numeric responses, with an infinite edge at each end."""
        centers = np.array(self.values, float)
        return [-np.inf, *((centers[1:] + centers[:-1]) / 2).tolist(), np.inf]

    def encode_response(self, response: Any) -> int:
        """Return the index of `response` in `values`. A named response may also be given as its index."""
        is_named = isinstance(self.values[0], str)
        if is_named and isinstance(response, str):
            names = [str(name).casefold() for name in self.values]
            if (name := response.strip().casefold()) in names:
                return names.index(name)
        elif (value := to_finite_float(response)) is not None:
            numbers = range(len(self.values)) if is_named else self.values
            if value in numbers:
                return list(numbers).index(value)
            if self.is_binned:
                return self._find_bin(value)
        choices = format_list(value if is_named else f"{value:g}" for value in self.values)
        raise InvalidInputError(
            f"{format_argument(response)} is not a response. Use one of {choices}, or None for a skipped trial.",
            "invalid_response",
            response=response,
        )

    def _find_bin(self, value: float) -> int:
        low, high = float(self.values[0]), float(self.values[-1])
        # A value far outside the range is more probably a bin's index, or in another unit, than a measurement.
        margin = (high - low) / 4
        if not low - margin <= value <= high + margin:
            raise InvalidInputError(
                f"The response {value:g} lies far outside {low:g} to {high:g}. Give the measured value in the "
                "model's unit, or the nearer end to count it there.",
                "response_out_of_range",
                response=value,
            )
        return int(np.searchsorted(self.bin_edges, value)) - 1


@dataclass(frozen=True)
class ProbabilityFormulas:
    """A model file's `ModelSpec.probability`: one formula, or one for each response. None is 1 minus the others."""

    formulas: tuple[Formula | None, ...]

    def __call__(self, /, **variables: Any) -> Any:
        probabilities = [formula(variables) if formula else 0.0 for formula in self.formulas]
        if len(probabilities) == 1:
            return probabilities[0]
        return [
            probability if formula else 1 - sum(probabilities)
            for probability, formula in zip(probabilities, self.formulas, strict=True)
        ]


@dataclass(frozen=True)
class ModelSpec:
    """A model: its grids, and the probability of each response given a stimulus and the parameters.

    `probability` takes an array for each stimulus variable and parameter, by name. It returns P(second response), or
    a list with the probability of each response. If `takes_response`, it also receives `RESPONSE_VARIABLES`, and
    returns the probability of that response. `probability_location` is where it is defined, for messages. `trials` and
    `staircase` are the length of a simulated experiment, and the stimulus variable that its staircase adjusts.
    """

    name: str
    probability_location: str
    stimuli: tuple[Axis, ...]
    parameters: tuple[Axis, ...]
    parameters_of_interest: tuple[str, ...]
    probability: Callable[..., Any]
    responses: ResponseSet
    takes_response: bool
    constraints: tuple[Formula, ...] = ()
    goal: str = "entropy"
    trials: int = 40
    staircase: str | None = None

    def evaluate_constraints(self, values: Mapping[str, Any]) -> Any:
        """Return a boolean array, broadcast over `values`, that is True where every applicable constraint holds.

        `values` has an array for each variable. A constraint applies if all its variables are among them.
        """
        is_allowed = np.ones(np.broadcast_shapes(*map(np.shape, values.values())), bool)
        for constraint in self.constraints:
            if constraint.variable_names <= values.keys():
                is_allowed &= constraint(values) == 1
        return is_allowed
