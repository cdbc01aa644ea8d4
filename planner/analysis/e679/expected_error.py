"""Computes the exact error of a BET under a study's settings, and finds the fixed series that minimises it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from planner.analysis.e679.bets import OdorantBets
from planner.analysis.e679.series import Series
from planner.analysis.panel_fits import fit_odorant
from planner.config.settings import AstmSeries, Odorant
from planner.inference.classical.e679 import compute_mean_step_factor
from planner.inference.classical.e679_error import SeriesError, compute_series_error, optimize_series
from planner.inference.psychometric.grid import Grid, Priors
from planner.rounding import round_significant
from planner.storage.repository import Study

_MAX_SERVED_SERIES_COUNT = 3
# A served series that is within this relative tolerance of the configured one is not rated separately.
_SAME_SERIES_TOLERANCE = 0.03


class RatedSeries(NamedTuple):
    """A series and its error. `kind` is its source: 'study' (the settings), 'served', 'given' or 'best'."""

    kind: str
    concentrations: Series
    error: SeriesError

    @property
    def step_factor(self) -> float:
        """The geometric mean of the ratios between consecutive concentrations."""
        return compute_mean_step_factor(self.concentrations)


@dataclass(frozen=True)
class ExpectedError:
    """The error of a panellist's BET after `session_count` series, for people drawn from `population` on `grid`.

    `population` was fitted to `fitted_panellist_count` panellists; with 0 it is the prior. `best_setting` is the best
    series as a value for study.yaml.
    """

    grid: Grid
    population: Priors
    fitted_panellist_count: int
    session_count: int
    rated_series: list[RatedSeries]
    best_setting: AstmSeries
    # A kit has fixed steps, so it cannot serve `best_setting`.
    is_kit: bool = False


def compute_expected_error(
    study: Study, bets: OdorantBets, extra_series: Sequence[Series], use_prior: bool
) -> ExpectedError:
    """Return the errors of the configured series, those served in `bets`, `extra_series` and the best series.

    The population is fitted to the panellists in `bets`, or with `use_prior` is the configured prior.
    """
    odorant, rules = study.settings.odorants[bets.name], study.settings.get_session_rules(bets.name)
    fitted_names = [] if use_prior else [person.name for person in bets.panellists]
    fit = fit_odorant(study, bets.name).select_panellists(fitted_names)
    grid, population = fit.grid, fit.compute_population_distribution()

    configured = odorant.compute_astm_series(rules.trials)
    log10_limits = math.log10(odorant.lowest), math.log10(odorant.highest)
    log10_best = optimize_series(grid, population, rules.trials, rules.count, log10_limits)
    best = tuple(round_significant(10**log10_level, 6) for log10_level in log10_best)
    by_frequency = sorted(bets.blocks_by_series, key=lambda series: -len(bets.blocks_by_series[series]))
    served = [
        series
        for series in by_frequency[:_MAX_SERVED_SERIES_COUNT]
        if len(series) != len(configured) or not np.allclose(series, configured, rtol=_SAME_SERIES_TOLERANCE, atol=0)
    ]
    series_by_kind = {"study": [configured], "served": served, "given": list(extra_series), "best": [best]}
    rated_series = [
        RatedSeries(kind, series, compute_series_error(grid, population, np.log10(series), rules.count))
        for kind, series_list in series_by_kind.items()
        for series in series_list
    ]
    best_setting = _to_setting(odorant, best)
    return ExpectedError(
        grid, population, len(fitted_names), rules.count, rated_series, best_setting, bool(odorant.kit)
    )


def _to_setting(odorant: Odorant, series: Series) -> AstmSeries:
    """Return `series` as a start and a factor, rounded so that it stays within the range of `odorant`."""
    lowest = max(round_significant(series[0], 3), odorant.lowest)
    factor = (series[-1] / lowest) ** (1 / max(len(series) - 1, 1))
    return AstmSeries(lowest, max(math.floor(factor * 1000 + 1e-6) / 1000, 1.001))
