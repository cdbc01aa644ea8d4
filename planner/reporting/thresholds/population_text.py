"""The threshold report's sentences and table on the population."""

from planner.analysis.thresholds.odorant import OdorantResult
from planner.analysis.thresholds.population import ProportionAtConcentration, Subpopulation
from planner.formatting import format_concentration, format_count, format_list
from planner.hints import format_parameter
from planner.inference.estimates import Interval
from planner.reporting.document import Table
from planner.reporting.value_formats import (
    classify_concentration,
    format_censored,
    format_interval,
    format_people,
    format_percent,
    join_clauses,
)

# With fewer panellists, the report warns that the prior matters.
_MIN_RELIABLE_PANEL_SIZE = 5
# Carry-over is reported as present from this posterior probability.
_MIN_CARRY_OVER_PROBABILITY = 0.9


def format_headline(result: OdorantResult) -> str:
    """Return a sentence on the median threshold.

    A bimodal population gets the median of each mode, since the overall median may lie in the gap between them.
    """
    population, qualifier = result.population, _format_qualifier(result)
    if len(population.subpopulations) == 1:
        median = _format_level(population.median, result, "95% interval ").removesuffix(")")
        return f"The median threshold{qualifier} is {median}; {format_people(len(result.panellists))})."
    lower_mode, upper_mode = population.subpopulations
    upper_clause = f"have one of {_format_level(upper_mode.threshold, result)}"
    if classify_concentration(upper_mode.threshold.value, result.odorant.ends) == "above":
        upper_clause = f"have one above {format_concentration(result.odorant.ends[1])} {result.odorant.unit}"
    return (
        f"There are two kinds of people among these {len(result.panellists):,}: "
        f"{format_percent(lower_mode.proportion.value)} have a median threshold{qualifier} of "
        f"{_format_level(lower_mode.threshold, result, '95% interval ')}, and "
        f"{format_percent(upper_mode.proportion.value)} {upper_clause}."
    )


def warn_about_definition(result: OdorantResult) -> list[str]:
    """Return a warning that a definition such as '10% detected' is not about 10% of people, if one applies."""
    percentile, detected = result.population.matching_percentile, result.definition.detected
    if percentile is None or detected is None:
        return []
    percent = f"{detected * 100:g}"
    return [
        f"Here {percent}% is a share of one person's sniffs, NOT a share of people. The concentration that {percent}% "
        f"of people can smell (their usual threshold) is {_format_level(percentile, result, '95% interval ')}: that is "
        f"{format_parameter('percentile', percent)}, without {format_parameter('definition')}."
    ]


def describe_distribution(result: OdorantResult) -> list[str]:
    """Return sentences on the percentiles, the proportion above the ladder, and any requested concentration."""
    population = result.population
    (first_percent, first_level), *others = (item for item in population.percentiles.items() if item[0] != 50)
    clauses = [
        f"{first_percent:g}% of people have reached their threshold{_format_qualifier(result)} at "
        f"{_format_level(first_level, result, '95% interval ')}",
        *(f"{percent:g}% at {_format_level(level, result)}" for percent, level in others),
    ]
    sentences = [
        f"{join_clauses(clauses)}.",
        f"An estimated {format_percent(population.proportion_above.value)} of people cannot smell the top of the "
        f"range, {format_concentration(result.odorant.ends[1])} {result.odorant.unit} (95% interval "
        f"{_format_percent_interval(population.proportion_above)}).",
    ]
    if population.at_concentration:
        sentences.append(_describe_concentration(result, population.at_concentration))
    return sentences


def describe_spread(result: OdorantResult) -> list[str]:
    """Return sentences on the SD between panellists, and on what limits its meaning."""
    if len(result.panellists) == 1:
        return ["One person shows no SD between people, so the population's figures are mostly the prior's."]
    group, (lowest, highest), unit = result.population.group, result.odorant.ends, result.odorant.unit
    bound = "at least " if group.log10_sd_is_lower_bound else ""
    sentences = [f"SD between people: {bound}{group.log10_sd:.2f} log10 units, a factor of {10**group.log10_sd:.1f}."]
    if group.above or group.below:
        sentences.append(
            f"Out of range: {group.above:,} above {format_concentration(highest)} {unit} and {group.below:,} below "
            f"{format_concentration(lowest)} {unit}, so the SD is a lower bound."
        )
    if len(result.population.subpopulations) > 1:
        sentences.append("Quote both kinds: one figure for everyone hides the gap between them, and may lie in it.")
    if len(result.panellists) < _MIN_RELIABLE_PANEL_SIZE:
        sentences.append("With so few people, the group's figures lean on the prior.")
    return sentences


