"""A study's status, as a document and as JSON."""

from collections.abc import Collection, Iterator
from itertools import batched

from planner.domain.plan import format_session_label
from planner.domain.progress import CohortProgress
from planner.formatting import format_count, format_list
from planner.hints import format_action, format_action_name
from planner.reporting.display_paths import get_display_path
from planner.reporting.document import BlankLine, Block, Document, Table, Verbatim
from planner.services.study_status import OpenPlan, StudyStatus


def build_json(status: StudyStatus) -> dict[str, object]:
    """Return `status` as a JSON object."""
    return {
        "study": status.study.directory,
        "answers": status.answer_count,
        "progress": [
            {
                "cohort": progress.cohort,
                "odorant": progress.odorant,
                "sat": progress.attended_counts,
                "owed": progress.remaining_counts,
                "finished": progress.finished_panellists,
            }
            for progress in status.progress
        ],
        "open_plans": [
            {"cohort": plan.cohort, "odorant": plan.odorant, "session": plan.session, "entry": sheet_path}
            for plan, sheet_path, *_ in status.open_plans
        ],
        "unfinished_sessions": [
            {"id": header.id, **header.key._asdict(), "responses": response_count, "trials": header.trial_count}
            for header, response_count, _ in status.unfinished_sessions
        ],
        "excluded": sorted(status.study.excluded_panellists),
        "notes": _list_notes(status),
        "next": _format_next_action(status),
    }


def build_document(status: StudyStatus, by_panellist: bool = False) -> Document:
    """Return the completed sessions, the notes and the next action in `status`.

    The table has a row for each cohort. With `by_panellist`, `status` must be of one cohort, whose members get a row.
    """
    study = status.study
    summary = (
        f"{format_count(len(study.cohort_by_panellist), 'panellist')} in {format_count(len(study.cohorts), 'cohort')}; "
        f"{format_count(status.answer_count, 'answer')} stored. Sessions sat, of {study.settings.session.count} each:"
    )
    lines = [*_iter_progress_remarks(status), *_list_notes(status), *_iter_closing_lines(status)]
    table = _build_panellist_table(status) if by_panellist else _build_cohort_table(status)
    blocks: list[Block] = [Verbatim(summary), BlankLine(), table, BlankLine(), *map(Verbatim, lines)]
    return Document("Status", study.directory.name, blocks)


def _build_cohort_table(status: StudyStatus) -> Table:
    rows = []
    for cohort_progress in batched(status.progress, len(status.odorants), strict=True):
        cohort, panellists = cohort_progress[0].cohort, cohort_progress[0].attended_counts.keys()
        cells = [_format_session_counts(progress, panellists) for progress in cohort_progress]
        rows.append([cohort, str(len(panellists)), *cells])
    return Table(["Cohort", "People", *status.odorants], rows)


def _build_panellist_table(status: StudyStatus) -> Table:
    rows = [
        [panellist, *(_format_session_counts(progress, [panellist]) for progress in status.progress)]
        for panellist in status.progress[0].attended_counts
    ]
    return Table(["Panellist", *status.odorants], rows)


def _format_session_counts(progress: CohortProgress, panellists: Collection[str]) -> str:
    """Return the range of the completed session counts of `panellists`, such as "2 to 3" or "4, done"."""
    if not panellists:
        return "-"
    counts = [progress.attended_counts[panellist] for panellist in panellists]
    text = str(counts[0]) if min(counts) == max(counts) else f"{min(counts)} to {max(counts)}"
    return text if any(progress.remaining_counts[panellist] for panellist in panellists) else f"{text}, done"


def _iter_progress_remarks(status: StudyStatus) -> Iterator[str]:
    """Yield a line on the panellists who lag behind their cohort, and on those who met the stopping rule."""
    for progress in status.progress:
        label = f"{progress.cohort}, {progress.odorant}"
        max_session_count = max(progress.attended_counts.values(), default=0)
        # A kit's visits are numbered for each person, and are not attended as a cohort.
        if not status.study.settings.odorants[progress.odorant].kit and (
            lagging_panellists := [
                name for name in progress.pending_panellists if progress.attended_counts[name] < max_session_count
            ]
        ):
            yield f"Behind their cohort ({label}): {format_list(lagging_panellists)}."
        if progress.finished_panellists:
            yield f"Finished under the stopping rule ({label}): {format_list(progress.finished_panellists)}."


def _list_notes(status: StudyStatus) -> list[str]:
    """Return the notes that both the document and the JSON object contain."""
    notes = list(status.warnings)
    for walk_in in status.pending_walk_ins:
        action = format_action("ingest", get_display_path(walk_in.sheet_path), study=status.study.directory)
        notes.append(
            f"Walk-ins with a tray but no answers yet ({walk_in.plan.label}): {format_list(walk_in.panellists)}. "
            f"Once their own sheet is filled in: {action}"
        )
    notes += _describe_unfinished_sessions(status)
    if not status.study.cohort_by_panellist:
        notes.append("panel.csv lists nobody yet. Add a row for each panellist, with their cohort.")
    return notes


def _describe_unfinished_sessions(status: StudyStatus) -> list[str]:
    """Return a note on each live session whose responses do not count yet, and one on how to end them."""
    notes = []
    for header, response_count, is_finished in status.unfinished_sessions:
        total = f" of {header.trial_count}" if header.trial_count else ""
        notes.append(
            f"{'Finished but not stored' if is_finished else 'Unfinished'}: {header.panellist} "
            f"({format_session_label(header.cohort, header.odorant, header.session)}), {response_count}{total} trials."
        )
    if notes:
        close = format_action("status", close="NAME", study=status.study.directory)
        notes.append(
            f"These answers count once their session ends. Resume it with {format_action_name('serve')}, or store the "
            f"answers that it has: {close}"
        )
    return notes


def _describe_open_plan(status: StudyStatus, open_plan: OpenPlan) -> str:
    plan, sheet_path, stored_tray_count, is_live = open_plan
    if sheet_path and not is_live:
        return f"Issued but not entered: {plan.label}."
    line = f"Open: {plan.label}, with {stored_tray_count} of {len(plan.trays)} finished."
    if sheet_path:
        ingest = format_action("ingest", get_display_path(sheet_path), study=status.study.directory)
        line += f" For answers on paper: {ingest}"
    close = format_action("status", close_plan=plan.id, study=status.study.directory)
    return f"{line}\nIf nobody else will come: {close}" if is_live else line


def _iter_closing_lines(status: StudyStatus) -> Iterator[str]:
    """Yield the lines on exclusions, open plans and the next action."""
    if status.study.excluded_panellists:
        yield f"Excluded: {format_list(sorted(status.study.excluded_panellists))}."
    has_panellists = any(progress.attended_counts for progress in status.progress)
    if has_panellists and not any(progress.pending_panellists for progress in status.progress):
        yield "For more sessions, raise session.count in study.yaml."
    for open_plan in status.open_plans:
        yield from _describe_open_plan(status, open_plan).splitlines()
    prefix = "Next, once the entry sheet is filled in" if status.next_action.name == "ingest" else "Next"
    yield f"{prefix}: {_format_next_action(status)}"


def _format_next_action(status: StudyStatus) -> str:
    action = status.next_action
    arguments = [get_display_path(action.sheet_path)] if action.sheet_path else []
    return format_action(
        action.name, *arguments, cohort=action.cohort, odorant=action.odorant, study=status.study.directory
    )
