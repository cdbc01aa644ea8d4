"""The threshold report's figures of the whole panel. Unnamed numbers are coordinates in drawing units."""

import math
from collections.abc import Sequence

import numpy as np
from rich.cells import cell_len

from planner.analysis.thresholds.odorant import OdorantResult
from planner.analysis.thresholds.panellists import get_log10_interval_width
from planner.formatting import format_concentration
from planner.inference.estimates import Estimate
from planner.reporting.document import Figure
from planner.reporting.interval_bars import draw_bar
from planner.reporting.svg import BLACK, COLUMN_WIDTH, LIGHT_GREY, ORANGE, Drawing, Scale
from planner.reporting.thresholds.chart_parts import (
    ARROWHEAD_CAPTION,
    PLOT_BOTTOM,
    PLOT_TOP,
    build_concentration_scale,
    build_interval_axis,
    build_interval_bar,
    describe_chart_subset,
    format_threshold_label,
    truncate_name,
)
from planner.reporting.value_formats import classify_concentration

_MAX_BIN_COUNT = 24
# A forest plot of more rows omits the names, so that it fits on a page.
_MAX_NAMED_ROWS = 60
_NAMED_ROW_HEIGHT, _UNNAMED_ROW_HEIGHT = 13, 4
_X_AXIS_HEIGHT = 38


def plot_cumulative_distribution(result: OdorantResult) -> Figure:
    """Return the proportion of people whose threshold is at most each concentration, with its 95% band."""
    population, drawing, unit = result.population, Drawing("The population's curve"), result.odorant.unit
    levels, (lower, median, upper) = population.curve.log10_concentrations, population.curve.proportions
    x_scale = Scale(float(levels[0]), float(levels[-1]), 48, COLUMN_WIDTH - 20)
    y_scale = Scale(0, 1, PLOT_BOTTOM, PLOT_TOP)
    xs = x_scale.map_values(levels)
    drawing.draw_band(xs, y_scale.map_values(lower), y_scale.map_values(upper))
    drawing.draw_line(xs, y_scale.map_values(median))
    marked_percents = []
    for percent, level in population.percentiles.items():
        if classify_concentration(level.value, result.odorant.ends) == "within":
            drawing.draw_dot(x_scale(math.log10(level.value)), y_scale(percent / 100), colour=BLACK)
            marked_percents.append(f"{percent:g}%")
    caption = (
        f"The share of people whose threshold for {result.name} is at or below each concentration, with its 95% band "
        f"(n = {len(result.panellists):,})."
    )
    if marked_percents:
        caption += f" Dots mark {', '.join(marked_percents)}."
    if (point := population.at_concentration) and point.range == "within":
        x, y = x_scale(math.log10(point.concentration)), y_scale(point.proportion.value)
        drawing.draw_line([x, x, x_scale.start], [PLOT_BOTTOM, y, y], ORANGE, 1, dashed=True)
        caption += f" Dashes mark {format_concentration(point.concentration)} {unit}."
    drawing.draw_x_axis(x_scale, PLOT_BOTTOM, x_scale.compute_log_ticks(7), f"Concentration ({unit})")
    criterion = "their threshold" if result.definition.is_default else result.definition.name
    y_ticks = [(y_scale(percent / 100), str(percent)) for percent in range(0, 101, 25)]
    drawing.draw_y_axis(y_scale, x_scale.start, y_ticks, f"People past {criterion} (%)")
    return Figure(drawing, caption)


