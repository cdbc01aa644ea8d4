"""Figures, checked by reading values off their SVG files against the axes' own labels."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.support.session_sheets import DEFAULT_SETTINGS, format_session_sheet


def test_population_curve_passes_through_median(create_lab):
    block = [3, 10, 30, 100, 300, 1000, 3000, 10000]
    sessions = {f"P{number}": [(block, [0] * (1 + number % 3) + [1] * (7 - number % 3))] * 3 for number in range(9)}
    lab = create_lab(settings=DEFAULT_SETTINGS, panel="panellist\n" + "\n".join(sessions))
    lab.ingest_sheet(format_session_sheet(sessions))
    result = lab("posterior")
    elements = list(ElementTree.parse(Path(result["files"]["x_population_svg"])).iter())
    labels = [
        (element.text, float(element.get("x")), float(element.get("y")))
        for element in elements
        if element.tag.endswith("text") and element.get("x")
    ]
    ticks = sorted((np.log10(float(text)), x) for text, x, y in labels if re.fullmatch(r"10*", text) and x > 45)
    percent_ticks = sorted((y - 3, float(text)) for text, x, y in labels if text.isdecimal() and x < 45)
    assert len(ticks) > 2
    assert (np.diff(ticks, axis=0) > 0).all()
    assert percent_ticks[0][1] > percent_ticks[-1][1]

    lines = (
        re.findall(r"-?[\d.]+", element.get("d") or element.get("points") or "")
        for element in elements
        if element.get("fill") == "none"
    )
    xs, ys = np.array(max(lines, key=len), float).reshape(-1, 2).T
    median = np.interp(np.log10(result["groups"][0]["threshold"]), *np.transpose(ticks))
    assert np.interp(np.interp(median, xs, ys), *np.transpose(percent_ticks)) == pytest.approx(50, abs=6)
