"""Planned trays answered on screens, alone and mixed with paper."""

import dataclasses

import pytest

from planner.errors import ConflictError, InvalidInputError, NotFoundError
from planner.services.live_session.views import PanellistState, SessionResult, SessionState
from tests.support.lab import SETTINGS, fill_entry_rows, read_rows
from tests.support.live import TRAY_SETTINGS, FakeClock, answer_trials, get_wrong_code, open_service, run_session


@pytest.fixture
def lab(create_lab):
    lab = create_lab(settings=TRAY_SETTINGS)
    lab.design = lab("design")
    (lab.plan,) = lab.study.plans_by_session.values()
    return lab


@pytest.fixture
def service(lab):
    with open_service(lab) as service:
        yield service


def fill_sheet(lab, *panellists):
    rows = fill_entry_rows(lab.design, lambda row: True)
    return [row if row["panellist"] in panellists else row | {"answer": ""} for row in rows]


def get_error_code(error_type, function, *arguments, **options):
    with pytest.raises(error_type) as caught:
        function(*arguments, **options)
    return caught.value.code


def test_finished_tray_is_stored_as_planned(lab, service):
    tray = next(tray for tray in lab.plan.trays if tray.panellist == "Zoë")
    session_id = run_session(service, "zoë", is_correct=lambda trial: trial.trial != 2)
    trials = lab.get_trials()
    assert [(trial.concentration, trial.target_position) for trial in trials] == list(
        zip(tray.block, tray.target_positions, strict=True)
    )
    assert [trial.correct for trial in trials] == [True, False, True]
    assert {(trial.tray, trial.procedure, trial.response_seconds) for trial in trials} == {(tray.number, "tablet", 0)}
    assert isinstance(service.get_trial(session_id), SessionResult)
    assert not list((lab.study_directory / "live").iterdir())


def test_plan_is_open_until_everyone_finishes(lab, service):
    for name in ("007", "Zoë"):
        run_session(service, name)
        assert lab("status")["next"].startswith("planner serve")
    assert get_error_code(ConflictError, service.start_session, "007") == "no_open_plan"
    session_id = run_session(service, "P03")
    assert lab("status")["open_plans"] == []
    assert service.list_progress().plans == ()
    assert service.start_tray_session(lab.plan.id, service.get_progress(session_id).tray).id == session_id


def test_retry_is_idempotent_and_conflict_is_rejected(lab, service):
    session_id = service.start_session("007").id
    for count in (1, 2):
        trial = answer_trials(service, session_id, count)[-1]
        service.record_answer(session_id, trial.trial, trial.target)
        arguments = session_id, trial.trial, get_wrong_code(trial)
        assert get_error_code(ConflictError, service.record_answer, *arguments) == "response_conflict"
    assert [trial.correct for trial in lab.get_trials()] == [True] * 3


def test_invalid_responses_change_nothing(service):
    session_id = service.start_session("007").id
    assert get_error_code(InvalidInputError, service.record_answer, session_id, 1, "1") == "unknown_code"
    assert get_error_code(ConflictError, service.record_outcome, session_id, 2, True) == "trial_not_current"
    assert get_error_code(NotFoundError, service.get_trial, "../study") == "unknown_session"
    for concentration in (0, -1, float("nan"), float("inf"), 1e9):
        code = get_error_code(
            InvalidInputError, service.record_outcome, session_id, 1, True, concentration=concentration
        )
        assert code == "invalid_concentration"
    assert service.get_progress(session_id).response_count == 0


def test_pause_is_enforced_and_not_timed(create_lab):
    lab, clock = create_lab(settings=SETTINGS + "session: {trials: 2, pause_seconds: 30}\n"), FakeClock()
    lab("design")
    with open_service(lab, clock) as service:
        session_id = run_session(service, "007", 1)
    clock.time += 10
    with open_service(lab, clock) as service:
        assert service.get_trial(session_id).wait_seconds == 20
        assert get_error_code(ConflictError, service.record_outcome, session_id, 2, True) == "pause_not_over"
        clock.time += 24.5
        service.record_outcome(session_id, 2, True)
    assert lab.get_trials()[1].response_seconds == 4.5


def test_panellist_view_has_no_key(service):
    session_id = service.start_session("007").id
    assert service.get_panellist_view(session_id, present=False).state == PanellistState.READY
    view, trial = service.get_panellist_view(session_id), service.get_trial(session_id)
    assert view.codes == trial.codes
    assert not {"target", "concentration", "odorant", "correct", "step"} & dataclasses.asdict(view).keys()


