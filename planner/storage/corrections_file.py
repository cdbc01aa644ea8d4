"""The reader and writer of sessions/made.csv, which has one row for each corrected solution."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from planner.domain.concentration_corrections import ConcentrationCorrection
from planner.errors import StorageError
from planner.storage.schema import list_stored_names
from planner.storage.stored_table import StoredTable, describe_expected_header
from planner.tabular import cells
from planner.tabular.csv_format import serialize_editable_csv

COLUMNS = list_stored_names(ConcentrationCorrection)


def parse_corrections(
    path: Path, data: bytes | None, normalize_cohort: Callable[[str], str], normalize_odorant: Callable[[str], str]
) -> list[ConcentrationCorrection]:
    """Return the corrections in `data`, the content of `path`; [] if `data` is empty or None.

    `normalize_cohort` and `normalize_odorant` return the study's spelling of a stored name.
    """
    if not data:
        return []
    special_parsers: dict[str, Callable[[str], Any]] = {
        "cohort": normalize_cohort,
        "odorant": normalize_odorant,
        "session": lambda text: cells.parse_positive_integer(text, "session"),
        "planned": _parse_decimal,
        "made": _parse_decimal,
    }
    parsers = [special_parsers.get(column, str) for column in COLUMNS]
    table = StoredTable(path, data, COLUMNS, describe_expected_header(COLUMNS))
    try:
        return [
            ConcentrationCorrection._make(parse(cell) for parse, cell in zip(parsers, row, strict=True))
            for row, _ in table.iter_records(COLUMNS)
        ]
    except ValueError as error:
        raise StorageError(
            f"{path}: is damaged ({error}). Restore it from a backup.", "damaged_corrections", path=path
        ) from None


def serialize_corrections(corrections: Iterable[ConcentrationCorrection]) -> bytes:
    """Return the content of the file for `corrections`."""
    return serialize_editable_csv(COLUMNS, corrections)


def _parse_decimal(text: str) -> float:
    return float(text.replace(",", "."))
