"""Whether answers survive kills of the server, and its latency and memory with 30 tablets: python -m benchmarks.server

All panellists are simulated. Every request goes over loopback, to a server that this script starts.
"""

import argparse
import json
import os
import re
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

import numpy as np

from benchmarks.commands import create_study, run_planner
from benchmarks.common import print_table
from benchmarks.server_kills import audit_kills
from benchmarks.server_process import Client, ServerProcess
from planner.simulation.methods import serve_e679_series
from planner.storage.repository import Study

BLOCKS_BY_MODE = {"trays": "individual", "rack": "live", "kit": "live"}
ROUND_TIMEOUT_SECONDS = 600
POLL_SECONDS = 0.1
EMPTY_REQUEST_COUNT = 10


class Tablet:
    """A simulated device that pauses for `pause_seconds` on average before each request, and guesses."""

    def __init__(self, server, pause_seconds, seed):
        self._server, self._pause_seconds, self._random = server, pause_seconds, Random(seed)
        self.empty_seconds, self.answer_seconds, self.last_answer_seconds = [], [], []

    def request_empty_route(self):
        """Time requests for /, which passes every guard and only redirects."""
        with Client(self._server) as client:
            client.send_request("/")
            for _ in range(EMPTY_REQUEST_COUNT):
                start = self._wait_random_interval()
                client.send_request("/")
                self.empty_seconds.append(time.perf_counter() - start)

    def run_page_session(self, code):
        """Sign in with the tray's `code`, and answer each trial through the panellist's form."""
        with Client(self._server, is_technician=False) as client:
            deadline = self._wait_random_interval() + ROUND_TIMEOUT_SECONDS
            client.submit_form("/join", code=code)
            session_id = _read_field(_fetch_page(client), "session")
            client.submit_form("/panellist/start", session=session_id)
            page = _fetch_page(client)
            while 'data-screen="finished"' not in page:
                if time.perf_counter() > deadline:
                    raise TimeoutError(f"A session took more than {ROUND_TIMEOUT_SECONDS} s.")
                if not (codes := re.findall(r'data-code="(\w+)"', page)):
                    time.sleep(POLL_SECONDS)
                    page = _fetch_page(client)
                    continue
                fields = {"session": session_id, "trial": _read_field(page, "trial")}
                start = self._wait_random_interval()
                client.submit_form("/panellist/answer", answer=self._random.choice(codes), **fields)
                page = _fetch_page(client)
                self.answer_seconds.append(time.perf_counter() - start)
            self.last_answer_seconds.append(self.answer_seconds[-1])

    def run_api_session(self, panellist):
        """Answer each trial of the next session of `panellist` through the JSON interface."""
        with Client(self._server) as client:
            self._wait_random_interval()
            path = "/" + client.call_api("", panellist=panellist)["id"]
            state = client.call_api(f"{path}/trial")
            while not state["finished"]:
                start = self._wait_random_interval()
                client.call_api(f"{path}/responses", trial=state["trial"], answer=self._random.choice(state["codes"]))
                state = client.call_api(f"{path}/trial")
                self.answer_seconds.append(time.perf_counter() - start)
            self.last_answer_seconds.append(self.answer_seconds[-1])

    def _wait_random_interval(self):
        """Pause, and return the time afterwards."""
        time.sleep(self._random.uniform(0, 2 * self._pause_seconds))
        return time.perf_counter()


def _fetch_page(client, path="/panellist"):
    status, text = client.send_request(path)
    if status != 200:
        raise RuntimeError(f"{path} got {status}: {text}")
    return text


def _read_field(page, name):
    return re.search(rf'name="{name}" value="([^"]*)"', page)[1]


def issue_tray_codes(server, directory, cohorts):
    """Plan the next session of each of `cohorts`, and return the codes on the cards of all their trays."""
    codes = []
    with Client(server) as client:
        for cohort in cohorts:
            plan_path = json.loads(run_planner(directory, "design", "--cohort", cohort, "--json"))["files"]["plan"]
            plan_id = json.loads(Path(plan_path).with_suffix(".json").read_bytes())["id"]
            page = _fetch_page(client, f"/console/plans/{plan_id}/cards")
            codes += dict.fromkeys(re.findall(r">\s*([2-9A-Z]{4}-[2-9A-Z]{4})\s*<", page))
    return codes


