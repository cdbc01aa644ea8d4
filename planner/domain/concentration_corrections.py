"""Solutions whose actual concentration differed from the planned one.

A correction is stored apart from the trials, so that it also applies to responses that are ingested later.
"""

from collections.abc import Iterable
from typing import Annotated, NamedTuple

from pydantic import Field

from planner.domain import units
from planner.domain.trial import SessionKey, Trial

ActualConcentrations = dict[float, float]
"""The actual concentration of each corrected solution of a session, by its planned concentration."""


class ConcentrationCorrection(NamedTuple):
    """The planned and the actual concentration of one solution, both in `unit`: a row of sessions/made.csv."""

    cohort: Annotated[str, Field(alias="cohort")]
    odorant: Annotated[str, Field(alias="odorant")]
    session: Annotated[int, Field(alias="session")]
    # The id of the session's plan; "" if it had none.
    plan_id: Annotated[str, Field(alias="plan")]
    planned_concentration: Annotated[float, Field(alias="planned")]
    actual_concentration: Annotated[float, Field(alias="made")]
    unit: Annotated[str, Field(alias="unit")]

    @property
    def key(self) -> SessionKey:
        return SessionKey(self.cohort, self.odorant, self.session)

    @property
    def owner(self) -> str | SessionKey:
        """The plan's id, or else the session's key. A plan keeps its corrections if its session is renumbered."""
        return self.plan_id or self.key


def get_actual_concentrations(corrections: Iterable[ConcentrationCorrection], unit: str) -> ActualConcentrations:
    """Return one session's `corrections` in `unit`, omitting any that cannot be converted to it."""
    actual_concentrations = {}
    for correction in corrections:
        if units.get_conversion_factor(correction.unit, unit):
            planned = units.convert_concentration(correction.planned_concentration, correction.unit, unit)
            actual_concentrations[planned] = units.convert_concentration(
                correction.actual_concentration, correction.unit, unit
            )
    return actual_concentrations


def apply_corrections(trial: Trial, actual_concentrations: ActualConcentrations) -> Trial:
    """Return `trial` at its solution's value in `actual_concentrations`, which are in its unit; or else as entered."""
    for planned, actual in actual_concentrations.items():
        if units.is_same_concentration(planned, trial.entered_concentration):
            return trial.amend_concentration(actual)
    return trial.amend_concentration(trial.entered_concentration)
