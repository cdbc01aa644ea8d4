"""Matches the names on a sheet to the study's panellists, cohorts, odorants and plans."""

from collections import Counter
from collections.abc import Sequence
from functools import cache, cached_property

from planner.domain.panellist import Panellist
from planner.domain.plan import Plan
from planner.errors import ConflictError, InvalidInputError, LimitExceededError, NotFoundError
from planner.formatting import format_count, format_list
from planner.hints import format_action, format_action_name, format_parameter
from planner.ingest.diagnostics import format_quoted_parameter
from planner.ingest.matching.grouping import Sitting, group_sittings, set_offsets_by_date
from planner.ingest.options import ImportOptions
from planner.ingest.rows.records import ParsedRow, Sheet
from planner.storage.audit_log import EventType
from planner.storage.excel_recovery import strip_zero_padding
from planner.storage.layout import PANEL_FILE
from planner.storage.name_checks import describe_unverified_file, get_unverified_names
from planner.storage.name_index import NameIndex, validate_name
from planner.storage.panel_file import DEFAULT_COHORT, MAX_PANELLISTS
from planner.storage.repository import Study
from planner.tabular.cells import quote_cell
from planner.tabular.problems import ProblemCollector, format_line_numbers
from planner.tabular.text_encoding import describe_unverified_name
from planner.text import normalize_name


def apply_renames(study: Study, sheets: Sequence[Sheet]) -> tuple[list[Sheet], list[str]]:
    """Return `sheets` with the current names of what `study` has renamed, and a note for each replaced name."""
    renames = [study.normalize_names(entry) for entry in study.audit_log.rows if entry.event_type == EventType.RENAMED]
    if not renames:
        return list(sheets), []
    current_names = {
        "panellist": study.panellist_names,
        "cohort": NameIndex(study.cohorts),
        "odorant": NameIndex(study.settings.odorants),
    }
    # A former name that is in use again is not replaced.
    new_names = {
        kind: {
            normalize_name(entry.old): getattr(entry, kind)
            for entry in renames
            if getattr(entry, kind) and not names.find_excel_variants(entry.old)
        }
        for kind, names in current_names.items()
    }
    notes: dict[str, None] = {}

    def rename_row(row: ParsedRow) -> ParsedRow:
        for kind, names in new_names.items():
            if names and (new := names.get(normalize_name(old := getattr(row, kind)))):
                notes[f"{old} was taken as {new}, to which that {kind} was renamed."] = None
                row = row._replace(**{kind: new})
        return row

    return [sheet._replace(rows=list(map(rename_row, sheet.rows))) for sheet in sheets], list(notes)


def format_filters() -> str:
    """Return a mention of the two options that filter rows."""
    return f"{format_parameter('cohort')} or {format_parameter('odorant')}"