def measure_mode(source_directory, mode, tablet_count, round_count, pause_seconds):
    """Return the table row of `mode`, measured on a copy of the study in `source_directory`."""
    directory = shutil.copytree(source_directory, source_directory.with_name(mode))
    settings_text = (directory / "study.yaml").read_text(encoding="utf-8")
    if mode == "kit":
        settings_text = re.sub(r"stock: \d+", "kit: true", settings_text)
    settings_text += f"\nsession: {{blocks: {BLOCKS_BY_MODE[mode]}, count: 20, pause_seconds: 0}}"
    (directory / "study.yaml").write_text(settings_text + "\nbench: {rest_seconds: 0}\n", encoding="utf-8")
    members = Study.load_directory(directory).members[:tablet_count]
    with ThreadPoolExecutor(tablet_count) as pool, ServerProcess(directory) as server:
        server.wait_until_ready()
        tablets = [Tablet(server, pause_seconds, seed) for seed in range(tablet_count)]
        initial_cpu_seconds = server.read_cpu_seconds()
        for _ in range(round_count):
            if mode == "kit":
                list(pool.map(Tablet.run_api_session, tablets, [member.panellist for member in members]))
            else:
                codes = issue_tray_codes(server, directory, dict.fromkeys(member.cohort for member in members))
                assert len(codes) >= tablet_count
                list(pool.map(Tablet.run_page_session, tablets, codes))
        cpu_seconds = server.read_cpu_seconds() - initial_cpu_seconds
        list(pool.map(Tablet.request_empty_route, tablets))
        megabytes = server.read_peak_megabytes()
    answer_ms = 1000 * np.concatenate([tablet.answer_seconds for tablet in tablets])
    last_answer_ms = 1000 * np.concatenate([tablet.last_answer_seconds for tablet in tablets])
    empty_ms = 1000 * np.concatenate([tablet.empty_seconds for tablet in tablets])
    answer_quantiles, empty_quantiles = np.quantile(answer_ms, [0.5, 0.99]), np.quantile(empty_ms, [0.5, 0.99])
    return [
        mode.capitalize(),
        f"{len(answer_ms):,}",
        "{:.0f}, {:.0f}".format(*answer_quantiles),
        f"{np.mean(answer_ms <= 100):.1%}",
        f"{np.median(last_answer_ms):.0f}",
        "{:.1f}, {:.1f}".format(*empty_quantiles),
        "{:.1f}, {:.1f}".format(*answer_quantiles / empty_quantiles),
        f"{1000 * cpu_seconds / len(answer_ms):.0f}",
        f"{megabytes:.0f}",
        f"{os.getloadavg()[0]:.1f}" if hasattr(os, "getloadavg") else "not measured",
    ]


def main(kill_count=100, panellist_count=1000, tablet_count=30, round_count=4, pause_seconds=1.0, modes=BLOCKS_BY_MODE):
    with tempfile.TemporaryDirectory() as temporary_directory:
        root = Path(temporary_directory)
        if kill_count:
            counts = {"trays": kill_count // 2, "rack": kill_count - kill_count // 2}
            audits = {
                mode: audit_kills(root / f"kills-{mode}", BLOCKS_BY_MODE[mode], count, seed)
                for seed, (mode, count) in enumerate(counts.items())
            }
            header = ["Study", "Kills", "Answers acknowledged", "In flight at a kill", "Lost", "Counted twice"]
            rows = [[f"{mode.capitalize()} and a kit", counts[mode], *audit] for mode, audit in audits.items()]
            print_table("Kills at random moments", header, rows)
            if any(audit.lost_count or audit.duplicate_count for audit in audits.values()):
                raise SystemExit("An acknowledged answer was lost, or an answer was counted twice.")
        if round_count:
            create_study(root / "source", panellist_count, 1, serve_e679_series)
            header = ["Mode", "Answers", "Answer to next trial, ms", "Within 100 ms", "Last answer, median ms"]
            header += ["Empty route, ms", "Ratio", "Server CPU an answer, ms", "Peak MB", "Load average"]
            title = f"{tablet_count} tablets, {panellist_count:,} people (pairs are the median and the 99th percentile)"
            rows = (measure_mode(root / "source", mode, tablet_count, round_count, pause_seconds) for mode in modes)
            print_table(title, header, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100, help="the number of kills; 0 skips that part")
    parser.add_argument("--rounds", type=int, default=4, help="the sessions on each tablet; 0 skips that part")
    parser.add_argument("--pause", type=float, default=1.0, help="the mean seconds between a tablet's answers")
    parser.add_argument("--mode", action="append", choices=BLOCKS_BY_MODE, help="time only this mode")
    options = parser.parse_args()
    main(options.kills, round_count=options.rounds, pause_seconds=options.pause, modes=options.mode or BLOCKS_BY_MODE)
