"""Help, error handling and start-up of the `planner` command."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from planner.cli.app import COMMANDS
from tests.support.lab import CLEAN_SHEET, PANEL


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_example(run_cli, name):
    assert f"  planner {name}" in run_cli(name, "--help").stdout.partition("Example")[2]


@pytest.mark.parametrize("name", COMMANDS)
def test_options_are_documented(run_cli, name):
    docs = Path(__file__).parents[2] / "docs"
    manual = "".join(page.read_text(encoding="utf-8") for page in docs.glob("*.md"))
    options = {
        word for word in run_cli(name, "--help").stdout.partition("Options:")[2].split() if word.startswith("--")
    }
    assert f"planner {name}" in manual
    assert [option for option in options if option.rstrip(".,:;") not in manual] == []


def test_missing_study_suggests_init(run_cli, tmp_path):
    result = run_cli("status", "--study", tmp_path, "--json")
    assert (result.exit_code, result.stdout) == (1, "")
    assert result.error.code == "missing_study"
    assert "planner init" in result.stderr


def test_common_commands_avoid_heavy_imports_and_encode_for_cp1252(create_lab):
    lab = create_lab(panel=PANEL + "李,A\n")
    script = """
import sys
from planner.cli.app import main
for arguments in (["--help"], ["ingest", sys.argv[1]], ["status", "--cohort", "A"]):
    try:
        main(arguments)
    except SystemExit as exit_error:
        assert not exit_error.code
print("loaded:", *{"numpy", "scipy", "jinja2", "xlsxwriter", "starlette", "uvicorn", "segno"} & set(sys.modules))
"""
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    command = [sys.executable, "-c", script, lab.write_sheet(CLEAN_SHEET)]
    stdout = subprocess.run(command, cwd=lab.study_directory, env=environment, capture_output=True, check=True).stdout
    assert "Zoë".encode("cp1252") in stdout
    assert rb"\u674e" in stdout
    assert stdout.strip().endswith(b"loaded:")
