"""Sessions with a kit: adaptive trials, the staircase, results and taking back an answer."""

import pytest

from planner.design.live_trial import MIN_ANSWERS_BEFORE_STOP
from planner.errors import ConflictError, InvalidInputError, NotFoundError
from tests.support.lab import read_rows
from tests.support.live import KIT_ODORANT, KIT_SETTINGS, answer_trials, open_service, run_session


def create_kit_lab(create_lab, rules):
    return create_lab(settings=f"{KIT_ODORANT}session: {{pause_seconds: 0, {rules}}}\n")


@pytest.fixture
def lab(create_lab):
    return create_lab(settings=KIT_SETTINGS)


@pytest.mark.parametrize(
    "prior", ["", ", prior: {day_to_day_sd: 0, off_days: 0, change: 0}"], ids=["default", "steady"]
)
def test_result_is_threshold_of_day(create_lab, prior):
    lab = create_lab(settings=KIT_ODORANT.replace("sticks", f"sticks{prior}") + "session: {pause_seconds: 0}\n")
    with open_service(lab) as service:
        first = service.get_trial(run_session(service, "007", is_correct=lambda trial: trial.step <= 9))
        session_id = run_session(service, "007", is_correct=lambda trial: trial.step <= 4)
        assert service.list_earlier_results(session_id)[0].estimate.threshold_step == pytest.approx(
            first.estimate.threshold_step
        )
        assert 8.5 < first.estimate.threshold_step < 10.5
        assert prior or service.get_trial(session_id).estimate.threshold_step < 6


@pytest.mark.parametrize(("is_correct", "expected_range"), [(False, "above"), (True, "below")])
def test_threshold_beyond_kit_is_reported(create_lab, is_correct, expected_range):
    with open_service(create_kit_lab(create_lab, "trials: 12")) as service:
        session_id = run_session(service, "007", is_correct=lambda trial: is_correct)
        assert service.get_trial(session_id).estimate.range == expected_range


def test_first_session_needs_a_unicode_panel(lab):
    (lab.study_directory / "panel.csv").write_bytes("panellist,cohort\nŁukasz,A\n".encode("cp1250"))
    with open_service(lab) as service:
        service.start_session("P09", add_panellist=True)
        for name, code in (("£ukasz", "unverified_name"), ("Zoë", "unverified_panel_file")):
            with pytest.raises(InvalidInputError) as raised:
                service.start_session(name, add_panellist=True)
            assert raised.value.code == code


def test_sessions_are_numbered_per_person_and_use_history(create_lab):
    lab = create_kit_lab(create_lab, "trials: 12")
    with open_service(lab) as service:
        first_step = service.get_trial(service.start_session("007").id).step
        run_session(service, "007", is_correct=lambda trial: trial.step <= 13)
        second = service.start_session("007")
        assert (second.session, service.start_session("P03").session) == (2, 1)
        assert service.get_trial(second.id).step >= first_step + 2
        assert [(visit.session, len(visit.trials)) for visit in service.list_earlier_results(second.id)] == [(1, 12)]
        assert [item.panellist for item in service.list_progress().finished_today] == ["007"]


def test_staircase_example(create_lab):
    lab = create_kit_lab(create_lab, "blocks: staircase, trials: 3, stop_ratio: 1000")
    sequence = "16- 14- 12+ 12- 10- 8+ 8+ 9+ 9+ 10- 9+ 9+ 10- 9- 8+ 8+ 9- 8+ 8+".split()  # noqa: SIM905
    with open_service(lab) as service:
        session_id = service.start_session("007").id
        service.record_outcome(session_id, 1, None)
        trials = answer_trials(service, session_id, is_correct=lambda trial: sequence[trial.trial - 2][-1] == "+")
        assert [trial.step for trial in trials] == [int(item[:-1]) for item in sequence]
        assert service.get_trial(session_id).staircase_score == 8.75
        assert len({trial.target for trial in trials}) == 3


def test_stop_ratio_ends_session(create_lab):
    lab = create_kit_lab(create_lab, "trials: 40, stop_ratio: 10")
    with open_service(lab) as service:
        result = service.get_trial(run_session(service, "007", is_correct=lambda trial: trial.step <= 8))
    assert MIN_ANSWERS_BEFORE_STOP <= len(result.trials) < 40
    assert result.estimate.upper / result.estimate.lower <= 10


def test_delivered_concentration_is_stored(lab):
    with open_service(lab) as service:
        session_id = service.start_session("007").id
        planned = service.get_trial(session_id).concentration
        for _ in range(2):
            service.record_outcome(session_id, 1, True, concentration=planned * 1.25)
        with pytest.raises(ConflictError):
            service.record_outcome(session_id, 1, True, concentration=planned * 1.5)
        answer_trials(service, session_id)
    trial = lab.get_trials()[0]
    assert (trial.concentration, trial.nominal_concentration) == (planned * 1.25, planned)


def test_new_person_is_added_on_request(create_lab):
    lab = create_lab(settings=KIT_SETTINGS, panel="panellist,cohort\n")
    assert lab("status")["next"].startswith("planner serve")
    with open_service(lab) as service:
        with pytest.raises(NotFoundError):
            service.start_session("Ann")
        with pytest.raises(InvalidInputError):
            service.start_session(" ", add_panellist=True)
        assert (
            service.start_session("Ann", add_panellist=True).id == service.start_session("ann", add_panellist=True).id
        )
    assert lab.study.cohort_by_panellist == {"Ann": "A"}


@pytest.mark.parametrize("count", [2, 4], ids=["unfinished", "stored"])
def test_retraction_is_logged_once(lab, count):
    with open_service(lab) as service:
        session_id = service.start_session("007").id
        last = answer_trials(service, session_id, count)[-1]
        for _ in range(2):
            service.retract_response(session_id, count)
        assert lab.get_trials() == []
        current = service.get_trial(session_id)
        assert (current.trial, current.step, current.target) == (count, last.step, last.target)
        answer_trials(service, session_id, is_correct=lambda trial: trial.trial != count)
    assert [trial.trial for trial in lab.get_trials() if not trial.correct] == [count]
    (row,) = read_rows(lab.study_directory / "changes.csv")
    assert (row["field"], row["trial"], row["old"]) == ("retracted", str(count), f"glass {last.target}")
    assert lab("undo")["earlier"] == 0


def test_amended_session_is_not_reopened(lab):
    with open_service(lab) as service:
        session_id = run_session(service, "007")
        lab("amend", "--panellist", "007", "--session", 1, "--trial", 1, "--correct", 0, "--reason", "slip")
        with pytest.raises(ConflictError) as caught:
            service.retract_response(session_id, 4)
        assert caught.value.code == "session_finished"
        assert [trial.correct for trial in service.get_trial(session_id).trials] == [False, True, True, True]


def test_number_taken_by_sheet_is_not_reused(lab):
    with open_service(lab) as service:
        session_id = run_session(service, "007", 2)
        lab.ingest_sheet("panellist,session,trial,concentration,correct\n007,1,1,0.5,0\n")
        answer_trials(service, session_id)
    assert [trial.session for trial in lab.study.trials] == [1, 2, 2, 2, 2]
