"""Adding trays to an issued plan for walk-ins: panellists who arrive after its solutions have been made."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from planner.bench.legacy_plans import count_glasses_to_make, estimate_unrecorded_volumes, get_plan_recipe
from planner.bench.pouring import BLANK, count_glasses, list_poured_trays
from planner.bench.rack import build_rack_trays, count_missing_sets
from planner.bench.recipe import make_top_up_recipe
from planner.bench.trays import CodeAllocator, build_trays, get_glasses_per_trial
from planner.domain.plan import Plan, Tray
from planner.errors import ConflictError
from planner.hints import format_parameter
from planner.services.issue_plan.racks import create_walk_in_sets
from planner.storage.layout import SETTINGS_FILE
from planner.storage.repository import Study


def add_walk_ins(
    study: Study, recipe_group: Mapping[Path, Plan], directory: Path, panellists: Sequence[str], rng: Random
) -> dict[Path, Plan]:
    """Return `recipe_group` with a tray for each of `panellists` in the plan at `directory`.

    That plan also gains a top-up recipe for what the flasks cannot supply. A rack gains sets only if it would otherwise
    be too small, and then in every plan that shares it.
    """
    plan, members = recipe_group[directory], list(recipe_group.values())
    _require_unchanged_block_settings(study, plan)
    walk_in_number, remaining_glasses = len(plan.walk_in_recipes) + 1, _count_remaining_glasses(members)
    first_tray_number = 1 + max(tray.number for member in members for tray in member.trays)
    if plan.has_rack:
        trays = build_rack_trays(panellists, first_tray_number)
        set_count = count_missing_sets(plan, sum(len(member.trays) for member in members) + len(panellists))
        added_sets = create_walk_in_sets(study, plan, panellists, set_count, walk_in_number, rng)
    else:
        trays = _build_poured_trays(study, plan, members, panellists, first_tray_number, remaining_glasses, rng)
        added_sets = []
    shortfall = count_glasses_to_make(plan, count_glasses(list_poured_trays(trays, added_sets)), remaining_glasses)
    blank_count = shortfall.pop(BLANK, 0)
    top_up = make_top_up_recipe(get_plan_recipe(plan), shortfall, blank_count, plan.bench)
    extended_plan = replace(
        plan,
        trays=[*plan.trays, *(tray._replace(walk_in_number=walk_in_number) for tray in trays)],
        walk_in_recipes=[*plan.walk_in_recipes, top_up],
    )
    # A rack has no entry sheet, so a closed plan could never receive the walk-ins' answers.
    if plan.has_rack and not study.is_plan_open(extended_plan):
        raise ConflictError(
            f"The plan for {plan.label} is closed, so nobody can join its rack. Leave out "
            f"{format_parameter('session')} to plan a make-up.",
            "plan_closed",
            session=plan.key,
        )
    return {
        member_directory: replace(member, rack_sets=[*plan.rack_sets, *added_sets])
        for member_directory, member in {**recipe_group, directory: extended_plan}.items()
    }


def _build_poured_trays(
    study: Study,
    plan: Plan,
    recipe_group: list[Plan],
    panellists: Sequence[str],
    first_tray_number: int,
    remaining_glasses: Counter[float],
    rng: Random,
) -> list[Tray]:
    """Return a tray of glasses for each of `panellists`, from the solutions of `recipe_group`."""
    from planner.analysis.block_selection import assess_blocks, choose_blocks

    existing_trays = [tray for member in recipe_group for tray in member.trays]
    if plan.block_method == "individual":
        solutions = sorted({value for member in recipe_group for value in member.concentrations})
        selection = choose_blocks(study, plan.odorant, panellists, solutions)
    else:
        selection = assess_blocks(study, plan.odorant, dict.fromkeys(panellists, plan.trays[0].block))

    allocator = CodeAllocator(study, panellists, rng, session_trays=existing_trays)
    codes_per_tray = len(existing_trays[0].block) * get_glasses_per_trial(plan.protocol)
    if existing_trays[0].glass_set:
        allocations = allocator.allocate_glass_sets(codes_per_tray, plan.key)
    else:
        allocations = allocator.allocate_fresh_codes(codes_per_tray)
    trays = build_trays(panellists, selection, plan.protocol, allocations, first_tray_number, rng)

    if (
        plan.block_method == "individual"
        and (fitted_trays := fit_to_remaining_solutions(trays, remaining_glasses)) != trays
    ):
        assessment = assess_blocks(study, plan.odorant, {tray.panellist: tray.block for tray in fitted_trays})
        trays = [
            tray._replace(
                expected_loss=float(assessment.expected_loss[tray.panellist]),
                expected_log10_sd=float(assessment.expected_log10_sd[tray.panellist]),
            )
            for tray in fitted_trays
        ]
    return trays


def fit_to_remaining_solutions(trays: list[Tray], remaining_glasses: Counter[float]) -> list[Tray]:
    """Return `trays` with each exhausted concentration replaced by the nearest available one, on a log scale.

    `remaining_glasses` is the number of glasses that each concentration can still fill. If that is too few in total,
    more must be made anyway, so `trays` are returned unchanged.
    """
    available = remaining_glasses.copy()
    del available[BLANK]
    fitted_trays = []
    for tray in trays:
        block = list(tray.block)
        # A triangle trial whose odd glass is the blank has two glasses of odorant.
        glass_counts = [2 if odd_is_blank else 1 for odd_is_blank in tray.odd_is_blank]
        unfilled_indices = []
        for index, concentration in enumerate(block):
            if available[concentration] >= glass_counts[index]:
                available[concentration] -= glass_counts[index]
            else:
                unfilled_indices.append(index)
        for index in unfilled_indices:
            candidates = [value for value in available if available[value] >= glass_counts[index]]
            if not candidates:
                return trays
            _, block[index] = min((abs(math.log(value / block[index])), value) for value in candidates)
            available[block[index]] -= glass_counts[index]
        trials = list(zip(block, tray.target_positions, tray.odd_is_blank, strict=True))
        if tray.block == sorted(tray.block):
            trials.sort(key=lambda trial: trial[0])
        block, targets, odd_is_blank = map(list, zip(*trials, strict=True))
        fitted_trays.append(tray._replace(block=block, target_positions=targets, odd_is_blank=odd_is_blank))
    return fitted_trays


def _require_unchanged_block_settings(study: Study, plan: Plan) -> None:
    rules, trial_count = study.settings.get_session_rules(plan.odorant), plan.trial_count
    current = study.settings.odorants[plan.odorant].unit, rules.blocks, rules.trials
    if (plan.unit, plan.block_method, trial_count) != current:
        raise ConflictError(
            f"The plan for {plan.label} has `unit: {plan.unit}`, `blocks: {plan.block_method}` and "
            f"`trials: {trial_count}`, and {SETTINGS_FILE} has changed since. Set them back to add a tray, or add "
            f"{format_parameter('make_up')} for a session apart.",
            "block_settings_changed",
            unit=plan.unit,
            blocks=plan.block_method,
            trials=trial_count,
        )


def _count_remaining_glasses(recipe_group: list[Plan]) -> Counter[float]:
    """Return how many more glasses each solution of `recipe_group`, and the blank, can fill."""
    plan = recipe_group[0]
    poured_counts = count_glasses(
        list_poured_trays((tray for member in recipe_group for tray in member.trays), plan.rack_sets)
    )
    prepared_ml = dict.fromkeys(poured_counts, 0.0) | estimate_unrecorded_volumes(plan)
    recipes = [top_up for member in recipe_group for top_up in member.walk_in_recipes]
    if plan.recipe:
        recipes.append(plan.recipe)
    for recipe in recipes:
        prepared_ml[BLANK] += recipe.blank_ml
        for step in recipe.steps:
            if step.glasses and step.concentration in prepared_ml:
                prepared_ml[step.concentration] += step.total_ml
    capacities = Counter({value: int(ml / plan.bench.glass_ml + 1e-9) for value, ml in prepared_ml.items()})
    return capacities - poured_counts
