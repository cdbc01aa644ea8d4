"""Validation of the arguments that programs pass to `Engine`. Each function returns a plain value or raises."""

import os
from collections.abc import Iterable, Mapping, Set
from itertools import islice
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from planner.config.grids import MAX_POINTS
from planner.config.settings import GOALS, MAX_TRIALS, Odorant
from planner.errors import InvalidInputError, LimitExceededError
from planner.formatting import format_concentration
from planner.models.spec import format_argument, to_finite_float

MAX_UPDATE_TRIALS = 100_000
# The deepest valid setting is one weight of a parameter's prior: parameters, its name, prior, the item.
_MAX_SETTINGS_DEPTH = 4


def validate_path(path: object) -> Path:
    """Return `path` as a `Path`. It must be text or a path-like object, without a null character."""
    if not isinstance(path, str | os.PathLike) or not isinstance(name := os.fspath(path), str) or "\0" in name:
        raise InvalidInputError(
            f"{format_argument(path)} is not a path. Give the name of a study.yaml or a model file.", "invalid_path"
        )
    return Path(name)


def validate_trial_count(trials: object) -> int:
    """Return `trials` as an int. It must be an integer from 1 to `MAX_TRIALS`."""
    if isinstance(trials, bool) or not isinstance(trials, int | Integral) or not 1 <= int(trials) <= MAX_TRIALS:
        raise InvalidInputError(
            f"A block has 1 to {MAX_TRIALS} trials, not {format_argument(trials)}. Give a whole number.",
            "invalid_trial_count",
            limit=MAX_TRIALS,
        )
    return int(trials)


def validate_goal(goal: object) -> str:
    """Return `goal`, which must be one of `GOALS`."""
    if not isinstance(goal, str) or goal not in GOALS:
        raise InvalidInputError(
            f"{format_argument(goal)} is not a goal. Use one of: {', '.join(GOALS)}.", "unknown_goal", goals=GOALS
        )
    return goal


def resolve_same_session(same_session: object, trial_count: int) -> bool:
    """Return `same_session` as a bool. For None, a `trial_count` of 1 continues the session and any other does not."""
    if same_session is None:
        return trial_count == 1
    if not isinstance(same_session, Integral | np.bool_) or same_session not in (0, 1):
        raise InvalidInputError(
            f"same_session is True or False, not {format_argument(same_session)}.", "invalid_same_session"
        )
    return bool(same_session)


def to_trial_list(values: Any, parameter: str) -> list[Any]:
    """Return `values`, which is one trial's value or an ordered iterable, as a list. Errors name the `parameter`."""
    if isinstance(values, np.ndarray | np.generic):
        values = values.tolist()
    if not _is_collection(values):
        return [values]
    if isinstance(values, Set):
        raise InvalidInputError(
            f"The {parameter} are a set, which has no order. Give a list.", "unordered_trials", parameter=parameter
        )
    # The iterable may be infinite.
    items = list(islice(values, MAX_UPDATE_TRIALS + 1))
    if len(items) > MAX_UPDATE_TRIALS:
        raise LimitExceededError(
            f"There are over {MAX_UPDATE_TRIALS:,} {parameter}. Give fewer at a time.",
            "too_many_trials",
            parameter=parameter,
            limit=MAX_UPDATE_TRIALS,
        )
    return items


def validate_concentration(stimulus: object, odorant: Odorant) -> float:
    """Return `stimulus` as a float. It must be a concentration within a factor of 2 of the range of `odorant`."""
    value = to_finite_float(stimulus)
    # True is more likely to be a response in the wrong argument than a concentration of 1.
    if value is None or value <= 0 or isinstance(stimulus, bool):
        raise InvalidInputError(
            f"A stimulus is a concentration above 0, not its log or text. Got {format_argument(stimulus)}.",
            "invalid_concentration",
        )
    if not odorant.is_near_range(value):
        raise InvalidInputError(
            f"{format_concentration(value)} {odorant.unit} is more than a factor of 2 outside the odorant's range, "
            f"{format_concentration(odorant.lowest)} to {format_concentration(odorant.highest)}. "
            f"Give concentrations in {odorant.unit}, not their logs, or widen the range in the settings.",
            "concentration_out_of_range",
            concentration=value,
            unit=odorant.unit,
        )
    return value


def to_plain_settings(value: Any, *keys: str) -> Any:
    """Return the model setting `value` as the dicts, lists and scalars that a model file would give.

    `keys` is the path from the top level to `value`, with "" for an item of a list.
    """
    location = ": ".join(filter(None, keys))
    if len(keys) > _MAX_SETTINGS_DEPTH:
        raise InvalidInputError(
            f"{location}: it is nested too deeply. Write it as in a model file.", "nested_too_deeply", location=location
        )
    if isinstance(value, Mapping):
        return {key: to_plain_settings(item, *keys, str(key)) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic) and not value.ndim:
        return value.item()
    if not _is_collection(value):
        # A later error message could not show it: Python limits the digits of an int that is converted to text.
        return format_argument(value) if isinstance(value, int) and abs(value) > 1e300 else value
    items = list(islice(value, MAX_POINTS + 1))
    if len(items) > MAX_POINTS:
        raise LimitExceededError(
            f"{location}: it has more than {MAX_POINTS:,} points, which is the limit. Use fewer.",
            "too_many_points",
            location=location,
            limit=MAX_POINTS,
        )
    if any(map(_is_collection, items)):
        raise InvalidInputError(
            f"{location}: it holds lists within a list. Give one flat list.", "nested_list", location=location
        )
    return [to_plain_settings(item, *keys, "") for item in items]


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
