"""The interface of the E679 report: its document, its JSON object and its files."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from planner.analysis.e679.result import E679Analysis
from planner.errors import ConflictError
from planner.filesystem import read_bytes, sanitize_filename, write_files
from planner.reporting.document import Block, Document, Paragraph, restrict_to_page
from planner.reporting.e679 import records
from planner.reporting.e679.layout import build_chapter
from planner.reporting.e679.text import list_warnings
from planner.reporting.export import (
    Record,
    ReportFile,
    format_file_suffix,
    format_subject,
    serialize_records,
    write_report_files,
)
from planner.reporting.html_renderer import render_page

_TITLE = "ASTM E679 baseline"
# Identifies a page that planner wrote, which may be overwritten.
_PAGE_MARKER = f"<h1>{_TITLE}</h1>".encode()
_MAX_PAGE_BYTES = 200_000_000


def build_document(analysis: E679Analysis) -> Document:
    """Return the report on `analysis`. The page for a sheet ends with the notes on how the sheet was read."""
    blocks: list[Block] = [build_chapter(result) for result in analysis.results]
    if analysis.study:
        return Document(_TITLE, format_subject(analysis.study, analysis.cohort), blocks)
    assert analysis.sheet_path
    blocks.append(restrict_to_page(*(Paragraph(note, "detail") for note in [*analysis.notes, *analysis.ignored])))
    return Document(_TITLE, analysis.sheet_path.name, blocks)


def build_json(analysis: E679Analysis, files: Mapping[str, Path], write_notes: Sequence[str]) -> Record:
    """Return the JSON object for `analysis`, listing the written `files` and any `write_notes` on writing them."""
    answered = [result.bets for result in analysis.results if result.bets.panellists]
    return {
        "panellists": [record for bets in answered for record in records.build_panellist_records(bets)],
        "groups": [records.build_group_record(bets) for bets in answered],
        "blocks": [record for bets in answered for record in records.build_block_records(bets)],
        "warnings": [warning for bets in answered for warning in list_warnings(bets)],
        "exact_errors": [record for result in analysis.results for record in records.build_error_records(result)],
        "simulated": [record for result in analysis.results for record in records.build_simulation_records(result)],
        "ignored": list(analysis.ignored),
        "notes": [*analysis.notes, *write_notes],
        "files": files,
    }


def write_report(analysis: E679Analysis, with_page: bool) -> dict[str, Path]:
    """Write the files of `analysis`, and return their paths by key.

    A study gets two CSV files, and the page if `with_page` is set. A sheet gets only the page, beside it.
    """
    suffix = format_file_suffix(analysis.odorant, analysis.cohort)
    if not analysis.study:
        return {"html": _write_sheet_page(analysis, suffix)} if with_page else {}
    panellists = [record for result in analysis.results for record in records.build_panellist_records(result.bets)]
    blocks = [record for result in analysis.results for record in records.build_block_records(result.bets)]
    files = {
        "csv": ReportFile("astm-baseline.csv", serialize_records(records.PANELLIST_COLUMNS, panellists)),
        "blocks_csv": ReportFile("astm-blocks.csv", serialize_records(records.BLOCK_COLUMNS, blocks)),
    }
    if with_page:
        files["html"] = ReportFile("astm-baseline.html", render_page(build_document(analysis)))
    return write_report_files(analysis.study, files, suffix)


def _write_sheet_page(analysis: E679Analysis, suffix: str) -> Path:
    sheet_path = analysis.sheet_path
    assert sheet_path
    path = sheet_path.with_name(sanitize_filename(f"{sheet_path.stem}-astm-baseline{suffix}") + ".html")
    if path.exists() and _PAGE_MARKER not in read_bytes(path, _MAX_PAGE_BYTES):
        message = f"{path}: is there already, and planner did not write it. Rename it, and run this again."
        raise ConflictError(message, "file_exists", path=path)
    write_files({path: render_page(build_document(analysis))})
    return path
