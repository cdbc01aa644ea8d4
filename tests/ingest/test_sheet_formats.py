"""Each file format and notation gives the expected trials, or an error that identifies the cause."""

import datetime
import random
import zipfile

import openpyxl
import pytest

from planner.ingest import limits
from planner.ingest.standalone import read_standalone_sheet
from tests.support.lab import CLEAN_SHEET, SHEET_FIXTURES, read_rows, write_rows
from tests.support.sheets import catch_error, get_error_codes, list_problems, save_workbook

WIDE = (SHEET_FIXTURES / "same-wide.csv").read_text(encoding="utf-8")
HEADER, *LINES = CLEAN_SHEET.splitlines()
DECADES = "format: 1\nodorants:\n  guaiacol: {unit: ppb, lowest: %s, highest: %s, dilution_factor: 10}\n"


def build_table(header, row):
    return "\n".join([header, *(row(*line.split(",")) for line in LINES)])


def build_typed_rows():
    rows = (line.split(",") for line in LINES)
    return [
        HEADER.split(","),
        *(
            [7 if name == "007" else name, int(session), float(level), mark == "1"]
            for name, session, level, mark in rows
        ),
    ]


def test_clean_sheet_is_stored(lab):
    assert lab.ingest_sheet(SHEET_FIXTURES / "clean.csv") == (24, 0, 0)
    assert [(trial.trial, trial.concentration, trial.correct) for trial in lab.get_trials("007")] == list(
        zip(range(1, 9), [0.5, 1.5, 4.5, 13.5, 40.5, 121.5, 364.5, 1093.5], [0, 0, 1, 0, 1, 1, 1, 1], strict=True)
    )
    first = read_rows(lab.study_directory / "cohorts" / "A.csv")[0]
    expected = {"panellist": "007", "odorant": "guaiacol", "session": "1", "trial": "1", "concentration": "0.5"}
    assert first.items() >= (expected | {"unit": "µg/L", "protocol": "3-AFC", "correct": "0", "excluded": "0"}).items()


EQUIVALENT_SHEETS = {
    **{path.name: path for path in sorted(SHEET_FIXTURES.glob("same-*"))},
    "sep line": "sep=;\n" + CLEAN_SHEET.replace(",", ";"),
    "old Mac line ends": CLEAN_SHEET.replace("\n", "\r"),
    "bars and padding": CLEAN_SHEET.replace(",", " | "),
    "quoted decimal commas": build_table(
        HEADER, lambda name, session, level, mark: f'{name},{session},"{level.replace(".", ",")}",{mark}'
    ),
    "thousands marks": CLEAN_SHEET.replace("1093.5", '"1,093.5"'),
    "German thousands": CLEAN_SHEET.replace(",", ";").replace(".", ",").replace("1093", "1.093"),
    "pandas floats": build_table(
        f",{HEADER}", lambda name, session, level, mark: f"9,{name.replace('007', '7.0')},1.0,{float(level):E},{mark}.0"
    ),
    "units in cells": build_table(
        HEADER, lambda name, session, level, mark: f"{name.upper()},S1,{float(level) * 1000} ng/l,{mark}"
    ),
    "unit in header": build_table(
        "Judge,Rep,conc_mg_L,Result",
        lambda name, session, level, mark: f"{name},{session},{float(level) / 1000},{mark}",
    ),
    "a response column": build_table(
        "subject,conc,response", lambda name, session, level, mark: f"{name},{level},{'TRUE' if mark == '1' else 'N'}"
    ),
    "units row": build_table(
        HEADER + "\n,,(ng/L),", lambda name, session, level, mark: f"{name},{session},{float(level) * 1000},{mark}"
    ),
    "decomposed accent": CLEAN_SHEET.replace("ë", "e\u0308"),
    "footer": CLEAN_SHEET + "\nTotal,,,15\nchecked by the supervisor\n",
    "remarks and an absence": f"# typed by Ann, 3 May\n{CLEAN_SHEET}# checked, all well\nP03,2,,absent\n",
    "wide, with the standard's footer": WIDE.replace("1093.5", "1093.5,BET,log")
    + ",,,,,,,,Sum,,3.63\nTotal,1,1,2,1,3,2,3,3\nGroup BET,,,,,,,,,16.2\nStandard deviation,,,,,,,,,,1.2\n",
    "columns swapped half-way": "\n".join(
        [HEADER, *LINES[:8], "Week 2", "correct,conc,session,judge"]
        + [",".join(line.split(",")[::-1]) for line in LINES[8:]]
    ),
    "plus and minus": WIDE.replace(",0,", ",-,").replace(",0,", ",-,"),
    "wide, German, no corner": WIDE.replace(",", ";").replace(".", ",").replace("Judge", ""),
    "wide, a header of two rows": "Panelist,Judgments,,,,,,,,BET\n"
    + WIDE.replace("Judge", "").replace("+\n", "+,23.4\n"),
    "wide, steps numbered above the header": "Step,1,2,3,4,5,6,7,8\n" + WIDE,
    "wide with a result": "\n".join(
        line + (",23.4" if number else ",Result") for number, line in enumerate(WIDE.splitlines())
    ),
    "wide, falling": "\n".join(
        ",".join([cells[0], *cells[:0:-1]]) for cells in (line.split(",") for line in WIDE.splitlines())
    ),
}


