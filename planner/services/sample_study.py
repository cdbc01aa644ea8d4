"""A sample study, in which simulated panellists answer real plans. The demo and the sample data both use it."""

import math
from collections.abc import Mapping
from datetime import date, timedelta
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

from planner.bench.entry_sheets import ENTRY_COLUMNS, build_entry_rows
from planner.domain.plan import Plan
from planner.filesystem import write_files
from planner.services.create_study import generate_numbered_panel, write_new_study
from planner.simulation.paired_studies import MATRIX_SPREAD, ShiftedPopulation
from planner.simulation.panels import NormalPopulation, Population, SimulatedPanel
from planner.tabular.csv_format import serialize_csv

_FIRST_DAY = date(2026, 3, 2)
_ANOSMIC_PANELLIST_INDEX = 6
_ANOSMIC_LOG10_THRESHOLD = 20
_SETTINGS_HEADER = "# A sample study. Its panellists and all their answers are SIMULATED.\nformat: 1\nodorants:\n"
_ODORANT_TEMPLATE = """\
  {name}:
    unit: ppb
    lowest: 0.01
    highest: 10000
    stock: 10000 ppm
    solvent: ethanol
    diluent: {diluent}
"""


class Matrix(NamedTuple):
    """The `diluent` that an odorant is served in. `threshold_ratio` is its true threshold over the first matrix's."""

    diluent: str
    threshold_ratio: float = 1


ONE_ODORANT = {"simulated-odorant": Matrix("water")}
TWO_MATRICES = {"simulated-water": Matrix("water"), "simulated-wine": Matrix("red wine", 3)}


class SampleStudy:
    """Creates a study in `study_directory`, with one odorant for each item of `matrices`.

    One panellist is anosmic, as happens with real odorants. The panel's age and sex columns have no effect on
    thresholds. All seeds are fixed, so passing `random` to `issue_plan` makes the study reproducible.
    """

    def __init__(self, study_directory: Path, panellist_count: int, matrices: Mapping[str, Matrix]) -> None:
        self.random = Random(1)
        self._elapsed_days = 0
        members = [
            member._replace(extra_cells=(("age", str(self.random.randint(20, 65))), ("sex", "FM"[index % 2])))
            for index, member in enumerate(generate_numbered_panel(panellist_count, prefix="sim-"))
        ]
        settings_text = _SETTINGS_HEADER + "".join(
            _ODORANT_TEMPLATE.format(name=name, diluent=matrix.diluent) for name, matrix in matrices.items()
        )
        settings = write_new_study(study_directory, settings_text, members)
        self._index_by_panellist = {member.panellist: index for index, member in enumerate(members)}
        self.panels: dict[str, SimulatedPanel] = {}
        for seed, (name, matrix) in enumerate(matrices.items(), 1):
            population: Population = NormalPopulation(center=1)
            if first_panel := next(iter(self.panels.values()), None):
                population = ShiftedPopulation(
                    first_panel.parameters, math.log10(matrix.threshold_ratio), MATRIX_SPREAD
                )
            trial_count = settings.session.trials
            self.panels[name] = SimulatedPanel(
                population, panellist_count, trial_count, settings.guess_rate, np.random.SeedSequence(seed)
            )
            self.panels[name].parameters.thresholds[_ANOSMIC_PANELLIST_INDEX] = _ANOSMIC_LOG10_THRESHOLD

    def write_simulated_sheet(self, plan: Plan, sheet_path: Path) -> None:
        """Write the entry sheet of `plan` to `sheet_path` with simulated answers, dated a day after the last one."""
        panel = self.panels[plan.odorant]
        answer_codes = []
        for tray in plan.trays:
            responses = panel.simulate_responses(
                self._index_by_panellist[tray.panellist], plan.session - 1, np.log10(tray.block)
            )
            for codes, target, is_correct in zip(tray.codes, tray.target_positions, responses, strict=True):
                blank_codes = [code for position, code in enumerate(codes, 1) if position != target]
                answer_codes.append(codes[target - 1] if is_correct else self.random.choice(blank_codes))
        rows = build_entry_rows(plan)
        day = _FIRST_DAY + timedelta(self._elapsed_days)
        self._elapsed_days += 1
        for row, code in zip(rows, answer_codes, strict=True):
            row[ENTRY_COLUMNS.index("answer")] = code
            row[ENTRY_COLUMNS.index("date")] = day.isoformat()
        write_files({sheet_path: serialize_csv(ENTRY_COLUMNS, rows)})
