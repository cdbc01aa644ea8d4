"""Queries on a study's cohorts, sessions and plans that several use cases have in common."""

from planner.domain.plan import Plan, Tray
from planner.domain.trial import SessionKey
from planner.storage.layout import COHORTS_DIRECTORY, PENDING_DIRECTORY
from planner.storage.live_files import read_journal
from planner.storage.repository import Study


def select_cohorts_and_odorants(study: Study, cohort: str | None, odorant: str | None) -> tuple[list[str], list[str]]:
    """Return ([`cohort`], [`odorant`]) in the study's spelling. None selects all cohorts, or all odorants."""
    return (
        study.cohorts if cohort is None else [study.resolve_cohort(cohort)],
        list(study.settings.odorants) if odorant is None else [study.settings.resolve_odorant_name(odorant)],
    )


def list_open_plans(study: Study, cohorts: list[str], odorants: list[str]) -> list[Plan]:
    """Return the plans that await their responses, in the order of `cohorts`, `odorants` and session number."""
    keys = (
        SessionKey(cohort, odorant, session)
        for cohort in cohorts
        for odorant in odorants
        for session in study.get_session_numbers(cohort, odorant)
    )
    return [plan for key in keys if (plan := study.plans_by_session.get(key)) and study.is_plan_open(plan)]


def get_next_session_number(study: Study, cohort: str, odorant: str) -> int:
    """Return the number that follows the last stored or planned session of `cohort` with `odorant`."""
    return 1 + max(study.get_session_numbers(cohort, odorant), default=0)


def list_unanswered_trays(study: Study, plan: Plan) -> list[Tray]:
    """Return the trays of `plan` that have no stored trials."""
    stored_numbers = {trial.tray for trial in study.trials_by_session.get(plan.key, ())}
    return [tray for tray in plan.trays if tray.number not in stored_numbers]


def has_live_answers(study: Study, plan: Plan) -> bool:
    """Return whether a live session of `plan`, stored or unfinished, has a response."""
    headers = (header for header in study.unfinished_headers.values() if header.plan_id == plan.id)
    return any(trial.procedure for trial in study.trials_by_session.get(plan.key, ())) or any(
        read_journal(study.directory, header.id).state.completed for header in headers
    )


def describe_pending_trials(study: Study) -> list[str]:
    """Return a note for each cohort file of `study` that could not be written when a live session finished."""
    return [
        f"{COHORTS_DIRECTORY}/{path.name} was open in Excel or read-only, so its latest sessions are in "
        f"{PENDING_DIRECTORY}/{path.name}. They count, and the server adds them to it once it can be written."
        for path in study.pending_paths
    ]
