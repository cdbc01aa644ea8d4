"""The console and the examiner's screen in a browser."""

from playwright.sync_api import expect

from tests.support.browser import (
    PHONE,
    TABLET,
    assert_accessible,
    focus_control,
    press_control,
    send_double_tap,
)
from tests.support.screens import (
    answer_trials,
    build_kit_settings,
    build_tray_settings,
    list_outcomes,
    list_stored_outcomes,
    start_tray_session,
)


def assert_trial_shown(page, trial):
    expect(page.locator("[data-screen=trial] h2")).to_contain_text(f"Trial {trial} of")


def test_console_with_keyboard(create_lab, start_server, open_device):
    lab = create_lab(settings=build_tray_settings())
    server = start_server(lab.study_directory)
    page = open_device(server, f"/?token={server.token}", viewport=TABLET)
    assert_accessible(page)
    press_control(page, page.get_by_role("button", name="Plan session"))
    row = page.get_by_role("listitem").filter(has_text="Zoë")
    expect(row).to_contain_text("Not started")

    # Progress arrives without a reload, and keeps the focus where it is.
    focus_control(page, row.get_by_role("link"))
    session_id = start_tray_session(server.context, 2)
    answer_trials(server.context, session_id, [True])
    expect(row).to_contain_text("1 of 3 trials")
    expect(row.get_by_role("link")).to_be_focused()
    page.set_viewport_size(PHONE)
    assert_accessible(page)

    page.keyboard.press("Enter")
    press_control(page, page.get_by_text("Skip trial 2…"))
    assert_accessible(page)
    press_control(page, page.get_by_role("button", name="Skip trial 2"))
    expect(page.get_by_role("status")).to_contain_text("Trial 2 is skipped")
    page.reload()
    assert list_outcomes(server.context, session_id) == [True, None]

    press_control(page, page.get_by_text("Close it for everyone…"))
    press_control(page, page.get_by_role("button", name="Close for everyone"))
    expect(page.get_by_role("heading", name="This session is closed")).to_be_visible()
    assert list_stored_outcomes(lab, "Zoë")[:2] == [True, None]

    press_control(page, page.get_by_role("link", name="Booths"))
    press_control(page, page.get_by_role("button", name="Add booth"))
    expect(page.get_by_role("heading", name="Booth 1")).to_be_visible()
    assert_accessible(page)


def test_examiner_with_keyboard(create_lab, start_server, open_device):
    lab = create_lab(settings=build_kit_settings())
    server = start_server(lab.study_directory)
    sessions = server.context.sessions
    page = open_device(server, f"/?token={server.token}", viewport=TABLET)
    press_control(page, page.get_by_role("link", name="Test someone"))
    focus_control(page, page.get_by_label("Name or ID"))
    page.keyboard.type("<b>New")
    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    press_control(page, page.get_by_role("button", name="Start"))
    assert_trial_shown(page, 1)
    assert_accessible(page)
    session_id = page.url.rpartition("/")[2]

    trial = sessions.get_trial(session_id)
    expect(page.locator(".presentation button").nth(trial.target_position - 1)).to_contain_text(f"Pen {trial.step:g}")
    page.keyboard.press(str(trial.target_position % 3 + 1))
    assert_trial_shown(page, 2)
    assert list_outcomes(server.context, session_id) == [False]
    press_control(page, page.get_by_role("button", name="Take back trial 1"))

    for number in (1, 2, 3):
        assert_trial_shown(page, number)
        page.keyboard.press(sessions.get_trial(session_id).target)
    expect(page.get_by_role("heading", name="Threshold in steps")).to_be_visible()
    expect(page.get_by_role("heading", level=1)).to_have_text("<b>New")
    assert list_stored_outcomes(lab, "<b>New") == [True, True, True]
    page.set_viewport_size(PHONE)
    assert_accessible(page)
    assert page.pdf(format="Letter").count(b"/Type /Page\n") == 1


def test_examiner_double_tap_and_lost_connection(create_lab, start_server, open_device):
    server = start_server(create_lab(settings=build_kit_settings(trials=6)).study_directory)
    session_id = server.context.sessions.start_session("Zoë").id
    answer_trials(server.context, session_id, [True, False])
    page = open_device(server, f"/?token={server.token}")
    page.get_by_role("link", name="Resume").tap()
    assert_trial_shown(page, 3)

    send_double_tap(page.locator(".has-odorant"))
    assert_trial_shown(page, 4)
    send_double_tap(page.get_by_role("button", name="Take back"))
    assert_trial_shown(page, 3)
    page.context.set_offline(True)
    page.locator(".has-odorant").tap()
    expect(page.get_by_text("No connection")).to_be_visible()
    page.context.set_offline(False)
    assert_trial_shown(page, 4)
    assert list_outcomes(server.context, session_id) == [True, False, True]
