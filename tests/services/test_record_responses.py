"""Storing trials without a sheet, as a live session does."""

import datetime
import math

import pytest

from planner.domain.trial import Trial
from planner.errors import InvalidInputError
from planner.services.record_responses import record_responses
from tests.support.lab import fill_entry_rows, read_directory_tree, read_rows
from tests.support.sheets import catch_error, get_error_codes, list_problems


def build_unplanned_trials(panellist="P03", outcomes=(False, True, True)):
    return [
        Trial(panellist, "A", "guaiacol", 1, number, 1.5 * 3**number, "µg/L", "3-AFC", correct)
        for number, correct in enumerate(outcomes, 1)
    ]


def build_tray_trials(plan, tray_index=0):
    """Return the trials of a tray of `plan`, with the answers that `fill_entry_rows` gives by default."""
    tray = plan.trays[tray_index]
    trials = []
    for number, (concentration, target) in enumerate(zip(tray.block, tray.target_positions, strict=True), 1):
        correct = concentration > 10
        chosen = target if correct else 1 + (target == 1)
        trial = Trial(tray.panellist, *plan.key, number, concentration, plan.unit, plan.protocol, correct)
        trials.append(trial._replace(chosen_position=chosen, tray=tray.number, plan_id=plan.id))
    return trials


def get_current_plan(lab):
    (plan,) = lab.study.plans_by_session.values()
    return plan


def get_outcomes(lab, panellist="P03"):
    return [trial.correct for trial in lab.get_trials(panellist)]


def test_trays_are_stored_like_entry_sheet(lab):
    rows, plan = fill_entry_rows(lab("design")), get_current_plan(lab)
    lab.ingest_sheet(rows)
    expected = lab.read_cohort_file()
    lab("undo")
    for index in range(len(plan.trays)):
        assert record_responses(lab.study_directory, build_tray_trials(plan, index)).get_total("added") == 8
    assert lab.read_cohort_file() == expected
    assert lab("status")["open_plans"] == []
    assert lab.ingest_sheet(rows) == (0, 24, 0)


def test_unplanned_session_is_normalized(lab):
    trials = [
        trial._replace(panellist="p03", unit="ng/mL", original_response="right") for trial in build_unplanned_trials()
    ]
    before = datetime.date.today().isoformat()
    record_responses(lab.study_directory, iter(trials))
    stored = lab.get_trials()
    assert [trial._replace(date="") for trial in stored] == build_unplanned_trials()
    assert stored[0].date >= before


def test_repeated_call_changes_nothing(lab):
    record_responses(lab.study_directory, build_unplanned_trials())
    before = read_directory_tree(lab.study_directory)
    result = record_responses(lab.study_directory, build_unplanned_trials())
    assert (result.get_total("added"), result.get_total("unchanged")) == (0, 3)
    assert read_directory_tree(lab.study_directory) == before


def test_dry_run_stores_nothing(lab):
    before = read_directory_tree(lab.study_directory)
    assert record_responses(lab.study_directory, build_unplanned_trials(), dry_run=True).get_total("added") == 3
    assert read_directory_tree(lab.study_directory) == before


def test_undo_reverts_only_last_call(lab):
    record_responses(lab.study_directory, build_unplanned_trials("007"))
    before = lab.read_cohort_file()
    record_responses(lab.study_directory, build_unplanned_trials(), source="tablet 2")
    assert lab("undo")["sheets"] == ["tablet 2"]
    assert lab.read_cohort_file() == before


def test_history_detects_lost_trials(lab):
    record_responses(lab.study_directory, build_unplanned_trials("007"))
    older_copy = lab.read_cohort_file()
    record_responses(lab.study_directory, build_unplanned_trials())
    (lab.study_directory / "cohorts" / "A.csv").write_bytes(older_copy)
    assert "P03" in lab("status")["notes"][0]


def test_different_answer_needs_amend(lab):
    record_responses(lab.study_directory, build_unplanned_trials())
    changed = build_unplanned_trials(outcomes=(False, False, True))
    assert list_problems(catch_error(record_responses, lab.study_directory, changed)) == [("conflicts_with_stored", 2)]
    assert record_responses(lab.study_directory, changed, amend="wrong button").get_total("amended") == 1
    assert get_outcomes(lab) == [False, False, True]
    assert [row["reason"] for row in read_rows(lab.study_directory / "changes.csv")] == ["wrong button"]
    lab("undo")
    assert get_outcomes(lab) == [False, True, True]


