"""Lasting changes and off days."""

import numpy as np
import pytest

from planner.config.prior import Prior, ThresholdPrior
from planner.config.settings import Odorant, Settings
from planner.inference.diagnostics.changes import assess_change, compute_off_day_probabilities
from planner.inference.psychometric.grid import Session, build_grid
from planner.inference.psychometric.person import compute_person_belief, estimate_threshold
from tests.support.brute_force import BruteForceModel
from tests.support.observers import ODORANT, PLAIN_PRIOR

GRID = build_grid(Settings({"x": ODORANT}), ODORANT)


def build_history(*thresholds):
    """Return a session for each of `thresholds`: correct above it, and correct on every third trial below it."""
    levels = np.linspace(0, 4, 24)
    return [
        Session(levels, ((levels > threshold) | (np.arange(24) % 3 == 0)).astype(int), 1 / 3)
        for threshold in thresholds
    ]


@pytest.mark.parametrize(
    ("thresholds", "session", "before", "current"),
    [
        ([1.5] * 4 + [99] * 2, 5, 1.5, None),
        ([1] * 3 + [3] * 4, 4, 1, 3),
        ([1.5] * 3 + [99] * 3 + [1.5] * 2, 7, None, 1.5),
    ],
)
def test_latest_change_is_dated(thresholds, session, before, current):
    sessions = build_history(*thresholds)
    belief = compute_person_belief(GRID, GRID.priors, sessions)
    change = assess_change(GRID, GRID.priors, sessions, belief).change
    assert change.session == session
    for actual, true_threshold in ((change.before, before), (estimate_threshold(belief), current)):
        assert actual.range == ("within" if true_threshold else "above")
        assert not true_threshold or np.log10(actual.threshold) == pytest.approx(true_threshold, abs=0.3)


@pytest.mark.parametrize("thresholds", [[2] * 10, [99] * 10, [-99] * 10, [1.5, 1.5, 3, 1.5, 1.5], [1.5] * 4 + [3]])
def test_steady_thresholds_and_off_days_are_no_change(thresholds):
    sessions = build_history(*thresholds)
    belief = compute_person_belief(GRID, GRID.priors, sessions)
    assert assess_change(GRID, GRID.priors, sessions, belief).change is None
    assert [probability > 0.5 for probability in compute_off_day_probabilities(belief, sessions)] == [
        value == 3 for value in thresholds
    ]
    assert 3 not in thresholds or np.log10(estimate_threshold(belief).threshold) == pytest.approx(1.5, abs=0.25)


def test_change_and_off_day_probabilities_match_brute_force():
    prior = Prior(
        ThresholdPrior(1, 1e5, 21), (0.8,), day_to_day_sd=(0.2,), **PLAIN_PRIOR | {"change": 0.1, "off_days": 0.1}
    )
    odorant = Odorant("ppb", 1, 1e4, prior=prior)
    grid, reference = build_grid(Settings({"x": odorant}), odorant), BruteForceModel(Settings({"x": odorant}), odorant)
    first, second = sessions = build_history(1.5, 2.6)
    reference.add_session(10**first.log10_concentration, first.correct)
    probabilities = reference.compute_correct_probabilities(10**second.log10_concentration)
    likelihood = reference.compute_likelihood(probabilities, second.correct)
    ordinary = reference.compute_likelihood(probabilities[:1], second.correct)
    evidence, belief = (
        (reference.predict_next_session() * likelihood).sum(),
        compute_person_belief(grid, grid.priors, sessions),
    )
    assert belief.jump_probability == pytest.approx(1 - 0.9 * (reference.joint * likelihood).sum() / evidence, rel=2e-3)
    off_day = 1 - (reference.predict_next_session() * ordinary).sum() / evidence
    assert compute_off_day_probabilities(belief, sessions)[1] == pytest.approx(off_day, rel=2e-3)


def test_single_session_needs_strong_evidence_for_change():
    def assess_after_misses(miss_count):
        sessions = [*build_history(*[0.6] * 4), Session(np.full(miss_count, 4.0), np.zeros(miss_count, int), 1 / 3)]
        belief = compute_person_belief(GRID, GRID.priors, sessions)
        return (
            belief.jump_probability > 0.5,
            estimate_threshold(belief).upper > 100,
            bool(assess_change(GRID, GRID.priors, sessions, belief).change),
        )

    actual = list(map(assess_after_misses, range(1, 12)))
    assert set(actual) == {(False, False, False), (True, False, False), (True, True, True)}
    assert actual == sorted(actual)
