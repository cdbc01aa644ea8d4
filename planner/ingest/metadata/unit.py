"""Resolves the unit of the concentrations. Precedence: its column, the header, the `unit` option, then a remark.

A unit that is written in a concentration's own cell overrides all of these.
"""

import re

from planner.domain.units import DILUTION, get_conversion_factor, is_unambiguous_unit, is_unit
from planner.errors import InvalidInputError
from planner.hints import format_parameter
from planner.ingest.metadata.segments import Segment
from planner.ingest.metadata.values import MetadataValue, ResolvedField, SourceKind
from planner.ingest.options import SheetOptions
from planner.ingest.recognition.patterns import LOGARITHM
from planner.tabular.cells import parse_number, quote_cell
from planner.tabular.error_values import is_error_value
from planner.tabular.header_fields import STEP, split_unit


def resolve_unit(segment: Segment, scale: MetadataValue[str], options: SheetOptions) -> ResolvedField[str]:
    """Return the unit of each row of `segment`; "" where nothing gives it. A `scale` of DILUTION or STEP is a unit."""
    if scale.value == STEP:
        return ResolvedField(scale)
    default = scale if scale.value == DILUTION else _resolve_default_unit(segment, options)
    if is_error_value(default.value):
        cause = f"the unit {quote_cell(default.value)} is a spreadsheet's error value. Correct it"
        segment.diagnostics.add_problem(segment.table.line, cause, "spreadsheet_error_value", cell=default.value)
    return segment.read_column("unit", default)


def collect_unit_hints(segment: Segment) -> tuple[str, ...]:
    """Return the distinct units that appear in or around `segment`, for rows that have no unit."""
    column_units = sorted(segment.get_distinct_cells("unit"))
    return tuple(dict.fromkeys([*get_cell_units(segment), *column_units, *segment.unit_hints]))


def resolve_missing_unit(hints: tuple[str, ...], odorant_unit: str) -> str:
    """Return the unit of a row that has none: `odorant_unit`, or without a study ("") the first of `hints`, or "".

    Raise InvalidInputError if one of `hints` differs from it.
    """
    unit = odorant_unit or "".join(hints[:1])
    for hint in hints:
        if get_conversion_factor(hint, unit) != 1:
            raise InvalidInputError(
                f"the sheet mentions {hint}, but {'the odorant is in' if odorant_unit else 'also'} {unit}. Say with "
                f"{format_parameter('unit')} which the concentrations are in",
                "ambiguous_unit",
                unit=hint,
            )
    return unit


def get_table_unit(segment: Segment, options: SheetOptions) -> str:
    """Return the unit in the concentration's header or in the row under it, or ""."""
    table, header = segment.table, segment.table.header
    if table.header_unit or not header.concentration_field:
        return table.header_unit
    name = header.concentration_header
    # The bracketed text in "Conc (drops)" is no known unit, but may be the laboratory's.
    is_standard_header = header.concentration_field == "concentration" and not options.columns.get("concentration")
    has_custom_unit = is_standard_header and name[-1:] in ")]" and not LOGARITHM.search(name)
    return parse_header_unit(name) or (split_unit(name)[1] if has_custom_unit else "")


def get_cell_units(segment: Segment) -> list[str]:
    """Return the distinct units that follow the numbers in the concentration cells of `segment`, sorted."""
    header = segment.table.header
    texts = segment.get_distinct_cells(header.concentration_field)
    numbers = header.levels.values() or filter(None, map(parse_number, texts))
    return sorted({number.unit for number in numbers} - {""})


def parse_header_unit(name: str) -> str:
    """Return the unit in a header `name` such as "Conc (mg/L)", "Conc (% v/v)" or "mg/L"; "" if it has none."""
    annotation = split_unit(name)[1]
    unit = re.sub(r"(?i)^(log ?10|lg|in)[ _]|[ ,]*[vw]/[vw]$| in .*", "", annotation or name.strip("()[]"))
    return unit if (is_unit(unit) if annotation else is_unambiguous_unit(unit)) else ""


def _resolve_default_unit(segment: Segment, options: SheetOptions) -> MetadataValue[str]:
    header = segment.table.header
    header_unit = _resolve_header_unit(segment, options)
    _check_unit_consistency(segment, header_unit, options)
    if header_unit:
        return segment.create_value(header_unit, SourceKind.HEADER, header.concentration_header)
    if options.unit:
        return segment.create_value(options.unit, SourceKind.OPTION, "unit")
    return (
        segment.accept_stated_value("unit") if header.concentration_field or header.levels else segment.create_value("")
    )


def _resolve_header_unit(segment: Segment, options: SheetOptions) -> str:
    """Return the unit that the header gives to the whole table, or ""."""
    table_unit, cell_units = get_table_unit(segment, options), get_cell_units(segment)
    if table_unit or len(cell_units) != 1:
        return table_unit
    levels = segment.table.header.levels.values()
    values = [level.candidates[0] for level in levels]
    if levels and values in (sorted(values), sorted(values, reverse=True)):
        # A unit on one level of a monotonic series applies to them all.
        return cell_units[0]
    if "unit" not in segment.stated and not options.unit and not all(level.unit for level in levels):
        cause = (
            f"only some concentrations are marked {cell_units[0]}, and they are out of line with the others. Give the "
            f"others' unit with {format_parameter('unit')}"
        )
        segment.diagnostics.add_problem(segment.table.line, cause, "partial_units", unit=cell_units[0])
    return ""


def _check_unit_consistency(segment: Segment, header_unit: str, options: SheetOptions) -> None:
    """Report disagreements between `header_unit`, the unit column, a remark and the `unit` option."""
    column_units = sorted(segment.get_distinct_cells("unit"))
    table_units = [*filter(None, [header_unit]), *get_cell_units(segment), *column_units]

    def is_absent_from_table(unit: str) -> bool:
        return bool(table_units) and all(get_conversion_factor(other, unit) != 1 for other in table_units)

    if options.unit:
        if is_absent_from_table(options.unit):
            note = f"{format_parameter('unit')} was not used where the table gives its own unit, {table_units[0]}"
            segment.diagnostics.add_note(note)
        return
    if header_unit and (others := [unit for unit in column_units if get_conversion_factor(unit, header_unit) != 1]):
        cause = (
            f"the header gives the unit as {header_unit}, but the unit column has {others[0]}. Correct one, or let "
            f"the column stand by giving {format_parameter('unit')}"
        )
        segment.diagnostics.add_problem(segment.table.line, cause, "conflicting_unit_column", cell=others[0])
    if (stated := segment.stated.get("unit")) and is_absent_from_table(stated.value):
        segment.reject_stated_value("unit", table_units[0])
