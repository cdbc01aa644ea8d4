"""The use cases of scoring answers by ASTM E679: those of a study, or those on a standalone sheet."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from planner.analysis.e679.result import E679Analysis, analyze_sheet_e679, analyze_study_e679
from planner.config.settings import MAX_TRIALS
from planner.errors import InvalidInputError
from planner.hints import format_parameter
from planner.services.parameter_checks import build_value_error
from planner.storage.repository import Study
from planner.storage.study_warnings import list_study_warnings
from planner.tabular.cells import parse_protocol

if TYPE_CHECKING:
    from planner.ingest.options import SheetOptions

_CONCENTRATION_BOUND = 1e31


def score_study_e679(
    study_directory: Path,
    *,
    odorant: str | None = None,
    cohort: str | None = None,
    series: Sequence[str] = (),
    use_prior: bool = False,
    simulate_planner: bool = False,
) -> E679Analysis:
    """Return the best-estimate thresholds (BETs) of the study in `study_directory`, and the standard's exact error.

    Args:
        odorant, cohort: Score only this odorant or cohort.
        series: Further concentration series whose error to compute, each as text such as "1,3,9,27".
        use_prior: Whether errors are averaged over the prior instead of the fitted panel.
        simulate_planner: Whether to simulate the error of adaptive blocks too, for comparison.
    """
    parsed_series = [_parse_series(text) for text in series]
    study = Study.load_directory(study_directory)
    cohort = None if cohort is None else study.resolve_cohort(cohort)
    odorant = None if odorant is None else study.settings.resolve_odorant_name(odorant)
    results = [
        analyze_study_e679(study, name, cohort, parsed_series, use_prior, simulate_planner)
        for name in ([odorant] if odorant else study.settings.odorants)
    ]
    return E679Analysis(results=results, odorant=odorant, cohort=cohort, notes=list_study_warnings(study), study=study)


def score_sheet_e679(
    sheet_path: Path,
    options: SheetOptions,
    *,
    protocol: str | None = None,
    odorant: str | None = None,
    cohort: str | None = None,
) -> E679Analysis:
    """Return the best-estimate thresholds (BETs) of the sheet at `sheet_path`, which needs no study.

    `options` say how to read the sheet, `protocol` names its test if that is not 3-AFC, and `odorant` and `cohort`
    filter its trials.
    """
    # Scoring a study does not need the sheet reader, which is slow to import.
    from planner.ingest.standalone import read_standalone_sheet

    try:
        protocol = protocol and parse_protocol(protocol)
    except ValueError as error:
        message = f"{format_parameter('protocol')}: {error}."
        raise InvalidInputError(message, "invalid_value", parameter="protocol", value=protocol) from None
    trials, ignored, notes = read_standalone_sheet(sheet_path, options, protocol)
    results = analyze_sheet_e679(sheet_path, trials, odorant, cohort)
    return E679Analysis(
        results=results, odorant=odorant, cohort=cohort, notes=notes, sheet_path=sheet_path, ignored=ignored
    )


def _parse_series(text: str) -> tuple[float, ...]:
    """Return the positive, strictly ascending concentrations that `text` lists."""
    try:
        levels = tuple(map(float, re.split(r"[\s,;]+", text.strip())))
    except ValueError:
        levels = ()
    is_ascending = all(lower < upper for lower, upper in pairwise([0, *levels, _CONCENTRATION_BOUND]))
    if not (2 <= len(levels) <= MAX_TRIALS and is_ascending):
        remedy = f"give 2 to {MAX_TRIALS} rising concentrations, such as 0.5,1.5,4.5,13.5"
        raise build_value_error("series", text, remedy)
    return levels
