"""The commands' results, compared with the brute-force model under settings that are not the defaults."""

import math
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
import pytest

from planner.simulation.methods import estimate_from_posteriors, serve_planned_blocks
from planner.simulation.panels import NormalPopulation, SimulatedPanel
from planner.simulation.study_setup import StudySetup
from tests.support.brute_force import BruteForceModel
from tests.support.session_sheets import DEFAULT_SETTINGS, format_session_sheet

SETTINGS = """format: 1
protocol: 2-AFC
family: gumbel
pooling: false
odorants:
  x:
    unit: ppb
    lowest: 1
    highest: 100
    levels: [1, 5, 20, 100]
    prior:
      threshold: {min: 0.5, max: 400, points: 12}
      width: [0.6, 1.4]
      day_to_day_sd: [0.1, 0.5]
      off_days: 0.1
      change: 0.05
      carry_over: [0, 0.5]
session: {trials: 3, goal: GOAL, solutions: any}
"""
SESSIONS = [([1, 5, 5, 20, 20, 100], [0, 0, 1, 1, 1, 1]), ([100, 20, 20, 20, 5, 100], [1, 0, 0, 1, 0, 1])]
PANEL = "panellist,cohort\nP1,A\nP2,A\n"


def prepare_lab(create_lab, goal):
    lab, people = create_lab(settings=SETTINGS.replace("GOAL", goal), panel=PANEL), {"P1": SESSIONS, "P2": SESSIONS[:1]}
    lab.ingest_sheet(format_session_sheet(people))
    settings = lab.study.settings
    references = {name: BruteForceModel(settings, settings.odorants["x"]) for name in people}
    for name, sessions in people.items():
        for block, responses in sessions:
            references[name].add_session(block, responses)
    return lab, references


@pytest.mark.parametrize("goal", ["absolute-error", "entropy", "variance"])
def test_design_matches_brute_force(create_lab, goal):
    lab, references = prepare_lab(create_lab, goal)
    plan, blocks = lab("design"), list(combinations_with_replacement([1, 5, 20, 100], 3))
    (issued,) = lab.study.plans_by_session.values()
    for tray in issued.trays:
        block, person = plan["blocks"][tray.panellist], references[tray.panellist]
        loss = person.compute_expected_loss(block, goal)
        assert plan["expected_loss"][tray.panellist] == pytest.approx(loss, rel=2e-3)
        assert loss <= 1.002 * min(person.compute_expected_loss(alternative, goal) for alternative in blocks)
        assert tray.expected_log10_sd == pytest.approx(
            math.sqrt(person.compute_expected_loss(block, "variance")), rel=2e-3
        )


def test_posterior_matches_brute_force(create_lab):
    lab, references = prepare_lab(create_lab, "variance")
    two_sessions, one_session = lab("posterior")["panellists"]
    settings = lab.study.settings
    odorant = settings.odorants["x"]
    unchanged = BruteForceModel(settings, replace(odorant, prior=replace(odorant.prior, change=0)))
    for block, responses in SESSIONS:
        unchanged.add_session(block, responses)
    for record in (two_sessions, one_session):
        person = references[record["panellist"]]
        marginal, points = (person if record is one_session else unchanged).mass.sum(axis=(1, 2, 3)), person.thresholds
        edges = [points[0], *(points[1:] + points[:-1]) / 2, points[-1]]
        ends = np.interp([0.025, 0.5, 0.975], [0, *marginal.cumsum()], edges)
        assert np.log10([record["lower"], record["median"], record["upper"]]) == pytest.approx(ends, abs=2e-3)
        assert math.log10(record["threshold"]) == pytest.approx(
            marginal @ points if record is one_session else ends[1], abs=2e-3
        )
        expected_day_sd = pytest.approx(person.mass.sum(axis=(0, 2, 3)) @ [0.1, 0.5], rel=1e-3)
        assert record["day_to_day_sd"] == (None if record is one_session else expected_day_sd)
        assert record["lapse"] == pytest.approx(person.mass.sum(axis=(0, 1, 2)) @ [0.02, 0.25], rel=1e-3)


