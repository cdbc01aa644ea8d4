"""A single title above a table may name another odorant, scale the concentrations, or be irrelevant."""

from tests.support.sheets import (
    catch_error,
    list_problems,
)

TABLE = "\nJudge,1,3,9\nP01,0,+,+"


def test_title_with_unknown_odorant_needs_option(read_summary):
    for title in ("Rose oil", "TCA threshold", "Detection threshold of cork", "Coffee in water", "Smoke in red wine"):
        assert list_problems(catch_error(read_summary, title + TABLE)) == [("unknown_odorant_in_title", 1)], title
        assert read_summary(title + TABLE, odorant="guaiacol") == "P01/1 1:0 3:+ 9:+"


def test_ordinary_titles_name_no_odorant(read_summary):
    for title in (
        *("Thresholds in water", "Training in red wine", "Tested in water", "Threshold of the panel", "Mineral oil"),
        *("Threshold of detection", "Dilutions made in mineral oil", "Test in air", "Odour threshold in water"),
        *("Guaiacol in water", "Panel 2 in water", "Threshold of P01", "Concentrations rise x 3", "Week 2 in wine"),
    ):
        assert read_summary(title + TABLE, unit="µg/L") == "P01/1 1:0 3:+ 9:+", title


def test_scaling_title_is_rejected(read_summary):
    for title in ("All concentrations x 1000", "Concentration (×10^-3)"):
        assert list_problems(catch_error(read_summary, title + TABLE)) == [("scaled_concentrations", 1)], title


def test_yes_no_column_beside_numeric_marks_is_ignored(read_summary):
    sheet = "panellist,concentration,correct,Sure\nP01,1,{},no\nP01,3,{},yes"
    assert read_summary(sheet.format(1, 0)) == "P01/1 1:+ 3:0"
    assert list_problems(catch_error(read_summary, sheet.format("yes", "no"))) == [("unused_answer_column", 1)]
