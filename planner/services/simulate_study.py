"""The use case of comparing testing methods on simulated panels, with a study's settings."""

from collections.abc import Sequence
from pathlib import Path

from planner.analysis.forecast import ForecastAnalysis, PanelAssumptions, compute_forecast
from planner.hints import format_parameter
from planner.services.parameter_checks import reject_non_finite, reject_parameters
from planner.services.progress import ProgressReporter, ignore_progress
from planner.storage.repository import Study
from planner.storage.study_warnings import list_study_warnings


def simulate_study(
    study_directory: Path,
    *,
    odorant: str | None = None,
    cohort: str | None = None,
    methods: Sequence[str] = (),
    panellist_count: int | None = None,
    study_count: int | None = None,
    panel: str | None = None,
    median: float | None = None,
    sd: float | None = None,
    day_to_day_sd: float | None = None,
    true_family: str | None = None,
    true_lapse: float | None = None,
    target_rmse: float | None = None,
    max_session_count: int = 20,
    seed: int = 0,
    worker_count: int | None = None,
    progress: ProgressReporter = ignore_progress,
) -> ForecastAnalysis:
    """Return each method's threshold error in simulated replicates of the study in `study_directory`.

    Args:
        odorant: The odorant whose ladder to use; by default, the first.
        cohort: Simulate as many panellists as this cohort has. It excludes `panellist_count`.
        methods: The names of the methods to simulate; by default, those that suit the odorant's mode.
        panellist_count, study_count: The size and number of simulated studies; by default, from the panel's size.
        panel: The name of a simulated population, or "fitted" for the one fitted to the study's answers.
        median: The true median threshold, in the odorant's unit.
        sd, day_to_day_sd: The true SDs of log10 thresholds between panellists and between sessions.
        true_family, true_lapse: The family and lapse rate of the true psychometric functions.
        target_rmse: The RMSE, in log10 units, for which to count sessions; by default, the first method's.
        max_session_count: The session count at which to stop searching for `target_rmse`.
        seed: The random seed. Results do not depend on `worker_count`.
        worker_count: The number of processes; by default, one for each core.
        progress: Receives the progress of each method's simulation.
    """
    reject_non_finite(median=median, sd=sd, day_to_day_sd=day_to_day_sd, true_lapse=true_lapse, precision=target_rmse)
    study = Study.load_directory(study_directory)
    odorant = study.settings.resolve_odorant_name(odorant) if odorant else next(iter(study.settings.odorants))
    if cohort is not None:
        reason = f"cannot go with {format_parameter('cohort')}, which says how many. Leave one out"
        reject_parameters(reason, people=panellist_count)
        panellist_count = list(study.cohort_by_panellist.values()).count(study.resolve_cohort(cohort))
    forecast = compute_forecast(
        study,
        odorant,
        PanelAssumptions(panel or "normal", median, sd, day_to_day_sd, true_family, true_lapse),
        method_names=methods,
        panellist_count=panellist_count,
        study_count=study_count,
        target_rmse=target_rmse,
        max_session_count=max_session_count,
        seed=seed,
        worker_count=worker_count or -1,
        progress=progress,
    )
    # Warnings about stored answers matter only if the simulation used those answers.
    notes = list_study_warnings(study) if panel == "fitted" else []
    return ForecastAnalysis(study=study, forecast=forecast, notes=notes)
