"""Creates study directories directly from trials, for tests of the analyses and reports."""

import numpy as np

from planner.domain.trial import Trial
from planner.storage.cohort_file import get_cohort_path, serialize_trials
from planner.tabular.csv_format import serialize_csv

SETTINGS = "format: 1\nodorants:\n  rose: {unit: ppb, lowest: 0.1, highest: 10000}\n"
SERIES = tuple(3.0**step for step in range(8))
_RESPONSES = {"+": True, "0": False, "?": None}


def make_block(panellist, marks, levels=SERIES, session=1, cohort="A", odorant="rose"):
    """Return one panellist's 3-AFC trials at the concentrations `levels`, from `marks` such as '00+?++++'."""
    return [
        Trial(panellist, cohort, odorant, session, number, level, "ppb", "3-AFC", _RESPONSES[mark])
        for number, (level, mark) in enumerate(zip(levels, marks, strict=True), 1)
    ]


def simulate_panellist(panellist, log10_threshold, rng, session_count=4, levels=SERIES, **block_options):
    """Return the trials of a panellist with a logistic curve of width 0.8, who sits `levels` in every session."""
    probabilities = 1 / 3 + 0.65 / (1 + 81 ** ((log10_threshold - np.log10(levels)) / 0.8))
    trials = []
    for session in range(1, session_count + 1):
        marks = "".join(np.where(rng.random(len(levels)) < probabilities, "+", "0"))
        trials += make_block(panellist, marks, levels, session, **block_options)
    return trials


def simulate_panel(panellist_count, center=1.7, prefix="P", seed=0, **panellist_options):
    """Return the trials of panellists P01, P02... whose log10 thresholds are normal, with mean `center` and SD 0.5."""
    rng = np.random.default_rng(seed)
    return [
        trial
        for number, log10_threshold in enumerate(rng.normal(center, 0.5, panellist_count), 1)
        for trial in simulate_panellist(f"{prefix}{number:02}", log10_threshold, rng, **panellist_options)
    ]


def create_study(study_directory, trials, settings=SETTINGS, untested_panellists=()):
    """Write a study of `trials`, whose panel also has `untested_panellists` in cohort A. Return `study_directory`."""
    (study_directory / "cohorts").mkdir(parents=True)
    (study_directory / "study.yaml").write_text(settings, encoding="utf-8")
    members = {trial.panellist: trial.cohort for trial in trials} | dict.fromkeys(untested_panellists, "A")
    (study_directory / "panel.csv").write_bytes(serialize_csv(["panellist", "cohort"], members.items()))
    for cohort in {trial.cohort for trial in trials}:
        cohort_trials = [trial for trial in trials if trial.cohort == cohort]
        get_cohort_path(study_directory, cohort).write_bytes(serialize_trials(cohort_trials))
    return study_directory
