"""Detects sessions that score at or below the guess rate, and words the warnings about them."""

import math
from collections.abc import Container, Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from planner.config.settings import Odorant
from planner.domain.plan import format_session_label
from planner.domain.protocols import GUESS_RATES
from planner.domain.trial import SessionKey, Trial
from planner.hints import format_action, format_action_name
from planner.inference.diagnostics import guessing
from planner.inference.diagnostics.guessing import Response

AT_GUESS_RATE, BELOW_GUESS_RATE = "chance", "below-chance"
_MAX_WARNING_COUNT = 5
LOW_SCORE_CAUSES = (
    "Guessing alone scores more in a forced choice, so these may be yes/no answers, or the protocol or "
    "the answer key may be wrong."
)


class LowScoreSession(NamedTuple):
    """A session whose `flag` is `AT_GUESS_RATE` or `BELOW_GUESS_RATE`, and its score."""

    key: SessionKey
    flag: str
    correct_count: int
    trial_count: int


def get_responses(trials: Iterable[Trial]) -> list[Response]:
    """Return the answered `trials` as responses."""
    return [
        _get_response(trial.concentration, trial.correct, trial.protocol)
        for trial in trials
        if trial.correct is not None
    ]


@lru_cache(maxsize=1024)
def _get_response(concentration: float, is_correct: bool, protocol: str) -> Response:
    return Response(math.log10(concentration), is_correct, GUESS_RATES[protocol])


def is_below_guess_rate(trials: Sequence[Trial]) -> bool:
    """Return whether `trials` score far below the guess rate, in total or at the weaker concentrations."""
    return guessing.has_low_score(get_responses(trials)) or is_inconsistent_with_forced_choice(trials)


def find_low_score_sessions(trials: Iterable[Trial], odorant: Odorant) -> list[LowScoreSession]:
    """Return the sessions among one odorant's `trials` that are no better than guessing or far below it, sorted.

    A kit has none, because its session numbers are each person's own; `kit_checks` groups its trials by date instead.
    """
    if odorant.kit:
        return []
    sessions = group_by_session(trials)
    responses: dict[SessionKey, dict[str, list[Response]]] = {key: {} for key in sorted(sessions)}
    for key, session_trials in sessions.items():
        for trial, response in zip(session_trials, get_responses(session_trials), strict=True):
            responses[key].setdefault(trial.panellist, []).append(response)
    lowest, highest = map(math.log10, odorant.ends)
    flags = dict.fromkeys(guessing.find_guessed_sessions(responses, (lowest, highest)), AT_GUESS_RATE)
    flags |= {key: BELOW_GUESS_RATE for key, session_trials in sessions.items() if is_below_guess_rate(session_trials)}
    return [
        LowScoreSession(key, flag, sum(bool(trial.correct) for trial in sessions[key]), len(sessions[key]))
        for key, flag in sorted(flags.items())
    ]


def describe_invalid_answers(
    trials: Sequence[Trial], odorant: Odorant, study_directory: Path | None = None
) -> str | None:
    """Return why the `trials` of `odorant` cannot be forced-choice answers, or None if they can.

    One session is enough, unless it has a single panellist, who gets a flag instead, as everyone does with a kit. The
    suggested action names `study_directory`, unless that is None.
    """
    sessions = {} if odorant.kit else group_by_session(trials)
    invalid_keys = [
        key
        for key, session_trials in sorted(sessions.items())
        if len({trial.panellist for trial in session_trials}) > 1 and is_inconsistent_with_forced_choice(session_trials)
    ]
    if invalid_keys and len(invalid_keys) < len(sessions):
        return (
            f"Answers are far below chance in {format_session_label(*invalid_keys[0])}. {LOW_SCORE_CAUSES} "
            "To leave that session out, run: "
            f"{_format_exclude_command(invalid_keys[0], BELOW_GUESS_RATE, study_directory)}"
        )
    if is_inconsistent_with_forced_choice(trials):
        return f"Answers to {trials[0].odorant} are far below chance at some concentrations. {LOW_SCORE_CAUSES}"
    return None


def get_low_score_warnings(
    trials: Sequence[Trial], odorant: Odorant, keys: Container[SessionKey], study_directory: Path | None
) -> list[str]:
    """Return a warning for each session in `keys` that is at or below the guess rate.

    `trials` are all those of `odorant`. `study_directory` is as in `describe_invalid_answers`.
    """
    flagged = find_low_score_sessions(trials, odorant)
    warnings = [_format_warning(session, study_directory) for session in flagged if session.key in keys]
    if (omitted_count := len(warnings) - _MAX_WARNING_COUNT) > 1:
        warnings[_MAX_WARNING_COUNT:] = [
            f"{omitted_count:,} more such sessions are listed by {format_action_name('posterior')}."
        ]
    if all(session.flag != BELOW_GUESS_RATE for session in flagged):
        warnings += filter(None, [describe_invalid_answers(trials, odorant, study_directory)])
    return warnings


def find_unconfirmed_sessions(trials: Iterable[Trial]) -> set[SessionKey]:
    """Return the sessions among `trials` after which their cohort has had no session above the guess rate."""
    sessions = group_by_session(trials)
    last_confirmed = {
        key.cohort: key.session
        for key in sorted(sessions)
        if guessing.is_above_guess_rate(get_responses(sessions[key]))
    }
    return {key for key in sessions if key.session >= last_confirmed.get(key.cohort, 0)}


def is_inconsistent_with_forced_choice(trials: Iterable[Trial]) -> bool:
    """Return whether `trials` are too far below the guess rate to be forced-choice answers.

    A circled code is a forced choice by construction, so only answers that were scored elsewhere are tested.
    """
    return guessing.is_inconsistent_with_forced_choice(
        get_responses(trial for trial in trials if not trial.chosen_position)
    )


def group_by_session(trials: Iterable[Trial]) -> dict[SessionKey, list[Trial]]:
    """Return the answered `trials` of each session."""
    sessions: dict[SessionKey, list[Trial]] = {}
    for trial in trials:
        if trial.correct is not None:
            sessions.setdefault(trial.session_key, []).append(trial)
    return sessions


def _format_warning(session: LowScoreSession, study_directory: Path | None) -> str:
    score = f"{session.correct_count:,} of {session.trial_count:,} correct"
    finding = f"is no better than guessing ({score}). The stock may be dead, or the answer key or the ladder wrong."
    if session.flag == BELOW_GUESS_RATE:
        finding = f"is far below chance at some or all concentrations ({score} in all). {LOW_SCORE_CAUSES}"
    return (
        f"The score of {format_session_label(*session.key)} {finding} Check this before making more solutions. If the "
        f"session was faulty, leave it out with: {_format_exclude_command(session.key, session.flag, study_directory)}"
    )


def _format_exclude_command(key: SessionKey, flag: str, study_directory: Path | None) -> str:
    reason = "far below chance" if flag == BELOW_GUESS_RATE else "no better than guessing"
    return format_action(
        "exclude", cohort=key.cohort, odorant=key.odorant, session=key.session, reason=reason, study=study_directory
    )
