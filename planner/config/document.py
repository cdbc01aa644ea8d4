"""Parsing a YAML file into text values with line numbers, and validating it against a dataclass with pydantic.

Every scalar stays text until a setting's annotation gives its type, because YAML's implicit typing misreads common
input: `1:10` becomes 70, `010` becomes 8, and `no` becomes false.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from pydantic import TypeAdapter, ValidationError

from planner.config.numbers import INTEGER_HINT, NUMBER_HINT, describe_comma_ambiguity
from planner.errors import InvalidInputError, LimitExceededError
from planner.filesystem import read_bytes
from planner.tabular.decoding import decode_text
from planner.tabular.problems import Problem

MAX_BYTES = 100_000
MAX_VALUES = 50_000
_MAX_REPORTED_ERRORS = 30
# YAML lets no value begin with %, but that is how a lab writes the unit.
_UNQUOTED_PERCENT_UNIT = re.compile(r"(\bunit: +)(%[\w/() ]*)", re.IGNORECASE)
# YAML needs a space after a key's colon. A line with another colon may be a name, such as C18:1.
_COLON_WITHOUT_SPACE = re.compile(r"(?m)^( *[A-Za-z_]+:)(?=[^\s:][^:#\r\n]*(?:#|\r|$))")

KeyPath = tuple[str | int, ...]
"""The mapping keys and list indexes that lead from a value to one nested in it."""

# Building a type's validator is slow, so each is built on first use and cached.
get_type_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)

_MAPPING_HINT = "Write its settings on the lines below it, indented, each as 'key: value'"
# Replacements for the pydantic messages that use programming terms.
_HINTS_BY_ERROR_TYPE = {
    "dict_type": _MAPPING_HINT,
    "mapping_type": _MAPPING_HINT,
    "dataclass_type": _MAPPING_HINT,
    "tuple_type": "Write a list in square brackets, such as [1, 3, 10]",
    "string_type": "Write one piece of text after the colon, in quotes if it holds brackets or a colon",
    "float_type": NUMBER_HINT,
    "int_type": INTEGER_HINT,
    "bool_type": "Write true or false",
    "bool_parsing": "Write true or false",
    "too_short": "It is empty, or lists too few. Give at least {min_length}",
    "too_long": "It lists {actual_length} values, and the limit is {max_length}. Use fewer",
}


class SettingError(ValueError):
    """An invalid setting, before its file and line are known. The message gives the cause and the remedy.

    `keys` is the path to the setting from the value being validated, and `code` identifies the kind of error.
    """

    def __init__(self, message: str, *keys: str | int, code: str = "invalid_value") -> None:
        super().__init__(message)
        self.keys = keys
        self.code = code

    def add_parent_keys(self, *parent_keys: str | int) -> SettingError:
        """Return a copy of this error whose path starts with `parent_keys`."""
        return SettingError(str(self), *parent_keys, *self.keys, code=self.code)


class Document(NamedTuple):
    """A parsed YAML file. `data` is nested dicts, lists and strings, and `lines` has the line of each key path."""

    name: str
    data: dict[str, Any]
    lines: Mapping[KeyPath, int]

    def get_line(self, keys: KeyPath) -> int:
        """Return the line of the longest prefix of `keys` that is in the file; 0 if the document has no lines."""
        return self.lines.get(self._resolve_key_path(keys), 1) if self.lines else 0

    def format_location(self, keys: KeyPath) -> str:
        """Return "file, line N: key" for the longest prefix of `keys` that is in the file."""
        path = self._resolve_key_path(keys)
        key_names = [key for key in path if isinstance(key, str)]
        return f"{self.name}, line {self.lines.get(path, 1)}" + (f": {key_names[-1]}" if key_names else "")

    def validate_schema[Schema](self, schema: type[Schema]) -> Schema:
        """Return `data` as an instance of the dataclass `schema`, or raise the result of `create_error`."""
        try:
            instance: Schema = get_type_adapter(schema).validate_python(self.data)
        except ValidationError as error:
            failures = error.errors()
            # Pydantic also reports a list as too short when its items are invalid.
            parent_paths = {tuple(failure["loc"][:-1]) for failure in failures}
            raise self.create_error(
                _convert_pydantic_error(failure)
                for failure in failures
                if failure["type"] != "too_short" or failure["loc"] not in parent_paths
            ) from None
        return instance

    def create_error(self, errors: Iterable[SettingError]) -> InvalidInputError:
        """Return one error, with the code "invalid_settings", that lists each of `errors` at its location.

        Its `details["problems"]` has a `Problem` for each, whose `details["keys"]` is the setting's key path.
        """
        problems_by_message: dict[str, Problem] = {}
        for error in islice(errors, _MAX_REPORTED_ERRORS):
            problem = Problem(error.code, self.name, self.get_line(error.keys), str(error), {"keys": error.keys})
            problems_by_message.setdefault(f"{self.format_location(error.keys)}: {error}", problem)
        problems = list(problems_by_message.values())
        return InvalidInputError("\n".join(problems_by_message), "invalid_settings", problems=problems)

    def _resolve_key_path(self, keys: KeyPath) -> KeyPath:
        """Return the longest prefix of `keys` that is in the file, spelled as the file spells it."""
        resolved: KeyPath = ()
        for key in keys:
            children = [path for path in self.lines if path and path[:-1] == resolved]
            matches = [path for path in children if path[-1] == key]
            matches += [path for path in children if normalize_key(str(path[-1])) == key]
            if not matches:
                break
            resolved = matches[0]
        return resolved


def read_document(path: Path) -> Document:
    """Return the parsed YAML file at `path`."""
    return parse_document(decode_text(read_bytes(path, MAX_BYTES), path), str(path))


def parse_document(text: str, name: str) -> Document:
    """Return the parsed YAML `text`, which must be a mapping. `name` identifies it in messages."""
    converter = _NodeConverter(name)
    # Notepad users indent with tabs, which YAML forbids, and pasted text contains no-break spaces.
    text = _COLON_WITHOUT_SPACE.sub(r"\1 ", text.expandtabs(4).replace("\xa0", " "))
    text = _UNQUOTED_PERCENT_UNIT.sub(r'\1"\2"', text)
    try:
        root = yaml.compose(text, Loader=yaml.BaseLoader)
        data = converter.convert_node(root, ()) if root else None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        location = f"{name}, line {mark.line + 1}" if mark else name
        cause = getattr(error, "problem", None) or "it holds a control character"
        raise InvalidInputError(
            f"{location}: cannot be read as YAML ({cause}). Write each setting as 'key: value', line it up with its "
            "neighbours, and put names that hold a colon in quotes.",
            "invalid_yaml",
            source=name,
            line=mark.line + 1 if mark else 0,
        ) from None
    except RecursionError:
        message = f"{name}: is nested too deeply, or refers to itself. Write its values out."
        raise LimitExceededError(message, "nesting_too_deep", source=name) from None
    if not isinstance(data, dict):
        message = f"{name}, line 1: holds no settings. Write each one as 'key: value'."
        raise InvalidInputError(message, "no_settings", source=name, line=1)
    return Document(name, data, converter.lines)


def normalize_key(key: str) -> str:
    """Return the setting's name that `key` spells: "Max-Repeats" gives "max_repeats"."""
    return key.lower().replace("-", "_").replace(" ", "_")


