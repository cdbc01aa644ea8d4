"""Formats thresholds as steps of a kit. Step 1 is the strongest, so a threshold above the ladder is below step 1."""

from planner.analysis.kit_steps import StepInterval, get_step_count
from planner.config.settings import Odorant


def format_step(odorant: Odorant, step: float, ladder_range: str = "within") -> str:
    """Return `step` to one decimal, or as '< 1' or '> 16' if it or `ladder_range` is beyond the kit `odorant`."""
    step_count = get_step_count(odorant)
    if ladder_range == "above" or (ladder_range == "within" and step < 1 - 1e-9):
        return "< 1"
    return f"> {step_count}" if ladder_range == "below" or step > step_count + 1e-9 else f"{step:.1f}"


def format_step_interval(odorant: Odorant, steps: StepInterval) -> str:
    """Return the bounds of `steps` as '6.2 to 9.1', or as one bound if both are beyond the same end of `odorant`."""
    lower, upper = format_step(odorant, steps.lower), format_step(odorant, steps.upper)
    return lower if lower == upper and lower[0] in "<>" else f"{lower} to {upper}"


def format_staircase_score(score: float | None) -> str:
    """Return `score`, a multiple of a quarter, to two decimals; "" for None."""
    return "" if score is None else f"{score:.2f}"


def describe_kit_range(odorant: Odorant, ladder_range: str) -> str:
    """Return a predicate for a threshold whose `ladder_range` is beyond the kit `odorant`; "" if it is 'within'."""
    if ladder_range == "above":
        return "did not reliably smell even the strongest step (1), so the kit cannot measure a threshold"
    if ladder_range == "below":
        return f"smelled even the weakest step ({get_step_count(odorant)}), so the threshold lies beyond the kit"
    return ""
