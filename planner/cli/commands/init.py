"""`planner init`: create a study directory."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from planner.cli.options import JsonOption
from planner.cli.output import print_json
from planner.cli.sheet_options import EncodingOption
from planner.errors import InvalidInputError
from planner.formatting import format_count
from planner.hints import format_action
from planner.reporting.console import print_lines
from planner.reporting.display_paths import get_display_path
from planner.services.parameter_checks import reject_parameters

if TYPE_CHECKING:
    from planner.services.create_study import CreateStudyResult

# Numeric settings are taken as text too, so that they are parsed exactly as the values in study.yaml are.
Text = str | None


def run_command(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to make the study in.")],
    config: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Copy the settings from a file, or default, three-odorants, sniffin-sticks or rack.",
        ),
    ] = None,
    odorant: Annotated[Text, typer.Option(metavar="NAME", help="The first odorant.")] = None,
    kit: Annotated[
        Text, typer.Option("--kit", metavar="KIT", help="sniffin-sticks, or true for a kit of your own ladder.")
    ] = None,
    unit: Annotated[Text, typer.Option("--unit", metavar="UNIT", help="Its unit, such as ppb or µg/L.")] = None,
    lowest: Annotated[Text, typer.Option(metavar="NUMBER", help="The weakest solution you can make.")] = None,
    highest: Annotated[Text, typer.Option(metavar="NUMBER", help="The strongest you may serve.")] = None,
    stock: Annotated[
        Text, typer.Option(metavar="NUMBER", help='The strength of your stock: 1000, or "1 mg/mL".')
    ] = None,
    dilution_factor: Annotated[Text, typer.Option(metavar="NUMBER", help="The ladder's step; 2 by default.")] = None,
    protocol: Annotated[
        Text, typer.Option(metavar="TEST", help="2-AFC to 10-AFC or triangle; 3-AFC by default.")
    ] = None,
    trials: Annotated[
        Text, typer.Option(metavar="N", help="Trials in a session; 8 by default, or 12 with a kit.")
    ] = None,
    sessions: Annotated[Text, typer.Option(metavar="N", help="Sessions a person sits; 4 by default.")] = None,
    blocks: Annotated[
        Text,
        typer.Option(
            metavar="KIND",
            help="individual (the default), shared, astm or live (a rack). A kit: live or staircase.",
        ),
    ] = None,
    panel: Annotated[Path | None, typer.Option(metavar="FILE", help="A table of panellist and cohort.")] = None,
    panellists: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=20_000, help="Or list so many people: P01, P02...")
    ] = None,
    cohort_size: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="People a cohort, with --panellists; 10 by default.")
    ] = None,
    encoding: EncodingOption = None,
    as_json: JsonOption = False,
) -> None:
    """Start a study in a new folder.

    With no options, it holds an example odorant and cohort to try the other commands on. Nothing
    is ever overwritten.

    \b
    Examples:
      planner init my-study
      planner init ionone --odorant beta-ionone --unit ppb --lowest 0.01
          --highest 10000 --stock 1000000 --panellists 100
      planner init clinic --odorant butanol --kit sniffin-sticks
      planner init wine --config settings.yaml --panel people.xlsx
    """
    from planner.services.create_study import InitialSettings, create_study
    from planner.storage.layout import PANEL_FILE, SETTINGS_FILE

    setting_options = {
        "odorant": odorant,
        "kit": kit,
        "unit": unit,
        "lowest": lowest,
        "highest": highest,
        "stock": stock,
        "dilution_factor": dilution_factor,
        "protocol": protocol,
        "trials": trials,
        "sessions": sessions,
        "blocks": blocks,
    }
    settings = {name: value for name, value in setting_options.items() if value is not None}
    if config:
        reject_parameters("cannot go with --config, which holds the settings. Leave one out", **settings)
    if panel and panellists:
        raise InvalidInputError("Give either --panel or --panellists.", "incompatible_parameter", parameter="panel")
    if not panellists:
        reject_parameters("goes with --panellists. Add that, or leave it out", cohort_size=cohort_size)
    if not (panel or config):
        reject_parameters("goes with --panel or --config. Add one, or leave it out", encoding=encoding)

    result = create_study(
        directory,
        InitialSettings(**settings),
        config_path=config,
        panel_path=panel,
        panellist_count=panellists,
        cohort_size=cohort_size,
        encoding=encoding,
    )
    if as_json:
        study = result.study
        files = {"settings": study.directory / SETTINGS_FILE, "panel": study.directory / PANEL_FILE}
        print_json({"study": study.directory, "odorants": list(study.settings.odorants), "files": files})
    else:
        _print_summary(result)


def _print_summary(result: CreateStudyResult) -> None:
    from planner.storage.layout import PANEL_FILE, SETTINGS_FILE

    study = result.study
    display_directory = get_display_path(study.directory)
    is_kit_study = all(odorant.kit for odorant in study.settings.odorants.values())
    if panellist_count := len(study.cohort_by_panellist):
        panel_summary = f"{format_count(panellist_count, 'panellist')} in {format_count(len(study.cohorts), 'cohort')}"
    elif is_kit_study:
        panel_summary = "empty: the examiner can add each person on the spot"
    else:
        panel_summary = "empty: add a row for each panellist, with their cohort"
    print_lines(
        f"Started a study in {display_directory}.",
        f"  {SETTINGS_FILE}  {', '.join(study.settings.odorants)}" + (" (an example)" if result.is_example else ""),
        f"  {PANEL_FILE}   {panel_summary}",
        *result.warnings,
        "",
    )
    if result.is_example:
        print_lines(f"First edit {SETTINGS_FILE} and {PANEL_FILE}, to give your own odorant and people.")
    print_lines(f"Next: {format_action('serve' if is_kit_study else 'design', study=display_directory)}")
