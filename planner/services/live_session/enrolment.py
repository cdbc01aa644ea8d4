"""The transactions that start a session, add a panellist, and put a substitute on a tray.

Each function returns its result and its writes, and the result of a start is the session's id.
"""

import datetime
import secrets
from random import Random

from planner.config.settings import SessionMode
from planner.domain import live_session
from planner.domain.live_session import SessionHeader
from planner.domain.panellist import Panellist
from planner.domain.plan import Plan, Tray
from planner.errors import ConflictError, InvalidInputError, LimitExceededError
from planner.filesystem import FileWrites
from planner.hints import format_action, format_action_name
from planner.services.live_session.study_index import get_index
from planner.storage.layout import PANEL_FILE
from planner.storage.live_files import build_creation_writes, build_deletion_writes, read_journal
from planner.storage.name_checks import describe_unverified_file, get_unverified_names, require_verified_session_names
from planner.storage.name_index import MAX_NAME_LENGTH, NameIndex
from planner.storage.panel_file import DEFAULT_COHORT, MAX_PANELLISTS, parse_panel_file
from planner.storage.queries import list_unanswered_trays
from planner.storage.repository import Study
from planner.text import normalize_text


def add_member(study: Study, panellist: str, cohort: str | None) -> tuple[str, FileWrites]:
    """Return the study's spelling of `panellist`, and the write that adds them to `cohort` if they are new."""
    name = _validate_new_name(panellist, "panellist")
    if (name := study.panellist_names.find_name(name) or name) in study.cohort_by_panellist:
        return name, {}
    if len(study.members) >= MAX_PANELLISTS:
        raise LimitExceededError(f"{PANEL_FILE} is at its limit of {MAX_PANELLISTS:,} people.", "too_many_panellists")
    if cohort:
        cohort = NameIndex(study.cohorts).normalize_name(_validate_new_name(cohort, "cohort"))
    member = Panellist(name, cohort or (study.members[-1].cohort if study.members else DEFAULT_COHORT))
    if not (name + (cohort or "")).isascii() and (unverified_names := get_unverified_names(study, PANEL_FILE)):
        # A new non-ASCII name converts the file to UTF-8, which would make a wrong spelling permanent.
        raise InvalidInputError(describe_unverified_file(PANEL_FILE, unverified_names), "unverified_panel_file")
    writes = study.build_panel_writes([*study.members, member])
    path = study.directory / PANEL_FILE
    if not any(parsed.panellist == name for parsed in parse_panel_file(path, writes[path] or b"").members):
        raise InvalidInputError(f"{PANEL_FILE} would not read '{name}' as a name. Choose another.", "invalid_name")
    return name, writes


def resolve_odorant(study: Study, odorant: str | None) -> str:
    """Return the study's spelling of `odorant`, or its only odorant if that is None."""
    names = list(study.settings.odorants)
    if odorant is None and len(names) > 1:
        raise InvalidInputError(f"Give the odorant: one of {', '.join(names)}.", "odorant_required", odorants=names)
    return names[0] if odorant is None else study.settings.resolve_odorant_name(odorant)


def find_unfinished_session(study: Study, panellist: str, odorant: str) -> str | None:
    """Return the id of the earliest unfinished session of `panellist` with `odorant`, or None."""
    headers = [
        header
        for header in study.unfinished_headers.values()
        if (header.panellist, header.odorant) == (panellist, odorant)
    ]
    return min(headers, key=lambda header: header.start_time).id if headers else None


def start_next_session(
    study: Study, panellist: str, odorant: str, now: float, random: Random
) -> tuple[str, FileWrites]:
    """Return the unfinished session of `panellist` with `odorant`, or else a new one that starts at `now`."""
    panellist, odorant = study.resolve_panellist(panellist), resolve_odorant(study, odorant)
    if session_id := find_unfinished_session(study, panellist, odorant):
        return session_id, {}
    _require_active_panellist(study, panellist)
    index = get_index(study)
    plans = (plan for plan in study.plans_by_session.values() if plan.odorant == odorant)
    for plan in sorted(plans, key=lambda plan: (plan.issue_date, plan.session)):
        for tray in plan.trays:
            if (
                study.normalize_panellist(tray.panellist) == panellist
                and (plan.id, tray.number) not in index.headers_by_tray
                and index.is_tray_open(plan, tray)
                and tray in list_unanswered_trays(study, plan)
                and not _has_attended(study, plan, panellist)
            ):
                return _create_session(study, _build_tray_header(study, plan, tray, panellist, now))
    if study.settings.get_mode(odorant) != SessionMode.KIT:
        design = format_action("design", cohort=study.cohort_by_panellist[panellist], odorant=odorant)
        raise ConflictError(
            f"No open plan has an unanswered tray of {odorant} for {panellist}. Plan the next session once the "
            f"current one is finished or closed: {design}",
            "no_open_plan",
            panellist=panellist,
            odorant=odorant,
        )
    require_verified_session_names(study, study.cohort_by_panellist[panellist], odorant, [panellist])
    header = build_kit_header(study, panellist, odorant, now)
    if header.procedure == live_session.STAIRCASE:
        header = header._replace(start_step=len(header.levels) - random.randrange(2))
    return _create_session(study, header)


def find_tray_session_id(study: Study, plan_id: str, tray_number: int) -> str | None:
    """Return the id of the unfinished or stored session on the tray `tray_number` of `plan_id`, or None."""
    index = get_index(study)
    if header := index.headers_by_tray.get((plan_id, tray_number)):
        return header.id
    stored = index.find_tray_session(index.get_plan(plan_id), tray_number)
    return stored.header.id if stored else None