@pytest.mark.parametrize("kind", EQUIVALENT_SHEETS)
def test_equivalent_sheets_give_same_file(create_lab, kind):
    clean, other = create_lab(), create_lab()
    clean.ingest_sheet(CLEAN_SHEET)
    assert other.ingest_sheet(EQUIVALENT_SHEETS[kind]) == (24, 0, 0)
    assert other.read_cohort_file() == clean.read_cohort_file()
    assert clean.ingest_sheet(EQUIVALENT_SHEETS[kind]) == (0, 24, 0)


@pytest.mark.parametrize("seed", range(12))
def test_import_is_invariant_and_idempotent(create_lab, seed):
    rng = random.Random(seed)
    rows = [
        {"panellist": name, "session": session, "concentration": value, "correct": rng.choice(["1", "0", "1", ""])}
        | ({"trial": trial} if seed % 2 else {})
        for name in ("007", "Zoë", "P03")
        for session in (1, 2)
        for trial, value in enumerate(rng.choices([0.5, 1.5, 4.5, 37, 1093.5], k=8), 1)
    ]
    plain, other = create_lab(), create_lab()
    added, _, missing = plain.ingest_sheet(rows)
    assert (added, missing) == (sum(row["correct"] != "" for row in rows), sum(row["correct"] == "" for row in rows))

    unit, scale = rng.choice([("mg/L", 1e-3), ("ng/mL", 1), ("ug/l", 1), ("g/m3", 1e-3), ("ng/L", 1e3)])
    mark = rng.choice(".,")
    changed = [
        row | {"unit": unit, "concentration": f"{row['concentration'] * scale:.7f}".replace(".", mark)}
        for row in rng.sample(rows, len(rows))
    ]
    sheet = write_rows(other.root_directory / "other.txt", changed, rng.choice(",;\t"))
    assert other.ingest_sheet(sheet) == (added, 0, missing)
    assert other.ingest_sheet(sheet) == plain.ingest_sheet(sheet) == (0, added, missing)
    assert other.read_cohort_file() == plain.read_cohort_file()


def test_blank_can_be_filled_later(lab):
    assert lab.ingest_sheet(SHEET_FIXTURES / "blank-answer.csv") == (23, 0, 1)
    assert lab.get_trials("007")[5].correct is None
    assert lab.ingest_sheet(CLEAN_SHEET) == (1, 23, 0)
    assert lab.ingest_sheet(SHEET_FIXTURES / "blank-answer.csv") == (0, 24, 0)
    assert lab.get_trials("007")[5].correct is True


def test_off_ladder_concentration_is_stored(lab):
    lab.ingest_sheet(SHEET_FIXTURES / "served-off-ladder.csv")
    assert lab.get_trials("007")[4].concentration == 37


def test_all_invalid_lines_are_listed(lab):
    lines = lab.run_rejected("ingest", SHEET_FIXTURES / "refuse-three-mistakes.csv").splitlines()
    assert [line.split(": ")[0].rpartition(", ")[2] for line in lines[:-1]] == ["line 4", "line 11", "line 22"]
    assert "Did you mean P03?" in lines[2]


def test_one_invalid_file_rejects_all(lab):
    assert "concentration_out_of_range" in get_error_codes(
        lab.catch_error("ingest", SHEET_FIXTURES / "clean.csv", SHEET_FIXTURES / "refuse-unit-slip.csv")
    )


