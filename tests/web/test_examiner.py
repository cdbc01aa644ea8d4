"""The examiner's screen: the order of presentation, and the result page."""

import re

import pytest

from tests.support.screens import answer_trials, build_kit_settings, list_outcomes, list_stored_outcomes


def start_session(app, panellist="Zoë"):
    response = app.technician.post("/examiner/sessions", data={"panellist": panellist, "odorant": "butanol"})
    return response.url.path.rpartition("/")[2]


def get_text(app, session_id):
    return " ".join(re.sub(r"<[^>]*>", " ", app.technician.get(f"/examiner/sessions/{session_id}").text).split())


def test_triangle_shows_which_pens_hold_odorant(create_lab, open_app):
    app = open_app(create_lab(settings=build_kit_settings(trials=24) + "protocol: triangle\n"))
    session_id, orders = start_session(app), set()
    for _ in range(24):
        trial = app.context.sessions.get_trial(session_id)
        pen = f"Pen {trial.step:g}"
        odd, other = ("Blank", pen) if trial.odd_is_blank else (pen, "Blank")
        expected = " ".join(f"{index} {odd if index == trial.target_position else other}" for index in (1, 2, 3))
        assert expected in get_text(app, session_id)
        orders.add(trial.odd_is_blank)
        answer_trials(app.context, session_id, [True])
    assert orders == {True, False}


def test_result_has_threshold_and_earlier_visit(create_lab, open_app):
    app = open_app(create_lab(settings=build_kit_settings(trials=8)))
    sessions = app.context.sessions
    for weakest_detected_step in (6, 9):
        session_id = start_session(app)
        for _ in range(8):
            answer_trials(app.context, session_id, [sessions.get_trial(session_id).step <= weakest_detected_step])
        result = sessions.get_trial(session_id)
    text = get_text(app, session_id)
    (earlier,) = sessions.list_earlier_results(session_id)
    estimate = result.estimate
    assert f"Threshold in steps {estimate.threshold_step:.1f} 95% interval: {estimate.lower_step:.1f} to" in text
    assert f"1 {earlier.date} {earlier.estimate.threshold_step:.1f}" in text.partition("Earlier visits")[2]


@pytest.mark.parametrize(("correct", "expected"), [(False, "&lt; 1"), (True, "&gt; 16")])
def test_threshold_beyond_kit_is_a_bound(create_lab, open_app, correct, expected):
    app = open_app(create_lab(settings=build_kit_settings(trials=12)))
    session_id = start_session(app)
    answer_trials(app.context, session_id, [correct] * 12)
    assert f"Threshold in steps {expected}" in get_text(app, session_id)


def test_staircase_score(create_lab, open_app):
    app = open_app(create_lab(settings=build_kit_settings(blocks="staircase")))
    sessions, session_id = app.context.sessions, start_session(app)
    while step := getattr(sessions.get_trial(session_id), "step", None):
        answer_trials(app.context, session_id, [step <= 8])
    assert f"Staircase score {sessions.get_trial(session_id).staircase_score:.2f}" in get_text(app, session_id)


def test_skip_retract_and_close(create_lab, open_app):
    lab = create_lab(settings=build_kit_settings(trials=6))
    app = open_app(lab)
    session_id = start_session(app)
    answer_trials(app.context, session_id, [True, False])
    for action in ("retract", "retract", "skip", "skip"):
        assert app.technician.post(f"/examiner/sessions/{session_id}/{action}", data={"trial": 2}).status_code == 200
    assert list_outcomes(app.context, session_id) == [True, None]
    assert start_session(app, "zoë") == session_id
    assert "Threshold in steps" in app.technician.post(f"/examiner/sessions/{session_id}/close").text
    assert list_stored_outcomes(lab, "Zoë") == [True, None]


def test_cancelled_session_is_discarded(create_lab, open_app):
    app = open_app(create_lab(settings=build_kit_settings()))
    assert app.technician.post(f"/examiner/sessions/{start_session(app)}/close").url.path == "/examiner"
    assert app.context.sessions.list_progress().sessions == ()
