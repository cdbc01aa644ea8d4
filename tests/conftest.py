"""Fixtures that every part of the suite shares."""

import itertools
import json
from typing import NamedTuple

import pytest

from planner.cli.app import main
from planner.engine.blas_threads import limit_blas_threads
from tests.support.lab import Lab


class CommandResult(NamedTuple):
    """The result of one command. `error` is the exception that the command reported, if any."""

    exit_code: int
    stdout: str
    stderr: str
    error: BaseException | None

    @property
    def json(self):
        """The parsed standard output of a command that must have succeeded."""
        assert self.exit_code == 0, self.stderr
        return json.loads(self.stdout)


@pytest.fixture
def run_cli(capsys):
    """A function that runs a command in this process: `run_cli("status", "--study", directory, "--json").json`."""

    def run_command(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        return CommandResult(exit_info.value.code or 0, *capsys.readouterr(), exit_info.value.__cause__)

    return run_command


@pytest.fixture
def create_lab(run_cli, tmp_path):
    """A function that creates a `Lab` from the text of study.yaml and panel.csv: `create_lab(settings=, panel=)`."""
    lab_numbers = itertools.count()
    return lambda **files: Lab(run_cli, tmp_path / f"lab-{next(lab_numbers)}", **files)


@pytest.fixture
def lab(create_lab):
    """A `Lab` with three panellists and one odorant, tested on the fixed E679 series."""
    return create_lab()


@pytest.fixture(autouse=True)
def _limit_blas_threads():
    """Use one BLAS thread, as the command line and `Engine` do, because threads slow down small matrix products."""
    with limit_blas_threads():
        yield
