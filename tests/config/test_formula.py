"""Formulas evaluate as Python's arithmetic does, and all other syntax is rejected."""

import math
import random

import numpy as np
import pytest
from scipy.stats import norm

from planner.config.formula import Definition, compile_binary_probabilities, compile_formula
from planner.errors import LimitExceededError, UserError


def evaluate_formula(text, definitions=None, **variables):
    return compile_formula(text, variables, definitions)(variables)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1/2 + x", 3.5),
        ("-x^2", -9),
        ("2^-1 * x ** 2", 4.5),
        ("2 × x − 1", 5),
        ("(x > 1) + (x > 2) - (x > 4)", 2),
        ("1 < x < 2", 0),
        ("x == 3 and not (x < 0 or x > 5)", 1),
        ("10 if x >= 3 else 20", 10),
        ("where(x - 3, 1, 2)", 2),
        ("min(x, 2) + max(x, 7) + x % 2", 10),
        ("logit(expit(x))", 3),
        ("cos(pi) * log10(1e3) + floor(x / 2)", -2),
        ("normal_cdf(x)", norm.cdf(3)),
        ("normal_pdf(x, 1, 2)", norm.pdf(3, 1, 2)),
        ("normal_between(x, 4, 0, 0.2)", norm.sf(15) - norm.sf(20)),
        ("+".join(f"{n} * x" for n in range(100)), 14850),
    ],
)
def test_formula_values(text, expected):
    assert evaluate_formula(text, x=3) == pytest.approx(expected, rel=1e-12, abs=0)


def test_random_formulas_match_python():
    rng, variables = random.Random(0), {"a": 0.7, "b": -1.3, "c": 2.0}

    def generate_formula(depth):
        if not depth:
            name = rng.choice([*variables, "0.25", "3"])
            return name, variables.get(name) or float(name)
        (left, x), (right, y) = generate_formula(depth - 1), generate_formula(rng.randrange(depth))
        return rng.choice(
            [
                (f"({left} + {right})", x + y),
                (f"({left} - {right})", x - y),
                (f"{left} * {right}", x * y),
                (f"tanh({left})", math.tanh(x)),
                (f"max({left}, {right})", max(x, y)),
                (f"({left} < {right} + 0.01)", float(x < y + 0.01)),
            ]
        )

    for _ in range(60):
        text, expected = generate_formula(5)
        assert evaluate_formula(text, **variables) == pytest.approx(expected), text


def test_keywords_and_unicode_are_valid_names():
    assert evaluate_formula("lambda + α * v0", **{"lambda": 1, "α": 2, "v0": 3}) == 7


def test_definition_arguments_shadow_variables():
    definitions = {"D": Definition(("t",), "1 / (1 + k * t)"), "first": Definition(("a", "b"), "a")}
    assert evaluate_formula("D(1) - D(t) + first(k, exp(t))", definitions, k=1, t=3) == 1.25


def test_complement_is_accurate_near_one():
    complement, probability = (
        formula({"x": 50}) for formula in compile_binary_probabilities("expit(2 * x)", ["x"], {})
    )
    assert (np.log(complement), probability) == (pytest.approx(-100), 1)


# The wording is checked once for each message, and wherever it contains computed values.
@pytest.mark.parametrize(
    ("text", "code", "message_pattern"),
    [
        ("print('x')", "invalid_formula_character", "cannot hold"),
        ("open(x)", "unknown_function", "not a function"),
        ("__name__", "unknown_variable", "not known"),
        ("x.real", "unsupported_formula_syntax", "holds only"),
        ("x.sum()", "unsupported_formula_syntax", ""),
        ("x[0]", "invalid_formula_character", ""),
        ("lambda: 1", "invalid_formula_character", ""),
        ("(x for x in x)", "invalid_formula_syntax", "cannot be read"),
        ("exp(x=1)", "unsupported_formula_syntax", ""),
        ("exp(*x)", "unsupported_formula_syntax", ""),
        ("x << 2", "unsupported_formula_syntax", ""),
        ("1j", "unsupported_formula_syntax", ""),
        ("0,5", "unsupported_formula_syntax", ""),
        ("x > 1 & x < 2", "invalid_formula_character", "Write 'and'"),
        ("2 x", "invalid_formula_syntax", r"write \* between"),
        ("x(1 - x)", "unknown_function", r"Write x \* "),
        ("exp(x, 2)", "wrong_argument_count", "takes 1"),
        ("exp", "wrong_argument_count", ""),
        ("x * 9**9**9", "non_finite_constant", "too large or undefined"),
        ("x + 1/0", "non_finite_constant", ""),
        ("9" * 400, "non_finite_constant", ""),
        ("x+" * 500 + "x", "formula_too_long", "1,000 characters"),
        ("-" * 900 + "x", "nesting_too_deep", "too deeply"),
        ("(" * 300 + "x" + ")" * 300, "invalid_formula_syntax", ""),
    ],
)
def test_invalid_formula_is_rejected(text, code, message_pattern):
    with pytest.raises(UserError, match=message_pattern or None) as caught:
        compile_formula(text, ["x"])
    assert caught.value.code == code


def test_exponential_definitions_are_rejected():
    definitions = {"f0": Definition((), "x")} | {f"f{n + 1}": Definition((), f"f{n} + f{n}") for n in range(60)}
    with pytest.raises(LimitExceededError, match="Simplify"):
        compile_formula("f60", ["x"], definitions)
