"""Reads a sheet that belongs to no study. Defaults replace session matching, and nothing is stored."""

from pathlib import Path
from typing import NamedTuple

from planner.domain import units
from planner.domain.trial import PanellistSessionKey, Trial
from planner.errors import InvalidInputError
from planner.formatting import format_count, format_list
from planner.hints import format_action_name, format_parameter
from planner.ingest.comparison import SourceRow, compare_trials
from planner.ingest.context import ReadContext
from planner.ingest.matching.grouping import Sitting, describe_label_numbers, group_sittings, set_offsets_by_date
from planner.ingest.options import SheetOptions
from planner.ingest.pipeline import read_sheets
from planner.ingest.rows.records import ParsedRow, Sheet
from planner.storage.name_index import NameIndex, validate_name
from planner.storage.panel_file import DEFAULT_COHORT
from planner.tabular.cells import resolve_number
from planner.tabular.header_fields import STEP
from planner.tabular.problems import ProblemCollector
from planner.tabular.text_encoding import describe_unverified_name


class StandaloneSheet(NamedTuple):
    """A file's sorted `trials`, and sentences on what was `ignored` and on how it was interpreted.

    A trial whose unit is `units.DILUTION` has the proportion of stock, 1 / dilution, as its concentration.
    """

    trials: list[Trial]
    ignored: list[str]
    notes: list[str]


def read_standalone_sheet(
    path: Path, options: SheetOptions | None = None, protocol: str | None = None
) -> StandaloneSheet:
    """Return the trials in the file at `path`, each odorant in its first unit. `protocol` overrides the sheet's.

    The defaults are cohort A, session 1, 3-AFC, no unit, and the file's name as the odorant.
    """
    context = ReadContext(options or SheetOptions(), ProblemCollector())
    sittings = _read_sittings(path, context)
    trials_by_sitting = _merge_sittings(sittings, protocol, context.problems)
    context.problems.raise_if_any("Correct these lines and run the command again.")

    trials, absent, excluded_count = [], set(), 0
    for key, sitting_trials in trials_by_sitting.items():
        excluded_count += sum(trial.excluded for trial in sitting_trials)
        if all(trial.correct is None for trial in sitting_trials):
            absent.add(key.panellist)
        else:
            trials += [trial for trial in sitting_trials if not trial.excluded]
    ignored = context.describe_ignored()
    if absent:
        ignored.append(f"{path}: left sessions with no answers, of {format_list(sorted(absent))}.")
    if excluded_count:
        ignored.append(f"{path}: left {format_count(excluded_count, 'trial')} that it marks as excluded.")
    label_numbers = {context.label_spellings[label]: number for label, number in context.label_numbers.items()}
    notes = context.collect_notes() + describe_label_numbers(label_numbers)
    if unverified_names := {name for sheet, _ in sittings for name in sheet.unverified_names}:
        notes.append(f"{path}: {describe_unverified_name(min(unverified_names))}.")
    return StandaloneSheet(sorted(trials, key=lambda trial: trial.sort_key), ignored, notes)


def _read_sittings(path: Path, context: ReadContext) -> list[tuple[Sheet, Sitting]]:
    panellists, odorants = NameIndex(), NameIndex()

    def create_sitting(rows: list[ParsedRow]) -> Sitting:
        first = rows[0]
        if first.code is not None or any(row.concentration is None for row in rows):
            message = f"an entry sheet is scored against its plan. Use {format_action_name('ingest')} in its study"
            raise InvalidInputError(message, "entry_sheet_without_study")
        panellist = panellists.add_name(validate_name(first.panellist, "panellist"))
        return Sitting(
            panellist, odorants.add_name(first.odorant or path.stem), first.cohort or DEFAULT_COHORT, first.session
        )

    sittings = [
        (sheet, sitting)
        for sheet in read_sheets(path, context)
        for sitting in group_sittings(sheet, create_sitting, context.problems)
    ]
    set_offsets_by_date([sitting for _, sitting in sittings], lambda sitting: sitting.cohort)
    return sittings


def _merge_sittings(
    sittings: list[tuple[Sheet, Sitting]], protocol: str | None, problems: ProblemCollector
) -> dict[PanellistSessionKey, list[Trial]]:
    """Return the trials of `sittings`, combining those that several worksheets give for one session."""
    odorant_units: dict[str, str] = {}
    trials_by_sitting: dict[PanellistSessionKey, list[Trial]] = {}
    for sheet, sitting in sittings:
        session = sitting.session or 1 + sitting.session_offset
        key = PanellistSessionKey(sitting.panellist, sitting.cohort, sitting.odorant, session)
        rows: dict[int, SourceRow] = {}
        for position, row in enumerate(sitting.rows):
            try:
                concentration, unit = _resolve_concentration(row, sheet, sitting.odorant, odorant_units)
                trial = Trial(
                    *key,
                    row.trial or 0,
                    concentration,
                    unit,
                    protocol or row.protocol or "3-AFC",
                    row.correct,
                    row.excluded,
                    date=row.date,
                    is_from_counts=row.counted,
                )
                # Unnumbered rows get distinct keys that are no trial numbers.
                if rows.setdefault(row.trial or -position, SourceRow(row.line, trial)).trial != trial:
                    raise InvalidInputError(
                        f"{trial.panellist}'s trial {trial.trial} is given twice. Remove one", "duplicate_trial"
                    )
            except ValueError as error:
                problems.add_problem(sheet.name, row.line, error)
        earlier = trials_by_sitting.get(key, [])
        comparison = compare_trials(earlier, list(rows.values()), (), {row.line: row.series for row in sitting.rows})
        for conflict in comparison.conflicts:
            cause = (
                f"another worksheet has other answers of {sitting.panellist}. Give each its session, as in 'Session 2'"
            )
            problems.add_problem(sheet.name, conflict.line, cause, "conflicting_sources")
        by_number = {trial.trial: trial for trial in (*earlier, *comparison.new, *comparison.filled)}
        trials_by_sitting[key] = list(by_number.values())
    return trials_by_sitting


def _resolve_concentration(
    row: ParsedRow, sheet: Sheet, odorant: str, odorant_units: dict[str, str]
) -> tuple[float, str]:
    """Return the concentration of `row` and its unit: the first of `odorant`, which `odorant_units` records."""
    assert row.concentration is not None
    value, unit = resolve_number(row.concentration, sheet.decimal_mark, sheet.separator), row.resolve_unit("")
    if unit == STEP:
        message = f"steps are positions in a study's ladder. Use {format_action_name('ingest')} in that study"
        raise InvalidInputError(message, "steps_without_study")
    first_unit = odorant_units.setdefault(odorant, unit)
    if units.get_conversion_factor(unit, first_unit) is None:
        raise InvalidInputError(
            f"the unit here is {unit or 'not given'}, and that of the first row {first_unit or 'is not given'}. Use "
            f"one unit, or give the missing one with {format_parameter('unit')}",
            "inconvertible_unit",
            unit=unit,
        )
    return 1 / value if unit == units.DILUTION else units.convert_concentration(value, unit, first_unit), first_unit
