"""Replay the three worked examples of QUEST+: python -m benchmarks.questplus_examples DIRECTORY

The examples are Watson's (2017), as listed in the tests of github.com/hoechenberger/questplus at commit
9d29dea, under the GPL; they are not included here. DIRECTORY holds them as threshold.csv, threshold_slope.csv
and threshold_slope_lapse.csv, with the columns trial, stimulus_db and response (Correct or Incorrect).
"""

import csv
import sys
from pathlib import Path

import numpy as np

from benchmarks.common import print_table
from planner import Engine

DECIBELS = range(-40, 1)
# Slopes, lapses, and the published joint mode.
EXAMPLES = {
    "threshold": (3.5, 0.02, "-20, 3.5, 0.02"),
    "threshold_slope": ([2, 3, 4, 5], 0.02, "-20, 3, 0.02"),
    "threshold_slope_lapse": ([2, 3, 4, 5], [0, 0.01, 0.02, 0.03, 0.04], "-20, 5, 0.04"),
}


def compute_weibull(level, threshold, slope, lapse):
    return 1 - lapse - (0.5 - lapse) * np.exp(-(10 ** (slope * (level - threshold) / 20)))


def replay_example(path, slopes, lapses):
    """Return two cells: the number of stimuli that match the example at `path`, and the final joint mode."""
    grids = {"threshold": DECIBELS, "slope": slopes, "lapse": lapses}
    engine = Engine.from_function(
        compute_weibull, stimuli={"level": DECIBELS}, parameters=grids, responses=["Incorrect", "Correct"]
    )
    matches = []
    for trial in csv.DictReader(path.read_text(encoding="utf-8").splitlines()):
        published_level = float(trial["stimulus_db"])
        matches.append(engine.design(goal="joint-entropy").stimuli == [published_level])
        engine.update(published_level, trial["response"])
    joint_mode = ", ".join(f"{estimate.joint_mode:g}" for estimate in engine.estimate().values())
    return f"{sum(matches)} of {len(matches)}", joint_mode


def main(directory):
    print_table(
        "The worked examples of QUEST+",
        ["Example", "Stimuli chosen as listed", "Threshold, slope, lapse", "Published"],
        (
            [name, *replay_example(Path(directory, f"{name}.csv"), *grids), mode]
            for name, (*grids, mode) in EXAMPLES.items()
        ),
    )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
