"""Compares one panellist's incoming trials with those that are stored for the same session.

Session matching uses this to recognize a sheet that was imported before, and the merge stage to apply it.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from planner.domain.trial import Trial
from planner.domain.units import is_same_concentration

type _KeyFunction = Callable[[Trial], Hashable]


class SourceRow(NamedTuple):
    """An incoming `trial`, whose number is 0 if its source gives none, and its `line` in that source."""

    line: int
    trial: Trial


class TrialPair(NamedTuple):
    """An `incoming` trial, its `line`, and the `stored` trial that it corresponds to, or None if it is surplus."""

    line: int
    stored: Trial | None
    incoming: Trial


@dataclass
class Comparison:
    """The incoming trials, classified by their relation to the stored ones."""

    new: list[Trial] = field(default_factory=list)
    # Stored trials that had no answer, with the incoming answer.
    filled: list[Trial] = field(default_factory=list)
    conflicts: list[TrialPair] = field(default_factory=list)
    # Trials that have an answer in neither.
    blank_count: int = 0
    unchanged_count: int = 0
    # Among the unchanged: stored trials that were amended, and whose incoming answer is the original one.
    superseded: list[Trial] = field(default_factory=list)
    # Among the unchanged: stored answers whose incoming trial has none.
    unanswered: list[TrialPair] = field(default_factory=list)

    @property
    def has_changes(self) -> bool:
        """Whether the incoming trials add to or contradict the stored ones."""
        return bool(self.new or self.filled or self.conflicts)

    def add_pair(self, line: int, stored: Trial, incoming: Trial) -> None:
        """Classify `incoming`, from `line`, as a record of the trial `stored`."""
        if not has_same_concentration(stored, incoming):
            self.conflicts.append(TrialPair(line, stored, incoming))
        elif is_superseded(stored, incoming):
            self.unchanged_count += 1
            self.superseded.append(stored)
        elif stored.correct is None and incoming.correct is None:
            self.blank_count += 1
        elif stored.correct is None and not stored.original_response:
            self.filled.append(copy_answer(stored, incoming))
        elif incoming.correct is None:
            self.unchanged_count += 1
            self.unanswered.append(TrialPair(line, stored, incoming))
        elif _has_same_answer(stored, incoming):
            self.unchanged_count += 1
        else:
            self.conflicts.append(TrialPair(line, stored, incoming))


def compare_trials(
    stored: Sequence[Trial],
    rows: Sequence[SourceRow],
    block: Sequence[float] = (),
    series: Mapping[int, str] | None = None,
) -> Comparison:
    """Return the comparison of `rows` with the `stored` trials of the same sitting.

    Unnumbered new trials are numbered, with the help of the planned concentrations `block` and each line's `series`.
    """
    if not all(trial.trial for _, trial in rows):
        if stored:
            return _compare_unordered(stored, rows)
        trials = _sort_unnumbered_trials((series[line] if series else "", trial) for line, trial in rows)
        return Comparison(new=_assign_trial_numbers(trials, block))

    comparison, stored_by_number = Comparison(), {trial.trial: trial for trial in stored}
    for line, trial in rows:
        if trial.trial in stored_by_number:
            comparison.add_pair(line, stored_by_number[trial.trial], trial)
        else:
            comparison.new.append(trial)
    if comparison.conflicts and len(rows) == len(stored) and not stored[0].tray:
        # Trials that arrived without numbers were numbered by rank, so a numbered sheet may order them differently.
        ranks = [trial.with_original_response.unnumbered_sort_key for _, trial in sorted(stored_by_number.items())]
        if ranks == sorted(ranks) and not (unordered := _compare_unordered(stored, rows)).conflicts:
            return unordered
    return comparison


def has_same_concentration(stored: Trial, incoming: Trial) -> bool:
    """Return whether `incoming` has the concentration of `stored`, before or after any amendment."""
    return (
        is_same_concentration(incoming.concentration, stored.concentration)
        or is_same_concentration(incoming.entered_concentration, stored.entered_concentration)
        or is_same_concentration(incoming.concentration, stored.entered_concentration)
    )


def is_superseded(stored: Trial, incoming: Trial) -> bool:
    """Return whether `incoming` still has the answer that an amendment of `stored` replaced."""
    if not stored.original_response or incoming.correct is None or _has_same_answer(stored, incoming):
        return False
    return _has_same_answer(stored.with_original_response, incoming)


def copy_answer(stored: Trial, incoming: Trial) -> Trial:
    """Return `stored` with the answer of `incoming`. A trial that gains its first answer also takes its date."""
    if incoming.procedure:
        stored = stored.copy_live_fields(incoming)
        if incoming.nominal_concentration and incoming.is_amended_individually:
            stored = stored.amend_concentration(incoming.concentration, is_individual=True)
    return stored._replace(
        correct=incoming.correct,
        chosen_position=incoming.chosen_position,
        target_position=incoming.target_position or stored.target_position,
        tray=incoming.tray or stored.tray,
        date=(stored.correct is None and incoming.date) or stored.date or incoming.date,
    )


def _has_same_answer(stored: Trial, incoming: Trial) -> bool:
    positions = stored.chosen_position, incoming.chosen_position
    return stored.correct == incoming.correct and (None in positions or positions[0] == positions[1])


def _sort_unnumbered_trials(trials: Iterable[tuple[str, Trial]]) -> list[Trial]:
    """Return `trials`, given with their series' names, by rank; or series by series, if all have the same levels."""
    by_series: defaultdict[str, list[Trial]] = defaultdict(list)
    for name, trial in trials:
        by_series[name].append(trial)
    all_series = [sorted(series, key=lambda trial: trial.unnumbered_sort_key) for series in by_series.values()]
    if len({tuple(trial.concentration for trial in series) for series in all_series}) > 1:
        return sorted((trial for series in all_series for trial in series), key=lambda trial: trial.unnumbered_sort_key)
    all_series.sort(key=lambda series: [trial.unnumbered_sort_key for trial in series])
    return [trial for series in all_series for trial in series]


