"""Converts comparisons into records, which are both JSON objects and CSV rows. docs/compare.md defines the keys."""

import math

from planner.analysis.comparison_results import Arm, Comparison, Ratio
from planner.reporting.comparison.text import describe_ratio, get_arm_names
from planner.reporting.export import Record
from planner.reporting.value_formats import classify_concentration


def build_ratio_record(comparison: Comparison, ratio: Ratio) -> Record:
    """Return the record of `ratio`. A bound that the ladder cuts off is None."""
    reference_name, other_name = get_arm_names(comparison, ratio)
    difference, difference_lower, difference_upper = ratio.proportion_difference or (None, None, None)
    factor = "odorant" if comparison.kind == "odorants" else "sessions"
    if comparison.periods and comparison.periods[0].has_dates:
        factor = "period"
    return {
        "odorant": None if comparison.kind == "odorants" else ratio.other.odorant_name,
        "by": comparison.column or factor,
        "reference": reference_name,
        "other": other_name,
        "ratio": _to_linear_ratio(ratio.shift.value),
        "lower": _to_linear_ratio(ratio.shift.lower),
        "upper": _to_linear_ratio(ratio.shift.upper),
        "range": ratio.shift.range,
        "per_unit": comparison.kind == "covariate",
        "people": ratio.detector_count,
        "pairs": ratio.pair_count,
        "tested": ratio.tested_count,
        "left_out": comparison.missing_value_count,
        "reference_share_above": ratio.reference.proportion_above.value,
        "other_share_above": ratio.other.proportion_above.value,
        "share_difference": difference,
        "share_difference_lower": difference_lower,
        "share_difference_upper": difference_upper,
        "sentence": describe_ratio(comparison, ratio),
        "reference_tested": len(ratio.reference.is_detector),
        "other_tested": len(ratio.other.is_detector),
    }


def build_arm_record(arm: Arm) -> Record:
    """Return the record of `arm`."""
    return {
        "name": arm.name,
        "odorant": arm.odorant_name,
        "unit": arm.odorant.unit,
        "tested": len(arm.is_detector),
        "people": sum(arm.is_detector.values()),
        "threshold": arm.threshold.value,
        "lower": arm.threshold.lower,
        "upper": arm.threshold.upper,
        "range": arm.range,
        "lower_range": classify_concentration(arm.threshold.lower, arm.odorant.ends),
        "upper_range": classify_concentration(arm.threshold.upper, arm.odorant.ends),
        "share_above": arm.proportion_above.value,
        "share_above_lower": arm.proportion_above.lower,
        "share_above_upper": arm.proportion_above.upper,
    }


def _to_linear_ratio(log10_ratio: float) -> float | None:
    # JSON has no infinity, and an exponent above 308 would overflow.
    return 10 ** min(max(log10_ratio, -300), 300) if math.isfinite(log10_ratio) else None
