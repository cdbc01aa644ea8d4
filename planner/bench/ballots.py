"""The text of a ballot. The setting `bench.ballot` can override any part of it."""

from planner.domain.plan import Plan

_METHOD_AND_SENSATION_BY_ROUTE = {
    "sniff": ("sniff the glasses from left to right", "smell"),
    "taste": ("taste the glasses from left to right, and spit each sample out", "flavour"),
}
_DEFAULT_TEXT = {
    "name": "If this is not your name, write yours:",
    "date": "Date",
    "trial": "Trial",
    "tray": "Tray",
    "cohort": "cohort",
    "session": "session",
    "plan": "plan",
}


def get_ballot_text(plan: Plan) -> dict[str, str]:
    """Return the ballot text of `plan`, by its key in `bench.ballot`. "instructions" are those for its route."""
    route = plan.bench.route
    method, sensation = _METHOD_AND_SENSATION_BY_ROUTE[route]
    if plan.protocol == "triangle":
        task = "Two are the same and one is different: circle the code of the odd one."
    elif len(plan.trays[0].codes[0]) == 2:
        task = f"Only one of the two has an added {sensation}: circle its code."
    else:
        task = f"One has an added {sensation} and the others have not: circle the code of the odd one."
    instructions = (
        f"Take the trials in order. In each, {method}. {task} If you cannot tell, guess. "
        "Do not go back to an earlier trial."
    )
    pause, overrides = _describe_pause(route, plan.bench.pause_seconds), plan.bench.ballot
    return {**_DEFAULT_TEXT, "pause": pause, **overrides, "instructions": overrides.get(route, instructions)}


def _describe_pause(route: str, seconds: float) -> str:
    """Return the instruction to pause for `seconds` between trials; "" if `route` then requires nothing."""
    if not seconds:
        return "Rinse with water between trials." if route == "taste" else ""
    duration = f"{seconds:g} {'second' if seconds == 1 else 'seconds'}"
    return f"{'Rinse with water and pause' if route == 'taste' else 'Pause'} for {duration} between trials."
