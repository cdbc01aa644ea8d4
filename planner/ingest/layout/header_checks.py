"""Errors for headers whose columns cannot be interpreted safely. Each stops the import at once."""

from itertools import groupby

from planner.errors import InvalidInputError, suggest_close_match
from planner.hints import format_parameter
from planner.ingest.diagnostics import format_quoted_parameter
from planner.ingest.options import SheetOptions
from planner.ingest.recognition.headers import Header, is_column_numbering
from planner.tabular import dates
from planner.tabular.header_fields import CONCENTRATION_FIELDS, STEP, identify_field


def validate_fields(header: Header, source: str, line: int, options: SheetOptions) -> None:
    """Raise InvalidInputError if `header`, on `line` of `source`, lacks a mapped column or repeats a field."""
    for field, name in options.columns.items():
        if field not in header.columns and not (field in CONCENTRATION_FIELDS and header.levels):
            raise InvalidInputError(
                f"{source}, line {line}: no column is headed '{name}'.{suggest_close_match(name, header.names)} "
                f"Correct {format_parameter('column', field)}.",
                "mapped_column_not_found",
                line=line,
                column=name,
            )
    for name in header.names[min(header.levels, default=0) : max(header.levels, default=0)]:
        if identify_field(name) == "panellist":
            raise InvalidInputError(
                f"{source}, line {line}: the column '{name}' seems to begin a second table beside the first. Put one "
                "table below the other, or each on a worksheet of its own.",
                "side_by_side_tables",
                line=line,
                column=name,
            )
    if header.duplicate_fields:
        raise InvalidInputError(
            f"{source}, line {line}: two columns could be the {header.duplicate_fields[0]}. If two tables stand side "
            f"by side, put one below the other. Otherwise rename one, or give {format_parameter('ignore')} with its "
            f"letter, as in {format_quoted_parameter('ignore', 'column F')}.",
            "duplicate_column",
            line=line,
            field=header.duplicate_fields[0],
        )


def validate_levels(header: Header, source: str, line: int, options: SheetOptions) -> None:
    """Raise InvalidInputError if the numbers in a wide `header`, on `line` of `source`, are not one table's levels."""
    if is_column_numbering(header.levels) and len(header.levels) > 3 and STEP not in options.columns:
        raise InvalidInputError(
            f"{source}, line {line}: the columns are numbered 1, 2, 3... Head each with its concentration and unit, "
            f"or give each with {format_parameter('value')}, as in {format_parameter('value', '1=0.5')}.",
            "numbered_columns",
            line=line,
        )
    values = {index: level.candidates[0] for index, level in header.levels.items()}
    if serials := dates.find_excel_date_serials(list(values.values())):
        raise InvalidInputError(
            f"{source}, line {line}: Excel seems to have made a date of a concentration, which now reads "
            f"{serials[0]:.0f}. Type it again.",
            "concentration_became_date",
            line=line,
        )
    # Within a run of adjacent columns, the column index and the position among the levels differ by a constant.
    runs = [[index for _, index in run] for _, run in groupby(enumerate(values), lambda pair: pair[1] - pair[0])]
    distinct_series = {tuple(values[index] for index in run) for run in runs}
    if len(distinct_series) > 1 and min(map(len, runs)) > 2 and not any(header.names[runs[0][-1] + 1 : runs[1][0]]):
        message = f"{source}, line {line}: two tables seem to stand side by side. Put one below the other."
        raise InvalidInputError(message, "side_by_side_tables", line=line)