@pytest.mark.parametrize("is_undone", [False, True])
def test_amendment_survives_resubmission(lab, is_undone):
    record_responses(lab.study_directory, build_unplanned_trials())
    lab("amend", "--panellist", "P03", "--trial", 2, "--correct", "skipped", "--reason", "spilled")
    if is_undone:
        lab("undo")
    record_responses(lab.study_directory, build_unplanned_trials())
    assert get_outcomes(lab) == [False, None, True]


def test_amended_solutions_apply(lab):
    lab("design")
    plan = get_current_plan(lab)
    lab("amend", "--scale", 0.5, "--reason", "weak stock")
    record_responses(lab.study_directory, build_tray_trials(plan))
    assert [2 * trial.concentration for trial in lab.get_trials()] == plan.trays[0].block


@pytest.mark.parametrize("scope", [("--session", 1), ("--panellist", "P03")], ids=["session", "panellist"])
def test_late_trials_inherit_exclusion(lab, scope):
    record_responses(lab.study_directory, build_unplanned_trials("007"))
    lab("exclude", *scope, "--reason", "fumes")
    record_responses(lab.study_directory, build_unplanned_trials())
    assert get_outcomes(lab) == []
    lab("include", *scope, "--reason", "no fumes")
    assert get_outcomes(lab) == [False, True, True]


@pytest.mark.parametrize(("is_replacement_stored", "expected_session"), [(False, 1), (True, 2)])
def test_replaced_plan_is_stored(lab, is_replacement_stored, expected_session):
    lab("design")
    plan = get_current_plan(lab)
    replacement = lab("design", "--replace")
    if is_replacement_stored:
        lab.ingest_sheet(fill_entry_rows(replacement))
    for index in (0, 1):
        result = record_responses(lab.study_directory, build_tray_trials(plan, index))
        assert [(key.session, counts.added) for key, counts in result.sessions.items()] == [(expected_session, 8)]
    assert sum(trial.plan_id == plan.id for trial in lab.get_trials()) == 16


def test_tray_cannot_be_used_twice(lab):
    lab("design")
    trials = build_tray_trials(get_current_plan(lab))
    record_responses(lab.study_directory, trials)
    error = catch_error(record_responses, lab.study_directory, [trial._replace(panellist="P03") for trial in trials])
    assert get_error_codes(error) == {"tray_already_used"}


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"panellist": "Nobody"}, "unknown_panellist"),
        ({"cohort": "Z"}, "unknown_cohort"),
        ({"odorant": "menthol"}, "unknown_odorant"),
        ({"session": 0}, "invalid_integer"),
        ({"trial": 0}, "invalid_integer"),
        ({"trial": 1}, "duplicate_trial"),
        ({"concentration": math.nan}, "invalid_concentration"),
        ({"concentration": 1e6}, "concentration_out_of_range"),
        ({"unit": "mM"}, "inconvertible_unit"),
        ({"protocol": "duo-trio"}, "unknown_protocol"),
        ({"correct": "yes"}, "invalid_response"),
        ({"date": "2026-02-30"}, "invalid_date"),
        ({"date": "2162-03-05"}, "future_date"),
        ({"target_position": 4}, "invalid_position"),
        ({"target_position": 1, "chosen_position": 2}, "inconsistent_answer"),
        ({"tray": 1}, "unknown_plan"),
    ],
)
def test_invalid_trial_rejects_all(lab, fields, code):
    trials = build_unplanned_trials()
    trials[1] = trials[1]._replace(**fields)
    before = read_directory_tree(lab.study_directory)
    error = catch_error(record_responses, lab.study_directory, trials)
    assert isinstance(error, InvalidInputError)
    assert list_problems(error) == [(code, 2)]
    assert read_directory_tree(lab.study_directory) == before


def test_trials_must_match_plan(lab):
    lab("design")
    trials = build_tray_trials(get_current_plan(lab))
    for index, fields in enumerate([{"tray": 9}, {"plan_id": "other"}, {"trial": 9}, {"concentration": 7.0}]):
        trials[index] = trials[index]._replace(**fields)
    assert list_problems(catch_error(record_responses, lab.study_directory, trials)) == [
        ("unknown_tray", 1),
        ("unknown_plan", 2),
        ("unplanned_trial", 3),
        ("trial_contradicts_plan", 4),
    ]


def test_empty_submission_is_rejected(lab):
    assert catch_error(record_responses, lab.study_directory, []).code == "no_trials"
