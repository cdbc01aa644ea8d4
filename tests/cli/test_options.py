"""Argument handling that applies to every command."""

import os
from pathlib import Path

import pytest
from typer.main import get_command

from planner.cli.app import COMMANDS, build_app
from planner.cli.hints import get_study_option
from planner.errors import InvalidInputError
from planner.paths import expand_glob, expand_home
from planner.reporting.display_paths import get_display_path
from tests.support.lab import CLEAN_SHEET


@pytest.fixture
def home_directory(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    (tmp_path / "home").mkdir()
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.mark.parametrize("name", COMMANDS)
def test_single_valued_option_rejects_two_values(run_cli, name, home_directory):
    parameters = get_command(build_app([name])).commands[name].params
    options = [
        parameter.opts[0]
        for parameter in parameters
        if parameter.opts[0].startswith("--") and not (parameter.is_flag or parameter.multiple)
    ]
    for option in options:
        result = run_cli(name, option, "1", "--json", f"{option}=2")
        assert (result.exit_code, result.stdout) == (1, "")
        assert isinstance(result.error, InvalidInputError)
        assert (result.error.code, result.error.details) == (
            "repeated_option",
            {"option": option, "values": ["1", "2"]},
        )
    assert list(home_directory.parent.rglob("*")) == [home_directory]


def test_repeated_option_wording(run_cli):
    assert "--cohort is given twice, as 'A' and as 'B'" in run_cli("status", "--cohort", "A", "--cohort", "B").stderr


def test_apparent_repeats_are_accepted(run_cli, home_directory):
    odorant = ["--unit", "ppb", "--lowest", 1, "--highest", 99]
    result = run_cli("init", "a", "--odorant", "--unit", *odorant, "--lowest=1", "--json", "--json").json
    assert result["odorants"] == ["--unit"]
    assert run_cli("init", "--trials", 4, "--", "--trials").exit_code == 0
    assert (home_directory.parent / "--trials" / "study.yaml").exists()


def test_list_option_can_be_repeated(run_cli, lab):
    columns = ["--column", "panellist=panellist", "--column", "concentration=concentration"]
    assert run_cli("ingest", lab.write_sheet(CLEAN_SHEET), *columns, "--study", lab.study_directory).exit_code == 0


def test_tilde_expands_in_every_path(run_cli, home_directory):
    (home_directory / "people.csv").write_bytes(b"panellist,cohort\nAda,X\n")
    assert run_cli("init", f"~{os.sep}smell", "--panel=~/people.csv").exit_code == 0
    assert run_cli("status", "--study", "~/smell").exit_code == 0
    assert "Ada" in (home_directory / "smell" / "panel.csv").read_text(encoding="utf-8")
    assert not Path("~").exists()
    assert expand_home("~$entry.xlsx") == Path("~$entry.xlsx")


def test_glob_pattern_is_expanded(run_cli, lab, home_directory):
    for name in ("b.csv", "a.csv", "~$a.csv", "c.txt"):
        (home_directory / name).touch()
    assert expand_glob(home_directory / "*.csv") == [home_directory / "a.csv", home_directory / "b.csv"]
    assert expand_glob(home_directory / "*.ods") == [home_directory / "*.ods"]
    (home_directory / "week [1]").mkdir()
    Path(lab.write_sheet(CLEAN_SHEET)).rename(home_directory / "week [1]" / "answers.csv")
    assert run_cli("ingest", "~/week [1]/*.csv", "--study", lab.study_directory).exit_code == 0


@pytest.mark.skipif(os.name == "nt", reason="Windows allows no ? in a name")
def test_existing_name_is_not_a_pattern(tmp_path):
    for name in ("a?.csv", "ab.csv"):
        (tmp_path / name).touch()
    assert expand_glob(tmp_path / "a?.csv") == [tmp_path / "a?.csv"]


def test_display_path_on_mapped_drive(tmp_path, monkeypatch):
    """On a mapped drive, resolved paths start with the server's name instead of the working directory."""
    root = tmp_path.resolve()
    monkeypatch.setattr(Path, "cwd", lambda: root / "drive")
    monkeypatch.setattr(Path, "resolve", lambda path: root / "server" / "share")
    assert get_study_option(root / "server" / "share") is None
    assert get_display_path(root / "server" / "share" / "sessions") == Path("sessions")
    assert get_display_path(root / "drive" / "~") == root / "drive" / "~"
