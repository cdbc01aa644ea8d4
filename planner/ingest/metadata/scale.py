"""Resolves the scale of a segment's numbers: "" for concentrations, `LOG10`, `DILUTION` or `STEP`.

Precedence: a step column, the `unit` option, the header, then a remark.
"""

from collections.abc import Iterable
from itertools import combinations

from planner.domain.units import DILUTION
from planner.hints import format_action_name, format_parameter
from planner.ingest.diagnostics import format_quoted_parameter
from planner.ingest.metadata.segments import Segment
from planner.ingest.metadata.unit import get_cell_units, get_table_unit, parse_header_unit
from planner.ingest.metadata.values import MetadataValue, SourceKind
from planner.ingest.options import SheetOptions
from planner.ingest.recognition.headers import FOOTNOTE_CHARACTERS, describe_unsupported_logarithm
from planner.ingest.recognition.patterns import CONTROL, LOG10_PREFIX, LOGARITHM
from planner.tabular import cells
from planner.tabular.cells import quote_cell
from planner.tabular.header_fields import STEP

LOG10 = "log10"
_MAX_STEP_NUMBER = 40


def resolve_scale(segment: Segment, options: SheetOptions) -> MetadataValue[str]:
    """Return the scale of the concentration cells of `segment`."""
    scale = _get_explicit_scale(segment, options) or _get_stated_scale(segment, options) or segment.create_value("")
    if scale.value == DILUTION:
        _check_dilutions(segment, options)
    elif scale.value == STEP:
        segment.diagnostics.add_note("the steps were read as positions in the ladder, where step 1 is the strongest")
    return scale


def _get_explicit_scale(segment: Segment, options: SheetOptions) -> MetadataValue[str] | None:
    """Return the scale that the header or an option gives, or None."""
    header = segment.table.header
    field, name = header.concentration_field, header.concentration_header

    def create_scale(value: str, mapped_field: str = "") -> MetadataValue[str]:
        if mapped_field in options.columns:
            return segment.create_value(value, SourceKind.OPTION, "column")
        return segment.create_value(value, SourceKind.HEADER, name)

    if field == STEP or STEP in options.columns:
        return create_scale(STEP, STEP)
    if options.unit == DILUTION:
        return segment.create_value(DILUTION, SourceKind.OPTION, "unit")
    if field == "dilution":
        # "Dilution (ppm)" holds concentrations.
        return create_scale("" if parse_header_unit(name) else DILUTION, "dilution")
    if field == "log10_concentration" or "log10_concentration" in options.columns:
        return create_scale(LOG10, "log10_concentration")
    if match := LOGARITHM.search(name):
        if not LOG10_PREFIX.match(name, match.start()):
            cause = describe_unsupported_logarithm(name)
            segment.diagnostics.add_problem(segment.table.line, cause, "unsupported_logarithm", column=name)
        return create_scale(LOG10)
    if header.levels and (
        "dilution" in options.columns or any(_is_ratio(header.names[index]) for index in header.levels)
    ):
        return create_scale(DILUTION, "dilution")
    return None


def _get_stated_scale(segment: Segment, options: SheetOptions) -> MetadataValue[str] | None:
    """Return the scale that a remark declares, or None. A remark that is unclear about it is a problem."""
    stated = segment.stated.get("scale")
    if not stated or "concentration" in options.columns:
        return None
    source = stated.source
    if stated.value == "multiple":
        source.reject_text("seems to scale the concentrations, which must stand as they were", "scaled_concentrations")
        return None
    if stated.value == "log":
        source.add_problem(describe_unsupported_logarithm(source.text), "unsupported_logarithm")
        # Reading on as log10 avoids a further problem for each negative number.
        return stated._replace(value=LOG10)
    if stated.value == DILUTION and (options.unit or get_table_unit(segment, options) or get_cell_units(segment)):
        return None
    levels = [level.candidates[-1] for level in segment.table.header.levels.values()]
    if stated.is_declared and (levels or stated.value == LOG10):
        return segment.accept_stated_value("scale")
    if stated.is_declared or (levels and levels[0] > levels[-1] >= 1):
        cause = (
            f"{quote_cell(source.text)} suggests that the numbers are dilutions. If they are, give "
            f"{format_parameter('unit', DILUTION)}; if they are concentrations, give their unit with "
            f"{format_parameter('unit')}"
        )
        source.add_problem(cause, "ambiguous_dilutions")
    return None


def _check_dilutions(segment: Segment, options: SheetOptions) -> None:
    """Reject dilutions that are more probably step numbers, unless an option says that they are dilutions."""
    header = segment.table.header
    if options.unit == DILUTION or "dilution" in options.columns:
        return
    texts = [header.names[index] for index in header.levels] or segment.get_distinct_cells(header.concentration_field)
    if _are_step_numbers(text for text in texts if not CONTROL.fullmatch(text)):
        name = header.concentration_header if header.concentration_field else "Dilution"
        cause = (
            f"the numbers under {quote_cell(name)} are evenly spaced, as step or pen numbers are and dilution factors "
            "are not. If they are steps of a study's ladder (1 is the strongest), give "
            f"{format_quoted_parameter('column', f'step={name}')} to {format_action_name('ingest')}; if they are "
            f"dilution factors, give {format_parameter('unit', DILUTION)}"
        )
        segment.diagnostics.add_problem(segment.table.line, cause, "steps_or_dilutions", column=name)


def _are_step_numbers(texts: Iterable[str]) -> bool:
    """Return whether `texts` are small integers with arithmetic spacing. A dilution series is geometric."""
    numbers = [cells.parse_number(text) for text in texts]
    values = {number.candidates[0] for number in numbers if number}
    if None in numbers or not all(value.is_integer() and value <= _MAX_STEP_NUMBER for value in values):
        return False
    pairs = combinations(sorted(values), 2)
    return any(2 * high - low in values or (high == low + 1 and low > 3) for low, high in pairs)


def _is_ratio(name: str) -> bool:
    """Return whether the header `name` is written as a dilution, such as 1:100 or 100x."""
    text = name.rstrip(FOOTNOTE_CHARACTERS)
    return cells.parse_number(text) is None and cells.parse_dilution(text) is not None
