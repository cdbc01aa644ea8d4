"""`planner undo`: revert the most recent ingest."""

from typing import TYPE_CHECKING, Annotated

import typer

from planner.cli.options import CURRENT_DIRECTORY, JsonOption, ReasonOption, StudyOption
from planner.cli.output import print_json
from planner.formatting import format_count, format_list
from planner.reporting.console import print_lines, show_progress
from planner.reporting.display_paths import get_display_path

if TYPE_CHECKING:
    from planner.services.undo import UndoResult


def run_command(
    study: StudyOption = CURRENT_DIRECTORY,
    reason: ReasonOption = "planner undo",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would be taken back.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Take back the last ingest.

    Its rows and the people it added are taken out, what it overwrote is put back, and the plan it closed is
    open again. Repeat it to take back the ingest before.

    \b
    Examples:
      planner undo --dry-run
      planner undo --reason "last year's sheet"
    """
    from planner.services.undo import undo_last_ingest

    with show_progress("Undoing"):
        result = undo_last_ingest(study, reason, dry_run)
    if as_json:
        print_json(_build_json(result, dry_run))
    else:
        _print_summary(result, dry_run)


def _build_json(result: UndoResult, dry_run: bool) -> dict[str, object]:
    from planner.reporting.change_table import build_change_records

    return {
        "sheets": result.record.sheets,
        "time": result.record.time,
        "removed": sum(result.removed_trial_counts.values()),
        "sessions": [
            session_key._asdict() | {"removed": trial_count}
            for session_key, trial_count in result.removed_trial_counts.items()
        ],
        "changes": build_change_records(result.reverted_changes),
        "removed_panellists": [member.panellist for member in result.removed_members],
        "reopened": [plan.key._asdict() for plan in result.reopened_plans],
        "kept_in": None if dry_run else result.archive_path,
        "earlier": result.remaining_ingest_count,
        "notes": result.notes,
        "dry_run": dry_run,
    }


def _print_summary(result: UndoResult, dry_run: bool) -> None:
    from planner.domain.plan import format_session_label
    from planner.reporting.change_table import build_change_document
    from planner.reporting.terminal_renderer import print_document

    sheet_names = format_list(result.record.sheets, 4)
    ingest_time = result.record.time[:16].replace("T", " at ")  # ISO 8601, truncated to minutes.
    print_lines(f"{'Would take' if dry_run else 'Took'} back the ingest of {sheet_names}, made on {ingest_time}.")
    if removed_count := sum(result.removed_trial_counts.values()):
        sessions = format_list((f"({format_session_label(*key)})" for key in result.removed_trial_counts), 6)
        print_lines(f"Out: {format_count(removed_count, 'trial')} of {sessions}.")
    if result.reverted_changes:
        print_lines("Back as before:")
        print_document(build_change_document(result.reverted_changes))
    if result.removed_members:
        print_lines(f"Out of the panel: {format_list(member.panellist for member in result.removed_members)}.")
    if result.reopened_plans:
        print_lines(f"Open again: the plan for {format_list((plan.label for plan in result.reopened_plans), 3)}.")

    closing_line = "Logged in changes.csv."
    if removed_count:
        closing_line += f" The rows are kept in {get_display_path(result.archive_path)}."
    if result.remaining_ingest_count:
        closing_line += f" {format_count(result.remaining_ingest_count, 'earlier ingest')} can be undone too."
    print_lines(*result.notes, "Nothing was changed." if dry_run else closing_line)
