"""The entry points of the rows stage, and its checks across the segments of a file."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from planner.hints import format_parameter
from planner.ingest import limits
from planner.ingest.cells import FileCells
from planner.ingest.context import ReadContext
from planner.ingest.diagnostics import ParseDiagnostics, format_ignore_line
from planner.ingest.metadata.segments import Segment
from planner.ingest.metadata.stage import SegmentMetadata
from planner.ingest.metadata.values import Source, SourceKind
from planner.ingest.options import SheetOptions
from planner.ingest.rows.label_order import sort_session_labels
from planner.ingest.rows.parser import RepeatCounts, RowParser
from planner.ingest.rows.records import ParsedRow, Sheet
from planner.tabular.cells import infer_decimal_mark, quote_cell
from planner.text import normalize_name, normalize_text


class ParsedSegment(NamedTuple):
    """The trials of the segment that `metadata` describes."""

    metadata: SegmentMetadata
    rows: list[ParsedRow]


def parse_rows(segments: Iterable[SegmentMetadata], path: Path) -> list[ParsedSegment]:
    """Return the trials of each of `segments`, which are those of the file at `path`."""
    repeat_counts: RepeatCounts = Counter()
    parsed_segments = []
    trial_count = 0
    for metadata in segments:
        rows = []
        for row in RowParser(metadata, repeat_counts).iter_rows():
            if (trial_count := trial_count + 1) > limits.MAX_ROWS:
                raise limits.create_trial_limit_error(path)
            rows.append(row)
        parsed_segments.append(ParsedSegment(metadata, rows))
    return parsed_segments


def check_repeated_sittings(parsed_segments: list[ParsedSegment], context: ReadContext) -> list[Segment]:
    """Find segments that repeat an earlier one's sittings and differ from it only by an uninterpreted title.

    Without a study, return them, so that their titles can serve as odorants. In a study, each is a problem.
    """
    if len(parsed_segments) < 2:
        return []
    # For each sitting, the first segment that has it and its highest concentration there.
    first_occurrences: dict[tuple[object, ...], tuple[Segment, float]] = {}
    titled_segments = []
    for metadata, rows in parsed_segments:
        segment, levels = metadata.segment, _group_levels_by_sitting(rows)
        repeated = [key for key in levels if key in first_occurrences and len(levels[key]) > 2]
        is_restart = len(repeated) > 1 or any(min(levels[key]) < first_occurrences[key][1] for key in repeated)
        if repeated and (title := segment.uninterpreted_title) and (segment.is_first_in_table or is_restart):
            earlier = first_occurrences[repeated[0]][0]
            is_new_title = normalize_name(title.text) not in {normalize_name(source.text) for source in earlier.heading}
            if is_new_title and (earlier.uninterpreted_title or "odorant" in earlier.stated):
                if context.odorants or "odorant" in segment.stated or "odorant" in segment.table.header.columns:
                    _reject_title(title)
                else:
                    titled_segments += [earlier, segment]
        for key, values in levels.items():
            first_occurrences.setdefault(key, (segment, max(values)))
    return titled_segments


def build_sheets(
    parsed_segments: list[ParsedSegment], first_segment: Segment, file: FileCells, context: ReadContext
) -> list[Sheet]:
    """Return a sheet for each worksheet of `file` that has trials, the earliest first.

    If there is none, the problem is reported at `first_segment`.
    """
    _assign_label_numbers([row for _, rows in parsed_segments for row in rows], context)
    by_worksheet: defaultdict[ParseDiagnostics, list[ParsedSegment]] = defaultdict(list)
    for parsed in parsed_segments:
        by_worksheet[parsed.metadata.segment.diagnostics].append(parsed)
    sheets = []
    separator = file.worksheets[0].separator
    for diagnostics, group in by_worksheet.items():
        if not (rows := [row for parsed in group for row in parsed.rows]):
            continue
        _check_missing_dates(rows, diagnostics)
        metadata = [parsed.metadata for parsed in group]
        labels = [stated.value for item in metadata if (stated := item.segment.stated.get("label"))]
        title_label = labels[-1] if labels and not any(row.label for row in rows) else ""
        decimal_mark = infer_decimal_mark({row.concentration for row in rows if row.concentration}, separator)
        sheet = Sheet(diagnostics.name, rows, separator, decimal_mark, context.label_numbers, title_label, metadata)
        if file.is_encoding_assumed:
            sheet = sheet._replace(unverified_names=_find_non_ascii_names(sheet, context.options))
        sheets.append(sheet)
    if not sheets and not context.problems:
        first_segment.diagnostics.add_problem(
            first_segment.table.line, "no usable rows stand below this header", "no_rows"
        )
    return sorted(sheets, key=lambda sheet: min(row.date for row in sheet.rows))


def _group_levels_by_sitting(rows: list[ParsedRow]) -> dict[tuple[object, ...], list[float]]:
    levels: defaultdict[tuple[object, ...], list[float]] = defaultdict(list)
    for row in rows:
        if row.concentration and not row.plan:
            key = (
                normalize_name(row.panellist),
                normalize_name(row.odorant),
                row.session,
                normalize_name(row.label),
                row.date,
            )
            levels[key].append(row.concentration.candidates[0])
    return levels


def _reject_title(title: Source) -> None:
    remedy = {
        SourceKind.REMARK: f"If it does not matter, give {format_ignore_line(title.line)}",
        SourceKind.WORKSHEET_NAME: "Otherwise call it 'Sheet 2'",
    }.get(title.kind, title.remedy)
    cause = (
        f"{quote_cell(title.text)} heads more answers of the same people. If it is another odorant or session, write "
        f"'Odorant: NAME' or 'Session 2' there. {remedy}"
    )
    title.add_problem(cause, "uninterpreted_title")


def _assign_label_numbers(rows: list[ParsedRow], context: ReadContext) -> None:
    """Give each new label in `rows` a provisional session number, after those that are in use."""
    labels = sort_session_labels([row for row in rows if row.label and not row.session])
    if not labels:
        return
    numbers = context.label_numbers
    last_number = max((context.options.session or 1) - 1, *numbers.values(), *(row.session or 0 for row in rows))
    for label in labels:
        if (key := normalize_name(label)) not in numbers:
            last_number += 1
            numbers[key], context.label_spellings[key] = last_number, label


def _check_missing_dates(rows: list[ParsedRow], diagnostics: ParseDiagnostics) -> None:
    """If dates identify the sessions, reject the first undated row, unless another problem may explain it."""
    unnumbered = [row for row in rows if not (row.session or row.label or row.plan)]
    undated_line = next((row.line for row in unnumbered if not row.date), None)
    if undated_line and any(row.date for row in unnumbered) and not diagnostics.problems:
        cause = f"this row has no date, though others do. Fill it in, or give {format_parameter('date')}"
        diagnostics.add_problem(undated_line, cause, "missing_date")


def _find_non_ascii_names(sheet: Sheet, options: SheetOptions) -> frozenset[str]:
    """Return the non-ASCII names and labels of `sheet` that come from the file, and not from `options`."""
    names = {name for row in sheet.rows for name in (row.panellist, row.cohort, row.odorant, row.label)}
    from_options = {normalize_text(options.panellist or ""), *options.values.values()}
    return frozenset(name for name in (names | {sheet.title_label}) - from_options if not name.isascii())