@pytest.mark.parametrize(
    ("text", "code", "cause"),
    [
        ("", "missing_header", "The file is empty"),
        (HEADER, "no_rows", "no usable rows"),
        ("nose,dose,ok\n007,1.5,1\n", "missing_header", "--column FIELD=HEADER"),
        ("panellist,session,correct\n007,1,1\n", "missing_column", "no concentration column"),
        (f"{HEADER},correct\n007,1,1.5,1,0\n", "duplicate_column", "two columns could be the correct"),
        (f"{HEADER}\n007,1,1,0,1\n", "extra_cells", "line 2: the row has more cells"),
        (f"{HEADER}\n007,1,0.5,1\n007;1;1.5;1\n", "inconsistent_separator", "line 3: the whole row stands in one cell"),
        (f'{HEADER},notes\n007,1,0.5,1,"odd\n007,1,1.5,1,\n', "unclosed_quote", "line 2: a quotation mark"),
        (f"{HEADER}\n007,1,01.05.2024,1\n", "concentration_became_date", "made it a date"),
        (f"{HEADER}\n007,1,inf,1\n", "invalid_concentration", "'inf' is not a concentration"),
        (f"{HEADER}\n007,1,,1\n", "invalid_concentration", "an empty cell is not a concentration"),
        (f"{HEADER}\n007,1.5,0.5,1\n", "invalid_integer", "not a session number"),
        (f"{HEADER}\n,1,0.5,1\n", "missing_panellist", "the panellist is empty"),
        (f"{HEADER}\n007,1,0.5,0\n007,1,1.5,-\n", "ambiguous_mark", "line 3: a dash could mean wrong or skipped"),
        (f"{HEADER},unit\n007,1,0.5,1,ppb\n", "inconvertible_unit", "only within one basis"),
        (f"{HEADER},odorant\n007,1,0.5,1,guaiacole\n", "unknown_odorant", "Did you mean guaiacol?"),
        (f"{HEADER},cohort\n007,1,0.5,1,Z\n", "unknown_cohort", "no cohort 'Z'"),
        (f"{HEADER},trial\n007,1,0.5,1,1\n007,1,0.5,0,1\n", "duplicate_trial", "trial 1 is also on line 2"),
        (f"Thresholds in mg/L\n{HEADER}\n007,1,0.5,1\n", "ambiguous_unit", "mentions mg/L"),
        ("Judge,1,2,3,4\n007,0,+,+,+\n", "numbered_columns", "Head each with its concentration"),
    ],
)
def test_invalid_sheet_reports_cause(lab, text, code, cause):
    error = lab.catch_error("ingest", lab.write_sheet(text))
    assert code in get_error_codes(error)
    assert cause in str(error)
    assert "sheet.csv, line" in str(error)


def test_range_tolerance_is_factor_of_two(lab):
    assert "concentration_out_of_range" in get_error_codes(
        lab.catch_error("ingest", lab.write_sheet(f"{HEADER}\n007,1,0.249,1\n"))
    )
    assert "concentration_out_of_range" in get_error_codes(
        lab.catch_error("ingest", lab.write_sheet(f"{HEADER}\n007,1,2188,1\n"))
    )
    assert lab.ingest_sheet(f"{HEADER}\n007,1,0.25,1\n007,1,2187,1\n") == (2, 0, 0)


@pytest.mark.parametrize(
    ("bounds", "cells", "expected"),
    [
        ((10, 10000), ["1,000"], 1000),
        ((0.01, 100), ["1,000"], 1),
        ((10, 10000), ["1.000"], 1000),
        ((10, 10000), ["2,500"], 2500),
        ((0.1, 10000), ["1,000", "0,1"], 1),
        ((0.1, 10000), ["1,000", "0.1"], 1000),
        ((0.1, 10000), ["1,000"], None),
        ((0.1, 10000), ["1.000"], None),
        ((10, 10000), ["1,000", "12,5"], None),
    ],
)
def test_ambiguous_number_is_resolved_or_rejected(create_lab, bounds, cells, expected):
    lab = create_lab(settings=DECADES % bounds)
    text = "panellist;trial;conc;correct\n" + "".join(f"007;{n};{cell};1\n" for n, cell in enumerate(cells, 1))
    if expected is None:
        assert "ambiguous_number" in get_error_codes(lab.catch_error("ingest", lab.write_sheet(text)))
    else:
        lab.ingest_sheet(text)
        assert lab.get_trials()[0].concentration == expected


