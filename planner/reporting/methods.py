"""The part of a Methods paragraph that says how thresholds were measured, and the references that paragraphs cite.

The facts come from stored trials and plans, so that a later change of settings cannot alter them.
"""

from collections.abc import Iterable, Iterator, Sequence

from planner.analysis.selection import find_planned_sessions
from planner.domain.plan import Plan
from planner.domain.preparation import UNNAMED_SOLVENT, ServingConditions
from planner.domain.protocols import GUESS_RATES
from planner.domain.trial import Trial
from planner.formatting import format_concentration, format_count
from planner.reporting.document import Block, Heading, Paragraph
from planner.reporting.live_methods import LIVE_CHOICE_PHRASE, iter_live_clauses
from planner.reporting.value_formats import format_date_span
from planner.storage.repository import Study

ROUTE_DESCRIPTIONS = {"sniff": "sniffed (orthonasal)", "taste": "taken into the mouth (retronasal)"}
# Full references by their citation in the text.
_REFERENCES = {
    "ASTM E679": "ASTM International. ASTM E679: Standard practice for determination of odor and taste thresholds by a "
    "forced-choice ascending concentration series method of limits.",
    "Kuss et al., 2005": "Kuss, M., Jäkel, F., & Wichmann, F. A. (2005). Bayesian inference for psychometric "
    "functions. Journal of Vision, 5(5), 8. doi:10.1167/5.5.8",
    "Watson, 2017": "Watson, A. B. (2017). QUEST+: A general multidimensional Bayesian adaptive psychometric method. "
    "Journal of Vision, 17(3), 10.",
}
_NUMBER_WORDS = dict(enumerate(["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"], 2))


def build_methods_blocks(paragraph: str) -> list[Block]:
    """Return a Methods heading, the `paragraph`, and the references that it cites."""
    references = [reference for citation, reference in _REFERENCES.items() if citation in paragraph]
    return [Heading("Methods"), Paragraph(paragraph), *(Paragraph(reference, "detail") for reference in references)]


def describe_measurement(study: Study, odorant: str, trials: Sequence[Trial]) -> str:
    """Return sentences on who sat the `trials` of `odorant`, when, and what they were served."""
    answered = [trial for trial in trials if trial.correct is not None]
    sessions = {trial.panellist_session_key for trial in answered}
    plans_by_session = find_planned_sessions(study, odorant)
    plans = [plans_by_session[session] for session in sessions if session in plans_by_session]
    compound = study.settings.odorants[odorant].compound
    panellists = format_count(len({session.panellist for session in sessions}), "panellist")
    protocols = " and ".join(map(_describe_protocol, sorted({trial.protocol for trial in answered})))
    concentrations = format_value_range((trial.concentration for trial in answered), figures=4)
    return join_sentences(
        f"Detection thresholds for {f'{compound} ({odorant})' if compound else odorant} were measured in "
        f"{panellists} by {protocols} tests{_describe_dates(answered)}",
        f"There {'was' if len(answered) == 1 else 'were'} {format_count(len(answered), 'trial')} in "
        f"{format_count(len(sessions), 'individual session')}, at {concentrations} {answered[0].unit}",
        *_describe_serving([plan.serving_conditions for plan in plans], len(sessions)),
        *_describe_blocks(plans, len(sessions)),
        *(
            _format_scoped_sentence(clause, session_count, len(sessions))
            for clause, session_count in iter_live_clauses(study.settings.odorants[odorant], answered)
        ),
    )


def describe_unused_trials(skipped_count: int, excluded_count: int) -> str:
    """Return a clause on the skipped and the excluded trials, or "" if there are none."""
    return " and ".join(
        f"{format_count(count, 'further trial')} {'was' if count == 1 else 'were'} {reason}"
        for count, reason in ((skipped_count, "skipped"), (excluded_count, "excluded"))
        if count
    )


def join_sentences(*sentences: str) -> str:
    """Return the non-empty `sentences` as a paragraph, each ending in a full stop."""
    return " ".join(sentence.removesuffix(".") + "." for sentence in sentences if sentence)


def format_value_range(values: Iterable[float], figures: int = 3, unit: str = "") -> str:
    """Return 'MIN to MAX' of `values` to `figures` significant figures, or one number if the two are the same."""
    ordered = sorted(set(values))
    return " to ".join(dict.fromkeys(format_concentration(end, figures) + unit for end in (ordered[0], ordered[-1])))


def _describe_protocol(protocol: str) -> str:
    if protocol == "triangle":
        return protocol
    return f"{_NUMBER_WORDS[round(1 / GUESS_RATES[protocol])]}-alternative forced-choice ({protocol})"


def _describe_dates(trials: Sequence[Trial]) -> str:
    dates = {trial.date for trial in trials}
    span = format_date_span(sorted(filter(None, dates)))
    return f"{span} (some sessions are undated)" if span and not all(dates) else span


def _format_scoped_sentence(clause: str, session_count: int, total_session_count: int) -> str:
    """Return `clause` as a sentence that applies to `session_count` of the sessions."""
    if session_count == total_session_count:
        return clause[0].upper() + clause[1:]
    return f"In {session_count:,} of these sessions, {clause}"


def _describe_serving(session_conditions: Sequence[ServingConditions], total_session_count: int) -> Iterator[str]:
    """Yield a sentence per group of sessions that differ only in their solvent percentage, the largest group first."""
    solvent_percents: dict[ServingConditions, list[float]] = {}
    for conditions in session_conditions:
        group = conditions._replace(solvent_fraction=conditions.solvent_fraction and 1)
        solvent_percents.setdefault(group, []).append(100 * (conditions.solvent_fraction or 0))
    for group, percents in sorted(solvent_percents.items(), key=lambda item: (-len(item[1]), str(item[0]))):
        route = ROUTE_DESCRIPTIONS[group.route]
        clause = f"each glass held {group.glass_ml:g} mL of {group.diluent}, and samples were {route}"
        if group.solvent_fraction:
            percent_range = format_value_range(percents, 2, "%")
            clause += f"; every glass, blanks included, contained {percent_range} (v/v) of {group.solvent}"
        elif group.solvent:
            solvent = group.solvent if group.solvent == UNNAMED_SOLVENT else f"the stock's {group.solvent}"
            clause += f"; blanks were not matched for {solvent}"
        yield _format_scoped_sentence(clause, len(percents), total_session_count)


def _describe_blocks(session_plans: Sequence[Plan], total_session_count: int) -> Iterator[str]:
    """Yield a sentence per method by which the concentrations of a session were chosen."""
    for kind in sorted({plan.block_method for plan in session_plans}):
        plans = [plan for plan in session_plans if plan.block_method == kind]
        subject = f"the {format_value_range(plan.trial_count for plan in plans)} concentrations of a session"
        if kind == "astm":
            clause = f"{subject} formed a fixed ascending series (ASTM E679)"
        elif kind == "live":
            clause = (
                f"panellists shared a rack of {format_value_range(len(plan.rack_sets) for plan in plans)} coded sets "
                "of bottles, and met no set twice in a session; each next set was chosen among those that were free, "
                f"{LIVE_CHOICE_PHRASE}"
            )
        else:
            clause = (
                f"{subject} were chosen beforehand for each {'cohort' if kind == 'shared' else 'panellist'} from all "
                "earlier answers, by a Bayesian adaptive procedure (cf. Watson, 2017) that looks ahead over the whole "
                "session"
            )
        yield _format_scoped_sentence(clause, len(plans), total_session_count)
