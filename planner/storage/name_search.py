"""Searching files of any kind for a panellist's name, to report what remains after an erasure."""

import codecs
import html
import io
import os
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from planner.errors import UserError
from planner.filesystem import read_bytes
from planner.text import normalize_name

MAX_SEARCHED_BYTES = 50_000_000

# The reasons for a `Mention`, as they are shown to the user.
NAME_IN_PATH = "its name holds theirs"
NAME_IN_CONTENT = "holds the name"
NOT_SEARCHABLE = "could not be searched"


class Mention(NamedTuple):
    """A file or directory that may contain the name, and the reason."""

    path: Path
    reason: str


class NameSearch:
    """Matches any of one panellist's `names` as whole words, ignoring case. `is_numeric` if all are numbers."""

    def __init__(self, names: Iterable[str]) -> None:
        normalized_names = [normalize_name(name) for name in names]
        self.is_numeric = all(name.isdecimal() for name in normalized_names)
        self._pattern = re.compile("|".join(map(_build_name_pattern, normalized_names)))

    def matches_text(self, text: str) -> bool:
        """Return whether `text` contains a name, even one that is escaped (HTML, JSON, URL) or split by tags."""
        unescaped = re.sub(r"\\u([0-9a-fA-F]{4})", lambda match: chr(int(match[1], 16)), unquote(text))
        forms = {text, html.unescape(unescaped), html.unescape(re.sub(r"<[^<>]*>", "", unescaped))}
        return any(self._pattern.search(normalize_name(form)) for form in forms)

    def matches_cells(self, cells: Iterable[str]) -> bool:
        """Return whether any of `cells` contains a name. A cell that is only a number is taken for an age or a code."""
        return any(self.matches_text(cell) for cell in set(cells) if not (self.is_numeric and cell.isdecimal()))

    def search_directory(self, root: Path, known_files: Collection[Path]) -> Iterator[Mention]:
        """Yield everything under `root` that may contain a name. Of `known_files`, only the file names are searched."""
        known_directories = {directory for path in known_files for directory in path.parents}
        if self.matches_cells([root.name]):
            yield Mention(root, NAME_IN_PATH)
        walk_errors: list[OSError] = []
        for directory, subdirectory_names, file_names in os.walk(root, onerror=walk_errors.append):
            subdirectory_names.sort()
            for path in (Path(directory, name) for name in (*sorted(file_names), *subdirectory_names)):
                # A number in the name of a generated file is a session number, not the panellist.
                is_generated_number = self.is_numeric and (path in known_files or path in known_directories)
                if not is_generated_number and self.matches_text(path.name):
                    yield Mention(path, NAME_IN_PATH)
                elif path.is_symlink():
                    yield Mention(path, NOT_SEARCHABLE)
                elif path not in known_files and path.is_file() and (reason := self._search_file(path)):
                    yield Mention(_truncate_hidden_path(root, path) if reason == NOT_SEARCHABLE else path, reason)
        yield from (Mention(Path(error.filename), NOT_SEARCHABLE) for error in walk_errors)

    def _search_file(self, path: Path) -> str:
        """Return the reason to report the file at `path`; '' if there is none. The other searches do likewise."""
        try:
            data = read_bytes(path, MAX_SEARCHED_BYTES)
        except UserError:
            return NOT_SEARCHABLE
        return self._search_archive(data) if data.startswith(b"PK\x03\x04") else self._search_bytes(data)

    def _search_bytes(self, data: bytes) -> str:
        is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        encodings = ["utf-16" if is_utf16 else "utf-8"]
        if not is_utf16 and not data.isascii():
            encodings.append("cp1252")
        if any(self.matches_text(data.decode(encoding, "replace")) for encoding in encodings):
            return NAME_IN_CONTENT
        return NOT_SEARCHABLE if data.startswith(b"%PDF") or (b"\0" in data and not is_utf16) else ""

    def _search_archive(self, data: bytes) -> str:
        """Search each member of a ZIP file, which includes an Office file's hidden sheets, comments and properties."""
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_SEARCHED_BYTES:
                    return NOT_SEARCHABLE
                reasons = {name: self._search_bytes(archive.read(name)) for name in archive.namelist()}
        # A damaged or locked archive raises errors of many types.
        except Exception:
            return NOT_SEARCHABLE
        if NAME_IN_CONTENT in reasons.values() or any(map(self.matches_text, reasons)):
            return NAME_IN_CONTENT
        # Office stores printer settings as binary members, which hold no user text.
        has_binary_member = any(reason and "printerSettings" not in name for name, reason in reasons.items())
        return NOT_SEARCHABLE if has_binary_member else ""


def _truncate_hidden_path(root: Path, path: Path) -> Path:
    """Return the outermost hidden directory below `root` that contains `path`, such as .git; otherwise `path`."""
    hidden_parents = [parent for parent in path.relative_to(root).parents if parent.name.startswith(".")]
    return root / hidden_parents[-1] if hidden_parents else path


def _build_name_pattern(name: str) -> str:
    """Return a regular expression for `name` as whole words: P03 matches P03_notes but not P031, and 7 not 0.7."""
    words = re.findall(r"[^\W_]+", name)
    if not words:
        return re.escape(name)
    if name.isdecimal():
        # Leading zeros are ignored, and part of a decimal, a date or a time does not match.
        return rf"(?<![^\W_])(?<!\d[-./:])0*{name.lstrip('0') or '0'}(?![^\W_]|[-./:]\d)"
    pattern = r"[\W_]{0,3}".join(words)
    # The CJK scripts, which start at U+2E80, have no spaces between words.
    if max(name) >= "\u2e80":
        return pattern
    return rf"(?<![^\W\d_]){pattern}" + (r"(?!\d)" if name[-1].isdecimal() else r"(?![^\W\d_])")
