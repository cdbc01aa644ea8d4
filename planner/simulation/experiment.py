"""Running methods on the same simulated studies, and scoring their estimates against the true thresholds.

A *checkpoint* is a number of sessions after which the thresholds are estimated.
"""

import math
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from planner.engine.blas_threads import limit_blas_threads
from planner.inference.arrays import Array
from planner.simulation.methods import Method, ThresholdEstimates
from planner.simulation.panels import PanelParameters, Population
from planner.simulation.study_setup import PanelSessions, StudySetup

# Takes a label and a total. Its context gives a function to call with each number of completed steps.
ProgressFactory = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]


@dataclass(frozen=True)
class Experiment:
    """`study_count` replications of one study. A `worker_count` of -1 uses every processor.

    Study i draws from child i of `seed`, so its panel depends neither on the method nor on the number of workers.
    """

    setup: StudySetup
    population: Population
    study_count: int = 10
    seed: int = 0
    worker_count: int = -1
    progress: ProgressFactory | None = None


class StudyRun(NamedTuple):
    """The result of one simulated study."""

    true_parameters: PanelParameters
    estimates: dict[int, ThresholdEstimates]  # by checkpoint
    mean_solution_count: float  # for one session of one cohort
    mean_session_count: float  # for one panellist
    mean_trial_count: float  # for one session of one panellist


class MethodScore(NamedTuple):
    """A method's performance. Errors are in log10 units. The field names are JSON keys and CSV columns."""

    rmse: float
    rmse_error: float | None  # the standard error of `rmse`
    bias: float
    coverage: float | None  # of panellists' 95% intervals, or None if the method gives no intervals
    group_coverage: float | None
    solutions: float  # the mean for one session of one cohort
    sessions: float  # the mean for one panellist
    sessions_needed: int | None = None  # see `compare_methods`
    trials: float | None = None  # the mean for one session of one panellist


def run_study(
    setup: StudySetup, population: Population, method: Method, checkpoints: range, seed: np.random.SeedSequence
) -> StudyRun:
    """Return one study of `checkpoints[-1]` sessions under `method`, with estimates at each of `checkpoints`.

    The group's threshold is slow to compute, so it is estimated only at the session count of the settings.
    """
    group_checkpoint = setup.settings.session.count
    setup = method.adapt_setup(setup) if method.adapt_setup else setup
    panel = setup.create_panel(population, seed)
    estimates = {}
    with limit_blas_threads():
        panel_sessions = method.serve_sessions(setup, panel, checkpoints[-1])
        for checkpoint in checkpoints:
            sessions_so_far = [sessions[:checkpoint] for sessions in panel_sessions]
            estimates[checkpoint] = method.estimate_thresholds(setup, sessions_so_far, checkpoint == group_checkpoint)
    mean_solution_count = float(np.mean(_count_solutions(setup, panel_sessions)))
    mean_session_count = float(np.mean(list(map(len, panel_sessions))))
    mean_trial_count = float(np.mean([len(trials.correct) for sessions in panel_sessions for trials in sessions]))
    return StudyRun(panel.parameters, estimates, mean_solution_count, mean_session_count, mean_trial_count)


def run_studies(experiment: Experiment, method: Method, checkpoints: range) -> list[StudyRun]:
    """Return every study of `experiment` under `method`, with estimates at `checkpoints`. They run in parallel."""
    seeds = np.random.SeedSequence(experiment.seed).spawn(experiment.study_count)
    jobs = (delayed(run_study)(experiment.setup, experiment.population, method, checkpoints, seed) for seed in seeds)
    label, runs = f"{method.label}, {checkpoints[-1]} sessions", []
    with experiment.progress(label, experiment.study_count) if experiment.progress else nullcontext() as advance:
        for run in Parallel(experiment.worker_count, return_as="generator")(jobs):
            runs.append(run)
            if advance:
                advance(1)
    return runs


