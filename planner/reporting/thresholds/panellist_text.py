"""The threshold report's sentences on individual panellists and sessions."""

from collections import Counter
from collections.abc import Sequence

from planner.analysis.selection import Selection
from planner.analysis.thresholds.flags import FLAG_DESCRIPTIONS
from planner.analysis.thresholds.odorant import OdorantResult
from planner.analysis.thresholds.panellists import PanellistResult
from planner.formatting import format_concentration, format_count, format_list
from planner.hints import format_action_name
from planner.inference.estimates import Estimate
from planner.inference.psychometric.person import FAIL, PASS, UNDECIDED
from planner.reporting.thresholds.kit_steps import describe_out_of_range, describe_panellist_step, describe_steps
from planner.reporting.value_formats import classify_concentration, format_interval, format_people, format_threshold

# Further panellists with the same kind of event appear only in the CSV export.
_MAX_EVENT_SENTENCES = 12
_VERDICT_VERBS = {PASS: "passes", FAIL: "fails", UNDECIDED: "is undecided"}


def format_title(selection: Selection) -> str:
    """Return the odorant of `selection`, and its period if it has one."""
    return ", ".join(filter(None, [selection.odorant_name, selection.period.name]))


def describe_definition(result: OdorantResult) -> str:
    """Return a noun phrase that defines the threshold in `result`, with its unit."""
    definition = result.definition
    accuracy = f"{result.correct_at_threshold:.1%} correct in {definition.protocol}"
    if any(trial.protocol != definition.protocol for trial in result.selection.selected_trials):
        accuracy += ", the protocol of most trials"
    criterion = "at which d' = 1"
    if definition.detected is not None:
        criterion = f"detected {definition.detected * 100:g}% of the time, corrected for guessing"
    return f"the concentration in {result.odorant.unit} {criterion} ({accuracy})"


def format_definition_sentence(result: OdorantResult) -> str:
    """Return `describe_definition(result)` as a sentence, followed for a kit by the definition of its steps."""
    return " ".join([f"A person's threshold is {describe_definition(result)}.", *describe_steps(result.odorant)])


def describe_undated_sessions(selection: Selection) -> list[str]:
    """Return a sentence on the sessions that `selection` left out for having no date, if there are any."""
    if not selection.undated_session_count:
        return []
    sessions = format_count(selection.undated_session_count, "individual session")
    return [f"Left out for having no date: {sessions} of {selection.odorant_name}."]


def list_warnings(result: OdorantResult) -> list[str]:
    """Return sentences on flagged sessions, the ladder and missing answers in `result`."""
    selection = result.selection
    warnings = [
        f"Check cohort {flag.cohort}, session {flag.session} ({flag.correct_count:,} of {flag.trial_count:,} correct). "
        f"{FLAG_DESCRIPTIONS[flag.flag]}"
        for flag in result.session_flags
    ]
    warnings += describe_out_of_range(result.odorant, result.panellists)
    warnings += [*result.ladder_advice, *describe_undated_sessions(selection)]
    if selection.untested_panellists:
        time_phrase = "in this period" if selection.period.name else "yet"
        warnings.append(f"No answers {time_phrase} from {format_list(selection.untested_panellists)}.")
    return warnings


def describe_flags(panellists: Sequence[PanellistResult]) -> dict[str, str]:
    """Return the description of each flag that `panellists` have, by a label such as 'careless (2 people)'."""
    counts = Counter(flag for person in panellists for flag in person.flags)
    return {
        f"{flag} ({format_people(counts[flag])})": description
        for flag, description in FLAG_DESCRIPTIONS.items()
        if counts[flag]
    }


def describe_events(result: OdorantResult, panellists: Sequence[PanellistResult]) -> list[str]:
    """Return sentences on the lasting changes and the precise sessions of `panellists`."""
    changes = [
        f"{person.name} changed in their session {change.ordinal}{change.date and f' ({change.date})'}: the threshold "
        f"was {_format_estimate(change.previous_estimate, result)}, and is now "
        f"{_format_estimate(person.estimate, result)}."
        for person in panellists
        if (change := person.change)
    ]
    precise_sessions = [
        f"The {format_count(session.trial_count, 'trial')} of {person.name}'s session {session.ordinal} give that "
        f"day's threshold well: {_format_estimate(session.estimate, result)}."
        for person in panellists
        if (session := person.precise_session)
    ]
    sentences = [*_truncate_events(changes), *_truncate_events(precise_sessions)]
    if precise_sessions:
        sentences.append(
            "A person's own threshold is known less well than that, because noses vary from day to day and one day may "
            "have been a good or a bad one. Sessions on other days narrow it; more trials on the same day do not."
        )
    return sentences


def describe_panellist(result: OdorantResult, person: PanellistResult) -> list[str]:
    """Return a sentence on the threshold of `person`, and one on their verdict if `result` has a limit."""
    sentences = [f"{person.name}'s threshold is {_format_estimate(person.estimate, result)}."]
    sentences += describe_panellist_step(result.odorant, person)
    if person.verdict and result.limit:
        sentences.append(
            f"Against the limit of {format_concentration(result.limit)} {result.odorant.unit}, {person.name} "
            f"{_VERDICT_VERBS[person.verdict.outcome]}: their own answers alone give "
            f"{_format_estimate(person.verdict.estimate, result)}."
        )
    return sentences


def describe_verdicts(result: OdorantResult) -> list[str]:
    """Return a sentence that counts the verdicts, followed by their explanation; or none if `result` has no limit."""
    if not result.limit:
        return []
    counts = Counter(person.verdict.outcome for person in result.panellists if person.verdict)
    sentences = [
        f"Against the limit of {format_concentration(result.limit)} {result.odorant.unit}: {counts[PASS]:,} pass, "
        f"{counts[FAIL]:,} fail and {counts[UNDECIDED]:,} undecided.",
        "A person passes when the whole 95% interval from their own answers is at or below the limit, and fails when "
        "it is all above. It allows for a recent change in sensitivity. The thresholds further down also draw on the "
        "rest of the panel, and are the ones to report.",
    ]
    if (limit_range := classify_concentration(result.limit, result.odorant.ends)) != "within":
        impossible_outcome = "fail" if limit_range == "above" else "pass"
        condition = "with this kit" if result.odorant.kit else "until the ladder is extended past it"
        sentences.append(f"The limit is {limit_range} the ladder, so nobody can {impossible_outcome} {condition}.")
    elif counts[UNDECIDED]:
        remedy = (
            "" if result.odorant.kit else f": raise session.count in study.yaml, and run {format_action_name('design')}"
        )
        sentences.append(f"More sessions will settle the undecided, unless they lie very near the limit{remedy}.")
    return sentences


def _format_estimate(estimate: Estimate, result: OdorantResult) -> str:
    ends = result.odorant.ends
    return f"{format_threshold(estimate, ends)} {result.odorant.unit} (95% interval {format_interval(estimate, ends)})"


def _truncate_events(sentences: list[str]) -> list[str]:
    if (omitted_count := len(sentences) - _MAX_EVENT_SENTENCES) <= 0:
        return sentences
    return [*sentences[:_MAX_EVENT_SENTENCES], f"The export has {omitted_count:,} more such people."]
