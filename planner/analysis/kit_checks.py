"""Detects days on which everyone who was tested with a kit seems to have guessed, as when its pens have dried out.

A kit's sessions are numbered for each person, so people who share a session number share no day and no solutions.
The check therefore groups them by date.
"""

import math
from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter

from planner.analysis.guessing_checks import get_responses
from planner.config.settings import Odorant
from planner.domain.trial import Trial
from planner.inference.diagnostics.guessing import Response, find_guessed_sessions

# Consecutive days are joined until they hold this many people, since a clinic sees many who smell nothing.
_MIN_PEOPLE_PER_SPAN = 4
_MAX_WARNING_COUNT = 3

type _ResponsesByPanellist = dict[str, list[Response]]


def get_kit_warnings(trials: Iterable[Trial], odorant: Odorant) -> list[str]:
    """Return a warning for each of the latest runs of days on which the `trials` of the kit `odorant` are guesses."""
    spans = _group_by_date_span(trials)
    lowest, highest = map(math.log10, odorant.ends)
    flagged = set(find_guessed_sessions(spans, (lowest, highest)))
    runs = [list(run) for is_flagged, run in groupby(spans, flagged.__contains__) if is_flagged]
    warnings = []
    for run in runs[-_MAX_WARNING_COUNT:]:
        first_date, last_date = run[0][0], run[-1][1]
        dates = f"On {first_date}" if first_date == last_date else f"From {first_date} to {last_date}"
        panellist_count = len({name for span in run for name in spans[span]})
        outcomes = [response.is_correct for span in run for person in spans[span].values() for response in person]
        warnings.append(
            f"{dates}, the {panellist_count:,} people tested scored no better than guessing ({sum(outcomes):,} of "
            f"{len(outcomes):,} correct). The kit may have dried out or been mixed up: try it on someone who is known "
            "to smell it."
        )
    return warnings


def _group_by_date_span(trials: Iterable[Trial]) -> dict[tuple[str, str], _ResponsesByPanellist]:
    """Return the responses of the dated `trials` by (first date, last date), omitting a last span of too few people."""
    dated = sorted((trial for trial in trials if trial.date and trial.correct is not None), key=attrgetter("date"))
    spans = {}
    people: _ResponsesByPanellist = {}
    first_date = ""
    for date, day_trials in groupby(dated, attrgetter("date")):
        first_date = first_date or date
        for panellist, panellist_trials in groupby(day_trials, attrgetter("panellist")):
            people.setdefault(panellist, []).extend(get_responses(panellist_trials))
        if len(people) >= _MIN_PEOPLE_PER_SPAN:
            spans[first_date, date] = people
            people, first_date = {}, ""
    return spans
