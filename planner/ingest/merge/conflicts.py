"""Incoming trials that contradict each other or the stored ones: their messages, and their resolution by amendment."""

from planner.domain.plan import format_session_label
from planner.domain.trial import Trial
from planner.formatting import format_concentration
from planner.hints import format_action, format_parameter
from planner.ingest.comparison import SourceRow, copy_answer, has_same_concentration, is_superseded
from planner.tabular.problems import ProblemCollector

_OUTCOME_WORDS = {True: "right", False: "wrong", None: "blank"}


def deduplicate_rows(source: str, rows: list[SourceRow], problems: ProblemCollector) -> list[SourceRow]:
    """Return one sitting's `rows` with one for each trial number. A differing repeat in `source` goes to `problems`."""
    if not any(trial.trial for _, trial in rows):
        return rows
    first_rows: dict[int, SourceRow] = {}
    for row in sorted(rows, key=lambda row: row.trial.correct is None):
        trial, first = row.trial, first_rows.setdefault(row.trial.trial, row)
        is_redundant = first is row or (trial.correct is None and first.trial.correct is not None)
        if not trial.trial:
            cause = "the trial number is empty. Number all of a session's rows, or none"
            problems.add_problem(source, row.line, cause, "missing_trial_number")
        elif not is_redundant and first.trial._replace(date=trial.date) != trial:
            cause = f"{trial.panellist}'s trial {trial.trial} is also on line {first.line}, and differs. Keep one"
            problems.add_problem(source, row.line, cause, "duplicate_trial", other_line=first.line)
    return list(first_rows.values())


def amend_trial(stored: Trial, incoming: Trial) -> Trial:
    """Return `stored` with the concentration of `incoming`, and its answer unless that is missing or superseded."""
    trial = stored if incoming.correct is None or is_superseded(stored, incoming) else copy_answer(stored, incoming)
    if has_same_concentration(stored, incoming):
        return trial
    return trial.amend_concentration(incoming.concentration, is_individual=True)


def mark_skipped(trial: Trial) -> Trial:
    """Return `trial` with no answer. `amended_from` keeps an older sheet from filling the answer in again."""
    original = trial.original_response or trial.response_label
    return trial._replace(
        correct=None, chosen_position=None, original_response="" if original == "skipped" else original
    )


def format_amend_hint() -> str:
    """Return a mention of the option that lets incoming trials overwrite stored ones."""
    return format_parameter("amend", '"REASON"')


def describe_source_conflict(incoming: Trial, other_source: str, free_session: int) -> str:
    """Return the message for `incoming`, which contradicts trials from `other_source` that are not stored either."""
    return (
        f"{incoming.panellist}'s answers for {format_session_label(*incoming.session_key)} are also in {other_source}, "
        f"and differ. Keep one version. If these are another session, give its number, such as {free_session}, in a "
        "session column"
    )


def describe_stored_conflict(stored: Trial | None, incoming: Trial, free_session: int) -> str:
    """Return the message for `incoming`, which contradicts `stored` or, if that is None, is surplus."""
    sitting = f"{incoming.panellist} ({format_session_label(*incoming.session_key)})"
    alternative = (
        "If this is another session, give its number in a session column or with "
        f"{format_parameter('session', free_session)}"
    )
    if stored is None:
        return (
            f"{sitting} is stored without this row, {_describe_trial(incoming)}. To add it, ingest the sheet with "
            f"{format_amend_hint()}. {alternative}"
        )
    remedy = f"ingest it with {format_amend_hint()}"
    if has_same_concentration(stored, incoming) and incoming.correct != stored.correct:
        correct = "skipped" if incoming.correct is None else int(incoming.correct)
        remedy = (
            f"run: {format_action('amend', **stored.key._asdict(), correct=correct, reason='REASON')} (or {remedy})"
        )
    return (
        f"trial {stored.trial} of {sitting} is stored as {_describe_trial(stored)}, but the sheet says "
        f"{_describe_trial(incoming)}. If the sheet is right, {remedy}. {alternative}"
    )


def _describe_trial(trial: Trial) -> str:
    glass = f", glass {trial.chosen_position}" if trial.chosen_position else ""
    return f"{_OUTCOME_WORDS[trial.correct]} at {format_concentration(trial.concentration)} {trial.unit}{glass}"
