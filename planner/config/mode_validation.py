"""The rules of study.yaml that concern kits, racks and the staircase."""

import math
from collections.abc import Iterator
from typing import Any

from planner.config.document import SettingError
from planner.config.kits import STANDARD_KITS
from planner.config.settings import ROUNDING_TOLERANCE, Odorant, SessionMode, Settings


def check_standard_kit(odorant: Odorant) -> None:
    """Raise `SettingError` if `odorant` names a standard kit, and has a setting that contradicts it."""
    if not isinstance(odorant.kit, str):
        return
    kit = STANDARD_KITS[odorant.kit]
    for key, expected in kit.get_odorant_values().items():
        if not _is_same_value(getattr(odorant, key), expected):
            raise SettingError(
                f"it contradicts kit: {odorant.kit}, which is sniffed in {kit.step_count} steps of "
                f"1:{kit.dilution_factor:g} from {kit.highest:g}{kit.unit}. Remove {key}, or write kit: true to use "
                "your own ladder.",
                key,
                code="kit_conflict",
            )


def check_odorant_mode(odorant: Odorant, mode: SessionMode) -> None:
    """Raise `SettingError` if `odorant` cannot be served in `mode`."""
    if odorant.blocks:
        _check_blocks(odorant.blocks, {mode})
    if mode is SessionMode.RACK and odorant.route == "taste":
        raise SettingError(
            "blocks: live shares one rack of bottles among the panellists, so it is for sniffing only. For tasting, "
            "set blocks: individual.",
            "route",
            code="rack_cannot_be_tasted",
        )
    if mode is SessionMode.KIT and len(odorant.ladder or ()) < 2:
        raise SettingError(
            "a kit needs a ladder of at least 2 steps. List its concentrations under levels, or give a "
            "dilution_factor that fits between lowest and highest.",
            "levels" if odorant.levels else "dilution_factor",
            code="kit_without_ladder",
        )


def iter_mode_errors(settings: Settings) -> Iterator[SettingError]:
    """Yield an error for each key of the `session` and `bench` sections that no odorant's mode can satisfy."""
    session, bench = settings.session, settings.bench
    modes = {settings.get_mode(name) for name in settings.odorants}
    try:
        _check_blocks(session.blocks, modes)
    except SettingError as error:
        yield error.add_parent_keys("session")
    if SessionMode.RACK not in modes:
        return
    if bench.rack_sets is not None and bench.rack_sets < session.trials:
        yield SettingError(
            f"{bench.rack_sets} is too few for {session.trials} trials, since nobody meets a set twice. A rack needs "
            "at least trials + people - 1 sets. Raise it, or remove it.",
            "bench",
            "rack_sets",
            code="rack_too_small",
        )
    if bench.glasses == "reused":
        message = "a rack's codes must change between sessions, since people could remember them. Use fresh."
        yield SettingError(message, "bench", "glasses", code="rack_with_reused_codes")


def _check_blocks(blocks: str, modes: set[SessionMode]) -> None:
    """Raise `SettingError` if the setting `blocks` can apply to none of the `modes` of the odorants in its scope."""
    if blocks == "staircase" and SessionMode.KIT not in modes:
        message = "a staircase needs a kit. Add kit: sniffin-sticks or kit: true under the odorant, or change blocks."
        raise SettingError(message, "blocks", code="staircase_without_kit")
    if blocks in ("shared", "astm") and modes == {SessionMode.KIT}:
        message = f"'{blocks}' plans trays, and a kit has none. Use live or staircase."
        raise SettingError(message, "blocks", code="kit_with_planned_blocks")


def _is_same_value(actual: Any, expected: Any) -> bool:
    """Return whether the settings `actual` and `expected` are equal, allowing three significant figures."""
    if isinstance(expected, tuple):
        has_same_length = isinstance(actual, tuple) and len(actual) == len(expected)
        return has_same_length and all(map(_is_same_value, actual, expected, strict=True))
    if isinstance(expected, str):
        return bool(actual == expected)
    return math.isclose(actual, expected, rel_tol=ROUNDING_TOLERANCE - 1)
