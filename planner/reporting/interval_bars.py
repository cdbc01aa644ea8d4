"""A concentration and its interval as a horizontal bar on a log axis, in characters and in SVG."""

import math
from typing import NamedTuple

from planner.formatting import format_concentration
from planner.reporting.svg import GREY, LIGHT_GREY, Drawing, Scale

_CELL_WIDTH, _CELL_HEIGHT, _CELL_MARGIN = 260, 15, 20


class IntervalAxis(NamedTuple):
    """Bars are clipped to `ladder_ends`, the lowest and highest concentration. An SVG axis spans `log10_range`."""

    ladder_ends: tuple[float, float]
    log10_range: tuple[float, float]


class IntervalBar(NamedTuple):
    """A `value` and its interval, as concentrations. The flags say how they lie against the ladder."""

    value: float
    lower: float
    upper: float
    is_value_in_range: bool
    extends_below: bool
    extends_above: bool


def format_text_axis(axis: IntervalAxis, width: int) -> str:
    """Return the header for bars of `width` characters: the ladder's ends, with as much of 'log scale' as fits."""
    lowest, highest = (format_concentration(end, 3) for end in axis.ladder_ends)
    gap = max(width - len(lowest) - len(highest), 1)
    label = next((label for label in ("log scale", "log") if len(label) + 2 <= gap), "")
    return lowest + label.center(gap) + highest


def format_text_bar(bar: IntervalBar, axis: IntervalAxis, width: int, characters: str) -> str:
    """Return `bar` in `width` characters. The three `characters` draw the background, the interval and the value."""
    background, line, point = characters[0], characters[1], characters[2]
    lowest, highest = axis.ladder_ends

    def get_index(concentration: float) -> int:
        fraction = math.log(concentration / lowest) / (math.log(highest / lowest) or 1)
        return min(max(round(fraction * (width - 1)), 0), width - 1)

    first, last = get_index(bar.lower), get_index(bar.upper)
    cells = [background] * first + [line] * (last - first + 1) + [background] * (width - last - 1)
    cells[get_index(bar.value)] = point if bar.is_value_in_range else line
    if bar.extends_below:
        cells[0] = "<"
    if bar.extends_above:
        cells[-1] = ">"
    return "".join(cells)


def draw_bar(
    drawing: Drawing, bar: IntervalBar, axis: IntervalAxis, x_scale: Scale, y: float, line_width: float = 1.5
) -> None:
    """Draw `bar` into `drawing` at `y`. `x_scale` maps log10 concentrations. A value out of range gets no dot."""
    lowest, highest = axis.ladder_ends
    start, end = (x_scale(math.log10(min(max(bound, lowest), highest))) for bound in (bar.lower, bar.upper))
    drawing.draw_line([start, end], [y, y], width=line_width)
    if bar.is_value_in_range:
        drawing.draw_dot(x_scale(math.log10(bar.value)), y, 0.9 + line_width)
    if bar.extends_below:
        drawing.draw_arrowhead(start, y, "left")
    if bar.extends_above:
        drawing.draw_arrowhead(end, y, "right")


def draw_table_axis(axis: IntervalAxis) -> Drawing:
    """Return the tick labels that head a table column of bars."""
    drawing = Drawing("Scale", _CELL_WIDTH, _CELL_HEIGHT)
    for x, label in _build_cell_scale(axis).compute_log_ticks(5):
        drawing.draw_text(x, 12, label, colour=GREY)
    return drawing


def draw_table_bar(bar: IntervalBar, axis: IntervalAxis) -> Drawing:
    """Return `bar` as the content of a table cell."""
    drawing, x_scale, y = Drawing("95% interval", _CELL_WIDTH, _CELL_HEIGHT), _build_cell_scale(axis), _CELL_HEIGHT / 2
    drawing.draw_line([x_scale.start, x_scale.end], [y, y], LIGHT_GREY, 0.8)
    draw_bar(drawing, bar, axis, x_scale, y)
    return drawing


def _build_cell_scale(axis: IntervalAxis) -> Scale:
    return Scale(*axis.log10_range, _CELL_MARGIN, _CELL_WIDTH - _CELL_MARGIN)
