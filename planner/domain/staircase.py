"""The standard staircase for a kit, as a pure function of the responses so far. Step 1 is the strongest.

It starts at a weak step, and goes two steps stronger after each miss until two consecutive responses are correct,
which is the first reversal. Then it goes one step weaker after two correct responses, and one stronger after a miss.
The score is the mean step of the last four of seven reversals.

The rules at the ends are planner's own. A miss at step 1 before any reversal ends the staircase with a score of 1.
A move past either end stays at that end, and counts as one reversal whether or not the direction changed.
"""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from planner.errors import InvalidInputError

REVERSAL_COUNT = 7
SCORED_REVERSAL_COUNT = 4
_STRONGER, _WEAKER = -1, 1


class StaircaseState(NamedTuple):
    """A staircase after some responses. Exactly one of `next_step` and `score` is None."""

    next_step: int | None
    score: float | None
    # The step at which each response was given.
    steps: tuple[int, ...]
    # The index of each response that made a reversal.
    reversal_indices: tuple[int, ...]

    @property
    def reversal_steps(self) -> tuple[int, ...]:
        """The step of each reversal, in order."""
        return tuple(self.steps[index] for index in self.reversal_indices)


def replay_staircase(responses: Sequence[bool], step_count: int, start_step: int) -> StaircaseState:
    """Return the state of a staircase over `step_count` steps, begun at `start_step`, after `responses`.

    `responses` omits skipped trials. Responses after the end are not used, so `steps` is then shorter than it.
    """
    if not 1 <= start_step <= step_count:
        message = f"start_step ({start_step}) must be from 1 to step_count ({step_count})."
        raise InvalidInputError(message, "invalid_start_step", start_step=start_step, step_count=step_count)
    steps: list[int] = []
    reversal_indices: list[int] = []
    step, direction, has_unpaired_correct = start_step, _STRONGER, False
    for index, is_correct in enumerate(responses):
        steps.append(step)
        has_unpaired_correct = is_correct and not has_unpaired_correct
        if has_unpaired_correct:
            continue
        if not is_correct and not reversal_indices:
            if step == 1:
                return StaircaseState(None, 1.0, tuple(steps), ())
            step = max(step - 2, 1)
            continue
        previous_direction, direction = direction, _WEAKER if is_correct else _STRONGER
        is_within_ends = 1 <= step + direction <= step_count
        if direction != previous_direction or not is_within_ends:
            reversal_indices.append(index)
        if len(reversal_indices) == REVERSAL_COUNT:
            score = fmean(steps[reversal] for reversal in reversal_indices[-SCORED_REVERSAL_COUNT:])
            return StaircaseState(None, score, tuple(steps), tuple(reversal_indices))
        if is_within_ends:
            step += direction
    return StaircaseState(step, None, tuple(steps), tuple(reversal_indices))


def score_staircase(steps: Sequence[float], responses: Sequence[bool], step_count: int) -> float | None:
    """Return the score of the trials with `steps` and `responses`; None unless they are exactly one whole staircase.

    A step is the nearest whole number to each of `steps`, since an apparatus may report what it really delivered.
    """
    whole_steps = tuple(round(step) for step in steps)
    if not whole_steps or whole_steps[0] not in (step_count, max(step_count - 1, 1)):
        return None
    state = replay_staircase(responses, step_count, whole_steps[0])
    return state.score if state.steps == whole_steps else None
