"""`planner ingest`: validate sheets of answers, and store their trials."""

from pathlib import Path
from typing import Annotated

import typer

from planner.cli.options import CURRENT_DIRECTORY, JsonOption, OdorantOption, StudyOption
from planner.cli.output import print_json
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


def run_command(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="CSV, TSV, XLSX, XLS or ODS sheets.")],
    study: StudyOption = CURRENT_DIRECTORY,
    cohort: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this cohort; or the one that new panellists join.")
    ] = None,
    odorant: OdorantOption = None,
    session: Annotated[int | None, typer.Option(metavar="N", min=1, max=999_999, help="For a sheet with none.")] = None,
    date: DateOption = None,
    unit: UnitOption = None,
    column: ColumnOption = None,
    value: ValueOption = None,
    ignore: IgnoreOption = None,
    ignore_other_columns: IgnoreOtherColumnsOption = False,
    panellist: SheetPanellistOption = None,
    encoding: EncodingOption = None,
    add_panellists: Annotated[bool, typer.Option("--add-panellists", help="Add unknown people to the panel.")] = False,
    amend: Annotated[
        str | None, typer.Option(metavar="REASON", help="Let the sheet correct stored answers, and log why.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would change, and store nothing.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Check sheets of answers and store them.

    Takes a filled entry sheet, a long table (panellist, session, concentration, correct), or a wide
    E679 sheet. Every cell is used, or named as left, or the sheet is refused whole. The same sheet
    twice adds nothing.

    \b
    Examples:
      planner ingest sessions/A/guaiacol/session-1/entry.xlsx
      planner ingest old.csv --add-panellists --column panellist=nose --dry-run
      planner ingest wide.xlsx --value X=0 --value O=1 --ignore Summary
    """
    from planner.ingest.options import ImportOptions, parse_column_mapping, parse_unit, parse_value_mapping
    from planner.reporting.ingest_summary import build_document, build_json
    from planner.reporting.terminal_renderer import print_document
    from planner.services.import_sheets import import_sheets
    from planner.tabular.dates import parse_date

    options = ImportOptions(
        columns=parse_column_mapping(column),
        values=parse_value_mapping(value),
        ignore=ignore or (),
        ignore_other_columns=ignore_other_columns,
        panellist=panellist,
        encoding=encoding,
        cohort=cohort,
        odorant=odorant,
        session=session,
        date=parse_date(date),
        unit=parse_unit(unit),
        add_panellists=add_panellists,
        amend=amend,
    )
    with show_progress("Checking the sheets"):
        result = import_sheets(study, files, options, dry_run)
    if as_json:
        print_json(build_json(result, dry_run))
    else:
        print_document(build_document(result, dry_run))
