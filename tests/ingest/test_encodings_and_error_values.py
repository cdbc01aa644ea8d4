"""Names that must not enter a study: those of unknown encoding, and spreadsheets' error values."""

import openpyxl
import pytest

from planner.storage.repository import Study
from tests.support.sheets import get_error_codes, get_problem_details

ROWS = "panellist,cohort,session,concentration,correct\n{},{},{},1.5,0\n"
CONFIG = "format: 1\nodorants:\n  żywica: {unit: ppb, lowest: 1, highest: 32}\n"


def write_encoded(path, text, encoding):
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize("names", [("Łukasz", "A", "Before"), ("P09", "Łukasz", "Before"), ("P03", "A", "Łukasz")])
def test_new_name_needs_the_encoding(lab, names):
    path = write_encoded(lab.root_directory / "in.csv", ROWS.format(*names), "cp1250")
    error = lab.catch_error("ingest", path, "--add-panellists")
    assert get_problem_details(error, "unverified_name")["cell"] == "£ukasz"
    lab.ingest_sheet(path, "--add-panellists", "--encoding", "cp1250")
    assert [(trial.panellist, trial.cohort, trial.session_label) for trial in lab.get_trials()] == [names]


@pytest.mark.parametrize(("name", "encoding"), [("José", "cp1252"), ("Иван", "cp1251")])
def test_other_suggested_encodings(lab, name, encoding):
    path = write_encoded(lab.root_directory / "in.csv", ROWS.format(name, "A", 1), encoding)
    assert f"--encoding {encoding}" in lab.run_rejected("ingest", path, "--add-panellists")
    assert lab("ingest", path, "--add-panellists", "--encoding", encoding)["new_panellists"] == {name: "A"}


