"""The plan of an issued session: the immutable record from which all of its printed files are rendered."""

from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

from pydantic import Field

from planner.domain.preparation import Preparation, Recipe, ServingConditions
from planner.domain.trial import Number, SessionKey


class Tray(NamedTuple):
    """One panellist's trials in a plan. Each list has one item for each trial, in serving order.

    In a plan with a rack, a tray only enrols its panellist: the lists are empty, and the expected values are None.
    """

    number: Annotated[int, Field(alias="number")]
    panellist: Annotated[str, Field(alias="panellist")]
    # The concentrations, in the plan's unit.
    block: Annotated[list[Number], Field(alias="block")]
    # The blinding codes, indexed by [trial][glass].
    codes: Annotated[list[list[int]], Field(alias="codes")]
    # The position of the odd glass, counted from 1.
    target_positions: Annotated[list[int], Field(alias="targets")]
    # True where the odd glass of a triangle test is the blank, and the other two hold the odorant.
    odd_is_blank: Annotated[list[bool], Field(alias="odd_is_blank")]
    # The design goal's loss, and the posterior SD of the log10 threshold, that are expected after this block.
    expected_loss: Annotated[Number | None, Field(alias="expected_loss")]
    expected_log10_sd: Annotated[Number | None, Field(alias="expected_log10_sd")]
    # The addition of walk-ins that this tray belongs to, counted from 1; 0 if it was issued with the plan.
    walk_in_number: Annotated[int, Field(alias="walk_in")] = 0
    # The number of the set of reused glasses that the tray takes; 0 if its codes are new.
    glass_set: Annotated[int, Field(alias="glass_set")] = 0


class RackSet(NamedTuple):
    """One trial's sniff bottles in a shared rack. `number` counts from 1, and is unrelated to `concentration`."""

    number: Annotated[int, Field(alias="number")]
    # In the plan's unit.
    concentration: Annotated[Number, Field(alias="concentration")]
    # The blinding code of each bottle, from left to right.
    codes: Annotated[list[int], Field(alias="codes")]
    # The position of the odd bottle, counted from 1.
    target_position: Annotated[int, Field(alias="target")]
    # True if the odd bottle of a triangle test is the blank, and the other two hold the odorant.
    odd_is_blank: Annotated[bool, Field(alias="odd_is_blank")] = False
    # For a set that was added for walk-ins: their plan's id and their `Tray.walk_in_number`. Otherwise "" and 0.
    walk_in_plan_id: Annotated[str, Field(alias="walk_in_plan")] = ""
    walk_in_number: Annotated[int, Field(alias="walk_in")] = 0

    @property
    def walk_in_key(self) -> tuple[str, int]:
        return self.walk_in_plan_id, self.walk_in_number

    @property
    def target_code(self) -> int:
        """The code of the odd bottle."""
        return self.codes[self.target_position - 1]


@dataclass(frozen=True)
class Plan:
    """Everything that is needed to run and score one session, as of its issue: the content of a plan.json."""

    id: Annotated[str, Field(alias="id")]
    cohort: Annotated[str, Field(alias="cohort")]
    odorant: Annotated[str, Field(alias="odorant")]
    session: Annotated[int, Field(alias="session")]
    unit: Annotated[str, Field(alias="unit")]
    protocol: Annotated[str, Field(alias="protocol")]
    # The setting session.blocks, such as "individual" or "astm".
    block_method: Annotated[str, Field(alias="blocks")]
    # The stock's concentration in `unit`; None if the settings give no stock.
    stock: Annotated[Number | None, Field(alias="stock")]
    bench: Annotated[Preparation, Field(alias="bench")]
    trays: Annotated[list[Tray], Field(alias="trays")]
    # Messages about the concentration ladder, which a reprint repeats.
    advice: Annotated[list[str], Field(alias="advice")] = field(default_factory=list)
    # The ids of the earlier plans for this session that this plan replaces.
    replaced_plan_ids: Annotated[list[str], Field(alias="replaces")] = field(default_factory=list)
    # A legacy plan has the default in this field and, until walk-ins are added, in all that follow.
    recipe: Annotated[Recipe | None, Field(alias="recipe")] = None
    # The additional solutions for each addition of walk-ins, in order.
    walk_in_recipes: Annotated[list[Recipe], Field(alias="top_ups")] = field(default_factory=list)
    # The ids of all plans, including this one, that have a common recipe and pack; empty if there is no other.
    joint_plan_ids: Annotated[list[str], Field(alias="together")] = field(default_factory=list)
    # True if the session is only for panellists who missed one; None if that was not recorded.
    is_make_up: Annotated[bool | None, Field(alias="is_make_up")] = None
    # A checksum of each setting on which the choice of blocks depended, by the setting's description.
    design_checksums: Annotated[dict[str, int], Field(alias="chosen_under")] = field(default_factory=dict)
    # The date of issue, as YYYY-MM-DD.
    issue_date: Annotated[str, Field(alias="issued")] = ""
    # The shared rack, by ascending number; empty for a plan of poured trays. Joint plans all hold the same sets.
    # Walk-ins may append sets, but an existing set never changes.
    rack_sets: Annotated[list[RackSet], Field(alias="rack")] = field(default_factory=list)
    # The number of trials that each panellist takes from the rack; 0 without a rack.
    rack_trial_count: Annotated[int, Field(alias="rack_trials")] = 0

    @property
    def has_rack(self) -> bool:
        return bool(self.rack_sets)

    @property
    def rack_id(self) -> str:
        """An identifier of the physical rack, which is equal for joint plans."""
        return self.joint_plan_ids[0] if self.joint_plan_ids else self.id

    @property
    def trial_count(self) -> int:
        """The number of trials for each panellist."""
        return self.rack_trial_count or len(self.trays[0].block)

    @property
    def key(self) -> SessionKey:
        return SessionKey(self.cohort, self.odorant, self.session)

    @property
    def concentrations(self) -> list[float]:
        """The distinct concentrations of all trays and rack sets, ascending, in `unit`."""
        tray_concentrations = {concentration for tray in self.trays for concentration in tray.block}
        return sorted(tray_concentrations.union(rack_set.concentration for rack_set in self.rack_sets))

    @property
    def label(self) -> str:
        """The session's name in messages."""
        return format_session_label(*self.key)

    @property
    def is_legacy(self) -> bool:
        """Whether planner 0.1 issued the plan. That version stored no recipe, and did not match blanks for solvent."""
        return self.recipe is None

    @property
    def serving_conditions(self) -> ServingConditions:
        """The contents of the glasses other than the odorant."""
        bench = self.bench
        solvent_fraction: float | None = None if bench.solvent else 0
        if self.recipe:
            solvent_fraction = self.recipe.solvent_fraction
        return ServingConditions(bench.diluent, bench.route, bench.glass_ml, bench.solvent, solvent_fraction)


def format_session_label(cohort: str, odorant: str, session: int | str) -> str:
    """Return the name of a session in messages, such as "guaiacol, cohort A, session 2"."""
    return f"{odorant}, cohort {cohort}, session {session}"
