"""Fixtures for the web interface."""

from contextlib import ExitStack

import pytest

from planner.web.app import open_context
from tests.support.web import TEST_NETWORK, AppDriver, build_settings, issue_test_plan, run_server


@pytest.fixture
def open_app():
    """A function that returns the `AppDriver` of a `Lab`. Its options are those of `LiveSessionService`."""
    with ExitStack() as stack:

        def open_lab_app(lab, network=TEST_NETWORK, **service_options):
            options = {"background": False, **service_options}
            return AppDriver(stack.enter_context(open_context(lab.study_directory, network, **options)))

        yield open_lab_app


@pytest.fixture
def start_server():
    """A function that starts a real server for a study directory, on a free loopback port, until the test ends."""
    with ExitStack() as stack:
        yield lambda study_directory, **options: stack.enter_context(run_server(study_directory, **options))


@pytest.fixture
def live_lab(create_lab):
    """A `Lab` with guaiacol in trays and butanol as a kit, and no pause between trials."""
    return create_lab(settings=build_settings())


@pytest.fixture
def plan(live_lab):
    """An open plan of `live_lab`, with three trays."""
    return issue_test_plan(live_lab)


@pytest.fixture
def app(live_lab, plan, open_app):
    """The `AppDriver` of `live_lab`, while `plan` is open."""
    return open_app(live_lab)
