"""What a panellist receives is the same, byte for byte, whatever the key, the concentrations and the odorant."""

import re
import shutil
from dataclasses import replace
from random import Random

import pytest

from planner.storage.plan_file import PLAN_FILE, serialize_plan
from tests.support.web import ManualClock, build_settings, issue_test_plan


def copy_with_other_key(lab, plan, create_lab):
    """Return a copy of `lab` in which each odd sample is one position further on, and the odorant has another name."""
    other_lab = create_lab()
    shutil.copytree(lab.study_directory, other_lab.study_directory, dirs_exist_ok=True)
    trays = [
        tray._replace(target_positions=[position % 3 + 1 for position in tray.target_positions], block=tray.block[::-1])
        for tray in plan.trays
    ]
    rack_sets = [item._replace(target_position=item.target_position % 3 + 1) for item in plan.rack_sets]
    plan_path = other_lab.study.get_plan_directory(plan) / PLAN_FILE
    plan_path.write_bytes(serialize_plan(replace(plan, trays=trays, rack_sets=rack_sets)))
    other_lab("rename", "--odorant", "guaiacol", "--to", "vanillin")
    return other_lab


def record_transcript(lab, plan, open_app):
    """Sit the first tray with every kind of mistake. Return all that was received, and each answer's correctness."""
    clock = ManualClock()
    app = open_app(lab, clock=clock, random=Random(0))
    client, responses = app.sign_in(app.context.access.issue_tray_codes(plan.id)[1]), []

    def post_form(path, **fields):
        responses.append(client.post(f"/panellist/{path}", data={"session": session_id, **fields}))
        return responses[-1]

    responses.append(client.get("/panellist"))
    session_id = app.context.sessions.start_tray_session(plan.id, 1).id
    other_session_id = app.context.sessions.start_tray_session(plan.id, 2).id
    post_form("start")
    for number in range(1, plan.trial_count + 1):
        responses.append(client.get("/panellist"))
        codes = re.findall(r'data-code="(\d+)"', responses[-1].text)
        # A rack's next set follows from correctness, so there it is the same under both keys, and the answer differs.
        answer = app.context.sessions.get_trial(session_id).target if plan.has_rack else codes[0]
        assert post_form("answer", trial=number, answer="000").status_code == 400
        assert post_form("answer", trial=number + 1, answer=answer).status_code == 409
        assert post_form("answer", trial=number, answer=answer, session=other_session_id).status_code == 409
        assert post_form("answer", trial=number, answer=answer).status_code == 200
        assert post_form("answer", trial=number, answer=answer).status_code == 200
        assert post_form("answer", trial=number, answer=codes[codes.index(answer) - 1]).status_code == 409
        clock.seconds += 30
    assert 'data-screen="finished"' in responses[-2].text
    messages = [message for response in responses for message in [*response.history, response]]
    transcript = [f"{message.status_code} {message.headers.items()} {message.text}" for message in messages]
    correctness = [trial.correct for trial in app.context.sessions.list_responses(session_id)]
    return [text.replace(session_id, "ID") for text in transcript], correctness


@pytest.mark.parametrize("blocks", ["astm", "live"], ids=["trays", "rack"])
def test_responses_do_not_depend_on_key(create_lab, open_app, blocks):
    lab = create_lab(settings=build_settings(blocks, pause_seconds=30))
    plan = issue_test_plan(lab)
    # The first code is right in trial 1, so that the two keys differ in correctness.
    first_tray = plan.trays[0]
    if not plan.has_rack:
        first_tray.target_positions[0] = 1
        (lab.study.get_plan_directory(plan) / PLAN_FILE).write_bytes(serialize_plan(plan))
    other_lab = copy_with_other_key(lab, plan, create_lab)
    transcript, correctness = record_transcript(lab, plan, open_app)
    other_transcript, other_correctness = record_transcript(other_lab, plan, open_app)
    assert (correctness == other_correctness) == plan.has_rack
    assert transcript == other_transcript
    forbidden_texts = ["guaiacol", "µg/L", *(f">{tray.panellist}<" for tray in plan.trays[1:])]
    assert [text for text in forbidden_texts if text in "".join(transcript)] == []
