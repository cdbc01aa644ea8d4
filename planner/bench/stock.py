"""Instructions for making a stock solution from the neat compound."""

import math
from itertools import count
from typing import NamedTuple

from planner.bench.dilution import DilutionPlanner, choose_flasks, list_usable_flask_sizes
from planner.config.stock_units import get_basis, get_grams
from planner.domain.preparation import STOCK_NAME, DilutionStep, NeatCompound, Preparation
from planner.errors import InvalidInputError
from planner.rounding import round_significant

# A balance that reads to 0.1 mg weighs this to 0.5%.
_MIN_WEIGHED_MG = 20
# The flask is enlarged up to this size to reach that mass. Beyond it, a concentrate is weighed and then diluted.
_MAX_ENLARGED_FLASK_ML = 100
_CONCENTRATE_NAME = "N"
# In g/mL: the upper bound that is assumed for a compound whose density is not given.
_MAX_DENSITY = 2
_VOLUME_MARGIN = 1.1


class Weighing(NamedTuple):
    """Weigh `mg` of the neat compound, or pipette `ml` of a liquid, into each of `flasks`, and make up to `flask_ml`.

    That gives the solution `name`, at `concentration`. It is the stock, unless the stock is too dilute to weigh
    directly. It is then a concentrate, and `steps` dilute it to the stock.
    """

    name: str
    concentration: float
    mg: float
    ml: float | None
    flask_ml: float
    flasks: int
    steps: list[DilutionStep]


def get_grams_per_litre(unit: str, neat: NeatCompound) -> float:
    """Return a concentration of one `unit` of the compound `neat` in g/L, taking a litre of diluent as a kilogram."""
    if (basis := get_basis(unit)) is None:
        raise InvalidInputError(
            f"A stock in {unit} cannot be worked out from the neat compound. Remove the odorant's purity, and give the "
            "strength of a stock that you make by your own method.",
            "unit_has_no_mass_basis",
            unit=unit,
        )
    try:
        return basis.size * get_grams(basis.amount, neat.density, neat.molar_mass)
    except ValueError as error:
        raise InvalidInputError(
            f"A stock in {unit} cannot be made from the neat compound yet. {error}.",
            "incomplete_neat_compound",
            unit=unit,
        ) from None


def choose_default_stock(highest: float, unit: str, neat: NeatCompound, has_solvent: bool) -> float:
    """Return a stock concentration in `unit` for an odorant that has none: 1, 10 or 100 g/L, and at least `highest`.

    With `has_solvent`, the aim is 1,000 times `highest`, so that the glasses hold at most 0.1% of solvent.
    """
    grams_per_litre = get_grams_per_litre(unit, neat)
    target_grams_per_litre = highest * grams_per_litre * (1000 if has_solvent else 1)
    exponent = min(max(math.ceil(math.log10(target_grams_per_litre) - 1e-9), 0), 2)
    return max(highest, round_significant(10**exponent / grams_per_litre, 3))


def compute_weighing(
    stock: float, required_ml: float, unit: str, neat: NeatCompound, preparation: Preparation
) -> Weighing:
    """Return how to make at least `required_ml` of a stock of concentration `stock`, in `unit`, from `neat`."""
    mg_per_ml = stock * get_grams_per_litre(unit, neat) * preparation.diluent_density / neat.purity
    if mg_per_ml > 1000 * (neat.density or _MAX_DENSITY):
        raise InvalidInputError(
            "The stock would be stronger than the neat compound. Check the odorant's stock and purity.",
            "stock_above_neat_compound",
            stock=stock,
            unit=unit,
        )
    min_mg = max(_MIN_WEIGHED_MG, 1000 * (neat.density or 0) * preparation.min_pipette_ml)
    sizes = list_usable_flask_sizes(preparation)
    stock_flasks = choose_flasks(_VOLUME_MARGIN * required_ml, sizes)
    # Find the most dilute solution, 10**decades times the stock, of which some flask holds a weighable mass.
    for decades in count():
        min_size = sizes[0] if decades else stock_flasks.size_ml
        allowed_sizes = (size for size in sizes if min_size <= size <= max(min_size, _MAX_ENLARGED_FLASK_ML))
        if flask_ml := next((size for size in allowed_sizes if size * mg_per_ml * 10**decades >= min_mg), 0):
            break
    mass_mg = flask_ml * mg_per_ml * 10**decades
    liquid_ml = round_significant(mass_mg / 1000 / neat.density, 3) if neat.density else None
    mass_mg = round_significant(mass_mg, 4)
    if not decades:
        return Weighing(STOCK_NAME, stock, mass_mg, liquid_ml, flask_ml, stock_flasks.number, [])

    concentrate = round_significant(stock * 10**decades, 12)
    dilutions = DilutionPlanner(concentrate, preparation, prefix=_CONCENTRATE_NAME, stock_name=_CONCENTRATE_NAME)
    stock_step = dilutions.plan_solution(STOCK_NAME, stock, stock_flasks, solvent_fraction=0, glass_count=0)
    solvent_ml = stock_step.total_ml - stock_step.take_ml if preparation.solvent else 0
    steps = [*dilutions.intermediate_steps, stock_step._replace(solvent_ml=solvent_ml)]
    flask_count = math.ceil(_VOLUME_MARGIN * dilutions.stock.used_ml / flask_ml)
    return Weighing(_CONCENTRATE_NAME, concentrate, mass_mg, liquid_ml, flask_ml, flask_count, steps)
