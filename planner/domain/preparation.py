"""The bench settings and the dilution recipe of an issued session.

Volumes are in millilitres, and concentrations are in the plan's unit.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

from pydantic import Field

from planner.domain.trial import Number

STOCK_NAME = "stock"
"""The `source` of a dilution step that starts from the stock."""

UNNAMED_SOLVENT = "the stock's solvent"
"""The `solvent` of a stock whose solvent the settings do not name."""


class NeatCompound(NamedTuple):
    """The undiluted compound from which the stock is prepared."""

    # The proportion that is odorant, from 0 to 1.
    purity: Annotated[Number, Field(alias="purity")]
    # In g/mL; given for a liquid.
    density: Annotated[Number | None, Field(alias="density")] = None
    # In g/mol.
    molar_mass: Annotated[Number | None, Field(alias="molar_mass")] = None


class StockByWeight(NamedTuple):
    """A stock that is specified per mass of solution: its `label`, such as "1% w/w", and its `density` in g/mL."""

    label: Annotated[str, Field(alias="label")]
    density: Annotated[Number, Field(alias="density")]


@dataclass(frozen=True)
class Preparation:
    """The bench settings for one odorant at the time that a plan was issued.

    The defaults apply to stored plans that predate a field.
    """

    glass_ml: Annotated[Number, Field(alias="glass_ml")]
    # The volume that is prepared beyond the glasses' needs, in percent.
    spare_percent: Annotated[Number, Field(alias="spare_percent")]
    min_pipette_ml: Annotated[Number, Field(alias="min_pipette_ml")]
    diluent: Annotated[str, Field(alias="diluent")]
    # None if the glasses contain no solvent: there is no stock, or the stock is dissolved in the diluent.
    solvent: Annotated[str | None, Field(alias="solvent")] = None
    route: Annotated[str, Field(alias="route")] = "sniff"
    # The available sizes of volumetric flask.
    flasks_ml: Annotated[tuple[Number, ...], Field(alias="flasks_ml")] = (10, 25, 50, 100, 200, 250, 500, 1000, 2000)
    neat: Annotated[NeatCompound | None, Field(alias="neat")] = None
    # The name of the label sheet's layout.
    labels: Annotated[str, Field(alias="labels")] = "plain"
    # Only the ballot texts that the lab has overridden.
    ballot: Annotated[Mapping[str, str], Field(alias="ballot")] = field(default_factory=dict)
    stock_by_weight: Annotated[StockByWeight | None, Field(alias="stock_by_weight")] = None
    # In g/mL. It applies where the served concentrations are by weight.
    diluent_density: Annotated[Number, Field(alias="diluent_density")] = 1
    # The pause between trials that the ballots ask for.
    pause_seconds: Annotated[Number, Field(alias="pause_seconds")] = 30


class DilutionStep(NamedTuple):
    """Pipette `take_ml` of the solution `source`, add `solvent_ml` of solvent, and fill to `total_ml` with diluent.

    The volumes are totals over all of the step's flasks, which are of equal size.
    """

    name: Annotated[str, Field(alias="name")]
    concentration: Annotated[Number, Field(alias="concentration")]
    # The name of an earlier step, or `STOCK_NAME`.
    source: Annotated[str, Field(alias="source")]
    take_ml: Annotated[Number, Field(alias="take_ml")]
    solvent_ml: Annotated[Number, Field(alias="solvent_ml")]
    total_ml: Annotated[Number, Field(alias="total_ml")]
    # The number of glasses that the solution fills; 0 for an intermediate dilution.
    glasses: Annotated[int, Field(alias="glasses")]
    flasks: Annotated[int, Field(alias="flasks")] = 1


class Recipe(NamedTuple):
    """The dilution steps in the order of preparation, the blank, and the total volume of each liquid."""

    # The stock's concentration.
    stock: Annotated[Number, Field(alias="stock")]
    stock_ml: Annotated[Number, Field(alias="stock_ml")]
    steps: Annotated[list[DilutionStep], Field(alias="steps")]
    # The number of glasses that the blank fills.
    blanks: Annotated[int, Field(alias="blanks")]
    blank_ml: Annotated[Number, Field(alias="blank_ml")]
    blank_solvent_ml: Annotated[Number, Field(alias="blank_solvent_ml")]
    blank_flasks: Annotated[int, Field(alias="blank_flasks")]
    diluent_ml: Annotated[Number, Field(alias="diluent_ml")]
    solvent_ml: Annotated[Number, Field(alias="solvent_ml")]
    # The volume fraction of solvent in every glass, from 0 to 1.
    solvent_fraction: Annotated[Number, Field(alias="solvent_share")]


class ServingConditions(NamedTuple):
    """The contents of a session's glasses other than the odorant, for the methods section of a report."""

    diluent: str
    route: str
    glass_ml: float
    solvent: str | None
    # The volume fraction of solvent in every glass, including blanks: 0 if `solvent` is None. It is None for a
    # legacy plan, whose blanks were not matched for solvent.
    solvent_fraction: float | None
