"""Issuing plans: walk-ins, make-ups, joint cohorts, reused glasses and plans from version 0.1."""

import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from planner.bench.pack_files import build_regeneration_writes
from planner.bench.plan_settings import compute_design_checksums
from planner.domain.plan import Tray
from planner.domain.preparation import ServingConditions
from planner.errors import NotFoundError
from planner.services.issue_plan.service import issue_plan
from planner.services.issue_plan.walk_ins import fit_to_remaining_solutions
from planner.storage.plan_file import serialize_plan
from tests.support.lab import (
    ASTM_SESSION,
    PANEL,
    SETTINGS,
    VANILLIN,
    fill_entry_rows,
    read_directory_tree,
    read_rows,
    write_rows,
)

FORMAT_1_FIXTURES = Path(__file__).parents[1] / "fixtures" / "format-1"
TWO_COHORTS = PANEL + "Q1,B\nQ2,B\n"


def read_codes(plan):
    return {value for row in read_rows(plan["files"]["plan"]) for name, value in row.items() if name.startswith("code")}


def join_notes(plan):
    return " ".join(plan["notes"])


def sum_volumes(plans, glass_ml=20):
    """Return the mL of each concentration (0 for the blank) that the recipes prepare, and that the keys pour."""
    prepared_ml, poured_ml = Counter(), Counter()
    for plan in plans:
        prepared_ml[0] += plan["recipe"]["blank_ml"]
        for step in plan["recipe"]["steps"]:
            prepared_ml[step["concentration"]] += step["total_ml"] * bool(step["glasses"])
        for row in read_rows(plan["files"]["plan"]):
            for letter in row.get("order", "ABB"):
                poured_ml[float(row["concentration"]) if letter == "A" else 0] += glass_ml
    return prepared_ml, poured_ml


@pytest.mark.parametrize("session_settings", ["", ASTM_SESSION, "session: {blocks: shared}\n", "protocol: triangle\n"])
def test_walk_ins_use_existing_solutions(create_lab, session_settings):
    lab = create_lab(settings=SETTINGS + session_settings)
    plan = lab("design")
    files = {path: Path(path).read_bytes() for path in plan["files"].values()}
    lab.write_file("panel.csv", PANEL + "W1,A\nW2,A\nW3,A\n")
    first, second = lab("design", "--panellist", "w1"), lab("design", "--panellist", "W2", "--panellist", "W3")
    assert (first["walk_in"], first["reprint"], first["session"], list(first["blocks"])) == (True, False, 1, ["W1"])
    assert set(first["solutions"] + second["solutions"]) <= set(plan["solutions"])
    assert "blocks" not in session_settings or first["blocks"]["W1"] == plan["blocks"]["007"]
    assert len(read_codes(plan) | read_codes(first) | read_codes(second)) == 6 * 24
    for pack_count in (2, 3):
        prepared_ml, poured_ml = sum_volumes([plan, first, second][:pack_count])
        assert prepared_ml >= poured_ml
    assert second["recipe"]["solvent_share"] == plan["recipe"]["solvent_share"]
    assert lab("design", "--panellist", "W1") | {"reprint": False, "notes": []} == first | {"notes": []}

    assert lab.ingest_sheet(fill_entry_rows(first)) == (8, 0, 0)
    assert lab("design") | {"reprint": False, "notes": []} == plan | {"notes": []}
    assert {path: Path(path).read_bytes() for path in files} == files
    assert lab.catch_error("design", "--replace").code == "plan_has_stored_answers"
    assert lab.ingest_sheet(fill_entry_rows(plan)) == (24, 0, 0)
    assert [(trial.session, trial.concentration) for trial in lab.get_trials("W1")] == [
        (1, value) for value in first["blocks"]["W1"]
    ]
    assert "No answers are stored for walk-ins of session 1: W2, W3" in join_notes(lab("design"))


