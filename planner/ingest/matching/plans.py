"""Looks up planned trays, and gives each plan that has incoming answers a session.

A session that was sat can always be stored, even if its plan was replaced, its number taken, or a tray erased.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from planner.domain import units
from planner.domain.plan import Plan, Tray
from planner.domain.trial import SessionKey, Trial
from planner.errors import ConflictError
from planner.filesystem import FileWrites
from planner.hints import format_action, format_parameter
from planner.rounding import round_significant
from planner.storage.plan_file import PLAN_FILE, serialize_plan
from planner.storage.queries import get_next_session_number
from planner.storage.repository import Study

# Two sessions of the same panel differ in about a third of their answers, and two records of one only by typing errors.
_MAX_TYPING_ERROR_RATE = 0.1

type _OutcomeCounts = Counter[tuple[float, bool | None]]


class PlanAnswer(NamedTuple):
    """An incoming trial that names the plan `plan_id`. Its answer is a circled `code`, or else `correct`."""

    plan_id: str
    panellist: str
    tray: int | None
    trial: int | None
    code: str | None
    correct: bool | None
    date: str


@dataclass
class PlanAssignments:
    """The sessions in which the incoming answers of each plan are stored."""

    # By plan id, the issued and the new session number, where they differ.
    renumbered: dict[str, tuple[int, int]] = field(default_factory=dict)
    # The plans that were replaced or renumbered, so that their trials must record their id.
    adopted_ids: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    # Plan files to which erased trays return.
    writes: FileWrites = field(default_factory=dict)

    def get_session(self, plan_id: str, stated_session: int) -> int:
        """Return the session in which to store a trial of `plan_id` that gives `stated_session`."""
        issued_session, new_session = self.renumbered.get(plan_id.casefold(), (0, 0))
        return new_session if stated_session == issued_session else stated_session


class TrayIndex:
    """The trays of the plans of `study`, by panellist. Use it only after `assign_plans`, which changes those plans."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._trays: dict[SessionKey, dict[str, Tray]] = {}

    def get_tray(self, panellist: str, key: SessionKey) -> Tray | None:
        """Return the tray that was planned for `panellist` in the session `key`, or None."""
        return self._get_trays(key).get(panellist)

    def get_block(self, panellist: str, key: SessionKey) -> list[float]:
        """Return the concentrations planned for `panellist` in the session `key`, in the odorant's unit; or []."""
        tray = self.get_tray(panellist, key)
        return self.convert_concentrations(self._study.plans_by_session[key], tray.block) if tray else []

    def list_plans(self, panellist: str) -> list[Plan]:
        """Return the plans that have a tray for `panellist`."""
        return self._plans_by_panellist.get(panellist, [])

    def convert_concentrations(self, plan: Plan, values: list[float]) -> list[float]:
        """Return `values`, in the unit of `plan`, in its odorant's current unit; [] if there is no conversion."""
        unit = self._study.settings.odorants[plan.odorant].unit
        if units.get_conversion_factor(plan.unit, unit) is None:
            return []
        return (
            values if plan.unit == unit else [units.convert_concentration(value, plan.unit, unit) for value in values]
        )

    def _get_trays(self, key: SessionKey) -> dict[str, Tray]:
        if key not in self._trays:
            trays = plan.trays if (plan := self._study.plans_by_session.get(key)) else []
            self._trays[key] = {self._study.normalize_panellist(tray.panellist): tray for tray in trays}
        return self._trays[key]

    @cached_property
    def _plans_by_panellist(self) -> dict[str, list[Plan]]:
        plans: dict[str, list[Plan]] = {}
        for key, plan in self._study.plans_by_session.items():
            for panellist in self._get_trays(key):
                plans.setdefault(panellist, []).append(plan)
        return plans


def assign_plans(
    study: Study, answers: Iterable[PlanAnswer], requested_session: int | None, may_amend: bool
) -> PlanAssignments:
    """Return the sessions of the plans that `answers` name, and make each the plan of its session in `study`.

    `requested_session` is the `session` option. With `may_amend`, differing answers correct a stored session.
    """
    answers_by_plan: defaultdict[str, list[PlanAnswer]] = defaultdict(list)
    for answer in answers:
        answers_by_plan[answer.plan_id.casefold()].append(answer)
    result = PlanAssignments()
    if not answers_by_plan:
        return result
    issued_plans = {plan.id: plan for plan in study.plans_by_directory.values() if plan.id in answers_by_plan}
    current_plans = {plan.id: plan for plan in study.plans_by_session.values() if plan.id in answers_by_plan}
    result.adopted_ids = {trial.plan_id for trial in study.trials} & issued_plans.keys()
    for issued in sorted(issued_plans.values(), key=lambda plan: len(plan.replaced_plan_ids)):
        plan = current_plans.get(issued.id, issued)
        answered = [answer for answer in answers_by_plan[plan.id] if answer.code or answer.correct is not None]
        if restored_trays := _restore_erased_trays(study, plan, answered):
            plan = replace(plan, trays=sorted([*plan.trays, *restored_trays]))
            result.writes[study.get_plan_directory(plan) / PLAN_FILE] = serialize_plan(
                replace(issued, trays=plan.trays)
            )
            if study.is_current_plan(plan):
                study.assign_plan(plan, plan.session)
        session = plan.session
        if answered:
            session = _assign_session(study, plan, answered, requested_session, may_amend, result)
        elif not study.is_current_plan(plan):
            raise _create_empty_sheet_error(study, plan)
        if session != issued.session:
            result.renumbered[plan.id] = issued.session, session
    return result


