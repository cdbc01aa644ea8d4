"""`planner demo --serve`."""

from planner.cli.commands import serve
from planner.errors import InvalidInputError
from planner.services.live_demo import KIT_ODORANT, RACK_ODORANT, TRAY_ODORANT
from planner.services.live_session.service import LiveSessionService


def test_served_demo_has_every_mode_ready(tmp_path, run_cli, monkeypatch):
    serve_calls = []
    monkeypatch.setattr(serve, "run_command", lambda *arguments: serve_calls.append(arguments))
    directory = tmp_path / "demo"
    result = run_cli("demo", directory, "--serve", "--port", 0, "--json")
    assert (result.exit_code, result.stdout, serve_calls) == (0, "", [(directory, 0, False, True)])
    assert "SIMULATED" in result.stderr
    with LiveSessionService(directory, background=False) as service:
        for odorant, mode in {TRAY_ODORANT: "trays", KIT_ODORANT: "kit", RACK_ODORANT: "rack"}.items():
            progress = service.start_session(service.get_study().members[0].panellist, odorant)
            assert (progress.mode.name.lower(), progress.session) == (mode, 3)
            assert service.get_trial(progress.id).trial == 1
            assert len(service.list_earlier_results(progress.id)) == 2


def test_server_options_require_serve(tmp_path, run_cli):
    error = run_cli("demo", tmp_path / "demo", "--port", 0).error
    assert (type(error), error.code) == (InvalidInputError, "serve_required")
    assert not (tmp_path / "demo").exists()
