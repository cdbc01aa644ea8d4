"""The interface of the simulation report: its document, its JSON object and its CSV file."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from planner.analysis.forecast import Forecast, ForecastAnalysis
from planner.config.settings import SessionMode
from planner.formatting import format_count
from planner.reporting.document import BlankLine, Block, Document, Table, Verbatim
from planner.reporting.export import (
    Record,
    ReportFile,
    format_file_suffix,
    format_subject,
    serialize_records,
    write_report_files,
)
from planner.reporting.simulation.records import build_score_fields
from planner.reporting.value_formats import format_people
from planner.simulation.live_sessions import MEDIAN_RESPONSE_SECONDS
from planner.simulation.methods import METHODS

_MODE_SUFFIXES = {SessionMode.TRAYS: "", SessionMode.KIT: " with the kit", SessionMode.RACK: " from a rack"}


def build_document(analysis: ForecastAnalysis) -> Document:
    """Return the report on `analysis`: what was simulated, a table of the methods, and its legend."""
    forecast, experiment = analysis.forecast, analysis.forecast.experiment
    setup, rules = experiment.setup, experiment.setup.settings.session
    session_content = "one staircase" if setup.is_staircase else format_count(rules.trials, "trial")
    summary = (
        f"{forecast.odorant}: {format_count(experiment.study_count, 'simulated study', 'simulated studies')} of "
        f"{format_people(experiment.setup.panellist_count)}, {format_count(rules.count, 'session')} of "
        f"{session_content}{_MODE_SUFFIXES[setup.mode]}"
    )
    legend = [
        "RMSE and bias: error of a person's log10 threshold (0.3 is a factor of 2).",
        "Covered: how often the 95% interval held the true threshold.",
        *["Solutions: how many the lab makes for a cohort's session."] * (setup.mode is not SessionMode.KIT),
        f"Sessions: how many a person must sit for an RMSE of {forecast.target_rmse:.3f}.",
    ]
    if _has_trial_column(forecast):
        legend.append("Trials: the mean number in a session.")
    if {"quest", "staircase"} & forecast.scores.keys() and setup.mode is not SessionMode.KIT:
        legend.append("QUEST+ and the staircase pick each glass after the last answer, so cannot be poured ahead.")
    if setup.mode is SessionMode.RACK:
        set_count = setup.settings.get_rack_set_count(min(setup.cohort_size, setup.panellist_count))
        legend.append(f"The rack has {set_count} sets. A person holds one for about {MEDIAN_RESPONSE_SECONDS} seconds.")
    if rules.stop_ratio and setup.mode is not SessionMode.KIT and (score := forecast.scores.get("planner")):
        legend.append(f"With the stopping rule, people sat {score.sessions:.1f} sessions on average.")
    blocks: list[Block] = [
        Verbatim(summary),
        Verbatim(f"Simulated people: {forecast.population_description}."),
        BlankLine(),
        _build_score_table(forecast),
        BlankLine(),
        *map(Verbatim, legend),
    ]
    return Document("Simulated comparison of methods", format_subject(analysis.study), blocks)


def build_json(analysis: ForecastAnalysis, files: Mapping[str, Path], write_notes: Sequence[str]) -> Record:
    """Return the JSON object for `analysis`, listing the written `files` and any `write_notes` on writing them."""
    forecast = analysis.forecast
    return {
        "simulated": True,
        "odorant": forecast.odorant,
        "mode": forecast.experiment.setup.mode.value,
        "panel": forecast.population_description,
        "people": forecast.experiment.setup.panellist_count,
        "studies": forecast.experiment.study_count,
        "seed": forecast.experiment.seed,
        "precision": forecast.target_rmse,
        "most_sessions": forecast.max_session_count,
        "methods": _build_method_records(forecast),
        "notes": [*analysis.notes, *write_notes],
        "files": files,
    }


def write_report(analysis: ForecastAnalysis) -> dict[str, Path]:
    """Write the scores of `analysis` into its study as a CSV file, and return its path under the key 'csv'."""
    forecast = analysis.forecast
    context: Record = {"precision": forecast.target_rmse, "panel": f"simulated: {forecast.population_description}"}
    rows = [record | context for record in _build_method_records(forecast)]
    files = {"csv": ReportFile("simulated.csv", serialize_records(list(rows[0]), rows))}
    return write_report_files(analysis.study, files, format_file_suffix(forecast.odorant))


def _build_method_records(forecast: Forecast) -> list[Record]:
    has_trial_column = _has_trial_column(forecast)
    return [
        {"method": method, **build_score_fields(score), **({"trials": score.trials} if has_trial_column else {})}
        for method, score in forecast.scores.items()
    ]


def _has_trial_column(forecast: Forecast) -> bool:
    """Return whether sessions are live or can differ in length, so that the report gives their mean length."""
    setup = forecast.experiment.setup
    trial_counts = {score.trials for score in forecast.scores.values()}
    return setup.mode is not SessionMode.TRAYS or trial_counts != {setup.settings.session.trials}


def _build_score_table(forecast: Forecast) -> Table:
    rows = [
        {
            "Method": METHODS[method].label,
            "RMSE": f"{score.rmse:.3f}" + ("" if score.rmse_error is None else f" ± {score.rmse_error:.3f}"),
            "Bias": f"{score.bias:+.2f}",
            "Covered": "-" if score.coverage is None else f"{score.coverage:.0%}",
            "Solutions": f"{score.solutions:.1f}",
            "Trials": f"{score.trials:.1f}",
            "Sessions": str(score.sessions_needed or f"> {forecast.max_session_count}"),
        }
        for method, score in forecast.scores.items()
    ]
    header = list(rows[0])
    if forecast.experiment.setup.mode is SessionMode.KIT:
        header.remove("Solutions")
    if not _has_trial_column(forecast):
        header.remove("Trials")
    return Table(header, [[row[column] for column in header] for row in rows], right_aligned=range(1, len(header)))
