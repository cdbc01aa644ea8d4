"""Looking up a study's names in any letter case, and after Excel has converted them to numbers or dates."""

from collections.abc import Iterable

from planner.errors import InvalidInputError, suggest_close_match
from planner.storage.excel_recovery import (
    ExcelValue,
    infer_excel_values,
    is_excel_rewrite,
    parse_excel_output,
    strip_zero_padding,
)
from planner.text import normalize_name

MAX_NAME_LENGTH = 100
# Fuzzy matching stops after this many unknown names, to bound the run time.
_MAX_SUGGESTION_COUNT = 30


def validate_name(name: str, kind: str) -> str:
    """Return `name` if it is neither empty nor too long. `kind`, such as "cohort", is for the error's message."""
    if not name:
        raise InvalidInputError(f"the {kind} is empty. Fill it in on every row", "empty_name", kind=kind)
    if len(name) > MAX_NAME_LENGTH:
        raise InvalidInputError(
            f"the {kind}'s name is longer than {MAX_NAME_LENGTH} characters. Shorten it", "name_too_long", kind=kind
        )
    return name


class NameIndex:
    """An index of known `names`. Each is returned in the spelling in which it was first added."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        # A name's key is its normalized form.
        self._name_by_key: dict[str, str] = {}
        # Most lookups match a key, so the three indices of Excel's forms are filled only on the first miss.
        self._unindexed_keys: list[str] = []
        self._names_by_unpadded_key: dict[str, list[str]] = {}
        self._names_by_input_value: dict[ExcelValue, list[str]] = {}
        self._names_by_output_value: dict[ExcelValue, list[str]] = {}
        self._suggestion_count = 0
        for name in dict.fromkeys(names):
            self.add_name(name)

    def add_name(self, name: str) -> str:
        """Add `name` unless it is known, and return its first spelling."""
        key = normalize_name(name)
        if key not in self._name_by_key:
            self._name_by_key[key] = name
            self._unindexed_keys.append(key)
        return self._name_by_key[key]

    def find_excel_variants(self, text: str) -> list[str]:
        """Return the known names that equal `text`, that Excel may convert to it, or to which Excel may convert it."""
        self._update_excel_indices()
        key = normalize_name(text)
        variants = [
            *self._names_by_unpadded_key.get(strip_zero_padding(key), ()),
            *sorted(name for value in parse_excel_output(key) for name in self._names_by_input_value.get(value, ())),
            *sorted(name for value in infer_excel_values(key) for name in self._names_by_output_value.get(value, ())),
        ]
        return list(dict.fromkeys(variants))

    def find_name(self, text: str) -> str | None:
        """Return the known name that `text` denotes, or None. Raise `InvalidInputError` if there are several."""
        if (exact_match := self._name_by_key.get(normalize_name(text))) is not None:
            return exact_match
        variants = self.find_excel_variants(text)
        if len(variants) > 1:
            raise InvalidInputError(
                f"'{text}' could be {' or '.join(variants)}: Excel rewrites such names. Type them in full, in text "
                "cells",
                "ambiguous_name",
                name=text,
                candidates=variants,
            )
        return variants[0] if variants else None

    def normalize_name(self, text: str) -> str:
        """Return the known name that `text` denotes; `text` itself if it is unknown or ambiguous."""
        try:
            return self.find_name(text) or text
        except InvalidInputError:
            return text

    def suggest_name(self, text: str) -> str:
        """Return " Did you mean X?" for the unknown name `text`, or "". Transposed characters are tried first."""
        self._suggestion_count += 1
        if self._suggestion_count > _MAX_SUGGESTION_COUNT:
            return ""
        characters = sorted(normalize_name(text))
        anagrams = [name for key, name in self._name_by_key.items() if sorted(key) == characters]
        query = text[:MAX_NAME_LENGTH]
        return suggest_close_match(query, anagrams) or suggest_close_match(query, self._name_by_key.values())

    def _update_excel_indices(self) -> None:
        for key in self._unindexed_keys:
            name = self._name_by_key[key]
            self._names_by_unpadded_key.setdefault(strip_zero_padding(key), []).append(name)
            for value in infer_excel_values(key):
                self._names_by_input_value.setdefault(value, []).append(name)
            for value in parse_excel_output(key):
                self._names_by_output_value.setdefault(value, []).append(name)
        self._unindexed_keys.clear()


class PanelNameIndex(NameIndex):
    """An index of the panellists or the cohorts in panel.csv, which Excel may have rewritten in that file too.

    `originals` maps each rewritten name in panel.csv to its original spelling, as found in another file.
    """

    def __init__(self, names: Iterable[str]) -> None:
        super().__init__(names)
        self.originals: dict[str, str] = {}

    def match_stored_name(self, stored_name: str) -> str:
        """Return the panel's name for `stored_name`, or itself if there is none, and update `originals`.

        Raise `InvalidInputError` if the match is ambiguous in either direction.
        """
        try:
            panel_name = self.find_name(stored_name) or stored_name
        except InvalidInputError as error:
            raise InvalidInputError(f"in panel.csv, {error}", error.code, **error.details) from None
        if panel_name != stored_name and is_excel_rewrite(stored_name, panel_name):
            original = self.originals.setdefault(panel_name, stored_name)
            if normalize_name(original) != normalize_name(stored_name):
                raise InvalidInputError(
                    f"'{panel_name}' in panel.csv could be {original} or {stored_name}: Excel rewrites such names. "
                    "Type them again there, in text cells",
                    "ambiguous_name",
                    name=panel_name,
                    candidates=[original, stored_name],
                )
        return panel_name

    def get_original_name(self, panel_name: str) -> str:
        """Return the spelling that `panel_name` had before Excel rewrote it."""
        return self.originals.get(panel_name, panel_name)
