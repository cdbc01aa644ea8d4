"""Every non-empty cell is used, reported as ignored, or rejected."""

# ruff: noqa: E501

import random

import pytest

from planner.errors import InvalidInputError, UserError
from tests.support.sheets import (
    catch_error,
    get_error_codes,
    get_problem_details,
    list_problems,
    read_without_study,
    run_dry_import,
    save_sheet,
    summarize_trials,
)

WIDE = "Judge,1,3,9\nP01,0,+,+\nP02,0,0,+\n"
LONG = "panellist,concentration,correct\nP01,1,0\nP01,3,1\nP01,9,1\nP02,1,0\nP02,3,0\nP02,9,1\n"
TWO_PANELLISTS = "P01/1 1:0 3:+ 9:+; P02/1 1:0 3:0 9:+"
IN_MG = "P01/1 100:0 300:+ 900:+; P02/1 100:0 300:0 900:+"
TWO_SESSIONS = "P01/1 1:0 3:+ 9:+; P01/2 1:0 3:0 9:+"
MG_WIDE = WIDE.replace("1,3,9", "0.1,0.3,0.9")
MG_LONG = LONG.replace(",1,", ",0.1,").replace(",3,", ",0.3,").replace(",9,", ",0.9,")
FIRST, SECOND = "Judge,1,3,9\nP01,0,+,+\n", "Judge,1,3,9\nP01,0,0,+\n"
ASTM_EXAMPLE = """Sensory Lab - ASTM E679 3-AFC
Date,,2026-03-05
Panel size,4
Panelist,Judgments,,,Best-estimate threshold,
,(concentrations increase ->),,,Value,log10
,1,3,9,,
P01,0,+,+,1.73,0.24
P02,0,0,+,5.2,0.72
,,,Sum,,0.96
Standard deviation,,,,,0.34
"""


def add_column(sheet, header, *values):
    """Return `sheet` with a column `header`, whose `values` fill the rows in runs of equal length."""
    first, *rows = sheet.splitlines()
    run_length = len(rows) // len(values)
    return (
        "\n".join([f"{first},{header}", *(f"{row},{values[index // run_length]}" for index, row in enumerate(rows))])
        + "\n"
    )


def build_two_series(header, first, second):
    return add_column(LONG.replace("P02", "P01"), header, first, second)


