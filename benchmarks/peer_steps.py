"""One choose-and-update step in each peer. `peers.py` runs this file in the peers' environment; it prints JSON.

A *step* takes a function that gives the response to a level. It chooses a level, and updates on the response.
"""

import json
import sys
import time
from importlib.metadata import version

import numpy as np

# The psychometric task of the ADOpy paper: 100 levels, and 100 thresholds x 100 slopes.
LEVELS = np.linspace(20 * np.log10(0.05), 20 * np.log10(400), 100)
THRESHOLDS = np.linspace(20 * np.log10(0.1), 20 * np.log10(200), 100)
SLOPES = np.linspace(0.1, 10, 100)
GUESS_RATE, LAPSE = 0.5, 0.04


def time_median_step(step, trial_count=60):
    """Return the median seconds of `step`, over `trial_count` trials of one simulated participant."""
    rng, durations = np.random.default_rng(0), []

    def simulate_response(level):
        return int(rng.random() < GUESS_RATE + (1 - GUESS_RATE - LAPSE) / (1 + np.exp(-1.5 * (level - 20))))

    for _ in range(trial_count):
        start = time.perf_counter()
        step(simulate_response)
        durations.append(time.perf_counter() - start)
    return float(np.median(durations))


def create_adopy_step():
    # ADOpy 0.4.1 uses aliases that numpy has since removed.
    vars(np).update(int=int, float=float)
    from adopy.tasks.psi import EnginePsi, ModelLogistic

    grid = {"guess_rate": [GUESS_RATE], "lapse_rate": [LAPSE], "threshold": THRESHOLDS, "slope": SLOPES}
    engine = EnginePsi(ModelLogistic(), {"stimulus": LEVELS}, grid)

    def run_step(get_response):
        design = engine.get_design("optimal")
        engine.update(design, {"choice": get_response(design["stimulus"])})

    return run_step


def create_questplus_step():
    from questplus import QuestPlusWeibull

    # It has no logistic curve; a step reads only its table, whatever the curve.
    engine = QuestPlusWeibull(
        intensities=LEVELS,
        thresholds=THRESHOLDS,
        slopes=SLOPES,
        lower_asymptotes=[GUESS_RATE],
        lapse_rates=[LAPSE],
        responses=("Yes", "No"),
        stim_scale="dB",
    )

    def run_step(get_response):
        level = engine.next_intensity
        engine.update(intensity=level, response="Yes" if get_response(level) else "No")

    return run_step


def create_sweetspot_step():
    from SweetSpot import PsiMarginal, PsychometricFunction

    curves = PsychometricFunction(alpha=THRESHOLDS, beta=np.log(SLOPES), gamma=GUESS_RATE, lambda_=LAPSE)
    engine = PsiMarginal(curves, LEVELS, maxIterations=None, parameterOfInterest=["alpha", "beta"])
    return lambda get_response: engine.Observe(get_response(engine.PendingValue()))


def main(trial_count=60):
    factories = {"adopy": create_adopy_step, "questplus": create_questplus_step, "sweetspot": create_sweetspot_step}
    seconds = {f"{name} {version(name)}": time_median_step(create(), trial_count) for name, create in factories.items()}
    json.dump(seconds, sys.stdout)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
