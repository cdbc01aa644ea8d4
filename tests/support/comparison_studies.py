"""Creates studies with a known difference between odorants, groups or periods."""

import numpy as np

from planner.tabular.csv_format import serialize_csv
from tests.support.synthetic_studies import create_study, simulate_panellist

LEVELS = tuple(10 ** np.linspace(-1, 4, 12).round(2))
ODORANT_TEMPLATE = "  {}: {{unit: {}, lowest: {}, highest: {}}}\n"
TWO_ODORANT_SETTINGS = (
    "format: 1\nodorants:\n"
    + ODORANT_TEMPLATE.format("water", "ppb", 0.1, 10000)
    + ODORANT_TEMPLATE.format("wine", "ppb", 0.1, 10000)
)
ANOSMIC_LOG10_THRESHOLD = 30


def make_log10_thresholds(count, sd=0.6, center=1.2):
    """Return `count` log10 thresholds by panellist: evenly spaced, with about that `sd` and `center`, and shuffled."""
    scores = np.random.default_rng(0).permutation(np.linspace(-1.7, 1.7, count))
    return {f"P{number:02}": center + sd * score for number, score in enumerate(scores, 1)}


def simulate_sessions(thresholds, odorant, shift=0.0, session_count=3, session_offset=0, seed=0, **fields):
    """Return trials for the log10 `thresholds` plus `shift`. `fields` replace those of every trial."""
    rng = np.random.default_rng([seed, session_offset, len(odorant)])
    return [
        trial._replace(session=trial.session + session_offset, **fields)
        for name, threshold in thresholds.items()
        for trial in simulate_panellist(name, threshold + shift, rng, session_count, LEVELS, odorant=odorant)
    ]


def create_comparison_study(study_directory, trials, settings=TWO_ODORANT_SETTINGS, **columns):
    """Write a study whose panel has extra `columns`: each header's cells, in the order of the panellists' names."""
    create_study(study_directory, trials, settings)
    cohorts = dict(sorted((trial.panellist, trial.cohort) for trial in trials))
    rows = zip(cohorts, cohorts.values(), *columns.values(), strict=True)
    (study_directory / "panel.csv").write_bytes(serialize_csv(["panellist", "cohort", *columns], rows))
    return study_directory
