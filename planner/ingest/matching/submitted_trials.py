"""Session matching for trials that a program submits directly. They name their session, so this validates them."""

import datetime
import math
from collections import defaultdict
from collections.abc import Sequence

from planner.domain import units
from planner.domain.concentration_corrections import apply_corrections
from planner.domain.plan import Plan, format_session_label
from planner.domain.protocols import GUESS_RATES
from planner.domain.trial import PanellistSessionKey, SessionKey, Trial
from planner.errors import ConflictError, InvalidInputError, LimitExceededError, NotFoundError
from planner.formatting import format_concentration
from planner.ingest import limits
from planner.ingest.comparison import SourceRow
from planner.ingest.matching.plans import PlanAnswer, PlanAssignments, TrayIndex, assign_plans
from planner.ingest.matching.responses import MatchedSource, SittingResponses
from planner.ingest.matching.scoring import describe_out_of_range, get_planned_concentration
from planner.storage.layout import PANEL_FILE
from planner.storage.repository import Study
from planner.tabular import dates
from planner.tabular.problems import ProblemCollector

# The largest session or trial number that a cohort file can hold.
_MAX_NUMBER = 999_999


def match_trials(
    study: Study, trials: Sequence[Trial], source: str, may_amend: bool, problems: ProblemCollector
) -> tuple[MatchedSource, PlanAssignments]:
    """Return `trials` as responses from `source`, and the sessions of the plans that they name.

    An invalid trial goes to `problems`, with its position in `trials` (from 1) as the line.
    """
    rows = []
    for line, trial in enumerate(trials, 1):
        try:
            rows.append(SourceRow(line, _normalize_trial(study, trial)))
        except ValueError as error:
            problems.add_problem(source, line, error)
    answers = (
        PlanAnswer(trial.plan_id, trial.panellist, trial.tray, trial.trial, None, trial.correct, trial.date)
        for _, trial in rows
        if trial.plan_id
    )
    plans = assign_plans(study, answers, None, may_amend)
    groups: defaultdict[PanellistSessionKey, list[SourceRow]] = defaultdict(list)
    for line, trial in rows:
        trial = trial._replace(session=plans.get_session(trial.plan_id, trial.session))
        groups[trial.panellist_session_key].append(SourceRow(line, trial))
    trays = TrayIndex(study)
    sittings = [_build_responses(study, group, source, trays, plans, problems) for _, group in sorted(groups.items())]
    return MatchedSource(sittings), plans


def _normalize_trial(study: Study, trial: Trial) -> Trial:
    """Return `trial` with the study's spellings and unit, and without the fields that only storage may set."""
    panellist = study.panellist_names.find_name(trial.panellist)
    if panellist is None:
        raise NotFoundError(
            f"'{trial.panellist}' is not in {PANEL_FILE}", "unknown_panellist", panellist=trial.panellist
        )
    cohort, odorant = study.resolve_cohort(trial.cohort), study.settings.resolve_odorant_name(trial.odorant)
    unit = study.settings.odorants[odorant].unit
    for name, number in (("session", trial.session), ("trial", trial.trial)):
        if not isinstance(number, int) or not 1 <= number <= _MAX_NUMBER:
            raise InvalidInputError(
                f"{name} must be an integer from 1 to {_MAX_NUMBER:,}", "invalid_integer", field=name
            )
    if not (math.isfinite(trial.concentration) and trial.concentration > 0):
        raise InvalidInputError("concentration must be a finite number above zero", "invalid_concentration")
    if units.get_conversion_factor(trial.unit, unit) is None:
        raise InvalidInputError(
            f"unit '{trial.unit}' cannot be converted to {unit}", "inconvertible_unit", unit=trial.unit
        )
    if trial.protocol not in GUESS_RATES:
        raise InvalidInputError(f"protocol '{trial.protocol}' is unknown", "unknown_protocol", protocol=trial.protocol)
    if trial.correct not in (True, False, None):
        raise InvalidInputError("correct must be True, False or None", "invalid_response")
    if trial.date and dates.parse_date_candidates(trial.date) != (trial.date,):
        raise InvalidInputError(f"date '{trial.date}' is not a valid YYYY-MM-DD", "invalid_date", date=trial.date)
    if trial.date > dates.get_latest_valid_date():
        raise InvalidInputError(f"date {trial.date} is in the future", "future_date", date=trial.date)
    if trial.response_seconds is not None and not 0 <= trial.response_seconds < 1e12:
        raise InvalidInputError("response_seconds must be a finite number, at least zero", "invalid_seconds")
    normalized = Trial(
        panellist,
        cohort,
        odorant,
        trial.session,
        trial.trial,
        units.convert_concentration(trial.concentration, trial.unit, unit),
        unit,
        trial.protocol,
        None if trial.correct is None else bool(trial.correct),
        trial.excluded,
        target_position=trial.target_position,
        chosen_position=trial.chosen_position,
        tray=trial.tray,
        date=trial.date,
        plan_id=trial.plan_id.casefold(),
    ).copy_live_fields(trial._replace(response_seconds=trial.response_seconds and round(trial.response_seconds, 2)))
    if trial.procedure and trial.nominal_concentration:
        nominal = units.convert_concentration(trial.nominal_concentration, trial.unit, unit)
        return normalized._replace(nominal_concentration=nominal, is_amended_individually=True)
    return normalized


