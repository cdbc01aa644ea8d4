"""Deciding what a `PlanRequest` means in the study's current state: a reprint, walk-ins, or new plans.

A regular plan is for everyone in a cohort who is due a session. A make-up plan is for some of them only.
"""

from collections.abc import Iterable
from typing import NamedTuple

from planner.analysis.progress import iter_cohort_progress
from planner.bench.pack_layout import ENTRY_SHEET_NAMES, get_pack, get_recipe_group, list_packs
from planner.domain.plan import Plan
from planner.domain.progress import CohortProgress
from planner.domain.trial import SessionKey
from planner.errors import ConflictError, InvalidInputError, NotFoundError
from planner.formatting import format_list
from planner.hints import format_action, format_action_name, format_parameter
from planner.services.issue_plan.new_plans import SessionRoster
from planner.services.issue_plan.request import PlanRequest
from planner.services.issue_plan.scheduling import (
    are_behind_cohort,
    choose_next_session,
    count_open_trays,
    get_plan_progress,
    is_active_panellist,
    is_make_up,
    list_due_panellists,
    list_tray_holders,
    needs_plan,
)
from planner.storage.data_loss import find_missing_trials
from planner.storage.entry_sheet_answers import has_answers
from planner.storage.layout import PANEL_FILE, SETTINGS_FILE
from planner.storage.queries import get_next_session_number, has_live_answers, list_open_plans
from planner.storage.repository import Study


class Reprint(NamedTuple):
    """Write a pack of `plan` again: the main pack if `walk_in` is 0, or else that walk-in pack."""

    plan: Plan
    walk_in: int = 0


class AddWalkIns(NamedTuple):
    """Add a tray to `plan` for each of `panellists`."""

    plan: Plan
    panellists: list[str]


class CreatePlans(NamedTuple):
    """Plan a session for each of `rosters`, with one shared recipe."""

    rosters: list[SessionRoster]


type Action = Reprint | AddWalkIns | CreatePlans


def choose_action(study: Study, request: PlanRequest) -> Action:
    """Return the action that fulfils `request`. An issued plan is discarded only with `request.replace`."""
    regular_plans, make_up_plans = _find_candidate_plans(study, request)
    action: Action
    if request.replace:
        action = _choose_replacement(study, request, regular_plans, make_up_plans)
    elif request.panellists:
        action = _choose_for_panellists(study, request, regular_plans, make_up_plans)
    else:
        action = _choose_for_cohorts(study, request, regular_plans, make_up_plans)
    if isinstance(action, CreatePlans):
        _validate_rosters(study, request, action.rosters)
    return action


def _find_candidate_plans(study: Study, request: PlanRequest) -> tuple[list[Plan], list[Plan]]:
    """Return the regular and the make-up plans that `request` may refer to: those of its session, or the open ones."""
    if request.session is None:
        plans = list_open_plans(study, request.cohorts, request.odorants)
    else:
        keys = (
            SessionKey(cohort, odorant, request.session) for cohort in request.cohorts for odorant in request.odorants
        )
        plans = [study.plans_by_session[key] for key in keys if key in study.plans_by_session]
        if len({tuple(plan.joint_plan_ids) or plan.id for plan in plans}) > 1:
            raise InvalidInputError(
                f"There are {len(plans)} plans for a session {request.session}. "
                f"Say which, with {format_parameter('cohort')} and {format_parameter('odorant')}.",
                "ambiguous_session",
                sessions=[plan.key for plan in plans],
            )
    make_ups_by_id = {plan.id: plan for plan in plans if is_make_up(study, plan)}
    return [plan for plan in plans if plan.id not in make_ups_by_id], list(make_ups_by_id.values())


