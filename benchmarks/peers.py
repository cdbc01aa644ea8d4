"""A trial-by-trial step beside ADOpy, questplus and SweetSpot: python -m benchmarks.peers [PEERS_PYTHON]

Install benchmarks/requirements.txt in a separate environment and give the path of its Python, or install it here.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import peer_steps
from benchmarks.common import print_table
from benchmarks.peer_steps import GUESS_RATE, LAPSE, LEVELS, SLOPES, THRESHOLDS, time_median_step
from planner import Engine

STUDY_SETTINGS = f"""
format: 1
protocol: 2-AFC
odorants:
  simulated:
    unit: ppb
    lowest: 0.049
    highest: 401
    levels: {(10 ** (LEVELS / 20)).tolist()}
    prior:
      threshold: {{min: 0.1, max: 200, points: 100}}
      width: {{min: 0.022, max: 2.2, points: 100}}
      lapse: {LAPSE}
      day_to_day_sd: 0
"""


def compute_logistic(level, threshold, slope):
    return GUESS_RATE + (1 - GUESS_RATE - LAPSE) / (1 + np.exp(-slope * (level - threshold)))


def time_engine_step(engine, goal, to_decibels, trial_count):
    """Return the median seconds of a step of `engine`. `to_decibels` converts its stimuli to the task's levels."""

    def run_step(get_response):
        (stimulus,) = engine.design(1, goal=goal).stimuli
        engine.update(stimulus, get_response(to_decibels(stimulus)))

    return time_median_step(run_step, trial_count)


def iter_engine_times(trial_count):
    """Yield a label and the seconds of a step, for the task written as a model and as a study."""
    for goal in ("joint-entropy", "variance"):
        grids = {"threshold": THRESHOLDS, "slope": SLOPES}
        engine = Engine.from_function(compute_logistic, stimuli={"level": LEVELS}, parameters=grids)
        yield f"planner, model, {goal}", time_engine_step(engine, goal, float, trial_count)
        with tempfile.TemporaryDirectory() as directory:
            (path := Path(directory, "study.yaml")).write_text(STUDY_SETTINGS, encoding="utf-8")
            engine = Engine.from_file(path)
        seconds = time_engine_step(engine, goal, lambda concentration: 20 * np.log10(concentration), trial_count)
        yield f"planner, study, {goal}", seconds


def main(peers_python=sys.executable, trial_count=60):
    command = [peers_python, peer_steps.__file__, str(trial_count)]
    process = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    if process.returncode:
        sys.exit(f"{process.stderr}\n{__doc__}")
    peer_times = json.loads(process.stdout)
    fastest = min(peer_times.values())
    print_table(
        f"One step (choose, then update): 100 levels, 100 x 100 grid, median of {trial_count} trials. "
        "Peers use joint entropy",
        ["Engine", "ms", "Times as fast as the fastest peer"],
        (
            [name, f"{1000 * seconds:.3g}", f"{fastest / seconds:.3g}"]
            for name, seconds in (*peer_times.items(), *iter_engine_times(trial_count))
        ),
    )


if __name__ == "__main__":
    main(*sys.argv[1:2])
