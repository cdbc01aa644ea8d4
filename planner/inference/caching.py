"""Caches of numpy tables that several threads can share.

Every cached array is read-only, so that no caller can change a table that another caller is reading.
"""

from collections.abc import Callable, Hashable
from functools import lru_cache, wraps
from threading import RLock
from typing import Any, cast

import numpy as np

from planner.inference.arrays import Array

# The capacity of a `TableCache`, in array elements.
_MAX_CACHED_ELEMENTS = 2_000_000


def make_read_only[Value](value: Value) -> Value:
    """Return `value` itself, after write-protecting it if it is an array, or its arrays if it is a tuple."""
    for item in value if isinstance(value, tuple) else (value,):
        if isinstance(item, np.ndarray):
            item.setflags(write=False)
    return value


def cache_read_only[Function: Callable[..., Any]](max_size: int) -> Callable[[Function], Function]:
    """Return a decorator like `lru_cache(max_size)`, which also applies `make_read_only` to each result."""

    def wrap_function(function: Function) -> Function:
        @wraps(function)
        def compute_read_only(*args: Any, **kwargs: Any) -> Any:
            return make_read_only(function(*args, **kwargs))

        return cast(Function, lru_cache(max_size)(compute_read_only))

    return wrap_function


class PicklableLock:
    """A reentrant lock whose owner can be pickled and deep-copied. The copy gets a new, released lock."""

    def __init__(self) -> None:
        self._lock = RLock()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *exception_info: object) -> None:
        self._lock.release()

    def __reduce__(self) -> tuple[type[PicklableLock], tuple[()]]:
        return PicklableLock, ()


class TableCache:
    """A thread-safe mapping to read-only arrays, which evicts its older half when full. A pickled copy is empty."""

    def __init__(self) -> None:
        self._tables: dict[Hashable, Array] = {}
        self._lock = RLock()

    def get_table(self, key: Hashable) -> Array | None:
        """Return the table stored under `key`, or None. A single dict lookup is atomic, so it needs no lock."""
        return self._tables.get(key)

    def store_table(self, key: Hashable, table: Array) -> Array:
        """Store `table` under `key` and return it. If another thread stored one first, return that instead."""
        with self._lock:
            if (stored := self._tables.get(key)) is not None:
                return stored
            while self._tables and (len(self._tables) + 1) * table.size > _MAX_CACHED_ELEMENTS:
                for old_key in list(self._tables)[: (len(self._tables) + 1) // 2]:
                    del self._tables[old_key]
            self._tables[key] = make_read_only(table)
            return table

    def __reduce__(self) -> tuple[type[TableCache], tuple[()]]:
        return TableCache, ()
