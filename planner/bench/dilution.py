"""Planning the pipetting steps from a stock to a solution. Volumes are in millilitres.

Every step follows `c_source * take_ml = c_target * flask_ml`. Where `take_ml` would be below the pipette's minimum,
an intermediate dilution is inserted.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from planner.domain.preparation import STOCK_NAME, DilutionStep, Preparation
from planner.rounding import round_significant

# The relative error in a concentration, or in a solvent fraction, that is accepted for a rounder volume.
TOLERANCE = 0.005
# The fraction of a flask that can be pipetted out of it.
_USABLE_FRACTION = 0.9
# A factor that absorbs floating-point error in comparisons of volumes.
_ROUNDING_MARGIN = 1 + 1e-9


class Flasks(NamedTuple):
    """A `number` of flasks of equal size."""

    size_ml: float
    number: int = 1

    @property
    def total_ml(self) -> float:
        return round_significant(self.size_ml * self.number, 12)


@dataclass
class _Source:
    """The stock or an intermediate. `concentration` follows from its rounded volumes; `depth` is 0 for the stock."""

    name: str
    concentration: float
    depth: int
    remaining_ml: float
    used_ml: float = 0


class _Transfer(NamedTuple):
    """The volumes of `source` and of pure solvent that are pipetted into each of `flasks`."""

    source: _Source
    take_ml: float
    solvent_ml: float
    flasks: Flasks

    @property
    def cost(self) -> float:
        """A heuristic sum of digits to set on the pipette, serial dilutions (whose errors add up), and liquid used."""
        solvent_cost = 1 + _count_significant_digits(self.solvent_ml) / 2 if self.solvent_ml else 0
        pipetting_cost = _count_significant_digits(self.take_ml) + solvent_cost
        return pipetting_cost + 0.6 * self.source.depth + math.log2(self.flasks.total_ml)


class DilutionPlanner:
    """Plans solutions from a stock of concentration `stock`, and reuses its intermediates between them.

    `intermediate_steps` accumulates the intermediates, in order of preparation. They are named `prefix` and a number.
    """

    def __init__(self, stock: float, preparation: Preparation, prefix: str = "D", stock_name: str = STOCK_NAME) -> None:
        self.preparation = preparation
        self.flask_sizes = list_usable_flask_sizes(preparation)
        self.stock = _Source(stock_name, stock, 0, math.inf)
        self.intermediate_steps: list[DilutionStep] = []
        self._prefix = prefix
        self._sources = [self.stock]

    def plan_solution(
        self, name: str, concentration: float, flasks: Flasks, solvent_fraction: float, glass_count: int
    ) -> DilutionStep:
        """Return the step `name`, which fills `flasks` at `concentration` for `glass_count` glasses.

        `solvent_fraction` is the required fraction of solvent by volume, or 0 if solvent is not matched.
        """
        if solvent_fraction:
            transfer = self._plan_solvent_matched_transfer(concentration, flasks, solvent_fraction)
        else:
            transfer = self._plan_simple_transfer(concentration, [flasks])
        return self._commit_transfer(name, concentration, transfer, glass_count)

    def compute_solvent_ml(self, flasks: Flasks, solvent_fraction: float) -> float:
        """Return the pipettable volume of solvent that gives one of `flasks` this `solvent_fraction`."""
        return self._round_volume(solvent_fraction * flasks.size_ml, flasks.size_ml) if solvent_fraction else 0

    def _plan_solvent_matched_transfer(
        self, concentration: float, flasks: Flasks, solvent_fraction: float
    ) -> _Transfer:
        """Return a transfer in which the source, which is dissolved in solvent, and pure solvent total the fraction."""
        exact_solvent_ml = solvent_fraction * flasks.size_ml
        solvent_ml, min_ml = self.compute_solvent_ml(flasks, solvent_fraction), self.preparation.min_pipette_ml
        candidates = []
        for source in self._sources:
            exact_take_ml = flasks.size_ml * concentration / source.concentration
            if abs(solvent_ml - exact_take_ml) <= TOLERANCE * exact_take_ml * _ROUNDING_MARGIN:
                candidates.append(_Transfer(source, solvent_ml, 0, flasks))
            elif min_ml <= exact_take_ml * _ROUNDING_MARGIN and exact_take_ml < solvent_ml:
                take_ml = self._round_volume(exact_take_ml, solvent_ml)
                if min_ml <= (deficit_ml := exact_solvent_ml - take_ml) * _ROUNDING_MARGIN:
                    pure_solvent_ml = self._round_volume(deficit_ml, flasks.size_ml - take_ml, exact_solvent_ml)
                    candidates.append(_Transfer(source, take_ml, pure_solvent_ml, flasks))
        if cheapest := _select_cheapest_transfer(candidates):
            return cheapest
        # Add an intermediate of exactly the concentration at which it supplies all the solvent.
        smallest = choose_flasks(solvent_ml * flasks.number / _USABLE_FRACTION, self.flask_sizes)
        flask_options = [smallest, *(Flasks(size) for size in self.flask_sizes if size > smallest.total_ml)]
        source = self._add_intermediate(concentration * flasks.size_ml / solvent_ml, flask_options[:3])
        return _Transfer(source, solvent_ml, 0, flasks)

    def _plan_simple_transfer(self, concentration: float, flask_options: list[Flasks]) -> _Transfer:
        """Return the cheapest transfer of one volume from one source into any of `flask_options`."""
        min_ml = self.preparation.min_pipette_ml / _ROUNDING_MARGIN
        cheapest = _select_cheapest_transfer(
            self._build_transfer(source, concentration, flasks)
            for flasks in flask_options
            for source in self._sources
            if min_ml <= flasks.size_ml * concentration / source.concentration <= flasks.size_ml * _ROUNDING_MARGIN
        )
        if cheapest:
            return cheapest
        # Add the most concentrated power-of-ten dilution of the stock from which the volume can be pipetted.
        flasks = flask_options[0]
        decades = math.ceil(math.log10(min_ml * self.stock.concentration / (flasks.size_ml * concentration)))
        intermediate_concentration = self.stock.concentration / 10**decades
        required_ml = flasks.total_ml * concentration / intermediate_concentration / _USABLE_FRACTION
        # A flask of this size allows a hundredfold dilution in one step.
        preferred_ml = min(100 * self.preparation.min_pipette_ml, self.flask_sizes[-1])
        intermediate_flasks = choose_flasks(max(1.1 * required_ml, preferred_ml), self.flask_sizes)
        source = self._add_intermediate(intermediate_concentration, [intermediate_flasks])
        return self._build_transfer(source, concentration, flasks)

    def _build_transfer(self, source: _Source, concentration: float, flasks: Flasks) -> _Transfer:
        take_ml = self._round_volume(flasks.size_ml * concentration / source.concentration, flasks.size_ml)
        return _Transfer(source, take_ml, 0, flasks)

    def _add_intermediate(self, concentration: float, flask_options: list[Flasks]) -> _Source:
        transfer = self._plan_simple_transfer(concentration, flask_options)
        actual_concentration = transfer.source.concentration * transfer.take_ml / transfer.flasks.size_ml
        if self.preparation.solvent:
            transfer = transfer._replace(solvent_ml=transfer.flasks.size_ml - transfer.take_ml)
        name = f"{self._prefix}{len(self._sources)}"
        step = self._commit_transfer(name, round_significant(actual_concentration, 12), transfer, 0)
        source = _Source(
            name, actual_concentration, transfer.source.depth + 1, transfer.flasks.total_ml * _USABLE_FRACTION
        )
        self.intermediate_steps.append(step)
        self._sources.append(source)
        return source

    def _commit_transfer(self, name: str, concentration: float, transfer: _Transfer, glass_count: int) -> DilutionStep:
        """Deduct `transfer` from its source, and return it as a step whose volumes are totals over its flasks."""
        source, flasks = transfer.source, transfer.flasks
        take_ml = round_significant(transfer.take_ml * flasks.number, 12)
        solvent_ml = round_significant(transfer.solvent_ml * flasks.number, 12)
        source.remaining_ml -= take_ml
        source.used_ml += take_ml
        return DilutionStep(
            name, concentration, source.name, take_ml, solvent_ml, flasks.total_ml, glass_count, flasks.number
        )

    def _round_volume(self, volume_ml: float, max_ml: float, reference_ml: float = 0) -> float:
        """Return the pipettable volume with the fewest digits that is near `volume_ml`, and at most `max_ml`.

        The error is at most `TOLERANCE` times `reference_ml`, which defaults to `volume_ml`.
        """
        min_ml = self.preparation.min_pipette_ml
        for digit_count in range(1, 7):
            rounded_ml = round_significant(volume_ml, digit_count)
            is_within_tolerance = abs(rounded_ml - volume_ml) <= TOLERANCE * (reference_ml or volume_ml)
            if is_within_tolerance and min_ml <= rounded_ml <= max_ml * _ROUNDING_MARGIN:
                return rounded_ml
        return max(min_ml, min(volume_ml, max_ml))


def choose_flasks(volume_ml: float, sizes: Sequence[float]) -> Flasks:
    """Return the smallest of the ascending `sizes` that holds `volume_ml`, or else several equal flasks.

    Several flasks have the least total volume among the options with at most one more flask than the minimum.
    """
    if volume_ml <= sizes[-1] * _ROUNDING_MARGIN:
        return Flasks(filter_flask_sizes(volume_ml, sizes)[0])
    options = [Flasks(size, math.ceil(volume_ml / size / _ROUNDING_MARGIN)) for size in reversed(sizes)]
    max_count = options[0].number + 1
    return min((flasks for flasks in options if flasks.number <= max_count), key=lambda flasks: flasks.total_ml)


def list_usable_flask_sizes(preparation: Preparation) -> Sequence[float]:
    """Return the flask sizes of `preparation` in which a tenfold dilution can be pipetted, ascending."""
    return filter_flask_sizes(10 * preparation.min_pipette_ml, sorted(preparation.flasks_ml))


def filter_flask_sizes(min_ml: float, sizes: Sequence[float]) -> Sequence[float]:
    """Return those of the ascending `sizes` that hold `min_ml`; the largest alone if none does."""
    return [size for size in sizes if size * _ROUNDING_MARGIN >= min_ml] or sizes[-1:]


def _select_cheapest_transfer(transfers: Iterable[_Transfer]) -> _Transfer | None:
    feasible = (
        transfer for transfer in transfers if transfer.take_ml * transfer.flasks.number <= transfer.source.remaining_ml
    )
    return min(feasible, key=lambda transfer: transfer.cost, default=None)


def _count_significant_digits(volume_ml: float) -> int:
    return len(f"{volume_ml:.5e}".partition("e")[0].replace(".", "").rstrip("0"))
