"""The recipe for a session's solutions and blank. Volumes are in millilitres.

The odd glass must differ from the others by the odorant alone. So intermediates are made in the stock's solvent, and
every served flask, including the blank, gets the same fraction of solvent: from its source, as pure solvent, or both.
"""

from collections.abc import Mapping, Sequence

from planner.bench.dilution import DilutionPlanner, Flasks, choose_flasks, filter_flask_sizes, list_usable_flask_sizes
from planner.domain.preparation import Preparation, Recipe
from planner.rounding import round_significant

# Where the pipette's minimum sets the solvent fraction, flasks are enlarged towards this fraction, up to this size.
_TARGET_SOLVENT_FRACTION = 0.001
_MAX_ENLARGED_FLASK_ML = 250
# The stated totals of diluent and solvent allow for this much loss.
_SUPPLY_MARGIN = 1.05


def make_recipe(
    glass_counts: Mapping[float, int], blank_count: int, stock: float | None, preparation: Preparation
) -> Recipe:
    """Return the recipe for `glass_counts` glasses of each concentration, and `blank_count` blanks.

    `stock` is the stock's concentration, in the same unit; if None, the highest concentration serves as the stock.
    The solvent fraction is the minimum that both the stock and the pipette allow:
    `max(highest concentration / stock, min_pipette_ml / smallest served flask)`.
    """
    stock = stock or max(glass_counts)
    sizes, min_ml, solvent_fraction = list_usable_flask_sizes(preparation), preparation.min_pipette_ml, 0.0
    if preparation.solvent:
        stock_fraction = max(glass_counts) / stock
        max_enlarged_ml = max(_MAX_ENLARGED_FLASK_ML, compute_required_ml(max(glass_counts.values()), preparation))
        sizes = filter_flask_sizes(min(min_ml / max(stock_fraction, _TARGET_SOLVENT_FRACTION), max_enlarged_ml), sizes)
        smallest_flask_ml = min(
            choose_flasks(compute_required_ml(glass_count, preparation), sizes).size_ml
            for glass_count in (blank_count, *glass_counts.values())
        )
        solvent_fraction = max(stock_fraction, min_ml / smallest_flask_ml)
    names = {concentration: f"S{number}" for number, concentration in enumerate(sorted(glass_counts), 1)}
    return _build_recipe(glass_counts, blank_count, names, DilutionPlanner(stock, preparation), sizes, solvent_fraction)


def make_top_up_recipe(
    recipe: Recipe, glass_counts: Mapping[float, int], blank_count: int, preparation: Preparation
) -> Recipe:
    """Return a recipe for `glass_counts` and `blank_count` more glasses of `recipe`, with its solvent fraction."""
    solvent_fraction = recipe.solvent_fraction
    min_flask_ml = preparation.min_pipette_ml / solvent_fraction if solvent_fraction else 0
    sizes = filter_flask_sizes(min_flask_ml, list_usable_flask_sizes(preparation))
    dilutions = DilutionPlanner(recipe.stock, preparation, "T")
    return _build_recipe(glass_counts, blank_count, get_solution_names(recipe), dilutions, sizes, solvent_fraction)


def get_solution_names(recipe: Recipe) -> dict[float, str]:
    """Return the name of each served solution of `recipe`, by concentration: S1 for the lowest, and so on."""
    return {step.concentration: step.name for step in recipe.steps if step.glasses}


def compute_required_ml(glass_count: int, preparation: Preparation) -> float:
    """Return the volume that fills `glass_count` glasses, with the spare percentage of `preparation`."""
    return glass_count * preparation.glass_ml * (1 + preparation.spare_percent / 100)


def _build_recipe(
    glass_counts: Mapping[float, int],
    blank_count: int,
    names: Mapping[float, str],
    dilutions: DilutionPlanner,
    sizes: Sequence[float],
    solvent_fraction: float,
) -> Recipe:
    def choose_served_flasks(glass_count: int) -> Flasks:
        return choose_flasks(compute_required_ml(glass_count, dilutions.preparation), sizes)

    # The order maximises reuse of intermediates. With matched solvent, one can supply more dilute solutions than
    # the one that it was made for. Without, it can supply more concentrated ones.
    served_steps = [
        dilutions.plan_solution(names[value], value, choose_served_flasks(glass_count), solvent_fraction, glass_count)
        for value, glass_count in sorted(glass_counts.items(), reverse=bool(solvent_fraction))
    ]
    steps = [*dilutions.intermediate_steps, *sorted(served_steps, key=lambda step: step.concentration)]
    blank_flasks = choose_served_flasks(blank_count) if blank_count else Flasks(sizes[0], 0)
    solvent_per_blank_ml = dilutions.compute_solvent_ml(blank_flasks, solvent_fraction)
    blank_solvent_ml = round_significant(solvent_per_blank_ml * blank_flasks.number, 12)
    solvent_ml = blank_solvent_ml + sum(step.solvent_ml for step in steps)
    diluent_ml = blank_flasks.total_ml + sum(step.total_ml - step.take_ml for step in steps) - solvent_ml
    return Recipe(
        stock=dilutions.stock.concentration,
        stock_ml=round_significant(dilutions.stock.used_ml, 6),
        steps=steps,
        blanks=blank_count,
        blank_ml=blank_flasks.total_ml,
        blank_solvent_ml=blank_solvent_ml,
        blank_flasks=blank_flasks.number,
        diluent_ml=round_significant(max(diluent_ml, 0) * _SUPPLY_MARGIN, 2),
        solvent_ml=round_significant(solvent_ml * _SUPPLY_MARGIN, 2),
        solvent_fraction=round_significant(solvent_fraction, 12),
    )
