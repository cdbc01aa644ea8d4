"""Closing live sessions and plans while no server is running."""

from contextlib import suppress
from pathlib import Path

from planner.errors import NotFoundError
from planner.services.live_session.service import LiveSessionService
from planner.services.live_session.views import SessionProgress
from planner.storage.repository import Study


def close_unfinished_sessions(study_directory: Path, panellist: str, odorant: str | None) -> list[SessionProgress]:
    """Store the unfinished sessions of `panellist`, with any `odorant` if that is None; return their last progress."""
    study = Study.load_directory(study_directory)
    name = study.normalize_panellist(panellist)
    odorant = odorant and study.settings.resolve_odorant_name(odorant)
    headers = [
        header
        for header in study.unfinished_headers.values()
        if header.panellist == name and odorant in (None, header.odorant)
    ]
    if not headers:
        raise NotFoundError(f"{name} has no unfinished session.", "no_unfinished_session", panellist=name)
    closed = []
    with LiveSessionService(study_directory, background=False) as service:
        for header in headers:
            # The service discards at its start a session with no responses whose plan is closed.
            with suppress(NotFoundError):
                closed.append(service.get_progress(header.id))
                service.close_session(header.id)
    return closed


def close_open_plan(study_directory: Path, plan_id: str) -> None:
    """Store the unfinished sessions of the plan `plan_id`, and close it."""
    with LiveSessionService(study_directory, background=False) as service:
        service.close_plan(plan_id.casefold())
