"""Hints formatted as options and shell commands."""

import json
import shlex
import subprocess
import sys
from types import SimpleNamespace

import pytest

from planner.cli import hints
from planner.hints import format_action, format_parameter, hint_formatter


@pytest.fixture(autouse=True)
def _use_command_line_hints():
    with hint_formatter.set(hints.CommandLineHints()):
        yield


def test_flags_and_repeated_options():
    hint = format_action("design", replace=True, make_up=False, cohort=["A", "B"], session=0)
    assert hint == "planner design --replace --cohort A --cohort B --session 0"


def test_absolute_study_directory_is_shortened(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert format_action("status", study=tmp_path) == "planner status"
    assert format_action("status", study=tmp_path / "wine") == "planner status --study wine"


def test_hints_without_interface_name_no_option():
    assert format_parameter("add_panellists") == "--add-panellists"
    with hint_formatter.set(None):
        assert format_parameter("add_panellists") == "add_panellists"
        assert format_action("exclude", panellist="P1") == "exclude(panellist='P1')"


@pytest.mark.parametrize("name", ["A", "week 2", "it's", 'a"b', "$HOME's", "a;b", "x`y`"])
def test_posix_quoting_round_trips(name, monkeypatch):
    monkeypatch.setattr(hints, "sys", SimpleNamespace(platform="linux"))
    assert shlex.split(format_action("design", cohort=name, odorant=None)) == ["planner", "design", "--cohort", name]


WINDOWS_QUOTING = {
    "week 2": '--study "week 2"',
    "it's,a&b": '--study "it\'s,a&b"',
    r"\\server\lab$\smell": r'--study "\\server\lab$\smell"',
    "Z:\\": r'--study "Z:\\"',
    'a"b': '--study="a""b"',
    r"C:\j$mith\$5 a": r'--study C:\j"$"mith"\$"5" "a',
    "%PATH%": '--study="%"PATH"%"',
}


@pytest.mark.parametrize(("name", "expected"), WINDOWS_QUOTING.items())
def test_windows_quoting_uses_double_quotes(name, expected, monkeypatch):
    monkeypatch.setattr(hints, "sys", SimpleNamespace(platform="win32"))
    assert format_action("status", study=name) == f"planner status {expected}"


def test_system_shell_parses_suggested_command():
    echo = f'"{sys.executable}" -c "import json, sys; print(json.dumps(sys.argv[1:]))"'
    line = format_action(*WINDOWS_QUOTING).replace("planner", echo, 1)
    assert json.loads(subprocess.check_output(line, shell=True)) == list(WINDOWS_QUOTING)
