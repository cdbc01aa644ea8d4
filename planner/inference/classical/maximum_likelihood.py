"""A maximum-likelihood curve for each person, in the manner of ASTM E1432: no prior, pooling, days or carry-over.

With p(x) the P(correct) of `psychometric.curves`, the threshold and the width maximize

    sum over concentrations x of correct(x) ln p(x) + incorrect(x) ln(1 - p(x))

With few responses the supremum is often at a limit, such as a step or a flat line, and no maximum exists. The limits
have closed forms, so a fit is accepted only if its likelihood exceeds all of theirs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from planner.inference.arrays import Array, compute_safe_log
from planner.inference.psychometric.curves import (
    Curve,
    compute_correct_probability,
    compute_response_range,
    to_correct_probability,
)
from planner.inference.psychometric.grid import Session

_PEOPLE_PER_CHUNK = 250
# Starting values, as fractions of the served log10 range. The likelihood may have several local maxima, so one
# optimization starts from each row of widths.
_START_WIDTHS = np.geomspace(0.01, 4, 12).reshape(4, 3)
_START_THRESHOLDS = np.linspace(-0.3, 1.3, 97)
_MAX_ITERATIONS = 100
_LOG_LIKELIHOOD_TOLERANCE = 1e-6

# The reasons why no fit exists, as exports give them.
NO_MISS = "too few misses"
AT_GUESS_RATE = "no better than guessing"
STEP = "a step fits best"
FLAT = "a flat line fits best"


class MaximumLikelihoodFit(NamedTuple):
    """A curve's log10 threshold and width; or None for both, and the reason why no fit exists."""

    log10_threshold: float | None
    width: float | None
    failure_reason: str | None = None


class _Counts(NamedTuple):
    """Response counts. Each field is [person, level], with log10 levels ascending and rows padded with zero counts."""

    level: Array
    guess_rate: Array
    correct: Array
    incorrect: Array

    def compute_log_likelihoods(self, correct_probability: Array) -> Array:
        """Return the log-likelihood [person, level] of the counts under `correct_probability`."""
        log_correct, log_incorrect = compute_safe_log(correct_probability), compute_safe_log(1 - correct_probability)
        return self.correct * log_correct + self.incorrect * log_incorrect


def fit_maximum_likelihood(
    people: Sequence[Sequence[Session]], curve: Curve, lapse: float, width: float | None = None
) -> list[MaximumLikelihoodFit]:
    """Return the fit of `curve` to each of `people`, with a fixed `lapse`. A log10 `width` of None is fitted."""
    fits: list[MaximumLikelihoodFit] = []
    is_width_free = width is None
    for start in range(0, len(people), _PEOPLE_PER_CHUNK):
        counts = _count_responses(people[start : start + _PEOPLE_PER_CHUNK])
        person_rows, thresholds, widths = _find_starting_points(counts, curve, lapse, width)
        counts_by_start = _Counts(*(field[person_rows] for field in counts))
        optima = _maximize_likelihood(counts_by_start, curve, lapse, thresholds, widths, is_width_free)
        optima = optima.reshape(3, len(counts.level), -1)
        best_optima = optima[:, np.arange(optima.shape[1]), optima[0].argmax(axis=1)]
        limits = _compute_limit_log_likelihoods(counts, lapse, is_width_free)
        fits += map(_select_fit, best_optima.T.tolist(), limits.T.tolist(), strict=True)
    return fits


def _select_fit(optimum: list[float], limit_log_likelihoods: list[float]) -> MaximumLikelihoodFit:
    """Return the `optimum` (log-likelihood, threshold, width) if it exceeds every limit, or else the best limit."""
    (log_likelihood, threshold, width), best_limit = optimum, max(limit_log_likelihoods)
    if log_likelihood > best_limit + _LOG_LIKELIHOOD_TOLERANCE:
        return MaximumLikelihoodFit(threshold, width)
    limits = zip((NO_MISS, AT_GUESS_RATE, FLAT, STEP), limit_log_likelihoods, strict=False)
    reason = next(reason for reason, value in limits if value > best_limit - _LOG_LIKELIHOOD_TOLERANCE)
    return MaximumLikelihoodFit(None, None, reason)


def _count_responses(people: Sequence[Sequence[Session]]) -> _Counts:
    tables = []
    for sessions in people:
        counts: dict[tuple[float, float], list[int]] = {}
        for session in sessions:
            for level, correct in zip(session.log10_concentration.tolist(), session.correct.tolist(), strict=True):
                counts.setdefault((level, session.guess_rate), [0, 0])[1 - correct] += 1
        tables.append([(*condition, *response_counts) for condition, response_counts in sorted(counts.items())])
    max_length = max(map(len, tables))
    padded = [rows + [(*rows[-1][:2], 0, 0)] * (max_length - len(rows)) for rows in tables]
    return _Counts(*np.array(padded).transpose(2, 0, 1))


