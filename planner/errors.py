"""The errors that a user can correct. An interface shows their message; programs and tests read their fields."""

from collections.abc import Iterable


class UserError(ValueError):
    """The base class of errors that a user can correct. The message gives the location, the cause and the remedy.

    `code` identifies the kind of error, such as "unknown_unit". `details` holds the values that the message names.
    """

    def __init__(self, message: str, code: str = "", **details: object) -> None:
        super().__init__(message)
        self.code = code
        self.details = details


class InvalidInputError(UserError):
    """A file, a setting or an argument is malformed or ambiguous."""


class NotFoundError(UserError):
    """A file, panellist, cohort, odorant, session or other named thing does not exist."""


class ConflictError(UserError):
    """A valid request contradicts the study's present state."""


class LimitExceededError(UserError):
    """An input is larger than a documented limit."""


class StorageError(UserError):
    """A file cannot be read or written: it is locked or damaged, or the disk is full or read-only."""


class UnsupportedVersionError(UserError):
    """A file was written by a newer version of planner."""


def suggest_close_match(word: str, known_names: Iterable[str]) -> str:
    """Return " Did you mean X?" for the name in `known_names` that is closest to `word`, or "" if none is close."""
    from difflib import get_close_matches

    names_by_key = {name.casefold(): name for name in known_names}
    matches = get_close_matches(word.casefold(), names_by_key, n=1)
    return f" Did you mean {names_by_key[matches[0]]}?" if matches else ""
