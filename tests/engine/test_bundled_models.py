"""Each bundled model gives the probability that its paper states, and the docs' examples run."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import beta as beta_distribution
from scipy.stats import gumbel_l, norm

from planner import Engine
from planner.config.bundled import MODELS_DIRECTORY
from planner.errors import InvalidInputError

ROOT = Path(__file__).parents[2]


def build_psychometric_case(curve):
    return 3.3, 1, lambda threshold, slope, **_: 0.5 + 0.46 * curve(slope * (3.3 - threshold))


def build_discounting_case(factor):
    def predict_later_choice(tau, **rates):
        return expit(tau * (700 * factor(5, **rates) - 650 * factor(0, **rates)))

    return {"t_ll": 5, "r_ss": 650, "r_ll": 700}, "later", predict_later_choice


def build_risk_case(utility):
    stimulus = {"p_var": 0.5, "a_var": 0.25, "r_var": 21, "r_fix": 15}
    return stimulus, "variable", lambda alpha, beta, gamma: expit(gamma * (utility(beta) * 21**alpha - 0.5 * 15**alpha))


def predict_response_bin(**cell):
    mean = cell["A"] * np.exp(-((10 - cell["mu"]) ** 2) / (2 * cell["sigma"] ** 2))
    return norm.cdf(0.45, mean, 0.1) - norm.cdf(0.35, mean, 0.1)


def predict_yes_response(threshold, width, false_alarm, lapse):
    return false_alarm + (1 - false_alarm - lapse) / (1 + 81 ** ((threshold - 0.5) / width))


# By model: (stimulus, response, the likelihood of that response as a function of the parameters).
CASES = {
    "psychometric-logistic": build_psychometric_case(expit),
    "psychometric-weibull": build_psychometric_case(gumbel_l.cdf),
    "psychometric-probit": build_psychometric_case(norm.cdf),
    "yes-no": (0.5, "yes", predict_yes_response),
    "discounting-exponential": build_discounting_case(lambda t, r: np.exp(-r * t)),
    "discounting-hyperbolic": build_discounting_case(lambda t, k: 1 / (1 + k * t)),
    "discounting-hyperboloid": build_discounting_case(lambda t, k, s: (1 + k * t) ** -s),
    "discounting-constant-sensitivity": build_discounting_case(lambda t, r, s: np.exp(-((r * t) ** s))),
    "discounting-quasi-hyperbolic": build_discounting_case(lambda t, beta, delta: beta * delta**t if t else 1),
    "discounting-double-exponential": build_discounting_case(
        lambda t, omega, r, s: omega * np.exp(-r * t) + (1 - omega) * np.exp(-s * t)
    ),
    "risk-linear": build_risk_case(lambda beta: 0.5 - beta * 0.125),
    "risk-exponential": build_risk_case(lambda beta: 0.5 ** (1 + beta * 0.25)),
    "generalisation-mmse": (10, 0.43, predict_response_bin),
    "generalisation-infomax": (10, 0.36, predict_response_bin),
}


@pytest.mark.parametrize("path", sorted(MODELS_DIRECTORY.iterdir()), ids=lambda path: path.stem)
def test_likelihood_matches_paper(path):
    stimulus, response, likelihood = CASES[path.stem]
    engine = Engine.from_file(path)
    axes, prior = engine.posterior()
    engine.update(stimulus, response)
    expected = prior * likelihood(**dict(zip(axes, np.ix_(*axes.values()), strict=True)))
    np.testing.assert_allclose(engine.posterior()[1], expected / expected.sum(), atol=1e-12)
    if path.stem == "generalisation-mmse":
        assert prior[::4, :, ::2].shape == (12, 61, 10)
        with pytest.raises(InvalidInputError, check=lambda error: error.code == "response_out_of_range"):
            engine.update(10, 15)


def test_false_alarm_prior_is_beta():
    axes, mass = Engine.from_file("yes-no").posterior()
    density = beta_distribution.pdf(axes["false_alarm"], 2, 12)
    np.testing.assert_allclose(mass.sum(axis=(0, 1, 3)), density / density.sum())


def run_page(name, directory, monkeypatch):
    """Save the page's YAML blocks under the names in their first lines, run its Python, and return the variables."""
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / name).read_text(encoding="utf-8"), re.DOTALL)
    monkeypatch.chdir(directory)
    namespace = {}
    for language, text in blocks:
        if language == "yaml" and (match := re.match(r"# (\S+\.yaml)\n", text)):
            Path(match[1]).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(text, namespace)
    return namespace


def test_trial_by_trial_example_recovers_threshold(tmp_path, monkeypatch):
    namespace = run_page("trial-by-trial.md", tmp_path, monkeypatch)
    estimate = namespace["found"]
    assert estimate.lower < 25 < estimate.upper < 10 * estimate.lower
    assert namespace["resumed"].estimate().threshold == pytest.approx(estimate.threshold)


@pytest.mark.parametrize("page", ["python.md", "models.md"])
def test_reference_page_runs(page, tmp_path, monkeypatch):
    assert run_page(page, tmp_path, monkeypatch)["engine"].design().expected_loss > 0