def test_pooling_aims_newcomers_block(create_lab):
    sensitive = {f"P{number}": [([1, 4, 16, 64, 256, 1024], [0, 0, 1, 1, 1, 1])] * 3 for number in range(8)}
    median_levels = []
    for extra in ("", "pooling: false\n"):
        lab = create_lab(
            settings=DEFAULT_SETTINGS + extra,
            panel="panellist,cohort\nnew,B\n" + "".join(f"{n},A\n" for n in sensitive),
        )
        lab.ingest_sheet(format_session_sheet(sensitive))
        median_levels.append(np.median(lab("design", "--cohort", "B")["blocks"]["new"]))
    assert median_levels[0] < 60 < 400 < median_levels[1]


def test_loss_is_clipped_past_ladder(create_lab):
    lab = create_lab(settings=DEFAULT_SETTINGS.replace("}", ", prior: {day_to_day_sd: 0}}"), panel="panellist\nP1\n")
    lab.ingest_sheet(format_session_sheet({"P1": [([1e6] * 60, [0, 0, 1] * 20)]}))
    assert lab("design")["expected_loss"]["P1"] < 0.01
    assert next(iter(lab.study.plans_by_session.values())).trays[0].expected_log10_sd > 0.4


def test_simulation_matches_commands(create_lab):
    lab = create_lab(settings=DEFAULT_SETTINGS + "protocol: 2-AFC\n", panel="panellist\n0\n1\n2\n")
    simulated = StudySetup(lab.study.settings, lab.study.settings.odorants["x"], panellist_count=3)
    responses = serve_planned_blocks(
        simulated, SimulatedPanel(NormalPopulation(3), 3, 8, 0.5, np.random.SeedSequence(0)), 2
    )
    sessions_by_name = {
        str(n): [(10**session.log10_concentration, session.correct) for session in sessions]
        for n, sessions in enumerate(responses)
    }
    for day in range(2):
        assert lab("design")["blocks"] == {
            name: pytest.approx(sessions[day][0]) for name, sessions in sessions_by_name.items()
        }
        lab.ingest_sheet(
            format_session_sheet({name: sessions[: day + 1] for name, sessions in sessions_by_name.items()})
        )
    result, findings = lab("posterior"), estimate_from_posteriors(simulated, responses, include_group=True)
    printed = [[row[key] for key in ("threshold", "lower", "upper")] for row in result["panellists"] + result["groups"]]
    assert np.log10(printed) == pytest.approx(np.vstack([findings.panellists, findings.group]), abs=0.02)


def test_loss_of_smell_is_detected_and_recovery_tracked(create_lab):
    lab = create_lab(settings=DEFAULT_SETTINGS + "session: {count: 10}\n", panel="panellist\nP1\n")
    sessions = [([125, 250, 500, 500, 2000, 2000, 4000, 8000], [0, 1, 0, 0, 1, 1, 1, 1])] * 6
    lab.ingest_sheet(format_session_sheet({"P1": sessions}))
    for can_smell in (False, False, True, True):
        block = lab("design")["blocks"]["P1"]
        assert max(block) > 10_000
        sessions.append(
            (block, [int((can_smell and level > 1000) or trial % 3 == 1) for trial, level in enumerate(block)])
        )
        lab.ingest_sheet(format_session_sheet({"P1": sessions}))
        if len(sessions) in (8, 10):
            (record,) = lab("posterior")["panellists"]
            if can_smell:
                # Two poor sessions and a recovery may also have been two off days.
                assert 500 < record["threshold"] < 2000 and "retest" in record["flags"]
            else:
                assert (record["changed_session"], record["upper_range"]) == (7, "above")
                assert record["lower"] > 100_000 and "changed" in record["flags"]


def test_counts_have_no_carry_over(create_lab):
    lab = create_lab(settings=SETTINGS.replace("GOAL", "variance"), panel=PANEL)
    lab.ingest_sheet("panellist,concentration,trials,correct\nP1,20,6,4\nP1,100,6,5\n")
    reference = BruteForceModel(lab.study.settings, lab.study.settings.odorants["x"])
    reference.add_session([20] * 6 + [100] * 6, [1] * 4 + [0] * 3 + [1] * 5, is_ordered=False)
    (record,) = lab("posterior")["panellists"]
    assert math.log10(record["threshold"]) == pytest.approx(
        reference.mass.sum(axis=(1, 2, 3)) @ reference.thresholds, abs=2e-3
    )
