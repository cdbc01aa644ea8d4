"""Driving the screens in Chromium, against a server on loopback under a host name that is not localhost."""

from axe_playwright_python.sync_playwright import Axe

from tests.support.web import LAN_HOST_NAME

PHONE = {"width": 360, "height": 640}
TABLET = {"width": 1024, "height": 768}
# Playwright adds --no-sandbox itself.
CHROMIUM_ARGUMENTS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    f"--host-resolver-rules=MAP {LAN_HOST_NAME} 127.0.0.1, MAP * ~NOTFOUND",
]


def get_page_url(server, path):
    """Return the URL of `path` on `server`, as a device on the lab's network would open it."""
    return f"http://{LAN_HOST_NAME}:{server.port}{path}"


def assert_accessible(page):
    """Assert that axe finds no violation on `page`, and that nothing overflows its width."""
    results = Axe().run(page)
    assert results.violations_count == 0, results.generate_report()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def press_control(page, locator):
    """Move the focus to `locator` with the Tab key alone, and press Enter."""
    focus_control(page, locator)
    page.keyboard.press("Enter")


def focus_control(page, locator):
    """Move the focus to `locator` with the Tab key alone."""
    element = locator.element_handle()
    for _ in range(40):
        page.keyboard.press("Tab")
        if element.evaluate("element => element === document.activeElement"):
            return
    raise AssertionError(f"The Tab key does not reach {locator}.")


def send_double_tap(locator):
    """Tap the centre of the submit button `locator` twice, 300 ms apart, whatever is there the second time.

    The page's clock stands still until the server has replied, so the result does not depend on the machine's speed.
    """
    page = locator.page
    locator.scroll_into_view_if_needed()
    box = locator.bounding_box()
    center = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 5)
    with page.expect_event("requestfinished", lambda request: request.redirected_from is not None):
        page.touchscreen.tap(*center)
    page.clock.run_for(300)
    page.touchscreen.tap(*center)
    page.clock.resume()
