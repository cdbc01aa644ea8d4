"""The output formats that several commands share."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path

from planner.reporting.console import print_lines
from planner.reporting.display_paths import get_display_path


def print_json(result: Mapping[str, object]) -> None:
    """Print `result` as ASCII JSON, with paths made absolute."""
    print(json.dumps(result, indent=2, allow_nan=False, default=_serialize_path))


def print_paths(heading: str, paths: Collection[Path]) -> None:
    """Print `heading` and an indented list of `paths`, or nothing if `paths` is empty."""
    if paths:
        print_lines(heading, *(f"  {get_display_path(path)}" for path in paths))


def _serialize_path(value: object) -> str:
    if not isinstance(value, Path):
        raise TypeError(f"{type(value).__name__} is not JSON serializable")
    return str(value.absolute())