def score_runs(runs: list[StudyRun], checkpoint: int, bounds: tuple[float, float] = (-np.inf, np.inf)) -> MethodScore:
    """Return the score of `runs` at `checkpoint`. For the errors, log10 thresholds are clipped to `bounds`."""
    true_thresholds = np.array([run.true_parameters.thresholds for run in runs])
    true_medians = np.array([run.true_parameters.median for run in runs])
    estimates = np.array([run.estimates[checkpoint].panellists for run in runs])
    group_estimates = np.array([run.estimates[checkpoint].group for run in runs])
    errors = np.clip(estimates[..., 0], *bounds) - np.clip(true_thresholds, *bounds)
    # The panellists of one study share a centre and a fit, so the studies are the independent units.
    mean_squared_errors = np.square(errors).mean(axis=1)
    return MethodScore(
        rmse=math.sqrt(mean_squared_errors.mean()),
        rmse_error=compute_rmse_standard_error(mean_squared_errors),
        bias=float(errors.mean()),
        coverage=_compute_coverage(estimates, true_thresholds),
        group_coverage=_compute_coverage(group_estimates, true_medians),
        solutions=float(np.mean([run.mean_solution_count for run in runs])),
        sessions=float(np.mean([run.mean_session_count for run in runs])),
        trials=float(np.mean([run.mean_trial_count for run in runs])),
    )


def compute_rmse_standard_error(squared_errors: Array) -> float | None:
    """Return the standard error of the RMSE of n independent `squared_errors`, or None if it is undefined.

    By the delta method, it is SD(squared errors) / sqrt(n) / (2 RMSE).
    """
    rmse = math.sqrt(squared_errors.mean())
    if len(squared_errors) < 2 or not rmse:
        return None
    return float(squared_errors.std(ddof=1)) / math.sqrt(len(squared_errors)) / (2 * rmse)


def compare_methods(
    experiment: Experiment, methods: Mapping[str, Method], precision: float | None = None, max_sessions: int = 0
) -> tuple[dict[str, MethodScore], float]:
    """Return the score of each of `methods` after the study's sessions, and the target RMSE.

    The target is `precision`, or by default the first method's RMSE. `sessions_needed` is the first number of sessions
    that reaches it. A method that does not is run again with more sessions, up to `max_sessions`.
    """
    session_count, bounds = experiment.setup.settings.session.count, experiment.setup.grid.ladder_ends
    scores = {}
    for name, method in methods.items():
        checkpoints = range(1, session_count + 1)
        runs = run_studies(experiment, method, checkpoints)
        score = score_runs(runs, session_count, bounds)
        precision = precision or score.rmse
        while True:
            rmses = {checkpoint: score_runs(runs, checkpoint, bounds).rmse for checkpoint in checkpoints}
            sessions_needed = next((checkpoint for checkpoint, rmse in rmses.items() if rmse <= precision), None)
            last = checkpoints[-1]
            if sessions_needed or last >= max_sessions:
                break
            # The RMSE falls about as 1 / sqrt(sessions). The margin of a fifth usually saves another run.
            predicted_sessions = math.ceil(1.2 * last * (rmses[last] / precision) ** 2)
            checkpoints = range(last + 1, min(predicted_sessions, max_sessions) + 1)
            runs = run_studies(experiment, method, checkpoints)
        scores[name] = score._replace(sessions_needed=sessions_needed)
    return scores, precision or 0.0


def _count_solutions(setup: StudySetup, panel_sessions: PanelSessions) -> list[int]:
    """Return the number of distinct concentrations in each session of each cohort."""
    counts = []
    for cohort in setup.cohorts:
        members = [panel_sessions[panellist] for panellist in cohort]
        for index in range(max(map(len, members))):
            # Under a stopping rule, some members have fewer sessions.
            attended = [sessions[index] for sessions in members if index < len(sessions)]
            counts.append(len({level for session in attended for level in session.log10_concentration}))
    return counts


def _compute_coverage(estimates: Array, true_values: Array) -> float | None:
    """Return the proportion of intervals in `estimates` [..., 3] that contain `true_values`; None if any is missing."""
    if np.isnan(estimates).any():
        return None
    return float(((estimates[..., 1] <= true_values) & (true_values <= estimates[..., 2])).mean())
