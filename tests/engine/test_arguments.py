"""Every argument to `Engine` is either used or rejected with a `UserError`."""

import copy
import itertools
import math
import pickle
import threading
from decimal import Decimal

import numpy as np
import pytest

from planner import Engine, UserError
from planner.errors import InvalidInputError, LimitExceededError

STUDY_SETTINGS = "format: 1\nodorants:\n  x: {unit: ppb, lowest: 1, highest: 1000}\n"
GRIDS = {"stimuli": {"x": [1, 10, 100]}, "parameters": {"m": [2, 20, 50]}}
RECURSIVE_LIST = []
RECURSIVE_LIST.append(RECURSIVE_LIST)
# Values that are invalid for every parameter.
INVALID_VALUES = ["10", b"1", object(), 1j, math.nan, math.inf, 10**400, {1, 10}, {"y": 1}, [[1, 2], [3]]]
INVALID_VALUES += [RECURSIVE_LIST, range(10**10), np.ones((2, 2, 2)), np.array(["a"]), np.array([None, 1j]), print]


@pytest.fixture
def settings_path(tmp_path):
    (tmp_path / "study.yaml").write_text(STUDY_SETTINGS, encoding="utf-8")
    return tmp_path / "study.yaml"


def create_model_engine(function=lambda x, m: x / (x + m), **overrides):
    return Engine.from_function(function, **GRIDS | overrides)


def assert_invalid_values_rejected(calls_by_parameter):
    for (parameter, call), (index, value) in itertools.product(calls_by_parameter.items(), enumerate(INVALID_VALUES)):
        with pytest.raises(UserError):
            call(value)
            pytest.fail(f"{parameter} accepted INVALID_VALUES[{index}]")


@pytest.mark.parametrize("source", ["study", "model"])
def test_invalid_arguments_leave_posterior_unchanged(settings_path, source):
    engine = Engine.from_file(settings_path) if source == "study" else create_model_engine()
    _, prior = engine.posterior()
    assert_invalid_values_rejected(
        {
            "trials": engine.design,
            "goal": lambda value: engine.design(goal=value),
            "design's same_session": lambda value: engine.design(same_session=value),
            "assess": engine.assess,
            "stimulus": lambda value: engine.update(value, 1),
            "second stimulus": lambda value: engine.update([10, value], [1, 1]),
            "response": lambda value: engine.update(10, value),
            "update's same_session": lambda value: engine.update(10, 1, same_session=value),
            "d_optimal": engine.d_optimal,
            "threshold": lambda value: engine.d_optimal(threshold=value, width=1),
            "width": lambda value: engine.d_optimal(threshold=10, width=value),
            "concentrations": lambda value: engine.thresholds(value, [[0, 1]]),
            "responses": lambda value: engine.thresholds([1, 10], value),
        }
    )
    for trial_count in (True, 0, 65, 2.5):
        with pytest.raises(InvalidInputError, check=lambda error: error.code == "invalid_trial_count"):
            engine.design(trial_count)
    with pytest.raises(InvalidInputError, check=lambda error: error.code == "unordered_trials"):
        engine.update({1, 10}, [0, 1])
    with pytest.raises(LimitExceededError, check=lambda error: error.details["limit"] == 100_000):
        engine.update(itertools.repeat(10), itertools.repeat(1))
    assert (engine.posterior()[1] == prior).all()


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda engine: engine.design(65), "1 to 64 trials, not 65"),
        (lambda engine: engine.update({1, 10}, [0, 1]), "a set, which has no order"),
        (lambda engine: engine.update(itertools.repeat(10), 1), "over 100,000 stimuli"),
        (lambda engine: engine.update(2001, 1), "ppb is more than a factor of 2 outside"),
    ],
)
def test_error_message_gives_cause(settings_path, call, text):
    with pytest.raises(UserError, match=text):
        call(Engine.from_file(settings_path))


