"""Validating study.yaml."""

import pytest

from planner.config.bench import BenchSettings
from planner.config.document import read_document
from planner.config.validation import validate_settings
from planner.errors import LimitExceededError, UserError
from tests.support.setting_errors import get_line_and_code

BASE = "format: 1\nodorants:\n  guaiacol:\n    unit: µg/L\n    lowest: 0.5\n    highest: 1093.5\n"


@pytest.fixture
def load_settings(tmp_path):
    def load_text(text, encoding="utf-8"):
        (tmp_path / "study.yaml").write_bytes(text.encode(encoding))
        return validate_settings(read_document(tmp_path / "study.yaml"))

    return load_text


# The wording is checked once for each message, and wherever it contains computed values.
@pytest.mark.parametrize(
    ("text", "line", "code", "remedy"),
    [
        (BASE + "    dilution_facter: 3\n", 7, "unknown_setting", "Did you mean dilution_factor?"),
        (BASE + "    lowest: 1\n", 7, "duplicate_key", "already set on line 5. Keep only one"),
        (BASE + "    dilution_factor: 1:10\n", 7, "invalid_number", "Write a plain number"),
        (BASE + "    dilution_factor: 1\n", 7, "greater_than", "greater than 1"),
        (BASE + "Session:\n  Max-Repeats: 0\n", 8, "greater_than_equal", "greater than or equal to 1"),
        (BASE + "    dilution_factor: 1.0000001\n", 7, "too_many_levels", "Raise it"),
        (BASE.replace("0.5", "5000"), 5, "reversed_range", "Swap or correct them"),
        (BASE.replace("0.5", "1,000"), 5, "ambiguous_number", "Write 1 or 1000"),
        (BASE.replace("0.5", "nan"), 5, "finite_number", "finite"),
        (BASE.replace("    unit: µg/L\n", ""), 3, "missing_setting", "Add a line 'unit: ...'"),
        (BASE + "    stock: 10\n", 7, "stock_below_highest", "weaker than highest"),
        (BASE + "    levels: [0.1, 3]\n", 7, "out_of_range", "widen the range"),
        (BASE + "    prior:\n      lapse: 0.7\n", 8, "lapse_too_large", "leaves no curve"),
        (BASE + "    prior:\n      threshold: {points: 1000000000}\n", 8, "too_many_points", "Use fewer"),
        (
            BASE
            + "    prior:\n      threshold: {points: 1000}\n      width: {points: 1000}\n      lapse: {points: 1000}\n",
            7,
            "prior_too_large",
            "Use fewer points",
        ),
        (BASE + "protocol: 11-AFC\n", 7, "invalid_choice", "Use one of: 2-AFC"),
        (
            BASE + "session:\n  solutions: 2\n  max_repeats: 2\n",
            9,
            "infeasible_block",
            "Raise max_repeats or solutions",
        ),
        (BASE + "bench:\n  glass_ml: 20 mL\n", 8, "invalid_number", ""),
        (BASE + "bench:\n  min_pipette_ml: 0\n", 8, "greater_than_equal", ""),
        (BASE + "session: {trials:6}\n", 7, "missing_space", "put a space after its colon"),
        (BASE + "session: {solutions: all}\n", 7, "invalid_choice", "Use one of: any"),
        (BASE + "session: {trials: 65}\n", 7, "less_than_equal", "less than or equal to 64"),
        (BASE + "bench: {labels: L7160}\n", 7, "invalid_choice", "Use one of: plain, L7651, 5167"),
        (BASE + BASE[20:].replace("guaiacol", "Guaiacol"), 7, "duplicate_odorant", "another odorant has this name"),
        (BASE + "    astm_series: {lowest: 10, factor: 3}\n", 7, "series_out_of_range", "do not fit"),
        (BASE.replace("format: 1", "pooling: no"), 1, "missing_setting", "Add a line 'format: 1'"),
        (BASE + "   stock: 1\n", 7, "invalid_yaml", "line it up"),
        (BASE.replace("format: 1", "format: 2"), 1, "newer_study_format", "Install a newer planner"),
    ],
)
def test_invalid_setting_is_rejected(load_settings, text, line, code, remedy):
    with pytest.raises(UserError, match=rf"study\.yaml, line {line}:") as caught:
        load_settings(text)
    assert get_line_and_code(caught.value) == (line, code)
    assert remedy in str(caught.value)


def test_oversized_file_is_rejected(load_settings):
    with pytest.raises(LimitExceededError, match="limit of 100 kB"):
        load_settings(BASE + "#" * 100_000)
    nested_aliases = "".join(f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}]\n" for n in range(60))
    with pytest.raises(LimitExceededError, match="more than 50,000 values"):
        load_settings(BASE + "k0: &k0 x\n" + nested_aliases)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_notepad_encodings_and_tabs_are_accepted(load_settings, encoding):
    text = BASE.replace("  ", "\t").replace("\n", "\r\n").replace("lowest", "Lowest")
    assert load_settings(text, encoding) == load_settings(BASE)


def test_yaml_implicit_typing_is_disabled(load_settings):
    settings = load_settings(BASE.replace("guaiacol", "no").replace("1093.5", "010") + "bench: {diluent: off}\n")
    assert settings.odorants["no"].highest == 10
    assert settings.bench == BenchSettings(diluent="off")


def test_ladder_descends_from_highest(load_settings):
    odorant = load_settings(BASE + "    dilution_factor: 3\n").odorants["guaiacol"]
    assert odorant.ladder == (0.5, 1.5, 4.5, 13.5, 40.5, 122, 364, 1093.5)


@pytest.mark.parametrize("unit", ["%", "% v/v", "%(w/w)"])
def test_unit_may_start_with_percent(load_settings, unit):
    flow_style = f"format: 1\nodorants: {{guaiacol: {{unit: {unit}, lowest: 1, highest: 9}}}}"
    for text in (BASE.replace("µg/L", unit), BASE.replace("µg/L\n", f"{unit}  # as made\r\n"), flow_style):
        assert load_settings(text).odorants["guaiacol"].unit == unit


def test_null_is_empty(load_settings):
    assert load_settings(BASE + "    stock: null\n    prior: ~\nsession: null\n") == load_settings(BASE)
    assert load_settings(BASE + "bench: {diluent: 'null'}").bench.diluent == "null"


def test_space_after_colon_is_optional(load_settings):
    assert load_settings(BASE.replace(": ", ":").replace("0.5", "0.5  # note: weak")) == load_settings(BASE)
    assert list(load_settings(BASE.replace("guaiacol", "acid:1")).odorants) == ["acid:1"]


def test_all_errors_are_reported_together(load_settings):
    with pytest.raises(UserError) as caught:
        load_settings(BASE + "    route: lick\n    levels: [0, 1]\nsession: {trials: x}\n")
    problems = caught.value.details["problems"]
    assert {problem.details["keys"]: problem.line for problem in problems} == {
        ("odorants", "guaiacol", "route"): 7,
        ("odorants", "guaiacol", "levels", 0): 8,
        ("session", "trials"): 9,
    }
    assert sorted(line.split(": ")[1] for line in str(caught.value).splitlines()) == ["levels", "route", "trials"]


def test_is_near_range_allows_factor_of_two(load_settings):
    odorant = load_settings(BASE).odorants["guaiacol"]
    assert [odorant.is_near_range(value) for value in (0.24, 0.25, 2187, 2188)] == [False, True, True, False]
