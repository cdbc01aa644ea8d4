"""The figure of a comparison: a strip plot of the arms, or a scatter plot against a covariate.

Unnamed numbers are coordinates in drawing units.
"""

import math
from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from planner.analysis.comparison_results import Arm, Comparison
from planner.analysis.selection import select_evenly_spaced
from planner.reporting.comparison.text import format_heading
from planner.reporting.document import Figure
from planner.reporting.svg import BLACK, BLUE, COLUMN_WIDTH, GREY, Direction, Drawing, Scale

_PLOT_LEFT, _PLOT_TOP, _PLOT_BOTTOM, _RIGHT_MARGIN = 58, 14, 206, 10
_CHARACTER_WIDTH, _MAX_LABEL_LENGTH = 6.2, 28
# More points would be illegible, and make a large file.
_MAX_PLOTTED_PANELLISTS = 400
# Multiples of this, modulo 1, are evenly spread, which gives a jitter that needs no random numbers.
_GOLDEN_RATIO_FRACTION = (math.sqrt(5) - 1) / 2


def plot_comparison(comparison: Comparison) -> Figure:
    """Return the figure of `comparison`, with a point for each panellist's unpooled threshold in each arm."""
    if comparison.covariate_values:
        drawing, explanation = _draw_scatter_plot(comparison, comparison.covariate_values)
    else:
        drawing, explanation = _draw_strip_plot(comparison)
    caption = f"Each point is one person's threshold, from their own answers. {explanation}"
    if any(_get_overflow_direction(arm, name) for arm in comparison.arms for name in arm.is_detector):
        caption += " Triangles are thresholds past the end of the ladder."
    if len(_list_panellists(comparison)) > _MAX_PLOTTED_PANELLISTS:
        caption += f" An evenly spread {_MAX_PLOTTED_PANELLISTS} of the people are drawn."
    return Figure(drawing, caption)


def _draw_strip_plot(comparison: Comparison) -> tuple[Drawing, str]:
    """Return a drawing with one column of points per arm, and its part of the caption."""
    arms, is_paired = comparison.arms, comparison.kind != "groups"
    width = COLUMN_WIDTH if len(arms) <= 5 else 2 * COLUMN_WIDTH
    arm_width = (width - _PLOT_LEFT - _RIGHT_MARGIN) / len(arms)
    arm_xs = [round(_PLOT_LEFT + arm_width * (index + 0.5), 1) for index in range(len(arms))]
    labels = [arm.name if len(arm.name) <= _MAX_LABEL_LENGTH else f"{arm.name[:13]}…{arm.name[-14:]}" for arm in arms]
    label_width = _CHARACTER_WIDTH * max(map(len, labels))
    has_vertical_labels = label_width > arm_width
    bottom_margin = (label_width + 12 if has_vertical_labels else 22) + (0 if is_paired else 16)
    drawing = Drawing(format_heading(comparison), width, round(_PLOT_BOTTOM + bottom_margin))
    y_scale = _draw_threshold_axis(drawing, comparison)
    ticks = [(x, "" if has_vertical_labels else label) for x, label in zip(arm_xs, labels, strict=True)]
    drawing.draw_x_axis(Scale(0, 1, _PLOT_LEFT, width - _RIGHT_MARGIN), _PLOT_BOTTOM, ticks)
    if has_vertical_labels:
        for x, label in zip(arm_xs, labels, strict=True):
            drawing.draw_text(x + 4, _PLOT_BOTTOM + 7, label, "end", vertical=True)
    if not is_paired:
        drawing.draw_text((_PLOT_LEFT + width - _RIGHT_MARGIN) / 2, drawing.height - 6, comparison.column or "")

    # All lines are drawn before any point, so that none covers a point.
    points = []
    for index, name in enumerate(_select_plotted_panellists(comparison)):
        jitter = (index * _GOLDEN_RATIO_FRACTION % 1 - 0.5) * min(arm_width * 0.3, 12 if is_paired else 30)
        positions = [
            (arm, round(x + jitter, 1)) for arm, x in zip(arms, arm_xs, strict=True) if name in arm.is_detector
        ]
        for pair in pairwise(positions):
            ys = [y_scale(_get_plotted_threshold(arm, name)) for arm, _ in pair]
            drawing.draw_line([x for _, x in pair], ys, GREY, 0.6)
        points += [(arm, name, x) for arm, x in positions]
    for arm, name, x in points:
        _draw_point(drawing, x, y_scale, arm, name)
    for arm, x in zip(arms, arm_xs, strict=True):
        if arm.range == "within":
            mean_x = round(x + min(arm_width * 0.3, 26) * (-1 if is_paired and arm is arms[0] else 1), 1)
            mean_y, *bound_ys = (y_scale(math.log10(value) + arm.log10_unit_offset) for value in arm.threshold)
            drawing.draw_line([mean_x, mean_x], bound_ys, BLACK, 1.6)
            drawing.draw_dot(mean_x, mean_y, 3.4, BLACK)
    pairing = "Lines join the same person. " if is_paired else ""
    return drawing, f"{pairing}Black marks are geometric means among those who can smell it, with 95% intervals."


