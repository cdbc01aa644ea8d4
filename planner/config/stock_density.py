"""The concentration of a stock by volume. Recipes pipette volumes, so a stock by weight needs a density."""

from typing import NamedTuple

from planner.config.liquid_densities import get_liquid_density
from planner.config.settings import Odorant, Settings
from planner.config.stock_units import Basis, get_basis, get_grams, split_stock
from planner.errors import InvalidInputError
from planner.rounding import round_significant
from planner.text import normalize_name

# Up to this mass fraction, a stock's density is within about 3% of its solvent's.
MAX_DILUTE_FRACTION = 0.1


class Densities(NamedTuple):
    """The densities, in g/mL, that turn a stock's concentration into the one that a recipe pipettes.

    `stock` is None if the stock is given by weight and its density is unknown. Either is 1 where it is not needed.
    """

    stock: float | None
    diluent: float


def get_stock_basis(odorant: Odorant) -> Basis | None:
    """Return the basis of the stock as it is written; None with no stock, or in a custom unit."""
    if odorant.stock is None:
        return None
    parts = split_stock(odorant.written_stock)
    return get_basis(parts[1] if parts else odorant.unit)


def is_stock_by_weight(odorant: Odorant) -> bool:
    """Return whether the stock is written per mass of solution, as in % w/w or mg/kg."""
    basis = get_stock_basis(odorant)
    # Only a stock by weight needs a density, so giving one implies that a bare ppm or % is by weight.
    return basis is not None and (basis.per == "kg" or (basis.per is None and odorant.stock_density is not None))


def get_densities(settings: Settings, name: str) -> Densities:
    """Return the densities for the odorant `name`. An unknown diluent, such as wine, is taken as 1 g/mL."""
    odorant = settings.odorants[name]
    diluent, unit_basis = odorant.diluent or settings.bench.diluent, get_basis(odorant.unit)
    is_by_weight = is_stock_by_weight(odorant)
    is_served_by_weight = unit_basis is not None and (unit_basis.per == "kg" or (not unit_basis.per and is_by_weight))
    solvent_density, diluent_density = get_liquid_density(odorant.solvent or ""), get_liquid_density(diluent)
    if (
        is_served_by_weight
        and diluent_density is None
        and normalize_name(odorant.solvent or "") == normalize_name(diluent)
    ):
        # The stock and the glasses are the same liquid, whose density cancels.
        solvent_density = diluent_density = odorant.stock_density or 1
    return Densities(
        odorant.stock_density or _estimate_stock_density(odorant, solvent_density) if is_by_weight else 1,
        diluent_density if is_served_by_weight and diluent_density else 1,
    )


def get_pipetted_stock(settings: Settings, name: str) -> float | None:
    """Return the concentration, in the unit of the odorant `name`, that dilution by volume divides; None with no stock.

    Raise `InvalidInputError` if that depends on a density that is unknown.
    """
    stock, densities = settings.odorants[name].stock, get_densities(settings, name)
    if densities.stock is None:
        raise InvalidInputError(describe_missing_density(settings, name), "missing_stock_density", odorant=name)
    if stock is None or densities.stock == densities.diluent:
        return stock
    return round_significant(stock * densities.stock / densities.diluent, 12)


def get_undiluted_stock(settings: Settings, name: str) -> float | None:
    """Return the concentration that the dilution factors in a lab's sheet divide; None with no stock.

    It is the stock itself in the unit of the odorant `name`, which takes a density only if that unit is per volume.
    """
    odorant = settings.odorants[name]
    basis = get_basis(odorant.unit)
    return get_pipetted_stock(settings, name) if basis and basis.per == "L" else odorant.stock


def describe_missing_density(settings: Settings, name: str) -> str:
    """Return the message that asks for the density of the stock of the odorant `name`."""
    odorant = settings.odorants[name]
    alternative = (
        "" if odorant.solvent else " For a dilute stock in a common solvent, 'solvent: ethanol' or the like will do."
    )
    return (
        f"The stock of {name} ({describe_stock(odorant)}) is given by weight but is pipetted by volume, and its "
        f"density is not known. Weigh 1 mL of it, and write the grams under {name} in study.yaml, as in "
        f"'stock_density: 0.95'.{alternative}"
    )


def describe_stock(odorant: Odorant) -> str:
    """Return the stock as it is written, with the odorant's unit if it has none."""
    written = odorant.written_stock or f"{odorant.stock:g}"
    return written if split_stock(written) else f"{written} {odorant.unit}"


def _estimate_stock_density(odorant: Odorant, solvent_density: float | None) -> float | None:
    """Return the density of a dilute stock, or of an ideal mixture with the neat liquid; None if neither applies."""
    basis = get_basis(odorant.unit)
    assert basis is not None and odorant.stock is not None
    # Typical values replace missing ones, which matters little in a mass fraction that only weights densities.
    grams = get_grams(basis.amount, odorant.density or 1, odorant.molar_mass or 150)
    fraction = round_significant(odorant.stock * basis.size * grams / 1000, 9)
    if fraction >= 1:
        return odorant.density
    if solvent_density is None or fraction <= MAX_DILUTE_FRACTION:
        return solvent_density
    return odorant.density and round_significant(1 / (fraction / odorant.density + (1 - fraction) / solvent_density), 4)
