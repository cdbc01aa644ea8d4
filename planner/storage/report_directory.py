"""Writing into reports/, and distinguishing the files that planner generated there from the lab's own files."""

import codecs
import csv
import io
import json
import re
from collections.abc import Iterable, Mapping
from hashlib import sha256
from itertools import count
from pathlib import Path

from planner.filesystem import FileWrites, read_bytes, sanitize_filename
from planner.storage.layout import MAX_STORED_BYTES, REPORT_MANIFEST_FILE
from planner.tabular.csv_format import encode_editable_csv, format_csv, unescape_cell

REPORTS_DIRECTORY = "reports"

# planner 0.1 wrote no manifest. Its reports are recognized by their names, and by the end of a CSV header (here by
# the kind of report) or by a page's footer.
_LEGACY_HEADER_ENDINGS = {
    "thresholds": b",ml_fixed_status,flags,favoured_position",
    "groups": b",log10_sd,log10_sd_is_lower_bound,above,below",
    "trials": b",log10_concentration,sitting,target_position,chosen_position",
    "astm-baseline": b",series,bet,blocks,last_miss,flags",
    "astm-blocks": b",bet,last_miss,range,could_be,flags",
    "simulated": b",sessions_needed,precision,panel",
}
_LEGACY_PAGE_FOOTER = " · planner 0.1.0</p>".encode()
_DECIMAL_NUMBER = re.compile(r"-?\d+\.\d+(e[+-]?\d+)?")


class ReportDirectory:
    """The reports of the study in `study_directory`. `odorants` and `cohorts` are the names that they may be for."""

    def __init__(self, study_directory: Path, odorants: Iterable[str], cohorts: Iterable[str]) -> None:
        self.directory = study_directory / REPORTS_DIRECTORY
        self._manifest_path = study_directory / REPORT_MANIFEST_FILE
        self._odorants, self._cohorts = set(odorants), set(cohorts)
        try:
            # The checksums of each file's last two contents. The manifest is written first, so after an interrupted
            # run a file may still have the earlier one.
            self._manifest: dict[str, list[str]] = dict(json.loads(self._manifest_path.read_bytes()))
        except FileNotFoundError, ValueError, TypeError:
            self._manifest = {}

    def get_report_path(self, name: str) -> Path:
        """Return the path for the report with the file name `name`, which is sanitized."""
        stem, _, suffix = name.rpartition(".")
        return self.directory / f"{sanitize_filename(stem)}.{suffix}"

    def build_report_writes(self, reports: Mapping[Path, bytes], with_semicolons: bool) -> FileWrites:
        """Return the writes of `reports` and of the manifest, and of a backup of any user's file that they replace.

        `with_semicolons` adds a copy of each CSV report with semicolons and decimal commas.
        """
        reports = dict(reports)
        if with_semicolons:
            reports |= {
                path.with_stem(f"{path.stem}-semicolons"): _convert_to_semicolons(content)
                for path, content in reports.items()
                if path.suffix == ".csv"
            }
        backups: FileWrites = {}
        for path, content in reports.items():
            if path.name not in self._manifest and path.is_file():
                old_content = read_bytes(path, MAX_STORED_BYTES)
                if old_content != content and not self._is_legacy_report(path, old_content):
                    candidates = (path.with_stem(f"{path.stem} (yours {number})") for number in count(1))
                    backups[next(candidate for candidate in candidates if not candidate.exists())] = old_content
            self._manifest[path.name] = [*self._manifest.get(path.name, [])[-1:], sha256(content).hexdigest()]
        return backups | {self._manifest_path: self._serialize_manifest()} | reports

    def list_generated_files(self) -> list[Path]:
        """Return the sorted paths of the reports that planner wrote and that have not been modified since."""
        paths = sorted(path for path in self.directory.glob("*") if path.is_file() and not path.is_symlink())
        return [path for path in paths if self._is_generated_file(path)]

    def build_deletions(self, paths: Iterable[Path]) -> FileWrites:
        """Return the writes that delete the generated files at `paths` and remove them from the manifest."""
        writes: FileWrites = dict.fromkeys(paths)
        manifest = {name: sums for name, sums in self._manifest.items() if self.directory / name not in writes}
        if manifest != self._manifest:
            self._manifest = manifest
            writes[self._manifest_path] = self._serialize_manifest() if manifest else None
        return writes

    def _serialize_manifest(self) -> bytes:
        return json.dumps(self._manifest, indent=1, sort_keys=True).encode()

    def _is_generated_file(self, path: Path) -> bool:
        is_in_manifest = path.name in self._manifest
        if not (is_in_manifest or self._get_legacy_kind(path)) or path.stat().st_size > MAX_STORED_BYTES:
            return False
        data = read_bytes(path, MAX_STORED_BYTES)
        if is_in_manifest:
            return sha256(data).hexdigest() in self._manifest[path.name]
        return self._is_legacy_report(path, data)

    def _is_legacy_report(self, path: Path, data: bytes) -> bool:
        if not (kind := self._get_legacy_kind(path)):
            return False
        if path.suffix == ".html":
            return _LEGACY_PAGE_FOOTER in data
        return data.partition(b"\r\n")[0].endswith(_LEGACY_HEADER_ENDINGS[kind])

    def _get_legacy_kind(self, path: Path) -> str:
        """Return the kind of legacy report that `path` is named as, or "" for any other name, such as a copy's.

        The pattern is KIND[-ODORANT][-cohort-COHORT][-DEFINITION].
        """
        kind = next((kind for kind in _LEGACY_HEADER_ENDINGS if path.stem.startswith(kind)), "")
        selection = re.sub(r"-(d-prime|[\d.]+-percent)$", "", path.stem.removeprefix(kind))
        odorant, cohort_marker, cohort = selection.partition("-cohort-")
        is_known = (not odorant or odorant[1:] in self._odorants) and (not cohort_marker or cohort in self._cohorts)
        is_sanitized = re.search(r"~[0-9a-f]{8}$", path.stem)
        return kind if path.suffix in (".csv", ".html") and (is_known or is_sanitized) else ""


def _convert_to_semicolons(content: bytes) -> bytes:
    """Return the CSV file `content` with semicolons as separators, and with decimal commas."""
    rows = csv.reader(io.StringIO(content.removeprefix(codecs.BOM_UTF8).decode(), newline=""))
    converted_rows = (
        [cell.replace(".", ",") if _DECIMAL_NUMBER.fullmatch(cell) else unescape_cell(cell) for cell in row]
        for row in rows
    )
    return encode_editable_csv(format_csv(converted_rows, ";"))
