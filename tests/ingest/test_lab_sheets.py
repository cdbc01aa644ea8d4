"""Typical laboratory sheets, read through the commands."""

import datetime
from pathlib import Path

import pytest

from planner.analysis.e679.bets import score_odorant
from tests.support.lab import fill_entry_rows
from tests.support.sheets import LAB_SHEETS_DIRECTORY, PANEL, SETTINGS, get_error_codes, save_sheet, summarize_trials

CODES = [f"--value={pair}" for pair in ("L1=1", "L2=3", "L3=9", "BAD=0", "GOOD=1")]
BETS = {
    "starred-header": ([], [7.794, 210.4], 40.5),
    "sessions-in-titles": ([], [1.732, 5.196], 3),
    "sessions-as-dates": ([], [1.732, 5.196], 3),
    "sessions-as-labels": ([], [1.732, 5.196], 3),
    "dilution-factors": ([], [1448, 724.1, 362.0, 724.1], 724.1),
    "rounded-series": ([], [4.583, 13.42, 42.43], 13.77),
    "one-two-five": ([], [3.162, 14.14, 31.62], 11.22),
    "people-in-columns": ([], [1.732, 15.59, 5.196], 5.196),
    "blank-control": ([], [1.732, 5.196], 3),
    "x-and-o": (["--value", "X=0", "--value", "O=1"], [1.732, 5.196], 3),
    "sample-codes": (["--column", "concentration=Sample", *CODES], [1.732], 1.732),
}


@pytest.fixture
def lab(create_lab):
    return create_lab(settings=SETTINGS + "    stock: 8192\n", panel=PANEL)


@pytest.mark.parametrize("name", BETS)
def test_bets_match_with_and_without_study(run_cli, lab, name):
    options, bets, group = BETS[name]
    result = run_cli("astm-baseline", LAB_SHEETS_DIRECTORY / f"{name}.csv", *options, "--json").json
    assert [block["bet"] for block in result["blocks"]] == pytest.approx(bets, rel=1e-3)
    assert result["groups"][0]["bet"] == pytest.approx(group, rel=1e-3)
    assert bool(result["ignored"]) == (name == "blank-control")

    lab.ingest_sheet(LAB_SHEETS_DIRECTORY / f"{name}.csv", *options)
    panellist_trials = [("A", trials) for number in range(1, 5) if (trials := lab.get_trials(f"P0{number}"))]
    assert score_odorant("", "", panellist_trials).bet == pytest.approx(
        8192 / group if "dilution" in name else group, rel=1e-3
    )


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        *((f"unit-{kind}.csv", "P01/1 300:0 900:+ 2700:+") for kind in ("in-title", "in-footnote", "on-last-header")),
        ("unit-column.csv", "P01/1 300:0 900:+ 2700:+"),
        ("counts-of-0-and-1.csv", "P01/1 2:0 2:0 2:0 6:0 6:0 6:+ 18:0 18:0 18:+ 54:0 54:0 54:+"),
    ],
)
def test_units_and_counts_are_stored(lab, name, stored):
    lab.ingest_sheet(LAB_SHEETS_DIRECTORY / name)
    assert summarize_trials(lab.get_trials()) == stored
    assert {trial.is_from_counts for trial in lab.get_trials()} == {"counts" in name}


def test_counts_are_stored_once(lab):
    assert (
        lab.ingest_sheet(LAB_SHEETS_DIRECTORY / "counts.csv"),
        lab.ingest_sheet(LAB_SHEETS_DIRECTORY / "counts.csv"),
    ) == ((48, 0, 0), (0, 48, 0))
    assert sum(trial.correct for trial in lab.get_trials()) == 32


def test_percent_cells_are_percentages(create_lab):
    lab = create_lab(
        settings="format: 1\nodorants:\n  guaiacol: {unit: '%', lowest: 0.0001, highest: 4}\n", panel=PANEL
    )
    lab.ingest_sheet(LAB_SHEETS_DIRECTORY / "percent-cells.xlsx")
    assert summarize_trials(lab.get_trials()) == "P01/1 0.25:0 1:+ 4:+"


