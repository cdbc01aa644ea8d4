"""`TableModel`, which adapts a `ModelSpec` to the `Model` protocol that inference and design use.

A cell is one combination of parameter values. The model tabulates P(response | stimulus, cell) over its grids.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from planner.config.formula import Formula
from planner.errors import InvalidInputError, LimitExceededError
from planner.inference.arrays import Array, Indices, compute_quantiles, compute_safe_log, normalize_weights
from planner.inference.estimates import INTERVAL_QUANTILES, Interval
from planner.inference.posterior import Posterior
from planner.models.spec import RESPONSE_VARIABLES, Axis, ModelSpec

MAX_COMBINATIONS = 20_000_000
_PROBABILITY_TOLERANCE = 1e-6
# The log weight of a cell that is ruled out. No data can outweigh it, and unlike -inf it can be multiplied by 0.
_EXCLUDED_LOG_WEIGHT = -1e30
# The power of the parameter's unit in each goal's loss. The other goals' losses have no unit.
_LOSS_POWERS = {"absolute-error": 1, "variance": 2}


class ParameterEstimate(NamedTuple):
    """A summary of one parameter's marginal posterior, in the parameter's unit.

    `value` is the mean on the parameter's scale, which is the geometric mean if its spacing is log; `mean` and
    `sd` are arithmetic. `lower` and `upper` bound the central 95% interval. `mode` is the most probable value of
    this parameter, and `joint_mode` its value in the most probable cell.
    """

    value: float
    lower: float
    upper: float
    mean: float
    sd: float
    median: float
    mode: float
    joint_mode: float


def to_loss_scale(axis: Axis, values: Any = None) -> Array:
    """Return `values`, by default those of `axis`, on the scale of losses and errors: log10 if `axis.is_log`."""
    points = np.array(axis.values if values is None else values, float)
    return np.log10(points) if axis.is_log else points


def from_loss_scale(axis: Axis, points: Array) -> Array:
    """Return `points` in the unit of `axis`: the inverse of `to_loss_scale`."""
    return 10**points if axis.is_log else points


def enumerate_allowed_stimuli(spec: ModelSpec) -> Array:
    """Return every combination of the stimulus variables of `spec` that meets its constraints: [stimulus, variable]."""
    if (stimulus_count := math.prod(len(axis.values) for axis in spec.stimuli)) > MAX_COMBINATIONS:
        raise LimitExceededError(
            f"{spec.name}: its stimuli have {stimulus_count:,} combinations, too many for any table of probabilities. "
            f"The limit is {MAX_COMBINATIONS:,} before constraints. Use fewer points.",
            "too_many_stimuli",
            count=stimulus_count,
            limit=MAX_COMBINATIONS,
        )
    indexes_by_axis = np.nonzero(spec.evaluate_constraints(_create_open_mesh(spec.stimuli)))
    if not len(indexes_by_axis[0]):
        message = f"{spec.name}: no stimulus meets all the constraints. Loosen them, or widen the grids."
        raise InvalidInputError(message, "no_allowed_stimuli")
    columns = [np.array(axis.values)[indexes] for axis, indexes in zip(spec.stimuli, indexes_by_axis, strict=True)]
    return np.column_stack(columns)


class TableModel:
    """The `Model` for `spec`. A stimulus is a row with a value for each of `spec.stimuli`.

    `axes` are the parameters, those of interest first, and `shape` has their lengths. Cells are numbered in row-major
    order of `shape`.
    """

    # Parameters do not vary between sessions.
    kernel = None

    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec
        self.axes = sorted(spec.parameters, key=lambda axis: axis.name not in spec.parameters_of_interest)
        self.shape = tuple(len(axis.values) for axis in self.axes)
        self._mesh = _create_open_mesh(self.axes)

    @cached_property
    def targets(self) -> tuple[Array, ...]:
        """The values of each parameter of interest divided by its scale, so that a loss can sum over parameters."""
        return tuple(to_loss_scale(axis) / (scale or 1) for axis, scale in zip(self.axes, self._scales, strict=False))

    @cached_property
    def _scales(self) -> list[float]:
        """The configured scale of each parameter of interest, or else its prior SD, which is 0 if it is fixed."""
        axes = self.axes[: len(self.spec.parameters_of_interest)]
        return [
            axis.scale or _compute_sd(to_loss_scale(axis), _compute_marginal(self.prior_weights, index))
            for index, axis in enumerate(axes)
        ]

    def get_loss_scale_factor(self, goal: str) -> float:
        """Return the factor that converts the loss of `goal` over `targets` to the reported loss.

        With one varying parameter of interest, that restores its unit. With several, the loss stays dimensionless.
        """
        scales = [scale for scale in self._scales if scale]
        return scales[0] ** _LOSS_POWERS.get(goal, 0) if len(scales) == 1 else 1

    @cached_property
    def prior_weights(self) -> Array:
        """The unnormalized prior, of `shape`: the product of the axes' priors, or 0 where a constraint fails."""
        is_allowed = self.spec.evaluate_constraints(self._mesh)
        weights: Array = is_allowed.astype(float)
        for axis in self.axes:
            if axis.prior is None:
                continue
            axis_shape = self._mesh[axis.name].shape
            factor = axis.prior(self._mesh) if isinstance(axis.prior, Formula) else np.reshape(axis.prior, axis_shape)
            factor = np.where(is_allowed, factor, 0)
            if (is_invalid := ~((factor >= 0) & (factor < np.inf))).any():
                point = _format_first_point(self._mesh, is_invalid)
                raise InvalidInputError(
                    f"{self.spec.name}: the prior of {axis.name} is {factor[is_invalid][0]:g} at {point}. "
                    "A weight is finite and not negative: correct the formula, or move the grid off that point.",
                    "invalid_prior_weights",
                    parameter=axis.name,
                    point=point,
                )
            weights *= factor / (factor.max() or 1)
        if not weights.any():
            message = f"{self.spec.name}: the priors and constraints leave no parameter values. Loosen them."
            raise InvalidInputError(message, "no_allowed_parameters")
        return weights

    def create_prior(self) -> Posterior[TableModel]:
        """Return the distribution before any trial."""
        weights = self.prior_weights
        return self.create_posterior(np.where(weights > 0, compute_safe_log(weights), _EXCLUDED_LOG_WEIGHT))

    def create_posterior(self, log_weights: Array) -> Posterior[TableModel]:
        """Return the distribution with the unnormalized `log_weights`, an array of `shape`."""
        # `Posterior` has the axes [interest, drift, nuisance].
        return Posterior(self, log_weights.reshape(math.prod(map(len, self.targets)), 1, -1))

    def compute_probabilities(self, stimuli: Array) -> Array:
        """Return P(response) as [stimulus, response, cell], for `stimuli` [stimulus, variable]."""
        table = self.evaluate_probabilities(stimuli, self._mesh, self.prior_weights > 0)
        return table.reshape(*table.shape[:2], -1)

    def compute_log_likelihood(self, stimuli: Array, responses: Indices) -> Array:
        """Return the log-probability [cell] of the indexes `responses` [trial] to `stimuli` [trial, variable]."""
        log_likelihood = np.zeros(self.prior_weights.size)
        for stimulus, response in zip(stimuli, responses, strict=True):
            log_likelihood += compute_safe_log(self.compute_probabilities(stimulus[None])[0, response])
        return log_likelihood

    def evaluate_probabilities(
        self, stimuli: Array, parameters: Mapping[str, Any], is_allowed: Any = np.True_
    ) -> Array:
        """Return P(response) as [stimulus, response, *is_allowed.shape], for `stimuli` [stimulus, variable].

        `parameters` has values, on or off the grid, that broadcast to the shape of `is_allowed`. Where that is False
        the probabilities are uniform. Elsewhere, an invalid probability raises `InvalidInputError`.
        """
        spec, parameter_shape = self.spec, np.shape(is_allowed)
        response_count, singleton_axes = len(spec.responses.values), (1,) * len(parameter_shape)
        variables = {
            axis.name: column.reshape(-1, 1, *singleton_axes)
            for axis, column in zip(spec.stimuli, stimuli.T, strict=True)
        }
        variables |= parameters
        if spec.takes_response:
            bins = spec.responses.values, spec.responses.bin_edges[:-1], spec.responses.bin_edges[1:]
            for name, values in zip(RESPONSE_VARIABLES, bins, strict=True):
                variables[name] = np.reshape(values, (-1, *singleton_axes))
        table = np.empty((len(stimuli), response_count, *parameter_shape))
        with np.errstate(all="ignore"):
            self._fill_table(table, self._call_probability(variables))
        if not np.all(is_allowed):
            np.copyto(table, 1 / response_count, where=~is_allowed)
        self._check_range(table, variables)
        self._normalize_table(table, variables)
        return table

    def get_joint_distribution(self, posterior: Posterior[TableModel]) -> Array:
        """Return the probabilities of `posterior` with one dimension for each parameter, in order of declaration."""
        return posterior.mass.reshape(self.shape).transpose([self.axes.index(axis) for axis in self.spec.parameters])

    def estimate_parameters(self, posterior: Posterior[TableModel]) -> dict[str, ParameterEstimate]:
        """Return the summary of each parameter under `posterior`, by name."""
        joint = self.get_joint_distribution(posterior)
        mode_indexes = np.unravel_index(joint.argmax(), joint.shape)
        return {
            axis.name: _summarize_marginal(axis, _compute_marginal(joint, index), axis.values[mode_indexes[index]])
            for index, axis in enumerate(self.spec.parameters)
        }

    def _call_probability(self, variables: Mapping[str, Any]) -> Any:
        try:
            # The arrays are copied, since a user's function may modify its arguments.
            return self.spec.probability(**{name: np.array(values, float) for name, values in variables.items()})
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise InvalidInputError(
                f"{self.spec.probability_location}: it failed with '{error}'. It must take {', '.join(variables)} by "
                "name, as numpy arrays: use np.exp and np.where, not math.exp and 'if'.",
                "probability_function_failed",
            ) from error

    def _fill_table(self, table: Array, result: Any) -> None:
        """Broadcast `result`, the return value of `spec.probability`, into `table` [stimulus, response, ...]."""
        response_count = table.shape[1]
        try:
            if self.spec.takes_response:
                np.copyto(table, result)
                return
            arrays = result if isinstance(result, list | tuple) else [1 - result, result]
            for response, probabilities in zip(range(response_count), arrays, strict=True):
                np.copyto(table[:, response : response + 1], probabilities)
        except OverflowError, TypeError, ValueError:
            alternative = "one array, or " if response_count == 2 else ""
            raise InvalidInputError(
                f"{self.spec.probability_location}: it must return {alternative}a list of {response_count} arrays, "
                "one for each response, made by broadcasting its arguments. Name several in responses=[...].",
                "invalid_probability_shape",
            ) from None

    def _check_range(self, table: Array, variables: Mapping[str, Any]) -> None:
        """Raise `InvalidInputError` if an entry of `table` is NaN or outside 0 to 1."""
        low, high = -_PROBABILITY_TOLERANCE, 1 + _PROBABILITY_TOLERANCE
        if table.min() >= low and table.max() <= high:
            return
        is_invalid = ~((table >= low) & (table <= high))
        # With two responses, report the second, since the user's formula gives its probability.
        is_invalid[:, 0] &= table.shape[1] > 2 or not is_invalid[:, 1].any()
        value, point = float(table[is_invalid][0]), _format_first_point(variables, is_invalid)
        raise InvalidInputError(
            f"{self.spec.probability_location}: it is {'undefined' if math.isnan(value) else f'{value:.6g}'} at "
            f"{point}. A probability lies between 0 and 1: correct the formula, or keep the grids off such values.",
            "probability_out_of_range",
            value=value,
            point=point,
        )

    def _normalize_table(self, table: Array, variables: Mapping[str, Any]) -> None:
        """Remove rounding error from `table` in place, or raise `InvalidInputError` if responses do not sum to 1."""
        np.maximum(table, 0, out=table)
        totals = table.sum(axis=1, keepdims=True)
        if (is_invalid := np.abs(totals - 1) > _PROBABILITY_TOLERANCE).any():
            inputs = {name: values for name, values in variables.items() if name not in RESPONSE_VARIABLES}
            total, point = float(totals[is_invalid][0]), _format_first_point(inputs, is_invalid)
            raise InvalidInputError(
                f"{self.spec.probability_location}: the responses' chances add up to {total:.6g} at {point}. "
                "Make them add up to 1; in a file, one response may be given as 'rest'.",
                "probabilities_not_normalized",
                total=total,
                point=point,
            )
        table /= totals


