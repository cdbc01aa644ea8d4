"""Maximum-likelihood fits, compared with a brute-force search."""

import numpy as np
import pytest
from scipy.optimize import minimize

from planner.inference.classical import maximum_likelihood
from planner.inference.classical.maximum_likelihood import fit_maximum_likelihood
from planner.inference.psychometric.curves import CURVES
from planner.inference.psychometric.grid import Session

LEVELS = np.arange(8) * 0.4


def build_sessions(*marks):
    return [Session(LEVELS, np.array([mark == "+" for mark in text], int), 1 / 3) for text in marks]


def compute_log_likelihood(sessions, curve, threshold, width):
    levels, correct = (np.concatenate([session[field] for session in sessions]) for field in (0, 1))
    u = (levels - np.asarray(threshold)[..., None]) / np.asarray(width)[..., None]
    probability = 1 / 3 + (2 / 3 - 0.02) * curve.detected(u)
    return np.log(np.where(correct, probability, 1 - probability)).sum(axis=-1)


@pytest.mark.parametrize("family", ["logistic", "gaussian", "gumbel", "reverse-gumbel"])
@pytest.mark.parametrize("fixed_width", [None, 0.9])
def test_fits_match_brute_force_search(family, fixed_width):
    curve, rng = CURVES[family], np.random.default_rng(4)
    probabilities = [1 / 3 + 0.65 * curve.detected((LEVELS - rng.uniform(-1, 4)) / 1.5) for _ in range(12)]
    people = [[Session(LEVELS, (rng.random(8) < p).astype(int), 1 / 3) for _ in range(3)] for p in probabilities]
    fits = fit_maximum_likelihood(people, curve, 0.02, fixed_width)
    thresholds, widths = np.meshgrid(
        np.linspace(-6, 9, 151), [fixed_width] if fixed_width else np.geomspace(0.1, 20, 30)
    )
    for sessions, fit in zip(people, fits, strict=True):
        log_likelihoods = compute_log_likelihood(sessions, curve, thresholds, widths)
        start = thresholds.flat[log_likelihoods.argmax()], np.log(widths.flat[log_likelihoods.argmax()])

        def compute_cost(point, sessions=sessions):
            return -compute_log_likelihood(sessions, curve, point[0], fixed_width or np.exp(min(point[1], 50)))

        best = minimize(compute_cost, start, method="Nelder-Mead", options={"fatol": 1e-8, "xatol": 1e-3})
        if fit.failure_reason is None:
            assert compute_log_likelihood(sessions, curve, fit.log10_threshold, fit.width) >= -best.fun - 1e-6
        else:
            near_steps = (LEVELS[:, None] + np.linspace(-3e-3, 3e-3, 601)).ravel()
            limits = [(np.array([-1e3, 1e3]), 1)]
            if not fixed_width:
                limits += [(near_steps, 1e-3), (np.linspace(-3e6, 3e6, 2001), 1e6)]
            assert max(compute_log_likelihood(sessions, curve, *limit).max() for limit in limits) >= -best.fun - 1e-3
    assert 0 < sum(fit.failure_reason is None for fit in fits) < len(fits)


@pytest.mark.parametrize(
    ("marks", "failure_reason", "exists_when_fixed"),
    [
        (["++++++++"], maximum_likelihood.NO_MISS, False),
        (["+0000000"], maximum_likelihood.AT_GUESS_RATE, False),
        (["0000++++"], maximum_likelihood.STEP, True),
        (["++++0+00", "+++++0+0"], maximum_likelihood.FLAT, False),
    ],
)
def test_missing_fit_reports_reason(marks, failure_reason, exists_when_fixed):
    people = [build_sessions(*marks)]
    assert fit_maximum_likelihood(people, CURVES["logistic"], 0) == [(None, None, failure_reason)]
    assert (fit_maximum_likelihood(people, CURVES["logistic"], 0, 1)[0].failure_reason is None) == exists_when_fixed


def test_fit_is_independent_of_other_people():
    person, other = build_sessions("0+0+0+++", "00+0++++", "000++0++"), [Session(np.array([9.0]), np.array([1]), 0.5)]
    individual_fit = fit_maximum_likelihood([person], CURVES["logistic"], 0.02)[0]
    assert fit_maximum_likelihood([other] * 120 + [person], CURVES["logistic"], 0.02)[-1][:2] == pytest.approx(
        individual_fit[:2], 1e-3
    )
