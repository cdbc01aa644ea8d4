"""All printing to the terminal. Users' text is escaped, so that it is safe on any console and through any pipe."""

import re
import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from typing import TextIO

from rich.cells import cell_len, chop_cells

PROGRESS_DELAY_SECONDS = 1.5
COLUMN_GAP = "  "
_MIN_COLUMN_WIDTH = 8
_MAX_PARAGRAPH_WIDTH = 100

# Escape sequences can repaint the terminal, and direction marks can reorder what it shows.
_CONTROL_CHARACTERS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def escape_text(text: str, stream: TextIO | None = None) -> str:
    """Return `text` with backslash escapes for control characters, and for those that `stream` cannot encode."""
    encoding = (stream or sys.stdout).encoding or "utf-8"
    escaped = _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)
    return escaped.encode(encoding, "backslashreplace").decode(encoding)


def can_print(characters: str) -> bool:
    """Return whether standard output can show `characters` unescaped."""
    return escape_text(characters) == characters


def get_terminal_width() -> int:
    """Return the terminal's width in character cells, which is 80 in a pipe."""
    return shutil.get_terminal_size().columns


def print_lines(*lines: str) -> None:
    """Print `lines` without wrapping them, so that paths and commands can be copied whole."""
    print(escape_text("\n".join(lines)))


def print_error(message: str) -> None:
    """Print `message` on standard error."""
    print(escape_text(message, sys.stderr), file=sys.stderr)


def print_paragraph(*sentences: str, indent: str = "") -> None:
    """Print the non-empty `sentences` wrapped to the terminal. Lines after the first begin with `indent`."""
    text = escape_text(" ".join(filter(None, sentences)))
    width = min(get_terminal_width(), _MAX_PARAGRAPH_WIDTH)
    print_lines(textwrap.fill(text, width, subsequent_indent=indent, break_on_hyphens=False))


def measure_columns(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[int]:
    """Return the unwrapped width of each column of a table, in character cells."""
    columns = zip(header, *rows, strict=True)
    return [_measure_max_width(escape_text("\n".join(set(column))).split("\n")) for column in columns]


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], right_aligned: Collection[int] = ()) -> None:
    """Print a table. `right_aligned` holds column indices. Long cells are wrapped, never truncated.

    Rich's tables take a millisecond a row, which is too slow for a large panel.
    """
    cells = [[escape_text(str(cell)) for cell in row] for row in (header, *rows)]
    widths = _fit_column_widths(cells)

    def pad_cell(text: str, column_index: int) -> str:
        padding = " " * (widths[column_index] - cell_len(text))
        return padding + text if column_index in right_aligned else text + padding

    def format_row(row: Sequence[str]) -> str:
        lines = zip_longest(*map(_wrap_cell, row, widths, strict=False), fillvalue="")
        return "\n".join(COLUMN_GAP.join(map(pad_cell, line, range(len(row)), strict=False)).rstrip() for line in lines)

    rule = ("─" if can_print("─") else "-") * (sum(widths) + len(COLUMN_GAP) * (len(widths) - 1))
    print_lines(format_row(cells[0]), rule, *map(format_row, cells[1:]))


def _measure_max_width(texts: Iterable[str]) -> int:
    return max(map(cell_len, texts), default=0)


def _fit_column_widths(cells: Sequence[Sequence[str]]) -> list[int]:
    """Return column widths that fit the terminal. The widest columns shrink, first between words and then in them."""
    available_width = get_terminal_width() - len(COLUMN_GAP) * (len(cells[0]) - 1)
    max_width = max(available_width, _MIN_COLUMN_WIDTH)
    widths = [min(width, max_width) for width in measure_columns(cells[0], cells[1:])]
    if sum(widths) <= available_width:
        return widths
    word_widths = [_measure_max_width(" ".join(set(column)).split()) for column in zip(*cells, strict=True)]
    # A table of very many columns stays too wide, which is more legible than numbers split across lines.
    for min_widths in (word_widths, [_MIN_COLUMN_WIDTH] * len(widths)):
        while sum(widths) > available_width:
            shrinkable = [index for index, width in enumerate(widths) if width > max(min_widths[index], 1)]
            if not shrinkable:
                break
            widths[max(shrinkable, key=widths.__getitem__)] -= 1
    return widths


def _wrap_cell(text: str, width: int) -> list[str]:
    if cell_len(text) <= width and "\n" not in text:
        return [text]
    lines = [line for part in text.split("\n") for line in textwrap.wrap(part, max(width, 1), break_on_hyphens=False)]
    # Textwrap counts characters, and some take two cells.
    return [piece for line in lines for piece in chop_cells(line, width)]


@contextmanager
def show_progress(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Show a progress bar on standard error after `PROGRESS_DELAY_SECONDS`. Yield a function that advances it.

    `total` is the number of steps; with None the bar is indeterminate. Nothing is shown in a pipe.
    """
    if not sys.stderr.isatty():
        yield lambda step_count: None
        return

    from threading import Event, Thread

    finished, start_time, completed_count = Event(), time.monotonic(), 0

    def advance_progress(step_count: int) -> None:
        nonlocal completed_count
        completed_count += step_count

    def run_display() -> None:
        if finished.wait(PROGRESS_DELAY_SECONDS):
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
        with Progress(*columns, console=Console(file=sys.stderr), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task("", total=total)
            while not finished.wait(0.1):
                label = f"{escape_text(description, sys.stderr)} ({time.monotonic() - start_time:.0f} s)"
                bar.update(task, completed=completed_count, description=label)

    display_thread = Thread(target=run_display, daemon=True)
    display_thread.start()
    try:
        yield advance_progress
    finally:
        finished.set()
        display_thread.join()
