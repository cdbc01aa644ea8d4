"""ASTM E679 scoring, and its exact error."""

from itertools import product

import numpy as np
import pytest

from planner.config.grids import create_log_grid
from planner.config.prior import Prior, ThresholdPrior
from planner.config.settings import Odorant, Settings
from planner.inference.classical import e679
from planner.inference.classical.e679_error import compute_series_error, optimize_series
from planner.inference.psychometric.grid import build_grid

SERIES = [3.0**step for step in range(8)]
PUBLISHED = {
    "000+++++": (15.588, "within"),
    "++++++++": (0.577, "below"),
    "0+0+0+++": (140.296, "within"),
    "+++++++0": (3787.995, "above"),
    "00+00+++": (140.296, "within"),
    "0+++++++": (1.732, "within"),
}


def parse_marks(text):
    return [{"+": True, "0": False, "?": None}[mark] for mark in text]


def build_test_grid(highest, **prior):
    odorant = Odorant("ppb", 1, highest, prior=Prior(**prior))
    return build_grid(Settings({"x": odorant}), odorant)


@pytest.mark.parametrize("text", PUBLISHED)
def test_bet_matches_reference(text):
    bet, value_range = PUBLISHED[text]
    assert e679.score_last_miss(SERIES, parse_marks(text), 3) == (pytest.approx(bet, abs=5e-4), value_range, None)


def test_group_bet_is_geometric_mean():
    bets = (
        10 ** e679.compute_log10_bets(np.log10(SERIES), np.array([parse_marks(text) for text in PUBLISHED]))
    ).tolist()
    assert e679.compute_geometric_mean(bets) == pytest.approx(32.425, abs=5e-4)
    assert e679.compute_log10_sd(bets) == pytest.approx(1.4046, abs=5e-5)
    assert e679.compute_log10_sd(bets[:1]) is None


def test_scorers_agree_on_rounded_series():
    series = [1, 3, 10, 30, 100]
    patterns = list(product([False, True], repeat=5))
    individual_scores = [e679.score_last_miss(series, pattern, 3).value for pattern in patterns]
    assert 10 ** e679.compute_log10_bets(np.log10(series), np.array(patterns)) == pytest.approx(individual_scores)
    assert individual_scores[0] == pytest.approx(100 * 100 ** (1 / 8))


@pytest.mark.parametrize(
    ("concentrations", "expected"),
    [([1, 3, 10, 30, 100], True), ([1, 2, 4, 16], True), ([1, 2, 2, 4], False), ([4, 2, 1], False), ([1, 2], False)],
)
def test_series_needs_three_increasing_steps(concentrations, expected):
    assert e679.is_series(concentrations) is expected


def test_missing_response_is_flagged_only_if_relevant():
    assert e679.score_last_miss(SERIES, parse_marks("0?0+++++"), 3).alternative_value is None
    assert e679.score_last_miss(SERIES, parse_marks("000+?+++"), 3)[::2] == pytest.approx((15.588, 140.296), abs=1e-3)


def test_late_series_begins_at_first_response():
    assert e679.score_last_miss(SERIES, parse_marks("??++++++"), 3) == (
        pytest.approx(27**0.5),
        "below",
        pytest.approx(3**-0.5),
    )


def test_repeated_level_is_missed_if_any_trial_is():
    assert e679.score_last_miss([1, 4, 4, 16], parse_marks("+0++"), 2).value == 8
    assert e679.score_last_miss([4, 4], parse_marks("+0"), 4) == (8, "above", None)


@pytest.mark.parametrize(
    ("detected", "expected"),
    [
        ([0, 0.25, 0.75, 1], (1.5, "within")),
        ([0, 0.6, 0.2, 0.9], (2.2, "within")),  # the dip is pooled to 0.4, 0.4
        ([0, 0.5, 0.5, 1], (1.5, "within")),
        ([0.6, 0.8, 1, 1], (0, "below")),
        ([0, 0, 0.1, 0.4], (3, "above")),
    ],
)
def test_pooled_threshold_is_at_half_detected(detected, expected):
    value, value_range = e679.estimate_pooled_threshold(np.arange(4.0), np.array(detected), np.full(4, 10.0))
    assert (value, value_range) == (pytest.approx(expected[0]), expected[1])


