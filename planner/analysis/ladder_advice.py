"""Advice on extending the concentration ladder, when many thresholds lie near or beyond one of its ends."""

import math
import statistics
from collections.abc import Sequence

from planner.config.settings import Odorant
from planner.formatting import format_concentration
from planner.hints import format_action_name
from planner.inference.diagnostics.checks import has_negative_trend
from planner.inference.hierarchical.panel import PanelFit
from planner.rounding import round_significant

# A threshold is measured best with solutions on both sides of it. It is near an end of the ladder if it lies within
# this factor of that end, and within this fraction of the ladder's log range.
_NEAR_END_FACTOR, _NEAR_END_FRACTION = 3.0, 0.15
# Advice needs both this proportion and this number of panellists near an end.
_MIN_PROPORTION, _MIN_PANELLIST_COUNT = 0.15, 2
# Panellists above the ladder are a separate group if its top is this many SDs above the others' mean log10 threshold.
_SEPARATION_SDS, _MIN_LOG10_SD = 2.0, 0.4
_REMEDY_SUFFIX = " in study.yaml. Every answer so far is kept."


def get_ladder_advice(odorant: Odorant, fit: PanelFit) -> list[str]:
    """Return a sentence for each end of the ladder of `odorant` that many thresholds in `fit` are near or beyond.

    If correct answers decrease with concentration, return a warning about that instead. A kit cannot be extended, so
    it gets no other advice.
    """
    if has_negative_trend(session for sessions in fit.sessions.values() for session in sessions):
        return [
            "Right answers clearly fall as the concentration rises: the stored numbers may be dilutions, or the marks "
            f"inverted. Check the sheets before going on; {format_action_name('undo')} takes the last one back."
        ]
    if odorant.kit:
        return []
    (lowest, highest), thresholds = odorant.ends, fit.approximate_medians()
    total_count = len(thresholds)
    near_factor = min(_NEAR_END_FACTOR, (highest / lowest) ** _NEAR_END_FRACTION)
    min_count = max(_MIN_PANELLIST_COUNT, _MIN_PROPORTION * total_count)
    high_count = sum(threshold > highest / near_factor for threshold in thresholds)
    low_count = sum(threshold < lowest * near_factor for threshold in thresholds)
    advice = []
    if high_count >= min_count:
        strongest = f"the strongest solution ({format_concentration(highest)} {odorant.unit})"
        measurable = [threshold for threshold in thresholds if threshold <= highest]
        if len(measurable) < total_count and _are_far_below(measurable, highest):
            advice.append(
                f"{total_count - len(measurable)} of {total_count} people cannot smell {strongest}, while the others' "
                "thresholds lie far below it. They are a separate group, who may not smell this odorant at all: "
                "stronger solutions are unlikely to help."
            )
        else:
            advice.append(
                f"{high_count} of {total_count} people are near or above {strongest}. "
                f"{_suggest_higher_end(odorant)}{_REMEDY_SUFFIX}"
            )
    if low_count >= min_count:
        advice.append(
            f"{low_count} of {total_count} people are near or below the weakest solution "
            f"({format_concentration(lowest)} {odorant.unit}). If the lab can make it, set "
            f"'lowest: {round_significant(lowest / 10, 3):g}'{_suggest_levels(odorant, 'down')}{_REMEDY_SUFFIX}"
        )
    return advice


def _are_far_below(thresholds: Sequence[float], highest: float) -> bool:
    if len(thresholds) < _MIN_PANELLIST_COUNT:
        return False
    log10_thresholds = list(map(math.log10, thresholds))
    log10_sd = max(statistics.pstdev(log10_thresholds), _MIN_LOG10_SD)
    return math.log10(highest) - statistics.fmean(log10_thresholds) > _SEPARATION_SDS * log10_sd


def _suggest_higher_end(odorant: Odorant) -> str:
    """Return advice to raise `highest` about tenfold, but not above the stock.

    The increase is in whole dilution steps, so that the solutions in use stay on the ladder.
    """
    highest, factor = odorant.ends[1], odorant.dilution_factor
    for step_count in range(math.ceil(math.log(10, factor)), 0, -1):
        new_highest = round_significant(highest * factor**step_count, 6)
        if new_highest <= (odorant.stock or math.inf):
            return f"If it is safe to serve, set 'highest: {new_highest:g}'{_suggest_levels(odorant, 'up')}"
    return "The stock is too weak to go higher. If it is safe, make a stronger one, and raise 'stock' and 'highest'"


def _suggest_levels(odorant: Odorant, direction: str) -> str:
    """Return a clause on extending the odorant's explicit list of levels, or "" if it has none."""
    return f" and add levels {direction} to it" if isinstance(odorant.levels, tuple) else ""
