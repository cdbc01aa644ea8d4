"""Readers and writers of stored records, derived from the records' declarations.

A record is a NamedTuple or a dataclass. Each of its stored fields is `Annotated[type, Field(alias="stored_name")]`,
and a field with a default is optional on reading. Files contain only the aliases, so a Python attribute can be renamed
without a change of format.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from planner.errors import StorageError, UnsupportedVersionError, UserError

# pydantic's error types for an undeclared key, in a dataclass and in a NamedTuple.
_UNKNOWN_KEY_ERRORS = frozenset({"extra_forbidden", "unexpected_keyword_argument"})


class StoredField(NamedTuple):
    """A field's name in files, its Python attribute and its type."""

    stored_name: str
    attribute: str
    value_type: Any


@cache
def list_stored_fields(record_type: type) -> tuple[StoredField, ...]:
    """Return the fields of `record_type` that have a stored name, in declaration order; () if it is not a record."""
    fields = []
    for attribute, annotation in get_type_hints(record_type, include_extras=True).items():
        if get_origin(annotation) is Annotated:
            value_type, field_info = get_args(annotation)
            fields.append(StoredField(field_info.alias, attribute, value_type))
    return tuple(fields)


def list_stored_names(record_type: type) -> tuple[str, ...]:
    """Return the column names or JSON keys of `record_type`, in declaration order."""
    return tuple(field.stored_name for field in list_stored_fields(record_type))


def create_row_getter(record_type: type, columns: tuple[str, ...]) -> Callable[[Any], tuple[Any, ...]]:
    """Return a function that maps a `record_type` to its values in `columns`, which are two or more stored names."""
    attributes = {field.stored_name: field.attribute for field in list_stored_fields(record_type)}
    return attrgetter(*(attributes[column] for column in columns))


def dump_record(record: object) -> dict[str, Any]:
    """Return the JSON object of `record`: its values by stored name, with nested records converted in the same way."""
    # pydantic's serializer would write a NamedTuple as an array.
    return {field.stored_name: _dump_value(getattr(record, field.attribute)) for field in _list_instance_fields(record)}


def _list_instance_fields(value: object) -> tuple[StoredField, ...]:
    value_type: type = type(value)
    return list_stored_fields(value_type)


def _dump_value(value: object) -> object:
    if isinstance(value, list) and value and _list_instance_fields(value[0]):
        return list(map(dump_record, value))
    return dump_record(value) if _list_instance_fields(value) else value


def load_record[Record](record_type: type[Record], json_object: object) -> Record:
    """Return the `record_type` that `dump_record` wrote as `json_object`. Raise `ValidationError` if it is invalid."""
    list_type: Any = list[record_type]  # type: ignore[valid-type]
    records: list[Record] = _get_adapter(list_type).validate_python([json_object])
    return records[0]


@cache
def _get_adapter(list_type: Any) -> TypeAdapter[list[Any]]:
    """Build a validator on first use, to keep start-up fast. pydantic accepts `config` only for a container."""
    return TypeAdapter(list_type, config=ConfigDict(extra="forbid"))


@contextmanager
def translate_parse_errors(path: Path, code: str, remedy: str) -> Iterator[None]:
    """Report a failure to parse the JSON file at `path` as a `StorageError` with `code` and the sentence `remedy`.

    A version may add optional keys without raising the format number. A file whose only fault is undeclared keys
    therefore raises `UnsupportedVersionError`, so that the user is not told to delete it.
    """
    try:
        yield
    except UserError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        if isinstance(error, ValidationError) and {item["type"] for item in error.errors()} <= _UNKNOWN_KEY_ERRORS:
            raise create_newer_version_error(path) from None
        raise StorageError(f"{path}: is damaged. {remedy}", code, path=path) from None


def create_newer_version_error(path: Path) -> UnsupportedVersionError:
    """Return the error for a file at `path` that a newer version of planner has written."""
    return UnsupportedVersionError(
        f"{path}: was written by a newer planner. Install that version.", "newer_file_format", path=path
    )
