"""Converts a simulated method's score into a record, for JSON and CSV."""

from typing import TYPE_CHECKING

from planner.reporting.export import Record

if TYPE_CHECKING:
    from planner.simulation.experiment import MethodScore


def build_score_fields(score: MethodScore) -> Record:
    """Return the fields of `score`. Errors are in log10 units."""
    return {
        "rmse": score.rmse,
        "rmse_error": score.rmse_error,
        "bias": score.bias,
        "coverage": score.coverage,
        "group_coverage": score.group_coverage,
        "solutions": score.solutions,
        "sessions": score.sessions,
        "sessions_needed": score.sessions_needed,
    }
