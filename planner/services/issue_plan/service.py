"""Issuing a plan: reprint the open one, add walk-ins to it, replace it, or plan the next session.

`request` validates the arguments, `actions` decides which of these applies, and this module builds the files.
A plan is open from when it is issued until its answers are stored. Its pack is the files for the bench.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from random import Random, SystemRandom
from typing import NamedTuple

from planner.bench.legacy_plans import describe_legacy_recipe
from planner.bench.pack_files import build_pack_writes, compute_pack_weighing, get_pack_recipe, get_solvent_warning
from planner.bench.pack_layout import PAGE_FILE_NAMES, Pack, PackFile, get_pack, get_recipe_group, list_packs
from planner.bench.plan_settings import LADDER_SETTINGS, find_changed_settings, refresh_print_settings
from planner.bench.stock import Weighing
from planner.domain.plan import Plan
from planner.domain.preparation import Recipe
from planner.filesystem import FileWrites
from planner.services.issue_plan import notes
from planner.services.issue_plan.actions import AddWalkIns, CreatePlans, Reprint, choose_action
from planner.services.issue_plan.new_plans import SessionRoster, create_plans
from planner.services.issue_plan.request import PlanRequest, resolve_request
from planner.services.issue_plan.walk_ins import add_walk_ins
from planner.storage.name_checks import require_verified_session_names
from planner.storage.plan_file import PLAN_FILE, serialize_plan
from planner.storage.repository import Study
from planner.storage.study_warnings import list_study_warnings
from planner.storage.transaction import run_transaction


class IssueResult(NamedTuple):
    """The requested `plan` and the `pack` that contains it.

    `notes` concern the pack and the study's files, `advice` the concentration ladder, and `warnings` earlier sessions
    that scored no better than guessing.
    """

    plan: Plan
    pack: Pack
    study_directory: Path
    is_reprint: bool
    notes: list[str]
    advice: list[str]
    warnings: list[str]

    @property
    def directory(self) -> Path:
        return self.pack.directory

    @property
    def files(self) -> dict[str, Path]:
        return self.pack.files

    @property
    def recipe(self) -> Recipe:
        return get_pack_recipe(self.pack)

    @property
    def weighing(self) -> Weighing | None:
        return compute_pack_weighing(self.pack)

    @property
    def solvent_warning(self) -> str | None:
        return get_solvent_warning(self.pack)

    def list_files(self) -> list[PackFile]:
        """Return the files of `pack` with their descriptions, in the order of use."""
        return self.pack.list_files()


class _PreparedPack(NamedTuple):
    """The outcome of one action. `plan` holds only the trays of `pack`."""

    plan: Plan
    pack: Pack
    notes: list[str]
    advice: list[str]
    writes: FileWrites


def issue_plan(
    study_directory: Path | str,
    cohort: str | Sequence[str] | None = None,
    odorant: str | None = None,
    panellists: Sequence[str] = (),
    session: int | None = None,
    replace: bool = False,
    rng: Random | None = None,
    make_up: bool = False,
) -> IssueResult:
    """Return the open plan, or else a new plan for the next session that is due, and write its pack.

    - `cohort`, `odorant`: limit the choice of session. Several cohorts are planned with one shared recipe, and
      one rack if the odorant has `blocks: live`. An odorant with a kit is never planned.
    - `panellists`: who attends, whether due or not. They join the open plan as walk-ins. With `make_up`, or with no
      open plan, they get a separate session.
    - `session`: the number of an issued plan to reprint.
    - `replace`: discard the open plan, and plan its session again.
    - `rng`: for simulated studies. The default is the system's randomness, so that no ballot reveals the key.
    """
    cohorts = [cohort] if isinstance(cohort, str) else cohort or ()
    rng = rng or SystemRandom()

    def issue_in_study(study: Study) -> tuple[IssueResult, FileWrites]:
        request = resolve_request(study, cohorts, odorant, panellists, session, replace, make_up)
        action = choose_action(study, request)
        match action:
            case CreatePlans(rosters):
                prepared = _prepare_new_pack(study, request, rosters, rng)
            case Reprint(plan, walk_in):
                prepared = _prepare_reprint(study, request, plan, walk_in)
            case AddWalkIns(plan, walk_in_panellists):
                prepared = _prepare_walk_in_pack(study, request, plan, walk_in_panellists, rng)
        result = IssueResult(
            plan=prepared.plan,
            pack=prepared.pack,
            study_directory=study.directory,
            is_reprint=isinstance(action, Reprint),
            notes=[*prepared.notes, *list_study_warnings(study)],
            advice=prepared.advice,
            warnings=_list_low_score_warnings(study, prepared.plan.odorant),
        )
        return result, prepared.writes

    return run_transaction(study_directory, issue_in_study)


def _prepare_new_pack(study: Study, request: PlanRequest, rosters: list[SessionRoster], rng: Random) -> _PreparedPack:
    for roster in rosters:
        require_verified_session_names(study, roster.key.cohort, roster.key.odorant, roster.panellists)
    plans_by_directory = create_plans(study, rosters, rng)
    (pack,) = list_packs(plans_by_directory)
    # The plans are written first: if the process is killed, the next run finds them open and completes the pack.
    writes: FileWrites = {directory / PLAN_FILE: serialize_plan(plan) for directory, plan in plans_by_directory.items()}
    writes |= build_pack_writes(pack, study.default_table_style.separator)
    replaced_ids = {plan_id for plan in pack.plans for plan_id in plan.replaced_plan_ids}
    for roster in rosters:
        if roster.replaced_plan:
            writes |= _build_page_deletions(study, roster.replaced_plan, replaced_ids)
    finished_panellists = [name for roster in rosters for name in roster.finished_panellists]
    pack_notes = notes.describe_new_pack(study, pack, request.panellists, finished_panellists)
    return _PreparedPack(pack.plans[0], pack, pack_notes, pack.plans[0].advice, writes)


def _build_page_deletions(study: Study, replaced_plan: Plan, replaced_ids: set[str]) -> FileWrites:
    """Return deletions of the printable pages of `replaced_plan`, except any that a plan still in use shares."""
    return {
        path: None
        for pack in list_packs(get_recipe_group(study.plans_by_directory, replaced_plan))
        if all(plan.id in replaced_ids for plan in pack.plans)
        for name in PAGE_FILE_NAMES
        if (path := pack.directory / name).exists()
    }


def _prepare_reprint(study: Study, request: PlanRequest, plan: Plan, walk_in: int) -> _PreparedPack:
    recipe_group = _refresh_recipe_group(study, plan)
    pack, is_open = get_pack(recipe_group, plan, walk_in), study.is_plan_open(plan)
    if is_open:
        pack_notes = notes.describe_reprint(study, pack, request.panellists)
    else:
        pack_notes = describe_legacy_recipe(pack.complete_plans[0], is_open=False)
    return _prepare_existing_plan(study, recipe_group, plan.id, pack, pack_notes, is_open)


def _prepare_walk_in_pack(
    study: Study, request: PlanRequest, plan: Plan, panellists: list[str], rng: Random
) -> _PreparedPack:
    require_verified_session_names(study, plan.cohort, plan.odorant, panellists)
    recipe_group, directory = _refresh_recipe_group(study, plan), study.get_plan_directory(plan)
    recipe_group = add_walk_ins(study, recipe_group, directory, panellists, rng)
    pack = get_pack(recipe_group, plan, len(recipe_group[directory].walk_in_recipes))
    pack_notes = notes.describe_walk_in_pack(study, pack, request.panellists)
    return _prepare_existing_plan(study, recipe_group, plan.id, pack, pack_notes, is_open=True)


def _prepare_existing_plan(
    study: Study, recipe_group: Mapping[Path, Plan], plan_id: str, pack: Pack, pack_notes: list[str], is_open: bool
) -> _PreparedPack:
    """Return `pack` with the writes that complete it, and that store the changed plans of `recipe_group`."""
    writes: FileWrites = {
        directory / PLAN_FILE: serialize_plan(plan)
        for directory, plan in recipe_group.items()
        if plan != study.plans_by_directory[directory]
    }
    writes |= build_pack_writes(pack, study.default_table_style.separator, is_open)
    requested_plan = next(plan for plan in pack.plans if plan.id == plan_id)
    # Advice on the ladder is obsolete once the ladder has been changed.
    has_ladder_changed = LADDER_SETTINGS.intersection(find_changed_settings(pack.complete_plans[0], study.settings))
    return _PreparedPack(requested_plan, pack, pack_notes, [] if has_ladder_changed else requested_plan.advice, writes)


def _refresh_recipe_group(study: Study, plan: Plan) -> dict[Path, Plan]:
    """Return the plans that share the recipe of `plan`, with the current print settings if `plan` is open."""
    recipe_group = get_recipe_group(study.plans_by_directory, plan)
    if not study.is_plan_open(plan):
        return recipe_group
    return {directory: refresh_print_settings(member, study.settings) for directory, member in recipe_group.items()}


def _list_low_score_warnings(study: Study, odorant_name: str) -> list[str]:
    """Return warnings on the sessions at or below the guess rate that no valid session has followed."""
    from planner.analysis.guessing_checks import find_unconfirmed_sessions, get_low_score_warnings

    if (odorant := study.settings.odorants.get(odorant_name)) is None:
        return []
    trials = study.get_included_trials(odorant_name)
    return get_low_score_warnings(trials, odorant, find_unconfirmed_sessions(trials), study.directory)
