"""Arranges one odorant's E679 results into a chapter of a document.

The page starts with the group's result. The terminal starts with the long tables, so that they do not scroll the
group's result out of view.
"""

from collections.abc import Iterator
from functools import partial

from planner.analysis.e679.bets import OdorantBets
from planner.analysis.e679.result import E679Result
from planner.reporting.document import (
    BlankLine,
    Block,
    Heading,
    Medium,
    Paragraph,
    Section,
    Span,
    Verbatim,
    restrict_to_page,
    restrict_to_terminal,
)
from planner.reporting.e679 import tables, text


def build_chapter(result: E679Result) -> Section:
    """Return the chapter on `result`."""
    bets = result.bets
    blocks: list[Block] = [
        restrict_to_page(Heading(bets.name, 2)),
        restrict_to_terminal(Heading(f"{bets.name}: ASTM E679", 2)),
        Paragraph(text.describe_definition(bets)),
        Section(partial(_iter_terminal_answer_blocks, bets), medium=Medium.TERMINAL),
        Section(partial(_iter_page_group_blocks, bets), medium=Medium.PAGE),
        *_iter_error_blocks(result),
        Section(partial(_iter_page_answer_blocks, bets), medium=Medium.PAGE),
        BlankLine(),
    ]
    return Section(blocks, "chapter")


def _iter_terminal_answer_blocks(bets: OdorantBets) -> Iterator[Block]:
    if not bets.panellists:
        yield Verbatim("There are no answers yet.")
        return
    for series in bets.blocks_by_series:
        yield BlankLine()
        yield tables.build_response_table(bets, series)
    if panellist_table := tables.build_panellist_table(bets):
        yield BlankLine()
        yield Paragraph("Each person, as the geometric mean of their series:")
        yield panellist_table
    yield from _iter_legend_blocks(bets)
    if bets.pooled:
        yield BlankLine()
        yield Paragraph("All series together, with the share detected corrected for guessing:")
        yield tables.build_pooled_table(bets.pooled, bets.unit)
    yield BlankLine()
    yield from map(Paragraph, text.describe_group(bets))


def _iter_page_group_blocks(bets: OdorantBets) -> Iterator[Block]:
    finding, *details = text.describe_group(bets)
    yield Paragraph((Span(finding, "strong"),))
    yield from map(Paragraph, details)
    if bets.pooled:
        yield Heading("All series together")
        yield tables.build_pooled_table(bets.pooled, bets.unit)


def _iter_error_blocks(result: E679Result) -> Iterator[Block]:
    if not (expected := result.expected):
        return
    yield restrict_to_page(Heading("How far off the standard is"))
    yield BlankLine()
    yield Paragraph(text.format_error_title(expected), "lead")
    yield tables.build_error_table(expected, result.bets.unit)
    if expected.is_kit:
        yield BlankLine()
        yield Paragraph(text.KIT_SERIES_NOTE, "detail")
    else:
        setting = text.format_best_setting(expected)
        yield restrict_to_page(Paragraph(f"{text.BEST_SERIES_ADVICE} {setting}", "detail"))
        yield restrict_to_terminal(BlankLine(), Paragraph(text.BEST_SERIES_ADVICE), Verbatim(f"  {setting}"))
    if result.simulated:
        yield BlankLine()
        yield Paragraph(text.format_simulation_title(result.simulated, expected.session_count), "lead")
        yield tables.build_simulation_table(result.simulated)


def _iter_page_answer_blocks(bets: OdorantBets) -> Iterator[Block]:
    if panellist_table := tables.build_panellist_table(bets):
        yield Heading("Each person")
        yield panellist_table
    for series in bets.blocks_by_series:
        yield Heading(f"Series{f', {bets.unit}' if bets.unit else ''} {tables.RESPONSE_LEGEND}")
        yield tables.build_response_table(bets, series)
    yield from _iter_legend_blocks(bets)
    if methods := text.describe_methods(bets):
        yield Heading("Methods")
        yield Paragraph(methods)


def _iter_legend_blocks(bets: OdorantBets) -> Iterator[Block]:
    for flag, description in text.describe_flags(bets).items():
        yield Paragraph((Span(flag, "flag"), f": {description}"), hanging_indent=True)
