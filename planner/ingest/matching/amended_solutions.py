"""Interprets a sheet for a session whose solutions were amended. It may give the planned or the actual values."""

from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from planner.domain.concentration_corrections import ActualConcentrations, apply_corrections
from planner.domain.trial import Trial
from planner.domain.units import match_planned_concentration
from planner.ingest.comparison import SourceRow


class _Agreement(NamedTuple):
    """How many trials agree with one interpretation. The fields are compared in order, strongest evidence first."""

    block_matches: int
    solution_matches: int
    exact_matches: int


def apply_amended_solutions(
    rows: list[SourceRow],
    explicit_lines: Container[int],
    amendments: ActualConcentrations,
    block: list[float],
    stored: Sequence[Trial],
) -> list[SourceRow] | None:
    """Return `rows` with both their planned and their actual concentrations; None if the sheet is ambiguous.

    The sheet gives the concentration on `explicit_lines`, and the plan elsewhere. `amendments` maps planned values to
    actual ones. `block` and `stored` are the panellist's planned concentrations and existing trials.
    """
    solutions = {value: value for value in (*(trial.entered_concentration for trial in stored), *block)}
    solutions |= amendments

    def convert_rows(as_actual: bool) -> list[SourceRow]:
        return [
            SourceRow(
                line,
                _match_solution(trial, solutions, as_actual)
                if line in explicit_lines
                else apply_corrections(trial, amendments),
            )
            for line, trial in rows
        ]

    trials = [trial for line, trial in rows if line in explicit_lines]
    with_planned = _measure_agreement(trials, block, solutions.keys())
    with_actual = _measure_agreement(trials, [solutions[value] for value in block], solutions.values())
    result = convert_rows(as_actual=with_actual > with_planned)
    if with_planned == with_actual:
        pairs = zip(result, convert_rows(as_actual=True), strict=True)
        if any(first.trial.concentration != second.trial.concentration for first, second in pairs):
            return None
    return result


def _measure_agreement(trials: list[Trial], block: list[float], solutions: Iterable[float]) -> _Agreement:
    unmatched_block, values = list(block), set(solutions)
    block_matches = 0
    for trial in trials:
        candidates = block[trial.trial - 1 : trial.trial] if trial.trial else unmatched_block
        if (match := match_planned_concentration(trial.concentration, candidates)) is not None:
            candidates.remove(match)
            block_matches += 1
    solution_matches = sum(match_planned_concentration(trial.concentration, values) is not None for trial in trials)
    return _Agreement(block_matches, solution_matches, sum(trial.concentration in values for trial in trials))


def _match_solution(trial: Trial, solutions: ActualConcentrations, as_actual: bool) -> Trial:
    """Return `trial` with the values of the solution whose actual (if `as_actual`) or planned value it gives."""
    if as_actual:
        actual = match_planned_concentration(trial.concentration, solutions.values())
        planned = next((planned for planned, value in solutions.items() if value == actual), None)
    else:
        planned = match_planned_concentration(trial.concentration, solutions)
    return trial if planned is None else trial._replace(concentration=planned).amend_concentration(solutions[planned])