def test_plan_resolves_ambiguous_number(create_lab):
    settings = DECADES.replace("}", ", astm_series: {lowest: 100, factor: 10}}") % (0.1, 10000)
    lab = create_lab(settings=settings + "session: {blocks: astm, trials: 3}\n")
    lab("design")
    lab.ingest_sheet('panellist,conc,correct\n007,"1,000",1\n')
    assert [(trial.trial, trial.concentration) for trial in lab.get_trials()] == [(2, 1000)]


def test_ambiguous_dropped_zeros_are_rejected(create_lab):
    dropped = SHEET_FIXTURES / "same-excel-dropped-zeros.csv"
    assert "could be 07 or 007" in create_lab(panel="panellist\n07\n007\nZoë\nP03\n").run_rejected("ingest", dropped)
    lab = create_lab(panel="panellist\n7\n007\nP03\n")
    assert "ambiguous_panellist" in get_error_codes(
        lab.catch_error("ingest", lab.write_sheet(CLEAN_SHEET.replace("007", "7").replace("Zoë", "7")))
    )
    assert lab.ingest_sheet(CLEAN_SHEET.replace("Zoë", "7")) == (24, 0, 0)


def test_column_mapping_with_logarithms(create_lab):
    lab = create_lab(panel="panellist,cohort\n")
    text = '"who";"log_c";"correct";"AFC"\n"S2";-0.301029995663981;9;0\n"S1";-0.301029995663981;9;1\n"S2";2;9;1\n'
    columns = ["--column", "panellist=who", "--column", "log10_concentration=log_c", "--column", "correct=afc"]
    assert lab.ingest_sheet(text, "--add-panellists", *columns) == (3, 0, 0)
    assert [(trial.panellist, trial.concentration, trial.correct) for trial in lab.get_trials()] == [
        ("S1", 0.5, True),
        ("S2", 0.5, False),
        ("S2", 100, True),
    ]
    assert "Did you mean session?" in lab.run_rejected("ingest", lab.write_sheet(text), "--column", "sesion=x")
    assert "mapped_column_not_found" in get_error_codes(
        lab.catch_error("ingest", lab.write_sheet(text), *columns, "--column", "session=day")
    )


def test_workbook_with_merged_and_typed_cells(create_lab, tmp_path):
    path = save_workbook(tmp_path / "book.xlsx", {"notes": [["Read me"]], "data": build_typed_rows()})
    book = openpyxl.load_workbook(path)
    book["data"].merge_cells("A2:A9")
    book.save(path)
    lab = create_lab()
    lab.ingest_sheet(CLEAN_SHEET)
    assert lab.ingest_sheet(path) == (0, 24, 0)


def test_workbook_errors_and_dates_are_rejected(lab, tmp_path):
    rows = build_typed_rows()
    rows[1][3], rows[2][2] = "#DIV/0!", datetime.date(2024, 5, 1)
    error = lab.catch_error("ingest", save_workbook(tmp_path / "book.xlsx", {"data": rows}))
    assert [(problem.code, problem.line, problem.details["cell"]) for problem in error.details["problems"]] == [
        ("spreadsheet_error_value", 2, "#DIV/0!"),
        ("concentration_became_date", 3, "2024-05-01"),
    ]


def test_size_limits_are_enforced(lab, tmp_path):
    large = tmp_path / "large.csv"
    with large.open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    assert "file_too_large" in get_error_codes(lab.catch_error("ingest", large))
    assert "too_many_rows" in get_error_codes(
        lab.catch_error("ingest", lab.write_sheet(HEADER + "\n7,1,1,1" * (limits.MAX_ROWS + 1)))
    )
    assert "too_many_session_trials" in get_error_codes(
        lab.catch_error("ingest", lab.write_sheet(HEADER + "\n7,1,1,1" * 2001))
    )

    book = openpyxl.load_workbook(save_workbook(tmp_path / "far.xlsx", {"data": build_typed_rows()}))
    book["data"]["ZZ20000"] = "x"
    book.save(tmp_path / "far.xlsx")
    assert "worksheet_area_too_large" in get_error_codes(lab.catch_error("ingest", tmp_path / "far.xlsx"))

    with (
        zipfile.ZipFile(SHEET_FIXTURES / "same-libreoffice.ods") as source,
        zipfile.ZipFile(tmp_path / "far.ods", "w") as archive,
    ):
        for name in source.namelist():
            repeated = b'<table:table-row table:number-rows-repeated="9999999">'
            archive.writestr(name, source.read(name).replace(b"<table:table-row>", repeated, 1))
    assert "worksheet_area_too_large" in get_error_codes(lab.catch_error("ingest", tmp_path / "far.ods"))


