"""Helpers that read and check the output of the report commands."""

import html
import re
from pathlib import Path


def index_panellists(result):
    """Return the "panellists" of a command's JSON `result` by name."""
    return {record["panellist"]: record for record in result["panellists"]}


def read_page_text(result):
    """Return the text of the page that a command's JSON `result` lists, with single spaces between words."""
    page = Path(result["files"]["html"]).read_text(encoding="utf-8")
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())


def assert_rejected(outcome, code, details, wording):
    """Assert that a command failed with the error `code`, which has at least `details` and contains `wording`."""
    assert (outcome.exit_code, outcome.stdout) == (1, ""), outcome
    assert outcome.error.code == code, outcome.error.code
    assert {key: outcome.error.details[key] for key in details} == details, outcome.error.details
    assert wording in outcome.stderr, outcome.stderr