# Each sheet, its trials, and text that must be reported as ignored; optionally also options.
ACCEPTED = {
    "comments": (add_column(WIDE, "Comments", "no", "like menthol in session 2"), TWO_PANELLISTS, "Comments"),
    "a comment that is a date": (add_column(LONG, "Notes", "2026-03-05", "5 mg/L"), TWO_PANELLISTS, "Notes"),
    "booth 1": (add_column(WIDE.replace("+", "1"), "Booth", 1, 1), TWO_PANELLISTS, "Booth"),
    "seat 1": (add_column(WIDE.replace("+", "1"), "Seat", 1, 1), TWO_PANELLISTS, "Seat"),
    "booths 0 and 1": (add_column(LONG, "Booth no.", 0, 1, 0, 1, 0, 1), TWO_PANELLISTS, "Booth"),
    "BET and its log": (add_column(add_column(WIDE, "BET (µg/L)", 1.73, 5.2), "log10 BET", 0, 1), TWO_PANELLISTS, "log10 BET"),
    "BET with no header": (add_column(WIDE, "", 1.73, 5.2), TWO_PANELLISTS, "E (no header)"),
    "sex": (add_column(WIDE, "Sex", "M", "M"), TWO_PANELLISTS, "Sex"),
    "smoker, wide": (add_column(WIDE, "Smoker", "yes", "no"), TWO_PANELLISTS, "Smoker"),
    "smoker, long": (add_column(LONG, "Smoker", 1, 0), TWO_PANELLISTS, "Smoker"),
    "birthday": (add_column(LONG, "Date of birth", "1980-01-02", "1991-03-04"), TWO_PANELLISTS, "birth"),
    "day typed in": (add_column(LONG, "Entered on", "2026-01-02", "2026-03-04"), TWO_PANELLISTS, "Entered"),
    "position": (add_column(LONG, "Position", 1, 2, 3, 3, 1, 1), TWO_PANELLISTS, "Position"),
    "order of glasses": (add_column(LONG, "Order", "AAB", "ABA", "BAA", "AAB", "AAB", "ABA"), TWO_PANELLISTS, "Order"),
    "total right": (add_column(WIDE.replace("+", "1"), "Total", 2, 1), TWO_PANELLISTS, "Total"),
    "a table at B3": ("\n\n" + "".join(f",{row}\n" for row in WIDE.replace("Judge", "Prüfer").splitlines()), TWO_PANELLISTS, ""),
    "a title": ("Odour thresholds, 3-AFC, room 1, 21 °C, 10 panellists\n" + WIDE, TWO_PANELLISTS, "line 1"),
    "a title of pairs": ("Name,Ann,Booth,3,Panellists,12\n" + WIDE, TWO_PANELLISTS, "line 1"),
    "quantities in a title": ("In 12% ethanol; stock 100 mg/L; 20 mL a glass at 2 PM\n" + WIDE, TWO_PANELLISTS, "line 1"),
    "a step in a title": ("Dilution factor: 3\n" + WIDE, TWO_PANELLISTS, "line 1"),
    "serial dilutions": ("Three-fold serial dilutions\n" + WIDE, TWO_PANELLISTS, "line 1"),
    "an unclear day in a title": ("Test of 03/04/2026\n" + WIDE, TWO_PANELLISTS, "line 1"),
    "one week": ("Week 12\n" + WIDE, TWO_PANELLISTS, "line 1"),
    "a remark on a person": (FIRST + "P02 had a cold in session 2\nP02,0,0,+\n", TWO_PANELLISTS, "line 3"),
    "a remark among long rows": ("Study 7\n" + LONG.replace("P01,9", "fire alarm\nP01,9"), TWO_PANELLISTS, "line 5"),
    "footers": (WIDE + "Checked by,Ann\nNote,+ is right,0 is wrong\nPrinted 2026-03-05\n% correct,0,50,100\n", TWO_PANELLISTS, "7"),
    "totals that look like marks": (FIRST + "Total,0,1,1\n", "P01/1 1:0 3:+ 9:+", "line 3"),
    "means that look like marks": (FIRST + "P02,0,+,+\nMean,0,1,1\n", "P01/1 1:0 3:+ 9:+; P02/1 1:0 3:+ 9:+", "line 4"),
    "a count of days replaced": (WIDE.replace(",3,", ",45778,"), TWO_PANELLISTS, "", {"values": {"45778": "3"}}),
    "the group's BET": (WIDE + "Group BET (µg/L),3\nlog10 SD,0.3\n", TWO_PANELLISTS, "line 5"),
    "a control column": (add_column(WIDE, "Blank", "+", 0), TWO_PANELLISTS, "Blank"),
    "control rows": (LONG + "P01,0,1\nP02,blank,0\n", TWO_PANELLISTS, "line 9"),
    "a worksheet of notes": ({"Read me": "Ask Ann\n+ is right", "Data": WIDE}, TWO_PANELLISTS, "Read me"),
    "a worksheet of BETs": ({"Data": WIDE, "Summary": "Judge,Result\nP01,1.73\nP02,5.2"}, TWO_PANELLISTS, "Summary"),
    "the panel": ({"Data": LONG, "Panel": "Name,Age,Smoker\nP01,34,yes\nP02,51,no"}, TWO_PANELLISTS, "Panel"),
    "an empty form": ({"Sheet1": WIDE, "Session 2": "Judge,1,3,9"}, TWO_PANELLISTS, "Session 2"),
    "two pages": ({"Sheet1": FIRST, "Sheet2": SECOND.replace("P01", "P02")}, TWO_PANELLISTS, ""),
    "marks ignored": (add_column(WIDE, "Retest", "+", 0), TWO_PANELLISTS, "Retest", {"ignore": ["retest"]}),
    "a step ignored": (add_column(WIDE, 27, "+", 0), TWO_PANELLISTS, "27", {"ignore": ["27"]}),
    "a column ignored by letter": (add_column(WIDE, "", "+", 0), TWO_PANELLISTS, "E (no", {"ignore": ["column E"]}),
    "dates ignored": (add_column(LONG, "Date", "1/2/26", "3/4/26"), TWO_PANELLISTS, "Date", {"ignore": ["Date"]}),
    "a line ignored": (WIDE + "P03,+,+,+\n", TWO_PANELLISTS, "line 4", {"ignore": ["line 4"]}),
    "a table of BETs below": (LONG + "\npanellist,BET\nP01,1.73\n", TWO_PANELLISTS, "line 10"),
    "rows of codes and logarithms": (WIDE.replace("9\n", "9\nCodes,123,456,789\nlog,0,0.48,0.95\n"), TWO_PANELLISTS, "line 3"),
    "a solvent in a title": ("In citric acid, with 5% ethanol\n" + WIDE, TWO_PANELLISTS, "line 1"),
    "the standard's own table": (ASTM_EXAMPLE, TWO_PANELLISTS, "line 9"),
    "a series in a title": ("Ascending series 3 steps; series 2, 6, 18\n" + WIDE, TWO_PANELLISTS, "line 1"),
    "other chemicals in titles": ("Reference odorant: n-butanol\nWater with 5 g/L tartaric acid\n" + WIDE, TWO_PANELLISTS, "line 2"),
    "a key": (WIDE + "+,correct\n0,incorrect\n", TWO_PANELLISTS, "line 5"),
    "the stock's unit on another worksheet": ({"Data": WIDE, "Recipe": "Stock\n100\nmg/L"}, TWO_PANELLISTS, "Recipe"),
    # Units
    "unit in a title cell": ("Unit:,mg/L\n" + MG_WIDE, IN_MG, ""),
    "unit in words": ("Concentrations in milligrams per litre\n" + MG_WIDE, IN_MG, ""),
    "unit in a footnote": (MG_LONG + "\n* all values in mg L-1\n", IN_MG, ""),
    "unit in the corner": (MG_WIDE.replace("Judge", "Judge / mg/L"), IN_MG, ""),
    "unit alone in the corner": (MG_WIDE.replace("Judge", "(mg/L)"), IN_MG, ""),
    "unit in the upper row": ("Judge,Concentration (mg/L)\n" + MG_WIDE.replace("Judge", ""), IN_MG, ""),
    "units over each step": (",ug/L,mg/L,mg/L\n" + MG_WIDE.replace("0.1", "100"), IN_MG, ""),
    "units under each step": (MG_WIDE.replace("0.1", "100").replace("9\n", "9\n,ug/L,mg/L,mg/L\n"), IN_MG, ""),
    "unit on the first step": (MG_WIDE.replace("0.1", "0.1 mg/L"), IN_MG, ""),
    "unit after the steps": (add_column(MG_WIDE, "mg/L", ""), IN_MG, "mg/L"),
    "unit column of any name": (add_column(MG_LONG, "Einheit", "mg/l"), IN_MG, ""),
    "a date past the header's end": (WIDE.replace("+\n", "+,2026-03-05\n"), TWO_PANELLISTS, ""),
    "unit column with no name": (add_column(MG_WIDE, "", "mg/L"), IN_MG, ""),
    "unit on another worksheet": ({"Info": "Concentrations are in mg/L", "Data": MG_WIDE}, IN_MG, "Info"),
    "--unit over a title": ("Concentrations in mg/L\n" + WIDE, TWO_PANELLISTS, "line 1", {"unit": "µg/L"}),
    "log10 in a header": ("Judge,log10(conc),correct\nP01,0,0\nP01,1,1\n", "P01/1 1:0 10:+", ""),
    "log10 over steps": ("log10 concentration\nJudge,-0.5,0,1\nP01,0,+,+\n", "P01/1 0.3162:0 1:+ 10:+", ""),
    # Sessions
    "sessions in longer titles": (f"Guaiacol test - Session 1\n{FIRST}\nGuaiacol test - Session 2\n{SECOND}", TWO_SESSIONS, "1"),
    "sessions as pairs": (f"Session,2\n{SECOND}Session,1\n{FIRST}", TWO_SESSIONS, ""),
    "sessions under one header": ("Judge,1,3,9\nSession 2\nP01,0,0,+\nSession 1 (morning)\nP01,0,+,+\n", TWO_SESSIONS, ""),
    "session in the corner": (SECOND.replace("Judge", "Session 2") + FIRST.replace("Judge", "Session 1"), TWO_SESSIONS, ""),
    "sessions in words": (f"Second session\n{SECOND}1st session (05/03/2026)\n{FIRST}", TWO_SESSIONS, "left the date"),
    "days with no year": (f"Monday 5 March\n{FIRST}Monday 12 March\n{SECOND}", TWO_SESSIONS, ""),
    "labels in titles": (f"Before training\n{FIRST}After training\n{SECOND}", TWO_SESSIONS, ""),
    "days in titles": (f"Day 0\n{FIRST}Day 7\n{SECOND}", TWO_SESSIONS, ""),
    "dates in titles": (f"12 March 2026\n{SECOND}5 March 2026\n{FIRST}", TWO_SESSIONS, ""),
    "labels as worksheets": ({"Pre": FIRST, "Post": SECOND}, TWO_SESSIONS, ""),
    "dates as worksheets": ({"2026-03-12": SECOND, "2026-03-05": FIRST}, TWO_SESSIONS, ""),
    "plain worksheets": ({"Sheet1": FIRST, "Sheet2": SECOND}, TWO_SESSIONS, ""),
    "labels with numbers": (build_two_series("Session", "Pre1", "Post1"), TWO_SESSIONS, ""),
    "sessions from zero": (build_two_series("Session", "T0", "T1"), TWO_SESSIONS, ""),
    "dates as sessions": (build_two_series("Session", "05.03.2026", "13.03.2026"), TWO_SESSIONS, ""),
    "visits": (build_two_series("Visit", 1, 2), TWO_SESSIONS, ""),
    "days by name": (build_two_series("When", "Monday", "Friday"), TWO_SESSIONS, ""),
    "American dates": (build_two_series("Date", "3/12/2026", "3/13/2026"), TWO_SESSIONS, ""),
    "dates with times": (build_two_series("Tested", "2026-03-05 10:15", "2026-03-06T09:00:00"), TWO_SESSIONS, ""),
    "dates as Excel counts them": (build_two_series("Date", 46086, 46093), TWO_SESSIONS, ""),
    "dates whose header gives the order": (build_two_series("Date (mm/dd/yy)", "02/03/26", "03/02/26"), TWO_SESSIONS, ""),
    "dates resolved by --value": (build_two_series("Date", "2/3/26", "3/2/26"), TWO_SESSIONS, "", {"values": {"2/3/26": "2026-02-03"}}),
    "a date typed once": (add_column(LONG.replace("P02", "P01"), "Date", "5 Mar 26", "", "", "6-Mar-26", "", ""), TWO_SESSIONS, ""),
    "--session over a title": ("Session 1\n" + FIRST, "P01/4 1:0 3:+ 9:+", "line 1", {"session": 4}),
    # People in columns
    "people, with totals": ("Conc,P01,P02,Total\n1,0,0,0\n3,+,0,1\n9,+,+,2\nBET,1.7,5.2\n", TWO_PANELLISTS, "line 5"),
    "people, under a unit": ("mg/L;P01;P02\n0,1;0;0\n0,3;+;0\n0,9;+;+\n", IN_MG, ""),
    "people, with no corner": (",P01,P02\n9,+,+\n3,+,0\n1,0,0\nblank,0,+\n", TWO_PANELLISTS, "line 5"),
    "people before the concentration": ("Step,P02,P01,Conc\n1,0,0,1\n2,0,+,3\n3,+,+,9\n", TWO_PANELLISTS, "Step"),
    "wide digits": (WIDE.replace("3", "３").replace("+", "＋"), TWO_PANELLISTS, ""),
    "a person in two columns": ("Concentration,P01,P01\n1,0,0\n3,1,0\n9,1,1\n", TWO_SESSIONS, ""),
    "a person, by session": ("Session,Conc,P01\n1,1,0\n1,3,1\n1,9,1\n2,1,0\n2,3,0\n2,9,1\n", TWO_SESSIONS, ""),
    # Counts
    "right and wrong": ("Judge,Conc,Correct,Incorrect\nP01,1,1,2\nP01,3,2,0\n", "P01/1 1:0 1:0 1:+ 3:+ 3:+", ""),
    "n": ("Judge,Conc,n_correct,N,% correct\nP01,1,0,2,0\nP01,3,2,2,100\n", "P01/1 1:0 1:0 3:+ 3:+", "%"),
    "wrong of all": ("Judge,Conc,Wrong,No. of trials\nP01,1,2,2\nP01,3,0,2\n", "P01/1 1:0 1:0 3:+ 3:+", ""),
    "out of": ("Judge,Conc,Correct\nP01,1,0/2\nP01,3,2 of 2\n", "P01/1 1:0 1:0 3:+ 3:+", ""),
    # --value
    "inverted marks": (LONG.replace(",0\n", ",x\n").replace(",1\n", ",0\n").replace("x", "1"), TWO_PANELLISTS, "", {"values": {"1": "0", "0": "1"}}),
    "2 for wrong": (WIDE.replace("+", "1").replace(",0", ",2"), TWO_PANELLISTS, "", {"values": {"2": "0"}}),
    "empty for wrong": (WIDE.replace(",0", ","), TWO_PANELLISTS, "", {"values": {"": "0"}}),
    "spilled": (FIRST.replace("0,+", "0,Spilled"), "P01/1 1:0 3:? 9:+", "", {"values": {"spilled": ""}}),
    "numbered samples": (LONG.replace(",3,", ",2,").replace(",9,", ",3,"), TWO_PANELLISTS, "", {"values": {"1": "1", "2": "3", "3": "9"}}),
    "numbered steps": ("Judge,1,2,3,4\nP01,0,1,1,1\n", "P01/1 0.5:0 5:+ 50:+ 500:+", "", {"values": {"1": "0.5", "2": "5", "3": "50", "4": "500"}}),
    "lettered steps": (WIDE.replace("1,3,9", "A,B,C"), TWO_PANELLISTS, "", {"values": {"A": "1", "B": "3", "C": "9"}}),
}  # fmt: skip


