"""The content of each glass, and the order in which the glasses are poured."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from planner.bench.recipe import make_recipe
from planner.domain.plan import RackSet, Tray
from planner.domain.preparation import Preparation, Recipe

# The concentration of a glass with no odorant.
BLANK = 0.0


class Glass(NamedTuple):
    """One glass. `tray`, `trial` and `position` (from the panellist's left) are numbered from 1.

    For a bottle of a rack, `tray` is the number of its set, and `trial` is 1.
    """

    tray: int
    trial: int
    position: int
    code: int
    concentration: float


def convert_sets_to_trays(rack_sets: Iterable[RackSet]) -> list[Tray]:
    """Return each of `rack_sets` as a tray of one trial with the set's number, which is poured in the same way."""
    return [
        Tray(
            item.number, "", [item.concentration], [item.codes], [item.target_position], [item.odd_is_blank], None, None
        )
        for item in rack_sets
    ]


def list_poured_trays(trays: Iterable[Tray], rack_sets: Iterable[RackSet]) -> list[Tray]:
    """Return the `trays` that hold glasses, followed by `rack_sets` as trays."""
    return [*(tray for tray in trays if tray.block), *convert_sets_to_trays(rack_sets)]


def iter_glasses(trays: Iterable[Tray]) -> Iterator[Glass]:
    """Yield every glass of `trays`, ordered by tray, trial and position."""
    for tray in trays:
        trials = zip(tray.block, tray.codes, tray.target_positions, tray.odd_is_blank, strict=True)
        for trial, (concentration, codes, target, odd_is_blank) in enumerate(trials, 1):
            for position, code in enumerate(codes, 1):
                has_odorant = (position == target) != odd_is_blank
                yield Glass(tray.number, trial, position, code, concentration if has_odorant else BLANK)


def build_pour_list(trays: Iterable[Tray]) -> dict[float, list[Glass]]:
    """Return the glasses of `trays` by concentration, ascending from `BLANK`. That order limits carry-over."""
    glasses_by_concentration: dict[float, list[Glass]] = {}
    for glass in iter_glasses(trays):
        glasses_by_concentration.setdefault(glass.concentration, []).append(glass)
    return dict(sorted(glasses_by_concentration.items()))


def count_glasses(trays: Iterable[Tray]) -> Counter[float]:
    """Return the number of glasses on `trays` at each concentration, including `BLANK`."""
    return Counter(glass.concentration for glass in iter_glasses(trays))


def make_recipe_for_trays(trays: Iterable[Tray], stock: float | None, preparation: Preparation) -> Recipe:
    """Return the recipe that fills `trays` from a stock of concentration `stock`; see `make_recipe`."""
    glass_counts = count_glasses(trays)
    blank_count = glass_counts.pop(BLANK)
    return make_recipe(glass_counts, blank_count, stock, preparation)
