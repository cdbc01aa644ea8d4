"""Scores answers by ASTM E679: the best-estimate threshold (BET) of each series, each panellist and the group."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from planner.analysis.e679.series import Series, SeriesMatcher, get_concentrations, split_into_blocks
from planner.analysis.guessing_checks import is_inconsistent_with_forced_choice
from planner.analysis.negative_trend import has_negative_trend
from planner.domain.protocols import GUESS_RATES
from planner.domain.trial import PanellistSessionKey, Trial
from planner.domain.units import DILUTION
from planner.inference.classical import e679
from planner.rounding import round_significant

# Extends a series past its ends if only one concentration was ever served.
_DEFAULT_STEP_FACTOR = 3


class ScoredBlock(NamedTuple):
    """One panellist's `responses` at `concentrations`, weakest first. A missing response is None.

    `score` applies the last-miss rule. Its value is a BET only if the block `is_series`, a fixed ascending one.
    """

    panellist: str
    cohort: str
    session: int
    date: str
    protocol: str
    concentrations: Series
    responses: tuple[bool | None, ...]
    served_step_count: int
    is_series: bool
    score: e679.LastMissScore

    @property
    def is_stopped(self) -> bool:
        """Whether the series ended early, after a run of correct answers."""
        return self.served_step_count < len(self.responses)

    @property
    def flags(self) -> list[str]:
        """'below' or 'above' if the value is past the series, and 'missing' if a missing answer could change it."""
        flags = [] if self.score.range == "within" else [self.score.range]
        return flags if self.score.alternative_value is None else [*flags, "missing"]


class PanellistBets(NamedTuple):
    """One panellist's geometric means: `bet` over E679 series, and `last_miss` over all `blocks`.

    `flags` are those of the series.
    """

    name: str
    cohort: str
    blocks: list[ScoredBlock]
    series_count: int
    bet: float | None
    last_miss: float | None
    flags: list[str]


class PooledProportions(NamedTuple):
    """The group's answers at each step of a common series, and the `threshold` at which half are detections.

    `detected_proportions` are corrected for guessing. `range` places the threshold against the series.
    """

    concentrations: Series
    correct_counts: list[int]
    answer_counts: list[int]
    detected_proportions: list[float]
    threshold: float
    range: str


@dataclass(frozen=True)
class OdorantBets:
    """The BETs for the odorant `name`. If `unit` is `DILUTION`, all values are dilution factors."""

    name: str
    unit: str
    panellists: list[PanellistBets]
    # Correct answers clearly decrease with concentration. There are then no BETs.
    has_negative_trend: bool = False
    is_below_guess_rate: bool = False

    @cached_property
    def individual_bets(self) -> list[float]:
        """The BETs of the panellists who have one."""
        return [person.bet for person in self.panellists if person.bet is not None]

    @property
    def bet(self) -> float | None:
        """The group's BET: the geometric mean of `individual_bets`."""
        return e679.compute_geometric_mean(self.individual_bets) if self.individual_bets else None

    @property
    def log10_sd(self) -> float | None:
        """The sample SD of the log10 `individual_bets`."""
        return e679.compute_log10_sd(self.individual_bets)

    def count_flagged_panellists(self, flag: str) -> int:
        """Return the number of panellists whose BET includes a series with `flag`."""
        return sum(flag in person.flags for person in self.panellists if person.bet is not None)

    @cached_property
    def blocks_by_series(self) -> dict[Series, list[ScoredBlock]]:
        """The E679 blocks of each series. Series that agree to three significant figures count as the first of them."""
        blocks_by_series: dict[Series, list[ScoredBlock]] = {}
        representatives: dict[Series, Series] = {}
        for block in (block for person in self.panellists for block in person.blocks if block.is_series):
            series = representatives.setdefault(_round_series(block.concentrations), block.concentrations)
            blocks_by_series.setdefault(series, []).append(block)
        return blocks_by_series

    @property
    def series_blocks(self) -> list[ScoredBlock]:
        """All blocks that followed a fixed series."""
        return [block for blocks in self.blocks_by_series.values() for block in blocks]

    @property
    def nonstandard_block_count(self) -> int:
        """The number of blocks that followed no fixed series."""
        return sum(len(person.blocks) - person.series_count for person in self.panellists)

    @cached_property
    def pooled(self) -> PooledProportions | None:
        """The pooled proportions, or None unless everyone had the same series."""
        if len(self.blocks_by_series) != 1 or self.has_negative_trend:
            return None
        ((series, blocks),) = self.blocks_by_series.items()
        return _pool_blocks(series, blocks)


