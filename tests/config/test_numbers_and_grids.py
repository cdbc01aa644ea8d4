"""Numbers in any locale's style, and grids, which study files and model files parse identically."""

import pickle
import random
from dataclasses import replace

import pytest

from planner.config.document import parse_document
from planner.config.numbers import parse_setting_number
from planner.config.validation import validate_settings
from planner.errors import InvalidInputError
from planner.models.model_file import validate_model
from tests.support.setting_errors import get_line_and_code


def parse_study(bench="", **keys):
    lines = [f"    {key}: {text}" for key, text in ({"unit": "µg/L", "lowest": 0.1, "highest": 1e5} | keys).items()]
    text = "\n".join(["format: 1", "odorants:", "  x:", *lines, f"bench: {bench}"])
    return validate_settings(parse_document(text, "study.yaml"))


def parse_odorant(**keys):
    return parse_study(**keys).odorants["x"]


def parse_model(grid, extra_lines=""):
    text = f"stimuli: {{x: 1}}\nparameters:\n  m: {grid}\nprobability: expit(x - m)\n{extra_lines}"
    return validate_model(parse_document(text, "model.yaml"))


def parse_study_grid(grid):
    return parse_odorant(prior=f"\n      day_to_day_sd: {grid}").prior.day_to_day_sd


def parse_model_grid(grid):
    return parse_model(grid).parameters[0].values


@pytest.mark.parametrize("parse_grid", [parse_study_grid, parse_model_grid])
@pytest.mark.parametrize(
    ("grid", "values"),
    [
        ("1/4", [0.25]),
        ("0,05", [0.05]),
        ("[1/2, 2^-2]", [0.25, 0.5]),
        ("[0,1,2]", [0, 1, 2]),
        ("['0','1', '2']", [0, 1, 2]),
        ("[1.500, 2]", [1.5, 2]),
        ("[0.5,1, 2]", [0.5, 1, 2]),
        ("[0.250, 0.500, 1.000]", [0.25, 0.5, 1]),
        ("\n      - 0,5\n      - 1,5", [0.5, 1.5]),
        ("{values: [2, 1]}", [1, 2]),
        ("{min: 0, max: 1, points: 1}", [0.5]),
        ("{min: 0.01, max: 1, points: 1, spacing: log}", [0.1]),
        ("{min: 1, max: 1, points: 5}", [1]),
        ("{min: 0, max: 1/2, points: 3}", [0, 0.25, 0.5]),
        ("{min: 0, max: 0.35, step: 0.1}", [0, 0.1, 0.2, 0.3]),
        ("{min: 0.1, max: 0.3, step: 0.1}", [0.1, 0.2, 0.3]),
        ("{min: 0,5, max: 1,5, step: 0,5}", [0.5, 1, 1.5]),
        ("{min: 0.010, max: 1.000, points: 3, spacing: log}", [0.01, 0.1, 1]),
    ],
)
def test_grid_values(parse_grid, grid, values):
    assert list(parse_grid(grid)) == values


@pytest.mark.parametrize("parse_grid", [parse_study_grid, parse_model_grid])
@pytest.mark.parametrize(
    ("grid", "code", "cause"),
    [
        ("[0,5, 1,5]", "ambiguous_number", "'0,5' could be one number or 2"),
        ("[0,05]", "ambiguous_number", "'0,05' could be one number or 2"),
        ("[0,2,1,3]", "ambiguous_number", "out of order"),
        ("[0,5; 1,5]", "invalid_formula_character", "cannot hold ';'|commas"),
        ("1,2", "ambiguous_number", "one number or several"),
        ("[1 200]", "ambiguous_number", ""),
        ("{min: 0, max: 1,000, points: 3}", "ambiguous_number", "Write 1 or 1000"),
        ("{min: 0, max: 1, points: 3, step: 0.5}", "invalid_grid_step", "either points or step"),
        ("{min: 0, max: 1, step: 0}", "greater_than", "greater than 0"),
        ("{min: 0, max: 1, points: 2.5}", "invalid_integer", "whole number"),
        ("{min: 1, max: 2, step: 0.5, spacing: log}", "invalid_grid_step", ""),
        ("{min: 0, max: 1, points: 3, spacing: log}", "non_positive_log_grid", "above 0"),
        ("{min: 2, max: 1, points: 3}", "reversed_range", "Swap them"),
        ("{min: 0, max: 1, step: 0.0001}", "too_many_points", "limit is 2,001"),
        ("{min: 0, values: [1]}", "invalid_grid", "either values"),
        ("[]", "too_short", "Give at least 1"),
    ],
)
def test_invalid_grid_is_rejected(parse_grid, grid, code, cause):
    with pytest.raises(InvalidInputError, match=rf"^\w+\.yaml, line \d: .*({cause})") as caught:
        parse_grid(grid)
    assert get_line_and_code(caught.value)[1] == code
    assert "\n" not in str(caught.value)


