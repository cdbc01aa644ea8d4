"""`LiveSession`: one panellist's session in memory, read from its journal or rebuilt from its stored trials."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from planner.bench.trays import get_glasses_per_trial
from planner.config.settings import Odorant, SessionMode
from planner.domain import live_session, units
from planner.domain.live_session import CompletedTrial, JournalState, Presentation, Response, SessionHeader
from planner.domain.plan import Plan
from planner.domain.trial import Trial
from planner.errors import ConflictError
from planner.inference.psychometric.sequential import PersonPosterior
from planner.services.live_session.rack_allocator import get_remaining_seconds
from planner.storage.layout import SETTINGS_FILE
from planner.storage.live_files import Journal
from planner.storage.repository import Study

_MODES = {live_session.TABLET: SessionMode.TRAYS, live_session.RACK: SessionMode.RACK}


@dataclass
class LiveSession:
    """A session's `header` and `journal`. Only the thread that holds the session's lock may change it."""

    header: SessionHeader
    journal: Journal
    # None with a kit, and if the plan has been deleted.
    plan: Plan | None
    # The session's rows in the cohort's file; empty until it is stored.
    stored_trials: Sequence[Trial] = ()
    # Why the last attempt to store it failed.
    storage_error: str = ""
    # The posterior after the answered trials `posterior_trials`.
    posterior: PersonPosterior | None = None
    posterior_trials: list[CompletedTrial] = field(default_factory=list)

    @property
    def state(self) -> JournalState:
        return self.journal.state

    @property
    def mode(self) -> SessionMode:
        return _MODES.get(self.header.procedure, SessionMode.KIT)

    def get_wait_seconds(self, now: float) -> float:
        """Return the remainder at `now` of the pause after the last answer. A skipped trial starts no pause."""
        answered = self.state.answered
        return get_remaining_seconds(answered[-1].response.time, self.header.pause_seconds, now) if answered else 0.0

    def get_activity_time(self) -> float:
        """Return the time of the last response, or else of the start."""
        return self.state.completed[-1].response.time if self.state.completed else self.header.start_time

    def get_odorant(self, study: Study) -> Odorant:
        """Return the session's odorant in `study`. Raise `ConflictError` if an edit has made it unusable."""
        name, unit = self.header.odorant, self.header.unit
        odorant = study.settings.odorants.get(name)
        if odorant is None or units.get_conversion_factor(unit, odorant.unit) is None:
            raise ConflictError(
                f"{SETTINGS_FILE} no longer has this session's odorant, or has it in another unit. Restore it.",
                "session_odorant_changed",
                odorant=name,
                unit=unit,
            )
        return odorant

    def convert_to_configured_unit(self, study: Study, concentration: float) -> float:
        """Return `concentration`, which is in the session's unit, in that of its odorant in `study`."""
        unit = self.get_odorant(study).unit
        if unit == self.header.unit:
            return concentration
        return units.convert_concentration(concentration, self.header.unit, unit)

    def convert_to_step(self, study: Study, concentration: float) -> float:
        """Return `concentration` as a step of the kit that the session started with, or else of the ladder."""
        odorant, levels = self.get_odorant(study), self.header.levels
        if concentration in levels:
            return len(levels) - levels.index(concentration)
        if levels:
            return replace(odorant, levels=levels).convert_to_step(concentration)
        step = round(odorant.convert_to_step(self.convert_to_configured_unit(study, concentration)), 6)
        return int(step) if step.is_integer() else step


def list_position_codes(protocol: str) -> tuple[str, ...]:
    """Return the codes of a kit's samples under `protocol`, which are their positions."""
    return tuple(str(position) for position in range(1, get_glasses_per_trial(protocol) + 1))


def get_planned_presentation(
    plan: Plan, tray_number: int | None, trial: int, set_number: int | None, time: float
) -> Presentation | None:
    """Return `trial` of `tray_number`, or of the rack's `set_number`, as `plan` has it; None if it has no such one."""
    if plan.has_rack:
        if rack_set := next((item for item in plan.rack_sets if item.number == set_number), None):
            codes, target = tuple(map(str, rack_set.codes)), rack_set.target_position
            return Presentation(trial, time, rack_set.concentration, codes, target, rack_set.odd_is_blank, set_number)
    elif tray := next((item for item in plan.trays if item.number == tray_number and trial <= len(item.block)), None):
        index = trial - 1
        codes, target = tuple(map(str, tray.codes[index])), tray.target_positions[index]
        return Presentation(trial, time, tray.block[index], codes, target, any(tray.odd_is_blank[index:trial]))
    return None


def rebuild_session(session_id: str, trials: Sequence[Trial], plan: Plan | None) -> LiveSession:
    """Return the finished session `session_id` from its stored `trials`, which are of `plan` or of a kit."""
    trials = sorted(trials, key=lambda trial: trial.trial)
    first = trials[0]
    procedure = next(filter(None, (trial.procedure for trial in trials)), live_session.TABLET)
    trial_count = plan.trial_count if plan else len(trials)
    header = SessionHeader(
        session_id, *first.panellist_session_key, procedure, first.unit, first.protocol, first.date, 0, trial_count
    )._replace(plan_id=plan.id if plan else "", tray=first.tray)
    completed = []
    for trial in trials:
        planned = plan and get_planned_presentation(plan, trial.tray, trial.trial, trial.rack_set, 0)
        codes = planned.codes if planned else list_position_codes(trial.protocol)
        presentation = Presentation(trial.trial, 0, trial.entered_concentration, codes, trial.target_position or 1)
        delivered = trial.concentration if trial.nominal_concentration else None
        response = Response(trial.trial, 0, trial.correct, trial.chosen_position, delivered, trial.response_seconds)
        completed.append(CompletedTrial(presentation, response))
    return LiveSession(header, Journal(JournalState(tuple(completed), is_finished=True), 0), plan, trials)
