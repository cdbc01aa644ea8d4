"""Parameter recovery under a model file: simulated participants take an experiment, and their estimates are scored.

Every policy meets the same participants and the same random numbers.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from planner.design.candidates import MAX_TABLE_SIZE
from planner.engine.blas_threads import limit_blas_threads
from planner.engine.model_observer import ModelObserver, ModelTask
from planner.errors import InvalidInputError, NotFoundError, suggest_close_match
from planner.inference.arrays import Array, compute_quantiles, normalize_weights
from planner.models.spec import ModelSpec
from planner.models.table_model import ParameterEstimate, TableModel, from_loss_scale, to_loss_scale
from planner.simulation.experiment import compute_rmse_standard_error
from planner.simulation.model_policies import Policy, Schedule

_PARTICIPANTS_PER_JOB = 10


@dataclass(frozen=True)
class ModelExperiment:
    """An experiment on `participant_count` participants, of whom number i draws from child i of `seed`.

    Parameters that `true_values` does not fix are drawn from the prior. Estimates are recorded after each number of
    trials in `checkpoints`, which ascend to the schedule's length. A `worker_count` of -1 uses every processor.
    """

    spec: ModelSpec
    schedule: Schedule
    checkpoints: Sequence[int]
    participant_count: int = 100
    true_values: Mapping[str, float] = field(default_factory=dict)
    seed: int = 0
    worker_count: int = -1


class Recovery(NamedTuple):
    """The results of an experiment under one policy, by parameter name."""

    true_values: dict[str, Array]  # [participant]
    estimates: dict[str, dict[str, Array]]  # by field of `ParameterEstimate`: [participant, checkpoint]


class ParameterScore(NamedTuple):
    """The errors of one parameter, in log10 units if its grid is logarithmic. The field names are JSON keys.

    `rmse` has a value for each checkpoint. The other fields are for the last checkpoint.
    """

    rmse: list[float]
    rmse_error: float | None  # the standard error of the RMSE
    bias: float
    coverage: float  # of the 95% intervals


@lru_cache(maxsize=1)
def get_cached_task(spec: ModelSpec) -> ModelTask:
    """Return this process's task for `spec`. A worker builds the table faster than it could be sent one."""
    return ModelTask(spec)


def simulate_recovery(
    experiment: ModelExperiment, policy: Policy, advance: Callable[[int], None] = lambda _: None
) -> Recovery:
    """Return the results of `experiment` under `policy`. `advance` receives each count of finished participants."""
    _validate_true_values(experiment)
    seeds = np.random.SeedSequence(experiment.seed).spawn(experiment.participant_count)
    batches = [seeds[start : start + _PARTICIPANTS_PER_JOB] for start in range(0, len(seeds), _PARTICIPANTS_PER_JOB)]
    # Each worker builds a table, so memory limits their number.
    max_workers = 2 * MAX_TABLE_SIZE // get_cached_task(experiment.spec).candidates.table.size
    worker_count = min(effective_n_jobs(experiment.worker_count), max_workers)
    jobs = (delayed(_simulate_batch)(experiment, policy, batch) for batch in batches)
    results = []
    for batch_results in Parallel(worker_count, return_as="generator")(jobs):
        results += batch_results
        advance(len(batch_results))
    true_values, estimates = map(np.array, zip(*results, strict=True))
    names = [axis.name for axis in experiment.spec.parameters]
    # [parameter, field, participant, checkpoint]
    estimates = estimates.transpose(2, 3, 0, 1)
    estimates_by_field = [dict(zip(ParameterEstimate._fields, fields, strict=True)) for fields in estimates]
    return Recovery(dict(zip(names, true_values.T, strict=True)), dict(zip(names, estimates_by_field, strict=True)))


