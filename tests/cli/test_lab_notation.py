"""Laboratory notation in settings, recipes and command output."""

from pathlib import Path

import pytest

from tests.support.lab import ASTM_SESSION

SETTINGS_TEMPLATE = "format: 1\nodorants:\n  g:\n    unit: {}\n    lowest: 1\n    highest: 20000\n    stock: {}\n"


@pytest.mark.parametrize(
    ("unit", "stock", "expected_stock"),
    [("µg/L", "1% w/v", 1e7), ("nL/L", "0.5 % (v/v)", 5e6), ("µg/kg", "2% m/m", 2e7), ("ppb", "1% w/w", 1e7)],
)
def test_percent_stock_converts_on_matching_basis(create_lab, unit, stock, expected_stock):
    assert (
        create_lab(settings=SETTINGS_TEMPLATE.format(unit, stock)).study.settings.odorants["g"].stock == expected_stock
    )


@pytest.mark.parametrize(
    ("stock", "remedy"), [("1%", "% w/v"), ("1% v/v", "'density'"), ("1 mg/mL in ethanol", "'solvent: ethanol'")]
)
def test_ambiguous_stock_is_rejected_with_remedy(create_lab, stock, remedy):
    assert remedy in create_lab(settings=SETTINGS_TEMPLATE.format("µg/L", stock)).run_rejected("status")


def test_recipe_names_solvent_and_groups_digits(create_lab):
    stock_and_solvent = "1% w/v\n    solvent: ethanol\n    astm_series: {lowest: 5, factor: 3}"
    lab = create_lab(settings=SETTINGS_TEMPLATE.format("µg/L", stock_and_solvent) + ASTM_SESSION)
    page = Path(lab("design")["files"]["bench"]).read_text(encoding="utf-8")
    assert "Add ethanol (mL)" in page
    assert "10\xa0000\xa0000 µg/L" in page
    assert ">10\xa0935<" in page


def test_amend_and_finished_status_wording(create_lab):
    lab = create_lab(settings=SETTINGS_TEMPLATE.format("µg/L", "1% w/v") + "session: {blocks: astm, count: 1}\n")
    assert "session.count" not in lab.run_text("status")
    lab.run_session()
    stdout = lab.run_text("amend", "--panellist", "P03", "--session", 1, "--trial", 8, "--correct", 0, "--reason", "r")
    assert "answer right wrong P03 8 glass" in " ".join(stdout.split())
    assert "raise session.count" in lab.run_text("status")


@pytest.mark.parametrize(
    ("unit", "stock", "expected_text"), [("ng/L", "1 mg/L", "ng/L (1 mg/L)"), ("µg/L", "2 g/L", "µg/L (2 mg/mL)")]
)
def test_recipe_shows_stock_in_entered_unit(create_lab, unit, stock, expected_text):
    lab = create_lab(settings=SETTINGS_TEMPLATE.format(unit, stock) + ASTM_SESSION)
    assert expected_text in Path(lab("design")["files"]["bench"]).read_text(encoding="utf-8")
