"""`planner amend`: correct a stored answer or concentration."""

from typing import Annotated

import typer

from planner.cli.options import (
    CURRENT_DIRECTORY,
    CohortOption,
    JsonOption,
    OdorantOption,
    PanellistOption,
    ReasonOption,
    SessionOption,
    StudyOption,
)
from planner.cli.output import print_json
from planner.reporting.console import print_lines


def run_command(
    reason: ReasonOption,
    study: StudyOption = CURRENT_DIRECTORY,
    panellist: PanellistOption = None,
    cohort: CohortOption = None,
    odorant: OdorantOption = None,
    session: SessionOption = None,
    trial: Annotated[int | None, typer.Option(metavar="N", min=1, help="Only this trial.")] = None,
    correct: Annotated[str | None, typer.Option(metavar="MARK", help="The true answer: 1, 0 or skipped.")] = None,
    answer: Annotated[str | None, typer.Option(metavar="CODE", help="Or the code that was really circled.")] = None,
    concentration: Annotated[
        float | None, typer.Option(metavar="NUMBER", help="The solution to correct, as planned or entered.")
    ] = None,
    to: Annotated[float | None, typer.Option(metavar="NUMBER", help="The strength that was really served.")] = None,
    scale: Annotated[
        float | None, typer.Option(metavar="NUMBER", help="Or: solutions were this many times as strong as planned.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Correct an answer, or the strength of solutions.

    The old value, the time and the reason are kept in changes.csv.

    \b
    Examples:
      planner amend --panellist P03 --session 2 --trial 5 --answer 417 --reason "typo"
      planner amend --session 2 --concentration 39.1 --to 37 --reason "pipette"
      planner amend --session 2 --scale 0.5 --reason "stock was half strength"
    """
    from planner.reporting.change_table import build_change_document, build_change_records
    from planner.reporting.terminal_renderer import print_document
    from planner.services.amend import amend_trials
    from planner.services.trial_selection import TrialFilter

    trial_filter = TrialFilter(panellist, cohort, odorant, session, trial)
    result = amend_trials(
        study, trial_filter, reason, correct=correct, answer=answer, concentration=concentration, to=to, scale=scale
    )
    if as_json:
        print_json({"changes": build_change_records(result.changes), "notes": result.notes})
    elif result.changes:
        print_document(build_change_document(result.changes))
        print_lines("", *result.notes, "Amended, and logged in changes.csv.")
    else:
        print_lines(*result.notes, "It is stored that way already; nothing was changed.")
