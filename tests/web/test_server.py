"""`planner serve` on a real loopback port: start-up errors, other commands meanwhile, and kills."""

import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from benchmarks.server_kills import audit_kills
from benchmarks.server_process import Client, ServerProcess
from planner.cli.commands import serve
from planner.errors import ConflictError
from planner.web import network
from planner.web.server import StudyServer, open_listener
from tests.support.lab import fill_entry_rows, find_files_containing
from tests.support.web import answer_trials, build_settings, get_error, start_api_session


def create_api_client(server):
    return httpx2.Client(base_url=server.url, headers={"Authorization": f"Bearer {server.token}"}, trust_env=False)


def wait_until(condition, timeout_seconds=20):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_busy_port_is_rejected(live_lab, run_cli):
    with open_listener(network.Network(), 0) as listener:
        result = run_cli("serve", "--study", live_lab.study_directory, "--port", listener.getsockname()[1], "--json")
    assert (type(result.error), result.error.code, result.stdout) == (ConflictError, "port_in_use", "")
    assert "--port 0" in result.stderr


def test_missing_study_is_rejected(run_cli, tmp_path):
    assert run_cli("serve", "--study", tmp_path, "--port", 0).error.code == "missing_study"
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("is_lan", [False, True])
def test_announcement_has_links(live_lab, capsys, monkeypatch, is_lan):
    def start_and_stop_server(server):
        server.should_exit = True
        server.run([server._listener])
        servers.append(server)

    servers = []
    monkeypatch.setattr(StudyServer, "serve_until_stopped", start_and_stop_server)
    monkeypatch.setattr(network, "detect_lan", lambda: network.Network(True, ("192.0.2.7",)))
    monkeypatch.setattr(network.Network, "bind_address", network.LOOPBACK_ADDRESS)
    serve.run_command(live_lab.study_directory, port=0, lan=is_lan)
    output, (server,) = capsys.readouterr().out, servers
    assert f"http://127.0.0.1:{server.port}/?token={server.context.token}\n" in output
    assert (f"http://192.0.2.7:{server.port}/join\n" in output) == is_lan


def test_only_lan_binds_every_address():
    assert (network.Network().bind_address, network.Network(is_lan=True).bind_address) == ("127.0.0.1", "0.0.0.0")


def test_process_excludes_second_server_and_logs_no_token(live_lab, run_cli):
    with ServerProcess(live_lab.study_directory, stderr=subprocess.PIPE) as server:
        server.wait_until_ready()
        result = run_cli("serve", "--study", live_lab.study_directory, "--port", server.url.rpartition(":")[2])
        assert (type(result.error), result.error.code) == (ConflictError, "study_already_served")
        with Client(server, is_technician=False) as browser, create_api_client(server) as client:
            assert browser.send_request(f"/?token={server.token}")[0] == 303
            assert browser.send_request("/console")[0] == 200
            answer_trials(client, start_api_session(client, "Zoë", "butanol"))
        live_lab("posterior", "--odorant", "butanol")
        server.process.terminate()
        assert server.process.communicate(timeout=20) == (b"", b"")
        assert server.process.returncode == 0 or sys.platform == "win32"
    assert find_files_containing(live_lab, server.token) == []


def test_commands_are_safe_while_serving(create_lab, start_server):
    """A kit's sessions are answered in a thread throughout, so that their writes race with each command's."""
    lab = create_lab(settings=build_settings(), panel="panellist,cohort\nZoë,A\nP02,A\nP03,A\nErased,A\n")
    server, stop_event = start_server(lab.study_directory), threading.Event()

    def answer_kit_sessions():
        session_count = 0
        with create_api_client(server) as client:
            while not stop_event.wait(0.05):
                answer_trials(client, start_api_session(client, "P02", "butanol"))
                session_count += 1
        return session_count

    with ThreadPoolExecutor(1) as pool, create_api_client(server) as client:
        future = pool.submit(answer_kit_sessions)
        try:
            lab.ingest_sheet(fill_entry_rows(lab("design", "--odorant", "guaiacol")))
            lab("design", "--odorant", "guaiacol")
            paths = {name: start_api_session(client, name) for name in ("Zoë", "P03", "Erased")}
            trials = {name: answer_trials(client, path, 3) for name, path in paths.items()}
            amendment = "--odorant", "guaiacol", "--panellist", "P03", "--session", 1, "--trial", 8, "--correct", 0
            lab("amend", *amendment, "--reason", "misread")
            lab("rename", "--panellist", "Zoë", "--to", "Renamed")
            lab("erase", "--panellist", "Erased", "--yes")
            response = client.post(f"{paths['Erased']}/responses", json={"trial": 4, "correct": True})
            assert get_error(response) == (404, "unknown_session")
            assert start_api_session(client, "Renamed") == paths["Zoë"]
            assert client.get(f"{paths['Zoë']}/trial").json() == trials["Zoë"]
            for name in ("Zoë", "P03"):
                answer_trials(client, paths[name])
        finally:
            stop_event.set()
    assert len(lab.get_trials("P02", "butanol")) == 8 * future.result() > 0
    assert [len(lab.get_trials(name)) for name in ("Renamed", "P02", "P03")] == [16, 8, 16]
    assert lab.get_trials("P03")[7].correct is False
    assert find_files_containing(lab, "Erased") == []


def test_settings_edit_while_serving(live_lab, start_server):
    server = start_server(live_lab.study_directory)
    sessions = server.context.sessions
    with create_api_client(server) as client:
        path = start_api_session(client, "Zoë", "butanol")
        trial = answer_trials(client, path, 2)
        live_lab.write_file("study.yaml", "odorants: [")
        wait_until(lambda: sessions.list_progress().warnings)
        assert "study.yaml" in client.get("/console").text
        assert client.get(f"{path}/trial").json() == trial
        assert answer_trials(client, path)["finished"]
        live_lab.write_file("study.yaml", build_settings().replace("trials: 8", "trials: 5"))
        wait_until(lambda: len(live_lab.get_trials("Zoë", "butanol")) == 8 and not sessions.list_progress().warnings)
        answer_trials(client, start_api_session(client, "P03", "butanol"))
    assert len(live_lab.get_trials("P03", "butanol")) == 5


def test_kills_lose_no_answer(tmp_path):
    audit = audit_kills(tmp_path / "study", "astm", kill_count=2, seed=0)
    assert audit.acknowledged_count > 10
    assert (audit.lost_count, audit.duplicate_count) == (0, 0)
