"""Arranges the threshold report's text, tables and figures into a document.

The page always has the whole report. The terminal has either the population and a table of panellists, or the one
panellist who was requested.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import groupby

from planner.analysis.thresholds.flags import FLAG_DESCRIPTIONS
from planner.analysis.thresholds.odorant import OdorantResult
from planner.analysis.thresholds.result import ThresholdAnalysis
from planner.formatting import format_concentration
from planner.hints import format_action, format_action_name, format_parameter
from planner.reporting.document import (
    BlankLine,
    Block,
    Document,
    Figure,
    Heading,
    Medium,
    Note,
    Paragraph,
    Section,
    Span,
    Verbatim,
    restrict_to_page,
    restrict_to_terminal,
)
from planner.reporting.export import format_subject
from planner.reporting.methods import build_methods_blocks
from planner.reporting.svg import Drawing
from planner.reporting.thresholds import (
    kit_steps,
    panellist_figures,
    panellist_tables,
    panellist_text,
    population_figures,
    population_text,
)
from planner.reporting.thresholds.methods import describe_methods, list_missing_facts
from planner.reporting.value_formats import format_threshold

_RESPONSE_SYMBOLS = {True: "+", False: "0", None: "?"}


class OdorantFigures:
    """The figures of one odorant's `result`. They are drawn on first use, once for both the page and the SVG files."""

    def __init__(self, result: OdorantResult) -> None:
        self.result = result

    @cached_property
    def thumbnails(self) -> dict[str, Drawing]:
        """Each charted panellist's small chart, by name."""
        return panellist_figures.draw_thumbnails(self.result)

    @cached_property
    def by_kind(self) -> dict[str, Figure]:
        """The figures that apply to this result, by the word that identifies them in file names."""
        result = self.result
        figures = {
            "population": population_figures.plot_cumulative_distribution(result),
            "distribution": population_figures.plot_histogram(result),
            "limit": population_figures.plot_verdicts(result),
            "ranking": population_figures.plot_ranking(result),
            "narrowing": population_figures.plot_interval_widths(result),
            "sessions": panellist_figures.plot_sessions(result),
            "posterior": panellist_figures.plot_joint_posterior(result),
            "answers": panellist_figures.combine_thumbnails(result, list(self.thumbnails.values())),
        }
        return {kind: figure for kind, figure in figures.items() if figure}


def compose_document(analysis: ThresholdAnalysis, figures: Sequence[OdorantFigures], with_ml_fits: bool) -> Document:
    """Return the report on `analysis`. `figures` has one item per result. `with_ml_fits` adds a terminal table."""
    blocks: list[Block] = [
        Section([Heading(panellist_text.format_title(item.selection), 2), Note(item.reason)], "chapter", Medium.PAGE)
        for item in analysis.withheld
    ]
    blocks += [_build_odorant_chapter(analysis, odorant_figures, with_ml_fits) for odorant_figures in figures]
    if not blocks:
        blocks.append(restrict_to_page(Paragraph("There are no answers to report yet.")))
    blocks.append(restrict_to_terminal(*_iter_unanswered_blocks(analysis)))
    return Document("Detection thresholds", format_subject(analysis.study, analysis.cohort), blocks)


def _build_odorant_chapter(analysis: ThresholdAnalysis, figures: OdorantFigures, with_ml_fits: bool) -> Section:
    result = figures.result
    blocks: list[Block] = [
        Section(partial(_iter_population_blocks, result), medium=Medium.PAGE if analysis.panellist else None),
        Section(partial(_iter_panel_page_blocks, result, figures), medium=Medium.PAGE),
        Section(partial(_iter_detail_page_blocks, analysis, result, figures), medium=Medium.PAGE),
    ]
    if analysis.panellist is None:
        blocks.append(Section(partial(_iter_panel_terminal_blocks, result, with_ml_fits), medium=Medium.TERMINAL))
    elif analysis.panellist in result.selection.trials_by_panellist:
        blocks.append(Section(partial(_iter_detail_terminal_blocks, result), medium=Medium.TERMINAL))
    return Section(blocks, "chapter")


