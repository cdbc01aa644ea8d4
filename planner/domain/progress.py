"""The number of sessions that the members of a cohort have attended, and the number that remain."""

from typing import NamedTuple


class CohortProgress(NamedTuple):
    """One cohort's progress with one odorant. Excluded panellists are omitted."""

    cohort: str
    odorant: str
    # The number of sessions attended, by panellist.
    attended_counts: dict[str, int]
    # The number of sessions that remain, by panellist.
    remaining_counts: dict[str, int]
    # The panellists who met the stopping rule before their last session.
    finished_panellists: list[str]

    @property
    def pending_panellists(self) -> list[str]:
        """The panellists who have at least one remaining session."""
        return [panellist for panellist, session_count in self.remaining_counts.items() if session_count]
