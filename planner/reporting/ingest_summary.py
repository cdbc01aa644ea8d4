"""The summary of an import of sheets, as a document and as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from planner.formatting import format_count, format_list
from planner.hints import format_action, format_parameter
from planner.reporting.change_table import build_change_document, build_change_records
from planner.reporting.document import BlankLine, Block, Document, Paragraph, Table, Verbatim

if TYPE_CHECKING:
    from planner.services.record_responses import ImportResult

_MAX_TABLE_ROWS = 40
_MAX_NOTES = 40


def build_json(result: ImportResult, dry_run: bool) -> dict[str, object]:
    """Return `result` as a JSON object. With `dry_run`, its counts are of what would be stored."""
    return {
        **{name: result.get_total(name) for name in ("added", "unchanged", "missing", "amended", "excluded")},
        "dry_run": dry_run,
        "sessions": [
            {"cohort": key.cohort, "odorant": key.odorant, "session": key.session, **asdict(counts)}
            for key, counts in result.sessions.items()
        ],
        "new_panellists": {member.panellist: member.cohort for member in result.new_members},
        "changes": build_change_records(result.changes),
        "notes": result.notes,
        "ignored": result.ignored,
        "warnings": [*result.negative_trend_warnings, *result.low_score_warnings],
        "files": result.files,
    }


def build_document(result: ImportResult, dry_run: bool) -> Document:
    """Return the trial counts, notes and warnings of `result`, and the next action. `dry_run` is as it was imported."""
    blocks = [
        *_iter_count_blocks(result, dry_run),
        *build_note_document(result.notes).blocks,
        *build_note_document(result.ignored).blocks,
        *_iter_consequence_blocks(result),
        *_build_lines([*result.low_score_warnings, *result.negative_trend_warnings]),
        Verbatim(_describe_next_action(result, dry_run)),
    ]
    return Document("Ingest", result.study_directory.name, blocks)


def build_note_document(notes: Sequence[str]) -> Document:
    """Return the first `_MAX_NOTES` of `notes` about a sheet, one on each line, and a count of any others."""
    blocks = _build_lines(notes[:_MAX_NOTES])
    if len(notes) > _MAX_NOTES:
        omitted_notes = format_count(len(notes) - _MAX_NOTES, "more note")
        blocks.append(Paragraph(f"... and {omitted_notes}, which {format_parameter('json')} gives in full."))
    return Document("Notes", "", blocks)


def _build_lines(lines: Sequence[str]) -> list[Block]:
    """Return a block for each of `lines`, or one blank line if there are none."""
    return [Verbatim(line) for line in lines] if lines else [BlankLine()]


def _has_answers(result: ImportResult) -> bool:
    return any(result.get_total(name) for name in ("added", "unchanged", "amended"))


def _iter_count_blocks(result: ImportResult, dry_run: bool) -> Iterator[Block]:
    """Yield the total trial counts, and a table of the counts in each session."""
    if not _has_answers(result):
        yield Verbatim("The sheet holds no answers. Was it saved, and is it the one that you typed in (XLSX or CSV)?")
    totals = (
        f"{'Would add' if dry_run else 'Added'} {format_count(result.get_total('added'), 'trial')}; "
        f"{result.get_total('unchanged'):,} already stored, {result.get_total('missing'):,} with no answer"
    )
    if amended_count := result.get_total("amended"):
        totals += f", {amended_count:,} amended"
    yield Verbatim(f"{totals}.")
    yield BlankLine()

    rows = [
        [*map(str, (*key, counts.added, counts.unchanged, counts.missing)), format_list(counts.absent)]
        for key, counts in result.sessions.items()
    ]
    header = ["Cohort", "Odorant", "Session", "Added", "Unchanged", "Missing", "Absent"]
    yield Table(header, rows[:_MAX_TABLE_ROWS], right_aligned=range(2, 6))
    if len(rows) > _MAX_TABLE_ROWS:
        yield Verbatim(f"... and {format_count(len(rows) - _MAX_TABLE_ROWS, 'more session')}.")
    yield BlankLine()


def _iter_consequence_blocks(result: ImportResult) -> Iterator[Block]:
    """Yield the amended values, the new panellists, and advice about absent ones."""
    if result.changes:
        yield from build_change_document(result.changes).blocks
    if result.new_members:
        new_members = format_list(f"{member.panellist} ({member.cohort})" for member in result.new_members)
        yield Verbatim(f"New in the panel: {new_members}.")
    if _has_answers(result) and any(counts.absent for counts in result.sessions.values()):
        yield Verbatim(
            "Absent people are still owed a session. If they sit it late, fill in their rows and ingest it again."
        )


def _describe_next_action(result: ImportResult, dry_run: bool) -> str:
    if dry_run:
        return f"Nothing was stored. Leave out {format_parameter('dry_run')} to store it."
    if result.negative_trend_warnings and (result.get_total("added") or result.get_total("amended")):
        # This continues the last warning, which suggests that the sheet's marks are reversed.
        return f"If so, take this back with: {format_action('undo', study=result.study_directory)}"
    return f"Next: {format_action('status', study=result.study_directory)}"
