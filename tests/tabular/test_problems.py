"""Collecting problems by line into one error."""

import pytest

from planner.errors import InvalidInputError
from planner.tabular.problems import Problem, ProblemCollector


def test_empty_collector_does_not_raise():
    collector = ProblemCollector()
    collector.raise_if_any()
    assert not collector


def test_error_groups_lines_by_cause_and_exposes_problems():
    collector = ProblemCollector()
    for line in (5, 3, 5):
        collector.add_problem("a.csv", line, InvalidInputError("bad cell", "invalid_response", cell="?"), column=2)
    collector.add_problem("a.csv", 0, "Is it the right file?", "missing_header")
    collector.add_problem("b.csv", 2, "no name")
    with pytest.raises(InvalidInputError) as caught:
        collector.raise_if_any()
    assert caught.value.code == "invalid_rows"
    assert caught.value.details["problems"] == [
        Problem("missing_header", "a.csv", 0, "Is it the right file?", {}),
        *(Problem("invalid_response", "a.csv", line, "bad cell.", {"cell": "?", "column": 2}) for line in (3, 5)),
        Problem("", "b.csv", 2, "no name.", {}),
    ]
    assert str(caught.value).splitlines() == [
        "a.csv: Is it the right file?",
        "a.csv: bad cell. See line 3, line 5.",
        "b.csv, line 2: no name.",
        "Nothing was changed.",
    ]
