"""The result of session matching: scored trials, each in its session. Nothing here refers to a sheet's layout."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from planner.domain.trial import SessionKey, Trial
from planner.ingest.comparison import SourceRow


class SittingResponses(NamedTuple):
    """The incoming trials of `panellist` in the session `key`. `source` names their origin in messages."""

    source: str
    panellist: str
    key: SessionKey
    rows: list[SourceRow]
    # The source has no answer for any of the trials.
    is_absent: bool
    # The date that the source gives explicitly, or "".
    date: str = ""
    # The number and the concentrations of the tray that was planned for this panellist, if any.
    planned_tray: int | None = None
    planned_block: Sequence[float] = ()
    # The plan that the source names, or "". An adopted plan was replaced or renumbered, so its trials must record it.
    plan_id: str = ""
    is_plan_adopted: bool = False
    # The series of each line, which orders unnumbered trials.
    series: Mapping[int, str] | None = None
    # For each of `rows`, the text that explicitly marks it as unanswered, or "". Empty if that is unknown.
    skip_markers: Sequence[str] = ()


class TrayReassignment(NamedTuple):
    """A confirmed finding that `panellist` sat `tray` and not `former_tray` in the session `key`."""

    panellist: str
    key: SessionKey
    former_tray: int
    tray: int
    # The stored trials, moved to `tray`. Empty if none are stored, or if they are on it already.
    trials: list[Trial]


class MatchedSource(NamedTuple):
    """The responses in one sheet, or in one submission of trials.

    `sittings` may be lazy: each is scored against the index as it is after the previous one has been merged.
    """

    sittings: Iterable[SittingResponses]
    reassignments: Sequence[TrayReassignment] = ()
    notes: Sequence[str] = ()
