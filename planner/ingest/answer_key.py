"""Scoring a circled blinding code against the answer key of an issued plan."""

from planner.domain.plan import Plan, Tray
from planner.domain.trial import Trial
from planner.formatting import format_list
from planner.tabular.cells import quote_cell


def score_circled_code(trial: Trial, code: str, plan: Plan, tray: Tray) -> Trial:
    """Return `trial` with the response that `code` gives on `tray` of `plan`. An empty `code` is a skipped trial.

    Raises ValueError, with a message that the caller completes with its location, if the trial has no such code.
    """
    if trial.trial > len(tray.block):
        raise ValueError(f"there is no trial {trial.trial}: the session has {len(tray.block)}. Correct the number")
    codes, target = tray.codes[trial.trial - 1], tray.target_positions[trial.trial - 1]
    code_texts = list(map(str, codes))
    if code and code not in code_texts:
        raise ValueError(
            f"{quote_cell(code)} is not a code of {trial.panellist}'s trial {trial.trial}, which has "
            f"{', '.join(code_texts)}. {_describe_code_locations(code, plan)}Check the ballot"
        )
    chosen_position = code_texts.index(code) + 1 if code else None
    correct = None if chosen_position is None else chosen_position == target
    return trial._replace(correct=correct, target_position=target, chosen_position=chosen_position, tray=tray.number)


def _describe_code_locations(code: str, plan: Plan) -> str:
    """Return a sentence that names the trials of `plan` that have `code`; '' if there are none."""
    numeric_code = int(code) if len(code) == 3 and code.isdecimal() else 0
    locations = [
        f"{tray.panellist}'s trial {number} (tray {tray.number})"
        for tray in (plan.trays if numeric_code else ())
        for number, codes in enumerate(tray.codes, 1)
        if numeric_code in codes
    ]
    return f"It belongs to {format_list(locations, 4)}. " if locations else ""