def _create_open_mesh(axes: Sequence[Axis]) -> dict[str, Array]:
    """Return each axis's values along a separate dimension, so that they broadcast to every combination."""
    return dict(zip((axis.name for axis in axes), np.ix_(*(axis.values for axis in axes)), strict=True))


def _compute_marginal(joint: Array, dimension: int) -> Array:
    return normalize_weights(joint.sum(axis=tuple(other for other in range(joint.ndim) if other != dimension)))


def _compute_sd(points: Array, mass: Array) -> float:
    return math.sqrt(mass @ np.square(points - mass @ points))


def _summarize_marginal(axis: Axis, mass: Array, joint_mode: float) -> ParameterEstimate:
    """Return the estimate of a parameter that has the probabilities `mass` at the values of `axis`."""
    values, points = np.array(axis.values), to_loss_scale(axis)
    mean_and_quantiles = np.append(mass @ points, compute_quantiles(points, mass, INTERVAL_QUANTILES))
    value, lower, median, upper = from_loss_scale(axis, mean_and_quantiles).tolist()
    if not axis.is_range:
        # The true value is one of those listed, so interpolated bounds are widened to the values at those quantiles.
        lower_index, _, upper_index = np.searchsorted(mass.cumsum(), INTERVAL_QUANTILES)
        lower, upper = min(lower, axis.values[lower_index]), max(upper, axis.values[upper_index])
    _, lower, upper = Interval(value, lower, upper).include_value()
    mean, sd, mode = float(mass @ values), _compute_sd(values, mass), axis.values[mass.argmax()]
    return ParameterEstimate(value, lower, upper, mean, sd, median, mode, joint_mode)


def _format_first_point(variables: Mapping[str, Any], mask: Any) -> str:
    """Return the values of `variables` at the first True element of `mask`, as "x = 1, k = 2"."""
    index = np.unravel_index(np.argmax(mask), mask.shape)
    return ", ".join(f"{name} = {np.broadcast_to(values, mask.shape)[index]:g}" for name, values in variables.items())