def _select_planned_odorants(study: Study, odorants: list[str]) -> list[str]:
    """Return those of `odorants` that have no kit. Raise `InvalidInputError` if there are none."""
    if planned_odorants := [name for name in odorants if needs_plan(study, name)]:
        return planned_odorants
    raise InvalidInputError(
        f"{format_list(odorants)}: served from a kit, so there is no session to plan and nothing to prepare. "
        f"Test each person from the examiner's screen: {format_action('serve')}",
        "kit_needs_no_plan",
        odorants=odorants,
    )


def _list_candidate_progress(study: Study, request: PlanRequest) -> list[CohortProgress]:
    """Return the progress of each cohort of `request` with each of its odorants that can be planned."""
    return list(iter_cohort_progress(study, request.cohorts, _select_planned_odorants(study, request.odorants)))


def _choose_for_cohorts(
    study: Study, request: PlanRequest, regular_plans: list[Plan], make_up_plans: list[Plan]
) -> Reprint | CreatePlans:
    if regular_plans:
        plan = regular_plans[0]
        if request.is_joint and set(request.cohorts) - {member.cohort for member in _list_joint_plans(study, plan)}:
            raise ConflictError(
                f"The plan for {plan.label} is open, and has its own recipe. "
                f"{'Finish its session' if plan.has_rack else 'Ingest its answers'} first, or add "
                f"{format_parameter('replace')} to plan the cohorts anew together.",
                "separate_plan_open",
                session=plan.key,
            )
        return Reprint(plan)
    if make_up_plans and request.session:
        return Reprint(make_up_plans[0])
    rosters = _build_next_rosters(study, request)
    # An open make-up does not delay a regular session.
    if make_up_plans and all(roster.is_make_up for roster in rosters):
        return Reprint(make_up_plans[0])
    return CreatePlans(rosters)


def _choose_for_panellists(
    study: Study, request: PlanRequest, regular_plans: list[Plan], make_up_plans: list[Plan]
) -> Action:
    panellists = set(request.panellists)
    for plan in make_up_plans if request.make_up else [*make_up_plans, *regular_plans]:
        if not panellists <= set(list_tray_holders(study, plan)):
            continue
        walk_in = [
            tray.walk_in_number for tray in plan.trays if study.normalize_panellist(tray.panellist) in panellists
        ][-1]
        if not (plan in make_up_plans or request.session or walk_in):
            progress = get_plan_progress(study, plan)
            # They have trays for the coming session already, so the request refers to one that they missed.
            if are_behind_cohort(progress, panellists):
                return CreatePlans([_build_roster(study, request, progress, request.panellists)])
        return Reprint(plan, walk_in)
    if (regular_plans or make_up_plans) and not request.make_up:
        return _choose_walk_ins(study, request, [*regular_plans, *make_up_plans][0])

    candidates = _list_candidate_progress(study, request)
    pending = [progress for progress in candidates if panellists.intersection(progress.pending_panellists)]
    missed = [progress for progress in pending if are_behind_cohort(progress, panellists)]
    chosen = choose_next_session(study, missed or pending)
    # Named panellists get an extra session even if none is due, provided that its odorant is unambiguous.
    if chosen is None and (pending or len(candidates) == 1):
        chosen = (pending or candidates)[0]
    return CreatePlans([_build_roster(study, request, chosen, request.panellists)] if chosen else [])


def _choose_walk_ins(study: Study, request: PlanRequest, plan: Plan) -> AddWalkIns:
    tray_holders = set(list_tray_holders(study, plan))
    panellists = [name for name in request.panellists if name not in tray_holders]
    respondents = {trial.panellist for trial in study.trials_by_session.get(plan.key, ())}
    if substitutes := sorted(respondents.intersection(panellists)):
        raise ConflictError(
            f"{format_list(substitutes)}: has answers in {plan.label} already. "
            f"Add {format_parameter('make_up')} for more.",
            "already_answered",
            panellists=substitutes,
            session=plan.key,
        )
    return AddWalkIns(plan, panellists)


