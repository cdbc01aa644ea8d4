"""The number of panellists that a study needs for each number of sessions, with planned blocks and with ASTM E679.

A large simulated pool gives the variance of one panellist's contribution to the estimate, and the variance that the
reported interval assumes. Both fall as 1 / n, so the power at any n follows from the noncentral t and chi-squared
distributions. Shifts and SDs are in log10 units.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import chdtr, nctdtr, ndtri, stdtrit

from planner.config.settings import SessionMode
from planner.inference.classical.e679 import compute_log10_bets
from planner.inference.hierarchical.panel import PanelFit
from planner.inference.hierarchical.population_posterior import PopulationPosterior
from planner.inference.hyperparameters import MODEL_VARIANCE_SAMPLE_SIZE, SOLUTION_SD
from planner.inference.regression.comparisons import ComparisonArm, build_paired_model
from planner.simulation.paired_studies import create_paired_panels
from planner.simulation.panels import Population, SimulatedPanel
from planner.simulation.sample_size_pool import StratifiedPopulation, plan_template_blocks, serve_live_pool, serve_pool
from planner.simulation.study_setup import StudySetup

MAX_SESSIONS, MAX_PANELLISTS = 6, 20_000
PROGRESS_STEP_COUNT = 2 * MAX_SESSIONS
_POOL_SIZE, _E679_POOL_SIZE = 400, 20_000
# Every live trial of the pool is chosen, which costs about a millisecond, so that pool is smaller.
_LIVE_POOL_SIZE = 200
# A larger shift would move the pool past the ladder's end, which would understate the variance.
_MAX_POOL_SHIFT = 0.5
_MIN_CONTRIBUTING_PANELLISTS = 3
# The width of a median's interval also varies with the population's shape. Measured on whole simulated studies.
_MEDIAN_FREEDOM_MULTIPLIER = 0.5
# The approximate error variance of a threshold after one session. It only sets the size of the subsamples.
_SESSION_VARIANCE = 0.5
# A group's interval is measured on this many subsamples of the pool.
_SUBSAMPLE_COUNT, _MIN_SUBSAMPLE_SIZE = 6, 10


class SizingTarget(NamedTuple):
    """What a study should achieve with the probability `power`.

    Under the designs 'paired' and 'groups', the 95% interval of a true `shift` should exclude 0. Under 'within', the
    half-width of the interval of a group's threshold should be at most `shift`. `spread` is the SD of the shift between
    panellists.
    """

    design: Literal["paired", "groups", "within"]
    shift: float
    power: float
    spread: float


class NoiseModel(NamedTuple):
    """How an estimate and its interval depend on the number n of panellists in each group."""

    shift: float  # the mean of the estimate; under 'within', the target half-width
    empirical_variance: float  # n times the variance of the estimate
    model_variance: float  # n times the variance that the model predicts
    solution_variance: float = 0.0  # n times the variance that the interval adds for errors in the solutions
    contributing_proportion: float = 1.0  # of panellists; the rest cannot smell the odorant
    variance_floor: float = 0.0  # added to the interval's variance whatever n is
    freedom_multiplier: float = 1.0  # the width varies as a t-interval's with this multiple of the degrees of freedom


class SizeOption(NamedTuple):
    """The total panellists needed with `session_count` sessions each; None if that exceeds `MAX_PANELLISTS`."""

    session_count: int
    panellist_count: int | None
    e679_panellist_count: int | None


def compute_power(noise: NoiseModel, target: SizingTarget, group_size: int) -> float:
    """Return the probability of meeting `target` under `noise`, with n = `group_size` panellists in each group.

    With f degrees of freedom, t the 97.5% point of Student's t, m = `MODEL_VARIANCE_SAMPLE_SIZE` and
    v = (m model_variance + f empirical_variance) / (m + f) + solution_variance, it is

        'within':   P(chi2(k) <= k n ((shift / t)^2 - variance_floor) / v),    k = f freedom_multiplier
        otherwise:  P(T > t sqrt((v + n variance_floor) / empirical_variance))

    where T is noncentral t(f) with the noncentrality |shift| sqrt(n / empirical_variance).
    """
    freedom = _count_groups(target) * max(noise.contributing_proportion * group_size - 1, 1)
    weighted_sum = MODEL_VARIANCE_SAMPLE_SIZE * noise.model_variance + freedom * noise.empirical_variance
    interval_variance = weighted_sum / (MODEL_VARIANCE_SAMPLE_SIZE + freedom) + noise.solution_variance
    critical_value = stdtrit(freedom, 0.975)
    if target.design == "within":
        max_variance = max((noise.shift / critical_value) ** 2 - noise.variance_floor, 0)
        width_freedom = freedom * noise.freedom_multiplier
        return float(chdtr(width_freedom, width_freedom * max_variance * group_size / interval_variance))
    # Far in the tail, where the power is 1, `nctdtr` can return NaN.
    noncentrality = min(abs(noise.shift) * math.sqrt(group_size / noise.empirical_variance), 30)
    cutoff = critical_value * math.sqrt(
        (interval_variance + group_size * noise.variance_floor) / noise.empirical_variance
    )
    return 1 - float(np.nan_to_num(nctdtr(freedom, noncentrality, cutoff)))


def find_sample_size(noise: NoiseModel, target: SizingTarget) -> int | None:
    """Return the minimum total of panellists that meets `target` under `noise`, or None above `MAX_PANELLISTS`."""
    group_count = _count_groups(target)
    min_size = math.ceil(_MIN_CONTRIBUTING_PANELLISTS / max(noise.contributing_proportion, 0.01))
    sizes = range(min_size, MAX_PANELLISTS // group_count + 1)
    index = bisect_left(sizes, True, key=lambda size: compute_power(noise, target, size) >= target.power)
    return group_count * sizes[index] if index < len(sizes) else None


def compute_size_options(
    setup: StudySetup, population: Population, target: SizingTarget, seed: int, advance: Callable[[int], None]
) -> list[SizeOption]:
    """Return the sizes that meet `target` in `population`, for 1 to `MAX_SESSIONS` sessions.

    The calls of `advance` add up to `PROGRESS_STEP_COUNT`.
    """
    planned_noise = measure_planned_noise(setup, population, target, seed, advance)
    e679_noise = measure_e679_noise(setup, population, target, seed)
    return [
        SizeOption(session_count, find_sample_size(planned, target), find_sample_size(e679, target))
        for session_count, (planned, e679) in enumerate(zip(planned_noise, e679_noise, strict=True), 1)
    ]


def measure_planned_noise(
    setup: StudySetup,
    population: Population,
    target: SizingTarget,
    seed: int,
    advance: Callable[[int], None],
    *,
    pool_size: int | None = None,
    max_sessions: int | None = None,
) -> list[NoiseModel]:
    """Return the noise after 1, 2, 3... sessions with the settings of `setup`, analysed as in the reports.

    The calls of `advance` add up to 2 a session. `pool_size` and `max_sessions` override the module's constants.
    """
    is_paired, is_live = target.design == "paired", setup.mode is not SessionMode.TRAYS
    pool_size, max_sessions = pool_size or (_LIVE_POOL_SIZE if is_live else _POOL_SIZE), max_sessions or MAX_SESSIONS
    # A pair costs more to simulate, and its variance is estimated more precisely.
    setup = replace(setup, panellist_count=pool_size if is_paired or is_live else 2 * pool_size)
    template_seed, pool_seed = np.random.SeedSequence(seed).spawn(2)
    stratified = StratifiedPopulation(population)
    pool_target = target._replace(shift=np.clip(target.shift, -_MAX_POOL_SHIFT, _MAX_POOL_SHIFT))
    panels = _create_panels(setup, stratified, pool_target, pool_seed)
    if is_live:
        pool_fits = serve_live_pool(setup, panels, max_sessions, is_paired)
    else:
        templates = plan_template_blocks(setup, stratified, max_sessions, template_seed, advance)
        pool_fits = serve_pool(setup, panels, templates, max_sessions, is_paired)
    noise_models = []
    for session_count, fits in enumerate(pool_fits, 1):
        noise_models.append(_measure_pool_noise(setup, fits, target, session_count))
        advance(2 if is_live else 1)
    return noise_models


def measure_e679_noise(setup: StudySetup, population: Population, target: SizingTarget, seed: int) -> list[NoiseModel]:
    """Return the noise after 1, 2, 3... E679 series, analysed by t-tests on each panellist's mean log10 BET.

    The series is centred on the panel, as far as the ladder of `setup` allows.
    """
    setup = replace(setup, panellist_count=_E679_POOL_SIZE)
    panels = _create_panels(setup, population, target, np.random.SeedSequence(seed))
    series = np.log10(setup.odorant.compute_astm_series(setup.settings.session.trials))
    low, high = setup.grid.ladder_ends
    center = np.mean([np.median(panel.parameters.thresholds) for panel in panels])
    series += np.clip(center - series.mean(), low - series[0], high - series[-1])
    panellists = np.arange(setup.panellist_count)
    # [session, panel, panellist]
    bets = np.array(
        [
            [compute_log10_bets(series, panel.simulate_responses(panellists, session, series)) for panel in panels]
            for session in range(MAX_SESSIONS)
        ]
    )
    noise_models = []
    for session_count in range(1, MAX_SESSIONS + 1):
        means = bets[:session_count].mean(axis=0)
        variance = float((means[1] - means[0]).var() if target.design == "paired" else means.var(axis=1).sum())
        shift = target.shift if target.design == "within" else float((means[1] - means[0]).mean())
        noise_models.append(NoiseModel(shift, variance + 1e-9, variance + 1e-9))
    return noise_models


def _count_groups(target: SizingTarget) -> int:
    return 2 if target.design == "groups" else 1


def _create_panels(
    setup: StudySetup, population: Population, target: SizingTarget, seed: np.random.SeedSequence
) -> Sequence[SimulatedPanel]:
    """Return one panel under 'within', and otherwise two.

    Even two groups are the same panellists, shifted, which reduces simulation error. Only the analysis is unpaired.
    """
    spread = target.spread if target.design == "paired" else 0.0
    panels = create_paired_panels(setup, population, target.shift, spread, seed)
    return panels[:1] if target.design == "within" else panels


def _measure_pool_noise(
    setup: StudySetup, fits: Sequence[PanelFit], target: SizingTarget, session_count: int
) -> NoiseModel:
    """Return the noise of the pool's `fits`, one for each panel, after `session_count` sessions."""
    arms = [ComparisonArm.from_fit(fit) for fit in fits]
    shift, pool_size = target.shift, setup.panellist_count
    contributing = float(np.mean([arm.mixture_fit.is_detector.mean() for arm in arms]))
    batch_variance = SOLUTION_SD**2 * bool(setup.grid.day_sds.any())
    # A kit is one batch of solutions for everyone, so its error does not average out.
    is_kit = setup.mode is SessionMode.KIT
    kit_variance = batch_variance if is_kit else 0.0
    solution_variance = 0.0 if is_kit else batch_variance * setup.cohort_size / session_count
    if target.design == "paired":
        model = build_paired_model(*arms)
        model_variance = pool_size * model.posterior.compute_marginal("shift").variance
        return NoiseModel(
            shift,
            pool_size * model.jackknife_variance,
            model_variance,
            2 * solution_variance,
            contributing,
            2 * kit_variance,
        )

    # A small study's variance is not the pool's scaled by 1 / n, so it is measured on subsamples of about the size
    # that a rough variance implies.
    rough_variance = sum(arm.mixture_fit.sd**2 + _SESSION_VARIANCE / session_count for arm in arms)
    if target.design == "within":
        (fit,) = fits
        size = find_sample_size(NoiseModel(shift, rough_variance, rough_variance, solution_variance), target)
        variances = [_measure_median_variance(fit, names) for names in _select_subsamples(fit, size or pool_size)]
        variance, floor = np.mean(variances, axis=0).tolist()
        return NoiseModel(
            shift, variance, variance, solution_variance, 1.0, floor + kit_variance, _MEDIAN_FREEDOM_MULTIPLIER
        )
    size = find_sample_size(NoiseModel(shift, rough_variance, rough_variance, 0, contributing), target)
    group_size = size // 2 if size else pool_size
    variance = sum(
        float(np.mean([_measure_center_variance(fit, names) for names in _select_subsamples(fit, group_size)]))
        for fit in fits
    )
    return NoiseModel(shift, variance, variance, 0, contributing)


