"""The interface of the size report: its document, its JSON object and its files."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from planner.analysis.sample_size import SampleSizeAnalysis, SampleSizeResult
from planner.config.settings import SessionMode
from planner.formatting import format_count
from planner.hints import format_parameter
from planner.reporting.document import BlankLine, Block, Document, Paragraph, Table
from planner.reporting.export import (
    Record,
    ReportFile,
    format_file_suffix,
    format_subject,
    serialize_records,
    write_report_files,
)
from planner.reporting.html_renderer import render_page
from planner.reporting.value_formats import format_people
from planner.simulation.sample_size import MAX_PANELLISTS
from planner.simulation.study_setup import StudySetup

_SYSTEMATIC_ERROR_CAVEAT = (
    "E679's columns cannot be compared with planner's here: its interval leaves out its own bias, and errors that "
    "strike a whole panel, such as carry-over and off days. Planner's allows for those, so no number of people takes "
    "it much below a factor of 1.2."
)
_KIT_ERROR_CAVEAT = (
    "A kit is one batch of solutions, so the error of its concentrations does not average out over people or "
    "sessions. That raises the smallest factor that a study can resolve."
)


def build_document(analysis: SampleSizeAnalysis) -> Document:
    """Return the report on `analysis`: the recommendation, a table of the options, and the assumptions."""
    result = analysis.result
    blocks: list[Block] = [
        Paragraph(_describe_recommendation(result), "answer"),
        BlankLine(),
        _build_option_table(result),
        BlankLine(),
        Paragraph(" ".join(_list_assumptions(result))),
    ]
    return Document("Size of the study", format_subject(analysis.study) if analysis.study else "", blocks)


def build_json(analysis: SampleSizeAnalysis, files: Mapping[str, Path], write_notes: Sequence[str]) -> Record:
    """Return the JSON object for `analysis`, listing the written `files` and any `write_notes` on writing them."""
    result, target = analysis.result, analysis.result.target
    return {
        "odorant": result.odorant,
        "design": target.design,
        "within" if target.design == "within" else "ratio": float(f"{10**target.shift:.12g}"),
        "power": target.power,
        "panel": "assumed" if result.assumed_population else "fitted",
        "sentence": _describe_recommendation(result),
        "assumptions": _list_assumptions(result),
        "options": _build_option_records(result),
        "notes": [*analysis.notes, *write_notes],
        "files": files,
    }


def write_report(analysis: SampleSizeAnalysis) -> dict[str, Path]:
    """Write the page and the CSV file of `analysis` into its study, if it has one. Return their paths by key."""
    if not analysis.study:
        return {}
    result, target = analysis.result, analysis.result.target
    records = _build_option_records(result)
    files = {
        "report": ReportFile("size.html", render_page(build_document(analysis))),
        "options": ReportFile("size.csv", serialize_records(list(records[0]), records)),
    }
    suffix = format_file_suffix(result.odorant, variant=f"{target.design}-{10**target.shift:.6g}")
    return write_report_files(analysis.study, files, suffix)


def _describe_recommendation(result: SampleSizeResult) -> str:
    """Return a sentence on the option with the study's configured number of sessions, or the nearest one."""
    target = result.target
    option = result.options[min(result.setup.settings.session.count, len(result.options)) - 1]
    sessions, count = format_count(option.session_count, "session"), _format_panellist_count(option.panellist_count)
    factor, power = f"{10**target.shift:.6g}", f"{target.power * 100:.4g}%"
    if target.design == "within":
        goal = f"know a group's threshold to within a factor of {factor}"
        return f"To {goal}, test {count} people for {sessions} each ({power} chance)."
    goal = f"show a ratio of {factor} with {power} power"
    if target.design == "paired":
        return f"To {goal}, test {count} people for {sessions} in each of the two conditions."
    group_size = f" ({option.panellist_count // 2:,} in each group)" if option.panellist_count else ""
    return f"To {goal}, test {count} people{group_size} for {sessions} each."


