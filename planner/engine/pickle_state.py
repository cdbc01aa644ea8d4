"""The state of a pickled `Engine`: the input that it was made from, and its updates. Loading replays both.

The state names no class of planner. A file is stored as its text and validated again on loading, so classes may move
and settings may gain fields. Any other change to the state needs a new `PICKLE_FORMAT_VERSION`, a migration, and
fixtures in tests/fixtures/engine-pickles.
"""

import sys
from collections.abc import Iterable
from typing import Any

import cloudpickle
import numpy as np

from planner.engine.bytecode_check import BytecodeCheckingUnpickler
from planner.engine.observer import Update
from planner.engine.pickle_migration import load_format_1
from planner.engine.source import EngineSource, create_function_source, parse_file_source
from planner.errors import UnsupportedVersionError

PICKLE_FORMAT_VERSION = 2


def encode_state(source: EngineSource, updates: Iterable[Update]) -> dict[str, Any]:
    """Return the state of the engine that was made from `source` and received `updates`, as built-in types."""
    return {
        "format": PICKLE_FORMAT_VERSION,
        "python": tuple(sys.version_info[:2]),
        # Unlike pickle, cloudpickle can save a model's function that is a lambda or was defined in a notebook.
        "inputs": cloudpickle.dumps(source.inputs),
        "updates": [(update.stimuli, update.responses.tolist(), update.same_session) for update in updates],
    }


def decode_state(state: dict[str, Any] | bytes) -> tuple[EngineSource, list[Update]]:
    """Return the source and the updates in `state`, which is a result of `encode_state` or the bytes of format 1.

    Raise `UnsupportedVersionError` if it has a newer format, or holds the bytecode of another Python version.
    """
    if isinstance(state, bytes):
        return load_format_1(state)
    if (version := state["format"]) > PICKLE_FORMAT_VERSION:
        raise UnsupportedVersionError(
            f"This engine was pickled in format {version}, and this version of planner reads up to format "
            f"{PICKLE_FORMAT_VERSION}. Install a newer planner.",
            "newer_engine_format",
            version=version,
        )
    source = _rebuild_source(BytecodeCheckingUnpickler(state["inputs"], state["python"]).load())
    return source, [
        Update(stimuli, np.array(responses, int), same_session) for stimuli, responses, same_session in state["updates"]
    ]


def _rebuild_source(inputs: dict[str, Any]) -> EngineSource:
    if inputs["kind"] == "file":
        return parse_file_source(inputs["text"], inputs["path"], inputs["odorant"])
    if inputs["kind"] == "function":
        return create_function_source(inputs["function"], inputs["settings"])
    source, _ = load_format_1(inputs["state"])
    return source
