"""Threshold definitions and posteriors, compared with brute force, published values and MCMC."""

import emcee
import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import expit

from planner.config.grids import create_log_grid
from planner.config.prior import Prior, ThresholdPrior
from planner.config.settings import Odorant, Settings
from planner.errors import InvalidInputError
from planner.inference.hierarchical.group import build_defined_population
from planner.inference.hierarchical.panel import PanelFit
from planner.inference.psychometric.definitions import (
    ThresholdDefinition,
    compute_correct_at_d_prime_1,
    estimate_defined_threshold,
    estimate_threshold_history,
)
from planner.inference.psychometric.grid import Session, build_grid
from planner.inference.psychometric.person import compute_person_belief, estimate_threshold
from planner.inference.psychometric.sampling import compute_curve_band

LEVELS = np.arange(8) * 0.45 + 0.4
MARKS = np.array([[mark == "+" for mark in text] for text in ["0+00++++", "00+0+0++", "+000++++", "000+0+++"]], int)
SESSIONS = [Session(LEVELS, marks, 1 / 3) for marks in MARKS]


def build_test_grid(family="logistic", **prior):
    odorant = Odorant("ppb", 1, 1e4, prior=Prior(**prior))
    return build_grid(Settings({"x": odorant}, family=family), odorant)


def compute_test_belief(**prior):
    """Return the belief after `SESSIONS` under the plain model, which the reference methods implement."""
    grid = build_test_grid(**{"lapse": (0.02,), "off_days": 0, "change": 0, "carry_over": (0,)} | prior)
    return compute_person_belief(grid, grid.priors, SESSIONS)


def compute_probability(level, threshold, width, lapse):
    return 1 / 3 + (2 / 3 - lapse) * expit(2 * np.log(9) * (level - threshold) / width)


def compute_weighted_quantiles(values, weights):
    order = np.argsort(values, axis=None)
    cumulative = np.cumsum(weights.ravel()[order]) / weights.sum()
    return values.ravel()[order][np.searchsorted(cumulative, [0.025, 0.5, 0.975])]


@pytest.mark.parametrize(
    ("protocol", "guess_rate", "published"),
    [("2-AFC", 1 / 2, 0.76025), ("3-AFC", 1 / 3, 0.63370), ("4-AFC", 1 / 4, 0.55203), ("triangle", 1 / 3, 0.41805)],
)
def test_d_prime_1_matches_published_values(protocol, guess_rate, published):
    assert compute_correct_at_d_prime_1(protocol, guess_rate) == pytest.approx(published, abs=6e-6)


@pytest.mark.parametrize("family", ["logistic", "gaussian", "gumbel", "reverse-gumbel"])
@pytest.mark.parametrize("detected", [0.05, 0.25, 0.5, 0.9, None])
def test_intervals_match_brute_force(family, detected):
    """Brute force takes thresholds fifty times finer, and finds each curve's crossing numerically."""
    belief = compute_test_belief(family=family, lapse=(0.0, 0.1), day_to_day_sd=(0,))
    grid = belief.grid
    thresholds, weights, crossings = np.linspace(-1, 5, 3001), [], []
    for width in grid.widths:
        for lapse in grid.lapses:

            def compute_correct(offset, width=width, lapse=lapse):
                return 1 / 3 + (2 / 3 - lapse) * grid.curve.detected(np.asarray(offset / width))

            expected = 0.6337 if detected is None else 1 / 3 + (2 / 3 - lapse) * detected
            crossings.append(
                thresholds + brentq(lambda offset, expected=expected: compute_correct(offset) - expected, -9, 9)
            )
            correct = compute_correct(LEVELS - thresholds[:, None])
            weights.append((correct ** MARKS.sum(axis=0) * (1 - correct) ** (4 - MARKS.sum(axis=0))).prod(axis=1))
    crossings, weights = np.array(crossings), np.array(weights)
    estimate = estimate_defined_threshold(belief, ThresholdDefinition("3-AFC", 1 / 3, detected))
    assert np.log10([estimate.lower, estimate.median, estimate.upper]) == pytest.approx(
        compute_weighted_quantiles(crossings, weights), abs=0.015
    )
    assert np.log10(estimate.threshold) == pytest.approx(np.average(crossings, weights=weights), abs=0.005)


@pytest.mark.parametrize("detected", [0.5, 0.9])
def test_history_matches_estimates_from_prefixes(detected):
    grid, definition = build_test_grid(), ThresholdDefinition("3-AFC", 1 / 3, detected)
    history = estimate_threshold_history(grid, grid.priors, SESSIONS, definition, (0, 1, 3))
    assert list(history) == [0, 1, 3]
    for session_count, estimate in history.items():
        expected = estimate_defined_threshold(
            compute_person_belief(grid, grid.priors, SESSIONS[:session_count]), definition
        )
        assert estimate[:3] == pytest.approx(expected[:3], rel=1e-3)


