"""`ParsedFiles`: the parsed content of a snapshot's files, which the next snapshot reuses where they are unchanged."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any


class ParsedFiles:
    """The `values` parsed from the snapshot `files`, by path. It starts with those still valid in `previous`."""

    def __init__(self, files: Mapping[Path, bytes], previous: ParsedFiles | None) -> None:
        self._files = files
        self.values: dict[Path, Any] = {}
        if previous:
            # Another thread may be adding to the previous values.
            items = previous.values.copy().items()
            self.values = {path: value for path, value in items if files.get(path) == previous._files[path]}

    def parse_file[Value](self, path: Path, parse: Callable[[Path, bytes], Value]) -> Value:
        """Return `parse(path, content)`, which is called only if `path` has no value yet."""
        if path not in self.values:
            self.values[path] = parse(path, self._files[path])
        value: Value = self.values[path]
        return value

    def replace_values[Value](self, value_type: type[Value], values: Mapping[Path, Value]) -> None:
        """Replace all values of `value_type` with `values`."""
        self.values = {path: value for path, value in self.values.items() if not isinstance(value, value_type)}
        self.values.update(values)
