"""The tests behind a person's flags."""

import numpy as np
import pytest

from planner.config.prior import Prior, ThresholdPrior
from planner.config.settings import Odorant, Settings
from planner.inference.diagnostics import checks
from planner.inference.psychometric.grid import Session, build_grid
from planner.inference.psychometric.person import compute_person_belief

LEVELS = np.arange(8) * 0.5 + 0.25


def build_test_grid(**prior):
    odorant = Odorant("ppb", 1, 1e4, prior=Prior(**prior))
    return build_grid(Settings({"x": odorant}), odorant)


GRID = build_test_grid()
CARRY_OVER_PRIOR = GRID.priors.carry_over


def build_sessions(*marks):
    return [Session(LEVELS, np.array([mark == "+" for mark in text], int), 1 / 3) for text in marks]


def compute_test_belief(sessions, grid=GRID):
    return compute_person_belief(grid, grid.priors, sessions)


def simulate_day(rng, thresholds):
    probabilities = 1 / 3 + 0.65 / (1 + 81 ** ((thresholds[:, None] - LEVELS) / 0.9))
    return {str(i): Session(LEVELS, (rng.random(8) < p).astype(int), 1 / 3) for i, p in enumerate(probabilities)}


def test_predictive_p_value_matches_enumeration():
    grid = build_test_grid(threshold=ThresholdPrior(100, 100, 1), width=(1.5,), lapse=(0.02,), day_to_day_sd=(0,))
    correct = 1 / 3 + (2 / 3 - 0.02) / (1 + 81 ** ((2 - LEVELS) / 1.5))
    patterns = (np.arange(256)[:, None] >> np.arange(8)) & 1
    probabilities = np.where(patterns, correct, 1 - correct).prod(axis=1)
    for pattern in (0b11110000, 0b10110101, 0b11011010):
        sessions = [Session(LEVELS, patterns[pattern], 1 / 3)]
        expected = probabilities[probabilities <= probabilities[pattern]].sum()
        assert checks.compute_predictive_p_value(
            compute_test_belief(sessions, grid), sessions, np.ones(1)
        ) == pytest.approx(expected, abs=0.04)


def test_misses_at_top_are_a_poor_fit():
    inconsistent, typical = (
        build_sessions(*["0++++000"] * 6),
        build_sessions("0+00++++", "00+0++++", "+000+0++", "000+++++"),
    )
    assert checks.has_poor_fit(compute_test_belief(inconsistent), inconsistent, CARRY_OVER_PRIOR)
    assert not checks.has_poor_fit(compute_test_belief(typical), typical, CARRY_OVER_PRIOR)


def test_negative_trend_needs_more_than_a_lapse():
    assert checks.has_negative_trend(build_sessions("++++0+00", "+++0+000"))
    assert not checks.has_negative_trend(build_sessions("+++++++0", "++++++++", "00000000"))
    assert not checks.has_negative_trend([Session(np.zeros(8), np.array([1, 1, 1, 1, 0, 0, 0, 0]), 1 / 3)] * 4)


@pytest.mark.parametrize(
    ("choices", "alternative_count", "expected"),
    [([2] * 6, 3, 2), ([2] * 5, 3, None), ([1, 2, 3] * 9, 3, None), ([1] * 9, 2, 1), ([1] * 8, 2, None), ([], 3, None)],
)
def test_favoured_position_needs_significance(choices, alternative_count, expected):
    assert checks.find_favoured_position(choices, alternative_count) == expected


def test_prior_dominates_one_trial_but_not_two_sessions():
    one_trial = [Session(LEVELS[:1], np.array([0]), 1 / 3)]
    assert checks.is_prior_dominated(GRID, compute_test_belief(one_trial))
    two_sessions = compute_test_belief(build_sessions("0+00++++", "000+++++"))
    assert not checks.is_prior_dominated(GRID, two_sessions)


def test_false_alarm_rate_is_low():
    rng = np.random.default_rng(0)
    thresholds = rng.normal(2, 1, 200)
    days = [simulate_day(rng, thresholds + rng.normal(0, 0.25, 200)) for _ in range(4)]
    people = [[day[name] for day in days] for name in days[0]]
    assert (
        sum(
            checks.has_poor_fit(compute_test_belief(sessions), sessions, CARRY_OVER_PRIOR)
            or checks.has_negative_trend(sessions)
            for sessions in people
        )
        <= 4
    )


def test_carry_over_explains_misses_after_strong_samples():
    adapted = [Session(np.array([1.0, 1, 1, 4, 2, 2]), np.array([1, 1, 1, 1, 0, 0]), 0.1)] * 6
    belief = compute_test_belief(adapted, build_test_grid(lapse=(0.02,), carry_over=(0, 0.8)))
    assert checks.has_poor_fit(belief, adapted, np.array([1, 0]))
    assert not checks.has_poor_fit(belief, adapted, np.array([0, 1]))


@pytest.mark.parametrize(("width", "is_at_edge"), [(0.05, True), (1, False), (9, True)])
def test_width_beyond_grid_is_flagged(width, is_at_edge):
    rng, grid, levels = (
        np.random.default_rng(0),
        build_test_grid(day_to_day_sd=(0,)),
        2 + width * np.linspace(-0.6, 0.6, 400),
    )
    correct = rng.random(400) < 1 / 3 + 0.65 / (1 + 81 ** ((2 - levels) / width))
    assert (
        checks.is_at_grid_edge(compute_test_belief([Session(levels, correct.astype(int), 1 / 3)], grid)) == is_at_edge
    )


def test_predictive_p_value_handles_unequal_lengths():
    short, full_length = Session(LEVELS[-2:], np.ones(2, int), 1 / 3), build_sessions(*["0+00++++"] * 3)
    equal_length_p, unequal_length_p = (
        checks.compute_predictive_p_value(compute_test_belief(sessions), sessions, CARRY_OVER_PRIOR)
        for sessions in (full_length, [short, *full_length])
    )
    assert unequal_length_p == pytest.approx(equal_length_p, abs=0.15)


def test_unordered_trials_ignore_carry_over():
    unordered = [Session(np.array([1.0, 1, 1, 4, 2, 2]), np.array([1, 1, 1, 1, 0, 0]), 0.1, is_ordered=False)] * 6
    belief = compute_test_belief(unordered, build_test_grid(lapse=(0.02,), carry_over=(0, 0.8)))
    assert checks.compute_predictive_p_value(belief, unordered, np.array([0, 1])) == checks.compute_predictive_p_value(
        belief, unordered, np.array([1, 0])
    )
