"""The comparison report's sentences and tables."""

import math

from planner import __version__
from planner.analysis.comparison_results import Arm, Comparison, Ratio
from planner.domain.trial import Trial
from planner.formatting import format_concentration, format_list
from planner.inference.regression.comparisons import Shift
from planner.reporting.document import Table
from planner.reporting.methods import describe_measurement, describe_unused_trials
from planner.reporting.value_formats import format_censored, format_interval, format_people, format_percent
from planner.storage.repository import Study

# The smallest difference, in log10 units, that shows in numbers of two significant figures.
_MIN_VISIBLE_LOG10_DIFFERENCE = 0.03


def format_heading(comparison: Comparison) -> str:
    """Return a title such as 'wine against water' or 'rose, by genotype'."""
    reference, *others = comparison.arms
    if comparison.kind == "odorants":
        return f"{format_list(arm.name for arm in others)} against {reference.name}"
    return f"{reference.odorant_name}, by {comparison.column or 'period'}"


def get_arm_names(comparison: Comparison, ratio: Ratio) -> tuple[str, str]:
    """Return the names of the reference and the other side of `ratio`. For a covariate, they are 'x' and 'x + 1'."""
    return ratio.reference.name, ratio.other.name + (" + 1" if comparison.kind == "covariate" else "")


def describe_ratio(comparison: Comparison, ratio: Ratio) -> str:
    """Return one sentence that states `ratio`."""
    shift, value = ratio.shift, ratio.shift.value
    other, reference = (_format_arm_phrase(comparison, arm) for arm in (ratio.other, ratio.reference))
    if shift.range == "unknown":
        arms = "" if comparison.kind == "covariate" else f" both {other} and {reference}"
        end = "above the strongest" if ratio.other.range == "above" else "below the weakest"
        return f"No ratio can be given: thresholds{arms} lie {end} concentration."
    factor, detectors = _format_ratio(value, shift), format_people(ratio.detector_count)
    interval = f"(95% interval {_format_ratio_interval(shift)}; {detectors} who can smell it)"
    if comparison.kind == "covariate":
        return f"For each unit more of {comparison.column}, the threshold is {factor} times as high {interval}."
    subject = f"{other[0].upper()}{other[1:]} the threshold is"
    if shift.range == "within":
        return f"{subject} {factor} times that {reference} {interval}."
    bound = "at least" if shift.range == "above" else "at most"
    return f"{subject} {bound} {factor} times that {reference} (a bound, since the ladder cuts the ratio off)."


def describe_implications(comparison: Comparison, ratio: Ratio) -> list[str]:
    """Return sentences on what `ratio` does and does not show."""
    shift, sentences = ratio.shift, []
    if shift.lower > 0 or shift.upper < 0:
        sentences.append(f"That is a clear difference: it takes {'more' if shift.lower > 0 else 'less'} to smell it.")
    elif shift.range == "within":
        sentences.append("The interval includes 1, so no difference is shown. Any ratio within it remains possible.")
    if comparison.covariate_values and shift.range == "within":
        low, high = min(comparison.covariate_values.values()), max(comparison.covariate_values.values())
        total = Shift(shift.value * (high - low), shift.lower * (high - low), shift.upper * (high - low))
        sentences.append(
            f"From {low:.10g} to {high:.10g}, that comes to {_format_ratio(total.value, total)} times "
            f"({_format_ratio_interval(total)})."
        )
    for arm in dict.fromkeys([ratio.reference, ratio.other]):
        if arm.range != "within":
            sentences.append(_describe_out_of_range(comparison, arm))
    if ratio.pair_count and shift.range == "within":
        first, second = (
            math.log10(arm.threshold.value) + arm.log10_unit_offset for arm in (ratio.reference, ratio.other)
        )
        if abs(second - first - shift.value) > _MIN_VISIBLE_LOG10_DIFFERENCE:
            sentences.append("The ratio sets each person against themself, so it is not one threshold over the other.")
    if comparison.kind != "covariate":
        reference, other = (
            f"{format_people(len(arm.is_detector))} {_format_arm_phrase(comparison, arm)}"
            for arm in (ratio.reference, ratio.other)
        )
        sentences.append(f"There are answers from {reference} and from {other}.")
    if comparison.kind in ("odorants", "periods") and (unpaired_count := ratio.detector_count - ratio.pair_count):
        sentences.append(
            f"Of those who can smell it, {ratio.pair_count:,} sat both and {unpaired_count:,} sat only one."
        )
    return sentences + _describe_step_shift(comparison, ratio) + _describe_proportions_above(comparison, ratio)


