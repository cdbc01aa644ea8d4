"""The panel file and the cohort files, after users and Excel have edited, copied and saved them."""

import codecs
import shutil

import openpyxl
import pytest

from planner.storage.name_index import NameIndex
from tests.support.lab import CLEAN_SHEET, PANEL, fill_entry_rows, read_rows, write_rows

HEADER = CLEAN_SHEET.splitlines()[0]


def list_error_codes(error):
    """Return the code of `error`, and those of the problems that it collects."""
    return [error.code, *(problem.code for problem in error.details.get("problems", ()))]


def delete_columns(path, *columns):
    write_rows(path, [{name: cell for name, cell in row.items() if name not in columns} for row in read_rows(path)])


def replace_in_file(path, *replacements):
    text = path.read_text(encoding="utf-8-sig")
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    path.write_bytes(text.encode("utf-8-sig"))


@pytest.mark.parametrize("header", ["Cohorts", "Chort", "Kohorte", "Panel cohort", "cohort (day)", "Groups", "Gruppe"])
def test_cohort_column_is_detected(create_lab, header):
    lab = create_lab(panel=f"Name,Age group,{header}\nP1,old,Mon\nP2,young,Tue\n")
    assert lab.study.cohort_by_panellist == {"P1": "Mon", "P2": "Tue"}


@pytest.mark.parametrize(
    ("panel", "code", "cause"),
    [
        ("panellist,batch\nP1,A\nP2,B\nP3,B\n", "unlabelled_cohort_column", "'batch'"),
        ("panellist,\nP1,week 1\nP2,week 2\nP3,week 2\n", "unlabelled_cohort_column", "a column"),
        ("panellist,cohort,Cohort\nP1,A,B\n", "ambiguous_column", "cohort"),
        (PANEL + "P03,A\n", "duplicate_panellist", "first on line 4"),
        (PANEL + "??,A\n??,A\n", "duplicate_panellist", "CSV UTF-8"),
    ],
)
def test_ambiguous_panel_is_rejected(create_lab, panel, code, cause):
    error = create_lab(panel=panel).catch_error("status")
    assert code in list_error_codes(error)
    assert cause in str(error)


def test_unrelated_panel_columns_are_ignored(create_lab):
    lab = create_lab(panel="panellist,sex,allele,reason for exclusion\nP1,1,A,\nP2,2,G,\nP3,2,G,none so far\n")
    assert (set(lab.study.cohort_by_panellist.values()), lab.study.excluded_panellists) == ({"A"}, set())


