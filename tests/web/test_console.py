"""The console's actions, through its forms."""

import re
from html import unescape

import pytest

from tests.support.screens import (
    answer_trials,
    build_tray_settings,
    get_open_plan,
    get_tray_code,
    list_outcomes,
    list_stored_outcomes,
    start_tray_session,
)


@pytest.fixture
def lab(create_lab):
    return create_lab(settings=build_tray_settings())


@pytest.fixture
def app(lab, open_app):
    """The application of `lab`, with an open plan whose page is at `plan_path`."""
    app = open_app(lab)
    app.plan_path = app.technician.post("/console/plans", data={"cohort": "A", "odorant": "guaiacol"}).url.path
    return app


def list_notices(response, level):
    return [unescape(text) for text in re.findall(rf'class="notice {level} screen-only"[^>]*>([^<]*)', response.text)]


def list_tray_holders(app):
    return [tray.panellist for tray in app.context.sessions.list_progress().plans[0].trays]


def test_planning_twice_issues_one_plan(app, lab):
    response = app.technician.post("/console/plans", data={"cohort": "A", "odorant": "guaiacol"})
    assert response.url.path == app.plan_path
    assert len(lab.study.plans_by_directory) == 1
    assert "Plan session" not in app.technician.get("/console").text


def test_joint_plan_and_make_up(create_lab, open_app):
    lab = create_lab(settings=build_tray_settings(), panel="panellist,cohort\nA1,A\nB1,B\nC1,C\nC2,C\n")
    technician = open_app(lab).technician
    for fields in ({"cohort": ["A", "B"]}, {"panellist": "C2"}):
        assert "bench.html" in technician.post("/console/plans", data={"odorant": "guaiacol", **fields}).text
    plans = {plan.cohort: plan for plan in lab.study.plans_by_directory.values()}
    assert plans["A"].joint_plan_ids == [plans["A"].id, plans["B"].id]
    assert [tray.panellist for tray in plans["C"].trays] == ["C2"]


def test_pack_links_open(app):
    urls = re.findall(r'href="(/files/[^"]+)"', app.technician.get(app.plan_path).text)
    assert [url.rpartition("/")[2] for url in urls] == ["bench.html", "labels.html", "ballots.html"]
    assert all(app.technician.get(url).status_code == 200 for url in urls)


def test_cards_sign_in_and_omit_odorant(app):
    page = app.technician.get(f"{app.plan_path}/cards?tray=2").text
    printed = page.partition('class="tray-cards"')[2] + re.search("<title>.*?</title>", page)[0]
    (code,) = re.findall(r'class="short-code">([^<]+)', printed)
    assert "guaiacol" not in printed
    assert "Zoë" in app.sign_in(code).get("/panellist").text


def test_repeated_skip_skips_one_trial(app):
    for _ in range(2):
        assert list_notices(app.technician.post(f"{app.plan_path}/trays/1/skip", data={"trial": 1}), "success")
    assert list_outcomes(app.context, start_tray_session(app.context)) == [None]


def test_skip_of_answered_trial_is_rejected(app):
    session_id = start_tray_session(app.context)
    answer_trials(app.context, session_id, [True])
    assert list_notices(app.technician.post(f"{app.plan_path}/trays/1/skip", data={"trial": 1}), "error")
    assert list_outcomes(app.context, session_id) == [True]


def test_new_substitute_takes_tray(app, lab):
    tablet = app.sign_in(get_tray_code(app.context))
    tablet.get("/panellist")
    app.technician.post(f"{app.plan_path}/trays/1/substitute", data={"panellist": "<i>Sub", "is_new": "true"})
    assert "&lt;i&gt;Sub" in tablet.get("/panellist").text
    answer_trials(app.context, start_tray_session(app.context), [True, False, True])
    assert list_stored_outcomes(lab, "<i>Sub") == [True, False, True]


def test_misspelt_name_adds_nobody(app, lab):
    response = app.technician.post(f"{app.plan_path}/walk-ins", data={"panellist": "P033"})
    assert "Did you mean P03?" in list_notices(response, "error")[0]
    assert len(lab.study.cohort_by_panellist) == len(list_tray_holders(app)) == 3
    assert not list_notices(app.technician.get(response.url), "error")


def test_walk_in_after_someone_finished(app):
    answer_trials(app.context, start_tray_session(app.context), [True] * 3)
    for _ in range(2):
        response = app.technician.post(f"{app.plan_path}/walk-ins", data={"panellist": "Late", "is_new": "true"})
    assert list_tray_holders(app) == ["007", "Zoë", "P03", "Late"]
    assert "walk-in-1/bench.html" in response.text
    assert "Late" in app.sign_in(get_tray_code(app.context, 4)).get("/panellist").text


def test_closing_tray_stores_its_answers(app, lab):
    answer_trials(app.context, start_tray_session(app.context), [False])
    app.technician.post(f"{app.plan_path}/trays/1/close")
    assert [outcome for outcome in list_stored_outcomes(lab, "007") if outcome is not None] == [False]
    assert get_open_plan(app.context)


def test_closed_plan_takes_no_walk_in(app, lab):
    answer_trials(app.context, start_tray_session(app.context), [True])
    assert "This session is closed" in app.technician.post(f"{app.plan_path}/close").text
    response = app.technician.post(f"{app.plan_path}/walk-ins", data={"panellist": "Late", "is_new": "true"})
    assert list_notices(response, "error")
    assert "Late" not in lab.study.cohort_by_panellist
    assert "Plan session" in app.technician.get("/console").text


def test_booth_follows_assignment(app):
    technician, booth = app.technician, {"booth": "Left"}
    technician.post("/console/booths", data=booth)
    tablet = app.sign_in(app.context.access.list_booths()[0].code)
    technician.post(f"{app.plan_path}/trays/2/booth", data=booth)
    assert "Zoë" in tablet.get("/panellist").text
    technician.post("/console/booths/assign", data=booth | {"tray": f"{get_open_plan(app.context).id}/3"})
    assert "P03" in tablet.get("/panellist").text
    technician.post("/console/booths/release", data=booth)
    assert "wait for the technician" in tablet.get("/panellist").text
    technician.post("/console/booths/remove", data=booth)
    assert tablet.get("/panellist").status_code == 401


@pytest.mark.parametrize(("kind", "file_name"), [("thresholds", "thresholds.html"), ("e679", "astm-baseline.html")])
def test_report_is_written_and_opened(lab, open_app, kind, file_name):
    lab.run_session()
    technician = open_app(lab).technician
    response = technician.post("/console/reports", data={"kind": kind})
    assert response.content == (lab.study_directory / "reports" / file_name).read_bytes()
    assert file_name in technician.get("/console/reports").text


@pytest.mark.parametrize("path", ["/console/plans/NONE", "/console/plans/NONE/cards", "{plan}/trays/9"])
def test_unknown_plan_or_tray(app, path):
    assert app.technician.get(path.format(plan=app.plan_path)).status_code == 404
