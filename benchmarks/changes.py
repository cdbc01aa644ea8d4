"""Bias for newcomers to a trained panel, and detection of lost sensitivity: python -m benchmarks.changes"""

from dataclasses import replace
from functools import cache, partial

import numpy as np
from joblib import Parallel, delayed

from benchmarks.common import ODORANT, SETUP, create_default_panel, format_proportion, print_table
from planner.design.next_session import plan_next_blocks, predict_next_posteriors
from planner.engine.blas_threads import limit_blas_threads
from planner.inference.diagnostics.changes import assess_change
from planner.inference.psychometric.person import compute_person_posterior, estimate_threshold
from planner.simulation.methods import serve_planned_blocks
from planner.simulation.panels import ANOSMIC_THRESHOLD, NormalPopulation
from planner.simulation.study_setup import fit_panel, simulate_session

# After `BASELINE_SESSIONS`, the thresholds of a tracked panel's first panellists rise by these log10 amounts.
THRESHOLD_RISES = {
    "Tenfold": 1,
    "30-fold": np.log10(30),
    "300-fold": np.log10(300),
    "Total, for two sessions": ANOSMIC_THRESHOLD,
}
BASELINE_SESSIONS, TRACKED_SESSIONS = 5, 9
NEWCOMER_SESSIONS = 2


def simulate_newcomers(panel_size, newcomer_count, seed):
    """Return [direction, newcomer, session, (log10 error, is covered)]. Each newcomer joins the trained panel alone.

    In the first direction a newcomer's threshold is ten times the panel's median, and in the second a tenth of it.
    """
    setup = replace(SETUP, panellist_count=panel_size, cohort_size=12)
    trained = NormalPopulation(3, 0.15, day_sd=0.2)
    panel = create_default_panel(trained, panel_size, (1, seed))
    fit = fit_panel(setup, serve_planned_blocks(setup, panel, 4))
    priors = fit.get_priors("newcomer")
    # A history is a tuple of each session's responses. It determines the blocks, so newcomers can share results.
    last_session_by_history = {}

    @cache
    def evaluate_history(history):
        """Return the log10 estimate with its interval, and the next block."""
        sessions = [last_session_by_history[history[: index + 1]] for index in range(len(history))]
        posterior, block = compute_person_posterior(fit.grid, priors, sessions), None
        if len(history) < NEWCOMER_SESSIONS:
            block = plan_next_blocks({"": posterior.advance_session()}, ODORANT, setup.settings.session)[""]
        return np.log10(estimate_threshold(posterior.belief)[:3]), block

    outcomes = np.zeros((2, newcomer_count, NEWCOMER_SESSIONS, 2))
    for direction, shift in enumerate((1, -1)):
        true_threshold = panel.parameters.median + shift
        population = replace(trained, center=true_threshold, sd=0, center_spread=0)
        newcomers = create_default_panel(population, newcomer_count, (2 + direction, seed))
        for newcomer in range(newcomer_count):
            history = ()
            for index in range(NEWCOMER_SESSIONS):
                session = simulate_session(setup, newcomers, newcomer, index, evaluate_history(history)[1])
                history = (*history, tuple(session.correct))
                last_session_by_history[history] = session
                threshold, lower, upper = evaluate_history(history)[0]
                outcomes[direction, newcomer, index] = threshold - true_threshold, lower <= true_threshold <= upper
    return outcomes


def simulate_tracked_panel(panel_size, seed):
    """Return [session, panellist, (changed, retest, is covered)]. The total loss is reversed after two sessions."""
    setup = replace(SETUP, panellist_count=panel_size, cohort_size=panel_size)
    panel, fit = create_default_panel(NormalPopulation(3, 0.35), panel_size, (4, seed)), fit_panel(setup, [])
    names, thresholds = list(map(str, range(panel_size))), panel.parameters.thresholds
    outcomes = np.zeros((TRACKED_SESSIONS, panel_size, 3), bool)
    for session in range(TRACKED_SESSIONS):
        if session == BASELINE_SESSIONS:
            thresholds[: len(THRESHOLD_RISES)] += list(THRESHOLD_RISES.values())
        if session == BASELINE_SESSIONS + 2:
            thresholds[len(THRESHOLD_RISES) - 1] -= ANOSMIC_THRESHOLD
        for name, block in plan_next_blocks(
            predict_next_posteriors(fit, names), ODORANT, setup.settings.session
        ).items():
            fit.add_sessions(name, [simulate_session(setup, panel, int(name), session, block)])
        for panellist, name in enumerate(names):
            belief = fit.compute_belief(name)
            change, needs_retest = assess_change(fit.grid, fit.get_priors(name), fit.sessions[name], belief)
            interval = np.log10(estimate_threshold(belief)[1:3])
            # All values above the ladder count as equal, as in the report.
            lower, upper, true_threshold = np.minimum([*interval, thresholds[panellist]], fit.grid.ladder_ends[1])
            outcomes[session, panellist] = bool(change), needs_retest, lower <= true_threshold <= upper
    return outcomes


def run_replication(simulate_panel, seed):
    with limit_blas_threads():
        return simulate_panel(seed)


def run_replications(simulate_panel, count):
    """Return the results of `simulate_panel(seed)` for `count` seeds, stacked on a new first axis."""
    return np.array(Parallel(-1)(delayed(run_replication)(simulate_panel, seed) for seed in range(count)))


def format_rate(flags):
    return format_proportion(flags.mean(), flags.size)


def print_newcomer_table(panel_count, panel_size, newcomer_count):
    means = run_replications(partial(simulate_newcomers, panel_size, newcomer_count), panel_count).mean(axis=(0, 2))
    rows = [
        (label, *(f"{bias:+.2f} ({coverage:.1%})" for bias, coverage in by_session))
        for label, by_session in zip(("Ten times less sensitive", "Ten times more sensitive"), means, strict=True)
    ]
    print_table("A newcomer's bias (coverage)", ("Newcomer", "One session", "Two sessions"), rows)


def print_loss_table(panel_count, panel_size):
    # Each is [panel, session, panellist].
    changed, retest, is_covered = np.moveaxis(
        run_replications(partial(simulate_tracked_panel, panel_size), panel_count), -1, 0
    )
    onset, affected_count = BASELINE_SESSIONS, len(THRESHOLD_RISES)
    columns = {
        "Either flag after one": (changed | retest)[:, onset],
        "`changed` after two": changed[:, onset + 1],
        "Either flag after two": (changed | retest)[:, onset + 1],
        "Covered after two": is_covered[:, onset + 1],
        "`changed` after four": changed[:, onset + 3],
        "Covered after four": is_covered[:, onset + 3],
    }
    rows = [
        (label, *(format_rate(column[:, panellist]) for column in columns.values()))
        for panellist, label in enumerate(THRESHOLD_RISES)
    ]
    print_table("A loss of sensitivity", ("Loss", *columns), rows)
    print(f"\nUnchanged people ever flagged `changed`: {format_rate(changed[:, :, affected_count:].any(axis=1))}")
    print(f"Their sessions after which `retest` is raised: {format_rate(retest[:, 1:, affected_count:])}")


def main(
    trained_panel_count=60, trained_panel_size=24, newcomer_count=50, tracked_panel_count=300, tracked_panel_size=12
):
    print_newcomer_table(trained_panel_count, trained_panel_size, newcomer_count)
    print_loss_table(tracked_panel_count, tracked_panel_size)


if __name__ == "__main__":
    main()
