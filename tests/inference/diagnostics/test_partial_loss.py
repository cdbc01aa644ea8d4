"""Losses of any size, the flag `retest`, and planning that agrees with the reported interval."""

import numpy as np
import pytest

from planner.config.settings import Odorant, Settings
from planner.design.next_session import (
    create_empty_fit,
    find_finished_panellists,
    plan_next_blocks,
    predict_next_posteriors,
)
from planner.inference.diagnostics.changes import assess_change
from planner.inference.psychometric.grid import Session
from planner.inference.psychometric.person import estimate_threshold

ODORANT = Odorant("ppb", 1, 1e6)
SETTINGS = Settings({"x": ODORANT})
LEVELS = np.linspace(2.4, 3.8, 8)
TYPICAL = Session(LEVELS, np.array([0, 1, 0, 1, 1, 1, 1, 1]), 1 / 3)
POOR = Session(LEVELS + np.array([0] * 6 + [1.5] * 2), np.array([0, 1, 0, 0, 0, 1, 0, 0]), 1 / 3)


def build_fit(sessions):
    """Return a panel of steady people, with `sessions` as those of the person P."""
    fit = create_empty_fit(SETTINGS, ODORANT)
    for index in range(8):
        fit.add_sessions(str(index), [TYPICAL] * 5)
    fit.add_sessions("P", sessions)
    return fit


def assess_person(fit):
    return assess_change(fit.grid, fit.get_priors("P"), fit.sessions["P"], fit.compute_belief("P"))


def plan_block(fit):
    return np.log10(plan_next_blocks(predict_next_posteriors(fit, ["P"]), ODORANT, SETTINGS.session)["P"])


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ([TYPICAL], (False, False)),
        ([POOR], (False, True)),
        ([POOR, TYPICAL], (False, False)),
        ([POOR] * 2, (True, False)),
    ],
)
def test_retest_precedes_changed(later, expected):
    change, needs_retest = assess_person(build_fit([TYPICAL] * 5 + later))
    assert (change is not None, needs_retest) == expected


def test_retest_expires():
    history = [TYPICAL] * 5 + [POOR] * 2
    assert assess_person(build_fit(history + [TYPICAL] * 3)) == (None, True)
    assert assess_person(build_fit(history + [TYPICAL] * 8)) == (None, False)


def test_retest_overrides_stopping_rule():
    fit = build_fit([TYPICAL] * 5 + [POOR])
    assert find_finished_panellists(fit, ["0", "P"], stop_ratio=100) == {"0"}


def test_retest_raises_next_block():
    steady, suspected = (plan_block(build_fit([TYPICAL] * 2 + [last])) for last in (TYPICAL, POOR))
    assert (steady > 4).sum() <= 1 < 4 <= (suspected > 4).sum()


@pytest.mark.parametrize("loss", [1.5, 2.0, 2.5])
def test_partial_loss_is_measured(loss):
    fit = build_fit([TYPICAL] * 5)
    for _ in range(3):
        levels = plan_block(fit)
        fit.add_sessions("P", [Session(levels, ((levels > 2.9 + loss) | (np.arange(8) % 3 == 1)).astype(int), 1 / 3)])
    result = estimate_threshold(fit.compute_belief("P"))
    assert assess_person(fit).change.session == 6
    assert result.lower < 10 ** (2.9 + loss) < result.upper


def test_block_reaches_upper_tail_of_interval():
    fit = build_fit([TYPICAL])
    near, far = (np.exp(-0.5 * ((fit.grid.thresholds - center) / 0.2) ** 2) for center in (3, 6.5))
    prior = fit.get_priors("new")._replace(threshold=0.965 * near / near.sum() + 0.035 * far / far.sum())
    block = plan_next_blocks({"new": fit.compute_posterior("new", prior)}, ODORANT, SETTINGS.session)["new"]
    assert sum(concentration > 1e4 for concentration in block) >= 2


def test_posterior_reports_retest(create_lab):
    rows = [
        f"{name},{number},{10**level:.4g},{correct}\n"
        for name in "ABCDEP"
        for number, session in enumerate([TYPICAL] * 5 + [POOR if name == "P" else TYPICAL], 1)
        for level, correct in zip(session.log10_concentration, session.correct, strict=True)
    ]
    lab = create_lab(
        settings="format: 1\nodorants:\n  x: {unit: ppb, lowest: 1, highest: 1000000}\n", panel="panellist\n"
    )
    lab.ingest_sheet("panellist,session,concentration,correct\n" + "".join(rows), "--add-panellists")
    people = lab("posterior")["panellists"]
    assert [person["panellist"] for person in people if "retest" in person["flags"]] == ["P"]
