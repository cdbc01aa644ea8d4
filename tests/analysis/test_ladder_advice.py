"""Advice on extending the concentration ladder."""

from dataclasses import replace

import numpy as np
import pytest

from planner.analysis.ladder_advice import get_ladder_advice
from tests.support.observers import ODORANT, build_panel_fit, simulate_panel

HIGH_THRESHOLD_FIT = build_panel_fit(simulate_panel([2.8, 3.2, 3.4, 3.7, 3.9, 4.1, 4.5, 5], sessions=8))


def test_centered_panel_gets_no_advice():
    assert get_ladder_advice(ODORANT, build_panel_fit(simulate_panel([1.5, 2, 2.2, 2.5]))) == []


def test_low_thresholds_lower_the_ladder():
    (advice,) = get_ladder_advice(ODORANT, build_panel_fit(simulate_panel([-1, -1, 0, 1, 1.5])))
    assert "3 of 5" in advice
    assert "'lowest: 0.1'" in advice


@pytest.mark.parametrize(
    ("stock", "remedy"),
    [(None, "'highest: 160000'"), (1e6, "'highest: 160000'"), (5e4, "'highest: 40000'"), (1.5e4, "stock is too weak")],
)
def test_high_thresholds_raise_the_ladder_up_to_stock(stock, remedy):
    (advice,) = get_ladder_advice(replace(ODORANT, stock=stock), HIGH_THRESHOLD_FIT)
    assert remedy in advice


def test_anosmic_group_does_not_raise_the_ladder():
    (advice,) = get_ladder_advice(
        ODORANT, build_panel_fit(simulate_panel([*np.linspace(1, 2.5, 8), *[99] * 4], sessions=8))
    )
    assert "4 of 12 people cannot smell" in advice
    assert "highest" not in advice


def test_negative_trend_replaces_advice():
    reversed_sessions = {
        name: [session._replace(correct=session.correct[::-1]) for session in sessions]
        for name, sessions in simulate_panel([2] * 8).items()
    }
    (advice,) = get_ladder_advice(ODORANT, build_panel_fit(reversed_sessions))
    assert "dilutions" in advice
