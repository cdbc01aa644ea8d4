"""Stocks that are made from the neat compound."""

import random
from pathlib import Path

import pytest

from planner.bench.stock import compute_weighing, get_grams_per_litre
from planner.domain.preparation import NeatCompound, Preparation
from planner.errors import InvalidInputError
from tests.support.lab import ASTM_SESSION, SETTINGS


@pytest.mark.parametrize(
    ("unit", "grams"), [("ng/L", 1e-9), ("ppb", 1e-6), ("mg/kg", 1e-3), ("%", 10), ("mM", 0.124), ("µL/L", 0.00111)]
)
def test_units_convert_to_grams_per_litre(unit, grams):
    assert get_grams_per_litre(unit, NeatCompound(1, 1.11, 124)) == pytest.approx(grams)


def test_weighing_gives_stock_concentration():
    rng = random.Random(1)
    for _ in range(300):
        stock, required_ml = 10 ** rng.uniform(-4, 5), 10 ** rng.uniform(-1, 3.5)
        neat = NeatCompound(rng.uniform(0.5, 1), rng.choice([None, 0.8, 1.3]))
        preparation = Preparation(20, 10, rng.choice([0.01, 0.1, 1]), "water", "ethanol")
        weighing = compute_weighing(stock, required_ml, "mg/L", neat, preparation)
        assert weighing.mg >= 20
        if neat.density:
            assert weighing.ml * neat.density * 1000 == pytest.approx(weighing.mg, rel=0.005)
            assert weighing.ml >= preparation.min_pipette_ml
        concentrations = {weighing.name: weighing.mg * neat.purity / weighing.flask_ml * 1000}
        remaining_ml = {weighing.name: weighing.flask_ml * weighing.flasks}
        for step in weighing.steps:
            concentrations[step.name], remaining_ml[step.name] = (
                concentrations[step.source] * step.take_ml / step.total_ml,
                step.total_ml,
            )
            remaining_ml[step.source] -= step.take_ml
        assert concentrations["stock"] == pytest.approx(stock, rel=0.006)
        assert remaining_ml["stock"] >= required_ml
        assert min(remaining_ml.values()) >= 0


def test_bench_sheet_describes_weighing(create_lab):
    plan = create_lab(
        settings=SETTINGS.replace("stock: 100000", "purity: 98%, density: 1.11, solvent: ethanol") + ASTM_SESSION
    )("design")
    assert (plan["recipe"]["stock"], plan["recipe"]["solvent_share"]) == (1e7, 0.001)
    html = Path(plan["files"]["bench"]).read_text(encoding="utf-8")
    assert "weigh <b>255.1 mg</b> of the neat compound (98% pure), or pipette <b>0.23 mL</b>" in html
    assert "up to <b>25 mL</b> with ethanol" in html


@pytest.mark.parametrize(
    ("unit", "code"),
    [("µM", "incomplete_neat_compound"), ("drops", "unit_has_no_mass_basis"), ("g/L", "stock_above_neat_compound")],
)
def test_design_rejects_impossible_stock(create_lab, unit, code):
    settings = SETTINGS.replace("µg/L", unit).replace("stock: 100000", "stock: 1e5, purity: 0.9") + ASTM_SESSION
    error = create_lab(settings=settings).catch_error("design")
    assert (type(error), error.code, error.details["unit"]) == (InvalidInputError, code, unit)
    assert unit != "µM" or "molar_mass" in str(error)
