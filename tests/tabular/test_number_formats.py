"""A concentration's number format is understood or rejected, and error values are never responses."""

import re
import zipfile

import pytest
import xlsxwriter

from planner.domain.units import convert_concentration
from planner.tabular.workbooks.ods_numbers import infer_notation
from tests.support.sheets import save_sheet, try_read_standalone_sheet
from tests.tabular.number_format_samples import ACCOUNTING, FIXTURES, NOT_UNDERSTOOD, UNDERSTOOD, write_workbook

HEADER = ["panellist", "concentration", "correct"]


def read_concentrations(path, unit="ppb"):
    result = try_read_standalone_sheet(path, unit=unit)
    assert not isinstance(result, str), result
    return [convert_concentration(trial.concentration, trial.unit, unit) for trial in result.trials]


def get_problems(result):
    """Return the line and the code of each problem that made a command fail."""
    assert result.exit_code == 1
    return [(problem.line, problem.code) for problem in result.error.details["problems"]]


def write_rows(path, rows, customize=None):
    """Write `rows`, in which a tuple is a value and its format code."""
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        for line, row in enumerate(rows):
            for column, cell in enumerate(row):
                value, code = cell if isinstance(cell, tuple) else (cell, "General")
                sheet.write(line, column, value, workbook.add_format({"num_format": code}))
        if customize:
            customize(workbook, sheet)
    return path


def get_sample_path(directory, name, samples, extension):
    if extension in ("ods", "xls"):
        return FIXTURES / f"{name}.{extension}"
    path = write_workbook(directory / "sheet.xlsx", samples)
    if extension == "xlsx":
        return path
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(directory / "strict.xlsx", "w") as strict:
        for part in source.namelist():
            pattern = rb"schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006/"
            strict.writestr(part, re.sub(pattern, rb"purl.oclc.org/ooxml/\1/", source.read(part)))
    return directory / "strict.xlsx"


@pytest.mark.parametrize("extension", ["xlsx", "strict", "ods", "xls"])
def test_understood_formats_give_exact_concentrations(tmp_path, extension):
    result = try_read_standalone_sheet(get_sample_path(tmp_path, "understood", UNDERSTOOD, extension), unit="ppb")
    assert not isinstance(result, str), result
    actual = {trial.panellist: convert_concentration(trial.concentration, trial.unit, "ppb") for trial in result.trials}
    assert actual == {f"P{line}": expected for line, (*_, expected) in enumerate(UNDERSTOOD, 2)}


@pytest.mark.parametrize("extension", ["xlsx", "strict", "ods", "xls"])
def test_other_formats_are_rejected_by_line(run_cli, tmp_path, extension):
    path = get_sample_path(tmp_path, "not-understood", NOT_UNDERSTOOD, extension)
    problems = get_problems(run_cli("astm-baseline", path, "--unit", "ppb"))
    assert {line for line, _ in problems} == set(range(2, len(NOT_UNDERSTOOD) + 2))


@pytest.mark.parametrize(
    ("name", "unit", "expected"),
    [
        ("strict-ooxml.xlsx", "ppb", [1000, 3000, 9000]),
        ("scaled-format.xlsx", "ppb", [1000, 3000, 9000]),
        ("escaped-unit.xlsx", "nM", [1000, 3000, 9000]),
        ("conditional-format.xlsx", "ppb", [300, 900, 2700]),
        ("padded-percent.xlsx", "ppb", [1, 3, 9]),
        ("grouped-unit.ods", "ppb", [1, 3, 9, 27]),
        ("text-thousands.xlsx", "ppb", [1.5, 12.5, 1250]),
    ],
)
def test_ingest_stores_displayed_concentrations(create_lab, name, unit, expected):
    lab = create_lab(
        settings=f"format: 1\nodorants:\n  guaiacol: {{unit: {unit}, lowest: 1, highest: 9000}}", panel="panellist\nP01"
    )
    lab.ingest_sheet(FIXTURES / name)
    assert [trial.concentration for trial in lab.get_trials()] == expected


def test_error_saved_as_zero_is_rejected(run_cli):
    result = run_cli("astm-baseline", FIXTURES / "error-as-zero.ods", "--unit", "ppb")
    assert [line for line, _ in get_problems(result)] == [5]
    assert "line 5: '#N/A' is a spreadsheet's error" in result.stderr


