"""Transactions under crashes, full disks, locked files and concurrent commands; and escaping of user text."""

import errno
import itertools
import os
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import openpyxl
import pytest

from planner import filesystem
from planner.errors import StorageError
from planner.services.import_sheets import import_sheets
from planner.storage.transaction import run_transaction
from planner.tabular.csv_format import escape_cell
from tests.support.lab import CLEAN_SHEET, PANEL, fill_entry_rows, read_directory_tree, read_rows

COMMANDS = {
    "ingest": lambda lab: [
        "ingest",
        lab.write_sheet("judge,conc,correct\nP03,3,1\nQ,3,1\nN,3,0\n"),
        "--add-panellists",
        "--session",
        2,
    ],
    "design": lambda lab: ["design"],
    "amend": lambda lab: ["amend", "--session", 1, "--scale", 2, "--reason", "stock"],
    "exclude": lambda lab: ["exclude", "--panellist", "P03", "--reason", "cold"],
    "erase": lambda lab: ["erase", "--panellist", "P03", "--yes"],
    "undo": lambda lab: ["undo"],
    "rename": lambda lab: ["rename", "--cohort", "A", "--to", "C"],
}


class SimulatedKillError(BaseException):
    """Stands for the termination of the process, which no `except Exception` handles."""


@pytest.fixture
def active_lab(create_lab):
    """A study with two cohorts and one ingested session."""
    lab = create_lab(panel=PANEL + "Q,B\n")
    lab.run_session()
    return lab


def read_study_state(lab):
    """Return the study's state, apart from random codes and timestamps."""
    study, log = lab.study, lab.study_directory / "changes.csv"
    changes = {tuple(row.values())[1:] for row in read_rows(log)} if log.exists() else set()
    paths = {path.relative_to(lab.study_directory) for path in lab.study_directory.rglob("*.*") if path.name != ".lock"}
    files_naming_p03 = {path.name for path in lab.study_directory.rglob("*.*") if b"P03" in path.read_bytes()}
    return sorted(study.trials), study.members, changes, paths, files_naming_p03


def install_failure(monkeypatch, owner, name, first_call_index, error, failure_count=1):
    """Make `owner.name` raise `error` on `failure_count` calls, starting at `first_call_index`."""
    original, call_indices = getattr(owner, name), itertools.count()

    def call_or_raise(*arguments, **options):
        if first_call_index <= next(call_indices) < first_call_index + failure_count:
            raise error
        return original(*arguments, **options)

    monkeypatch.setattr(owner, name, call_or_raise)


@pytest.mark.parametrize("name", COMMANDS)
def test_rerun_completes_killed_command(active_lab, name, monkeypatch):
    arguments = COMMANDS[name](active_lab)
    initial_directory = shutil.copytree(active_lab.study_directory, active_lab.root_directory / "start")
    active_lab(*arguments)
    expected = read_study_state(active_lab)
    log_row_count = len(expected[2])
    # A rename moves many files in the same way, so every fourth is enough.
    for step in itertools.count(1, 4) if name == "rename" else itertools.count():
        shutil.rmtree(active_lab.study_directory)
        shutil.copytree(initial_directory, active_lab.study_directory)
        with monkeypatch.context() as patch:
            # A killed process does not roll back.
            patch.setattr(filesystem, "_revert_writes", lambda *_: None)
            install_failure(patch, filesystem, "_commit_file", step, SimulatedKillError())
            try:
                active_lab(*arguments)
                break
            except SimulatedKillError:
                pass
        active_lab("status")
        active_lab(*arguments)
        assert read_study_state(active_lab) == expected
        if name not in ("ingest", "design", "erase"):
            assert len(read_rows(active_lab.study_directory / "changes.csv")) == log_row_count
    assert step >= 3


@pytest.mark.parametrize("name", ["ingest", "design", "amend", "exclude", "erase"])
@pytest.mark.parametrize(
    ("owner", "function", "error", "code", "message"),
    [
        (os, "fsync", OSError(errno.ENOSPC, "No space left"), "disk_full", "the disk is full"),
        (
            Path,
            "replace",
            PermissionError(errno.EACCES, "Access is denied"),
            "file_in_use",
            "another program keeps reading it",
        ),
    ],
    ids=["disk_full", "file_in_use"],
)
def test_failed_write_changes_nothing(active_lab, name, owner, function, error, code, message, monkeypatch):
    monkeypatch.setattr(filesystem, "RETRY_TIMEOUT_SECONDS", -1)
    for call_index in (0, 2):
        with monkeypatch.context() as patch:
            install_failure(patch, owner, function, call_index, error)
            raised = active_lab.catch_error(*COMMANDS[name](active_lab))
            assert (type(raised), raised.code) == (StorageError, code)
            assert message in str(raised)


