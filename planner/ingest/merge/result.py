"""The result of the merge stage, and the notes that summarize it."""

from collections import Counter
from dataclasses import dataclass, field

from planner.domain.plan import format_session_label
from planner.domain.trial import SessionKey, Trial, TrialKey
from planner.formatting import format_count, format_list
from planner.hints import format_action
from planner.ingest.merge.conflicts import format_amend_hint
from planner.storage.audit_log import Change
from planner.storage.exclusions import get_include_parameters


@dataclass
class SessionCounts:
    """The numbers of one session's incoming trials, by outcome. The field names are keys of the JSON output."""

    added: int = 0
    unchanged: int = 0
    # Trials with no answer, including those of absent panellists.
    missing: int = 0
    amended: int = 0
    # How many of `added` are stored as excluded.
    excluded: int = 0
    absent: list[str] = field(default_factory=list)


@dataclass
class MergeResult:
    """What the incoming trials change in a study. Nothing has been written yet."""

    sessions: dict[SessionKey, SessionCounts] = field(default_factory=dict)
    # Every incoming trial, whether it is new or not.
    trials: list[Trial] = field(default_factory=list)
    # The trials to add or replace; and all trials of their cohorts before the merge.
    updated: dict[TrialKey, Trial] = field(default_factory=dict)
    previous: dict[TrialKey, Trial] = field(default_factory=dict)
    # The trials in `updated` that gain an answer.
    answered_keys: list[TrialKey] = field(default_factory=list)
    # Amendments, for the audit log.
    changes: list[Change] = field(default_factory=list)
    # Notes on single sources and sittings, in the order of merging.
    notes: list[str] = field(default_factory=list)
    # Stored trials whose amendment prevailed over an incoming answer.
    superseded: list[Trial] = field(default_factory=list)
    # Stored answers that an amending import retained, although its trials have none.
    retained_answers: list[Trial] = field(default_factory=list)
    # Stored dates that were retained, although the incoming ones differ.
    retained_dates: dict[SessionKey, str] = field(default_factory=dict)

    def describe_outcome(self, amend_reason: str | None) -> list[str]:
        """Return notes on what was retained or stored as excluded. `amend_reason` goes into a suggested amendment."""
        notes = []
        if self.superseded:
            notes.append(
                f"The sheet still has answers that were amended. "
                f"The amendments stand: {_format_trials(self.superseded)}."
            )
        if retained := self.retained_answers:
            example = format_action("amend", **retained[0].key._asdict(), correct="skipped", reason=amend_reason)
            notes.append(
                "The sheet has no answer for these trials, and their stored answers were kept: "
                f"{_format_trials(retained)}. To remove one, type skipped in its cell, or amend it, as with: {example}"
            )
        excluded = (trial for trial in self.updated.values() if trial.excluded and trial.correct is not None)
        for include_options, trial_count in Counter(map(get_include_parameters, excluded)).items():
            scope = ", ".join(f"{name} {value}" for name, value in include_options)
            notes.append(
                f"Stored as excluded, and so left out of every analysis: {format_count(trial_count, 'trial')} "
                f"({scope}). To reverse that exclusion: "
                f"{format_action('include', **dict(include_options), reason='REASON')}"
            )
        for key, date in self.retained_dates.items():
            notes.append(
                f"{format_session_label(*key)} stays dated {date}. To give it the new date, add {format_amend_hint()}."
            )
        return notes


def _format_trials(trials: list[Trial]) -> str:
    return format_list((f"{trial.panellist}'s trial {trial.trial} of session {trial.session}" for trial in trials), 6)
