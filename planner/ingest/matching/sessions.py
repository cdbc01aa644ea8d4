"""Determines the odorant, session and cohort of sittings whose sheet does not give them.

The evidence is a stored session with the same answers, an open plan with the same concentrations, a label, or a date.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, field, replace
from itertools import count, groupby
from typing import NamedTuple

from planner.domain.plan import Plan, format_session_label
from planner.domain.trial import SessionKey
from planner.errors import InvalidInputError
from planner.formatting import format_list
from planner.hints import format_parameter
from planner.ingest.comparison import Comparison, compare_trials
from planner.ingest.matching.grouping import Sitting, describe_label_numbers
from planner.ingest.matching.scoring import SheetScorer
from planner.ingest.trial_index import TrialIndex
from planner.storage.queries import get_next_session_number, list_open_plans
from planner.tabular.problems import ProblemCollector
from planner.text import normalize_name

# Fewer rows than this could match part of a stored session by coincidence.
_MIN_MATCHING_ROWS = 4


class MatchedSitting(NamedTuple):
    """A `sitting` and the session `key` that it belongs to."""

    sitting: Sitting
    key: SessionKey


@dataclass
class SessionAssignments:
    """What the earlier sheets of one import were matched to. Both fields are indexed by (cohort, odorant)."""

    # The sessions that have incoming answers, each with its date or "".
    dates: defaultdict[tuple[str, str], dict[int, str]] = field(default_factory=lambda: defaultdict(dict))
    label_numbers: defaultdict[tuple[str, str], dict[str, int]] = field(default_factory=lambda: defaultdict(dict))

    def describe_labels(self) -> list[str]:
        """Return how the labels were numbered: in one sentence, if that is the same for every cohort and odorant."""
        combined = {label: session for numbers in self.label_numbers.values() for label, session in numbers.items()}
        if all(numbers.items() <= combined.items() for numbers in self.label_numbers.values()):
            return describe_label_numbers(combined)
        return [
            f"{odorant}, cohort {cohort}: {describe_label_numbers(numbers)[0]}"
            for (cohort, odorant), numbers in self.label_numbers.items()
        ]


class SessionResolver:
    """Resolves the sittings of the sheet of `scorer`. `get_home_cohort` gives a sitting's stated or current cohort."""

    def __init__(
        self,
        scorer: SheetScorer,
        index: TrialIndex,
        assignments: SessionAssignments,
        get_home_cohort: Callable[[Sitting], str],
        session_option: int | None,
    ) -> None:
        self._study, self._trays, self._scorer, self._index = scorer.study, scorer.trays, scorer, index
        self._assignments, self._get_home_cohort, self._session_option = assignments, get_home_cohort, session_option
        self.notes: list[str] = []

    def resolve_sittings(self, sittings: list[Sitting]) -> list[MatchedSitting]:
        """Return each of `sittings` with its session. Raise InvalidInputError if the evidence is insufficient."""
        if without_odorant := [sitting for sitting in sittings if not sitting.odorant]:
            odorant = self._infer_odorant(without_odorant)
            sittings = [replace(sitting, odorant=sitting.odorant or odorant) for sitting in sittings]
        self._assign_labelled_sessions(sittings)
        return list(self._iter_matches(sittings))

    def _iter_matches(self, sittings: list[Sitting]) -> Iterator[MatchedSitting]:
        cohort_sizes: defaultdict[int | None, Counter[str]] = defaultdict(Counter)
        groups = defaultdict(list)
        for sitting in sittings:
            cohort_sizes[sitting.session][self._get_home_cohort(sitting)] += 1
            groups[self._get_home_cohort(sitting), sitting.odorant, sitting.session].append(sitting)
        for (cohort, odorant, stated_session), group in groups.items():
            sessions_by_date, first_session = {}, 0
            if not stated_session:
                sessions_by_date = self._assign_dated_sessions(
                    cohort, odorant, [sitting for sitting in group if sitting.date]
                )
                if undated := [sitting for sitting in group if not sitting.date]:
                    first_session = self._infer_first_session(cohort, odorant, undated)
            for sitting in group:
                session = stated_session or sessions_by_date.get(sitting.date) or first_session + sitting.session_offset
                key = SessionKey(self._infer_cohort(sitting, session, cohort_sizes[stated_session]), odorant, session)
                if not sitting.is_absent:
                    self._assignments.dates[key.cohort, odorant].setdefault(session, sitting.date)
                yield MatchedSitting(sitting, key)

    def _infer_odorant(self, sittings: list[Sitting]) -> str:
        """Return the odorant for which `sittings` are stored already, or the only one whose open plan they fit."""
        odorants, candidates = self._study.settings.odorants, []
        for odorant in odorants:
            present = [replace(sitting, odorant=odorant) for sitting in sittings if not sitting.is_absent]
            if present and all(map(self._is_stored, present)):
                return odorant
            cohorts = set(map(self._get_home_cohort, present))
            open_plans = {cohort: list_open_plans(self._study, [cohort], [odorant]) for cohort in cohorts}
            fitting_count = sum(
                any(self._matches_plan(sitting, plan.key) for plan in open_plans[self._get_home_cohort(sitting)])
                for sitting in present
            )
            if 2 * fitting_count > len(present):
                candidates.append(odorant)
        if len(candidates) != 1:
            line = sittings[0].rows[0].line
            raise InvalidInputError(
                f"{self._scorer.sheet.name}, line {line}: the sheet does not say which odorant this is. Fill in an "
                f"odorant column, or give {format_parameter('odorant')} with one of: {', '.join(odorants)}.",
                "missing_odorant",
                line=line,
            )
        self.notes.append(f"The sheet names no odorant; it fits the open plan for {candidates[0]}.")
        return candidates[0]

    def _assign_labelled_sessions(self, sittings: list[Sitting]) -> None:
        """Replace each label's provisional number with its session in the study, unless the option fixes the first."""
        groups = defaultdict(list)
        for sitting in sittings:
            if sitting.label and sitting.session:
                groups[self._get_home_cohort(sitting), sitting.odorant, sitting.session].append(sitting)
        for (cohort, odorant, number), group in sorted(groups.items()):
            session = number if self._session_option else self._find_labelled_session(cohort, odorant, group, number)
            self._index.labels[cohort, odorant].setdefault(session, normalize_name(group[0].label))
            self._assignments.label_numbers[cohort, odorant][group[0].label] = session
            for sitting in group:
                sitting.session = session

    def _find_labelled_session(self, cohort: str, odorant: str, group: list[Sitting], min_session: int) -> int:
        """Return the session with the label of `group`; else an unlabelled one with its answers; else a free one."""
        labels, label = self._index.labels[cohort, odorant], normalize_name(group[0].label)
        labelled = [session for session, other in labels.items() if other == label]
        if len(labelled) == 1:
            return labelled[0]
        excluded_sessions = {*labels, *range(min_session)} - set(labelled)
        if session := self._find_stored_session(group, min_session, excluded_sessions) or max(labelled, default=0):
            return session

        def is_free(session: int) -> bool:
            key = SessionKey(cohort, odorant, session)
            if session in labels or any(self._list_stored_cohorts(sitting, session) for sitting in group):
                return False
            plan = self._study.plans_by_session.get(key)
            return plan is None or key in self._study.trials_by_session or bool(self._find_matching_plan([plan], group))

        return next(filter(is_free, count(min_session)))

    def _assign_dated_sessions(self, cohort: str, odorant: str, group: list[Sitting]) -> dict[str, int]:
        """Return the session of each date in `group`: from the option on; else a stored, planned or next free one."""
        sessions: dict[str, int] = {}
        assigned_dates = self._assignments.dates[cohort, odorant]
        for date, same_date in groupby(sorted(group, key=lambda sitting: sitting.date), lambda sitting: sitting.date):
            sittings = [replace(sitting, session_offset=0) for sitting in same_date]
            if self._session_option:
                session = self._session_option + len(sessions)
            elif earlier := [number for number, other in assigned_dates.items() if other == date]:
                session = earlier[0]
            elif (stored_session := self._find_stored_session(sittings, 0, set(sessions.values()))) is not None:
                session = stored_session
            else:
                open_plans = [
                    plan
                    for plan in list_open_plans(self._study, [cohort], [odorant])
                    # Every session of a fixed series fits its plan, but none was sat before the plan was issued.
                    if plan.session not in assigned_dates and (plan.block_method != "astm" or date >= plan.issue_date)
                ]
                plan = self._find_matching_plan(open_plans, sittings)
                next_session = max(
                    get_next_session_number(self._study, cohort, odorant), 1 + max(assigned_dates, default=0)
                )
                session = plan.session if plan else next_session
            sessions[date] = session
            assigned_dates.setdefault(session, date)
        if sessions:
            listing = format_list(f"{date} is session {session}" for date, session in sessions.items())
            self.notes.append(f"Each date was taken as a session ({odorant}, cohort {cohort}): {listing}.")
        return sessions

    def _infer_first_session(self, cohort: str, odorant: str, group: list[Sitting]) -> int:
        """Return the first session of an undated `group`: the option; else a stored one, a fitting open plan, or 1."""
        session = self._session_option
        if session is None:
            open_plans = list_open_plans(self._study, [cohort], [odorant])
            plan = self._find_matching_plan(open_plans, sorted(group, key=lambda sitting: sitting.session_offset))
            labels, label = self._index.labels[cohort, odorant], normalize_name(group[0].label)
            differently_labelled = {number for number, other in labels.items() if label and other != label}
            session = plan.session if plan else 1
            if label and labels and not plan:
                session = min(labels.keys() - differently_labelled, default=0) or self._find_labelled_session(
                    cohort, odorant, group, 1
                )
            stored_session = self._find_stored_session(group, session, differently_labelled)
            if stored_session is None and not plan and open_plans and not self._are_newcomers(group, open_plans):
                # These may be the rows of an old session, which must not take the open plan's number.
                raise self._create_unknown_session_error(open_plans[0])
            if stored_session is not None and stored_session != session:
                self.notes.append(
                    f"The sheet was recognised as {format_session_label(cohort, odorant, stored_session)}, which is "
                    "stored already. If these really are new answers, give their session's number with "
                    f"{format_parameter('session')}."
                )
                return stored_session
        label = format_session_label(cohort, odorant, session)
        self.notes.append(f"The sheet has no session column, so it was taken as {label}.")
        return session

    def _are_newcomers(self, group: list[Sitting], open_plans: list[Plan]) -> bool:
        """Return whether `group` has no trials or trays yet, and would not take a number of the `open_plans`."""
        numbers = {1 + sitting.session_offset for sitting in group}
        has_history = any(
            self._index.get_sittings(sitting.panellist, sitting.odorant) or self._trays.list_plans(sitting.panellist)
            for sitting in group
        )
        return not has_history and not any(plan.session in numbers for plan in open_plans)

    def _create_unknown_session_error(self, plan: Plan) -> InvalidInputError:
        next_session = get_next_session_number(self._study, plan.cohort, plan.odorant)
        return InvalidInputError(
            f"{self._scorer.sheet.name}: does not say which session it is, and its concentrations are not those of the "
            f"open plan for {plan.label}. If it is that session, add {format_parameter('session', plan.session)}. "
            f"If it is another, give its number: {format_parameter('session', next_session)} is free. "
            "Nothing was stored.",
            "missing_session",
            open_session=plan.session,
            next_session=next_session,
        )

    def _infer_cohort(self, sitting: Sitting, session: int, cohort_sizes: Counter[str]) -> str:
        """Return the cohort of `sitting`. Someone who has moved may have the number `session` in several cohorts.

        `cohort_sizes` counts the sheet's sittings of this session by their home cohort.
        """
        home, stored_cohorts = self._get_home_cohort(sitting), self._list_stored_cohorts(sitting, session)
        if not stored_cohorts:
            return self._find_planned_cohort(sitting, session)
        if stored_cohorts == [home]:
            return home
        is_with_home_cohort, home_key = cohort_sizes[home] > 1, SessionKey(home, sitting.odorant, session)
        is_home_plan_open = home_key in self._study.plans_by_session and home_key not in self._study.trials_by_session
        for cohort in sorted(stored_cohorts, key=lambda cohort: cohort != home):
            is_eligible = cohort == home or not (is_with_home_cohort and is_home_plan_open)
            if is_eligible and self._compare_with_stored(sitting, cohort, session):
                return cohort
        return next((cohort for cohort in stored_cohorts if cohort_sizes[cohort] and not is_with_home_cohort), home)

    def _find_planned_cohort(self, sitting: Sitting, session: int) -> str:
        """Return the home cohort of `sitting`, unless only one other has a fitting tray with the number `session`."""
        home = self._get_home_cohort(sitting)
        if sitting.cohort or self._trays.get_block(sitting.panellist, SessionKey(home, sitting.odorant, session)):
            return home
        cohorts = [
            plan.cohort
            for plan in self._trays.list_plans(sitting.panellist)
            if (plan.odorant, plan.session) == (sitting.odorant, session) and self._matches_plan(sitting, plan.key)
        ]
        return cohorts[0] if len(cohorts) == 1 else home

    def _matches_plan(self, sitting: Sitting, key: SessionKey) -> bool:
        """Return whether most concentrations of `sitting` were planned for its panellist in the session `key`."""
        block = self._trays.get_block(sitting.panellist, key)
        rows = self._scorer.score_sitting(sitting, key, (), ProblemCollector()) if block else []
        return 2 * sum(trial.entered_concentration in block for _, trial in rows) > len(sitting.rows)

    def _find_matching_plan(self, plans: list[Plan], group: list[Sitting]) -> Plan | None:
        """Return the one of `plans` that at least half of `group` fit, or None. Of two, prefer fewer trays."""
        present = [
            sitting for sitting in group if not sitting.is_absent and sitting.session_offset == group[0].session_offset
        ]
        fit_counts = {plan.id: sum(self._matches_plan(sitting, plan.key) for sitting in present) for plan in plans}
        best = max(plans, key=lambda plan: (fit_counts[plan.id], -len(plan.trays)), default=None)
        return best if best and 2 * fit_counts[best.id] >= len(present) else None

    def _list_stored_cohorts(self, sitting: Sitting, session: int) -> list[str]:
        cohorts = self._index.list_cohorts(sitting.panellist, sitting.odorant, session)
        return [cohort for cohort in cohorts if sitting.cohort in ("", cohort)]

    def _compare_with_stored(self, sitting: Sitting, cohort: str, session: int) -> Comparison | None:
        """Return the comparison of `sitting` with its panellist's trials in that stored session, if they agree."""
        key = SessionKey(cohort, sitting.odorant, session)
        stored = self._index.get_sitting(sitting.panellist, key)
        # An entry sheet's date may be only that of its import, which is no earlier than the session.
        date, is_from_entry_sheet = stored[0].date, stored[0].tray or stored[0].plan_id
        if sitting.date and date and not (sitting.date == date or (is_from_entry_sheet and sitting.date < date)):
            return None
        if sitting.label and normalize_name(stored[0].session_label) not in ("", normalize_name(sitting.label)):
            return None
        rows = self._scorer.score_sitting(sitting, key, stored, ProblemCollector())
        if len(rows) < max(len(sitting.rows), min(len(stored), _MIN_MATCHING_ROWS)):
            return None
        comparison = compare_trials(stored, rows)
        return comparison if comparison.unchanged_count and not comparison.conflicts else None

    def _find_stored_session(self, group: list[Sitting], preferred: int, excluded_sessions: Set[int]) -> int | None:
        """Return the session as which `group` is stored, apart from a few corrections and late rows; or None."""
        present = [sitting for sitting in group if not sitting.is_absent]
        numbers = {
            key.session for sitting in present for key in self._index.get_sittings(sitting.panellist, sitting.odorant)
        }
        partial_matches = []
        for first_session in sorted(numbers - excluded_sessions, key=lambda number: (number != preferred, number)):
            stored_count, agreements = 0, []
            for sitting in present:
                session = first_session + sitting.session_offset
                cohorts = self._list_stored_cohorts(sitting, session)
                stored_count += bool(cohorts)
                comparisons = (self._compare_with_stored(sitting, cohort, session) for cohort in cohorts)
                if comparison := next(filter(None, comparisons), None):
                    agreements.append(comparison)
            do_all_agree = len(agreements) == len(present)
            if do_all_agree and not any(comparison.has_changes for comparison in agreements):
                return first_session
            if do_all_agree or len(agreements) > max(1, stored_count / 2):
                partial_matches.append(first_session)
        return partial_matches[0] if partial_matches else None

    def _is_stored(self, sitting: Sitting) -> bool:
        option = self._session_option
        session = None if sitting.label else sitting.session or (option and option + sitting.session_offset)
        keys = self._index.get_sittings(sitting.panellist, sitting.odorant)
        return any(
            self._compare_with_stored(sitting, key.cohort, key.session)
            for key in keys
            if session in (None, key.session)
        )
