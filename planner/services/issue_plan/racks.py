"""Choosing the sets of a shared rack, for a new session or for its walk-ins."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random
from typing import NamedTuple

from planner.bench.rack import build_rack_sets
from planner.bench.trays import CodeAllocator
from planner.domain.plan import Plan, RackSet
from planner.storage.repository import Study


class RackSelection(NamedTuple):
    """The concentration of each set, and any `advice` on extending the ladder."""

    concentrations: Sequence[float]
    advice: list[str]


def create_rack(
    study: Study, odorant: str, panellists: Sequence[str], replaced_plans: Sequence[Plan], rng: Random
) -> tuple[list[RackSet], list[str]]:
    """Return the sets of a new rack of `odorant` for `panellists`, and any advice on extending the ladder."""
    selection = _choose_concentrations(study, odorant, panellists, study.settings.get_rack_set_count(len(panellists)))
    penalties = CodeAllocator(study, panellists, rng, replaced_plans=replaced_plans).compute_rack_penalties(odorant)
    return build_rack_sets(selection.concentrations, study.settings.protocol, penalties, 1, rng), selection.advice


def create_walk_in_sets(
    study: Study, plan: Plan, panellists: Sequence[str], set_count: int, walk_in_number: int, rng: Random
) -> list[RackSet]:
    """Return `set_count` more sets for the rack of `plan`, from its existing solutions, that suit `panellists`."""
    if not set_count:
        return []
    selection = _choose_concentrations(study, plan.odorant, panellists, set_count, plan.concentrations)
    allocator = CodeAllocator(study, panellists, rng)
    penalties = allocator.compute_rack_penalties(plan.odorant, plan.rack_sets)
    rack_sets = build_rack_sets(selection.concentrations, plan.protocol, penalties, len(plan.rack_sets) + 1, rng)
    return [rack_set._replace(walk_in_plan_id=plan.id, walk_in_number=walk_in_number) for rack_set in rack_sets]


def _choose_concentrations(
    study: Study, odorant: str, panellists: Sequence[str], set_count: int, solutions: Sequence[float] = ()
) -> RackSelection:
    """Return `set_count` concentrations for `panellists`. If `solutions` is not empty, only those are used."""
    # Imported late, because they load numpy.
    from planner.analysis.block_selection import count_other_odorant_responses
    from planner.analysis.ladder_advice import get_ladder_advice
    from planner.analysis.panel_fits import fit_odorant
    from planner.design.next_session import predict_next_posteriors
    from planner.design.rack import plan_rack

    odorant_settings, rules = study.settings.odorants[odorant], study.settings.get_session_rules(odorant)
    fit = fit_odorant(study, odorant)
    advice = get_ladder_advice(odorant_settings, fit)
    if solutions:
        odorant_settings, rules = replace(odorant_settings, levels=tuple(solutions)), replace(rules, solutions="any")
    posteriors = predict_next_posteriors(fit, panellists, count_other_odorant_responses(study, odorant))
    return RackSelection(plan_rack(list(posteriors.values()), odorant_settings, rules, set_count), advice)
