"""The use case of measuring how well each stimulus selection policy recovers the parameters of a model file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from planner.config.settings import GOALS, MAX_TRIALS
from planner.errors import InvalidInputError, NotFoundError
from planner.hints import format_parameter
from planner.models.model_file import MAX_SIMULATED_TRIALS, load_model
from planner.models.spec import ModelSpec
from planner.services.progress import ProgressReporter, ignore_progress
from planner.simulation.model_experiment import (
    ModelExperiment,
    ParameterScore,
    get_cached_task,
    score_recovery,
    simulate_recovery,
)
from planner.simulation.model_policies import POLICIES, Schedule

_DEFAULT_PARTICIPANT_COUNT = 100


@dataclass(frozen=True)
class ModelRecovery:
    """The result of simulating the model file at `model_path`. `scores` is keyed by method, then by parameter."""

    model_path: Path
    experiment: ModelExperiment
    scores: dict[str, dict[str, ParameterScore]]


def simulate_model(
    model_path: Path,
    *,
    participant_count: int | None = None,
    trial_count: int | None = None,
    block_length: int | None = None,
    goal: str | None = None,
    methods: Sequence[str] = (),
    true_values: Sequence[str] = (),
    seed: int = 0,
    worker_count: int | None = None,
    progress: ProgressReporter = ignore_progress,
) -> ModelRecovery:
    """Return each method's estimation error for the parameters of the model file at `model_path`.

    Args:
        participant_count: The number of simulated participants for each method; by default, 100.
        trial_count, goal: The trials for each participant and the design goal; by default, the model file's.
        block_length: The number of trials that are planned at once; by default, 1.
        methods: The names of the policies to simulate; by default, all that suit the model.
        true_values: Texts of the form NAME=VALUE. Other parameters are drawn from the prior.
        seed: The random seed. Results do not depend on `worker_count`.
        worker_count: The number of processes; by default, one for each core.
        progress: Receives the number of simulated participants.
    """
    spec = load_model(model_path)
    participant_count = participant_count or _DEFAULT_PARTICIPANT_COUNT
    trial_count = spec.trials if trial_count is None else trial_count
    block_length = 1 if block_length is None else block_length
    goal = goal or spec.goal
    _validate_schedule(trial_count, block_length, goal)
    block_length = min(block_length, trial_count)
    methods = _select_methods(spec, methods)
    fixed_values = _parse_true_values(true_values)
    get_cached_task(spec).check_block_length(block_length)

    experiment = ModelExperiment(
        spec,
        Schedule(trial_count, block_length, goal),
        _choose_checkpoints(trial_count, block_length),
        participant_count,
        fixed_values,
        seed,
        worker_count or -1,
    )
    with progress("Simulating", participant_count * len(methods)) as advance:
        scores = {
            method: score_recovery(spec, simulate_recovery(experiment, POLICIES[method], advance)) for method in methods
        }
    return ModelRecovery(model_path, experiment, scores)


def _validate_schedule(trial_count: int, block_length: int, goal: str) -> None:
    for name, value, maximum in (("trials", trial_count, MAX_SIMULATED_TRIALS), ("block", block_length, MAX_TRIALS)):
        if not 1 <= value <= maximum:
            message = f"{format_parameter(name)} runs from 1 to {maximum:,}, not {value}."
            raise InvalidInputError(message, "invalid_value", parameter=name, value=value)
    if goal not in GOALS:
        raise NotFoundError(f"'{goal}' is not a goal. Use one of: {', '.join(GOALS)}.", "unknown_goal", goal=goal)


def _choose_checkpoints(trial_count: int, block_length: int) -> list[int]:
    """Return the trial counts at which to score estimates: the block ends near 25%, 50% and 100% of `trial_count`."""
    block_count = math.ceil(trial_count / block_length)
    return sorted({min(max(block_count // divisor, 1) * block_length, trial_count) for divisor in (4, 2, 1)})


def _select_methods(spec: ModelSpec, requested_methods: Sequence[str]) -> list[str]:
    """Return `requested_methods` without duplicates, or if it is empty, every method that `spec` supports."""
    is_binary = len(spec.responses.values) == 2
    supported_methods = [method for method in POLICIES if is_binary or method != "staircase"]
    remedy = f"Use one of: {', '.join(supported_methods)}."
    for method in requested_methods:
        if method not in POLICIES:
            raise NotFoundError(f"'{method}' is not a method for a model. {remedy}", "unknown_method", method=method)
        if method not in supported_methods:
            raise InvalidInputError(f"A staircase needs two responses. {remedy}", "unsupported_method", method=method)
    return list(dict.fromkeys(requested_methods or supported_methods))


def _parse_true_values(assignments: Sequence[str]) -> dict[str, float]:
    """Return the value of each parameter in `assignments`, which are texts of the form NAME=VALUE."""
    values: dict[str, float] = {}
    for assignment in assignments:
        name, _, value = map(str.strip, assignment.partition("="))
        if name in values:
            message = f"{format_parameter('truth')} gives {name} twice. Keep only one."
            raise InvalidInputError(message, "duplicate_true_value", name=name)
        try:
            values[name] = float(value)
        except ValueError:
            message = f"{format_parameter('truth')} '{assignment}' will not do. Write NAME=VALUE, such as threshold=20."
            raise InvalidInputError(message, "invalid_value", parameter="truth", value=assignment) from None
    return values
