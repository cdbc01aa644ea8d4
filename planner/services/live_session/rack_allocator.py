"""`RackAllocator`: which session holds each set of one physical rack, and which sessions wait for one."""

import math
from collections.abc import Mapping, Sequence
from threading import Lock
from typing import NamedTuple

HOLD_TIMEOUT_SECONDS = 600
"""After this time without a response, a set may go to someone for whom no other is free."""
QUEUE_TIMEOUT_SECONDS = 20
"""A waiting session that makes no request for this time loses its position in the queue, and any reserved set."""
MAX_RETRY_SECONDS = 1.0
_MIN_RETRY_SECONDS = 0.05


class _Hold(NamedTuple):
    session_id: str
    deadline: float
    # True until a session for which the set became free while it waited has requested it again.
    is_reserved: bool = False


class _Request(NamedTuple):
    preferences: Sequence[int]
    time: float


class RackAllocator:
    """A thread-safe, first-come-first-served allocator. `last_use_times` has the end of each set's last trial."""

    def __init__(self, last_use_times: Mapping[int, float]) -> None:
        self._lock = Lock()
        self._last_use_times = dict(last_use_times)
        self._holds: dict[int, _Hold] = {}
        # By session id, in order of arrival.
        self._queue: dict[str, _Request] = {}

    def request_set(
        self, session_id: str, preferences: Sequence[int], now: float, rest_seconds: float, pause_seconds: float
    ) -> int | None:
        """Return the set that `session_id` now holds, or None if it must wait. Earlier requests are served first.

        `preferences` lists the sets that it may take, best first. `pause_seconds` extends the timeout of its hold.
        """
        with self._lock:
            self._holds = {
                number: hold for number, hold in self._holds.items() if not hold.is_reserved or now <= hold.deadline
            }
            if self._find_assigned_set(session_id) is None:
                self._queue[session_id] = _Request(preferences, now)
                self._serve_queue(now, rest_seconds)
            if (number := self._find_assigned_set(session_id)) is not None:
                self._holds[number] = _Hold(session_id, now + pause_seconds + HOLD_TIMEOUT_SECONDS)
            return number

    def restore_hold(self, session_id: str, number: int, start_time: float) -> None:
        """Give the set `number` back to `session_id` as of `start_time`, unless another session holds it."""
        with self._lock:
            self._holds.setdefault(number, _Hold(session_id, start_time + HOLD_TIMEOUT_SECONDS))

    def release_set(self, session_id: str, now: float) -> None:
        """Remove `session_id` from the queue, and start the rest of any set that it holds at `now`."""
        with self._lock:
            self._queue.pop(session_id, None)
            if (number := self._find_assigned_set(session_id)) is not None and not self._holds.pop(number).is_reserved:
                self._last_use_times[number] = now

    def record_use(self, number: int, time: float) -> None:
        """Record that a trial with the set `number` ended at `time`."""
        with self._lock:
            self._last_use_times[number] = max(time, self._last_use_times.get(number, time))

    def get_assigned_set(self, session_id: str) -> int | None:
        """Return the set that `session_id` has been sent to, or None."""
        with self._lock:
            number = self._find_assigned_set(session_id)
            return None if number is None or self._holds[number].is_reserved else number

    def is_waiting(self, session_id: str) -> bool:
        """Return whether `session_id` is in the queue."""
        return session_id in self._queue

    def get_retry_seconds(self, session_id: str, now: float, rest_seconds: float) -> float:
        """Return the time after which the waiting `session_id` should repeat its request."""
        with self._lock:
            preferences = request.preferences if (request := self._queue.get(session_id)) else ()
            rests = [self._get_rest(number, now, rest_seconds) for number in preferences if number not in self._holds]
        return max(min([MAX_RETRY_SECONDS, *rests]), _MIN_RETRY_SECONDS)

    def _serve_queue(self, now: float, rest_seconds: float) -> None:
        for session_id, request in list(self._queue.items()):
            if now - request.time > QUEUE_TIMEOUT_SECONDS:
                del self._queue[session_id]
                continue
            rested = [number for number in request.preferences if not self._get_rest(number, now, rest_seconds)]
            free = [number for number in rested if number not in self._holds]
            if candidates := free or [number for number in rested if now > self._holds[number].deadline]:
                del self._queue[session_id]
                self._holds[candidates[0]] = _Hold(session_id, now + QUEUE_TIMEOUT_SECONDS, is_reserved=True)

    def _get_rest(self, number: int, now: float, rest_seconds: float) -> float:
        return get_remaining_seconds(self._last_use_times.get(number, -math.inf), rest_seconds, now)

    def _find_assigned_set(self, session_id: str) -> int | None:
        return next((number for number, hold in self._holds.items() if hold.session_id == session_id), None)


def get_remaining_seconds(start_time: float, duration: float, now: float) -> float:
    """Return the part of `duration` from `start_time` that is left at `now`, which is never more than `duration`.

    It is 0 if the clock has been set back by more than `duration`, which would otherwise block for that long.
    """
    elapsed = now - start_time
    return min(duration, duration - elapsed) if abs(elapsed) < duration else 0.0
