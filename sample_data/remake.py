"""Regenerate the simulated sheets in this directory: python sample_data/remake.py"""

import shutil
import tempfile
from pathlib import Path

import numpy as np

from planner.services.import_sheets import import_sheets
from planner.services.issue_plan.service import issue_plan
from planner.services.sample_study import ONE_ODORANT, SampleStudy
from planner.storage.repository import Study
from planner.tabular.csv_format import serialize_csv

PANELLIST_COUNT, SESSION_COUNT = 10, 4


def write_sample_data(output_directory):
    """Write a simulated study's settings, panel and session sheets, and an E679 sheet, to `output_directory`."""
    with tempfile.TemporaryDirectory() as scratch:
        sample, sheet = SampleStudy(Path(scratch), PANELLIST_COUNT, ONE_ODORANT), Path(scratch, "answers.csv")
        for _ in range(SESSION_COUNT):
            sample.write_simulated_sheet(issue_plan(scratch, rng=sample.random).plan, sheet)
            import_sheets(scratch, [sheet])
        study = Study.load_directory(scratch)
        for name in ("study.yaml", "panel.csv"):
            shutil.copy(Path(scratch, name), output_directory)
    for (_, _, session), trials in study.trials_by_session.items():
        rows = [
            (trial.panellist, session, trial.trial, trial.concentration, int(trial.correct), trial.date)
            for trial in trials
        ]
        header = "panellist", "session", "trial", "concentration", "correct", "date"
        (output_directory / f"simulated-session-{session}.csv").write_bytes(serialize_csv(header, rows))
    (odorant,), (panel,) = study.settings.odorants.values(), sample.panels.values()
    series = odorant.compute_astm_series(8)
    marks = [
        (
            name,
            *(
                "0+"[is_correct]
                for is_correct in panel.simulate_responses(index, SESSION_COUNT + repeat, np.log10(series))
            ),
        )
        for index, name in enumerate(study.cohort_by_panellist)
        for repeat in range(2)
    ]
    lines = [",".join(map(str, row)) for row in (("panellist", *series), *marks)]
    (output_directory / "simulated-e679.csv").write_bytes("\r\n".join([*lines, ""]).encode())


if __name__ == "__main__":
    write_sample_data(Path(__file__).parent)
