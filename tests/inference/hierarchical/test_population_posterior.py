"""A population's quantiles, proportions and components, compared with closed forms."""

import numpy as np
import pytest
from scipy import stats

from planner.config.settings import Odorant, Settings
from planner.inference.arrays import build_normal_masses, normalize_weights
from planner.inference.estimates import Estimate
from planner.inference.hierarchical.panel import PanelFit
from planner.inference.hierarchical.population_posterior import (
    PopulationPosterior,
    detect_bimodality,
    estimate_proportion_above_ladder,
)
from planner.inference.psychometric.grid import Session, build_grid
from planner.inference.psychometric.person import classify_against_limit

POINTS = np.linspace(-6, 6, 601)
CENTERS = np.linspace(-1, 1, 201)
WEIGHTS = normalize_weights(stats.norm.pdf(CENTERS, 0, 0.2))


def build_shifted_normals(offset, sd):
    return build_normal_masses(POINTS, CENTERS + offset, np.full_like(CENTERS, sd))


def build_anosmia_fit(anosmic_count, sessions=6):
    """Return a fit of twenty people, of whom `anosmic_count` only guess and the others detect 100 ppb and more."""
    odorant, levels = Odorant("ppb", 1, 1e4), np.repeat([0.0, 2, 4], [3, 3, 6])
    fit = PanelFit(build_grid(Settings({"x": odorant}), odorant), pooling=True)
    for person in range(20):
        is_detected = (levels > 1) & (person >= anosmic_count)
        days = [((np.arange(12) % 3 == day % 3) | is_detected).astype(int) for day in range(sessions)]
        fit.add_sessions(str(person), [Session(levels, correct, 1 / 3) for correct in days])
    return fit


@pytest.mark.parametrize("shared_sd", [0, 0.3])
def test_quantiles_and_proportions_match_normal(shared_sd):
    population = PopulationPosterior(POINTS, build_shifted_normals(0, 0.8), WEIGHTS, shared_sd)
    errors = np.array([0, -1.96, 1.96]) * np.hypot(0.2, shared_sd)
    for proportion in (0.1, 0.5, 0.97):
        assert population.estimate_quantile(proportion) == pytest.approx(
            0.8 * stats.norm.ppf(proportion) + errors, abs=0.03
        )
    for level in (-1, 0.3):
        assert population.estimate_proportion_below(level) == pytest.approx(
            stats.norm.cdf((level + errors) / 0.8), abs=0.02
        )


def test_variance_error_widens_tails_only():
    masses = build_normal_masses(POINTS, np.zeros(1), np.full(1, 0.5))
    population = PopulationPosterior(POINTS, masses, np.ones(1), 0.001, variance_sd=0.05)
    # The SD is the root of 0.25 +- 0.05, so about 0.5 +- 0.05.
    assert population.estimate_quantile(0.9) == pytest.approx(1.282 * np.array([0.5, 0.402, 0.598]), abs=0.015)
    assert population.estimate_quantile(0.5) == pytest.approx([0, 0, 0], abs=0.005)
    assert population.estimate_proportion_below(0.641)[1:] == pytest.approx(stats.norm.cdf([1.031, 1.533]), abs=0.005)


def test_single_sessions_leave_day_variance_uncertain():
    variance_sds = [
        PopulationPosterior.from_fit(build_anosmia_fit(0, sessions=sessions)).variance_sd for sessions in (1, 6)
    ]
    assert variance_sds[0] > 0.04 > 0.02 > variance_sds[1]


def test_bimodal_components_are_recovered():
    masses = 0.3 * build_shifted_normals(-1, 0.3) + 0.7 * build_shifted_normals(1.5, 0.4)
    lower, upper = detect_bimodality(PopulationPosterior(POINTS, masses, WEIGHTS, 0.15), person_count=40)
    assert (lower.proportion.value, upper.proportion.value) == pytest.approx((0.3, 0.7), abs=0.005)
    assert lower.log10_threshold == pytest.approx([-1, -1.49, -0.51], abs=0.03)
    assert upper.log10_threshold.value == pytest.approx(1.5, abs=0.02)


