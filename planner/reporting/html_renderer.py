"""Renders a `Document` as a printable HTML page that loads no other file."""

from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import assert_never

from planner import __version__
from planner.reporting.document import (
    BlankLine,
    Block,
    Document,
    Figure,
    Heading,
    IntervalColumn,
    Medium,
    Note,
    Paragraph,
    Section,
    StepColumns,
    Table,
    Text,
    Verbatim,
)
from planner.reporting.interval_bars import draw_table_axis, draw_table_bar

_STYLE_SHEET_PATH = Path(__file__).with_name("report.css")
_PARAGRAPH_CLASSES = {"body": "", "answer": "answer", "detail": "detail", "lead": "lead", "detail-lead": "detail lead"}


def render_page(document: Document) -> bytes:
    """Return `document` as a complete page in UTF-8."""
    title, subject = escape(document.title), escape(document.subject)
    return f"""\
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}: {subject}</title>
<style>
{_STYLE_SHEET_PATH.read_text(encoding="utf-8")}</style>
</head>
<body>
<h1>{title}</h1>
<p class="detail">{subject} · planner {__version__}</p>
{render_blocks(document.blocks)}
</body>
</html>
""".encode()


def render_blocks(blocks: Iterable[Block]) -> str:
    """Return `blocks` as an HTML fragment, without the sections that are for the terminal only."""
    return "\n".join(filter(None, map(_render_block, blocks)))


def _render_block(block: Block) -> str:
    match block:
        case Heading():
            return _render_element(f"h{block.level}", escape(block.text))
        case Paragraph():
            return _render_element("p", _render_text(block.text), _PARAGRAPH_CLASSES[block.style])
        case Note():
            return _render_element("p", _render_text(block.text), "note")
        case Verbatim():
            return _render_element("p", escape(block.text), "verbatim")
        case BlankLine():
            return ""
        case Table():
            return _render_table(block)
        case Figure():
            return _render_figure(block)
        case Section():
            return _render_section(block)
        case _:
            assert_never(block)


def _render_element(tag: str, inner_html: str, css_class: str = "") -> str:
    return f'<{tag} class="{css_class}">{inner_html}</{tag}>' if css_class else f"<{tag}>{inner_html}</{tag}>"


def _render_text(text: Text) -> str:
    if isinstance(text, str):
        return escape(text)
    return "".join(
        escape(piece) if isinstance(piece, str) else _render_element("span", escape(piece.text), piece.style)
        for piece in text
    )


def _render_section(section: Section) -> str:
    inner_html = render_blocks(section.iter_blocks(Medium.PAGE))
    if not inner_html or section.layout == "flow":
        return inner_html
    if section.layout == "chapter":
        return _render_element("section", f"\n{inner_html}\n")
    return _render_element("div", f"\n{inner_html}\n", section.layout)


def _render_figure(figure: Figure) -> str:
    title = f"<b>{escape(figure.drawing.title)}.</b> " if figure.has_title else ""
    caption = _render_element("figcaption", title + _render_text(figure.caption))
    return _render_element("figure", f"\n{figure.drawing.to_inline_svg()}\n{caption}\n")


def _render_table(table: Table) -> str:
    header = [escape(cell) for cell in table.header]
    rows = [[_render_text(cell) for cell in row] for row in table.rows]
    column_classes = ["number" if index in table.right_aligned else "" for index in range(len(header))]
    table_class = ""
    match table.special_columns:
        case IntervalColumn(index, axis, bars):
            table_class = "intervals"
            column_classes.insert(index, "bar")
            header.insert(index, draw_table_axis(axis).to_inline_svg())
            for row, bar in zip(rows, bars, strict=True):
                row.insert(index, draw_table_bar(bar, axis).to_inline_svg() if bar else "")
        case StepColumns(indices):
            for index in indices:
                column_classes[index] = "step"
    header_row = _render_row(header, column_classes, header_cell_count=len(header))
    body = "\n".join(_render_row(row, column_classes, header_cell_count=int(table.has_row_headers)) for row in rows)
    return _render_element("table", f"\n<thead>{header_row}</thead>\n<tbody>\n{body}\n</tbody>\n", table_class)


def _render_row(cells: Sequence[str], column_classes: Sequence[str], header_cell_count: int) -> str:
    elements = [
        _render_element("th" if index < header_cell_count else "td", cell, css_class)
        for index, (cell, css_class) in enumerate(zip(cells, column_classes, strict=True))
    ]
    return _render_element("tr", "".join(elements))
