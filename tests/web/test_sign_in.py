"""Panellists' codes and booths: signing in, throttling, and how long access lasts."""

import re

import pytest
import segno

from planner.errors import ConflictError, InvalidInputError, NotFoundError, StorageError
from planner.services.access import GRACE_PERIOD_SECONDS, AccessService
from planner.storage.access_file import ACCESS_FILE
from planner.web.app import open_context
from planner.web.context import WRONG_CODES_PER_MINUTE
from planner.web.network import Network
from tests.support.lab import fill_entry_rows, find_files_containing
from tests.support.web import TEST_NETWORK, AppDriver, ManualClock, issue_test_plan


def get_tray_number(plan, panellist):
    return next(tray.number for tray in plan.trays if tray.panellist == panellist)


def sign_in_card_and_booth(app, plan):
    """Return the code of Zoë's tray, and two clients that show it: one by that code, and one as a booth."""
    access, number = app.context.access, get_tray_number(plan, "Zoë")
    code, booth = access.issue_tray_codes(plan.id)[number], access.add_booth("Booth 1")
    access.assign_booth("Booth 1", plan.id, number)
    return code, app.sign_in(code), app.sign_in(booth.code)


def test_code_opens_only_its_tray(app, plan):
    codes, names = app.context.access.issue_tray_codes(plan.id), [tray.panellist for tray in plan.trays]
    for tray in plan.trays:
        typed_code = f" {codes[tray.number].lower().replace('-', ' ')} "
        typed_page = app.create_client().post("/join", data={"code": typed_code})
        for page in typed_page, app.create_client().get(f"/join/{codes[tray.number]}"):
            assert page.url.path == "/panellist"
            assert [name for name in names if f">{name}<" in page.text] == [tray.panellist]


def test_card_has_qr_code_of_lan_link(live_lab, plan, open_app):
    app = open_app(live_lab, Network(True, ("192.0.2.7",)))
    page = app.apparatus.get(f"/console/plans/{plan.id}/cards", headers={"Host": "127.0.0.1:8470"}).text
    for code in app.context.access.issue_tray_codes(plan.id).values():
        expected_svg = segno.make_qr(f"http://192.0.2.7:8470/join/{code}", error="m").svg_inline()
        assert re.search(r' d="[^"]+"', expected_svg)[0] in page


def test_wrong_codes_are_throttled(app, plan):
    code, guesser = app.context.access.issue_tray_codes(plan.id)[1], app.create_client("192.0.2.1")
    guesses = ["", "é" * 8, code[:-1], code + "2", *(f"AAAA-AAA{letter}" for letter in "BCDEFG")]
    assert len(guesses) == WRONG_CODES_PER_MINUTE
    for guess in guesses:
        assert guesser.post("/join", data={"code": guess}).status_code == 403
        # A right code neither counts as a guess nor resets the count.
        assert guess == guesses[-1] or guesser.get(f"/join/{code}", follow_redirects=False).status_code == 303
    for response in guesser.get("/join/AAAA-AAAA"), guesser.get(f"/join/{code}"):
        assert response.status_code == 429
        assert 0 < int(response.headers["retry-after"]) <= 6
    assert guesser.get("/panellist").status_code == 200
    assert app.create_client("192.0.2.2").get(f"/join/{code}").status_code == 200
    guesser.headers["Authorization"] = f"Bearer {app.context.token}"
    assert [guesser.get(f"/join/{guess}").status_code for guess in ("AAAA-AAAA", code)] == [403, 200]


def test_embedded_link_is_no_guess(app):
    for _ in range(WRONG_CODES_PER_MINUTE + 1):
        assert app.anonymous.get("/join/AAAA-AAAA", headers={"Sec-Fetch-Dest": "image"}).status_code == 403


@pytest.mark.parametrize(("address", "expected_status"), [("192.0.2.1", 401), ("127.0.0.1", 200)])
def test_tablet_loses_console_at_sign_in(app, plan, address, expected_status):
    client = app.create_client(address)
    assert client.get("/", params={"token": app.context.token}).status_code == 200
    client.get(f"/join/{app.context.access.issue_tray_codes(plan.id)[1]}")
    assert client.get("/console").status_code == expected_status
    client.post("/sign-out")
    assert [client.get(path).status_code for path in ("/console", "/panellist")] == [401, 401]


def test_panellists_stay_signed_in_after_restart(live_lab, plan, open_app):
    with open_context(live_lab.study_directory, TEST_NETWORK, background=False) as context:
        first_app = AppDriver(context)
        code, *clients = sign_in_card_and_booth(first_app, plan)
    app = open_app(live_lab)
    assert "Zoë" in app.sign_in(code).get("/panellist").text
    for client in clients:
        app.anonymous.cookies = client.cookies
        assert "Zoë" in app.anonymous.get("/panellist").text
    app.anonymous.cookies = first_app.technician.cookies
    assert "out of date" in app.anonymous.get("/console").text


def test_codes_differ_between_studies(app, live_lab, plan):
    code = app.context.access.issue_tray_codes(plan.id)[1]
    (live_lab.study_directory / ACCESS_FILE).unlink()
    assert AccessService(live_lab.study_directory, app.context.sessions).redeem_code(code) is None


