"""Calls the stages in order: cells, layout, columns, metadata, rows, session matching, merge. Nothing is written.

Several stages are generators, so diagnostics appear in the order of the worksheets and their rows.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from planner.domain.panellist import Panellist
from planner.domain.plan import Plan
from planner.domain.trial import Trial
from planner.errors import NotFoundError
from planner.filesystem import FileWrites
from planner.formatting import format_count
from planner.hints import format_parameter
from planner.ingest.cells import read_cells
from planner.ingest.columns.stage import assign_columns
from planner.ingest.context import ReadContext
from planner.ingest.layout.stage import find_layouts
from planner.ingest.matching.panellists import format_filters
from planner.ingest.matching.stage import SheetMatcher
from planner.ingest.matching.submitted_trials import match_trials
from planner.ingest.merge.renamed_odorants import reject_renamed_odorant
from planner.ingest.merge.result import MergeResult
from planner.ingest.merge.stage import merge_sources
from planner.ingest.metadata.odorant import set_odorants_from_titles
from planner.ingest.metadata.stage import collect_segments, resolve_metadata
from planner.ingest.options import ImportOptions
from planner.ingest.rows.records import Sheet
from planner.ingest.rows.stage import build_sheets, check_repeated_sittings, parse_rows
from planner.ingest.trial_index import TrialIndex
from planner.storage.name_checks import get_name_warnings
from planner.storage.repository import Study
from planner.tabular.problems import ProblemCollector


class PreparedImport(NamedTuple):
    """Validated changes to a study, ready to be written. `sources` names their origins for the history."""

    sources: list[str]
    merge: MergeResult
    # The reason for the amendments in `merge`, or None if none were allowed.
    amend_reason: str | None
    plan_writes: FileWrites
    notes: list[str]
    new_members: Sequence[Panellist] = ()
    ignored: Sequence[str] = ()
    # The open plans, partly answered on screens, whose sheets these are.
    closed_plans: Sequence[Plan] = ()


def read_sheets(path: Path, context: ReadContext) -> list[Sheet]:
    """Return the sheets in the file at `path`, the earliest first. Invalid cells go to `context.problems`."""
    file = read_cells(path, context)
    layouts = find_layouts(file, context)
    tables = assign_columns(layouts, file.comments, context)
    segments = collect_segments(tables, context)
    rows = parse_rows(resolve_metadata(segments, context.options), path)
    if titled_segments := check_repeated_sittings(rows, context):
        # Only without a study: the rows have shown that these titles name odorants, so both stages run once more.
        set_odorants_from_titles(titled_segments)
        rows = parse_rows(resolve_metadata(segments, context.options), path)
    return build_sheets(rows, segments[0], file, context)


def prepare_sheets(study: Study, paths: Sequence[Path], options: ImportOptions) -> PreparedImport:
    """Return what the files at `paths` change in `study`, or raise one error that lists every invalid line."""
    problems = ProblemCollector()
    matcher = SheetMatcher(study, options, problems)
    context = ReadContext(
        options, problems, list(study.settings.odorants), matcher.names.panellists.find_excel_variants
    )
    sheets = [sheet for path in paths for sheet in read_sheets(path, context)]
    sources = matcher.match_sheets(sheets)
    merge = merge_sources(study, sources, matcher.index, options.amend is not None, problems)
    reject_renamed_odorant(study, [merge.updated[key] for key in merge.answered_keys], matcher.named_odorants)
    _require_unfiltered_trials(matcher.names.filtered_count, merge)
    return PreparedImport(
        sources=[path.name for path in paths],
        merge=merge,
        amend_reason=options.amend,
        plan_writes=matcher.plans.writes,
        notes=_collect_notes(study, context, matcher, merge, options.amend),
        new_members=matcher.names.new_members,
        ignored=context.describe_ignored() + matcher.names.filter_notes,
        closed_plans=_list_closed_plans(study, sheets, merge),
    )


def _list_closed_plans(study: Study, sheets: Sequence[Sheet], merge: MergeResult) -> list[Plan]:
    """Return the open plans with stored live sessions whose main sheet is in `sheets`, even if it adds no trial."""
    plans = [
        plan
        for key in merge.sessions
        if (plan := study.plans_by_session.get(key))
        and any(trial.procedure for trial in study.trials_by_session.get(key, ()))
        and study.is_plan_open(plan)
    ]
    named_trays = {(row.plan.casefold(), row.tray) for sheet in sheets for row in sheet.rows} if plans else set()
    return [
        plan
        for plan in plans
        if any((plan.id, tray.number) in named_trays for tray in plan.trays if not tray.walk_in_number)
    ]


def prepare_trials(study: Study, trials: Sequence[Trial], source: str, amend_reason: str | None) -> PreparedImport:
    """Return what `trials` from `source` change in `study`. They enter the pipeline at session matching."""
    problems, may_amend = ProblemCollector(), amend_reason is not None
    matched, plans = match_trials(study, trials, source, may_amend, problems)
    merge = merge_sources(study, [matched], TrialIndex(study), may_amend, problems)
    named_odorants = {key.odorant for key in merge.sessions}
    reject_renamed_odorant(study, [merge.updated[key] for key in merge.answered_keys], named_odorants)
    notes = list(dict.fromkeys([*plans.notes, *merge.notes, *merge.describe_outcome(amend_reason)]))
    return PreparedImport([source], merge, amend_reason, plans.writes, notes)


def _require_unfiltered_trials(filtered_count: int, merge: MergeResult) -> None:
    if filtered_count and not merge.sessions:
        raise NotFoundError(
            f"The sheets hold only {format_count(filtered_count, 'trial')} of other cohorts or odorants. Leave out "
            f"{format_parameter('cohort')} and {format_parameter('odorant')} to store them.",
            "all_trials_filtered",
            trial_count=filtered_count,
        )


def _collect_notes(
    study: Study, context: ReadContext, matcher: SheetMatcher, merge: MergeResult, amend_reason: str | None
) -> list[str]:
    """Return the notes of all stages: first those on the sessions, and then those on how the files were read."""
    notes = [*matcher.rename_notes, *matcher.plans.notes, *merge.notes, *matcher.sessions.describe_labels()]
    notes = list(dict.fromkeys(notes + merge.describe_outcome(amend_reason)))
    if filtered_count := matcher.names.filtered_count:
        trials = format_count(filtered_count, "trial")
        notes.append(f"{trials} of other cohorts or odorants were not stored, because of {format_filters()}.")
    return [*notes, *context.collect_notes(), *get_name_warnings(study), *matcher.names.describe_former_members()]
