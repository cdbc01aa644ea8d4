"""The threshold report's figures of single panellists. Unnamed numbers are coordinates in drawing units."""

import math
from collections.abc import Sequence

import numpy as np

from planner.analysis.thresholds.odorant import OdorantResult
from planner.analysis.thresholds.panellists import PanellistResult
from planner.domain.protocols import GUESS_RATES
from planner.inference.arrays import compute_cell_sizes
from planner.reporting.document import Figure
from planner.reporting.interval_bars import draw_bar
from planner.reporting.svg import BLACK, BLUE, COLUMN_WIDTH, GREY, ORANGE, Drawing, Scale, apply_opacity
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

_HEAT_MAP_COLUMN_COUNT, _HEAT_MAP_MAX_ROW_COUNT = 60, 15
# The heat map spans the thresholds whose density exceeds this fraction of the maximum.
_MIN_RELATIVE_DENSITY = 0.005
_THUMBNAIL_WIDTH, _THUMBNAIL_HEIGHT, _THUMBNAILS_PER_ROW = 170, 150, 4


def plot_sessions(result: OdorantResult) -> Figure:
    """Return the detailed panellist's threshold in each session, over the interval from all their sessions."""
    person, sessions, (lowest, highest) = result.detail.panellist, result.detail.sessions, result.odorant.ends
    drawing = Drawing(f"{person.name}'s sessions over time")
    x_scale = Scale(sessions[0].ordinal - 0.5, sessions[-1].ordinal + 0.5, 60, COLUMN_WIDTH - 10)
    y_scale = build_concentration_scale(result, PLOT_BOTTOM - 8, PLOT_TOP)

    def to_y(concentration: float) -> float:
        return y_scale(math.log10(min(max(concentration, lowest), highest)))

    segments = [(x_scale.start, x_scale.end, person.estimate)]
    if person.change:
        change_x = x_scale(person.change.ordinal - 0.5)
        segments = [
            (x_scale.start, change_x, person.change.previous_estimate),
            (change_x, x_scale.end, person.estimate),
        ]
        drawing.draw_line([change_x, change_x], [PLOT_BOTTOM, PLOT_TOP], ORANGE, 1, dashed=True)
    for start, end, estimate in segments:
        drawing.draw_rectangle([start, end], [to_y(estimate.lower), to_y(estimate.upper)])
        if estimate.range == "within":
            drawing.draw_line([start, end], [to_y(estimate.threshold)] * 2)
    for session in sessions:
        x, bar = x_scale(session.ordinal), build_interval_bar(result, session.estimate)
        drawing.draw_line([x, x], [to_y(bar.lower), to_y(bar.upper)], BLACK, 0.8)
        if bar.is_value_in_range:
            drawing.draw_dot(x, to_y(bar.value), colour=BLACK, hollow=session.ordinal in person.off_days)
        if bar.extends_below:
            drawing.draw_arrowhead(x, to_y(bar.lower), "down")
        if bar.extends_above:
            drawing.draw_arrowhead(x, to_y(bar.upper), "up")
    dates = sorted({session.date for session in sessions} - {""})
    date_range = f" ({' to '.join(dict.fromkeys([dates[0], dates[-1]]))})" if dates else ""
    drawing.draw_x_axis(x_scale, PLOT_BOTTOM, x_scale.compute_integer_ticks(10), f"Session{date_range}")
    drawing.draw_y_axis(y_scale, x_scale.start, y_scale.compute_log_ticks(7), format_threshold_label(result))
    caption = (
        f"Each dot is that day's threshold for {result.name}, from that session alone, with its 95% interval. The band "
        "is the person's threshold from all sessions."
    )
    if person.off_days:
        caption += " A hollow dot is an off day."
    if person.change:
        caption += " Dashes mark a lasting change."
    return Figure(drawing, f"{caption} {ARROWHEAD_CAPTION}")


def plot_joint_posterior(result: OdorantResult) -> Figure:
    """Return a heat map of the detailed panellist's posterior density over threshold and width, on log axes."""
    detail, drawing = result.detail, Drawing("The posterior of threshold and width")
    # `thresholds` and `density` have the axes [threshold, width].
    thresholds, log10_widths = detail.log10_thresholds, np.log10(detail.widths)
    density = detail.mass / np.outer(compute_cell_sizes(thresholds[:, 0]), compute_cell_sizes(log10_widths))
    support = thresholds[density > _MIN_RELATIVE_DENSITY * density.max()]
    chart_range = build_interval_axis(result).log10_range
    low, high = np.clip([support.min() - 0.1, support.max() + 0.1], *chart_range).tolist()
    if high - low < 0.2:
        low, high = chart_range
    margins = compute_cell_sizes(log10_widths)[[0, -1]] / 2 if len(log10_widths) > 1 else (0.1, 0.1)
    x_scale = Scale(low, high, 48, COLUMN_WIDTH - 20)
    y_scale = Scale(log10_widths[0] - margins[0], log10_widths[-1] + margins[1], PLOT_BOTTOM, PLOT_TOP)
    column_edges = np.linspace(low, high, _HEAT_MAP_COLUMN_COUNT + 1)
    row_edges = np.linspace(y_scale.low, y_scale.high, min(len(log10_widths), _HEAT_MAP_MAX_ROW_COUNT) + 1)
    column_centers, row_centers = ((edges[1:] + edges[:-1]) / 2 for edges in (column_edges, row_edges))
    nearest_width_indices = np.abs(log10_widths - row_centers[:, None]).argmin(axis=1)
    xs, ys = x_scale.map_values(column_edges), y_scale.map_values(row_edges)
    for row, width_index in enumerate(nearest_width_indices):
        opacities = np.interp(column_centers, thresholds[:, width_index], density[:, width_index], 0, 0) / density.max()
        for column in np.flatnonzero(opacities >= 0.01):
            # Cells overlap slightly, or antialiasing would leave lines between them.
            cell_xs, cell_ys = [xs[column], xs[column + 1] + 0.4], [ys[row], ys[row + 1] - 0.4]
            drawing.draw_rectangle(cell_xs, cell_ys, apply_opacity(BLUE, float(opacities[column])))
    drawing.draw_x_axis(x_scale, PLOT_BOTTOM, x_scale.compute_log_ticks(6), format_threshold_label(result))
    drawing.draw_y_axis(y_scale, x_scale.start, y_scale.compute_log_ticks(6), "Width (log10 units)")
    caption = (
        f"For {detail.panellist.name} and {result.name}; darker is likelier. The width is the rise from 10% to 90% "
        "detected."
    )
    lowest, highest = np.log10(result.odorant.ends)
    mass_out_of_range = float(detail.mass[(thresholds < lowest - 1e-9) | (thresholds > highest + 1e-9)].sum())
    if mass_out_of_range >= 0.01:
        caption += f" {mass_out_of_range:.0%} of the posterior lies past the ladder's ends."
    return Figure(drawing, caption)


