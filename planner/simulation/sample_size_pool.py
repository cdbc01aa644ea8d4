"""Approximate planned sessions for the *pool* of hundreds of panellists on which `sample_size` measures noise.

Planning a cohort is slow, so only a few cohorts are planned, to give template blocks. A panellist in the pool is served
a template that was planned for a similar posterior, shifted to the panellist's posterior mean. Newcomers all have the
same prior, so their block is planned exactly.

A live trial depends on the responses before it, so with a kit or a rack there are no templates: see `serve_live_pool`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched, pairwise
from typing import NamedTuple

import numpy as np

from planner.config.settings import SessionMode
from planner.design.next_session import create_empty_fit, plan_next_blocks, predict_next_posteriors
from planner.inference.arrays import Array, compute_standard_deviations, normalize_weights
from planner.inference.hierarchical.cross_odorant import compute_cross_odorant_priors
from planner.inference.hierarchical.panel import PanelFit
from planner.inference.psychometric.grid import Grid, Session
from planner.simulation.live_sessions import simulate_kit_sessions, simulate_rack_sessions, simulate_staircase_session
from planner.simulation.paired_studies import count_responses
from planner.simulation.panels import PanelParameters, Population, SimulatedPanel
from planner.simulation.study_setup import StudySetup, simulate_session

_PLANNED_PANELLIST_COUNT = 20
# A template is drawn from this many nearest ones, so that no single template dominates the pool.
_NEIGHBOUR_COUNT = 4
# A stratified panellist has the median threshold of this many draws.
_STRATUM_SIZE = 21


@dataclass(frozen=True)
class StratifiedPopulation:
    """Panellists at evenly spaced ranks of threshold, so that a few hundred reproduce the shape of `population`."""

    population: Population

    def draw_panel(self, rng: np.random.Generator, panellist_count: int) -> PanelParameters:
        sample = self.population.draw_panel(rng, _STRATUM_SIZE * panellist_count)
        indices = rng.permutation(np.argsort(sample.thresholds)[_STRATUM_SIZE // 2 :: _STRATUM_SIZE])
        return sample._replace(
            thresholds=sample.thresholds[indices],
            widths=sample.widths[indices],
            day_sds=sample.day_sds[indices],
            lapses=sample.lapses[indices],
        )


class TemplateBlocks(NamedTuple):
    """Planned blocks, with the moments of the threshold's posterior that each was planned for. All in log10 units."""

    levels: Array  # [block, trial]
    means: Array  # [block]
    sds: Array  # [block]


def plan_template_blocks(
    setup: StudySetup,
    population: Population,
    session_count: int,
    seed: np.random.SeedSequence,
    advance: Callable[[int], None],
) -> TemplateBlocks:
    """Return the blocks of a small planned study of `population`. `advance(1)` is called after each session."""
    setup = replace(setup, panellist_count=_PLANNED_PANELLIST_COUNT)
    rules = setup.settings.session
    panel = SimulatedPanel(population, setup.panellist_count, rules.trials, setup.settings.guess_rate, seed)
    fit, levels, moments = create_empty_fit(setup.settings, setup.odorant), [], []
    for session in range(session_count):
        for cohort in setup.cohorts:
            posteriors = predict_next_posteriors(fit, map(str, cohort))
            for name, block in plan_next_blocks(posteriors, setup.odorant, rules).items():
                levels.append(np.log10(block))
                moments.append(_compute_moments(posteriors[name].model, posteriors[name].marginal))
                fit.add_sessions(name, [simulate_session(setup, panel, int(name), session, block)])
        advance(1)
    return TemplateBlocks(np.array(levels), *np.transpose(moments))


def serve_pool(
    setup: StudySetup, panels: Sequence[SimulatedPanel], templates: TemplateBlocks, session_count: int, is_paired: bool
) -> Iterator[list[PanelFit]]:
    """Yield the fit of each of `panels` after each of `session_count` sessions. The fits are updated in place.

    If `is_paired`, the two panels are the same panellists, and each one's responses inform the other's blocks.
    """
    fits = [create_empty_fit(setup.settings, setup.odorant) for _ in panels]
    all_names = list(map(str, range(setup.panellist_count)))
    rng = np.random.default_rng(panels[0].method_seed)
    for session in range(session_count):
        for names in [all_names] if session else _split_doubling_batches(all_names, setup.cohort_size):
            for entry, (fit, panel) in enumerate(zip(fits, panels, strict=True)):
                if session or (is_paired and entry):
                    marginals = _approximate_marginals(fit, fits[1 - entry] if is_paired else None, names)
                    blocks = list(_match_templates(setup, templates, marginals, rng))
                else:
                    newcomer = predict_next_posteriors(fit, names[:1])
                    (first_block,) = plan_next_blocks(newcomer, setup.odorant, setup.settings.session).values()
                    blocks = [np.array(first_block)] * len(names)
                for name, block in zip(names, blocks, strict=True):
                    fit.add_sessions(name, [simulate_session(setup, panel, int(name), session, block)])
        yield fits


