"""Engines pickled in every format load with `pickle.load`, or are rejected with a typed error."""

import dataclasses
import importlib
import json
import pickle
import pickletools
import sys
from pathlib import Path

import numpy as np
import pytest

from planner import Engine
from planner.config.settings import Odorant, Settings
from planner.engine.pickle_state import PICKLE_FORMAT_VERSION
from planner.errors import UnsupportedVersionError

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "engine-pickles"
PICKLE_NAMES = sorted(f"{path.parent.name}/{path.stem}" for path in FIXTURE_DIRECTORY.glob("*/*.pickle"))
FOREIGN_NAMES = [name for name in PICKLE_NAMES if "lambda" in name and not name.endswith(f".{sys.version_info.minor}")]
LOADABLE_NAMES = [name for name in PICKLE_NAMES if name not in FOREIGN_NAMES]


@pytest.fixture
def engine_cases(monkeypatch):
    monkeypatch.syspath_prepend(FIXTURE_DIRECTORY)
    return importlib.import_module("engine_cases")


def load_fixture(name):
    with (FIXTURE_DIRECTORY / f"{name}.pickle").open("rb") as file:
        return pickle.load(file)


def get_case(name):
    return name.partition("/")[2].partition("-3.")[0]


def assert_same_posterior(engine, expected_engine):
    np.testing.assert_equal(engine.posterior(), expected_engine.posterior())


def list_pickled_strings(payload):
    return [argument for _, argument, _ in pickletools.genops(payload) if isinstance(argument, str)]


def test_every_format_has_fixtures():
    expected_directories = {f"format-{version}" for version in range(1, PICKLE_FORMAT_VERSION + 1)}
    assert {name.partition("/")[0] for name in LOADABLE_NAMES} == expected_directories


@pytest.mark.parametrize("name", LOADABLE_NAMES)
def test_stored_engine_resumes(name, engine_cases):
    case = get_case(name)
    engine, expected_engine = load_fixture(name), engine_cases.create_engine(case, FIXTURE_DIRECTORY)
    assert type(engine) is Engine
    assert_same_posterior(engine, expected_engine)
    block = engine.design(1)
    assert block == expected_engine.design(1)
    engine.update(block.stimuli, [1])
    expected_engine.update(block.stimuli, [1])
    assert_same_posterior(pickle.loads(pickle.dumps(engine)), expected_engine)


# The bundled settings leave the rates of off days and lasting changes to defaults, which releases may improve.
@pytest.mark.parametrize("name", [name for name in LOADABLE_NAMES if get_case(name) != "bundled-settings"])
def test_stored_engine_matches_its_writer(name, engine_cases):
    summaries = json.loads((FIXTURE_DIRECTORY / name).with_name("expected.json").read_bytes())
    assert engine_cases.summarize_engine(load_fixture(name)) == pytest.approx(summaries[get_case(name)], rel=1e-4)


@pytest.mark.parametrize("name", FOREIGN_NAMES)
def test_foreign_bytecode_is_rejected(name):
    with pytest.raises(UnsupportedVersionError) as caught:
        load_fixture(name)
    assert caught.value.code == "incompatible_bytecode"


def test_imported_function_ignores_python_version(engine_cases):
    expected_engine, engine = engine_cases.create_engine("imported-function"), Engine.__new__(Engine)
    engine.__setstate__(expected_engine.__getstate__() | {"python": (3, 99)})
    assert_same_posterior(engine, expected_engine)


def test_newer_format_is_rejected():
    with pytest.raises(UnsupportedVersionError) as caught:
        Engine.__new__(Engine).__setstate__({"format": PICKLE_FORMAT_VERSION + 1})
    assert (caught.value.code, caught.value.details) == ("newer_engine_format", {"version": PICKLE_FORMAT_VERSION + 1})


def test_migration_sets_every_field(engine_cases):
    definition = load_fixture("format-1/study")._source.definition
    assert definition == engine_cases.create_engine("study", FIXTURE_DIRECTORY)._source.definition
    assert vars(definition.settings).keys() == {field.name for field in dataclasses.fields(Settings)}
    for odorant in (definition.odorant, *definition.settings.odorants.values()):
        assert vars(odorant).keys() == {field.name for field in dataclasses.fields(Odorant)}


@pytest.mark.parametrize("case", ["study", "model-file", "lambda"])
def test_pickle_names_no_internal_module(case, engine_cases):
    engine = engine_cases.create_engine(case, FIXTURE_DIRECTORY)
    strings = list_pickled_strings(pickle.dumps(engine)) + list_pickled_strings(engine.__getstate__()["inputs"])
    assert [text for text in strings if text.startswith(("planner", "numpy"))] == ["planner"]
