"""The occasion of each stored session: the number by which a range of sessions selects it.

A make-up takes a stored session number of its own, so stored numbers can run ahead of a cohort's regular sessions.
"""

from collections import Counter
from collections.abc import Collection
from statistics import median_high

from planner.domain.trial import SessionKey
from planner.storage.repository import Study


def get_occasions(study: Study, odorant: str) -> dict[SessionKey, int]:
    """Return the occasion, from 1, of every session of `odorant` that has stored trials or a plan.

    A session from a table that no plan produced keeps its number. A regular planned session follows the occasion
    before it, and a make-up shares that occasion. Absences and exclusions change no occasion.
    """
    occasions = {}
    for cohort in study.cohorts:
        occasion = 0
        attendance = Counter(
            {name: 0 for name, current_cohort in study.cohort_by_panellist.items() if current_cohort == cohort}
        )
        for number in study.get_session_numbers(cohort, odorant):
            key = SessionKey(cohort, odorant, number)
            plan, trials = study.plans_by_session.get(key), study.trials_by_session.get(key, [])
            if plan is None and not any(trial.tray or trial.plan_id for trial in trials):
                occasion = number
            elif plan is not None and plan.is_make_up is not None:
                occasion += not plan.is_make_up
            else:
                panellists = [
                    study.normalize_panellist(record.panellist) for record in (plan.trays if plan else trials)
                ]
                occasion += not _are_behind_cohort(panellists, attendance)
            occasions[key] = max(occasion, 1)
            attendance.update({trial.panellist for trial in trials if trial.correct is not None})
    return occasions


def _are_behind_cohort(panellists: Collection[str], attendance: Counter[str]) -> bool:
    """Return whether all `panellists` have sat fewer sessions than the median of the cohort's `attendance`.

    This identifies a make-up whose plan was deleted or does not record its kind.
    """
    median_count = median_high(attendance.values() or [0])
    return all(attendance[name] < median_count for name in panellists)
