"""`planner compare`: estimate threshold ratios between odorants, groups or periods."""

from typing import Annotated

import typer

from planner.cli.options import CURRENT_DIRECTORY, CohortOption, CountPerPanellistOption, JsonOption, StudyOption
from planner.cli.output import print_json, print_paths
from planner.reporting.console import show_progress


def run_command(
    study: StudyOption = CURRENT_DIRECTORY,
    odorant: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Repeat to compare odorants. With --by or periods: only this odorant."),
    ] = None,
    by: Annotated[str | None, typer.Option(metavar="COLUMN", help="Compare by this column of panel.csv.")] = None,
    sessions: Annotated[
        list[str] | None,
        typer.Option(metavar="RANGE", help="Repeat to compare periods, such as 1-4. Given once: only these sessions."),
    ] = None,
    count_per_panellist: CountPerPanellistOption = False,
    period: Annotated[
        list[str] | None,
        typer.Option(metavar="FIRST..LAST", help="Repeat to compare ranges of dates. Given once: only these days."),
    ] = None,
    reference: Annotated[
        str | None, typer.Option(metavar="VALUE", help="What the others are compared with; by default, the first.")
    ] = None,
    cohort: CohortOption = None,
    since: Annotated[str | None, typer.Option(metavar="DATE", help="Only answers from this day on.")] = None,
    until: Annotated[str | None, typer.Option(metavar="DATE", help="Only answers up to this day.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Compare odorants, groups or periods.

    Says how many times higher one threshold is than another, with a 95% interval, among the people who can smell it.
    Writes a page, tables and a figure into the study's reports folder.

    \b
    Examples:
      planner compare --odorant water --odorant wine
      planner compare --by genotype --reference GG
      planner compare --sessions 1-4 --sessions 5-8
      planner compare --period 2027-01-01..2027-01-31 --period 2027-06-01..2027-06-30
    """
    from planner.reporting.comparison.report import build_document, build_json
    from planner.reporting.report_output import write_comparison_report
    from planner.reporting.terminal_renderer import print_document
    from planner.services.compare_thresholds import compare_thresholds

    with show_progress("Comparing thresholds"):
        analysis = compare_thresholds(
            study,
            odorants=odorant or (),
            by=by,
            session_ranges=sessions or (),
            count_per_panellist=count_per_panellist,
            date_ranges=period or (),
            reference=reference,
            cohort=cohort,
            since=since,
            until=until,
        )
        output = write_comparison_report(analysis)

    if as_json:
        print_json(build_json(analysis, output.files, output.notes))
    else:
        print_document(build_document(analysis, write_notes=output.notes))
        print_paths("Written, with a Methods paragraph:", output.files.values())
    output.raise_if_failed()
