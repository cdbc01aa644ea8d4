"""Notes, legends and numbers around a table that change what its answers mean."""

import openpyxl

from tests.support.sheets import (
    catch_error,
    get_problem_details,
    list_problems,
    read_without_study,
    save_sheet,
    summarize_trials,
)

SIDE_NOTE_SHEET = "Judge,1,2,4,,\nP01,0,+,+,,{}"


def test_other_unit_in_note_is_rejected(read_summary, tmp_path):
    commented = save_sheet(tmp_path, {"A": SIDE_NOTE_SHEET.format("")})
    book = openpyxl.load_workbook(commented)
    book.active["B1"].comment = openpyxl.comments.Comment("Concentrations in mg/L", "")
    book.save(commented)
    for sheet in (
        SIDE_NOTE_SHEET.format("Concentrations in mg/L"),
        "Judge,1,2,4,Notes\nP01,0,+,+,all in mg/L",
        commented,
    ):
        assert get_problem_details(catch_error(read_summary, sheet), "ambiguous_unit")["unit"] == "mg/L"
        assert read_summary(sheet, unit="mg/L") == "P01/1 1000:0 2000:+ 4000:+"


def test_metadata_beside_table_needs_option(read_summary):
    error = catch_error(read_summary, SIDE_NOTE_SHEET.format("Session 2") + "\nP02,0,+,+")
    assert get_problem_details(error, "metadata_beside_table") == {"column": "column F", "cell": "Session 2"}
    assert (
        read_summary(SIDE_NOTE_SHEET.format("Session 2") + "\nP02,0,0,0", session=2)
        == "P01/2 1:0 2:+ 4:+; P02/2 1:0 2:0 4:0"
    )
    assert list_problems(catch_error(read_summary, SIDE_NOTE_SHEET.format("Odorant:,coffee"))) == [
        ("metadata_beside_table", 2)
    ]
    assert read_summary(SIDE_NOTE_SHEET.format("Odorant: coffee"), ignore=["column F"]) == "P01/1 1:0 2:+ 4:+"


def test_irrelevant_side_notes_are_ignored(read_summary):
    for note in ("ppt had a cold", "absent in session 2", "Odorant: guaiacol", "all in µg/L", "guessed 5 ppm", "mint"):
        assert read_summary(SIDE_NOTE_SHEET.format(note)) == "P01/1 1:0 2:+ 4:+", note


def test_inverted_legend_needs_option(read_summary):
    sheet = "Judge,1,3,9\nP01,1,0,0\n1 = wrong; 0 = correct"
    assert list_problems(catch_error(read_summary, sheet)) == [("inverted_legend", 3)]
    assert read_summary(sheet, values={"0": "1", "1": "0"}) == "P01/1 1:0 3:+ 9:+"


def test_new_concentration_row_is_rejected(read_summary):
    sheet = "Judge,1,3,9\nP01,0,+,+\n,{}\nP02,0,0,+"
    assert list_problems(catch_error(read_summary, sheet.format("2,6,18"))) == [("unlabelled_concentration_row", 3)]
    for row in ("0,2,2", "1,3,9", "25%,50%,100%"):
        assert read_summary(sheet.format(row)) == "P01/1 1:0 3:+ 9:+; P02/1 1:0 3:0 9:+"


def test_ticks_among_empty_cells_need_option(read_summary):
    sheet = "Judge,1,3,9\nP01,,+,+\nP02,,,+\nP03,+,,+"
    assert list_problems(catch_error(read_summary, sheet)) == [("ambiguous_empty_cells", 1)]
    assert read_summary(sheet, values={"": "0"}).startswith("P01/1 1:0 3:+ 9:+; P02/1 1:0 3:0 9:+")
    assert read_summary(sheet, values={"": "skipped"}).startswith("P01/1 1:? 3:+ 9:+")


def test_wide_counts_are_expanded(read_summary):
    assert read_summary("Judge,1,3\nP01,1/3,2/2") == "P01/1 1:0 1:0 1:+ 3:+ 3:+"


def test_sample_code_mapping_skips_cohort(read_summary):
    values = {"A": "3", "B": "9"}
    assert read_summary("Judge,cohort,A,B\nP01,A,0,+", values=values) == "P01/1 3:0 9:+"
    assert read_summary("Judge,cohort,conc,correct\nP01,A,A,0\nP01,A,B,1", values=values) == "P01/1 3:0 9:+"


def test_unit_of_non_monotonic_level_needs_option(tmp_path):
    path = save_sheet(tmp_path, "Judge,100,300,900,2.7 mg/L\nP01,0,0,+,+")
    assert list_problems(catch_error(read_without_study, path)) == [("partial_units", 1)]
    assert summarize_trials(read_without_study(path, unit="µg/L").trials) == "P01/1 100:0 300:0 900:+ 2700:+"


def test_increasing_row_must_match_totals(read_summary):
    sheet = "Judge,1,3,9\nP01,+,+,+\nP02,0,+,+\nP03,0,0,+\n,{}\nP04,0,0,+"
    assert read_summary(sheet.format("1,2,3")).endswith("P04/1 1:0 3:0 9:+")
    assert list_problems(catch_error(read_summary, sheet.format("3,2,1"))) == [("unlabelled_concentration_row", 5)]


def test_empty_cell_among_correct_is_missing(read_summary):
    assert read_summary("Judge,1,3,9\nP01,+,,+\nP02,+,+,+") == "P01/1 1:+ 3:? 9:+; P02/1 1:+ 3:+ 9:+"
