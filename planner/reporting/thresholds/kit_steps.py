"""The threshold report's sentences, table columns and exported fields that give a kit's results as steps."""

from collections.abc import Sequence
from dataclasses import replace

from planner.analysis.kit_steps import StepInterval, get_step_count
from planner.analysis.thresholds.odorant import OdorantResult
from planner.analysis.thresholds.panellists import PanellistResult
from planner.config.settings import Odorant
from planner.formatting import format_concentration, format_list
from planner.inference.estimates import Estimate
from planner.reporting.document import IntervalColumn, Table
from planner.reporting.export import Record
from planner.reporting.step_formats import (
    describe_kit_range,
    format_staircase_score,
    format_step,
    format_step_interval,
)
from planner.reporting.thresholds.columns import STEP_COLUMNS


def build_step_fields(odorant: Odorant, threshold: float, lower: float, upper: float) -> Record:
    """Return the `STEP_COLUMNS` of a `threshold` and its bounds, or no fields if `odorant` is not a kit."""
    if not odorant.kit:
        return {}
    return dict(zip(STEP_COLUMNS, StepInterval.from_concentrations(odorant, threshold, lower, upper), strict=True))


def build_kit_fields(odorant: Odorant, estimate: Estimate, staircase_score: float | None) -> Record:
    """Return the `KIT_COLUMNS` of `estimate` and `staircase_score`, or no fields if `odorant` is not a kit."""
    fields = build_step_fields(odorant, estimate.threshold, estimate.lower, estimate.upper)
    return fields and fields | {"staircase_score": staircase_score}


def insert_step_columns(
    table: Table,
    index: int,
    odorant: Odorant,
    estimates: Sequence[Estimate],
    scores: Sequence[float | None],
    is_compact: bool = True,
) -> Table:
    """Return `table` with `estimates` as steps, and any staircase `scores`; unchanged unless `odorant` is a kit.

    The new columns precede the threshold at `index`, which its interval follows. With `is_compact`, that interval and
    the bars are dropped, so that the table fits a terminal.
    """
    if not odorant.kit:
        return table
    header, cells = ["Step", "95% interval"], [format_step_cells(odorant, estimate) for estimate in estimates]
    if any(scores):
        header.append("Staircase")
        cells = [[*row, format_staircase_score(score)] for row, score in zip(cells, scores, strict=True)]
    tail_index = index + 1 + is_compact
    shift = len(header) - is_compact
    threshold_header = f"{table.header[index]}, {odorant.unit}" if is_compact else table.header[index]
    bars = table.special_columns
    return replace(
        table,
        header=[*table.header[:index], *header, threshold_header, *table.header[tail_index:]],
        rows=[
            [*row[:index], *new_cells, row[index], *row[tail_index:]]
            for row, new_cells in zip(table.rows, cells, strict=True)
        ],
        right_aligned={
            *(column for column in table.right_aligned if column <= index),
            *range(index, index + len(header) + 1),
            *(column + shift for column in table.right_aligned if column >= tail_index),
        },
        special_columns=(
            replace(bars, index=bars.index + shift) if isinstance(bars, IntervalColumn) and not is_compact else None
        ),
    )


def format_step_cells(odorant: Odorant, estimate: Estimate) -> list[str]:
    """Return `estimate` and its interval as steps of the kit `odorant`, such as ['7.5', '6.2 to 9.1']."""
    steps = StepInterval.from_estimate(odorant, estimate)
    return [format_step(odorant, steps.value, estimate.range), format_step_interval(odorant, steps)]


def describe_steps(odorant: Odorant) -> list[str]:
    """Return a sentence that defines the steps of `odorant`, if it is a kit."""
    if not odorant.kit:
        return []
    lowest, highest = (f"{format_concentration(end, 3)} {odorant.unit}" for end in odorant.ends)
    return [
        f"Step 1 is the kit's strongest ({highest}) and step {get_step_count(odorant)} its weakest ({lowest}), so a "
        "higher step is a keener nose."
    ]


def describe_median_step(result: OdorantResult) -> list[str]:
    """Return a sentence on the population's median threshold as a step, if the odorant of `result` is a kit."""
    if not (odorant := result.odorant).kit:
        return []
    steps = StepInterval.from_concentrations(odorant, *result.population.median)
    return [
        f"As a step of the kit, the median of everyone is {format_step(odorant, steps.value)} (95% interval "
        f"{format_step_interval(odorant, steps)})."
    ]


def describe_panellist_step(odorant: Odorant, person: PanellistResult) -> list[str]:
    """Return sentences on the threshold of `person` as a step, and on their staircase score, if `odorant` is a kit."""
    if not odorant.kit:
        return []
    steps = StepInterval.from_estimate(odorant, person.estimate)
    sentences = describe_out_of_range(odorant, [person]) or [
        f"That is step {format_step(odorant, steps.value)} (95% interval {format_step_interval(odorant, steps)})."
    ]
    if person.visit_estimate:
        step, interval = format_step_cells(odorant, person.visit_estimate)
        sentences.append(f"On the day of the latest session, the step was {step} (95% interval {interval}).")
    if person.staircase_score is not None:
        sentences.append(
            f"The staircase score of the latest session is {format_staircase_score(person.staircase_score)}."
        )
    return sentences


def describe_out_of_range(odorant: Odorant, panellists: Sequence[PanellistResult]) -> list[str]:
    """Return a sentence that names the `panellists` beyond each end of `odorant`, if it is a kit."""
    return [
        f"{format_list(names)} {describe_kit_range(odorant, ladder_range)}."
        for ladder_range in ("above", "below")
        if odorant.kit and (names := [person.name for person in panellists if person.estimate.range == ladder_range])
    ]
