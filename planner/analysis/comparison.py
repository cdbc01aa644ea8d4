"""Compares thresholds between odorants, periods or groups of panellists, or regresses them on a covariate."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from planner.analysis.comparison_results import Arm, Comparison, Ratio
from planner.analysis.guessing_checks import describe_invalid_answers
from planner.analysis.negative_trend import describe_negative_trend, has_negative_trend
from planner.analysis.panel_columns import PanelColumn
from planner.analysis.panel_fits import fit_trials, group_sessions_by_panellist
from planner.analysis.periods import Period
from planner.design.next_session import create_empty_fit
from planner.domain import units
from planner.domain.trial import Trial
from planner.errors import ConflictError, InvalidInputError, LimitExceededError, NotFoundError
from planner.formatting import format_count, format_list
from planner.hints import format_action_name, format_parameter
from planner.inference.regression.comparisons import (
    ComparisonArm,
    Shift,
    build_period_arms,
    estimate_proportion_difference,
    estimate_shift,
    estimate_slope,
)
from planner.storage.layout import PANEL_FILE
from planner.storage.repository import Study

MAX_ARM_COUNT = 50


class ComparisonScope(NamedTuple):
    """A filter that applies to every arm: the current members of `cohort` (everyone, if None), in `period`."""

    cohort: str | None = None
    period: Period = Period()

    def select_answers(self, study: Study, odorant: str) -> list[Trial]:
        """Return the included trials of `odorant` that pass the filter."""
        return [
            trial
            for trial in self.period.select_answers(study, odorant)
            if self.cohort in (None, study.cohort_by_panellist.get(trial.panellist, trial.cohort))
        ]

    def count_undated_sessions(self, study: Study, odorant: str) -> int:
        """Return the number of individual sessions that are left out because `period` has dates and they have none."""
        trials = ComparisonScope(self.cohort).select_answers(study, odorant) if self.period.has_dates else []
        return len({trial.panellist_session_key for trial in trials if not trial.date})

    @property
    def suffix(self) -> str:
        """The filter as a suffix for a phrase, such as ' (cohort A, sessions 1 to 4)', or "" for the whole study."""
        parts = ", ".join(filter(None, [self.cohort and f"cohort {self.cohort}", self.period.name]))
        return parts and f" ({parts})"


@dataclass(frozen=True)
class ComparisonAnalysis:
    """Everything that the comparison report shows. `subject`, such as 'wine-vs-water', goes into file names."""

    study: Study
    scope: ComparisonScope
    subject: str
    comparisons: list[Comparison]
    notes: list[str]


def compare_odorants(study: Study, odorant_names: Sequence[str], scope: ComparisonScope) -> Comparison:
    """Return the paired comparison of each of `odorant_names` with the first, within `scope`."""
    _validate_arm_count(odorant_names, "odorants")
    arms, reference_unit = [], study.settings.odorants[odorant_names[0]].unit
    for name in odorant_names:
        odorant = study.settings.odorants[name]
        if (factor := units.get_conversion_factor(odorant.unit, reference_unit)) is None:
            raise InvalidInputError(
                f"{odorant_names[0]} is in {reference_unit} and {name} in {odorant.unit}. These units do not convert, "
                "so the thresholds have no ratio. Compare odorants whose units are of one basis, such as ng/L and "
                "µg/L.",
                "incompatible_units",
                units=(reference_unit, odorant.unit),
            )
        trials = _select_valid_trials(study, name, scope)
        model = ComparisonArm.from_fit(fit_trials(study.settings, name, trials))
        arms.append(Arm(name, name, odorant, model, trials, math.log10(factor)))
    return Comparison("odorants", arms, _estimate_paired_ratios(arms, scope))


def compare_periods(study: Study, odorant_name: str, periods: Sequence[Period], scope: ComparisonScope) -> Comparison:
    """Return the paired comparison of each of `periods` with the first. All are ranges of sessions, or all of dates."""
    _validate_arm_count(periods, "periods")
    for first, second in combinations(periods, 2):
        if first.has_overlap(second):
            raise InvalidInputError(
                f"Two periods overlap ({first.name}, and {second.name}), so some answers would be compared with "
                "themselves. Give ranges that do not.",
                "overlapping_periods",
                periods=(first.name, second.name),
            )
    if periods[0].has_dates:
        periods[0].reject_if_empty(study, [odorant_name])
    odorant = study.settings.odorants[odorant_name]
    scopes = [ComparisonScope(scope.cohort, period.restrict_to_period(scope.period)) for period in periods]
    trial_sets = [_select_valid_trials(study, odorant_name, period_scope) for period_scope in scopes]
    concentrations = (trial.concentration for trials in trial_sets for trial in trials)
    grid = create_empty_fit(study.settings, odorant, concentrations).grid
    models = build_period_arms(grid, list(map(group_sessions_by_panellist, trial_sets)))
    arms = [
        Arm(period.name if period.sessions else f"the period {period.name}", odorant_name, odorant, model, trials)
        for period, model, trials in zip(periods, models, trial_sets, strict=True)
    ]
    remedy = ""
    if periods[0].sessions and not periods[0].count_per_panellist and not odorant.kit:
        remedy = (
            f"If people sat on different occasions, {format_parameter('count_per_panellist')} numbers each person's "
            "sessions from 1. "
        )
    return Comparison("periods", arms, _estimate_paired_ratios(arms, scope, remedy), periods=periods)


def compare_by_column(
    study: Study, odorant_name: str, column: PanelColumn, reference: str | None, scope: ComparisonScope
) -> Comparison:
    """Return the comparison of each group in `column` with the group `reference`, by default the first.

    For a continuous column with no `reference`, return the ratio of thresholds per unit of that covariate.
    """
    trials, odorant = _select_valid_trials(study, odorant_name, scope), study.settings.odorants[odorant_name]
    fit, header = fit_trials(study.settings, odorant_name, trials), column.header
    panellists = [name for name in fit.sessions if name in column.cells]
    missing_value_count = len(fit.sessions) - len(panellists)
    all_groups = column.group_panellists(panellists)
    groups = {value: members for value, members in all_groups.items() if members}
    error_prefix = f"{study.directory / PANEL_FILE}: among those who have answered for {odorant_name}{scope.suffix},"
    if len(groups) < 2:
        content = f"holds only '{next(iter(groups))}'" if groups else "is empty"
        message = f"{error_prefix} '{header}' {content}. A comparison needs two values or more."
        raise ConflictError(message, "too_few_groups", column=header, groups=list(groups))
    trials_by_panellist: dict[str, list[Trial]] = {}
    for trial in trials:
        trials_by_panellist.setdefault(trial.panellist, []).append(trial)

    def build_arm(label: str, members: list[str]) -> Arm:
        member_trials = [trial for name in members for trial in trials_by_panellist[name]]
        return Arm(label, odorant_name, odorant, ComparisonArm.from_fit(fit, members), member_trials)

    if column.numbers and column.is_continuous and reference is None:
        if len(panellists) < 3:
            message = f"{error_prefix} only {len(panellists)} have a number under '{header}'. A trend needs three."
            raise ConflictError(message, "too_few_covariate_values", column=header, count=len(panellists))
        arm, values = build_arm(header, panellists), {name: column.numbers[column.cells[name]] for name in panellists}
        slope = estimate_slope(arm.model, np.array(list(values.values())))
        ratio = Ratio(arm, arm, slope, sum(arm.is_detector.values()), 0, len(panellists), None)
        return Comparison("covariate", [arm], [ratio], header, missing_value_count, covariate_values=values)

    reference = next(iter(groups)) if reference is None else reference
    _validate_groups(groups, reference, header, error_prefix)
    arms = [build_arm(value, groups[value]) for value in dict.fromkeys([reference, *groups])]
    ratios = [_estimate_ratio(arms[0], arm) for arm in arms[1:]]
    untested_groups = [value for value in all_groups if value not in groups and scope.cohort is None]
    return Comparison("groups", arms, ratios, header, missing_value_count, untested_groups)


def get_scope_notes(study: Study, comparisons: Sequence[Comparison], scope: ComparisonScope) -> list[str]:
    """Return sentences on sessions that `comparisons` left out for having no date, or count under another number."""
    odorants = dict.fromkeys(arm.odorant_name for comparison in comparisons for arm in comparison.arms)
    periods = [period.restrict_to_period(scope.period) for period in comparisons[0].periods] or [scope.period]
    first_scope = ComparisonScope(scope.cohort, periods[0])
    notes = []
    if undated_count := sum(first_scope.count_undated_sessions(study, name) for name in odorants):
        notes.append(f"Left out: {format_count(undated_count, 'individual session')} stored without a date.")
    notes += (note for name in odorants for period in periods for note in period.describe_renumbering(study, name))
    return list(dict.fromkeys(notes))


def _select_valid_trials(study: Study, odorant_name: str, scope: ComparisonScope) -> list[Trial]:
    """Return the trials of `odorant_name` in `scope`, or raise an error if they cannot give a ratio."""
    if study.settings.odorants[odorant_name].prior.threshold.points in (1, 2):
        raise ConflictError(
            f"The prior of {odorant_name} leaves its threshold no room to differ. Give it more points in study.yaml.",
            "threshold_grid_too_small",
            odorant=odorant_name,
        )
    trials = scope.select_answers(study, odorant_name)
    if all(trial.correct is None for trial in trials):
        raise NotFoundError(
            f"There are no answers for {odorant_name}{scope.suffix} to compare. {format_action_name('status')} shows "
            "what is stored.",
            "no_answers",
            odorant=odorant_name,
        )
    if has_negative_trend(trials):
        raise ConflictError(
            f"{describe_negative_trend(odorant_name)} So no ratio is given. {format_action_name('undo')} takes the "
            "last sheet back.",
            "negative_trend",
            odorant=odorant_name,
        )
    if cause := describe_invalid_answers(trials, study.settings.odorants[odorant_name]):
        raise ConflictError(f"No ratio is given. {cause}", "below_guess_rate", odorant=odorant_name)
    return trials


def _validate_arm_count(arms: Collection[object], plural_noun: str) -> None:
    if len(arms) > MAX_ARM_COUNT:
        message = f"There are {len(arms):,} {plural_noun}, and at most {MAX_ARM_COUNT} can be compared at once."
        raise LimitExceededError(message, "too_many_arms", count=len(arms), limit=MAX_ARM_COUNT)


def _validate_groups(groups: dict[str, list[str]], reference: str, header: str, error_prefix: str) -> None:
    if singletons := {value: members[0] for value, members in groups.items() if len(members) == 1}:
        examples = format_list((f"'{value}' ({name})" for value, name in singletons.items()), 5)
        raise ConflictError(
            f"{error_prefix} '{header}' has a group of one: {examples}. A group needs two people or more. "
            "Check the spelling, join it to another group, or empty the cell to leave that person out.",
            "group_too_small",
            column=header,
            groups=singletons,
        )
    _validate_arm_count(groups, f"values of '{header}'")
    if reference not in groups:
        raise NotFoundError(
            f"{error_prefix} nobody has the {header} '{reference}'. Choose another {format_parameter('reference')}.",
            "untested_reference_group",
            column=header,
            value=reference,
        )


def _estimate_paired_ratios(arms: Sequence[Arm], scope: ComparisonScope, remedy: str = "") -> list[Ratio]:
    """Return each arm's ratio to the first. `remedy` is added to the error for arms with too few panellists in both."""
    reference, *others = arms
    for arm in others:
        common = reference.model.keys.keys() & arm.model.keys.keys()
        if len(common) < 2:
            overlap = f"only one person in common ({min(common)})" if common else "nobody in common"
            raise ConflictError(
                f"{reference.name} and {arm.name}{scope.suffix} have {overlap}, and at least two people must have sat "
                f"both. {remedy}To compare different people, store their answers under one odorant, say who is who in "
                f"a column of {PANEL_FILE}, and use {format_parameter('by')}.",
                "too_few_pairs",
                arms=(reference.name, arm.name),
                panellists=sorted(common),
            )
    return [_estimate_ratio(reference, arm) for arm in others]


def _estimate_ratio(reference: Arm, other: Arm) -> Ratio:
    raw_shift, offset = estimate_shift(reference.model, other.model), other.log10_unit_offset
    tested = reference.is_detector.keys() | other.is_detector.keys()
    detectors = [name for name in tested if reference.is_detector.get(name, True) and other.is_detector.get(name, True)]
    return Ratio(
        reference=reference,
        other=other,
        shift=Shift(raw_shift.value + offset, raw_shift.lower + offset, raw_shift.upper + offset, raw_shift.range),
        detector_count=len(detectors),
        pair_count=sum(name in reference.is_detector and name in other.is_detector for name in detectors),
        tested_count=len(tested),
        proportion_difference=estimate_proportion_difference(
            reference.proportion_above, other.proportion_above, reference.is_detector, other.is_detector
        ),
    )