@pytest.mark.parametrize("kind", ACCEPTED)
def test_sheet_reads_same_with_and_without_study(study_directory, tmp_path, kind):
    content, trials, ignored_text, *options = ACCEPTED[kind]
    path, options = save_sheet(tmp_path, content), dict(*options)
    result = run_dry_import(study_directory, path, **options)
    assert summarize_trials(result.trials) == trials
    assert ignored_text in " ".join(result.ignored) if ignored_text else result.ignored == []
    if "session" not in options:
        standalone = read_without_study(path, **options)
        scale = {"mg/l": 1000}.get(standalone.trials[0].unit.lower().replace(" l-1", "/l"), 1)
        scale = 1000 if "milligrams" in standalone.trials[0].unit else scale
        assert (
            summarize_trials(trial._replace(concentration=trial.concentration * scale) for trial in standalone.trials)
            == trials
        )


# Each sheet, and the code, the line and some details of its problem.
REJECTED = {
    "a step with a typo": (add_column(WIDE, "2x7", "+", 0), "unused_answer_column", 1, {"column": "2x7"}),
    "a step with no header": (WIDE.replace(",3,", ",,").replace("9", "9,27").replace("+\n", "+,+\n"), "unused_answer_column", 1, {"column": "column C"}),
    "a mark too many": (WIDE + "P03,0,0,+,+\n", "unused_answer_column", 1, {"column": "column E"}),
    "a step in words": (add_column(WIDE, "neat", "+", 0), "unused_answer_column", 1, {"column": "neat"}),
    "a step made a date": (add_column(WIDE, "2026-05-01", "+", 0), "concentration_became_date", 1, {"column": "2026-05-01"}),
    "most steps made dates": ("Judge,1-May,4-May,40.5\nP01,0,+,+\n", "concentration_became_date", 1, {}),
    "steps made counts of days": ("Judge,0.5,45778,40.5\nP01,0,+,+\n", "concentration_became_date", 1, {}),
    "a second header with a typo": (LONG + LONG.replace("correct", "corect"), "unrecognized_header", 8, {}),
    "steps side by side": ("Judge,1,3,9,,10,30,90\nP01,0,+,+,,0,0,+\n", "side_by_side_tables", 1, {}),
    "natural logarithms": (LONG.replace("concentration", "ln(conc)"), "unsupported_logarithm", 1, {}),
    "misses": (add_column(LONG, "Misses", 3, 2, 2, 3, 3, 2), "unused_count_column", 1, {"column": "Misses"}),
    "a second replicate": (add_column(LONG, "Again", 1, 0, 1, 0, 0, 1), "unused_answer_column", 1, {"column": "Again"}),
    "answers above the header": ("P03,0,+,+\n" + WIDE, "answers_above_header", 1, {}),
    "a worksheet with no header": ({"A": WIDE, "More": "P03,0,+,+"}, "unreadable_worksheet", 1, {"worksheet": "More"}),
    "a worksheet of other headers": ({"A": LONG, "B": "who,dose,ok\nP03,1,0\nP03,3,1"}, "unreadable_worksheet", 2, {"worksheet": "B"}),
    "a worksheet of X and O": ({"A": WIDE, "B": "Judge,a,b\nP01,X,O\nP02,O,O"}, "unreadable_worksheet", 2, {"worksheet": "B"}),
    "a worksheet with a typo and words": ({"A": LONG, "B": "Judge,conc,corect\nP03,1,GOOD"}, "unreadable_worksheet", 1, {"worksheet": "B"}),
    "tables side by side": ("Judge,1,3,9,,Wer,1,3,9\nP01,0,+,+,,P02,0,0,+\n", "side_by_side_tables", 1, {"column": "Wer"}),
    "long tables side by side": ("Judge,conc,correct,,Judge,conc,correct\nP01,1,0,,P02,1,1\n", "duplicate_column", 1, {"field": "correct"}),
    "odorants side by side": (",Guaiacol,,,Menthol\nJudge,1,3,9,10,30,90\nP01,0,+,+,0,0,0\n", "side_by_side_tables", 1, {"cell": "Menthol"}),
    "a column that divides a session": (build_two_series("Matrix", "water", "wine"), "column_splits_sessions", 1, {"column": "Matrix"}),
    "a column that divides wide rows": (add_column(FIRST + "P01,0,0,+\n", "Stoff", "A", "B"), "column_splits_sessions", 1, {"column": "Stoff"}),
    "dates of no name": (build_two_series("Jour", "2026-03-05", "2026-03-12"), "unused_date_column", 1, {"column": "Jour"}),
    "day or month": (build_two_series("Date", "03/04/2026", "04/04/2026"), "ambiguous_date", 2, {"cell": "03/04/2026"}),
    "day or month in a title": ("Date: 03.04.2026\n" + WIDE, "ambiguous_date", 1, {"cell": "Date: 03.04.2026"}),
    "no date": (build_two_series("Date", "2026-03-05", "soon"), "invalid_date", 5, {"cell": "soon"}),
    "some rows undated": (build_two_series("Date", "", "2026-03-05"), "missing_date", 2, {}),
    "a title against the date column": ("Date: 2026-01-01\n" + build_two_series("Date", "2026-03-05", "2026-03-12"), "metadata_contradicts_table", 1, {"field": "date"}),
    "a title against the session column": ("Session 3\n" + build_two_series("Session", 1, 2), "metadata_contradicts_table", 1, {"field": "session"}),
    "a title against the worksheet": ({"Session 1": FIRST, "Session 2": "Session 1\n" + SECOND}, "conflicting_metadata", 1, {"field": "session"}),
    "captions under their tables": (f"{FIRST}Session 1\n{SECOND}Session 2\n", "conflicting_metadata", 6, {"cell": "Session 2"}),
    "numbers and labels": (build_two_series("Session", 1, "retest"), "invalid_integer", 5, {"cell": "retest"}),
    "a footnote against the header": (LONG.replace("ion,", "ion (µg/L),") + "Concentrations in mg/L\n", "metadata_contradicts_table", 8, {"field": "unit"}),
    "a unit column against the header": (add_column(LONG.replace("ion,", "ion (µg/L),"), "U", "mg/L"), "conflicting_unit_column", 1, {"cell": "mg/L"}),
    "two units, and steps with none": ("Judge,300 ng/L,0.9,2.7 µg/L\nP01,0,+,+\n", "ambiguous_unit", 2, {}),
    "logarithms of no base": (LONG.replace("concentration", "Conc (log)"), "unsupported_logarithm", 1, {"column": "Conc (log)"}),
    "logarithms named as concentrations": (LONG.replace("concentration", "logc"), "missing_column", 1, {"field": "concentration"}),
    "a count of no name": (add_column(LONG, "n", 3), "unused_count_column", 1, {"column": "n"}),
    "trials that may be numbers": (add_column(LONG, "Trials", 1, 2, 3, 1, 2, 3), "ambiguous_trials_column", 1, {"column": "Trials"}),
    "more right than trials": ("Judge,Conc,Correct,Trials\nP01,1,4,3\n", "inconsistent_counts", 2, {}),
    "counts that disagree": ("Judge,Conc,Correct,Incorrect,Trials\nP01,1,1,1,3\n", "inconsistent_counts", 2, {}),
    "a count with no total": ("Judge,Conc,Correct,Trials\nP01,1,1,\n", "missing_count", 2, {"field": "trials"}),
    "a proportion for a count": ("Judge,Conc,Correct,Trials\nP01,1,0.5,4\n", "invalid_count", 2, {"cell": "0.5"}),
    "a count with no concentration": ("Judge,Conc,Correct,Trials\nP01,,4,9\nP01,3,5,9\n", "invalid_concentration", 2, {"cell": ""}),
    "counts alone": ("Judge,Conc,Correct\nP01,1,4\n", "invalid_mark", 2, {"column": "Correct"}),
    "perhaps dilutions": ("Dilutions of guaiacol\nJudge,64,16,4\nP01,0,+,+\n", "ambiguous_dilutions", 1, {}),
    "a dilution below one": ("Judge,Dilution,Correct\nP01,0.01,1\n", "dilution_below_one", 2, {"cell": "0.01"}),
    "an error for a name": (WIDE.replace("P02", "#REF!"), "spreadsheet_error_value", 3, {"cell": "#REF!"}),
}  # fmt: skip


