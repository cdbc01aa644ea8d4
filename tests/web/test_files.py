"""Packs, reports and static files: nothing else is served."""

from types import SimpleNamespace

import pytest

from planner.web.links import get_file_url


def test_pack_is_served_without_scripts(app, live_lab, plan):
    path = live_lab.study.get_plan_directory(plan) / "bench.html"
    url = get_file_url(SimpleNamespace(app=app.app), path)
    response = app.technician.get(url)
    assert (response.content, response.headers["content-type"]) == (path.read_bytes(), "text/html; charset=utf-8")
    assert response.headers["content-security-policy"].startswith("default-src 'none';")
    assert app.sign_in(app.context.access.issue_tray_codes(plan.id)[1]).get(url).status_code == 401


def test_report_name_is_quoted(app, live_lab):
    (path,) = live_lab.study.write_reports({"β #1 100%.csv": "a,b"}).values()
    assert app.technician.get(get_file_url(SimpleNamespace(app=app.app), path)).text == "a,b"


def test_other_files_are_not_served(app, live_lab, plan):
    outside_path = live_lab.write_sheet("outside")
    app.context.access.issue_tray_codes(plan.id)
    paths = [
        "/files/panel.csv",
        "/files/planner-history/access.json",
        "/files/sessions/%2E%2E/panel.csv",
        "/files/sessions/..%2F..%2Fsheet.csv",
        "/files/sessions/A%5C..%5C..%5Cpanel.csv",
        f"/files/sessions/{outside_path.as_posix()}",
        "/files/sessions/A",
        "/files/sessions/a%00.csv",
        f"/files/sessions/{'a' * 5000}.csv",
        "/static/%2E%2E/templates/error.html",
    ]
    assert {path: app.technician.get(path).status_code for path in paths} == dict.fromkeys(paths, 404)


def test_symlink_out_of_study_is_not_followed(app, live_lab):
    try:
        (live_lab.study_directory / "sessions" / "link.csv").symlink_to(live_lab.write_sheet("outside"))
        (live_lab.study_directory / "reports").symlink_to(live_lab.root_directory, target_is_directory=True)
    except OSError:
        pytest.skip("This user cannot create symbolic links.")
    assert app.technician.get("/files/sessions/link.csv").status_code == 404
    assert app.technician.get("/files/reports/sheet.csv").status_code == 404


def test_static_script_has_its_media_type(app):
    assert app.anonymous.get("/static/page.js").headers["content-type"] == "text/javascript; charset=utf-8"