def test_known_names_units_and_comments_need_no_encoding(lab):
    text = "panellist,conc (µg/L),correct,comment\nZoë,1.5,0,très faible\nP09,1.5,1,\n"
    assert lab.ingest_sheet(write_encoded(lab.root_directory / "in.csv", text, "cp1252"), "--add-panellists") == (
        2,
        0,
        0,
    )


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le"])
def test_wide_encoding_without_byte_order_mark_must_be_named(lab, encoding):
    path = write_encoded(lab.root_directory / "in.csv", ROWS.format("Łukasz", "A", 1), encoding)
    assert "--encoding" in lab.run_rejected("ingest", path, "--add-panellists")
    assert lab("ingest", path, "--add-panellists", "--encoding", encoding)["new_panellists"] == {"Łukasz": "A"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_unicode_overrides_encoding_option(lab, encoding):
    path = write_encoded(lab.root_directory / "in.csv", ROWS.format("Łukasz", "A", 1), encoding)
    assert lab("ingest", path, "--add-panellists", "--encoding", "cp1251")["new_panellists"] == {"Łukasz": "A"}


@pytest.mark.parametrize("options", [(), ("--encoding", "polish"), ("--encoding", "base64"), ("--encoding", "utf-8")])
def test_unusable_encoding_is_rejected(lab, options):
    path = write_encoded(lab.root_directory / "in.csv", ROWS.format("Šťastný", "A", 1), "cp1250")
    assert "--encoding" in lab.run_rejected("ingest", path, "--add-panellists", *options)


def test_astm_baseline_reports_an_unverified_name(run_cli, tmp_path):
    path = write_encoded(tmp_path / "in.csv", "Judge,1,3,9\nŁukasz,0,+,+\n", "cp1250")
    assert "--encoding cp1250" in run_cli("astm-baseline", path, "--json").json["notes"][-1]
    assert "Łukasz" in run_cli("astm-baseline", path, "--encoding", "cp1250").stdout


@pytest.mark.parametrize(
    ("option", "text", "name"), [("--panel", "panellist\nŁukasz\n", "Łukasz"), ("--config", CONFIG, "żywica")]
)
def test_init_needs_the_encoding(run_cli, tmp_path, option, text, name):
    arguments = "init", tmp_path / "study", option, write_encoded(tmp_path / "input", text, "cp1250")
    assert "--encoding cp1250" in run_cli(*arguments).stderr and not (tmp_path / "study").exists()
    assert run_cli(*arguments, "--encoding", "cp1250").exit_code == 0
    study = Study.load_directory(tmp_path / "study")
    assert name in [*study.cohort_by_panellist, *study.settings.odorants]


def test_non_unicode_panel_is_not_rewritten(lab):
    panel = "panellist,cohort\nŁukasz,A\n"
    write_encoded(lab.study_directory / "panel.csv", panel, "cp1250")
    assert "£ukasz" in lab("status")["notes"][0]
    same_encoding = write_encoded(lab.root_directory / "in.csv", ROWS.format("Łukasz", "A", 1), "cp1250")
    assert "unverified_name" in get_error_codes(lab.catch_error("ingest", same_encoding))
    assert "CSV UTF-8" in lab.run_rejected("ingest", same_encoding, "--encoding", "cp1250", "--add-panellists")
    write_encoded(lab.study_directory / "panel.csv", panel, "utf-8-sig")
    assert lab("status")["notes"] == []
    assert lab.ingest_sheet(same_encoding, "--encoding", "cp1250") == (1, 0, 0)


@pytest.mark.parametrize("row", ["Łukasz,A", "P01,Łukasz"], ids=["panellist", "cohort"])
def test_first_tray_needs_a_unicode_panel(lab, row):
    path, panel = lab.study_directory / "panel.csv", f"panellist,cohort\n{row}\n"
    write_encoded(path, panel, "cp1250")
    error = lab.catch_error("design")
    assert (error.code, error.details["names"]) == ("unverified_name", ["£ukasz"])
    assert "£ukasz" in str(error) and not lab.study.plans_by_directory
    write_encoded(path, panel, "utf-8-sig")
    lab("design")
    (plan,) = lab.study.plans_by_directory.values()
    assert f"{plan.trays[0].panellist},{plan.cohort}" == row


def test_rewritten_panel_keeps_its_encoding(lab):
    path = write_encoded(lab.study_directory / "panel.csv", "panellist,cohort\nŁukasz,A\nMichał,A\nP03,A\n", "cp1250")
    lab("exclude", "--panellist", "P03", "--reason", "left")
    assert path.read_bytes().decode("cp1250").split()[1:] == ["Łukasz,A,0", "Michał,A,0", "P03,A,1"]
    assert lab.catch_error("design").code == "unverified_name"


def test_first_tray_needs_unicode_settings(lab):
    write_encoded(lab.study_directory / "study.yaml", CONFIG, "cp1250")
    error = lab.catch_error("design")
    assert (error.code, error.details["names"]) == ("unverified_name", ["¿ywica"])


def test_planned_name_needs_no_unicode_panel(lab):
    path, panel = lab.study_directory / "panel.csv", "panellist,cohort\nJosé,A\n"
    write_encoded(path, panel, "utf-8")
    lab("design")
    write_encoded(path, panel + "Zoë,A\nP03,A\n", "cp1252")
    assert lab.catch_error("design", "--panellist", "Zoë").details["names"] == ["Zoë"]
    lab("design", "--panellist", "P03")
    write_encoded(path, panel, "cp1252")
    lab("design", "--replace")
    lab.run_session()
    lab.run_session()
    assert {(trial.panellist, trial.session) for trial in lab.get_trials()} == {("José", 1), ("José", 2)}


@pytest.mark.parametrize(("value", "code"), [("#N/A", "spreadsheet_error_value"), ("=3*3", "uncalculated_formula")])
@pytest.mark.parametrize(
    "template",
    [
        "Judge,1.5,{},13.5\nP03,0,1,1",
        "Judge,1.5,4.5,{}\nP03,0,0,1",
        "Judge,1.5,4.5\nP03,0,{}",
        *(f"{key},{{}}\nJudge,1.5,4.5\nP03,0,1" for key in ("Unit:", "Odorant", "Session:", "Date", "Protocol:")),
    ],
    ids=["middle_level", "last_level", "mark", "unit", "odorant", "session", "date", "protocol"],
)
def test_workbook_cell_error_keeps_its_code(lab, template, value, code):
    workbook, path = openpyxl.Workbook(), lab.root_directory / "in.xlsx"
    for line in template.format(value).splitlines():
        workbook.active.append(line.split(","))
    workbook.save(path)
    error = lab.catch_error("ingest", path)
    assert (get_error_codes(error) if "problems" in error.details else {error.code}) == {code}


def test_title_with_an_error_value_can_be_ignored(lab):
    path = lab.write_sheet("Date:,#N/A\nJudge,1.5,4.5\nP03,0,1\n")
    assert '--ignore "line 1"' in lab.run_rejected("ingest", path)
    assert lab.ingest_sheet(path, "--ignore", "line 1") == (2, 0, 0)


@pytest.mark.parametrize("value", ["Err:502", "Fehler:522", "Err :508", "#N/A", "#N/D", "#Н/Д", "#¡VALOR!", "#SAKNAS"])
@pytest.mark.parametrize(
    "template",
    [
        ROWS.format("{}", "A", 1),
        ROWS.format("P09", "{}", 1),
        ROWS.format("P03", "A", "{}") + "P03,A,Before,4.5,1\n",
        "Concentration,P03,{}\n1.5,0,0\n4.5,+,0\n",
        "Judge,1.5,4.5\nP03,0,+\n{},0,+\n",
    ],
    ids=["panellist", "cohort", "session", "column_header", "wide_row"],
)
def test_error_value_is_rejected(lab, template, value):
    error = lab.catch_error("ingest", lab.write_sheet(template.format(value)), "--add-panellists")
    assert get_error_codes(error) == {"spreadsheet_error_value"}
    assert get_problem_details(error, "spreadsheet_error_value")["cell"] == value


@pytest.mark.parametrize("name", ["#12", "#A1", "ID:502"])
def test_name_that_resembles_an_error_value_is_stored(lab, name):
    assert lab("ingest", lab.write_sheet(ROWS.format(name, "A", 1)), "--add-panellists")["new_panellists"] == {
        name: "A"
    }


def test_init_rejects_an_error_value(run_cli, tmp_path):
    path = write_encoded(tmp_path / "people.csv", "panellist\nP01\nErr:502\n", "ascii")
    assert "'Err:502'" in run_cli("init", tmp_path / "study", "--panel", path).stderr