def test_exhausted_solution_is_replaced_by_nearest():
    trays = [Tray(1, "P", [1, 1, 8, 8], [], [1, 2, 3, 1], [False, False, False, True], 0, 0)]
    (fitted,) = fit_to_remaining_solutions(trays, Counter({0: 9, 0.1: 5, 1: 1, 8: 2, 16: 2, 4.5: 1}))
    assert (fitted.block, fitted.target_positions, fitted.odd_is_blank[-1]) == ([1, 4.5, 8, 16], [1, 2, 3, 1], True)
    assert fit_to_remaining_solutions(trays, Counter({0: 9, 1: 1, 8: 3})) == trays


def test_typical_walk_in_needs_no_top_up(create_lab):
    panel = "panellist,cohort\n" + "".join(f"P{number},A\n" for number in range(10))
    lab = create_lab(settings=SETTINGS, panel=panel)
    plan = lab("design")
    lab.write_file("panel.csv", panel + "Late,A\n")
    walk_in = lab("design", "--panellist", "Late")
    prepared_ml, poured_ml = sum_volumes([plan, walk_in])
    assert prepared_ml >= poured_ml
    assert (walk_in["recipe"]["steps"], walk_in["recipe"]["blank_ml"]) == ([], 0)
    assert "Nothing has to be made" in join_notes(walk_in)


def test_walk_in_uses_only_remaining_solutions(create_lab):
    lab = create_lab(settings=SETTINGS)
    lab("design")
    ((directory, plan),) = lab.study.plans_by_directory.items()
    *others, highest_step = plan.recipe.steps
    steps = [*(step._replace(total_ml=20 * step.glasses) for step in others), highest_step._replace(total_ml=2000)]
    (directory / "plan.json").write_bytes(serialize_plan(replace(plan, recipe=plan.recipe._replace(steps=steps))))
    lab.write_file("panel.csv", PANEL + "Late,A\n")
    walk_in = lab("design", "--panellist", "Late")
    assert (walk_in["blocks"]["Late"], walk_in["recipe"]["steps"]) == ([highest_step.concentration] * 8, [])
    assert walk_in["expected_log10_sd"]["Late"] > 1.05 * plan.trays[0].expected_log10_sd


def test_walk_in_requires_panel_row_and_unchanged_settings(lab):
    lab("design")
    error = lab.catch_error("design", "--panellist", "Late")
    assert isinstance(error, NotFoundError)
    assert "add a row to panel.csv" in str(error)
    lab.write_file("panel.csv", PANEL + "Late,A\n")
    lab.write_file("study.yaml", SETTINGS)
    error = lab.catch_error("design", "--panellist", "Late")
    assert (error.code, error.details["blocks"]) == ("block_settings_changed", "astm")
    make_up = lab("design", "--panellist", "Late", "--make-up")
    assert (make_up["session"], make_up["make_up"], make_up["walk_in"]) == (2, True, False)
    assert lab.catch_error("design", "--make-up").code == "make_up_needs_panellists"
    assert "In this plan already: P03" in join_notes(lab("design", "--panellist", "P03"))


def test_guest_walks_in_unless_make_up_is_due(create_lab):
    lab = create_lab(panel=TWO_COHORTS + "Q3,B\n")
    lab.run_session("--cohort", "B", absent=["Q1"])
    plan = lab("design")
    guests = [lab("design", "--panellist", "Q2") for _ in range(2)]
    assert [(guest["plan"], guest["walk_in"], guest["reprint"]) for guest in guests] == [
        (plan["plan"], True, False),
        (plan["plan"], True, True),
    ]
    make_up = lab("design", "--panellist", "Q1")
    assert (make_up["cohort"], make_up["session"], make_up["make_up"]) == ("B", 2, True)
    assert "again with --cohort A" in join_notes(make_up)
    assert list(lab("design", "--replace")["blocks"]) == ["007", "Zoë", "P03", "Q2"]


