"""The callback through which a long-running service reports its progress to an interface."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

# Takes a task's description and step count, and yields a function to call with each number of completed steps.
type ProgressReporter = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]


@contextmanager
def ignore_progress(description: str, step_count: int) -> Iterator[Callable[[int], None]]:
    """A `ProgressReporter` that reports nothing."""
    yield lambda completed_step_count: None
