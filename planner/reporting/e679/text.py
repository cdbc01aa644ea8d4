"""The E679 report's sentences. A BET is a best-estimate threshold."""

from typing import TYPE_CHECKING

from planner.analysis.e679.bets import OdorantBets
from planner.analysis.guessing_checks import LOW_SCORE_CAUSES
from planner.analysis.negative_trend import describe_negative_trend
from planner.domain.units import DILUTION
from planner.formatting import format_concentration, format_count, format_list
from planner.reporting.value_formats import format_date_span, format_people

if TYPE_CHECKING:
    from planner.analysis.e679.expected_error import ExpectedError
    from planner.analysis.e679.simulated_error import SimulatedErrors

BEST_SERIES_ADVICE = "To serve the best series, set 'blocks: astm' in study.yaml, and under the odorant:"
KIT_SERIES_NOTE = "These series are for comparison only: a kit is served by live sessions or staircases."
_FLAG_DESCRIPTIONS = {
    "below": "No miss, so the threshold may lie below the series: the value is half a step under its lowest.",
    "above": "A miss at the top, so the threshold may lie above the series: the value is half a step over its highest.",
    "missing": "A missing answer could change the value. It was not counted as a miss.",
}


def format_value(value: float | None) -> str:
    """Return a concentration or a dilution to four significant figures, or '-' for None."""
    return "-" if value is None else format_concentration(value, 4)


def describe_definition(bets: OdorantBets) -> str:
    """Return a sentence that defines the BET, in the unit of `bets`."""
    if bets.unit == DILUTION:
        return (
            "Best-estimate threshold (BET): the geometric mean of the strongest sample missed and the next stronger "
            "one, as a dilution. A larger BET is a keener nose; 'below' and 'above' refer to strength."
        )
    return (
        "Best-estimate threshold (BET): the geometric mean of the highest concentration missed and the next one up, "
        f"in {bets.unit or 'the unit of the sheet, which does not name it'}."
    )


def describe_flags(bets: OdorantBets) -> dict[str, str]:
    """Return the description of each flag that occurs in `bets`."""
    flags = {flag for person in bets.panellists for flag in person.flags}
    return {flag: description for flag, description in _FLAG_DESCRIPTIONS.items() if flag in flags}


def list_warnings(bets: OdorantBets) -> list[str]:
    """Return a warning if the answers in `bets` have a negative trend or are far below the guess rate."""
    if bets.has_negative_trend:
        return [f"{describe_negative_trend(bets.name, bets.unit == DILUTION)} No threshold is given while they do."]
    if bets.is_below_guess_rate:
        return [f"Answers to {bets.name} are far below chance, and E679 assumes a forced choice. {LOW_SCORE_CAUSES}"]
    return []


def describe_group(bets: OdorantBets) -> list[str]:
    """Return one or more sentences on the group's BET and on what it leaves out, the main finding first."""
    if bets.has_negative_trend:
        return list_warnings(bets)
    sentences = ["No E679 series has been answered, so there is no group BET."]
    if bets.bet is not None:
        sd = "" if bets.log10_sd is None else f", SD of log10 BETs {bets.log10_sd:.4f}"
        people = format_people(len(bets.individual_bets))
        sentences = [f"Group BET: {_append_unit(format_value(bets.bet), bets.unit)}{sd} ({people})."]
        below_count, above_count, missing_count = map(bets.count_flagged_panellists, ("below", "above", "missing"))
        if below_count or above_count:
            sentences.append(f"People with a series out of range: {below_count:,} below, {above_count:,} above.")
        if missing_count:
            sentences.append(f"People with a missing answer that could change their BET: {missing_count:,}.")
        if stopped_count := sum(block.is_stopped for block in bets.series_blocks):
            sentences.append(
                f"Series stopped after a run of right answers: {stopped_count:,}. Their later steps count as right."
            )
        sentences.append(_describe_pooled_threshold(bets))
    if bets.nonstandard_block_count:
        sentences.append(
            f"Outside the standard: {format_count(bets.nonstandard_block_count, 'block')} that did not follow a fixed "
            "ascending series. 'Last miss' applies the same rule to all blocks; it is not an E679 result, and no such "
            "block enters a BET."
        )
    return [*sentences, *list_warnings(bets)]


