"""Hints in the messages of the web interface."""

from pathlib import Path

from planner.cli.hints import CommandLineHints
from planner.errors import ConflictError
from planner.hints import format_action, format_parameter, format_retry, hint_formatter
from planner.web.hints import WebHints


def test_parameters_are_labels_on_pages():
    with hint_formatter.set(WebHints(CommandLineHints(study_directory=Path("lab")))):
        assert format_parameter("make_up") == "“Make up”"
        assert format_retry(make_up=True, cohort="A", session=None) == "the same form with “Make up” and “Cohort”: A"
        assert format_action("design", cohort="A") == "planner design --cohort A --study lab"


def test_parameters_are_keys_in_json(app, monkeypatch):
    def raise_error(session_id):
        raise ConflictError(f"Send {format_retry(add_panellist=True)}.", "test")

    monkeypatch.setattr(app.context.sessions, "get_trial", raise_error)
    message = app.apparatus.get("/api/sessions/1/trial").json()["message"]
    assert message == 'Send the same request with "add_panellist": true.'
