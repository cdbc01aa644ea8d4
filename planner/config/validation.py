"""Validating study.yaml: first each setting against its annotation, then the rules that involve several keys."""

import math
from collections.abc import Iterator

from planner.config.document import Document, SettingError, normalize_key
from planner.config.grids import MAX_POINTS
from planner.config.mode_validation import check_odorant_mode, check_standard_kit, iter_mode_errors
from planner.config.settings import MAX_LEVELS, ROUNDING_TOLERANCE, STUDY_FORMAT_VERSION, AstmSeries, Odorant, Settings
from planner.errors import UnsupportedVersionError, UserError
from planner.formatting import format_concentration
from planner.text import normalize_name

MAX_PRIOR_CELLS = 4_800_000
# The day-to-day kernel has an entry for each threshold, day-to-day SD and the day's threshold.
MAX_DAY_TO_DAY_KERNEL_SIZE = 7_200_000


def validate_settings(document: Document) -> Settings:
    """Return the settings in `document`, or raise one `InvalidInputError` that lists their problems.

    A file in a newer format raises `UnsupportedVersionError`, since its other settings cannot be judged.
    """
    version = next((str(value) for key, value in document.data.items() if normalize_key(key) == "format"), "")
    if version.isdecimal() and int(version[:9]) > STUDY_FORMAT_VERSION:
        raise UnsupportedVersionError(
            f"{document.format_location(('format',))}: this study has format {version}, and this version of planner "
            f"reads up to format {STUDY_FORMAT_VERSION}. Install a newer planner.",
            "newer_study_format",
            source=document.name,
            line=document.get_line(("format",)),
            version=version,
        )
    settings = document.validate_schema(Settings)
    if errors := [*_iter_odorant_errors(settings), *iter_mode_errors(settings)]:
        raise document.create_error(errors)
    return settings


def _iter_odorant_errors(settings: Settings) -> Iterator[SettingError]:
    """Yield the first error of each invalid odorant."""
    seen_names = set()
    for name, odorant in settings.odorants.items():
        session = settings.get_session_rules(name)
        try:
            if normalize_name(name) in seen_names:
                raise SettingError("another odorant has this name. Rename or remove one.", code="duplicate_odorant")
            seen_names.add(normalize_name(name))
            check_standard_kit(odorant)
            _check_concentrations(odorant)
            check_odorant_mode(odorant, settings.get_mode(name))
            _check_prior(odorant, settings.guess_rate)
            _check_astm_series(odorant, session.trials)
            if session.blocks != "astm" and not odorant.kit and (ladder := odorant.ladder):
                # This raises if no block can satisfy the limits.
                session.get_block_limits(len(ladder))
        except SettingError as error:
            yield error.add_parent_keys("odorants", name)
        except UserError as error:
            yield SettingError(f"for {name}: {error}", "session", "max_repeats", code=error.code)


def _check_concentrations(odorant: Odorant) -> None:
    lowest, highest = odorant.lowest, odorant.highest
    if lowest >= highest:
        message = f"{lowest:g} is not below highest ({highest:g}). Swap or correct them."
        raise SettingError(message, "lowest", code="reversed_range")
    if highest / lowest > 1e20:
        message = "the range spans more than 20 powers of ten. Check lowest and highest."
        raise SettingError(message, "lowest", code="range_too_wide")
    if odorant.levels is None and odorant.ladder_length > MAX_LEVELS:
        message = f"it gives over {MAX_LEVELS:,} concentrations. Raise it, or set levels: continuous."
        raise SettingError(message, "dilution_factor", code="too_many_levels")
    if not lowest <= odorant.ends[0] <= odorant.ends[1] <= highest:
        message = f"some lie outside {lowest:g} to {highest:g}. Remove them or widen the range."
        raise SettingError(message, "levels", code="out_of_range")
    if odorant.stock is not None and odorant.stock < highest:
        raise SettingError(
            f"{format_concentration(odorant.stock)} {odorant.unit} is weaker than highest "
            f"({format_concentration(highest)}). If it is in another unit, write that unit after the number.",
            "stock",
            code="stock_below_highest",
        )


def _check_prior(odorant: Odorant, guess_rate: float) -> None:
    prior = odorant.prior
    log10_min, log10_max, threshold_count = prior.threshold.get_log10_grid(odorant.ends)
    if log10_min > log10_max:
        message = f"min ({10**log10_min:g}) is above max ({10**log10_max:g}). Swap or correct them."
        raise SettingError(message, "prior", "threshold", code="reversed_range")
    cell_count = threshold_count * len(prior.width) * len(prior.lapse_weights) * len(prior.day_to_day_sd)
    if cell_count > MAX_PRIOR_CELLS or threshold_count > MAX_POINTS:
        message = f"its grid has {cell_count:,} cells, and the limit is {MAX_PRIOR_CELLS:,}. Use fewer points."
        raise SettingError(message, "prior", code="prior_too_large")
    if threshold_count**2 * len(prior.day_to_day_sd) > MAX_DAY_TO_DAY_KERNEL_SIZE:
        message = "so many thresholds cannot be joined with so many day_to_day_sd. Use fewer points."
        raise SettingError(message, "prior", code="kernel_too_large")
    # The psychometric curve rises from the guess rate to 1 - lapse.
    if prior.lapse and max(prior.lapse) >= 1 - guess_rate - 1e-9:
        message = (
            f"{max(prior.lapse):g} leaves no curve: guessing alone is right {guess_rate:.0%} of the time. "
            "Give it as a fraction, such as 0.02."
        )
        raise SettingError(message, "prior", "lapse", code="lapse_too_large")


def _check_astm_series(odorant: Odorant, step_count: int) -> None:
    series = odorant.astm_series
    start = series.lowest or odorant.lowest
    # A factor that is not configured shrinks to fit, so only a nominal one needs room.
    log_span = (step_count - 1) * math.log(series.factor or 1.01)
    is_within_range = start >= odorant.lowest and log_span <= math.log(odorant.highest * ROUNDING_TOLERANCE / start)
    if series != AstmSeries() and not is_within_range:
        raise SettingError(
            f"its {step_count} steps do not fit between {odorant.lowest:g} and {odorant.highest:g}. "
            "Change its lowest or its factor.",
            "astm_series",
            code="series_out_of_range",
        )
