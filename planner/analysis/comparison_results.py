"""The results of comparing thresholds between odorants, groups or periods. `comparison` computes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from planner.analysis.periods import Period
from planner.config.settings import Odorant
from planner.domain.trial import Trial
from planner.inference.arrays import compute_quantiles, normalize_weights
from planner.inference.estimates import Interval
from planner.inference.hierarchical.population_posterior import PopulationPosterior, estimate_proportion_above_ladder
from planner.inference.regression.comparisons import ComparisonArm, Shift


@dataclass(frozen=True, eq=False)
class Arm:
    """One side of a comparison: an odorant, a group or a period.

    A *detector* is a panellist who can smell the odorant at the top of the ladder. Adding `log10_unit_offset` converts
    a log10 concentration from this arm's unit into the reference arm's.
    """

    name: str
    odorant_name: str
    odorant: Odorant
    model: ComparisonArm
    trials: list[Trial]
    log10_unit_offset: float = 0.0

    @property
    def range(self) -> str:
        """Where most thresholds lie against the ladder: 'below', 'within' or 'above'."""
        return self.model.mixture_fit.range

    @cached_property
    def is_detector(self) -> dict[str, bool]:
        """Whether each panellist of this arm is a detector."""
        return dict(zip(self.model.keys, self.model.mixture_fit.is_detector.tolist(), strict=True))

    @cached_property
    def threshold(self) -> Interval:
        """The geometric mean of the detectors' thresholds, in the odorant's unit."""
        lower, median, upper = self.model.estimate_center()
        return Interval(median, lower, upper).to_linear_scale()

    @cached_property
    def proportion_above(self) -> Interval:
        """The proportion of the population whose threshold is above the ladder."""
        fit = self.model.separate_fit
        return estimate_proportion_above_ladder(fit, PopulationPosterior.from_fit(fit))

    @cached_property
    def unpooled_log10_thresholds(self) -> dict[str, float]:
        """Each panellist's posterior median from their answers alone. Figures show these; no ratio uses them."""
        grid = self.model.fit.grid
        posteriors = normalize_weights(self.model.sample.scaled_likelihoods * grid.priors.threshold)
        medians = compute_quantiles(grid.thresholds, posteriors, 0.5)[:, 0]
        return dict(zip(self.model.keys, medians.tolist(), strict=True))


class Ratio(NamedTuple):
    """The thresholds of `other` relative to those of `reference`.

    For a covariate, both arms are the whole panel, and `shift` is the slope per unit of the covariate.
    """

    reference: Arm
    other: Arm
    # log10(other / reference)
    shift: Shift
    # The panellists who are detectors in every arm that they sat, and those of them who sat both arms.
    detector_count: int
    pair_count: int
    tested_count: int
    # `other.proportion_above - reference.proportion_above`, or None for a covariate.
    proportion_difference: Interval | None


@dataclass(frozen=True)
class Comparison:
    """The ratio of each of `arms[1:]` to the reference, `arms[0]`. A covariate has one arm and one ratio."""

    kind: Literal["odorants", "groups", "covariate", "periods"]
    arms: list[Arm]
    ratios: list[Ratio]
    # For groups and a covariate: the header in panel.csv, and the number of tested panellists whose cell is empty.
    column: str | None = None
    missing_value_count: int = 0
    # For groups: the column's values for which nobody has answered.
    untested_groups: Sequence[str] = ()
    # For a covariate: its value by panellist.
    covariate_values: Mapping[str, float] | None = None
    # For periods: the period of each arm.
    periods: Sequence[Period] = ()
