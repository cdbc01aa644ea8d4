"""The result of the columns stage for one section."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

from planner.ingest.layout.sections import Section
from planner.tabular import dates


@dataclass
class AnswerTable(Section):
    """A section in which every column has a field or is ignored, with the conventions that its cells follow."""

    # A sort key for each line, if a column other than the trial number gives the order of serving.
    serving_order: dict[int, int] = field(default_factory=dict)
    # A dash means an incorrect answer, because the only other mark is +.
    is_dash_incorrect: bool = False
    # The trials are numbered from 0, so 1 is added to each number.
    is_zero_based: bool = False
    # The units that ignored columns and cell comments give for the concentrations.
    unit_hints: list[str] = field(default_factory=list)

    def group_rows_by_sitting(self) -> list[list[int]]:
        """Return the indices into `rows` of each sitting, according to the fields that are assigned so far."""
        fields = [name for name in ("panellist", "odorant", "session", "series", "date") if name in self.header.columns]
        key_columns = [self.get_field_column(name) for name in fields]
        if "date" in fields:
            key_columns[-1] = ["".join(dates.parse_date_candidates(cell)) or cell for cell in key_columns[-1]]
        # A remark between two rows may begin another session.
        remark_lines = iter([*(line for line, _ in self.remarks), math.inf])
        next_remark_line, segment_index = next(remark_lines), 0
        groups: defaultdict[tuple[object, ...], list[int]] = defaultdict(list)
        for index, (line, _) in enumerate(self.rows):
            while line > next_remark_line:
                next_remark_line, segment_index = next(remark_lines), segment_index + 1
            groups[segment_index, *(column[index] for column in key_columns)].append(index)
        return list(groups.values())
