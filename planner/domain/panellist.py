"""A member of the study's panel."""

from typing import Annotated, NamedTuple

from pydantic import Field

from planner.domain.trial import ExtraCells


class Panellist(NamedTuple):
    """A panellist's name and current cohort: a row of panel.csv."""

    panellist: Annotated[str, Field(alias="panellist")]
    cohort: Annotated[str, Field(alias="cohort")]
    # True if the panellist is omitted from analyses and from new plans.
    excluded: Annotated[bool, Field(alias="excluded")] = False
    extra_cells: ExtraCells = ()
