"""The use case of comparing thresholds between odorants, groups of panellists or periods."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from planner.analysis.comparison import (
    ComparisonAnalysis,
    ComparisonScope,
    compare_by_column,
    compare_odorants,
    compare_periods,
    get_scope_notes,
)
from planner.analysis.comparison_results import Comparison
from planner.analysis.panel_columns import read_panel_column
from planner.analysis.periods import Period, parse_date_range
from planner.errors import InvalidInputError, UserError
from planner.hints import format_parameter
from planner.services.parameter_checks import reject_parameters
from planner.storage.repository import Study
from planner.storage.study_warnings import list_study_warnings

_MAX_LISTED_ERRORS = 5


class _ComparisonBatch(NamedTuple):
    """The `comparisons` of one request. `subject` goes into file names; `notes` explain each skipped odorant."""

    subject: str
    comparisons: list[Comparison]
    notes: list[str]


def compare_thresholds(
    study_directory: Path,
    *,
    odorants: Sequence[str] = (),
    by: str | None = None,
    session_ranges: Sequence[str] = (),
    count_per_panellist: bool = False,
    date_ranges: Sequence[str] = (),
    reference: str | None = None,
    cohort: str | None = None,
    since: str | None = None,
    until: str | None = None,
) -> ComparisonAnalysis:
    """Return threshold ratios for the study in `study_directory`. Text values are as a user types them.

    Two or more ranges compare periods. Otherwise `by` compares groups, and without it odorants are compared.

    Args:
        odorants: The odorants to compare, or those within which to compare groups or periods.
        by: The column of panel.csv that defines the groups.
        session_ranges, date_ranges: Ranges such as "1-4" and "2027-01-01..2027-01-31". A single one is a filter.
        count_per_panellist: Whether `session_ranges` count each panellist's sessions instead of the cohort's.
        reference: The odorant or group in the denominator of each ratio; by default, the first.
        cohort, since, until: Filters on the trials of every side. Both dates are inclusive.
    """
    compared_periods, filter_period = _parse_periods(session_ranges, date_ranges, since, until, count_per_panellist)
    study = Study.load_directory(study_directory)
    scope = ComparisonScope(None if cohort is None else study.resolve_cohort(cohort), filter_period)
    odorants = _resolve_odorants(study, odorants)

    if compared_periods:
        range_hint = format_parameter(_get_range_parameter(compared_periods))
        reject_parameters(f"cannot be combined with two {range_hint}. Compare one thing at a time", by=by)
        reject_parameters(f"is not for periods. Give the reference's {range_hint} first", reference=reference)
        batch = _compare_between_periods(study, odorants, compared_periods, scope)
    elif by is not None:
        batch = _compare_between_groups(study, odorants, by, reference, scope)
    else:
        batch = _compare_between_odorants(study, odorants, reference, scope)

    notes = [*batch.notes, *get_scope_notes(study, batch.comparisons, scope), *list_study_warnings(study)]
    return ComparisonAnalysis(
        study=study, scope=scope, subject=batch.subject, comparisons=batch.comparisons, notes=notes
    )


def _parse_periods(
    session_ranges: Sequence[str],
    date_ranges: Sequence[str],
    since: str | None,
    until: str | None,
    count_per_panellist: bool,
) -> tuple[list[Period], Period]:
    """Return the periods to compare (none, or at least two), and the period that filters every side."""
    session_periods = [Period.from_text(text, None, None, count_per_panellist) for text in session_ranges]
    date_periods = [parse_date_range(text) for text in date_ranges]
    if len(session_periods) > 1 and len(date_periods) > 1:
        raise InvalidInputError(
            f"Two {format_parameter('sessions')} cannot be combined with two {format_parameter('period')}. "
            "Compare one thing at a time.",
            "incompatible_parameter",
            parameter="sessions",
        )
    compared_periods = []
    # With no session range, this call rejects `count_per_panellist`.
    filter_period = Period.from_text(None, since, until, count_per_panellist and not session_ranges)
    for periods in (session_periods, date_periods):
        if len(periods) > 1:
            compared_periods = periods
        elif periods:
            filter_period = periods[0].restrict_to_period(filter_period)
    return compared_periods, filter_period


def _resolve_odorants(study: Study, names: Sequence[str]) -> list[str]:
    """Return `names` as study.yaml spells them, and reject a duplicate."""
    odorants = [study.settings.resolve_odorant_name(name) for name in names]
    if len(set(odorants)) < len(odorants):
        duplicate = max(odorants, key=odorants.count)
        raise InvalidInputError(
            f"{format_parameter('odorant', duplicate)} is given twice. Name each odorant once.",
            "duplicate_odorant",
            odorant=duplicate,
        )
    return odorants


def _get_range_parameter(periods: Sequence[Period]) -> str:
    """Return the name by which users know the parameter that defined `periods`."""
    return "sessions" if periods[0].sessions else "period"


def _format_period_label(period: Period) -> str:
    """Return `period` as part of a file name, such as "1-4" or "5-on"."""
    if not period.sessions:
        return period.file_label
    return f"{period.sessions}on" if period.sessions.last is None else str(period.sessions)


def _compare_between_periods(
    study: Study, odorants: Sequence[str], periods: list[Period], scope: ComparisonScope
) -> _ComparisonBatch:
    subject_parts = [*odorants, _get_range_parameter(periods), "-vs-".join(map(_format_period_label, periods))]
    if periods[0].count_per_panellist:
        subject_parts.append("per-panellist")
    comparisons, notes = _compare_within_odorants(
        odorants or list(study.settings.odorants), lambda odorant: compare_periods(study, odorant, periods, scope)
    )
    return _ComparisonBatch("-".join(subject_parts), comparisons, notes)


def _compare_between_groups(
    study: Study, odorants: Sequence[str], header: str, reference: str | None, scope: ComparisonScope
) -> _ComparisonBatch:
    column = read_panel_column(study, header)
    reference_value = None if reference is None else column.resolve_value(reference)
    subject_parts = [*odorants, "by", column.header]
    if reference_value:
        subject_parts += ["vs", reference_value]
    comparisons, notes = _compare_within_odorants(
        odorants or list(study.settings.odorants),
        lambda odorant: compare_by_column(study, odorant, column, reference_value, scope),
    )
    return _ComparisonBatch("-".join(subject_parts), comparisons, notes)


def _compare_between_odorants(
    study: Study, odorants: Sequence[str], reference: str | None, scope: ComparisonScope
) -> _ComparisonBatch:
    all_odorants = list(study.settings.odorants)
    if reference is not None:
        reference = study.settings.resolve_odorant_name(reference)
        odorants = [reference, *(odorant for odorant in odorants or all_odorants if odorant != reference)]
    elif not odorants and len(all_odorants) == 2:
        odorants = all_odorants
    if len(odorants) < 2:
        raise InvalidInputError(
            f"Say what to compare: two odorants ({format_parameter('odorant', 'A')} "
            f"{format_parameter('odorant', 'B')}), the groups in a column of panel.csv "
            f"({format_parameter('by', 'COLUMN')}), or two periods ({format_parameter('sessions', '1-4')} "
            f"{format_parameter('sessions', '5-8')}, or {format_parameter('period', 'FIRST..LAST')} twice).",
            "missing_comparison",
        )
    subject = "-vs-".join([*odorants[1:], odorants[0]])
    return _ComparisonBatch(subject, [compare_odorants(study, odorants, scope)], [])


def _compare_within_odorants(
    odorants: Sequence[str], compare: Callable[[str], Comparison]
) -> tuple[list[Comparison], list[str]]:
    """Return the result of `compare` for each of `odorants`, and a note for each one for which it fails.

    One odorant with too few answers must not block the others, so an error is raised only if all of them fail.
    """
    comparisons = []
    errors: dict[str, UserError] = {}
    for odorant in odorants:
        try:
            comparisons.append(compare(odorant))
        except UserError as error:
            errors[odorant] = error
    if not comparisons:
        first_error = errors[odorants[0]]
        messages = list(dict.fromkeys(map(str, errors.values())))
        raise type(first_error)("\n".join(messages[:_MAX_LISTED_ERRORS]), first_error.code, **first_error.details)
    return comparisons, [f"{odorant} was not compared. {error}" for odorant, error in errors.items()]
