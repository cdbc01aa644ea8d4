"""Simulated observers and panels, for tests that call the inference functions directly."""

import numpy as np

from planner.config.settings import Odorant, Settings
from planner.inference.hierarchical.panel import PanelFit
from planner.inference.psychometric.grid import Session, build_grid
from tests.support import brute_force

ODORANT = Odorant("ppb", 1, 1e4)
GRID = build_grid(Settings({"x": ODORANT}), ODORANT)
# Prior settings for a model with one lapse, and without off days, jumps or carry-over.
PLAIN_PRIOR = {"lapse": (0.02,), "off_days": 0, "change": 0, "carry_over": (0,)}


def simulate_sessions(rng, session_count, levels, threshold, family="logistic", day_sd=0):
    """Return 3-AFC sessions at the log10 `levels`, for a log10 `threshold`, a width of 0.8 and a lapse of 0.02."""
    levels = np.array(levels, float)
    day_thresholds = threshold + day_sd * rng.normal(size=(session_count, 1))
    probability = 1 / 3 + (2 / 3 - 0.02) * brute_force.CURVES[family]((levels - day_thresholds) / 0.8)
    return [Session(levels, row.astype(int), 1 / 3) for row in rng.random(probability.shape) < probability]


def simulate_panel(thresholds, seed=0, sessions=4, day_sd=0.2):
    """Return sessions by panellist (P000, P001...), with one person for each of the log10 `thresholds`."""
    rng = np.random.default_rng(seed)
    return {
        f"P{index:03}": simulate_sessions(rng, sessions, np.linspace(0, 4, 12), threshold, day_sd=day_sd)
        for index, threshold in enumerate(thresholds)
    }


def build_panel_fit(people, pooling=True, grid=GRID):
    """Return a `PanelFit` that holds `people`, a mapping from panellist to sessions."""
    fit = PanelFit(grid, pooling)
    for name, sessions in people.items():
        fit.add_sessions(name, sessions)
    return fit
