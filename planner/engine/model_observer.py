"""The `Observer` for a model file or a Python function, and the table of probabilities that observers share."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from planner.design.block_search import find_best_block
from planner.design.candidates import Candidates, IndexBlock, check_table_size
from planner.design.objective import Objective, build_objective
from planner.design.response_patterns import RepeatedStimulus, compute_expected_loss
from planner.design.trial_search import find_best_trial
from planner.engine.observer import Block
from planner.errors import InvalidInputError, LimitExceededError
from planner.inference.arrays import Array, Indices, compute_safe_log
from planner.inference.posterior import Posterior
from planner.models.spec import Axis, ModelSpec, format_argument, to_finite_float
from planner.models.table_model import ParameterEstimate, TableModel, enumerate_allowed_stimuli

# A stimulus as the value of each stimulus variable, in the model's order.
StimulusValues = tuple[float, ...]
# The limit on responses x cells. An update evaluates every cell, even if searches use only some of them.
_MAX_PROBABILITIES_PER_STIMULUS = 10_000_000


class ModelTask:
    """A model with its table of probabilities for every allowed stimulus. Observers and threads can share one.

    Posteriors are over `model`. Searches use `search_model`, which `candidates` tabulates. The two are the same object
    unless a parameter's `search_every` coarsens its grid.
    """

    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec
        self.model = self.search_model = TableModel(spec)
        response_count = len(spec.responses.values)
        if any(axis.search_every > 1 for axis in spec.parameters):
            cell_count, max_cells = math.prod(self.model.shape), _MAX_PROBABILITIES_PER_STIMULUS // response_count
            if cell_count > max_cells:
                raise LimitExceededError(
                    f"{spec.name}: its parameters have {cell_count:,} combinations, and the limit is {max_cells:,}. "
                    "Use fewer points.",
                    "too_many_parameter_combinations",
                    size=cell_count,
                    limit=max_cells,
                )
            self.search_model = TableModel(replace(spec, parameters=tuple(map(Axis.to_search_axis, spec.parameters))))
        stimuli = enumerate_allowed_stimuli(spec)
        try:
            check_table_size(len(stimuli), response_count, math.prod(self.search_model.shape))
        except LimitExceededError as error:
            raise LimitExceededError(f"{spec.name}: {error}", error.code, **error.details) from None
        self.candidates = Candidates(self.search_model, stimuli)
        # One entry is enough, because the stimulus that was just planned is the next to be answered.
        self._get_probabilities = lru_cache(maxsize=1)(partial(_evaluate_stimulus, self.model))

    @cached_property
    def _index_by_stimulus(self) -> dict[StimulusValues, int]:
        """The candidate index of each stimulus whose probabilities under `model` are in the table."""
        stimuli = self.candidates.stimuli.tolist() if self.search_model is self.model else []
        return {tuple(values): index for index, values in enumerate(stimuli)}

    def get_repeated_stimulus(self, stimulus: StimulusValues, repeat_count: int = 1) -> RepeatedStimulus:
        """Return `stimulus` served `repeat_count` times. One that is not in the table is evaluated exactly."""
        if (index := self._index_by_stimulus.get(stimulus)) is not None:
            return self.candidates.get_repeated_stimulus(index, repeat_count)
        return RepeatedStimulus(self._get_probabilities(stimulus), repeat_count)

    def compute_log_likelihood(self, stimulus: StimulusValues, response: int) -> Array:
        """Return ln P(`response` | `stimulus`, cell) as [cell]."""
        if stimulus not in self._index_by_stimulus:
            return compute_safe_log(self._get_probabilities(stimulus)[response])
        log_likelihood: Array = self.get_repeated_stimulus(stimulus).log_factor[response]
        return log_likelihood

    def to_search_posterior(self, posterior: Posterior[TableModel]) -> Posterior[TableModel]:
        """Return `posterior`, which is over `model`, restricted to the cells of `search_model`."""
        if self.search_model is self.model:
            return posterior
        strides = tuple(slice(None, None, axis.search_every) for axis in self.model.axes)
        return self.search_model.create_posterior(posterior.log_finished.reshape(self.model.shape)[strides])

    def get_stimuli(self, block: IndexBlock) -> list[StimulusValues]:
        """Return the stimuli at the candidate indices `block`."""
        return [tuple(self.candidates.stimuli[index].tolist()) for index in block]

    def parse_stimulus(self, stimulus: Any) -> StimulusValues:
        """Return the values of a caller's `stimulus`: a dict by variable, or a number if there is one variable.

        A dict may omit the variables that have only one value.
        """
        axes = self.spec.stimuli
        by_name: dict[Any, Any] = {axis.name: axis.values[0] for axis in axes if len(axis.values) == 1 < len(axes)}
        # With several variables, a bare number is stored under a name that no variable has, and so is rejected.
        by_name |= stimulus if isinstance(stimulus, Mapping) else {axes[0].name if len(axes) == 1 else "": stimulus}
        values = [to_finite_float(by_name.get(axis.name)) for axis in axes]
        if len(by_name) != len(axes) or None in values:
            names = [axis.name for axis in axes]
            expected = f"a number, {names[0]}" if len(axes) == 1 else f"a dict with a number for {', '.join(names)}"
            raise InvalidInputError(
                f"A stimulus is {expected}. Got {format_argument(stimulus)}.", "invalid_stimulus", variables=names
            )
        return tuple(value for value in values if value is not None)

    def export_stimulus(self, stimulus: StimulusValues) -> float | dict[str, float]:
        """Return `stimulus` in the form that callers receive, which `parse_stimulus` accepts."""
        by_name = {axis.name: float(value) for axis, value in zip(self.spec.stimuli, stimulus, strict=True)}
        return by_name if len(by_name) > 1 else float(stimulus[0])

    def check_block_length(self, trial_count: int) -> None:
        """Raise `InvalidInputError` if `trial_count` is over 1 and the responses are not binary."""
        if trial_count > 1 and (response_count := len(self.spec.responses.values)) > 2:
            raise InvalidInputError(
                f"With {response_count} responses, trials are planned one at a time. Ask for 1, not {trial_count}.",
                "block_needs_binary_responses",
                response_count=response_count,
                trial_count=trial_count,
            )


class ModelObserver:
    """An `Observer` whose parameters are constant, so that `same_session` has no effect."""

    default_trial_count = 1

    def __init__(self, task: ModelTask) -> None:
        self.task, self.default_goal = task, task.spec.goal
        self.posterior = task.model.create_prior()

    def validate_stimulus(self, stimulus: object) -> StimulusValues:
        return self.task.parse_stimulus(stimulus)

    def design_block(self, trial_count: int, goal: str, same_session: bool) -> Block:
        task = self.task
        if trial_count > 1 or task.search_model is not task.model:
            # These searches are approximate, so the loss is recomputed on the full model.
            return self.assess_block(task.get_stimuli(self.choose_indices(trial_count, goal)), goal, same_session)
        index, loss = find_best_trial(_build_model_objective(self.posterior, goal), task.candidates)
        return self._build_block(task.get_stimuli((index,)), goal, loss)

    def choose_indices(self, trial_count: int, goal: str) -> IndexBlock:
        """Return the best block of `trial_count` trials under `goal`, as indices among the task's candidates."""
        self.task.check_block_length(trial_count)
        objective = _build_model_objective(self.task.to_search_posterior(self.posterior), goal)
        if trial_count == 1:
            index, _ = find_best_trial(objective, self.task.candidates)
            return (index,)
        return find_best_block(objective, self.task.candidates, trial_count)

    def assess_block(self, stimuli: list[StimulusValues], goal: str, same_session: bool) -> Block:
        self.task.check_block_length(len(stimuli))
        repeated = [self.task.get_repeated_stimulus(stimulus, count) for stimulus, count in Counter(stimuli).items()]
        loss, standard_error = compute_expected_loss(_build_model_objective(self.posterior, goal), repeated)
        return self._build_block(stimuli, goal, loss, standard_error)

    def add_responses(self, stimuli: list[StimulusValues], responses: Indices, same_session: bool = True) -> None:
        # Assigned only at the end, so that an error in the model's function leaves the posterior unchanged.
        posterior = self.posterior
        for stimulus, response in zip(stimuli, responses, strict=True):
            posterior = posterior.add_log_likelihood(self.task.compute_log_likelihood(stimulus, response))
        self.posterior = posterior

    def estimate_parameters(self) -> dict[str, ParameterEstimate]:
        return self.task.model.estimate_parameters(self.posterior)

    def get_distribution(self) -> tuple[dict[str, Array], Array]:
        axes = {axis.name: np.array(axis.values) for axis in self.task.spec.parameters}
        return axes, self.task.model.get_joint_distribution(self.posterior)

    def _build_block(
        self, stimuli: Sequence[StimulusValues], goal: str, loss: float, standard_error: float = 0
    ) -> Block:
        scale = self.task.model.get_loss_scale_factor(goal)
        return Block(list(map(self.task.export_stimulus, stimuli)), float(loss * scale), float(standard_error * scale))


def _evaluate_stimulus(model: TableModel, stimulus: StimulusValues) -> Array:
    """Return P(response | `stimulus`, cell) as [response, cell]."""
    probabilities: Array = model.compute_probabilities(np.array([stimulus]))[0]
    return probabilities


def _build_model_objective(posterior: Posterior[TableModel], goal: str) -> Objective:
    # Without nuisance parameters `entropy` equals `joint-entropy`, which is far cheaper to compute.
    is_joint_entropy = goal == "entropy" and posterior.log_finished.shape[-1] == 1
    return build_objective(posterior, "joint-entropy" if is_joint_entropy else goal)
