"""The threshold report's tables of panellists, and of one panellist's sessions."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from planner.analysis.thresholds.odorant import OdorantResult
from planner.analysis.thresholds.panellists import PanellistResult
from planner.formatting import format_concentration, format_count
from planner.inference.estimates import Estimate, Interval
from planner.inference.person_summaries import ClassicalFit
from planner.reporting.document import IntervalColumn, Span, Table, Text
from planner.reporting.thresholds.chart_parts import build_interval_axis, build_interval_bar
from planner.reporting.thresholds.kit_steps import format_step_cells, insert_step_columns
from planner.reporting.value_formats import LadderEnds, format_censored, format_interval, format_threshold


class _EstimateRow(NamedTuple):
    label: str
    estimate: Estimate
    trial_count: int
    flags: Sequence[str] = ()
    staircase_score: float | None = None


def build_panel_table(result: OdorantResult) -> Table:
    """Return a compact table of every panellist's threshold, in the panel's order."""
    rows = [
        _EstimateRow(person.name, person.estimate, person.answer_count, person.flags, person.staircase_score)
        for person in result.panellists
    ]
    return _build_estimate_table(result, "Panellist", rows)


def build_ranking_table(result: OdorantResult) -> Table:
    """Return a table of every panellist's cohort and threshold, from the lowest threshold to the highest."""
    ranked = result.ranked_panellists
    header = ["Panellist", "Cohort", f"Threshold, {result.odorant.unit}", "95% interval", "Trials", "Flags"]
    rows: list[list[Text]] = [
        [
            person.name,
            person.cohort,
            *_format_estimate_cells(result, person.estimate),
            str(person.answer_count),
            format_flags(person),
        ]
        for person in ranked
    ]
    bars = _build_bar_column(result, 4, (person.estimate if person.chart else None for person in ranked))
    table = Table(header, rows, right_aligned=[2, 3, 4], has_row_headers=True, special_columns=bars)
    estimates, scores = [person.estimate for person in ranked], [person.staircase_score for person in ranked]
    return insert_step_columns(table, 2, result.odorant, estimates, scores, is_compact=False)


def build_verdict_table(result: OdorantResult) -> Table:
    """Return a table of each panellist's verdict against the limit, with the estimate that decided it."""
    rows = [
        [person.name, *_format_estimate_cells(result, person.verdict.estimate), person.verdict.outcome]
        for person in result.panellists
        if person.verdict
    ]
    return Table(["Panellist", "From own answers", "95% interval", "Verdict"], rows, right_aligned=[1])


def build_ml_table(result: OdorantResult) -> Table:
    """Return a table of each panellist's maximum-likelihood thresholds."""
    ends = result.odorant.ends
    rows = [
        [person.name, _format_free_fit(person.free_fit, ends), _format_ml_threshold(person.fixed_fit, ends)]
        for person in result.panellists
    ]
    return Table(["Panellist", "Free width", f"Width fixed at {result.fixed_width:g}"], rows)


def build_session_table(result: OdorantResult, with_bars: bool) -> Table:
    """Return a table of the detailed panellist's threshold in each session."""
    person, sessions = result.detail.panellist, result.detail.sessions
    remarks = dict.fromkeys(person.off_days, "off day")
    if person.change:
        remarks[person.change.ordinal] = "changed"
    rows = [
        [
            str(session.ordinal),
            session.date,
            f"{session.correct_count} of {session.trial_count}",
            *_format_estimate_cells(result, session.estimate),
            remarks.get(session.ordinal, ""),
        ]
        for session in sessions
    ]
    table = Table(["Session", "Date", "Right", "That day", "95% interval", ""], rows, right_aligned=[2, 3])
    estimates, scores = [session.estimate for session in sessions], [session.staircase_score for session in sessions]
    if with_bars:
        table = replace(table, special_columns=_build_bar_column(result, 5, estimates))
    return insert_step_columns(table, 3, result.odorant, estimates, scores)


