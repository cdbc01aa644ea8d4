"""Correcting a stored response, or the concentrations that were served. Each change is logged with its reason.

A concentration is always corrected relative to its planned value (as planned, or as first entered), so repeating a
correction changes nothing.
"""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from planner.config.settings import Odorant
from planner.domain import units
from planner.domain.concentration_corrections import ActualConcentrations, ConcentrationCorrection
from planner.domain.trial import SessionKey, Trial
from planner.errors import InvalidInputError, NotFoundError
from planner.filesystem import FileWrites
from planner.formatting import format_concentration, format_list
from planner.hints import format_parameter
from planner.ingest.answer_key import score_circled_code
from planner.rounding import round_significant
from planner.services.trial_selection import (
    TrialFilter,
    build_ambiguity_error,
    build_replacement_writes,
    find_sessions,
    select_session,
)
from planner.storage.audit_log import Change, EventType, list_trial_changes
from planner.storage.corrections_file import serialize_corrections
from planner.storage.layout import CORRECTIONS_FILE, SETTINGS_FILE
from planner.storage.repository import Study
from planner.storage.transaction import run_transaction
from planner.tabular.cells import parse_response

# A concentration that is further than this factor outside the odorant's range is probably in the wrong unit.
_MAX_RANGE_FACTOR = 1000


class AmendResult(NamedTuple):
    """The `changes` that were logged, which are none if the values were stored already, and `notes` for the user."""

    changes: list[Change]
    notes: list[str]


def amend_trials(
    study_directory: Path | str,
    trial_filter: TrialFilter,
    reason: str,
    *,
    correct: str | None = None,
    answer: str | None = None,
    concentration: float | None = None,
    to: float | None = None,
    scale: float | None = None,
) -> AmendResult:
    """Correct the trials that `trial_filter` selects, log the changes with `reason`, and return them.

    Exactly one of these gives the correction:
    - `correct`: one trial's response, as "1", "0" or "skipped".
    - `answer`: the blinding code that was circled in one trial.
    - `to`: the concentration that was served, in the odorant's unit.
    - `scale`: the ratio of the served concentrations to the planned ones.

    `concentration` limits `to` or `scale` to one solution. A filter with no panellist and no trial corrects the
    session's solutions, for every cohort that shared them and for trials that are ingested later.
    """
    amends_response = (correct, answer) != (None, None)
    amends_concentration = (concentration, to, scale) != (None, None, None)
    if amends_response == amends_concentration or None not in (correct, answer):
        raise InvalidInputError(
            f"Say what to correct, one thing at a time: give one of {format_parameter('correct')}, "
            f"{format_parameter('answer')}, {format_parameter('to')} and {format_parameter('scale')}.",
            "ambiguous_amendment",
        )
    if amends_response:
        _validate_response_filter(trial_filter)
        return run_transaction(
            study_directory, lambda study: _amend_response(study, trial_filter, reason, correct, answer)
        )
    _validate_concentration_arguments(trial_filter, concentration, to, scale)
    return run_transaction(
        study_directory, lambda study: _amend_concentrations(study, trial_filter, reason, concentration, to, scale)
    )


def _validate_response_filter(trial_filter: TrialFilter) -> None:
    if trial_filter.panellist is None or trial_filter.trial is None:
        raise InvalidInputError(
            f"Say whose answer this is, with {format_parameter('panellist')}, {format_parameter('session')} and "
            f"{format_parameter('trial')}.",
            "trial_required",
        )


def _validate_concentration_arguments(
    trial_filter: TrialFilter, concentration: float | None, to: float | None, scale: float | None
) -> None:
    if (to is None) == (scale is None) or not 0 < (to or scale or 0) < math.inf:
        raise InvalidInputError(
            f"Give either {format_parameter('to')} or {format_parameter('scale')}, as a number above zero.",
            "invalid_correction",
            to=to,
            scale=scale,
        )
    if to is not None and concentration is None and (trial_filter.trial is None or trial_filter.panellist is None):
        raise InvalidInputError(
            f"Say what {format_parameter('to')} replaces: a solution ({format_parameter('concentration')}), or a "
            f"trial ({format_parameter('panellist')} and {format_parameter('trial')}).",
            "correction_target_required",
        )


