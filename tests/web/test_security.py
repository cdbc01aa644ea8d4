"""The Host allow-list, the token's link, the limits on size and rate, and the headers."""

from types import SimpleNamespace

import ifaddr
import pytest

from planner.web import throttle
from planner.web.context import MAX_BODY_BYTES, REQUEST_BURST_COUNT, REQUESTS_PER_SECOND
from planner.web.network import Network, detect_lan
from planner.web.throttle import Throttle
from tests.support.web import ManualClock, get_error, start_api_session

LAN = Network(True, ("192.0.2.7",), ("lab-pc.test",))
FOREIGN_HOSTS = [
    "other.test",
    "localhost.other.test",
    "127.0.0.1.other.test",
    "localhost:1@other.test",
    "192.0.2.8",
    "",
]


@pytest.mark.parametrize(("network", "allowed_host"), [(Network(), "localhost:1"), (LAN, "192.0.2.7:1")])
def test_foreign_host_is_rejected(live_lab, open_app, network, allowed_host):
    """Only the header varies: the client calls the application in this process."""
    client = open_app(live_lab, network).apparatus
    assert client.get("/console", headers={"Host": allowed_host}).status_code == 200
    for host in FOREIGN_HOSTS:
        assert get_error(client.get("/api/sessions/1/trial", headers={"Host": host})) == (400, "host_not_allowed")
        assert client.get("/join", headers={"Host": host}).status_code == 400


def test_lan_addresses_rank_physical_adapters_first(monkeypatch):
    addresses = {"lo": "127.0.0.1", "eth1": "169.254.1.1", "docker0": "172.17.0.1", "wlan0": "192.168.1.5"}
    adapters = [
        SimpleNamespace(nice_name=name, ips=[SimpleNamespace(ip=("::1", 0, 0)), SimpleNamespace(ip=address)])
        for name, address in addresses.items()
    ]
    monkeypatch.setattr(ifaddr, "get_adapters", lambda: adapters)
    assert detect_lan().lan_addresses == ("192.168.1.5", "172.17.0.1", "169.254.1.1")


def test_link_token_becomes_cookie(app):
    token = app.context.token
    response = app.anonymous.get("/console", params={"token": token, "view": "all"}, follow_redirects=False)
    assert (response.status_code, response.headers["location"]) == (303, "/console?view=all")
    assert {"HttpOnly", "SameSite=lax"} <= set(response.headers["set-cookie"].split("; "))
    page = app.anonymous.get("/")
    assert (page.status_code, page.url.path) == (200, "/console")
    assert token not in f"{response.headers.items()}{page.headers.items()}{page.text}"


def test_link_redirect_stays_on_server(app):
    response = app.anonymous.get(f"/%2Fother.test/?token={app.context.token}", follow_redirects=False)
    assert response.headers["location"] == "/other.test/"


@pytest.mark.parametrize("token", ["earlier", "", "é"])
def test_stale_link_is_explained(app, token):
    response = app.anonymous.get("/", params={"token": token})
    assert response.status_code == 401
    assert "out of date" in response.text
    assert "set-cookie" not in response.headers


def test_every_response_has_security_headers(app):
    trial_path = f"{start_api_session(app.apparatus, 'Zoë')}/trial"
    responses = [app.apparatus.get(path) for path in (trial_path, "/console", "/panellist", "/missing")]
    for response in [*responses, app.anonymous.get("/", headers={"Host": "other.test"})]:
        assert response.headers["cache-control"] == "no-store"
        assert response.headers["x-content-type-options"] == "nosniff"
        assert response.headers["referrer-policy"] == "same-origin"
        assert {"default-src 'self'", "frame-ancestors 'none'"} <= set(
            response.headers["content-security-policy"].split("; ")
        )


@pytest.mark.parametrize("is_chunked", [False, True])
def test_body_size_is_limited(app, is_chunked):
    def post_body(size):
        body = b'{"panellist": "P03", "odorant": "butanol"}'.ljust(size)
        return app.apparatus.post("/api/sessions", content=iter([body]) if is_chunked else body)

    assert post_body(MAX_BODY_BYTES).status_code == 200
    assert get_error(post_body(MAX_BODY_BYTES + 1)) == (413, "request_too_large")


def test_rate_is_limited_for_each_device(app, plan):
    tablet, clock = app.sign_in(app.context.access.issue_tray_codes(plan.id)[1]), ManualClock()
    app.context.request_throttle = Throttle(1, 3, clock)
    assert [app.anonymous.get("/join").status_code for _ in range(4)] == [200, 200, 200, 429]
    forged_cookie = {"Cookie": f"{app.context.cookie_prefix}-panellist=a.b", "X-Forwarded-For": "192.0.2.9"}
    assert app.anonymous.get("/join", headers=forged_cookie).headers["retry-after"] == "1"
    assert [tablet.get("/join").status_code for _ in range(4)] == [200, 200, 200, 429]
    assert {client.get("/join").status_code for client in [app.technician, app.apparatus] * 4} == {200}
    assert app.anonymous.get("/", params={"token": app.context.token}).status_code == 200
    clock.seconds += 1
    assert tablet.get("/join").status_code == 200


def test_throttle_refills_at_its_rate(monkeypatch):
    clock = ManualClock()
    clock.seconds = 1000.0
    limiter = Throttle(REQUESTS_PER_SECOND, REQUEST_BURST_COUNT, clock)
    assert [limiter.charge_event("a") for _ in range(300)].count(0) == REQUEST_BURST_COUNT
    clock.seconds += 1
    assert [limiter.charge_event("a") for _ in range(300)].count(0) == REQUESTS_PER_SECOND
    monkeypatch.setattr(throttle, "MAX_TRACKED_CLIENTS", 1)
    assert (limiter.charge_event("b"), limiter.charge_event("a")) == (0, 0)


def test_internal_error_reveals_nothing(app, monkeypatch, caplog):
    def raise_error(code):
        raise RuntimeError("guaiacol")

    monkeypatch.setattr(app.context.access, "redeem_code", raise_error)
    response = app.apparatus.get("/join/ABCD-EFGH")
    assert (response.status_code, response.headers["cache-control"]) == (500, "no-store")
    assert "guaiacol" not in response.text
    assert "RuntimeError: guaiacol" in caplog.text
    assert app.context.token not in caplog.text
