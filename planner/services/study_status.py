"""The use case of summarising a study's progress, and choosing the next action."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple

from planner.analysis.progress import iter_cohort_progress
from planner.bench.pack_layout import ENTRY_SHEET_NAMES, get_pack, list_packs
from planner.domain.live_session import SessionHeader
from planner.domain.plan import Plan
from planner.domain.progress import CohortProgress
from planner.errors import UserError
from planner.services.issue_plan.scheduling import choose_next_session, list_unanswered_walk_ins
from planner.storage.live_files import read_journal
from planner.storage.queries import (
    describe_pending_trials,
    list_open_plans,
    list_unanswered_trays,
    select_cohorts_and_odorants,
)
from planner.storage.repository import Study
from planner.storage.study_warnings import list_study_warnings


class OpenPlan(NamedTuple):
    """An issued `plan` that awaits answers, and the path of the entry sheet to ingest for it; None for a rack."""

    plan: Plan
    sheet_path: Path | None
    # The number of its trays that are stored, from screens or from walk-ins' sheets.
    stored_tray_count: int = 0
    # Whether any of its trays has been started on a screen.
    is_live: bool = False


class UnfinishedSession(NamedTuple):
    """A live session that is only in its journal. `is_finished` is true if it is complete, but could not be stored."""

    header: SessionHeader
    response_count: int
    is_finished: bool


class PendingWalkIn(NamedTuple):
    """The `panellists` who were added to `plan` after it was issued and have no answers, and their entry sheet."""

    plan: Plan
    panellists: list[str]
    sheet_path: Path


class NextAction(NamedTuple):
    """The action that advances the study. "ingest" has a `sheet_path`; "design" may have a `cohort` and `odorant`."""

    name: Literal["design", "ingest", "serve", "posterior"]
    sheet_path: Path | None = None
    cohort: str | None = None
    odorant: str | None = None


@dataclass(frozen=True)
class StudyStatus:
    """The state of the selected cohorts and `odorants` of a `study`.

    `progress` has one item for each cohort and odorant, ordered by cohort and then as `odorants`. `answer_count` and
    `warnings` cover the whole study.
    """

    study: Study
    odorants: Sequence[str]
    progress: list[CohortProgress]
    answer_count: int
    open_plans: list[OpenPlan]
    pending_walk_ins: list[PendingWalkIn]
    warnings: list[str]
    next_action: NextAction
    unfinished_sessions: Sequence[UnfinishedSession] = ()


def get_study_status(study_directory: Path, *, cohort: str | None = None, odorant: str | None = None) -> StudyStatus:
    """Return the status of the study in `study_directory`, optionally for one `cohort` or `odorant` only."""
    return build_study_status(Study.load_directory(study_directory), cohort=cohort, odorant=odorant)


def build_study_status(study: Study, *, cohort: str | None = None, odorant: str | None = None) -> StudyStatus:
    """Return the status of `study`, optionally for one `cohort` or `odorant` only."""
    cohorts, odorants = select_cohorts_and_odorants(study, cohort, odorant)
    progress = list(iter_cohort_progress(study, cohorts, odorants))
    open_plans = _locate_entry_sheets(study, list_open_plans(study, cohorts, odorants))
    unfinished_sessions = [
        UnfinishedSession(header, len(state.completed), state.is_finished)
        for header in sorted(study.unfinished_headers.values(), key=lambda header: header.key)
        if (cohort is None or header.cohort in cohorts) and (odorant is None or header.odorant in odorants)
        for state in [read_journal(study.directory, header.id).state]
    ]
    return StudyStatus(
        study=study,
        odorants=odorants,
        progress=progress,
        answer_count=sum(trial.correct is not None for trial in study.trials),
        open_plans=open_plans,
        pending_walk_ins=_list_pending_walk_ins(study, set(cohorts), set(odorants)),
        warnings=[*list_study_warnings(study), *describe_pending_trials(study)],
        next_action=_choose_next_action(study, progress, open_plans, unfinished_sessions),
        unfinished_sessions=unfinished_sessions,
    )


def _locate_entry_sheets(study: Study, plans: Sequence[Plan]) -> list[OpenPlan]:
    """Return each of `plans` with the entry sheet of its main bench pack."""
    if not plans:
        return []
    # A plan can be in several packs. The main one is not a walk-in pack, and has the shortest directory name.
    packs = sorted(list_packs(study.plans_by_directory), key=lambda pack: (pack.walk_in, len(pack.directory.name)))
    directory_by_plan_id: dict[str, Path] = {}
    for pack in packs:
        for plan in pack.plans:
            directory_by_plan_id.setdefault(plan.id, pack.directory)
    started_ids = {header.plan_id for header in study.unfinished_headers.values()}
    return [
        OpenPlan(
            plan,
            None if plan.has_rack else _choose_entry_sheet(directory_by_plan_id[plan.id], plan),
            len(plan.trays) - len(list_unanswered_trays(study, plan)),
            plan.id in started_ids or any(trial.procedure for trial in study.trials_by_session.get(plan.key, ())),
        )
        for plan in plans
    ]


def _choose_entry_sheet(pack_directory: Path, plan: Plan) -> Path:
    """Return the path of the XLSX or the CSV entry sheet in `pack_directory`, whichever holds the answers to `plan`.

    Content decides before modification time, because erasing and renaming rewrite both files.
    """
    from planner.storage.entry_sheet_answers import has_answers

    workbook_path, csv_path = (pack_directory / name for name in ENTRY_SHEET_NAMES)
    if not csv_path.exists():
        return workbook_path
    if not workbook_path.exists():
        return csv_path
    try:
        if not has_answers(csv_path, plan):
            return workbook_path
        is_workbook_newer = workbook_path.stat().st_mtime > csv_path.stat().st_mtime
        return workbook_path if is_workbook_newer and has_answers(workbook_path, plan) else csv_path
    except UserError:
        return max(workbook_path, csv_path, key=lambda path: path.stat().st_mtime)


def _list_pending_walk_ins(study: Study, cohorts: Collection[str], odorants: Collection[str]) -> list[PendingWalkIn]:
    """Return one item for each walk-in pack of `cohorts` and `odorants` that has a tray with no stored trial."""
    pending_walk_ins = []
    for session_key, plan in study.plans_by_session.items():
        if session_key.cohort not in cohorts or session_key.odorant not in odorants:
            continue
        if plan.has_rack or plan.id in study.audit_state.closed_plan_ids:
            continue
        for walk_in_number, trays in groupby(list_unanswered_walk_ins(study, plan), lambda tray: tray.walk_in_number):
            sheet_path = get_pack(study.plans_by_directory, plan, walk_in_number).files["entry_xlsx"]
            pending_walk_ins.append(PendingWalkIn(plan, [tray.panellist for tray in trays], sheet_path))
    return pending_walk_ins


def _choose_next_action(
    study: Study,
    progress: list[CohortProgress],
    open_plans: Sequence[OpenPlan],
    unfinished_sessions: Sequence[UnfinishedSession],
) -> NextAction:
    if unfinished_sessions:
        return NextAction("serve")
    if open_plans:
        sheet_path = open_plans[0].sheet_path
        if sheet_path is None or open_plans[0].is_live:
            return NextAction("serve")
        # A missing sheet was deleted or never written. Designing again rewrites the files of the same plan.
        return NextAction("ingest", sheet_path) if sheet_path.exists() else NextAction("design")
    kits = {name for name, odorant in study.settings.odorants.items() if odorant.kit}
    if next_session := choose_next_session(study, [item for item in progress if item.odorant not in kits]):
        return NextAction("design", cohort=next_session.cohort, odorant=next_session.odorant)
    # A kit needs no plan, and its first panellist can be added on the spot.
    if any(item.odorant in kits and item.pending_panellists for item in progress) or (kits and not study.trials):
        return NextAction("serve")
    return NextAction("posterior" if study.trials else "design")