def test_closed_session_accepts_walk_in_but_not_substitute(create_lab):
    lab = create_lab(panel=TWO_COHORTS)
    plan = lab("design")
    lab.ingest_sheet([row | {"panellist": "Q1"} if row["panellist"] == "P03" else row for row in fill_entry_rows(plan)])
    options = ("design", "--cohort", "A", "--session", 1, "--panellist")
    error = lab.catch_error(*options, "Q1")
    assert (error.code, error.details["panellists"]) == ("already_answered", ["Q1"])
    assert lab.ingest_sheet(fill_entry_rows(lab(*options, "Q2"))) == (8, 0, 0)


def test_joint_cohorts_use_one_recipe(create_lab):
    lab = create_lab(settings=SETTINGS + "session: {solutions: 4}\n", panel=TWO_COHORTS)
    lab.run_session("--cohort", "A")
    joint = lab("design", "--cohort", "A", "--cohort", "b")
    assert [(plan["cohort"], plan["session"]) for plan in joint["plans"]] == [("A", 2), ("B", 1)]
    assert (list(joint["blocks"]), len(read_codes(joint))) == (["007", "Zoë", "P03", "Q1", "Q2"], 120)
    assert len(joint["solutions"]) <= 4
    prepared_ml, poured_ml = sum_volumes([joint])
    assert prepared_ml >= poured_ml
    assert lab("design", "--cohort", "B")["files"] == lab("design", "--cohort", "B", "--cohort", "A")["files"]
    error = lab.catch_error("design", "--replace", "--cohort", "B")
    assert (error.code, error.details["cohorts"]) == ("joint_plan_replaced_in_part", ["A", "B"])
    assert "--cohort A --cohort B" in str(error)
    reissued = lab("design", "--replace")
    assert list(reissued["blocks"]) == list(joint["blocks"])
    assert not Path(joint["files"]["ballots"]).exists()

    lab.write_file("panel.csv", TWO_COHORTS + "Late,A\n")
    assert read_rows(lab("design", "--panellist", "Late")["files"]["entry"])[0]["tray"] == "6"
    rows = fill_entry_rows(reissued)
    assert lab.ingest_sheet([row for row in rows if row["cohort"] == "A"]) == (24, 0, 0)
    assert (lab("design")["cohort"], lab("design")["files"]) == ("B", reissued["files"])
    assert lab.ingest_sheet(rows) == (16, 24, 0)
    assert {(trial.cohort, trial.session) for trial in lab.get_trials("Q1")} == {("B", 1)}


def test_joint_cohort_is_replaced_alone_after_other_closes(create_lab):
    lab = create_lab(panel=TWO_COHORTS)
    joint = lab("design", "--cohort", "A", "--cohort", "B")
    rows = [row | {"answer": ""} if row["cohort"] == "B" else row for row in fill_entry_rows(joint)]
    lab.ingest_sheet(write_rows(joint["files"]["entry"], rows))
    assert list(lab("design", "--replace")["blocks"]) == ["Q1", "Q2"]
    assert all(Path(path).exists() for path in joint["files"].values())


def test_joining_open_plan_requires_replace(create_lab):
    lab = create_lab(panel=TWO_COHORTS)
    lab("design")
    assert lab.catch_error("design", "--cohort", "A", "--cohort", "B").code == "separate_plan_open"
    assert len(lab("design", "--cohort", "A", "--cohort", "B", "--replace")["blocks"]) == 5
    assert (
        lab.catch_error("design", "--cohort", "A", "--cohort", "B", "--panellist", "Q1").code
        == "panellists_need_one_cohort"
    )


