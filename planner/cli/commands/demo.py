"""`planner demo`: create a simulated study, and show the main commands running on it."""

import sys
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Annotated

import typer

from planner.cli.commands import compare, design, ingest, posterior, serve
from planner.cli.options import JsonOption
from planner.cli.output import print_json
from planner.errors import InvalidInputError
from planner.hints import format_action
from planner.reporting.console import print_lines, show_progress
from planner.reporting.display_paths import get_display_path


def run_command(
    directory: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="A new folder; by default, planner-demo.")
    ] = None,
    should_serve: Annotated[
        bool, typer.Option("--serve", help="Serve a simulated study instead, to try trays, a kit and a rack.")
    ] = False,
    port: serve.PortOption = serve.DEFAULT_PORT,
    lan: serve.LanOption = False,
    as_json: JsonOption = False,
) -> None:
    """Make a sample study and walk through it.

    Simulated panellists sit real plans, so the folder ends up as a lab's would. One cohort is left for you.

    \b
    Examples:
      planner demo
      planner demo --serve
      planner demo --serve --lan     (to try it on a phone)
    """
    from planner.services.demo import choose_demo_directory

    if not should_serve and (lan or port != serve.DEFAULT_PORT):
        raise InvalidInputError(
            "--port and --lan apply only with --serve. Add it, or leave them out.", "serve_required"
        )
    directory = choose_demo_directory(directory)
    if should_serve:
        _create_live_study(directory, as_json)
        serve.run_command(directory, port, lan, as_json)
    elif as_json:
        with redirect_stdout(StringIO()):
            _run_tutorial(directory)
        print_json({"study": directory, "simulated": True, "reports": sorted(directory.glob("reports/*"))})
    else:
        _run_tutorial(get_display_path(directory.resolve()))


def _create_live_study(directory: Path, as_json: bool) -> None:
    """Create the live demo in `directory`, and describe it: on stderr if `as_json`, where stdout is the server's."""
    from planner.services.live_demo import KIT_ODORANT, PANELLIST_COUNT, RACK_ODORANT, TRAY_ODORANT, create_live_demo

    with show_progress("Simulating earlier sessions"):
        create_live_demo(directory)
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        print_lines(
            f"Made a study in {get_display_path(directory.resolve())}, with {PANELLIST_COUNT} SIMULATED panellists and "
            "their earlier sessions.",
            "There is nothing to smell, so answer as you like. Each odorant shows one mode:",
            f"  {TRAY_ODORANT:<16} A plan is open. Scan or type a panellist's card, and tap the codes.",
            f"  {RACK_ODORANT:<16} A plan is open. Each panellist's screen names the set to take.",
            f"  {KIT_ODORANT:<16} Choose a person on the examiner's screen.",
            f"To serve it again: {format_action('serve', study=directory.resolve())}",
            "",
        )


def _run_tutorial(directory: Path) -> None:
    """Create the demo study in `directory`, and print each step's command line followed by that command's output."""
    from planner.services.demo import PANELLIST_COUNT, TRUE_THRESHOLD_RATIO, WATER_ODORANT, WINE_ODORANT, DemoStudy

    def print_step(title: str, action: str, *arguments: object, **parameters: object) -> None:
        print_lines("", f"== {title}", f"$ {format_action(action, *arguments, **parameters, study=directory)}", "")

    demo_study = DemoStudy(directory)
    print_lines(
        f"Made a study in {directory}, with {PANELLIST_COUNT} SIMULATED panellists in cohorts A, B and C.",
        "Its question: is an odorant's threshold higher in wine than in water?",
    )

    print_step("1. Plan a session. Nothing is known yet, so everyone gets the same block.", "design")
    design.run_command(directory)

    sheet_path = demo_study.write_next_sheet()
    print_step("2. The cohort sits it, and the circled codes are typed into the entry sheet.", "ingest", sheet_path)
    ingest.run_command([sheet_path], directory)
    demo_study.ingest_next_session()

    print_step("3. They sit the wine too. From then on, each block closes in on that person's threshold.", "design")
    design.run_command(directory)
    with show_progress("Simulating the other sessions"):
        demo_study.ingest_remaining_sessions()

    print_step(
        "4. Cohorts A and B have sat four sessions of each. Read the thresholds.", "posterior", odorant=WATER_ODORANT
    )
    posterior.run_command(directory, odorant=WATER_ODORANT)

    odorants = [WATER_ODORANT, WINE_ODORANT]
    print_step("5. Answer the question.", "compare", odorant=odorants)
    compare.run_command(directory, odorant=odorants)

    print_lines(
        "",
        f"The simulated truth is {TRUE_THRESHOLD_RATIO:g} times. Open the HTML pages in a browser.",
        "Cohort C has not sat yet. To go on:",
        f"  {format_action('design', study=directory)}",
        f"  {format_action('compare', by='age', study=directory)}",
        f"  {format_action('size', ratio=2, study=directory)}",
        "To start a study of your own:",
        f"  {format_action('init', 'my-study')}",
    )
