"""An index of a study's trials by sitting, which the merge stage updates and session matching reads."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import groupby

from planner.domain.trial import SessionKey, Trial
from planner.storage.repository import Study
from planner.text import normalize_name


class TrialIndex:
    """The trials of `study` in their odorants' current units, and those that this import has merged so far."""

    def __init__(self, study: Study) -> None:
        # Both by (panellist, odorant). The second gives each of their cohorts' highest `Trial.moves`.
        self._sittings: defaultdict[tuple[str, str], dict[SessionKey, list[Trial]]] = defaultdict(dict)
        self._move_counts: defaultdict[tuple[str, str], dict[str, int]] = defaultdict(dict)
        # By (cohort, odorant): the normalized label of each session number that has one.
        self.labels: defaultdict[tuple[str, str], dict[int, str]] = defaultdict(dict)
        for key, session_trials in study.trials_by_session.items():
            odorant = study.settings.odorants.get(key.odorant)
            for panellist, group in groupby(session_trials, lambda trial: trial.panellist):
                trials = [
                    study.convert_trial(trial, odorant.unit) if odorant and trial.unit != odorant.unit else trial
                    for trial in group
                ]
                self.set_sitting(self.get_sitting(panellist, key) + trials)

    def set_sitting(self, trials: list[Trial]) -> None:
        """Index `trials` as the whole of one panellist's part of one session."""
        first = trials[0]
        self._sittings[first.panellist, first.odorant][first.session_key] = trials
        move_counts = self._move_counts[first.panellist, first.odorant]
        move_counts[first.cohort] = max(first.cohort_change_count, move_counts.get(first.cohort, 0))
        if first.session_label:
            self.labels[first.cohort, first.odorant].setdefault(first.session, normalize_name(first.session_label))

    def get_sitting(self, panellist: str, key: SessionKey) -> list[Trial]:
        """Return the trials of `panellist` in the session `key`; [] if there are none."""
        return self._sittings[panellist, key.odorant].get(key, [])

    def get_sittings(self, panellist: str, odorant: str) -> Mapping[SessionKey, list[Trial]]:
        """Return the trials of `panellist` for `odorant`, by session."""
        return self._sittings[panellist, odorant]

    def list_cohorts(self, panellist: str, odorant: str, session: int) -> list[str]:
        """Return the cohorts in which `panellist` has trials for the session numbered `session` of `odorant`."""
        sittings = self._sittings[panellist, odorant]
        return [cohort for cohort in self._move_counts[panellist, odorant] if (cohort, odorant, session) in sittings]

    def compute_move_count(self, panellist: str, key: SessionKey) -> int:
        """Return `Trial.moves` for a new sitting of `panellist` in the session `key`.

        A late sitting sorts before the later sessions of its cohort. Any other sorts after all existing ones.
        """
        move_counts = self._move_counts[panellist, key.odorant]
        if move_counts in ({}, {key.cohort: 0}):
            return 0
        later_counts = [
            trials[0].cohort_change_count
            for other, trials in self._sittings[panellist, key.odorant].items()
            if other.cohort == key.cohort and other.session > key.session
        ]
        if later_counts:
            return min(later_counts)
        move_count, latest_cohort = max((count, cohort) for cohort, count in move_counts.items())
        return move_count + (latest_cohort != key.cohort)