def _select_subsamples(pool: PanelFit, size: int) -> list[list[str]]:
    """Return a few lists of about `size` names. Each takes evenly spaced ranks of threshold, so it resembles `pool`."""
    ranked_names = [name for _, name in sorted(zip(pool.approximate_medians(), pool.sessions, strict=True))]
    step = max(len(ranked_names) // max(size, _MIN_SUBSAMPLE_SIZE), 1)
    starts = {(2 * index + 1) * step // (2 * _SUBSAMPLE_COUNT) for index in range(_SUBSAMPLE_COUNT)}
    return [ranked_names[start::step] for start in sorted(starts)]


def _measure_median_variance(pool: PanelFit, names: list[str]) -> tuple[float, float]:
    """Return n times the variance that the interval of the median of `names` implies, and the variance floor."""
    subsample = pool.select_panellists(names)
    median = replace(PopulationPosterior.from_fit(subsample), shared_sd=0).estimate_quantile(0.5)
    standard_error = (median.upper - median.lower) / 2 / stdtrit(len(names) - 1, 0.975)
    return len(names) * standard_error**2, subsample.model_sd**2


def _measure_center_variance(pool: PanelFit, names: list[str]) -> float:
    """Return n times the variance of the centre of `names`, without the inflation that Student's t will add again."""
    inflation = stdtrit(2 * len(names) - 2, 0.975) / ndtri(0.975)
    return float(len(names) * ComparisonArm.from_fit(pool, names).mixture_fit.center.variance / inflation**2)
