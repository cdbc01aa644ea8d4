"""The interface of the comparison report: its document, its JSON object and its files."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from planner.analysis.comparison import ComparisonAnalysis
from planner.analysis.comparison_results import Comparison
from planner.reporting.comparison import text
from planner.reporting.comparison.figures import plot_comparison
from planner.reporting.comparison.records import build_arm_record, build_ratio_record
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
    Verbatim,
    restrict_to_page,
    restrict_to_terminal,
)
from planner.reporting.export import (
    Record,
    ReportFile,
    format_file_suffix,
    format_subject,
    serialize_figure,
    serialize_records,
    write_report_files,
)
from planner.reporting.html_renderer import render_page
from planner.reporting.methods import build_methods_blocks


def build_document(analysis: ComparisonAnalysis, write_notes: Sequence[str] = ()) -> Document:
    """Return the report on `analysis`. It ends with its notes, and any `write_notes` on writing its files."""
    return _compose_document(analysis, write_notes, lambda index: plot_comparison(analysis.comparisons[index]))


def build_json(analysis: ComparisonAnalysis, files: Mapping[str, Path], write_notes: Sequence[str]) -> Record:
    """Return the JSON object for `analysis`, listing the written `files` and any `write_notes` on writing them."""
    comparisons = analysis.comparisons
    omissions = dict.fromkeys(note for comparison in comparisons for note in text.list_omissions(comparison))
    return {
        **_build_records(comparisons),
        "methods": "\n\n".join(text.describe_methods(analysis.study, comparison) for comparison in comparisons),
        "notes": [*omissions, *analysis.notes, *write_notes],
        "files": files,
    }


def write_report(analysis: ComparisonAnalysis) -> dict[str, Path]:
    """Write the page, the two CSV files and the SVG figures of `analysis` into its study. Return their paths by key."""
    figures, records = list(map(plot_comparison, analysis.comparisons)), _build_records(analysis.comparisons)
    stem = f"compare-{analysis.subject}"
    files = {"report": ReportFile(f"{stem}.html", render_page(_compose_document(analysis, (), figures.__getitem__)))}
    for key, name in (("comparisons", f"{stem}.csv"), ("groups", f"{stem}-groups.csv")):
        files[key] = ReportFile(name, serialize_records(list(records[key][0]), records[key]))
    for number, (comparison, figure) in enumerate(zip(analysis.comparisons, figures, strict=True), 1):
        key, name = "figure_svg", f"{stem}.svg"
        if len(figures) > 1:
            key, name = f"figure_{number}_svg", f"{stem}-{comparison.arms[0].odorant_name}.svg"
        files[key] = ReportFile(name, serialize_figure(figure))
    suffix = format_file_suffix(cohort=analysis.scope.cohort, variant=analysis.scope.period.file_label)
    return write_report_files(analysis.study, files, suffix)


def _build_records(comparisons: Sequence[Comparison]) -> dict[str, list[Record]]:
    return {
        "comparisons": [
            build_ratio_record(comparison, ratio) for comparison in comparisons for ratio in comparison.ratios
        ],
        "groups": [build_arm_record(arm) for comparison in comparisons for arm in comparison.arms],
    }


def _compose_document(
    analysis: ComparisonAnalysis, write_notes: Sequence[str], get_figure: Callable[[int], Figure]
) -> Document:
    """`get_figure` returns the figure of the comparison at an index, and is called only to render the page."""
    notes = [*analysis.notes, *write_notes]
    has_terminal_headings = len(analysis.comparisons) > 1 or bool(notes)

    def build_chapter(index: int, comparison: Comparison) -> Section:
        def build_page_blocks() -> list[Block]:
            return [get_figure(index), *build_methods_blocks(text.describe_methods(analysis.study, comparison))]

        results = _iter_result_blocks(comparison, has_terminal_headings)
        return Section([*results, Section(build_page_blocks, medium=Medium.PAGE)], "chapter")

    blocks: list[Block] = [build_chapter(index, comparison) for index, comparison in enumerate(analysis.comparisons)]
    blocks += (Note(note, hanging_indent=False) for note in notes)
    return Document(f"Comparison of thresholds{analysis.scope.suffix}", format_subject(analysis.study), blocks)


def _iter_result_blocks(comparison: Comparison, has_terminal_heading: bool) -> Iterator[Block]:
    heading = text.format_heading(comparison)
    yield restrict_to_page(Heading(heading, 2))
    if has_terminal_heading:
        yield restrict_to_terminal(Verbatim(f"{heading}:"))
    for ratio in comparison.ratios:
        yield Paragraph(text.describe_ratio(comparison, ratio), "answer")
        yield Paragraph(" ".join(text.describe_implications(comparison, ratio)))
        yield BlankLine()
    for table in text.build_tables(comparison):
        yield table
        yield BlankLine()
    yield from (Note(note, hanging_indent=False) for note in text.list_omissions(comparison))
