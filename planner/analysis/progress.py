"""Each cohort's progress: the sessions that its members have attended, and those that remain."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from planner.domain.progress import CohortProgress
from planner.storage.repository import Study


def iter_cohort_progress(study: Study, cohorts: list[str], odorants: list[str]) -> Iterator[CohortProgress]:
    """Yield the progress of each of `cohorts` with each of `odorants`, in that order."""
    target_count, stop_ratio = study.settings.session.count, study.settings.session.stop_ratio
    panellists_by_cohort = defaultdict(list)
    for panellist, cohort in study.cohort_by_panellist.items():
        if panellist not in study.excluded_panellists:
            panellists_by_cohort[cohort].append(panellist)

    @cache
    def find_finished_panellists(odorant: str) -> set[str]:
        if stop_ratio is None:
            return set()
        # Imported late, because it loads numpy.
        from planner.analysis.panel_fits import apply_stopping_rule

        return apply_stopping_rule(study, odorant, stop_ratio)

    for cohort in cohorts:
        for odorant in odorants:
            attended = {name: study.attendance_counts[odorant][name] for name in panellists_by_cohort[cohort]}
            finished_early = [
                name
                for name, session_count in attended.items()
                if 0 < session_count < target_count and name in find_finished_panellists(odorant)
            ]
            remaining = {name: max(target_count - session_count, 0) for name, session_count in attended.items()}
            remaining |= dict.fromkeys(finished_early, 0)
            yield CohortProgress(cohort, odorant, attended, remaining, finished_early)
