"""Finds unused columns that, alone or together, split a sitting into several concentration series.

Such a column, for example "matrix" with the cells water and wine, probably distinguishes odorants or sessions.
Ignoring it would pool their answers. A sitting is given here as the list of its indices into the table's rows.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from itertools import combinations, groupby
from math import prod

from planner.ingest.columns.table import AnswerTable
from planner.tabular import cells

_MIN_SERIES_LENGTH = 3
# These three bound the run time of the search over combinations.
_MAX_COMBINATION_SIZE = 3
_MAX_COMBINED_COLUMNS = 8
_MAX_COMBINED_SITTINGS = 200
# Columns such as the target's position are balanced over the concentrations by design, so balance is no evidence.
_COUNTERBALANCED_HEADER = re.compile(r"pos|side|target|odd|key|ans|order", re.IGNORECASE)


class _Evidence(IntEnum):
    """How strongly one sitting shows a split.

    A split needs WEAK evidence in half of all sittings, or STRONG evidence in half of those in which the columns vary.
    """

    NONE = 0
    WEAK = 1
    STRONG = 2


def find_splitting_columns(table: AnswerTable, indices: Iterable[int]) -> set[int]:
    """Return those of the column `indices` that, alone or together, split sittings into series."""
    header = table.header
    columns = {index: table.get_column(index) for index in indices}
    columns = {index: values for index, values in columns.items() if _is_categorical(values)}
    if not columns or not (header.levels or header.concentration_field):
        return set()
    sittings = table.group_rows_by_sitting()
    if header.levels:
        return {index for index, values in columns.items() if _is_wide_row_label(sittings, values)}
    columns = {
        index: values for index, values in columns.items() if len(set(values)) * _MIN_SERIES_LENGTH <= len(values)
    }
    splitting_columns: set[int] = set()
    # One split can hide another, so the search is repeated within the parts that it makes.
    for _ in range(_MAX_COMBINATION_SIZE):
        if not (new_columns := _find_minimal_splits(table, sittings, columns)):
            break
        splitting_columns |= new_columns
        sittings = _divide_sittings(sittings, [columns.pop(index) for index in new_columns])
    return splitting_columns


def _divide_sittings(sittings: list[list[int]], columns: list[list[str]]) -> list[list[int]]:
    """Return the rows of each of `sittings`, grouped by their cells in `columns`."""
    groups: defaultdict[tuple[object, ...], list[int]] = defaultdict(list)
    for sitting_index, rows in enumerate(sittings):
        for row in rows:
            groups[sitting_index, *(values[row] for values in columns)].append(row)
    return list(groups.values())


def _find_minimal_splits(table: AnswerTable, sittings: list[list[int]], columns: Mapping[int, list[str]]) -> set[int]:
    """Return the indices of the `columns` that split `sittings`, alone or in a combination of ones that do not."""
    splitting_columns = {index for index in columns if _is_series_split(table, sittings, {index: columns[index]})}
    sittings = sittings[:_MAX_COMBINED_SITTINGS]
    varying = [
        index
        for index, values in columns.items()
        if index not in splitting_columns and any(len({values[row] for row in rows}) > 1 for rows in sittings)
    ]
    varying = sorted(varying, key=lambda index: len(set(columns[index])))[:_MAX_COMBINED_COLUMNS]
    for size in range(2, _MAX_COMBINATION_SIZE + 1):
        for combination in combinations([index for index in varying if index not in splitting_columns], size):
            if _is_series_split(table, sittings, {index: columns[index] for index in combination}):
                splitting_columns.update(combination)
    return splitting_columns


def _is_categorical(values: list[str]) -> bool:
    """Return whether at least 80% of `values` are filled, and they are not all the same."""
    return len(set(values)) > 1 and 5 * values.count("") <= len(values)


def _is_text(values: Iterable[str]) -> bool:
    return not any(map(cells.parse_number, set(values)))


def _is_wide_row_label(sittings: list[list[int]], values: list[str]) -> bool:
    """Return whether the same few `values` label each panellist's rows. In a wide table, each row is a series.

    Numbers must recur in two sittings, since they may be scores. Numbers that count the rows agree with how the rows
    are read, as successive sessions.
    """
    varying = [labels for rows in sittings if len(set(labels := [values[row] for row in rows])) > 1]
    if len(set(map(frozenset, varying))) != 1:
        return False
    is_recurring = len(varying) > 1 and 2 * len(varying) > sum(len(rows) > 1 for rows in sittings)
    return _is_text(values) or (is_recurring and not all(map(_is_row_count, varying)))


def _is_row_count(labels: list[str]) -> bool:
    """Return whether `labels` count up by 1, from 0 or from 1."""
    return any(labels == [str(start + index) for index in range(len(labels))] for start in (0, 1))


def _is_series_split(table: AnswerTable, sittings: list[list[int]], columns: Mapping[int, list[str]]) -> bool:
    """Return whether the cells of `columns`, taken together, split `sittings` (lists of row indices) into series."""
    header = table.header
    concentrations = table.get_column(header.columns[header.concentration_field])
    is_text = any(map(_is_text, columns.values()))
    is_counterbalanced = any(_COUNTERBALANCED_HEADER.search(header.names[index]) for index in columns)
    evidence = Counter(
        _assess_split(
            list(zip(*([values[row] for row in rows] for values in columns.values()), strict=True)),
            [concentrations[row] for row in rows],
            is_text,
            is_counterbalanced,
        )
        for rows in sittings
        if len(rows) >= 2 * _MIN_SERIES_LENGTH
    )
    varying_count = sum(any(len({values[row] for row in rows}) > 1 for values in columns.values()) for rows in sittings)
    strong_count, weak_count = evidence[_Evidence.STRONG], evidence[_Evidence.WEAK]
    return 2 * strong_count >= varying_count > 0 or 2 * (strong_count + weak_count) >= len(sittings)


def _assess_split(
    labels: Sequence[tuple[str, ...]], concentrations: list[str], is_text: bool, is_counterbalanced: bool
) -> _Evidence:
    """Return the evidence that `labels`, one for each of a sitting's `concentrations`, name separate series."""
    groups: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for label, concentration in zip(labels, concentrations, strict=True):
        groups[label].append(concentration)
    series = [Counter(group) for group in groups.values() if len(set(group)) >= _MIN_SERIES_LENGTH]
    # A split has at least two series, which cover at least 80% of the rows.
    if len(series) < 2 or 5 * sum(counts.total() for counts in series) < 4 * len(labels):
        return _Evidence.NONE
    longest = max(series, key=len)
    # The smallest proportion of a series' concentrations that the longest series also has.
    overlap = min(len(counts.keys() & longest.keys()) / len(counts) for counts in series)
    is_single_pass = all(counts.total() == len(counts) for counts in series)
    is_balanced = not is_counterbalanced and all(len(set(counts.values())) == 1 for counts in series)
    is_contiguous = len(list(groupby(labels))) == len(groups)
    if overlap == 1 and is_single_pass and is_contiguous:
        return _Evidence.STRONG
    is_repeated = overlap == 1 and (is_single_pass or is_balanced)
    is_labelled_block = is_text and is_contiguous and (is_single_pass or overlap >= 0.5)
    # Adaptive series differ in their concentrations, but each restarts where the first one started.
    is_restarted = is_contiguous and len({group[0] for group in groups.values()}) == 1
    # Two columns whose values occur in every combination, one block after another, are the factors of a design.
    value_counts = [len(set(column)) for column in zip(*groups, strict=True)]
    is_factorial = (
        is_contiguous and len(value_counts) > 1 and min(value_counts) > 1 and prod(value_counts) == len(groups)
    )
    return _Evidence.WEAK if is_repeated or is_labelled_block or is_restarted or is_factorial else _Evidence.NONE
