"""The entry point of the merge stage: adds new trials, fills in blanks, and applies or rejects differences."""

from collections.abc import Iterable, Sequence

from planner.domain.plan import format_session_label
from planner.domain.trial import PanellistSessionKey, SessionKey, Trial, TrialKey
from planner.hints import format_action
from planner.ingest.comparison import Comparison, SourceRow, TrialPair, compare_trials
from planner.ingest.matching.responses import MatchedSource, SittingResponses, TrayReassignment
from planner.ingest.merge import conflicts
from planner.ingest.merge.result import MergeResult, SessionCounts
from planner.ingest.merge.undone_corrections import UndoneCorrections
from planner.ingest.trial_index import TrialIndex
from planner.storage.audit_log import Change, EventType, list_trial_changes
from planner.storage.exclusions import ExclusionScopes
from planner.storage.queries import get_next_session_number
from planner.storage.repository import Study
from planner.storage.study_warnings import describe_unconfigured_odorants
from planner.tabular.problems import ProblemCollector

_ERROR_FOOTER = "Nothing was stored. Correct these lines and run the command again."


def merge_sources(
    study: Study, sources: Iterable[MatchedSource], index: TrialIndex, may_amend: bool, problems: ProblemCollector
) -> MergeResult:
    """Return what `sources` change in `study`, updating `index` after each sitting.

    Raise InvalidInputError with all `problems`, including those of earlier stages. Unless `may_amend`, a difference
    from a stored answer is one too.
    """
    merger = _TrialMerger(study, index, may_amend, problems)
    for source in sources:
        merger.apply_reassignments(source.reassignments)
        for sitting in source.sittings:
            merger.merge_sitting(sitting)
        merger.result.notes += source.notes
    problems.raise_if_any("\n".join([*describe_unconfigured_odorants(study), _ERROR_FOOTER]))
    # An invalid cell can put rows in the wrong session, so conflicts are reported only if every cell is valid.
    merger.conflict_problems.raise_if_any(_ERROR_FOOTER)
    return merger.finalize_result()


