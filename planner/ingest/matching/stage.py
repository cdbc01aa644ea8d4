"""The entry point of session matching for sheets. `submitted_trials` is its counterpart for trials without a sheet."""

from collections.abc import Iterator, Sequence

from planner.hints import format_parameter
from planner.ingest.matching.panellists import PanellistMatcher, apply_renames
from planner.ingest.matching.plans import PlanAnswer, PlanAssignments, TrayIndex, assign_plans
from planner.ingest.matching.responses import MatchedSource, SittingResponses
from planner.ingest.matching.scoring import SheetScorer
from planner.ingest.matching.sessions import MatchedSitting, SessionAssignments, SessionResolver
from planner.ingest.matching.tray_swaps import resolve_tray_swaps
from planner.ingest.options import ImportOptions
from planner.ingest.rows.records import ParsedRow, Sheet
from planner.ingest.trial_index import TrialIndex
from planner.storage.name_index import NameIndex
from planner.storage.repository import Study
from planner.tabular.problems import ProblemCollector


class SheetMatcher:
    """Matches the sheets of one import to `study`. Its public attributes are complete once all have been consumed."""

    def __init__(self, study: Study, options: ImportOptions, problems: ProblemCollector) -> None:
        self._study, self._options, self._problems = study, options, problems
        self.names = PanellistMatcher(study, options, problems)
        self.index = TrialIndex(study)
        self.plans = PlanAssignments()
        self.sessions = SessionAssignments()
        self.rename_notes: list[str] = []
        # The odorants that the sheets or the options give explicitly.
        self.named_odorants = {self.names.odorant_option or ""}
        self._trays = TrayIndex(study)

    def match_sheets(self, sheets: Sequence[Sheet]) -> Iterator[MatchedSource]:
        """Yield the responses in each of `sheets`, matched against `index` as the previous sheet's merge left it."""
        sheets, self.rename_notes = apply_renames(self._study, sheets)
        answers = (
            PlanAnswer(row.plan, row.panellist, row.tray, row.trial, row.code, row.correct, row.date)
            for sheet in sheets
            for row in sheet.rows
            if row.plan
        )
        self.plans = assign_plans(self._study, answers, self._options.session, self._options.amend is not None)
        for sheet in sheets:
            if self.plans.renumbered:
                sheet = sheet._replace(rows=list(map(self._update_row_session, sheet.rows)))
            yield self._match_sheet(sheet)

    def _update_row_session(self, row: ParsedRow) -> ParsedRow:
        return row._replace(session=self.plans.get_session(row.plan, row.session)) if row.session else row

    def _match_sheet(self, sheet: Sheet) -> MatchedSource:
        options, scorer = self._options, SheetScorer(self._study, sheet, self._trays)
        resolver = SessionResolver(scorer, self.index, self.sessions, self.names.get_cohort, options.session)
        matches = resolver.resolve_sittings(self.names.build_sittings(sheet))
        odorants = NameIndex(self._study.settings.odorants)
        self.named_odorants.update(map(odorants.normalize_name, {row.odorant for row in sheet.rows}))
        matches, reassignments = resolve_tray_swaps(
            matches, scorer, self.index, options.amend is not None, self._problems
        )
        notes = resolver.notes
        if options.session and any(
            sitting.session not in (None, options.session) and not sitting.label for sitting, _ in matches
        ):
            notes.append(f"{format_parameter('session')} was not used, because the sheet gives its own sessions.")
        # A session with a former cohort was sat before any with the current one.
        matches.sort(
            key=lambda match: (match.key.cohort == self.names.home_cohorts[match.sitting.panellist], match.key)
        )
        return MatchedSource((self._build_responses(match, scorer) for match in matches), reassignments, notes)

    def _build_responses(self, match: MatchedSitting, scorer: SheetScorer) -> SittingResponses:
        sitting, key = match
        rows = scorer.score_sitting(sitting, key, self.index.get_sitting(sitting.panellist, key), self._problems)
        plan, tray = self._study.plans_by_session.get(key), self._trays.get_tray(sitting.panellist, key)
        plan_id = plan.id if plan and sitting.rows[0].plan else ""
        return SittingResponses(
            source=scorer.sheet.name,
            panellist=sitting.panellist,
            key=key,
            rows=rows,
            is_absent=sitting.is_absent,
            date=sitting.date,
            planned_tray=tray.number if tray else None,
            planned_block=self._trays.get_block(sitting.panellist, key),
            plan_id=plan_id,
            is_plan_adopted=plan_id in self.plans.adopted_ids,
            series={row.line: row.series for row in sitting.rows},
            # The two lists correspond unless a row is invalid.
            skip_markers=[row.skip_marker for row in sitting.rows] if len(rows) == len(sitting.rows) else (),
        )
