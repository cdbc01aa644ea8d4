"""The notes that accompany a pack: what the technician must know about it, given the study's current state."""

from collections.abc import Iterator, Sequence

from planner.bench.legacy_plans import describe_legacy_recipe
from planner.bench.pack_files import get_pack_recipe
from planner.bench.pack_layout import PACK_FILE_NAMES, Pack
from planner.bench.plan_settings import find_changed_settings
from planner.bench.trays import collect_codes, collect_plan_codes, count_codes
from planner.domain.plan import Plan
from planner.formatting import format_count, format_list
from planner.hints import format_action, format_action_name, format_parameter
from planner.services.issue_plan import density_notes
from planner.services.issue_plan.scheduling import (
    count_open_trays,
    get_plan_progress,
    is_active_panellist,
    is_make_up,
    list_all_open_plans,
    list_due_panellists,
    list_tray_holders,
    list_unanswered_walk_ins,
)
from planner.storage.layout import SETTINGS_FILE
from planner.storage.repository import Study


def describe_new_pack(
    study: Study, pack: Pack, requested_panellists: Sequence[str], finished_panellists: Sequence[str]
) -> list[str]:
    """Return notes on a `pack` that `study` does not hold yet.

    `requested_panellists` were named in the request. `finished_panellists` are omitted under the stopping rule.
    """
    odorant, tray_holders = pack.plans[0].odorant, set(list_tray_holders(study, *pack.plans))
    other_plans = _list_other_open_plans(study, pack)
    notes = density_notes.describe_stored_sessions(study, odorant)
    if finished_panellists and not requested_panellists:
        notes.append(f"Finished under the stopping rule, so not in this session: {format_list(finished_panellists)}.")
    if any(plan.replaced_plan_ids for plan in pack.plans):
        materials = "cards, labels and bottles" if pack.has_rack else "ballots, labels and glasses"
        notes.append(f"The earlier plan's {materials} do not fit this one. Put them out of the way.")
    for other in other_plans:
        if other.odorant != odorant:
            continue
        if any(plan.cohort == other.cohort for plan in pack.plans):
            omitted = [name for name in list_tray_holders(study, other) if name not in tray_holders]
            detail = f", with the tray of {format_list(omitted)}" if omitted else ""
            reprint = format_action("design", cohort=other.cohort, odorant=odorant, session=other.session)
            notes.append(f"Session {other.session} is still open{detail}. To reprint it: {reprint}")
        elif requested_panellists and not is_make_up(study, other):
            notes.append(
                f"This has its own recipe. To use cohort {other.cohort}'s solutions instead, delete this plan's "
                f"folder, and run the command again with {format_parameter('cohort', other.cohort)}."
            )
    notes += _describe_unanswered_walk_ins(study, pack)
    notes += _describe_code_conflicts(study, pack, tray_holders, other_plans)
    return notes + _describe_glass_sets(study, pack)


def describe_reprint(study: Study, pack: Pack, requested_panellists: Sequence[str]) -> list[str]:
    """Return notes on how the open `pack` differs from the one that would be issued now."""
    plan = pack.complete_plans[0]
    replace_advice = "To plan it anew: " + format_action(
        "design",
        replace=True,
        cohort=[member.cohort for member in pack.complete_plans],
        odorant=plan.odorant,
        session=plan.session if is_make_up(study, plan) else None,
    )
    notes = density_notes.describe_open_plan(study, plan, replace_advice)
    if changed_settings := find_changed_settings(plan, study.settings):
        notes.append(
            f"{SETTINGS_FILE} has changed since this plan was issued ({', '.join(changed_settings)}), so today's "
            f"settings would not give it. {replace_advice}"
        )
    notes += _describe_panel_changes(study, pack)
    is_subset_request = requested_panellists and set(requested_panellists) != set(list_tray_holders(study, *pack.plans))
    if is_subset_request and not pack.walk_in:
        notes.append(
            f"In this plan already: {format_list(requested_panellists)}. For a session of their own, add "
            f"{format_parameter('make_up')}."
        )
    return notes + describe_legacy_recipe(plan, is_open=True)


def describe_walk_in_pack(study: Study, pack: Pack, requested_panellists: Sequence[str]) -> list[str]:
    """Return notes on a new walk-in `pack`. Some `requested_panellists` may have trays in its plan already."""
    recipe, tray_holders = get_pack_recipe(pack), set(list_tray_holders(study, *pack.plans))
    other_plans = _list_other_open_plans(study, pack)
    notes = []
    if pack.rack_sets:
        notes.append(
            f"The rack needs {format_count(len(pack.rack_sets), 'more set')}, so that each panellist always has one "
            "that they have not met. Add them before anyone takes another trial."
        )
    if exhausted := [step.name for step in recipe.steps if step.glasses] + (["the blank"] if recipe.blanks else []):
        notes.append(
            f"Too little is left of {format_list(exhausted)}. {PACK_FILE_NAMES['bench']} says how to make more."
        )
    elif pack.has_rack and not pack.rack_sets:
        notes.append("Nothing has to be made: the rack has enough sets.")
    else:
        notes.append("Nothing has to be made: enough is left of each solution, and of the blank.")
    if already_planned := [name for name in requested_panellists if name not in tray_holders]:
        notes.append(f"In this plan already: {format_list(already_planned)}.")
    for other in other_plans:
        duplicates = [name for name in list_tray_holders(study, other) if name in requested_panellists]
        if duplicates and other.odorant == pack.plans[0].odorant and is_make_up(study, other):
            notes.append(
                f"{format_list(duplicates)}: also in the make-up for {other.label}, which is still to be sat. If "
                f"nobody will sit it, delete its folder: {study.get_plan_directory(other).relative_to(study.directory)}"
            )
    notes += _describe_code_conflicts(study, pack, tray_holders, other_plans)
    return notes + _describe_glass_sets(study, pack)


