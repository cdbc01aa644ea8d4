"""Support for plans that planner 0.1 issued, which stored no recipe and did not match the blanks for solvent.

What they lack depends on the current settings, so it cannot be filled in by a migration when they are read.
"""

from collections import Counter
from dataclasses import replace

from planner.bench.pouring import count_glasses, make_recipe_for_trays
from planner.bench.recipe import compute_required_ml
from planner.config.settings import Settings
from planner.domain.plan import Plan, Tray
from planner.domain.preparation import UNNAMED_SOLVENT, Preparation, Recipe
from planner.text import normalize_name


def get_plan_recipe(plan: Plan) -> Recipe:
    """Return the stored recipe of `plan`; for a legacy plan, one that is computed now."""
    if plan.recipe:
        return plan.recipe
    # Only walk-in trays may remain, if the other panellists have been erased.
    return make_recipe_for_trays(_list_original_trays(plan) or plan.trays, plan.stock, plan.bench)


def complete_preparation(plan: Plan, settings: Settings) -> Preparation:
    """Return the preparation of `plan`. A legacy plan takes its solvent, route and flask sizes from `settings`.

    They are fixed from the first walk-in onwards, since its top-up recipe depends on them.
    """
    if not plan.is_legacy or plan.walk_in_recipes:
        return plan.bench
    odorant = settings.odorants[plan.odorant]
    solvent = odorant.solvent or UNNAMED_SOLVENT
    has_solvent = plan.stock and normalize_name(solvent) != normalize_name(plan.bench.diluent)
    return replace(
        plan.bench,
        solvent=solvent if has_solvent else None,
        route=odorant.route,
        flasks_ml=tuple(settings.bench.flasks_ml),
    )


def estimate_unrecorded_volumes(plan: Plan) -> dict[float, float]:
    """Return the minimum mL that was made of each concentration of a legacy `plan`; {} if it has a recipe."""
    glass_counts = count_glasses(_list_original_trays(plan) if plan.is_legacy else ())
    return {value: compute_required_ml(glass_count, plan.bench) for value, glass_count in glass_counts.items()}


def count_glasses_to_make(plan: Plan, required: Counter[float], remaining: Counter[float]) -> Counter[float]:
    """Return the glasses of each concentration to make for walk-ins, given those `required` and those `remaining`.

    The flasks of a legacy `plan` differ in solvent content from new ones, so the two are never mixed on a tray.
    """
    shortfall = required - remaining
    return required.copy() if shortfall and plan.is_legacy else shortfall


def describe_legacy_recipe(plan: Plan, is_open: bool) -> list[str]:
    """Return a note if the reprinted recipe of `plan` is not the original. `is_open` is whether it awaits answers."""
    if plan.is_legacy and not is_open:
        return ["This plan was issued before recipes were kept. One that is printed now is not the one that was used."]
    if plan.is_legacy and plan.bench.solvent:
        return [
            "This plan was issued before blanks were matched for solvent. Its concentrations and codes are the same, "
            "but its recipe is new: make every solution, and the blank, from this sheet."
        ]
    return []


def _list_original_trays(plan: Plan) -> list[Tray]:
    return [tray for tray in plan.trays if not tray.walk_in_number]