def _amend_response(
    study: Study, trial_filter: TrialFilter, reason: str, correct: str | None, code: str | None
) -> tuple[AmendResult, FileWrites]:
    _, (stored,) = select_session(study, trial_filter)
    try:
        amended = _set_response(stored, correct or "") if code is None else _set_circled_code(study, stored, code)
    except ValueError as error:
        raise InvalidInputError(f"{error}.", "invalid_response", correct=correct, answer=code) from None
    if changes := list_trial_changes(stored, amended):
        original_label = stored.original_response or stored.response_label
        amended = amended._replace(original_response="" if original_label == amended.response_label else original_label)
    writes = study.build_log_writes(changes, reason) | build_replacement_writes(study, {stored: amended})
    return AmendResult(changes, []), writes


def _set_response(trial: Trial, response_text: str) -> Trial:
    is_correct = parse_response(response_text)
    if is_correct == trial.correct:
        return trial
    # An incorrect response does not say which glass was chosen.
    return trial._replace(correct=is_correct, chosen_position=trial.target_position if is_correct else None)


def _set_circled_code(study: Study, trial: Trial, code: str) -> Trial:
    if plan := study.plans_by_session.get(trial.session_key):
        for tray in plan.trays:
            if tray.number == trial.tray:
                if rack_set := next((item for item in plan.rack_sets if item.number == trial.rack_set), None):
                    # The set is scored as a tray that serves it in every trial.
                    tray = tray._replace(
                        block=[rack_set.concentration] * trial.trial,
                        codes=[rack_set.codes] * trial.trial,
                        target_positions=[rack_set.target_position] * trial.trial,
                    )
                return score_circled_code(trial, code.strip(), plan, tray)
    raise ValueError(
        "This answer did not come from an entry sheet. "
        f"Use {format_parameter('correct', 1)} or {format_parameter('correct', 0)}"
    )


def _amend_concentrations(
    study: Study,
    trial_filter: TrialFilter,
    reason: str,
    concentration: float | None,
    to: float | None,
    scale: float | None,
) -> tuple[AmendResult, FileWrites]:
    is_whole_session = trial_filter.panellist is None and trial_filter.trial is None
    if is_whole_session:
        sessions = _select_shared_sessions(study, trial_filter)
    else:
        sessions = dict([select_session(study, trial_filter)])
    odorant = study.settings.odorants[next(iter(sessions)).odorant]
    converted = {trial: study.convert_trial(trial, odorant.unit) for trials in sessions.values() for trial in trials}
    if is_whole_session:
        solutions_by_session = {
            key: _get_session_solutions(study, key, [converted[trial] for trial in trials])
            for key, trials in sessions.items()
        }
        current = {planned: actual for table in solutions_by_session.values() for planned, actual in table.items()}
    else:
        solutions_by_session = {}
        current = {trial.entered_concentration: trial.concentration for trial in converted.values()}
    corrected = {
        planned: to or round_significant(planned * (scale or 1), 12)
        for planned in _select_solutions(current, concentration)
    }
    _validate_range(corrected.values(), odorant)

    session_values = {key: study.get_actual_concentrations(key, odorant.unit) for key in sessions}
    replacements, preserved_trials = {}, []
    for stored, trial in converted.items():
        if (actual := corrected.get(trial.entered_concentration)) is None:
            continue
        if is_whole_session and trial.is_amended_individually:
            preserved_trials.append(trial)
        else:
            session_value = session_values[trial.session_key].get(
                trial.entered_concentration, trial.entered_concentration
            )
            replacements[stored] = trial.amend_concentration(actual, not is_whole_session and actual != session_value)

    changes = [
        Change("", *key, None, EventType.SOLUTION, solutions[planned], actual)
        for key, solutions in solutions_by_session.items()
        for planned, actual in corrected.items()
        if solutions.get(planned, actual) != actual
    ]
    for stored, amended in replacements.items():
        changes += list_trial_changes(converted[stored], amended)
    writes = study.build_log_writes(changes, reason)
    writes |= _build_correction_writes(study, solutions_by_session, corrected, odorant.unit)
    writes |= build_replacement_writes(study, replacements)
    return AmendResult(changes, _describe_amendment(changes, preserved_trials)), writes