class _NodeConverter:
    """Converts the YAML nodes of the document `name` to dicts, lists and strings, and records their `lines`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.lines: dict[KeyPath, int] = {}

    def convert_node(self, node: yaml.Node, keys: KeyPath) -> Any:
        """Return the value of `node`, whose path is `keys`. A null becomes ""."""
        # Aliases let a small file expand exponentially.
        if len(self.lines) > MAX_VALUES:
            message = f"{self.name}: holds more than {MAX_VALUES:,} values. Shorten its lists."
            raise LimitExceededError(message, "too_many_values", source=self.name, limit=MAX_VALUES)
        if isinstance(node, yaml.ScalarNode):
            return "" if node.value in ("null", "~") and not node.style else node.value.strip()
        if isinstance(node, yaml.SequenceNode):
            return self._convert_sequence(node, keys)
        return self._convert_mapping(node, keys)

    def _convert_sequence(self, node: yaml.Node, keys: KeyPath) -> list[Any]:
        self.lines.update({(*keys, index): item.start_mark.line + 1 for index, item in enumerate(node.value)})
        items = [self.convert_node(item, (*keys, index)) for index, item in enumerate(node.value)]
        is_unspaced = [_are_joined_by_comma(*pair) for pair in pairwise(node.value)]
        if any(is_unspaced):
            # A prior's weights are the only list of numbers that is not expected to be sorted.
            is_weight_list = bool(keys) and normalize_key(str(keys[-1])) == "prior"
            texts = [item if isinstance(item, str) else "" for item in items]
            if ambiguity := describe_comma_ambiguity(texts, is_unspaced, expects_order=not is_weight_list):
                error = SettingError(f"{ambiguity}.", *keys, code="ambiguous_number")
                raise Document(self.name, {}, self.lines).create_error([error])
        return items

    def _convert_mapping(self, node: yaml.Node, keys: KeyPath) -> dict[str, Any]:
        values = {}
        for key_node, value_node in _get_mapping_entries(node):
            key, line = str(key_node.value).strip(), key_node.start_mark.line + 1
            if key in values:
                raise InvalidInputError(
                    f"{self.name}, line {line}: '{key}' is already set on line {self.lines[*keys, key]}. "
                    "Keep only one.",
                    "duplicate_key",
                    source=self.name,
                    line=line,
                    key=key,
                )
            self.lines[*keys, key] = line
            values[key] = self.convert_node(value_node, (*keys, key))
        return values


def _are_joined_by_comma(first: yaml.Node, second: yaml.Node) -> bool:
    """Return whether `first` and `second` are unquoted scalars with only a comma between them."""
    are_unquoted = all(isinstance(node, yaml.ScalarNode) and not node.style for node in (first, second))
    return are_unquoted and second.start_mark.index == first.end_mark.index + 1


def _get_mapping_entries(mapping: yaml.Node) -> list[tuple[yaml.Node, yaml.Node]]:
    """Return the key and value nodes of `mapping`, rejoining decimal commas: YAML splits {min: 0,5} into two keys."""
    entries: list[tuple[yaml.Node, yaml.Node]] = []
    for key, value in mapping.value:
        if entries and not value.value and _are_joined_by_comma(entries[-1][1], key) and key.value[:1].isdecimal():
            previous_key, integer_part = entries[-1]
            text = f"{integer_part.value},{key.value}"
            entries[-1] = previous_key, yaml.ScalarNode(integer_part.tag, text, integer_part.start_mark, key.end_mark)
        else:
            entries.append((key, value))
    return entries


def _convert_pydantic_error(failure: Mapping[str, Any]) -> SettingError:
    """Return the `SettingError` for `failure`, an item of `ValidationError.errors()`."""
    keys, value, context = failure["loc"], failure["input"], failure.get("ctx", {})
    cause = context.get("error")
    if isinstance(cause, SettingError):
        return cause.add_parent_keys(*keys)
    if failure["type"] == "missing":
        return SettingError(f"'{keys[-1]}' is missing. Add a line '{keys[-1]}: ...'.", *keys, code="missing_setting")
    remedy = _HINTS_BY_ERROR_TYPE.get(failure["type"], "").format_map(context) or str(cause or failure["msg"])
    remedy = re.sub("^(Input|String) should", "It should", remedy).removesuffix(".")
    value_text = value[:60] if isinstance(value, str) else f"{value:.12g}" if isinstance(value, int | float) else ""
    prefix = f"'{value_text}' will not do. " if value_text else ""
    # A validator's `InvalidInputError` has a code; otherwise pydantic's type, such as "greater_than", serves as one.
    code = getattr(cause, "code", "invalid_value") if cause else failure["type"]
    return SettingError(f"{prefix}{remedy}{'' if remedy.endswith('?') else '.'}", *keys, code=code)
