"""The JSON interface in the three modes, its errors, and a full disk."""

import errno
import os
import re

import pytest

from tests.support.web import ManualClock, answer_trials, build_settings, get_error, issue_test_plan, start_api_session

TRIAL_KEYS = {"finished", "trial", "concentration", "step", "codes", "target", "wait_seconds"}


@pytest.mark.parametrize(
    ("blocks", "odorant"),
    [("astm", "guaiacol"), ("live", "guaiacol"), ("astm", "butanol")],
    ids=["trays", "rack", "kit"],
)
def test_session_runs_to_stored_result(create_lab, open_app, blocks, odorant):
    lab = create_lab(settings=build_settings(blocks))
    issue_test_plan(lab)
    client = open_app(lab).apparatus
    path = start_api_session(client, "zoë", odorant)
    trial = answer_trials(client, path, 2)
    assert trial.keys() >= TRIAL_KEYS
    assert (trial["finished"], trial["trial"], len(trial["codes"])) == (False, 3, 3)
    assert start_api_session(client, "Zoë", odorant) == path
    assert client.get(f"{path}/trial").json() == trial
    result = answer_trials(client, path)
    assert result["lower"] < result["threshold"] < result["upper"]
    assert result["range"] in ("below", "within", "above")
    assert "staircase_score" not in result
    stored_trials = lab.get_trials("Zoë", odorant)
    assert len(stored_trials) == 8
    assert stored_trials[2].concentration == pytest.approx(trial["concentration"])
    assert stored_trials[2].correct == (trial["step"] < 5)


def test_staircase_has_score(create_lab, open_app):
    client = open_app(create_lab(settings=build_settings("staircase"))).apparatus
    path = start_api_session(client, "Zoë", "butanol")
    assert type(client.get(f"{path}/trial").json()["step"]) is int
    assert answer_trials(client, path, is_correct=lambda trial: trial["step"] <= 8)["staircase_score"] == 8.5
    assert start_api_session(client, "Zoë", "butanol") != path


def test_rack_waits_for_free_set(create_lab, open_app):
    settings = build_settings("live").replace("rest_seconds: 0", "rest_seconds: 45, rack_sets: 10")
    lab, clock = create_lab(settings=settings), ManualClock()
    issue_test_plan(lab)
    client = open_app(lab, clock=clock).apparatus
    answer_trials(client, start_api_session(client, "Zoë"))
    path = start_api_session(client, "P03")
    state = answer_trials(client, path, 2)
    assert (state["waiting"], state["finished"], "target" in state) == (True, False, False)
    clock.seconds += 45
    assert client.get(f"{path}/trial").json()["trial"] == 3


def test_retry_is_idempotent_and_other_answer_conflicts(app, live_lab):
    client = app.apparatus
    path = start_api_session(client, "Zoë")
    first_code, second_code, _ = client.get(f"{path}/trial").json()["codes"]
    for answer in first_code, int(first_code), float(first_code):
        assert client.post(f"{path}/responses", json={"trial": 1, "answer": answer}).status_code == 200
    for body in {"answer": second_code}, {"correct": None}:
        assert get_error(client.post(f"{path}/responses", json={"trial": 1, **body})) == (409, "response_conflict")
    assert get_error(client.post(f"{path}/responses", json={"trial": 5, "correct": True})) == (409, "trial_not_current")
    answer_trials(client, path)
    assert client.post(f"{path}/responses", json={"trial": 1, "answer": first_code}).status_code == 200
    assert [trial.trial for trial in live_lab.get_trials("Zoë")] == list(range(1, 9))


def test_outcomes_and_delivered_concentration_are_stored(app, live_lab):
    path = start_api_session(app.apparatus, "Zoë", "butanol")
    for number, correct in enumerate([True, 0, None, 1.0], 1):
        app.apparatus.get(f"{path}/trial")
        body = {"trial": number, "correct": correct, "concentration": number / 10}
        assert app.apparatus.post(f"{path}/responses", json=body).status_code == 200
    answer_trials(app.apparatus, path)
    trials = live_lab.get_trials("Zoë", "butanol")
    assert [trial.correct for trial in trials[:4]] == [True, False, None, True]
    assert [trial.concentration for trial in trials[:2]] == [0.1, 0.2]