def list_omissions(comparison: Comparison) -> list[str]:
    """Return sentences on the panellists and the groups that `comparison` left out."""
    notes = []
    if comparison.missing_value_count:
        people = format_people(comparison.missing_value_count)
        notes.append(f"Left out: {people} with no {comparison.column} in panel.csv.")
    if comparison.untested_groups:
        notes.append(f"No answers yet for {comparison.column} {format_list(comparison.untested_groups)}.")
    return notes


def build_tables(comparison: Comparison) -> list[Table]:
    """Return a table of the ratios and a table of the arms."""
    label = {"odorants": "Odorant", "periods": "Period"}.get(comparison.kind, comparison.column or "")
    ratio_rows = [_build_ratio_row(comparison, ratio) for ratio in comparison.ratios]
    arm_rows = [_build_arm_row(comparison, arm) for arm in comparison.arms]
    return [
        Table([label, "Against", "Ratio", "95% interval", "People"], ratio_rows, right_aligned=[2, 4]),
        Table([label, "Tested", "Threshold if smelled (95%)", "Cannot smell (95%)"], arm_rows, right_aligned=[1]),
    ]


def describe_methods(study: Study, comparison: Comparison) -> str:
    """Return a Methods paragraph on how each odorant was measured, and how the arms were compared."""
    trials_by_odorant: dict[str, list[Trial]] = {}
    for arm in comparison.arms:
        trials_by_odorant.setdefault(arm.odorant_name, []).extend(arm.trials)
    sentences = []
    for name, trials in trials_by_odorant.items():
        sentences.append(describe_measurement(study, name, sorted(trials, key=lambda trial: trial.sort_key)))
        skipped_count = sum(trial.correct is None for trial in study.get_included_trials(name))
        excluded_count = sum(trial.excluded for trial in study.trials_by_odorant[name])
        if clause := describe_unused_trials(skipped_count, excluded_count):
            sentences.append(f"Over the whole study of {name}, {clause}.")
    return " ".join([*sentences, _describe_model(comparison)])


def _format_ratio(log10_ratio: float, shift: Shift) -> str:
    """Return `10**log10_ratio` to two figures. Near 1 it gets more, as far as the interval of `shift` justifies."""
    ratio = 10 ** min(max(log10_ratio, -99), 99)
    if not 0.001 < ratio < 10:
        return format_concentration(ratio, 2)
    resolution = min(ratio, max(3 * abs(ratio - 1), min(shift.upper - shift.lower, 1) / 2, 1e-12))
    return f"{ratio:.{1 - math.floor(math.log10(resolution))}f}"


def _format_ratio_interval(shift: Shift) -> str:
    return f"{_format_ratio(shift.lower, shift)} to {_format_ratio(shift.upper, shift)}"


def _format_arm_label(comparison: Comparison, arm: Arm) -> str:
    return f"{comparison.column} {arm.name}" if comparison.kind == "groups" else arm.name


def _format_arm_phrase(comparison: Comparison, arm: Arm) -> str:
    """Return a phrase such as 'for genotype GG' or 'in sessions 1 to 4'."""
    return f"{'in' if comparison.kind == 'periods' else 'for'} {_format_arm_label(comparison, arm)}"


def _describe_out_of_range(comparison: Comparison, arm: Arm) -> str:
    lowest, highest = arm.odorant.ends
    end, remedy = (highest, "raise 'highest'") if arm.range == "above" else (lowest, "lower 'lowest'")
    label = arm.odorant_name if comparison.kind == "covariate" else _format_arm_label(comparison, arm)
    advice = "The kit cannot measure them." if arm.odorant.kit else f"To measure them, {remedy} in study.yaml."
    return f"Most thresholds for {label} are {arm.range} {format_concentration(end)} {arm.odorant.unit}. {advice}"