class PanellistMatcher:
    """Turns sheets into sittings of known panellists, and collects the panellists that the sheets add."""

    def __init__(self, study: Study, options: ImportOptions, problems: ProblemCollector) -> None:
        self._study, self._options, self._problems = study, options, problems
        # Someone who has left the panel is still known by their trials.
        self.panellists = NameIndex([*study.cohort_by_panellist, *{trial.panellist for trial in study.trials}])
        self.home_cohorts = {trial.panellist: trial.cohort for trial in study.trials} | study.cohort_by_panellist
        self._former_members = self.home_cohorts.keys() - study.cohort_by_panellist.keys()
        self._matched_former_members: set[str] = set()
        self._cohorts, self._odorants = NameIndex(study.cohorts), NameIndex(study.settings.odorants)
        self._suggest_panellist = cache(self.panellists.suggest_name)
        self.odorant_option = options.odorant and study.settings.resolve_odorant_name(options.odorant)
        self._cohort_option = options.cohort and self._resolve_cohort_option(options.cohort)
        self.new_members: list[Panellist] = []
        # The trials that the `cohort` and `odorant` options filter out, and sentences that name them.
        self.filtered_count = 0
        self.filter_notes: list[str] = []

    def build_sittings(self, sheet: Sheet) -> list[Sitting]:
        """Return the sittings of `sheet`. Their odorant is "" if the study has several and nothing says which."""
        filtered_rows: list[ParsedRow] = []

        def create_sitting(rows: list[ParsedRow]) -> Sitting | None:
            sitting = self._create_sitting(sheet, rows)
            if sitting is None:
                filtered_rows.extend(rows)
            elif sitting.panellist in self._former_members:
                self._matched_former_members.add(sitting.panellist)
            return sitting

        sittings = group_sittings(sheet, create_sitting, self._problems)
        if filtered_rows:
            self.filtered_count += len(filtered_rows)
            names = format_list(sorted({row.odorant or row.panellist for row in filtered_rows}))
            self.filter_notes.append(
                f"{sheet.name}: left {format_count(len(filtered_rows), 'trial')} of {names}, as {format_filters()} "
                f"asks: {format_line_numbers(sorted({row.line for row in filtered_rows}))}."
            )
        self._check_dropped_zeros(sheet)
        for sitting in sittings:
            if sitting.date and not (sitting.session or self._options.session):
                sitting.session = self._sessions_by_date.get((self.get_cohort(sitting), sitting.odorant, sitting.date))
        set_offsets_by_date(sittings, self.get_cohort)
        return sittings

    def get_cohort(self, sitting: Sitting) -> str:
        """Return the cohort that the sheet gives for `sitting`, or else its panellist's current one."""
        return sitting.cohort or self.home_cohorts[sitting.panellist]

    def describe_former_members(self) -> list[str]:
        """Return a note on the matched panellists who are no longer in the panel, as a list that may be empty."""
        if not (names := sorted(self._matched_former_members)):
            return []
        return [
            f"Not in {PANEL_FILE}, but known by earlier answers: {format_list(names)}. Add them to it; or if they are "
            f"there under another name, run: {format_action('rename', panellist=names[0], to='NEW')}"
        ]

    @cached_property
    def _plans_by_id(self) -> dict[str, Plan]:
        return {plan.id: plan for plan in self._study.plans_by_session.values()}

    @cached_property
    def _sessions_by_date(self) -> dict[tuple[str, str, str], int]:
        """The session of each (cohort, odorant, date). An entry sheet's date may be only that of its import."""
        dated_trials = (trial for trial in self._study.trials if trial.date and not trial.tray)
        return {(trial.cohort, trial.odorant, trial.date): trial.session for trial in dated_trials}

    @cached_property
    def _stored_labels(self) -> NameIndex:
        return NameIndex(trial.session_label for trial in self._study.trials)

    @cached_property
    def _unverified_panel_names(self) -> list[str]:
        return get_unverified_names(self._study, PANEL_FILE)

    def _resolve_cohort_option(self, name: str) -> str:
        if not self._options.add_panellists:
            return self._study.resolve_cohort(name)
        try:
            return self._resolve_cohort(" ".join(name.split()))
        except ValueError as error:
            raise InvalidInputError(f"{format_parameter('cohort')}: {error}.", "invalid_cohort", cohort=name) from None

    def _create_sitting(self, sheet: Sheet, rows: list[ParsedRow]) -> Sitting | None:
        """Return an empty sitting for `rows` of `sheet`, or None if the options filter them out."""
        first, session = rows[0], rows[0].session
        if first.code is not None or (first.plan and first.concentration is None):
            plan = self._find_plan(rows)
            cohort, odorant = plan.cohort, self._study.settings.resolve_odorant_name(plan.odorant)
            if session not in (None, plan.session):
                message = f"this row says session {session}, but its codes are for {plan.label}. Undo that"
                raise ConflictError(message, "session_contradicts_plan", session=session)
            session = plan.session
        else:
            if not self.odorant_option:
                self._require_verified_name(sheet, first.odorant, self._odorants)
            self._require_verified_name(sheet, first.cohort, self._cohorts)
            odorant, cohort = self._resolve_odorant(first.odorant), first.cohort and self._resolve_cohort(first.cohort)
        if self.odorant_option and odorant != self.odorant_option:
            return None
        panellist = self.panellists.find_name(first.panellist)
        cohort_filter = None if self._options.add_panellists else self._cohort_option
        if cohort_filter and (cohort or self.home_cohorts.get(panellist or "", cohort_filter)) != cohort_filter:
            return None
        if panellist is None or first.code is None:
            self._require_verified_name(sheet, first.panellist, self.panellists)
        if sheet.unverified_names and session is None:
            self._require_verified_name(sheet, first.label or sheet.title_label, self._stored_labels)
        if panellist is None:
            panellist = self._add_panellist(first.panellist, cohort)
        return Sitting(panellist, odorant, cohort, session)

    def _require_verified_name(self, sheet: Sheet, name: str, known_names: NameIndex) -> None:
        """Raise if the spelling of `name` depends on an assumed encoding of `sheet`, and `known_names` lacks it."""
        if name in sheet.unverified_names:
            known_name = known_names.find_name(name)
            if known_name is None or known_name in self._unverified_panel_names:
                raise InvalidInputError(describe_unverified_name(name), "unverified_name", cell=name)

    def _resolve_odorant(self, name: str) -> str:
        """Return the study's spelling of `name`; for "", the option, the study's only odorant, or ""."""
        odorants = list(self._study.settings.odorants)
        if not name:
            return self.odorant_option or (odorants[0] if len(odorants) == 1 else "")
        # With the option, the rows of any other odorant are filtered out, so it need not be the study's.
        if (known_name := self._odorants.find_name(name)) is not None or self.odorant_option:
            return known_name or name
        raise NotFoundError(
            f"the study has no odorant {quote_cell(name)}.{self._odorants.suggest_name(name)} It has: "
            f"{format_list(odorants)}. To leave these rows, give {format_quoted_parameter('odorant', odorants[0])}; if "
            f"it is another name for one, give {format_quoted_parameter('value', f'{name[:60]}={odorants[0]}')}",
            "unknown_odorant",
            cell=name,
        )

    def _resolve_cohort(self, name: str) -> str:
        if (known_name := self._cohorts.find_name(name)) is not None:
            return known_name
        if not self._options.add_panellists:
            raise NotFoundError(
                f"{PANEL_FILE} has no cohort {quote_cell(name)}.{self._cohorts.suggest_name(name)} Correct the name, "
                f"or use {format_parameter('add_panellists')}",
                "unknown_cohort",
                cell=name,
            )
        return self._cohorts.add_name(validate_name(name, "cohort"))

    def _add_panellist(self, name: str, cohort: str) -> str:
        """Add the unknown panellist `name` to `cohort` (or the default one) and return the name, if that is allowed."""
        if self._unverified_panel_names and (self._options.add_panellists or not name.isascii()):
            # Adding a member rewrites the file as UTF-8, which would make a wrong spelling permanent.
            message = describe_unverified_file(PANEL_FILE, self._unverified_panel_names)
            raise InvalidInputError(message, "unverified_panel_file", cell=name)
        if not self._options.add_panellists:
            raise NotFoundError(
                f"{quote_cell(name)} is not in {PANEL_FILE}.{self._suggest_panellist(name)} Correct the name, or use "
                f"{format_parameter('add_panellists')}",
                "unknown_panellist",
                cell=name,
            )
        if len(self.home_cohorts) >= MAX_PANELLISTS:
            message = f"a study may have {MAX_PANELLISTS:,} panellists at most. Is this the right column?"
            raise LimitExceededError(message, "too_many_panellists", limit=MAX_PANELLISTS)
        validate_name(name, "panellist")
        member = Panellist(name, cohort or self._cohort_option or self._cohorts.add_name(DEFAULT_COHORT))
        self.new_members.append(member)
        self.home_cohorts[name] = member.cohort
        return self.panellists.add_name(name)

    def _find_plan(self, rows: list[ParsedRow]) -> Plan:
        """Return the plan that the `rows` of an entry sheet name, or else the one whose codes they hold."""
        plan_id = rows[0].plan
        if (plan := self._plans_by_id.get(plan_id.casefold())) is not None:
            return plan
        for plan in self._plans_by_id.values():
            if plan_id.casefold() in plan.replaced_plan_ids:
                reprint = format_action("design", cohort=plan.cohort, odorant=plan.odorant, session=plan.session)
                raise ConflictError(
                    f"this sheet is no longer valid: the plan for {plan.label} was replaced. Use the new sheet, "
                    f"which this command shows: {reprint}",
                    "plan_replaced",
                    cell=plan_id,
                )
        if plan_id:
            message = f"this study has no plan {quote_cell(plan_id)}. Is the sheet from another study?"
            raise NotFoundError(message, "unknown_plan", cell=plan_id)
        return self._find_plan_by_codes(rows)

    def _find_plan_by_codes(self, rows: list[ParsedRow]) -> Plan:
        """Return the plan whose tray for `rows` has most of their codes. Of two, prefer one without stored trials."""
        first = rows[0]
        panellist, session = self.panellists.find_name(first.panellist), first.session or self._options.session
        circled = {(row.trial, row.code) for row in rows}
        candidates = [
            (sum((number, str(code)) in circled for number, codes in enumerate(tray.codes, 1) for code in codes), plan)
            for plan in self._plans_by_id.values()
            if session in (None, plan.session) and self.odorant_option in (None, plan.odorant)
            for tray in plan.trays
            if tray.number == first.tray or self._study.normalize_panellist(tray.panellist) == panellist
        ]
        if not candidates:
            raise NotFoundError(
                f"codes can only be scored against a plan, and none has a tray for {first.panellist}. Use the entry "
                f"sheet that {format_action_name('design')} made, or give concentration and correct columns",
                "no_plan_for_codes",
                panellist=first.panellist,
            )
        return max(candidates, key=lambda pair: (pair[0], pair[1].key not in self._study.trials_by_session))[1]

    def _check_dropped_zeros(self, sheet: Sheet) -> None:
        """With both 7 and 007 in the panel, reject a `sheet` that lost its leading zeros and so merges the two."""
        trial_counts = Counter(
            (row.panellist, row.odorant, row.session, row.label, row.date)
            for row in sheet.rows
            if not row.trial and not row.counted
        )
        names = {name for name, *_ in trial_counts}
        for (name, *_), trial_count in trial_counts.items():
            variants = self.panellists.find_excel_variants(name)
            has_extra_trials = len(variants) > 1 and trial_count > self._study.settings.session.trials
            if has_extra_trials and name == strip_zero_padding(name) and names.isdisjoint(set(variants) - {name}):
                cause = f"'{name}' could be {' or '.join(variants)}. Type the names in full, or add a trial column"
                for line in (row.line for row in sheet.rows if row.panellist == name):
                    self._problems.add_problem(sheet.name, line, cause, "ambiguous_panellist", cell=name)