def _build_responses(
    study: Study,
    rows: list[SourceRow],
    source: str,
    trays: TrayIndex,
    plans: PlanAssignments,
    problems: ProblemCollector,
) -> SittingResponses:
    """Return the valid `rows` of one sitting, at the concentrations that were actually served."""
    first = rows[0].trial
    key, plan = first.session_key, study.plans_by_session.get(first.session_key)
    if len(rows) > limits.MAX_SESSION_TRIALS:
        message = f"{source}: {first.panellist} has over {limits.MAX_SESSION_TRIALS:,} trials in one session."
        raise LimitExceededError(message, "too_many_session_trials", limit=limits.MAX_SESSION_TRIALS)
    actual_concentrations = study.get_actual_concentrations(key, first.unit)
    today = datetime.date.today().isoformat()
    valid_rows = []
    for line, trial in rows:
        try:
            if trial.tray is not None or trial.plan_id:
                trial = _apply_plan(trial, _require_plan(plan, trial.plan_id, key), trays)
            # A live session was within the range when it started, which may have been edited since.
            elif not (trial.procedure or study.settings.odorants[key.odorant].is_near_range(trial.concentration)):
                message = describe_out_of_range(trial.concentration, key.odorant, study)
                raise InvalidInputError(message, "concentration_out_of_range", concentration=trial.concentration)
            _validate_positions(trial)
        except ValueError as error:
            problems.add_problem(source, line, error)
            continue
        trial = trial._replace(date=trial.date or today, plan_id="")
        if not trial.is_amended_individually:
            trial = apply_corrections(trial, actual_concentrations)
        valid_rows.append(SourceRow(line, trial))
    planned_tray = trays.get_tray(first.panellist, key)
    plan_id = plan.id if plan and (first.tray or first.plan_id) else ""
    return SittingResponses(
        source=source,
        panellist=first.panellist,
        key=key,
        rows=valid_rows,
        is_absent=not first.procedure and all(trial.correct is None for _, trial in rows),
        date=first.date,
        planned_tray=planned_tray.number if planned_tray else None,
        plan_id=plan_id,
        is_plan_adopted=plan_id in plans.adopted_ids,
        # A missing answer is like an empty cell: it never removes a stored one.
        skip_markers=[""] * len(valid_rows),
    )


def _require_plan(plan: Plan | None, plan_id: str, key: SessionKey) -> Plan:
    """Return `plan`, that of the session `key`. Raise NotFoundError if it is None or lacks a non-empty `plan_id`."""
    if plan is None or plan_id not in ("", plan.id):
        description = f"plan '{plan_id}'" if plan_id else "plan"
        raise NotFoundError(f"{format_session_label(*key)} has no {description}", "unknown_plan", plan=plan_id)
    return plan


def _apply_plan(trial: Trial, plan: Plan, trays: TrayIndex) -> Trial:
    """Return `trial` with the tray, concentration and target in `plan`. Raise a UserError if it contradicts them."""
    if trial.tray is None:
        tray = trays.get_tray(trial.panellist, plan.key)
    else:
        tray = next((tray for tray in plan.trays if tray.number == trial.tray), None)
    if tray is None:
        message = (
            f"the plan for {plan.label} has no tray {f'for {trial.panellist}' if trial.tray is None else trial.tray}"
        )
        raise NotFoundError(message, "unknown_tray", tray=trial.tray)
    if plan.has_rack:
        if (rack_set := next((item for item in plan.rack_sets if item.number == trial.rack_set), None)) is None:
            raise NotFoundError(f"the rack for {plan.label} has no set {trial.rack_set}", "unknown_rack_set")
        block = trays.convert_concentrations(plan, [rack_set.concentration])
        concentration, target = get_planned_concentration(1, block, plan, trial.unit), rack_set.target_position
    else:
        block = trays.convert_concentrations(plan, tray.block)
        concentration = get_planned_concentration(trial.trial, block, plan, trial.unit)
        target = tray.target_positions[trial.trial - 1]
    is_planned = units.match_planned_concentration(trial.entered_concentration, [concentration]) is not None
    if not is_planned or trial.protocol != plan.protocol or trial.target_position not in (None, target):
        raise ConflictError(
            f"trial {trial.trial} of tray {tray.number} was planned as {plan.protocol} at "
            f"{format_concentration(concentration)} {trial.unit}, with target_position {target}",
            "trial_contradicts_plan",
            trial=trial.trial,
        )
    trial = trial._replace(target_position=target, tray=tray.number)
    if trial.nominal_concentration:
        return trial._replace(nominal_concentration=concentration)
    return trial._replace(concentration=concentration)


def _validate_positions(trial: Trial) -> None:
    """Raise InvalidInputError if a position of `trial` is impossible under its protocol, or contradicts `correct`."""
    glass_count = round(1 / GUESS_RATES[trial.protocol])
    target, chosen = trial.target_position, trial.chosen_position
    if any(position is not None and position not in range(1, glass_count + 1) for position in (target, chosen)):
        raise InvalidInputError(
            f"target_position and chosen_position must be from 1 to {glass_count}", "invalid_position"
        )
    if chosen is not None and (target is None or trial.correct != (chosen == target)):
        message = "with a chosen_position, correct must say whether it equals target_position"
        raise InvalidInputError(message, "inconsistent_answer")
