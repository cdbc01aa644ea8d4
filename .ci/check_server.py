"""Check that an installed planner serves its pages and static files: python check_server.py PLANNER STUDY_DIRECTORY"""

import json
import re
import subprocess
import sys
from urllib.request import ProxyHandler, Request, build_opener


def fetch_text(server, path):
    """Return the body of the response to a GET of `path`. A status of 400 or more raises `HTTPError`."""
    request = Request(server["url"] + path, headers={"Authorization": f"Bearer {server['token']}"})
    with build_opener(ProxyHandler({})).open(request, timeout=60) as response:
        return response.read().decode()


def main(planner_path, study_directory):
    command = [planner_path, "serve", "--study", study_directory, "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            server = json.loads(process.stdout.readline())
            for page_path in ("/console", "/join"):
                static_paths = re.findall(r'"(/static/[^"]+)"', fetch_text(server, page_path))
                if not static_paths or not all(fetch_text(server, path) for path in static_paths):
                    raise SystemExit(f"{page_path} links to no static file, or to an empty one.")
                print(f"Served {page_path} and {', '.join(static_paths)}")
        finally:
            process.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:])