def _choose_replacement(
    study: Study, request: PlanRequest, regular_plans: list[Plan], make_up_plans: list[Plan]
) -> CreatePlans:
    """Return new rosters for the open plan, and for the open plans that share its recipe."""
    if request.make_up:
        candidates = make_up_plans
    else:
        requested_make_ups = [
            plan for plan in make_up_plans if set(request.panellists).intersection(list_tray_holders(study, plan))
        ]
        candidates = [*requested_make_ups, *regular_plans, *([] if request.is_joint else make_up_plans)]
    _select_planned_odorants(study, [candidates[0].odorant] if candidates else request.odorants)
    if not candidates or not study.is_plan_open(candidates[0]):
        raise NotFoundError(
            "There is no open plan to replace: a plan is closed once it has answers. "
            f"Leave out {format_parameter('replace')} to plan the next session.",
            "no_open_plan",
        )
    odorant = candidates[0].odorant
    selected = [plan for plan in regular_plans if plan.odorant == odorant] if request.is_joint else candidates[:1]
    replaced_by_cohort = {
        member.cohort: member
        for plan in selected
        for member in _list_joint_plans(study, plan)
        if study.is_plan_open(member)
    }
    cohorts = list(replaced_by_cohort)
    if set(cohorts) - set(request.cohorts) or (request.panellists and len(cohorts) > 1):
        raise ConflictError(
            f"The cohorts {format_list(cohorts)} were planned under one recipe, so they are replaced together: "
            + format_action("design", replace=True, cohort=cohorts, odorant=odorant),
            "joint_plan_replaced_in_part",
            cohorts=cohorts,
        )
    for plan in replaced_by_cohort.values():
        _require_no_answers(study, plan)

    open_trays = count_open_trays(study, [plan.id for plan in replaced_by_cohort.values()])
    rosters = []
    for progress in iter_cohort_progress(study, request.cohorts if request.is_joint else cohorts, [odorant]):
        replaced_plan = replaced_by_cohort.get(progress.cohort)
        panellists = request.panellists or list_due_panellists(progress, open_trays)
        if replaced_plan and not request.panellists:
            panellists = _list_replacement_panellists(study, replaced_plan, panellists)
        rosters.append(_build_roster(study, request, progress, panellists, replaced_plan))
    return CreatePlans(rosters)


def _list_replacement_panellists(study: Study, replaced_plan: Plan, due_panellists: Iterable[str]) -> list[str]:
    """Return who attends the replacement: a make-up's own panellists, or else `due_panellists` and the walk-ins."""
    if is_make_up(study, replaced_plan):
        return [name for name in list_tray_holders(study, replaced_plan) if is_active_panellist(study, name)]
    walk_ins = (study.normalize_panellist(tray.panellist) for tray in replaced_plan.trays if tray.walk_in_number)
    return list(dict.fromkeys([*due_panellists, *(name for name in walk_ins if is_active_panellist(study, name))]))


def _require_no_answers(study: Study, plan: Plan) -> None:
    """Raise if answers to `plan` are stored, given in a live session, or typed in one of its entry sheets."""
    if has_live_answers(study, plan):
        raise ConflictError(
            f"The plan for {plan.label} cannot be replaced: panellists have answered it on a screen. Let them finish, "
            f"or close the plan from the console of {format_action_name('serve')}, and then plan the next session.",
            "plan_has_live_answers",
            session=plan.key,
        )
    if plan.key in study.trials_by_session:
        raise ConflictError(
            f"The plan for {plan.label} cannot be replaced: a walk-in's answers are stored under it.",
            "plan_has_stored_answers",
            session=plan.key,
        )
    for pack in list_packs(get_recipe_group(study.plans_by_directory, plan)):
        for path in (pack.directory / name for name in ENTRY_SHEET_NAMES):
            if path.exists() and has_answers(path, plan):
                raise ConflictError(
                    f"{path}: holds answers, so its plan was not replaced. If they are no real answers, clear them. "
                    "If the session is to be sat again, exclude it once they are stored. Store them with: "
                    f"{format_action('ingest', path)}",
                    "entry_sheet_has_answers",
                    path=path,
                )


