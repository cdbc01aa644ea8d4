"""The standard staircase."""

import random
from itertools import product

import pytest

from planner.domain.staircase import REVERSAL_COUNT, replay_staircase, score_staircase
from planner.errors import InvalidInputError
from tests.support.kits import WORKED_EXAMPLE, parse_run


@pytest.mark.parametrize(
    ("run", "reversal_steps", "score"),
    [
        (WORKED_EXAMPLE, (8, 10, 9, 10, 8, 9, 8), 8.75),
        ("16- 14- 12- 10- 8- 6- 4- 2- 1-", (), 1),
        ("15- 13- 11- 9- 7- 5- 3- 1+ 1-", (), 1),
        ("16+ " * 14, (16,) * 7, 16),
        ("15- 13- 11- 9- 7- 5- 3- 1+ 1+ 2- 1- 1- 1- 1- 1-", (1, 2, 1, 1, 1, 1, 1), 1),
        ("15+ 15+ 16+ 16+ 16- 15+ 15+ 16- 15- 14+ 14+ 15-", (15, 16, 16, 15, 16, 14, 15), 15),
    ],
    ids=["worked_example", "all_missed", "missed_at_step_1", "all_correct", "strong_end", "weak_end"],
)
def test_replay_matches_run(run, reversal_steps, score):
    steps, responses = parse_run(run)
    assert [replay_staircase(responses[:index], 16, steps[0]).next_step for index in range(len(steps))] == steps
    state = replay_staircase(responses, 16, steps[0])
    assert (state.next_step, state.score, state.reversal_steps) == (None, score, reversal_steps)
    assert score_staircase(steps, responses, 16) == score


@pytest.mark.parametrize("step_count", [1, 2, 3, 16, 40])
def test_staircase_always_ends_within_kit(step_count):
    # Each run between reversals crosses the kit at most once, with at most two trials a step.
    max_trial_count = 2 * (step_count + 1) * REVERSAL_COUNT
    generator = random.Random(step_count)
    patterns = [pattern for length in range(1, 7) for pattern in product([False, True], repeat=length)]
    patterns += [[generator.random() < rate for _ in range(max_trial_count)] for rate in (0.1, 0.33, 0.7, 0.95) * 25]
    for pattern, start_step in product(patterns, {step_count, max(step_count - 1, 1)}):
        responses = [pattern[index % len(pattern)] for index in range(max_trial_count)]
        state = replay_staircase(responses, step_count, start_step)
        assert state.next_step is None
        assert 1 <= min(state.steps) <= state.score <= max(state.steps) <= step_count


def test_only_whole_staircase_is_scored():
    steps, responses = parse_run(WORKED_EXAMPLE)
    assert score_staircase(steps[:-1], responses[:-1], 16) is None
    assert score_staircase([*steps, 9], [*responses, True], 16) is None
    assert score_staircase(steps, [True, *responses[1:]], 16) is None
    assert score_staircase(steps[1:], responses[1:], 16) is None
    assert score_staircase([], [], 16) is None


@pytest.mark.parametrize("start_step", [0, 17])
def test_start_outside_kit_is_rejected(start_step):
    with pytest.raises(InvalidInputError) as error:
        replay_staircase([], 16, start_step)
    assert error.value.code == "invalid_start_step"