def _draw_scatter_plot(comparison: Comparison, values: Mapping[str, float]) -> tuple[Drawing, str]:
    """Return a drawing of thresholds against the covariate's `values`, and its part of the caption."""
    drawing, (ratio,) = Drawing(format_heading(comparison), COLUMN_WIDTH, _PLOT_BOTTOM + 38), comparison.ratios
    y_scale = _draw_threshold_axis(drawing, comparison)
    low, high = min(values.values()), max(values.values())
    margin = (high - low) / 25
    x_scale = Scale(low - margin, high + margin, _PLOT_LEFT, COLUMN_WIDTH - _RIGHT_MARGIN - 6)
    magnitude = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(digit * magnitude for digit in (1, 2, 5, 10) if high - low <= 6 * digit * magnitude)
    ticks = [index * step for index in range(math.ceil(x_scale.low / step), math.floor(x_scale.high / step) + 1)]
    drawing.draw_x_axis(
        x_scale, _PLOT_BOTTOM, [(x_scale(tick), f"{tick:.8g}") for tick in ticks], comparison.column or ""
    )
    arm, slope, explanation = ratio.reference, ratio.shift, ""
    if slope.range == "within":
        grid = np.linspace(low, high, 25)
        centred = grid - np.mean([value for name, value in values.items() if arm.is_detector[name]] or grid)
        intercept, lower, upper = np.log10(arm.threshold)
        line = intercept + slope.value * centred
        # The errors of the intercept and of the slope are treated as independent, so they add in quadrature.
        half_width = np.hypot(upper - lower, (slope.upper - slope.lower) * centred) / 2
        xs = x_scale.map_values(grid)
        drawing.draw_band(xs, y_scale.map_values(line - half_width), y_scale.map_values(line + half_width))
        drawing.draw_line(xs, y_scale.map_values(line), BLACK)
        explanation = "The line is the trend among those who can smell it, with an approximate 95% band."
    for name in _select_plotted_panellists(comparison):
        _draw_point(drawing, x_scale(values[name]), y_scale, arm, name)
    return drawing, explanation


def _draw_threshold_axis(drawing: Drawing, comparison: Comparison) -> Scale:
    """Draw a y axis that spans every point and interval of `comparison`, and return its scale."""
    levels = [_get_plotted_threshold(arm, name) for arm in comparison.arms for name in arm.is_detector]
    for arm in comparison.arms:
        if arm.range == "within":
            levels += [math.log10(value) + arm.log10_unit_offset for value in arm.threshold]
    margin = 0.06 * max(max(levels) - min(levels), 1)
    y_scale = Scale(min(levels) - margin, max(levels) + margin, _PLOT_BOTTOM, _PLOT_TOP)
    label = f"Threshold ({comparison.arms[0].odorant.unit})"
    drawing.draw_y_axis(y_scale, _PLOT_LEFT, y_scale.compute_log_ticks(7), label)
    return y_scale


def _draw_point(drawing: Drawing, x: float, y_scale: Scale, arm: Arm, panellist: str) -> None:
    y = y_scale(_get_plotted_threshold(arm, panellist))
    if direction := _get_overflow_direction(arm, panellist):
        drawing.draw_arrowhead(x, y, direction)
    else:
        drawing.draw_dot(x, y, 2.2, BLUE)


def _list_panellists(comparison: Comparison) -> list[str]:
    return list(dict.fromkeys(name for arm in comparison.arms for name in arm.is_detector))


def _select_plotted_panellists(comparison: Comparison) -> list[str]:
    return select_evenly_spaced(_list_panellists(comparison), _MAX_PLOTTED_PANELLISTS)


def _get_overflow_direction(arm: Arm, panellist: str) -> Direction | None:
    """Return the direction in which the threshold of `panellist` lies beyond the ladder, or None if it is on it."""
    (low, high), log10_threshold = arm.model.fit.grid.ladder_ends, arm.unpooled_log10_thresholds[panellist]
    if log10_threshold > high:
        return "up"
    return "down" if log10_threshold < low else None


def _get_plotted_threshold(arm: Arm, panellist: str) -> float:
    """Return the log10 threshold of `panellist`, clipped to the ladder, in the reference arm's unit."""
    low, high = arm.model.fit.grid.ladder_ends
    return min(max(arm.unpooled_log10_thresholds[panellist], low), high) + arm.log10_unit_offset