@pytest.mark.parametrize("function", ["replace", "open"])
def test_transient_permission_error_is_retried(active_lab, function, monkeypatch):
    install_failure(monkeypatch, Path, function, 1, PermissionError(errno.EACCES, "Access is denied"), failure_count=3)
    assert active_lab(*COMMANDS["amend"](active_lab))["changes"]


def test_brief_reader_does_not_block_write(active_lab):
    with (active_lab.study_directory / "cohorts" / "A.csv").open("rb") as reader:
        threading.Timer(0.1, reader.close).start()
        assert active_lab(*COMMANDS["amend"](active_lab))["changes"]


def test_unwritable_file_error_mentions_excel(tmp_path, monkeypatch):
    monkeypatch.setattr(filesystem, "RETRY_TIMEOUT_SECONDS", -1)
    install_failure(monkeypatch, Path, "open", 0, PermissionError(errno.EACCES, "Access is denied"))
    with pytest.raises(StorageError, match="open in Excel") as raised:
        filesystem.write_files({tmp_path / "panel.csv": b""})
    assert raised.value.code == "file_not_writable"


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() == 0, reason="root ignores file permissions")
def test_read_only_directory_allows_only_reads(lab):
    lab.study_directory.chmod(0o555)
    try:
        error = lab.catch_error("ingest", lab.write_sheet(CLEAN_SHEET))
        assert isinstance(error, StorageError)
        assert "read-only" in str(error)
        assert lab("status")["answers"] == 0
    finally:
        lab.study_directory.chmod(0o755)


def test_stale_snapshot_reruns_operation(lab):
    trial_counts = []

    def write_trial_count(study):
        trial_counts.append(len(study.trials))
        if len(trial_counts) == 1:
            import_sheets(lab.study_directory, [lab.write_sheet(CLEAN_SHEET)])
        return None, {study.directory / "count.txt": str(len(study.trials)).encode()}

    run_transaction(lab.study_directory, write_trial_count)
    assert (trial_counts, (lab.study_directory / "count.txt").read_bytes()) == ([0, 24], b"24")


def test_lock_timeout_raises_storage_error(lab, monkeypatch):
    monkeypatch.setattr(filesystem, "LOCK_TIMEOUT_SECONDS", 0.01)
    with filesystem.lock_directory(lab.study_directory):
        result = lab.run_cli("ingest", lab.write_sheet(CLEAN_SHEET), "--study", lab.study_directory)
    assert (type(result.error), result.error.code) == (StorageError, "lock_timeout")
    assert "another planner command" in result.stderr


def test_concurrent_ingests_lose_no_trials(lab):
    sheets = [lab.write_sheet(f"panellist,conc,correct\nN{n},3,1\nN{n},9,1\n", f"{n}.csv") for n in range(6)]
    command = [sys.executable, "-m", "planner", "ingest", "--add-panellists", "--study", lab.study_directory]
    processes = [subprocess.Popen([*command, sheet], stdout=subprocess.DEVNULL) for sheet in sheets]
    assert [process.wait() for process in processes] == [0] * 6
    assert (len(lab.get_trials()), len(lab.study.cohort_by_panellist)) == (12, 9)


def test_user_text_is_escaped_in_all_outputs(create_lab):
    panellists = ["=1+1", "<script>x</script>", "[red]R[/red]", "\x1b[2Jbell\x07", "@a", "'-b"]
    odorant, cohort = "../<b>:odour?", "../../CON"
    lab = create_lab(
        settings=f"format: 1\nodorants:\n  '{odorant}': {{unit: '[ppb]<i>', lowest: 1, highest: 9000}}\n",
        panel="panellist,cohort\n" + "".join(f"{escape_cell(name)},{cohort}\n" for name in panellists),
    )
    output, plan = lab.run_text("design"), lab("design")
    lab.ingest_sheet(fill_entry_rows(plan))
    output += lab.run_text("status", "--cohort", cohort)
    assert {trial.panellist for trial in lab.get_trials(odorant=odorant)} == set(panellists) == set(plan["blocks"])
    assert all(text in output for text in ("[red]R[/red]", "[ppb]<i>", r"\x1b[2Jbell\x07"))
    assert "\x1b" not in output
    assert {path.name for path in lab.root_directory.parent.iterdir()} == {lab.root_directory.name}
    assert {path.name for path in lab.root_directory.iterdir()} == {"study", "sheet.csv"}
    for path in read_directory_tree(lab.study_directory):
        assert not re.fullmatch(r"(con|prn|aux|nul|com\d|lpt\d) *(\..*)?|.*[. ]", path.name, re.IGNORECASE)
        assert not set(path.name) & set('<>:"\\|?*')
        if path.suffix == ".html":
            assert not any(tag in path.read_text(encoding="utf-8") for tag in ("<script", "<b>:", "]<i>"))
        elif path.suffix == ".csv":
            assert not any(cell.startswith(tuple("=+-@")) for row in read_rows(path) for cell in row.values())
    cell = openpyxl.load_workbook(plan["files"]["entry_xlsx"]).active["B2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
