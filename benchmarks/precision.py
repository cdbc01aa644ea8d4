"""Error and interval coverage on simulated panels: python -m benchmarks.precision [PART...]

The parts are panels, other-laws, methods, groups and guessers. A cell covers 30 studies of 100 panellists unless it
says otherwise, and every method meets the same random numbers.
"""

import sys
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from benchmarks.common import ODORANT, SETUP, format_proportion, print_table
from planner.config.prior import Prior
from planner.config.settings import AstmSeries, SessionSettings
from planner.inference.hierarchical.group import estimate_group
from planner.inference.psychometric.person import estimate_threshold
from planner.simulation.experiment import Experiment, run_studies, score_runs
from planner.simulation.methods import METHODS, Method, ThresholdEstimates, serve_e679_series, serve_planned_blocks
from planner.simulation.panels import ANOSMIC_THRESHOLD, NormalPopulation, SessionConditions, build_named_populations
from planner.simulation.study_setup import fit_panel

POPULATIONS = build_named_populations(3)
WIDE = POPULATIONS["wide"]
# (panellists, studies) for each row of the part `guessers`.
GUESSER_SIZES = ((10, 150), (100, 15))


class FatigueConditions(SessionConditions):
    """The threshold rises by 0.03 a trial, and by a quarter of the excess of the last two samples over it."""

    def compute_excess(self, levels, threshold):
        rested_excess = levels - threshold
        adaptation = 0.25 * np.convolve(rested_excess.clip(0, 2), [0, 1, 1])[: len(rested_excess)]
        return rested_excess - adaptation - 0.03 * np.arange(len(rested_excess))


class HeavyTailedConditions(SessionConditions):
    """Sessions shift by Student's t with three degrees of freedom, and one in ten is 0.7 higher."""

    def draw_shifts(self, rng, panellist_count, session):
        return 0.2 * rng.standard_t(3, panellist_count) + 0.7 * (rng.random(panellist_count) < 0.1)


@dataclass(frozen=True)
class SkewedPopulation(NormalPopulation):
    """Thresholds follow a gamma distribution, and lapses a beta distribution with the mean 0.07."""

    def draw_panel(self, rng, panellist_count):
        parameters = super().draw_panel(rng, panellist_count)
        # The median of gamma(4) is 3.672.
        thresholds = parameters.median + 0.45 * (rng.gamma(4, size=panellist_count) - 3.672)
        return parameters._replace(thresholds=thresholds, lapses=rng.beta(1, 13, panellist_count))


# Populations that violate the fitted model's assumptions.
MISSPECIFIED_POPULATIONS = {
    "Gumbel curves, lapse 0.05": replace(WIDE, family="gumbel", lapse=0.05),
    "Tiring": replace(WIDE, conditions=FatigueConditions()),
    "Skewed and erratic": SkewedPopulation(3, day_sd=0.1, family="gaussian", conditions=HeavyTailedConditions()),
}


def simulate_runs(method, population, setup, study_count):
    """Return `study_count` studies under `method`, with estimates after the sessions that `setup` specifies."""
    session_count = setup.settings.session.count
    return run_studies(Experiment(setup, population, study_count), method, range(session_count, session_count + 1))


def score_method(method, population, setup, study_count, **rules):
    """Return the score of `method`, with the session settings of `setup` overridden by `rules`."""
    setup = setup.replace_rules(replace(setup.settings.session, **rules))
    return score_runs(simulate_runs(method, population, setup, study_count), setup.settings.session.count)


def compute_open_proportion(runs, session_count):
    """Return the proportion of intervals that pass the ladder's top, among thresholds a decade or more inside it."""
    low, high = SETUP.grid.ladder_ends
    thresholds, upper_bounds = np.hstack(
        [(run.true_parameters.thresholds, run.estimates[session_count].panellists[:, 2]) for run in runs]
    )
    return (upper_bounds[(low + 1 <= thresholds) & (thresholds <= high - 1)] > high).mean()


def serve_centered_series(step_factor, setup, panel, session_count):
    """Return E679 sessions centred on the study's true median, which favours E679: the planner is not told it."""
    series = AstmSeries(10**panel.parameters.median / step_factor**3.5, step_factor)
    return serve_e679_series(replace(setup, odorant=replace(setup.odorant, astm_series=series)), panel, session_count)


def build_centered_method(name, step_factor=3):
    return METHODS[name]._replace(serve_sessions=partial(serve_centered_series, step_factor))


def format_rmse(score):
    return f"{score.rmse:.3f} ± {score.rmse_error:.3f}"


def iter_population_rows(populations, setup, study_count):
    session_count, group_coverages = setup.settings.session.count, []
    for name, population in populations.items():
        runs = simulate_runs(METHODS["planner"], population, setup, study_count)
        score = score_runs(runs, session_count)
        group_coverages.append(score.group_coverage)
        e679_scores = (
            score_method(build_centered_method("e679"), population, setup, study_count, count=multiple * session_count)
            for multiple in (1, 2, 4)
        )
        yield (
            name,
            format_rmse(score),
            f"{score.bias:+.2f}",
            f"{score.coverage:.1%}",
            f"{compute_open_proportion(runs, session_count):.1%}",
            *(f"{e679_score.rmse:.3f}" for e679_score in e679_scores),
        )
    group_coverage = format_proportion(np.mean(group_coverages), study_count * len(group_coverages))
    yield "The groups' medians", "", "", group_coverage, "", "", "", ""


