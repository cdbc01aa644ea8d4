"""Which session is planned next, and which panellists attend it."""

from collections import Counter
from collections.abc import Collection, Iterable
from statistics import median_high

from planner.analysis.progress import iter_cohort_progress
from planner.config.settings import SessionMode
from planner.domain.plan import Plan, Tray
from planner.domain.progress import CohortProgress
from planner.storage.queries import list_open_plans, list_unanswered_trays
from planner.storage.repository import Study

type OpenTrayCounts = Counter[tuple[str, str]]
"""The number of trays in open plans, by (panellist, odorant)."""


def is_active_panellist(study: Study, panellist: str) -> bool:
    """Return whether `panellist` is in the panel and is not excluded."""
    return panellist in study.cohort_by_panellist and panellist not in study.excluded_panellists


def needs_plan(study: Study, odorant: str) -> bool:
    """Return whether sessions of `odorant` are planned in advance, which those with a kit are not."""
    return study.settings.get_mode(odorant) is not SessionMode.KIT


def list_all_open_plans(study: Study) -> list[Plan]:
    """Return the open plans of every cohort and odorant."""
    return list_open_plans(study, study.cohorts, list(study.settings.odorants))


def list_tray_holders(study: Study, *plans: Plan) -> list[str]:
    """Return the panellist of each tray in `plans`, in the study's spelling."""
    return [study.normalize_panellist(tray.panellist) for plan in plans for tray in plan.trays]


def list_unanswered_walk_ins(study: Study, plan: Plan) -> list[Tray]:
    """Return the walk-in trays of `plan` that have no stored trials."""
    if not plan.walk_in_recipes:
        return []
    return [tray for tray in list_unanswered_trays(study, plan) if tray.walk_in_number]


def get_plan_progress(study: Study, plan: Plan) -> CohortProgress:
    """Return the progress of the cohort of `plan` with its odorant."""
    return next(iter_cohort_progress(study, [plan.cohort], [plan.odorant]))


def count_open_trays(study: Study, ignored_plan_ids: Collection[str] = ()) -> OpenTrayCounts:
    """Return the number of unanswered trays by panellist and odorant in the open plans, except `ignored_plan_ids`."""
    plans = (plan for plan in list_all_open_plans(study) if plan.id not in ignored_plan_ids)
    return Counter(
        (study.normalize_panellist(tray.panellist), plan.odorant)
        for plan in plans
        for tray in list_unanswered_trays(study, plan)
    )


def list_due_panellists(progress: CohortProgress, open_trays: OpenTrayCounts) -> list[str]:
    """Return the panellists in `progress` who have more sessions remaining than they have `open_trays`."""
    return [
        name for name, remaining in progress.remaining_counts.items() if remaining > open_trays[name, progress.odorant]
    ]


def are_behind_cohort(progress: CohortProgress, panellists: Iterable[str]) -> bool:
    """Return whether all `panellists` have completed fewer sessions than the median of the cohort in `progress`."""
    median_count = median_high(progress.attended_counts.values() or [0])
    return all(progress.attended_counts.get(name, median_count) < median_count for name in panellists)


def is_make_up(study: Study, plan: Plan) -> bool:
    """Return whether `plan` is for only part of its cohort. If it does not record that, its panellists decide."""
    if plan.is_make_up is not None:
        return plan.is_make_up
    return are_behind_cohort(get_plan_progress(study, plan), list_tray_holders(study, plan))


def choose_host_cohort(study: Study, home_cohort: str, odorants: list[str], panellists: Collection[str]) -> str:
    """Return the cohort whose session of one of `odorants` these `panellists` of `home_cohort` attend.

    It is `home_cohort` if that has an open plan. Otherwise it is the cohort whose open plan has their trays. Failing
    that, they join the only open regular session, unless they have missed a session or are their whole cohort.
    """
    open_plans = list_open_plans(study, study.cohorts, odorants)
    if not open_plans or any(plan.cohort == home_cohort for plan in open_plans):
        return home_cohort
    for plan in open_plans:
        if set(panellists) <= set(list_tray_holders(study, plan)):
            return plan.cohort
    home_progress = list(iter_cohort_progress(study, [home_cohort], odorants))
    is_whole_cohort = 1 < len(panellists) == len(home_progress[0].attended_counts)
    regular_plans = [plan for plan in open_plans if not is_make_up(study, plan)]
    hosts = {tuple(plan.joint_plan_ids) or plan.cohort for plan in regular_plans}
    if len(hosts) != 1 or is_whole_cohort or any(are_behind_cohort(progress, panellists) for progress in home_progress):
        return home_cohort
    return regular_plans[0].cohort


def choose_next_session(study: Study, candidates: Iterable[CohortProgress]) -> CohortProgress | None:
    """Return the one of `candidates` whose session is planned next; None if no panellist is due a session.

    Cohorts follow the panel's order, and make-ups come after all of them. Within a cohort the odorants alternate.
    Each cohort starts with a different odorant, which counterbalances practice effects. Kits are skipped.
    """
    open_trays = count_open_trays(study)
    cohort_indices = {name: index for index, name in enumerate(study.cohorts)}
    planned_odorants = (name for name in study.settings.odorants if needs_plan(study, name))
    odorant_indices = {name: index for index, name in enumerate(planned_odorants)}

    def get_sort_key(progress: CohortProgress) -> tuple[bool, int, int, int]:
        panellists, cohort_index = list_due_panellists(progress, open_trays), cohort_indices[progress.cohort]
        completed_count = median_high(progress.attended_counts[name] for name in panellists)
        odorant_rank = (odorant_indices[progress.odorant] - cohort_index) % len(odorant_indices)
        return are_behind_cohort(progress, panellists), cohort_index, completed_count, odorant_rank

    due = (
        progress
        for progress in candidates
        if needs_plan(study, progress.odorant) and list_due_panellists(progress, open_trays)
    )
    return min(due, key=get_sort_key, default=None)
