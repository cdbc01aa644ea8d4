"""The pages as Chromium prints them, with its default headers and footers."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.lab import ASTM_SESSION, SETTINGS

BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
PANEL = "panellist\n" + "".join(f"P{number}\n" for number in range(10))
MM_PER_POINT = 25.4 / 72
# Columns, rows, the first label's corner, a label's size and the columns' pitch, in points: gLabels' templates.
AVERY_GEOMETRY = {"L7651": (5, 13, 13.32, 30.9, 108, 60.09, 115.09), "5167": (4, 20, 20.25, 36, 126, 36, 148.5)}

pytestmark = pytest.mark.skipif(not (BROWSER and shutil.which("pdftotext")), reason="needs Chromium and pdftotext")


def extract_words_by_page(pdf):
    """Return each page's words as (text, left, top, right, bottom), in points."""
    text = subprocess.run(["pdftotext", "-bbox", pdf, "-"], check=True, capture_output=True).stdout.decode()
    word = re.compile(r'<word xMin="(.*?)" yMin="(.*?)" xMax="(.*?)" yMax="(.*?)">(.*?)<')
    return [[(match[4], *map(float, match[:4])) for match in word.findall(page)] for page in text.split("<page ")[1:]]


def measure_label_alignment(pages, sheet):
    """Return each code's offset from its label's centre line, and the minimum margin around any word, in mm."""
    columns, rows, left, top, width, height, pitch = AVERY_GEOMETRY[sheet]
    center_offsets, margins = [], []
    for text, x0, y0, x1, y1 in (word for page in pages for word in page if word[4] > top):
        column, row = int((x0 - left) // pitch), int((y0 - top) // height)
        assert 0 <= column < columns and 0 <= row < rows
        x, y = left + column * pitch, top + row * height
        margins.append(MM_PER_POINT * min(x0 - x, x + width - x1, y0 - y, y + height - y1))
        if re.fullmatch(r"\d{3}", text):
            center_offsets.append(MM_PER_POINT * abs((x0 + x1) / 2 - x - width / 2))
    return center_offsets, min(margins)


def print_page(page_path, tmp_path):
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update"
    flags += " --no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    pdf = tmp_path / "page.pdf"
    command = [
        BROWSER,
        *flags.split(),
        f"--user-data-dir={tmp_path / 'browser'}",
        f"--print-to-pdf={pdf}",
        Path(page_path),
    ]
    subprocess.run(command, check=True, capture_output=True, timeout=60)
    return extract_words_by_page(pdf)


@pytest.mark.parametrize(("role", "page_count"), [("bench", 3), ("ballots", 10)])
def test_printed_pages_show_plan_id_and_no_path(create_lab, tmp_path, role, page_count):
    plan = create_lab(panel=PANEL)("design")
    pages = [" ".join(word[0] for word in page) for page in print_page(plan["files"][role], tmp_path)]
    assert [(plan["plan"] in page, "///" in page) for page in pages] == [(True, False)] * page_count


@pytest.mark.parametrize("sheet", AVERY_GEOMETRY)
def test_labels_align_with_label_sheet(create_lab, tmp_path, sheet):
    plan = create_lab(settings=f"{SETTINGS}{ASTM_SESSION}bench: {{labels: {sheet}}}", panel=PANEL)("design")
    pages = print_page(plan["files"]["labels"], tmp_path)
    center_offsets, min_margin = measure_label_alignment(pages, sheet)
    assert (len(pages), len(center_offsets)) == (4, 240)
    assert max(center_offsets) < 0.3
    assert min_margin > 1