@pytest.mark.parametrize("name", ["other-odorant-column.csv", "other-odorant-title.csv"])
def test_other_odorant_is_rejected_or_counted(run_cli, lab, name):
    assert "unknown_odorant" in get_error_codes(lab.catch_error("ingest", LAB_SHEETS_DIRECTORY / name))
    result = lab("ingest", LAB_SHEETS_DIRECTORY / name, "--odorant", "guaiacol")
    assert summarize_trials(lab.get_trials()) == "P01/1 1:0 3:+ 9:+"
    assert "3 trials of menthol" in result["ignored"][-1]
    groups = run_cli("astm-baseline", LAB_SHEETS_DIRECTORY / name, "--json").json["groups"]
    assert [group["odorant"] for group in groups] == ["guaiacol", "menthol"]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("headers-became-dates.csv", ["'01. Mai'", "made its concentration a date"]),
        ("worksheet-with-typo.xlsx", ["'Session 2'", "Did you mean corect?", '--ignore "Session 2"']),
        ("side-by-side.csv", ["'Name'", "below the other"]),
        ("log-concentration.csv", ["--column log10_concentration=log_concentration"]),
        ("x-and-o.csv", ["'X' could mean right or wrong", "--value X=0"]),
    ],
)
def test_both_commands_give_same_message(run_cli, lab, name, words):
    for message in (
        lab.run_rejected("ingest", LAB_SHEETS_DIRECTORY / name),
        run_cli("astm-baseline", LAB_SHEETS_DIRECTORY / name).stderr,
    ):
        assert [word for word in words if word not in message] == []


def test_suggested_options_work(lab):
    assert lab.ingest_sheet(
        LAB_SHEETS_DIRECTORY / "worksheet-with-typo.xlsx", "--ignore", "Session 2", "--dry-run"
    ) == (2, 0, 0)
    assert lab.ingest_sheet(
        LAB_SHEETS_DIRECTORY / "worksheet-with-typo.xlsx", "--value", "corect=correct", "--dry-run"
    ) == (4, 0, 0)
    dates = [f"--value={pair}" for pair in ("01. Mai=1.5", "04. Mai=4.5", "13. Mai=13.5")]
    assert lab.ingest_sheet(LAB_SHEETS_DIRECTORY / "headers-became-dates.csv", *dates, "--dry-run") == (12, 0, 0)
    lab.ingest_sheet(
        LAB_SHEETS_DIRECTORY / "log-concentration.csv", "--column", "log10_concentration=log_concentration"
    )
    assert summarize_trials(lab.get_trials()) == "P01/1 3.162:0 10:0 31.62:+ 100:+"


def test_dilutions_need_a_stock(create_lab):
    assert "dilutions_without_stock" in get_error_codes(
        create_lab(settings=SETTINGS, panel=PANEL).catch_error("ingest", LAB_SHEETS_DIRECTORY / "dilution-factors.csv")
    )


def test_label_numbers_are_reported(lab):
    assert "'Before' is session 3, 'After' is session 4" in lab.run_text(
        "ingest", LAB_SHEETS_DIRECTORY / "sessions-as-labels.csv", "--session", 3
    )
    assert {trial.session for trial in lab.get_trials()} == {3, 4}


def test_new_date_is_next_session(lab):
    sheet = (LAB_SHEETS_DIRECTORY / "sessions-as-dates.csv").read_text(encoding="utf-8")
    assert lab.ingest_sheet(sheet) == (6, 0, 0)
    assert lab.ingest_sheet("Judge,1,3,9\nP02,0,0,+\n", "--date", "2026-03-12") == (3, 0, 0)
    assert lab.ingest_sheet(sheet + "P01,2026-03-19,1,0\nP01,2026-03-19,3,1\nP01,2026-03-19,9,1\n") == (3, 6, 0)
    same_day = {
        "Booths": "Date: 2026-03-26\nJudge,1,3,9\nP01,0,+,+",
        "Hall": "Date: 2026-03-26\nJudge,1,3,9\nP02,0,+,+",
    }
    assert lab.ingest_sheet(save_sheet(lab.root_directory, same_day)) == (6, 0, 0)
    assert sorted({(trial.panellist, trial.session, trial.date[5:]) for trial in lab.get_trials()}) == [
        *(("P01", 1, "03-05"), ("P01", 2, "03-12"), ("P01", 3, "03-19"), ("P01", 4, "03-26")),
        *(("P02", 2, "03-12"), ("P02", 4, "03-26")),
    ]


def test_entry_sheet_date_defaults_to_today(create_lab):
    lab = create_lab()
    rows = fill_entry_rows(lab("design"))
    rows = [row | {"date": "2026-03-05" if number == 8 else ""} for number, row in enumerate(rows)]
    before = datetime.date.today().isoformat()
    assert lab("ingest", lab.write_sheet(rows))["ignored"] == []
    dates = [{trial.date for trial in lab.get_trials(rows[index]["panellist"])} for index in (0, 8, 16)]
    assert dates[0] <= {before, datetime.date.today().isoformat()} and dates[1:] == [{"2026-03-05"}] * 2


def test_former_member_is_reported(lab):
    lab.ingest_sheet("Judge,Session,1,3,9\nP04,1,0,+,+\n")
    lab.write_file("panel.csv", PANEL.replace("P04", "Dora"))
    assert "P04" in lab("astm-baseline", "--prior")["notes"][0]
    assert "Not in panel.csv, but known by earlier answers: P04" in lab.run_text(
        "ingest", lab.write_sheet("Judge,Session,1,3,9\nP04,2,0,+,+\n")
    )


