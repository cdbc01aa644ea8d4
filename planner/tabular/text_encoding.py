"""The rule that a file of unknown encoding cannot introduce a name with non-ASCII characters."""

from collections.abc import Iterable
from pathlib import Path

from planner.errors import InvalidInputError
from planner.hints import format_parameter
from planner.tabular.decoding import get_unicode_encoding
from planner.tabular.tables import is_workbook


def is_encoding_assumed(data: bytes, encoding: str | None = None) -> bool:
    """Return whether `data` is text that is not Unicode, and whose `encoding` the user has not given."""
    return not (encoding or is_workbook(data) or get_unicode_encoding(data))


def describe_unverified_name(name: str) -> str:
    """Return the cause and the remedy for a non-ASCII `name` that was decoded with the assumed encoding."""
    western, central, cyrillic = (format_parameter("encoding", codec) for codec in ("cp1252", "cp1250", "cp1251"))
    return (
        f"the file is not Unicode, so the name read as '{name[:60]}' may have wrong letters. If that spelling is "
        f"right, give {western}. Otherwise give the file's encoding, such as {central} (Central European) or "
        f"{cyrillic} (Cyrillic), or save the file as UTF-8"
    )


def require_verified_names(path: Path, data: bytes, encoding: str | None, names: Iterable[str]) -> None:
    """Raise InvalidInputError if one of `names`, read from `data` at `path`, depends on an assumed encoding."""
    if is_encoding_assumed(data, encoding) and (name := next((name for name in names if not name.isascii()), "")):
        raise InvalidInputError(f"{path}: {describe_unverified_name(name)}.", "unverified_name", name=name)
