"""Detection of answers that get worse as the concentration rises, which suggests a misread sheet."""

import math
from collections import defaultdict
from collections.abc import Iterable

from planner.domain.trial import Trial
from planner.hints import format_parameter
from planner.inference.diagnostics.trend import has_significant_negative_trend


def has_negative_trend(trials: Iterable[Trial]) -> bool:
    """Return whether the proportion correct in `trials`, all of one odorant, falls significantly with concentration."""
    sessions: defaultdict[tuple[str, str, int], tuple[list[float], list[int]]] = defaultdict(lambda: ([], []))
    for trial in trials:
        if trial.correct is not None:
            log_concentrations, responses = sessions[trial.panellist, trial.cohort, trial.session]
            log_concentrations.append(math.log10(trial.concentration))
            responses.append(trial.correct)
    return has_significant_negative_trend(sessions.values())


def describe_negative_trend(odorant: str, as_dilutions: bool = False) -> str:
    """Return the warning for a negative trend in `odorant`, whose numbers were read as dilutions if `as_dilutions`."""
    if as_dilutions:
        direction, alternative = "dilution falls", "concentrations and not dilutions"
    else:
        direction, alternative = "number rises", f"dilutions ({format_parameter('unit', 'dilution')})"
    inversion = f"{format_parameter('value', '1=0')} {format_parameter('value', '0=1')}"
    return (
        f"Right answers to {odorant} clearly fall as the {direction}. The numbers may be {alternative}, or the marks "
        f"may be inverted ({inversion})."
    )
