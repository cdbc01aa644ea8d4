"""The terminal and HTML renderers of the document model."""

import re
import subprocess
import sys

import pytest

from planner.reporting.document import (
    BlankLine,
    Document,
    Figure,
    Heading,
    IntervalColumn,
    Medium,
    Note,
    Paragraph,
    Section,
    Span,
    StepColumns,
    Table,
    Verbatim,
    restrict_to_page,
    restrict_to_terminal,
)
from planner.reporting.html_renderer import render_blocks, render_page
from planner.reporting.interval_bars import IntervalAxis, IntervalBar
from planner.reporting.svg import Drawing
from planner.reporting.terminal_renderer import print_document

STEP_TABLE = Table(
    ["Name", "1000", "3000", "BET"], [["P1", "0", "+", "1732"]], special_columns=StepColumns(range(1, 3), "Series")
)


@pytest.fixture
def render_lines(capsys, monkeypatch):
    """Return a function that prints blocks in a terminal of `width` columns, and returns the lines."""

    def print_blocks(*blocks, width=80):
        monkeypatch.setenv("COLUMNS", str(width))
        print_document(Document("Title", "subject", blocks))
        return capsys.readouterr().out.splitlines()

    return print_blocks


def test_sections_are_shown_only_in_their_medium(render_lines):
    blocks = [Paragraph("both"), restrict_to_page(Paragraph("page")), restrict_to_terminal(Paragraph("terminal"))]
    assert render_lines(*blocks) == ["both", "terminal"]
    assert render_blocks(blocks) == "<p>both</p>\n<p>page</p>"


def test_hidden_section_is_not_built(render_lines):
    assert render_lines(Section(pytest.fail, medium=Medium.PAGE)) == []
    assert render_blocks([Section(pytest.fail, "chapter", Medium.TERMINAL)]) == ""


def test_terminal_wraps_notes_but_not_verbatim_text(render_lines):
    blocks = Note(("one ", Span("two", "flag"), " three")), BlankLine(), Verbatim("one two three")
    assert render_lines(*blocks, Figure(Drawing("Plot"), "caption"), width=8) == [
        "one two",
        "  three",
        "",
        "one two three",
    ]


def test_page_escapes_all_text():
    text = "<i>&"
    blocks = [
        Heading(text),
        Paragraph((text, Span(text, "flag"))),
        Note(text),
        Verbatim(text),
        Table([text], [[text]]),
        Figure(Drawing(text), text),
    ]
    page = render_page(Document(text, text, blocks)).decode()
    assert "<i>" not in page
    assert page.count("&lt;i&gt;&amp;") == 14


def test_interval_column_is_drawn_in_both_media(render_lines):
    bars = [IntervalBar(10, 3, 5000, is_value_in_range=True, extends_below=False, extends_above=True), None]
    column = IntervalColumn(1, IntervalAxis((1, 1000), (0, 3)), bars)
    table = Table(["Name", "N", "Flags"], [["P1", "8", ""], ["P2", "16", ""]], [1], special_columns=column)
    header, _, *rows = render_lines(table, width=23)
    assert [header, *rows] == ["Name  1  log   1000   N", "P1    ··━━●━━━━━━━>   8", "P2                   16"]
    assert re.findall(r'aria-label="(.*?)"', render_blocks([table])) == ["Scale", "95% interval"]


@pytest.mark.parametrize(
    ("width", "title", "header"), [(80, "Series:", "Name  1000 3000  BET"), (20, "Series at 1000,", "Name  1 2  BET")]
)
def test_step_columns_are_numbered_when_too_wide(render_lines, width, title, header):
    lines = render_lines(STEP_TABLE, width=width)
    assert (lines[0], lines[-3]) == (title, header)


def test_renderers_load_no_numpy():
    script = "import sys; sys.modules['numpy'] = None; from planner.reporting import html_renderer, terminal_renderer"
    subprocess.run([sys.executable, "-c", script], check=True)