def test_constructors_reject_invalid_arguments(settings_path):
    assert_invalid_values_rejected(
        {
            "Engine": Engine,
            "path": Engine.from_file,
            "odorant": lambda value: Engine.from_file(settings_path, value),
            "probability": create_model_engine,
            "result": lambda value: create_model_engine(lambda x, m: value),
            "stimuli": lambda value: create_model_engine(stimuli=value if not isinstance(value, dict) else {}),
            "interest": lambda value: create_model_engine(interest=value),
            "goal": lambda value: create_model_engine(goal=value),
        }
    )
    for invalid_path in (None, "a\0b", settings_path.parent):
        with pytest.raises(UserError):
            Engine.from_file(invalid_path)


@pytest.mark.parametrize("grid", [range(10**10), itertools.count(), np.arange(2002), {"values": range(10**30)}])
def test_oversized_grid_is_rejected(grid):
    with pytest.raises(LimitExceededError, match=r"stimuli: x.*2,001") as raised:
        create_model_engine(stimuli={"x": grid})
    assert (raised.value.code, raised.value.details["limit"]) == ("too_many_points", 2001)


@pytest.mark.parametrize("function", [lambda x, k: x, lambda x, m: math.exp(-x * m), lambda x, m: 1 if x > m else 0])
def test_incompatible_function_is_rejected(function):
    with pytest.raises(InvalidInputError, match="take x, m by name") as raised:
        create_model_engine(function)
    assert raised.value.code == "probability_function_failed"


def test_numeric_types_are_equivalent(settings_path):
    plain, mixed = Engine.from_file(settings_path), Engine.from_file(settings_path)
    plain.update([10.0, 20.0, 30.0], [1, 0, 1])
    mixed.update((Decimal(10), np.float32(20), np.int64(30)), iter([np.True_, 0.0, True]), same_session=np.False_)
    assert mixed.estimate() == plain.estimate()


def test_concentration_outside_twice_range_is_rejected(settings_path):
    engine = Engine.from_file(settings_path)
    for call in (
        lambda block: engine.update(block, [1, 1]),
        engine.assess,
        lambda block: engine.thresholds(block, [[1, 1]]),
    ):
        call([0.5, 2000])
        for outlier in (0.49, 2001):
            with pytest.raises(InvalidInputError) as raised:
                call(sorted([outlier, 10]))
            assert raised.value.code == "concentration_out_of_range"
            assert raised.value.details == {"concentration": outlier, "unit": "ppb"}
    with pytest.raises(InvalidInputError, check=lambda error: error.code == "concentration_out_of_range"):
        engine.d_optimal(threshold=1e9, width=1)


@pytest.mark.parametrize("source", ["study", "model file", "lambda"])
def test_pickled_engine_resumes(settings_path, source):
    if source == "model file":
        text = "stimuli: {x: [1, 10, 100]}\nparameters: {m: [2, 20, 50]}\nprobability: x / (x + m)"
        settings_path.write_text(text, encoding="utf-8")
    engine = create_model_engine() if source == "lambda" else Engine.from_file(settings_path)
    engine.update([3, 10, 30], [0, 1, 1])
    engine.update(12, 0, same_session=False)
    engine.update(25, 1)
    pickled = pickle.dumps(engine)
    settings_path.unlink()
    duplicates = [pickle.loads(pickle.dumps(pickle.loads(pickled))), copy.deepcopy(engine)]
    engine.update(20, 1)
    for duplicate in duplicates:
        assert duplicate.estimate() != engine.estimate()
        duplicate.update(20, 1)
        assert duplicate.estimate() == engine.estimate()
        assert (duplicate.design(1), duplicate.design(3)) == (engine.design(1), engine.design(3))
    assert len(pickled) < 20_000


def test_deep_copy_accepts_unpicklable_function():
    lock = threading.Lock()
    engine = create_model_engine(lambda x, m: lock and x / (x + m))
    assert copy.deepcopy(engine).design() == engine.design()


@pytest.mark.parametrize(("session", "expected_count"), [("{}", 12), ("{trials: 8}", 8)])
def test_kit_sets_default_block_length(settings_path, session, expected_count):
    text = f"format: 1\nsession: {session}\nodorants:\n  x: {{kit: sniffin-sticks}}\n"
    settings_path.write_text(text, encoding="utf-8")
    assert len(Engine.from_file(settings_path).design().stimuli) == expected_count
