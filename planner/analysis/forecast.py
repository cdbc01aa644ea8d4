"""Forecasts a study's precision, by running its settings and rival methods on simulated panels."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from planner.analysis.panel_fits import fit_odorant
from planner.config.settings import FAMILIES, SessionMode
from planner.errors import ConflictError, InvalidInputError, LimitExceededError, NotFoundError, suggest_close_match
from planner.hints import format_parameter
from planner.inference.psychometric.curves import compute_response_range
from planner.simulation.experiment import Experiment, MethodScore, ProgressFactory, compare_methods
from planner.simulation.methods import METHODS, list_default_methods
from planner.simulation.panels import (
    CARELESS_LAPSE,
    FittedPopulation,
    NormalPopulation,
    Population,
    build_named_populations,
)
from planner.simulation.study_setup import StudySetup
from planner.storage.repository import Study

PANEL_NAMES = ("normal", *build_named_populations(0), "fitted")
# Simulated panellists, summed over all simulated studies.
_DEFAULT_TOTAL_PANELLISTS = 600
_MAX_TOTAL_PANELLISTS = 1_000_000
# Also the number of people after whom a simulated kit's panel is refitted, since they do not attend in cohorts.
_DEFAULT_COHORT_SIZE = 10


class PanelAssumptions(NamedTuple):
    """The population to simulate. `panel` is one of `PANEL_NAMES`, and any other field overrides its value.

    `median` is a threshold in the odorant's unit, and the SDs are in log10 units.
    """

    panel: str = "normal"
    median: float | None = None
    sd: float | None = None
    day_to_day_sd: float | None = None
    family: str | None = None
    lapse: float | None = None


class Forecast(NamedTuple):
    """Each method's score. A score counts the sessions needed to reach `target_rmse`, up to `max_session_count`."""

    odorant: str
    experiment: Experiment
    population_description: str
    scores: dict[str, MethodScore]
    target_rmse: float
    max_session_count: int


@dataclass(frozen=True)
class ForecastAnalysis:
    """Everything that the simulation report shows. `notes` are sentences on the study as a whole."""

    study: Study
    forecast: Forecast
    notes: list[str]


def build_study_setup(study: Study, odorant: str, panellist_count: int | None = None) -> StudySetup:
    """Return a simulation setup with the settings and cohort size of `study`, and by default its panel's size."""
    settings, cohort_size = study.settings, _DEFAULT_COHORT_SIZE
    mode = settings.get_mode(odorant)
    if study.cohort_by_panellist and mode is not SessionMode.KIT:
        cohort_size = max(Counter(study.cohort_by_panellist.values()).values())
    elif mode is SessionMode.RACK and settings.bench.rack_sets:
        # The largest cohort for which the rack is allowed.
        cohort_size = max(min(cohort_size, settings.bench.rack_sets - settings.session.trials + 1), 1)
    panellist_count = panellist_count or len(study.cohort_by_panellist) or 100
    return StudySetup.from_settings(settings, odorant, panellist_count, cohort_size)


def compute_forecast(
    study: Study,
    odorant: str,
    assumptions: PanelAssumptions,
    *,
    method_names: Sequence[str],
    panellist_count: int | None,
    study_count: int | None,
    target_rmse: float | None,
    max_session_count: int,
    seed: int,
    worker_count: int,
    progress: ProgressFactory,
) -> Forecast:
    """Return the scores of `method_names` (or the defaults) in `study_count` studies of `panellist_count`.

    `target_rmse` is in log10 units, and defaults to the first method's RMSE. The counts default to the panel's size
    and to enough studies for a stable result.
    """
    for name in method_names:
        _validate_choice("method", name, list(METHODS))
    setup = build_study_setup(study, odorant, panellist_count)
    study_count = study_count or max(2, math.ceil(_DEFAULT_TOTAL_PANELLISTS / setup.panellist_count))
    if setup.panellist_count * study_count > _MAX_TOTAL_PANELLISTS:
        raise LimitExceededError(
            f"{format_parameter('people')} times {format_parameter('studies')} may be {_MAX_TOTAL_PANELLISTS:,} at "
            "most. Ask for fewer.",
            "too_many_simulated_panellists",
            limit=_MAX_TOTAL_PANELLISTS,
        )
    population, description = _build_population(study, odorant, setup, assumptions)
    experiment = Experiment(setup, population, study_count, seed, worker_count, progress)
    methods = {name: METHODS[name] for name in method_names or list_default_methods(setup)}
    max_session_count = max(max_session_count, study.settings.session.count)
    scores, target_rmse = compare_methods(experiment, methods, target_rmse, max_session_count)
    return Forecast(odorant, experiment, description, scores, target_rmse, max_session_count)


