"""The policies that choose stimuli in a simulated experiment under a model file. `POLICIES` lists them by name."""

from collections.abc import Callable, Generator
from functools import lru_cache
from itertools import cycle
from typing import NamedTuple

import numpy as np

from planner.design.candidates import IndexBlock
from planner.engine.model_observer import ModelObserver, ModelTask
from planner.inference.arrays import Indices
from planner.simulation.methods import run_staircase

# A staircase needs about this many trials to converge.
_MIN_STAIRCASE_TRIALS = 6
# A task counts as forced choice if P(response 1) never falls below the guess rate of 10-AFC.
_MIN_GUESS_RATE = 0.099


class Schedule(NamedTuple):
    """The structure of an experiment. The field names are JSON keys."""

    trials: int  # in the whole experiment
    block: int  # the number of trials that are planned at once
    goal: str


# Yields the next stimuli as indices among the task's candidates, and is sent their response codes.
StimulusGenerator = Generator[IndexBlock, Indices]
# The caller updates the observer before it sends the responses.
Policy = Callable[[ModelObserver, Schedule, np.random.Generator], StimulusGenerator]


def choose_optimal_stimuli(observer: ModelObserver, schedule: Schedule, rng: np.random.Generator) -> StimulusGenerator:
    """Yield the blocks that `Engine.design` would choose for `observer` under `schedule`."""
    trial_count, block_length, goal = schedule
    yield _get_first_block(observer.task, min(block_length, trial_count), goal)
    for completed_count in range(block_length, trial_count, block_length):
        yield observer.choose_indices(min(block_length, trial_count - completed_count), goal)


def choose_random_stimuli(observer: ModelObserver, schedule: Schedule, rng: np.random.Generator) -> StimulusGenerator:
    """Yield all of the trials in `schedule` at once, drawn by `rng` uniformly from the allowed stimuli."""
    yield tuple(rng.integers(len(observer.task.candidates.stimuli), size=schedule.trials).tolist())


def choose_staircase_stimuli(
    observer: ModelObserver, schedule: Schedule, rng: np.random.Generator
) -> StimulusGenerator:
    """Yield single trials from interleaved staircases, on as many evenly spaced tracks as `schedule` has room for.

    A staircase is two-down, one-up in a forced-choice task, and otherwise one-down, one-up.
    """
    tracks, is_forced_choice = _get_staircase_tracks(observer.task)
    count = min(len(tracks), max(1, schedule.trials // _MIN_STAIRCASE_TRIALS))
    staircases = [run_staircase(tracks[int((turn + 0.5) * len(tracks) / count)]) for turn in range(count)]
    next_indices = list(map(next, staircases))
    for turn in cycle(range(count)):
        (response,) = yield (int(next_indices[turn]),)
        next_indices[turn] = staircases[turn].send(int(response))
        if response and not is_forced_choice:
            # Sending the response twice makes the two-down rule step after one trial.
            next_indices[turn] = staircases[turn].send(1)


@lru_cache(maxsize=1)
def _get_first_block(task: ModelTask, trial_count: int, goal: str) -> IndexBlock:
    """Return the best block under the prior, which is the same for every participant."""
    return ModelObserver(task).choose_indices(trial_count, goal)


@lru_cache(maxsize=1)
def _get_staircase_tracks(task: ModelTask) -> tuple[list[list[int]], bool]:
    """Return the tracks of `task`, and whether it is a forced choice.

    A track lists the candidates that differ only in the stepped variable, starting at the end where response 1 is less
    probable. Tracks that constraints have cut to half of the longest or less are omitted.
    """
    axes, stimuli = task.spec.stimuli, task.candidates.stimuli
    stepped_variable = task.spec.staircase or max(axes, key=lambda axis: len(axis.values)).name
    other_variables = np.delete(stimuli, [axis.name for axis in axes].index(stepped_variable), axis=1)
    indices_by_values: dict[tuple[float, ...], list[int]] = {}
    for index, values in enumerate(other_variables.tolist()):
        indices_by_values.setdefault(tuple(values), []).append(index)
    probabilities = task.candidates.table[:, 1]
    predictive = probabilities @ task.search_model.create_prior().mass.ravel()
    max_length = max(map(len, indices_by_values.values()))
    tracks = [
        indices if predictive[indices[0]] <= predictive[indices[-1]] else indices[::-1]
        for indices in indices_by_values.values()
        if 2 * len(indices) > max_length
    ]
    return tracks, bool(probabilities.min() >= _MIN_GUESS_RATE)


POLICIES: dict[str, Policy] = {
    "optimal": choose_optimal_stimuli,
    "staircase": choose_staircase_stimuli,
    "random": choose_random_stimuli,
}
