"""Escaping CSV cells, and decoding CSV files."""

import csv
import io

import pytest

from planner.tabular.csv_format import serialize_csv, unescape_cell
from planner.tabular.decoding import decode_text


def test_escaped_cells_round_trip_and_are_not_formulas():
    texts = ["=1+1", "+", "-x", "@a", "'=quoted", "'plain", 'a,"b"']
    _, row = csv.reader(io.StringIO(serialize_csv(["h"], [[*texts, -1.5, 2.0, True, 1, None]]).decode("ascii")))
    assert not any(cell[0] in "=+-@" for cell in row[:7])
    assert list(map(unescape_cell, row)) == [*texts, "-1.5", "2", "1", "1", ""]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("row_count", [1, 4, 300])
def test_decode_text_detects_encoding_of_tables(encoding, row_count):
    for name in ["Zoë", "É", "Þór", "O’Neil", *(["β", "β😀"] if encoding != "cp1252" else [])]:
        for text in ("Judge,1,3,9,27\n" + f"{name},+,0,+,+\n" * row_count, f"panellist,cohort\r\nÉ,A\r\n{name},A\r\n"):
            assert decode_text(text.encode(encoding), "sheet.csv") == text