@pytest.mark.parametrize("kind", REJECTED)
def test_ambiguous_sheet_is_rejected(study_directory, tmp_path, kind):
    content, code, line, details = REJECTED[kind]
    path = save_sheet(tmp_path, content)
    for error in (catch_error(run_dry_import, study_directory, path), catch_error(read_without_study, path)):
        assert isinstance(error, InvalidInputError)
        assert (code, line) in list_problems(error)
        assert get_problem_details(error, code).items() >= details.items()


# Part of the message for each kind of problem, by a key of REJECTED.
WORDING = {
    "a step with a typo": "'2x7' looks like answers",
    "a step with no header": "column C, which",
    "a step in words": "--ignore neat",
    "a step made a date": "made its concentration a date",
    "most steps made dates": "made dates of concentrations",
    "steps made counts of days": "now reads 45778",
    "a second header with a typo": "this header is not understood",
    "steps side by side": "side by side",
    "natural logarithms": "base other than 10",
    "misses": "--column incorrect=Misses",
    "a second replicate": "'Again' looks like more answers",
    "answers above the header": "stands above the header",
    "a worksheet with no header": "--ignore More",
    "a worksheet with a typo and words": "Did you mean corect?",
    "long tables side by side": "side by side",
    "a column that divides a session": "--column odorant=Matrix",
    "dates of no name": "--column date=Jour",
    "day or month": '--value "03/04/2026=2026-04-03"',
    "day or month in a title": "could be 2026-04-03 or 2026-03-04",
    "no date": "'soon' is not a date",
    "some rows undated": "has no date",
    "a title against the session column": '--ignore "line 1"',
    "a title against the worksheet": "elsewhere it is 2",
    "numbers and labels": "'retest' is not a session number",
    "logarithms of no base": "log10_concentration=",
    "logarithms named as concentrations": "no concentration column",
    "a count of no name": "--column trials=n",
    "trials that may be numbers": "--column trial=Trials",
    "more right than trials": "do not add up",
    "a count with no total": "the count of trials is empty",
    "a proportion for a count": "not a count",
    "a count with no concentration": "an empty cell is not",
    "counts alone": "--column trials=HEADER",
    "perhaps dilutions": "--unit dilution",
    "a dilution below one": "below 1",
    "an error for a name": "spreadsheet's error",
}
# The same for other problems, by sheet.
OTHER_WORDING = {
    "Judge,1,2,4,,\nP01,0,+,+,,Session 2\nP02,0,+,+": 'stands beside the table. Put it on a line of its own, above its rows; or if it does not matter, give --ignore "column F"',
    WIDE + "1 = wrong; 0 = correct": "--value 0=1 --value 1=0",
    FIRST + ",2,6,18\nP02,0,0,+": "concentrations of the rows below",
    "Judge,1,3,9\nP01,,+,+\nP02,,,+\nP03,+,,+": '--value "=0"',
    "Judge,100,300,900,2.7 mg/L\nP01,0,0,+,+": "Give the others' unit with --unit",
    "Thresholds (mg/L)\n" + WIDE: "mentions mg/L",
    "Rose oil\n" + WIDE: "--odorant guaiacol",
    "All concentrations x 1000\n" + WIDE: '--ignore "line 1"',
    f"Water\n{FIRST}Red wine\n{SECOND}": "'Red wine' heads more answers of the same people",
    add_column(WIDE, "Odorant", "menthol"): "the study has no odorant 'menthol'",
}  # fmt: skip