@pytest.mark.parametrize("ending", ["close", "ingest", "replace"])
def test_access_ends_with_plan(app, live_lab, plan, ending):
    clock = ManualClock()
    access = app.context.access = AccessService(live_lab.study_directory, app.context.sessions, clock)
    code, card, booth = sign_in_card_and_booth(app, plan)
    assert all("Zoë" in client.get("/panellist").text for client in (card, booth))
    if ending == "close":
        app.context.sessions.close_plan(plan.id)
    elif ending == "ingest":
        live_lab.ingest_sheet(fill_entry_rows(live_lab("design", "--odorant", "guaiacol")))
    else:
        issue_test_plan(live_lab, "--replace")
    assert app.anonymous.get(f"/join/{code}").status_code == 403
    assert access.list_booths()[0].tray is None
    assert not any("data-code" in client.get("/panellist").text for client in (card, booth))
    clock.seconds += GRACE_PERIOD_SECONDS
    assert [client.get("/panellist").status_code for client in (card, booth)] == [401, 200]
    assert "Zoë" not in booth.get("/panellist").text


@pytest.mark.parametrize(("option", "name"), [("--panellist", "Zoë"), ("--cohort", "A"), ("--odorant", "guaiacol")])
def test_access_follows_rename(app, live_lab, plan, option, name):
    code, *clients = sign_in_card_and_booth(app, plan)
    live_lab("rename", option, name, "--to", "Renamed")
    for client in [*clients, app.sign_in(code)]:
        assert (">Renamed<" if name == "Zoë" else ">Zoë<") in client.get("/panellist").text


def test_access_goes_with_erase(create_lab, open_app):
    lab = create_lab(panel="panellist,cohort\nZoë,A\nP02,A\n")
    plan = issue_test_plan(lab)
    app, last_tray = open_app(lab), plan.trays[-1]
    access = app.context.access
    code, booth_code = access.issue_tray_codes(plan.id)[last_tray.number], access.add_booth("Booth 1").code
    access.assign_booth("Booth 1", plan.id, last_tray.number)
    card, booth = app.sign_in(code), app.sign_in(booth_code)
    assert all(last_tray.panellist in client.get("/panellist").text for client in (card, booth))
    lab("erase", "--panellist", last_tray.panellist, "--yes")
    assert find_files_containing(lab, last_tray.panellist) == []
    # The walk-in gets the erased tray's number.
    app.context.sessions.add_panellist("Newcomer")
    assert get_tray_number(issue_test_plan(lab, "--panellist", "Newcomer"), "Newcomer") == last_tray.number
    assert [card.get("/panellist").status_code, app.anonymous.get(f"/join/{code}").status_code] == [401, 403]
    assert not {last_tray.panellist, "Newcomer"} & set(re.findall(r"\w+", booth.get("/panellist").text))


def test_card_follows_tray_to_substitute(app, plan):
    code = app.context.access.issue_tray_codes(plan.id)[1]
    app.context.sessions.assign_substitute(plan.id, 1, "Substitute", add_panellist=True)
    assert ">Substitute<" in app.sign_in(code).get("/panellist").text


def test_tray_is_in_one_booth(app, plan):
    access = app.context.access
    _, _, first_booth = sign_in_card_and_booth(app, plan)
    access.add_booth("Booth 2")
    access.assign_booth("booth 2", plan.id, get_tray_number(plan, "Zoë"))
    assert [booth.tray and booth.tray.panellist for booth in access.list_booths()] == [None, "Zoë"]
    assert "Zoë" not in first_booth.get("/panellist").text
    access.release_booth("Booth 2")
    access.remove_booth("Booth 1")
    access.add_booth("Booth 1")
    assert [booth.tray for booth in access.list_booths()] == [None, None]
    assert first_booth.get("/panellist").status_code == 401


def test_invalid_booth_requests(app, plan):
    access = app.context.access
    access.add_booth("Booth 1")
    for call, error_type, code in [
        (lambda: access.add_booth(" booth  1"), ConflictError, "booth_exists"),
        (lambda: access.add_booth(" "), InvalidInputError, "invalid_booth_name"),
        (lambda: access.add_booth("b" * 41), InvalidInputError, "invalid_booth_name"),
        (lambda: access.remove_booth("Booth 2"), NotFoundError, "unknown_booth"),
        (lambda: access.assign_booth("Booth 1", "other", 1), NotFoundError, "unknown_plan"),
        (lambda: access.assign_booth("Booth 1", plan.id, 9), NotFoundError, "unknown_tray"),
    ]:
        with pytest.raises(error_type) as error_info:
            call()
        assert error_info.value.code == code


def test_damaged_access_file_is_reported(app, live_lab, plan):
    app.context.access.issue_tray_codes(plan.id)
    live_lab.write_file(ACCESS_FILE, '{"secret": "", "booths": []}')
    with pytest.raises(StorageError) as error_info:
        AccessService(live_lab.study_directory, app.context.sessions)
    assert error_info.value.code == "damaged_access_file"