def _assign_session(
    study: Study,
    plan: Plan,
    answers: list[PlanAnswer],
    requested_session: int | None,
    may_amend: bool,
    result: PlanAssignments,
) -> int:
    """Return the session for the `answers` of `plan`. If it was not the plan of that session, record it in `result`."""
    is_current, stored = study.is_current_plan(plan), study.trials_by_session.get(plan.key, [])
    has_planned_trials = any(trial.tray or trial.plan_id for trial in stored)
    if is_current and (has_planned_trials or not stored):
        return plan.session
    current_plan = study.plans_by_session.get(plan.key)
    is_taken = has_planned_trials or (not is_current and current_plan and current_plan.id in result.adopted_ids)
    is_redirected = requested_session not in (None, plan.session)
    if is_redirected or is_taken or (not may_amend and _is_different_session(study, plan, answers, stored)):
        session = _choose_free_session(study, plan, requested_session if is_redirected else None)
        result.notes.append(f"{plan.label} holds other answers, so these are stored as session {session}.")
    elif is_current:
        return plan.session
    else:
        session = plan.session
        result.notes.append(
            f"The plan for {plan.label} had been replaced, but it was sat, so its answers are stored and its "
            "replacement is set aside. If that was sat too, ingest its sheet as well."
        )
    study.assign_plan(plan, session)
    result.adopted_ids.add(plan.id)
    return session


def _create_empty_sheet_error(study: Study, replaced_plan: Plan) -> ConflictError:
    current_plan = study.plans_by_session.get(replaced_plan.key)
    remedy = "That session's answers are stored already."
    if current_plan is None or study.is_plan_open(current_plan):
        design = format_action("design", cohort=replaced_plan.cohort, odorant=replaced_plan.odorant)
        remedy = f"For the sheet that is, run: {design}"
    message = (
        "This sheet holds no answers, and is no longer valid: "
        f"the plan for {replaced_plan.label} was replaced. {remedy}"
    )
    return ConflictError(message, "plan_replaced", plan=replaced_plan.id)


def _restore_erased_trays(study: Study, plan: Plan, answers: list[PlanAnswer]) -> list[Tray]:
    """Return the trays that left `plan` with an erased panellist, under the names of the substitutes in `answers`."""
    numbers = {tray.number for tray in plan.trays}
    substitutes = {answer.tray: answer.panellist for answer in answers if answer.tray and answer.tray not in numbers}
    return [
        tray._replace(panellist=study.normalize_panellist(substitutes[tray.number]))
        for tray in (study.history.read_spare_trays(plan) if substitutes else [])
        if tray.number in substitutes
    ]


def _choose_free_session(study: Study, plan: Plan, requested_session: int | None) -> int:
    next_session = get_next_session_number(study, plan.cohort, plan.odorant)
    if requested_session in study.get_session_numbers(plan.cohort, plan.odorant):
        raise ConflictError(
            f"{format_parameter('session', requested_session)} has answers or a plan of its own. The next free number "
            f"is {next_session}.",
            "session_taken",
            session=requested_session,
        )
    return requested_session or next_session


def _is_different_session(study: Study, plan: Plan, answers: list[PlanAnswer], stored: list[Trial]) -> bool:
    """Return whether `answers` differ from the same panellists' `stored` trials by more than typing errors explain."""
    incoming_counts = _count_outcomes(study, plan, answers)
    stored_counts: defaultdict[str, _OutcomeCounts] = defaultdict(Counter)
    for trial in (trial.with_original_response for trial in stored if trial.panellist in incoming_counts):
        if trial.correct is not None and units.get_conversion_factor(trial.unit, plan.unit):
            concentration = units.convert_concentration(trial.entered_concentration, trial.unit, plan.unit)
            stored_counts[trial.panellist][round_significant(concentration, 4), trial.correct] += 1
    mismatch_counts = [
        min((counts - incoming_counts[name]).total(), (incoming_counts[name] - counts).total())
        for name, counts in stored_counts.items()
    ]
    incoming_dates, stored_dates = {answer.date for answer in answers} - {""}, {trial.date for trial in stored} - {""}
    if incoming_dates and stored_dates and incoming_dates.isdisjoint(stored_dates):
        return any(mismatch_counts)
    is_widespread = 2 * sum(map(bool, mismatch_counts)) >= len(mismatch_counts)
    stored_count = sum(counts.total() for counts in stored_counts.values())
    return is_widespread and sum(mismatch_counts) > max(1, _MAX_TYPING_ERROR_RATE * stored_count)


def _count_outcomes(study: Study, plan: Plan, answers: list[PlanAnswer]) -> dict[str, _OutcomeCounts]:
    """Return, by panellist, the number of `answers` with each (concentration in the unit of `plan`, outcome)."""
    trays_by_number = {tray.number: tray for tray in plan.trays}
    trays_by_panellist = {study.normalize_panellist(tray.panellist): tray for tray in plan.trays}
    counts: defaultdict[str, _OutcomeCounts] = defaultdict(Counter)
    for answer in answers:
        name = study.normalize_panellist(answer.panellist)
        tray = trays_by_number.get(answer.tray or 0) or trays_by_panellist.get(name)
        if tray and answer.trial and answer.trial <= len(tray.block):
            index = answer.trial - 1
            correct = (
                answer.code == str(tray.codes[index][tray.target_positions[index] - 1])
                if answer.code
                else answer.correct
            )
            counts[name][round_significant(tray.block[index], 4), correct] += 1
    return counts