def test_partial_range_uses_defaults():
    prior = parse_odorant(prior="{width: {max: 30, points: 3}, lapse: {step: 0.02}, day_to_day_sd: {points: 2}}").prior
    assert (prior.width, prior.lapse, prior.day_to_day_sd) == ((0.3, 3, 30), (0, 0.02, 0.04), (0, 0.5))
    assert parse_odorant(prior="{width: {min: 1, step: 1}}").prior.width == (1, 2, 3)
    assert parse_odorant(prior="{width: {min: 1, max: 4, points: 1}}").prior.width == (2,)
    assert parse_odorant(prior="{threshold: {min: 1/4, spacing: log}}").prior.threshold.min == 0.25


def test_omitted_prior_fields_are_none():
    prior = parse_odorant(prior="{width: 1, change: 0}").prior
    assert (prior.lapse, prior.off_days, prior.change, prior.carry_over) == (None, None, 0, None)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0,5", 0.5),
        ("0,500", 0.5),
        ("1093,5", 1093.5),
        ("1,5e3", 1500),
        ("10 000", 1e4),
        ("10\u202f000", 1e4),
        ("10'000", 1e4),
        ("1,000,000", 1e6),
        ("1.000.000", 1e6),
        ("1.093,5", 1093.5),
        ("1,093.5", 1093.5),
        ("3.162", 3.162),
    ],
)
def test_unambiguous_number_is_parsed(text, value):
    assert parse_odorant(highest=text).highest == value


@pytest.mark.parametrize(
    ("keys", "code", "cause"),
    [
        ({"levels": "[1,5, 4,5, 13,5]"}, "ambiguous_number", "levels: '1,5' could be one number or 2"),
        ({"levels": "[1,5,4,5,13,5]"}, "ambiguous_number", "levels: .*out of order"),
        ({"levels": "[1, 10, 1,500]"}, "ambiguous_number", "levels: '1,500' could be one number"),
        ({"levels": "[10,100,1,000]"}, "ambiguous_number", "levels: '1,000' could be one number"),
        ({"levels": "[10, 500, 1.000]"}, "ambiguous_number", "levels: '1.000' .*Write 1 or 1000"),
        ({"levels": "[2.500, 500, 10]"}, "ambiguous_number", "levels: '2.500' .*Write 2.5 or 2500"),
        ({"levels": "1, 3, 10"}, "ambiguous_number", "levels: .*in brackets"),
        ({"highest": "10,000"}, "ambiguous_number", "highest: .*Write 10 or 10000"),
        ({"highest": "10.000"}, "ambiguous_number", "highest: .*Write 10 or 10000"),
        ({"lowest": "0,5", "highest": "1.094"}, "ambiguous_number", "highest: .*Write 1.094 or 1094"),
        ({"highest": "1,00,0"}, "invalid_number", "highest: .*plain number"),
        ({"stock": "1.500 g/L"}, "ambiguous_number", "stock: .*Write 1.5 or 1500"),
        ({"stock": "1,500 g/L"}, "ambiguous_number", "stock: .*Write 1.5 or 1500"),
        ({"stock": "1000 ppm"}, "ambiguous_stock_unit", "stock: .*ppm could be by weight or by volume"),
        ({"stock": "1 g/L in ethanol"}, "solvent_in_stock", "stock: .*solvent: ethanol"),
        ({"stock": "99 mg/L"}, "stock_below_highest", "stock: 99000 µg/L is weaker than highest"),
        ({"highest": 100, "stock": "250.000"}, "ambiguous_number", "stock: .*Write 250 or 250000"),
        ({"bench": "{diluent: wine,labels,flasks}"}, "unknown_setting", "flasks: there is no such setting"),
        (
            {"prior": "{threshold: {points: 2000}, day_to_day_sd: [0, 1]}"},
            "kernel_too_large",
            "prior: so many thresholds",
        ),
        ({"purity": "120%"}, "invalid_purity", "purity: .*up to 100"),
        ({"prior": "{width: [1, 200]}"}, "out_of_range", "width: 200 will not do"),
        ({"prior": "{width: 0}"}, "out_of_range", "width: 0 will not do"),
        ({"prior": "{day_to_day_sd: -0.1}"}, "out_of_range", "day_to_day_sd: -0.1 will not do"),
        ({"prior": "{threshold: {step: 0.1}}"}, "invalid_threshold_spacing", "threshold: .*Give points"),
        ({"prior": "{threshold: {min: 9, max: 2}}"}, "reversed_range", "threshold: min .9. is above max .2."),
        ({"bench": "{flasks_ml: [250, 500, 1.000]}"}, "ambiguous_number", "flasks_ml: .*Write 1 or 1000"),
    ],
)
def test_ambiguous_or_invalid_setting_is_rejected(keys, code, cause):
    with pytest.raises(InvalidInputError, match=rf"^study\.yaml, line \d: {cause}") as caught:
        parse_study(**keys)
    assert code in [problem.code for problem in caught.value.details["problems"]]


