"""Precision, coverage and waiting in live sessions, through the services: python -m benchmarks.live [CELL...]

A cell covers 3,000 simulated people. With --results, finished studies are stored and are not run again, so cells can
run in separate processes. TMPDIR=/dev/shm keeps the studies off the disk. See docs/live-benchmarks.md.
"""

import argparse
import json
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.common import format_proportion, print_table
from benchmarks.live_studies import PEN_LEVELS, Outcome, run_kit_study, run_planned_study
from benchmarks.precision import MISSPECIFIED_POPULATIONS, POPULATIONS
from planner.engine.blas_threads import limit_blas_threads
from planner.simulation.experiment import compute_rmse_standard_error
from planner.simulation.panels import ANOSMIC_THRESHOLD, NormalPopulation

OTHER_LAWS = MISSPECIFIED_POPULATIONS["Skewed and erratic"]


@dataclass(frozen=True)
class ExtremePopulation(NormalPopulation):
    """A tenth smell nothing, and a tenth have thresholds 0.5 to 1.5 log10 units below the weakest pen."""

    def draw_panel(self, rng, panellist_count):
        parameters, classes = super().draw_panel(rng, panellist_count), rng.integers(10, size=panellist_count)
        below = PEN_LEVELS[-1] - rng.uniform(0.5, 1.5, panellist_count)
        thresholds = np.select([classes == 0, classes == 1], [ANOSMIC_THRESHOLD, below], parameters.thresholds)
        return parameters._replace(thresholds=thresholds)


class Cell(NamedTuple):
    """`run_study` takes a seed and returns outcomes, of which `people_per_study` count towards the cell's size."""

    run_study: Callable
    people_per_study: int


