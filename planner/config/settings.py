"""The schema of study.yaml: each setting with its bounds and its default. Field names are the file's keys.

Concentrations are in their odorant's unit. An odorant's ladder is the set of concentrations that may be served.
"""

import math
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, GetPydanticSchema, ValidationInfo

from planner.config.bench import MAX_RACK_SETS, BenchSettings, GlassVolume
from planner.config.document import SettingError, get_type_adapter
from planner.config.fields import (
    Concentration,
    Name,
    Number,
    PositiveInteger,
    Seconds,
    Section,
    create_choice_validator,
    create_parser_schema,
    match_choice,
)
from planner.config.grids import ASCENDING, NUMBER_LIST
from planner.config.kits import STANDARD_KITS, parse_kit
from planner.config.numbers import parse_setting_number
from planner.config.prior import Prior
from planner.config.stock_units import convert_stock, split_stock
from planner.domain.protocols import GUESS_RATES
from planner.errors import InvalidInputError, NotFoundError, suggest_close_match
from planner.rounding import round_significant
from planner.text import normalize_name

STUDY_FORMAT_VERSION = 1
FAMILIES = ("logistic", "gaussian", "gumbel", "reverse-gumbel", "weibull", "reverse-weibull")
GOALS = ("variance", "entropy", "absolute-error", "mode-error", "joint-entropy")
BLOCK_MODES = ("individual", "shared", "astm", "live", "staircase")
DEFAULT_KIT_TRIALS = 12
# By default even one person's rack has this many sets more than they use, so that there is a choice.
_MIN_SPARE_RACK_SETS = 9
MAX_TRIALS = 64
MAX_LEVELS = 1_000
ROUNDING_TOLERANCE = 1.005
"""The largest ratio between a concentration and its rounding to three significant figures."""


class SessionMode(StrEnum):
    """How an odorant is served: from planned trays, from a reusable kit, or from a shared rack."""

    TRAYS = "trays"
    KIT = "kit"
    RACK = "rack"


def _convert_stock_setting(raw: Any, context: ValidationInfo) -> Any:
    """Return a stock such as "1 mg/mL" as a number in the odorant's unit, taking a litre as a kilogram."""
    if not isinstance(raw, str) or not (parts := split_stock(raw)):
        return raw
    # If the odorant has no unit, that is reported separately.
    odorant = context.data
    return convert_stock(raw, odorant.get("unit", parts[1]), odorant.get("density"), odorant.get("molar_mass"))


def _create_keyword_or_value_schema(keyword: str, value_type: Any) -> GetPydanticSchema:
    """Return metadata for a setting that is either `keyword` or a value of `value_type`."""

    def parse_value(raw: Any) -> Any:
        is_keyword = isinstance(raw, str) and raw[:1].isalpha()
        return match_choice(raw, [keyword]) if is_keyword else get_type_adapter(value_type).validate_python(raw)

    return create_parser_schema(parse_value)


def _parse_purity(raw: Any) -> Any:
    """Return a purity that is written as "98%", "98" or "0.98" as a fraction."""
    number = parse_setting_number(str(raw).removesuffix("%").strip())
    if number is None or not 0 < number <= 100:
        raise InvalidInputError("Write a percentage above 0 and up to 100, such as 98%", "invalid_purity")
    return round_significant(number / 100, 14) if number > 1 or raw.endswith("%") else number


_Density = Annotated[Number, Field(ge=0.3, le=5)]
_BlockMode = Annotated[str, create_choice_validator(BLOCK_MODES)]
_Ratio = Annotated[Number, Field(gt=1)]
_Ladder = Annotated[tuple[Concentration, ...], Field(min_length=1, max_length=MAX_LEVELS), NUMBER_LIST, ASCENDING]


@dataclass(frozen=True)
class AstmSeries(Section):
    """The fixed series of ASTM E679: its lowest concentration, and the ratio between steps. None is automatic."""

    LARGE_NUMBER_KEYS = ("lowest",)

    lowest: Concentration | None = None
    factor: _Ratio | None = None


