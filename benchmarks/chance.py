"""False-alarm and detection rates of the warning that a session is at or below chance: python -m benchmarks.chance

Each session is tested as it is when its sheet is imported: against the earlier sessions only.
"""

from collections import defaultdict
from dataclasses import replace
from itertools import batched, chain

import numpy as np

from benchmarks.checks import WIDE, find_guessed_session_keys, format_rate, to_responses
from benchmarks.common import SETUP, create_default_panel, print_table
from planner.engine.blas_threads import limit_blas_threads
from planner.inference.diagnostics import guessing
from planner.simulation.methods import serve_e679_series, serve_planned_blocks


def serve_weak_half(setup, panel, session_count):
    """Return each panellist's E679 sessions, truncated to the four weakest samples."""
    return [
        [
            session._replace(log10_concentration=session.log10_concentration[:4], correct=session.correct[:4])
            for session in sessions
        ]
        for sessions in serve_e679_series(setup, panel, session_count)
    ]


SCENARIOS = {
    "Planned blocks": (WIDE, serve_planned_blocks),
    "Planned blocks, half smell nothing": (replace(WIDE, anosmic_proportion=0.5), serve_planned_blocks),
    "E679 series": (WIDE, serve_e679_series),
    "The weaker half of the series": (WIDE, serve_weak_half),
}


def is_flagged(earlier_sessions, latest_session):
    """Return whether `latest_session` raises the warning. A cohort's session is a dict of `Session` by panellist."""
    responses = list(chain.from_iterable(map(to_responses, latest_session.values())))
    if guessing.has_low_score(responses) or guessing.is_inconsistent_with_forced_choice(responses):
        return True
    return "latest" in find_guessed_session_keys({**dict(enumerate(earlier_sessions)), "latest": latest_session})


def replace_with_guesses(cohort_session, rng):
    """Return `cohort_session` as it would be if the stock had no odour."""
    return {
        name: session._replace(correct=(rng.random(len(session.correct)) < session.guess_rate).astype(int))
        for name, session in cohort_session.items()
    }


def main(study_count=5, panellist_count=100, session_count=4, cohort_sizes=(5, 10)):
    setup, rng = replace(SETUP, panellist_count=panellist_count), np.random.default_rng(0)
    # By (scenario, cohort size), and then by column.
    outcomes = defaultdict(lambda: defaultdict(list))
    for scenario_index, (scenario, (population, serve_sessions)) in enumerate(SCENARIOS.items()):
        for study_index in range(study_count):
            panel = create_default_panel(population, panellist_count, [scenario_index, study_index])
            with limit_blas_threads():
                panel_sessions = serve_sessions(setup, panel, session_count)
            for cohort in chain.from_iterable(batched(panel_sessions, size, strict=True) for size in cohort_sizes):
                cohort_sessions = [dict(enumerate(sessions)) for sessions in zip(*cohort, strict=True)]
                row = outcomes[scenario, len(cohort)]
                for index, session in enumerate(cohort_sessions):
                    earlier, position = cohort_sessions[:index], "later" if index else "first"
                    row[f"False alarm, {position}"].append(is_flagged(earlier, session))
                    row[f"Dead stock found, {position}"].append(is_flagged(earlier, replace_with_guesses(session, rng)))
    columns = sorted(next(iter(outcomes.values())))
    rows = [[*key, *(format_rate(row[column]) for column in columns)] for key, row in outcomes.items()]
    print_table("Sessions at or below chance", ["Blocks", "People", *columns], rows)


if __name__ == "__main__":
    main()
