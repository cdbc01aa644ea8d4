"""The reader and writer of cohorts/<cohort>.csv, which has one row for each trial of a cohort."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, repeat
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from planner.domain.trial import LIVE_COLUMNS, Trial, TrialKey
from planner.filesystem import sanitize_filename
from planner.hints import format_action_name
from planner.storage.cohort_cells import (
    CellParser,
    create_cell_parsers,
    create_concentration_parsers,
    create_date_parser,
)
from planner.storage.layout import COHORTS_DIRECTORY
from planner.storage.name_index import validate_name
from planner.storage.schema import create_row_getter, list_stored_fields, list_stored_names
from planner.storage.stored_table import StoredTable, TableStyle, normalize_cell, serialize_table
from planner.tabular import cells
from planner.tabular.problems import ProblemCollector

_STORED_NAMES = list_stored_names(Trial)
COLUMNS = ("cohort", *(name for name in _STORED_NAMES if name != "cohort" and name not in LIVE_COLUMNS))
# The cohort column is optional, because the file's name gives the cohort.
REQUIRED_COLUMNS = tuple(
    field.stored_name
    for field in list_stored_fields(Trial)
    if field.attribute not in Trial._field_defaults and field.stored_name != "cohort"
)


class CohortFile(NamedTuple):
    """A parsed file of trials."""

    path: Path
    trials: list[Trial]
    style: TableStyle
    # The optional columns that the file lacks.
    absent_columns: frozenset[str]
    # The distinct non-empty values of its cohort column.
    cohorts: list[str]


def get_cohort_path(study_directory: Path, cohort: str) -> Path:
    """Return the default path of the file of `cohort`."""
    return study_directory / COHORTS_DIRECTORY / f"{sanitize_filename(cohort)}.csv"


def serialize_trials(trials: Iterable[Trial], style: TableStyle | None = None) -> bytes:
    """Return a cohort file of `trials` in `style`. Rows are sorted, so it does not depend on the order of ingests."""
    sorted_trials = sorted(trials, key=attrgetter("odorant", "session", "panellist", "trial"))
    has_live_fields = any(trial.procedure or trial.response_seconds is not None for trial in sorted_trials)
    columns = COLUMNS + LIVE_COLUMNS if has_live_fields else COLUMNS
    get_cells = create_row_getter(Trial, columns)
    return serialize_table(
        columns, [(get_cells(trial), trial.extra_cells) for trial in sorted_trials], style or TableStyle()
    )


class _ColumnCache(dict[str, Any]):
    """The parsed value of each distinct cell of a column. Parsing each only once saves both time and memory."""

    def __init__(self, parse_cell: CellParser) -> None:
        self._parse_cell = parse_cell

    def __missing__(self, cell: str) -> Any:
        value = self[cell] = self._parse_cell(normalize_cell(cell))
        return value

    def parse_cells(self, batch_cells: tuple[str, ...]) -> Iterator[Any]:
        """Return the values of `batch_cells`. In most columns, all cells of a batch are equal."""
        first_cell = batch_cells[0]
        if first_cell == batch_cells[-1] and batch_cells.count(first_cell) == len(batch_cells):
            return repeat(self[first_cell], len(batch_cells))
        return map(self.__getitem__, batch_cells)


class CohortReader:
    """Parses the cohort files of one study, including files that Excel has saved in another locale.

    `normalize_panellist` and `normalize_odorant` return the study's spelling of a stored name. `get_known_dates`
    returns every date that was ever stored, and is called only for a file whose dates are ambiguous.
    """

    def __init__(
        self,
        normalize_panellist: Callable[[str], str],
        normalize_odorant: Callable[[str], str],
        get_known_dates: Callable[[], Collection[str]],
    ) -> None:
        self._get_known_dates = get_known_dates
        name_parsers: dict[str, CellParser] = {
            "panellist": lambda text: normalize_panellist(validate_name(text, "panellist")),
            "odorant": lambda text: normalize_odorant(validate_name(text, "odorant")),
        }
        self._caches = {column: _ColumnCache(parse) for column, parse in (create_cell_parsers() | name_parsers).items()}

    def parse_file(self, path: Path, data: bytes) -> CohortFile:
        """Return the cohort file in `data`, the content of `path`. An error lists every invalid or repeated row."""
        remedy = (
            "If these are a cohort's stored answers, put the header back. If it is a sheet of new answers, store them "
            f"with {format_action_name('ingest')}: only planner's own files belong in the cohorts folder."
        )
        table = StoredTable(path, data, REQUIRED_COLUMNS, remedy)
        indices = {name: table.column_names.index(name) for name in _STORED_NAMES if name in table.column_names}
        # The cohort column has a cache for each file, from which the file's distinct cohorts are read.
        caches = self._caches | {"cohort": _ColumnCache(str)}

        trials = None
        if table.separator == ",":
            # The fast path: in planner's own format, no cell's meaning depends on the rest of its column.
            with suppress(ValueError):
                trials = _parse_trials(table, indices, caches)
        if trials is None:
            caches |= self._create_locale_caches(table, indices)
            _reject_invalid_cells(table, indices, caches)
            trials = _parse_trials(table, indices, caches)

        if len(set(map(attrgetter(*TrialKey._fields), trials))) < len(trials):
            _reject_duplicate_trials(table, trials)
        if "excluded_with" in indices and ("excluded" not in indices or any(trial.exclusion_scope for trial in trials)):
            trials = _restore_cleared_exclusions(table, indices, trials)
        cohorts = list(dict.fromkeys(filter(None, caches["cohort"].values())))
        return CohortFile(path, trials, table.style, frozenset(_STORED_NAMES) - indices.keys(), cohorts)

    def _create_locale_caches(self, table: StoredTable, indices: dict[str, int]) -> dict[str, _ColumnCache]:
        """Return caches for the concentration and date columns, with the formats inferred from all of `table`."""

        def collect_texts(column: str) -> set[str]:
            if column not in indices:
                return set()
            distinct_cells = {row[indices[column]] for row in chain.from_iterable(table.iter_batches())}
            return set(map(normalize_cell, distinct_cells)) - {""}

        numbers = filter(None, map(cells.parse_number, collect_texts("concentration")))
        parsers = create_concentration_parsers(cells.infer_decimal_mark(numbers, table.separator), table.separator)
        parsers["date"] = create_date_parser(collect_texts("date"), self._get_known_dates)
        return {column: _ColumnCache(parse) for column, parse in parsers.items()}


def _parse_trials(table: StoredTable, indices: dict[str, int], caches: dict[str, _ColumnCache]) -> list[Trial]:
    """Return the trials in `table`, whose columns are at `indices`. An absent column is parsed as empty cells."""
    # This bypasses the Python-level constructor, which would dominate the run time for a large file.
    create_trial = partial(tuple.__new__, Trial)
    trials: list[Trial] = []
    for rows in table.iter_batches():
        cells_by_index = list(zip(*rows, strict=False))
        columns = [
            caches[name].parse_cells(cells_by_index[indices[name]]) if name in indices else repeat(caches[name][""])
            for name in _STORED_NAMES
        ]
        has_extra_cells = max(map(len, rows)) > len(indices)
        extra_cells = [table.get_extra_cells(row, indices.values()) for row in rows] if has_extra_cells else repeat(())
        trials += map(create_trial, zip(*columns, extra_cells, strict=False))
    return trials


def _restore_cleared_exclusions(table: StoredTable, indices: dict[str, int], trials: list[Trial]) -> list[Trial]:
    """Return `trials`, still excluded where `excluded` was emptied or deleted: only an explicit 0 includes a trial."""
    rows = chain.from_iterable(table.iter_batches())
    excluded_cells = (row[indices["excluded"]] if "excluded" in indices else "" for row in rows)
    return [
        trial._replace(excluded=True) if trial.exclusion_scope and not cell.strip() else trial
        for trial, cell in zip(trials, excluded_cells, strict=True)
    ]


def _reject_invalid_cells(table: StoredTable, indices: dict[str, int], caches: dict[str, _ColumnCache]) -> None:
    problems = ProblemCollector()
    for line_number, row in table.iter_numbered_rows():
        for column, index in indices.items():
            try:
                caches[column][row[index]]
            except ValueError as error:
                problems.add_problem(str(table.path), line_number, error, column=column)
    problems.raise_if_any()


def _reject_duplicate_trials(table: StoredTable, trials: list[Trial]) -> None:
    problems = ProblemCollector()
    first_lines: dict[TrialKey, int] = {}
    for (line_number, _), trial in zip(table.iter_numbered_rows(), trials, strict=False):
        first_line = first_lines.setdefault(trial.key, line_number)
        if first_line != line_number:
            cause = f"this trial is already on line {first_line}. Remove a repeated row, or give it its own numbers"
            problems.add_problem(str(table.path), line_number, cause, "duplicate_trial", first_line=first_line)
    problems.raise_if_any()
