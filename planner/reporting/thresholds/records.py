"""Converts threshold results into records, which are both JSON objects and CSV rows. `columns` lists their keys."""

import math
from collections.abc import Iterable, Iterator

from planner.analysis.kit_steps import StepInterval, find_staircase_scores
from planner.analysis.selection import Selection
from planner.analysis.thresholds.flags import SessionFlag
from planner.analysis.thresholds.odorant import OdorantResult
from planner.analysis.thresholds.panellists import PanellistResult
from planner.analysis.thresholds.withheld import WithheldSelection
from planner.domain.trial import Trial
from planner.inference.estimates import Estimate, Interval
from planner.inference.person_summaries import ClassicalFit
from planner.reporting.export import Record
from planner.reporting.thresholds.columns import (
    GROUP_COLUMNS,
    KIT_PANELLIST_COLUMNS,
    ODOUR_ACTIVITY_COLUMNS,
    PANELLIST_COLUMNS,
    STEP_COLUMNS,
    VISIT_COLUMNS,
    ExtraPanelColumns,
)
from planner.reporting.thresholds.kit_steps import build_kit_fields, build_step_fields
from planner.reporting.value_formats import LadderEnds, classify_concentration


def build_odorant_fields(result: OdorantResult) -> Record:
    """Return the fields that identify the odorant and the threshold's definition."""
    return {"odorant": result.name, "unit": result.odorant.unit, "definition": result.definition.name}


def build_panellist_record(result: OdorantResult, person: PanellistResult) -> Record:
    """Return the `PANELLIST_COLUMNS` of `person`."""
    ends = result.odorant.ends
    record = {
        **_build_unfitted_panellist_record(result.selection, person.name),
        **build_odorant_fields(result),
        **_build_full_estimate_fields(person.estimate, ends),
        **add_prefix("own_", _build_full_estimate_fields(person.unpooled_estimate, ends)),
        **_build_interval_fields("width", person.width),
        **_build_interval_fields("lapse", person.lapse),
        **_build_interval_fields("day_to_day_sd", person.day_sd),
        **add_prefix("ml_", _build_ml_fields(person.free_fit, ends)),
        **add_prefix("ml_fixed_", _build_ml_fields(person.fixed_fit, ends)),
        "flags": person.flags,
        "favoured_position": person.favoured_position,
        "limit": result.limit,
        "verdict": person.verdict and person.verdict.outcome,
        "careless_chance": person.careless_probability,
        "off_days": person.off_days,
        **build_kit_fields(result.odorant, person.estimate, person.staircase_score),
    }
    if visit := person.visit_estimate:
        steps = StepInterval.from_estimate(result.odorant, visit)
        record |= zip(VISIT_COLUMNS, (visit.threshold, visit.lower, visit.upper, visit.range, *steps), strict=True)
    if change := person.change:
        record |= {
            "changed_session": change.ordinal,
            "changed_date": change.date or None,
            "changed_chance": change.probability,
            **add_prefix("earlier_", _build_estimate_fields(change.previous_estimate, ends)),
        }
    if session := person.precise_session:
        record |= {"day_session": session.ordinal, **add_prefix("day_", _build_estimate_fields(session.estimate, ends))}
    return record


def build_withheld_panellist_records(withheld: WithheldSelection) -> list[Record]:
    """Return the `PANELLIST_COLUMNS` of each panellist in `withheld`, with None for every estimate."""
    return [
        _build_unfitted_panellist_record(withheld.selection, name) | {"flags": [withheld.flag]}
        for name in withheld.selection.trials_by_panellist
    ]


