"""`planner astm-baseline`: score answers by ASTM E679, and compute that standard's error."""

from pathlib import Path
from typing import Annotated

import typer

from planner.cli.options import CURRENT_DIRECTORY, CohortOption, JsonOption, OdorantOption, StudyOption
from planner.cli.output import print_json, print_paths
from planner.cli.sheet_options import (
    ColumnOption,
    DateOption,
    EncodingOption,
    IgnoreOption,
    IgnoreOtherColumnsOption,
    SheetPanellistOption,
    UnitOption,
    ValueOption,
)
from planner.reporting.console import show_progress
from planner.services.parameter_checks import reject_parameters


def run_command(
    sheet: Annotated[
        Path | None, typer.Argument(metavar="[SHEET]", help="A wide or long sheet to score with no study.")
    ] = None,
    study: StudyOption = CURRENT_DIRECTORY,
    cohort: CohortOption = None,
    odorant: OdorantOption = None,
    series: Annotated[
        list[str] | None,
        typer.Option(metavar="1,3,9,...", help="Also give the exact error of this series; may be repeated."),
    ] = None,
    prior: Annotated[bool, typer.Option("--prior", help="Take errors under the prior, not the fitted panel.")] = False,
    compare: Annotated[bool, typer.Option("--compare", help="Also simulate what the planner achieves.")] = False,
    html: Annotated[bool, typer.Option("--html", help="Also write a printable page.")] = False,
    column: ColumnOption = None,
    value: ValueOption = None,
    ignore: IgnoreOption = None,
    ignore_other_columns: IgnoreOtherColumnsOption = False,
    panellist: SheetPanellistOption = None,
    encoding: EncodingOption = None,
    protocol: Annotated[str | None, typer.Option(metavar="NAME", help="A sheet's test, if not 3-AFC.")] = None,
    unit: UnitOption = None,
    date: DateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score answers by ASTM E679, and rate fixed series.

    Shows the classic +/0 table, and the best-estimate threshold (BET) of each series, each person and the
    group. In a study, answered or not, it also gives the standard's exact error and the best fixed series.

    \b
    Examples:
      planner astm-baseline
      planner astm-baseline old-sheet.xlsx --unit ppb --html
      planner astm-baseline --series 1,3,9,27,81,243 --compare
    """
    from planner.reporting.e679.report import build_document, build_json
    from planner.reporting.ingest_summary import build_note_document
    from planner.reporting.report_output import write_e679_report
    from planner.reporting.terminal_renderer import print_document
    from planner.services.score_e679 import score_sheet_e679, score_study_e679

    with show_progress("Simulating studies" if compare else "Scoring series"):
        if sheet is None:
            reject_parameters(
                "describes a sheet. Name the sheet, or leave it out",
                column=column,
                value=value,
                ignore=ignore,
                unit=unit,
                date=date,
                panellist=panellist,
                encoding=encoding,
                protocol=protocol,
                ignore_other_columns=ignore_other_columns,
            )
            analysis = score_study_e679(
                study, odorant=odorant, cohort=cohort, series=series or (), use_prior=prior, simulate_planner=compare
            )
        else:
            from planner.ingest.options import SheetOptions, parse_column_mapping, parse_unit, parse_value_mapping
            from planner.tabular.dates import parse_date

            reject_parameters("needs a study. Leave out the sheet", series=series, prior=prior, compare=compare)
            options = SheetOptions(
                columns=parse_column_mapping(column),
                values=parse_value_mapping(value),
                ignore=ignore or (),
                ignore_other_columns=ignore_other_columns,
                panellist=panellist,
                encoding=encoding,
                unit=parse_unit(unit),
                date=parse_date(date),
            )
            analysis = score_sheet_e679(sheet, options, protocol=protocol, odorant=odorant, cohort=cohort)
        output = write_e679_report(analysis, with_page=html)

    if as_json:
        print_json(build_json(analysis, output.files, output.notes))
    else:
        print_document(build_document(analysis))
        print_document(build_note_document([*analysis.notes, *output.notes]))
        print_document(build_note_document(analysis.ignored))
        print_paths("Written:", output.files.values())
    output.raise_if_failed()
