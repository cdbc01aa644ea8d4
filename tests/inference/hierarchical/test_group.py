"""The group estimate that simulations score is the one that `posterior` reports."""

import numpy as np
import pytest

from planner.analysis.panel_fits import fit_odorant
from planner.inference.hierarchical.group import estimate_group
from tests.support.observers import simulate_panel
from tests.support.session_sheets import DEFAULT_SETTINGS, format_session_sheet


def test_group_estimate_equals_reported_group(create_lab):
    people = {
        name: [(np.round(10**session.log10_concentration), session.correct) for session in sessions]
        for name, sessions in simulate_panel([1.2, 1.8, 2, 2.2, 3], sessions=2).items()
    }
    lab = create_lab(settings=DEFAULT_SETTINGS, panel="\n".join(["panellist", *people, ""]))
    lab.ingest_sheet(format_session_sheet(people))
    report = lab("posterior")
    estimate = estimate_group(fit_odorant(lab.study, "x"), [person["range"] for person in report["panellists"]])
    assert estimate._asdict() == pytest.approx({field: report["groups"][0][field] for field in estimate._fields})