def test_series_error_matches_reference():
    grid = build_test_grid(
        1e9, threshold=ThresholdPrior(1e5, 1e5, 1), width=(2 * np.log(9),), lapse=(0,), day_to_day_sd=(0,)
    )
    error = compute_series_error(grid, grid.priors, np.arange(1.0, 9), 1)
    assert (5 + error.bias, error.variance, error.rmse**2) == pytest.approx((5.01695, 2.65346, 2.65375), abs=1e-5)


def test_best_series_matches_thesis():
    widths = create_log_grid(0.02197225, 2.1972246, 11)
    grid = build_test_grid(10, threshold=ThresholdPrior(1, 10, 11), width=widths, lapse=(1e-4,), day_to_day_sd=(0,))
    assert compute_series_error(grid, grid.priors, np.linspace(0, 1, 8), 4).rmse == pytest.approx(0.14493, abs=1e-5)
    best = optimize_series(grid, grid.priors, 8, 4, (0, 1))
    assert best[[0, -1]] == pytest.approx([0.037, 0.887], abs=1e-3)
    assert compute_series_error(grid, grid.priors, best, 4).rmse == pytest.approx(0.13842, abs=1e-5)


def test_series_error_matches_simulation():
    grid = build_test_grid(
        1e4, threshold=ThresholdPrior(10, 1e3, 5), width=(0.5, 1), lapse=(0, 0.05), day_to_day_sd=(0.1, 0.5), off_days=0
    )
    series, rng, person_count = np.linspace(0.5, 3, 6), np.random.default_rng(1), 100_000
    threshold, day_sd, width, lapse = (
        rng.choice(axis, person_count)[:, None, None]
        for axis in (grid.thresholds, grid.day_sds, grid.widths, grid.lapses)
    )
    day_thresholds = threshold + day_sd * rng.normal(size=(person_count, 3, 1))
    probability = 1 / 3 + (2 / 3 - lapse) / (1 + 81 ** -((series - day_thresholds) / width))
    errors = (
        e679.compute_log10_bets(series, rng.random(probability.shape) < probability).mean(axis=1) - threshold.ravel()
    )
    exact = compute_series_error(grid, grid.priors, series, 3)
    assert (exact.bias, exact.rmse) == pytest.approx((errors.mean(), np.sqrt(np.mean(errors**2))), abs=0.004)


def test_best_series_beats_scan_with_many_widths():
    grid = build_test_grid(
        1e4, threshold=ThresholdPrior(1, 1e4, 21, 60, 0.5), width=create_log_grid(0.3, 3, 60), day_to_day_sd=(0,)
    )
    best = compute_series_error(grid, grid.priors, optimize_series(grid, grid.priors, 6, 2, (0, 4)), 2).rmse
    scan = product(np.linspace(0, 1.9, 20), np.linspace(2, 4, 21))
    assert best < min(compute_series_error(grid, grid.priors, np.linspace(*ends, 6), 2).rmse for ends in scan) + 1e-6


def test_pooled_threshold_matches_isotonic_regression():
    """The reference is the max-min formula for weighted isotonic regression."""
    rng, series = np.random.default_rng(2), np.arange(6.0)
    for _ in range(100):
        detected, response_counts = series / 5 + rng.normal(0, 0.2, 6), rng.integers(1, 9, 6)
        fitted = [
            max(
                min(np.average(detected[a:b], weights=response_counts[a:b]) for b in range(i + 1, 7))
                for a in range(i + 1)
            )
            for i in range(6)
        ]
        assert e679.estimate_pooled_threshold(series, detected, response_counts)[0] == pytest.approx(
            np.interp(0.5, fitted, series)
        )
