"""`planner status`: show a study's progress, and the next command to run."""

from pathlib import Path
from typing import Annotated

import typer

from planner.cli.options import CURRENT_DIRECTORY, CohortOption, JsonOption, OdorantOption, StudyOption
from planner.cli.output import print_json
from planner.formatting import format_count
from planner.reporting.console import print_lines, show_progress


def run_command(
    study: StudyOption = CURRENT_DIRECTORY,
    cohort: CohortOption = None,
    odorant: OdorantOption = None,
    close: Annotated[
        str | None, typer.Option(metavar="NAME", help="First store this person's unfinished live session as it is.")
    ] = None,
    close_plan: Annotated[
        str | None, typer.Option(metavar="ID", help="First close this plan, and store its unfinished sessions.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show who has sat what, and what comes next.

    \b
    Examples:
      planner status
      planner status --cohort A     (person by person)
      planner status --close P03    (end a live session that was left unfinished)
    """
    from planner.reporting.status import build_document, build_json
    from planner.reporting.terminal_renderer import print_document
    from planner.services.study_status import get_study_status

    closing_lines = [] if close is None and close_plan is None else _close_sessions(study, close, close_plan, odorant)
    with show_progress("Reading the study"):
        status = get_study_status(study, cohort=cohort, odorant=odorant)
    if as_json:
        print_json(build_json(status))
    else:
        if closing_lines:
            print_lines(*closing_lines)
        print_document(build_document(status, by_panellist=cohort is not None))


def _close_sessions(study: Path, panellist: str | None, plan_id: str | None, odorant: str | None) -> list[str]:
    """Close the sessions of `panellist` and the plan `plan_id`, unless they are None, and return a line on each."""
    from planner.services.live_session.closing import close_open_plan, close_unfinished_sessions

    lines = [
        f"Closed {session.panellist}'s session {session.session} of {session.odorant}, with "
        f"{format_count(session.response_count, 'trial')}."
        for session in ([] if panellist is None else close_unfinished_sessions(study, panellist, odorant))
    ]
    if plan_id is not None:
        close_open_plan(study, plan_id)
        lines.append(f"Plan {plan_id} is closed.")
    return lines
