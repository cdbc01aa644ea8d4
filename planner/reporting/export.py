"""Serialises records and figures, and writes a report's files into a study."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from planner.reporting.document import Figure, to_plain_text
from planner.storage.repository import Study
from planner.tabular.csv_format import serialize_csv

type Record = dict[str, object]
"""A JSON object, or a CSV row by column name."""


class ReportFile(NamedTuple):
    """A file to write. `name` has an extension and no directory."""

    name: str
    content: bytes


def serialize_records(columns: Sequence[str], records: Sequence[Record]) -> bytes:
    """Return a CSV file of the `columns` of `records`. A list fills one cell, space-separated and with ? for None."""

    def to_cell(value: object) -> object:
        return " ".join(["?" if item is None else str(item) for item in value]) if isinstance(value, list) else value

    return serialize_csv(columns, ([to_cell(record[name]) for name in columns] for record in records))


def serialize_figure(figure: Figure) -> bytes:
    """Return `figure` as an SVG file."""
    return figure.drawing.to_svg_file(to_plain_text(figure.caption))


def format_subject(study: Study, cohort: str | None = None) -> str:
    """Return the `Document.subject` of a report on `study`, or on its `cohort`."""
    return study.directory.name + (f", cohort {cohort}" if cohort else "")


def format_file_suffix(odorant: str | None = None, cohort: str | None = None, variant: str = "") -> str:
    """Return a file name suffix such as '-rose-cohort-A', so that a filtered report never overwrites the full one."""
    return "".join(f"-{part}" for part in (odorant, cohort and f"cohort-{cohort}", variant) if part)


def write_report_files(study: Study, files: Mapping[str, ReportFile], suffix: str) -> dict[str, Path]:
    """Write all of `files` or none, with `suffix` before each extension. Return their paths by the same keys."""
    names = {key: f"{suffix}.".join(file.name.rsplit(".", 1)) for key, file in files.items()}
    paths = study.write_reports({names[key]: file.content for key, file in files.items()})
    return {key: paths[name] for key, name in names.items()}
