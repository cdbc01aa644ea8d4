"""Simulated sessions with a kit or a rack, and the commands that run them."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from planner.config.settings import Odorant, SessionSettings, Settings
from planner.design.next_session import create_empty_fit, predict_next_posteriors
from planner.design.rack import plan_rack
from planner.domain.staircase import score_staircase
from planner.inference.psychometric.grid import Session
from planner.services.live_session.service import LiveSessionService
from planner.simulation import live_sessions, sample_size
from planner.simulation.live_sessions import (
    compute_staircase_threshold,
    simulate_kit_sessions,
    simulate_rack_sessions,
    simulate_staircase_session,
)
from planner.simulation.panels import NormalPopulation
from planner.simulation.sample_size import NoiseModel, SizingTarget, find_sample_size
from planner.simulation.study_setup import StudySetup
from planner.storage.repository import Study

KIT_SETTINGS = "format: 1\nodorants:\n  butanol: {kit: sniffin-sticks}\nsession: {count: 1, pause_seconds: 0}\n"
STAIRCASE_SETTINGS = KIT_SETTINGS.replace("count: 1", "count: 1, blocks: staircase")
RACK_SETTINGS = "format: 1\nodorants:\n  x: {unit: ppb, lowest: 1, highest: 10000}\nsession: {count: 1, blocks: live}\n"
RACK_SETTINGS += "bench: {rack_sets: 12}\n"
ODORANT = Odorant("ppb", 1, 2**15)


def create_setup(has_kit, panellist_count, **rules):
    settings = Settings({"x": replace(ODORANT, kit=has_kit)}, session=SessionSettings(**{"blocks": "live"} | rules))
    return StudySetup.from_settings(settings, "x", panellist_count)


def create_cohort(setup, center=2):
    panel = setup.create_panel(NormalPopulation(center, sd=0.3), np.random.SeedSequence(1))
    names = map(str, range(setup.panellist_count))
    return panel, predict_next_posteriors(create_empty_fit(setup.settings, setup.odorant), names)


def test_simulated_kit_serves_same_trials_as_service(create_lab):
    directory = create_lab(settings=KIT_SETTINGS).study_directory
    setup = StudySetup.from_settings(Study.load_directory(directory).settings, "butanol", 1)
    (trials,) = simulate_kit_sessions(setup, *create_cohort(setup, center=-2), 0).values()
    served = []
    with LiveSessionService(directory, background=False) as service:
        session_id = service.start_session("P03").id
        for number, is_correct in enumerate(trials.correct, 1):
            served.append(service.get_trial(session_id).concentration)
            service.record_outcome(session_id, number, bool(is_correct))
    assert len(served) == 12
    assert np.log10(served) == pytest.approx(trials.log10_concentration)


def test_stop_ratio_shortens_session():
    setup = create_setup(True, 1, trials=12, stop_ratio=1e9)
    (trials,) = simulate_kit_sessions(setup, *create_cohort(setup), 0).values()
    assert len(trials.correct) == 4


def test_nobody_meets_set_twice():
    setup = create_setup(False, 4)
    panel, posteriors = create_cohort(setup)
    rack = Counter(
        np.log10(
            plan_rack(
                list(posteriors.values()), setup.odorant, setup.settings.session, setup.settings.get_rack_set_count(4)
            )
        )
    )
    for trials in simulate_rack_sessions(setup, panel, posteriors, 0).values():
        assert len(trials.correct) == 8
        assert Counter(trials.log10_concentration) <= rack


def test_set_is_with_one_person_at_a_time(monkeypatch):
    monkeypatch.setattr(live_sessions, "plan_rack", lambda *arguments: ODORANT.ladder)
    setup = create_setup(False, 4)
    sessions = simulate_rack_sessions(setup, *create_cohort(setup), 0)
    assert len({trials.log10_concentration[0] for trials in sessions.values()}) == 4


def test_simulated_staircase_is_whole():
    setup = create_setup(True, 2, blocks="staircase", trials=3)
    panel, _ = create_cohort(setup)
    for panellist, start_step in enumerate((16, 15)):
        trials = simulate_staircase_session(setup, panel, panellist, 0)
        steps = [ODORANT.convert_to_step(10**level) for level in trials.log10_concentration]
        assert round(steps[0]) == start_step
        assert score_staircase(steps, trials.correct.tolist(), 16) is not None


def test_staircase_score_converts_to_concentration():
    steps = np.array([16, 14, 12, 12, 10, 8, 8, 9, 9, 10, 9, 9, 10, 9, 8, 8, 9, 8, 8])
    trials = Session(np.log10(2.0 ** (16 - steps)), np.array([int(bit) for bit in "0010011110110011011"]), 1 / 3)
    assert compute_staircase_threshold(ODORANT.ladder, trials) == pytest.approx(np.log10(2 ** (16 - 8.75)), abs=1e-3)


@pytest.mark.parametrize(
    ("settings", "mode", "expected_methods", "trial_count"),
    [
        (KIT_SETTINGS, "kit", ["planner", "staircase-score", "quest"], 12),
        (RACK_SETTINGS, "rack", ["planner", "trays", "e679", "fixed"], 8),
    ],
    ids=["kit", "rack"],
)
def test_simulate_follows_mode(create_lab, settings, mode, expected_methods, trial_count):
    result = create_lab(settings=settings)("simulate", "--studies", "1", "--most-sessions", "1", "--workers", "1")
    assert result["mode"] == mode
    assert [method["method"] for method in result["methods"]] == expected_methods
    assert result["methods"][0]["trials"] == trial_count


@pytest.mark.parametrize(
    "settings", [KIT_SETTINGS, STAIRCASE_SETTINGS, RACK_SETTINGS], ids=["kit", "staircase", "rack"]
)
def test_size_counts_bottles_of_mode(create_lab, monkeypatch, settings):
    for name, value in {"MAX_SESSIONS": 1, "_LIVE_POOL_SIZE": 12, "_E679_POOL_SIZE": 200}.items():
        monkeypatch.setattr(sample_size, name, value)
    (option,) = create_lab(settings=settings)("size", "--ratio", "3")["options"]
    is_rack = settings == RACK_SETTINGS
    # Each cohort of three has a rack of 12 sets of three bottles, in each of two conditions.
    set_count = 12 * math.ceil(option["people"] / 3)
    assert option["glasses"] == (6 * set_count if is_rack else 0)
    assert option["e679_glasses"] == option["e679_people"] * 6 * (8 if is_rack else 12)


def test_error_of_kits_limits_paired_study():
    target, noise = SizingTarget("paired", 0.1, 0.8, 0), NoiseModel(0.1, 0.2, 0.2)
    assert find_sample_size(noise, target) < 200
    assert find_sample_size(noise._replace(variance_floor=0.005), target) is None


def test_default_prior_of_kit_peaks_at_middle_step():
    kit_grid, tray_grid = (create_setup(has_kit, 1).grid for has_kit in (True, False))
    ratios = kit_grid.priors.threshold / tray_grid.priors.threshold
    assert kit_grid.thresholds[ratios.argmax()] == pytest.approx(np.mean(kit_grid.ladder_ends), abs=0.06)
    assert np.interp(kit_grid.ladder_ends, kit_grid.thresholds, ratios / ratios.max()) == pytest.approx(0.54, abs=0.01)
