"""Recognises the fixed ascending series of ASTM E679 among stored trials, which do not record their method.

A *block* is the trials that one panellist sat in one pass, sorted by concentration.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise

from planner.domain.trial import Trial
from planner.inference.classical import e679

type Series = tuple[float, ...]
"""Concentrations, from the weakest to the strongest."""

# Only the most frequent series are tried as matches for an incomplete block, to bound the run time.
_MAX_CANDIDATE_COUNT = 50


def get_concentrations(block: Sequence[Trial]) -> Series:
    """Return the concentration of each trial of `block`."""
    return tuple(trial.concentration for trial in block)


def split_into_blocks(trials: Sequence[Trial]) -> Iterator[list[Trial]]:
    """Yield the blocks of one panellist's `trials`: one per session, unless a session repeats a series."""
    for _, group in groupby(trials, lambda trial: trial.panellist_session_key):
        session = list(group)
        restarts = [
            index for index in range(1, len(session)) if session[index].concentration < session[index - 1].concentration
        ]
        ascents = [session[start:end] for start, end in pairwise([0, *restarts, len(session)])]
        longest = get_concentrations(max(ascents, key=len))
        if restarts and e679.is_series(longest) and all(_is_complete_or_stopped(ascent, longest) for ascent in ascents):
            yield from ascents
        else:
            yield sorted(session, key=lambda trial: trial.concentration)


class SeriesMatcher:
    """Matches blocks to the fixed series that occur among `blocks`, none of which was chosen adaptively.

    Unevenly spaced concentrations count as a fixed series only if they recur, or are the only ones served.
    """

    def __init__(self, blocks: Iterable[Sequence[Trial]]) -> None:
        counts = Counter(map(get_concentrations, blocks))
        self._fixed_series = {
            series
            for series, count in counts.items()
            if e679.is_series(series) and (count > 1 or len(counts) == 1 or e679.has_even_steps(series))
        }
        frequent = (series for series, _ in counts.most_common(_MAX_CANDIDATE_COUNT) if series in self._fixed_series)
        self._candidates = sorted(frequent, key=len, reverse=True)

    def match_block(self, block: Sequence[Trial]) -> Series | None:
        """Return the fixed series that `block` followed, or None if it followed none.

        A sheet may omit the row of a missing answer, so the series can have more steps than `block` has trials.
        """
        served = get_concentrations(block)
        has_no_repeats = len(served) == len(set(served))
        for series in self._candidates:
            if not (has_no_repeats and len(series) > len(served) and set(served) < set(series)):
                continue
            # One stride throughout means a shorter or coarser series; irregular strides mean omitted rows.
            strides = {later - earlier for earlier, later in pairwise(map(series.index, served))}
            covers_majority = 2 * len(served) > len(series)
            if _is_complete_or_stopped(block, series) or (len(strides) > 1 and covers_majority):
                return series
            if strides == {1} and e679.is_series(served):
                return served
            if len(served) < e679.MIN_STEPS and covers_majority:
                return series
        return served if served in self._fixed_series else None


def _is_complete_or_stopped(block: Sequence[Trial], series: Series) -> bool:
    """Return whether `block` is all of `series`, or its first steps ending in a run of correct answers."""
    served = get_concentrations(block)
    responses = [trial.correct for trial in block] + [None] * (len(series) - len(block))
    return served == series or (served == series[: len(block)] and e679.count_served_steps(responses) < len(series))
