"""Limiting BLAS to one thread. The matrix products here are small, and on a busy machine threads slow them greatly."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Run the context with one BLAS thread, and then restore the caller's setting.

    Where the setting is process-wide, threadpoolctl lets only one Python thread change it. So each context restores
    what it changed itself, and contexts in several threads may overlap.
    """
    settings = [(library, count) for library in _get_blas_libraries() if (count := library.num_threads) != 1]
    for library, _ in settings:
        library.set_num_threads(1)
    try:
        yield
    finally:
        for library, count in settings:
            library.set_num_threads(count)


@cache
def _get_blas_libraries() -> Any:
    # Cached, because finding the loaded libraries takes a millisecond, which is longer than planning a trial.
    return ThreadpoolController().select(user_api="blas").lib_controllers