def _describe_population(result: SampleSizeResult) -> str:
    sd_hint = format_parameter("sd")
    if not (population := result.assumed_population):
        return (
            f"The panel is fitted to the {result.tested_count:,} people who have answered for {result.odorant}. With "
            f"what they leave in doubt, that makes an SD of {result.estimate_log10_sd():.2g} log10 between people "
            f"({sd_hint})."
        )
    description = (
        f"The panel is assumed: thresholds centred on the ladder, with an SD of {population.sd:.2g} log10 between "
        f"people ({sd_hint}) and {population.day_sd:g} from day to day, and {population.lapse:.0%} lapses."
    )
    if result.tested_count:
        description += f" It is not fitted to the {format_people(result.tested_count)} who answered so far."
    return description


def _list_assumptions(result: SampleSizeResult) -> list[str]:
    target = result.target
    accuracy = "a tenth" if result.setup.mode is SessionMode.TRAYS else "a sixth"
    sentences = [_SYSTEMATIC_ERROR_CAVEAT] if target.design == "within" else []
    if result.setup.mode is SessionMode.KIT and target.design != "groups":
        sentences.append(_KIT_ERROR_CAVEAT)
    sentences.append(_describe_population(result))
    if target.design == "paired":
        sentences.append(
            f"People's own ratios are taken to differ by an SD of {target.spread:g} log10 "
            f"({format_parameter('ratio_sd')})."
        )
    ending = "." if result.odorant else ": there is no study here, so the settings are the defaults."
    criterion = "lies within that factor either way" if target.design == "within" else "excludes 1"
    test = {"paired": "a paired t-test", "groups": "a t-test", "within": "a t-interval"}[target.design]
    return [
        *sentences,
        f"A session is {_describe_session(result.setup)}{ending}",
        f"A study succeeds when its 95% interval {criterion}. E679 is centred on the panel and read by {test}.",
        f"The figures are simulated, and good to about {accuracy}. Add people for those who drop out.",
    ]


def _describe_session(setup: StudySetup) -> str:
    settings = setup.settings
    if setup.is_staircase:
        return f"one standard staircase of {settings.protocol} trials with the kit, analysed by the model"
    trials = f"{settings.session.trials} {settings.protocol} trials"
    if setup.mode is SessionMode.RACK:
        set_count = settings.get_rack_set_count(setup.cohort_size)
        return f"{trials}, chosen live from a rack of {set_count} sets for {format_people(setup.cohort_size)}"
    return f"{trials}, chosen live from the kit" if setup.mode is SessionMode.KIT else trials


def _build_option_records(result: SampleSizeResult) -> list[Record]:
    return [
        {
            "sessions": option.session_count,
            "people": option.panellist_count,
            "glasses": result.count_glasses(option.session_count, option.panellist_count),
            "e679_people": option.e679_panellist_count,
            "e679_glasses": result.count_e679_glasses(option.session_count, option.e679_panellist_count),
        }
        for option in result.options
    ]


def _build_option_table(result: SampleSizeResult) -> Table:
    rows = []
    for option in result.options:
        row = [str(option.session_count)]
        for panellist_count, glass_count in (
            (option.panellist_count, result.count_glasses(option.session_count, option.panellist_count)),
            (option.e679_panellist_count, result.count_e679_glasses(option.session_count, option.e679_panellist_count)),
        ):
            row += [_format_panellist_count(panellist_count), "" if glass_count is None else f"{glass_count:,}"]
        rows.append(row)
    session_header = "Sessions in each" if result.target.design == "paired" else "Sessions"
    glass_header = "Bottles" if result.setup.mode is SessionMode.RACK else "Glasses"
    return Table([session_header, "People", glass_header, "E679 people", "E679 glasses"], rows, right_aligned=range(5))


def _format_panellist_count(count: int | None) -> str:
    return f"over {MAX_PANELLISTS:,}" if count is None else f"{count:,}"
