"""A `planner serve` process on a free loopback port, and a minimal HTTP client for it."""

import json
import math
import os
import re
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode, urlsplit

REQUEST_TIMEOUT_SECONDS = 60


class ServerProcess:
    """A server for the study in `study_directory`. As a context manager, it is killed on exit."""

    def __init__(self, study_directory, stderr=None):
        command = [sys.executable, "-m", "planner", "serve", "--study", study_directory, "--port", "0", "--json"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill_process()
        self.process.stdout.close()

    def wait_until_ready(self):
        """Read the server's `url` and `token`, and return this object."""
        line = self.process.stdout.readline()
        if not line:
            raise RuntimeError(f"The server exited with status {self.process.wait()} before it was ready.")
        announcement = json.loads(line)
        self.url, self.token = announcement["url"], announcement["token"]
        return self

    def kill_process(self):
        """End the process at once, with no opportunity to clean up."""
        self.process.kill()
        self.process.wait()

    def read_peak_megabytes(self):
        """Return the peak resident memory of the process, or NaN on a system without /proc."""
        status_path = Path(f"/proc/{self.process.pid}/status")
        if not status_path.exists():
            return math.nan
        return int(re.search(r"VmHWM:\s*(\d+)", status_path.read_text(encoding="ascii"))[1]) * 1024 / 1e6

    def read_cpu_seconds(self):
        """Return the processor time of all the threads of the process so far, or NaN on a system without /proc."""
        stat_path = Path(f"/proc/{self.process.pid}/stat")
        if not stat_path.exists():
            return math.nan
        user_ticks, system_ticks = stat_path.read_bytes().rpartition(b")")[2].split()[11:13]
        return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")


class Client:
    """One persistent connection to `server`, with the token if `is_technician`, and with the last cookie it got."""

    def __init__(self, server, is_technician=True):
        self._connection = HTTPConnection(urlsplit(server.url).netloc, timeout=REQUEST_TIMEOUT_SECONDS)
        self._headers = {"Authorization": f"Bearer {server.token}"} if is_technician else {"Origin": server.url}

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._connection.close()

    def send_request(self, path, body=None, content_type="application/json"):
        """Return the status and the text of the response to a GET of `path`, or to a POST of the bytes `body`."""
        method = "GET" if body is None else "POST"
        self._connection.request(method, path, body, self._headers | {"Content-Type": content_type})
        response = self._connection.getresponse()
        if cookie := response.getheader("Set-Cookie"):
            self._headers["Cookie"] = cookie.partition(";")[0]
        return response.status, response.read().decode()

    def call_api(self, path, allowed_error=None, **body):
        """Return the JSON response to `body` at `path`; None if it is the error with the code `allowed_error`."""
        status, text = self.send_request(f"/api/sessions{path}", json.dumps(body).encode() if body else None)
        result = json.loads(text)
        if status == 200:
            return result
        if result["code"] != allowed_error:
            raise RuntimeError(f"/api/sessions{path} with {body} got {status}: {text}")
        return None

    def submit_form(self, path, **fields):
        """Post `fields` to `path`, which must accept them with a redirect."""
        status, text = self.send_request(path, urlencode(fields).encode(), "application/x-www-form-urlencoded")
        if status != 303:
            raise RuntimeError(f"{path} with {fields} got {status}: {text}")
