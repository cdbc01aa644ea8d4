"""The exclusions and amendments that are in effect, found by replaying the audit log.

They restore the columns that a cohort file lacks, because it predates them or because a user has deleted them.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable

from planner.domain import units
from planner.domain.concentration_corrections import ConcentrationCorrection
from planner.domain.trial import OUTCOME_LABELS, SessionKey, Trial, TrialKey
from planner.storage.audit_log import PLAN_PREFIX, Change, EventType
from planner.storage.cohort_file import CohortFile

RESTORABLE_COLUMNS = frozenset({"excluded_with", "nominal", "amended_from", "amended_alone"})

ExclusionTarget = tuple[str, SessionKey | None]
"""(panellist, session). The panellist "" means everyone in the session, and the session None means all sessions."""


class AuditState:
    """The result of replaying the log's `rows`, with the study's `corrections` of concentrations.

    `normalize_row` returns a row with its names in the study's spelling.
    """

    def __init__(
        self,
        rows: Iterable[Change],
        normalize_row: Callable[[Change], Change],
        corrections: Iterable[ConcentrationCorrection],
    ) -> None:
        # The reason of each exclusion that no later inclusion or undo can have removed.
        self.current_exclusions: dict[ExclusionTarget, str] = {}
        # The amendments that no later undo or change of tray can have removed, by session and (panellist, trial).
        self.current_amendments: dict[SessionKey, dict[tuple[str, int], list[Change]]] = {}
        # The current name, by kind ("panellist" or "odorant") and former name.
        self.former_names: dict[tuple[str, str], str] = {}
        self.closed_plan_ids: set[str] = set()

        # These three ignore undo events.
        self._is_excluded_by_target: dict[ExclusionTarget, bool] = {}
        self._amendments_by_trial: defaultdict[TrialKey, list[Change]] = defaultdict(list)
        # The (session, time, new concentration) of each correction of a solution.
        self._solution_events: set[tuple[SessionKey | None, str, str]] = set()

        self._corrections_by_session: defaultdict[SessionKey, list[ConcentrationCorrection]] = defaultdict(list)
        for correction in corrections:
            self._corrections_by_session[correction.key].append(correction)
        for row in rows:
            self._replay_row(normalize_row(row))

    def _replay_row(self, row: Change) -> None:
        session, trial = str(row.session), str(row.trial)
        key = SessionKey(row.cohort, row.odorant, int(session)) if session.isdecimal() else None
        if row.event_type == EventType.EXCLUDED:
            target, is_excluded = (row.panellist, key), _is_true(row.new)
            self._is_excluded_by_target[target] = is_excluded
            self.current_exclusions.pop(target, None)
            if is_excluded:
                self.current_exclusions[target] = row.reason
        elif row.event_type == EventType.RENAMED and not row.cohort:
            self.former_names["panellist" if row.panellist else "odorant", row.old] = row.panellist or row.odorant
        elif key and row.event_type in (EventType.UNDONE, EventType.TRAY):
            self.current_amendments.pop(key, None)
            if row.event_type == EventType.UNDONE:
                self.current_exclusions = {
                    target: reason for target, reason in self.current_exclusions.items() if target[1] != key
                }
        elif row.event_type == EventType.SOLUTION:
            self._solution_events.add((key, row.time, row.new))
        elif row.event_type == EventType.CLOSED:
            update = self.closed_plan_ids.add if _is_true(row.new) else self.closed_plan_ids.discard
            update(row.old.removeprefix(PLAN_PREFIX))
        elif key and trial.isdecimal() and row.event_type != EventType.RETRACTED:
            self._amendments_by_trial[TrialKey(row.panellist, *key, int(trial))].append(row)
            self.current_amendments.setdefault(key, {}).setdefault((row.panellist, int(trial)), []).append(row)

    def has_exclusion(self, panellist: str, key: SessionKey) -> bool:
        """Return whether the log's last entry excludes the session `key` for `panellist`, or with "" as a whole."""
        return self._is_excluded_by_target.get((panellist, key), False)

    def is_excluded(self, panellist: str) -> bool:
        """Return whether the log's last entry excludes `panellist` from all sessions."""
        return self._is_excluded_by_target.get((panellist, None), False)

    def restore_absent_columns(self, file: CohortFile) -> list[Trial]:
        """Return the trials of `file`, with the logged values of the `RESTORABLE_COLUMNS` that it lacks."""
        trials, absent_columns = file.trials, file.absent_columns
        if "excluded_with" in absent_columns and any(self._is_excluded_by_target.values()):
            trials = [
                self.apply_exclusion(trial) if trial.excluded or "excluded" in absent_columns else trial
                for trial in trials
            ]
        if self._amendments_by_trial or self._corrections_by_session:
            trials = [self._restore_amendments(trial, absent_columns) for trial in trials]
        return trials

    def apply_exclusion(self, trial: Trial) -> Trial:
        """Return `trial` marked with the narrowest logged exclusion that covers it; unchanged if there is none."""
        panellist, key = trial.panellist, trial.session_key
        for scope, target in (("sitting", (panellist, key)), ("session", ("", key)), ("panellist", (panellist, None))):
            if self._is_excluded_by_target.get(target):
                return trial._replace(excluded=True, exclusion_scope=scope)
        return trial

    def _restore_amendments(self, trial: Trial, absent_columns: frozenset[str]) -> Trial:
        """Return `trial` with the values that its amendments wrote in `absent_columns`."""
        rows = self._amendments_by_trial.get(trial.key, [])
        concentration_rows = [row for row in rows if row.event_type == EventType.CONCENTRATION]
        if "nominal" in absent_columns:
            candidates = [parse_logged_number(row.old) for row in concentration_rows]
            candidates += [
                correction.planned_concentration
                for correction in self._corrections_by_session.get(trial.session_key, [])
                if units.is_same_concentration(correction.actual_concentration, trial.concentration)
            ]
            if candidates and candidates[0] and not units.is_same_concentration(candidates[0], trial.concentration):
                trial = trial._replace(nominal_concentration=candidates[0])
        if "amended_alone" in absent_columns and concentration_rows and trial.nominal_concentration:
            last_row = concentration_rows[-1]
            is_solution_event = (trial.session_key, last_row.time, last_row.new) in self._solution_events
            trial = trial._replace(is_amended_individually=not is_solution_event)
        if "amended_from" in absent_columns:
            original_response = _find_original_response(trial, rows)
            if original_response != trial.response_label:
                trial = trial._replace(original_response=original_response)
        return trial


def _find_original_response(trial: Trial, rows: list[Change]) -> str:
    """Return the `response_label` that `trial` had before its logged amendments, `rows`."""
    original_values = {row.event_type: row.old for row in reversed(rows)}
    if (position := original_values.get(EventType.CHOSEN_POSITION, "")).isdecimal():
        return f"glass {position}"
    if (correct := original_values.get(EventType.CORRECT)) is not None:
        return OUTCOME_LABELS[_is_true(correct) if correct else None]
    return trial.response_label


def _is_true(text: str) -> bool:
    return parse_logged_number(text) == 1


def parse_logged_number(text: str) -> float | None:
    """Return the number in a cell of the log, which may have a decimal comma; None if `text` is not a number."""
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None