def _build_population(
    study: Study, odorant: str, setup: StudySetup, assumptions: PanelAssumptions
) -> tuple[Population, str]:
    """Return the population that `assumptions` specify, and its description."""
    panel_name = "-".join(assumptions.panel.casefold().split())
    _validate_choice("panel", panel_name, PANEL_NAMES)
    family = assumptions.family or study.settings.family
    _validate_choice("true_family", family, FAMILIES)
    if compute_response_range(study.settings.guess_rate, assumptions.lapse or 0) <= 0:
        raise InvalidInputError(
            f"{format_parameter('true_lapse', f'{assumptions.lapse:g}')} leaves no curve. Give a fraction, such as "
            "0.05.",
            "lapse_too_large",
            lapse=assumptions.lapse,
        )
    if panel_name == "fitted":
        return _fit_population(study, odorant, family, assumptions)
    low, high = setup.grid.ladder_ends
    # A ladder of under four decades implies a panel whose spread is correspondingly small.
    spread_scale = min(1, (high - low) / 4)
    center = (low + high) / 2 if assumptions.median is None else math.log10(assumptions.median)
    preset = build_named_populations(center, spread_scale)["wide" if panel_name == "normal" else panel_name]
    population = replace(
        preset,
        sd=preset.sd if assumptions.sd is None else assumptions.sd,
        day_sd=preset.day_sd if assumptions.day_to_day_sd is None else assumptions.day_to_day_sd,
        lapse=preset.lapse if assumptions.lapse is None else assumptions.lapse,
        family=family,
    )
    return population, _describe_population(population, setup.odorant.unit)


def _fit_population(study: Study, odorant: str, family: str, assumptions: PanelAssumptions) -> tuple[Population, str]:
    fit, fitted_hint = fit_odorant(study, odorant), format_parameter("panel", "fitted")
    if not fit.sessions:
        raise ConflictError(
            f"{fitted_hint} needs answers for {odorant}, and there are none. Use "
            f"{format_parameter('panel', 'normal')}.",
            "no_answers",
            odorant=odorant,
        )
    if assumptions.median is not None or assumptions.sd is not None:
        raise InvalidInputError(
            f"{fitted_hint} takes its median and SD from the answers. Leave out {format_parameter('median')} and "
            f"{format_parameter('sd')}.",
            "incompatible_parameters",
            parameters=("panel", "median", "sd"),
        )
    distribution = fit.compute_population_distribution()
    population = FittedPopulation(fit.grid, distribution, family, assumptions.day_to_day_sd, assumptions.lapse)
    return population, f"drawn from the fit to this study's {len(fit.sessions)} people, with {family} curves"


def _describe_population(population: NormalPopulation, unit: str) -> str:
    groups = f"two groups {population.gap:.2g} log10 apart, each" if population.gap else "one group"
    clauses = [
        f"{groups} with SD {population.sd:.2g} log10, around {10**population.center:.3g} {unit}",
        f"day-to-day SD {population.day_sd:g}",
        f"{population.family} curves with lapse {population.lapse:g}",
    ]
    if population.careless_proportion:
        clauses.append(f"{population.careless_proportion:.0%} of people lapse on {CARELESS_LAPSE:.0%} of trials")
    conditions = population.conditions
    if conditions.cold_rate:
        clauses.append(f"a cold in {conditions.cold_rate:.0%} of sessions")
    if conditions.carry_over:
        clauses.append(f"carry-over {conditions.carry_over:g}")
    if conditions.solution_sd:
        clauses.append(f"each session's solutions off by an SD of {conditions.solution_sd:g} log10")
    return "; ".join(clauses)


def _validate_choice(parameter: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise NotFoundError(
            f"{format_parameter(parameter, value)}: there is none of that name.{suggest_close_match(value, choices)} "
            f"Use one of: {', '.join(choices)}.",
            "unknown_choice",
            parameter=parameter,
            value=value,
        )