def test_shared_error_applies_to_every_definition():
    fit = PanelFit(build_test_grid(), pooling=True)
    for person in "abc":
        fit.add_sessions(person, [session._replace(batch=day) for day, session in enumerate(SESSIONS)])
    assert build_defined_population(fit, ThresholdDefinition("3-AFC", 1 / 3, 0.9)).shared_sd == fit.shared_sd > 0.02


def test_unreachable_d_prime_1_is_rejected():
    with pytest.raises(InvalidInputError, match="never reaches") as raised:
        estimate_defined_threshold(compute_test_belief(lapse=(0.4,)), ThresholdDefinition("3-AFC", 1 / 3, None))
    assert (raised.value.code, raised.value.details) == ("unreachable_threshold_definition", {"lapse": 0.4})


def test_band_covers_central_95_percent():
    belief, fine_belief = compute_test_belief(), compute_test_belief(threshold=ThresholdPrior(0.1, 1e5, 601))
    grid, mass = fine_belief.grid, fine_belief.mass.sum(axis=1)
    expected = [
        compute_weighted_quantiles(compute_probability(level, grid.thresholds[:, None], grid.widths, 0.02), mass)
        for level in LEVELS
    ]
    assert compute_curve_band(belief, LEVELS, 1 / 3) == pytest.approx(np.transpose(expected), abs=0.04)


def test_group_interval_covers_median_at_90_percent_detected():
    rng, grid, definition = (
        np.random.default_rng(0),
        build_test_grid(carry_over=(0,), off_days=0),
        ThresholdDefinition("3-AFC", 1 / 3, 0.9),
    )
    errors, covered = [], []
    for _ in range(12):
        fit = PanelFit(grid, pooling=True)
        for person, threshold in enumerate(rng.normal(1.8, 0.4, 40)):
            marks = rng.random((4, 8)) < compute_probability(LEVELS, threshold, 1.4, 0.02)
            fit.add_sessions(str(person), [Session(LEVELS, row.astype(int), 1 / 3) for row in marks])
        group = build_defined_population(fit, definition).estimate_quantile(0.5).to_linear_scale()
        errors.append(np.log10(group.value) - 2.5)
        covered.append(group.lower < 10**2.5 < group.upper)
    assert sum(covered) >= 10
    assert abs(np.mean(errors)) < 0.2  # The 50% threshold is 0.7 lower


@pytest.mark.parametrize("day_sd", [0, 0.3])
def test_grid_posterior_matches_mcmc(day_sd):
    """The sampler draws each day's shift as a parameter, where the grid integrates it out."""

    def compute_log_posterior(points):
        threshold, log_width, shifts = points[:, 0], points[:, 1], points[:, 2:]
        is_inside = (threshold > 0) & (threshold < 4) & (log_width > np.log(0.3)) & (log_width < np.log(3))
        day_thresholds = threshold[:, None] + day_sd * shifts
        correct = compute_probability(LEVELS, day_thresholds[..., None], np.exp(log_width)[:, None, None], 0.02)
        logs = np.log(np.where(MARKS, correct, 1 - correct)).sum(axis=(1, 2)) - (shifts**2).sum(axis=1) / 2
        return np.where(is_inside, logs, -np.inf)

    start = np.random.default_rng(1).normal([2, 0, 0, 0, 0, 0], 0.2, (200, 6))
    sampler = emcee.EnsembleSampler(*start.shape, compute_log_posterior, vectorize=True, moves=emcee.moves.DEMove())
    sampler.run_mcmc(emcee.State(start, random_state=np.random.RandomState(1).get_state()), 2000)
    # Batch means give the Monte Carlo error. Each of the 16 batches is several autocorrelation times long.
    batches = sampler.get_chain(discard=400).reshape(16, -1, 6)

    widths = create_log_grid(0.3, 3, 81)[1::2]  # Midpoints make the prior flat up to both ends.
    belief = compute_test_belief(threshold=ThresholdPrior(1, 1e4, 161), width=widths, day_to_day_sd=(day_sd,))
    for detected, offset in [(0.5, 0), (0.9, 0.5)]:
        values = batches[..., 0] + offset * np.exp(batches[..., 1])
        sampled = np.vstack([values.mean(axis=1), np.quantile(values, [0.025, 0.975], axis=1)])
        error = sampled.std(axis=1, ddof=1) / np.sqrt(16)
        estimate = estimate_defined_threshold(belief, ThresholdDefinition("3-AFC", 1 / 3, detected))
        assert error.max() < 0.02
        assert (np.abs(np.log10(estimate[:3]) - sampled.mean(axis=1)) < 4 * error).all()
    # Negative control: a misspecified day-to-day SD must fail the comparison.
    misspecified = estimate_threshold(
        compute_test_belief(threshold=ThresholdPrior(1, 1e4, 161), width=widths, day_to_day_sd=(0.3 - day_sd,))
    )
    assert abs(np.log10(misspecified.upper) - np.quantile(batches[..., 0], 0.975)) > 0.04
