"""The session numbers that labels get when someone missed a visit, or the sheet is sorted."""

import pytest


@pytest.mark.parametrize(
    ("visits", "expected"),
    [
        ({"P03": "1,2", "P09": "0,1,2"}, "0,1,2"),
        ({"P03": "week 12,week 4", "P09": "week 0"}, "week 0,week 4,week 12"),
        ({"P03": "day 7,day -7,day -14"}, "day -14,day -7,day 7"),
        ({"P03": "pre,post", "P09": "pre,mid,post"}, "pre,mid,post"),
        ({"P03": "week 4", "P09": "baseline,Week 4"}, "baseline,week 4"),
        ({"P03": "wine,water", "P09": "water,wine"}, "wine,water"),
    ],
    ids=["from_zero", "numbered", "negative", "missed_middle", "missed_first", "counterbalanced"],
)
def test_labels_are_numbered_in_order(lab, visits, expected):
    rows = [f"{name},{label},1.5,0" for name, labels in visits.items() for label in labels.split(",")]
    lab.ingest_sheet("\n".join(["panellist,session,concentration,correct", *rows]), "--add-panellists", "--cohort", "A")
    sessions = {(trial.session, trial.session_label.lower()) for trial in lab.get_trials()}
    assert sessions == set(enumerate(expected.split(","), 1))


def test_dates_order_labels(lab):
    header = "panellist,session,date,concentration,correct"
    lab.ingest_sheet(f"{header}\nP03,After,2026-03-20,1.5,1\nP03,Before,2026-03-13,1.5,0\n")
    assert {trial.session_label: trial.session for trial in lab.get_trials()} == {"Before": 1, "After": 2}