@pytest.mark.parametrize(
    ("content", "expected"),
    [*((REJECTED[kind][0], text) for kind, text in WORDING.items()), *OTHER_WORDING.items()],
    ids=[*WORDING, *(f"other-{index}" for index in range(len(OTHER_WORDING)))],
)
def test_problem_wording(run_cli, study_directory, tmp_path, content, expected):
    assert expected in run_cli("ingest", save_sheet(tmp_path, content), "--study", study_directory, "--dry-run").stderr


MENTHOL = "Judge,10,30,90\nP02,0,0,0\n"
OTHER_ODORANT = {
    "bare titles": f"Guaiacol\n{FIRST}\nMenthol\n{MENTHOL}",
    "like titles": f"Menthol in water\n{MENTHOL}\nGuaiacol in water\n{FIRST}",
    "pairs of cells": f"Compound,menthol\n{MENTHOL}Compound,Guaiacol (Sigma)\n{FIRST}",
    "under one header": "Judge,1,3,9\nGuaiacol\nP01,0,+,+\nMenthol\nP02,0,0,0\n",
    "unlike titles": f"Guaiacol\n{FIRST}Detection of vanillin by the panel\n{MENTHOL}",
    "corners": FIRST.replace("Judge", "Guaiacol") + "\n" + MENTHOL.replace("Judge", "Menthol"),
    "worksheets": {"Guaiacol": FIRST, "Menthol": MENTHOL},
    "a column of any name": add_column(WIDE, "Aroma", "Guaiacol", "menthol"),
    "a related compound": f"Odorant: guaiacol\n{FIRST}Odorant: 4-ethyl guaiacol (menthol-free)\n{MENTHOL}",
}


