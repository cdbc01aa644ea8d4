"""The blinding and balance of a rack's sets."""

from collections import Counter
from random import Random

import numpy as np
import pytest

from planner.bench.rack import build_rack_sets


@pytest.mark.parametrize(("protocol", "bottle_count"), [("2-AFC", 2), ("3-AFC", 3), ("triangle", 3)])
@pytest.mark.parametrize("set_count", [8, 17, 26])
def test_target_positions_are_balanced(protocol, bottle_count, set_count):
    for seed in range(20):
        rack_sets = build_rack_sets(range(1, set_count + 1), protocol, {}, 1, Random(seed))
        counts = Counter(rack_set.target_position for rack_set in rack_sets)
        assert len(counts) == bottle_count
        assert max(counts.values()) - min(counts.values()) <= 1
        blank_count = sum(rack_set.odd_is_blank for rack_set in rack_sets)
        assert abs(blank_count - set_count / 2) <= 0.5 if protocol == "triangle" else blank_count == 0


def test_set_does_not_reveal_concentration():
    random = Random(0)
    rack_sets = [item for _ in range(200) for item in build_rack_sets(range(1, 27), "3-AFC", {}, 1, random)]
    columns = np.array(
        [(item.concentration, item.number, item.target_position, item.target_code) for item in rack_sets]
    )
    # The standard error of each correlation is 0.014.
    assert np.abs(np.corrcoef(columns.T) - np.eye(4)).max() < 0.06


def test_codes_are_distinct_within_each_set_of_large_rack():
    rack_sets = build_rack_sets([1.0] * 400, "3-AFC", {}, 1, Random(0))
    assert all(len(set(rack_set.codes)) == 3 for rack_set in rack_sets)
    assert len({tuple(rack_set.codes) for rack_set in rack_sets}) == 400