def test_skipped_tray_is_finished(lab, service):
    session_id = service.start_session("007").id
    for trial in (1, 2, 3):
        service.record_outcome(session_id, trial, None)
    assert service.get_trial(session_id).estimate is None
    assert [trial.correct for trial in lab.get_trials()] == [None] * 3


def test_sheet_and_screens_count_once(lab, service):
    run_session(service, "007")
    assert lab.ingest_sheet(fill_sheet(lab, "007", "Zoë"))[:2] == (3, 3)
    assert len(lab.get_trials()) == 6
    assert service.list_progress().plans == ()
    assert get_error_code(ConflictError, service.start_session, "P03") == "no_open_plan"


def test_sheet_with_no_new_answer_closes_plan_until_undone(lab, service):
    run_session(service, "007")
    lab.ingest_sheet(fill_sheet(lab))
    assert lab("status")["open_plans"] == []
    assert len(lab("undo")["reopened"]) == 1
    assert len(lab.get_trials()) == 3
    assert service.start_session("P03").response_count == 0


def test_sheet_overrules_unfinished_session(lab, service):
    session_id = run_session(service, "007", 2, is_correct=lambda trial: trial.trial == 1)
    lab.ingest_sheet(fill_sheet(lab, "007"))
    assert service.get_progress(session_id).state == SessionState.FINISHED
    assert [trial.correct for trial in lab.get_trials()] == [True] * 3
    assert [(row.event_type, row.trial) for row in lab.study.audit_log.rows] == [("retracted", "2")]


def test_session_continued_on_paper_is_merged(lab, service):
    run_session(service, "007", 1)
    lab.ingest_sheet([row | {"answer": ""} if row["trial"] == "1" else row for row in fill_sheet(lab, "007")])
    service.refresh()
    assert [(trial.correct, trial.procedure) for trial in lab.get_trials()] == [
        (True, "tablet"),
        (True, ""),
        (True, ""),
    ]


def test_session_outlives_sheet_of_others(lab, service):
    run_session(service, "007", 1)
    lab.ingest_sheet(fill_sheet(lab, "Zoë"))
    run_session(service, "007")
    assert len(lab.get_trials("007")) == 3


def test_substitute_takes_unanswered_tray(lab, service):
    first = service.start_session("007")
    substitute = service.assign_substitute(lab.plan.id, first.tray, "New", add_panellist=True)
    assert service.start_tray_session(lab.plan.id, first.tray).panellist == "New"
    assert get_error_code(NotFoundError, service.get_trial, first.id) == "unknown_session"
    answer_trials(service, substitute.id, 1)
    assert (
        get_error_code(ConflictError, service.assign_substitute, lab.plan.id, first.tray, "P03") == "tray_already_used"
    )
    lab("erase", "--panellist", "007", "--yes")
    answer_trials(service, substitute.id)
    assert [trial.tray for trial in lab.get_trials("New")] == [first.tray] * 3


def test_close_plan_stores_partial_sessions(lab, service):
    run_session(service, "007", 2)
    service.start_session("Zoë")
    service.close_plan(lab.plan.id)
    status = lab("status")
    assert (status["answers"], status["open_plans"], status["unfinished_sessions"]) == (2, [], [])
    assert get_error_code(ConflictError, service.start_tray_session, lab.plan.id, 3) == "plan_closed"
    assert lab("design")["session"] == 2


def test_status_closes_without_server(lab):
    with open_service(lab) as service:
        run_session(service, "007", 2)
        assert lab.catch_error("status", "--close", "007").code == "study_already_served"
    status = lab("status")
    assert [(item["panellist"], item["responses"]) for item in status["unfinished_sessions"]] == [("007", 2)]
    assert status["answers"] == 0
    assert lab("status", "--close", "007")["answers"] == 2
    assert lab.catch_error("status", "--close", "007").code == "no_unfinished_session"
    assert lab("status", "--close-plan", lab.plan.id)["open_plans"] == []


def test_discarded_session_is_logged(lab, service):
    service.close_session(run_session(service, "007", 2), discard=True)
    assert lab.get_trials() == []
    assert [row.event_type for row in lab.study.audit_log.rows] == ["retracted"] * 2


def test_result_equals_threshold_report(lab, service):
    run_session(service, "Zoë", is_correct=lambda trial: trial.trial == 1)
    estimate = service.get_trial(run_session(service, "007")).estimate
    lab("posterior")
    row = next(
        row for row in read_rows(lab.study_directory / "reports" / "thresholds.csv") if row["panellist"] == "007"
    )
    expected = [float(row[name]) for name in ("threshold", "lower", "upper")]
    assert [estimate.threshold, estimate.lower, estimate.upper] == pytest.approx(expected, rel=0.01)
