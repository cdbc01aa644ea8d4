"""What the benchmarks share: a default study, the thesis's problem, timing and Markdown tables."""

import time
from dataclasses import replace

import numpy as np

from planner.config.bundled import CONFIGS_DIRECTORY
from planner.config.document import read_document
from planner.config.grids import create_log_grid
from planner.config.prior import ThresholdPrior
from planner.config.settings import Odorant, Settings
from planner.config.validation import validate_settings
from planner.simulation.panels import SimulatedPanel
from planner.simulation.study_setup import StudySetup

ODORANT = Odorant("ppb", 1, 1e6)
# 100 panellists in cohorts of ten, with the default settings: sessions of eight 3-AFC trials.
SETUP = StudySetup(Settings({"simulated": ODORANT}), ODORANT)
CLAIM_HEADER = ["Published claim", "Our figure", "Agrees"]


def create_default_panel(population, panellist_count, seed, cohort_size=None):
    """Return a panel for sessions of eight 3-AFC trials. `seed` is an integer or a sequence of integers."""
    return SimulatedPanel(population, panellist_count, 8, 1 / 3, np.random.SeedSequence(seed), cohort_size)


def load_thesis_problem(point_count=11):
    """Return the settings and the odorant of configs/thesis.yaml, with `point_count` thresholds and as many widths."""
    settings = validate_settings(read_document(CONFIGS_DIRECTORY / "thesis.yaml"))
    (odorant,) = settings.odorants.values()
    widths = create_log_grid(odorant.prior.width[0], odorant.prior.width[-1], point_count)
    prior = replace(odorant.prior, threshold=ThresholdPrior(1, 10, point_count), width=widths)
    return settings, replace(odorant, prior=prior)


def time_calls(function, repeat_count):
    """Return the median seconds of `repeat_count` calls of `function`, and the last result."""
    durations = []
    for _ in range(repeat_count):
        start = time.perf_counter()
        result = function()
        durations.append(time.perf_counter() - start)
    return sorted(durations)[len(durations) // 2], result


def format_proportion(proportion, sample_size):
    """Return `proportion` as a percentage, with its binomial standard error for `sample_size` cases."""
    return f"{proportion:.1%} ± {100 * (proportion * (1 - proportion) / sample_size) ** 0.5:.1f}"


def format_claim(published, measured, agreement):
    """Return a row under `CLAIM_HEADER`. `agreement` is a bool, or the proportion of the claim's parts that hold."""
    return [published, measured, "yes" if agreement == 1 else "partly" if agreement else "no"]


def print_table(title, header, rows):
    """Print a Markdown table. `rows` may be a generator, and each row is printed as soon as it is computed."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