def _iter_population_blocks(result: OdorantResult) -> Iterator[Block]:
    yield Heading(panellist_text.format_title(result.selection), 2)
    yield BlankLine()
    yield Paragraph(population_text.format_headline(result), "answer", hanging_indent=True)
    yield from (Paragraph(sentence, hanging_indent=True) for sentence in kit_steps.describe_median_step(result))
    yield from map(Note, population_text.warn_about_definition(result))
    yield from (Paragraph(sentence, hanging_indent=True) for sentence in population_text.describe_distribution(result))
    yield restrict_to_terminal(*map(Note, panellist_text.describe_verdicts(result)[:1]))
    yield restrict_to_page(*map(Note, panellist_text.list_warnings(result)))
    yield BlankLine()
    yield population_text.build_population_table(result)
    yield BlankLine()
    sentences = [panellist_text.format_definition_sentence(result), *population_text.describe_spread(result)]
    yield Paragraph(" ".join(sentences), "detail")
    yield BlankLine()


def _iter_panel_page_blocks(result: OdorantResult, figures: OdorantFigures) -> Iterator[Block]:
    yield Section([figures.by_kind["population"], figures.by_kind["distribution"]], "pair")
    if verdict_sentences := panellist_text.describe_verdicts(result):
        yield Heading("Against the limit")
        yield Paragraph(verdict_sentences[0], "answer")
        yield Paragraph(" ".join(verdict_sentences[1:]))
        yield Section([panellist_tables.build_verdict_table(result), figures.by_kind["limit"]], "pair")
    yield Heading("Everyone, in rank order")
    yield panellist_tables.build_ranking_table(result)
    yield Paragraph(figures.by_kind["ranking"].caption, "detail")
    yield from _build_flag_notes(result)

    columns: list[Block] = []
    if effects := population_text.describe_nuisance_effects(result):
        columns.append(Section([Heading("What the answers also show"), *map(Paragraph, effects)], "column"))
    if "narrowing" in figures.by_kind:
        columns.append(figures.by_kind["narrowing"])
    yield Section(columns, "pair")


def _iter_panel_terminal_blocks(result: OdorantResult, with_ml_fits: bool) -> Iterator[Block]:
    yield panellist_tables.build_panel_table(result)
    if verdict_sentences := panellist_text.describe_verdicts(result):
        yield from _pad_with_blank_lines([Paragraph(" ".join(verdict_sentences))])
        yield panellist_tables.build_verdict_table(result)
    if with_ml_fits:
        title = f"Maximum-likelihood thresholds in {result.odorant.unit}, from each person's own answers:"
        yield from _pad_with_blank_lines([Verbatim(title)])
        yield panellist_tables.build_ml_table(result)
    sentences = [*population_text.describe_nuisance_effects(result), *panellist_text.list_warnings(result)]
    yield from _pad_with_blank_lines([*_build_flag_notes(result), *map(Note, sentences)])


def _iter_detail_page_blocks(
    analysis: ThresholdAnalysis, result: OdorantResult, figures: OdorantFigures
) -> Iterator[Block]:
    person = result.detail.panellist
    yield Heading(f"Panellist {person.name} in depth")
    if person.name != analysis.panellist:
        action = f"{format_action_name('posterior')} {format_parameter('panellist', 'NAME')}"
        yield Paragraph(f"The middle of the ranking. To see someone else here, run {action}.", "detail-lead")
    yield Paragraph(" ".join(panellist_text.describe_panellist(result, person)), "lead")
    yield Section([panellist_tables.build_session_table(result, with_bars=False), figures.by_kind["sessions"]], "pair")
    yield Section([panellist_tables.build_parameter_table(result), figures.by_kind["posterior"]], "pair")

    yield from build_methods_blocks(describe_methods(analysis.study, result))
    yield from map(Note, list_missing_facts(analysis.study, result))

    yield Heading("Each person's answers")
    yield Paragraph(figures.by_kind["answers"].caption, "detail-lead")
    yield Section(list(_iter_thumbnails(result, figures)), "grid")