@dataclass(frozen=True)
class Odorant(Section):
    """One entry of `odorants`: its unit, ladder, stock and prior."""

    LARGE_NUMBER_KEYS = ("lowest", "highest", "stock")

    unit: Annotated[str, Field(max_length=40)]
    lowest: Concentration
    highest: Concentration
    dilution_factor: _Ratio = 2
    levels: (
        Annotated[tuple[float, ...] | Literal["continuous"], _create_keyword_or_value_schema("continuous", _Ladder)]
        | None
    ) = None
    compound: Name | None = None
    solvent: Name | None = None
    diluent: Name | None = None
    glass_ml: GlassVolume | None = None
    route: Annotated[str, create_choice_validator(["sniff", "taste"])] = "sniff"
    astm_series: AstmSeries = AstmSeries()
    prior: Prior = field(default_factory=Prior)
    # The next three describe the neat compound: a fraction, g/mL and g/mol.
    purity: Annotated[float, BeforeValidator(_parse_purity)] | None = None
    density: _Density | None = None
    molar_mass: Annotated[Number, Field(ge=1, le=1e6)] | None = None
    # Declared after the fields that its validator reads. Recipes use `stock_density.get_pipetted_stock` instead.
    stock: Annotated[Concentration, BeforeValidator(_convert_stock_setting)] | None = None
    stock_density: _Density | None = None
    # True for a kit of the odorant's own ladder, or a key of `STANDARD_KITS`.
    kit: Annotated[bool | str, create_parser_schema(parse_kit)] = False
    # Overrides `session.blocks` for this odorant.
    blocks: _BlockMode | None = None
    # Not a setting: the text of `stock`, which shows whether it is by weight.
    written_stock: str = field(default="", compare=False)

    @classmethod
    def get_allowed_keys(cls) -> list[str]:
        return [key for key in super().get_allowed_keys() if key != "written_stock"]

    @classmethod
    def prepare_values(cls, values: dict[str, Any]) -> dict[str, Any]:
        try:
            kit = parse_kit(values.get("kit", False))
        except InvalidInputError as error:
            raise SettingError(f"there is no such kit. {error}.", "kit", code="unknown_kit") from None
        if isinstance(kit, str):
            # `validate_settings` rejects a written value that differs from the kit's.
            values = STANDARD_KITS[kit].get_odorant_values() | values
        return values | {"written_stock": str(values.get("stock", ""))}

    def is_near_range(self, concentration: float) -> bool:
        """Return whether `concentration` is within a factor of 2 of the range; if not, its unit is probably wrong."""
        return self.lowest / 2 <= concentration <= self.highest * 2

    @property
    def ladder_length(self) -> int:
        """The number of concentrations from `highest` down to `lowest`, in ratios of `dilution_factor`."""
        # The tolerance includes a concentration that rounds to `lowest`.
        return int(math.log(self.highest / self.lowest * ROUNDING_TOLERANCE, self.dilution_factor)) + 1

    @property
    def ladder(self) -> tuple[float, ...] | None:
        """The concentrations that may be served, ascending; None when levels are continuous."""
        if self.levels == "continuous":
            return None
        if self.levels is not None:
            return self.levels
        dilutions = {self._compute_dilution(step_count) for step_count in range(1, self.ladder_length)}
        return (*sorted({max(value, self.lowest) for value in dilutions if value < self.highest}), self.highest)

    @property
    def ends(self) -> tuple[float, float]:
        """The range outside which a threshold is reported as '<' or '>'."""
        if isinstance(self.levels, tuple):
            return self.levels[0], self.levels[-1]
        # With a large dilution factor, the ladder may end too far above `lowest` to measure thresholds there.
        ladder_min = self._compute_dilution(self.ladder_length - 1)
        is_truncated = self.levels is None and 3 * self.lowest < ladder_min < self.highest
        return ladder_min if is_truncated else self.lowest, self.highest

    def convert_to_step(self, concentration: float) -> float:
        """Return `concentration` as a fractional step of the ladder, where 1 is the strongest.

        Steps are linear in log concentration between two levels, and continue in the last ratio beyond each end.
        """
        ladder = self.ladder
        if ladder is None or len(ladder) < 2:
            return 1 + math.log(self.ends[1] / concentration, self.dilution_factor)
        index = min(max(bisect_left(ladder, concentration), 1), len(ladder) - 1)
        return len(ladder) - index + math.log(ladder[index] / concentration, ladder[index] / ladder[index - 1])

    def compute_astm_series(self, step_count: int) -> tuple[float, ...]:
        """Return the `step_count` ascending concentrations of the E679 series.

        By default the series is centred on the range, and its factor is 3, or less if it would not fit otherwise.
        """
        start, factor = self.astm_series.lowest, self.astm_series.factor
        if factor is None:
            factor = min(3, (self.highest / (start or self.lowest)) ** (1 / max(step_count - 1, 1)))
        if start is None:
            center = math.sqrt(self.lowest * self.highest)
            start = max(self.lowest, round_significant(center / factor ** ((step_count - 1) / 2), 3))
        return tuple(min(self.highest, round_significant(start * factor**step, 6)) for step in range(step_count))

    def _compute_dilution(self, step_count: int) -> float:
        """Return `highest` diluted `step_count` times, to three significant figures."""
        return round_significant(self.highest / self.dilution_factor**step_count, 3)


