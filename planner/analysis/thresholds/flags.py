"""Flags that mark suspect answers of a panellist or of a whole session, and what each flag means."""

from collections.abc import Sequence
from typing import NamedTuple

from planner.analysis.guessing_checks import find_low_score_sessions, group_by_session
from planner.analysis.negative_trend import has_negative_trend
from planner.analysis.selection import Selection
from planner.domain.protocols import GUESS_RATES
from planner.domain.trial import Trial
from planner.inference.diagnostics import checks

NEGATIVE_TREND = "falling"
# In the order in which a panellist's flags are listed.
FLAG_DESCRIPTIONS = {
    "changed": "The threshold has changed for good, and is given as it is now. Ask about illness, medicine or smoking.",
    "retest": "The threshold may have changed, but this is not shown yet. Give this person another session.",
    "careless": "Even strong solutions are often missed. The estimate allows for it. Ask for more care.",
    "misfit": "The curve explains these answers badly. Look for a typing slip or mixed-up glasses.",
    "falling": "Answers get worse as the concentration rises. Look for a tired nose, or trays served in reverse.",
    "below-chance": "The score is far below guessing. Check the key and the protocol, and that the choice was forced.",
    "position": "Wrong answers favour one position. Remind the panellist to sniff every glass.",
    "prior": "Own answers say too little so far: the estimate comes from the prior or the panel. Add sessions.",
    "edge": "The likeliest width or threshold is at an end of its grid. Widen that grid under 'prior' in study.yaml.",
    "chance": "The whole session scored no better than guessing. Check the key, the stock and the ladder.",
}


class SessionFlag(NamedTuple):
    """A key of `FLAG_DESCRIPTIONS` that applies to a cohort's whole session, with that session's score."""

    cohort: str
    session: int
    flag: str
    correct_count: int
    trial_count: int


def find_favoured_position(trials: Sequence[Trial]) -> int | None:
    """Return the glass position (from 1) that one panellist's wrong answers favour, or None.

    Only the `trials` of the latest protocol count, because protocols differ in their number of glasses.
    """
    protocol = trials[-1].protocol
    wrong_positions = [
        trial.chosen_position
        for trial in trials
        if trial.correct is False and trial.chosen_position and trial.protocol == protocol
    ]
    return checks.find_favoured_position(wrong_positions, round(1 / GUESS_RATES[protocol]))


def find_session_flags(selection: Selection) -> list[SessionFlag]:
    """Return the flags on the sessions of the cohorts in which the panellists of `selection` sat, sorted by session.

    A kit has none, because people who share a session number did not sit together.
    """
    if selection.odorant.kit:
        return []
    sessions = group_by_session(selection.period_trials)
    low_score_sessions = find_low_score_sessions(selection.period_trials, selection.odorant)
    flagged = [(session.key, session.flag) for session in low_score_sessions]
    # A session of a single panellist is covered by that panellist's flag.
    flagged += [
        (key, NEGATIVE_TREND)
        for key, trials in sessions.items()
        if len({trial.panellist for trial in trials}) > 1 and has_negative_trend(trials)
    ]
    cohorts = {trial.cohort for trial in selection.selected_trials}
    return [
        SessionFlag(
            key.cohort, key.session, flag, sum(bool(trial.correct) for trial in sessions[key]), len(sessions[key])
        )
        for key, flag in sorted(flagged)
        if key.cohort in cohorts
    ]
