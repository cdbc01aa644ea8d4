"""The time to plan a default cohort, beside other checkouts of planner: python -m benchmarks.cohort [CHECKOUT...]

Every checkout gets the same responses as JSON, and times them with `--time` in its own copy of this file, because
module names differ between versions. A checkout that has no such file needs one that is written for its names.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.common import create_default_panel, print_table
from planner.config.settings import Odorant, Settings
from planner.design.cohort import plan_cohort
from planner.inference.hierarchical.panel import PanelFit
from planner.inference.psychometric.grid import Session, build_grid
from planner.simulation.methods import serve_planned_blocks
from planner.simulation.panels import NormalPopulation
from planner.simulation.study_setup import StudySetup

ODORANT = Odorant("ppb", 0.02, 30000)
SETTINGS = Settings({"simulated": ODORANT})
COHORT_SIZE = 10


def time_cohort_plan(responses, cohort):
    """Return the seconds from a panel's responses to the second blocks of `cohort`: pooling, posteriors and search.

    `responses` is [panellist][session] of (log10 concentrations, correct).
    """
    start = time.perf_counter()
    fit = PanelFit(build_grid(SETTINGS, ODORANT), pooling=True)
    for panellist, sessions in enumerate(responses):
        completed = sessions[: 1 if panellist in cohort else 4]
        fit.add_sessions(
            str(panellist), [Session(np.array(levels), np.array(correct), 1 / 3) for levels, correct in completed]
        )
    posteriors = [fit.compute_posterior(str(panellist)).advance_session() for panellist in cohort]
    plan_cohort(posteriors, ODORANT, SETTINGS.session)
    return time.perf_counter() - start


def print_cohort_times():
    """Read responses as JSON from standard input, and print the seconds for each cohort as JSON."""
    responses = json.load(sys.stdin)
    cohorts = [range(start, start + COHORT_SIZE) for start in range(0, len(responses), COHORT_SIZE)]
    print(json.dumps([time_cohort_plan(responses, cohort) for cohort in cohorts]))


def main(other_checkouts=(), panellist_count=100, repeat_count=3):
    panel = create_default_panel(NormalPopulation(1.4), panellist_count, 4)
    panel_sessions = serve_planned_blocks(StudySetup(SETTINGS, ODORANT, panellist_count), panel, 4)
    responses = [
        [(session.log10_concentration.tolist(), session.correct.tolist()) for session in sessions]
        for sessions in panel_sessions
    ]
    durations = {checkout: [] for checkout in (str(Path(__file__).parents[1]), *other_checkouts)}
    # The checkouts alternate, so that a change in the machine's load affects them equally.
    for checkout in [*durations] * repeat_count:
        environment = os.environ | {"PYTHONPATH": checkout, "OPENBLAS_NUM_THREADS": "1"}
        command = [sys.executable, "-P", Path(checkout, "benchmarks", "cohort.py"), "--time"]
        output = subprocess.check_output(command, input=json.dumps(responses), text=True, env=environment)
        durations[checkout] += json.loads(output)
    rows = ((checkout, f"{1e3 * np.median(seconds):.0f}") for checkout, seconds in durations.items())
    print_table("A default cohort", ("Checkout", "ms"), rows)


if __name__ == "__main__":
    if sys.argv[1:] == ["--time"]:
        print_cohort_times()
    else:
        main(sys.argv[1:])
