"""Sessions that share a rack, and the allocator that decides who has each set."""

from random import Random

import pytest

from planner.services.live_session.rack_allocator import HOLD_TIMEOUT_SECONDS, QUEUE_TIMEOUT_SECONDS, RackAllocator
from planner.services.live_session.views import CurrentTrial, SessionResult, Waiting
from tests.support.lab import SETTINGS
from tests.support.live import RACK_SETTINGS, FakeClock, answer_trials, get_wrong_code, open_service, run_session

REST_SECONDS = 45
TIGHT_RACK = SETTINGS + "session: {blocks: live, trials: 3, pause_seconds: 0}\nbench: {rack_sets: 5}\n"


def request_set(rack, session_id, now, preferences=(1,)):
    return rack.request_set(session_id, preferences, now, rest_seconds=10, pause_seconds=0)


def test_first_waiter_is_served_first():
    rack = RackAllocator({})
    assert [request_set(rack, name, 0) for name in "abc"] == [1, None, None]
    rack.release_set("a", 1)
    assert request_set(rack, "c", 10.9) is None
    assert [request_set(rack, name, 11) for name in "cab"] == [None, None, 1]


def test_waiter_does_not_block_other_sets():
    rack = RackAllocator({})
    assert [request_set(rack, "a", 0), request_set(rack, "b", 0), request_set(rack, "c", 0, [1, 2])] == [1, None, 2]


def test_departed_waiter_loses_reservation():
    rack = RackAllocator({1: 0})
    assert [request_set(rack, "a", 5), request_set(rack, "b", 10)] == [None, None]
    assert request_set(rack, "b", 11 + QUEUE_TIMEOUT_SECONDS) == 1


def test_overdue_set_is_taken_only_if_none_is_free():
    rack, late = RackAllocator({}), HOLD_TIMEOUT_SECONDS + 1
    assert [request_set(rack, "a", 0), request_set(rack, "b", late - 2)] == [1, None]
    rack.release_set("b", late)
    assert [request_set(rack, name, late, [1, 2]) for name in "cd"] == [2, 1]
    assert rack.get_assigned_set("a") is None


def test_rack_rules_hold_across_restarts(create_lab):
    lab, clock, random = create_lab(settings=TIGHT_RACK), FakeClock(), Random(3)
    lab("design")
    service = open_service(lab, clock)
    unfinished = [service.start_session(name).id for name in ("007", "Zoë", "P03")]
    assigned, met, last_use_times, wait_count = {}, {session_id: set() for session_id in unfinished}, {}, 0
    while unfinished:
        clock.time += 7
        if random.random() < 0.3:
            service.close()
            service = open_service(lab, clock)
        trial = service.get_trial(session_id := random.choice(unfinished))
        rested = {number for number in range(1, 6) if clock.time >= last_use_times.get(number, 0) + REST_SECONDS}
        free = rested - set(assigned.values()) - met[session_id]
        if isinstance(trial, SessionResult):
            unfinished.remove(session_id)
        elif isinstance(trial, Waiting):
            wait_count += 1
            # A free set can only be reserved for another waiter.
            assert len(free) <= len(set(unfinished) - assigned.keys() - {session_id})
        elif session_id in assigned:
            assert trial.set_number == assigned.pop(session_id)
            service.record_answer(session_id, trial.trial, trial.target)
            last_use_times[trial.set_number] = clock.time
        else:
            assert trial.set_number in free
            assigned[session_id] = trial.set_number
            met[session_id].add(trial.set_number)
    service.close()
    assert wait_count
    assert {(trial.live_session_id, trial.rack_set) for trial in lab.get_trials()} == {
        (session_id, number) for session_id, numbers in met.items() for number in numbers
    }
    assert lab("status")["open_plans"] == []


def test_rest_of_stored_session_survives_restart(create_lab):
    lab = create_lab(settings=TIGHT_RACK)
    lab("design")
    with open_service(lab) as service:
        run_session(service, "007")
    with open_service(lab) as service:
        session_id = run_session(service, "Zoë")
        assert service.get_progress(session_id).response_count == 2


@pytest.fixture
def lab(create_lab):
    lab = create_lab(settings=RACK_SETTINGS)
    lab("design")
    return lab


def test_sets_follow_answers(lab):
    with open_service(lab) as service:
        right, wrong = (
            answer_trials(service, service.start_session(name).id, is_correct=lambda _, name=name: name == "007")
            for name in ("007", "Zoë")
        )
    assert right[-1].concentration < wrong[-1].concentration


def test_retraction_returns_same_set(lab):
    with open_service(lab) as service:
        session_id = service.start_session("007").id
        (first,) = answer_trials(service, session_id, 1)
        service.get_trial(session_id)
        service.retract_response(session_id, 1)
        assert service.get_trial(session_id) == first


def test_tablet_takes_set_after_pause(create_lab):
    lab, clock = create_lab(settings=RACK_SETTINGS.replace("pause_seconds: 0", "pause_seconds: 30")), FakeClock()
    lab("design")
    with open_service(lab, clock) as service:
        session_id = run_session(service, "007", 1)
        view = service.get_panellist_view(session_id)
        assert (view.set_number, view.wait_seconds, view.retry_seconds) == (None, 30, 30)
        clock.time += 30
        assert service.get_panellist_view(session_id).set_number


def test_erasure_releases_set(lab):
    with open_service(lab) as service:
        assigned = service.get_trial(service.start_session("007").id)
        lab("erase", "--panellist", "007", "--yes")
        trial = service.get_trial(service.start_session("Zoë").id)
        assert isinstance(trial, CurrentTrial)
        assert trial.set_number == assigned.set_number


def test_amend_takes_set_code(lab):
    assert lab("status")["next"].startswith("planner serve")
    with open_service(lab) as service:
        trials = answer_trials(service, service.start_session("007").id)
    lab(
        "amend",
        "--panellist",
        "007",
        "--session",
        1,
        "--trial",
        2,
        "--answer",
        get_wrong_code(trials[1]),
        "--reason",
        "x",
    )
    assert [trial.correct for trial in lab.get_trials()] == [True, False, True]