def _describe_panel_changes(study: Study, pack: Pack) -> Iterator[str]:
    """Yield notes on the panellists who have become due, have left or have walked in since `pack` was issued."""
    open_trays = count_open_trays(study)
    for plan in pack.complete_plans:
        tray_holders = set(list_tray_holders(study, plan))
        due_panellists = list_due_panellists(get_plan_progress(study, plan), open_trays)
        if (omitted := [name for name in due_panellists if name not in tray_holders]) and not is_make_up(study, plan):
            action = format_action("design", cohort=plan.cohort, odorant=plan.odorant, panellist=omitted[0])
            yield f"Owed a session but not in this plan: {format_list(omitted)}. To add a tray: {action}"
        if inactive := sorted(name for name in tray_holders if not is_active_panellist(study, name)):
            yield f"In this plan, but no longer in the study: {format_list(inactive)}. Leave their trays out."
        if not pack.walk_in and (walk_ins := [tray.panellist for tray in plan.trays if tray.walk_in_number]):
            yield _describe_earlier_walk_ins(pack, plan, walk_ins)


def _describe_earlier_walk_ins(pack: Pack, plan: Plan, walk_ins: Sequence[str]) -> str:
    if not plan.has_rack:
        return f"Walk-ins have their own sheets, in the plan's walk-in folders: {format_list(walk_ins)}."
    note = f"Walk-ins share this rack: {format_list(walk_ins)}."
    main_numbers = {rack_set.number for rack_set in pack.rack_sets}
    plan_numbers = {rack_set.number for rack_set in plan.rack_sets if rack_set.walk_in_plan_id == plan.id}
    if added_numbers := sorted(plan_numbers - main_numbers):
        note += f" The sets that were added for them are in the plan's walk-in folders: {format_list(added_numbers)}."
    return note


def _describe_code_conflicts(
    study: Study, pack: Pack, tray_holders: set[str], other_plans: list[Plan]
) -> Iterator[str]:
    """Yield a note for each of `other_plans` that needs the same glasses as `pack`, or repeats its codes."""
    codes = collect_codes(pack.poured_trays)
    glass_sets = {tray.glass_set for tray in pack.trays if tray.glass_set}
    for other in other_plans:
        if any(tray.glass_set in glass_sets for tray in other.trays):
            yield f"This takes the same glasses as {other.label}. Pour one once the other has been sat."
        elif tray_holders.intersection(list_tray_holders(study, other)) and (
            repeated_codes := codes & collect_plan_codes([other])
        ):
            yield (
                f"Three-digit codes have run out, so this plan shares {format_count(len(repeated_codes), 'code')} with "
                f"{other.label}. Keep their glasses apart."
            )


def _describe_glass_sets(study: Study, pack: Pack) -> list[str]:
    """Return a note on which of the reused glass sets of `pack` still need labels; none for fresh codes."""
    if not pack.trays[0].glass_set:
        return []
    # A set's codes depend on its size, so a set of another size bears other labels.
    set_size = count_codes(pack.trays[0])
    earlier_trays = (tray for plan in study.plans_by_directory.values() for tray in plan.trays)
    labelled_sets = {tray.glass_set for tray in earlier_trays if count_codes(tray) == set_size}
    if new_sets := sorted({tray.glass_set for tray in pack.trays} - labelled_sets):
        return [f"These sets of glasses are new to the study, and need their labels once: {format_list(new_sets)}."]
    return ["The glasses keep their labels: there is no need to print any."]


def _describe_unanswered_walk_ins(study: Study, pack: Pack) -> Iterator[str]:
    """Yield a note for each plan whose previous session is stored without some of its walk-ins."""
    for plan in pack.plans:
        previous = study.plans_by_session.get(plan.key._replace(session=plan.session - 1))
        if previous is None or not study.trials_by_session.get(previous.key):
            continue
        if trays := list_unanswered_walk_ins(study, previous):
            yield (
                f"No answers are stored for walk-ins of session {previous.session}: "
                f"{format_list(tray.panellist for tray in trays)}. "
                f"For their {'sessions' if previous.has_rack else 'entry sheets'}, see {format_action_name('status')}."
            )


def _list_other_open_plans(study: Study, pack: Pack) -> list[Plan]:
    related_ids = {
        plan_id for plan in pack.plans for plan_id in (plan.id, *plan.joint_plan_ids, *plan.replaced_plan_ids)
    }
    return [plan for plan in list_all_open_plans(study) if plan.id not in related_ids]
