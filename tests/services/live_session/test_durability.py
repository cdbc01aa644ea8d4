"""Restarts, failed writes, and commands that change the study while it is served."""

import errno
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from planner import filesystem
from planner.errors import ConflictError, NotFoundError, StorageError
from planner.services.live_session import maintenance
from planner.services.live_session.views import SessionState
from tests.support.lab import find_files_containing, read_rows
from tests.support.live import KIT_SETTINGS, answer_trials, open_service, run_session


@pytest.fixture
def lab(create_lab):
    return create_lab(settings=KIT_SETTINGS)


@contextmanager
def lock_cohort_file(monkeypatch):
    """Make opening the cohort's file for writing fail, as it does while Excel has it open."""
    open_path = Path.open

    def open_unless_locked(path, mode="r", *arguments, **options):
        if (path.parent.name, path.name, mode) == ("cohorts", "A.csv", "r+b"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return open_path(path, mode, *arguments, **options)

    with monkeypatch.context() as patched:
        patched.setattr(Path, "open", open_unless_locked)
        yield


def get_journal_path(lab, session_id):
    return lab.study_directory / "live" / f"{session_id}.jsonl"


@pytest.mark.parametrize("tail", [b"", b'{"event": "answered", "tri', b"\0\0\0\n"])
def test_restart_restores_current_trial(lab, tail):
    with open_service(lab) as service:
        session_id = run_session(service, "007", 2)
        trial = service.get_trial(session_id)
    with get_journal_path(lab, session_id).open("ab") as file:
        file.write(tail)
    with open_service(lab) as service:
        assert service.start_session("007").id == session_id
        assert service.get_trial(session_id) == trial
        answer_trials(service, session_id, 1)
    with open_service(lab) as service:
        assert len(answer_trials(service, session_id)) == 1
    assert len(lab.get_trials()) == 4


def test_damage_before_last_record_is_reported(lab):
    with open_service(lab) as service:
        path = get_journal_path(lab, run_session(service, "007", 2))
    path.write_bytes(b"x" + path.read_bytes())
    with pytest.raises(StorageError) as caught:
        open_service(lab)
    assert caught.value.code == "damaged_live_session"


@pytest.mark.parametrize(("answer_count", "successful_flushes"), [(1, 0), (3, 0), (3, 1), (3, 2)])
def test_full_disk_rejects_answer(lab, monkeypatch, answer_count, successful_flushes):
    flushes = iter(range(successful_flushes))

    def flush_until_full(descriptor):
        if next(flushes, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with open_service(lab) as service:
        session_id = run_session(service, "007", answer_count)
        trial = service.get_trial(session_id)
        with monkeypatch.context() as patched, pytest.raises(StorageError) as caught:
            patched.setattr(os, "fsync", flush_until_full)
            service.record_outcome(session_id, trial.trial, False)
        assert caught.value.code == "disk_full"
        assert service.get_trial(session_id) == trial
    with open_service(lab) as service:
        assert answer_trials(service, session_id)[0] == trial
    assert [trial.correct for trial in lab.get_trials()] == [True] * 4


@pytest.mark.parametrize("committed_count", range(4))
def test_crash_while_storing_counts_once(lab, monkeypatch, committed_count):
    commit_file, commits = filesystem._commit_file, iter(range(committed_count))

    def commit_until_crash(temporary_path, path):
        if next(commits, None) is None:
            raise KeyboardInterrupt
        commit_file(temporary_path, path)

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt), open_service(lab) as service:
        session_id = run_session(service, "007", 3)
        patched.setattr(filesystem, "_commit_file", commit_until_crash)
        patched.setattr(filesystem, "_revert_writes", lambda *arguments: None)
        answer_trials(service, session_id)
    if not lab.get_trials():
        open_service(lab).close()
    assert len(lab.get_trials()) == 4
    assert lab("undo")["earlier"] == 0
    open_service(lab).close()
    assert lab.get_trials() == []
    assert not list(lab.study_directory.glob("live/s*"))


def test_locked_cohort_file_is_written_later(lab, monkeypatch):
    with open_service(lab) as service:
        run_session(service, "007")
        with lock_cohort_file(monkeypatch):
            for name in ("Zoë", "P03"):
                run_session(service, name)
            assert len(read_rows(lab.study_directory / "cohorts" / "A.csv")) == 4
            assert lab("status")["answers"] == 12
            assert len(service.list_progress().warnings) == 1
        service.refresh()
    assert len(read_rows(lab.study_directory / "cohorts" / "A.csv")) == 12
    assert lab("status")["notes"] == []


@pytest.mark.parametrize(
    ("command", "expected_names"),
    [
        (["undo"], {"007"}),
        (["erase", "--panellist", "Zoë", "--yes"], {"007"}),
        (["rename", "--panellist", "Zoë", "--to", "Zed"], {"007", "Zed"}),
        (["rename", "--cohort", "A", "--to", "B"], {"007", "Zoë"}),
    ],
)
def test_commands_reach_pending_trials(lab, monkeypatch, command, expected_names):
    service = open_service(lab)
    run_session(service, "007")
    with lock_cohort_file(monkeypatch), service:
        run_session(service, "Zoë")
    lab(*command)
    open_service(lab).close()
    assert {trial.panellist for trial in lab.get_trials()} == expected_names
    assert len(lab.get_trials()) == 4 * len(expected_names)


@pytest.mark.parametrize(("kind", "old_name"), [("panellist", "Zoë"), ("cohort", "A"), ("odorant", "guaiacol")])
def test_rename_reaches_unfinished_session(lab, kind, old_name):
    with open_service(lab) as service:
        session_id = run_session(service, "Zoë", 2)
        lab("rename", f"--{kind}", old_name, "--to", "new")
        answer_trials(service, session_id)
    assert [getattr(trial, kind) for trial in lab.study.trials] == ["new"] * 4


def test_erase_reaches_unfinished_session(lab):
    with open_service(lab) as service:
        session_id = run_session(service, "Zoë", 2)
        lab("erase", "--panellist", "Zoë", "--yes")
        with pytest.raises(NotFoundError):
            service.record_outcome(session_id, 3, True)
    assert find_files_containing(lab, "Zoë") == []
    assert not get_journal_path(lab, session_id).exists()


def test_invalid_settings_do_not_stop_sessions(lab):
    with open_service(lab) as service:
        session_id = run_session(service, "007", 2)
        lab.write_file("study.yaml", "odorants: [")
        answer_trials(service, session_id)
        assert len(service.list_progress().warnings) == 1
        running_id = run_session(service, "Zoë", 1)
        lab.write_file("study.yaml", KIT_SETTINGS.replace("trials: 4", "trials: 2"))
        assert service.list_progress().warnings == ()
        assert service.get_progress(running_id).trial_count == 4
        assert service.start_session("P03").trial_count == 2
    assert len(lab.get_trials("007")) == 4


def test_invalid_cohort_file_delays_storing(lab):
    with open_service(lab) as service:
        run_session(service, "007")
        content, session_id = lab.read_cohort_file(), run_session(service, "Zoë", 3)
        lab.write_file("cohorts/A.csv", "damaged")
        answer_trials(service, session_id)
        assert service.get_progress(session_id).storage_error
        (lab.study_directory / "cohorts" / "A.csv").write_bytes(content)
        service.refresh()
        assert len(lab.get_trials()) == 8


def test_second_service_is_rejected(lab):
    with open_service(lab), pytest.raises(ConflictError) as caught:
        open_service(lab)
    assert caught.value.code == "study_already_served"


def test_threads_store_every_session_once(create_lab, monkeypatch):
    names = [f"P{number}" for number in range(6)]
    lab = create_lab(settings=KIT_SETTINGS, panel="panellist,cohort\n" + "".join(f"{name},A\n" for name in names))
    with open_service(lab, background=True) as service, ThreadPoolExecutor(12) as pool:
        session_ids = list(pool.map(lambda name: service.start_session(name).id, names * 2))
        list(pool.map(lambda session_id: answer_trials(service, session_id), session_ids))
        assert {service.get_progress(session_id).state for session_id in session_ids} == {SessionState.FINISHED}
    assert sorted(trial.panellist for trial in lab.get_trials()) == sorted(names * 4)


def test_background_thread_writes_pending_trials(lab, monkeypatch):
    monkeypatch.setattr(maintenance, "POLL_INTERVAL_SECONDS", 0.02)
    with open_service(lab, background=True) as service:
        run_session(service, "007")
        with lock_cohort_file(monkeypatch):
            run_session(service, "Zoë")
        deadline = time.monotonic() + 20
        while "Zoë" not in lab.read_cohort_file().decode() and time.monotonic() < deadline:
            time.sleep(0.02)
        assert len(read_rows(lab.study_directory / "cohorts" / "A.csv")) == 8
