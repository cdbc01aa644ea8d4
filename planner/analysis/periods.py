"""Periods that select part of a study's trials: a range of sessions, a range of dates, or both."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from planner.analysis.occasions import get_occasions
from planner.domain.trial import PanellistSessionKey, Trial
from planner.errors import InvalidInputError, NotFoundError
from planner.formatting import format_count, format_list
from planner.hints import format_parameter
from planner.storage.repository import Study
from planner.tabular.dates import parse_date


class SessionRange(NamedTuple):
    """Sessions `first` to `last`, counted from 1. With no `last`, all from `first` on."""

    first: int
    last: int | None

    def contains_session(self, number: int) -> bool:
        """Return whether the session `number` lies in the range."""
        return self.first <= number and (self.last is None or number <= self.last)

    def __str__(self) -> str:
        """Return the range in the syntax of `parse_session_range`."""
        return str(self.first) if self.first == self.last else f"{self.first}-{self.last or ''}"

    @property
    def name(self) -> str:
        """The range in words: 'session 3', 'sessions 1 to 4' or 'sessions 5 onward'."""
        if self.first == self.last:
            return f"session {self.first}"
        return f"sessions {self.first} " + ("onward" if self.last is None else f"to {self.last}")


def parse_session_range(text: str) -> SessionRange:
    """Return the range that `text` names, such as '3', '1-4' or '5-', or raise `InvalidInputError`."""
    if match := re.fullmatch(r"\s*(\d{1,6})\s*(?:(-|\u2013|to|\.\.|:)\s*(\d{1,6})?)?\s*", text):
        first_text, separator, last_text = match.groups()
        first = int(first_text)
        last = int(last_text) if last_text else None
        if not separator:
            last = first
        if first >= 1 and (last is None or first <= last):
            return SessionRange(first, last)
    raise InvalidInputError(
        f"{format_parameter('sessions', text)}: give one session, such as 3, or a rising range, such as 1-4, or 5- "
        "for the fifth onward. Sessions are counted from 1.",
        "invalid_session_range",
        text=text,
    )


def enumerate_panellist_sessions(trials: Iterable[Trial]) -> Iterator[tuple[int, list[Trial]]]:
    """Yield (ordinal, trials) for each individual session. `trials` are in the order of `Study.get_included_trials`.

    The ordinal counts a panellist's sessions of one odorant from 1. It is 0 if every trial was skipped.
    """
    for _, panellist_trials in groupby(trials, attrgetter("odorant", "panellist")):
        answered_count = 0
        for _, group in groupby(panellist_trials, attrgetter("cohort", "session")):
            session_trials = list(group)
            is_answered = any(trial.correct is not None for trial in session_trials)
            answered_count += is_answered
            yield (answered_count if is_answered else 0), session_trials


@dataclass(frozen=True)
class Period:
    """A filter on trials, which must meet every given condition. `since` and `until` are inclusive, as YYYY-MM-DD.

    `sessions` selects occasions (see `occasions`), or with `count_per_panellist` each panellist's session ordinals.
    """

    sessions: SessionRange | None = None
    since: str | None = None
    until: str | None = None
    count_per_panellist: bool = False

    @classmethod
    def from_text(
        cls, sessions: str | None, since: str | None, until: str | None, count_per_panellist: bool = False
    ) -> Period:
        """Return the period that a user's `sessions`, `since` and `until` name, or raise `InvalidInputError`."""
        if count_per_panellist and sessions is None:
            sessions_hint = format_parameter("sessions")
            raise InvalidInputError(
                f"{format_parameter('count_per_panellist')} changes how {sessions_hint} counts. Give {sessions_hint} "
                "too, or leave it out.",
                "missing_session_range",
            )
        period = cls(
            None if sessions is None else parse_session_range(sessions),
            parse_date(since, "since"),
            parse_date(until, "until"),
            count_per_panellist,
        )
        if period.since and period.until and period.since > period.until:
            raise InvalidInputError(
                f"{format_parameter('since', period.since)} is after {format_parameter('until', period.until)}. "
                "Swap them.",
                "reversed_dates",
                since=period.since,
                until=period.until,
            )
        return period

    @property
    def has_dates(self) -> bool:
        """Whether the period has a first or a last day."""
        return bool(self.since or self.until)

    @property
    def name(self) -> str:
        """The period in words, or "" for the whole study."""
        days = [self.since and f"from {self.since}", self.until and f"until {self.until}"]
        return " ".join(filter(None, [self.sessions and self.sessions.name, *days]))

    @property
    def file_label(self) -> str:
        """The period as part of a file name."""
        return self.name.replace(" ", "-") + ("-per-panellist" if self.count_per_panellist else "")

    def has_overlap(self, other: Period) -> bool:
        """Return whether a trial could lie both in this period and in `other`."""
        first, second = self.sessions, other.sessions
        if first and second and not (first.contains_session(second.first) or second.contains_session(first.first)):
            return False
        return max(self.since or "", other.since or "") <= min(self.until or "9999", other.until or "9999")

    def restrict_to_period(self, other: Period) -> Period:
        """Return this period narrowed to the dates of `other`, and to its sessions if this period names none."""
        return replace(
            self,
            sessions=self.sessions or other.sessions,
            since=max(filter(None, [self.since, other.since]), default=None),
            until=min(filter(None, [self.until, other.until]), default=None),
            count_per_panellist=self.count_per_panellist or other.count_per_panellist,
        )

    def select_answers(self, study: Study, odorant: str) -> list[Trial]:
        """Return the included trials of `odorant` that lie in the period."""
        answers = study.get_included_trials(odorant)
        if self.sessions:
            numbers = self._get_session_numbers(study, odorant, answers)
            answers = [
                trial for trial in answers if self.sessions.contains_session(numbers[trial.panellist_session_key])
            ]
        return self._filter_by_date(answers)

    def select_excluded_trials(self, study: Study, odorant: str) -> list[Trial]:
        """Return the excluded trials of `odorant` that lie in the period.

        An excluded session has no ordinal, so with `count_per_panellist` only dates narrow the result.
        """
        trials = [
            trial
            for trial in study.trials_by_odorant.get(odorant, [])
            if trial.excluded or trial.panellist in study.excluded_panellists
        ]
        if self.sessions and not self.count_per_panellist:
            occasions = get_occasions(study, odorant)
            trials = [trial for trial in trials if self.sessions.contains_session(occasions[trial.session_key])]
        return self._filter_by_date(trials)

    def describe_renumbering(self, study: Study, odorant: str) -> list[str]:
        """Return a sentence on the selected sessions of `odorant` that are stored under another number, if any."""
        if not self.sessions or self.count_per_panellist:
            return []
        renumbered = [
            f"session {key.session} of cohort {key.cohort} counts as session {occasion}"
            for key, occasion in get_occasions(study, odorant).items()
            if key in study.trials_by_session and key.session != occasion and self.sessions.contains_session(occasion)
        ]
        rule = "counts regular sessions, and a make-up counts with the regular session before it"
        note = f"{format_parameter('sessions')} {rule}. For {odorant}, stored {format_list(renumbered)}."
        return [note] if renumbered else []

    def reject_if_empty(self, study: Study, odorants: Iterable[str]) -> None:
        """Raise `NotFoundError` if the `odorants` have answers, but none in the period."""
        days: set[str] = set()
        numbers: set[int] = set()
        for odorant in odorants:
            if any(trial.correct is not None for trial in self.select_answers(study, odorant)):
                return
            answered = [trial for trial in study.get_included_trials(odorant) if trial.correct is not None]
            days.update(trial.date for trial in answered if trial.date)
            numbers.update(self._get_session_numbers(study, odorant, answered).values())
        if not numbers:
            return
        if self.has_dates and not days:
            raise NotFoundError(
                "A range of dates needs dated answers, and no stored answer has a date. Use "
                f"{format_parameter('sessions')}.",
                "no_dated_answers",
            )
        available = (
            f"nobody has sat more than {format_count(max(numbers), 'session')}"
            if self.count_per_panellist
            else f"the sessions with answers are {format_list(sorted(numbers))}"
        )
        dated = f", and the dated ones run from {min(days)} to {max(days)}" if days else ""
        raise NotFoundError(
            f"The period ({self.name}) holds no answers: {available}{dated}. Widen it.",
            "empty_period",
            period=self.name,
            sessions=sorted(numbers),
        )

    def _get_session_numbers(self, study: Study, odorant: str, answers: list[Trial]) -> dict[PanellistSessionKey, int]:
        """Return the number that `sessions` is matched against, for each individual session among `answers`."""
        if self.count_per_panellist:
            return {trials[0].panellist_session_key: number for number, trials in enumerate_panellist_sessions(answers)}
        occasions = get_occasions(study, odorant)
        return {trial.panellist_session_key: occasions[trial.session_key] for trial in answers}

    def _filter_by_date(self, trials: list[Trial]) -> list[Trial]:
        """Return the `trials` from `since` to `until`. An undated trial lies in no range of dates."""
        if not self.has_dates:
            return trials
        first, last = self.since or "0000", self.until or "9999"
        return [trial for trial in trials if first <= trial.date <= last]


def parse_date_range(text: str) -> Period:
    """Return the period that `text` names, as FIRST..LAST, FIRST.. or ..LAST, or raise `InvalidInputError`."""
    ends, prefix = [end.strip() for end in text.split("..")], format_parameter("period", text)
    if len(ends) != 2 or not any(ends):
        message = f"{prefix}: give the first and last day, such as 2027-01-01..2027-01-31. One end may be left out."
        raise InvalidInputError(message, "invalid_date_range", text=text)
    since, until = (parse_date(end or None, "period") for end in ends)
    if since and until and since > until:
        message = f"{prefix}: the first day is after the last. Write it as {until}..{since}."
        raise InvalidInputError(message, "reversed_dates", since=since, until=until)
    return Period(since=since, until=until)
