"""`planner exclude`: leave a panellist or a session out of the analysis. `planner include` is built here too."""

from collections.abc import Callable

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
from planner.formatting import format_count
from planner.reporting.console import print_lines


def build_exclusion_command(excluded: bool, help_text: str) -> Callable[..., None]:
    """Return a command that sets the exclusion flag to `excluded`, with `help_text` as its help.

    Both commands come from one signature, so that the same options always reverse an exclusion.
    """

    def run_exclusion_command(
        reason: ReasonOption,
        study: StudyOption = CURRENT_DIRECTORY,
        panellist: PanellistOption = None,
        cohort: CohortOption = None,
        odorant: OdorantOption = None,
        session: SessionOption = None,
        as_json: JsonOption = False,
    ) -> None:
        from planner.reporting.change_table import build_change_records
        from planner.services.exclude import set_excluded
        from planner.services.trial_selection import TrialFilter

        changes, trial_count = set_excluded(study, TrialFilter(panellist, cohort, odorant, session), reason, excluded)
        if as_json:
            print_json({"trials": trial_count, "changes": build_change_records(changes)})
        elif not changes:
            print_lines("It is that way already; nothing was changed.")
        elif excluded:
            print_lines(
                f"Left out, with {format_count(trial_count, 'trial')}. "
                "To undo it, run planner include with the same options."
            )
        else:
            print_lines(f"Brought back, with {format_count(trial_count, 'trial')}.")

    run_exclusion_command.__doc__ = help_text
    return run_exclusion_command


run_command = build_exclusion_command(
    excluded=True,
    help_text="""Leave out a person or a session, reversibly.

    The answers stay stored but are not analysed. An excluded person gets no more sessions; an
    excluded session is owed again.

    \b
    Examples:
      planner exclude --panellist P03 --reason "moved away"
      planner exclude --cohort A --session 2 --reason "paint fumes in the booths"
      planner exclude --panellist P07 --session 3 --reason "had a cold"
    """,
)
