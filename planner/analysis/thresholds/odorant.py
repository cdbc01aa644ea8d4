"""Fits one odorant's answers, and collects the results for its panellists and their population."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from planner.analysis.kit_checks import get_kit_warnings
from planner.analysis.ladder_advice import get_ladder_advice
from planner.analysis.panel_fits import fit_trials
from planner.analysis.selection import Selection, get_main_protocol, select_evenly_spaced
from planner.analysis.thresholds.flags import SessionFlag, find_session_flags
from planner.analysis.thresholds.panellists import PanellistAnalyser, PanellistDetail, PanellistResult
from planner.analysis.thresholds.population import (
    NuisanceEffects,
    PopulationResult,
    estimate_nuisance_effects,
    summarize_population,
)
from planner.config.settings import Odorant, Settings
from planner.domain.protocols import GUESS_RATES
from planner.inference.arrays import Array
from planner.inference.hierarchical.panel import PanelFit
from planner.inference.person_summaries import get_typical_lapse
from planner.inference.psychometric.definitions import ThresholdDefinition

# A figure of more panellists than this is illegible.
MAX_CHARTED_PANELLISTS = 120


class ThresholdQuery(NamedTuple):
    """What to estimate for one odorant. Concentrations are in the odorant's unit."""

    # Defines the threshold: the probability of detection, corrected for guessing. None means d' = 1.
    detection_probability: float | None = 0.5
    # Percentiles of the population (0 to 100), in addition to the default ones.
    percents: Sequence[float] = ()
    # Where to estimate the proportion of people who detect the odorant.
    concentration: float | None = None
    # The highest threshold with which a panellist passes.
    limit: float | None = None
    # The panellist to analyse in detail; by default, the one with the median rank.
    panellist: str | None = None
    # The curve width (log10 units) of the fixed-width maximum-likelihood fit; by default, the panel's typical width.
    fixed_width: float | None = None


@dataclass(frozen=True)
class OdorantResult:
    """The results for one odorant. It holds no fit, so that a study of many odorants takes little memory."""

    selection: Selection
    definition: ThresholdDefinition
    # The expected proportion of correct answers at the threshold.
    correct_at_threshold: float
    # In the panel's order.
    panellists: list[PanellistResult]
    detail: PanellistDetail
    population: PopulationResult
    nuisance_effects: NuisanceEffects
    limit: float | None
    fixed_width: float
    session_flags: list[SessionFlag]
    # Advice on extending the ladder; for a kit, warnings that it may have dried out.
    ladder_advice: list[str]
    # The log10 concentrations at which the curves in charts are evaluated, ascending.
    chart_axis: Array
    # The log10 thresholds over which the prior is uniform.
    prior_range: tuple[float, float]

    @property
    def name(self) -> str:
        """The odorant's name."""
        return self.selection.odorant_name

    @property
    def odorant(self) -> Odorant:
        """The odorant's settings."""
        return self.selection.odorant

    @property
    def is_screen_paced(self) -> bool:
        """Whether the pauses between trials are enforced by a screen, and not only printed on ballots."""
        return bool(self.odorant.kit) or any(trial.procedure for trial in self.selection.selected_trials)

    @property
    def can_count_off_days(self) -> bool:
        """Whether the data inform a count of off days: someone has several sessions, or an off day was detected."""
        return any(len(person.session_sizes) > 1 or person.off_days for person in self.panellists)

    @property
    def ranked_panellists(self) -> list[PanellistResult]:
        """The panellists from the lowest threshold to the highest."""
        return _sort_by_threshold(self.panellists)


def analyze_odorant(settings: Settings, selection: Selection, query: ThresholdQuery) -> OdorantResult:
    """Return the results that `query` asks of `selection`, which must contain an answer.

    Panellists' priors are learned from every cohort. The population is estimated from the selected panellists only.
    """
    protocol = get_main_protocol(selection.selected_trials)
    definition = ThresholdDefinition(protocol, GUESS_RATES[protocol], query.detection_probability)
    fit = fit_trials(settings, selection.odorant_name, selection.period_trials)
    names = list(selection.trials_by_panellist)
    fixed_width = query.fixed_width or _estimate_typical_width(fit)

    analyser = PanellistAnalyser(settings, selection, fit, definition)
    charted_names = {*select_evenly_spaced(names, MAX_CHARTED_PANELLISTS), query.panellist or names[0]}
    panellists = analyser.analyze_panellists(fixed_width, query.limit, charted_names)
    charted = _sort_by_threshold([person for person in panellists if person.chart])
    detailed = next((person for person in charted if person.name == query.panellist), charted[len(charted) // 2])

    group_fit = fit.select_panellists(names)
    ranges = [person.estimate.range for person in panellists]
    advice = get_ladder_advice(selection.odorant, group_fit)
    if selection.odorant.kit:
        advice += get_kit_warnings(selection.period_trials, selection.odorant)
    return OdorantResult(
        selection=selection,
        definition=definition,
        correct_at_threshold=definition.compute_proportion_correct(get_typical_lapse(fit.grid)),
        panellists=panellists,
        detail=analyser.analyze_in_detail(detailed),
        population=summarize_population(group_fit, definition, ranges, query.percents, query.concentration),
        nuisance_effects=estimate_nuisance_effects(group_fit, ranges),
        limit=query.limit,
        fixed_width=fixed_width,
        session_flags=find_session_flags(selection),
        ladder_advice=advice,
        chart_axis=analyser.chart_axis,
        prior_range=fit.grid.uniform_range,
    )


def _estimate_typical_width(fit: PanelFit) -> float:
    """Return the geometric mean of the population's curve widths, in log10 units."""
    return round(math.exp(fit.compute_population_distribution().width @ np.log(fit.grid.widths)), 3)


def _sort_by_threshold(panellists: list[PanellistResult]) -> list[PanellistResult]:
    range_order = ("below", "within", "above")
    return sorted(panellists, key=lambda person: (range_order.index(person.estimate.range), person.estimate.threshold))