@pytest.mark.parametrize("kind", OTHER_ODORANT)
def test_other_odorant_is_rejected_or_filtered(study_directory, tmp_path, kind):
    path = save_sheet(tmp_path, OTHER_ODORANT[kind])
    assert "unknown_odorant" in get_error_codes(catch_error(run_dry_import, study_directory, path))
    result = run_dry_import(study_directory, path, odorant="guaiacol")
    assert summarize_trials(result.trials) == "P01/1 1:0 3:+ 9:+"
    assert "left 3 trials of" in result.ignored[-1]


def test_unknown_chemical_title_needs_option(study_directory, tmp_path):
    path = save_sheet(tmp_path, "2-Methoxyphenol thresholds\n" + WIDE)
    assert list_problems(catch_error(run_dry_import, study_directory, path)) == [("unknown_odorant_in_title", 1)]
    assert summarize_trials(run_dry_import(study_directory, path, odorant="guaiacol").trials) == TWO_PANELLISTS


@pytest.mark.parametrize("content", [f"Water\n{FIRST}Red wine\n{SECOND}", {"Water": FIRST, "Red wine": SECOND}])
def test_differently_titled_tables_are_not_merged(study_directory, tmp_path, content):
    path = save_sheet(tmp_path, content)
    assert (
        get_problem_details(catch_error(run_dry_import, study_directory, path), "uninterpreted_title")["cell"]
        == "Red wine"
    )
    assert summarize_trials(read_without_study(path).trials) == "Red wine P01/1 1:0 3:0 9:+; Water P01/1 1:0 3:+ 9:+"