def draw_thumbnails(result: OdorantResult) -> dict[str, Drawing]:
    """Return a small chart of the answers and the fitted curve of each charted panellist, by name."""
    x_scale, y_scale = build_concentration_scale(result, 30, _THUMBNAIL_WIDTH - 19), Scale(0, 1, 94, 22)
    axes = Drawing("")
    axes.draw_x_axis(x_scale, y_scale.start + 4, x_scale.compute_log_ticks(4))
    axes.draw_y_axis(y_scale, x_scale.start - 4, [(y_scale(value), f"{value:g}") for value in (0, 0.5, 1)])
    return {
        person.name: _draw_thumbnail(result, person, axes, x_scale, y_scale)
        for person in result.panellists
        if person.chart
    }


def combine_thumbnails(result: OdorantResult, thumbnails: Sequence[Drawing]) -> Figure:
    """Return `thumbnails` as the panels of one figure, up to two journal columns wide."""
    column_count = min(len(thumbnails), _THUMBNAILS_PER_ROW)
    row_count = math.ceil(len(thumbnails) / column_count)
    width, height = 16 + column_count * _THUMBNAIL_WIDTH, row_count * _THUMBNAIL_HEIGHT + 20
    drawing = Drawing("Each person's answers", width, height)
    for index, thumbnail in enumerate(thumbnails):
        row, column = divmod(index, column_count)
        drawing.insert_drawing(thumbnail, 16 + column * _THUMBNAIL_WIDTH, row * _THUMBNAIL_HEIGHT)
    drawing.draw_text(width / 2, height - 5, f"Concentration ({result.odorant.unit})")
    drawing.draw_text(11, (height - 50) / 2, "Proportion correct", vertical=True)
    return Figure(
        drawing,
        f"Proportion correct against the concentration of {result.name} in "
        f"{result.odorant.unit}{describe_chart_subset(result)}. Dots are the answers, larger for more trials; the line "
        "is the fitted curve of a rested nose on an ordinary day, with its 95% band; dashes mark guessing. The bars "
        "below are the threshold's 95% interval after each session, the latest lowest.",
    )


def _draw_thumbnail(
    result: OdorantResult, person: PanellistResult, axes: Drawing, x_scale: Scale, y_scale: Scale
) -> Drawing:
    assert person.chart
    drawing = Drawing("Answers and fitted curve", _THUMBNAIL_WIDTH, _THUMBNAIL_HEIGHT)
    drawing.draw_text(x_scale.start - 4, 13, truncate_name(person.name), "start")
    xs = x_scale.map_values(result.chart_axis)
    lower_ys, median_ys, upper_ys = map(y_scale.map_values, person.chart.band)
    drawing.draw_band(xs, lower_ys, upper_ys)
    for guess_rate in sorted({GUESS_RATES[trial.protocol] for trial in person.trials}):
        drawing.draw_line([x_scale.start, x_scale.end], [y_scale(guess_rate)] * 2, GREY, 0.8, dashed=True)
    drawing.draw_line(xs, median_ys)
    drawing.insert_drawing(axes, 0, 0)

    responses_by_x: dict[int, list[bool]] = {}
    for trial in person.trials:
        if trial.correct is not None:
            responses_by_x.setdefault(round(x_scale(math.log10(trial.concentration))), []).append(trial.correct)
    # A dot's area is proportional to its trials. All dots shrink if the largest has more than 12.
    unit_radius = 1.4 * min(1, math.sqrt(12 / max(map(len, responses_by_x.values()))))
    for x, responses in responses_by_x.items():
        radius = round(unit_radius * math.sqrt(len(responses)), 1)
        drawing.draw_dot(x, y_scale(sum(responses) / len(responses)), radius, BLACK)

    estimates = [estimate for session_count, estimate in person.chart.history.items() if session_count]
    axis = build_interval_axis(result)
    for index, estimate in enumerate(estimates):
        y = round(120 + index * min(6, 26 / len(estimates)), 1)
        draw_bar(drawing, build_interval_bar(result, estimate), axis, x_scale, y, 0.9)
    return drawing