def build_group_record(result: OdorantResult) -> Record:
    """Return the `GROUP_COLUMNS` of `result`."""
    population, effects = result.population, result.nuisance_effects
    has_sd = len(result.panellists) > 1
    return {
        **_build_unfitted_group_record(result.selection),
        **build_odorant_fields(result),
        **_build_threshold_fields(population.median, result.odorant.ends),
        "log10_sd": population.group.log10_sd if has_sd else None,
        "log10_sd_is_lower_bound": population.group.log10_sd_is_lower_bound if has_sd else None,
        "above": population.group.above,
        "below": population.group.below,
        **_build_interval_fields("share_above", population.proportion_above),
        "kinds": len(population.subpopulations),
        **_build_interval_fields("carry_over", effects.carry_over),
        "carry_over_chance": effects.carry_over_probability,
        **_build_interval_fields("careless_share", effects.careless_proportion),
        "off_days": sum(len(person.off_days) for person in result.panellists) if result.can_count_off_days else None,
        **build_step_fields(result.odorant, *population.median),
    }


def build_withheld_group_record(withheld: WithheldSelection) -> Record:
    """Return the `GROUP_COLUMNS` of `withheld`, with None for every estimate."""
    return _build_unfitted_group_record(withheld.selection) | {"warning": withheld.reason}


def build_concentration_record(result: OdorantResult) -> Record | None:
    """Return the estimates at the requested concentration, or None if none was requested."""
    if (point := result.population.at_concentration) is None:
        return None
    return {
        "concentration": point.concentration,
        "range": point.range,
        **_build_interval_fields("share", point.proportion),
        **_build_odour_activity_fields(result, result.population.median),
    }


def build_percentile_records(result: OdorantResult) -> list[Record]:
    """Return a record for each percentile of the population."""
    return [
        {
            "percent": int(percent) if percent == int(percent) else percent,
            **_build_threshold_fields(level, result.odorant.ends),
        }
        for percent, level in result.population.percentiles.items()
    ]


def build_component_records(result: OdorantResult) -> list[Record]:
    """Return a record for each subpopulation."""
    return [
        _build_interval_fields("share", subpopulation.proportion)
        | _build_threshold_fields(subpopulation.threshold, result.odorant.ends)
        | _build_odour_activity_fields(result, subpopulation.threshold)
        for subpopulation in result.population.subpopulations
    ]


def build_session_records(result: OdorantResult) -> list[Record]:
    """Return a record for each session of the detailed panellist."""
    return [
        {
            "sitting": session.ordinal,
            "cohort": session.cohort,
            "session": session.session,
            "date": session.date or None,
            "trials": session.trial_count,
            "correct": session.correct_count,
            **_build_estimate_fields(session.estimate, result.odorant.ends),
            "off_day": session.ordinal in result.detail.panellist.off_days,
            **build_kit_fields(result.odorant, session.estimate, session.staircase_score),
        }
        for session in result.detail.sessions
    ]


def build_history_records(result: OdorantResult) -> list[Record]:
    """Return the detailed panellist's cumulative estimate after each number of sessions."""
    chart = result.detail.panellist.chart
    assert chart
    return [
        {"sessions": session_count, **_build_estimate_fields(estimate, result.odorant.ends)}
        for session_count, estimate in chart.history.items()
    ]


def build_session_flag_records(flags: Iterable[SessionFlag]) -> list[Record]:
    """Return a record for each of `flags`."""
    return [
        {
            "cohort": flag.cohort,
            "session": flag.session,
            "flag": flag.flag,
            "correct": flag.correct_count,
            "trials": flag.trial_count,
        }
        for flag in flags
    ]


def iter_trial_rows(
    selection: Selection, extra_columns: ExtraPanelColumns, has_kit: bool
) -> Iterator[tuple[object, ...]]:
    """Yield each trial's `TRIAL_COLUMNS`, its `KIT_TRIAL_COLUMNS` if `has_kit`, and `extra_columns`, as a tuple."""
    odorant, scores = selection.odorant, find_staircase_scores(selection.odorant, selection.selected_trials)
    kit_cells: tuple[float | None, ...] = (None, None) if has_kit else ()
    for panellist, trials in selection.trials_by_panellist.items():
        extra_cells = extra_columns.get_cells(panellist).values()
        for trial in trials:
            if odorant.kit:
                kit_cells = odorant.convert_to_step(trial.concentration), scores.get(trial.panellist_session_key)
            yield (
                trial.panellist,
                trial.cohort,
                trial.odorant,
                trial.session,
                trial.trial,
                trial.concentration,
                trial.unit,
                trial.protocol,
                trial.correct,
                math.log10(trial.concentration),
                selection.session_ordinals[trial.panellist_session_key] or None,
                trial.target_position,
                trial.chosen_position,
                trial.date,
                *kit_cells,
                *extra_cells,
            )


