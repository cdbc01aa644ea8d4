"""Building a shared rack: numbered, coded sets of sniff bottles, and the trays that enrol its panellists."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import batched
from random import Random

from planner.bench.codes import assign_codes, generate_serving_orders
from planner.bench.trays import get_glasses_per_trial
from planner.domain.plan import Plan, RackSet, Tray

_TRIANGLE_ORDER_COUNT = 6


def build_rack_sets(
    concentrations: Sequence[float], protocol: str, code_penalties: Mapping[int, int], first_number: int, rng: Random
) -> list[RackSet]:
    """Return a set for each of `concentrations`, in random order and numbered from `first_number`.

    Serving orders are balanced within each run of neighbouring concentrations, so they are balanced over the rack and
    near any panellist's threshold. Codes with lower `code_penalties` are used first.
    """
    bottle_count, is_triangle = get_glasses_per_trial(protocol), protocol == "triangle"
    contents: list[tuple[float, tuple[int, bool]]] = []
    for run in batched(sorted(concentrations), _TRIANGLE_ORDER_COUNT if is_triangle else bottle_count, strict=False):
        (orders,) = generate_serving_orders(1, len(run), bottle_count, is_triangle, rng)
        contents += zip(run, orders, strict=True)
    rng.shuffle(contents)
    set_codes = assign_codes([frozenset()] * len(contents), bottle_count, code_penalties, rng)
    return [
        RackSet(number, float(concentration), rng.sample(next(set_codes), bottle_count), position, odd_is_blank)
        for number, (concentration, (position, odd_is_blank)) in enumerate(contents, first_number)
    ]


def build_rack_trays(panellists: Iterable[str], first_number: int) -> list[Tray]:
    """Return an empty tray for each of `panellists`, numbered from `first_number`."""
    return [Tray(number, name, [], [], [], [], None, None) for number, name in enumerate(panellists, first_number)]


def count_missing_sets(plan: Plan, panellist_count: int) -> int:
    """Return the number of sets that the rack of `plan` lacks for `panellist_count` people.

    With trials + people - 1 sets, a panellist on their last trial still has one that is neither held nor already met.
    """
    return max(plan.rack_trial_count + panellist_count - 1 - len(plan.rack_sets), 0)
