"""Groups the rows of a sheet into sittings. This needs no study."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from operator import attrgetter

from planner.formatting import format_list
from planner.ingest.rows.records import ParsedRow, Sheet
from planner.tabular.cells import quote_cell
from planner.tabular.problems import ProblemCollector
from planner.text import normalize_name


@dataclass
class Sitting:
    """One panellist's rows for one session. `odorant` and `cohort` are "", and `session` None, while unknown."""

    panellist: str
    odorant: str
    cohort: str
    session: int | None
    rows: list[ParsedRow] = field(default_factory=list)
    # While `session` is None: the number of sessions between the sheet's first and this one.
    session_offset: int = 0
    # As YYYY-MM-DD, or "".
    date: str = ""
    # The name of a session that the sheet does not number. `session` is then at most a provisional number.
    label: str = ""

    @property
    def is_absent(self) -> bool:
        """Whether no row has an answer."""
        return not any(row.is_answered for row in self.rows)


def group_sittings(
    sheet: Sheet, create_sitting: Callable[[list[ParsedRow]], Sitting | None], problems: ProblemCollector
) -> list[Sitting]:
    """Return the sittings of `sheet`. A session is identified by its number, label, date or repeat, in that order.

    `create_sitting` returns an empty sitting for rows that belong together, or None to skip them. Its ValueError is
    added to `problems` for each of the rows.
    """
    groups: defaultdict[tuple[object, ...], list[ParsedRow]] = defaultdict(list)
    get_group_key = attrgetter("panellist", "cohort", "odorant", "session", "label", "plan", "repeat_index")
    for row in sheet.rows:
        groups[get_group_key(row), "" if row.plan or row.session else row.date].append(row)
    sittings: dict[tuple[object, ...], Sitting] = {}
    for rows in groups.values():
        try:
            sitting = create_sitting(rows)
        except ValueError as error:
            for row in rows:
                problems.add_problem(sheet.name, row.line, error)
            continue
        if sitting is None:
            continue
        first = rows[0]
        if sitting.session is None:
            sitting.label = first.label or ("" if first.date else sheet.title_label)
            sitting.session = sheet.label_numbers.get(normalize_name(first.label))
        sitting.date = first.date
        sitting.session_offset = 0 if sitting.session or sitting.date else first.repeat_index
        # Groups that differ only in the spelling of a name are combined here.
        key = (
            sitting.panellist,
            sitting.odorant,
            sitting.cohort,
            sitting.session or sitting.date,
            sitting.session_offset,
        )
        sittings.setdefault(key, sitting).rows += rows
    for sitting in sittings.values():
        sitting.rows = _assign_serving_numbers(sitting.rows)
    return list(sittings.values())


def set_offsets_by_date(sittings: list[Sitting], get_cohort: Callable[[Sitting], str]) -> None:
    """Set the `session_offset` of dated `sittings` without a session to the rank of their date in their cohort."""
    groups: defaultdict[tuple[str, str], list[Sitting]] = defaultdict(list)
    for sitting in sittings:
        if sitting.session is None and sitting.date:
            groups[get_cohort(sitting), sitting.odorant].append(sitting)
    for group in groups.values():
        offsets = {date: offset for offset, date in enumerate(sorted({sitting.date for sitting in group}))}
        for sitting in group:
            sitting.session_offset = offsets[sitting.date]


def describe_label_numbers(numbers: Mapping[str, int]) -> list[str]:
    """Return the sentence that lists the session `numbers` of labels, as a list that is empty if there are none."""
    items = (f"{quote_cell(label)} is session {number}" for label, number in numbers.items())
    return [f"Sessions are numbered in order: {format_list(items, 20)}."] if numbers else []


def _assign_serving_numbers(rows: list[ParsedRow]) -> list[ParsedRow]:
    """Return `rows` numbered from 1, if they have an order of serving or trial numbers that restart in each series."""
    if rows[0].plan or rows[0].code is not None:
        return rows
    positions = [row.serving_order if row.trial is None else row.trial for row in rows]
    if None in positions:
        return rows
    pairs = list(zip(rows, positions, strict=True))
    has_restarts = len(set(positions)) < len(rows) == len({(row.series, position) for row, position in pairs})
    if rows[0].trial is not None and not has_restarts:
        return rows
    series_ranks = {name: rank for rank, name in enumerate(dict.fromkeys(row.series for row in rows))}
    if all(name.isdecimal() for name in series_ranks):
        series_ranks = {name: int(name[:9]) for name in series_ranks}
    pairs.sort(key=lambda pair: (series_ranks[pair[0].series] if has_restarts else 0, pair[1]))
    return [row._replace(trial=number) for number, (row, _) in enumerate(pairs, 1)]
