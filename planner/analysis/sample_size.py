"""Estimates how many panellists a study needs, for the population fitted so far or for an assumed one."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from planner.errors import ConflictError
from planner.hints import format_parameter
from planner.inference.hierarchical.panel import PanelFit
from planner.inference.regression.comparisons import ComparisonArm
from planner.simulation.methods import to_mode_setup
from planner.simulation.panels import FittedPopulation, NormalPopulation, Population, build_named_populations
from planner.simulation.sample_size import SizeOption, SizingTarget, compute_size_options
from planner.simulation.study_setup import StudySetup
from planner.storage.repository import Study

# With fewer panellists than this, a fitted population is mostly its prior.
MIN_FITTED_PANELLIST_COUNT = 8


class SampleSizeResult(NamedTuple):
    """The panellists that `target` needs, with one of `options` per number of sessions.

    `odorant` is None outside a study. `tested_count` is the number of panellists with answers so far, whether or not
    `population` was fitted to them.
    """

    odorant: str | None
    setup: StudySetup
    target: SizingTarget
    population: Population
    tested_count: int
    options: list[SizeOption]

    @property
    def assumed_population(self) -> NormalPopulation | None:
        """The population if it was assumed, or None if it was fitted."""
        return self.population if isinstance(self.population, NormalPopulation) else None

    def estimate_log10_sd(self) -> float:
        """Return the SD of the population's log10 thresholds, clipped to the ladder, from a fixed random sample."""
        thresholds = self.population.draw_panel(np.random.default_rng(0), 4000).thresholds
        return float(thresholds.clip(*self.setup.grid.ladder_ends).std())

    def count_glasses(self, session_count: int, panellist_count: int | None) -> int | None:
        """Return the number of glasses to pour, blanks included, or None if `panellist_count` is None."""
        return self._count_setup_glasses(self.setup, session_count, panellist_count)

    def count_e679_glasses(self, session_count: int, panellist_count: int | None) -> int | None:
        """Return what `count_glasses` does for E679, which is always served from trays."""
        return self._count_setup_glasses(to_mode_setup(self.setup, "astm", False), session_count, panellist_count)

    def _count_setup_glasses(self, setup: StudySetup, session_count: int, panellist_count: int | None) -> int | None:
        condition_count = 2 if self.target.design == "paired" else 1
        return panellist_count and condition_count * session_count * setup.count_glasses(panellist_count)


@dataclass(frozen=True)
class SampleSizeAnalysis:
    """Everything that the size report shows. `study` is None if the default settings were used."""

    study: Study | None
    result: SampleSizeResult
    notes: list[str]


def compute_sample_size(
    odorant: str | None,
    setup: StudySetup,
    fit: PanelFit,
    target: SizingTarget,
    sd: float | None,
    advance: Callable[[int], None],
) -> SampleSizeResult:
    """Return the sample sizes with which studies run as `setup` reach `target`. `advance` receives progress steps.

    The population comes from `fit` if that has enough panellists. Otherwise, or if `sd` (between panellists, in log10
    units) is given, it is assumed to be normal and centred on the ladder.
    """
    low, high = setup.grid.ladder_ends
    if high - low < math.log10(2) or len(setup.grid.thresholds) < 3:
        message = f"The range of {odorant} is too short to measure thresholds on. Widen it in study.yaml."
        raise ConflictError(message, "ladder_too_short", odorant=odorant)
    population: Population
    if sd is None and len(fit.sessions) >= MIN_FITTED_PANELLIST_COUNT:
        if (ladder_range := ComparisonArm.from_fit(fit).mixture_fit.range) != "within":
            raise ConflictError(
                f"Most thresholds for {odorant} lie {ladder_range} its range, so no number of people would measure "
                f"them. Widen the range in study.yaml, or assume a panel with {format_parameter('sd', 0.9)}.",
                "thresholds_out_of_range",
                odorant=odorant,
                range=ladder_range,
            )
        population = FittedPopulation(fit.grid, fit.compute_population_distribution(), setup.settings.family)
    else:
        # A ladder of under four decades implies a panel whose spread is correspondingly small.
        preset = build_named_populations((low + high) / 2, min(1, (high - low) / 4))["wide"]
        day_sd = preset.day_sd if setup.grid.day_sds.any() else 0.0
        population = replace(preset, sd=sd or preset.sd, day_sd=day_sd, family=setup.settings.family, center_spread=0)
    options = compute_size_options(setup, population, target, 0, advance)
    return SampleSizeResult(odorant, setup, target, population, len(fit.sessions), options)