def test_pause_is_enforced(create_lab, open_app):
    clock = ManualClock()
    client = open_app(create_lab(settings=build_settings(pause_seconds=30)), clock=clock).apparatus
    path, body = start_api_session(client, "Zoë", "butanol"), {"trial": 2, "correct": True}
    assert answer_trials(client, path, 1)["wait_seconds"] == 30
    assert get_error(client.post(f"{path}/responses", json=body)) == (409, "pause_not_over")
    clock.seconds += 30
    assert client.post(f"{path}/responses", json=body).status_code == 200


def test_invalid_responses_are_rejected(app):
    client = app.apparatus
    path = start_api_session(client, "Zoë")
    trial = client.get(f"{path}/trial").json()
    bodies_by_code = {
        "invalid_json": [b"{", b"[]", b"\xff", b"[" * 60_000, b"trial=1"],
        "unknown_code": [b'{"trial": 1, "answer": "000"}'],
        "invalid_request": [
            b"",
            b'{"trial": 1}',
            b'{"trial": 1, "answer": null}',
            b'{"trial": 1, "answer": "\\ud800"}',
            b'{"trial": 1, "answer": "1", "correct": true}',
            b'{"trial": true, "correct": true}',
            b'{"trial": 0, "correct": true}',
            b'{"trial": 1.5, "correct": true}',
            b'{"trial": 1, "correct": "false"}',
            b'{"trial": 1, "correct": 2}',
            b'{"trial": 1, "correct": true, "concentraton": 1}',
            *(
                b'{"trial": 1, "correct": true, "concentration": %b}' % text
                for text in (b"0", b"NaN", b"1e999", b"true")
            ),
        ],
    }
    for code, bodies in bodies_by_code.items():
        for body in bodies:
            assert get_error(client.post(f"{path}/responses", content=body)) == (400, code), body[:80]
    assert client.get(f"{path}/trial").json() == trial


def test_unknown_names_and_routes(live_lab, open_app):
    client = open_app(live_lab).apparatus
    for body, expected_error in [
        ({"panellist": "Nobody", "odorant": "butanol"}, (404, "unknown_panellist")),
        ({"panellist": "Zoë", "odorant": "musk"}, (404, "unknown_odorant")),
        ({"panellist": "Zoë", "odorant": "guaiacol"}, (409, "no_open_plan")),
        ({"panellist": 7, "odorant": "butanol"}, (400, "invalid_request")),
    ]:
        assert get_error(client.post("/api/sessions", json=body)) == expected_error
    assert get_error(client.get("/api/sessions/other/trial")) == (404, "unknown_session")
    assert get_error(client.get("/api/other")) == (404, "not_found")
    assert get_error(client.get("/api/sessions")) == (405, "method_not_allowed")


@pytest.mark.parametrize("answered_count", [1, 7], ids=["middle_trial", "last_trial"])
def test_full_disk_rejects_answer(app, live_lab, plan, monkeypatch, answered_count):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    client, tablet = app.apparatus, app.sign_in(app.context.access.issue_tray_codes(plan.id)[1])
    path = start_api_session(client, plan.trays[0].panellist)
    trial = answer_trials(client, path, answered_count)
    body = {"trial": trial["trial"], "answer": trial["target"]}
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", raise_disk_full)
        assert get_error(client.post(f"{path}/responses", json=body)) == (424, "disk_full")
        page = tablet.post("/panellist/answer", data=body | {"session": path.rpartition("/")[2]})
    assert page.status_code == 424
    assert not re.search(f"guaiacol|{re.escape(str(live_lab.study_directory))}", page.text)
    assert client.get(f"{path}/trial").json() == trial
    answer_trials(client, path, is_correct=lambda trial: False)
    assert [stored.correct for stored in live_lab.get_trials()][answered_count:] == [False] * (8 - answered_count)
