"""Blinding codes and serving orders."""

from collections import Counter
from random import Random

import pytest

from planner.bench.codes import assign_codes, generate_serving_orders, get_glass_set_codes


def is_balanced(values, categories):
    counts = Counter(values)
    return max(counts.values()) - min(counts[category] for category in categories) <= 1


@pytest.mark.parametrize(("tray_count", "codes_per_tray"), [(10, 24), (30, 30), (38, 24), (200, 24), (3, 640)])
def test_codes_are_distinct_until_exhausted(tray_count, codes_per_tray):
    assignments = list(assign_codes([set()] * tray_count, codes_per_tray, {}, Random(tray_count)))
    codes = [code for tray_codes in assignments for code in tray_codes]
    assert all(len(set(tray_codes)) == codes_per_tray for tray_codes in assignments)
    assert len(set(codes)) == min(900, tray_count * codes_per_tray)
    assert all(100 <= code <= 999 for code in codes)


@pytest.mark.parametrize("seed", range(60))
def test_positions_are_balanced_by_tray_and_trial(seed):
    rng = Random(seed)
    is_triangle, tray_count, trial_count = seed % 3 == 0, rng.randint(1, 25), rng.randint(1, 20)
    glass_count = 3 if is_triangle else rng.randint(2, 10)
    positions = range(1, glass_count + 1)
    orders = generate_serving_orders(tray_count, trial_count, glass_count, is_triangle, rng)
    assert [len(row) for row in orders] == [trial_count] * tray_count
    for sequence in [*orders, *zip(*orders, strict=True)]:
        assert is_balanced([position for position, _ in sequence], positions)
        if is_triangle:
            assert is_balanced(sequence, [(position, is_blank) for position in positions for is_blank in (False, True)])
            assert is_balanced([is_blank for _, is_blank in sequence], (False, True))
        else:
            assert not any(is_blank for _, is_blank in sequence)


def test_codes_in_use_are_assigned_last():
    existing_codes = [set(range(100 + 72 * index, 172 + 72 * index)) for index in range(10)]
    in_use = set().union(*existing_codes)
    assignments = list(assign_codes(existing_codes, 24, dict.fromkeys(in_use, 1), Random(1)))
    codes = {code for tray_codes in assignments for code in tray_codes}
    assert (len(codes), len(codes & in_use)) == (240, 60)
    assert not any(
        avoided_codes & set(tray_codes) for avoided_codes, tray_codes in zip(existing_codes, assignments, strict=True)
    )


def test_glass_set_codes_are_stable():
    assert get_glass_set_codes(1, 6) == [115, 366, 556, 567, 581, 769]
    assert len({code for number in range(1, 38) for code in get_glass_set_codes(number, 24)}) == 888
    assert len(set(get_glass_set_codes(38, 24))) == 24


def test_serving_orders_vary_with_seed():
    assert len({tuple(generate_serving_orders(10, 8, 3, False, Random(seed))[0]) for seed in range(200)}) > 150