def build_history_table(result: OdorantResult) -> Table:
    """Return a table of the detailed panellist's cumulative estimate after each session."""
    person = result.detail.panellist
    assert person.chart
    rows = [
        _EstimateRow(
            format_count(session_count, "session") if session_count else "the prior",
            estimate,
            sum(person.session_sizes[:session_count]),
        )
        for session_count, estimate in person.chart.history.items()
    ]
    return _build_estimate_table(result, "After", rows)


def build_parameter_table(result: OdorantResult) -> Table:
    """Return a table of all the estimated parameters of the detailed panellist."""
    person, ends = result.detail.panellist, result.odorant.ends
    estimate = person.estimate
    rows = [
        [f"Threshold, {result.odorant.unit}", "{} ({})".format(*_format_estimate_cells(result, estimate))],
        ["From own answers alone", "{} ({})".format(*_format_estimate_cells(result, person.unpooled_estimate))],
        ["Median; mode", f"{format_censored(estimate.median, ends)}; {format_censored(estimate.mode, ends)}"],
        ["Width, log10 units", _format_curve_parameter(person.width)],
        ["Day-to-day SD, log10 units", _format_curve_parameter(person.day_sd)],
        ["Lapse rate", _format_curve_parameter(person.lapse)],
        ["Maximum likelihood", _format_free_fit(person.free_fit, ends)],
        [f"The same, at width {result.fixed_width:g}", _format_ml_threshold(person.fixed_fit, ends)],
    ]
    if result.odorant.kit:
        rows.insert(0, ["Step", "{} ({})".format(*format_step_cells(result.odorant, estimate))])
    if result.nuisance_effects.careless_proportion and person.careless_probability is not None:
        rows.append(["Chance of being careless", f"{person.careless_probability:.0%}"])
    if person.favoured_position:
        rows.append(["Favoured position", f"glass {person.favoured_position}"])
    return Table(["", "Estimate (95% interval)"], rows)


def format_flags(person: PanellistResult) -> tuple[str | Span, ...]:
    """Return the flags of `person` as highlighted text."""
    pieces: list[str | Span] = []
    for flag in person.flags:
        # Early in a study most panellists have 'prior', which must not distract from the other flags.
        pieces += [" ", Span(flag, "minor-flag" if flag == "prior" else "flag")]
    return tuple(pieces[1:])


def _build_estimate_table(result: OdorantResult, label_header: str, rows: list[_EstimateRow]) -> Table:
    table = Table(
        [label_header, "Threshold", "95% interval", "Trials", "Flags"],
        [
            [row.label, *_format_estimate_cells(result, row.estimate), str(row.trial_count), ",".join(row.flags)]
            for row in rows
        ],
        right_aligned=[1, 3],
        special_columns=_build_bar_column(result, 3, (row.estimate for row in rows)),
    )
    estimates, scores = [row.estimate for row in rows], [row.staircase_score for row in rows]
    return insert_step_columns(table, 1, result.odorant, estimates, scores)


def _build_bar_column(result: OdorantResult, index: int, estimates: Iterable[Estimate | None]) -> IntervalColumn:
    bars = [build_interval_bar(result, estimate) if estimate else None for estimate in estimates]
    return IntervalColumn(index, build_interval_axis(result), bars)


def _format_estimate_cells(result: OdorantResult, estimate: Estimate) -> tuple[str, str]:
    ends = result.odorant.ends
    return format_threshold(estimate, ends), format_interval(estimate, ends)


def _format_curve_parameter(parameter: Interval | None) -> str:
    if parameter is None:
        return "not informed by the answers"
    if parameter.lower == parameter.upper:
        return f"{parameter.value:.3g} (fixed)"
    return f"{parameter.value:.2f} ({parameter.lower:.2f} to {parameter.upper:.2f})"


def _format_ml_threshold(fit: ClassicalFit, ends: LadderEnds) -> str:
    return f"no fit: {fit.failure_reason}" if fit.threshold is None else format_censored(fit.threshold, ends)


def _format_free_fit(fit: ClassicalFit, ends: LadderEnds) -> str:
    width = "" if fit.width is None else f", width {format_concentration(fit.width, 2)}"
    return _format_ml_threshold(fit, ends) + width