@pytest.mark.parametrize(
    "content",
    [
        "Thresholds (mg/L)\n" + WIDE,
        add_column(WIDE, "BET in mg/L", 1.7, 5.2),
        add_column(LONG + "P03,0.003,\n", "Unit", *[""] * 6, "mg/L"),
    ],
)
def test_mentioned_unit_needs_option(study_directory, tmp_path, content):
    path = save_sheet(tmp_path, content)
    assert get_problem_details(catch_error(run_dry_import, study_directory, path), "ambiguous_unit")["unit"] == "mg/L"
    assert summarize_trials(run_dry_import(study_directory, path, unit="µg/L").trials).startswith(TWO_PANELLISTS)
    assert read_without_study(path).trials[0].unit == "mg/L"


@pytest.mark.parametrize(
    "content",
    [
        "Judge,1:1000,1:100,1:10\nP01,0,+,+\n",
        "Dilution,P01\n1000,0\n100,1\n10,1\n",
        "Judge,Dilution factor,Correct\nP01,1/1000,0\nP01,100x,1\nP01,10,1\n",
        "Judge,1000,100,10\nP01,0,+,+\nNumbers are dilution factors.\n",
    ],
)
def test_dilutions_in_each_layout(tmp_path, content):
    trials = read_without_study(save_sheet(tmp_path, content)).trials
    assert (summarize_trials(trials), trials[0].unit) == ("P01/1 0.001:0 0.01:+ 0.1:+", "dilution")


