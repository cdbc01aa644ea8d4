"""The concentrations of a rack."""

from dataclasses import replace

import numpy as np
import pytest

from planner.config.prior import Prior, ThresholdPrior
from planner.config.settings import Odorant, SessionSettings, Settings
from planner.design.next_session import create_empty_fit, predict_next_posteriors
from planner.design.rack import plan_rack

ODORANT, RULES = Odorant("ppb", 1, 1e6), SessionSettings()


def create_posterior(median):
    odorant = replace(ODORANT, prior=Prior(ThresholdPrior(median=median, log10_sd=0.2)))
    return predict_next_posteriors(create_empty_fit(Settings({"x": odorant}), odorant), ["a"])["a"]


def count_sets_near(rack, threshold):
    return (np.abs(np.log10(rack) - np.log10(threshold)) < 0.8).sum()


def test_rack_follows_cohort():
    rack = plan_rack([create_posterior(100)] * 9 + [create_posterior(30_000)], ODORANT, RULES, 26)
    assert len(rack) == 26
    assert list(rack) == sorted(rack)
    assert set(rack) <= set(ODORANT.ladder)
    assert count_sets_near(rack, 100) >= 15
    assert count_sets_near(rack, 30_000) >= 3


def test_rack_has_sets_for_outliers():
    rack = plan_rack([create_posterior(1000)] * 10, ODORANT, RULES, 26)
    assert rack[-1] == ODORANT.highest
    assert rack[0] < 30 < rack[1]


def test_rack_without_spare_set_has_none_for_outliers():
    assert count_sets_near(plan_rack([create_posterior(1000)], ODORANT, RULES, RULES.trials), 1400) == RULES.trials


@pytest.mark.parametrize("max_solutions", [1, 4])
def test_solutions_limit_rack(max_solutions):
    rack = plan_rack([create_posterior(1000)] * 10, ODORANT, replace(RULES, solutions=max_solutions), 26)
    assert (len(rack), len(set(rack))) == (26, max_solutions)
    assert count_sets_near(rack, 1000) >= 15


@pytest.mark.parametrize("levels", ["continuous", (500.0,), (10.0, 5000.0)])
@pytest.mark.parametrize("set_count", [1, 300])
def test_rack_stays_within_range(levels, set_count):
    odorant = replace(ODORANT, levels=levels)
    rack = plan_rack([create_posterior(1e6)], odorant, RULES, set_count)
    assert len(rack) == set_count
    assert odorant.ends[0] <= min(rack) <= max(rack) <= odorant.ends[1]
