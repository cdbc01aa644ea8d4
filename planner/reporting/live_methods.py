"""The clauses of a Methods paragraph on sessions that used a kit or were answered on a screen."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from planner.analysis.kit_steps import find_staircase_scores, get_step_count
from planner.config.kits import STANDARD_KITS
from planner.config.settings import Odorant
from planner.domain.live_session import KIT, RACK, STAIRCASE, TABLET
from planner.domain.trial import PanellistSessionKey, Trial
from planner.formatting import format_concentration

_STAIRCASE_CLAUSE = (
    "the steps followed a staircase: from the weak end, two steps stronger after each miss until two consecutive "
    "answers were correct, and then one step weaker after two correct answers and one stronger after a miss. The "
    "staircase score was the mean step of the last four of seven reversals; a move past either end counted as a "
    "reversal, and a miss at step 1 before any reversal scored 1"
)
_UNSCORED_STAIRCASE_CLAUSE = "a staircase was cut short or amended, and has no staircase score"
LIVE_CHOICE_PHRASE = "from all earlier answers, by a Bayesian adaptive procedure (cf. Watson, 2017)"


def find_kit_sessions(odorant: Odorant, trials: Sequence[Trial]) -> set[PanellistSessionKey]:
    """Return the individual sessions among `trials` that are known to have been served from the kit `odorant`."""
    recorded = {trial.panellist_session_key for trial in trials if trial.procedure in (KIT, STAIRCASE)}
    return recorded.union(find_staircase_scores(odorant, trials))


def iter_live_clauses(odorant: Odorant, answered: Sequence[Trial]) -> Iterator[tuple[str, int]]:
    """Yield each clause that applies to some sessions of the `answered` trials, with the number of those sessions."""
    sessions = {key: list(group) for key, group in groupby(answered, attrgetter("panellist_session_key"))}
    scored = find_staircase_scores(odorant, answered).keys()

    def select_sessions(*procedures: str) -> set[PanellistSessionKey]:
        return {key for key, trials in sessions.items() if any(trial.procedure in procedures for trial in trials)}

    sessions_by_clause = {
        f"samples were presented from {_describe_kit(odorant)}": find_kit_sessions(odorant, answered),
        f"each step was chosen just before its trial, {LIVE_CHOICE_PHRASE}": select_sessions(KIT),
        _STAIRCASE_CLAUSE: scored,
        _UNSCORED_STAIRCASE_CLAUSE: select_sessions(STAIRCASE) - scored,
        "answers were entered on a screen or by apparatus, trial by trial": select_sessions(TABLET, RACK),
    }
    yield from ((clause, len(keys)) for clause, keys in sessions_by_clause.items() if keys)


def _describe_kit(odorant: Odorant) -> str:
    if not odorant.kit:
        return "a reusable kit"
    name = f"a {STANDARD_KITS[odorant.kit].title} kit" if isinstance(odorant.kit, str) else "a reusable kit"
    lowest, highest = (f"{format_concentration(end, 4)} {odorant.unit}" for end in odorant.ends)
    return f"{name} of {get_step_count(odorant)} steps, from {highest} (step 1) to {lowest}"
