"""Recipes, checked by simulating their pipetting steps."""

import random
from dataclasses import dataclass

import pytest

from planner.bench.dilution import Flasks, choose_flasks
from planner.bench.recipe import make_recipe, make_top_up_recipe
from planner.domain.preparation import Preparation

FLASK_SIZES = Preparation.flasks_ml
TYPICAL_GLASS_COUNTS = {15.6: 3, 31.2: 9, 62.5: 14, 125: 20, 250: 18, 500: 8, 1000: 6, 2000: 2}


@dataclass
class Liquid:
    concentration: float
    solvent_fraction: float
    ml: float


def simulate_recipe(recipe, preparation):
    """Return the final content of each flask, asserting that the pipette and flasks allow every step."""
    liquids = {"stock": Liquid(recipe.stock, 1 if preparation.solvent else 0, recipe.stock_ml * (1 + 1e-5))}
    rows = [
        (step.name, step.source, step.take_ml, step.solvent_ml, step.total_ml, step.flasks, step.glasses)
        for step in recipe.steps
    ]
    if recipe.blanks:
        rows.append(("blank", "stock", 0, recipe.blank_solvent_ml, recipe.blank_ml, recipe.blank_flasks, 1))
    diluent = 0
    for name, source, take, solvent, total, flasks, is_served in rows:
        assert any(total / flasks == pytest.approx(size) for size in preparation.flasks_ml)
        for pipetted in (take, solvent if is_served else 0):
            assert pipetted == 0 or pipetted / flasks >= preparation.min_pipette_ml * (1 - 1e-9)
        assert take + solvent <= total * (1 + 1e-9)
        assert name not in liquids
        source = liquids[source]
        source.ml -= take
        assert source.ml >= 0
        liquids[name] = Liquid(
            source.concentration * take / total, (source.solvent_fraction * take + solvent) / total, total
        )
        assert is_served or liquids[name].solvent_fraction == pytest.approx(liquids["stock"].solvent_fraction)
        diluent += total - take - solvent
    assert diluent - 1e-6 <= recipe.diluent_ml <= 1.11 * diluent + 1e-6
    assert recipe.solvent_ml >= sum(row[3] for row in rows)
    return liquids


def assert_recipe_valid(recipe, glass_counts, blank_count, preparation):
    liquids = simulate_recipe(recipe, preparation)
    served = {step.concentration: liquids[step.name] for step in recipe.steps if step.glasses}
    served |= {0: liquids["blank"]} if blank_count else {}
    assert set(served) - {0} == set(glass_counts)
    for planned, liquid in served.items():
        assert liquid.concentration == pytest.approx(planned, rel=0.00501, abs=0)
        assert liquid.solvent_fraction == pytest.approx(recipe.solvent_fraction, rel=0.00501, abs=0)
        assert liquid.ml >= glass_counts.get(planned, blank_count) * preparation.glass_ml * (
            1 + preparation.spare_percent / 100
        ) * (1 - 1e-8)


def generate_session(rng):
    highest = 10 ** rng.uniform(-3, 6)
    lower = [highest / 10 ** rng.uniform(0, rng.choice([0.01, 2, 9])) for _ in range(rng.randint(0, 9))]
    solutions = rng.choice([[highest, *lower], [highest / 2**step for step in range(8)]])
    stock = rng.choice(
        [None, highest, highest * 1.001, highest * 100, *(highest * 10 ** rng.uniform(0, 9) for _ in range(4))]
    )
    pipette = rng.choice([0.005, 0.1, 0.1, 0.1234, 1, 5])
    flasks = rng.choice(
        [FLASK_SIZES, FLASK_SIZES, (*rng.sample([1, 5, 20, 30, 125, 750, 5000], 3), 50), (50,), (1000,)]
    )
    solvent = rng.choice(["ethanol", "ethanol", None]) if stock else None
    preparation = Preparation(
        rng.choice([0.5, 2, 20, 125]), rng.choice([0, 10, 35]), pipette, "wine", solvent, flasks_ml=flasks
    )
    glass_counts = {value: rng.randint(1, rng.choice([3, 30, 300])) for value in solutions}
    return glass_counts, rng.choice([1, 2]) * sum(glass_counts.values()), stock, preparation


@pytest.mark.parametrize("seed", range(10))
def test_recipe_gives_concentration_solvent_and_volume(seed):
    rng = random.Random(seed)
    for _ in range(60):
        glass_counts, blank_count, stock, preparation = generate_session(rng)
        recipe = make_recipe(glass_counts, blank_count, stock, preparation)
        assert_recipe_valid(recipe, glass_counts, blank_count, preparation)
        smallest_flask_ml = min(
            recipe.blank_ml / recipe.blank_flasks,
            *(step.total_ml / step.flasks for step in recipe.steps if step.glasses),
        )
        expected_fraction = (
            max(max(glass_counts) / stock, preparation.min_pipette_ml / smallest_flask_ml) if preparation.solvent else 0
        )
        assert recipe.solvent_fraction == pytest.approx(expected_fraction)

        extra_counts = {value: rng.randint(1, 3) for value in glass_counts if rng.random() < 0.4}
        top_up = make_top_up_recipe(recipe, extra_counts, blank_count := rng.choice([0, 16]), preparation)
        assert_recipe_valid(top_up, extra_counts, blank_count, preparation)
        assert top_up.solvent_fraction == recipe.solvent_fraction


@pytest.mark.parametrize(("stock", "solvent_fraction"), [(1e9, 0.001), (1e6, 0.002), (4e5, 0.005)])
def test_typical_recipe_has_low_solvent_and_round_volumes(stock, solvent_fraction):
    recipe = make_recipe(TYPICAL_GLASS_COUNTS, 160, stock, Preparation(20, 10, 0.1, "wine", "ethanol"))
    assert recipe.solvent_fraction == solvent_fraction
    assert len(recipe.steps) <= 16
    assert max(step.total_ml for step in recipe.steps if not step.glasses) <= 50
    assert all(float(f"{step.take_ml:.3g}") == step.take_ml for step in recipe.steps)
    assert sum(float(f"{step.take_ml:.2g}") == step.take_ml for step in recipe.steps) >= 0.5 * len(recipe.steps)


@pytest.mark.parametrize(
    ("volume", "flasks"), [(66, (100, 1)), (250, (250, 1)), (1100, (2000, 1)), (2200, (1000, 3)), (3520, (2000, 2))]
)
def test_choose_flasks_minimizes_volume(volume, flasks):
    assert choose_flasks(volume, FLASK_SIZES) == Flasks(*flasks)
