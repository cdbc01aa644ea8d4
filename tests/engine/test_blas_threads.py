"""The limit of one BLAS thread applies inside the engine, and the caller's setting is restored afterwards."""

from concurrent.futures import ThreadPoolExecutor

from scipy.special import expit
from threadpoolctl import threadpool_info, threadpool_limits

from planner import Engine
from planner.engine.blas_threads import limit_blas_threads


def get_thread_counts():
    return [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]


def test_engine_restores_thread_count():
    recorded_counts = []

    def record_thread_counts(x, m):
        recorded_counts.append(get_thread_counts())
        return expit(x - m)

    engine = Engine.from_function(record_thread_counts, stimuli={"x": [0, 1]}, parameters={"m": [0, 1]})
    with threadpool_limits(2, "blas"):
        initial_counts = get_thread_counts()
        engine.update(0.123, 1)
        assert get_thread_counts() == initial_counts
    assert 1 in recorded_counts[-1]


def test_overlapping_threads_restore_thread_count():
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as other_thread:
        initial_counts, other_context = get_thread_counts(), limit_blas_threads()
        with limit_blas_threads():
            other_thread.submit(other_context.__enter__).result()
        other_thread.submit(other_context.__exit__, None, None, None).result()
        assert get_thread_counts() == initial_counts