def plot_histogram(result: OdorantResult) -> Figure:
    """Return a histogram of the estimated thresholds under the fitted density, with bars for those out of range."""
    curve, group, drawing = result.population.curve, result.population.group, Drawing("The distribution of thresholds")
    levels, panellist_count = curve.log10_concentrations, len(result.panellists)
    left, right = (84 if group.below else 48), COLUMN_WIDTH - (52 if group.above else 20)
    x_scale = Scale(float(levels[0]), float(levels[-1]), left, right)
    edges = np.linspace(x_scale.low, x_scale.high, 1 + min(_MAX_BIN_COUNT, 6 + panellist_count // 2))
    log10_thresholds = [
        math.log10(person.estimate.threshold) for person in result.panellists if person.estimate.range == "within"
    ]
    counts = np.histogram(np.clip(log10_thresholds, x_scale.low, x_scale.high), edges)[0]
    expected_counts = curve.density * panellist_count * (edges[1] - edges[0])
    max_count = max(float(counts.max()), float(expected_counts.max()), group.above, group.below, 1)
    y_scale = Scale(0, math.ceil(max_count), PLOT_BOTTOM, PLOT_TOP)
    edge_xs = x_scale.map_values(edges)
    for start, end, count in zip(edge_xs, edge_xs[1:], counts.tolist(), strict=False):
        if count:
            drawing.draw_rectangle([start + 0.5, end - 0.5], [PLOT_BOTTOM, y_scale(count)])
    drawing.draw_line(x_scale.map_values(levels), y_scale.map_values(expected_counts))
    for count, x, label in ((group.below, 62, "below"), (group.above, COLUMN_WIDTH - 18, "above")):
        if count:
            drawing.draw_rectangle([x - 6, x + 6], [PLOT_BOTTOM, y_scale(count)], ORANGE)
            drawing.draw_text(x, PLOT_BOTTOM + 30, label, colour=ORANGE)
    drawing.draw_x_axis(x_scale, PLOT_BOTTOM, x_scale.compute_log_ticks(6), format_threshold_label(result))
    drawing.draw_y_axis(y_scale, 48, y_scale.compute_integer_ticks(5), "People")
    out_of_range = "; orange ones count those out of range" if group.above or group.below else ""
    return Figure(
        drawing,
        f"Bars count people's estimates for {result.name}{out_of_range}. The line is the fitted distribution of true "
        "thresholds, which allows for the error of each estimate.",
    )


def plot_interval_widths(result: OdorantResult) -> Figure | None:
    """Return the quartiles of the panellists' interval widths after each session, or None if nobody is in range.

    Panellists out of range are omitted, because their intervals end where the grid does.
    """
    widths: dict[int, list[float]] = {}
    for person in result.panellists:
        if person.chart and person.estimate.range == "within":
            for session_count, estimate in person.chart.history.items():
                widths.setdefault(session_count, []).append(get_log10_interval_width(estimate))
    if not widths:
        return None
    session_counts, drawing = sorted(widths), Drawing("How estimates narrowed, session by session")
    lower, median, upper = np.transpose([np.quantile(widths[count], [0.25, 0.5, 0.75]) for count in session_counts])
    x_scale = Scale(-0.4, len(session_counts) - 0.6, 58, COLUMN_WIDTH - 10)
    y_scale = Scale(0, float(upper.max()) + 0.05, PLOT_BOTTOM, PLOT_TOP)
    xs, median_ys = x_scale.map_values(np.arange(len(session_counts), dtype=float)), y_scale.map_values(median)
    for x, lower_y, upper_y in zip(xs, y_scale.map_values(lower), y_scale.map_values(upper), strict=True):
        drawing.draw_rectangle([x - 4, x + 4], [lower_y, upper_y])
    drawing.draw_line(xs, median_ys)
    for x, y in zip(xs, median_ys, strict=True):
        drawing.draw_dot(x, y)
    ticks = [(x, str(count)) for x, count in zip(xs, session_counts, strict=True)]
    drawing.draw_x_axis(x_scale, PLOT_BOTTOM, ticks[:: 1 + len(ticks) // 14], "Sessions sat")
    drawing.draw_y_axis(y_scale, x_scale.start, y_scale.compute_log_ticks(7), "Upper bound ÷ lower bound")
    first_count, last_count = len(widths[session_counts[0]]), len(widths[session_counts[-1]])
    return Figure(
        drawing,
        f"The span of a person's 95% interval: median and quartiles of those within range ({first_count} at first, "
        f"{last_count} at the last point). Every point starts from today's prior.",
    )


def plot_ranking(result: OdorantResult) -> Figure:
    """Return a forest plot of the charted panellists' thresholds, in rank order."""
    rows = [(person.name, person.estimate) for person in result.ranked_panellists if person.chart]
    drawing, _ = _draw_forest_plot(result, "People in rank order", rows)
    subset = describe_chart_subset(result)
    return Figure(drawing, f"Thresholds for {result.name}, with 95% intervals{subset}. {ARROWHEAD_CAPTION}")


def plot_verdicts(result: OdorantResult) -> Figure | None:
    """Return a forest plot of the estimates that decided the verdicts, or None if `result` has no limit."""
    if result.limit is None:
        return None
    rows = [(person.name, person.verdict.estimate) for person in result.panellists if person.chart and person.verdict]
    rows.sort(key=lambda row: row[1].threshold)
    drawing, x_scale = _draw_forest_plot(result, "People against the limit", rows)
    subset = describe_chart_subset(result)
    caption = f"Thresholds for {result.name} from each person's own answers, with 95% intervals{subset}."
    if classify_concentration(result.limit, result.odorant.ends) == "within":
        x = x_scale(math.log10(result.limit))
        drawing.draw_line([x, x], [0, drawing.height - _X_AXIS_HEIGHT], BLACK, 1, dashed=True)
        caption += f" Dashes mark the limit of {format_concentration(result.limit)} {result.odorant.unit}."
    return Figure(drawing, f"{caption} {ARROWHEAD_CAPTION}")


def _draw_forest_plot(result: OdorantResult, title: str, rows: Sequence[tuple[str, Estimate]]) -> tuple[Drawing, Scale]:
    """Return a drawing with one interval bar per (name, estimate) of `rows`, and its x scale."""
    has_names = len(rows) <= _MAX_NAMED_ROWS
    row_height, line_width = (_NAMED_ROW_HEIGHT, 1.5) if has_names else (_UNNAMED_ROW_HEIGHT, 0.8)
    left = 24 + 7 * max(cell_len(truncate_name(name)) for name, _ in rows) if has_names else 24
    bottom = row_height * len(rows) + 10
    drawing, axis = Drawing(title, height=bottom + _X_AXIS_HEIGHT), build_interval_axis(result)
    x_scale = build_concentration_scale(result, left, COLUMN_WIDTH - 20)
    ticks = x_scale.compute_log_ticks(5)
    for x, _ in ticks:
        drawing.draw_line([x, x], [0, bottom], LIGHT_GREY, 0.8)
    for index, (name, estimate) in enumerate(rows):
        y = 10 + row_height * index
        draw_bar(drawing, build_interval_bar(result, estimate), axis, x_scale, y, line_width)
        if has_names:
            drawing.draw_text(left - 12, y + 4, truncate_name(name), "end")
    drawing.draw_x_axis(x_scale, bottom, ticks, format_threshold_label(result))
    return drawing, x_scale
