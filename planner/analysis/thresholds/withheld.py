"""Detects answers that cannot give a threshold: their accuracy falls with concentration, or is far below guessing."""

from pathlib import Path
from typing import NamedTuple

from planner.analysis.guessing_checks import BELOW_GUESS_RATE, describe_invalid_answers
from planner.analysis.negative_trend import describe_negative_trend, has_negative_trend
from planner.analysis.selection import Selection
from planner.analysis.thresholds.flags import NEGATIVE_TREND, SessionFlag, find_session_flags
from planner.hints import format_action_name


class WithheldSelection(NamedTuple):
    """A selection that gets no estimates. Each of its panellists gets the `flag`, and reports give the `reason`."""

    selection: Selection
    flag: str
    reason: str

    def get_session_flags(self) -> list[SessionFlag]:
        """Return the flags on the selection's sessions, which need no fit."""
        return find_session_flags(self.selection)


def check_selection(selection: Selection, study_directory: Path | None) -> WithheldSelection | None:
    """Return why `selection` gets no estimates, or None if its answers can be fitted.

    Other cohorts' answers are checked too, because they shape the priors. A suggested action names `study_directory`,
    unless that is None.
    """
    name = selection.odorant_name
    # The whole period is checked first, and then the selected cohort's part of it.
    trial_sets = [selection.selected_trials]
    if len(trial_sets[0]) < len(selection.period_trials):
        trial_sets.insert(0, selection.period_trials)
    if any(map(has_negative_trend, trial_sets)):
        reason = (
            f"{describe_negative_trend(name)} So no thresholds are given. Check the sheet: "
            f"{format_action_name('undo')} takes the last one back, to be ingested again with one of those options."
        )
        return WithheldSelection(selection, NEGATIVE_TREND, reason)
    for trials in trial_sets:
        if cause := describe_invalid_answers(trials, selection.odorant, study_directory):
            return WithheldSelection(selection, BELOW_GUESS_RATE, f"No thresholds are given for {name}. {cause}")
    return None