def test_open_make_up_does_not_block_next_session(lab):
    lab.run_session(absent=["P03"])
    make_up = lab("design", "--panellist", "P03")
    make_up = lab("design", "--replace")
    assert (make_up["session"], make_up["make_up"], list(make_up["blocks"])) == (2, True, ["P03"])
    regular = lab("design")
    assert (regular["session"], regular["make_up"], len(regular["blocks"])) == (3, False, 3)
    assert not read_codes(regular) & read_codes(make_up)
    assert lab("design")["plan"] == regular["plan"]
    assert lab("design", "--panellist", "P03")["plan"] == lab("design", "--session", 2)["plan"] == make_up["plan"]
    assert list(lab("design", "--replace", "--session", 2)["blocks"]) == ["P03"]


def test_absentee_gets_make_up_beside_open_plan(create_lab):
    lab = create_lab(settings=SETTINGS + "session: {blocks: astm, count: 2}\n")
    lab.run_session(absent=["P03"])
    regular, make_up = lab("design"), lab("design", "--panellist", "P03")
    assert (make_up["session"], list(make_up["blocks"])) == (3, ["P03"])
    lab.ingest_sheet(fill_entry_rows(regular))
    assert lab("design")["plan"] == make_up["plan"]


def test_replacement_for_subset_is_make_up(lab):
    lab("design")
    assert [lab("design", "--replace", *options)["make_up"] for options in ([], ["--panellist", "P03"])] == [
        False,
        True,
    ]
    assert list(lab("design", "--replace")["blocks"]) == ["P03"]


def test_open_trays_count_towards_session_total(create_lab):
    lab = create_lab(settings=SETTINGS + "session: {blocks: astm, count: 1}\n")
    lab("design", "--panellist", "Zoë")
    assert list(lab("design")["blocks"]) == ["007", "P03"]


def test_odorants_alternate_and_rotate_by_cohort(create_lab):
    lab = create_lab(settings=SETTINGS + VANILLIN + "session: {blocks: astm, count: 2}\n", panel=TWO_COHORTS)
    plans = [lab.run_session(absent=["P03"] * (index == 0)) for index in range(9)]
    assert " ".join(plan["cohort"] + plan["odorant"][0] for plan in plans) == "Ag Av Ag Av Bv Bg Bv Bg Ag"
    assert list(plans[-1]["blocks"]) == ["P03"]


def test_open_plans_have_distinct_codes_until_exhausted(create_lab):
    odorants = "".join(VANILLIN.replace("vanillin", name) for name in "bcd")
    lab = create_lab(settings=SETTINGS + odorants + ASTM_SESSION, panel="panellist\n" + "\n".join("ABCDEFGHIJ"))
    plans = [lab("design", "--odorant", name) for name in ("guaiacol", *"bcd")]
    assert len(read_codes(plans[0]) | read_codes(plans[1]) | read_codes(plans[2])) == 720
    assert ["run out" in join_notes(plan) for plan in plans] == [False, False, False, True]
    assignments = [
        (tray.panellist, code)
        for plan in lab.study.plans_by_session.values()
        for tray in plan.trays
        for row in tray.codes
        for code in row
    ]
    assert len(set(assignments)) == 960


def test_reused_glasses_keep_codes_and_change_positions(create_lab):
    lab = create_lab(settings=SETTINGS + VANILLIN + ASTM_SESSION + "bench: {glasses: reused}\n", panel=TWO_COHORTS)
    first, second = lab.run_session(), lab("design", "--odorant", "guaiacol")
    assert read_codes(first) == read_codes(second)
    assert ("1, 2, 3" in join_notes(first), "no need to print" in join_notes(second)) == (True, True)
    first_codes = [[row["code_1"] for row in read_rows(plan["files"]["plan"])] for plan in (first, second)]
    assert first_codes[0] != first_codes[1]
    other = lab("design", "--odorant", "vanillin")
    assert not read_codes(other) & read_codes(second)
    assert read_codes(lab("design", "--odorant", "vanillin", "--replace")) == read_codes(other)
    later = lab("design", "--cohort", "B")
    assert read_codes(later) < read_codes(first)
    assert "same glasses as guaiacol, cohort A" in join_notes(later)
    labels = Path(second["files"]["labels"]).read_text(encoding="utf-8")
    assert labels.count("<small>set 3</small>") == 24
    lab.ingest_sheet(fill_entry_rows(second) + fill_entry_rows(lab("design", "--cohort", "A", "--odorant", "vanillin")))
    assert read_codes(lab("design", "--cohort", "A", "--odorant", "vanillin")) == read_codes(other)


