"""Scales, labels and interval bars that the threshold report's figures and tables share."""

from rich.cells import cell_len

from planner.analysis.thresholds.odorant import OdorantResult
from planner.inference.estimates import Estimate
from planner.reporting.interval_bars import IntervalAxis, IntervalBar
from planner.reporting.svg import Scale
from planner.reporting.value_formats import classify_concentration

# The y coordinates of the plot area in a drawing of the default size.
PLOT_TOP, PLOT_BOTTOM = 10, 192
ARROWHEAD_CAPTION = "An arrowhead marks an interval that runs past the end of the ladder."
# In character cells.
_MAX_NAME_WIDTH = 16


def build_interval_axis(result: OdorantResult) -> IntervalAxis:
    """Return the concentration axis on which the intervals of `result` are drawn."""
    return IntervalAxis(result.odorant.ends, (float(result.chart_axis[0]), float(result.chart_axis[-1])))


def build_interval_bar(result: OdorantResult, estimate: Estimate) -> IntervalBar:
    """Return `estimate` as a bar against the ladder of `result`."""
    return IntervalBar(
        value=estimate.threshold,
        lower=estimate.lower,
        upper=estimate.upper,
        is_value_in_range=estimate.range == "within",
        extends_below=classify_concentration(estimate.lower, result.odorant.ends) == "below",
        extends_above=classify_concentration(estimate.upper, result.odorant.ends) == "above",
    )


def build_concentration_scale(result: OdorantResult, start: float, end: float) -> Scale:
    """Return a scale from the log10 concentrations of the charts of `result` to the coordinates `start`..`end`."""
    return Scale(*build_interval_axis(result).log10_range, start, end)


def format_threshold_label(result: OdorantResult) -> str:
    """Return the label of a threshold axis, with the unit and any non-default definition."""
    qualifier = "" if result.definition.is_default else f" at {result.definition.name}"
    return f"Threshold{qualifier} ({result.odorant.unit})"


def truncate_name(name: str) -> str:
    """Return `name`, without its middle if it is too long. Names with a common prefix differ at the end."""
    if cell_len(name) <= _MAX_NAME_WIDTH:
        return name
    half_length = _MAX_NAME_WIDTH * len(name) // cell_len(name) // 2
    return f"{name[:half_length]}…{name[len(name) - half_length + 1 :]}"


def describe_chart_subset(result: OdorantResult) -> str:
    """Return a clause for a caption if only some panellists are charted, and otherwise ""."""
    charted_count, total_count = sum(person.chart is not None for person in result.panellists), len(result.panellists)
    return f", for {charted_count} of {total_count:,} people taken evenly" if charted_count < total_count else ""
