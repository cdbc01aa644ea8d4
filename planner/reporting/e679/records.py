"""Converts E679 results into records, which are JSON objects and CSV rows. docs/e679.md defines the keys."""

from planner.analysis.e679.bets import OdorantBets, PooledProportions, ScoredBlock
from planner.analysis.e679.result import E679Result
from planner.reporting.e679.text import describe_methods
from planner.reporting.export import Record
from planner.reporting.simulation.records import build_score_fields

# fmt: off
PANELLIST_COLUMNS = "panellist", "cohort", "odorant", "unit", "series", "bet", "blocks", "last_miss", "flags"
BLOCK_COLUMNS = (
    "panellist", "cohort", "odorant", "unit", "session", "concentrations", "marks",
    "bet", "last_miss", "range", "could_be", "flags", "date",
)
# fmt: on


def build_panellist_records(bets: OdorantBets) -> list[Record]:
    """Return the `PANELLIST_COLUMNS` of each panellist in `bets`."""
    return [
        {
            "panellist": person.name,
            "cohort": person.cohort,
            "odorant": bets.name,
            "unit": bets.unit,
            "series": person.series_count,
            "bet": person.bet,
            "blocks": len(person.blocks),
            "last_miss": person.last_miss,
            "flags": person.flags,
        }
        for person in bets.panellists
    ]


def build_block_records(bets: OdorantBets) -> list[Record]:
    """Return the `BLOCK_COLUMNS` of each block in `bets`."""
    return [_build_block_record(bets, block) for person in bets.panellists for block in person.blocks]


def build_group_record(bets: OdorantBets) -> Record:
    """Return the group's BET and its counts of flags."""
    return {
        "odorant": bets.name,
        "unit": bets.unit,
        "people": len(bets.individual_bets),
        "bet": bets.bet,
        "log10_sd": bets.log10_sd,
        "below": bets.count_flagged_panellists("below"),
        "above": bets.count_flagged_panellists("above"),
        "missing": bets.count_flagged_panellists("missing"),
        "blocks_outside_standard": bets.nonstandard_block_count,
        "pooled": bets.pooled and _build_pooled_record(bets.pooled),
        "methods": describe_methods(bets) or None,
    }


def build_error_records(result: E679Result) -> list[Record]:
    """Return the exact error of each series that `result` rates, if any."""
    if not (expected := result.expected):
        return []
    return [
        {
            "odorant": result.bets.name,
            "unit": result.bets.unit,
            "series": series.kind,
            "concentrations": series.concentrations,
            "factor": series.step_factor,
            "sessions": expected.session_count,
            "under": "panel" if expected.fitted_panellist_count else "prior",
            "bias": series.error.bias,
            "rms_bias": series.error.rms_bias,
            "variance": series.error.variance,
            "rmse": series.error.rmse,
        }
        for series in expected.rated_series
    ]


def build_simulation_records(result: E679Result) -> list[Record]:
    """Return the score of each method that `result` simulated, if any."""
    if not (simulated := result.simulated):
        return []
    return [
        {
            "odorant": result.bets.name,
            "method": method,
            "studies": simulated.study_count,
            "people": simulated.panellist_count,
            **build_score_fields(score),
        }
        for method, score in simulated.scores.items()
    ]


def _build_block_record(bets: OdorantBets, block: ScoredBlock) -> Record:
    record: Record = {
        "panellist": block.panellist,
        "cohort": block.cohort,
        "odorant": bets.name,
        "unit": bets.unit,
        "session": block.session,
        "concentrations": list(block.concentrations),
        # 1 and 0, because Excel would read a cell that starts with + as a formula.
        "marks": [None if response is None else int(response) for response in block.responses],
        "bet": block.score.value if block.is_series else None,
        "last_miss": block.score.value,
        "range": block.score.range,
        "could_be": block.score.alternative_value,
        "flags": block.flags,
        "date": block.date or None,
    }
    if bets.has_negative_trend:
        record |= {"bet": None, "last_miss": None, "range": None, "could_be": None, "flags": []}
    return record


def _build_pooled_record(pooled: PooledProportions) -> Record:
    return {
        "concentrations": pooled.concentrations,
        "correct": pooled.correct_counts,
        "answers": pooled.answer_counts,
        "detected": pooled.detected_proportions,
        "threshold": pooled.threshold,
        "range": pooled.range,
    }