def score_odorant(
    name: str,
    unit: str,
    panellists: Sequence[tuple[str, Sequence[Trial]]],
    adaptive_sessions: Collection[PanellistSessionKey] = (),
) -> OdorantBets:
    """Return the BETs for the odorant `name`, given the (cohort, trials) of each of `panellists`.

    The blocks of `adaptive_sessions` were chosen from earlier answers, so they are no E679 series even if their steps
    happen to be even.
    """

    def is_adaptive(block: list[Trial]) -> bool:
        return block[0].panellist_session_key in adaptive_sessions

    all_trials = [trial for _, trials in panellists for trial in trials]
    blocks_by_panellist = [
        [block for block in split_into_blocks(trials) if any(trial.correct is not None for trial in block)]
        for _, trials in panellists
    ]
    matcher = SeriesMatcher(block for blocks in blocks_by_panellist for block in blocks if not is_adaptive(block))
    ladder = sorted({trial.concentration for trial in all_trials})
    fallback_factor = e679.compute_mean_step_factor(ladder) if len(ladder) > 1 else _DEFAULT_STEP_FACTOR
    is_withheld = has_negative_trend(all_trials)
    results = []
    for (cohort, _), blocks in zip(panellists, blocks_by_panellist, strict=True):
        scored_blocks = [
            _score_block(block, None if is_adaptive(block) else matcher.match_block(block), fallback_factor)
            for block in blocks
        ]
        if unit == DILUTION:
            scored_blocks = list(map(_convert_to_dilutions, scored_blocks))
        results.append(_score_panellist(cohort, scored_blocks, is_withheld))
    return OdorantBets(name, unit, results, is_withheld, is_inconsistent_with_forced_choice(all_trials))


def _score_panellist(cohort: str, blocks: list[ScoredBlock], is_withheld: bool) -> PanellistBets:
    name, series_blocks = blocks[0].panellist, [block for block in blocks if block.is_series]
    if is_withheld:
        return PanellistBets(name, cohort, blocks, len(series_blocks), None, None, [])
    bet = e679.compute_geometric_mean([block.score.value for block in series_blocks]) if series_blocks else None
    last_miss = e679.compute_geometric_mean([block.score.value for block in blocks])
    flags = sorted({flag for block in series_blocks for flag in block.flags})
    return PanellistBets(name, cohort, blocks, len(series_blocks), bet, last_miss, flags)


def _score_block(block: list[Trial], series: Series | None, fallback_factor: float) -> ScoredBlock:
    """Score `block` as a pass through `series`, if any. `fallback_factor` is the step for a single concentration."""
    concentrations, responses = get_concentrations(block), tuple(trial.correct for trial in block)
    served_step_count = len(responses)
    if series:
        responses_by_concentration = dict(zip(concentrations, responses, strict=True))
        concentrations, responses = series, tuple(map(responses_by_concentration.get, series))
        served_step_count = e679.count_served_steps(responses)
    first_trial = block[0]
    return ScoredBlock(
        panellist=first_trial.panellist,
        cohort=first_trial.cohort,
        session=first_trial.session,
        date=first_trial.date,
        protocol=first_trial.protocol,
        concentrations=concentrations,
        responses=responses,
        served_step_count=served_step_count,
        is_series=bool(series),
        score=e679.score_last_miss(concentrations, _fill_unserved_steps(responses, served_step_count), fallback_factor),
    )


def _fill_unserved_steps(responses: tuple[bool | None, ...], served_step_count: int) -> tuple[bool | None, ...]:
    """Return `responses` with the steps after a series was stopped counted as correct."""
    return responses[:served_step_count] + (True,) * (len(responses) - served_step_count)


def _pool_blocks(series: Series, blocks: list[ScoredBlock]) -> PooledProportions:
    """Pool `blocks` by Abbott's formula: detected = (correct - guessed) / (answers - guessed), at each step."""
    # Axes: [block, step], with NaN for a missing response.
    responses = np.array([_fill_unserved_steps(block.responses, block.served_step_count) for block in blocks], float)
    guess_rates = np.array([GUESS_RATES[block.protocol] for block in blocks])
    is_answered = ~np.isnan(responses)
    has_answers = is_answered.any(axis=0)
    concentrations = np.array(series)[has_answers]
    correct_counts = np.nansum(responses, axis=0)[has_answers]
    answer_counts = is_answered.sum(axis=0)[has_answers]
    guessed_counts = (guess_rates @ is_answered)[has_answers]
    detected = (correct_counts - guessed_counts) / (answer_counts - guessed_counts)
    # The threshold uses the unclipped proportions, whose sampling errors cancel.
    log10_threshold, threshold_range = e679.estimate_pooled_threshold(
        np.log10(concentrations), detected, answer_counts.astype(float)
    )
    return PooledProportions(
        concentrations=tuple(concentrations.tolist()),
        correct_counts=correct_counts.astype(int).tolist(),
        answer_counts=answer_counts.tolist(),
        detected_proportions=detected.clip(0, 1).tolist(),
        threshold=round_significant(10**log10_threshold, 12),
        range=threshold_range,
    )


@lru_cache(maxsize=256)
def _round_series(series: Series) -> Series:
    return tuple(round_significant(concentration, 3) for concentration in series)


def _convert_to_dilutions(block: ScoredBlock) -> ScoredBlock:
    """Return `block` with fractions of the stock converted back to dilution factors, still weakest first."""
    score = block.score
    alternative_value = score.alternative_value and 1 / score.alternative_value
    return block._replace(
        concentrations=tuple(round_significant(1 / fraction, 12) for fraction in block.concentrations),
        score=score._replace(value=1 / score.value, alternative_value=alternative_value),
    )
