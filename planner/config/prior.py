"""An odorant's `prior` section in study.yaml: the grids and weights of the psychometric model's parameters.

The defaults here are model assumptions that a study can override. The model's other tuned constants are in
`planner.inference.hyperparameters`.

A stored plan holds a checksum of `repr(prior)`. Renaming these classes, or renaming or reordering their fields, makes
every open plan report a changed prior.
"""

import math
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from planner.config.document import SettingError
from planner.config.fields import Section
from planner.config.grids import Constant, GridSpec, PointCount, create_grid_validator

_Threshold = Annotated[Constant, Field(gt=0, le=1e30)]
_SessionProbability = Annotated[Constant, Field(ge=0, le=0.5)]

# The defaults for a range that omits its min, max or points.
_WIDTH_RANGE = GridSpec(min=0.3, max=3, points=7, spacing="log")
_LAPSE_RANGE = GridSpec(min=0, max=0.04, points=5)
_DAY_TO_DAY_SD_RANGE = GridSpec(min=0, max=0.5, points=5)
_CARRY_OVER_RANGE = GridSpec(min=0, max=0.8, points=5)

DEFAULT_WIDTHS = _WIDTH_RANGE.compute_values()
_DEFAULT_LOG10_THRESHOLD_STEP = 0.1


@dataclass(frozen=True)
class ThresholdPrior(Section):
    """The threshold grid, in the odorant's unit. Its prior is uniform in log10 concentration, or normal there."""

    LARGE_NUMBER_KEYS = ("min", "max", "points", "median")

    min: _Threshold | None = None
    max: _Threshold | None = None
    points: PointCount | None = None
    median: _Threshold | None = None
    log10_sd: Annotated[Constant, Field(ge=0.001, le=100)] | None = None

    @classmethod
    def get_allowed_keys(cls) -> list[str]:
        # These two are accepted only so that `prepare_values` can explain them.
        return [*super().get_allowed_keys(), "spacing", "step"]

    @classmethod
    def prepare_values(cls, values: dict[str, Any]) -> dict[str, Any]:
        if ("median" in values) != ("log10_sd" in values):
            message = "a bell shape needs both median and log10_sd. Add the other, or remove both."
            raise SettingError(message, code="incomplete_normal_prior")
        if "step" in values or str(values.pop("spacing", "log")).casefold() != "log":
            message = "thresholds always have log spacing. Give points, and no step or other spacing."
            raise SettingError(message, code="invalid_threshold_spacing")
        return values

    @property
    def is_default_grid(self) -> bool:
        return self.min is None and self.max is None and self.points is None

    def get_log10_grid(self, reporting_range: tuple[float, float]) -> tuple[float, float, int]:
        """Return the grid's minimum and maximum, as log10 concentrations, and its number of points.

        By default the grid extends a factor of 10 beyond each end of `reporting_range`.
        """
        low = math.log10(self.min or reporting_range[0] / 10)
        high = math.log10(self.max or reporting_range[1] * 10)
        return low, high, 1 if low == high else self.points or round((high - low) / _DEFAULT_LOG10_THRESHOLD_STEP) + 1


@dataclass(frozen=True)
class Prior(Section):
    """The prior for a panellist with no trials. The values in a configured grid are equally probable.

    `width` (the curve's rise from 10% to 90%) and `day_to_day_sd` are in log10 concentration. `off_days` and `change`
    are probabilities per session. A field that is None has a default, which its property gives.
    """

    threshold: ThresholdPrior = ThresholdPrior()
    width: Annotated[tuple[float, ...], create_grid_validator(_WIDTH_RANGE, 0.001, 100)] = DEFAULT_WIDTHS
    lapse: Annotated[tuple[float, ...], create_grid_validator(_LAPSE_RANGE, 0, 1)] | None = None
    day_to_day_sd: Annotated[tuple[float, ...], create_grid_validator(_DAY_TO_DAY_SD_RANGE, 0, 2)] = (
        0,
        0.12,
        0.24,
        0.36,
        0.5,
        0.7,
    )
    off_days: _SessionProbability | None = None
    change: _SessionProbability | None = None
    carry_over: Annotated[tuple[float, ...], create_grid_validator(_CARRY_OVER_RANGE, 0, 1)] | None = None

    @property
    def lapse_weights(self) -> dict[float, float]:
        """The prior weight of each lapse rate, in ascending order of rate."""
        return dict.fromkeys(self.lapse, 1.0) if self.lapse else {0.02: 0.9, 0.25: 0.1}

    @property
    def is_steady(self) -> bool:
        """Whether there is no day-to-day variation. Carry-over, off days and lasting changes then default to 0."""
        return not any(self.day_to_day_sd)

    @property
    def carry_over_weights(self) -> dict[float, float]:
        """The prior weight of each carry-over, in ascending order of carry-over."""
        if self.carry_over or self.is_steady:
            return dict.fromkeys(self.carry_over or [0.0], 1.0)
        return {0.0: 0.7, 0.2: 0.1, 0.4: 0.1, 0.6: 0.05, 0.8: 0.05}

    @property
    def off_day_rate(self) -> float:
        """The probability that a session falls on an off day."""
        return self._resolve_rate(self.off_days, 0.04)

    @property
    def change_rate(self) -> float:
        """The probability of a lasting change between two sessions."""
        return self._resolve_rate(self.change, 0.025)

    def _resolve_rate(self, configured: float | None, default: float) -> float:
        if configured is not None:
            return configured
        return 0.0 if self.is_steady else default
