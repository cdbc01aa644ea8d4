"""Dates on sorted entry sheets, and dates in the future."""

import random

import pytest

from tests.support.lab import fill_entry_rows
from tests.support.sheets import get_error_codes, get_problem_details


def get_dates(lab):
    return {(trial.panellist, trial.date) for trial in lab.get_trials()}


@pytest.mark.parametrize("order", ["issued", "reversed", "by_answer", "shuffled"])
def test_first_rows_date_survives_sorting(lab, order):
    rows = fill_entry_rows(lab("design"))
    rows[0]["date"] = "2026-03-05"
    if order == "reversed":
        rows.reverse()
    elif order == "by_answer":
        rows.sort(key=lambda row: row["answer"])
    elif order == "shuffled":
        random.Random(0).shuffle(rows)
    lab.ingest_sheet(rows)
    assert get_dates(lab) == {(name, "2026-03-05") for name in ("007", "Zoë", "P03")}


@pytest.mark.parametrize("remedy", ["cell", "option"])
def test_sorted_sheet_needs_date_per_panellist(lab, remedy):
    rows = fill_entry_rows(lab("design"))
    rows[0]["date"], rows[16]["date"] = "2026-03-05", "2026-03-09"
    assert "missing_date" in get_error_codes(lab.catch_error("ingest", lab.write_sheet(rows[::-1])))
    if remedy == "cell":
        rows[11]["date"] = "2026-03-06"
    lab.ingest_sheet(rows[::-1], *(("--date", "2026-03-06") if remedy == "option" else ()))
    expected = {0: "2026-03-05", 8: "2026-03-06", 16: "2026-03-09"}
    assert get_dates(lab) == {(rows[index]["panellist"], date) for index, date in expected.items()}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Judge,date,1.5,4.5\nP03,2162-03-05,0,+\n", ()),
        ("Judge,session,1.5,4.5\nP03,2162-03-05,0,+\n", ()),
        ("Date: 2162-03-05\nJudge,1.5,4.5\nP03,0,+\n", ()),
        ("Judge,1.5,4.5\nP03,0,+\n", ("--date", "2162-03-05")),
    ],
    ids=["date_column", "session_column", "title", "option"],
)
def test_future_date_is_rejected(lab, text, options):
    error = lab.catch_error("ingest", lab.write_sheet(text), *options)
    assert get_problem_details(error, "future_date") == {"date": "2162-03-05"}