def describe_nuisance_effects(result: OdorantResult) -> list[str]:
    """Return sentences on carry-over, careless panellists and off days, for those that the fit estimated."""
    effects, sentences = result.nuisance_effects, []
    if (carry_over := effects.carry_over) and effects.carry_over_probability is not None:
        estimate = (
            f"{carry_over.value:.2f} (95% interval {carry_over.lower:.1f} to {carry_over.upper:.1f}; 0 is none, "
            "0.8 strong)"
        )
        pause_setting = "session.pause_seconds" if result.is_screen_paced else "bench.ballot.pause"
        sentences.append(
            f"Carry-over: a strong glass dulls the nose for the next, with a strength of {estimate}. Thresholds are "
            f"corrected for it. Lengthen the pauses between trials ({pause_setting} in study.yaml) to measure better."
            if effects.carry_over_probability >= _MIN_CARRY_OVER_PROBABILITY
            else f"Carry-over from glass to glass: no clear sign, at {estimate}."
        )
    if proportion := effects.careless_proportion:
        flagged_names = [person.name for person in result.panellists if "careless" in person.flags]
        flagged = f"clearly {format_list(flagged_names)}" if flagged_names else "nobody clearly so"
        sentences.append(
            f"Careless people, who often miss even strong solutions: about {format_percent(proportion.value)} (95% "
            f"interval {_format_percent_interval(proportion)}); {flagged}."
        )
    if result.odorant.prior.off_day_rate and result.can_count_off_days:
        days = [f"{person.name} (session {ordinal})" for person in result.panellists for ordinal in person.off_days]
        sessions = format_count(sum(len(person.session_sizes) for person in result.panellists), "individual session")
        sentences.append(
            f"Off days, as with a cold: {len(days):,} of {sessions}, which the estimates allow for: "
            f"{format_list(days, 6)}."
            if days
            else f"Off days, as with a cold: none stands out in {sessions}."
        )
    return sentences


def build_population_table(result: OdorantResult) -> Table:
    """Return a table of all the population's estimates in `result`, with their intervals."""
    population, ends, unit = result.population, result.odorant.ends, result.odorant.unit

    def build_level_row(label: str, level: Interval) -> list[str]:
        return [f"{label}, {unit}", format_censored(level.value, ends), format_interval(level, ends)]

    def build_proportion_row(label: str, proportion: Interval) -> list[str]:
        return [label, format_percent(proportion.value), _format_percent_interval(proportion)]

    modes: dict[str, Subpopulation] = {}
    if len(population.subpopulations) > 1:
        modes = dict(zip(("Keener kind", "Duller kind"), population.subpopulations, strict=True))
    rows = []
    for name, mode in modes.items():
        rows.append(build_proportion_row(f"{name}: share of people", mode.proportion))
        rows.append(build_level_row(f"{name}: median threshold", mode.threshold))
    for percent, level in population.percentiles.items():
        rows.append(build_level_row(f"Threshold reached by {percent:g}% of people", level))
    highest = f"{format_concentration(ends[1])} {unit}"
    rows.append(build_proportion_row(f"People who cannot smell {highest}", population.proportion_above))
    if point := population.at_concentration:
        suffix = f"at {format_concentration(point.concentration)} {unit}"
        rows.append(build_proportion_row(f"People past their threshold {suffix}", point.proportion))
        medians = {f"{name}: odour activity value": mode.threshold for name, mode in modes.items()}
        for label, median in (medians or {"Odour activity value": population.median}).items():
            rows.append([f"{label} {suffix}", *_format_odour_activity(result, point, median)])
    return Table([f"Population{_format_qualifier(result)}", "Estimate", "95% interval"], rows, right_aligned=[1])


def _describe_concentration(result: OdorantResult, point: ProportionAtConcentration) -> str:
    bound = {"above": "at least ", "within": "", "below": "at most "}[point.range]
    range_clause = f", which is {point.range} the ladder" if bound else ""
    values = [
        "{} ({})".format(*_format_odour_activity(result, point, mode.threshold))
        for mode in result.population.subpopulations
    ]
    activity = values[0] if len(values) == 1 else f"{values[0]} for the keener kind and {values[1]} for the others"
    return (
        f"At {format_concentration(point.concentration)} {result.odorant.unit}{range_clause}, "
        f"{bound}{format_percent(point.proportion.value)} of people are past their "
        f"threshold{_format_qualifier(result)} (95% interval {_format_percent_interval(point.proportion)}), and the "
        f"odour activity value is {activity}."
    )


def _format_odour_activity(
    result: OdorantResult, point: ProportionAtConcentration, threshold: Interval
) -> tuple[str, str]:
    """Return the odour activity value and its interval, censored wherever `threshold` is."""
    highest, lowest = (float(format_concentration(point.concentration / end, 3)) for end in result.odorant.ends)
    activity = point.compute_odour_activity(threshold)
    return format_censored(activity.value, (lowest, highest)), format_interval(activity, (lowest, highest))


def _format_percent_interval(proportion: Interval) -> str:
    return f"{format_percent(proportion.lower)} to {format_percent(proportion.upper)}"


def _format_level(level: Interval, result: OdorantResult, interval_prefix: str = "") -> str:
    """Return a concentration and its interval, such as '12 ppb (8 to 19)'."""
    ends, unit = result.odorant.ends, result.odorant.unit
    return f"{format_censored(level.value, ends)} {unit} ({interval_prefix}{format_interval(level, ends)})"


def _format_qualifier(result: OdorantResult) -> str:
    """Return the definition in brackets, to follow the word 'threshold', or "" for the default definition."""
    return "" if result.definition.is_default else f" ({result.definition.name})"
