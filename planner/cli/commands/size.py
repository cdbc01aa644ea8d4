"""`planner size`: estimate how many panellists and sessions a study needs."""

from typing import Annotated

import typer

from planner.cli.options import CURRENT_DIRECTORY, JsonOption, StudyOption
from planner.cli.output import print_json, print_paths
from planner.reporting.console import print_lines, show_progress


def run_command(
    study: StudyOption = CURRENT_DIRECTORY,
    ratio: Annotated[
        str | None, typer.Option(metavar="TIMES", help="The smallest ratio of thresholds worth showing.")
    ] = None,
    groups: Annotated[bool, typer.Option("--groups", help="Two groups of people, not the same people twice.")] = False,
    within: Annotated[
        str | None, typer.Option(metavar="TIMES", help="Instead, know one group's threshold to this factor.")
    ] = None,
    power: Annotated[str, typer.Option(metavar="CHANCE", help="The chance that the study succeeds.")] = "80%",
    odorant: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whose ladder and answers; by default, the most answered.")
    ] = None,
    sd: Annotated[
        str | None, typer.Option(metavar="LOG10", help="Assume this SD between people, and fit no panel.")
    ] = None,
    ratio_sd: Annotated[
        str | None, typer.Option(metavar="LOG10", help="The SD of people's own ratios; by default, 0.15.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Say how many people a study needs.

    Simulates this study's settings, or the defaults outside a study, and gives the people and glasses for one to six
    sessions, beside those for ASTM E679.

    \b
    Examples:
      planner size --ratio 2
      planner size --ratio 3 --groups --power 90%
      planner size --within 1.5
    """
    from planner.reporting.report_output import write_sample_size_report
    from planner.reporting.size.report import build_document, build_json
    from planner.reporting.terminal_renderer import print_document
    from planner.services.size_study import estimate_sample_size
    from planner.storage.layout import SETTINGS_FILE

    uses_study = study != CURRENT_DIRECTORY or odorant is not None or (study / SETTINGS_FILE).exists()
    analysis = estimate_sample_size(
        study if uses_study else None,
        ratio=ratio,
        groups=groups,
        within=within,
        power=power,
        odorant=odorant,
        sd=sd,
        ratio_sd=ratio_sd,
        progress=show_progress,
    )
    output = write_sample_size_report(analysis)

    if as_json:
        print_json(build_json(analysis, output.files, output.notes))
    else:
        print_document(build_document(analysis))
        if analysis.notes:
            print_lines("", *analysis.notes)
        print_lines(*output.notes)  # A blank line, unless writing failed.
        print_paths("Written:", output.files.values())
    output.raise_if_failed()
