"""A panellist's threshold on the day of one session, which is what a visit with a kit measures."""

from collections.abc import Sequence

from planner.analysis.panel_fits import group_sessions_by_panellist
from planner.domain.trial import Trial
from planner.inference.estimates import Estimate
from planner.inference.hierarchical.panel import PanelFit
from planner.inference.psychometric.person import compute_person_posterior, summarize_day_threshold


def estimate_day_threshold(fit: PanelFit, trials: Sequence[Trial]) -> Estimate:
    """Return the threshold on the day of the last answered session in `trials`, which are one panellist's.

    Its prior is their earlier sessions and the panel in `fit`, widened by the day-to-day variation. Unlike that of
    the panellist's lasting threshold, its interval narrows with every trial of the session. `trials` must hold an
    answer, and be in the order and the unit of `Study.get_included_trials`.
    """
    ((panellist, sessions),) = group_sessions_by_panellist(trials).items()
    priors = fit.get_priors(panellist)
    posterior = compute_person_posterior(fit.grid, priors, sessions[:-1], sessions[-1])
    estimate = summarize_day_threshold(posterior)
    # One session leaves long tails, from lapses and outliers, which would pull a mean away from most of the mass.
    return estimate._replace(threshold=estimate.median)