class _TrialMerger:
    """Accumulates a `MergeResult`, one sitting at a time."""

    def __init__(self, study: Study, index: TrialIndex, may_amend: bool, problems: ProblemCollector) -> None:
        self._study, self._index, self._may_amend, self._problems = study, index, may_amend, problems
        self.result = MergeResult()
        self.conflict_problems = ProblemCollector()
        self._exclusions, self._undone = ExclusionScopes(study), UndoneCorrections(study)
        # The panellist who answered from each tray of each session.
        self._tray_users = {
            (key, trial.tray): trial.panellist
            for key, trials in study.trials_by_session.items()
            for trial in trials
            if trial.tray and not trial.excluded
        }
        # The source of each sitting that this merge adds.
        self._new_sitting_sources: dict[PanellistSessionKey, str] = {}
        self._reassigned_sittings: set[PanellistSessionKey] = set()
        # The sessions whose exclusion returns with answers that had been undone.
        self._reexcluded_sessions: set[SessionKey] = set()

    def apply_reassignments(self, reassignments: Sequence[TrayReassignment]) -> None:
        """Move stored trials to the trays in `reassignments`, and log each change."""
        for panellist, key, former_tray, tray, trials in reassignments:
            if self._tray_users.get((key, former_tray)) == panellist:
                del self._tray_users[key, former_tray]
            if former_tray == tray:
                self.result.notes.append(f"{panellist}'s codes are those of tray {tray}, as stored.")
            else:
                self.result.changes.append(Change(panellist, *key, None, EventType.TRAY, former_tray, tray))
            if trials:
                self._index.set_sitting(trials)
                self.result.updated.update((trial.key, trial) for trial in trials)
                self._reassigned_sittings.add(trials[0].panellist_session_key)

    def merge_sitting(self, sitting: SittingResponses) -> None:
        """Merge the trials of `sitting` with those in the index."""
        result, sitting_key = self.result, PanellistSessionKey(sitting.panellist, *sitting.key)
        counts = result.sessions.setdefault(sitting.key, SessionCounts())
        stored = self._index.get_sitting(sitting.panellist, sitting.key)
        if not stored and sitting.is_absent:
            counts.missing += len(sitting.rows)
            if sitting.panellist not in self._study.excluded_panellists:
                counts.absent.append(sitting.panellist)
            return
        rows = conflicts.deduplicate_rows(sitting.source, sitting.rows, self._problems)
        result.trials += (trial for _, trial in rows)
        comparison = compare_trials(stored, rows, sitting.planned_block, sitting.series)
        result.superseded += comparison.superseded
        self._check_trays(sitting, rows)
        amended = self._resolve_unanswered_trials(sitting, comparison)
        amended += self._resolve_conflicts(sitting.source, comparison, stored)
        if not stored:
            self._new_sitting_sources[sitting_key] = sitting.source
        new = self._prepare_new_trials(comparison.new, stored, sitting)

        answered_keys = [trial.key for trial in (*new, *comparison.filled) if trial.correct is not None]
        result.answered_keys += answered_keys
        counts.added += len(answered_keys)
        counts.missing += sum(trial.correct is None for trial in new) + comparison.blank_count
        counts.amended += len(amended)
        counts.unchanged += len(sitting.rows) - len(rows)
        if sitting_key in self._reassigned_sittings:
            counts.amended += comparison.unchanged_count
        else:
            counts.unchanged += comparison.unchanged_count

        updated = {trial.key: trial for trial in (*new, *comparison.filled, *amended)}
        if stored and sitting.date and len({trial.date for _, trial in rows}) == 1:
            updated |= self._update_dates([updated.get(trial.key, trial) for trial in stored], sitting.date)
        if updated:
            self._index.set_sitting(
                list(({trial.key: trial for trial in stored} | updated).values()) if stored else new
            )
            result.updated.update(updated)

    def finalize_result(self) -> MergeResult:
        """Return the result, after extending restored session exclusions to all new trials of those sessions."""
        result = self.result
        files = (self._study.cohort_files.get(cohort) for cohort in {key.cohort for key in result.updated})
        result.previous = {trial.key: trial for file in files if file for trial in file.trials}
        for key, trial in result.updated.items() if self._reexcluded_sessions else ():
            if trial.session_key in self._reexcluded_sessions and not trial.excluded and key not in result.previous:
                result.updated[key] = trial._replace(excluded=True, exclusion_scope="session")
        for trial in map(result.updated.__getitem__, result.answered_keys):
            result.sessions[trial.session_key].excluded += trial.excluded
        return result

    def _check_trays(self, sitting: SittingResponses, rows: list[SourceRow]) -> None:
        """Reject a tray that another panellist has answered, and note the use of a tray planned for someone else."""
        panellist, key = sitting.panellist, sitting.key
        is_reassigned = PanellistSessionKey(panellist, *key) in self._reassigned_sittings
        stored_trays = {trial.tray for trial in self._index.get_sitting(panellist, key)}
        for line, trial in rows:
            if not trial.tray or trial.correct is None:
                continue
            user = self._tray_users.setdefault((key, trial.tray), panellist)
            if user != panellist and (is_reassigned or trial.tray not in stored_trays):
                cause = f"tray {trial.tray} has answers from both {user} and {panellist}. Give all its rows one name"
                if is_reassigned:
                    cause += ". If the two swapped trays, put the rows of both on the sheet"
                elif PanellistSessionKey(user, *key) not in self._new_sitting_sources:
                    exclude = format_action("exclude", panellist=user, **key._asdict(), reason="wrong name")
                    cause += f". If {user} did not sit this session, first run:\n  {exclude}\nThen ingest it again"
                self._problems.add_problem(sitting.source, line, cause, "tray_already_used", tray=trial.tray)
        for tray in {trial.tray for _, trial in rows} - {None} - {sitting.planned_tray}:
            self.result.notes.append(f"{panellist} sat someone else's tray, {tray} ({format_session_label(*key)}).")

    def _resolve_unanswered_trials(self, sitting: SittingResponses, comparison: Comparison) -> list[Trial]:
        """Return the stored trials whose answers are removed, because `sitting` marks them as skipped.

        Without permission to amend, they become conflicts. An empty cell never removes an answer. Programs write
        markers such as NA for empty cells, so those count only when amending, and not for an absent panellist.
        """
        if not comparison.unanswered or not sitting.skip_markers:
            return []
        markers = dict(zip(sitting.rows, sitting.skip_markers, strict=True))
        skipped = []
        for line, stored, incoming in comparison.unanswered:
            assert stored is not None
            marker = markers[SourceRow(line, incoming)].casefold()
            is_explicit = marker.startswith("skip") or (marker and self._may_amend and not sitting.is_absent)
            if not is_explicit:
                if self._may_amend:
                    self.result.retained_answers.append(stored)
            elif stored.original_response == "skipped":
                self.result.superseded.append(stored)
            elif self._may_amend:
                comparison.unchanged_count -= 1
                skipped.append(conflicts.mark_skipped(stored))
                self.result.changes += list_trial_changes(stored, skipped[-1])
            else:
                comparison.conflicts.append(TrialPair(line, stored, incoming))
        return skipped

    def _resolve_conflicts(self, source: str, comparison: Comparison, stored_trials: list[Trial]) -> list[Trial]:
        """Return the stored trials that the conflicts overwrite, adding surplus rows as new; or else report them."""
        amended = []
        last_number = max((trial.trial for trial in stored_trials), default=0)
        for line, stored, incoming in comparison.conflicts:
            if not self._may_amend:
                self._report_conflict(source, line, stored, incoming)
            elif stored is None:
                last_number += 1
                comparison.new.append(incoming._replace(trial=last_number))
            else:
                amended.append(conflicts.amend_trial(stored, incoming))
                self.result.changes += list_trial_changes(stored, amended[-1])
        return amended

    def _report_conflict(self, source: str, line: int, stored: Trial | None, incoming: Trial) -> None:
        free_session = get_next_session_number(self._study, incoming.cohort, incoming.odorant)
        if other_source := self._new_sitting_sources.get(incoming.panellist_session_key):
            code = "conflicting_sources"
            cause = conflicts.describe_source_conflict(incoming, other_source, max(free_session, incoming.session + 1))
        else:
            code = "conflicts_with_stored" if stored else "surplus_trial"
            cause = conflicts.describe_stored_conflict(stored, incoming, free_session)
        self.conflict_problems.add_problem(source, line, cause, code, stored=stored, incoming=incoming)

    def _prepare_new_trials(self, trials: list[Trial], stored: list[Trial], sitting: SittingResponses) -> list[Trial]:
        """Return the new `trials` of `sitting` with its plan, its order, and the exclusions that already cover it."""
        if not trials:
            return []
        key, label = sitting.key, format_session_label(*sitting.key)
        move_count = stored[0].cohort_change_count if stored else self._index.compute_move_count(sitting.panellist, key)
        # The session and the tray identify a plan that was not adopted.
        plan_id = sitting.plan_id if sitting.is_plan_adopted or not trials[0].tray else ""
        scope = self._exclusions.get_scope(key, sitting.panellist)
        if stored and all(trial.excluded and trial.exclusion_scope == "sitting" for trial in stored):
            scope = "sitting"
        elif key in self._reexcluded_sessions and scope != "sitting":
            scope = "session"

        def prepare_trial(trial: Trial) -> Trial:
            trial_scope = "sitting" if trial.excluded else scope
            if trial_scope or move_count or plan_id:
                return trial._replace(
                    excluded=bool(trial_scope),
                    exclusion_scope=trial_scope,
                    cohort_change_count=move_count,
                    plan_id=plan_id,
                )
            return trial

        trials = list(map(prepare_trial, trials))
        if not stored and (restored := self._undone.restore_corrections(trials)) != trials:
            self.result.notes.append(f"What was amended or excluded in {label} before the undo stands.")
            if any(trial.exclusion_scope == "session" for trial in restored):
                self._reexcluded_sessions.add(key)
            trials = restored
        if any(trial.nominal_concentration and not trial.is_amended_individually for trial in trials):
            self.result.notes.append(f"{label} is stored at the strengths that were amended for it.")
        return trials

    def _update_dates(self, stored: list[Trial], date: str) -> dict[TrialKey, Trial]:
        """Return the `stored` trials that take `date`. It fills a missing date, and replaces one only if amending."""
        if other_date := next((trial.date for trial in stored if trial.date not in ("", date)), ""):
            if not self._may_amend:
                self.result.retained_dates[stored[0].session_key] = other_date
                return {}
            self.result.changes.append(Change(*stored[0].panellist_session_key, None, EventType.DATE, other_date, date))
        return {trial.key: trial._replace(date=date) for trial in stored if trial.date != date}
