"""Likelihood-ratio tests of responses against the guess rate (docs/reports.md, "Sessions at or below chance").

Ingesting a sheet runs them, so this module must not import numpy.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cache
from itertools import accumulate, chain, groupby, product
from typing import NamedTuple

from planner.inference.hyperparameters import (
    ABOVE_GUESS_RATE_Z,
    BELOW_GUESS_RATE_FRACTIONS,
    GUESSED_SESSION_ODDS,
    LOW_SCORE_ODDS,
    NOT_FORCED_CHOICE_ODDS,
    REFERENCE_ANOSMIA_RATES,
    REFERENCE_BETWEEN_PERSON_SD,
    REFERENCE_LAPSE,
    REFERENCE_MEDIAN_POSITIONS,
    REFERENCE_OFF_DAY_RATE,
    REFERENCE_OUTLIER_RATE,
    REFERENCE_WIDTH,
)

_THRESHOLD_COUNT = 21


class Response(NamedTuple):
    """One answered forced-choice trial."""

    log10_concentration: float
    is_correct: bool
    guess_rate: float


def is_above_guess_rate(responses: Iterable[Response]) -> bool:
    """Return whether the total score of `responses` exceeds the guess rate by `ABOVE_GUESS_RATE_Z` standard errors."""
    excess = variance = 0.0
    for _, is_correct, guess_rate in responses:
        excess += is_correct - guess_rate
        variance += guess_rate * (1 - guess_rate)
    return excess > ABOVE_GUESS_RATE_Z * math.sqrt(variance)


def has_low_score(responses: Iterable[Response]) -> bool:
    """Return whether a rate below the guess rate explains all `responses` `LOW_SCORE_ODDS` times better."""
    return _compute_low_rate_log_odds(responses)[-1] > math.log(LOW_SCORE_ODDS)


def is_inconsistent_with_forced_choice(responses: Iterable[Response]) -> bool:
    """Return whether the `responses` up to some concentration are too far below the guess rate for a forced choice.

    Yes/no responses have this pattern even when their total score is at or above the guess rate.
    """
    return max(_compute_low_rate_log_odds(responses)) > math.log(NOT_FORCED_CHOICE_ODDS)


def _compute_low_rate_log_odds(responses: Iterable[Response]) -> list[float]:
    """Return the log odds of a lower rate against the guess rate: 0, then cumulatively for each concentration."""
    counts = sorted(Counter(responses).items())
    levels = [list(level) for _, level in groupby(counts, lambda item: item[0].log10_concentration)]

    def accumulate_log_ratios(fraction: float) -> Iterable[float]:
        sums = (
            sum(count * _compute_log_ratio(is_correct, fraction * rate, rate) for (_, is_correct, rate), count in level)
            for level in levels
        )
        return accumulate(sums, initial=0.0)

    log_ratios_by_fraction = map(accumulate_log_ratios, BELOW_GUESS_RATE_FRACTIONS)
    return list(map(_compute_log_mean_exp, zip(*log_ratios_by_fraction, strict=True)))


def find_guessed_sessions[Key: Hashable](
    sessions: Mapping[Key, Mapping[str, Sequence[Response]]], log10_ends: tuple[float, float]
) -> list[Key]:
    """Return the keys of the `sessions` (responses by panellist) in which everyone seems to have guessed.

    The score must not be above the guess rate, and guessing must explain it `GUESSED_SESSION_ODDS` times better than a
    reference panel does. That panel is conditioned on the same people's sessions that are above the guess rate, or
    earlier and not flagged. So weak samples, people who are known to be anosmic and one person's cold are no evidence.
    `sessions` are in chronological order, and `log10_ends` are the ends of the ladder.
    """
    panel = _ReferencePanel(*log10_ends)
    reference_sessions: defaultdict[str, list[Sequence[Response]]] = defaultdict(list)
    candidates, flagged_keys, log_limit = {}, [], math.log(GUESSED_SESSION_ODDS)

    def add_reference(people: Mapping[str, Sequence[Response]]) -> None:
        for panellist, responses in people.items():
            reference_sessions[panellist].append(responses)

    for key, people in sessions.items():
        if is_above_guess_rate(chain(*people.values())):
            add_reference(people)
        else:
            candidates[key] = people
    for key, people in candidates.items():
        before = [reference_sessions[panellist] for panellist in people]
        after = [[*reference_sessions[panellist], responses] for panellist, responses in people.items()]
        max_level = max(response.log10_concentration for response in chain(*people.values()))
        # Newcomers may all miss the weaker half of the ladder. One person's odds are at most 1 / the off-day rate.
        is_testable = len(people) > 1 and (any(before) or max_level > sum(log10_ends) / 2)
        if is_testable and panel.compute_log_evidence(before) - panel.compute_log_evidence(after) > log_limit:
            flagged_keys.append(key)
        else:
            add_reference(people)
    return flagged_keys


class _ReferencePanel:
    """A coarse model of a panel that can smell the odorant. Its likelihoods are ratios to that of guessing.

    Curves are logistic. Log10 thresholds are a mixture of a normal, a uniform distribution and anosmic people.
    """

    def __init__(self, log10_lowest: float, log10_highest: float) -> None:
        span = log10_highest - log10_lowest
        step = (span + 2) / (_THRESHOLD_COUNT - 1)
        self._thresholds = [log10_lowest - 1 + index * step for index in range(_THRESHOLD_COUNT)]
        self._priors = [
            self._build_prior(log10_lowest + position * span, anosmia_rate)
            for position, anosmia_rate in product(REFERENCE_MEDIAN_POSITIONS, REFERENCE_ANOSMIA_RATES)
        ]
        self._get_log_ratios = cache(self._compute_log_ratios)

    def compute_log_evidence(self, people: Iterable[Sequence[Sequence[Response]]]) -> float:
        """Return the log marginal likelihood of `people`, each a list of sessions, who have one prior in common."""
        totals = [0.0] * len(self._priors)
        for sessions in filter(None, people):
            # The last entry is for an anosmic person, who only guesses.
            log_ratios = [*map(sum, zip(*map(self._compute_session_log_ratios, sessions), strict=True)), 0.0]
            peak = max(log_ratios)
            ratios = [math.exp(log_ratio - peak) for log_ratio in log_ratios]
            for index, prior in enumerate(self._priors):
                totals[index] += peak + math.log(math.sumprod(prior, ratios))
        return _compute_log_mean_exp(totals)

    def _build_prior(self, median: float, anosmia_rate: float) -> list[float]:
        """Return the probability of each threshold, followed by that of anosmia."""
        z_scores = ((threshold - median) / REFERENCE_BETWEEN_PERSON_SD for threshold in self._thresholds)
        densities = [math.exp(-0.5 * z**2) for z in z_scores]
        scale = (1 - REFERENCE_OUTLIER_RATE - anosmia_rate) / sum(densities)
        return [*(density * scale + REFERENCE_OUTLIER_RATE / len(densities) for density in densities), anosmia_rate]

    def _compute_session_log_ratios(self, responses: Sequence[Response]) -> list[float]:
        """Return the log likelihood ratio at each threshold, allowing for a day on which nothing is detected."""
        log_ratios = map(sum, zip(*map(self._get_log_ratios, responses), strict=True))
        # The factors of 2 turn the mean of the two terms into their sum.
        ordinary_day, off_day = math.log(2 * (1 - REFERENCE_OFF_DAY_RATE)), math.log(2 * REFERENCE_OFF_DAY_RATE)
        return [_compute_log_mean_exp((ordinary_day + log_ratio, off_day)) for log_ratio in log_ratios]

    def _compute_log_ratios(self, response: Response) -> list[float]:
        """Return the log likelihood ratio of `response` at each threshold."""
        level, is_correct, guess_rate = response
        log_ratios = []
        for threshold in self._thresholds:
            detected = 0.5 + math.tanh(math.log(9) * (level - threshold) / REFERENCE_WIDTH) / 2
            correct_probability = guess_rate + (1 - guess_rate - REFERENCE_LAPSE) * detected
            log_ratios.append(_compute_log_ratio(is_correct, correct_probability, guess_rate))
        return log_ratios


def _compute_log_ratio(is_correct: bool, correct_probability: float, guess_rate: float) -> float:
    return math.log(correct_probability / guess_rate if is_correct else (1 - correct_probability) / (1 - guess_rate))


def _compute_log_mean_exp(values: Sequence[float]) -> float:
    peak = max(values)
    return peak + math.log(sum(math.exp(value - peak) for value in values) / len(values))
