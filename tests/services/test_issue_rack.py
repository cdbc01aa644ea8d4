"""`planner design` for a shared rack, and for odorants with a kit."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest

from planner.errors import ConflictError, InvalidInputError
from planner.services.issue_plan.scheduling import count_open_trays
from planner.services.issue_plan.service import issue_plan
from planner.services.live_session.service import LiveSessionService
from tests.support.lab import GUAIACOL, SETTINGS, find_files_containing, read_rows

RACK_SETTINGS = SETTINGS + "session: {blocks: live}\n"
# The smallest rack for the default panel of three people.
MINIMAL_RACK_SETTINGS = RACK_SETTINGS + "bench: {rack_sets: 10}\n"
KIT = "  butanol: {kit: sniffin-sticks}\n"
TWO_COHORTS = "panellist,cohort\nAnn,A\nBen,A\nCarla,B\n"


def get_plan(lab, design_json):
    return next(plan for plan in lab.study.plans_by_directory.values() if plan.id == design_json["plan"])


def collect_codes(plan):
    return [code for rack_set in plan.rack_sets for code in rack_set.codes]


def store_rack_session(lab, plan, panellists):
    """Store a response from each of `panellists` to the first sets of `plan`, through a table."""
    rows = [
        {"panellist": name, "concentration": rack_set.concentration, "correct": int(rack_set.concentration > 10)}
        for name in panellists
        for rack_set in plan.rack_sets[: plan.trial_count]
    ]
    lab.ingest_sheet(rows, "--session", plan.session)


def test_default_rack_for_ten(create_lab):
    lab = create_lab(settings=RACK_SETTINGS, panel="panellist,cohort\n" + "".join(f"P{n},A\n" for n in range(10)))
    result = lab("design")
    plan, recipe = get_plan(lab, result), result["recipe"]
    assert (result["mode"], result["trials"], len(result["trays"]), result["blocks"]) == ("rack", 8, 10, {})
    assert [item["set"] for item in result["rack"]] == list(range(1, 27))
    assert len(set(collect_codes(plan))) == 78
    bottle_counts = {step["concentration"]: step["glasses"] for step in recipe["steps"] if step["glasses"]}
    assert (bottle_counts, recipe["blanks"]) == (Counter(item["concentration"] for item in result["rack"]), 52)
    directory = Path(result["files"]["bench"]).parent
    assert {path.name for path in directory.iterdir()} == {"bench.html", "labels.html", "plan.csv", "plan.json"}
    assert set(result["files"]) == {"bench", "labels", "plan"}


def test_key_and_labels_match_plan(create_lab):
    lab = create_lab(settings=RACK_SETTINGS)
    result = lab("design")
    rack_sets = get_plan(lab, result).rack_sets
    assert [tuple(map(float, row.values())) for row in read_rows(result["files"]["plan"])] == [
        (item.number, item.concentration, *item.codes, item.target_code) for item in rack_sets
    ]
    labels, bench = (Path(result["files"][role]).read_text(encoding="utf-8") for role in ("labels", "bench"))
    for rack_set in rack_sets:
        assert all(f"<b>{code}</b><small>set {rack_set.number} " in labels for code in rack_set.codes)
        assert [code for code in rack_set.codes if f'class="odorous">{code}<' in bench] == [rack_set.target_code]


@pytest.mark.parametrize(("settings", "version"), [(RACK_SETTINGS, 2), (SETTINGS + "session: {blocks: astm}\n", 1)])
def test_only_rack_raises_stored_format(create_lab, settings, version):
    plan_path = Path(create_lab(settings=settings)("design")["files"]["plan"]).with_name("plan.json")
    stored = json.loads(plan_path.read_bytes())
    assert (stored["format"], "rack" in stored, "pause_seconds" in stored["bench"]) == (version, version == 2, False)


def test_reprint_restores_files_and_names_changed_settings(create_lab):
    lab = create_lab(settings=RACK_SETTINGS)
    first = lab("design")
    labels_path = Path(first["files"]["labels"])
    labels = labels_path.read_bytes()
    labels_path.unlink()
    assert lab("design") == first | {"reprint": True}
    assert labels_path.read_bytes() == labels
    lab.write_file("study.yaml", MINIMAL_RACK_SETTINGS)
    assert "(rack_sets)" in lab("design")["notes"][0]


def test_replace_changes_codes(create_lab):
    lab = create_lab(settings=RACK_SETTINGS)
    first, second = lab("design"), lab("design", "--replace")
    assert set(collect_codes(get_plan(lab, first))).isdisjoint(collect_codes(get_plan(lab, second)))
    assert not Path(first["files"]["labels"]).exists()


@pytest.mark.parametrize("settings", [RACK_SETTINGS, SETTINGS + "session: {blocks: astm}\n"], ids=["rack", "trays"])
def test_replace_is_rejected_after_live_answer(create_lab, settings):
    lab = create_lab(settings=settings)
    lab("design")
    with LiveSessionService(lab.study_directory, background=False) as service:
        session_id = service.start_session("P03").id
        service.record_answer(session_id, 1, service.get_trial(session_id).target)
    error = lab.catch_error("design", "--replace")
    assert (type(error), error.code) == (ConflictError, "plan_has_live_answers")


def test_finished_tray_of_open_plan_counts_once(create_lab):
    lab = create_lab(settings=SETTINGS + "session: {blocks: live, trials: 1}\n")
    lab("design")
    with LiveSessionService(lab.study_directory, background=False) as service:
        session_id = service.start_session("P03").id
        service.record_answer(session_id, 1, service.get_trial(session_id).target)
    assert count_open_trays(lab.study) == {("007", "guaiacol"): 1, ("Zoë", "guaiacol"): 1}


def test_codes_change_between_sessions(create_lab):
    lab = create_lab(settings=RACK_SETTINGS + "bench: {rack_sets: 100}\n")
    first = get_plan(lab, lab("design"))
    store_rack_session(lab, first, ["007", "Zoë", "P03"])
    second = get_plan(lab, lab("design"))
    assert second.session == 2
    assert set(collect_codes(first)).isdisjoint(collect_codes(second))


def test_make_up_gets_separate_rack(create_lab):
    lab = create_lab(settings=RACK_SETTINGS)
    regular = get_plan(lab, lab("design"))
    make_up = get_plan(lab, lab("design", "--panellist", "P03", "--make-up"))
    assert (make_up.is_make_up, [tray.panellist for tray in make_up.trays]) == (True, ["P03"])
    assert len(make_up.rack_sets) > make_up.trial_count
    assert set(collect_codes(regular)).isdisjoint(collect_codes(make_up))


def test_walk_in_reuses_sufficient_rack(create_lab):
    lab = create_lab(settings=RACK_SETTINGS, panel=TWO_COHORTS)
    before = get_plan(lab, lab("design"))
    result = issue_plan(lab.study_directory, cohort="A", session=1, panellists=["Carla"])
    assert ([(tray.number, tray.panellist) for tray in result.pack.trays], result.list_files()) == ([(3, "Carla")], [])
    assert lab.study.plans_by_session[before.key].rack_sets == before.rack_sets
    assert "Reprint of the walk-in" in lab.run_text("design", "--cohort", "A", "--panellist", "Carla")


def test_walk_in_extends_joint_rack_to_minimum(create_lab):
    lab = create_lab(settings=MINIMAL_RACK_SETTINGS, panel=TWO_COHORTS + "Dmitri,C\n")
    main = lab("design", "--cohort", "A", "--cohort", "B")
    assert main["trays"] == {"Ann": 1, "Ben": 2, "Carla": 3}
    original_sets = get_plan(lab, main).rack_sets
    walk_in = lab("design", "--cohort", "B", "--panellist", "Dmitri")
    first, second = lab.study.plans_by_session.values()
    assert (first.rack_id, first.rack_sets) == (second.rack_id, second.rack_sets)
    assert (first.rack_sets[:10], len(set(collect_codes(first)))) == (original_sets, 33)
    assert [row["set"] for row in read_rows(walk_in["files"]["plan"])] == ["11"]
    assert set(walk_in["solutions"]) <= set(main["solutions"])

    lab("erase", "--panellist", "Dmitri", "--yes")
    assert find_files_containing(lab, "Dmitri") == []
    assert len(read_rows(main["files"]["plan"])) == 11


def test_rack_below_minimum_is_rejected(create_lab):
    error = create_lab(settings=RACK_SETTINGS + "bench: {rack_sets: 9}\n").catch_error("design")
    assert (type(error), error.code) == (InvalidInputError, "rack_too_small")


def test_walk_in_after_mode_change_is_rejected(create_lab):
    lab = create_lab(settings=RACK_SETTINGS, panel=TWO_COHORTS)
    lab("design")
    lab.write_file("study.yaml", SETTINGS)
    error = lab.catch_error("design", "--cohort", "A", "--panellist", "Carla")
    assert (type(error), error.code) == (ConflictError, "block_settings_changed")


def test_walk_in_to_closed_rack_is_rejected(create_lab):
    lab = create_lab(settings=RACK_SETTINGS, panel=TWO_COHORTS)
    store_rack_session(lab, get_plan(lab, lab("design")), ["Ann"])
    error = lab.catch_error("design", "--cohort", "A", "--session", 1, "--panellist", "Carla")
    assert (type(error), error.code) == (ConflictError, "plan_closed")


def test_rename_rewrites_rack_pack(create_lab):
    lab = create_lab(settings=RACK_SETTINGS)
    before = get_plan(lab, lab("design"))
    lab("rename", "--panellist", "P03", "--to", "Petra")
    assert {"bench.html", "plan.json"} <= set(find_files_containing(lab, "Petra"))
    assert lab.study.plans_by_session[before.key].rack_sets == before.rack_sets


def test_amend_reaches_rack_solutions(create_lab):
    lab = create_lab(settings=RACK_SETTINGS)
    plan = get_plan(lab, lab("design"))
    store_rack_session(lab, plan, ["P03"])
    lab("amend", "--session", 1, "--scale", 2, "--reason", "stock")
    served = sorted(rack_set.concentration for rack_set in plan.rack_sets[:8])
    assert sorted(trial.concentration for trial in lab.get_trials()) == [2 * value for value in served]
    lab("amend", "--session", 1, "--concentration", served[0], "--to", 0.01, "--reason", "flask")
    assert min(trial.concentration for trial in lab.get_trials()) == 0.01


def test_terminal_output_leads_to_serve(create_lab):
    stdout = create_lab(settings=MINIMAL_RACK_SETTINGS).run_text("design")
    assert "3 panellists, 10 sets, 30 bottles" in stdout
    assert ("planner serve" in stdout, "entry" in stdout) == (True, False)


def test_scheduling_skips_kit(create_lab):
    lab = create_lab(settings="format: 1\nodorants:\n" + KIT + GUAIACOL)
    assert lab("design")["odorant"] == "guaiacol"
    assert lab("design", "--panellist", "P03", "--make-up")["odorant"] == "guaiacol"
    assert lab.catch_error("design", "--odorant", "butanol").code == "kit_needs_no_plan"


@pytest.mark.parametrize("options", [(), ("--replace",), ("--panellist", "Ann"), ("--cohort", "A", "--cohort", "B")])
def test_kit_needs_no_plan(create_lab, options):
    error = create_lab(settings="format: 1\nodorants:\n" + KIT, panel=TWO_COHORTS).catch_error("design", *options)
    assert (type(error), error.code) == (InvalidInputError, "kit_needs_no_plan")
    assert "planner serve" in str(error)


@pytest.mark.parametrize(("seconds", "expected"), [(45, ["Pause for 45 seconds between trials."]), (0, [])])
def test_ballots_follow_pause_seconds(create_lab, seconds, expected):
    lab = create_lab(settings=SETTINGS + "session: {blocks: astm}\n", panel="panellist,cohort\nAnn,A\n")
    lab("design")
    lab.write_file("study.yaml", SETTINGS + f"session: {{blocks: astm, pause_seconds: {seconds}}}\n")
    ballots = Path(lab("design")["files"]["ballots"]).read_text(encoding="utf-8")
    assert re.findall(r"Pause[^<]*", ballots) == expected
