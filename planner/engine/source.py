"""What an `Engine` is made from: the caller's input, which a pickle stores, and the definition validated from it."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from planner.config.bundled import find_config_file
from planner.config.document import MAX_BYTES, parse_document
from planner.config.settings import Odorant, Settings
from planner.config.validation import validate_settings
from planner.errors import InvalidInputError
from planner.filesystem import read_bytes
from planner.models.model_file import create_model_from_function, is_model_document, validate_model
from planner.models.spec import ModelSpec, format_argument
from planner.tabular.decoding import decode_text


class StudyOdorant(NamedTuple):
    """A study's settings, and the one of its odorants that an engine measures."""

    settings: Settings
    odorant: Odorant


class EngineSource(NamedTuple):
    """A validated `definition`, and the `inputs` from which `pickle_state` can rebuild it.

    `inputs` holds no instance of planner's classes. Its keys are part of the pickle format.
    """

    definition: ModelSpec | StudyOdorant
    inputs: dict[str, Any]


def read_file_source(path: Path, odorant: str | None) -> EngineSource:
    """Return the source for the file or bundled config `path`. `odorant` is as in `Engine.from_file`."""
    path = find_config_file(path)
    return parse_file_source(decode_text(read_bytes(path, MAX_BYTES), path), str(path), odorant)


def parse_file_source(text: str, path: str, odorant: str | None) -> EngineSource:
    """Return the source for the `text` of a model file or of study settings. `path` is used only in messages."""
    document = parse_document(text, path)
    inputs = {"kind": "file", "text": text, "path": path, "odorant": None}
    if is_model_document(document):
        if odorant is not None:
            raise InvalidInputError(
                f"{path} is a model file, which has no odorants. Leave out odorant=.", "unexpected_odorant", path=path
            )
        return EngineSource(validate_model(document), inputs)
    settings = validate_settings(document)
    if odorant is None and len(settings.odorants) == 1:
        (odorant,) = settings.odorants
    if not isinstance(odorant, str):
        cause = f"{path} has several odorants" if odorant is None else f"{format_argument(odorant)} is not a name"
        raise InvalidInputError(
            f"{cause}. Pass odorant=, one of: {', '.join(settings.odorants)}.",
            "odorant_required",
            odorants=list(settings.odorants),
        )
    odorant = settings.resolve_odorant_name(odorant)
    settings = replace(settings, session=settings.get_session_rules(odorant))
    return EngineSource(StudyOdorant(settings, settings.odorants[odorant]), inputs | {"odorant": odorant})


def create_function_source(function: Callable[..., Any], settings: dict[str, Any]) -> EngineSource:
    """Return the source for the model whose probability is `function`. `settings` has a model file's other keys."""
    inputs = {"kind": "function", "function": function, "settings": settings}
    return EngineSource(create_model_from_function(function, settings), inputs)
