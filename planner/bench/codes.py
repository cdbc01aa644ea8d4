"""Three-digit blinding codes, and balanced positions for the odd glass."""

from collections.abc import Iterator, Mapping, Sequence, Set
from functools import cache
from random import Random
from zlib import crc32

CODES = range(100, 1000)


def assign_codes(
    existing_codes: Sequence[Set[int]], codes_per_tray: int, penalties: Mapping[int, int], rng: Random
) -> Iterator[list[int]]:
    """Yield `codes_per_tray` distinct random codes for each tray. No code repeats until all `CODES` are used.

    `existing_codes` holds, for each tray, the codes that its panellist has in other plans; they are used only as a
    last resort. Otherwise, codes with lower `penalties` (0 by default) are used first.
    """
    queue: list[int] = []
    for avoided_codes in existing_codes:
        window_size = codes_per_tray + len(avoided_codes)
        if len(queue) < window_size and sum(code not in avoided_codes for code in queue) < codes_per_tray:
            refill = sorted(set(CODES) - set(queue))
            rng.shuffle(refill)
            queue += sorted(refill, key=lambda code: penalties.get(code, 0))
        tray_codes = sorted(queue[:window_size], key=avoided_codes.__contains__)[:codes_per_tray]
        for code in tray_codes:
            queue.remove(code)
        yield tray_codes


def get_glass_set_codes(glass_set: int, codes_per_tray: int) -> list[int]:
    """Return the sorted codes of the reused `glass_set`, numbered from 1. They are the same in every study."""
    codes, start = _get_fixed_permutation(), (glass_set - 1) * codes_per_tray
    return sorted(codes[(start + offset) % len(codes)] for offset in range(codes_per_tray))


def generate_serving_orders(
    tray_count: int, trial_count: int, glass_count: int, is_triangle: bool, rng: Random
) -> list[list[tuple[int, bool]]]:
    """Return, indexed by [tray][trial], the odd glass's position (1 to `glass_count`) and whether it is the blank.

    Trays are split into groups, each a cyclic Latin rectangle with shuffled trials. So the counts of the positions
    differ by at most one, both within a tray and across the trays at each trial. With `is_triangle`, the six orders
    are numbered so that any consecutive run is balanced in position and in whether the odd glass is the blank.
    """
    order_count = 6 if is_triangle else glass_count
    positions = rng.sample(range(1, glass_count + 1), glass_count)
    rows = []
    for group_start in range(0, tray_count, order_count):
        first_shift = rng.randrange(order_count)
        shifts = rng.sample(range(first_shift, first_shift + trial_count), trial_count)
        for row_index in range(min(order_count, tray_count - group_start)):
            order_indices = [(row_index + shift) % order_count for shift in shifts]
            rows.append([(positions[index % glass_count], is_triangle and index % 2 == 1) for index in order_indices])
    rng.shuffle(rows)
    return rows


@cache
def _get_fixed_permutation() -> list[int]:
    # Physical glasses bear these codes, so the order must never change. A seeded shuffle could, between Pythons.
    return sorted(CODES, key=lambda code: crc32(b"%d" % code**3))