def describe_methods(bets: OdorantBets) -> str:
    """Return a Methods paragraph that is derived from the answers alone, or "" if there is no BET."""
    if bets.bet is None:
        return ""
    blocks, is_dilution = bets.series_blocks, bets.unit == DILUTION
    protocols = " and ".join(sorted({block.protocol for block in blocks}))
    counts = sorted({person.series_count for person in bets.panellists if person.bet is not None})
    series_count = (
        format_count(counts[0], "series", "series") if len(counts) == 1 else f"{counts[0]} to {counts[-1]} series"
    )
    dates = {block.date for block in blocks}
    date_span = format_date_span(sorted(dates)) if all(dates) else ""
    unit = "" if is_dilution else f" {bets.unit}".rstrip()
    served = format_list((f"({', '.join(map(format_value, series))}{unit})" for series in bets.blocks_by_series), 4)
    stopping_rule = ""
    if any(block.is_stopped for block in blocks):
        stopping_rule = "Series could end early, after a run of correct answers. "
    return (
        f"Detection thresholds for {bets.name} were measured by the ascending forced-choice method of ASTM E679, with "
        f"{protocols} tests. {format_count(len(bets.individual_bets), 'panellist')} sat {series_count} "
        f"each{date_span}, at fixed {'dilutions' if is_dilution else 'concentrations'} {served}. {stopping_rule}"
        "The best-estimate threshold of a series was the geometric mean of the strongest sample missed and the next "
        "stronger one, the series being continued past either end by its mean factor. Each panellist's threshold was "
        "the geometric mean over their series, and the group's the geometric mean over panellists."
    )


def format_error_title(expected: ExpectedError) -> str:
    """Return the sentence that introduces the table of `expected` errors."""
    population = "the prior in study.yaml"
    if expected.fitted_panellist_count:
        population = f"the panel fitted to {format_people(expected.fitted_panellist_count)}"
    series_count = format_count(expected.session_count, "series", "series")
    return f"Exact error of a person's BET from {series_count}, in log10 units, under {population}:"


def format_best_setting(expected: ExpectedError) -> str:
    """Return the line of study.yaml that configures the best series."""
    setting = expected.best_setting
    lowest, factor = (format_concentration(value or 0) for value in (setting.lowest, setting.factor))
    return f"astm_series: {{lowest: {lowest}, factor: {factor}}}"


def format_simulation_title(simulated: SimulatedErrors, session_count: int) -> str:
    """Return the sentences that introduce the table of `simulated` errors after `session_count` sessions."""
    return (
        f"Simulated: {format_count(simulated.study_count, 'study', 'studies')} of "
        f"{format_people(simulated.panellist_count)} from the same distribution, "
        f"{format_count(session_count, 'session')} each. Errors are in log10 units, and count thresholds past the "
        "ladder at its ends."
    )


def _append_unit(value_text: str, unit: str) -> str:
    return f"{value_text}, as a dilution" if unit == DILUTION else f"{value_text} {unit}".strip()


def _describe_pooled_threshold(bets: OdorantBets) -> str:
    if bets.pooled is None:
        return "There is no pooled-proportion threshold, because the series were not all the same."
    # A weaker sample is a larger dilution.
    weaker_sign, stronger_sign = ("> ", "< ") if bets.unit == DILUTION else ("< ", "> ")
    sign = {"below": weaker_sign, "within": "", "above": stronger_sign}[bets.pooled.range]
    value = _append_unit(sign + format_value(bets.pooled.threshold), bets.unit)
    return f"Pooled-proportion threshold (50% detected, corrected for guessing): {value}."