def _iter_detail_terminal_blocks(result: OdorantResult) -> Iterator[Block]:
    person, title = result.detail.panellist, panellist_text.format_title(result.selection)
    yield Heading(f"{title}: panellist {person.name}, cohort {person.cohort}", 2)
    summary = [
        *panellist_text.describe_panellist(result, person),
        *panellist_text.describe_events(result, [person]),
        panellist_text.format_definition_sentence(result),
    ]
    yield from _pad_with_blank_lines(list(map(Note, summary)))
    yield panellist_tables.build_parameter_table(result)
    yield from _pad_with_blank_lines([Verbatim("Each session on its own:")])
    yield panellist_tables.build_session_table(result, with_bars=True)
    yield from _pad_with_blank_lines([Verbatim("All sessions so far:")])
    yield panellist_tables.build_history_table(result)
    yield BlankLine()
    yield Verbatim(f"Answers in {result.odorant.unit} (+ right, 0 wrong, ? skipped):")
    for (cohort, session), trials in groupby(person.trials, lambda trial: (trial.cohort, trial.session)):
        responses = " ".join(
            f"{format_concentration(trial.concentration, 4)}:{_RESPONSE_SYMBOLS[trial.correct]}" for trial in trials
        )
        yield Paragraph(f"Cohort {cohort}, session {session}:  {responses}", hanging_indent=True)
    notes = [f"{flag}: {FLAG_DESCRIPTIONS[flag]}" for flag in person.flags]
    notes += panellist_text.describe_undated_sessions(result.selection)
    yield from _pad_with_blank_lines(list(map(Note, notes)))


def _iter_thumbnails(result: OdorantResult, figures: OdorantFigures) -> Iterator[Figure]:
    for person in result.panellists:
        if person.chart:
            threshold = f"{format_threshold(person.estimate, result.odorant.ends)} {result.odorant.unit} "
            caption = (threshold, *panellist_tables.format_flags(person))
            yield Figure(figures.thumbnails[person.name], caption, has_title=False)


def _iter_unanswered_blocks(analysis: ThresholdAnalysis) -> Iterator[Block]:
    """Yield a paragraph on the odorants for which the requested panellists have no answers, if there are any."""
    panellist, cohort = analysis.panellist, analysis.cohort
    selections = [
        selection
        for selection in analysis.selections
        if not (panellist in selection.trials_by_panellist if panellist else selection.trials_by_panellist)
    ]
    if not selections:
        return
    source = (f" from {panellist}" if panellist else "") + (f" in cohort {cohort}" if cohort else "")
    sentences = [note for selection in selections for note in panellist_text.describe_undated_sessions(selection)]
    sentences.append(
        f"There are no answers{source} to analyse for {', '.join(selection.odorant_name for selection in selections)} "
        f"{'in this period' if analysis.period.name else 'yet'}. To see what comes next:"
    )
    yield Paragraph(" ".join(sentences))
    yield Verbatim(f"  {format_action('status', study=analysis.study.directory)}")
    yield BlankLine()


def _build_flag_notes(result: OdorantResult) -> list[Block]:
    """Return the legend of the panellists' flags, and notes on their lasting changes and precise sessions."""
    legend = [
        Paragraph((Span(label, "flag"), f": {description}"), hanging_indent=True)
        for label, description in panellist_text.describe_flags(result.panellists).items()
    ]
    return [*legend, *map(Note, panellist_text.describe_events(result, result.panellists))]


def _pad_with_blank_lines(blocks: Sequence[Block]) -> list[Block]:
    return [BlankLine(), *blocks, BlankLine()] if blocks else [BlankLine()]
