"""Simulated power beside E679's and the prediction of `planner size`: python -m benchmarks.power [STUDIES [PART...]]

The parts are pairs, alone (pairs in which neither entry informs the other's blocks), groups and within. A paired study
is simulated once, and analysed after several numbers of sessions.
"""

import math
import sys
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import stats

from benchmarks.common import SETUP, print_table
from benchmarks.comparisons import POPULATIONS, TRUE_SHIFT, compute_coverage, split_alternate_panellists
from planner.engine.blas_threads import limit_blas_threads
from planner.inference.hierarchical.population_posterior import PopulationPosterior
from planner.inference.regression.comparisons import ComparisonArm, estimate_shift
from planner.simulation.methods import estimate_from_bets, serve_e679_series, serve_planned_blocks
from planner.simulation.paired_studies import MATRIX_SPREAD, create_paired_panels, serve_paired_study
from planner.simulation.panels import SimulatedPanel
from planner.simulation.sample_size import (
    MAX_PANELLISTS,
    MAX_SESSIONS,
    SizingTarget,
    compute_power,
    find_sample_size,
    measure_e679_noise,
    measure_planned_noise,
)
from planner.simulation.study_setup import fit_panel

WIDE = POPULATIONS["wide"]
# The population from which the sizes are predicted.
CENTRED = replace(WIDE, center_spread=0)
PAIRED_CHECKPOINTS = (1, 2, 4)
GLASSES_PER_SESSION = 24
SEED = 1
SIZED_HEADER = "Sessions", "People", "Succeed", "size"


class Sizes(NamedTuple):
    """The size parameters of `main`."""

    study_count: int
    pair_count: int
    max_sessions: int
    max_panellists: int
    pool_size: int | None


def create_seeds(study_count):
    return np.random.SeedSequence([SEED, 2]).spawn(study_count)


def predict_planned_noise(target, sizes):
    """Return the noise models that `planner size` uses for planned blocks, after 1, 2, 3... sessions."""
    return measure_planned_noise(
        SETUP, CENTRED, target, 0, lambda steps: None, pool_size=sizes.pool_size, max_sessions=sizes.max_sessions
    )


def truncate_sessions(panel_sessions, session_count):
    return [sessions[:session_count] for sessions in panel_sessions]


def simulate_paired_study(setup, checkpoints, seed, use_other_entry):
    """Return [checkpoint, (shift, lower bound, upper bound, lower bound of E679's paired t-interval)]."""
    panels, results = create_paired_panels(setup, WIDE, TRUE_SHIFT, MATRIX_SPREAD, seed), []
    planned = serve_paired_study(setup, panels, checkpoints[-1], use_other_entry)
    series = [serve_e679_series(setup, panel, checkpoints[-1]) for panel in panels]
    for checkpoint in checkpoints:
        arms = (ComparisonArm.from_fit(fit_panel(setup, truncate_sessions(entry, checkpoint))) for entry in planned)
        first_bets, second_bets = (
            estimate_from_bets(setup, truncate_sessions(entry, checkpoint), False).panellists[:, 0] for entry in series
        )
        results.append([*estimate_shift(*arms)[:3], stats.ttest_rel(second_bets, first_bets).confidence_interval().low])
    return results


def format_glass_count(noise, target, session_count):
    """Return the glasses that a paired study needs to meet `target`."""
    panellist_count = find_sample_size(noise, target)
    return f"{panellist_count * 2 * session_count * GLASSES_PER_SESSION:,}" if panellist_count else ""


def print_paired_table(sizes, use_other_entry=True):
    setup, target = (
        replace(SETUP, panellist_count=sizes.pair_count),
        SizingTarget("paired", TRUE_SHIFT, 0.8, MATRIX_SPREAD),
    )
    checkpoints = [checkpoint for checkpoint in PAIRED_CHECKPOINTS if checkpoint <= sizes.max_sessions]
    runs = [
        simulate_paired_study(setup, checkpoints, seed, use_other_entry) for seed in create_seeds(sizes.study_count)
    ]
    planned_noise, e679_noise = predict_planned_noise(target, sizes), measure_e679_noise(SETUP, CENTRED, target, 0)
    rows = []
    for checkpoint, results in zip(checkpoints, np.swapaxes(runs, 0, 1), strict=True):
        planned, e679, errors = planned_noise[checkpoint - 1], e679_noise[checkpoint - 1], results - TRUE_SHIFT
        rows.append(
            (
                checkpoint,
                f"{(results[:, 1] > 0).mean():.0%} ({compute_power(planned, target, sizes.pair_count):.0%})",
                f"{(results[:, 3] > 0).mean():.0%} ({compute_power(e679, target, sizes.pair_count):.0%})",
                f"{compute_coverage(errors):.1%}",
                f"{errors[:, 0].mean():+.3f}",
                f"{math.sqrt(np.mean(errors[:, 0] ** 2)):.3f}",
                *(format_glass_count(noise, target, checkpoint) for noise in (planned, e679)),
            )
        )
    title = f"Two matrices, {sizes.pair_count} people, {sizes.study_count} studies"
    header = "Sessions in each", "Power (size)", "E679 (size)", "Coverage", "Bias", "RMSE", "Glasses for 80%", "E679"
    print_table(title if use_other_entry else f"{title}, planned apart", header, rows)


def iter_sized_rows(target, is_success, sizes):
    """Yield the success rate of whole studies of the predicted size, with one session and with two."""
    group_count = 2 if target.design == "groups" else 1
    for session_count, noise in enumerate(predict_planned_noise(target, sizes)[:2], 1):
        panellist_count = min(find_sample_size(noise, target), sizes.max_panellists)
        setup, outcomes = replace(SETUP, panellist_count=panellist_count), []
        for seed in create_seeds(sizes.study_count):
            panel = SimulatedPanel(WIDE, panellist_count, 8, setup.settings.guess_rate, seed)
            if group_count == 2:
                panel.parameters.thresholds[1::2] += target.shift
            outcomes.append(is_success(fit_panel(setup, serve_planned_blocks(setup, panel, session_count))))
        predicted_power = compute_power(noise, target, panellist_count // group_count)
        yield session_count, panellist_count, f"{np.mean(outcomes):.0%}", f"{predicted_power:.0%}"


def print_groups_table(sizes):
    def is_shift_detected(fit):
        return estimate_shift(*split_alternate_panellists(fit)).lower > 0

    rows = iter_sized_rows(SizingTarget("groups", math.log10(5), 0.8, 0), is_shift_detected, sizes)
    print_table(f"Two groups, fivefold apart, {sizes.study_count} studies", SIZED_HEADER, rows)


def print_within_table(sizes):
    def is_interval_narrow(fit):
        median = PopulationPosterior.from_fit(fit).estimate_quantile(0.5)
        return median.upper - median.lower <= 2 * math.log10(2.5)

    rows = iter_sized_rows(SizingTarget("within", math.log10(2.5), 0.8, 0), is_interval_narrow, sizes)
    print_table(f"A group's threshold within 2.5 times, {sizes.study_count} studies", SIZED_HEADER, rows)


PARTS = {
    "pairs": print_paired_table,
    "alone": partial(print_paired_table, use_other_entry=False),
    "groups": print_groups_table,
    "within": print_within_table,
}


def main(
    study_count=400, parts=(), pair_count=20, max_sessions=MAX_SESSIONS, max_panellists=MAX_PANELLISTS, pool_size=None
):
    sizes = Sizes(study_count, pair_count, max_sessions, max_panellists, pool_size)
    with limit_blas_threads():
        for part in parts or PARTS:
            PARTS[part](sizes)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]), parts=sys.argv[2:])
