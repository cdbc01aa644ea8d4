"""Grouping trays into packs, and the names and directories of a pack's files."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from planner.domain.plan import Plan, RackSet, Tray

# By role. The roles are also the keys of "files" in JSON output.
PACK_FILE_NAMES = {
    "bench": "bench.html",
    "labels": "labels.html",
    "ballots": "ballots.html",
    "entry": "entry.csv",
    "entry_xlsx": "entry.xlsx",
    "plan": "plan.csv",
}
PAGE_FILE_NAMES = tuple(PACK_FILE_NAMES[role] for role in ("bench", "labels", "ballots"))
# The files that are derived from the plan alone, unlike the entry sheets, which the technician edits.
GENERATED_FILE_NAMES = (PACK_FILE_NAMES["plan"], *PAGE_FILE_NAMES)
ENTRY_SHEET_NAMES = (PACK_FILE_NAMES["entry_xlsx"], PACK_FILE_NAMES["entry"])

# By role, in the order of use.
_TRAY_FILE_DESCRIPTIONS = {
    "bench": "Recipe, pour list, tray map (the key)",
    "labels": "Labels for the glasses",
    "ballots": "Ballots for the panellists",
    "entry_xlsx": "Entry sheet, for Excel",
    "entry": "Entry sheet, as CSV",
    "plan": "The key, as CSV",
}
_RACK_FILE_DESCRIPTIONS = {
    "bench": "Recipe, pour list, rack map (the key)",
    "labels": "Labels for the bottles and the rack",
    "plan": "The key, as CSV",
}
_KEY_ROLES = frozenset({"bench", "labels", "plan"})


class PackFile(NamedTuple):
    """One file of a pack. `role` is a key of `PACK_FILE_NAMES`. If `reveals_key`, panellists must not see it."""

    role: str
    path: Path
    description: str
    reveals_key: bool


class Pack(NamedTuple):
    """One `directory` of printable pages and entry sheets.

    The main pack (`walk_in` 0) has the original trays of all the plans that share a recipe. Each later addition of
    walk-ins to a plan has a separate pack, numbered from 1. `plans` hold only this pack's trays; `complete_plans` are
    the same plans with all their trays.
    """

    directory: Path
    plans: list[Plan]
    complete_plans: list[Plan]
    walk_in: int = 0

    @property
    def trays(self) -> list[Tray]:
        return [tray for plan in self.plans for tray in plan.trays]

    @property
    def has_rack(self) -> bool:
        return self.plans[0].has_rack

    @property
    def rack_sets(self) -> list[RackSet]:
        """The sets that are poured for this pack. A walk-in pack has none, unless the rack had become too small."""
        plan = self.plans[0]
        if self.walk_in:
            return [rack_set for rack_set in plan.rack_sets if rack_set.walk_in_key == (plan.id, self.walk_in)]
        # Sets stay in the rack when their walk-ins are erased, and the main pack then holds their key.
        walk_in_keys = {(member.id, tray.walk_in_number) for member in self.complete_plans for tray in member.trays}
        return [rack_set for rack_set in plan.rack_sets if rack_set.walk_in_key not in walk_in_keys]

    @property
    def poured_trays(self) -> list[Tray]:
        """The trays, or else the rack's sets as trays of one trial."""
        # Late import: `status` needs the layout but no recipe.
        from planner.bench.pouring import list_poured_trays

        return list_poured_trays(self.trays, self.rack_sets)

    @property
    def concentrations(self) -> list[float]:
        """The distinct concentrations that are poured, ascending."""
        return sorted({value for tray in self.poured_trays for value in tray.block})

    @property
    def label(self) -> str:
        sessions = (f"cohort {plan.cohort}, session {plan.session}" for plan in self.plans)
        return f"{self.plans[0].odorant}, {' with '.join(sessions)}"

    @property
    def files(self) -> dict[str, Path]:
        """The path of each file, by role. A rack has no ballots and no entry sheet."""
        roles = self._get_file_descriptions()
        return {role: self.directory / name for role, name in PACK_FILE_NAMES.items() if role in roles}

    def list_files(self) -> list[PackFile]:
        """Return the files of this pack with their descriptions, in the order of use."""
        return [
            PackFile(role, self.directory / PACK_FILE_NAMES[role], description, role in _KEY_ROLES)
            for role, description in self._get_file_descriptions().items()
        ]

    def _get_file_descriptions(self) -> Mapping[str, str]:
        if not self.has_rack:
            return _TRAY_FILE_DESCRIPTIONS
        return _RACK_FILE_DESCRIPTIONS if self.rack_sets else {}


def list_packs(plans_by_directory: Mapping[Path, Plan]) -> list[Pack]:
    """Return the main and walk-in packs of `plans_by_directory`, except those that have no trays."""
    recipe_groups: dict[tuple[str, ...] | Path, dict[Path, Plan]] = {}
    for directory, plan in plans_by_directory.items():
        recipe_groups.setdefault(tuple(plan.joint_plan_ids) or directory, {})[directory] = plan
    packs = []
    for recipe_group in recipe_groups.values():
        directories = sorted(recipe_group, key=lambda directory: _get_group_index(plans_by_directory[directory]))
        packs.append(_build_pack(directories[0], [recipe_group[directory] for directory in directories], 0))
        for directory in directories:
            plan = recipe_group[directory]
            for walk_in in sorted({tray.walk_in_number for tray in plan.trays if tray.walk_in_number}):
                packs.append(_build_pack(directory / f"walk-in-{walk_in}", [plan], walk_in))
    return [pack for pack in packs if pack.plans]


def get_recipe_group(plans_by_directory: Mapping[Path, Plan], plan: Plan) -> dict[Path, Plan]:
    """Return the entries of `plans_by_directory` for `plan`, and for the plans that share its recipe."""
    plan_ids = plan.joint_plan_ids or [plan.id]
    return {directory: member for directory, member in plans_by_directory.items() if member.id in plan_ids}


def list_plan_packs(plans_by_directory: Mapping[Path, Plan], plan: Plan) -> list[Pack]:
    """Return the main pack of `plan`, followed by its walk-in packs."""
    group_packs = list_packs(get_recipe_group(plans_by_directory, plan))
    return [pack for pack in group_packs if any(member.id == plan.id for member in pack.plans)]


def get_pack(plans_by_directory: Mapping[Path, Plan], plan: Plan, walk_in: int = 0) -> Pack:
    """Return the pack of `plan` with the number `walk_in`; its first pack, if erasures have emptied that one."""
    packs = list_plan_packs(plans_by_directory, plan)
    return next((pack for pack in packs if pack.walk_in == walk_in), packs[0])


def _get_group_index(plan: Plan) -> int:
    return plan.joint_plan_ids.index(plan.id) if plan.joint_plan_ids else 0


def _build_pack(directory: Path, plans: list[Plan], walk_in: int) -> Pack:
    partial_plans = (
        replace(plan, trays=[tray for tray in plan.trays if tray.walk_in_number == walk_in]) for plan in plans
    )
    return Pack(directory, [plan for plan in partial_plans if plan.trays], plans, walk_in)
