"""Limiting the rate of events for each client, with token buckets."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable

MAX_TRACKED_CLIENTS = 10_000


class Throttle:
    """Allows each client `burst_count` events at once, and then `rate_per_second`. It is thread-safe."""

    def __init__(self, rate_per_second: float, burst_count: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._interval_seconds, self._burst_count, self._clock = 1 / rate_per_second, burst_count, clock
        # The time at which each client's bucket is full again, least recently charged first.
        self._refill_times: OrderedDict[str, float] = OrderedDict()
        self._lock = threading.Lock()

    def charge_event(self, client: str) -> float:
        """Count an event of `client` and return 0; or, if it is over the limit, return the seconds to wait."""
        with self._lock:
            now = self._clock()
            backlog_seconds = max(self._refill_times.get(client, now) - now, 0)
            wait_seconds = backlog_seconds - (self._burst_count - 1) * self._interval_seconds
            if wait_seconds > 1e-6:
                return wait_seconds
            self._refill_times[client] = now + backlog_seconds + self._interval_seconds
            self._refill_times.move_to_end(client)
            if len(self._refill_times) > MAX_TRACKED_CLIENTS:
                self._refill_times.popitem(last=False)
            return 0

    def refund_event(self, client: str) -> None:
        """Cancel one charge of `client`. Charging first and refunding a success leaves no race between guesses."""
        with self._lock:
            if client in self._refill_times:
                self._refill_times[client] -= self._interval_seconds
