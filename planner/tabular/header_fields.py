"""The fields that a table of panellists or answers can have, and the column headers that name them."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from planner.domain.units import is_unit
from planner.text import normalize_name

# Each field's canonical name comes first. If several columns match a field, the earliest synonym takes precedence.
_SYNONYMS = {
    "panellist": "panellist panelist judge assessor subject participant taster person id name",
    "cohort": "cohort",
    "odorant": "odorant odourant compound odor odour substance chemical analyte",
    "session": "session sess replicate rep series",
    "date": "date testdate sessiondate datum fecha timestamp",
    "trial": "trial",
    "concentration": "concentration conc concn",
    "log10_concentration": "log10concentration log10conc concentrationlog10 conclog10",
    "dilution": "dilution dilutionfactor dilutionratio",
    "step": "step",
    "unit": "unit",
    "correct": "correct iscorrect ncorrect numbercorrect nocorrect hits result",
    "trials": "trials ntrials numtrials numberoftrials nooftrials totaltrials outof",
    "incorrect": "incorrect nincorrect numberincorrect noincorrect wrong",
    "answer": "answer response circled",
    "plan": "plan",
    "tray": "tray",
    "protocol": "protocol",
    "excluded": "excluded",
}
FIELDS = tuple(_SYNONYMS)
STEP = "step"
"""The field, scale and pseudo-unit of a position in the odorant's ladder, where 1 is the highest concentration."""
CONCENTRATION_FIELDS = ("concentration", "log10_concentration", "dilution", STEP)
"""The fields that can give a trial's concentration, in order of precedence."""

_ALTERNATIVE_FIELDS = (CONCENTRATION_FIELDS, ("correct", "answer"), ("trials", "incorrect"))
_FIELD_AND_RANK_BY_SYNONYM = {
    synonym: (field, rank) for field, synonyms in _SYNONYMS.items() for rank, synonym in enumerate(synonyms.split())
}
_SUFFIXES = ("", "s", "id", "code", "no", "nr", "number", "name")
_ANNOTATED_HEADER = re.compile(r"(.+?) ?(?:[(\[](.*)[)\]]| in (.+))")
_MAX_HEADER_LENGTH = 100


class HeaderMatch(NamedTuple):
    """The column index of each field in a header row, and the fields that two columns match equally well."""

    columns: dict[str, int]
    duplicate_fields: list[str]


class _FieldMatch(NamedTuple):
    """`distance` is 0 for the canonical name of `field`, and larger for later synonyms and for suffixes."""

    field: str
    distance: float


def match_header_fields(row: list[str], mapping: Mapping[str, str]) -> HeaderMatch:
    """Return the fields that the cells of `row` name. `mapping` (field to header) overrides the synonyms."""
    normalized_row = [normalize_name(cell) for cell in row] if mapping else []
    columns = {
        field: normalized_row.index(normalize_name(header))
        for field, header in mapping.items()
        if normalize_name(header) in normalized_row
    }
    # Mapping a field disables its alternatives: with a mapped dilution, a column "conc" is not read.
    reserved_fields = set(mapping).union(*(group for group in _ALTERNATIVE_FIELDS if mapping.keys() & group))
    candidates = sorted(
        (match.distance, index, match.field)
        for index, cell in enumerate(row)
        if (match := _match_field(cell)) and match.field not in reserved_fields and index not in columns.values()
    )
    min_distances: dict[str, float] = {}
    duplicate_fields = []
    for distance, index, field in candidates:
        if min_distances.get(field) == distance:
            duplicate_fields.append(field)
        min_distances.setdefault(field, distance)
        # Beside a session column, a column such as "replicate" numbers the series within a session.
        columns.setdefault("series" if field == "session" and field in columns else field, index)
    return HeaderMatch(columns, duplicate_fields)


def identify_field(header: str) -> str:
    """Return the field that `header` names, or "" if it names none."""
    match = _match_field(header)
    return match.field if match else ""


def normalize_header(header: str) -> str:
    """Return the letters and digits of `header`, in lower case."""
    return "".join(filter(str.isalnum, header.casefold()))


@lru_cache(maxsize=4096)
def split_unit(header: str) -> tuple[str, str]:
    """Return the name and the unit (or "") in a `header` such as "Conc (µg/L)", "conc in ppb" or "conc_ppb"."""
    if len(header) > _MAX_HEADER_LENGTH:
        return header, ""
    if match := _ANNOTATED_HEADER.fullmatch(header):
        return match[1], match[2] or match[3] or ""
    for separator in re.finditer(r"[ _,/]+", header):
        if separator.start() and is_unit(unit := header[separator.end() :].replace("_", "/")):
            return header[: separator.start()], unit
    return header, ""


@lru_cache(maxsize=4096)
def _match_field(header: str) -> _FieldMatch | None:
    name = normalize_header(split_unit(header)[0]) if len(header) < _MAX_HEADER_LENGTH else ""
    if name == "log10":
        name += normalize_header(split_unit(split_unit(header)[1])[0])
    for suffix_index, suffix in enumerate(_SUFFIXES):
        if name.endswith(suffix) and (entry := _FIELD_AND_RANK_BY_SYNONYM.get(name.removesuffix(suffix))):
            field, rank = entry
            # "% correct" is a summary, and the plural "replicates" is a count.
            if (field == "correct" and "%" in header) or (field == "session" and rank > 1 and suffix == "s"):
                return None
            return _FieldMatch(field, rank + suffix_index / len(_SUFFIXES))
    return None
