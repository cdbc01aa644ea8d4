"""Finding the bundled study files and model files by name."""

import re

import pytest

from planner.config.bundled import CONFIGS_DIRECTORY, MODELS_DIRECTORY, find_config_file
from planner.config.document import parse_document
from planner.config.settings import Odorant, Settings
from planner.config.validation import validate_settings
from planner.errors import NotFoundError
from planner.services.create_study import InitialSettings, render_settings_file


@pytest.fixture(autouse=True)
def _empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", ["yes-no", "Yes-No"])
def test_bundled_file_resolves_by_name(name):
    assert find_config_file(name) == MODELS_DIRECTORY / "yes-no.yaml"


def test_user_file_takes_precedence(tmp_path):
    (tmp_path / "thesis").touch()
    assert find_config_file("thesis").resolve() == (tmp_path / "thesis").resolve()


@pytest.mark.parametrize("path", ["mine/default.yaml", "configs/models/yes-no.yaml"])
def test_path_with_directory_never_resolves_to_bundled_file(tmp_path, path):
    assert not find_config_file(path).exists()
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).touch()
    assert find_config_file(path).samefile(tmp_path / path)


def test_unknown_name_lists_bundled_files():
    with pytest.raises(
        NotFoundError,
        match=r"no such file\. Did you mean default\?.*: default, rack, sniffin-sticks, thesis, three-odorants\.$",
    ):
        find_config_file("default.yaml", CONFIGS_DIRECTORY)


def test_commands_accept_bundled_names(run_cli):
    assert len(run_cli("init", "lab", "--config", "three-odorants", "--json").json["odorants"]) == 3
    assert "Did you mean yes-no?" in run_cli("simulate", "--model", "yesno").stderr


@pytest.mark.parametrize(
    "text",
    [render_settings_file(InitialSettings()), (CONFIGS_DIRECTORY / "default.yaml").read_text("utf-8")],
    ids=["init", "default"],
)
def test_examples_match_defaults_and_uncomment_cleanly(text):
    settings = validate_settings(parse_document(text, "study.yaml"))
    assert settings == Settings({name: Odorant("ppb", 0.01, 1e4, stock=1e6) for name in settings.odorants})
    uncommented = re.sub(r"# (solvent|purity|density|diluent|solutions|max_repeats|stop_ratio):", r"\1:", text)
    (odorant,) = validate_settings(parse_document(uncommented, "study.yaml")).odorants.values()
    assert (odorant.solvent, odorant.diluent) == ("ethanol", "red wine")