def test_ambiguous_model_numbers_are_rejected():
    for grid in ("1.000", "{min: 0, max: 10.000, points: 3}"):
        with pytest.raises(InvalidInputError, match=r"line 3: .*decimals or thousands"):
            parse_model(grid)
    with pytest.raises(InvalidInputError, match="between -1e15 and 1e15"):
        parse_model("[-1e16, 0]")
    with pytest.raises(InvalidInputError, match="line 5: responses: '0,5' could be"):
        parse_model("1", "responses: [0,5, 1,5]")
    assert parse_model("{values: [4,3,2,1], prior: [1,3,2,4]}").parameters[0].prior == (4, 2, 3, 1)


@pytest.mark.parametrize(
    ("text", "value"),
    [("1 mg/mL", 1e6), ("1mg/mL", 1e6), ("0,5 g/L", 5e5), ("1e3 mg/l", 1e6), ("200 000 ug/L", 2e5), ("1e5", 1e5)],
)
def test_stock_converts_to_odorant_unit(text, value):
    assert parse_odorant(stock=text).stock == value


def test_stock_accepts_custom_unit():
    assert parse_odorant(unit="drops/jar", stock="2e5 drops/jar").stock == 2e5
    assert parse_odorant(unit="ppm", highest=10, stock="1%").stock == 1e4


@pytest.mark.parametrize(("text", "fraction"), [("98%", 0.98), ("98", 0.98), ("0,98", 0.98), ("1", 1), ("1 %", 0.01)])
def test_purity_is_a_fraction(text, fraction):
    assert parse_odorant(purity=text).purity == fraction


def test_localized_numbers_parse_or_are_rejected():
    rng, parsed_count = random.Random(1), 0
    for _ in range(2000):
        value = round(10 ** rng.uniform(-2, 8), decimal_count := rng.choice([0, 1, 2, 4]))
        thousands_separator, decimal = rng.choice(
            [("", "."), ("", ","), (",", "."), (".", ","), (" ", ","), ("'", ".")]
        )
        text = f"{value:,.{decimal_count}f}".translate({ord(","): thousands_separator, ord("."): decimal})
        if decimal_count == 0 and 1000 <= value < 1e6 and thousands_separator == ",":
            with pytest.raises(ValueError, match="decimals or thousands"):
                parse_setting_number(text)
        elif not (
            decimal_count == 0 and 1000 <= value < 1e6 and thousands_separator == "."
        ):  # Without context, that is a decimal point.
            assert parse_setting_number(text) == value, text
            parsed_count += 1
    assert parsed_count > 1800


def test_settings_are_picklable_and_hashable():
    settings = parse_study(levels="[1, 3]", stock="1 g/L", bench="{labels: 5167, flasks_ml: [50, 10], glasses: Reused}")
    assert pickle.loads(pickle.dumps(settings)) == settings
    assert (settings.bench.labels, settings.bench.flasks_ml, settings.bench.glasses) == ("5167", (10, 50), "reused")
    assert hash(replace(settings.odorants["x"], stock=None)) == hash(parse_odorant(levels="[3, 1]"))