@pytest.mark.parametrize("name", ["same-old-excel.xls", "same-libreoffice.ods"])
def test_truncated_workbook_is_rejected(lab, name):
    (lab.root_directory / name).write_bytes((SHEET_FIXTURES / name).read_bytes()[:900])
    assert "unreadable_workbook" in get_error_codes(lab.catch_error("ingest", lab.root_directory / name))


def test_standalone_sheet_is_read(tmp_path):
    path = tmp_path / "old.csv"
    path.write_text(WIDE + "007,+,+,+,+,+,+,+,\n", encoding="utf-8")
    series = [trial for trial in read_standalone_sheet(path).trials if trial.panellist == "007"]
    assert [
        (trial.session, trial.trial, trial.concentration, trial.correct) for trial in series[7:9] + series[-1:]
    ] == [
        (1, 8, 1093.5, True),
        (2, 1, 0.5, True),
        (2, 8, 1093.5, None),
    ]
    error = catch_error(read_standalone_sheet, SHEET_FIXTURES / "refuse-three-mistakes.csv")
    assert list_problems(error)[0][1] == 4


@pytest.mark.parametrize("name", ["Sum", "Mean", "SD"])
def test_panellist_may_have_summary_name(create_lab, name):
    panel = f"panellist\n007\nZoë\n{name}\n"
    blank = CLEAN_SHEET.replace("P03,1,0.5,1", "P03,1,0.5,")
    assert create_lab(panel=panel).ingest_sheet(blank.replace("P03", name) + "Total,,,1\n") == (23, 0, 1)
    assert create_lab(panel=panel).ingest_sheet(WIDE.replace("P03", name)) == (24, 0, 0)
    lab = create_lab(panel=panel)
    lab.run_session()
    assert len(lab.get_trials(name)) == 8


def test_upper_header_row_names_fields(lab):
    assert lab.ingest_sheet("Session,Judge,Concentration\n,,1,3,9,27\n2,P03,0,0,+,+\n") == (4, 0, 0)
    assert [(trial.session, trial.concentration, trial.correct) for trial in lab.get_trials("P03")][1:3] == [
        (2, 3, False),
        (2, 9, True),
    ]


STEPS, TWO_SERIES = (1, 3, 9, 27), ("0+0+", "0+++")


def get_bets(result):
    return [(panellist["series"], round(panellist["bet"], 6)) for panellist in result["panellists"]]


@pytest.mark.parametrize("layout", ["wide", "long", "worksheets"])
def test_series_stay_separate(run_cli, create_lab, tmp_path, layout):
    files = []
    for order, replicates in enumerate([[1, 2], [2, 1]]):
        marks = {replicate: TWO_SERIES[replicate - 1] for replicate in replicates}
        path = tmp_path / f"{order}.csv"
        if layout == "worksheets":
            worksheets = {
                f"Session {replicate}": [["Judge", *STEPS], ["P03", *series]] for replicate, series in marks.items()
            }
            save_workbook(path := path.with_suffix(".xlsx"), worksheets)
        elif layout == "wide":
            rows = [f"P03,1,{','.join(series)}" for series in marks.values()]
            path.write_text("\n".join(["Judge,Session,1,3,9,27", *rows]), encoding="utf-8")
        else:
            rows = [
                f"P03,1,{replicate},{level},{mark}"
                for replicate, series in marks.items()
                for level, mark in zip(STEPS, series, strict=True)
            ]
            path.write_text("\n".join(["Judge,Session,Rep,Conc,Correct", *rows]), encoding="utf-8")
        lab = create_lab()
        assert (lab.ingest_sheet(path), lab.ingest_sheet(path)) == ((8, 0, 0), (0, 8, 0))
        # The geometric mean of the two BETs, sqrt(9 * 27) and sqrt(1 * 3).
        assert (
            get_bets(lab("astm-baseline")) == get_bets(run_cli("astm-baseline", path, "--json").json) == [(2, 5.196152)]
        )
        files.append(lab.read_cohort_file())
    assert files[0] == files[1]
