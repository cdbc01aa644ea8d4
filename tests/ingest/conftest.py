"""Fixtures for the tests of reading sheets."""

import pytest

from tests.support.sheets import PANEL, SETTINGS, run_dry_import, save_sheet, summarize_trials


@pytest.fixture(scope="session")
def study_directory(tmp_path_factory):
    """The study of tests/fixtures/lab-sheets. It is shared, so use it only for dry runs."""
    directory = tmp_path_factory.mktemp("study")
    (directory / "study.yaml").write_text(SETTINGS, encoding="utf-8")
    (directory / "panel.csv").write_text(PANEL, encoding="utf-8")
    return directory


@pytest.fixture
def read_summary(study_directory, tmp_path):
    """A function that returns the summary of the trials that a sheet, given as text or as a path, would store."""

    def summarize_sheet(content, **options):
        path = save_sheet(tmp_path, content) if isinstance(content, str) else content
        return summarize_trials(run_dry_import(study_directory, path, **options).trials)

    return summarize_sheet
