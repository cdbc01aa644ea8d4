"""Killing a server at random moments while simulated panellists answer, and auditing the study afterwards."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from itertools import cycle
from random import Random
from typing import NamedTuple

from benchmarks.server_process import Client, ServerProcess
from planner.services.issue_plan.service import issue_plan
from planner.storage.repository import Study

PANELLISTS = ("P1", "P2", "P3")
# Short sessions, so that many kills interrupt the storing of a finished one.
SETTINGS = """format: 1
odorants:
  poured: {{unit: ppb, lowest: 1, highest: 1000, stock: 1000000}}
  pens: {{unit: ppb, lowest: 1, highest: 1000, kit: true}}
session: {{blocks: {blocks}, trials: 4, count: 100, pause_seconds: 0}}
bench: {{rest_seconds: 0}}
"""
MAX_ANSWERS_BEFORE_KILL = 20
MAX_KILL_DELAY_SECONDS = 0.02
START_UP_KILL_INTERVAL = 10


class KillAudit(NamedTuple):
    """The counts of one study's audit. The last two must be 0."""

    acknowledged_count: int
    # Answers that had been sent, but not acknowledged, at a kill.
    interrupted_count: int
    # Acknowledged answers that were missing after a restart, or are missing or altered in the cohort's file.
    lost_count: int
    # Rows of the cohort's file that repeat a trial, or that nobody sent.
    duplicate_count: int


class SimulatedClient:
    """Answers at random for `panellist`, and retries after a restart as a tablet does."""

    def __init__(self, panellist, seed):
        self._panellist, self._random, self._odorants = panellist, Random(seed), cycle(["poured", "pens"])
        self._session = self._unacknowledged = self._last_acknowledged = None
        # Whether each acknowledged answer was correct, by (panellist, odorant, session, trial).
        self.acknowledged, self.lost_keys, self.interrupted_count = {}, set(), 0

    def send_answers_until_killed(self, server, acknowledgements):
        """Answer trials until `server` dies, and release the semaphore `acknowledgements` for each."""
        with Client(server) as client:
            try:
                self._recover_session(client)
                while True:
                    if self._session is None:
                        body = {"panellist": self._panellist, "odorant": next(self._odorants)}
                        self._session = client.call_api("", allowed_error="no_open_plan", **body)
                    elif self._answer_trial(client):
                        acknowledgements.release()
            except ConnectionError, HTTPException:
                self.interrupted_count += self._unacknowledged is not None

    def finish_session(self, server):
        """Answer the remaining trials of the current session, if there is one."""
        with Client(server) as client:
            self._recover_session(client)
            while self._session:
                self._answer_trial(client)

    def _recover_session(self, client):
        """Check that the last acknowledged answer survived, before any retry could restore it. Then send both again."""
        if self._last_acknowledged:
            session_id, key, body, _ = self._last_acknowledged
            state = client.call_api(f"/{session_id}/trial")
            if state.get("trial", body["trial"] + 1) <= body["trial"]:
                self.lost_keys.add(key)
            client.call_api(f"/{session_id}/responses", **body)
        if self._unacknowledged:
            self._send_answer(client)

    def _answer_trial(self, client):
        """Return whether there was a trial to answer."""
        session = self._session
        state = client.call_api(f"/{session['id']}/trial")
        if state["finished"]:
            self._session = None
        if state["finished"] or state.get("waiting"):
            return False
        answer = self._random.choice([*state["codes"], state["target"]])
        key = self._panellist, session["odorant"], session["session"], state["trial"]
        body = {"trial": state["trial"], "answer": answer}
        self._unacknowledged = session["id"], key, body, answer == state["target"]
        self._send_answer(client)
        return True

    def _send_answer(self, client):
        session_id, key, body, is_correct = self._unacknowledged
        client.call_api(f"/{session_id}/responses", **body)
        if key in self.acknowledged:
            self.lost_keys.add(key)
        self.acknowledged[key] = is_correct
        self._last_acknowledged, self._unacknowledged = self._unacknowledged, None


def audit_kills(directory, blocks, kill_count, seed):
    """Create a study in `directory` with a kit and the setting `blocks`, kill its server, and return a `KillAudit`."""
    directory.mkdir()
    (directory / "study.yaml").write_text(SETTINGS.format(blocks=blocks), encoding="utf-8")
    panel_text = "panellist,cohort\n" + "".join(f"{name},A\n" for name in PANELLISTS)
    (directory / "panel.csv").write_text(panel_text, encoding="utf-8")
    random = Random(seed)
    clients = [SimulatedClient(name, random.random()) for name in PANELLISTS]
    for kill_number in range(1, kill_count + 1):
        # While the plan is open, this only reprints it.
        issue_plan(directory, cohort="A", odorant="poured")
        start_up_seconds = _kill_busy_server(directory, clients, random)
        if kill_number % START_UP_KILL_INTERVAL == 0:
            # Recovery happens at the end of the start-up, after the imports.
            with ServerProcess(directory):
                time.sleep(random.uniform(0.6, 1) * start_up_seconds)
    with ServerProcess(directory) as server:
        server.wait_until_ready()
        for client in clients:
            client.finish_session(server)
    return _compare_stored_trials(Study.load_directory(directory).trials, clients)


def _kill_busy_server(directory, clients, random):
    """Start a server, kill it after a random number of answers and a random delay, and return its start-up time."""
    acknowledgements, start = threading.Semaphore(0), time.perf_counter()
    with ThreadPoolExecutor(len(clients)) as pool, ServerProcess(directory) as server:
        server.wait_until_ready()
        start_up_seconds = time.perf_counter() - start
        futures = [pool.submit(client.send_answers_until_killed, server, acknowledgements) for client in clients]
        answer_count = random.randint(1, MAX_ANSWERS_BEFORE_KILL)
        is_responsive = all(acknowledgements.acquire(timeout=60) for _ in range(answer_count))
        time.sleep(random.uniform(0, MAX_KILL_DELAY_SECONDS))
    for future in futures:
        future.result()
    if not is_responsive:
        raise RuntimeError("The server acknowledged no answer for 60 s.")
    return start_up_seconds


def _compare_stored_trials(trials, clients):
    expected = Counter(item for client in clients for item in client.acknowledged.items())
    stored = Counter(((trial.panellist, trial.odorant, trial.session, trial.trial), trial.correct) for trial in trials)
    lost_keys = {key for key, _ in expected - stored}.union(*(client.lost_keys for client in clients))
    interrupted_count = sum(client.interrupted_count for client in clients)
    return KillAudit(expected.total(), interrupted_count, len(lost_keys), (stored - expected).total())