def start_tray(study: Study, plan_id: str, tray_number: int, now: float) -> tuple[str, FileWrites]:
    """Return the session on the tray `tray_number` of `plan_id`, or else a new one that starts at `now`."""
    if session_id := find_tray_session_id(study, plan_id, tray_number):
        return session_id, {}
    plan, tray = _get_open_tray(study, plan_id, tray_number)
    panellist = study.normalize_panellist(tray.panellist)
    _require_available_panellist(study, plan, panellist)
    return _create_session(study, _build_tray_header(study, plan, tray, panellist, now))


def substitute_panellist(
    study: Study, plan_id: str, tray_number: int, panellist: str, now: float
) -> tuple[str, FileWrites]:
    """Return a new session of `panellist` on the tray `tray_number` of `plan_id`, in place of any without responses."""
    panellist = study.resolve_panellist(panellist)
    previous = get_index(study).headers_by_tray.get((plan_id, tray_number))
    if previous and previous.panellist == panellist:
        return previous.id, {}
    plan, tray = _get_open_tray(study, plan_id, tray_number)
    has_responses = previous and read_journal(study.directory, previous.id).state.completed
    if has_responses or tray not in list_unanswered_trays(study, plan):
        message = f"Tray {tray_number} already has answers, so it cannot be given to {panellist}."
        raise ConflictError(message, "tray_already_used", tray=tray_number)
    _require_available_panellist(study, plan, panellist)
    session_id, writes = _create_session(study, _build_tray_header(study, plan, tray, panellist, now))
    return session_id, build_deletion_writes(study.directory, [previous.id] if previous else []) | writes


def build_kit_header(study: Study, panellist: str, odorant: str, now: float) -> SessionHeader:
    """Return the header of the next session of `panellist` with the kit `odorant`. It has no `start_step` yet."""
    rules, settings = study.settings.get_session_rules(odorant), study.settings.odorants[odorant]
    is_staircase = rules.blocks == "staircase"
    return SessionHeader(
        id=_create_session_id(),
        panellist=panellist,
        cohort=study.cohort_by_panellist[panellist],
        odorant=odorant,
        session=get_next_visit_number(study, panellist, odorant),
        procedure=live_session.STAIRCASE if is_staircase else live_session.KIT,
        unit=settings.unit,
        protocol=study.settings.protocol,
        date=datetime.date.today().isoformat(),
        start_time=now,
        trial_count=None if is_staircase else rules.trials,
        pause_seconds=rules.pause_seconds,
        stop_ratio=None if is_staircase else rules.stop_ratio,
        levels=tuple(settings.ladder or ()),
    )


def get_next_visit_number(study: Study, panellist: str, odorant: str) -> int:
    """Return the number after the last stored session of `panellist` with `odorant`, in any cohort."""
    trials = study.trials_by_odorant.get(odorant, ())
    return 1 + max((trial.session for trial in trials if trial.panellist == panellist), default=0)


def _build_tray_header(study: Study, plan: Plan, tray: Tray, panellist: str, now: float) -> SessionHeader:
    rules = study.settings.get_session_rules(study.settings.resolve_odorant_name(plan.odorant))
    return SessionHeader(
        _create_session_id(),
        panellist,
        *plan.key,
        procedure=live_session.RACK if plan.has_rack else live_session.TABLET,
        unit=plan.unit,
        protocol=plan.protocol,
        date=datetime.date.today().isoformat(),
        start_time=now,
        trial_count=plan.trial_count,
        pause_seconds=rules.pause_seconds,
        # A poured tray is always finished.
        stop_ratio=rules.stop_ratio if plan.has_rack else None,
        plan_id=plan.id,
        tray=tray.number,
    )


def _create_session(study: Study, header: SessionHeader) -> tuple[str, FileWrites]:
    return header.id, build_creation_writes(study.directory, header)


def _create_session_id() -> str:
    # The letter stops Excel from reading the id as a number.
    return f"s{secrets.token_hex(8)}"


def _get_open_tray(study: Study, plan_id: str, tray_number: int) -> tuple[Plan, Tray]:
    index = get_index(study)
    plan = index.get_plan(plan_id)
    tray = index.get_tray(plan, tray_number)
    if not index.is_tray_open(plan, tray):
        raise ConflictError(f"Plan {plan_id} has been closed or replaced.", "plan_closed", plan=plan_id)
    return plan, tray


def _has_attended(study: Study, plan: Plan, panellist: str) -> bool:
    headers = study.unfinished_headers.values()
    return any(trial.panellist == panellist for trial in study.trials_by_session.get(plan.key, ())) or any(
        (header.plan_id, header.panellist) == (plan.id, panellist) for header in headers
    )


def _require_available_panellist(study: Study, plan: Plan, panellist: str) -> None:
    _require_active_panellist(study, panellist)
    if _has_attended(study, plan, panellist):
        message = f"{panellist} is already on another tray of this session."
        raise ConflictError(message, "panellist_already_in_session", panellist=panellist)


def _require_active_panellist(study: Study, panellist: str) -> None:
    if panellist not in study.cohort_by_panellist:
        message = f"{panellist} is no longer in {PANEL_FILE}. Add them again first."
        raise ConflictError(message, "panellist_not_in_panel", panellist=panellist)
    if panellist in study.excluded_panellists:
        message = f"{panellist} is excluded. To test them again, first use {format_action_name('include')}."
        raise ConflictError(message, "panellist_excluded", panellist=panellist)


def _validate_new_name(text: str, kind: str) -> str:
    if not 0 < len(name := normalize_text(text)) <= MAX_NAME_LENGTH:
        message = f"The {kind}'s name must have from 1 to {MAX_NAME_LENGTH} characters."
        raise InvalidInputError(message, "invalid_name", kind=kind)
    return name
