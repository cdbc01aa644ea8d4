"""`StudyIndex`: the lookups in one snapshot of a study that requests need, each built on first use."""

from functools import cached_property, lru_cache

from planner.domain.live_session import SessionHeader
from planner.domain.plan import Plan, Tray
from planner.domain.trial import SessionKey, Trial
from planner.errors import NotFoundError
from planner.services.live_session.session import LiveSession, rebuild_session
from planner.storage.repository import Study


class StudyIndex:
    """The plans, trays and stored live sessions of `study`, by their ids."""

    def __init__(self, study: Study) -> None:
        self.study = study

    @cached_property
    def plans(self) -> dict[str, Plan]:
        """Every plan, even a replaced one, under the session number in which it is stored."""
        study = self.study
        return {
            plan.id: plan for plans in (study.plans_by_directory, study.plans_by_session) for plan in plans.values()
        }

    @cached_property
    def headers_by_tray(self) -> dict[tuple[str, int | None], SessionHeader]:
        """The unfinished sessions of plans, by plan id and tray number."""
        headers = self.study.unfinished_headers.values()
        return {(header.plan_id, header.tray): header for header in headers if header.plan_id}

    @cached_property
    def first_live_trials(self) -> dict[str, Trial]:
        """One trial of each stored live session, by its id."""
        return {trial.live_session_id: trial for trial in reversed(self.study.trials) if trial.live_session_id}

    def get_plan(self, plan_id: str) -> Plan:
        """Return the plan `plan_id`, or raise `NotFoundError`."""
        if (plan := self.plans.get(plan_id)) is None:
            raise NotFoundError("The study has no such plan. It may have been deleted.", "unknown_plan", plan=plan_id)
        return plan

    def get_tray(self, plan: Plan, number: int) -> Tray:
        """Return the tray `number` of `plan`, or raise `NotFoundError`."""
        if (tray := next((tray for tray in plan.trays if tray.number == number), None)) is None:
            raise NotFoundError(f"Plan {plan.id} has no tray {number}.", "unknown_tray", tray=number)
        return tray

    def is_tray_open(self, plan: Plan, tray: Tray) -> bool:
        """Return whether `tray` of `plan` accepts a session. A walk-in's tray does after the main sheet is stored."""
        study = self.study
        if tray.walk_in_number:
            return study.is_current_plan(plan) and plan.id not in study.audit_state.closed_plan_ids
        return study.is_plan_open(plan)

    def list_sitting_trials(self, source: SessionHeader | Trial) -> list[Trial]:
        """Return the stored trials of the panellist of `source` in its session."""
        trials = self.study.trials_by_session.get(SessionKey(source.cohort, source.odorant, source.session), ())
        return [trial for trial in trials if trial.panellist == source.panellist]

    def find_tray_session(self, plan: Plan, number: int | None) -> LiveSession | None:
        """Return the stored session on the tray `number` of `plan`, from a screen or from paper; or None."""
        trials = self.study.trials_by_session.get(plan.key, ()) if self.study.is_current_plan(plan) else ()
        if not (on_tray := [trial for trial in trials if trial.tray == number]):
            return None
        trial = min(on_tray, key=lambda trial: (trial.excluded, not trial.live_session_id))
        return rebuild_session(trial.live_session_id or f"{plan.id}-{number}", self.list_sitting_trials(trial), plan)

    def find_stored_session(self, session_id: str) -> LiveSession | None:
        """Return the stored session `session_id`, or None. The id of a tray that was answered on paper is PLAN-TRAY."""
        if trial := self.first_live_trials.get(session_id):
            plan = self.study.plans_by_session.get(trial.session_key) if trial.tray else None
            return rebuild_session(session_id, self.list_sitting_trials(trial), plan)
        plan_id, _, number = session_id.rpartition("-")
        if (plan := self.plans.get(plan_id)) and number.isdecimal() and len(number) < 7:
            return self.find_tray_session(plan, int(number))
        return None


@lru_cache(maxsize=1)
def get_index(study: Study) -> StudyIndex:
    """Return the index of `study`."""
    return StudyIndex(study)
