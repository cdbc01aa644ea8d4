"""`planner posterior`: estimate individual and population thresholds, and write the report."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated

import typer

from planner.cli.options import (
    CURRENT_DIRECTORY,
    CohortOption,
    CountPerPanellistOption,
    JsonOption,
    OdorantOption,
    StudyOption,
)
from planner.cli.output import print_json
from planner.reporting.console import print_lines, show_progress
from planner.reporting.display_paths import get_display_path


def run_command(
    study: StudyOption = CURRENT_DIRECTORY,
    cohort: CohortOption = None,
    odorant: OdorantOption = None,
    panellist: Annotated[str | None, typer.Option(metavar="NAME", help="Show this person in depth.")] = None,
    definition: Annotated[
        str,
        typer.Option(
            metavar="SHARE",
            help="What one person's threshold is: the share of their sniffs that detect, such as 75%, or d-prime. "
            "For a share of people, use --percentile.",
        ),
    ] = "50%",
    maximum_likelihood: Annotated[
        bool, typer.Option("--maximum-likelihood", help="Also show each person's maximum-likelihood fits.")
    ] = False,
    fixed_width: Annotated[
        float | None,
        typer.Option(metavar="LOG10", help="The width of the fixed-width fit; by default, the panel's typical one."),
    ] = None,
    percentile: Annotated[
        list[str] | None,
        typer.Option(metavar="P", help="Also give the concentration that P% of people reach their threshold at."),
    ] = None,
    at: Annotated[
        str | None,
        typer.Option(metavar="C", help="The share of people past their threshold at C, and the odour activity value."),
    ] = None,
    limit: Annotated[str | None, typer.Option(metavar="C", help="Is each person's threshold at most C?")] = None,
    sessions: Annotated[
        str | None, typer.Option(metavar="RANGE", help="Only these sessions, such as 3, 1-4 or 5-.")
    ] = None,
    count_per_panellist: CountPerPanellistOption = False,
    since: Annotated[str | None, typer.Option(metavar="DATE", help="Only sessions on or after this day.")] = None,
    until: Annotated[str | None, typer.Option(metavar="DATE", help="Only sessions on or before this day.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Estimate thresholds, and write the report.

    Describes the population, then gives each person's threshold with its 95% interval. Writes a printable
    page, CSV exports and SVG figures into the study's reports folder.

    \b
    Examples:
      planner posterior
      planner posterior --percentile 5 --at "20 ng/L"
      planner posterior --limit 10 --since 2027-01-01
      planner posterior --panellist P03
    """
    from planner.reporting.report_output import write_threshold_report
    from planner.reporting.terminal_renderer import print_document
    from planner.reporting.thresholds.report import build_document, build_json
    from planner.services.estimate_thresholds import estimate_thresholds

    with show_progress("Fitting thresholds"):
        analysis = estimate_thresholds(
            study,
            cohort=cohort,
            odorant=odorant,
            panellist=panellist,
            definition=definition,
            fixed_width=fixed_width,
            percentiles=percentile or (),
            at=at,
            limit=limit,
            sessions=sessions,
            count_per_panellist=count_per_panellist,
            since=since,
            until=until,
        )
        output = write_threshold_report(analysis)

    if as_json:
        print_json(build_json(analysis, output.files, output.notes))
    else:
        print_document(build_document(analysis, with_ml_fits=maximum_likelihood))
        for note in (*analysis.notes, *output.notes):
            print_lines(note, "")
        if output.files:
            _print_report_paths(output.files.values())
    output.raise_if_failed()


def _print_report_paths(paths: Collection[Path]) -> None:
    """Print the `paths` of the page and the tables, and summarise the figures in one line."""
    figure_paths = [path for path in paths if path.suffix == ".svg"]
    print_lines("Written:", *(f"  {get_display_path(path)}" for path in paths if path.suffix != ".svg"))
    if figure_paths:
        print_lines(f"  {get_display_path(figure_paths[0])} and {len(figure_paths) - 1} more figures")