def _assign_trial_numbers(trials: list[Trial], block: Sequence[float]) -> list[Trial]:
    """Return `trials` with their numbers in `block` if they are a subsequence of it, and otherwise with 1, 2, 3..."""
    remaining = iter(enumerate(block, 1))
    numbers = [
        next(
            (number for number, planned in remaining if is_same_concentration(trial.entered_concentration, planned)), 0
        )
        for trial in trials
    ]
    if not all(numbers):
        numbers = list(range(1, len(trials) + 1))
    return [trial._replace(trial=number) for trial, number in zip(trials, numbers, strict=True)]


def _compare_unordered(stored: Sequence[Trial], rows: Sequence[SourceRow]) -> Comparison:
    """Compare as multisets. After an amendment, `rows` may have the original or the amended concentrations."""
    comparison = _match_trials(stored, rows, lambda trial: trial.entered_concentration)
    if comparison.conflicts and any(trial.nominal_concentration for trial in stored):
        alternative = _match_trials(stored, rows, lambda trial: trial.concentration)
        if len(alternative.conflicts) < len(comparison.conflicts):
            return alternative
    return comparison


def _match_trials(
    stored: Sequence[Trial], rows: Sequence[SourceRow], get_concentration: Callable[[Trial], float]
) -> Comparison:
    """Pair `rows` with `stored` greedily, in passes from the strictest key to the loosest, to minimize conflicts."""
    levels = sorted(set(map(get_concentration, stored)))

    @cache
    def round_to_level(value: float) -> float:
        index = bisect_left(levels, value * (1 - 1e-5))
        return levels[index] if index < len(levels) and is_same_concentration(value, levels[index]) else value

    def get_level(trial: Trial) -> float:
        return round_to_level(get_concentration(trial))

    def get_outcome(trial: Trial) -> Hashable:
        return get_level(trial), trial.correct

    # Each pass has a key for stored trials and one for incoming trials. The key None never matches.
    passes: list[tuple[_KeyFunction, _KeyFunction]] = [
        (lambda trial: None if trial.original_response else get_outcome(trial), get_outcome),
        (lambda trial: get_outcome(trial.with_original_response), get_outcome),
        (get_outcome, get_outcome),
        (lambda trial: get_level(trial) if trial.correct is None and not trial.original_response else None, get_level),
        (get_level, lambda trial: get_level(trial) if trial.correct is None else None),
        (get_level, get_level),
        (lambda _: True, lambda _: True),
    ]
    comparison = Comparison()
    unpaired_stored, unpaired_rows = (
        dict(enumerate(stored)),
        sorted(rows, key=lambda row: row.trial.unnumbered_sort_key),
    )
    for get_stored_key, get_incoming_key in passes:
        if not (unpaired_stored and unpaired_rows):
            break
        indices_by_key: defaultdict[Hashable, list[int]] = defaultdict(list)
        for index, trial in reversed(unpaired_stored.items()):
            indices_by_key[get_stored_key(trial)].append(index)
        indices_by_key.pop(None, None)
        remaining_rows = []
        for row in unpaired_rows:
            if indices := indices_by_key.get(get_incoming_key(row.trial)):
                comparison.add_pair(row.line, unpaired_stored.pop(indices.pop()), row.trial)
            else:
                remaining_rows.append(row)
        unpaired_rows = remaining_rows
    comparison.conflicts += [TrialPair(line, None, trial) for line, trial in unpaired_rows]
    return comparison
