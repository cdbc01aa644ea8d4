"""Mantel's stratified trend test."""

import itertools

import numpy as np
import pytest

from planner.inference.diagnostics.trend import compute_trend_z, has_significant_negative_trend


def test_trend_z_is_standardized():
    levels = [[0, 0.5, 0.5, 2], [1, 2, 4]]
    arrangements = itertools.product(itertools.permutations([0, 0, 1, 1]), itertools.permutations([0, 1, 1]))
    scores = [compute_trend_z(zip(levels, marks, strict=True)) for marks in arrangements]
    assert (np.mean(scores), np.var(scores)) == pytest.approx((0, 1))


def test_negative_trend_flags_inverted_marks_but_not_guessing():
    rng, levels = np.random.default_rng(0), np.arange(8.0)

    def compute_flag_rate(probability):
        panels = (rng.random((300, 6, 8)) < probability).tolist()
        return np.mean(
            [has_significant_negative_trend((levels.tolist(), marks) for marks in panel) for panel in panels]
        )

    assert compute_flag_rate(1 / 3) < 0.025 and compute_flag_rate(2 / 3 / (1 + np.exp(2 * (levels - 3.5)))) > 0.95


def test_trend_is_stratified_by_session():
    assert not has_significant_negative_trend([([0, 1, 2], [0, 1, 1]), ([5, 6, 7], [0, 0, 0])] * 20)