def serve_live_pool(
    setup: StudySetup, panels: Sequence[SimulatedPanel], session_count: int, is_paired: bool
) -> Iterator[list[PanelFit]]:
    """Yield as `serve_pool` does, for a kit or a rack. Every trial is chosen as it would be in a real session."""
    fits = [create_empty_fit(setup.settings, setup.odorant) for _ in panels]
    all_names = list(map(str, range(setup.panellist_count)))
    for session in range(session_count):
        for names in [all_names] if session else _split_doubling_batches(all_names, setup.cohort_size):
            for entry, (fit, panel) in enumerate(zip(fits, panels, strict=True)):
                other_fit = fits[1 - entry] if is_paired else None
                for name, trials in _simulate_live_batch(setup, panel, fit, other_fit, names, session).items():
                    fit.add_sessions(name, [trials])
        yield fits


def _simulate_live_batch(
    setup: StudySetup, panel: SimulatedPanel, fit: PanelFit, other_fit: PanelFit | None, names: list[str], session: int
) -> dict[str, Session]:
    """Return the trials of each of `names` in `session`. They attend in cohorts, which all start from `fit`."""
    if setup.is_staircase:
        return {name: simulate_staircase_session(setup, panel, int(name), session) for name in names}
    simulate_cohort = simulate_kit_sessions if setup.mode is SessionMode.KIT else simulate_rack_sessions
    posteriors = predict_next_posteriors(fit, names, [count_responses(other_fit.sessions)] if other_fit else [])
    sessions: dict[str, Session] = {}
    for cohort in batched(names, setup.cohort_size, strict=False):
        sessions |= simulate_cohort(setup, panel, {name: posteriors.pop(name) for name in cohort}, session)
    return sessions


def _split_doubling_batches(names: list[str], first_size: int) -> list[list[str]]:
    """Return batches that each double the panel, so that newcomers benefit from earlier ones as in a real study."""
    doubling_count = (len(names) // first_size).bit_length() - 1
    bounds = [0, *(first_size << exponent for exponent in range(doubling_count)), len(names)]
    return [names[start:end] for start, end in pairwise(bounds)]


def _approximate_marginals(fit: PanelFit, other_fit: PanelFit | None, names: list[str]) -> Array:
    """Return the approximate posterior of the threshold for each of `names`, as [panellist, threshold]."""
    informed_priors = compute_cross_odorant_priors(
        fit, [count_responses(other_fit.sessions)] if other_fit else [], names
    )
    priors = np.array(
        [informed_priors[name] if name in informed_priors else fit.get_priors(name).threshold for name in names]
    )
    return normalize_weights(priors * fit.get_threshold_likelihoods(names)) if names[0] in fit.sessions else priors


def _match_templates(setup: StudySetup, templates: TemplateBlocks, marginals: Array, rng: np.random.Generator) -> Array:
    """Return concentrations [panellist, trial] for the threshold posteriors `marginals` [panellist, threshold]."""
    panellist_count = len(marginals)
    if setup.settings.session.blocks != "individual":
        return 10 ** templates.levels[rng.integers(len(templates.levels), size=panellist_count)]
    means, sds = _compute_moments(setup.grid, marginals)
    # The mean counts for little, because the template is then shifted to it.
    distances = np.log(sds[:, None] / templates.sds) ** 2 + ((means[:, None] - templates.means) / 8) ** 2
    ranks = rng.integers(_NEIGHBOUR_COUNT, size=panellist_count)
    matches = np.argsort(distances, axis=1)[np.arange(panellist_count), ranks]
    shifted_levels = templates.levels[matches] + (means - templates.means[matches])[:, None]
    ladder = np.array(setup.ladder)
    blocks: Array = ladder[np.abs(shifted_levels[..., None] - np.log10(ladder)).argmin(axis=-1)]
    return blocks


def _compute_moments(grid: Grid, marginals: Array) -> tuple[Array, Array]:
    """Return the means and SDs [...] of `marginals` [..., threshold]. The SDs are above 0."""
    return marginals @ grid.targets[0], compute_standard_deviations(grid.targets[0], marginals) + 1e-6
