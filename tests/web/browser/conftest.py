"""Fixtures for the browser tests. They are skipped without Chromium, unless the variable CI is set."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.browser import CHROMIUM_ARGUMENTS, PHONE, get_page_url

expect.set_options(timeout=15_000)


# Playwright occupies the thread's event loop, so it must not outlive the module.
@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if executable is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH.")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=executable, args=CHROMIUM_ARGUMENTS)
        yield chromium
        chromium.close()


@pytest.fixture
def open_device(browser, start_server):
    """A function that returns the page of a new device at `path` on `server`. A script's error fails the test.

    It depends on `start_server` so that the devices are closed before the servers stop.
    """
    contexts, errors = [], []

    def record_policy_violation(message):
        if "Content Security Policy" in message.text:
            errors.append(message.text)

    def open_page(server, path, viewport=PHONE):
        contexts.append(browser.new_context(viewport=viewport, has_touch=True))
        page = contexts[-1].new_page()
        page.on("pageerror", errors.append)
        page.on("console", record_policy_violation)
        page.goto(get_page_url(server, path))
        assert not page.evaluate("isSecureContext")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not errors
