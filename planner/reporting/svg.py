"""A small SVG drawing library. One drawing can be embedded in a page and saved as a file.

Elements carry plain attributes and no style sheet, and text stays text, because journals edit figures in drawing
programs. Coordinates are in drawing units of 0.25 mm, from the top left.
"""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Literal

from planner.formatting import format_concentration

if TYPE_CHECKING:
    from planner.inference.arrays import Array

# These colours are distinguishable in greyscale, and with any kind of colour vision.
BLACK, BLUE, LIGHT_BLUE, ORANGE, GREY, LIGHT_GREY = "#1c2430", "#17608f", "#bcd7ea", "#b45309", "#8a94a3", "#e4e8ee"
# A journal column of 85 mm, in which the text is 8 points.
COLUMN_WIDTH, FONT_SIZE = 340, 11.3
_MM_PER_UNIT = 0.25

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_INVALID_XML_CHARACTERS = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_ARROWHEAD_PATHS = {"left": "m0-3v6l-6-3", "right": "m0-3v6l6-3", "up": "m-3 0h6l-3-6", "down": "m-3 0h6l-3 6"}

type Direction = Literal["left", "right", "up", "down"]
type Ticks = Sequence[tuple[float, str]]
"""The coordinate and the label of each tick of an axis."""


@dataclass(frozen=True)
class Scale:
    """A linear map from the data values `low`..`high` to the coordinates `start`..`end`, clamped at both ends."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        fraction = min(max((value - self.low) / (self.high - self.low), 0), 1)
        return round(self.start + fraction * (self.end - self.start), 1)

    def map_values(self, values: Array) -> list[float]:
        """Return the coordinate of each of `values`."""
        import numpy as np

        coordinates: list[float] = np.interp(values, [self.low, self.high], [self.start, self.end]).round(1).tolist()
        return coordinates

    def compute_log_ticks(self, max_count: int) -> Ticks:
        """Return up to `max_count` ticks at round numbers, for a scale whose data values are log10."""
        decades = range(math.floor(self.low), math.ceil(self.high) + 1)
        ticks: list[float] = []
        for digits in (range(1, 10), (1, 2, 5), (1, 3), (1,)):
            candidates = (decade + math.log10(digit) for decade in decades for digit in digits)
            ticks = [tick for tick in candidates if self.low - 1e-6 <= tick <= self.high + 1e-6]
            # The labels 8 and 9 would overlap unless the scale is well under a decade.
            if len(ticks) <= max_count and (len(digits) < 9 or self.high - self.low < 0.75):
                break
        if len(ticks) < 2:
            ticks = [self.low, self.high]
        return [(self(tick), _format_log_tick(tick)) for tick in ticks[:: math.ceil(len(ticks) / max_count)]]

    def compute_integer_ticks(self, max_count: int) -> Ticks:
        """Return ticks at round integers, with at most `max_count` intervals between them."""
        steps = (digit * 10**power for power in range(9) for digit in (1, 2, 5))
        step = next(step for step in steps if self.high - self.low <= max_count * step)
        first = math.ceil(self.low / step) * step
        return [(self(tick), str(tick)) for tick in range(first, math.floor(self.high) + 1, step)]


class Drawing:
    """A list of SVG elements, painted in the order in which they are drawn."""

    def __init__(self, title: str, width: float = COLUMN_WIDTH, height: float = 230) -> None:
        self.title, self.width, self.height = title, width, height
        self._elements: list[str] = []

    def draw_line(
        self, xs: Iterable[float], ys: Iterable[float], colour: str = BLUE, width: float = 1.5, dashed: bool = False
    ) -> None:
        """Draw a line through the points (`xs`, `ys`)."""
        dashes = ' stroke-dasharray="3 3"' if dashed else ""
        points = _format_points(xs, ys)
        self._elements.append(
            f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="{width}"{dashes}/>'
        )

    def draw_band(self, xs: Sequence[float], lower_ys: Sequence[float], upper_ys: Sequence[float]) -> None:
        """Fill the area between two curves over `xs`."""
        points = _format_points([*xs, *xs[::-1]], [*lower_ys, *upper_ys[::-1]])
        self._elements.append(f'<polygon points="{points}" fill="{LIGHT_BLUE}"/>')

    def draw_rectangle(self, xs: Sequence[float], ys: Sequence[float], colour: str = LIGHT_BLUE) -> None:
        """Fill the rectangle between two `xs` and two `ys`."""
        self._elements.append(f'<path d="M{xs[0]:g} {ys[0]:g}H{xs[1]:g}V{ys[1]:g}H{xs[0]:g}z" fill="{colour}"/>')

    def draw_dot(self, x: float, y: float, radius: float = 2.6, colour: str = BLUE, hollow: bool = False) -> None:
        """Draw a circle centred on (`x`, `y`)."""
        paint = f'fill="#fff" stroke="{colour}"' if hollow else f'fill="{colour}"'
        self._elements.append(f'<circle cx="{x:g}" cy="{y:g}" r="{radius:g}" {paint}/>')

    def draw_arrowhead(self, x: float, y: float, direction: Direction) -> None:
        """Draw a triangle based at (`x`, `y`), which marks a value or a bound that lies beyond the ladder."""
        self._elements.append(f'<path d="M{x:g} {y:g}{_ARROWHEAD_PATHS[direction]}z" fill="{ORANGE}"/>')

    def draw_text(
        self,
        x: float,
        y: float,
        text: str,
        anchor: Literal["start", "middle", "end"] = "middle",
        colour: str = BLACK,
        vertical: bool = False,
    ) -> None:
        """Draw `text` on the baseline `y`. Vertical text reads from the bottom up."""
        rotation = f' transform="rotate(-90 {x:g} {y:g})"' if vertical else ""
        self._elements.append(
            f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}" fill="{colour}"{rotation}>{_escape_xml(text)}</text>'
        )

    def draw_x_axis(self, scale: Scale, y: float, ticks: Ticks, label: str = "") -> None:
        """Draw a horizontal axis at `y`. With a `label`, it needs 34 units below that."""
        self._draw_axis_path(f"M{scale.start:g} {y:g}H{scale.end:g}" + "".join(f"M{x:g} {y:g}v4" for x, _ in ticks))
        for x, text in ticks:
            self.draw_text(x, y + 15, text)
        if label:
            self.draw_text((scale.start + scale.end) / 2, y + 30, label)

    def draw_y_axis(self, scale: Scale, x: float, ticks: Ticks, label: str = "") -> None:
        """Draw a vertical axis at `x`, with its `label` at the drawing's left edge."""
        self._draw_axis_path(f"M{x:g} {scale.start:g}V{scale.end:g}" + "".join(f"M{x:g} {y:g}h-4" for y, _ in ticks))
        for y, text in ticks:
            self.draw_text(x - 6, y + 4, text, "end")
        if label:
            self.draw_text(11, (scale.start + scale.end) / 2, label, vertical=True)

    def insert_drawing(self, drawing: Drawing, x: float, y: float) -> None:
        """Copy the elements of `drawing` into this one, with its origin at (`x`, `y`)."""
        self._elements += [f'<g transform="translate({x:g} {y:g})">', *drawing._elements, "</g>"]

    def to_inline_svg(self) -> str:
        """Return an `<svg>` element for an HTML page, which scales to its container."""
        return self._render_svg(f'class="drawing" role="img" aria-label="{_escape_xml(self.title)}"')

    def to_svg_file(self, caption: str) -> bytes:
        """Return an SVG file at the printed size. `caption` is metadata and is not drawn, as journals require."""
        size = f'width="{self.width * _MM_PER_UNIT:g}mm" height="{self.height * _MM_PER_UNIT:g}mm"'
        metadata = f"<title>{_escape_xml(self.title)}</title><desc>{_escape_xml(caption)}</desc>"
        svg = self._render_svg(f'xmlns="http://www.w3.org/2000/svg" version="1.1" {size}', metadata)
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{svg}\n'.encode()

    def _draw_axis_path(self, path: str) -> None:
        self._elements.append(f'<path d="{path}" fill="none" stroke="{BLACK}" stroke-width="0.8"/>')

    def _render_svg(self, attributes: str, metadata: str = "") -> str:
        return (
            f'<svg {attributes} viewBox="0 0 {self.width:g} {self.height:g}" font-size="{FONT_SIZE}" '
            f'font-family="Arial, Helvetica, sans-serif">{metadata}{"".join(self._elements)}</svg>'
        )


def apply_opacity(colour: str, opacity: float) -> str:
    """Return the opaque equivalent of `colour` at `opacity` (0 to 1) on white. Some journals reject transparency."""
    return "#" + bytes(round(255 - opacity * (255 - channel)) for channel in bytes.fromhex(colour[1:])).hex()


def _format_log_tick(log10_value: float) -> str:
    # Labels with many zeros would overlap, so extreme powers of ten get an exponent.
    if log10_value == round(log10_value) and not -4 < log10_value < 5:
        return "10" + str(round(log10_value)).translate(_SUPERSCRIPTS)
    return format_concentration(10**log10_value, 3)


def _escape_xml(text: str) -> str:
    return escape(_INVALID_XML_CHARACTERS.sub(" ", text))


def _format_points(xs: Iterable[float], ys: Iterable[float]) -> str:
    return " ".join([f"{x:g},{y:g}" for x, y in zip(xs, ys, strict=True)])
