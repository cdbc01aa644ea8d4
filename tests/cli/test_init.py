"""`planner init`."""

import pytest

from planner.config.bench import BenchSettings
from planner.config.bundled import CONFIGS_DIRECTORY
from planner.config.document import read_document
from planner.config.settings import SessionSettings
from planner.config.validation import validate_settings
from planner.errors import InvalidInputError
from planner.storage.repository import Study
from tests.support.lab import SHEET_FIXTURES, read_directory_tree

ODORANT_OPTIONS = ["--odorant", 'no: "1,8-cineole" #2', "--unit", "%", "--lowest", "1e-3", "--highest", "10"]


def test_default_example_can_be_designed(run_cli, tmp_path):
    assert "First edit study.yaml and panel.csv" in run_cli("init", tmp_path / "new" / "study").stdout
    plan = run_cli("design", "--study", tmp_path / "new" / "study", "--json").json
    assert (plan["odorant"], len(plan["blocks"])) == ("example-odorant", 10)
    settings = validate_settings(read_document(tmp_path / "new" / "study" / "study.yaml"))
    assert (settings.session, settings.bench) == (SessionSettings(), BenchSettings())


def test_options_become_settings_and_panel(run_cli, tmp_path):
    run_cli(
        "init",
        tmp_path,
        *ODORANT_OPTIONS,
        "--protocol",
        "Triangle",
        "--sessions",
        2,
        "--panellists",
        55,
        "--cohort-size",
        2,
    )
    study = Study.load_directory(tmp_path)
    odorant = study.settings.odorants['no: "1,8-cineole" #2']
    assert (odorant.unit, odorant.lowest, odorant.stock) == ("%", 0.001, None)
    assert (study.settings.protocol, study.settings.session.count) == ("triangle", 2)
    assert (study.cohort_by_panellist["P01"], study.cohort_by_panellist["P52"], study.cohort_by_panellist["P55"]) == (
        "A",
        "Z",
        "AB",
    )


@pytest.mark.parametrize("name", ["default.yaml", "three-odorants.yaml"])
def test_config_is_copied_with_comments(run_cli, tmp_path, name):
    run_cli("init", tmp_path, "--config", CONFIGS_DIRECTORY / name, "--panel", SHEET_FIXTURES / "panel.csv")
    assert (tmp_path / "study.yaml").read_bytes() == (CONFIGS_DIRECTORY / name).read_bytes()
    assert list(run_cli("design", "--study", tmp_path, "--json").json["blocks"]) == ["007", "Zoë", "P03"]


def test_init_never_overwrites(run_cli, tmp_path):
    (tmp_path / "panel.csv").write_bytes(b"Judge;Cohort\nAda;X\n")
    assert run_cli("init", tmp_path, "--panellists", 3).error.code == "panel_exists"
    assert run_cli("init", tmp_path).exit_code == 0
    original_tree = read_directory_tree(tmp_path)
    assert original_tree[tmp_path / "panel.csv"] == b"Judge;Cohort\nAda;X\n"
    assert run_cli("init", tmp_path, *ODORANT_OPTIONS).error.code == "study_exists"
    assert read_directory_tree(tmp_path) == original_tree


@pytest.mark.parametrize(
    ("options", "code", "details"),
    [
        (ODORANT_OPTIONS[:4], "incomplete_odorant", {"missing_fields": ["lowest", "highest"]}),
        ([*ODORANT_OPTIONS, "--dilution-factor", "1:10"], "invalid_initial_settings", {}),
        (["--sessions", "0"], "invalid_initial_settings", {}),
        (["--cohort-size", "5"], "incompatible_parameter", {"parameter": "cohort_size"}),
        ([*ODORANT_OPTIONS, "--stock", "1 mM"], "invalid_initial_settings", {}),
        (
            ["--config", CONFIGS_DIRECTORY / "default.yaml", "--trials", 4],
            "incompatible_parameter",
            {"parameter": "trials"},
        ),
        (["--config", SHEET_FIXTURES / "clean.csv"], "no_settings", {"line": 1}),
    ],
)
def test_invalid_options_create_no_directory(run_cli, tmp_path, options, code, details):
    result = run_cli("init", tmp_path / "new", *options)
    assert (result.exit_code, type(result.error), result.error.code) == (1, InvalidInputError, code)
    assert details.items() <= result.error.details.items()
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(("option", "value"), [("--dilution-factor", "1:10"), ("--sessions", "0"), ("--stock", "1 mM")])
def test_invalid_setting_is_reported_as_its_option(run_cli, tmp_path, option, value):
    assert f"{option}: '{value}' will not do" in run_cli("init", tmp_path, *ODORANT_OPTIONS, option, value).stderr
