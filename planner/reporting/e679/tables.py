"""The E679 report's tables. A BET is a best-estimate threshold."""

from typing import TYPE_CHECKING

from planner.analysis.e679.bets import OdorantBets, PooledProportions, ScoredBlock
from planner.analysis.e679.series import Series
from planner.domain.units import DILUTION
from planner.formatting import format_concentration
from planner.reporting.document import Span, StepColumns, Table, Text
from planner.reporting.e679.text import format_value

if TYPE_CHECKING:
    from planner.analysis.e679.expected_error import ExpectedError
    from planner.analysis.e679.simulated_error import SimulatedErrors

RESPONSE_LEGEND = "(+ right, 0 wrong, ? missing)"
_RESPONSE_SYMBOLS = {True: "+", False: "0", None: "?"}
_SERIES_LABELS = {"study": "This study's", "served": "As served", "given": "Given", "best": "Best"}
_METHOD_LABELS = {"planner": "Planner", "study": "E679, this study's series", "best": "E679, best series"}


def build_response_table(bets: OdorantBets, series: Series) -> Table:
    """Return the standard's table of + and 0 for `series`: one row per block, and one column per step."""
    step_indices = range(2, 2 + len(series))
    return Table(
        ["Panellist", "Session", *map(format_value, series), "BET", "Flags"],
        [_build_response_row(block, bets.has_negative_trend) for block in bets.blocks_by_series[series]],
        right_aligned=[1, step_indices.stop],
        has_row_headers=True,
        special_columns=StepColumns(step_indices, f"Series {RESPONSE_LEGEND}"),
    )


def build_panellist_table(bets: OdorantBets) -> Table | None:
    """Return each panellist's BET, or None if there are none or if the response table already gives them all."""
    if bets.has_negative_trend or all(person.series_count == len(person.blocks) == 1 for person in bets.panellists):
        return None
    has_last_miss = bets.nonstandard_block_count > 0
    header = ["Panellist", "Series", "BET", *(["Blocks", "Last miss (not E679)"] if has_last_miss else []), "Flags"]
    rows = [
        [
            person.name,
            str(person.series_count),
            format_value(person.bet),
            *([str(len(person.blocks)), format_value(person.last_miss)] if has_last_miss else []),
            ", ".join(person.flags),
        ]
        for person in bets.panellists
    ]
    return Table(header, rows, right_aligned=range(1, len(header) - 1))


def build_pooled_table(pooled: PooledProportions, unit: str) -> Table:
    """Return the `pooled` answers at each step, whose concentrations are in `unit`."""
    steps = zip(
        pooled.concentrations, pooled.correct_counts, pooled.answer_counts, pooled.detected_proportions, strict=True
    )
    rows = [
        [format_value(concentration), str(correct_count), str(answer_count), f"{proportion:.0%}"]
        for concentration, correct_count, answer_count, proportion in steps
    ]
    header = ["Dilution" if unit == DILUTION else "Concentration", "Correct", "Answers", "Detected"]
    return Table(header, rows, right_aligned=range(4))


def build_error_table(expected: ExpectedError, unit: str) -> Table:
    """Return the `expected` error of each rated series, whose concentrations are in `unit`."""
    rows = [
        [
            _SERIES_LABELS[series.kind],
            " to ".join(format_concentration(series.concentrations[index], 3) for index in (0, -1)),
            f"{series.step_factor:.3g}",
            f"{series.error.bias:+.4f}",
            f"{series.error.rms_bias:.4f}",
            f"{series.error.variance:.4f}",
            f"{series.error.rmse:.4f}",
        ]
        for series in expected.rated_series
    ]
    header = ["Series", f"Range, {unit}", "Factor", "Bias", "RMS bias", "Variance", "RMSE"]
    return Table(header, rows, right_aligned=range(2, 7))


def build_simulation_table(simulated: SimulatedErrors) -> Table:
    """Return the `simulated` error of each method."""
    rows = [
        [
            _METHOD_LABELS[method],
            f"{score.rmse:.3f}",
            "-" if score.rmse_error is None else f"{score.rmse_error:.3f}",
            f"{score.bias:+.3f}",
            str(score.sessions_needed or f"> {simulated.max_session_count}"),
        ]
        for method, score in simulated.scores.items()
    ]
    return Table(["Method", "RMSE", "Its SE", "Bias", "Sessions to match"], rows, right_aligned=range(1, 5))


def _build_response_row(block: ScoredBlock, is_withheld: bool) -> list[Text]:
    symbols = [
        _RESPONSE_SYMBOLS[response] if index < block.served_step_count else ""
        for index, response in enumerate(block.responses)
    ]
    missing_label = f"missing (or {format_value(block.score.alternative_value)})"
    flags = [] if is_withheld else [missing_label if flag == "missing" else flag for flag in block.flags]
    bet = format_value(None if is_withheld else block.score.value)
    return [block.panellist, str(block.session), *symbols, bet, (Span(", ".join(flags), "flag"),)]
