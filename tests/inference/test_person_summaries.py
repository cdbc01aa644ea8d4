"""Person summaries, computed in batches and in worker processes."""

import numpy as np
import pytest

from planner.config.settings import Odorant, Settings
from planner.inference import person_summaries
from planner.inference.person_summaries import PersonData, PersonSummarizer
from planner.inference.psychometric.definitions import ThresholdDefinition
from planner.inference.psychometric.grid import Session, build_grid
from planner.inference.psychometric.likelihood import iter_day_likelihoods

ODORANT = Odorant("ppb", 1, 1e4)


def build_test_grid():
    return build_grid(Settings({"simulated": ODORANT}), ODORANT)


def build_sessions(rng, lengths, guess_rate=1 / 3, is_ordered=True):
    levels = [rng.uniform(0, 4, length) for length in lengths]
    return [Session(x, (x + rng.normal(size=len(x)) > 1.5).astype(int), guess_rate, is_ordered) for x in levels]


def test_batched_likelihoods_match_individual_ones():
    rng = np.random.default_rng(0)
    sessions = [
        *build_sessions(rng, [8] * 15 + [3, 3, 20, 20]),
        *build_sessions(rng, [20, 20], guess_rate=1 / 2),
        *build_sessions(rng, [20, 20], guess_rate=1 / 2, is_ordered=False),
    ]
    for batched, session in zip(iter_day_likelihoods(build_test_grid(), sessions), sessions, strict=True):
        np.testing.assert_allclose(batched, next(iter_day_likelihoods(build_test_grid(), [session])), rtol=1e-4)


def test_parallel_summaries_match_serial(monkeypatch):
    rng, grid = np.random.default_rng(1), build_test_grid()
    sensitive_priors = grid.priors._replace(threshold=grid.priors.threshold * 0.5**grid.thresholds)
    people = [
        PersonData(build_sessions(rng, [8, 5, 8]), sensitive_priors if is_pooled else None, None)
        for is_pooled in (0, 1, 0, 1, 1)
    ]
    summarizer = PersonSummarizer(grid, grid, ThresholdDefinition("3-AFC", 1 / 3, 0.75), 0.9, np.linspace(0, 4, 9))
    monkeypatch.setattr(person_summaries, "_PEOPLE_PER_TASK", 2)
    serial = summarizer.summarize_people(people)
    monkeypatch.setattr(person_summaries, "_MIN_PARALLEL_PEOPLE", 2)
    for parallel, expected in zip(summarizer.summarize_people(people), serial, strict=True):
        for name in ("estimate", "unpooled", "conservative", "width", "lapse"):
            assert getattr(parallel, name)[:3] == pytest.approx(getattr(expected, name)[:3])
        assert parallel.flags == expected.flags
    assert len({summary.estimate for summary in serial}) == len(people)


def test_off_day_after_change_uses_absolute_session_number():
    levels, grid = np.linspace(0, 4, 24), build_test_grid()
    days = [3.2] * 4 + [1, 1, 1, 2.6, 1, 1]
    sessions = [
        Session(levels, ((levels > threshold) | (np.arange(24) % 3 == 0)).astype(int), 1 / 3) for threshold in days
    ]
    summarizer = PersonSummarizer(grid, None, ThresholdDefinition("3-AFC", 1 / 3), 0.9, levels)
    (summary,) = summarizer.summarize_people([PersonData(sessions, None, None)])
    assert (summary.change.session, summary.off_days) == (5, [8])