def test_ambiguous_panel_only_warns_once_trials_exist(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    lab.write_file("panel.csv", "panellist,arm\n007,A\nZoë,B\nP03,B\n")
    assert "'arm' looks like cohorts" in lab("status")["notes"][0]


def test_panel_on_two_worksheets_is_rejected(run_cli, tmp_path):
    workbook = openpyxl.Workbook()
    for sheet, name in ((workbook.active, "P1"), (workbook.create_sheet("Tuesday"), "P2")):
        sheet.append(["panellist"])
        sheet.append([name])
    workbook.save(tmp_path / "people.xlsx")
    error = run_cli("init", tmp_path / "new", "--panel", tmp_path / "people.xlsx").error
    assert (error.code, "'Tuesday'" in str(error)) == ("multiple_panel_worksheets", True)


def test_editable_files_have_byte_order_mark(run_cli, tmp_path, create_lab):
    run_cli("init", tmp_path / "new")
    lab = create_lab(panel="panellist\nP1\n", settings="format: 1\nodorants: {a: {unit: ppb, lowest: 1, highest: 9}}")
    lab.ingest_sheet(f"{HEADER}\nP1,1,3,1\n")
    lab("exclude", "--panellist", "P1", "--reason", "x")
    edited = [
        tmp_path / "new/panel.csv",
        *(lab.study_directory / name for name in ("panel.csv", "changes.csv", "cohorts/A.csv")),
    ]
    assert all(path.read_bytes().startswith(codecs.BOM_UTF8) for path in edited)


def test_rewrite_preserves_separator_title_and_remarks(create_lab):
    lab = create_lab(panel="Spring panel;\npanellist;cohort;change\n007;A;-3\n# moved away;\nZoë;A;\nP03;A;\n")
    lab.ingest_sheet(CLEAN_SHEET + "New,1,4.5,1\n", "--add-panellists")
    lines = (lab.study_directory / "panel.csv").read_text(encoding="utf-8-sig").splitlines()
    assert lines[:3] + lines[-2:] == [
        "Spring panel;",
        "panellist;cohort;change",
        "007;A;-3",
        "New;A;",
        "# moved away;;",
    ]
    semicolon_report = lab.study.write_reports({"r.csv": "name,value\r\nP.1,1.5\r\n"})["r.csv"].with_name(
        "r-semicolons.csv"
    )
    assert semicolon_report.read_text(encoding="utf-8-sig").splitlines() == ["name;value", "P.1;1,5"]


@pytest.mark.parametrize(
    "panel", ["panellist,cohort;\r\nP1,A;\r\nP2;B\r\n", '"panellist,cohort"\r\n"P1,A"\r\n"P2,B"\r\n']
)
def test_single_column_panel_is_split(create_lab, panel):
    assert create_lab(panel=panel).study.cohort_by_panellist == {"P1": "A", "P2": "B"}


@pytest.mark.parametrize(
    ("name", "forms"),
    [
        ("1-2", ["02-Jan", "1-Feb", "01. Feb", "2027-01-02", "1/2/2027"]),
        ("1E3", ["1.00E+03", "1,00E+03", "1000"]),
        ("2027-01-12", ["1/12/2027", "12/01/2027", "12.01.2027"]),
        ("MARCH1", ["01-Mar"]),
        ("2027-03", ["Mar-27"]),
        ("123456789012", ["1.23457E+11"]),
    ],
)
def test_name_matches_excel_conversions(name, forms):
    assert {NameIndex([name, "P1"]).find_name(form) for form in forms} == {name}
    assert [NameIndex([form]).find_name(name) for form in forms] == forms


@pytest.mark.parametrize(
    ("name", "other"), [("1-2", "2-1"), ("2027-01-12", "2027-12-01"), ("Maria 1", "1-Mar"), ("1.1", "1.10")]
)
def test_similar_names_stay_distinct(name, other):
    assert NameIndex([name]).find_name(other) is NameIndex([other]).find_name(name) is None


@pytest.mark.parametrize("names", [["panel.csv"], ["cohorts/2027-01-12.csv"], ["panel.csv", "cohorts/2027-01-12.csv"]])
def test_excel_converted_names_are_recovered(create_lab, names):
    lab = create_lab(panel="panellist,cohort\n1-2,2027-01-12\n1E3,2027-01-12\n")
    lab.run_session()
    panel, answers = lab.study.cohort_by_panellist, lab.get_trials()
    for name in names:
        replace_in_file(
            lab.study_directory / name, ("2027-01-12,", "1/12/2027,") if "/" in name else ("2027-01-12", "1/12/2027")
        )
        replace_in_file(lab.study_directory / name, ("1-2,", "02-Jan,"), ("1E3", "1.00E+03"))
    assert (lab.study.cohort_by_panellist, lab.get_trials(), lab("status")["notes"]) == (panel, answers, [])
    assert lab.run_session()["session"] == 2
    assert len(lab.get_trials()) == 32


def test_ambiguous_excel_names_are_rejected(create_lab):
    lab = create_lab(panel="panellist,cohort\n1-2,A\n2-1,A\n")
    lab.run_session()
    replace_in_file(lab.study_directory / "panel.csv", ("1-2", "02-Jan"), ("2-1", "01-Feb"))
    assert "ambiguous_name" in list_error_codes(lab.catch_error("status"))


def test_unlisted_panellist_is_reported(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    lab.write_file("panel.csv", PANEL.replace("Zoë", "Zoe"))
    for command in ("status", "design", "posterior"):
        assert any("rename --panellist Zoë --to Zoe" in note for note in lab(command)["notes"])


@pytest.mark.parametrize("form", ["3/5/2026", "05/03/2026", "05.03.2026", "05-Mar-26", "46086"])
def test_excel_converted_dates_are_recovered(lab, form):
    lab.ingest_sheet(CLEAN_SHEET, "--date", "2026-03-05")
    replace_in_file(lab.study_directory / "cohorts/A.csv", ("2026-03-05", form))
    assert {trial.date for trial in lab.get_trials()} == {"2026-03-05"}


def test_ambiguous_stored_date_is_rejected(lab):
    lab.ingest_sheet(CLEAN_SHEET, "--date", "2026-03-05")
    replace_in_file(lab.study_directory / "cohorts/A.csv", ("2026-03-05", "4/6/2026"))
    error = lab.catch_error("status")
    assert "ambiguous_date" in list_error_codes(error)
    assert "2026-06-04 or 2026-04-06" in str(error)


@pytest.mark.parametrize("name", ["20270102", "2027-01-02", "A - Copy"])
@pytest.mark.parametrize("has_cohort", [True, False])
def test_cohort_backup_is_ignored(lab, name, has_cohort):
    lab.ingest_sheet(CLEAN_SHEET)
    backup = shutil.copy(lab.study_directory / "cohorts/A.csv", lab.study_directory / f"cohorts/{name}.csv")
    if not has_cohort:
        delete_columns(backup, "cohort")
    content = backup.read_bytes()
    lab.run_session()
    status = lab("status")
    assert (status["answers"], status["notes"]) == (48, [f"cohorts/{name}.csv is taken for a copy, and is not read."])
    lab("rename", "--cohort", "A", "--to", "B")
    assert (lab("status")["answers"], backup.read_bytes()) == (48, content)


def test_backup_does_not_restore_undone_trials(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    shutil.copy(lab.study_directory / "cohorts/A.csv", lab.study_directory / "cohorts/20270102.csv")
    lab("undo")
    status = lab("status")
    assert status["answers"] == 0
    assert "24 trials that the study does not" in status["notes"][0]


def test_new_cohort_does_not_overwrite_copy(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    shutil.copy(lab.study_directory / "cohorts/A.csv", lab.study_directory / "cohorts/B.csv")
    sheet = lab.write_sheet(f"{HEADER},cohort\nQ,1,4.5,1,B\n")
    assert lab.catch_error("ingest", sheet, "--add-panellists").code == "cohort_filename_taken"
    lab.write_file("panel.csv", PANEL + "Q,B\n")
    assert lab.catch_error("status").code == "cohort_filename_taken"


def test_errors_never_advise_moving_only_cohort_file(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    path = (lab.study_directory / "cohorts/A.csv").rename(lab.study_directory / "cohorts/Monday.csv")
    name_error = lab.catch_error("status")
    assert (name_error.code, name_error.details["cohort"]) == ("misnamed_cohort_file", "A")
    lab.write_file("panel.csv", PANEL.replace(",A", ",Monday"))
    assert {trial.cohort for trial in lab.get_trials()} == {"Monday"}
    replace_in_file(path, ("correct", "korrekt"))
    column_error = lab.catch_error("status")
    assert (column_error.code, column_error.details["columns"]) == ("missing_columns", ["correct"])
    assert not any(" move " in str(error).casefold() for error in (name_error, column_error))


def test_unclosed_quote_is_rejected(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    lines = lab.read_cohort_file().decode("utf-8-sig").splitlines()
    lab.write_file("cohorts/A.csv", "\n".join([lines[0] + ",note", lines[1] + ',"late', *lines[2:]]))
    error = lab.catch_error("status")
    assert (error.code, error.details["line"]) == ("misplaced_quote", 2)


@pytest.mark.parametrize("columns", [["excluded"], ["excluded_with"], ["excluded", "excluded_with"]])
def test_exclusions_survive_deleted_columns(lab, columns):
    lab.run_session()
    lab.run_session()
    lab.run_session()
    for options in (["--panellist", "P03"], ["--session", 1], ["--panellist", "Zoë", "--session", 2], ["--session", 3]):
        lab("exclude", *options, "--reason", "x")
    lab("include", "--session", 3, "--reason", "x")
    trials = lab.study.trials
    delete_columns(lab.study_directory / "cohorts/A.csv", *columns)
    delete_columns(lab.study_directory / "panel.csv", "excluded")
    assert (lab.study.trials, lab.study.excluded_panellists) == (trials, {"P03"})
    lab("include", "--panellist", "P03", "--reason", "x")
    assert (len(lab.get_trials("P03")), lab.study.excluded_panellists) == (16, set())


def test_amendments_survive_deleted_columns(lab):
    rows = fill_entry_rows(lab("design"))
    lab.ingest_sheet(rows[:16])
    lab("amend", "--scale", 2, "--reason", "x")
    lab.ingest_sheet(rows)
    lab("amend", "--panellist", "007", "--trial", 5, "--correct", "skipped", "--reason", "x")
    lab("amend", "--panellist", "007", "--trial", 6, "--to", 100, "--reason", "x")
    trials = lab.study.trials
    delete_columns(lab.study_directory / "cohorts/A.csv", "nominal", "amended_from", "amended_alone")
    assert lab.study.trials == trials
    assert lab.ingest_sheet(rows) == (0, 24, 0)


def test_only_explicit_zero_includes_trial(lab):
    lab.ingest_sheet(CLEAN_SHEET)
    lab("exclude", "--session", 1, "--reason", "x")
    path = lab.study_directory / "cohorts/A.csv"
    write_rows(path, [row | {"excluded": "0" if row["panellist"] == "P03" else ""} for row in read_rows(path)])
    assert {trial.panellist for trial in lab.get_trials()} == {"P03"}
