"""Notes on old plans whose recipe assumed 1 g/mL for a stock that is given by weight.

Their solutions may have been made already, so the recipe is never corrected. The notes say what to do instead.
"""

from planner.bench.plan_settings import is_stock_density_ignored
from planner.config.settings import Settings
from planner.config.stock_density import describe_missing_density, describe_stock, get_densities
from planner.domain.plan import Plan
from planner.hints import format_action, format_action_name
from planner.storage.repository import Study


def describe_open_plan(study: Study, plan: Plan, replace_advice: str) -> list[str]:
    """Return a note on the open `plan` if it ignores the stock's density. `replace_advice` says how to replace it."""
    if not is_stock_density_ignored(plan, study.settings):
        return []
    cause = _describe_cause(study.settings, plan)
    if (correction := _format_amend_action(study.settings, plan)) is None:
        return [f"{cause} Then run {format_action_name('design')} again, before you make the solutions."]
    return [
        f"{cause} If the solutions are not made yet, do not use this recipe. {replace_advice}",
        f"If they are made, serve them, ingest the answers, and then run: {correction}",
    ]


def describe_stored_sessions(study: Study, odorant: str) -> list[str]:
    """Return notes on the uncorrected sessions of `odorant` that ignored the density, until a plan has used it."""
    plans = [plan for plan in study.plans_by_session.values() if plan.odorant == odorant]
    if any(plan.bench.stock_by_weight for plan in plans):
        return []
    # Cohorts that shared their solutions are corrected by one amendment.
    affected = {
        tuple(plan.joint_plan_ids) or plan.id: plan
        for plan in plans
        if plan.key in study.trials_by_session
        and is_stock_density_ignored(plan, study.settings)
        and not study.get_actual_concentrations(plan.key, plan.unit)
    }
    return [
        f"{_describe_cause(study.settings, plan)} To correct its stored answers: {correction}"
        for plan in affected.values()
        if (correction := _format_amend_action(study.settings, plan))
    ]


def _describe_cause(settings: Settings, plan: Plan) -> str:
    """Return the sentences that say how the concentrations of `plan` are wrong, or that ask for the density."""
    stock_density, diluent_density = get_densities(settings, plan.odorant)
    summary = f"The recipe for {plan.label} ignores the density of its stock"
    if stock_density is None:
        return f"{summary}. {describe_missing_density(settings, plan.odorant)}"
    exception = " (unless you made the stock from that sheet's weighing)" if plan.bench.neat else ""
    return (
        f"{summary} ({describe_stock(settings.odorants[plan.odorant])}, {stock_density:g} g/mL), so its glasses hold "
        f"{stock_density / diluent_density:.1%} of the stated concentrations{exception}."
    )


def _format_amend_action(settings: Settings, plan: Plan) -> str | None:
    """Return the action that scales the session of `plan` to what was served; None if the density is unknown."""
    stock_density, diluent_density = get_densities(settings, plan.odorant)
    if stock_density is None:
        return None
    scale = f"{stock_density / diluent_density:.4g}"
    return format_action(
        "amend", cohort=plan.cohort, odorant=plan.odorant, session=plan.session, scale=scale, reason="stock density"
    )
