"""The settings of kits, racks and the staircase."""

import pytest

from planner.config.document import parse_document
from planner.config.settings import SessionMode
from planner.config.validation import validate_settings
from planner.errors import InvalidInputError
from planner.storage.repository import Study
from tests.support.kits import KIT_SETTINGS

ROSE = "  rose:\n    unit: ppb\n    lowest: 1\n    highest: 100\n"
TRAYS = "format: 1\nodorants:\n" + ROSE
LIVE = "session:\n  blocks: live\n"


def load_settings(text):
    return validate_settings(parse_document(text, "study.yaml"))


@pytest.mark.parametrize(
    ("text", "key", "code"),
    [
        (TRAYS + "    route: taste\n" + LIVE, "route", "rack_cannot_be_tasted"),
        (TRAYS + "    route: taste\n    blocks: live\n", "route", "rack_cannot_be_tasted"),
        (TRAYS + "session:\n  blocks: staircase\n", "blocks", "staircase_without_kit"),
        (KIT_SETTINGS + ROSE + "    blocks: staircase\n", "blocks", "staircase_without_kit"),
        (KIT_SETTINGS + "session:\n  blocks: astm\n", "blocks", "kit_with_planned_blocks"),
        (TRAYS + LIVE + "bench:\n  rack_sets: 7\n", "rack_sets", "rack_too_small"),
        (TRAYS + LIVE + "bench:\n  rack_sets: 301\n", "rack_sets", "less_than_equal"),
        (TRAYS + LIVE + "bench:\n  glasses: reused\n", "glasses", "rack_with_reused_codes"),
        (TRAYS + "session:\n  pause_seconds: -1\n", "pause_seconds", "greater_than_equal"),
        (TRAYS + "bench:\n  rest_seconds: 3601\n", "rest_seconds", "less_than_equal"),
        (TRAYS + "bench:\n  ballot: {language: 'de fr'}\n", "language", "invalid_language_tag"),
        (TRAYS + "    kit: pens\n", "kit", "unknown_kit"),
        (TRAYS + "    kit: true\n    levels: continuous\n", "levels", "kit_without_ladder"),
        (KIT_SETTINGS + "    unit: ppm\n", "unit", "kit_conflict"),
        (KIT_SETTINGS + "    levels: [1, 2, 4]\n", "levels", "kit_conflict"),
        (KIT_SETTINGS + "    highest: 8\n", "highest", "kit_conflict"),
        (KIT_SETTINGS + "    dilution_factor: 3\n", "dilution_factor", "kit_conflict"),
    ],
)
def test_invalid_mode_is_rejected(text, key, code):
    with pytest.raises(InvalidInputError) as error:
        load_settings(text)
    (problem,) = error.value.details["problems"]
    assert (problem.details["keys"][-1], problem.code) == (key, code)


@pytest.mark.parametrize(
    ("suffix", "kit_rules", "rose_rules"),
    [
        ("", ("live", 12), ("trays", "individual", 8)),
        ("session:\n  trials: 8\n  blocks: astm\n", ("live", 8), ("trays", "astm", 8)),
        ("session:\n  blocks: staircase\n", ("staircase", 12), ("trays", "individual", 8)),
        (LIVE, ("live", 12), ("rack", "live", 8)),
        ("    blocks: shared\n" + LIVE, ("live", 12), ("trays", "shared", 8)),
    ],
)
def test_mixed_study_resolves_rules(suffix, kit_rules, rose_rules):
    settings = load_settings(KIT_SETTINGS + ROSE + suffix)
    kit, rose = map(settings.get_session_rules, ("butanol", "rose"))
    assert (settings.get_mode("butanol"), kit.blocks, kit.trials) == (SessionMode.KIT, *kit_rules)
    assert (settings.get_mode("rose"), rose.blocks, rose.trials) == rose_rules


def test_standard_kit_accepts_matching_values():
    odorant = load_settings(KIT_SETTINGS + "    unit: %\n    lowest: 0.000122\n    highest: 4\n").odorants["butanol"]
    assert [odorant.convert_to_step(level) for level in odorant.ladder] == list(range(16, 0, -1))


def test_steps_interpolate_uneven_ladder():
    odorant = load_settings(TRAYS + "    kit: true\n    levels: [1, 4, 100]\n").odorants["rose"]
    assert list(map(odorant.convert_to_step, [2500, 100, 20, 2, 0.25])) == pytest.approx([0, 1, 1.5, 2.5, 4])


def test_rack_size_follows_cohort():
    assert list(map(load_settings(TRAYS + LIVE).get_rack_set_count, [1, 10, 20])) == [17, 26, 46]
    settings = load_settings(TRAYS + LIVE + "bench:\n  rack_sets: 17\n  rest_seconds: 0\n")
    assert settings.get_rack_set_count(10) == 17
    with pytest.raises(InvalidInputError) as error:
        settings.get_rack_set_count(11)
    assert (error.value.code, error.value.details["min_rack_sets"]) == ("rack_too_small", 18)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--odorant x --kit sniffin-sticks", ("kit", "live", 12)),
        ("--odorant x --kit true --unit ppm --lowest 1 --highest 64 --blocks staircase", ("kit", "staircase", 12)),
        ("--blocks live", ("rack", "live", 8)),
        ("--config sniffin-sticks", ("kit", "live", 12)),
        ("--config rack", ("rack", "live", 8)),
    ],
)
def test_init_starts_each_mode(run_cli, tmp_path, options, expected):
    outcome = run_cli("init", tmp_path / "study", *options.split())
    settings = Study.load_directory(tmp_path / "study").settings
    (name,) = settings.odorants
    rules = settings.get_session_rules(name)
    assert (settings.get_mode(name), rules.blocks, rules.trials) == expected
    assert f"planner {'serve' if expected[0] == 'kit' else 'design'}" in outcome.stdout


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ("--kit sniffin-sticks", "--odorant butanol"),
        ("--odorant x --kit pens", "Use one of: sniffin-sticks"),
        ("--odorant x --kit true", "Add --unit"),
        ("--odorant x --kit sniffin-sticks --unit ppm", "--unit: it contradicts"),
        ("--odorant x --kit sniffin-sticks --stock 10", "--stock is for recipes"),
    ],
)
def test_init_rejects_invalid_kit(run_cli, tmp_path, options, remedy):
    assert remedy in " ".join(run_cli("init", tmp_path / "study", *options.split()).stderr.split())
    assert not (tmp_path / "study").exists()
