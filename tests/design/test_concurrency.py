"""Planning from several threads at once, with shared tables, gives the plans of a single thread."""

import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Barrier

import numpy as np
import pytest

from planner.config.bundled import MODELS_DIRECTORY
from planner.config.settings import Odorant, SessionSettings, Settings
from planner.design.candidates import Candidates
from planner.design.cohort import plan_cohort, plan_trial
from planner.engine.model_observer import ModelObserver, ModelTask
from planner.inference.psychometric.grid import Session, build_grid
from planner.inference.psychometric.person import compute_person_posterior
from planner.models.model_file import load_model

THREAD_COUNT = 4
ODORANT = Odorant("ppb", 1, 1000)
SETTINGS = Settings({"x": ODORANT})


@pytest.fixture(autouse=True)
def _provoke_races(monkeypatch):
    """Switch threads as often as possible, and make every cache miss clear the cache of repeated stimuli."""
    monkeypatch.setattr("planner.design.candidates.CHUNK_SIZE", 0)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)


def run_threads(function):
    """Return `function(index)` for each thread's index. The threads start together."""
    barrier = Barrier(THREAD_COUNT)

    def run_thread(index):
        barrier.wait(timeout=60)
        return function(index)

    with ThreadPoolExecutor(THREAD_COUNT) as executor:
        return list(executor.map(run_thread, range(THREAD_COUNT)))


def test_cohort_plans_match_sequential_plans():
    def plan_session(grid, seed):
        responses = np.random.default_rng(seed).integers(2, size=(2, 6))
        posteriors = [
            compute_person_posterior(grid, grid.priors, [Session(np.linspace(0, 3, 6), row, 1 / 3)]).advance_session()
            for row in responses
        ]
        return (
            [plan_trial(posteriors[0], ODORANT.ladder, goal) for goal in ("variance", "joint-entropy")],
            plan_cohort(posteriors, ODORANT, SessionSettings(4, solutions=3)),
            plan_cohort(posteriors[:1], replace(ODORANT, levels="continuous"), SessionSettings(4)),
        )

    # The threads run first, so that they fill the caches concurrently.
    grid = build_grid(SETTINGS, ODORANT)
    plans = run_threads(lambda seed: plan_session(grid, seed))
    assert plans == [plan_session(grid, seed) for seed in range(THREAD_COUNT)]


def test_concurrent_observers_match_sequential():
    def run_experiment(task, seed):
        observer, blocks = ModelObserver(task), []
        for response in np.random.default_rng(seed).integers(2, size=(10, 1)):
            blocks.append(observer.design_block(1, "joint-entropy", same_session=True))
            observer.add_responses([observer.validate_stimulus(blocks[-1].stimuli[0])], response)
        return blocks, observer.estimate_parameters()

    spec = load_model(MODELS_DIRECTORY / "yes-no.yaml")
    concurrent_task, sequential_task = ModelTask(spec), ModelTask(spec)
    results = run_threads(lambda seed: run_experiment(concurrent_task, seed))
    assert results == [run_experiment(sequential_task, seed) for seed in range(THREAD_COUNT)]


def test_stimulus_cache_survives_concurrent_eviction():
    candidates = Candidates(build_grid(SETTINGS, ODORANT), np.log10(ODORANT.ladder))

    def read_stimuli(index):
        return {candidates.get_repeated_stimulus(index, 1 + turn % 2).repeat_count for turn in range(20_000)}

    assert run_threads(read_stimuli) == [{1, 2}] * THREAD_COUNT


def test_shared_tables_are_read_only():
    candidates = Candidates(build_grid(SETTINGS, ODORANT), np.log10(ODORANT.ladder))
    tables = candidates.table, candidates.columns, candidates.conditional_entropy
    assert not any(table.flags.writeable for table in tables)
