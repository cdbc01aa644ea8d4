"""Resolves the odorant. Precedence: its column, then a remark or the worksheet's name.

The `odorant` option also filters rows, so session matching applies it.
"""

import re
from collections.abc import Iterable

from planner.ingest.context import Overrides, ReadContext
from planner.ingest.diagnostics import ParseDiagnostics, format_quoted_parameter
from planner.ingest.metadata.segments import Segment
from planner.ingest.metadata.values import MetadataValue, ResolvedField, Source, SourceKind
from planner.ingest.options import SheetOptions
from planner.ingest.recognition.patterns import GENERIC_TITLE, SUMMARY
from planner.ingest.recognition.statements import parse_statements
from planner.tabular.cells import quote_cell
from planner.text import normalize_name

_NAME_GROUP = r"([^\W_]\S*(?: [^\W\d]\S*)?)"


def resolve_odorant(segment: Segment, options: SheetOptions) -> ResolvedField[str]:
    """Return the odorant of each row of `segment`; "" where nothing gives it."""
    stated, names = segment.stated.get("odorant"), segment.get_distinct_cells("odorant")
    if not names and "plan" not in segment.table.header.columns:
        return ResolvedField(segment.accept_stated_value("odorant"))
    is_binding = stated and stated.is_declared and not options.odorant
    if stated and is_binding and names and normalize_name(stated.value) not in map(normalize_name, names):
        segment.reject_stated_value("odorant", min(names))
    return segment.read_column("odorant", segment.create_value(""))


def infer_unknown_odorants(segments: list[Segment], context: ReadContext) -> None:
    """State the odorant of those of a file's `segments` whose titles name one that the study does not have."""
    _infer_from_parallel_titles(segments, context.overrides)
    _infer_from_chemical_names(segments, context)
    if not context.odorants:
        _infer_from_worksheet_names([segment for segment in segments if segment.rows])


def set_odorants_from_titles(segments: Iterable[Segment]) -> None:
    """State the uninterpreted title of each of `segments`, if it has one, as its odorant."""
    for segment in segments:
        if title := segment.uninterpreted_title:
            segment.stated["odorant"] = MetadataValue(title.text, title)


def _infer_from_parallel_titles(segments: list[Segment], overrides: Overrides) -> None:
    """Given the title "Guaiacol in water" of a known odorant, take "Menthol in water" to name another."""
    patterns = {}
    for segment in segments:
        if (stated := segment.stated.get("odorant")) and stated.source in segment.heading:
            prefix, name, suffix = normalize_name(stated.source.text).partition(normalize_name(stated.value))
            if name:
                pattern = re.sub(r"\d+", r"\\d+", re.escape(prefix) + _NAME_GROUP + re.escape(suffix))
                patterns[_get_title_position(segment, stated.source)] = pattern
    inferred: MetadataValue[str] | None = None
    # The value that `inferred` replaced, and its worksheet. Later segments there have inherited the same value.
    replaced: tuple[MetadataValue[str] | None, ParseDiagnostics] | None = None
    for segment in segments:
        stated = segment.stated.get("odorant")
        if inferred and replaced == (stated, segment.diagnostics):
            segment.stated["odorant"] = inferred
        if stated and stated.source in segment.heading:
            continue
        for source in segment.heading:
            title_pattern = patterns.get(_get_title_position(segment, source))
            match = title_pattern and re.fullmatch(title_pattern, source.text, re.IGNORECASE)
            if match and not (
                GENERIC_TITLE.fullmatch(name := match[1]) or parse_statements(name, ()) or SUMMARY.fullmatch(name)
            ):
                inferred, replaced = MetadataValue(overrides.replace_value(name), source), (stated, segment.diagnostics)
                segment.stated["odorant"], segment.uninterpreted_title = inferred, None


def _get_title_position(segment: Segment, source: Source) -> tuple[SourceKind, bool]:
    """Return the kind of `source` and whether it is above the header. Only titles in one position are compared."""
    return source.kind, source.line < segment.table.line


def _infer_from_chemical_names(segments: list[Segment], context: ReadContext) -> None:
    """Take chemical names as odorants if the file has several. In a study, a single unknown one is a problem."""
    names = {
        normalize_name(stated.value)
        for segment in segments
        if (stated := segment.stated.get("odorant") or segment.stated.get("chemical"))
    }
    for segment in segments:
        chemical = segment.stated.get("chemical")
        if not chemical or "odorant" in segment.stated or segment.table.header.has_any_field("odorant", "plan"):
            continue
        if len(names) > 1:
            segment.stated["odorant"] = chemical._replace(value=context.overrides.replace_value(chemical.value))
        elif context.odorants and not context.options.odorant:
            cause = (
                f"{quote_cell(chemical.source.text)} seems to name an odorant that the study does not have. If it is "
                f"the study's, say so, as with {format_quoted_parameter('odorant', context.odorants[0])}"
            )
            chemical.source.add_problem(cause, "unknown_odorant_in_title")


def _infer_from_worksheet_names(segments: list[Segment]) -> None:
    """Without a study, take the name of each of several worksheets as its odorant."""
    if len({segment.diagnostics for segment in segments}) < 2:
        return
    odorants: dict[ParseDiagnostics, MetadataValue[str]] = {}
    for segment in segments:
        if source := segment.worksheet_name:
            odorants[segment.diagnostics] = MetadataValue(source.text, source)
        if segment.diagnostics in odorants and "odorant" not in segment.table.header.columns:
            segment.stated.setdefault("odorant", odorants[segment.diagnostics])
