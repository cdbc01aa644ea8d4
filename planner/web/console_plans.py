"""The console's pages for one plan: its pack and cards, its progress, and the actions on a tray."""

from typing import NamedTuple

from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import Response

from planner.bench.pack_layout import list_plan_packs
from planner.domain.plan import Plan, Tray
from planner.errors import ConflictError, NotFoundError
from planner.services.live_session.views import PlanProgress, SessionProgress
from planner.web.console import issue_and_show_plan
from planner.web.console_pages import (
    list_active_panellists,
    redirect_errors_to,
    redirect_with_success,
    render_console_page,
    resolve_submitted_panellist,
)
from planner.web.context import get_context
from planner.web.form_fields import get_integer_field, get_required_field
from planner.web.links import get_file_url, get_join_url, render_qr_code
from planner.web.panellist_text import get_study_text
from planner.web.responses import redirect_to
from planner.web.routing import Endpoint, Role
from planner.web.sign_in import CONSOLE_PATH

_PLAN_PATH = f"{CONSOLE_PATH}/plans/{{plan_id}}"
_TRAY_PATH = f"{_PLAN_PATH}/trays/{{tray}}"
_TRAY_ROUTE = f"{_PLAN_PATH}/trays/{{tray:int}}"
_PACK_PAGE_TITLES = {"bench": "Bench sheet", "labels": "Labels", "ballots": "Paper ballots"}


class PackLinks(NamedTuple):
    """The URL of each printable page of a pack, by title. `walk_in` is 0 for the main pack."""

    walk_in: int
    trays: list[Tray]
    urls: dict[str, str]


class TrayCard(NamedTuple):
    """The card with which the `panellist` of the tray `number` signs in."""

    number: int
    panellist: str
    code: str
    qr_code: Markup


def show_plan(request: Request) -> Response:
    """Return the page of a plan, with each person's progress if it is open, and its stored answers if not."""
    context, plan = get_context(request), _get_plan(request)
    study = context.sessions.get_study()
    stored_trials = study.trials_by_session.get(plan.key, ())
    return render_console_page(
        request,
        "console/plan.html",
        plan=plan,
        progress=_find_plan_progress(request),
        stored_panellists=list(dict.fromkeys(trial.panellist for trial in stored_trials)),
        packs=_list_pack_links(request, plan),
        booth_names=_get_booth_names_by_tray(request, plan),
        panellists=list_active_panellists(study),
        cohorts=study.cohorts,
    )


def show_cards(request: Request) -> Response:
    """Return the page of QR cards to print. The query parameter `tray`, which may be repeated, selects some."""
    context, progress = get_context(request), _require_plan_progress(request)
    numbers = request.query_params.getlist("tray")
    trays = [tray for tray in progress.trays if not numbers or str(tray.tray) in numbers]
    return render_console_page(
        request,
        "console/cards.html",
        plan=progress.plan,
        cards=_build_cards(request, trays),
        join_url=get_join_url(request),
        text=get_study_text(context.sessions.get_study().settings),
        is_lan=context.is_lan,
    )


def show_tray(request: Request) -> Response:
    """Return the page of one tray's session and its actions, or a redirect to the plan if that is closed."""
    context = get_context(request)
    if (progress := _find_plan_progress(request)) is None:
        return redirect_to(_PLAN_PATH.format_map(request.path_params))
    study, session = context.sessions.get_study(), _get_tray_progress(request)
    return render_console_page(
        request,
        "console/tray.html",
        plan=progress.plan,
        session=session,
        card=_build_cards(request, [session])[0],
        booths=context.access.list_booths(),
        booth_name=_get_booth_names_by_tray(request, progress.plan).get(request.path_params["tray"]),
        panellists=list_active_panellists(study),
        cohorts=study.cohorts,
    )


@redirect_errors_to(_PLAN_PATH)
def add_walk_in(request: Request) -> Response:
    """Add a tray for the field `panellist` to the plan, and redirect to it."""
    plan = _require_plan_progress(request).plan
    panellist = resolve_submitted_panellist(request)
    return issue_and_show_plan(
        request, cohorts=[plan.cohort], odorant=plan.odorant, panellists=[panellist], session=plan.session
    )


@redirect_errors_to(_PLAN_PATH)
def close_plan(request: Request) -> Response:
    """Close the plan with the answers that it has, and redirect to it."""
    get_context(request).sessions.close_plan(request.path_params["plan_id"])
    return redirect_with_success(_PLAN_PATH.format_map(request.path_params), "The session is closed for everyone.")


@redirect_errors_to(_TRAY_PATH)
def skip_trial(request: Request) -> Response:
    """Skip the tray's trial in the field `trial`, and redirect to the plan. A retry changes nothing."""
    trial, session = get_integer_field(request, "trial"), _start_tray_session(request)
    get_context(request).sessions.record_outcome(str(session.id), trial, None)
    message = f"Trial {trial} is skipped for {session.panellist}."
    return redirect_with_success(_PLAN_PATH.format_map(request.path_params), message)