@pytest.mark.parametrize(
    ("old", "new", "expected_names"),
    [
        ("format: 1", "format: 1\nsession: {blocks: astm}", "blocks"),
        ("format: 1", "format: 1\nsession: {goal: entropy}", "goal"),
        ("format: 1", "format: 1\nsession: {solutions: 3}", "solutions or max_repeats"),
        ("format: 1", "format: 1\nbench: {glasses: reused}", "glasses"),
        ("format: 1", "format: 1\nbench: {flasks_ml: [100]}", "flasks_ml"),
        ("lowest: 0.5", "lowest: 0.1", "the ladder"),
        ("stock:", "prior: {width: 1}, stock:", "prior"),
        ("stock:", "route: taste, solvent: water, stock:", "solvent, route"),
        ("stock: 100000", "stock: 100 mg/L", None),
        ("format: 1", "format: 1\nsession: {count: 9}", None),
    ],
)
def test_reprint_names_changed_settings(create_lab, old, new, expected_names):
    lab = create_lab(settings=SETTINGS, panel="panellist\nP1\n")
    plan = lab("design")
    lab.write_file("study.yaml", SETTINGS.replace(old, new))
    reissued = lab("design")
    assert reissued["blocks"] == plan["blocks"]
    assert (
        f"was issued ({expected_names})" in join_notes(reissued)
        if expected_names
        else "has changed" not in join_notes(reissued)
    )


def test_reprint_names_changed_astm_series(lab):
    lab("design")
    lab.write_file("study.yaml", SETTINGS.replace("stock:", "astm_series: {factor: 2}, stock:") + ASTM_SESSION)
    assert "(astm_series)" in join_notes(lab("design"))


@pytest.fixture
def legacy_lab(lab):
    shutil.rmtree(lab.study_directory)
    shutil.copytree(FORMAT_1_FIXTURES / "study", lab.study_directory)
    return lab


def test_legacy_plan_walk_in_gets_new_flasks(legacy_lab):
    settings, panel = (
        (legacy_lab.study_directory / name).read_text(encoding="utf-8-sig") for name in ("study.yaml", "panel.csv")
    )
    legacy_lab.write_file("study.yaml", settings.replace("stock:", "solvent: ethanol, stock:"))
    legacy_lab.write_file("panel.csv", panel + "Late,A\n")
    walk_in = legacy_lab("design", "--panellist", "Late")
    assert walk_in["recipe"]["solvent"] == "ethanol"
    assert (walk_in["recipe"]["blanks"], sum(step["glasses"] for step in walk_in["recipe"]["steps"])) == (16, 8)
    assert legacy_lab.ingest_sheet(fill_entry_rows(walk_in)) == (8, 0, 0)


def test_legacy_make_up_is_inferred_from_panellists(lab):
    lab.run_session(absent=["P03"])
    directory = Path(lab("design", "--panellist", "P03")["files"]["plan"]).parent
    (directory / "plan.json").write_bytes(
        serialize_plan(replace(lab.study.plans_by_directory[directory], is_make_up=None, recipe=None))
    )
    assert list(lab("design", "--replace")["blocks"]) == ["P03"]


