"""The console's first page: what is under way and what is due, and planning a session."""

from collections.abc import Sequence
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from planner.config.settings import SessionMode
from planner.domain.progress import CohortProgress
from planner.services.issue_plan.scheduling import choose_next_session, count_open_trays, list_due_panellists
from planner.services.live_session.views import StudyProgress
from planner.services.study_status import StudyStatus
from planner.web.console_pages import (
    Notice,
    list_active_panellists,
    redirect_errors_to,
    redirect_with_notices,
    redirect_with_success,
    render_console_page,
)
from planner.web.context import get_context
from planner.web.form_fields import get_list_field, get_optional_field
from planner.web.routing import Endpoint, Role
from planner.web.sign_in import CONSOLE_PATH


class DueSession(NamedTuple):
    """A cohort and odorant, in `progress`, of which `panellist_count` members are due a session."""

    progress: CohortProgress
    panellist_count: int
    is_next: bool


def show_overview(request: Request) -> Response:
    """Return the page of open plans, unfinished sessions and due sessions."""
    sessions = get_context(request).sessions
    status, progress = sessions.get_status(), sessions.list_progress()
    study = status.study
    kit_odorants = [name for name in study.settings.odorants if study.settings.get_mode(name) is SessionMode.KIT]
    return render_console_page(
        request,
        "console/overview.html",
        progress=progress,
        warnings=list(dict.fromkeys([*progress.warnings, *status.warnings])),
        due_sessions=_list_due_sessions(status, progress, kit_odorants),
        kit_due_counts={
            name: sum(len(item.pending_panellists) for item in status.progress if item.odorant == name)
            for name in kit_odorants
        },
        planned_odorants=[name for name in study.settings.odorants if name not in kit_odorants],
        cohorts=study.cohorts,
        session_count=study.settings.session.count,
        panellists=list_active_panellists(study),
    )


@redirect_errors_to(CONSOLE_PATH)
def plan_session(request: Request) -> Response:
    """Issue the plan for the fields `cohort` and `odorant`, or a make-up for `panellist`, and redirect to it."""
    panellists = get_list_field(request, "panellist")
    return issue_and_show_plan(
        request,
        cohorts=get_list_field(request, "cohort"),
        odorant=get_optional_field(request, "odorant"),
        panellists=panellists,
        make_up=bool(panellists),
    )


@redirect_errors_to(CONSOLE_PATH)
def close_session(request: Request) -> Response:
    """Finish a session that belongs to no open plan with the answers that it has, and redirect to the console."""
    get_context(request).sessions.close_session(request.path_params["session_id"])
    return redirect_with_success(CONSOLE_PATH, "The session is closed.")


def issue_and_show_plan(
    request: Request,
    *,
    cohorts: Sequence[str],
    odorant: str | None,
    panellists: Sequence[str],
    session: int | None = None,
    make_up: bool = False,
) -> Response:
    """Call `issue_plan` with these arguments, and return a redirect to the plan's page with the notes on it."""
    from planner.services.issue_plan.service import issue_plan

    result = issue_plan(get_context(request).study_directory, cohorts, odorant, panellists, session, make_up=make_up)
    if result.is_reprint:
        outcome = "This was planned already. Nothing has changed."
    elif result.pack.walk_in:
        outcome = f"Added as walk-in {result.pack.walk_in}. Print that pack and the new card."
    else:
        outcome = "The session is planned. Print its pack and its QR cards."
    warnings = filter(None, [*result.advice, result.solvent_warning, *result.notes, *result.warnings])
    notices = [Notice("success", outcome), *(Notice("warning", warning.strip()) for warning in warnings)]
    return redirect_with_notices(f"{CONSOLE_PATH}/plans/{result.plan.id}", notices)


def _list_due_sessions(status: StudyStatus, live: StudyProgress, kit_odorants: Sequence[str]) -> list[DueSession]:
    """Return the sessions that can be planned now, with the one that the design command would choose first."""
    open_pairs = {(item.plan.cohort, item.plan.odorant) for item in live.plans if not item.plan.is_make_up}
    candidates = [
        progress
        for progress in status.progress
        if progress.odorant not in kit_odorants and (progress.cohort, progress.odorant) not in open_pairs
    ]
    next_session, open_trays = choose_next_session(status.study, candidates), count_open_trays(status.study)
    due_sessions = [
        DueSession(progress, len(panellists), progress is next_session)
        for progress in candidates
        if (panellists := list_due_panellists(progress, open_trays))
    ]
    return sorted(due_sessions, key=lambda session: not session.is_next)


ENDPOINTS = [
    Endpoint("GET", CONSOLE_PATH, show_overview, Role.TECHNICIAN),
    Endpoint("POST", f"{CONSOLE_PATH}/plans", plan_session, Role.TECHNICIAN),
    Endpoint("POST", f"{CONSOLE_PATH}/sessions/{{session_id}}/close", close_session, Role.TECHNICIAN),
]
