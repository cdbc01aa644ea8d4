"""The time of cohort plans and of `Engine` calls, and trial-by-trial coverage: python -m benchmarks.engine"""

import tempfile
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.common import create_default_panel, print_table, time_calls
from planner import Engine
from planner.config.settings import FAMILIES, GOALS, Odorant, SessionSettings, Settings
from planner.design.next_session import plan_next_blocks, predict_next_posteriors
from planner.engine.blas_threads import limit_blas_threads
from planner.inference.psychometric.curves import CURVES, compute_correct_probability
from planner.simulation.methods import serve_planned_blocks
from planner.simulation.panels import NormalPopulation
from planner.simulation.study_setup import StudySetup, fit_panel

ODORANT = Odorant("ppb", 0.02, 30000)
# (odorant, session settings)
BLOCK_VARIANTS = {
    "8 solutions": (ODORANT, {}),
    "any solutions": (ODORANT, {"solutions": "any"}),
    "shared": (ODORANT, {"blocks": "shared"}),
    "continuous": (replace(ODORANT, levels="continuous"), {}),
    "12 trials": (ODORANT, {"trials": 12}),
}
PRIORS = {
    "coarse: 11 x 3, steady": "{threshold: {points: 11}, width: {points: 3}, day_to_day_sd: 0}",
    "default": "{}",
    "fine: 201 x 41 x 5 day SDs": "{threshold: {points: 201}, width: {points: 41}}",
}


def measure_milliseconds(function, repeat_count):
    """Return the median time of `function` as a table cell."""
    seconds, _ = time_calls(function, repeat_count)
    return f"{seconds * 1e3:.{2 if seconds < 0.01 else 0}f}"


def write_settings(path, prior="{}"):
    path.write_text(f"format: 1\nodorants:\n x: {{unit: ppb, lowest: 0.02, highest: 30000, prior: {prior}}}", "utf-8")


def iter_cohort_rows(panellist_count, repeat_count):
    """Yield the times to plan the last cohort's second session, which is the slowest: pooling, posteriors, search."""
    setup = StudySetup(Settings({"simulated": ODORANT}), ODORANT, panellist_count)
    panel_sessions = serve_planned_blocks(setup, create_default_panel(NormalPopulation(1.4), panellist_count, 4), 4)
    cohort = setup.cohorts[-1]
    completed = [sessions[: 1 if panellist in cohort else 4] for panellist, sessions in enumerate(panel_sessions)]

    def plan_session(odorant, rules, family):
        fit = fit_panel(replace(setup, settings=replace(setup.settings, family=family)), completed)
        return plan_next_blocks(predict_next_posteriors(fit, map(str, cohort)), odorant, rules)

    def measure_variants(goal, family):
        for odorant, options in BLOCK_VARIANTS.values():
            rules = SessionSettings(goal=goal, **options)
            yield measure_milliseconds(partial(plan_session, odorant, rules, family), repeat_count)

    for goal in GOALS:
        yield f"`{goal}`", *measure_variants(goal, "logistic")
    for family in FAMILIES[1:4]:
        yield f"`variance`, {family}", *measure_variants("variance", family)


def iter_engine_rows(path, block_lengths, repeat_count):
    """Yield the times of `Engine`'s methods under each of `PRIORS`. The settings are written to `path`."""
    for label, prior in PRIORS.items():
        write_settings(path, prior)
        engine = Engine.from_file(path)
        update_time = measure_milliseconds(
            partial(engine.update, engine.design(8).stimuli, [0, 1, 0, 1, 1, 1, 1, 1]), 1
        )
        yield (
            label,
            measure_milliseconds(partial(Engine.from_file, path), repeat_count),
            *(measure_milliseconds(partial(engine.design, length), repeat_count) for length in block_lengths),
            update_time,
            measure_milliseconds(engine.estimate, repeat_count),
        )


def measure_coverage(path, panellist_count):
    """Return the coverage of 95% intervals after 40 single trials in one session, with a day-to-day SD of 0.25."""
    write_settings(path)
    rng, is_covered = np.random.default_rng(0), []
    for _ in range(panellist_count):
        engine, threshold = Engine.from_file(path), rng.normal(1.4, 0.9)
        day_threshold, width = rng.normal(threshold, 0.25), rng.lognormal(np.log(0.88), 0.3)
        for uniform in rng.random(40):
            (concentration,) = engine.design(1).stimuli
            scaled_distance = np.array([(np.log10(concentration) - day_threshold) / width])
            probability = compute_correct_probability(CURVES["logistic"], scaled_distance, 1 / 3, 0.02)
            engine.update(concentration, uniform < probability)
        estimate = engine.estimate()
        is_covered.append(estimate.lower <= 10**threshold <= estimate.upper)
    return np.mean(is_covered)


def main(panellist_count=100, coverage_count=1000, repeat_count=3, max_rows=None, block_lengths=(1, 8, 16, 64)):
    with limit_blas_threads():
        rows = islice(iter_cohort_rows(panellist_count, repeat_count), max_rows)
        print_table(f"A cohort of ten in a study of {panellist_count}, in ms", ("Goal", *BLOCK_VARIANTS), rows)
    header = "Grid", "`from_file`", *(f"`design({length})`" for length in block_lengths), "`update`", "`estimate`"
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "study.yaml")
        print_table("`Engine`, in ms", header, islice(iter_engine_rows(path, block_lengths, repeat_count), max_rows))
        row = coverage_count, f"{measure_coverage(path, coverage_count):.1%}"
        print_table("Forty single trials in one session", ("People", "In their 95% interval"), [row])


if __name__ == "__main__":
    main()
