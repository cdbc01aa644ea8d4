"""Building trays: a block of concentrations for each panellist, with its blinding codes and serving orders."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, count
from random import Random
from typing import NamedTuple, Protocol

from planner.bench.codes import assign_codes, generate_serving_orders, get_glass_set_codes
from planner.bench.pouring import convert_sets_to_trays, list_poured_trays
from planner.domain.plan import Plan, RackSet, Tray
from planner.domain.protocols import GUESS_RATES
from planner.domain.trial import SessionKey
from planner.storage.queries import list_open_plans
from planner.storage.repository import Study


class ChosenBlocks(Protocol):
    """By panellist: the concentration of each trial, and the loss and posterior SD that are expected afterwards."""

    @property
    def blocks(self) -> Mapping[str, Sequence[float]]: ...

    @property
    def expected_loss(self) -> Mapping[str, float]: ...

    @property
    def expected_log10_sd(self) -> Mapping[str, float]: ...


class CodeAllocation(NamedTuple):
    """The `codes` of one tray, in serving order. `glass_set` is its set of reused glasses, or 0 for fresh codes."""

    glass_set: int
    codes: list[int]


class CodeAllocator:
    """Allocates codes to the trays of `panellists`, avoiding the codes that are in use in the study's open plans.

    `session_trays` are in the same session already. `replaced_plans` are being discarded.
    """

    def __init__(
        self,
        study: Study,
        panellists: Sequence[str],
        rng: Random,
        session_trays: Sequence[Tray] = (),
        replaced_plans: Sequence[Plan] = (),
    ) -> None:
        self._study, self._panellists, self._rng = study, panellists, rng
        self._session_trays, self._replaced_plans = session_trays, replaced_plans
        replaced_ids, names = {plan.id for plan in replaced_plans}, set(panellists)
        open_plans = list_open_plans(study, study.cohorts, list(study.settings.odorants))
        self._open_plans = [plan for plan in open_plans if plan.id not in replaced_ids]
        # All trays of the open plans that any of `panellists` attends, since those may be served side by side.
        self._concurrent_trays = [
            tray
            for plan in self._open_plans
            if any(study.normalize_panellist(other.panellist) in names for other in plan.trays)
            for tray in list_poured_trays(plan.trays, plan.rack_sets)
        ]

    def allocate_fresh_codes(self, codes_per_tray: int) -> Iterator[CodeAllocation]:
        """Return an allocation of random codes for each panellist, preferring codes that no other tray has."""
        penalties = _rank_codes(
            collect_plan_codes([*self._open_plans, *self._replaced_plans]),
            collect_codes(self._concurrent_trays),
            collect_codes(self._session_trays),
        )
        codes_by_panellist: defaultdict[str, set[int]] = defaultdict(set)
        for tray in self._concurrent_trays:
            codes_by_panellist[self._study.normalize_panellist(tray.panellist)] |= collect_codes([tray])
        existing_codes = [codes_by_panellist[name] for name in self._panellists]
        return (
            CodeAllocation(0, codes) for codes in assign_codes(existing_codes, codes_per_tray, penalties, self._rng)
        )

    def compute_rack_penalties(self, odorant: str, existing_sets: Iterable[RackSet] = ()) -> dict[int, int]:
        """Return, by code, the penalty for using it in a rack of `odorant` that already has `existing_sets`.

        Panellists could remember the codes of their earlier racks. Among those, the latest has the highest penalty.
        """
        names = set(self._panellists)
        earlier_racks = [
            plan
            for plan in self._study.plans_by_session.values()
            if plan.has_rack and any(self._study.normalize_panellist(tray.panellist) in names for tray in plan.trays)
        ]
        earlier_racks.sort(key=lambda plan: (plan.odorant == odorant, plan.issue_date, plan.session))
        return _rank_codes(
            *(collect_plan_codes([plan]) for plan in earlier_racks[:-1]),
            collect_plan_codes([*self._open_plans, *self._replaced_plans]),
            collect_plan_codes(earlier_racks[-1:]),
            collect_codes(self._concurrent_trays),
            collect_codes(convert_sets_to_trays(existing_sets)),
        )

    def allocate_glass_sets(self, codes_per_tray: int, key: SessionKey) -> Iterator[CodeAllocation]:
        """Yield free glass sets with shuffled codes, starting with those used for the cohort and odorant of `key`."""
        unavailable_sets = {0, *(tray.glass_set for tray in (*self._concurrent_trays, *self._session_trays))}
        earlier_sets = {
            tray.glass_set
            for plan in self._study.plans_by_session.values()
            if (plan.cohort, plan.odorant) == (key.cohort, key.odorant)
            for tray in plan.trays
        }
        for glass_set in chain(sorted(earlier_sets), count(1)):
            if glass_set not in unavailable_sets:
                unavailable_sets.add(glass_set)
                codes = get_glass_set_codes(glass_set, codes_per_tray)
                yield CodeAllocation(glass_set, self._rng.sample(codes, codes_per_tray))


def _rank_codes(*code_groups: Iterable[int]) -> dict[int, int]:
    """Return, by code, the number (from 1) of the last of `code_groups` that contains it."""
    return {code: penalty for penalty, codes in enumerate(code_groups, 1) for code in codes}


def collect_plan_codes(plans: Iterable[Plan]) -> set[int]:
    """Return the distinct codes on the trays and the racks of `plans`."""
    return collect_codes(tray for plan in plans for tray in list_poured_trays(plan.trays, plan.rack_sets))


def collect_codes(trays: Iterable[Tray]) -> set[int]:
    """Return the distinct codes on `trays`."""
    return {code for tray in trays for trial_codes in tray.codes for code in trial_codes}


def count_codes(tray: Tray) -> int:
    """Return the number of codes, and so of glasses, on `tray`."""
    return sum(map(len, tray.codes))


def get_glasses_per_trial(protocol: str) -> int:
    """Return the number of glasses in one trial of `protocol`: n for n-AFC, and 3 for the triangle test."""
    return round(1 / GUESS_RATES[protocol])


def build_trays(
    panellists: Sequence[str],
    selection: ChosenBlocks,
    protocol: str,
    allocations: Iterator[CodeAllocation],
    first_number: int,
    rng: Random,
) -> list[Tray]:
    """Return a tray for each of `panellists`, numbered from `first_number`, with serving orders balanced among them.

    Each tray takes its block from `selection`, and consumes one item of `allocations`.
    """
    trial_count, glass_count = len(selection.blocks[panellists[0]]), get_glasses_per_trial(protocol)
    orders = generate_serving_orders(len(panellists), trial_count, glass_count, protocol == "triangle", rng)
    trays = []
    for number, (name, order) in enumerate(zip(panellists, orders, strict=True), first_number):
        glass_set, codes = next(allocations)
        tray = Tray(
            number=number,
            panellist=name,
            block=[float(value) for value in selection.blocks[name]],
            codes=[codes[start : start + glass_count] for start in range(0, len(codes), glass_count)],
            target_positions=[position for position, _ in order],
            odd_is_blank=[is_blank for _, is_blank in order],
            expected_loss=float(selection.expected_loss[name]),
            expected_log10_sd=float(selection.expected_log10_sd[name]),
            glass_set=glass_set,
        )
        trays.append(tray)
    return trays
