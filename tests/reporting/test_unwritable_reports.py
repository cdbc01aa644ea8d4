"""Commands print their results when their report files cannot be written."""

import errno
import json
import os
from pathlib import Path

import pytest

from planner import filesystem
from planner.simulation import sample_size, sample_size_pool
from tests.support.lab import read_directory_tree
from tests.support.synthetic_studies import create_study, simulate_panel

SETTINGS = "format: 1\nodorants:\n  rose: {unit: ppb, lowest: 0.1, highest: 10000}\nsession: {count: 1}\n"
# Arguments, the JSON key that holds the results, and text from the printed results.
COMMANDS = [
    (["posterior"], "panellists", "The median threshold"),
    (["astm-baseline", "--html"], "panellists", "Group BET"),
    (["compare", "--sessions", "1", "--sessions", "2"], "comparisons", "95%"),
    (["simulate", "--method", "e679", "--studies", "1", "--workers", "1", "--most-sessions", "1"], "methods", "RMSE"),
]


@pytest.fixture
def study_directory(tmp_path):
    return create_study(tmp_path / "study", simulate_panel(4, session_count=2), SETTINGS).resolve()


def reject_writes(monkeypatch, is_denied):
    """Make opening a path for writing fail where `is_denied(path)`. File modes would not stop a superuser."""
    real_open = Path.open

    def open_unless_denied(path, mode="r", *arguments, **options):
        if set(mode) & set("wx+") and is_denied(path):
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return real_open(path, mode, *arguments, **options)

    monkeypatch.setattr(Path, "open", open_unless_denied)
    monkeypatch.setattr(filesystem, "RETRY_TIMEOUT_SECONDS", 0)


def make_read_only(monkeypatch, directory):
    reject_writes(monkeypatch, lambda path: path.is_relative_to(directory))
    monkeypatch.setattr(os, "access", lambda path, mode: not (mode & os.W_OK and Path(path).is_relative_to(directory)))


@pytest.mark.parametrize(("arguments", "key", "expected_text"), COMMANDS)
def test_read_only_study_prints_results(run_cli, monkeypatch, study_directory, arguments, key, expected_text):
    make_read_only(monkeypatch, study_directory)
    result = run_cli(*arguments, "--study", study_directory, "--json").json
    assert result[key] and result["files"] == {}
    assert "were not written" in result["notes"][-1] and "read-only" in result["notes"][-1]
    exit_code, output, *_ = run_cli(*arguments, "--study", study_directory)
    assert exit_code == 0 and expected_text in output
    assert "were not written" in output and "Written" not in output


def test_size_prints_results_in_read_only_study(run_cli, monkeypatch, study_directory):
    for name, value in {"_POOL_SIZE": 40, "_E679_POOL_SIZE": 500, "MAX_SESSIONS": 1}.items():
        monkeypatch.setattr(sample_size, name, value)
    monkeypatch.setattr(sample_size_pool, "_PLANNED_PANELLIST_COUNT", 10)
    make_read_only(monkeypatch, study_directory)
    result = run_cli("size", "--within", "3", "--sd", "0.5", "--study", study_directory, "--json").json
    assert result["options"] and result["files"] == {} and "were not written" in result["notes"][0]


@pytest.mark.parametrize(("arguments", "key", "expected_text"), COMMANDS)
def test_open_report_prints_results_then_fails(run_cli, monkeypatch, study_directory, arguments, key, expected_text):
    written = run_cli(*arguments, "--study", study_directory, "--json").json["files"]
    open_report = next(Path(path) for path in written.values() if path.endswith(".csv"))
    before = read_directory_tree(study_directory)
    reject_writes(monkeypatch, lambda path: path == open_report)
    exit_code, output, error, _ = run_cli(*arguments, "--study", study_directory, "--json")
    assert exit_code == 1 and json.loads(output)[key] and open_report.name in error
    exit_code, output, error, _ = run_cli(*arguments, "--study", study_directory)
    assert exit_code == 1 and expected_text in output and "were not written" in output and "Excel" in error
    assert read_directory_tree(study_directory) == before
