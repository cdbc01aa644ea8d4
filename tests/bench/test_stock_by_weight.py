"""A stock that is given by weight is pipetted at its density."""

import json
import re
import shlex
from pathlib import Path

import pytest

from tests.support.lab import ASTM_SESSION, fill_entry_rows


def build_settings(unit="µg/kg", stock="1% w/w", extra="solvent: ethanol", highest=1000):
    odorant = f"unit: {unit}, lowest: {highest / 1000:g}, highest: {highest}, stock: '{stock}', {extra}"
    return f"format: 1\nodorants:\n  guaiacol: {{{odorant}}}\n{ASTM_SESSION}"


def get_served_concentrations(recipe, stock_concentration):
    """Return the concentration that pipetting gives each served solution, by its stated concentration."""
    actual = {"stock": stock_concentration}
    for step in recipe["steps"]:
        actual[step["name"]] = actual[step["source"]] * step["take_ml"] / step["total_ml"]
    return {step["concentration"]: actual[step["name"]] for step in recipe["steps"] if step["glasses"]}


def issue_plan_without_density(lab, settings):
    """Issue a plan as earlier versions did, with the stock at 1 g/mL and no record of its density."""
    lab.write_file("study.yaml", build_settings(extra="solvent: ethanol, stock_density: 1"))
    plan = lab("design")
    path = Path(plan["files"]["plan"]).with_name("plan.json")
    record = json.loads(path.read_bytes())
    del record["bench"]["stock_by_weight"], record["bench"]["diluent_density"]
    path.write_text(json.dumps(record))
    lab.write_file("study.yaml", settings)
    return plan


def run_suggested_command(lab, notes, name):
    (arguments,) = re.findall(rf"planner ({name} --.*)", "\n".join(notes))
    return lab.run_cli(
        *shlex.split(arguments), *["--study", lab.study_directory] * ("--study" not in arguments), "--json"
    ).json


@pytest.mark.parametrize(
    ("unit", "stock", "extra", "expected"),
    [
        ("µg/kg", "1% w/w", "solvent: ethanol", 7.89e6),
        ("µg/kg", "1e7", "solvent: Absolute Ethanol", 7.89e6),
        ("µg/L", "1 g/100 g", "solvent: propylene glycol", 1.036e7),
        ("ppb", "10000 ppm (w/w)", "solvent: ethanol (96%)", 8.07e6),
        ("ppb", "1 wt%", "solvent: brandy, stock_density: 0.95", 9.5e6),
        ("ppb", "1% w/v", "solvent: ethanol", 1e7),
        ("ppb", "10000 ppm", "solvent: ethanol", 1e7),
        ("ppb", "1%", "solvent: ethanol, stock_density: 0.8", 8e6),
        ("µg/kg", "10 g/L", "solvent: ethanol, stock_density: 0.8", 1e7),
        ("µg/L", "1% v/v", "solvent: ethanol, density: 1.11", 1.11e7),
        ("ppb v/v", "1 vol%", "solvent: ethanol", 1e7),
        ("nM", "1240 mg/kg", "solvent: ethanol, molar_mass: 124", 7.89e6),
        ("µg/kg", "1% w/w", "solvent: lard, diluent: lard", 1e7),
        ("ppb", "1% w/w", "solvent: mineral oil, diluent: mineral oil", 1e7),
        ("µg/L", "1% w/w", "solvent: mineral oil, diluent: mineral oil", 8.5e6),
        ("µg/kg", "1% w/w", "solvent: ethanol, diluent: sunflower oil", 7.89e6 / 0.92),
        ("µg/L", "50% w/w", "solvent: ethanol, density: 1.11", 5e8 / (0.5 / 1.11 + 0.5 / 0.789)),
    ],
)
def test_recipe_volumes_give_stated_concentrations(create_lab, unit, stock, extra, expected):
    served = get_served_concentrations(
        create_lab(settings=build_settings(unit, stock, extra))("design")["recipe"], expected
    )
    assert list(served.values()) == pytest.approx(list(served), rel=0.006)


def test_bench_sheet_shows_label_and_weighs_the_same_stock(create_lab):
    plan = create_lab(settings=build_settings(extra="solvent: ethanol, diluent: olive oil, purity: 100%"))("design")
    assert "at 1% w/w (at 0.789 g/mL" in Path(plan["files"]["bench"]).read_text(encoding="utf-8")
    weighing = plan["recipe"]["neat"]
    assert weighing["mg"] / weighing["flask_ml"] == pytest.approx(7.89)


@pytest.mark.parametrize(
    ("stock", "extra"),
    [("1% w/w", "solvent: 50% ethanol"), ("1e7", "route: sniff"), ("50% w/w", "solvent: ethanol")],
)
def test_unknown_density_stops_only_design(create_lab, stock, extra):
    lab = create_lab(settings=build_settings(stock=stock, extra=extra))
    assert lab.ingest_sheet("panellist,concentration,correct\nP03,10,0\nP03,100,1\n") == (2, 0, 0)
    lab("status")
    assert "'stock_density: 0.95'" in lab.run_rejected("design")
    lab.write_file("study.yaml", build_settings(stock=stock, extra=f"{extra}, stock_density: 0.95"))
    assert lab("design")["recipe"]["stock"] == 0.95 * lab.study.settings.odorants["guaiacol"].stock


def test_stock_below_highest_by_volume_is_rejected(create_lab):
    error = create_lab(settings=build_settings(stock="1 mg/kg")).catch_error("design")
    assert (error.code, error.details["stock"]) == ("stock_below_highest", pytest.approx(789))
    assert "at most 789 µg/kg" in str(error)


@pytest.mark.parametrize(("unit", "expected"), [("µg/kg", 100), ("µg/L", 78.9)])
def test_dilution_factors_divide_the_stock_in_the_odorants_unit(create_lab, unit, expected):
    lab = create_lab(settings=build_settings(unit))
    lab.ingest_sheet("panellist,dilution,correct\nP03,100000,1\n")
    assert lab.get_trials()[0].concentration == expected


def test_issued_plan_keeps_recipe_and_suggests_replacement(lab):
    plan = issue_plan_without_density(lab, build_settings())
    reprint = lab("design")
    assert reprint["recipe"] == plan["recipe"]
    assert "78.9%" in reprint["notes"][0] and not any("has changed" in note for note in reprint["notes"])
    assert run_suggested_command(lab, reprint["notes"], "design")["recipe"]["stock"] == 7.89e6
    assert lab("design")["notes"] == []


@pytest.mark.parametrize("source", ["reprint", "next_plan"])
def test_suggested_amendment_corrects_served_session(lab, source):
    plan = issue_plan_without_density(lab, build_settings())
    notes = lab("design")["notes"]
    lab.ingest_sheet(fill_entry_rows(plan))
    run_suggested_command(lab, notes if source == "reprint" else lab("design")["notes"], "amend")
    expected = [0.789 * value for value in plan["blocks"]["P03"]]
    assert [trial.concentration for trial in lab.get_trials("P03")] == pytest.approx(expected)
    assert lab("design")["notes"] == []


def test_issued_plan_with_unknown_density_still_reprints(lab):
    plan = issue_plan_without_density(lab, build_settings(extra="solvent: brandy"))
    assert "stock_density" in lab("design")["notes"][0]
    assert lab.ingest_sheet(fill_entry_rows(plan)) == (24, 0, 0)
