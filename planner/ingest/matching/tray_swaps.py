"""Detects panellists whose codes belong to a tray other than the one that their rows, or their stored trials, name."""

from collections.abc import Sequence
from typing import NamedTuple

from planner.domain.plan import Tray, format_session_label
from planner.domain.trial import SessionKey, Trial
from planner.formatting import format_list
from planner.hints import format_retry
from planner.ingest.matching.grouping import Sitting
from planner.ingest.matching.responses import TrayReassignment
from planner.ingest.matching.scoring import SheetScorer
from planner.ingest.matching.sessions import MatchedSitting
from planner.ingest.trial_index import TrialIndex
from planner.tabular.problems import ProblemCollector

# One code of another tray can be a typing error.
_MIN_MATCHING_CODES = 2


class _TraySwap(NamedTuple):
    """A sitting whose codes are those of `tray`, while its `stored` trials or else its rows have `former_tray`.

    The two are equal if the stored trials were corrected earlier, and only the sheet is out of date.
    """

    sitting: Sitting
    key: SessionKey
    former_tray: int
    tray: int
    stored: list[Trial]


def resolve_tray_swaps(
    matches: list[MatchedSitting], scorer: SheetScorer, index: TrialIndex, may_amend: bool, problems: ProblemCollector
) -> tuple[list[MatchedSitting], list[TrayReassignment]]:
    """Return the `matches` that can be merged, with their actual trays, and the reassignments to apply before them.

    A new swap is added to `problems` unless `may_amend` confirms it.
    """
    matches, swaps = _find_swaps(matches, scorer, index, problems)
    if not may_amend and (new_swaps := [swap for swap in swaps if swap.former_tray != swap.tray]):
        panellists = [swap.sitting.panellist for swap in new_swaps]
        problems.add_problem(scorer.sheet.name, 0, _describe_swaps(new_swaps), "swapped_trays", panellists=panellists)
        rejected = {(swap.sitting.panellist, swap.key) for swap in new_swaps}
        return [match for match in matches if (match.sitting.panellist, match.key) not in rejected], []
    return matches, [
        TrayReassignment(
            swap.sitting.panellist, swap.key, swap.former_tray, swap.tray, _move_trials(swap, scorer, index, problems)
        )
        for swap in swaps
    ]


def _find_swaps(
    matches: list[MatchedSitting], scorer: SheetScorer, index: TrialIndex, problems: ProblemCollector
) -> tuple[list[MatchedSitting], list[_TraySwap]]:
    """Return `matches` and their swaps, after setting the `tray` of the swapped rows to the actual one.

    A swap with another cohort that shared the pack is a problem, since those answers belong to that cohort's session.
    Its sitting is omitted.
    """
    plans = scorer.study.plans_by_session
    valid_matches, swaps = [], []
    for match in matches:
        sitting, key = match
        plan, planned_tray = plans.get(key), scorer.trays.get_tray(sitting.panellist, key)
        stated_tray = _get_stated_tray(sitting, planned_tray.number if planned_tray else None)
        if plan is not None and stated_tray is not None:
            partners = (
                [other for other in plans.values() if other.id in plan.joint_plan_ids] if plan.joint_plan_ids else []
            )
            foreign_trays = {tray.number: tray for other in partners if other.id != plan.id for tray in other.trays}
            tray = _identify_tray(sitting, [*plan.trays, *foreign_trays.values()], stated_tray)
            if tray != stated_tray and tray in foreign_trays:
                cause = (
                    f"{sitting.panellist} has the codes of tray {tray}, which is another cohort's. Type these answers "
                    f"in the rows of tray {tray}, and there the name of whoever sat it"
                )
                problems.add_problem(scorer.sheet.name, sitting.rows[0].line, cause, "tray_of_other_cohort", tray=tray)
                continue
            stored = index.get_sitting(sitting.panellist, key)
            former_tray = next((trial.tray for trial in stored if trial.tray), stated_tray)
            if tray != stated_tray or tray != former_tray:
                sitting.rows = [row._replace(tray=tray) for row in sitting.rows]
                swaps.append(_TraySwap(sitting, key, former_tray, tray, stored))
        valid_matches.append(match)
    return valid_matches, swaps


def _get_stated_tray(sitting: Sitting, planned_tray: int | None) -> int | None:
    """Return the one tray that the coded rows of `sitting` name, by default `planned_tray`; None if there is none."""
    numbers = {row.tray or planned_tray for row in sitting.rows if row.code}
    return numbers.pop() if len(numbers) == 1 else None


def _identify_tray(sitting: Sitting, trays: Sequence[Tray], stated_tray: int) -> int:
    """Return the number of the tray in `trays` with most of the circled codes of `sitting`, or else `stated_tray`."""
    circled = [(row.trial - 1, row.code) for row in sitting.rows if row.code and row.trial]

    def count_matches(codes: Sequence[Sequence[int]]) -> int:
        return sum(index < len(codes) and code in map(str, codes[index]) for index, code in circled)

    if any(2 * count_matches(tray.codes) >= len(circled) for tray in trays if tray.number == stated_tray):
        return stated_tray
    required_count = max(_MIN_MATCHING_CODES, len(circled) // 2 + 1)
    candidates = [tray.number for tray in trays if count_matches(tray.codes) >= required_count]
    return candidates[0] if len(candidates) == 1 else stated_tray


def _describe_swaps(swaps: Sequence[_TraySwap]) -> str:
    """Return the error message for `swaps`, with the command that confirms them."""
    facts = "; ".join(
        f"{swap.sitting.panellist} has the codes of tray {swap.tray}, but is {'stored' if swap.stored else 'listed'} "
        f"with tray {swap.former_tray} ({format_session_label(*swap.key)})"
        for swap in swaps
    )
    return (
        f"trays seem to have been swapped: {facts}. If each person sat the tray whose codes they have, this counts "
        f"them that way:\n  {format_retry(amend='swapped trays')}\n"
        "If the ballots were only typed in the wrong rows, move the answers instead"
    )


def _move_trials(swap: _TraySwap, scorer: SheetScorer, index: TrialIndex, problems: ProblemCollector) -> list[Trial]:
    """Return the stored trials of `swap` on their actual tray; [] if none are stored or they are on it already.

    A ballot that is stored under another name keeps its amendments. Any other comes from the sheet.
    """
    if not swap.stored or swap.former_tray == swap.tray:
        return []
    ballot = {trial.trial: trial for _, trial in scorer.score_sitting(swap.sitting, swap.key, (), problems)}
    session_trials = scorer.study.trials_by_session.get(swap.key, ())
    ballot |= {
        trial.trial: trial
        for name in {trial.panellist for trial in session_trials if trial.tray == swap.tray}
        for trial in index.get_sitting(name, swap.key)
        if trial.tray == swap.tray and (trial.original_response or trial.is_amended_individually)
    }
    if missing := [trial.trial for trial in swap.stored if trial.trial not in ballot]:
        cause = (
            f"{swap.sitting.panellist} changes trays, so the sheet needs a valid row for trial {format_list(missing)}"
        )
        problems.add_problem(scorer.sheet.name, 0, cause, "incomplete_tray_swap", trials=missing)
        return []
    return [trial.replace_ballot(ballot[trial.trial]._replace(date=trial.date)) for trial in swap.stored]
