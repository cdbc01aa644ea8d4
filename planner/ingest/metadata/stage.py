"""The entry points of the metadata stage: collect what the text states, then call one resolver for each field."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from planner.ingest.columns.stage import WorksheetTables
from planner.ingest.context import ReadContext
from planner.ingest.metadata.date import collect_file_dates, read_date_column, resolve_date
from planner.ingest.metadata.odorant import infer_unknown_odorants, resolve_odorant
from planner.ingest.metadata.remarks import RemarkReader
from planner.ingest.metadata.scale import resolve_scale
from planner.ingest.metadata.segments import Segment
from planner.ingest.metadata.session import read_session_column, resolve_session
from planner.ingest.metadata.unit import collect_unit_hints, resolve_unit
from planner.ingest.metadata.values import MetadataValue, ResolvedField, SourceKind
from planner.ingest.options import SheetOptions
from planner.text import normalize_name


class SegmentMetadata(NamedTuple):
    """The value and the source of each metadata field, for each row of `segment`."""

    segment: Segment
    scale: MetadataValue[str]
    unit: ResolvedField[str]
    # For rows without a unit: those that appear elsewhere on the sheet.
    unit_hints: tuple[str, ...]
    protocol: ResolvedField[str]
    odorant: ResolvedField[str]
    date: ResolvedField[str]
    session: ResolvedField[int | None]
    label: ResolvedField[str]
    panellist: ResolvedField[str]
    cohort: ResolvedField[str]


def collect_segments(worksheets: Iterable[WorksheetTables], context: ReadContext) -> list[Segment]:
    """Return the segments of a file's `worksheets`, each with the values that the text around it states.

    The worksheets that have tables must precede those that have none.
    """
    reader = RemarkReader(context)
    segments: list[Segment] = []
    for worksheet, diagnostics, tables in worksheets:
        if tables:
            segments += reader.read_worksheet(tables, worksheet.name, diagnostics)
        else:
            reader.read_notes_worksheet(worksheet.rows, segments, diagnostics)
    infer_unknown_odorants(segments, context)
    return segments


def resolve_metadata(segments: list[Segment], options: SheetOptions) -> Iterator[SegmentMetadata]:
    """Yield the metadata of each of a file's `segments` that has rows."""
    segments = [segment for segment in segments if segment.rows]
    stated_counts = {
        field: len({normalize_name(segment.stated[field].value) for segment in segments if field in segment.stated})
        for field in ("session", "label", "date")
    }
    file_dates = collect_file_dates(segments, options)
    for _, group in groupby(segments, lambda segment: id(segment.table)):
        table_segments = list(group)
        table, diagnostics = table_segments[0].table, table_segments[0].diagnostics
        session_cells = read_session_column(table, file_dates.examples, diagnostics)
        row_dates = read_date_column(table, session_cells, file_dates, options, diagnostics)
        if len(row_dates) < len(session_cells):
            # A row with an invalid date is not assigned to a session.
            session_cells = {line: session_cells[line] for line in row_dates}
        for segment in table_segments:
            scale = resolve_scale(segment, options)
            yield SegmentMetadata(
                segment,
                scale,
                resolve_unit(segment, scale, options),
                collect_unit_hints(segment),
                resolve_protocol(segment),
                resolve_odorant(segment, options),
                resolve_date(segment, row_dates, file_dates, stated_counts["date"], options),
                *resolve_session(segment, session_cells, stated_counts, options),
                resolve_panellist(segment),
                resolve_cohort(segment),
            )


def resolve_protocol(segment: Segment) -> ResolvedField[str]:
    """Return the protocol of each row of `segment`: from its column, or else from a remark unless a plan gives it."""
    is_determined = segment.table.header.has_any_field("protocol", "plan", "answer")
    return segment.read_column(
        "protocol", segment.create_value("") if is_determined else segment.accept_stated_value("protocol")
    )


def resolve_panellist(segment: Segment) -> ResolvedField[str]:
    """Return the panellist of each row of `segment`: from its column, or else from the `panellist` option.

    In a transposed table the value is "", since the header gives a panellist for each column.
    """
    table = segment.table
    if table.has_default_panellist:
        return ResolvedField(
            segment.create_value(table.get_field_column("panellist")[0], SourceKind.OPTION, "panellist")
        )
    kind = SourceKind.HEADER if table.header.panellists else SourceKind.UNSPECIFIED
    return segment.read_column("panellist", segment.create_value("", kind))


def resolve_cohort(segment: Segment) -> ResolvedField[str]:
    """Return the cohort of each row of `segment`, which only a column can give."""
    return segment.read_column("cohort", segment.create_value(""))
