"""Creating the plans of a new session, for one cohort or for several that share a recipe."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from random import Random
from typing import NamedTuple

from planner.bench.plan_settings import build_preparation, compute_design_checksums, get_stock_concentration
from planner.bench.pouring import list_poured_trays, make_recipe_for_trays
from planner.bench.rack import build_rack_trays
from planner.bench.trays import CodeAllocator, build_trays
from planner.config.settings import SessionMode
from planner.domain.plan import Plan, RackSet, Tray
from planner.domain.trial import SessionKey
from planner.services.issue_plan.racks import create_rack
from planner.storage.plan_file import get_session_directory
from planner.storage.repository import Study

# Letters only, so that Excel never reads an id as a number. Vowels and easily confused letters are omitted.
_PLAN_ID_ALPHABET = "bcdfghjkmnpqrstvwxz"
_PLAN_ID_LENGTH = 8


class SessionRoster(NamedTuple):
    """The `panellists` of the session `key`.

    `finished_panellists` are omitted under the stopping rule. `replaced_plan` is the session's discarded plan, if any.
    """

    key: SessionKey
    panellists: list[str]
    is_make_up: bool
    finished_panellists: list[str]
    replaced_plan: Plan | None = None


class _SessionContents(NamedTuple):
    """The trays of each roster, the rack that they share (if any), and advice on the ladder."""

    trays_by_roster: Iterator[list[Tray]]
    rack_sets: list[RackSet]
    advice: list[str]


def create_plans(study: Study, rosters: Sequence[SessionRoster], rng: Random) -> Mapping[Path, Plan]:
    """Return a plan for each of `rosters`, by its directory. The rosters are of one odorant, and share one recipe."""
    settings, odorant = study.settings, rosters[0].key.odorant
    rules = settings.get_session_rules(odorant)
    preparation, stock = build_preparation(settings, odorant), get_stock_concentration(settings, odorant)
    has_rack = settings.get_mode(odorant) is SessionMode.RACK
    contents = (_create_rack_contents if has_rack else _create_tray_contents)(study, rosters, rng)

    plans: list[Plan] = []
    for roster, trays in zip(rosters, contents.trays_by_roster, strict=True):
        replaced_plan = roster.replaced_plan
        plan = Plan(
            "".join(rng.choices(_PLAN_ID_ALPHABET, k=_PLAN_ID_LENGTH)),
            *roster.key,
            unit=settings.odorants[odorant].unit,
            protocol=settings.protocol,
            block_method=rules.blocks,
            stock=stock,
            bench=preparation,
            trays=trays,
            advice=list(contents.advice),
            replaced_plan_ids=[*replaced_plan.replaced_plan_ids, replaced_plan.id] if replaced_plan else [],
            is_make_up=roster.is_make_up,
            design_checksums=compute_design_checksums(settings, odorant),
            issue_date=date.today().isoformat(),
            rack_sets=contents.rack_sets,
            rack_trial_count=rules.trials if has_rack else 0,
        )
        plans.append(plan)
    poured_trays = list_poured_trays((tray for plan in plans for tray in plan.trays), contents.rack_sets)
    recipe = make_recipe_for_trays(poured_trays, stock, preparation)
    joint_ids = [plan.id for plan in plans] if len(plans) > 1 else []
    return {
        _find_unused_directory(study, plan): replace(plan, recipe=recipe, joint_plan_ids=joint_ids) for plan in plans
    }


def _create_tray_contents(study: Study, rosters: Sequence[SessionRoster], rng: Random) -> _SessionContents:
    from planner.analysis.block_selection import choose_blocks

    settings, key, panellists = study.settings, rosters[0].key, _list_panellists(rosters)
    selection = choose_blocks(study, key.odorant, panellists)
    allocator = CodeAllocator(study, panellists, rng, replaced_plans=_list_replaced_plans(rosters))
    codes_per_tray = settings.get_session_rules(key.odorant).trials * settings.glasses_per_trial
    if settings.bench.glasses == "reused":
        allocations = allocator.allocate_glass_sets(codes_per_tray, key)
    else:
        allocations = allocator.allocate_fresh_codes(codes_per_tray)
    trays_by_roster = (
        build_trays(roster.panellists, selection, settings.protocol, allocations, first_number, rng)
        for roster, first_number in _iter_first_tray_numbers(rosters)
    )
    return _SessionContents(trays_by_roster, [], selection.advice)


def _create_rack_contents(study: Study, rosters: Sequence[SessionRoster], rng: Random) -> _SessionContents:
    odorant = rosters[0].key.odorant
    rack_sets, advice = create_rack(study, odorant, _list_panellists(rosters), _list_replaced_plans(rosters), rng)
    trays_by_roster = (
        build_rack_trays(roster.panellists, first_number) for roster, first_number in _iter_first_tray_numbers(rosters)
    )
    return _SessionContents(trays_by_roster, rack_sets, advice)


def _list_panellists(rosters: Sequence[SessionRoster]) -> list[str]:
    return [name for roster in rosters for name in roster.panellists]


def _list_replaced_plans(rosters: Sequence[SessionRoster]) -> list[Plan]:
    return [roster.replaced_plan for roster in rosters if roster.replaced_plan]


def _iter_first_tray_numbers(rosters: Sequence[SessionRoster]) -> Iterator[tuple[SessionRoster, int]]:
    """Yield each of `rosters` with the number of its first tray. Trays are numbered consecutively across rosters."""
    first_number = 1
    for roster in rosters:
        yield roster, first_number
        first_number += len(roster.panellists)


def _find_unused_directory(study: Study, plan: Plan) -> Path:
    """Return a directory for `plan` that holds no plan, and no entry sheet of a plan whose file was deleted."""
    version = len(plan.replaced_plan_ids)
    while True:
        directory = get_session_directory(study.directory, *plan.key, version)
        if directory not in study.plans_by_directory and not any(directory.rglob("entry.*")):
            return directory
        version += 1
