"""Converts a sitting's rows into trials: concentrations in the odorant's unit, and circled codes scored."""

import datetime
from collections.abc import Callable, Sequence
from functools import cache

from planner.config.stock_density import get_undiluted_stock
from planner.domain import units
from planner.domain.plan import Plan, Tray, format_session_label
from planner.domain.trial import SessionKey, Trial
from planner.errors import ConflictError, InvalidInputError, NotFoundError
from planner.formatting import format_concentration
from planner.hints import format_action_name, format_parameter
from planner.ingest import limits
from planner.ingest.answer_key import score_circled_code
from planner.ingest.comparison import SourceRow
from planner.ingest.matching.amended_solutions import apply_amended_solutions
from planner.ingest.matching.grouping import Sitting
from planner.ingest.matching.plans import TrayIndex
from planner.ingest.rows.records import ParsedRow, Sheet
from planner.rounding import round_significant
from planner.storage.layout import SETTINGS_FILE
from planner.storage.repository import Study
from planner.tabular.cells import quote_cell, resolve_number
from planner.tabular.header_fields import STEP
from planner.tabular.problems import ProblemCollector


class SheetScorer:
    """Scores the sittings of `sheet` against `study` and its planned `trays`."""

    def __init__(self, study: Study, sheet: Sheet, trays: TrayIndex) -> None:
        self.study, self.sheet, self.trays = study, sheet, trays
        self._today = datetime.date.today().isoformat()
        self._get_ladder = cache(lambda odorant: study.settings.odorants[odorant].ladder or ())

    def score_sitting(
        self, sitting: Sitting, key: SessionKey, stored: Sequence[Trial], problems: ProblemCollector
    ) -> list[SourceRow]:
        """Return the trials of `sitting` as the session `key`, at the concentrations that were actually served.

        `stored` holds the panellist's existing trials in that session. An invalid row goes to `problems` instead.
        """
        if len(sitting.rows) > limits.MAX_SESSION_TRIALS:
            cause = (
                f"{sitting.panellist} has over {limits.MAX_SESSION_TRIALS:,} trials in one session. "
                "Add a session column"
            )
            problems.add_problem(self.sheet.name, sitting.rows[0].line, cause, "too_many_session_trials")
            return []
        actual = self.study.get_actual_concentrations(key, self.study.settings.odorants[key.odorant].unit)
        block = self.trays.get_block(sitting.panellist, key)
        rows = self._score_rows(sitting, key, block, list(actual.values()), stored, problems)
        if not actual:
            return rows
        explicit_lines = {row.line for row in sitting.rows if row.concentration is not None}
        if (amended_rows := apply_amended_solutions(rows, explicit_lines, actual, block, stored)) is not None:
            return amended_rows
        if len(rows) > len(stored):
            cause = (
                f"the solutions of {format_session_label(*key)} were amended, and {sitting.panellist}'s concentrations "
                "could be the planned ones or the real ones. Give all of their rows, or a trial column"
            )
            problems.add_problem(self.sheet.name, rows[0].line, cause, "ambiguous_amended_concentrations")
        return rows

    def _score_rows(
        self,
        sitting: Sitting,
        key: SessionKey,
        block: list[float],
        actual_values: list[float],
        stored: Sequence[Trial],
        problems: ProblemCollector,
    ) -> list[SourceRow]:
        plan = self.study.plans_by_session.get(key)
        # The concentrations to which an entered one is rounded, in order of preference.
        expected = [actual_values] if actual_values else []
        if plan:
            solutions = self.trays.convert_concentrations(plan, plan.concentrations)
            expected = [[*block, *actual_values], [*solutions, *actual_values]]
        stored_values = {value for trial in stored for value in (trial.concentration, trial.entered_concentration)}
        protocol = plan.protocol if plan else self.study.settings.protocol
        unit = self.study.settings.odorants[key.odorant].unit
        rows = []
        for row in sitting.rows:
            try:
                tray = None
                if row.code is not None:
                    assert plan is not None
                    tray = self._find_tray(row, plan, sitting.panellist)
                if row.concentration is not None:
                    concentration = self._resolve_concentration(row, key.odorant, expected, stored_values)
                else:
                    tray_block = self.trays.convert_concentrations(plan, tray.block) if plan and tray else block
                    concentration = get_planned_concentration(row.trial or 0, tray_block, plan, unit)
                trial = Trial(
                    sitting.panellist,
                    *key,
                    row.trial or 0,
                    concentration,
                    unit,
                    row.protocol or protocol,
                    row.correct,
                    row.excluded,
                    date=row.date or (self._today if row.plan or row.code is not None else ""),
                    is_from_counts=row.counted,
                    session_label=sitting.label,
                )
                if plan and tray:
                    trial = score_circled_code(trial, row.code or "", plan, tray)
                rows.append(SourceRow(row.line, trial))
            except ValueError as error:
                problems.add_problem(self.sheet.name, row.line, error)
        return rows

    def _find_tray(self, row: ParsedRow, plan: Plan, panellist: str) -> Tray:
        """Return the tray that `row` names, or else that of `panellist`. A substitute sits another's tray."""
        tray = self.trays.get_tray(panellist, plan.key)
        if row.tray is not None and (tray is None or tray.number != row.tray):
            tray = next((tray for tray in plan.trays if tray.number == row.tray), None)
        if tray is None:
            raise NotFoundError(
                f"the plan for {plan.label} has no tray {row.tray or f'for {panellist}'}. For a substitute, type "
                "their name over the absent person's and leave the other columns as they were",
                "unknown_tray",
                tray=row.tray,
            )
        return tray

    def _resolve_concentration(
        self, row: ParsedRow, odorant: str, expected: list[list[float]], stored_values: set[float]
    ) -> float:
        """Return the concentration of `row` in the unit of `odorant`, rounded to a nearby value of `expected`.

        A value far outside the odorant's range is rejected, unless it is among `stored_values`.
        """
        assert row.concentration is not None
        settings = self.study.settings.odorants[odorant]
        unit = row.resolve_unit(settings.unit)
        if unit == STEP:
            value = self._get_step_concentration(int(row.concentration.candidates[0]), odorant)
        else:
            value = self._convert_number(row, unit, odorant, expected)
        for values in expected:
            if (planned := units.match_planned_concentration(value, values)) is not None:
                return planned
        if unit == STEP or settings.is_near_range(value):
            return value
        if any(units.is_same_concentration(value, stored) for stored in stored_values):
            return value
        remedy = f"Is the unit right? Name the sheet's with {format_parameter('unit')}"
        if unit == units.DILUTION:
            remedy = "Is the stock right? Correct it"
        message = (
            f"{describe_out_of_range(value, odorant, self.study)}. {remedy}, or widen the range in {SETTINGS_FILE}"
        )
        raise InvalidInputError(message, "concentration_out_of_range", cell=row.concentration.text)

    def _convert_number(self, row: ParsedRow, unit: str, odorant: str, expected: list[list[float]]) -> float:
        """Return the number in `row`, which is in `unit`, in the unit of `odorant`. `expected` disambiguates 1,000."""
        number, settings = row.concentration, self.study.settings.odorants[odorant]
        assert number is not None
        if unit == units.DILUTION and settings.stock is None:
            raise InvalidInputError(
                f"these numbers are dilutions, but {odorant} has no stock to divide by them. Give it one in "
                f"{SETTINGS_FILE}, as stock: the undiluted concentration. {format_action_name('astm-baseline')} scores "
                "the sheet as it is",
                "dilutions_without_stock",
                odorant=odorant,
            )
        if unit != units.DILUTION and units.get_conversion_factor(unit, settings.unit) is None:
            raise InvalidInputError(
                f"the unit {quote_cell(unit)} cannot be converted to {settings.unit}, the unit of {odorant}: units "
                f"convert only within one basis. Give the concentrations in {settings.unit}",
                "inconvertible_unit",
                unit=unit,
            )

        def convert_value(value: float) -> float:
            if unit == units.DILUTION:
                return round_significant((get_undiluted_stock(self.study.settings, odorant) or 0) / value, 12)
            return units.convert_concentration(value, unit, settings.unit)

        def create_check(values: Sequence[float]) -> Callable[[float], bool]:
            return lambda value: units.match_planned_concentration(convert_value(value), values) is not None

        if len(number.candidates) == 1:
            return convert_value(number.candidates[0])
        checks = [
            *map(create_check, [*expected, self._get_ladder(odorant)]),
            lambda value: settings.is_near_range(convert_value(value)),
        ]
        return convert_value(resolve_number(number, self.sheet.decimal_mark, self.sheet.separator, checks))

    def _get_step_concentration(self, step: int, odorant: str) -> float:
        """Return the concentration at position `step` of the ladder of `odorant`, where 1 is the highest."""
        ladder, settings = self._get_ladder(odorant), self.study.settings.odorants[odorant]
        if not ladder:
            message = f"{odorant} has continuous levels, so it has no steps. List its levels in {SETTINGS_FILE}"
            raise InvalidInputError(message, "steps_without_ladder", odorant=odorant)
        if step > len(ladder):
            raise InvalidInputError(
                f"the ladder of {odorant} has {len(ladder)} steps, so there is no step {step}. Correct the number, or "
                f"extend the ladder in {SETTINGS_FILE}",
                "step_out_of_range",
                step=step,
            )
        # A geometric ladder is rounded to three digits, but a serial dilution is not.
        exact = round_significant(settings.highest / settings.dilution_factor ** (step - 1), 12)
        is_serial_dilution = settings.levels is None and units.match_planned_concentration(exact, [ladder[-step]])
        return exact if is_serial_dilution else ladder[-step]


def get_planned_concentration(number: int, block: Sequence[float], plan: Plan | None, unit: str) -> float:
    """Return the concentration of trial `number` (from 1) in `block`, which is from `plan` and converted to `unit`."""
    if 0 < number <= len(block):
        return block[number - 1]
    if plan and units.get_conversion_factor(plan.unit, unit) is None:
        raise ConflictError(
            f"the plan is in {plan.unit}, which cannot be converted to {unit}. Set the unit of {plan.odorant} in "
            f"{SETTINGS_FILE} back to {plan.unit}",
            "inconvertible_plan_unit",
            unit=plan.unit,
        )
    message = f"no plan gives trial {number} a concentration. Check the number, or add one"
    raise NotFoundError(message, "unplanned_trial", trial=number)


def describe_out_of_range(concentration: float, odorant: str, study: Study) -> str:
    """Return the clause that says that `concentration` is far outside the range of `odorant` in `study`."""
    settings = study.settings.odorants[odorant]
    return (
        f"{format_concentration(concentration)} {settings.unit} is more than a factor of 2 outside the range of "
        f"{odorant}, {format_concentration(settings.lowest)} to {format_concentration(settings.highest)}"
    )
