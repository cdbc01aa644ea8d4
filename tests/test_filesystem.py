"""Portable filenames and size-limited reads. Atomic writes are tested with the storage layer's transactions."""

import pytest

from planner.errors import LimitExceededError, NotFoundError
from planner.filesystem import read_bytes, sanitize_filename


@pytest.mark.parametrize("name", ["A", "week 12", "Zoë's (pilot)", "1.5", "console", "x" * 100])
def test_safe_filename_is_unchanged(name):
    assert sanitize_filename(name) == name


def test_sanitized_filenames_are_safe_and_distinct():
    names = ["a/b", "a\\b", "a:b", "a?b", "..", ".", "", "a.", "a ", "nul", "COM1.txt", "a\0b", "李" * 90, "~$a"]
    sanitized = [sanitize_filename(name) for name in names]
    assert len(set(sanitized)) == len(names)
    assert not set(sanitized) & set(names)
    assert [sanitize_filename(name) for name in sanitized] == sanitized


def test_read_bytes_rejects_missing_and_oversized_files(tmp_path):
    path = tmp_path / "sheet.csv"
    with pytest.raises(NotFoundError) as caught:
        read_bytes(path, 3)
    assert (caught.value.code, caught.value.details) == ("file_not_found", {"path": path})
    path.write_bytes(b"abc")
    assert read_bytes(path, 3) == b"abc"
    with pytest.raises(LimitExceededError):
        read_bytes(path, 2)
