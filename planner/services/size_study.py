"""The use case of estimating how many panellists and sessions a research question needs."""

import math
from collections import Counter
from pathlib import Path

from planner.analysis.forecast import build_study_setup
from planner.analysis.panel_fits import fit_odorant
from planner.analysis.sample_size import SampleSizeAnalysis, compute_sample_size
from planner.config.numbers import parse_setting_number
from planner.config.settings import Odorant, SessionMode, Settings
from planner.design.next_session import create_empty_fit
from planner.errors import InvalidInputError
from planner.hints import format_parameter
from planner.services.parameter_checks import build_value_error, reject_parameters
from planner.services.progress import ProgressReporter, ignore_progress
from planner.simulation.paired_studies import MATRIX_SPREAD
from planner.simulation.sample_size import PROGRESS_STEP_COUNT, SizingTarget
from planner.simulation.study_setup import StudySetup
from planner.storage.repository import Study
from planner.storage.study_warnings import list_study_warnings


def estimate_sample_size(
    study_directory: Path | None,
    *,
    ratio: str | None = None,
    groups: bool = False,
    within: str | None = None,
    power: str = "80%",
    odorant: str | None = None,
    sd: str | None = None,
    ratio_sd: str | None = None,
    progress: ProgressReporter = ignore_progress,
) -> SampleSizeAnalysis:
    """Return the panellist count for each session count. Give `ratio` or `within`; numbers are as a user types them.

    Args:
        study_directory: The study whose settings and answers to use, or None for the default settings.
        ratio: The smallest threshold ratio that the study should detect.
        groups: Whether `ratio` is between two independent groups, instead of paired within panellists.
        within: The factor to which one group's threshold should be known.
        power: The probability that the study reaches its target, such as "90%" or "0.9".
        odorant: The odorant whose ladder and answers to use; by default, the one with the most trials.
        sd: An assumed SD of log10 thresholds between panellists, which replaces the fitted panel.
        ratio_sd: The SD of panellists' individual log10 ratios in a paired study.
        progress: Receives the progress of the simulation.
    """
    target = _parse_target(ratio, groups, within, _parse_power(power), ratio_sd)
    assumed_sd = None
    if sd is not None:
        assumed_sd = _parse_number("sd", sd, 0.05, 3, "an SD from 0.05 to 3 log10 units, such as 0.9")

    with progress("Simulating studies", PROGRESS_STEP_COUNT) as advance:
        if study_directory is None:
            study, odorant_name = None, None
            default_odorant = Odorant("ppb", 0.01, 10_000)
            setup = StudySetup(Settings({"odorant": default_odorant}), default_odorant)
            fit = create_empty_fit(setup.settings, default_odorant)
        else:
            study = Study.load_directory(study_directory)
            odorant_name = _choose_odorant(study, odorant)
            setup = StudySetup.from_settings(study.settings, odorant_name)
            if setup.mode is SessionMode.RACK:
                # The size of a rack, and the competition for its sets, depend on the size of a cohort.
                setup = build_study_setup(study, odorant_name)
            fit = fit_odorant(study, odorant_name)
        result = compute_sample_size(odorant_name, setup, fit, target, assumed_sd, advance)
    return SampleSizeAnalysis(study=study, result=result, notes=list_study_warnings(study) if study else [])


def _choose_odorant(study: Study, odorant: str | None) -> str:
    """Return the configured name of `odorant`, or by default the odorant with the most stored trials."""
    if odorant:
        return study.settings.resolve_odorant_name(odorant)
    trial_counts = Counter(trial.odorant for trial in study.trials)
    return max(study.settings.odorants, key=lambda name: trial_counts[name])


def _parse_target(
    ratio: str | None, groups: bool, within: str | None, power: float, ratio_sd: str | None
) -> SizingTarget:
    """Return the target that the parameters of `estimate_sample_size` describe, in log10 units."""
    if within is not None:
        reason = f"cannot go with {format_parameter('within')}, which sizes one group. Leave one out"
        reject_parameters(reason, ratio=ratio, groups=groups, ratio_sd=ratio_sd)
        factor = _parse_number("within", within, 1.001, 1000, "a factor above 1, such as 1.5")
        return SizingTarget("within", math.log10(factor), power, 0)
    if ratio is None:
        raise InvalidInputError(
            f"Say what the study should show: a ratio ({format_parameter('ratio', 2)}), "
            f"or a group's threshold ({format_parameter('within', 1.5)}).",
            "missing_parameter",
            parameter="ratio",
        )
    log10_ratio = math.log10(_parse_number("ratio", ratio, 0.001, 1000, "a ratio from 0.001 to 1000, such as 2"))
    if log10_ratio == 0:
        raise InvalidInputError(
            f"{format_parameter('ratio', 1)} is no difference. Give the smallest ratio that would matter, such as 1.5.",
            "zero_effect",
            parameter="ratio",
        )
    if groups:
        reason = f"is for the same people twice. Leave it out, or leave out {format_parameter('groups')}"
        reject_parameters(reason, ratio_sd=ratio_sd)
        return SizingTarget("groups", log10_ratio, power, 0)
    if ratio_sd is None:
        return SizingTarget("paired", log10_ratio, power, MATRIX_SPREAD)
    log10_ratio_sd = _parse_number("ratio_sd", ratio_sd, 0, 3, "an SD from 0 to 3 log10 units")
    return SizingTarget("paired", log10_ratio, power, log10_ratio_sd)


def _parse_power(text: str) -> float:
    """Return the probability that `text` names: "90%", "90" or "0.9"."""

    def parse_in_range(minimum: float, maximum: float) -> float:
        expected = "a chance from 50% to 99.9%, such as 90% or 0.9"
        return _parse_number("power", text, minimum, maximum, expected, suffix="%")

    is_percentage = "%" in text or parse_in_range(0.5, 99.9) > 1
    return parse_in_range(50, 99.9) / 100 if is_percentage else parse_in_range(0.5, 0.999)


def _parse_number(parameter: str, text: str, minimum: float, maximum: float, expected: str, suffix: str = "x") -> float:
    """Return the number in `text`, which may end in `suffix`. An error names `parameter` and the `expected` values."""
    try:
        number = parse_setting_number(text.strip().removesuffix(suffix).strip())
    except ValueError as error:
        raise build_value_error(parameter, text, str(error), "ambiguous_value") from None
    if number is None or not minimum <= number <= maximum:
        raise build_value_error(parameter, text, f"give {expected}")
    return number