def iter_method_rows(setup, study_count):
    score_wide = partial(score_method, population=WIDE, setup=setup, study_count=study_count)
    plain_odorant = replace(ODORANT, prior=Prior(lapse=(0.02,), off_days=0, change=0, carry_over=(0.0,)))
    cases = {
        "planner, the plain model": partial(
            score_wide, METHODS["planner"], setup=replace(setup, odorant=plain_odorant)
        ),
        "planner, `solutions: any`": partial(score_wide, METHODS["planner"], solutions="any"),
        "planner, `blocks: shared`": partial(score_wide, METHODS["planner"], blocks="shared"),
        "E679, best of factors 2, 3, 4": lambda: min(
            score_wide(build_centered_method("e679", step_factor)) for step_factor in (2, 3, 4)
        ),
        "E679 series, factor 3, our fit": partial(score_wide, build_centered_method("fixed")),
        "The thesis's MINENT8": partial(score_wide, METHODS["minent"]),
        "Trial by trial: QUEST+/Psi": partial(score_wide, METHODS["quest"]),
        "Trial by trial: staircase, our fit": partial(score_wide, METHODS["staircase"]),
    }
    for label, compute_score in cases.items():
        score = compute_score()
        yield label, format_rmse(score), f"{score.solutions:.1f}"


def estimate_group_only(setup, panel_sessions, include_group):
    """Return the group's threshold, with zeros for the panellists to save time."""
    group = estimate_group(fit_panel(setup, panel_sessions))
    return ThresholdEstimates(np.zeros((setup.panellist_count, 3)), np.log10(group[:3]))


def iter_group_rows(setup, study_count):
    method = build_centered_method("fixed")._replace(estimate_thresholds=estimate_group_only)
    narrow = POPULATIONS["narrow"]
    with_solution_error = replace(narrow, conditions=SessionConditions(solution_sd=0.08))
    cases = {
        "narrow": (narrow, setup),
        "narrow, solutions off by an SD of 0.08": (with_solution_error, setup),
        "the same, all in one cohort": (with_solution_error, replace(setup, cohort_size=setup.panellist_count)),
        "wide, 30% smell nothing": (replace(WIDE, anosmic_proportion=0.3), setup),
        "wide, five people": (WIDE, replace(setup, panellist_count=5)),
    }
    for label, (population, case_setup) in cases.items():
        score = score_method(method, population, case_setup, study_count)
        yield label, format_proportion(score.group_coverage, study_count)


def flag_above_ladder(setup, panel_sessions, include_group):
    """Return, instead of estimates, whether each panellist is reported as above the ladder."""
    fit = fit_panel(setup, panel_sessions)
    is_above = [estimate_threshold(fit.compute_belief(name)).range == "above" for name in fit.sessions]
    return ThresholdEstimates(np.array(is_above), None)


def iter_guesser_rows(setup, sizes):
    method, population = (
        Method("planner", serve_planned_blocks, flag_above_ladder),
        replace(WIDE, anosmic_proportion=0.1),
    )
    session_count = setup.settings.session.count
    for panellist_count, study_count in sizes:
        runs = simulate_runs(method, population, replace(setup, panellist_count=panellist_count), study_count)
        is_flagged = np.hstack([run.estimates[session_count].panellists for run in runs])
        is_anosmic = np.hstack([run.true_parameters.thresholds == ANOSMIC_THRESHOLD for run in runs])
        detection_rate = format_proportion(is_flagged[is_anosmic].mean(), is_anosmic.sum())
        yield panellist_count, detection_rate, f"{is_flagged[~is_anosmic].mean():.2%}"


def main(
    parts=(), study_count=30, panellist_count=100, session_count=4, group_study_count=400, guesser_sizes=GUESSER_SIZES
):
    setup = replace(SETUP, panellist_count=panellist_count).replace_rules(SessionSettings(count=session_count))
    longer_e679 = (f"E679, {multiple * session_count} sessions" for multiple in (2, 4))
    population_header = "Panel", "RMSE", "Bias", "Covered", "Open at the top", "E679", *longer_e679
    # The rows are generators, so only the selected parts are computed.
    tables = {
        "panels": (population_header, iter_population_rows(POPULATIONS, setup, study_count)),
        "other-laws": (population_header, iter_population_rows(MISSPECIFIED_POPULATIONS, setup, study_count)),
        "methods": (("Method", "RMSE", "Solutions"), iter_method_rows(setup, study_count)),
        "groups": (("Panel", "The median is covered"), iter_group_rows(setup, group_study_count)),
        "guessers": (
            ("People", "Guessers reported above the ladder", "Others"),
            iter_guesser_rows(setup, guesser_sizes),
        ),
    }
    for part in parts or tables:
        print_table(part, *tables[part])


if __name__ == "__main__":
    main(sys.argv[1:])
