"""Test drivers for the web interface: the application in this process, and a real server on a free loopback port."""

import threading
from contextlib import contextmanager
from pathlib import Path

from starlette.testclient import TestClient

from planner.web.app import create_app, open_context
from planner.web.network import Network
from planner.web.server import StudyServer, open_listener
from tests.support.lab import SETTINGS

# Browsers treat localhost as a secure context. Under this name they behave as they do on a lab's network.
LAN_HOST_NAME = "lab-pc.test"
TEST_NETWORK = Network(host_names=(LAN_HOST_NAME,))
ORIGIN = f"http://{LAN_HOST_NAME}:8470"


class AppDriver:
    """The application of `context`, with a client for each role. Clients send Origin, as a browser's posts do."""

    def __init__(self, context):
        self.context, self.app = context, create_app(context)
        self.anonymous = self.create_client()
        self.technician = self.create_client()
        self.technician.get("/", params={"token": context.token}, follow_redirects=False)
        self.apparatus = self.create_client(headers={"Authorization": f"Bearer {context.token}"})

    def create_client(self, address="127.0.0.1", headers=None):
        """Return a client with no cookies. `address` is only what the application sees: no socket is opened."""
        headers = {"Origin": ORIGIN} if headers is None else headers
        return TestClient(self.app, base_url=ORIGIN, headers=headers, client=(address, 50000))

    def sign_in(self, code):
        """Return a new client that has signed in with `code`, that of a tray or a booth."""
        client = self.create_client()
        assert client.post("/join", data={"code": code}, follow_redirects=False).status_code == 303
        return client


@contextmanager
def run_server(study_directory, network=TEST_NETWORK, **service_options):
    """Yield a server that runs in a thread. It has `url`, `port`, `token` and `context`."""
    ready = threading.Event()
    with open_context(study_directory, network, **service_options) as context, open_listener(network, 0) as listener:
        server = StudyServer(context, listener, lambda _: ready.set())
        server.token = context.token
        thread = threading.Thread(target=server.serve_until_stopped, daemon=True)
        thread.start()
        try:
            assert ready.wait(timeout=30)
            yield server
        finally:
            server.should_exit = True
            thread.join(timeout=30)


def build_settings(blocks="astm", pause_seconds=0):
    """Return a study.yaml with poured guaiacol, in trays or (with `blocks="live"`) a rack, and butanol as a kit."""
    return (
        f"{SETTINGS}  butanol: {{kit: sniffin-sticks}}\n"
        f"session: {{blocks: {blocks}, trials: 8, pause_seconds: {pause_seconds}}}\nbench: {{rest_seconds: 0}}\n"
    )


def issue_test_plan(lab, *options):
    """Plan the next session of guaiacol in `lab`, and return the `Plan`."""
    pack_path = Path(lab("design", "--odorant", "guaiacol", *options)["files"]["plan"])
    return next(plan for directory, plan in lab.study.plans_by_directory.items() if directory in pack_path.parents)


def start_api_session(client, panellist, odorant="guaiacol"):
    """Start or resume a session through the JSON interface, and return its path."""
    response = client.post("/api/sessions", json={"panellist": panellist, "odorant": odorant})
    assert response.status_code == 200, response.text
    return f"/api/sessions/{response.json()['id']}"


def answer_trials(client, session_path, max_count=100, is_correct=lambda trial: trial["step"] < 5):
    """Answer up to `max_count` trials through the JSON interface, and return the next trial or the result."""
    for _ in range(max_count):
        trial = client.get(f"{session_path}/trial").json()
        if trial["finished"]:
            return trial
        answer = next(code for code in trial["codes"] if (code == trial["target"]) == is_correct(trial))
        response = client.post(f"{session_path}/responses", json={"trial": trial["trial"], "answer": answer})
        assert response.status_code == 200, response.text
    return client.get(f"{session_path}/trial").json()


def get_error(response):
    """Return the status and the code of a JSON error, which must have a message."""
    assert response.json()["message"]
    return response.status_code, response.json()["code"]


class ManualClock:
    """A clock that advances only when `seconds` is changed."""

    seconds = 1.8e9

    def __call__(self):
        return self.seconds
