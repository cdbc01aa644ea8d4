"""`planner rename`: rename a panellist, a cohort or an odorant throughout a study."""

from typing import Annotated

import typer

from planner.cli.options import CURRENT_DIRECTORY, JsonOption, ReasonOption, StudyOption
from planner.cli.output import print_json
from planner.errors import InvalidInputError
from planner.formatting import format_count
from planner.reporting.console import print_lines, show_progress


def run_command(
    to: Annotated[str, typer.Option(metavar="NAME", help="The new name.")],
    study: StudyOption = CURRENT_DIRECTORY,
    panellist: Annotated[str | None, typer.Option(metavar="NAME", help="The person to rename.")] = None,
    cohort: Annotated[str | None, typer.Option(metavar="NAME", help="Or the cohort.")] = None,
    odorant: Annotated[str | None, typer.Option(metavar="NAME", help="Or the odorant.")] = None,
    merge: Annotated[bool, typer.Option("--merge", help="The new name is in use, for the very same one.")] = False,
    reason: ReasonOption = "planner rename",
    as_json: JsonOption = False,
) -> None:
    """Rename a person, a cohort or an odorant.

    Their answers, plans, entry sheets and rows in the log take the new name too. It also mends a name that
    was changed only in panel.csv or study.yaml.

    \b
    Examples:
      planner rename --panellist P03 --to P30
      planner rename --cohort A --to Monday
      planner rename --odorant guaiacol --to guaiacol-water
    """
    from planner.services.rename import EntityKind, rename_entity

    name_by_kind: dict[EntityKind, str | None] = {"panellist": panellist, "cohort": cohort, "odorant": odorant}
    targets = [(kind, name) for kind, name in name_by_kind.items() if name is not None]
    if len(targets) != 1:
        message = "Say what to rename, one thing at a time: give one of --panellist, --cohort and --odorant."
        raise InvalidInputError(message, "ambiguous_rename_target")
    kind, old_name = targets[0]
    with show_progress("Renaming"):
        result = rename_entity(study, kind, old_name, to, reason, merge)
    if as_json:
        print_json(
            {
                "kind": result.kind,
                "old": result.old_name,
                "new": result.new_name,
                "trials": result.trial_count,
                "files": result.written_paths,
            }
        )
    elif not result.written_paths:
        print_lines("That is its name already; nothing was changed.")
    else:
        print_lines(
            f"{result.old_name} is now {result.new_name}, with {format_count(result.trial_count, 'trial')}. "
            "Logged in changes.csv.",
            "Reports keep the old name until you make them again. Sheets with the old name can still be ingested.",
        )
