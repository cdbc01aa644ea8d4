"""From a panel's fit to its next session: each panellist's posterior and block, and the stopping rule.

Real and simulated studies both plan through this module, so a simulation measures what a lab would be served.
"""

from collections.abc import Iterable, Mapping

from planner.config.settings import Odorant, SessionSettings, Settings
from planner.design.cohort import Concentrations, plan_cohort
from planner.inference.diagnostics.changes import assess_change
from planner.inference.hierarchical.cross_odorant import ResponseCounts, compute_cross_odorant_priors
from planner.inference.hierarchical.panel import PanelFit
from planner.inference.psychometric.grid import build_grid
from planner.inference.psychometric.person import estimate_threshold, is_stopping_rule_met
from planner.inference.psychometric.sequential import PersonPosterior


def create_empty_fit(settings: Settings, odorant: Odorant, served_concentrations: Iterable[float] = ()) -> PanelFit:
    """Return a fit of `odorant` under `settings` with no sessions. Its grid also spans `served_concentrations`."""
    return PanelFit(build_grid(settings, odorant, set(served_concentrations)), settings.pooling)


def predict_next_posteriors(
    fit: PanelFit, panellists: Iterable[str], other_tallies: Iterable[ResponseCounts] = ()
) -> dict[str, PersonPosterior]:
    """Return the posterior of each of `panellists` at the start of their next session, by name.

    `other_tallies` has the response counts of the study's other odorants, which inform the threshold priors.
    """
    # Sorted, so that the order of the panel's rows cannot change a plan.
    names = sorted(panellists)
    newcomer_count = sum(name not in fit.sessions for name in names)
    priors = {name: fit.get_priors(name, newcomer_count) for name in names}
    for name, threshold_prior in compute_cross_odorant_priors(fit, other_tallies, priors).items():
        priors[name] = priors[name]._replace(threshold=threshold_prior)
    return {name: fit.compute_posterior(name, priors[name]).advance_session() for name in priors}


def plan_next_blocks(
    posteriors: Mapping[str, PersonPosterior], odorant: Odorant, rules: SessionSettings
) -> dict[str, Concentrations]:
    """Return a block for each name in `posteriors`. The panellists attend one session, so they share its solutions."""
    return dict(zip(posteriors, plan_cohort(list(posteriors.values()), odorant, rules), strict=True))


def find_finished_panellists(fit: PanelFit, panellists: Iterable[str], stop_ratio: float) -> set[str]:
    """Return those of `panellists` who meet the stopping rule at `stop_ratio` and need no retest."""

    def is_finished(name: str) -> bool:
        belief = fit.compute_belief(name)
        if not is_stopping_rule_met(estimate_threshold(belief), fit.grid.ladder_ends, stop_ratio):
            return False
        return not assess_change(fit.grid, fit.get_priors(name), fit.sessions[name], belief).needs_retest

    return {name for name in panellists if name in fit.sessions and is_finished(name)}
