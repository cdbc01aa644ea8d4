"""Distinguishes the rows of answers under a header from remarks, totals and separator lines."""

import re
from collections.abc import Callable

from planner.errors import InvalidInputError
from planner.ingest.recognition.answers import is_correct_mark
from planner.ingest.recognition.headers import Header, parse_level
from planner.ingest.recognition.patterns import CONTROL, NON_ANSWER_HEADER, SUMMARY
from planner.tabular import cells
from planner.tabular.header_fields import identify_field
from planner.tabular.worksheet import SEPARATORS, Row

_TWO_WORDS = re.compile(r"[^\W\d]{2} [^\W\d]{2}")


class RowClassifier:
    """Classifies the `rows` under `header`. A row's key is its panellist or, in a transposed table, its level."""

    def __init__(self, header: Header, rows: list[Row], is_panellist: Callable[[str], object]) -> None:
        self._header, self._is_panellist = header, is_panellist
        self._answer_columns = header.answer_columns or [header.columns["incorrect"]]
        # The columns that say what was served.
        self._stimulus_columns = [
            header.columns[name] for name in (header.concentration_field, "trial") if name in header.columns
        ]
        self.key_column = header.columns[header.concentration_field if header.panellists else "panellist"]
        # The keys that have at least one complete trial.
        self.answered_keys: set[str] = set()
        for _, row in rows:
            if row[self.key_column] not in self.answered_keys and self._is_complete_trial(row):
                self.answered_keys.add(row[self.key_column])
        self._has_no_keys = not any(row[self.key_column] for _, row in rows)
        self._remark_labels = {
            key
            for key in {row[self.key_column] or row[0] for _, row in rows}
            if SUMMARY.fullmatch(key) or NON_ANSWER_HEADER.match(key) or identify_field(key) or key.endswith(":")
            if not is_panellist(key) and not self._is_panellist_name(key, rows)
        }

    def is_answer_row(self, row: list[str]) -> bool:
        """Return whether `row` belongs to the answers. Raise InvalidInputError if it has another separator."""
        key, header = row[self.key_column], self._header
        if (key or row[0]) in self._remark_labels:
            return False
        # The fast path, which most rows take.
        if key in self.answered_keys and len(key) > 1 and cells.is_response(row[self._answer_columns[0]]):
            return True
        if row.count("") == len(row) - 1:
            return self._is_single_cell_answer_row(row)
        trial_columns = (*self._stimulus_columns, *self._answer_columns)
        values = [row[index] for index in trial_columns if not cells.is_skipped(row[index])]
        if not values:
            return bool(header.levels and key)
        is_separator_line = not "".join(row).strip("-=_: ")
        is_legend = len(values) == 1 and (key in ("+", "0", "1") or key in cells.DASHES) and len(values[0]) > 3
        if is_separator_line or is_legend or (header.panellists and CONTROL.fullmatch(key) and not key[0].isdigit()):
            return False
        if row[0].startswith("# "):
            return self._is_complete_trial(row)
        if (key and (key in self.answered_keys or self._is_panellist(key))) or (header.panellists and parse_level(key)):
            return True
        if self._has_no_keys and not header.levels and cells.parse_number(row[self._answer_columns[0]]):
            # In one panellist's file, no name shows that a count with no concentration is a row of answers.
            return True
        if not key and header.levels and all(map(cells.parse_number, values)):
            are_totals = not all(map(cells.is_response_like, values))
            if are_totals:
                return False
        answers = [row[index] for index in self._answer_columns]
        if any(cells.is_response_like(cell) or cell == cells.UNCALCULATED_FORMULA for cell in answers):
            return True
        if not key and header.is_matrix:
            return False
        # Unrecognized marks are single words and fill most of the row, unlike a remark that was split at its commas.
        has_phrase = any(re.search(r"[^\W\d]\S* \S*[^\W\d]", cell) for cell in values)
        has_level = not header.panellists and any(parse_level(row[index]) for index in self._stimulus_columns)
        return has_level or (2 * len(values) > len(trial_columns) and not has_phrase)

    def is_bookkeeping_row(self, row: list[str]) -> bool:
        """Return whether `row` has no trial and only repeats a session's constants, as PsychoPy writes after a loop."""
        columns = self._header.columns
        if self._header.is_matrix or any(row[index] for index in (*self._stimulus_columns, *self._answer_columns)):
            return False
        has_session = any(row[columns[name]] for name in ("session", "date") if name in columns)
        return has_session and row[self.key_column] in self.answered_keys and not any(map(_TWO_WORDS.search, row))

    def _is_single_cell_answer_row(self, row: list[str]) -> bool:
        key = row[self.key_column]
        (cell,) = filter(None, row)
        for separator in SEPARATORS:
            if cell.count(separator) > 1 and any(map(cells.is_response, cell.split(separator)[1:])):
                message = "the whole row stands in one cell. Use the same separator on every line"
                raise InvalidInputError(message, "inconsistent_separator", cell=cell)
        if self._header.panellists:
            return bool(parse_level(key))
        if self._header.levels and key:
            return key in self.answered_keys or bool(self._is_panellist(key))
        has_mark = any(cells.is_response_like(row[index]) for index in self._answer_columns)
        return not (key or row[0]) and has_mark and cell != "-"

    def _is_panellist_name(self, key: str, rows: list[Row]) -> bool:
        """Return whether `key`, such as "Sum" or "SD", has complete trials that are not the other rows' totals."""
        if key not in self.answered_keys or self._header.panellists:
            return False
        if key.endswith(":") and (SUMMARY.fullmatch(key) or NON_ANSWER_HEADER.match(key)):
            return False
        if not self._header.levels:
            return True
        trial_rows = [row for _, row in rows if self._is_complete_trial(row)]
        first_row = next(row for row in trial_rows if row[self.key_column] == key)
        other_rows = [row for row in trial_rows if row[self.key_column] != key]
        totals = [sum(is_correct_mark(row[index]) for row in other_rows) for index in self._answer_columns]
        summaries = [str(total) for total in totals], [f"{total / max(len(other_rows), 1):g}" for total in totals]
        marks = [first_row[index] for index in self._answer_columns]
        return marks not in summaries and 2 * sum(map(bool, marks)) > len(marks)

    def _is_complete_trial(self, row: list[str]) -> bool:
        """Return whether `row` says what was served, and has only valid answers."""
        answers = [cell for index in self._answer_columns if not cells.is_skipped(cell := row[index])]
        if not answers or not (self._header.levels or any(row[index] for index in self._stimulus_columns)):
            return False
        has_codes, has_counts = "answer" in self._header.columns, self._header.has_any_field("trials", "incorrect")
        return all(
            cells.is_response_like(cell)
            or (has_codes and len(cells.parse_blinding_code(cell)) == 3)
            or (has_counts and cell.isdecimal())
            for cell in answers
        )
