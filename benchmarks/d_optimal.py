"""D-optimal blocks against the textbook design for logistic regression: python -m benchmarks.d_optimal"""

import numpy as np

from benchmarks.common import print_table
from planner.design.d_optimal import WeightedCurves, find_d_optimal_levels
from planner.inference.psychometric.curves import CURVES


def format_optimal_logits(guess_rate, trial_count):
    """Return the D-optimal values of x for P = guess + (1 - guess) expit(x), whose 10% to 90% width is 2 ln 9."""
    curve = WeightedCurves(CURVES["logistic"], guess_rate, *np.array([[0], [2 * np.log(9)], [0], [1]]))
    return " ".join(f"{logit:+.3f}" for logit in find_d_optimal_levels(curve, -20, 20, trial_count))


def main(trial_count=8):
    print_table(
        "D-optimal blocks for one logistic curve",
        ["Model", "Logits served", "Textbook"],
        [
            ["Logistic regression, 2 trials", format_optimal_logits(0, 2), "-1.543 +1.543"],
            [f"Logistic regression, {trial_count} trials", format_optimal_logits(0, trial_count), "half at each"],
            ["3-AFC, 2 trials", format_optimal_logits(1 / 3, 2), ""],
        ],
    )


if __name__ == "__main__":
    main()