@pytest.mark.parametrize(
    ("proportion", "gap", "person_count"),
    [(0.5, 0.9, 100), (0.04, 3, 100), (0.1, 3, 12)],
    ids=["no gap", "few", "one person"],
)
def test_skew_and_outliers_are_not_bimodal(proportion, gap, person_count):
    masses = proportion * build_shifted_normals(0, 0.4) + (1 - proportion) * build_shifted_normals(gap, 0.4)
    assert detect_bimodality(PopulationPosterior(POINTS, masses, WEIGHTS, 0), person_count) == []


@pytest.mark.parametrize(("probability", "component_count"), [(0.5, 0), (0.7, 2)])
def test_bimodality_needs_probable_gap(probability, component_count):
    masses = np.vstack(
        [(build_shifted_normals(-1, 0.3) + build_shifted_normals(1, 0.3)) / 2, build_shifted_normals(0, 1)]
    )
    weights = np.concatenate([probability * WEIGHTS, (1 - probability) * WEIGHTS])
    assert len(detect_bimodality(PopulationPosterior(POINTS, masses, weights, 0), 40)) == component_count


@pytest.mark.parametrize("anosmic_count", [0, 5, 20])
def test_proportion_above_ladder_is_binomial(anosmic_count):
    fit = build_anosmia_fit(anosmic_count)
    lower, upper = stats.beta.ppf([0.025, 0.975], anosmic_count + 1, 21 - anosmic_count)
    expected = anosmic_count / 20, lower * (anosmic_count > 0), 1 if anosmic_count == 20 else upper
    assert estimate_proportion_above_ladder(fit, PopulationPosterior.from_fit(fit)) == pytest.approx(expected, abs=0.05)


def test_upper_bound_allows_for_guessers_who_never_met_the_top():
    odorant, random = Odorant("ppb", 1, 1e6), np.random.default_rng(0)
    fit = PanelFit(build_grid(Settings({"x": odorant}), odorant), pooling=True)
    levels = np.linspace(1.5, 5, 8)
    for person, threshold in enumerate([*random.normal(3, 0.9, 48), *[99] * 12]):
        days = (random.random((2, 8)) < 1 / 3) | (levels > threshold)
        fit.add_sessions(str(person), [Session(levels, correct.astype(int), 1 / 3) for correct in days])
    result = estimate_proportion_above_ladder(fit, PopulationPosterior.from_fit(fit))
    # If everyone had met the top, the bound would be binomial. Without sharpening it is 0.23.
    assert result.upper == pytest.approx(stats.beta.ppf(0.975, 13, 49), abs=0.06)


def test_proportion_above_ladder_includes_population_uncertainty():
    fit = build_anosmia_fit(0)
    uncertain = PopulationPosterior(POINTS, build_shifted_normals(3.5, 1), WEIGHTS, 0)
    assert estimate_proportion_above_ladder(fit, uncertain).upper == pytest.approx(stats.norm.sf(0.5 - 0.392), abs=0.02)


@pytest.mark.parametrize(
    ("lower", "upper", "limit", "expected"),
    [
        (2, 10, 10, "pass"),
        (2, 11, 10, "undecided"),
        (10, 50, 10, "undecided"),
        (11, 50, 10, "fail"),
        (2000, 9000, 1000, "fail"),
        (2, 900, 5000, "pass"),
        (2, 3000, 5000, "undecided"),
        (6000, 9000, 5000, "undecided"),
        (0.01, 0.2, 0.5, "undecided"),
        (0.01, 0.2, 1, "pass"),
        (0.7, 5, 0.5, "undecided"),
        (2, 5, 0.5, "fail"),
    ],
)
def test_verdict_uses_interval_within_ladder(lower, upper, limit, expected):
    assert (
        classify_against_limit(Estimate(lower, lower, upper, "within", lower, lower, 1), limit, (1, 1000)) == expected
    )
