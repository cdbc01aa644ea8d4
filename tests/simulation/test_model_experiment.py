"""Parameter recovery under a model file, and the policies that it compares."""

from dataclasses import replace

import numpy as np
import pytest

from planner.config.bundled import MODELS_DIRECTORY
from planner.engine.model_observer import ModelObserver, ModelTask
from planner.models.model_file import load_model
from planner.simulation.model_experiment import ModelExperiment, score_recovery, simulate_recovery
from planner.simulation.model_policies import POLICIES, Schedule, choose_staircase_stimuli

YES_NO = ModelExperiment(
    load_model(MODELS_DIRECTORY / "yes-no.yaml"), Schedule(24, 1, "variance"), [6, 24], 120, worker_count=1
)


def replay_staircase(model, responses):
    """Return the stimuli [trial, variable] that the staircase policy serves for these `responses`."""
    task = ModelTask(load_model(MODELS_DIRECTORY / f"{model}.yaml"))
    blocks = choose_staircase_stimuli(ModelObserver(task), Schedule(len(responses) + 1, 1, "entropy"), None)
    indices = [next(blocks), *(blocks.send([response]) for response in responses)]
    return task.candidates.stimuli[np.ravel(indices)]


def test_optimal_policy_beats_random_with_coverage():
    recoveries = {name: simulate_recovery(YES_NO, policy) for name, policy in POLICIES.items()}
    scores = {name: score_recovery(YES_NO.spec, recovery)["threshold"] for name, recovery in recoveries.items()}
    assert scores["optimal"].rmse[-1] < scores["random"].rmse[-1] < scores["random"].rmse[0]
    assert all(0.89 <= score.coverage < 1 for score in scores.values())
    assert (recoveries["optimal"].true_values["threshold"] == recoveries["random"].true_values["threshold"]).all()


def test_recovery_is_independent_of_worker_count():
    experiment = replace(YES_NO, participant_count=12, schedule=Schedule(7, 2, "variance"), checkpoints=[7])
    sequential, parallel = (
        simulate_recovery(replace(experiment, worker_count=count), POLICIES["optimal"]) for count in (1, 2)
    )
    np.testing.assert_equal(tuple(sequential), tuple(parallel))


@pytest.mark.parametrize(
    ("model", "column", "directions"),
    [("yes-no", 0, [-1, -1, 1]), ("psychometric-logistic", 0, [0, -1, 1]), ("discounting-hyperbolic", 2, [1, 1, -1])],
)
def test_staircase_steps_towards_other_response(model, column, directions):
    assert np.sign(np.diff(replay_staircase(model, [1, 1, 0])[:, column])).tolist() == directions


def test_staircases_are_interleaved():
    delays = replay_staircase("discounting-hyperbolic", [1, 0] * 9)[:, 1]
    assert delays.tolist() == ([2, 12.9, 156] * 7)[:19]
