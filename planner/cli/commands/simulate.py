"""`planner simulate`: compare testing methods on simulated panels, for a study or a model file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from planner.cli.options import CURRENT_DIRECTORY, JsonOption, OdorantOption, StudyOption
from planner.cli.output import print_json
from planner.reporting.console import print_lines, show_progress
from planner.reporting.display_paths import get_display_path
from planner.services.parameter_checks import reject_non_finite, reject_parameters

if TYPE_CHECKING:
    from planner.analysis.forecast import ForecastAnalysis
    from planner.services.simulate_model import ModelRecovery

_PANEL_HELP = (
    "The simulated people: wide (the default; also called normal), steady, bimodal, narrow, very-narrow, careless, "
    "colds, moody, adapting, adapting-fast, untidy, or fitted to this study's answers."
)


def run_command(
    study: StudyOption = CURRENT_DIRECTORY,
    cohort: Annotated[str | None, typer.Option(metavar="NAME", help="As many people as this cohort has.")] = None,
    odorant: OdorantOption = None,
    method: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only this method, such as planner, e679, rack or kit; may be repeated."),
    ] = None,
    people: Annotated[
        int | None, typer.Option(min=1, max=10_000, help="People a study; by default, the panel's.")
    ] = None,
    studies: Annotated[int | None, typer.Option(min=1, max=10_000, help="By default, enough for 600 people.")] = None,
    panel: Annotated[str | None, typer.Option(metavar="KIND", help=_PANEL_HELP)] = None,
    median: Annotated[
        float | None, typer.Option(min=1e-30, help="True median threshold; by default, mid-ladder.")
    ] = None,
    sd: Annotated[float | None, typer.Option(min=0, max=5, help="True SD of log10 thresholds.")] = None,
    day_to_day_sd: Annotated[float | None, typer.Option(min=0, max=2, help="True day-to-day SD, log10.")] = None,
    true_family: Annotated[str | None, typer.Option(metavar="NAME", help="Family of the true curves.")] = None,
    true_lapse: Annotated[float | None, typer.Option(min=0, help="Lapse of the true curves.")] = None,
    precision: Annotated[
        float | None, typer.Option(min=0.01, help="RMSE to count sessions for; by default, the first method's.")
    ] = None,
    max_sessions: Annotated[
        int, typer.Option("--most-sessions", min=1, max=200, help="Give a method up after so many sessions.")
    ] = 20,
    model: Annotated[Path | None, typer.Option(metavar="FILE", help="Simulate a model file, not a study.")] = None,
    trials: Annotated[int | None, typer.Option(help="With --model: trials a person.")] = None,
    block: Annotated[int | None, typer.Option(help="With --model: trials chosen at a time; by default, 1.")] = None,
    goal: Annotated[str | None, typer.Option(metavar="NAME", help="With --model: another goal than its own.")] = None,
    truth: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="With --model: fix a true parameter.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same results.")] = 0,
    workers: Annotated[int | None, typer.Option(min=1, max=256, help="Processes; by default, one a core.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Compare methods on simulated panels.

    Runs whole studies with this study's settings, with ASTM E679 and with other rivals, all on the same
    simulated people, and shows each one's error and the sessions it needs.

    \b
    Examples:
      planner simulate
      planner simulate --method planner --method e679 --panel untidy --people 100
      planner simulate --model my-model.yaml --trials 42
    """
    # Typer's range checks accept NaN.
    assumptions = {"median": median, "sd": sd, "day_to_day_sd": day_to_day_sd, "true_lapse": true_lapse}
    reject_non_finite(**assumptions, precision=precision)
    if model is not None:
        from planner.services.simulate_model import simulate_model

        reject_parameters(
            "is for a study. Leave it out, or leave out --model",
            cohort=cohort,
            precision=precision,
            odorant=odorant,
            studies=studies,
            panel=panel,
            true_family=true_family,
            **assumptions,
        )
        recovery = simulate_model(
            model,
            participant_count=people,
            trial_count=trials,
            block_length=block,
            goal=goal,
            methods=method or (),
            true_values=truth or (),
            seed=seed,
            worker_count=workers,
            progress=show_progress,
        )
        _print_model_recovery(recovery, as_json)
    else:
        from planner.services.simulate_study import simulate_study

        reject_parameters(
            "goes with --model. A study's is in study.yaml", trials=trials, block=block, goal=goal, truth=truth
        )
        analysis = simulate_study(
            study,
            odorant=odorant,
            cohort=cohort,
            methods=method or (),
            panellist_count=people,
            study_count=studies,
            panel=panel,
            median=median,
            sd=sd,
            day_to_day_sd=day_to_day_sd,
            true_family=true_family,
            true_lapse=true_lapse,
            target_rmse=precision,
            max_session_count=max_sessions,
            seed=seed,
            worker_count=workers,
            progress=show_progress,
        )
        _report_forecast(analysis, as_json, is_default_odorant=not odorant)


def _print_model_recovery(recovery: ModelRecovery, as_json: bool) -> None:
    from planner.reporting.model_recovery import build_document, build_json
    from planner.reporting.terminal_renderer import print_document

    if as_json:
        print_json(build_json(recovery))
    else:
        print_document(build_document(recovery))


def _report_forecast(analysis: ForecastAnalysis, as_json: bool, is_default_odorant: bool) -> None:
    """Write the report of `analysis`, and print its results."""
    from planner.reporting.report_output import write_forecast_report
    from planner.reporting.simulation.report import build_document, build_json
    from planner.reporting.terminal_renderer import print_document

    output = write_forecast_report(analysis)
    if as_json:
        print_json(build_json(analysis, output.files, output.notes))
    else:
        print_document(build_document(analysis))
        file_lines = [f"Written: {get_display_path(path)}" for path in output.files.values()]
        print_lines(*file_lines, *analysis.notes, *output.notes)
        if is_default_odorant and len(analysis.study.settings.odorants) > 1:
            print_lines("That is the study's first odorant. Name another with --odorant.")
    output.raise_if_failed()
