"""Precision on simulated panels that are as narrow as published taste panels: python -m benchmarks.narrow_panels

Everyone is served one series of eight concentrations from 0.015 to 1. Curves have the width 0.5, and the day-to-day SD
is 0.15. Each row covers 10,000 panellists.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from benchmarks.common import print_table
from planner.config.settings import AstmSeries, Odorant, SessionSettings, Settings
from planner.simulation.experiment import Experiment, run_studies, score_runs
from planner.simulation.methods import METHODS
from planner.simulation.panels import NormalPopulation
from planner.simulation.study_setup import StudySetup

ODORANT = Odorant("g/L", 0.015, 1, astm_series=AstmSeries(0.015, (1 / 0.015) ** (1 / 7)))
SETTINGS = Settings({"simulated": ODORANT}, session=SessionSettings(count=1))


@dataclass(frozen=True)
class EqualWidthPopulation(NormalPopulation):
    """A population in which every curve has exactly the width `width`."""

    def draw_panel(self, rng, panellist_count):
        return super().draw_panel(rng, panellist_count)._replace(widths=np.full(panellist_count, self.width))


def iter_rows(total_panellists, panel_sizes):
    for size, sd in product(panel_sizes, (0.15, 0.3)):
        population = EqualWidthPopulation(np.log10(0.13), sd, day_sd=0.15, width=0.5, center_spread=0.13)
        experiment = Experiment(StudySetup(SETTINGS, ODORANT, size, size), population, max(2, total_panellists // size))
        bet, fit = (score_runs(run_studies(experiment, METHODS[name], range(1, 2)), 1) for name in ("e679", "fixed"))
        rmse = f"{fit.rmse:.3f} ± {fit.rmse_error:.3f}"
        yield size, sd, f"{bet.rmse:.3f}", rmse, f"{fit.bias:+.2f}", f"{fit.coverage:.1%}"


def main(total_panellists=10_000, panel_sizes=(200, 20)):
    header = "People", "SD between people", "E679", "RMSE", "Bias", "Covered"
    print_table("One series on narrow panels", header, iter_rows(total_panellists, panel_sizes))


if __name__ == "__main__":
    main()
