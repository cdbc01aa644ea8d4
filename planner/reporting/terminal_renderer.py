"""Prints a `Document` on standard output."""

from typing import assert_never

from planner.reporting import console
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
    Verbatim,
    to_plain_text,
)

_HANGING_INDENT = "  "
_MIN_BAR_WIDTH, _MAX_BAR_WIDTH = 12, 49


def print_document(document: Document) -> None:
    """Print the blocks of `document`, except its title, its figures and the sections that are for the page only."""
    for block in document.blocks:
        _print_block(block)


def _print_block(block: Block) -> None:
    match block:
        case Heading():
            console.print_paragraph(block.text)
        case Paragraph() | Note():
            console.print_paragraph(to_plain_text(block.text), indent=_HANGING_INDENT if block.hanging_indent else "")
        case Verbatim():
            console.print_lines(block.text)
        case BlankLine():
            console.print_lines("")
        case Table():
            _print_table(block)
        case Figure():
            pass
        case Section():
            for child in block.iter_blocks(Medium.TERMINAL):
                _print_block(child)
        case _:
            assert_never(block)


def _print_table(table: Table) -> None:
    rows = [[to_plain_text(cell) for cell in row] for row in table.rows]
    match table.special_columns:
        case IntervalColumn() as column:
            _print_interval_table(table, rows, column)
        case StepColumns() as columns:
            _print_step_table(table, rows, columns)
        case None:
            console.print_table(table.header, rows, table.right_aligned)


def _print_interval_table(table: Table, rows: list[list[str]], column: IntervalColumn) -> None:
    # Late import: `status` and `ingest` print no bars, and start sooner without the drawing code.
    from planner.reporting.interval_bars import format_text_axis, format_text_bar

    indices = [index for index in range(len(table.header)) if any(row[index] for row in rows)]
    width = min(max(_measure_spare_width(table, rows, indices), _MIN_BAR_WIDTH), _MAX_BAR_WIDTH)
    characters = "·━●" if console.can_print("·━●") else ".=O"
    bars = [format_text_bar(bar, column.axis, width, characters) if bar else "" for bar in column.bars]
    _print_with_column(table, rows, indices, column.index, [format_text_axis(column.axis, width), *bars])


def _print_step_table(table: Table, rows: list[list[str]], columns: StepColumns) -> None:
    indices = [index for index in range(len(table.header)) if index not in columns.indices]
    title, labels = columns.terminal_title, [table.header[index] for index in columns.indices]
    if len(" ".join(labels)) > _measure_spare_width(table, rows, indices):
        title += " at " + ", ".join(labels)
        labels = [str(number) for number in range(1, len(labels) + 1)]
    packed_cells = [
        " ".join(row[index].center(len(label)) for index, label in zip(columns.indices, labels, strict=True))
        for row in rows
    ]
    console.print_paragraph(f"{title}:")
    _print_with_column(table, rows, indices, columns.indices.start, [" ".join(labels), *packed_cells])


def _measure_spare_width(table: Table, rows: list[list[str]], indices: list[int]) -> int:
    """Return the terminal width that remains for one more column, beside the columns at `indices`."""
    widths = console.measure_columns(table.header, rows)
    return console.get_terminal_width() - sum(widths[index] + len(console.COLUMN_GAP) for index in indices)


def _print_with_column(
    table: Table, rows: list[list[str]], indices: list[int], insertion_index: int, extra_column: list[str]
) -> None:
    """Print the columns at `indices`, with `extra_column` (header first) before the column at `insertion_index`."""
    left = [index for index in indices if index < insertion_index]
    right = [index for index in indices if index >= insertion_index]
    header, *body = (
        [*(row[index] for index in left), cell, *(row[index] for index in right)]
        for row, cell in zip([table.header, *rows], extra_column, strict=True)
    )
    right_aligned = [position for position, index in enumerate([*left, None, *right]) if index in table.right_aligned]
    console.print_table(header, body, right_aligned)
