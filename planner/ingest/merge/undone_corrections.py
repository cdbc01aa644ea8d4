"""Restores the amendments and exclusions of an undone import, when the same answers return to the same session."""

from collections import defaultdict
from functools import cached_property

from planner.domain.trial import PanellistSessionKey, Trial
from planner.storage.repository import Study


class UndoneCorrections:
    """The corrections in the undone imports of `study`, which are read on first use."""

    def __init__(self, study: Study) -> None:
        self._study = study

    def restore_corrections(self, trials: list[Trial]) -> list[Trial]:
        """Return one new sitting's `trials` with their earlier corrections; unchanged unless all answers are equal."""
        undone = self._undone_sittings.get(trials[0].panellist_session_key, {})
        if not undone or set(map(_get_original_values, undone.values())) != set(map(_get_original_values, trials)):
            return trials
        return [self._copy_corrections(undone[trial.trial], trial) for trial in trials]

    def _copy_corrections(self, undone: Trial, trial: Trial) -> Trial:
        if undone.original_response:
            trial = trial._replace(
                correct=undone.correct,
                chosen_position=undone.chosen_position,
                original_response=undone.original_response,
            )
        if undone.is_amended_individually:
            trial = trial.amend_concentration(undone.concentration, is_individual=True)
        if undone.exclusion_scope in ("sitting", "session"):
            trial = self._study.audit_state.apply_exclusion(trial)
        return trial._replace(extra_cells=undone.extra_cells)

    @cached_property
    def _undone_sittings(self) -> dict[PanellistSessionKey, dict[int, Trial]]:
        """The most recently undone trials of each sitting, by trial number."""
        latest: dict[PanellistSessionKey, dict[int, Trial]] = {}
        for path in self._study.history.undone_paths:
            sittings: defaultdict[PanellistSessionKey, dict[int, Trial]] = defaultdict(dict)
            for trial in self._study.read_undone_trials(path).trials:
                sittings[trial.panellist_session_key][trial.trial] = trial
            latest |= sittings
        return latest


def _get_original_values(trial: Trial) -> tuple[object, ...]:
    return (
        trial.trial,
        trial.entered_concentration,
        trial.unit,
        trial.with_original_response.correct,
        trial.target_position,
    )
