"""Every route against every role, and against forged posts."""

import re

import pytest

from planner.web.route_table import ENDPOINTS
from tests.support.lab import read_directory_tree
from tests.support.web import LAN_HOST_NAME, ORIGIN, build_settings, get_error, issue_test_plan, start_api_session
from tests.web.route_rules import PANELLIST_ROUTES, PUBLIC_ROUTES, TECHNICIAN_ROUTES

ALL_ROUTES = PUBLIC_ROUTES | PANELLIST_ROUTES | TECHNICIAN_ROUTES
ACCEPT_JSON = {"Accept": "application/json"}
FORGED_HEADERS = {
    "foreign_origin": {"Origin": "http://other.test"},
    "null_origin": {"Origin": "null"},
    "null_origin_with_own_referer": {"Origin": "null", "Referer": f"{ORIGIN}/console"},
    "other_port": {"Origin": f"http://{LAN_HOST_NAME}:8471"},
    "foreign_referer": {"Referer": f"{ORIGIN}.other.test/"},
    "fetch_metadata": {"Origin": ORIGIN, "Sec-Fetch-Site": "same-site"},
    "no_origin": {},
}


def send_to_route(client, route, values, headers=ACCEPT_JSON):
    """Request `route`, such as "GET /join/{code}", with its parameters taken from `values`, or else "1"."""
    method, template = route.split()
    path = re.sub(r"\{(\w+)[^}]*\}", lambda match: values.get(match[1], "1"), template)
    return client.request(method, path, headers=headers, follow_redirects=False)


def test_every_route_has_one_rule(app):
    served_routes = [f"{method} {route.path}" for route in app.app.routes for method in route.methods - {"HEAD"}]
    assert sorted(served_routes) == sorted([*PUBLIC_ROUTES, *PANELLIST_ROUTES, *TECHNICIAN_ROUTES])
    rules = {"public": PUBLIC_ROUTES, "panellist": PANELLIST_ROUTES, "technician": TECHNICIAN_ROUTES}
    assert [item for item in ENDPOINTS if f"{item.method} {item.path}" not in rules[item.role]] == []


@pytest.mark.parametrize(
    ("sender", "allowed_routes"),
    [
        ("anonymous", set()),
        ("wrong_token", set()),
        ("code_as_token", set()),
        ("swapped_cookies", set()),
        ("forged_subject", set()),
        ("card", PANELLIST_ROUTES),
        ("booth", PANELLIST_ROUTES),
        ("technician", TECHNICIAN_ROUTES),
        ("apparatus", TECHNICIAN_ROUTES),
    ],
)
def test_route_admits_only_its_role(app, plan, sender, allowed_routes):
    context = app.context
    code = context.access.issue_tray_codes(plan.id)[1]
    credential, prefix = context.access.redeem_code(code), context.cookie_prefix
    swapped_cookies = f"{prefix}-technician={credential}; {prefix}-panellist={context.technician_credential}"
    headers_by_sender = {
        "wrong_token": {"Authorization": f"Bearer {context.token[:-1]}"},
        "code_as_token": {"Authorization": f"Bearer {credential}"},
        "swapped_cookies": {"Cookie": swapped_cookies},
        "forged_subject": {"Cookie": f"{prefix}-panellist={credential.replace('-1-', '-2-')}"},
    }
    if sender in headers_by_sender:
        client = app.create_client(headers={"Origin": ORIGIN, **headers_by_sender[sender]})
    elif sender in ("card", "booth"):
        client = app.sign_in(code if sender == "card" else context.access.add_booth("Booth 1").code)
    else:
        client = getattr(app, sender)
    values = {"plan_id": plan.id, "session_id": context.sessions.start_session("Zoë", "butanol").id}
    routes = sorted(ALL_ROUTES, key=lambda route: (route == "POST /sign-out", route))
    statuses = {route: send_to_route(client, route, values).status_code for route in routes}
    assert {route for route, status in statuses.items() if status != 401} == PUBLIC_ROUTES | allowed_routes
    assert max(statuses.values()) < 500


@pytest.mark.parametrize("forgery", FORGED_HEADERS)
def test_cross_site_post_changes_nothing(app, live_lab, plan, forgery):
    client = app.technician
    client.post("/join", data={"code": app.context.access.issue_tray_codes(plan.id)[1]})
    del client.headers["Origin"]
    values = {"plan_id": plan.id, "session_id": app.context.sessions.start_session("Zoë", "butanol").id}
    original_tree = read_directory_tree(live_lab.study_directory)
    for route in filter(lambda route: not route.startswith("GET "), ALL_ROUTES):
        response = send_to_route(client, route, values, ACCEPT_JSON | FORGED_HEADERS[forgery])
        assert get_error(response) == (403, "cross_site_request"), route
    assert read_directory_tree(live_lab.study_directory) == original_tree


@pytest.mark.parametrize("headers", [{"Origin": ORIGIN}, {"Referer": f"{ORIGIN}/console"}])
def test_same_origin_post_needs_no_fetch_metadata(app, headers):
    del app.technician.headers["Origin"]
    app.technician.headers.update(headers)
    assert start_api_session(app.technician, "Zoë")


def test_markup_in_names_stays_text(create_lab, open_app):
    markup = "<x-tag a='1'>"
    settings = build_settings().replace("butanol:", f'"{markup}b":')
    lab = create_lab(settings=settings, panel=f"panellist,cohort\n{markup}p,{markup}c\n")
    plan, app = issue_test_plan(lab), open_app(lab)
    access, client = app.context.access, app.technician
    booth = access.add_booth(markup)
    access.assign_booth(markup, plan.id, 1)
    client.post("/join", data={"code": booth.code})
    session_id = app.context.sessions.start_session(f"{markup}p", f"{markup}b").id
    routes = [route for route in ALL_ROUTES if route.startswith("GET ") and "/api/" not in route]
    pages = [
        send_to_route(client, route, values, {}).text
        for route in routes
        for values in ({"plan_id": plan.id, "session_id": session_id}, dict.fromkeys(["plan_id", "code"], markup))
    ]
    pages.append(client.post("/examiner/sessions", data={"panellist": f"{markup}q", "odorant": markup}).text)
    assert not any("<x-tag" in page or "a='1'" in page for page in pages)
    assert sum("&lt;x-tag" in page for page in pages) >= 8