def test_error_lists_are_truncated(lab):
    message = lab.run_rejected("ingest", lab.write_sheet("panellist,concentration,correct\n" + "P01,3,maybe\n" * 300))
    assert message.index("'maybe' is not an answer") < message.index("lines 2, 3") and "and 290 more" in message
    message = lab.run_rejected(
        "ingest", lab.write_sheet("Judge,1,3\n" + "".join(f"Nobody {n},0,+\n" for n in range(300)))
    )
    assert len(message.splitlines()) == 22 and "280 more mistakes" in message


NEGATIVE_TREND_SHEET = "Judge,2,4,8,16,32,64\nP01,+,+,+,0,0,0\nP02,+,+,+,+,0,0\nP03,+,+,0,+,0,0\nP04,+,+,0,0,0,0\n"


def test_negative_trend_withholds_threshold(run_cli, lab):
    sheet = lab.write_sheet(NEGATIVE_TREND_SHEET)
    result = run_cli("astm-baseline", sheet, "--json").json
    assert "dilutions" in result["warnings"][0] and "inverted" in result["warnings"][0]
    assert {item["bet"] for key in ("groups", "panellists", "blocks") for item in result[key]} == {None}
    assert "Group BET" not in run_cli("astm-baseline", sheet).stdout
    for remedy, bet in ((["--unit", "dilution"], 13.454), (["--value", "+=0", "--value", "0=1"], 13.454)):
        corrected = run_cli("astm-baseline", sheet, *remedy, "--json").json
        assert corrected["warnings"] == [] and 9 < corrected["groups"][0]["bet"] < 1.01 * bet
    output = lab.run_text("ingest", sheet)
    assert "clearly fall" in output and "planner undo" in output
    in_study = lab("astm-baseline")
    assert (in_study["exact_errors"], in_study["groups"][0]["bet"], len(in_study["warnings"])) == ([], None, 1)


def test_standalone_page_never_overwrites_user_file(run_cli, tmp_path):
    sheet = tmp_path / "old.csv"
    sheet.write_text("Judge,1,2,5,<b>Notes</b>\n<i>Ann</i>,0,+,+,fine\n", encoding="utf-8")
    for _ in range(2):
        path = Path(run_cli("astm-baseline", sheet, "--html", "--protocol", "triangle", "--json").json["files"]["html"])
    page = path.read_text(encoding="utf-8")
    assert path.parent == tmp_path and "Group BET: 1.414" in page and "with triangle tests" in page
    assert "&lt;b&gt;Notes" in page and "<i>" not in page
    path.write_text("mine", encoding="utf-8")
    assert "did not write it" in run_cli("astm-baseline", sheet, "--html").stderr
    assert path.read_text(encoding="utf-8") == "mine"


@pytest.mark.parametrize(
    "sheet",
    [
        "Judge,Session,Date,1,3\nP01,1,2026-03-05,0,+\nP02,1,,0,+\nP01,2,,0,+\n",
        "Session 1\nDate: 2026-03-05\nJudge,1,3\nP01,0,+\nP02,0,+\nSession 2\nJudge,1,3\nP01,0,+\n",
    ],
)
def test_date_applies_until_session_ends(lab, sheet):
    lab.ingest_sheet(sheet)
    assert {(trial.session, trial.date) for trial in lab.get_trials()} == {(1, "2026-03-05"), (2, "")}


def test_labels_follow_numbered_sessions(lab):
    sheets = dict.fromkeys(("Session 1", "Retest", "Follow-up"), "Judge,1,3\nP01,0,+")
    assert "'Retest' is session 2, 'Follow-up' is session 3" in lab.run_text(
        "ingest", save_sheet(lab.root_directory, sheets)
    )


def test_date_alone_does_not_match_entry_sheet(create_lab):
    lab = create_lab()
    lab.ingest_sheet([row | {"date": "2026-03-05"} for row in fill_entry_rows(lab("design"))])
    lab.ingest_sheet("Judge,2,20,200\nP03,0,0,+\n", "--date", "2026-03-05")
    assert {trial.session for trial in lab.get_trials("P03")} == {1, 2}


def test_bounds_are_dilutions(run_cli, lab):
    result = run_cli("astm-baseline", lab.write_sheet("Dilution,1000,100,10\nP01,0,,+\n"), "--json").json
    assert (result["blocks"][0]["bet"], result["blocks"][0]["could_be"]) == pytest.approx((316.23, 31.623), rel=1e-4)
    output = run_cli("astm-baseline", lab.write_sheet("Dilution,1000,100,10\nP01,+,+,+\n")).stdout
    assert "> 1000, as a dilution" in " ".join(output.split())