@redirect_errors_to(_TRAY_PATH)
def assign_substitute(request: Request) -> Response:
    """Give the tray to the field `panellist`, and redirect to the tray's page."""
    plan, number = _require_plan_progress(request).plan, request.path_params["tray"]
    sessions = get_context(request).sessions
    session = sessions.assign_substitute(plan.id, number, resolve_submitted_panellist(request))
    message = f"{session.panellist} now has tray {number}. Use the card on this page."
    return redirect_with_success(_TRAY_PATH.format_map(request.path_params), message)


@redirect_errors_to(_TRAY_PATH)
def assign_booth(request: Request) -> Response:
    """Show the tray's session on the booth in the field `booth`, and redirect to the plan."""
    session, booth_name = _get_tray_progress(request), get_required_field(request, "booth")
    get_context(request).access.assign_booth(booth_name, session.plan_id, request.path_params["tray"])
    message = f"{session.panellist} is at {booth_name}."
    return redirect_with_success(_PLAN_PATH.format_map(request.path_params), message)


@redirect_errors_to(_TRAY_PATH)
def close_tray_session(request: Request) -> Response:
    """Finish the tray's session with the answers that it has, and redirect to the plan."""
    session = _start_tray_session(request)
    get_context(request).sessions.close_session(str(session.id))
    message = f"The session of {session.panellist} is closed."
    return redirect_with_success(_PLAN_PATH.format_map(request.path_params), message)


def _get_plan(request: Request) -> Plan:
    plan_id = request.path_params["plan_id"]
    for plan in get_context(request).sessions.get_study().plans_by_directory.values():
        if plan.id == plan_id:
            return plan
    raise NotFoundError(f"The study has no plan {plan_id}.", "unknown_plan", plan_id=plan_id)


def _find_plan_progress(request: Request) -> PlanProgress | None:
    """Return the progress of the plan in the path; None unless it is open."""
    plans = get_context(request).sessions.list_progress().plans
    return next((progress for progress in plans if progress.plan.id == request.path_params["plan_id"]), None)


def _require_plan_progress(request: Request) -> PlanProgress:
    if (progress := _find_plan_progress(request)) is None:
        plan = _get_plan(request)
        raise ConflictError(f"The plan for {plan.label} is closed.", "plan_closed", plan_id=plan.id)
    return progress


def _get_tray_progress(request: Request) -> SessionProgress:
    number = request.path_params["tray"]
    for session in _require_plan_progress(request).trays:
        if session.tray == number:
            return session
    raise NotFoundError(f"The plan has no tray {number}.", "unknown_tray", tray=number)


def _start_tray_session(request: Request) -> SessionProgress:
    parameters = request.path_params
    return get_context(request).sessions.start_tray_session(parameters["plan_id"], parameters["tray"])


def _list_pack_links(request: Request, plan: Plan) -> list[PackLinks]:
    packs = list_plan_packs(get_context(request).sessions.get_study().plans_by_directory, plan)
    return [
        PackLinks(
            pack.walk_in,
            pack.trays,
            {
                _PACK_PAGE_TITLES[file.role]: get_file_url(request, file.path)
                for file in pack.list_files()
                if file.role in _PACK_PAGE_TITLES and file.path.exists()
            },
        )
        for pack in packs
    ]


def _get_booth_names_by_tray(request: Request, plan: Plan) -> dict[int, str]:
    booths = get_context(request).access.list_booths()
    return {booth.tray.number: booth.name for booth in booths if booth.tray and booth.tray.plan_id == plan.id}


def _build_cards(request: Request, sessions: list[SessionProgress]) -> list[TrayCard]:
    codes = get_context(request).access.issue_tray_codes(request.path_params["plan_id"])
    return [
        TrayCard(session.tray, session.panellist, code, render_qr_code(get_join_url(request, code)))
        for session in sessions
        if session.tray is not None and (code := codes.get(session.tray))
    ]


ENDPOINTS = [
    Endpoint("GET", _PLAN_PATH, show_plan, Role.TECHNICIAN),
    Endpoint("GET", f"{_PLAN_PATH}/cards", show_cards, Role.TECHNICIAN),
    Endpoint("POST", f"{_PLAN_PATH}/walk-ins", add_walk_in, Role.TECHNICIAN),
    Endpoint("POST", f"{_PLAN_PATH}/close", close_plan, Role.TECHNICIAN),
    Endpoint("GET", _TRAY_ROUTE, show_tray, Role.TECHNICIAN),
    Endpoint("POST", f"{_TRAY_ROUTE}/skip", skip_trial, Role.TECHNICIAN),
    Endpoint("POST", f"{_TRAY_ROUTE}/substitute", assign_substitute, Role.TECHNICIAN),
    Endpoint("POST", f"{_TRAY_ROUTE}/booth", assign_booth, Role.TECHNICIAN),
    Endpoint("POST", f"{_TRAY_ROUTE}/close", close_tray_session, Role.TECHNICIAN),
]
