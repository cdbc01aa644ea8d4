"""The entry points of the E679 analysis, for a study and for a sheet that belongs to no study."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from planner.analysis.e679.bets import OdorantBets, score_odorant
from planner.analysis.e679.series import Series
from planner.domain.trial import Trial
from planner.errors import InvalidInputError, NotFoundError, suggest_close_match
from planner.storage.name_index import NameIndex
from planner.storage.repository import Study

if TYPE_CHECKING:
    from planner.analysis.e679.expected_error import ExpectedError
    from planner.analysis.e679.simulated_error import SimulatedErrors


class E679Result(NamedTuple):
    """One odorant's BETs and their errors. Errors need a study's settings, so a sheet has none."""

    bets: OdorantBets
    expected: ExpectedError | None = None
    simulated: SimulatedErrors | None = None


@dataclass(frozen=True)
class E679Analysis:
    """Everything that the E679 report shows, for either a `study` or the sheet at `sheet_path`.

    `odorant` and `cohort` are the requested filters. `ignored` describes the parts of the sheet that were not read.
    """

    results: list[E679Result]
    odorant: str | None
    cohort: str | None
    notes: list[str]
    study: Study | None = None
    sheet_path: Path | None = None
    ignored: Sequence[str] = ()


def analyze_study_e679(
    study: Study, odorant_name: str, cohort: str | None, extra_series: Sequence[Series], use_prior: bool, simulate: bool
) -> E679Result:
    """Return the BETs of `cohort` (everyone, if None) for `odorant_name`, and their expected error.

    `extra_series` and `use_prior` are as in `compute_expected_error`. With `simulate`, planner is compared with E679.
    Answers with a negative trend give no fitted population, and so no errors unless `use_prior` is set.
    """
    # Late imports: scoring a sheet needs neither the Bayesian model nor the simulation.
    from planner.analysis.e679.expected_error import compute_expected_error
    from planner.analysis.selection import find_adaptive_sessions, get_current_cohort, group_trials_by_panellist

    trials_by_panellist = group_trials_by_panellist(study, study.get_included_trials(odorant_name), cohort)
    panellists = [(get_current_cohort(study, trials), trials) for trials in trials_by_panellist.values()]
    unit = study.settings.odorants[odorant_name].unit
    bets = score_odorant(odorant_name, unit, panellists, find_adaptive_sessions(study, odorant_name))
    if bets.has_negative_trend and not use_prior:
        return E679Result(bets)
    expected = compute_expected_error(study, bets, extra_series, use_prior)
    if not simulate:
        return E679Result(bets, expected)

    from planner.analysis.e679.simulated_error import simulate_errors

    return E679Result(bets, expected, simulate_errors(study, odorant_name, expected))


def analyze_sheet_e679(path: Path, trials: list[Trial], odorant: str | None, cohort: str | None) -> list[E679Result]:
    """Return the BETs of each odorant among the sorted `trials` of the sheet at `path`, filtered as given."""
    if odorant is not None:
        trials = _filter_trials(path, trials, "odorant", odorant)
    if cohort is not None:
        trials = _filter_trials(path, trials, "cohort", cohort)
    if not trials:
        message = f"{path}: holds no answers to score. Is it the filled-in sheet?"
        raise InvalidInputError(message, "no_answers", path=path)
    results = []
    for name, odorant_trials in groupby(trials, lambda trial: trial.odorant):
        groups = [list(group) for _, group in groupby(odorant_trials, lambda trial: trial.panellist)]
        panellists = [(group[-1].cohort, group) for group in groups]
        results.append(E679Result(score_odorant(name, groups[0][0].unit, panellists)))
    return results


def _filter_trials(path: Path, trials: list[Trial], field: Literal["odorant", "cohort"], name: str) -> list[Trial]:
    known_names = sorted({getattr(trial, field) for trial in trials})
    if not (matches := NameIndex(known_names).find_excel_variants(name)):
        raise NotFoundError(
            f"{path}: has no {field} '{name}'.{suggest_close_match(name, known_names)} It has: "
            f"{', '.join(known_names)}.",
            f"unknown_{field}",
            **{field: name},
        )
    return [trial for trial in trials if getattr(trial, field) in matches]
