"""Sample sizes for a known noise model."""

import pytest

from planner.simulation.sample_size import NoiseModel, SizingTarget, find_sample_size


@pytest.mark.parametrize(
    ("design", "effect", "power", "expected_count"),
    [("paired", 0.5, 0.8, 34), ("paired", 0.8, 0.9, 19), ("groups", 0.5, 0.8, 128), ("groups", 0.8, 0.8, 52)],
)
def test_sample_size_matches_t_test(design, effect, power, expected_count):
    variance = 2 if design == "groups" else 1
    assert (
        find_sample_size(NoiseModel(effect, variance, variance), SizingTarget(design, effect, power, 0))
        == expected_count
    )


def test_sample_size_grows_with_noise_and_has_limit():
    target = SizingTarget("within", 0.2, 0.5, 0)
    assert find_sample_size(NoiseModel(0.2, 1, 1), target) == pytest.approx((1.96 / 0.2) ** 2 + 2, abs=1)
    assert find_sample_size(NoiseModel(0.2, 1, 1, solution_variance=0.5), target) == pytest.approx(
        1.5 * (1.96 / 0.2) ** 2 + 2, abs=1
    )
    assert find_sample_size(NoiseModel(3, 1, 1, contributing_proportion=0.2), target._replace(design="paired")) == 15
    assert find_sample_size(NoiseModel(0.001, 1, 1), target) is None


def test_variance_floor_is_not_averaged_out():
    target = SizingTarget("within", 0.2, 0.5, 0)
    half_allowed_variance = (0.2 / 1.96) ** 2 / 2
    assert find_sample_size(NoiseModel(0.2, 1, 1, variance_floor=half_allowed_variance), target) == pytest.approx(
        2 * (1.96 / 0.2) ** 2, abs=6
    )
    assert find_sample_size(NoiseModel(0.2, 1, 1, variance_floor=2.1 * half_allowed_variance), target) is None


def test_variable_interval_width_needs_more_panellists():
    target = SizingTarget("within", 0.2, 0.9, 0)
    assert find_sample_size(NoiseModel(0.2, 1, 1, freedom_multiplier=0.5), target) > 1.04 * find_sample_size(
        NoiseModel(0.2, 1, 1), target
    )