def test_formats_outside_concentrations_are_ignored(tmp_path):
    rows = [[(7, '"P"00'), (step, '0"."'), (3**step, ACCOUNTING), (step % 2, '"yes";;"no"')] for step in (1, 2)]
    trials = try_read_standalone_sheet(
        write_rows(tmp_path / "sheet.xlsx", [["panellist", "trial", *HEADER[1:]], *rows])
    ).trials
    assert [(trial.panellist, trial.trial, trial.concentration, trial.correct) for trial in trials] == [
        ("7", 1, 3, True),
        ("7", 2, 9, False),
    ]


@pytest.mark.parametrize(("code", "expected"), [('0" M"', [1000, 3000, 9000]), ('0"k"', None)])
def test_wide_header_formats_apply(tmp_path, code, expected):
    path = write_rows(tmp_path / "sheet.xlsx", [["Judge", (1, code), (3, code), (9, code)], ["P01", 0, 1, 1]])
    if expected:
        assert read_concentrations(path, "mM") == expected
    else:
        assert code in try_read_standalone_sheet(path, unit="mM")


@pytest.mark.parametrize("code", ['"1:"0', '0"x"'])
def test_dilution_format_needs_dilution_unit(run_cli, tmp_path, code):
    path = write_rows(tmp_path / "sheet.xlsx", [HEADER, ["P01", (100, code), 0], ["P01", (10, code), 1]])
    assert "--unit dilution" in run_cli("astm-baseline", path, "--unit", "ppb").stderr
    assert [trial.concentration for trial in try_read_standalone_sheet(path, unit="dilution").trials] == [0.01, 0.1]


def test_number_stored_as_text_under_unit_format_is_rejected(tmp_path):
    path = write_rows(tmp_path / "sheet.xlsx", [HEADER, ["P01", (1, '0" ppm"'), 0], ["P01", ("3", '0" ppm"'), 1]])
    assert "line 3: the concentration '3' has the number format" in try_read_standalone_sheet(path, unit="ppb")
    write_rows(path, [HEADER, ["P01", (1, '0" ppm"'), 0], ["P01", "3 ppm", 1]])
    assert read_concentrations(path) == [1e3, 3e3]


@pytest.mark.parametrize(("style", "is_rejected"), [({"num_format": '0" ppm"'}, True), ({"bold": True}, False)])
def test_conditional_formatting_with_number_format_is_rejected(run_cli, tmp_path, style, is_rejected):
    def add_rule(workbook, sheet):
        rule = {"type": "cell", "criteria": ">", "value": 0, "format": workbook.add_format(style)}
        sheet.conditional_format("B3:C9", rule)

    path = write_rows(tmp_path / "sheet.xlsx", [HEADER, ["P01", 1, 0], ["P01", 3, 1]], add_rule)
    if is_rejected:
        assert get_problems(run_cli("astm-baseline", path, "--unit", "ppb")) == [(3, "unknown_number_format")]
    else:
        assert read_concentrations(path) == [1, 3]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1.125, "12,5", "1.250"], [1.125, 12.5, 1250]),
        (["0.5", "12.5", "1,250"], [0.5, 12.5, 1250]),
        (["1.125", "3.375", 9], [1.125, 3.375, 9]),
    ],
)
def test_column_decimal_mark_applies_only_to_text_cells(tmp_path, values, expected):
    assert (
        read_concentrations(save_sheet(tmp_path, {"Data": [HEADER, *(["P01", value, 1] for value in values)]}))
        == expected
    )


@pytest.mark.parametrize(
    ("value", "displayed", "scales", "expected"),
    [
        (1234.5, "1.234,50 ppm", [1], ("", "ppm", 1)),
        (100000, "1,00,000", [1], ("", "", 1)),
        (-1.5, "(1,50)", [1], ("", "", 1)),
        (2700, "2,7 ppm", [1, 0.001], ("", "ppm", 0.001)),
        (2700, "2.700 ppm", [1, 0.001], None),
        (2700, "2.7 ppm", [1], None),
    ],
)
def test_ods_notation_is_inferred_in_any_locale(value, displayed, scales, expected):
    assert infer_notation(value, displayed, scales) == expected


def test_ods_format_missing_from_displayed_text_is_rejected(run_cli, tmp_path):
    with zipfile.ZipFile(FIXTURES / "grouped-unit.ods") as source, zipfile.ZipFile(tmp_path / "a.ods", "w") as copy:
        for part in source.namelist():
            copy.writestr(part, re.sub(rb">3[^<]*000 ppt<", b">3000<", source.read(part)))
    result = run_cli("astm-baseline", tmp_path / "a.ods", "--unit", "ppb")
    assert get_problems(result) == [(3, "unknown_number_format")]
