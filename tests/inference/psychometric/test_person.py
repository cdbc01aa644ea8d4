"""Curves, and one person's posterior on the default grid."""

import numpy as np
import pytest

from planner.config.prior import Prior, ThresholdPrior
from planner.config.settings import FAMILIES, Odorant, Settings
from planner.design.cohort import compute_block_loss
from planner.inference.psychometric.curves import CURVES
from planner.inference.psychometric.grid import Session, build_grid
from planner.inference.psychometric.person import compute_person_posterior, estimate_threshold, is_stopping_rule_met
from tests.support import brute_force
from tests.support.observers import ODORANT, PLAIN_PRIOR, simulate_sessions


def fit_posterior(sessions, odorant=ODORANT, family="logistic"):
    grid = build_grid(Settings({"x": odorant}, family=family), odorant)
    return compute_person_posterior(grid, grid.priors, sessions)


@pytest.mark.parametrize("family", FAMILIES)
def test_curves_match_definitions(family):
    curve, u = CURVES[family], np.linspace(-3, 3, 61)
    assert curve.detected(u) == pytest.approx(brute_force.CURVES[family](u), abs=1e-14)
    assert curve.detected(u) + curve.missed(u) == pytest.approx(1)
    assert curve.inverse(0.5) == pytest.approx(0, abs=1e-12)
    assert curve.inverse(0.9) - curve.inverse(0.1) == pytest.approx(1)
    assert curve.detected(np.array([curve.inverse(0.3)])) == pytest.approx(0.3)
    derivative = (curve.detected(u + 1e-6) - curve.detected(u - 1e-6)) / 2e-6
    assert curve.slope(u, curve.detected(u)) == pytest.approx(derivative, abs=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_threshold_is_recovered(family):
    sessions = simulate_sessions(np.random.default_rng(1), 60, np.linspace(1.2, 2.8, 8), 2.04, family)
    assert np.log10(estimate_threshold(fit_posterior(sessions, family=family).belief).threshold) == pytest.approx(
        2.04, abs=0.12
    )


@pytest.mark.parametrize("threshold", [2.0, 2.03, 2.05])
def test_refined_grid_matches_fine_grid(threshold):
    sessions = simulate_sessions(np.random.default_rng(2), 125, np.repeat(np.linspace(1.4, 2.6, 8), 10), threshold)
    prior = Prior(ThresholdPrior(10**1.9, 10**2.2, 151), tuple(np.geomspace(0.6, 1.1, 15)), (0.02,), (0,))
    reference = np.log10(estimate_threshold(fit_posterior(sessions, Odorant("ppb", 1, 1e4, prior=prior)).belief)[:3])
    assert np.log10(
        estimate_threshold(fit_posterior(sessions, Odorant("ppb", 1, 1e4, prior=Prior(**PLAIN_PRIOR))).belief)[:3]
    ) == pytest.approx(reference, abs=0.004)


def test_user_grid_is_never_refined():
    odorant = Odorant("ppb", 1, 1e4, prior=Prior(ThresholdPrior(1, 1e4, 9)))
    posterior = fit_posterior(simulate_sessions(np.random.default_rng(3), 200, np.linspace(1.4, 2.6, 8), 2), odorant)
    assert posterior.model.thresholds == pytest.approx(np.linspace(0, 4, 9))


@pytest.mark.parametrize(
    ("threshold", "levels", "expected_range"), [(40, [3.7, 4] * 40, "above"), (-40, [0, 0.3] * 40, "below")]
)
def test_out_of_range_interval_stays_wide(threshold, levels, expected_range):
    posterior = fit_posterior(simulate_sessions(np.random.default_rng(4), 125, levels, threshold))
    result = estimate_threshold(posterior.belief)
    assert result.range == expected_range
    assert result.upper / result.lower > 30
    assert is_stopping_rule_met(result, posterior.model.ladder_ends, stop_ratio=2)


def test_lapse_at_top_barely_moves_threshold():
    levels = np.array([0.6, 1, 1.3, 1.6, 2, 2.3, 2.6, 4])
    consistent = [Session(levels, np.array([0, 0, first, 1, 1, 1, 1, 1]), 1 / 3) for first in (0, 1, 0, 0)]
    with_lapse = [*consistent[:3], consistent[3]._replace(correct=np.array([0, 0, 0, 1, 1, 1, 1, 0]))]
    assert (
        abs(
            np.log10(
                estimate_threshold(fit_posterior(with_lapse).belief).threshold
                / estimate_threshold(fit_posterior(consistent).belief).threshold
            )
        )
        < 0.02
    )


def test_normal_prior_has_configured_median_and_sd():
    result = estimate_threshold(
        fit_posterior([], Odorant("ppb", 1, 1e4, prior=Prior(ThresholdPrior(median=50, log10_sd=0.4)))).belief
    )
    assert (result.threshold, result.log10_sd) == pytest.approx((50, 0.4), rel=1e-3)


def test_ladder_ends_are_reachable_concentrations():
    assert Odorant("ppb", 2, 1e4, dilution_factor=10).ends == (10, 1e4)
    assert Odorant("ppb", 0.01, 1e4).ends == (0.01, 1e4)


@pytest.mark.parametrize(
    "overrides",
    [
        {"lapse": None},
        {"off_days": 0.2},
        {"off_days": 0.2, "day_to_day_sd": (0,)},
        {"change": 0.1},
        {"change": 0.1, "day_to_day_sd": (0,)},
        {"carry_over": (0.6,)},
        {"carry_over": (0, 0.8), "day_to_day_sd": (0,)},
        {"lapse": None, "off_days": 0.1, "change": 0.05, "carry_over": (0, 0.3, 0.8)},
    ],
    ids=str,
)
def test_posterior_matches_brute_force(overrides):
    prior = Prior(ThresholdPrior(0.3, 1e3, 15), (0.6, 1.5), **{**PLAIN_PRIOR, "day_to_day_sd": (0.15, 0.4)} | overrides)
    odorant, rng = Odorant("ppb", 1, 100, prior=prior), np.random.default_rng(0)
    settings = Settings({"x": odorant}, protocol="4-AFC")
    grid, reference, sessions = build_grid(settings, odorant), brute_force.BruteForceModel(settings, odorant), []
    incremental = compute_person_posterior(grid, grid.priors, [])
    for length in (5, 11, 3):
        levels, responses = rng.uniform(0, 2, length), (rng.random(length) < 0.7).astype(int)
        sessions.append(Session(levels, responses, 0.25))
        reference.add_session(10**levels, responses)
        incremental = (
            incremental.advance_session()
            .advance_session()
            .condition_on_responses(levels[:2], responses[:2])
            .condition_on_responses(levels[2:], responses[2:])
        )
    batch = compute_person_posterior(grid, grid.priors, sessions)
    for posterior in (batch, incremental):
        assert posterior.mass.reshape(grid.shape) == pytest.approx(reference.mass, rel=2e-3, abs=1e-7)
        assert posterior.session_count == 3
    assert incremental.belief.reported.mass == pytest.approx(batch.belief.reported.mass, abs=1e-5)
    assert compute_block_loss(batch.advance_session(), [3, 10, 10], "variance")[0] == pytest.approx(
        reference.compute_expected_loss([3, 10, 10], "variance"), rel=2e-3
    )
    reference.add_session([100, 3, 3], [1, 0, 0], is_ordered=False)
    unordered = Session(np.log10([100, 3, 3]), np.array([1, 0, 0]), 0.25, is_ordered=False)
    assert compute_person_posterior(grid, grid.priors, [*sessions, unordered]).mass.reshape(
        grid.shape
    ) == pytest.approx(reference.mass, rel=2e-3, abs=1e-7)


def test_steady_observer_defaults_to_no_variation():
    def get_variation(**prior):
        odorant = Odorant("ppb", 1, 1e4, prior=Prior(**prior))
        result = build_grid(Settings({"x": odorant}), odorant)
        return result.off_day_rate, result.change_rate, result.carry_overs.tolist()

    assert get_variation() == (0.04, 0.025, [0, 0.2, 0.4, 0.6, 0.8])
    assert get_variation(day_to_day_sd=(0,)) == get_variation(off_days=0, change=0, carry_over=(0,)) == (0, 0, [0])
    assert get_variation(day_to_day_sd=(0,), off_days=0.1, change=0.2, carry_over=(0.3,)) == (0.1, 0.2, [0.3])


def test_single_long_session_leaves_threshold_uncertain():
    sessions = simulate_sessions(np.random.default_rng(6), 1, np.tile(np.linspace(1.4, 2.6, 8), 250), 2)
    result = estimate_threshold(fit_posterior(sessions).belief)
    assert result.lower < 40 < 250 < result.upper