def test_legacy_plan_keeps_key_and_gets_matched_recipe(legacy_lab):
    lab = legacy_lab
    sessions = lab.study_directory / "sessions" / "A" / "guaiacol"
    key, closed = read_rows(sessions / "session-3" / "plan.csv"), read_directory_tree(sessions / "session-1")
    plan = lab("design")
    assert (plan["plan"], read_rows(plan["files"]["plan"])) == ("zcvvcgck", key)
    assert plan["recipe"]["blank_solvent_ml"] > 0
    assert "recipe is new" in join_notes(plan)
    assert "has changed" not in join_notes(plan)
    lab("design", "--cohort", "A", "--odorant", "guaiacol", "--session", 1)
    assert read_directory_tree(sessions / "session-1") == closed
    assert lab.study.plans_by_session["A", "guaiacol", 3].serving_conditions.solvent_fraction is None
    settings = (lab.study_directory / "study.yaml").read_text(encoding="utf-8")
    lab.write_file("study.yaml", settings.replace("factor: 3", "factor: 2"))
    assert "(the ladder)" in join_notes(lab("design"))
    assert lab.ingest_sheet(fill_entry_rows(plan)) == (32, 0, 0)


def test_plan_records_serving_conditions(create_lab):
    odorant = "stock: 1 mg/mL, solvent: ethanol, diluent: red wine, route: taste, glass_ml: 30"
    lab = create_lab(settings=SETTINGS.replace("stock: 100000", odorant) + VANILLIN + ASTM_SESSION)
    lab("design"), lab("design", "--odorant", "vanillin")
    assert {plan.odorant: plan.serving_conditions for plan in lab.study.plans_by_session.values()} == {
        "guaiacol": ServingConditions("red wine", "taste", 30, "ethanol", 0.0010935),
        "vanillin": ServingConditions("water", "sniff", 20, None, 0),
    }


def test_solvent_is_omitted_or_warned_about(create_lab):
    plain = create_lab(settings=SETTINGS.replace("stock:", "solvent: Water, stock:") + ASTM_SESSION)("design")
    assert {plain["recipe"]["blank_solvent_ml"], *(step["solvent_ml"] for step in plain["recipe"]["steps"])} == {0}
    assert plain["recipe"]["warning"] is None
    assert "1.09% of the stock's solvent may mask the odorant. A stronger" in create_lab().run_text("design")


def test_regeneration_affects_only_changed_packs(create_lab):
    lab = create_lab(panel=TWO_COHORTS + "R,C\n")
    joint, _ = lab("design", "--cohort", "A", "--cohort", "B"), lab("design", "--cohort", "C")
    lab.write_file("panel.csv", TWO_COHORTS + "R,C\nLate,B\n")
    walk_in = lab("design", "--panellist", "Late")
    before = lab.study.plans_by_directory
    after = {
        directory: replace(plan, trays=[tray for tray in plan.trays if tray.panellist not in ("Q1", "Late")])
        for directory, plan in before.items()
    }
    writes = build_regeneration_writes(before, after)
    roles = ("plan", "bench", "labels", "ballots")
    assert set(writes) == {Path(plan["files"][role]) for plan in (joint, walk_in) for role in roles}
    assert {writes[Path(walk_in["files"][role])] for role in roles} == {None}
    ballots = writes[Path(joint["files"]["ballots"])].decode()
    assert ("<h1>Q1" in ballots, "<h1>Q2" in ballots, "<h1>P03" in ballots) == (False, True, True)


def test_prior_checksum_is_stable(create_lab):
    # Stored plans hold this value. If it changes, every open plan reports that its prior has changed.
    assert compute_design_checksums(create_lab(settings=SETTINGS).study.settings, "guaiacol")["prior"] == 2166405301


def test_service_works_without_command_line(lab, capsys):
    issued, reprinted = issue_plan(lab.study_directory), issue_plan(lab.study_directory)
    assert (issued.is_reprint, reprinted.is_reprint, reprinted.plan.id) == (False, True, issued.plan.id)
    with pytest.raises(NotFoundError) as raised:
        issue_plan(lab.study_directory, session=5)
    assert raised.value.details == {"session": 5, "next_session": 2}
    assert "--" not in str(raised.value)
    assert capsys.readouterr() == ("", "")