def score_recovery(spec: ModelSpec, recovery: Recovery) -> dict[str, ParameterScore]:
    """Return the score in `recovery` of each parameter of interest in `spec`, by name."""
    scores = {}
    for axis in spec.parameters:
        if axis.name not in spec.parameters_of_interest:
            continue
        true_values, estimates = recovery.true_values[axis.name], recovery.estimates[axis.name]
        errors = to_loss_scale(axis, estimates["value"]) - to_loss_scale(axis, true_values)[:, None]
        is_covered = (estimates["lower"][:, -1] <= true_values) & (true_values <= estimates["upper"][:, -1])
        scores[axis.name] = ParameterScore(
            rmse=np.sqrt(np.square(errors).mean(axis=0)).tolist(),
            rmse_error=compute_rmse_standard_error(errors[:, -1] ** 2),
            bias=float(errors[:, -1].mean()),
            coverage=float(is_covered.mean()),
        )
    return scores


def _validate_true_values(experiment: ModelExperiment) -> None:
    axes = {axis.name: axis for axis in experiment.spec.parameters}
    for name, value in experiment.true_values.items():
        if name not in axes:
            hint = suggest_close_match(name, axes) or f" Use one of: {', '.join(axes)}."
            raise NotFoundError(
                f"{experiment.spec.name} has no parameter '{name}'.{hint}", "unknown_parameter", parameter=name
            )
        if not math.isfinite(value) or (axes[name].is_log and value <= 0):
            raise InvalidInputError(
                f"{name} cannot be {value:g}. Give a number, above 0 if its spacing is log.",
                "invalid_true_value",
                parameter=name,
                value=value,
            )


def _draw_true_values(
    model: TableModel, fixed_values: Mapping[str, float], rng: np.random.Generator
) -> dict[str, float]:
    """Return one participant's parameters: `fixed_values`, and the others drawn from the prior.

    A parameter whose grid is a range gets a value between the grid's points, unless that violates a constraint.
    """
    flat_index = rng.choice(model.prior_weights.size, p=normalize_weights(model.prior_weights.ravel()))
    grid_values, continuous_values = {}, {}
    for axis, index in zip(model.axes, np.unravel_index(flat_index, model.shape), strict=True):
        grid_values[axis.name] = continuous_values[axis.name] = axis.values[index]
        if axis.is_range:
            point_mass = np.eye(1, len(axis.values), int(index))[0]
            value_in_cell = compute_quantiles(to_loss_scale(axis), point_mass, rng.random())
            continuous_values[axis.name] = float(from_loss_scale(axis, value_in_cell)[0])
    drawn_values = continuous_values if model.spec.evaluate_constraints(continuous_values) else grid_values
    return drawn_values | dict(fixed_values)


def _simulate_participant(
    experiment: ModelExperiment, policy: Policy, seed: np.random.SeedSequence
) -> tuple[Array, Array]:
    """Return one participant's true values [parameter] and estimates [checkpoint, parameter, field]."""
    task, rng = get_cached_task(experiment.spec), np.random.default_rng(seed)
    true_values = _draw_true_values(task.model, experiment.true_values, rng)
    uniforms = rng.random(experiment.schedule.trials)
    # Responses are drawn by inverting this cumulative distribution [stimulus, response].
    cumulative = task.model.evaluate_probabilities(task.candidates.stimuli, true_values).cumsum(axis=1)[:, :-1]
    observer, completed_count = ModelObserver(task), 0
    estimates: list[list[ParameterEstimate]] = []
    blocks = policy(observer, experiment.schedule, rng)
    block = next(blocks)
    while True:
        block_uniforms = uniforms[completed_count : completed_count + len(block), None]
        responses = (cumulative[list(block)] <= block_uniforms).sum(axis=1)
        for trial, stimulus in enumerate(task.get_stimuli(block)):
            observer.add_responses([stimulus], responses[trial : trial + 1])
            completed_count += 1
            if completed_count in experiment.checkpoints:
                estimates.append(list(observer.estimate_parameters().values()))
        if completed_count == len(uniforms):
            return np.array([true_values[axis.name] for axis in task.spec.parameters]), np.array(estimates)
        block = blocks.send(responses)


def _simulate_batch(
    experiment: ModelExperiment, policy: Policy, seeds: Sequence[np.random.SeedSequence]
) -> list[tuple[Array, Array]]:
    with limit_blas_threads():
        return [_simulate_participant(experiment, policy, seed) for seed in seeds]