def add_prefix(prefix: str, record: Record) -> Record:
    """Return `record` with `prefix` before each key."""
    return {prefix + key: value for key, value in record.items()}


def _build_unfitted_panellist_record(selection: Selection, panellist: str) -> Record:
    """Return all `PANELLIST_COLUMNS` in order, with None in those that need a fit."""
    answered = [trial for trial in selection.trials_by_panellist[panellist] if trial.correct is not None]
    return {
        **dict.fromkeys(PANELLIST_COLUMNS + (KIT_PANELLIST_COLUMNS if selection.odorant.kit else ())),
        "panellist": panellist,
        "cohort": selection.cohort_by_panellist[panellist],
        "odorant": selection.odorant_name,
        "unit": selection.odorant.unit,
        "sessions": len({(trial.cohort, trial.session) for trial in answered}),
        "trials": len(answered),
        **_build_date_fields(answered),
    }


def _build_unfitted_group_record(selection: Selection) -> Record:
    """Return all `GROUP_COLUMNS` in order, with None in those that need a fit."""
    return {
        **dict.fromkeys(GROUP_COLUMNS + (STEP_COLUMNS if selection.odorant.kit else ())),
        "odorant": selection.odorant_name,
        "unit": selection.odorant.unit,
        "people": len(selection.trials_by_panellist),
        "period": selection.period.name or None,
        **_build_date_fields(trial for trial in selection.selected_trials if trial.correct is not None),
    }


def _build_date_fields(trials: Iterable[Trial]) -> Record:
    dates = {trial.date for trial in trials} - {""}
    return {"first_date": min(dates, default=None), "last_date": max(dates, default=None)}


def _build_interval_fields(name: str, interval: Interval | None) -> Record:
    value, lower, upper = interval or (None, None, None)
    return {name: value, f"{name}_lower": lower, f"{name}_upper": upper}


def _build_threshold_fields(threshold: Interval, ends: LadderEnds) -> Record:
    return {
        "threshold": threshold.value,
        "lower": threshold.lower,
        "upper": threshold.upper,
        "range": classify_concentration(threshold.value, ends),
        "lower_range": classify_concentration(threshold.lower, ends),
        "upper_range": classify_concentration(threshold.upper, ends),
    }


def _build_estimate_fields(estimate: Estimate, ends: LadderEnds) -> Record:
    # An estimate's range is that of its posterior median, which can differ from that of its point value.
    interval = Interval(estimate.threshold, estimate.lower, estimate.upper)
    return _build_threshold_fields(interval, ends) | {"range": estimate.range}


def _build_full_estimate_fields(estimate: Estimate, ends: LadderEnds) -> Record:
    fields = _build_estimate_fields(estimate, ends)
    return fields | {"median": estimate.median, "mode": estimate.mode, "log10_sd": estimate.log10_sd}


def _build_ml_fields(fit: ClassicalFit, ends: LadderEnds) -> Record:
    return {
        "threshold": fit.threshold,
        "width": fit.width,
        "status": f"no fit: {fit.failure_reason}" if fit.failure_reason else "ok",
        "range": fit.threshold and classify_concentration(fit.threshold, ends),
    }


def _build_odour_activity_fields(result: OdorantResult, threshold: Interval) -> Record:
    """Return the `ODOUR_ACTIVITY_COLUMNS` for `threshold`. A value's range is 'above' if its threshold's is 'below'."""
    if (point := result.population.at_concentration) is None:
        return dict.fromkeys(ODOUR_ACTIVITY_COLUMNS)
    lowest, highest = result.odorant.ends
    activity_ends = point.concentration / highest, point.concentration / lowest
    fields = _build_threshold_fields(point.compute_odour_activity(threshold), activity_ends)
    return dict(zip(ODOUR_ACTIVITY_COLUMNS, fields.values(), strict=True))
