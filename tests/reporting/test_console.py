"""Tables and progress bars in the terminal."""

import io
import sys
import time
from typing import override

from planner.reporting import console


class FakeTerminal(io.StringIO):
    @override
    def isatty(self):
        return True


def test_progress_shows_only_after_delay(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := FakeTerminal())
    with console.show_progress("Quick"):
        pass
    assert terminal.getvalue() == ""

    monkeypatch.setattr(console, "PROGRESS_DELAY_SECONDS", 0)
    deadline = time.monotonic() + 10
    with console.show_progress("[Slow]", total=4) as advance:
        advance(2)
        while "50%" not in terminal.getvalue() and time.monotonic() < deadline:
            time.sleep(0.02)
    assert "[Slow]" in terminal.getvalue()
    assert "50%" in terminal.getvalue()


def test_long_cell_wraps_without_truncation(capsys):
    console.print_table(["Name", "N"], [("x" * 200, 1)])
    output = capsys.readouterr().out
    assert output.count("x") == 200
    assert max(map(len, output.splitlines())) <= console.get_terminal_width()


def test_columns_align_and_wrap_between_words(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    console.print_table(
        ["Name", "N", "Note"], [("李小龙", 5, "one two three four five"), ("abcdefghijklmn", 10, "a\nb")], [1]
    )
    assert capsys.readouterr().out.splitlines() == [
        "Name             N  Note",
        "─" * 30,
        "李小龙           5  one two",
        "                    three four",
        "                    five",
        "abcdefghijklmn  10  a",
        "                    b",
    ]


def test_wide_characters_wrap_within_terminal(capsys):
    console.print_table(["Name", "N"], [("李" * 100, 1)])
    lines = capsys.readouterr().out.splitlines()
    assert sum(line.count("李") for line in lines) == 100
    assert max(len(line) + line.count("李") for line in lines) <= console.get_terminal_width()


def test_wide_table_keeps_numbers_whole(capsys):
    console.print_table([f"odorant-{number}" for number in range(30)], [["1093.5"] * 30])
    assert capsys.readouterr().out.count("1093.5") == 30
