"""Selects the trials that a report covers, and finds the plans from which they were served."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from planner.analysis.kit_steps import find_staircase_scores
from planner.analysis.periods import Period, enumerate_panellist_sessions
from planner.config.settings import Odorant
from planner.domain import units
from planner.domain.live_session import KIT, RACK, STAIRCASE
from planner.domain.plan import Plan
from planner.domain.trial import PanellistSessionKey, Trial
from planner.storage.repository import Study


@dataclass(frozen=True)
class Selection:
    """The trials of one odorant in one period, for one cohort or for all. Excluded trials are never part of it."""

    odorant_name: str
    odorant: Odorant
    period: Period
    # Every cohort's trials in the period, because all of them inform the priors.
    period_trials: list[Trial]
    # The selected panellists who have answered, in the panel's order.
    trials_by_panellist: dict[str, list[Trial]]
    # Their current cohorts.
    cohort_by_panellist: dict[str, str]
    # Each session's position among its panellist's sessions over the whole study, from 1.
    session_ordinals: dict[PanellistSessionKey, int]
    # The selected panellists without an answer in the period.
    untested_panellists: list[str]
    excluded_trial_count: int
    # The individual sessions that were left out because the period has dates and they have none.
    undated_session_count: int

    @property
    def selected_trials(self) -> list[Trial]:
        """The trials of the selected panellists."""
        return [trial for trials in self.trials_by_panellist.values() for trial in trials]


def select_answers(study: Study, odorant_name: str, cohort: str | None, period: Period) -> Selection:
    """Return the trials of `odorant_name` in `period`, for the current members of `cohort`, or for everyone if None."""

    def is_in_cohort(trial: Trial) -> bool:
        return cohort in (None, get_current_cohort(study, [trial]))

    all_trials = study.get_included_trials(odorant_name)
    period_trials = period.select_answers(study, odorant_name)
    trials_by_panellist = group_trials_by_panellist(study, period_trials, cohort)
    undated_trials = [trial for trial in all_trials if not trial.date and period.has_dates]
    return Selection(
        odorant_name=odorant_name,
        odorant=study.settings.odorants[odorant_name],
        period=period,
        period_trials=period_trials,
        trials_by_panellist=trials_by_panellist,
        cohort_by_panellist={name: get_current_cohort(study, trials) for name, trials in trials_by_panellist.items()},
        session_ordinals={
            trials[0].panellist_session_key: ordinal for ordinal, trials in enumerate_panellist_sessions(all_trials)
        },
        untested_panellists=[
            name
            for name, current_cohort in study.cohort_by_panellist.items()
            if cohort in (None, current_cohort)
            and name not in trials_by_panellist
            and name not in study.excluded_panellists
        ],
        excluded_trial_count=sum(map(is_in_cohort, period.select_excluded_trials(study, odorant_name))),
        undated_session_count=len({trial.panellist_session_key for trial in undated_trials if is_in_cohort(trial)}),
    )


def select_evenly_spaced(names: Sequence[str], max_count: int) -> list[str]:
    """Return up to `max_count` of `names`, at even intervals and in order."""
    count = min(max_count, len(names))
    return [names[index * len(names) // count] for index in range(count)]


def get_main_protocol(trials: Iterable[Trial]) -> str:
    """Return the most frequent protocol among `trials`. A tie goes to the first in alphabetical order."""
    counts = Counter(trial.protocol for trial in trials)
    return max(sorted(counts), key=counts.__getitem__)


def get_current_cohort(study: Study, trials: list[Trial]) -> str:
    """Return the cohort of the panellist who sat `trials`: the one in the panel, or else that of their last trial."""
    return study.cohort_by_panellist.get(trials[-1].panellist, trials[-1].cohort)


def group_trials_by_panellist(study: Study, trials: list[Trial], cohort: str | None) -> dict[str, list[Trial]]:
    """Return the `trials` (sorted by panellist) of each member of `cohort` who has answered, in the panel's order."""
    groups = {name: list(group) for name, group in groupby(trials, lambda trial: trial.panellist)}
    return {
        name: groups[name]
        for name in dict.fromkeys([*study.cohort_by_panellist, *groups])
        if any(trial.correct is not None for trial in groups.get(name, []))
        and cohort in (None, get_current_cohort(study, groups[name]))
    }


def find_planned_sessions(study: Study, odorant_name: str) -> dict[PanellistSessionKey, Plan]:
    """Return the plan of each individual session of `odorant_name` in which the panellist sat a planned block.

    For a plan with a rack, any of the rack's sets count as the block.
    """
    plans: dict[PanellistSessionKey, Plan] = {}
    for session_key, plan in study.plans_by_session.items():
        if plan.odorant != odorant_name:
            continue
        trials_by_key: dict[PanellistSessionKey, list[Trial]] = {}
        for trial in study.trials_by_session.get(session_key, []):
            trials_by_key.setdefault(trial.panellist_session_key, []).append(trial)
        rack = [rack_set.concentration for rack_set in plan.rack_sets]
        blocks_by_tray = {tray.number: tray.block or rack for tray in plan.trays}
        blocks_by_panellist = {study.normalize_panellist(tray.panellist): tray.block or rack for tray in plan.trays}
        for key, trials in trials_by_key.items():
            tray_number = next((trial.tray for trial in trials if trial.tray), None)
            block = blocks_by_tray.get(tray_number) if tray_number else blocks_by_panellist.get(key.panellist)
            if block and _is_planned_block(trials, block, plan):
                plans[key] = plan
    return plans


def find_adaptive_sessions(study: Study, odorant_name: str) -> set[PanellistSessionKey]:
    """Return the individual sessions of `odorant_name` that followed an adaptive plan, a live choice or a staircase."""
    trials = study.get_included_trials(odorant_name)
    return {
        *(key for key, plan in find_planned_sessions(study, odorant_name).items() if plan.block_method != "astm"),
        *(trial.panellist_session_key for trial in trials if trial.procedure in (KIT, RACK, STAIRCASE)),
        *find_staircase_scores(study.settings.odorants[odorant_name], trials),
    }


def _is_planned_block(trials: list[Trial], block: list[float], plan: Plan) -> bool:
    """Return whether one panellist's `trials` are the `block` that `plan` gave them.

    An entry sheet identifies its plan, so it may be incomplete. Any other table must hold exactly the block. Every
    session of a fixed series does, so such a table must also not predate the plan.
    """
    if not any(trial.tray or trial.plan_id for trial in trials):
        predates_plan = any(trial.date and trial.date < plan.issue_date for trial in trials)
        if len(trials) != len(block) or (plan.block_method == "astm" and predates_plan):
            return False
    entered = (
        trial.entered_concentration * (units.get_conversion_factor(trial.unit, plan.unit) or 0) for trial in trials
    )
    matched = (
        next((planned for planned in block if units.is_same_concentration(value, planned)), None) for value in entered
    )
    return Counter(matched) <= Counter(block)
