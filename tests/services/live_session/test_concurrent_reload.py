"""A request that arrives while another thread reloads the study."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event, Timer

from planner.services.live_session.service import LiveSessionService
from planner.storage.repository import Study


def test_progress_includes_plan_issued_during_reload(lab, monkeypatch):
    is_reloading, may_finish, update_snapshot = Event(), Event(), Study.update_snapshot

    def update_slowly(study, files):
        is_reloading.set()
        assert may_finish.wait(10)
        return update_snapshot(study, files)

    with LiveSessionService(lab.study_directory, background=False) as service, ThreadPoolExecutor(1) as pool:
        plan_id = lab("design")["plan"]
        monkeypatch.setattr(Study, "update_snapshot", update_slowly)
        pool.submit(service.refresh)
        assert is_reloading.wait(10)
        Timer(0.1, may_finish.set).start()
        assert [progress.plan.id for progress in service.list_progress().plans] == [plan_id]
