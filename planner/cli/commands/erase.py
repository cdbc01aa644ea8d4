"""`planner erase`: remove a panellist from every file that planner wrote."""

from typing import Annotated

import typer

from planner.cli.options import CURRENT_DIRECTORY, JsonOption, StudyOption
from planner.cli.output import print_json
from planner.errors import InvalidInputError
from planner.formatting import format_count
from planner.reporting.console import print_lines, show_progress
from planner.reporting.display_paths import get_display_path


def run_command(
    panellist: Annotated[str, typer.Option(metavar="NAME", help="The person to erase.")],
    study: StudyOption = CURRENT_DIRECTORY,
    yes: Annotated[bool, typer.Option("--yes", help="Do it. Without this, the files are only listed.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Erase a person from all that planner wrote, for good.

    For someone who withdraws consent. Your own files and words are left alone, and listed if they may hold
    the name. To leave a person out reversibly, use exclude.

    \b
    Example:
      planner erase --panellist P03 --yes
    """
    from planner.services.erase import erase_panellist

    with show_progress("Erasing"):
        result = erase_panellist(study, panellist, dry_run=not yes)
    subject = f"{result.panellist} and {format_count(result.trial_count, 'trial')}"
    mention_lines = [f"  {get_display_path(mention.path)}: {mention.reason}" for mention in result.mentions]
    if not yes:
        lines = [
            f"Erasing {subject} cannot be undone. It would:",
            *(f"  rewrite {get_display_path(path)}" for path in result.rewritten_paths),
            *(f"  delete {get_display_path(path)}" for path in result.deleted_paths),
            *(["It would leave these for you to check:", *mention_lines] if mention_lines else []),
            "Add --yes to go ahead.",
        ]
        raise InvalidInputError("\n".join(lines), "confirmation_required", panellist=result.panellist)
    if as_json:
        print_json(
            {
                "panellist": result.panellist,
                "trials": result.trial_count,
                "rewritten": result.rewritten_paths,
                "deleted": result.deleted_paths,
                "mentions": [{"path": mention.path, "why": mention.reason} for mention in result.mentions],
                "remaining": [mention.path for mention in result.mentions],
            }
        )
        return
    print_lines(
        f"Erased {subject}: {format_count(len(result.rewritten_paths), 'file')} rewritten, "
        f"{len(result.deleted_paths):,} deleted."
    )
    if mention_lines:
        print_lines("What you wrote yourself was left alone. Check these by hand:", *mention_lines)
    print_lines("Paper ballots, backups and copies outside the study folder are yours to destroy.")