def _describe_step_shift(comparison: Comparison, ratio: Ratio) -> list[str]:
    """Return a sentence on `ratio` as a difference in steps, if both sides use the same kit of even steps."""
    odorant, other, shift = ratio.reference.odorant, ratio.other.odorant, ratio.shift
    is_same_kit = odorant.kit and other.kit and (odorant.ladder, odorant.unit) == (other.ladder, other.unit)
    if not is_same_kit or shift.range != "within" or (odorant.kit is True and odorant.levels):
        return []
    step_size = math.log10(odorant.dilution_factor)
    value, lower, upper = (f"{-bound / step_size:+.1f}" for bound in (shift.value, shift.upper, shift.lower))
    scope = " for each unit" if comparison.kind == "covariate" else ""
    return [f"In steps of the kit, the difference is {value}{scope} (95% interval {lower} to {upper}; + is keener)."]


def _describe_proportions_above(comparison: Comparison, ratio: Ratio) -> list[str]:
    if ratio.proportion_difference is None or ratio.detector_count == ratio.tested_count:
        return []
    value, lower, upper = (f"{round(100 * bound):+d}".replace("+0", "0") for bound in ratio.proportion_difference)
    other, reference = (
        f"{format_percent(arm.proportion_above.value)} ({_format_arm_label(comparison, arm)})"
        for arm in (ratio.other, ratio.reference)
    )
    return [
        f"The share who cannot smell the strongest concentration is {other} against {reference}: a difference of "
        f"{value} points (95% interval {lower} to {upper})."
    ]


def _build_ratio_row(comparison: Comparison, ratio: Ratio) -> list[str]:
    shift, (reference, other) = ratio.shift, get_arm_names(comparison, ratio)
    value, interval = "none", "cut off"
    if shift.range == "within":
        value, interval = _format_ratio(shift.value, shift), _format_ratio_interval(shift)
    elif shift.range != "unknown":
        value = f"{'>' if shift.range == 'above' else '<'} {_format_ratio(shift.value, shift)}"
    return [other, reference, value, interval, f"{ratio.detector_count:,}"]


def _build_arm_row(comparison: Comparison, arm: Arm) -> list[str]:
    threshold = f"{format_censored(arm.threshold.value, arm.odorant.ends, arm.range)} {arm.odorant.unit}"
    if arm.range == "within":
        threshold += f" ({format_interval(arm.threshold, arm.odorant.ends)})"
    return [
        "everyone" if comparison.kind == "covariate" else arm.name,
        f"{len(arm.is_detector):,}",
        threshold,
        "{} ({} to {})".format(*map(format_percent, arm.proportion_above)),
    ]


def _describe_period_assignment(comparison: Comparison) -> str:
    periods = comparison.periods
    if any(period.has_dates for period in periods):
        return "Sessions were assigned to periods by their dates."
    if comparison.arms[0].odorant.kit or any(period.count_per_panellist for period in periods):
        return "Sessions were numbered by each panellist's own count."
    return "Sessions were numbered alike for all panellists; any make-up counted with the regular session before it."


def _describe_model(comparison: Comparison) -> str:
    paired_model = (
        "Within a panellist, the difference between the two log10 thresholds was taken to be normally distributed, "
        "and panellists who gave only one of the two also contributed. The interval's width was calibrated to the "
        "scatter between panellists (infinitesimal jackknife)."
    )
    model = {
        "odorants": paired_model,
        "periods": f"{_describe_period_assignment(comparison)} {paired_model}",
        "groups": f"Log10 thresholds were taken to be normal for each {comparison.column}, with its own mean and SD.",
        "covariate": f"Log10 thresholds were taken to be normal around a straight line in {comparison.column}.",
    }[comparison.kind]
    multiplicity = " Intervals were not adjusted for the number of comparisons." if len(comparison.ratios) > 1 else ""
    return (
        "Thresholds (50% detection, corrected for guessing) were compared in a Bayesian hierarchical model of each "
        f"panellist's trial-by-trial likelihood, with planner {__version__}. {model} Panellists who could not smell "
        "the strongest concentration formed a class of their own. Ratios are of geometric means among the others, "
        f"given as posterior medians with central 95% credible intervals.{multiplicity}"
    )
