"""The chronological order of session labels, which a missed visit or a sorted sheet must not change."""

import re
from collections import defaultdict
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from itertools import pairwise

from planner.ingest.rows.records import ParsedRow
from planner.text import normalize_name

_NUMBERED_LABEL = re.compile(r"(\D*?)((?:(?<= )-)?\d{1,6})(\D*)")


def sort_session_labels(rows: Sequence[ParsedRow]) -> list[str]:
    """Return the distinct labels of `rows`, the earliest first, each in its first spelling.

    Labels that differ only in a number are sorted by it. Others follow the order in which each panellist has them,
    by date if there are dates. Where that is undecided or contradictory, they keep their order of appearance.
    """
    spellings: dict[str, str] = {}
    # The first date of each label, for each panellist and odorant.
    visits: defaultdict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for panellist, odorant, label, date in dict.fromkeys(
        (row.panellist, row.odorant, row.label, row.date) for row in rows
    ):
        spellings.setdefault(key := normalize_name(label), label)
        visits[normalize_name(panellist), normalize_name(odorant)].setdefault(key, date)
    sequences = [
        sorted(dates, key=dates.__getitem__) if all(dates.values()) else list(dates) for dates in visits.values()
    ]
    keys = _sort_by_number(list(spellings)) or _merge_sequences(list(spellings), sequences)
    return [spellings[key] for key in keys]


def _sort_by_number(labels: list[str]) -> list[str]:
    """Return `labels` sorted by their number, if they differ in nothing else, as week 0 and week 4 do; otherwise []."""
    matches = [match for label in labels if (match := _NUMBERED_LABEL.fullmatch(label))]
    if len(matches) < len(labels) or len({(match[1], match[3]) for match in matches}) > 1:
        return []
    return [match[0] for match in sorted(matches, key=lambda match: int(match[2]))]


def _merge_sequences(labels: list[str], sequences: list[list[str]]) -> list[str]:
    """Return `labels` in an order that agrees with all `sequences`, or unchanged if there is none."""
    sorter: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(labels, ()))
    for sequence in sequences:
        for earlier, later in pairwise(sequence):
            sorter.add(later, earlier)
    try:
        sorter.prepare()
    except CycleError:
        return labels
    positions = {label: index for index, label in enumerate(labels)}
    ordered: list[str] = []
    ready: list[tuple[int, str]] = []
    while sorter.is_active():
        for label in sorter.get_ready():
            heappush(ready, (positions[label], label))
        ordered.append(heappop(ready)[1])
        sorter.done(ordered[-1])
    return ordered