@dataclass(frozen=True)
class SessionSettings(Section):
    """The `session` section. If `solutions` or `max_repeats` is None, `get_block_limits` gives its default."""

    trials: Annotated[PositiveInteger, Field(le=MAX_TRIALS)] = 8
    count: Annotated[PositiveInteger, Field(le=10_000)] = 4
    blocks: _BlockMode = "individual"
    solutions: Annotated[int | Literal["any"], _create_keyword_or_value_schema("any", PositiveInteger)] | None = None
    max_repeats: PositiveInteger | None = None
    goal: Annotated[str, create_choice_validator(GOALS)] = "variance"
    stop_ratio: _Ratio | None = None
    pause_seconds: Seconds = 30
    # Not a setting: whether the file omits `trials`, whose default is different for a kit.
    is_trials_omitted: bool = field(default=False, compare=False, repr=False)

    @classmethod
    def get_allowed_keys(cls) -> list[str]:
        return [key for key in super().get_allowed_keys() if key != "is_trials_omitted"]

    @classmethod
    def prepare_values(cls, values: dict[str, Any]) -> dict[str, Any]:
        return values | {"is_trials_omitted": "trials" not in values}

    def get_block_limits(self, ladder_length: int) -> tuple[int, int]:
        """Return the maximum distinct solutions in a session, and the maximum repeats of one in a block.

        Raise `InvalidInputError` if they cannot fill a block from a ladder of `ladder_length` concentrations.
        """
        max_solutions = ladder_length if self.solutions == "any" else min(ladder_length, self.solutions or self.trials)
        max_repeats = self.max_repeats or max(3, math.ceil(self.trials / max_solutions))
        if max_solutions * max_repeats < self.trials:
            raise InvalidInputError(
                f"A block of {self.trials} trials cannot be made from {max_solutions} solutions served at most "
                f"{max_repeats} times each. Raise max_repeats or solutions, or add steps to the ladder.",
                "infeasible_block",
                trials=self.trials,
                max_solutions=max_solutions,
                max_repeats=max_repeats,
            )
        return max_solutions, max_repeats


@dataclass(frozen=True)
class Settings(Section):
    """The whole of study.yaml."""

    odorants: Annotated[Mapping[Name, Odorant], Field(min_length=1)]
    format: Annotated[PositiveInteger, Field(le=STUDY_FORMAT_VERSION)] = STUDY_FORMAT_VERSION
    protocol: Annotated[str, create_choice_validator(GUESS_RATES)] = "3-AFC"
    family: Annotated[str, create_choice_validator(FAMILIES)] = "logistic"
    pooling: bool = True
    session: SessionSettings = SessionSettings(is_trials_omitted=True)
    bench: BenchSettings = field(default_factory=BenchSettings)

    @classmethod
    def prepare_values(cls, values: dict[str, Any]) -> dict[str, Any]:
        if "format" not in values:
            raise SettingError(
                f"'format' is missing. Add a line 'format: {STUDY_FORMAT_VERSION}'.", code="missing_setting"
            )
        return values

    @property
    def guess_rate(self) -> float:
        """The probability of a correct response by guessing alone."""
        return GUESS_RATES[self.protocol]

    @property
    def glasses_per_trial(self) -> int:
        """The number of alternatives in the protocol."""
        return round(1 / self.guess_rate)

    def get_mode(self, odorant_name: str) -> SessionMode:
        """Return how `odorant_name`, a key of `odorants`, is served."""
        if self.odorants[odorant_name].kit:
            return SessionMode.KIT
        return SessionMode.RACK if self.get_session_rules(odorant_name).blocks == "live" else SessionMode.TRAYS

    def get_session_rules(self, odorant_name: str) -> SessionSettings:
        """Return the `session` section as it applies to `odorant_name`, a key of `odorants`.

        A kit's `blocks` is "live" or "staircase", and its `trials` defaults to `DEFAULT_KIT_TRIALS`. In a study that
        runs staircases on its kits, the other odorants have individual blocks.
        """
        rules, odorant = self.session, self.odorants[odorant_name]
        blocks = odorant.blocks or rules.blocks
        if not odorant.kit:
            return replace(rules, blocks="individual" if blocks == "staircase" else blocks, is_trials_omitted=False)
        has_default_trials = rules.is_trials_omitted and rules.trials == SessionSettings.trials
        return replace(
            rules,
            blocks="staircase" if blocks == "staircase" else "live",
            trials=DEFAULT_KIT_TRIALS if has_default_trials else rules.trials,
            is_trials_omitted=False,
        )

    def get_rack_set_count(self, panellist_count: int) -> int:
        """Return the number of sets in a rack for `panellist_count` people: 26 by default for ten and eight trials.

        Raise `InvalidInputError` if it is under trials + people - 1, the fewest with which a set is always free.
        """
        min_count = self.session.trials + panellist_count - 1
        set_count = self.bench.rack_sets or min(
            min_count + max(panellist_count - 1, _MIN_SPARE_RACK_SETS), MAX_RACK_SETS
        )
        if set_count < min_count:
            remedy = (
                "Raise rack_sets in study.yaml, or remove it." if min_count <= MAX_RACK_SETS else "Use smaller cohorts."
            )
            raise InvalidInputError(
                f"A rack of {set_count} sets is too small: {panellist_count} people with {self.session.trials} trials "
                f"each need at least {min_count} (trials + people - 1). {remedy}",
                "rack_too_small",
                rack_sets=set_count,
                min_rack_sets=min_count,
                panellist_count=panellist_count,
            )
        return set_count

    def resolve_odorant_name(self, name: str) -> str:
        """Return the key of `odorants` that matches `name`, ignoring case and spacing; or raise `NotFoundError`."""
        for configured_name in self.odorants:
            if normalize_name(configured_name) == normalize_name(name):
                return configured_name
        raise NotFoundError(
            f"The settings have no odorant '{name}'.{suggest_close_match(name, self.odorants)} "
            f"They have: {', '.join(self.odorants)}.",
            "unknown_odorant",
            odorant=name,
        )
