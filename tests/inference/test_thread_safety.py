"""Cached tables and lazy fits, used from several threads."""

import copy
import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from threading import Barrier, Event

import cloudpickle
import numpy as np
import pytest

from planner.inference.hierarchical import panel
from planner.inference.hierarchical.population_prior import build_nuisance_populations, build_smoothing_matrix
from planner.inference.psychometric.likelihood import iter_day_likelihoods, iter_session_likelihoods
from tests.support.observers import GRID, build_panel_fit, simulate_panel

THREAD_COUNT = 4
PEOPLE = simulate_panel([1.8, 2, 2.2], sessions=2)


@dataclass(frozen=True)
class SlowKey:
    """A cache key whose hash releases the GIL, which forces thread switches inside the cache."""

    value: tuple[int, int]

    def __hash__(self):
        time.sleep(0.001)
        return hash(self.value)


def run_concurrently(function):
    """Return `function(thread_index)` from each of `THREAD_COUNT` threads, which start together."""
    barrier = Barrier(THREAD_COUNT, timeout=30)

    def run_thread(thread_index):
        barrier.wait()
        return function(thread_index)

    with ThreadPoolExecutor(THREAD_COUNT) as executor:
        return list(executor.map(run_thread, range(THREAD_COUNT)))


def test_concurrent_eviction_returns_correct_tables():
    grid = replace(GRID)

    def read_tables(thread_index):
        # A few tables of this size fill the cache. Broadcasting keeps them from using memory.
        return [
            grid.get_cached_table(SlowKey((thread_index, value)), lambda value=value: np.broadcast_to(value, 400_000))[
                0
            ]
            for value in range(20)
        ]

    assert run_concurrently(read_tables) == [list(range(20))] * THREAD_COUNT


def test_concurrent_likelihoods_equal_serial_ones():
    grid, sessions = replace(GRID), [session for sessions in PEOPLE.values() for session in sessions]
    expected = list(iter_session_likelihoods(replace(GRID), sessions))
    for actual in run_concurrently(lambda _: list(iter_session_likelihoods(grid, sessions))):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    "get_table",
    [
        lambda grid: grid.get_cached_table("key", lambda: np.ones(3)),
        lambda grid: next(iter_day_likelihoods(grid, PEOPLE["P000"])),
        lambda grid: next(iter_session_likelihoods(grid, PEOPLE["P000"])),
        lambda grid: grid.kernel,
        lambda grid: build_smoothing_matrix(grid, 0.3),
        lambda grid: build_nuisance_populations("width", grid.priors.width)[0],
    ],
    ids=["table", "day_likelihood", "session_likelihood", "kernel", "lru_cache", "lru_cache_tuple"],
)
def test_cached_arrays_are_read_only(get_table):
    assert not get_table(replace(GRID)).flags.writeable


@pytest.mark.parametrize("function_name", ["fit_hierarchical_model", "fit_threshold_populations"])
def test_lazy_fit_is_computed_once(monkeypatch, function_name):
    fit, original, calls = build_panel_fit(PEOPLE), getattr(panel, function_name), []

    def fit_slowly(*args, **kwargs):
        calls.append(args)
        time.sleep(0.05)
        return original(*args, **kwargs)

    monkeypatch.setattr(panel, function_name, fit_slowly)
    results = run_concurrently(lambda _: fit.get_threshold_populations())
    assert len(calls) == len(set(map(id, results))) == 1


def test_sessions_added_during_a_fit_invalidate_it(monkeypatch):
    fit, original, has_started = build_panel_fit(PEOPLE), panel.fit_hierarchical_model, Event()

    def fit_slowly(grid, people):
        has_started.set()
        time.sleep(0.05)
        return original(grid, people)

    monkeypatch.setattr(panel, "fit_hierarchical_model", fit_slowly)
    with ThreadPoolExecutor(1) as executor:
        running_fit = executor.submit(fit.get_priors, "P000")
        assert has_started.wait(timeout=30)
        fit.add_sessions("new", PEOPLE["P000"])
        running_fit.result()
    assert len(fit.hierarchical_fit.priors.threshold) == len(PEOPLE) + 1


@pytest.mark.parametrize("copy_grid", [replace, copy.deepcopy, lambda grid: pickle.loads(cloudpickle.dumps(grid))])
def test_grid_copy_has_a_separate_empty_cache(copy_grid):
    grid = replace(GRID)
    grid.get_cached_table("key", lambda: np.ones(1))
    assert copy_grid(grid).get_cached_table("key", lambda: np.zeros(1)) == 0
    assert grid.get_cached_table("key", lambda: np.zeros(1)) == 1


def test_panel_fit_survives_pickling():
    fit = build_panel_fit(PEOPLE)
    expected = fit.approximate_medians()
    assert pickle.loads(cloudpickle.dumps(fit)).approximate_medians() == expected
