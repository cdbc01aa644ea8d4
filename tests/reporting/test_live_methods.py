"""The threshold report on sessions that the live session service stored, in each mode."""

from contextlib import closing

import pytest

from planner.services.live_session.service import LiveSessionService
from planner.services.live_session.views import CurrentTrial
from tests.support.report_checks import index_panellists, read_page_text

PHRASES = {
    "tray": "chosen beforehand for each panellist",
    "rack": "Panellists shared a rack of 14 coded sets",
    "screen": "Answers were entered on a screen",
    "kit": "Each step was chosen just before its trial",
    "staircase": "The steps followed a staircase",
}


@pytest.mark.parametrize(
    ("kit", "blocks", "expected"),
    [
        (False, "individual", {"tray", "screen"}),
        (False, "live", {"rack", "screen"}),
        (True, "live", {"kit"}),
        (True, "staircase", {"staircase"}),
    ],
    ids=["trays", "rack", "kit", "staircase"],
)
def test_report_matches_live_sessions(run_cli, tmp_path, kit, blocks, expected):
    (tmp_path / "panel.csv").write_text("panellist,cohort\nAnn,A\nBo,A\n")
    (tmp_path / "study.yaml").write_text(
        f"format: 1\nodorants:\n  rose: {{unit: ppb, lowest: 1, highest: 1024, kit: {kit}}}\n"
        f"session: {{blocks: {blocks}, trials: 4, pause_seconds: 0}}\nbench: {{rest_seconds: 0}}\n"
    )
    if not kit:
        assert run_cli("design", "--study", tmp_path).exit_code == 0
    with closing(LiveSessionService(tmp_path)) as service:
        for name in ("Ann", "Bo"):
            session_id = service.start_session(name, "rose").id
            while isinstance(state := service.get_trial(session_id), CurrentTrial):
                service.record_outcome(session_id, state.trial, state.concentration > 20)
    result = run_cli("posterior", "--study", tmp_path, "--json").json
    assert {key for key, phrase in PHRASES.items() if phrase in result["groups"][0]["methods"]} == expected
    assert "no stored plan" not in read_page_text(result)
    record = index_panellists(result)["Bo"]
    assert record["visit_threshold" if kit else "threshold"] == pytest.approx(state.estimate.threshold)
    assert record.get("staircase_score") == state.staircase_score
