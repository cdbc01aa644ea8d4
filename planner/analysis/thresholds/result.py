"""The result of analysing the thresholds of a whole study."""

from dataclasses import dataclass

from planner.analysis.periods import Period
from planner.analysis.selection import Selection
from planner.analysis.thresholds.odorant import OdorantResult
from planner.analysis.thresholds.withheld import WithheldSelection
from planner.storage.repository import Study


@dataclass(frozen=True)
class ThresholdAnalysis:
    """Everything that the threshold report shows."""

    study: Study
    # The request. None selects every odorant or cohort, and no particular panellist.
    odorant: str | None
    cohort: str | None
    panellist: str | None
    period: Period
    detection_probability: float | None
    # One selection per requested odorant. Each one that has answers is in either `results` or `withheld`.
    selections: list[Selection]
    results: list[OdorantResult]
    withheld: list[WithheldSelection]
    # Sentences on the study or the request as a whole.
    notes: list[str]

    @property
    def has_kit(self) -> bool:
        """Whether any requested odorant is a kit."""
        return any(selection.odorant.kit for selection in self.selections)