def build_cells(study_size, learned_count, session_count):
    """Return the cells by name. A study has `study_size` people, and a clinic learns from `learned_count` first."""
    cells = {}
    populations = {"wide": POPULATIONS["wide"], "untidy": POPULATIONS["untidy"], "other-laws": OTHER_LAWS}
    for mode, blocks in (("rack", "live"), ("trays", "individual")):
        for name, population in populations.items():
            run_study = partial(
                run_planned_study, population, blocks=blocks, panellist_count=study_size, session_count=session_count
            )
            cells[f"{mode}-{name}"] = Cell(run_study, study_size)
    # The smallest rack that is allowed for ten people and eight trials.
    cells["rack-17-sets"] = Cell(partial(cells["rack-wide"].run_study, rack_sets=17), study_size)
    # The first ten patients come singly, so that each meets the population learned from those before.
    clinic_batches = [1] * min(learned_count, 10) + [10] * (learned_count // 10 - 1)
    for name, population in (populations | {"extremes": ExtremePopulation(0)}).items():
        patients = replace(population, center=PEN_LEVELS.mean(), sd=0.8, center_spread=0)
        run_live = partial(run_kit_study, patients, blocks="live")
        run_staircase = partial(run_kit_study, patients, blocks="staircase", batch_sizes=[study_size])
        run_clinic = partial(run_live, batch_sizes=clinic_batches, branch_count=study_size // 10)
        cells[f"pens-{name}-staircase"] = Cell(run_staircase, study_size)
        cells[f"pens-{name}-first"] = Cell(partial(run_live, batch_sizes=[1]), 1)
        cells[f"pens-{name}-clinic"] = Cell(run_clinic, study_size)
    return cells


def collect_studies(cell, people_count, results_path, stored_only):
    """Return the outcomes [study][person] of `cell` for `people_count` people. Study i draws from child i of seed 0.

    `results_path` is None, or a file of JSON lines with the finished studies. With `stored_only`, no study is run.
    """
    lines = results_path.read_text("utf-8").splitlines() if results_path and results_path.exists() else []
    studies = [[Outcome(*row) for row in json.loads(line)] for line in lines]
    seeds = np.random.SeedSequence(0).spawn(math.ceil(people_count / cell.people_per_study))
    for seed in [] if stored_only else seeds[len(studies) :]:
        studies.append(cell.run_study(seed))
        if results_path:
            with results_path.open("a", encoding="utf-8") as file:
                print(json.dumps(studies[-1]), file=file)
    return studies[: len(seeds)]


def split_by_experience(name, studies, learned_count):
    """Yield a label and the outcomes [study][person] of each stage of the cell `name`. Only a clinic has several."""
    if not name.endswith("clinic"):
        yield name, studies
        return
    stages = {
        "patients 2 to 10": range(1, min(learned_count, 10)),
        f"patients 11 to {learned_count}": range(10, learned_count),
        f"after {learned_count}": [learned_count],
    }
    for label, counts in stages.items():
        if counts:
            yield f"{name}, {label}", [[row for row in study if row.earlier_count in counts] for study in studies]


def format_rmse(studies, field):
    """Return the RMSE of the estimates in `field`. Its standard error treats studies as the independent units."""
    squared_errors = np.array([[(getattr(row, field) - row.true_threshold) ** 2 for row in study] for study in studies])
    standard_error = compute_rmse_standard_error(squared_errors.mean(axis=1))
    return f"{math.sqrt(squared_errors.mean()):.3f}" + (f" ± {standard_error:.3f}" if standard_error else "")


def format_precision_row(label, studies):
    rows = list(chain.from_iterable(studies))
    return (
        label,
        len(rows),
        f"{np.mean([row.trial_count for row in rows]):.1f}",
        format_rmse(studies, "threshold"),
        f"{np.mean([row.threshold - row.true_threshold for row in rows]):+.2f}",
        format_proportion(np.mean([row.lower <= row.true_threshold <= row.upper for row in rows]), len(rows)),
        "" if rows[0].staircase_threshold is None else format_rmse(studies, "staircase_threshold"),
    )


def format_waiting_row(label, studies):
    rows = list(chain.from_iterable(studies))
    waits = np.concatenate([row.wait_seconds for row in rows])
    statistics = (f"{seconds:.1f}" for seconds in (waits.mean(), np.percentile(waits, 95), waits.max()))
    return label, max(row.bottle_count for row in rows), len(waits), f"{(waits > 0).mean():.1%}", *statistics


def format_extremes_row(label, studies):
    rows = list(chain.from_iterable(studies))
    groups = (
        [row.range == "above" for row in rows if row.true_threshold > ANOSMIC_THRESHOLD / 2],
        [row.range == "below" for row in rows if row.true_threshold < PEN_LEVELS[-1]],
        [row.range != "within" for row in rows if PEN_LEVELS[-1] <= row.true_threshold <= PEN_LEVELS[0]],
    )
    return label, *(
        f"{format_proportion(np.mean(flags), len(flags))} of {len(flags)}" if flags else "" for flags in groups
    )


def main(
    cell_names=(),
    people_count=3000,
    results_directory=None,
    stored_only=False,
    study_size=100,
    learned_count=50,
    session_count=4,
):
    cells, stages = build_cells(study_size, learned_count, session_count), {}
    if unknown_names := set(cell_names) - cells.keys():
        raise SystemExit(f"Unknown cells: {', '.join(sorted(unknown_names))}. The cells are: {', '.join(cells)}.")
    if results_directory:
        results_directory.mkdir(parents=True, exist_ok=True)
    for name in cell_names or cells:
        results_path = results_directory and results_directory / f"{name}.jsonl"
        with limit_blas_threads():
            if studies := collect_studies(cells[name], people_count, results_path, stored_only):
                stages.update(split_by_experience(name, studies, learned_count))
    print_table(
        "Precision",
        ("Cell", "People", "Trials", "RMSE", "Bias", "Covered", "RMSE of the staircase's score"),
        (format_precision_row(*stage) for stage in stages.items() if "extremes" not in stage[0]),
    )
    print_table(
        "Seconds spent waiting for sets in one session",
        ("Cell", "Bottles", "Sessions", "Any wait", "Mean", "95th percentile", "Maximum"),
        (format_waiting_row(*stage) for stage in stages.items() if stage[0].startswith("rack")),
    )
    print_table(
        "People outside the pens' range",
        ("Cell", "Smell nothing, reported above", "Beyond the weakest pen, reported below", "Others, reported outside"),
        (format_extremes_row(*stage) for stage in stages.items() if "extremes" in stage[0]),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cells", nargs="*", help="such as rack-wide or pens-untidy-clinic; by default, all")
    parser.add_argument("--people", type=int, default=3000, help="the size of a cell")
    parser.add_argument("--results", type=Path, metavar="DIRECTORY", help="where finished studies are stored")
    parser.add_argument("--stored-only", action="store_true", help="report the stored studies, and run none")
    options = parser.parse_args()
    main(options.cells, options.people, options.results, options.stored_only)
