"""Writing the report files of each analysis, in such a way that a write failure does not suppress its results.

Every interface calls these functions with a service's result. Each imports its report late, to load only that one.
"""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from planner.errors import UserError
from planner.storage.layout import SETTINGS_FILE
from planner.storage.report_directory import REPORTS_DIRECTORY

if TYPE_CHECKING:
    from planner.analysis.comparison import ComparisonAnalysis
    from planner.analysis.e679.result import E679Analysis
    from planner.analysis.forecast import ForecastAnalysis
    from planner.analysis.sample_size import SampleSizeAnalysis
    from planner.analysis.thresholds.result import ThresholdAnalysis
    from planner.storage.repository import Study


class ReportOutput(NamedTuple):
    """The `files` that were written, by key. If writing failed, `notes` says so and `error` may hold the cause."""

    files: dict[str, Path]
    notes: list[str]
    error: UserError | OSError | None = None

    def raise_if_failed(self) -> None:
        """Raise `error`, if any. Call this after showing the results, so that scripts do not read outdated files."""
        if self.error:
            raise self.error


def write_threshold_report(analysis: ThresholdAnalysis) -> ReportOutput:
    """Write the page, tables and figures of `analysis` into its study, and return the outcome."""
    from planner.reporting.thresholds.report import write_report

    if _is_rename_suspected(analysis.study, analysis.odorant):
        note = "The files in reports/ were left as they are, because stored answers have no odorant in study.yaml."
        return ReportOutput({}, [note])
    return _write_deferring_errors(analysis.study.directory, lambda: write_report(analysis))


def write_comparison_report(analysis: ComparisonAnalysis) -> ReportOutput:
    """Write the page, tables and figures of `analysis` into its study, and return the outcome."""
    from planner.reporting.comparison.report import write_report

    return _write_deferring_errors(analysis.study.directory, lambda: write_report(analysis))


def write_e679_report(analysis: E679Analysis, with_page: bool) -> ReportOutput:
    """Write the tables of `analysis`, and its page if `with_page`, and return the outcome.

    For a standalone sheet only the page is written, next to the sheet.
    """
    from planner.reporting.e679.report import write_report

    if analysis.study:
        if _is_rename_suspected(analysis.study, analysis.odorant):
            return ReportOutput({}, ["No reports were written, because some stored answers belong to no odorant."])
        directory = analysis.study.directory
    elif analysis.sheet_path and with_page:
        directory = analysis.sheet_path.parent
    else:
        return ReportOutput({}, [])
    return _write_deferring_errors(directory, lambda: write_report(analysis, with_page=with_page))


def write_sample_size_report(analysis: SampleSizeAnalysis) -> ReportOutput:
    """Write the page of `analysis` into its study, if it has one, and return the outcome."""
    from planner.reporting.size.report import write_report

    if analysis.study is None:
        return ReportOutput({}, [])
    return _write_deferring_errors(analysis.study.directory, lambda: write_report(analysis))


def write_forecast_report(analysis: ForecastAnalysis) -> ReportOutput:
    """Write the table of `analysis` into its study, and return the outcome."""
    from planner.reporting.simulation.report import write_report

    return _write_deferring_errors(analysis.study.directory, lambda: write_report(analysis))


def _is_rename_suspected(study: Study, odorant: str | None) -> bool:
    """Return whether `odorant`, or for None any odorant, may have been renamed in study.yaml only.

    The sign is that it has no trials while an unconfigured odorant has some. Its reports would become empty.
    """
    reported_odorants: Iterable[str] = [odorant] if odorant else study.settings.odorants
    has_unconfigured_odorant = any(name not in study.settings.odorants for name in study.trials_by_odorant)
    return has_unconfigured_odorant and any(name not in study.trials_by_odorant for name in reported_odorants)


def _write_deferring_errors(directory: Path, write: Callable[[], dict[str, Path]]) -> ReportOutput:
    """Call `write`, which writes all of its files under `directory` or none, and return the outcome.

    A read-only study gives only a note. Any other failure, such as a report that is open in Excel, sets `error` too.
    """
    try:
        return ReportOutput(write(), [])
    except (UserError, OSError) as error:
        note = "The report files were not written, so any that exist are from an earlier run."
        for path in (directory, directory / SETTINGS_FILE, directory / REPORTS_DIRECTORY):
            if path.exists() and not os.access(path, os.W_OK):
                remedy = f"{path} is read-only. To get the files, run the command on a writable copy."
                return ReportOutput({}, [f"{note} {remedy}"])
        return ReportOutput({}, [note], error)
