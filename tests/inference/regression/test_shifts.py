"""Shifts and slopes, compared with direct integration, the t-test and least squares."""

import numpy as np
import pytest
from scipy import stats

from planner.config.settings import Odorant, Settings
from planner.inference.estimates import Interval, compute_weighted_interval
from planner.inference.hierarchical.fitting import CarryOverPosterior
from planner.inference.hierarchical.panel import PanelFit
from planner.inference.hyperparameters import SOLUTION_SD
from planner.inference.psychometric.grid import Session, build_grid
from planner.inference.regression.anosmia_mixture import LikelihoodSample, fit_anosmia_mixture, fit_slope
from planner.inference.regression.comparisons import ComparisonArm, compute_shared_error, estimate_proportion_difference
from planner.inference.regression.grid_refinement import Span, refine_grid_posterior
from planner.inference.regression.paired import PairedModel

ODORANT = Odorant("ppb", 1, 1e6)
GRID = build_grid(Settings({"rose": ODORANT}), ODORANT)


def build_normal_sample(values, sd):
    """Return people whose log10 thresholds were measured as `values`, with the error SD `sd`."""
    return LikelihoodSample(GRID, np.exp(-0.5 * ((GRID.thresholds - values[:, None]) / sd) ** 2))


def build_normal_pairs(first, second, sd):
    rows = np.tile(np.arange(len(first)), (2, 1))
    return PairedModel(
        fit_anosmia_mixture(build_normal_sample(first, sd)), fit_anosmia_mixture(build_normal_sample(second, sd)), rows
    )


def test_refinement_finds_narrow_and_distant_posteriors():
    def compute_log_density(x, y):
        return -0.5 * ((x[:, None] - 3.217) / 0.001) ** 2 - 0.5 * (y - 1) ** 2

    joint = refine_grid_posterior(
        compute_log_density, {"x": Span(-10, 10, 41), "y": Span(-9, 9, 21)}, {"y": Span(-5, -3, 21)}
    )
    x, y = joint.compute_marginal("x"), joint.compute_marginal("y")
    assert [x.mean, 1000 * x.variance**0.5, y.mean, y.variance] == pytest.approx([3.217, 1, 1, 1], abs=0.005)


def test_center_matches_direct_integration():
    values = np.array([2.1, 2.9, 3.3, 3.4, 4.2, 2.6])
    centers, sds = np.linspace(0, 6, 1201), np.geomspace(0.08, 3, 200)
    density = stats.norm.pdf(values[:, None, None], centers[:, None], np.hypot(sds, 0.3)).prod(axis=0)
    mass = density @ stats.norm.pdf(np.log(sds), np.log(0.7), 0.7)
    expected = np.interp([0.025, 0.5, 0.975], mass.cumsum() / mass.sum(), centers)
    assert compute_weighted_interval(*fit_anosmia_mixture(build_normal_sample(values, 0.3)).center) == pytest.approx(
        expected, abs=0.02
    )


def test_paired_posterior_matches_direct_integration():
    rng = np.random.default_rng(0)
    first = rng.normal(3, 0.7, 10)
    second = first + rng.normal(0.3, 0.45, 10)
    shifts, difference_sds = np.linspace(-2, 2, 2001), np.geomspace(0.05, 3, 200)
    mass = stats.norm.pdf((second - first)[:, None, None], shifts[:, None], np.hypot(difference_sds, 0.3 * 2**0.5))
    mass = mass.prod(axis=0).sum(axis=1)
    expected = np.interp([0.025, 0.5, 0.975], mass.cumsum() / mass.sum(), shifts)
    assert compute_weighted_interval(
        *build_normal_pairs(first, second, 0.3).posterior.compute_marginal("shift")
    ) == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("claimed_error", [0.1, 0.3, 0.5])
def test_many_pairs_match_t_interval(claimed_error):
    rng = np.random.default_rng(1)
    first = rng.normal(3, 0.7, 150)
    second = first + rng.normal(0.3, 0.4, 150)
    lower, _, upper = compute_weighted_interval(*build_normal_pairs(first, second, claimed_error).estimate_shift())
    assert [lower, upper] == pytest.approx(stats.ttest_rel(second, first).confidence_interval(), abs=0.008)


def test_slope_matches_least_squares():
    rng = np.random.default_rng(2)
    years = rng.uniform(1950, 2005, 80)
    values = 3 - 0.02 * (years - 1980) + rng.normal(0, 0.5, 80)
    line = stats.linregress(years, values)
    expected = line.slope + line.stderr * np.array([-1.99, 0, 1.99])
    assert compute_weighted_interval(*fit_slope(build_normal_sample(values, 0.2), years)) == pytest.approx(
        expected, abs=0.0005
    )


def build_batch_fit(batches):
    fit = PanelFit(GRID, pooling=True)
    for name, batch in enumerate(batches):
        fit.add_sessions(str(name), [Session(np.arange(7.0), np.array([0, 0, 0, 1, 1, 1, 1]), 1 / 3, False, batch)])
    return fit


def test_solution_error_cancels_within_a_batch():
    fit = build_batch_fit("AABB")
    assert compute_shared_error(ComparisonArm.from_fit(fit, "02"), ComparisonArm.from_fit(fit, "13")) == (0, 0)
    assert compute_shared_error(ComparisonArm.from_fit(fit, "01"), ComparisonArm.from_fit(fit, "23"))[
        1
    ] == pytest.approx(SOLUTION_SD * 2**0.5)
    assert compute_shared_error(ComparisonArm.from_fit(fit), ComparisonArm.from_fit(build_batch_fit("AABB")))[
        1
    ] == pytest.approx(SOLUTION_SD, rel=0.01)


def test_pairing_narrows_proportion_difference():
    first, second = Interval(0.3, 0.2, 0.42), Interval(0.4, 0.29, 0.52)
    first_outcomes = {f"P{n}": n >= 18 for n in range(60)}
    independent = estimate_proportion_difference(first, second, first_outcomes, {f"Q{n}": n >= 24 for n in range(60)})
    assert independent == pytest.approx([0.1, 0.1 - np.hypot(0.11, 0.12), 0.1 + np.hypot(0.12, 0.1)])
    paired = estimate_proportion_difference(first, second, first_outcomes, {f"P{n}": n >= 24 for n in range(60)})
    assert independent.lower < 0 < paired.lower < 0.1 < paired.upper < independent.upper


def test_carry_over_evidence_transfers_between_odorants():
    def build_arm(weights, center_sd):
        fit = build_batch_fit([None, None])
        fit._hierarchical_fit = fit.hierarchical_fit._replace(
            carry_over=CarryOverPosterior(np.array(weights), None, center_sd)
        )
        return ComparisonArm.from_fit(fit)

    no_carry_over, moderate_carry_over = np.eye(len(GRID.carry_overs))[[0, 2]]
    certain, uncertain = build_arm(no_carry_over, 0), build_arm((no_carry_over + moderate_carry_over) / 2, 0.1)
    odds = (0.1 + 0.9 / GRID.priors.carry_over[0]) / 0.1
    mean = 0.1 * (odds - 1) / (odds + 1)
    assert compute_shared_error(certain, uncertain) == pytest.approx((mean, (0.1**2 - mean**2) ** 0.5))
    assert compute_shared_error(uncertain, certain)[0] == pytest.approx(-mean)
