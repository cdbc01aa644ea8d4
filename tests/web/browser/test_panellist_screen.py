"""The panellist's screen in a browser."""

from unittest.mock import Mock

import pytest
from playwright.sync_api import expect

from planner.errors import StorageError
from tests.support.browser import TABLET, assert_accessible, get_page_url, press_control, send_double_tap
from tests.support.screens import (
    answer_trials,
    build_tray_settings,
    get_tray_code,
    list_outcomes,
    list_stored_outcomes,
    start_tray_session,
)


@pytest.fixture
def start_planned_server(create_lab, start_server):
    """A function that returns a lab with an open plan, and its server. It takes `build_tray_settings`' options."""

    def start_lab_server(**options):
        lab = create_lab(settings=build_tray_settings(**options))
        lab("design")
        return lab, start_server(lab.study_directory)

    return start_lab_server


def open_first_trial(open_device, server, **options):
    page = open_device(server, f"/join/{get_tray_code(server.context)}", **options)
    page.get_by_role("button", name="Start").tap()
    assert_trial_shown(page, 1)
    return page, start_tray_session(server.context)


def assert_trial_shown(page, trial):
    expect(page.locator("[data-screen=trial] h1")).to_contain_text(f"Trial {trial} /")


def get_target_button(page, server, session_id):
    return page.get_by_role("button", name=server.context.sessions.get_trial(session_id).target, exact=True)


def get_confirm_button(page):
    return page.get_by_role("button", name="Confirm")


def test_keyboard_session_on_phone(start_planned_server, open_device):
    lab, server = start_planned_server(trials=2, pause_seconds=1)
    page = open_device(server, "/")
    assert_accessible(page)
    page.keyboard.type(get_tray_code(server.context).lower() + "\n")
    press_control(page, page.locator("[data-screen=ready] button"))
    session_id = start_tray_session(server.context)

    assert_trial_shown(page, 1)
    expect(get_confirm_button(page)).to_be_disabled()
    press_control(page, get_target_button(page, server, session_id))
    assert_accessible(page)
    assert all(button.bounding_box()["width"] >= 90 for button in page.locator("[data-code]").all())
    expect(get_confirm_button(page)).to_be_in_viewport(ratio=1)
    press_control(page, get_confirm_button(page))

    assert_trial_shown(page, 2)
    press_control(page, get_target_button(page, server, session_id))
    press_control(page, page.locator("[aria-pressed=false]").first)
    press_control(page, get_confirm_button(page))
    expect(page.get_by_role("heading")).to_contain_text("You have finished")
    assert list_stored_outcomes(lab, "007") == [True, False]


def test_reload_back_and_double_tap(start_planned_server, open_device):
    _, server = start_planned_server()
    page, session_id = open_first_trial(open_device, server)
    get_target_button(page, server, session_id).tap()
    page.reload()
    expect(get_target_button(page, server, session_id)).to_have_attribute("aria-pressed", "true")
    assert list_outcomes(server.context, session_id) == []

    send_double_tap(get_confirm_button(page))
    assert_trial_shown(page, 2)
    expect(page.locator("[aria-pressed=true]")).to_have_count(0)
    page.goto(get_page_url(server, "/join"))
    answer_trials(server.context, session_id, [False])
    page.go_back()
    assert_trial_shown(page, 3)
    assert list_outcomes(server.context, session_id) == [True, False]


def test_lost_connection(start_planned_server, open_device):
    _, server = start_planned_server(trials=4)
    page, session_id = open_first_trial(open_device, server)
    offline_banner = page.get_by_text("No connection")

    # The request is lost.
    page.context.set_offline(True)
    get_target_button(page, server, session_id).tap()
    get_confirm_button(page).tap()
    expect(offline_banner).to_be_visible()
    assert list_outcomes(server.context, session_id) == []
    page.context.set_offline(False)
    assert_trial_shown(page, 2)
    expect(offline_banner).to_be_hidden()

    # The request is lost, and the page is reloaded before the retry.
    page.route("**/answer", lambda route: route.abort())
    get_target_button(page, server, session_id).tap()
    get_confirm_button(page).tap()
    expect(offline_banner).to_be_visible()
    page.goto("about:blank")
    page.unroute("**/answer")
    page.goto(get_page_url(server, "/"))
    assert_trial_shown(page, 3)

    # The server has recorded the answer, but its reply is lost.
    def drop_reply(route):
        server.context.sessions.record_answer(session_id, 3, route.request.post_data_json["answer"])
        route.abort()

    page.route("**/answer", drop_reply, times=1)
    get_target_button(page, server, session_id).tap()
    get_confirm_button(page).tap()
    assert_trial_shown(page, 4)
    expect(page.get_by_text("not saved")).to_be_hidden()
    assert list_outcomes(server.context, session_id) == [True, True, True]


def test_full_disk_keeps_trial(start_planned_server, open_device, monkeypatch):
    _, server = start_planned_server()
    page, session_id = open_first_trial(open_device, server)
    get_target_button(page, server, session_id).tap()
    with monkeypatch.context() as patch:
        patch.setattr(server.context.sessions, "record_answer", Mock(side_effect=StorageError("Full.", "disk_full")))
        get_confirm_button(page).tap()
        expect(page.get_by_text("That answer was not saved")).to_be_visible()
    get_confirm_button(page).tap()
    assert_trial_shown(page, 2)
    expect(page.get_by_text("That answer was not saved")).to_be_hidden()
    assert list_outcomes(server.context, session_id) == [True]


def test_change_of_tablet(start_planned_server, open_device):
    _, server = start_planned_server()
    phone, session_id = open_first_trial(open_device, server)
    target = get_target_button(phone, server, session_id).inner_text()
    phone.context.set_offline(True)
    phone.locator("[data-code]").filter(has_not_text=target).first.tap()
    get_confirm_button(phone).tap()

    tablet = open_device(server, f"/join/{get_tray_code(server.context)}", viewport=TABLET)
    get_target_button(tablet, server, session_id).tap()
    get_confirm_button(tablet).tap()
    assert_trial_shown(tablet, 2)

    phone.context.set_offline(False)
    expect(phone.get_by_text("That answer was not saved")).to_be_visible()
    assert_trial_shown(phone, 2)
    assert list_outcomes(server.context, session_id) == [True]


def test_rack_at_booth_on_tablet(start_planned_server, open_device):
    _, server = start_planned_server(blocks="live", pause_seconds=60)
    context = server.context
    page = open_device(server, f"/join/{context.access.add_booth('Booth 1').code}", viewport=TABLET)
    expect(page.get_by_text("Please wait for the technician")).to_be_visible()
    session_id = start_tray_session(context, 2)
    context.access.assign_booth("Booth 1", context.sessions.get_progress(session_id).plan_id, 2)
    expect(page.get_by_role("heading")).to_have_text("Zoë")
    assert context.sessions.get_progress(session_id).set_number is None

    page.get_by_role("button", name="Start").tap()
    assert_trial_shown(page, 1)
    expect(page.get_by_text(f"Take set {context.sessions.get_trial(session_id).set_number}")).to_be_visible()
    get_target_button(page, server, session_id).tap()
    get_confirm_button(page).tap()
    seconds = int(page.get_by_role("timer").inner_text())
    assert_accessible(page)
    page.reload()
    expect(page.get_by_role("timer")).not_to_have_text(str(seconds))
    assert 0 < int(page.get_by_role("timer").inner_text()) < seconds
    expect(page.locator("[data-code]")).to_have_count(0)