def _build_next_rosters(study: Study, request: PlanRequest) -> list[SessionRoster]:
    """Return the rosters of the next session that is due: one for each cohort if joint, or else at most one."""
    open_trays = count_open_trays(study)
    candidates = _list_candidate_progress(study, request)
    if request.is_joint:
        complete_cohort_by_odorant = {
            progress.odorant: progress.cohort
            for progress in candidates
            if not list_due_panellists(progress, open_trays)
        }
        eligible = [progress for progress in candidates if progress.odorant not in complete_cohort_by_odorant]
        if (chosen := choose_next_session(study, eligible)) is None:
            odorant, cohort = next(iter(complete_cohort_by_odorant.items()))
            raise ConflictError(
                f"Nobody in cohort {cohort} is owed a session of {odorant}. Leave that cohort out.",
                "cohort_complete",
                cohort=cohort,
                odorant=odorant,
            )
        selected = [progress for progress in candidates if progress.odorant == chosen.odorant]
    else:
        selected = [chosen] if (chosen := choose_next_session(study, candidates)) else []
    return [_build_roster(study, request, progress, list_due_panellists(progress, open_trays)) for progress in selected]


def _build_roster(
    study: Study,
    request: PlanRequest,
    progress: CohortProgress,
    panellists: list[str],
    replaced_plan: Plan | None = None,
) -> SessionRoster:
    due = list_due_panellists(progress, count_open_trays(study, [replaced_plan.id] if replaced_plan else []))
    includes_all_due = bool(due) and set(due) <= set(panellists)
    is_make_up_session = request.make_up or not includes_all_due or are_behind_cohort(progress, panellists)
    if replaced_plan:
        is_make_up_session = is_make_up_session or is_make_up(study, replaced_plan)
    key = replaced_plan.key if replaced_plan else _allocate_session_key(study, progress.cohort, progress.odorant)
    return SessionRoster(key, panellists, is_make_up_session, progress.finished_panellists, replaced_plan)


def _allocate_session_key(study: Study, cohort: str, odorant: str) -> SessionKey:
    # The number of a session that is missing from the cohort's file stays reserved for its restoration.
    reserved = [key.session for key in find_missing_trials(study) if (key.cohort, key.odorant) == (cohort, odorant)]
    number = max(get_next_session_number(study, cohort, odorant), 1 + max(reserved, default=0))
    return SessionKey(cohort, odorant, number)


def _validate_rosters(study: Study, request: PlanRequest, rosters: list[SessionRoster]) -> None:
    if not study.cohort_by_panellist:
        panel_path = study.directory / PANEL_FILE
        raise ConflictError(
            f"{panel_path}: lists nobody. Add a row for each panellist, with their cohort.",
            "empty_panel",
            path=panel_path,
        )
    if not rosters or not all(roster.panellists for roster in rosters):
        raise ConflictError(
            f"Nobody is owed a session: see the results with {format_action_name('posterior')}. For more sessions, "
            f"raise session.count in {SETTINGS_FILE}, or name people with {format_parameter('panellist')} and the "
            f"odorant with {format_parameter('odorant')}.",
            "no_session_due",
        )
    if request.session not in (None, *(roster.key.session for roster in rosters)):
        next_session = rosters[0].key.session
        raise NotFoundError(
            f"No plan was issued for session {request.session}; the next is {next_session}. "
            f"Leave out {format_parameter('session')}.",
            "plan_not_issued",
            session=request.session,
            next_session=next_session,
        )


def _list_joint_plans(study: Study, plan: Plan) -> list[Plan]:
    """Return the plans of the pack that contains `plan`, including `plan` itself."""
    return get_pack(study.plans_by_directory, plan).complete_plans
