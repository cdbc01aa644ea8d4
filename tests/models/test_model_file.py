"""Model files: their grids, priors and constraints, and the errors for invalid ones."""

import numpy as np
import pytest

from planner import Engine, UserError
from tests.support.setting_errors import get_line_and_code

BASE_SETTINGS = {
    "stimuli": "{x: [0, 1, 2]}",
    "parameters": "{m: [0, 1], s: [1, 2]}",
    "probability": "expit(s * (x - m))",
}


@pytest.fixture
def load_engine(tmp_path):
    def load_with_overrides(**overrides):
        path = tmp_path / "model.yaml"
        path.write_text(
            "".join(f"{key}: {text}\n" for key, text in (BASE_SETTINGS | overrides).items()), encoding="utf-8"
        )
        return Engine.from_file(path)

    return load_with_overrides


@pytest.mark.parametrize(
    ("grid", "values"),
    [
        ("1/4", [0.25]),
        ("[3, 010, -1]", [-1, 3, 10]),
        ("{min: 0, max: 0.35, step: 0.1}", [0, 0.1, 0.2, 0.3]),
        ("{min: 0.1, max: 0.3, step: 0.1}", [0.1, 0.2, 0.3]),
        ("{Min: -1, Max: 2^2, Points: 3}", [-1, 1.5, 4]),
        ("{min: 1e-3, max: 1, points: 4, spacing: log}", [0.001, 0.01, 0.1, 1]),
    ],
)
def test_grid_values(load_engine, grid, values):
    axes, _ = load_engine(parameters=f"{{m: {grid}, s: 1}}").posterior()
    assert axes["m"].tolist() == values


def test_prior_weights_and_constraints(load_engine):
    parameters = "{m: {values: [2, 0, 1], prior: [5, 1, 3]}, s: {values: [1, 2], prior: s^2}}"
    axes, mass = load_engine(parameters=parameters, constraints="m < s + 1", interest="s").posterior()
    assert list(axes) == ["m", "s"]
    np.testing.assert_allclose(mass, np.array([[1, 4], [3, 12], [0, 20]]) / 40)


def test_formula_may_be_undefined_in_excluded_cells(load_engine):
    engine = load_engine(probability="expit(x / sqrt(s - m - 0.5))", constraints="[m < s]")
    engine.update(engine.design(2).stimuli, [0, 1])
    assert engine.posterior()[1][1, 0] == 0


def test_log_parameter_uses_log_scale(load_engine):
    engine = load_engine(parameters="{m: 0, s: {values: [1, 100], spacing: log}}")
    estimate = engine.estimate()["s"]
    assert (estimate.value, estimate.mean, estimate.sd) == pytest.approx((10, 50.5, 49.5))
    assert engine.assess([0], goal="variance").expected_loss == pytest.approx(1)


def test_interval_includes_listed_boundary_value(load_engine):
    engine = load_engine()
    engine.update([0] * 200, [0, 1] * 100)
    assert engine.estimate()["m"].lower == 0


# The wording is checked once for each message, and wherever it contains computed values.
@pytest.mark.parametrize(
    ("overrides", "code", "message"),
    [
        (
            {"probability": "expit(slope * x)"},
            "unknown_variable",
            r"line 3: probability: 'slope' is not known here.*x, m, s",
        ),
        (
            {"probability": "x * s"},
            "probability_out_of_range",
            r"line 3: probability: it is 2 at x = 1, m = 0, s = 2\.",
        ),
        (
            {"probability": "m / x / 9"},
            "probability_out_of_range",
            r"line 3: probability: it is undefined at x = 0, m = 0, s = 1\.",
        ),
        ({"probability": "{a: 0.5, b: 0.2, c: x / 9}"}, "probabilities_not_normalized", r"add up to 0.7 at x = 0"),
        ({"probability": "{a: rest, b: rest}"}, "invalid_probability_formulas", "line 3.*one at most"),
        ({"probability": ""}, "missing_setting", "'probability' is missing"),
        ({"responses": "[a, b, c]"}, "missing_response_formulas", "line 3.*3 responses"),
        ({"responses": "[1, 0]"}, "unsorted_responses", "line 4.*must rise"),
        ({"stimuli": "{x: {min: 2, max: 1, points: 3}}"}, "reversed_range", "line 1: x: min.*Swap"),
        ({"stimuli": "{x: {min: 0, max: 1}}"}, "invalid_grid_step", ""),
        ({"stimuli": "{x: {min: 0, max: 1, step: 1e-300}}"}, "too_many_points", ""),
        ({"stimuli": "{x: {min: 0, max: 1, points: 3, spacing: log}}"}, "non_positive_log_grid", ""),
        ({"stimuli": "{x: [0, 5, 1, 5]}"}, "duplicate_value", "5 twice"),
        ({"stimuli": "{x: [1, nan]}"}, "invalid_number", "line 1.*Write a number"),
        ({"stimuli": "{x: 1, m: 2}"}, "duplicate_name", "line 2: m: .*taken"),
        ({"stimuli": "{x: 1, delay time: 2}"}, "invalid_name", "Rename"),
        (
            {"parameters": "{m: {values: [0, 1], prior: [1]}, s: 1}"},
            "invalid_prior_weights",
            "line 2: prior: give 2 weights",
        ),
        (
            {"parameters": "{m: {values: [0, 1], prior: 1 / m}, s: 1}"},
            "invalid_prior_weights",
            "prior of m is inf at m = 0",
        ),
        ({"parameters": "{m: {values: [0, 1], prior: x}, s: 1}"}, "invalid_prior_variable", "only on parameters"),
        ({"interest": "[mm]"}, "unknown_variable", "line 4: interest.*Did you mean m"),
        ({"constraints": "[x < m]"}, "mixed_constraint", "line 4.*Split it"),
        ({"constraints": "[x > 5]"}, "no_allowed_stimuli", "no stimulus meets"),
        ({"constraints": "[m > 5]"}, "no_allowed_parameters", "no parameter values"),
        ({"constraints": "[x]"}, "missing_comparison", "compares nothing"),
        ({"define": "{a: b, b: 1}"}, "unknown_variable", "line 4: a: 'b' is not known"),
        ({"define": "{f(t): f(t)}"}, "unknown_function", "line 4.*not a function"),
        ({"goals": "entropy"}, "unknown_setting", "line 4.*Did you mean goal"),
        ({"stimuli": "{x: }"}, "empty_value", "line 1: x: It is empty"),
        ({"format": "2"}, "newer_model_format", "line 4.*newer"),
    ],
)
def test_invalid_model_is_rejected(load_engine, overrides, code, message):
    with pytest.raises(UserError, match=f"model.yaml.*{message}") as caught:
        load_engine(**overrides)
    assert get_line_and_code(caught.value)[1] == code


def test_oversized_table_is_rejected(load_engine):
    large_grid = "{min: 0, max: 1, points: 1000}"
    with pytest.raises(UserError, match=r"6,000,000,000 probabilities \([\d,.]+ GB\)"):
        load_engine(parameters=f"{{m: {large_grid}, s: {large_grid}, t: {large_grid}}}")
    with pytest.raises(UserError, match="1,000,000,000 combinations"):
        load_engine(stimuli=f"{{x: {large_grid}, y: {large_grid}, z: {large_grid}}}")
