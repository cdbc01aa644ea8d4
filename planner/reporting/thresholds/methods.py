"""The Methods paragraph of the threshold report, for authors to paste into a paper."""

from collections.abc import Collection

from planner import __version__
from planner.analysis.selection import find_planned_sessions
from planner.analysis.thresholds.odorant import OdorantResult
from planner.config.prior import Prior
from planner.config.settings import Settings
from planner.formatting import format_concentration, format_count
from planner.reporting.live_methods import find_kit_sessions
from planner.reporting.methods import (
    ROUTE_DESCRIPTIONS,
    describe_measurement,
    describe_unused_trials,
    format_value_range,
    join_sentences,
)
from planner.reporting.thresholds.panellist_text import describe_definition
from planner.reporting.value_formats import join_clauses
from planner.storage.repository import Study


def describe_methods(study: Study, result: OdorantResult) -> str:
    """Return a paragraph on how the thresholds in `result` were measured and fitted."""
    selection, period = result.selection, result.selection.period
    trials = selection.selected_trials
    period_prefix = "" if period.sessions else "sessions "
    if period.count_per_panellist:
        period_prefix = "each panellist's "
    return join_sentences(
        describe_measurement(study, result.name, trials),
        period.name and f"The analysis was restricted to {period_prefix}{period.name}",
        describe_unused_trials(sum(trial.correct is None for trial in trials), selection.excluded_trial_count),
        *_describe_model(study.settings, result),
    )


def list_missing_facts(study: Study, result: OdorantResult) -> list[str]:
    """Return a sentence for each fact that the author must add to the paragraph, because `study` does not store it."""
    answered = [trial for trial in result.selection.selected_trials if trial.correct is not None]
    sessions = {trial.panellist_session_key for trial in answered}
    odorant, bench = result.odorant, study.settings.bench
    notes = []
    if odorant.kit:
        notes.append("Add the kit's maker, lot and age, and how its samples were presented.")
    if any(trial.procedure for trial in answered):
        pause_seconds = study.settings.session.pause_seconds
        notes.append(f"Add the pause between trials. Today's settings have {pause_seconds:g} seconds.")
    unplanned = sessions - find_planned_sessions(study, result.name).keys() - find_kit_sessions(odorant, answered)
    if unplanned and odorant.kit:
        notes.append(f"Add how the steps were chosen in {format_count(len(unplanned), 'ingested session')}.")
    elif unplanned_count := len(unplanned):
        notes.append(
            f"Add the matrix, route, volume and solvent for the {format_count(unplanned_count, 'individual session')} "
            f"with no stored plan for their blocks. Today's settings have {odorant.glass_ml or bench.glass_ml:g} mL of "
            f"{odorant.diluent or bench.diluent}, {ROUTE_DESCRIPTIONS[odorant.route]}."
        )
    if undated_count := len({trial.panellist_session_key for trial in answered if not trial.date}):
        notes.append(f"Add the dates of the {format_count(undated_count, 'individual session')} stored without one.")
    return notes


def _describe_model(settings: Settings, result: OdorantResult) -> list[str]:
    prior, unit = result.odorant.prior, result.odorant.unit
    has_serving_order = any(not trial.is_from_counts for trial in result.selection.selected_trials)
    sentences = [
        f"Each panellist's answers were fitted with a {settings.family} psychometric function of log10 concentration, "
        "rising from the guessing rate, by Bayesian inference (Kuss et al., 2005) on a grid",
        f"The threshold was defined as {describe_definition(result)}",
        _describe_nuisance_effects(prior, has_serving_order),
        _describe_priors(result),
        "The model was hierarchical: each panellist's prior was updated by the other panellists' answers"
        if settings.pooling
        else "Each panellist was fitted from their own answers alone",
        f"Individual thresholds are {_describe_point_estimate(settings, result)}, with central 95% credible intervals, "
        "and are reported as out of range when the posterior median lies outside "
        f"{format_value_range(result.odorant.ends, figures=6)} {unit}",
        "The population's log10 thresholds were modelled, from the individual likelihoods, as one normal distribution "
        "or a mixture of two, with a share of people out of range; the group threshold is its median",
    ]
    if result.odorant.kit:
        sentences.append("Thresholds were converted to fractional steps by interpolation in log concentration")
    if result.limit:
        sentences.append(
            f"A panellist met the limit of {format_concentration(result.limit)} {unit} if the 95% interval from their "
            "own answers alone lay wholly at or below it, and failed if it lay wholly above"
        )
    return [*sentences, f"The analysis used planner {__version__}"]


def _describe_point_estimate(settings: Settings, result: OdorantResult) -> str:
    can_change = bool(result.odorant.prior.change_rate)
    if settings.pooling and len({trial.panellist for trial in result.selection.period_trials}) > 1:
        return "posterior medians at the last session" if can_change else "posterior medians"
    if can_change:
        return "posterior medians at the last session (geometric means for those who sat only one)"
    return "posterior geometric means"


def _describe_priors(result: OdorantResult) -> str:
    prior = result.odorant.prior
    shape = "log-uniform"
    if prior.threshold.median:
        shape = f"log-normal (median {prior.threshold.median:g}, log10 SD {prior.threshold.log10_sd:g})"
    elif result.odorant.kit and prior.threshold.is_default_grid:
        shape = "a broad log-normal about the kit's middle step"
    threshold_range = format_value_range(10**end for end in result.prior_range)
    tails = ", with thin tails beyond" if prior.threshold.is_default_grid else ""
    return (
        f"The prior on the threshold was {shape} from {threshold_range} {result.odorant.unit}{tails}; the function's "
        f"10% to 90% width was {_describe_grid(prior.width)} log10 units, and the lapse rate "
        f"{_describe_grid(prior.lapse_weights)}"
    )


def _describe_nuisance_effects(prior: Prior, has_serving_order: bool) -> str:
    effects = []
    if not prior.is_steady:
        effects.append(f"day-to-day variation (SD {_describe_grid(prior.day_to_day_sd)} log10 units)")
    if prior.off_day_rate:
        effects.append(f"occasional days of reduced sensitivity (prior rate {prior.off_day_rate:g})")
    if prior.change_rate:
        effects.append(f"lasting change between sessions (prior rate {prior.change_rate:g})")
    if any(prior.carry_over_weights) and has_serving_order:
        effects.append("adaptation to the preceding samples")
    return f"The model allowed for {join_clauses(effects)}" if effects else ""


def _describe_grid(values: Collection[float]) -> str:
    if len(values) > 2:
        return f"between {min(values):.3g} and {max(values):.3g}"
    alternatives = " or ".join(f"{value:.3g}" for value in values)
    return f"fixed at {alternatives}" if len(values) == 1 else alternatives
