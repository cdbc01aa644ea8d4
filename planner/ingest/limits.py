"""Size limits on input, which bound the run time and the memory of an import."""

from planner.errors import LimitExceededError

MAX_BYTES = 20_000_000
"""For each file."""
MAX_ROWS = 200_000
"""For each file, both as rows and as trials."""
MAX_REMARKS = 5_000
"""Headers and rows without answers, for each file."""
MAX_COUNT = 2_000
"""Trials that one row of counts may stand for."""
MAX_SESSION_TRIALS = 2_000
"""Trials of one panellist in one session."""


def create_trial_limit_error(source: object) -> LimitExceededError:
    """Return the error for the file or worksheet `source`, which has more than `MAX_ROWS` trials."""
    message = f"{source}: has more than the limit of {MAX_ROWS:,} trials. Split it into smaller files."
    return LimitExceededError(message, "too_many_trials", limit=MAX_ROWS)