@pytest.mark.parametrize(
    ("header", "values"),
    [("Trial", (2, 3, 1)), ("Serving order", (20, 31, 7)), ("Time", ("11:58", "1:02 pm", "9:40"))],
)
def test_serving_order_is_preserved(create_lab, header, values):
    lab = create_lab(panel="panellist\nP01\n")
    sheet = lab.write_sheet(add_column(LONG[: LONG.index("P02")], header, *values))
    lab.ingest_sheet(sheet)
    assert [(trial.trial, trial.concentration) for trial in lab.get_trials()] == [(1, 9), (2, 1), (3, 3)]
    assert [(trial.trial, trial.concentration) for trial in read_without_study(sheet).trials] == [
        (1, 9),
        (2, 1),
        (3, 3),
    ]


def test_trial_numbers_restart_per_replicate(tmp_path):
    rows = [f"P01,1,{rep},{trial},{3**trial},1" for rep in (2, 1) for trial in (1, 2)]
    trials = read_without_study(save_sheet(tmp_path, "\n".join(["Judge,Session,Rep,Trial,Conc,Correct", *rows]))).trials
    assert [(trial.trial, trial.concentration) for trial in trials] == [(1, 3), (2, 9), (3, 3), (4, 9)]


def test_standalone_reports_absent_and_excluded(tmp_path):
    ignored = read_without_study(save_sheet(tmp_path, add_column(WIDE, "Excluded", 0, 1) + "P03,NA,NA,NA,0\n")).ignored
    assert "no answers, of P03" in ignored[0] and "3 trials that it marks as excluded" in ignored[1]


@pytest.mark.parametrize(
    ("title", "protocol"),
    [("Paired test (2-AFC)", "2-AFC"), ("Protocol: triangle", "triangle"), ("Triangles", "3-AFC")],
)
def test_title_gives_protocol(study_directory, tmp_path, title, protocol):
    assert {
        trial.protocol for trial in run_dry_import(study_directory, save_sheet(tmp_path, f"{title}\n{WIDE}")).trials
    } == {protocol}


def test_unused_option_is_reported(run_cli, tmp_path):
    options = "--value", "Q=1", "--ignore", "Booth", "--json"
    notes = run_cli("astm-baseline", save_sheet(tmp_path, WIDE), *options).json["notes"]
    assert notes == ["--ignore Booth matched nothing.", "--value Q=1 matched nothing."]


VALID = {
    "wide": "Judge,1,3,9,27\nP01,0,+,+,+\nP02,0,0,+,+\nP03,+,0,0,+\n",
    "long": add_column(LONG, "session", 1),
    "people": "Concentration,P01,P02,P03\n1,0,0,1\n3,1,0,0\n9,1,1,0\n27,1,1,1\n",
    "counts": "panellist,concentration,correct,trials\nP01,2,1,3\nP01,6,2,3\nP02,2,0,3\nP02,6,3,3\n",
    "dated": build_two_series("date", "2026-03-05", "2026-03-12"),
}
CORRUPTIONS = [
    *("{}*", "({})", "{}?", "{} ok", "~{}", "{}..", "#{}", "'{}", " {} ", "{}\u00a0", "<{}", "{0}{0}x", "{} (redo)"),
    *("#REF!", "01. Mai", "2-Jan", "?", "see note", "x", "-"),
]
INSERTIONS = ["fine", "7", "+", "0", "mg/L", "menthol", "Session 2", "2026-04-01", "Booth 3", "12.5", "Odorant: x"]


@pytest.mark.parametrize("layout", VALID)
def test_changed_cell_is_never_silent(study_directory, tmp_path, layout):
    """A corruption makes a cell invalid for its column, and an insertion fills an empty cell."""
    rng, outcomes = random.Random(layout), set()
    clean = summarize_trials(run_dry_import(study_directory, save_sheet(tmp_path, VALID[layout])).trials)
    for _ in range(120):
        rows = [[""] * 7, *([*line.split(","), "", "", ""][:7] for line in VALID[layout].splitlines()), [""] * 7]
        line = rng.randrange(len(rows))
        column = rng.randrange(len(rows[line]))
        old = rows[line][column]
        rows[line][column] = new = rng.choice(CORRUPTIONS).format(old) if old else rng.choice(INSERTIONS)
        text = "\n".join(map(",".join, rows))
        try:
            result = run_dry_import(study_directory, save_sheet(tmp_path, text))
        except UserError:
            outcomes.add("rejected")
            continue
        report = " ".join(result.ignored + result.notes)
        is_named = f"line {line + 1}" in report or new.strip() in report or f"{'ABCDEFG'[column]} (no header)" in report
        is_named = is_named or f"column {'ABCDEFG'[column]}" in report
        # What was added must be named even where it changes nothing.
        assert is_named or (old and summarize_trials(result.trials) == clean), text
        outcomes.add("named" if is_named else "same")
    assert outcomes == {"rejected", "named", "same"}
