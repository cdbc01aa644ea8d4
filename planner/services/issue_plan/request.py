"""Validating the arguments of `issue_plan`, and resolving their names against the study."""

from collections.abc import Sequence
from typing import NamedTuple

from planner.errors import ConflictError, InvalidInputError, UserError
from planner.formatting import format_list
from planner.hints import format_action, format_parameter
from planner.services.issue_plan.scheduling import choose_host_cohort, is_active_panellist
from planner.storage.layout import PANEL_FILE
from planner.storage.queries import select_cohorts_and_odorants
from planner.storage.repository import Study


class PlanRequest(NamedTuple):
    """The arguments of `issue_plan`, with names in the study's spelling.

    The session is for one of `odorants`. It is for all of `cohorts` if `is_joint`, and otherwise for one of them.
    """

    cohorts: list[str]
    odorants: list[str]
    is_joint: bool
    panellists: list[str]
    session: int | None
    replace: bool
    make_up: bool


def resolve_request(
    study: Study,
    cohort_names: Sequence[str],
    odorant_name: str | None,
    panellist_names: Sequence[str],
    session: int | None,
    replace: bool,
    make_up: bool,
) -> PlanRequest:
    """Return the validated request for these arguments of `issue_plan`. No cohort or odorant means any of them."""
    panellists = _resolve_active_panellists(study, panellist_names)
    cohorts = list(dict.fromkeys(map(study.resolve_cohort, cohort_names)))
    if make_up and not panellists:
        raise InvalidInputError(
            f"{format_parameter('make_up')} needs its people. Name each with {format_parameter('panellist')}.",
            "make_up_needs_panellists",
        )
    if panellists and len(cohorts) > 1:
        raise InvalidInputError(
            f"{format_parameter('panellist')} goes with one {format_parameter('cohort')}: the one whose session they "
            "sit.",
            "panellists_need_one_cohort",
            cohorts=cohorts,
        )
    all_cohorts, odorants = select_cohorts_and_odorants(study, None, odorant_name)
    if panellists and not cohorts:
        cohort = _get_common_cohort(study, panellists)
        cohorts = [cohort if make_up or replace or session else choose_host_cohort(study, cohort, odorants, panellists)]
    return PlanRequest(cohorts or all_cohorts, odorants, len(cohorts) > 1, panellists, session, replace, make_up)


def _resolve_active_panellists(study: Study, names: Sequence[str]) -> list[str]:
    try:
        panellists = list(dict.fromkeys(map(study.resolve_panellist, names)))
    except UserError as error:
        message = f"{error} For someone new, first add a row to {PANEL_FILE}."
        raise type(error)(message, error.code, **error.details) from None
    if inactive := [name for name in panellists if not is_active_panellist(study, name)]:
        name = inactive[0]
        remedy = f"Add a row for {name} to {PANEL_FILE} first."
        if name in study.cohort_by_panellist:
            remedy = f"Bring {name} back first, with: {format_action('include', panellist=name, reason='REASON')}"
        raise ConflictError(
            f"{format_list(inactive)}: excluded, or not in {PANEL_FILE}. {remedy}",
            "inactive_panellists",
            panellists=inactive,
        )
    return panellists


def _get_common_cohort(study: Study, panellists: list[str]) -> str:
    cohorts = {study.cohort_by_panellist[name] for name in panellists}
    if len(cohorts) > 1:
        raise InvalidInputError(
            f"These panellists are of several cohorts. Say with {format_parameter('cohort')} which one's session they "
            "sit.",
            "ambiguous_cohort",
            cohorts=sorted(cohorts),
        )
    return cohorts.pop()