def _select_shared_sessions(study: Study, trial_filter: TrialFilter) -> dict[SessionKey, list[Trial]]:
    """Return the stored trials of the session that `trial_filter` selects, and of all that shared its solutions."""
    matches = find_sessions(study, trial_filter)
    key = next(iter(matches))
    plan_ids = plan.joint_plan_ids if (plan := study.plans_by_session.get(key)) else []
    shared_keys = {key, *(other.key for other in study.plans_by_session.values() if other.id in plan_ids)}
    if not matches.keys() <= shared_keys:
        raise build_ambiguity_error(matches)
    return {key: study.trials_by_session.get(key, []) for key in sorted(shared_keys)}


def _get_session_solutions(study: Study, key: SessionKey, trials: list[Trial]) -> ActualConcentrations:
    """Map planned to current concentrations for every solution of the session `key`, in its plan or its `trials`."""
    unit, plan = study.settings.odorants[key.odorant].unit, study.plans_by_session.get(key)
    planned = [trial.entered_concentration for trial in trials]
    if plan and units.get_conversion_factor(plan.unit, unit):
        planned += (units.convert_concentration(value, plan.unit, unit) for value in plan.concentrations)
    served = {trial.entered_concentration: trial.concentration for trial in trials if not trial.is_amended_individually}
    return {value: value for value in planned} | study.get_actual_concentrations(key, unit) | served


def _select_solutions(current: Mapping[float, float], concentration: float | None) -> list[float]:
    """Return the planned values (keys of `current`) that `concentration` identifies; all of them if it is None.

    `concentration` is matched to a planned value or, failing that, to a current one.
    """
    if concentration is None:
        return sorted(current)
    if (match := units.match_planned_concentration(concentration, current)) is not None:
        return [match]
    if (match := units.match_planned_concentration(concentration, current.values())) is not None:
        return [planned for planned, actual in current.items() if actual == match]
    raise NotFoundError(
        f"No solution of {concentration:g} was planned or entered there. Give {format_parameter('concentration')} as "
        f"one of: {format_list(map(format_concentration, sorted(current)), 30)}.",
        "unknown_solution",
        concentration=concentration,
        planned_concentrations=sorted(current),
    )


def _validate_range(concentrations: Iterable[float], odorant: Odorant) -> None:
    for value in concentrations:
        if not odorant.lowest / _MAX_RANGE_FACTOR <= value <= odorant.highest * _MAX_RANGE_FACTOR:
            raise InvalidInputError(
                f"That is over {_MAX_RANGE_FACTOR:,} times outside the range in {SETTINGS_FILE}. "
                f"Give concentrations in {odorant.unit}.",
                "concentration_out_of_range",
                concentration=value,
                unit=odorant.unit,
            )


def _build_correction_writes(
    study: Study, keys: Iterable[SessionKey], corrected: Mapping[float, float], unit: str
) -> FileWrites:
    """Return the corrections file, if it changes when the sessions `keys` get the `corrected` concentrations."""
    corrections = study.concentration_corrections
    for key in keys:
        before = study.get_actual_concentrations(key, unit)
        after = {planned: actual for planned, actual in {**before, **corrected}.items() if planned != actual}
        if after != before:
            plan_id = plan.id if (plan := study.plans_by_session.get(key)) else ""
            corrections = [correction for correction in corrections if correction.owner != (plan_id or key)]
            corrections += sorted(ConcentrationCorrection(*key, plan_id, *pair, unit) for pair in after.items())
    if corrections == study.concentration_corrections:
        return {}
    return {study.directory / CORRECTIONS_FILE: serialize_corrections(corrections)}


def _describe_amendment(changes: list[Change], preserved_trials: list[Trial]) -> list[str]:
    notes = []
    if len(cohorts := dict.fromkeys(change.cohort for change in changes)) > 1:
        notes.append(f"Cohorts {format_list(cohorts)} were served from the same solutions, so all were amended.")
    if preserved_trials:
        labels = format_list(f"{trial.panellist}'s trial {trial.trial}" for trial in preserved_trials)
        notes.append(f"Amended by themselves before, and so left as they are: {labels}.")
    return notes
