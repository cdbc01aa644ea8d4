"""The options with which a user says how to read sheets, and the parsers of their text forms."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from planner.domain.units import DILUTION
from planner.errors import InvalidInputError, suggest_close_match
from planner.hints import format_parameter
from planner.tabular.header_fields import FIELDS, identify_field
from planner.text import normalize_text


@dataclass(frozen=True, kw_only=True)
class SheetOptions:
    """How to read a file, with or without a study."""

    # The header of the column that holds each field.
    columns: Mapping[str, str] = field(default_factory=dict)
    # Replacements for the text of cells, such as {"X": "0"}.
    values: Mapping[str, str] = field(default_factory=dict)
    # Headers, worksheet names, "column F" or "line 5".
    ignore: Sequence[str] = ()
    ignore_other_columns: bool = False
    encoding: str | None = None
    # Metadata for rows that have none. `date` is YYYY-MM-DD. In a study, `odorant` also filters the rows.
    odorant: str | None = None
    session: int | None = None
    unit: str | None = None
    date: str | None = None
    panellist: str | None = None


@dataclass(frozen=True, kw_only=True)
class ImportOptions(SheetOptions):
    """How to import sheets into a study."""

    # The only cohort to import; or, with `add_panellists`, the cohort that new panellists join.
    cohort: str | None = None
    add_panellists: bool = False
    # The reason for letting the sheets overwrite stored answers. With None, a difference is an error.
    amend: str | None = None


def parse_column_mapping(options: Iterable[str] | None) -> dict[str, str]:
    """Return the header of each field, from `options` of the form FIELD=HEADER."""
    mapping: dict[str, str] = {}
    for option in options or ():
        name, _, header = option.partition("=")
        field_name = identify_field(name)
        if not field_name or not header.strip():
            suggestion = "" if field_name else suggest_close_match(name, FIELDS)
            raise InvalidInputError(
                f"{format_parameter('column', option)}: write it as FIELD=HEADER.{suggestion} "
                f"The fields are: {', '.join(FIELDS)}.",
                "invalid_column_mapping",
                option=option,
            )
        if mapping.setdefault(field_name, header) != header:
            raise InvalidInputError(
                f"{format_parameter('column')} gives the {field_name} two headers, '{mapping[field_name]}' and "
                f"'{header}'. Keep one.",
                "duplicate_column_mapping",
                field=field_name,
            )
    return mapping


def parse_value_mapping(options: Iterable[str] | None) -> dict[str, str]:
    """Return the replacement of each cell text, from `options` of the form OLD=NEW."""
    mapping: dict[str, str] = {}
    for option in options or ():
        old, separator, new = map(normalize_text, option.rpartition("="))
        if not separator:
            raise InvalidInputError(
                f"{format_parameter('value', option)}: write it as OLD=NEW, such as X=0. "
                f"For no answer, write {option}=",
                "invalid_value_mapping",
                option=option,
            )
        if mapping.setdefault(old, new) != new:
            raise InvalidInputError(
                f"{format_parameter('value')} reads '{old}' as both '{mapping[old]}' and '{new}'. Keep one.",
                "duplicate_value_mapping",
                cell=old,
            )
    return mapping


def parse_unit(option: str | None) -> str | None:
    """Return the unit `option`, with any synonym of "dilution" replaced by `DILUTION`."""
    return DILUTION if option and identify_field(option) == "dilution" else option