def _find_starting_points(
    counts: _Counts, curve: Curve, lapse: float, width: float | None
) -> tuple[list[int], Array, Array]:
    """Return the person index, threshold and width [start] of each optimization, from one grid scan for all people."""
    # A complex number packs (level, guess rate) into one value that `unique` can sort.
    conditions, columns = np.unique(counts.level + 1j * counts.guess_rate, return_inverse=True)
    level, guess_rate = conditions.real[:, None], conditions.imag[:, None]
    span = max(np.ptp(level), 0.5, width or 0)
    people = np.arange(len(counts.level))
    correct, incorrect = np.zeros((2, len(people), len(conditions)))
    np.add.at(correct, (people[:, None], columns.reshape(counts.level.shape)), counts.correct)
    np.add.at(incorrect, (people[:, None], columns.reshape(counts.level.shape)), counts.incorrect)
    starts = []
    for scan_widths in span * _START_WIDTHS if width is None else [np.array([width])]:
        cells = np.reshape(np.meshgrid(level.min() + span * _START_THRESHOLDS, scan_widths), (2, -1))
        probability = compute_correct_probability(curve, (level - cells[0]) / cells[1], guess_rate, lapse)
        log_likelihoods = correct @ compute_safe_log(probability) + incorrect @ compute_safe_log(1 - probability)
        starts.append(cells[:, log_likelihoods.argmax(axis=1)])
    thresholds, widths = np.stack(starts, axis=-1).reshape(2, -1)
    return np.repeat(people, len(starts)).tolist(), thresholds, widths


def _maximize_likelihood(
    counts: _Counts, curve: Curve, lapse: float, thresholds: Array, widths: Array, is_width_free: bool
) -> Array:
    """Return the log-likelihood, threshold and width as [3, row], by Fisher scoring with backtracking on every row."""
    best = np.array([np.full(len(widths), -np.inf), thresholds, widths])
    rows, candidate = np.arange(len(widths)), best[1:].copy()
    direction, step_size = np.zeros_like(candidate), np.ones(len(widths))
    for _ in range(_MAX_ITERATIONS):
        u = (counts.level - candidate[0, :, None]) / candidate[1, :, None]
        detected = curve.detected(u)
        probability = to_correct_probability(detected, counts.guess_rate, lapse)
        slope = compute_response_range(counts.guess_rate, lapse) * curve.slope(u, detected)
        log_likelihood = counts.compute_log_likelihoods(probability).sum(axis=1)
        gain = log_likelihood - best[0, rows]
        is_better = gain > 0
        best[:, rows[is_better]] = np.vstack([log_likelihood, candidate])[:, is_better]
        direction[:, is_better] = _compute_scoring_step(counts, u, probability, slope, is_width_free)[:, is_better]
        step_size = np.where(is_better, np.minimum(step_size * 2, 1), step_size / 4)
        is_active = (np.abs(gain) > 1e-10) & (step_size > 1e-5)
        if not is_active.any():
            break
        rows, direction, step_size = rows[is_active], direction[:, is_active], step_size[is_active]
        counts = _Counts(*(field[is_active] for field in counts))
        location_step, scale_step = direction * step_size
        candidate = np.array([best[1, rows] + best[2, rows] * location_step, best[2, rows] * np.exp(scale_step)])
    return best


def _compute_scoring_step(counts: _Counts, u: Array, probability: Array, slope: Array, is_width_free: bool) -> Array:
    """Return `information^-1 @ score` as [2, row], limited to 1 in each coordinate.

    The coordinates are the location (the threshold, in widths) and the scale (the natural log of the width).
    `probability` is P(correct) at `u` [row, level], and `slope` is its derivative by `u`.
    """
    totals, weight = counts.correct + counts.incorrect, slope / np.maximum(probability * (1 - probability), 1e-12)
    score, information = (totals * probability - counts.correct) * weight, totals * slope * weight
    location_score, location_information = score.sum(axis=1), information.sum(axis=1) + 1e-9
    scale_score, cross_information, scale_information = (
        terms.sum(axis=1) for terms in (score * u, information * u, information * u * u)
    )
    schur_complement = np.abs(scale_information - cross_information**2 / location_information) + 1e-9
    adjusted_scale_score = scale_score - cross_information * location_score / location_information
    scale_step = adjusted_scale_score / schur_complement * is_width_free
    step = np.array([(location_score - cross_information * scale_step) / location_information, scale_step])
    limited: Array = step / np.maximum(np.abs(step).max(axis=0), 1)
    return limited


def _compute_limit_log_likelihoods(counts: _Counts, lapse: float, is_width_free: bool) -> Array:
    """Return log-likelihoods [limit, person]: always detecting, never, and with a free width a flat line and a step."""
    always = counts.compute_log_likelihoods(np.array(1.0 - lapse))
    never = counts.compute_log_likelihoods(counts.guess_rate)
    limits = [always.sum(axis=1), never.sum(axis=1)]
    if is_width_free:
        totals = counts.correct + counts.incorrect
        excess_correct = (counts.correct - totals * counts.guess_rate).sum(axis=1)
        detected = excess_correct / (totals * compute_response_range(counts.guess_rate, lapse)).sum(axis=1)
        flat = to_correct_probability(np.clip(detected, 0, 1)[:, None], counts.guess_rate, lapse)
        limits.append(counts.compute_log_likelihoods(flat).sum(axis=1))
        # At the level where a step is located, P(correct) may take any value between the asymptotes.
        observed = np.clip(counts.correct / np.maximum(totals, 1), counts.guess_rate, 1 - lapse)
        below, above = np.cumsum(never, axis=1) - never, limits[0][:, None] - np.cumsum(always, axis=1)
        limits.append((below + counts.compute_log_likelihoods(observed) + above).max(axis=1))
    return np.array(limits)
