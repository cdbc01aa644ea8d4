"""The wording of the panellist's screen, and the answers that it rejects."""

import re
from dataclasses import fields
from pathlib import Path

from planner.config.bench import BallotText
from planner.web.panellist_text import DEFAULT_TEXT
from tests.support.screens import (
    build_tray_settings,
    get_open_plan,
    get_tray_code,
    list_outcomes,
    start_tray_session,
)

SCREEN_KEYS = {*DEFAULT_TEXT, "screen_instructions", "question", "pause"}


def open_planned_app(create_lab, open_app, **options):
    lab = create_lab(settings=build_tray_settings(**options))
    lab("design")
    return open_app(lab)


def list_words(response):
    return re.findall(r"[^\W\d]+", re.sub(r"<[^>]*>", " ", response.text))


def test_every_text_is_a_documented_setting():
    assert {field.name for field in fields(BallotText)} - {"sniff", "taste", "name", "date"} == SCREEN_KEYS
    guide = (Path(__file__).parents[2] / "docs" / "live.md").read_text(encoding="utf-8")
    assert [key for key in SCREEN_KEYS if f"`{key}`" not in guide] == []


def test_translation_replaces_every_word(create_lab, open_app):
    ballot = ", ".join(f"{key}: de" for key in SCREEN_KEYS)
    bench = f"{{ballot: {{{ballot}}}}}"
    app = open_planned_app(create_lab, open_app, blocks="live", trials=2, pause_seconds=30, bench=bench)
    tablet, session_id = app.sign_in(get_tray_code(app.context)), start_tray_session(app.context)
    pages = [app.anonymous.get("/panellist"), app.anonymous.post("/join", data={"code": "X"}), tablet.get("/panellist")]
    pages.append(tablet.post("/panellist/start", data={"session": session_id}))
    answer = app.context.sessions.get_trial(session_id).target
    pages.append(tablet.post("/panellist/answer", data={"session": session_id, "trial": 1, "answer": answer}))
    app.context.sessions.close_session(session_id)
    pages.append(tablet.get("/panellist"))

    screens = [screen for page in pages for screen in re.findall(r'data-screen="(\w+)"', page.text)]
    assert screens == ["ready", "trial", "pause", "finished"]
    for page in pages:
        assert set(list_words(page)) == {"de"}
        assert '<html lang="de">' in page.text


def test_ballot_instructions_replace_question(create_lab, open_app):
    app = open_planned_app(create_lab, open_app, bench="{ballot: {sniff: Riechen Sie <bitte>.}}")
    tablet = app.sign_in(get_tray_code(app.context))
    for page in (
        tablet.get("/panellist"),
        tablet.post("/panellist/start", data={"session": start_tray_session(app.context)}),
    ):
        assert "Riechen Sie &lt;bitte&gt;." in page.text
        assert "guess" not in page.text


def test_reassigned_booth_rejects_stale_answer(create_lab, open_app):
    app = open_planned_app(create_lab, open_app)
    context = app.context
    tablet = app.sign_in(context.access.add_booth("Left").code)
    session_ids = [start_tray_session(context, tray) for tray in (1, 2)]
    targets = [context.sessions.get_trial(session_id).target for session_id in session_ids]
    context.access.assign_booth("Left", get_open_plan(context).id, 2)
    for target in targets:
        response = tablet.post("/panellist/answer", data={"session": session_ids[0], "trial": 1, "answer": target})
        assert response.status_code == 409
    assert [list_outcomes(context, session_id) for session_id in session_ids] == [[], []]
